//! Records to seconds, in file order: the part that remembers.

use std::ops::Range;

use foldhash::HashMap;

use crate::bytes::Span;
use crate::caller::{Answers, Caller, Label, Labels, OTHER, Table};
use crate::columns::Columns;
use crate::fields::{CLIENT, ERROR};
use crate::found::Found;
use crate::pairing::{ANONYMOUS, Connection, Extras, Pairing, Request, Text};
use crate::plan::{Plan, Protocol, Role};
use crate::record::{ABSENT, Batch, Record};
use crate::routes::Routes;
use crate::scan::Scanner;
use crate::second::Operation;
use crate::seconds::Seconds;
use crate::stamps::Stamps;
use crate::texts::bare_address;

/// Routes that were folded, each with the route that now takes it.
pub type Fold = Vec<(String, String)>;

/// A batch, and where its lines are: in the chunk, or in a line that the caller gave for one.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub batch: &'a Batch,
    pub chunk: &'a [u8],
    pub replacement: Option<&'a [u8]>,
}

impl<'a> Lines<'a> {
    #[inline(always)]
    fn line(self, record: &Record) -> &'a [u8] {
        record.line.of(self.replacement.unwrap_or(self.chunk))
    }
}

pub struct Tally {
    pub stamps: Stamps,
    pub pairing: Pairing,
    routes: Routes,
    labels: Labels,
    own_shapes: Vec<Label>,
    /// For each tested key.
    verdicts: Vec<Answers<bool>>,
    seconds: Seconds,
    folds: Vec<Fold>,
}

impl Tally {
    pub fn new(plan: &Plan) -> Self {
        let mut labels = Labels::default();
        Self {
            stamps: Stamps::default(),
            pairing: Pairing::new(&plan.limits),
            routes: Routes::new(plan.limits.segments),
            own_shapes: plan.own_shape_names.iter().map(|name| labels.of_name(name)).collect(),
            labels,
            verdicts: plan.tested.iter().map(|_| Answers::default()).collect(),
            seconds: Seconds::default(),
            folds: Vec::new(),
        }
    }

    pub fn add<C: Caller>(
        &mut self,
        plan: &Plan,
        lines: Lines,
        caller: &mut C,
    ) -> Result<(), C::Error> {
        let (mut stamp, mut epoch) = (None, None);
        for record in &lines.batch.records {
            if record.role != Role::Unmatched && stamp != Some(record.stamp) {
                stamp = Some(record.stamp);
                epoch = self.stamps.epoch(plan, lines.batch.stamp(record.stamp), caller)?;
            }
            match (record.role, epoch) {
                (Role::Unmatched, _) | (_, None) => {
                    self.add_unmatched(plan, record, lines, caller)?;
                    stamp = None;
                }
                (Role::Result, epoch) => self.result(plan, record, epoch, lines, caller)?,
                _ => self.pair(plan, record, lines, caller)?,
            }
        }
        Ok(())
    }

    /// Takes in requests, connections and routes, but counts nothing.
    pub fn remember<C: Caller>(
        &mut self,
        plan: &Plan,
        lines: Lines,
        caller: &mut C,
    ) -> Result<(), C::Error> {
        lines.batch.records.iter().try_for_each(|record| match record.role {
            Role::Result => self.result(plan, record, None, lines, caller),
            _ => self.pair(plan, record, lines, caller),
        })
    }

    pub fn drain(&mut self, plan: &Plan, held: Range<i64>) -> (Vec<Columns>, Vec<Fold>) {
        (self.seconds.drain(plan, self.labels.names(), held), std::mem::take(&mut self.folds))
    }

    #[cold]
    fn add_unmatched<C: Caller>(
        &mut self,
        plan: &Plan,
        record: &Record,
        lines: Lines,
        caller: &mut C,
    ) -> Result<(), C::Error> {
        if lines.replacement.is_some() {
            return Ok(());
        }
        if let Some((line, times)) = caller.unmatched(lines.line(record))? {
            let batch = &Scanner::new(plan).scan(&line, Span { start: 0, end: line.len() });
            for _ in 0..times {
                self.add(plan, Lines { batch, replacement: Some(&line), ..lines }, caller)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn pair<C: Caller>(
        &mut self,
        plan: &Plan,
        record: &Record,
        lines: Lines,
        caller: &mut C,
    ) -> Result<(), C::Error> {
        let (key, line) = ((record.conn, record.op), lines.line(record));
        let attributes = lines.batch.attributes_of(record);
        match record.role {
            _ if record.conn == ABSENT => {}
            Role::Request => {
                let start = record.line.start;
                let length = line.len().min(plan.limits.request_bytes);
                let extras = attributes.map(|found| {
                    let attributes = found.map(|part| part.map(|part| plan.kept(part.of(line))));
                    Box::new(Extras { attributes, ..Extras::default() })
                });
                let request = Request {
                    line: match lines.replacement {
                        None => Text::InChunk(Span { start, end: start + length }),
                        Some(_) => Text::Copied(line[..length].into()),
                    },
                    subject: self.subject(plan, record, lines, 1, caller)?,
                    stays_open: record.stays_open,
                    extras,
                };
                self.pairing.requests.insert(key, request);
            }
            Role::Forward => {
                if let Some(request) = self.pairing.requests.get_mut(&key) {
                    let backend = plan.kept(record.backends[0].of(line));
                    request.extras.get_or_insert_default().backend = backend;
                }
            }
            Role::Connect => {
                let client = attributes.and_then(|found| found[CLIENT]).unwrap_or_default();
                let client = plan.kept(bare_address(client.of(line), plan.client_has_port));
                let user = if plan.has_binds { ANONYMOUS.into() } else { Box::default() };
                self.pairing.connect(record.conn, Connection { client, user });
            }
            Role::Disconnect => self.pairing.disconnect(record.conn),
            _ => {}
        }
        Ok(())
    }

    /// With no `stamped`, the result is only learnt from.
    #[inline(always)]
    fn result<C: Caller>(
        &mut self,
        plan: &Plan,
        record: &Record,
        stamped: Option<i64>,
        lines: Lines,
        caller: &mut C,
    ) -> Result<(), C::Error> {
        let request = self.pairing.requests.remove(&(record.conn, record.op));
        let hits = u64::from(stamped.is_none() || !plan.learns_ahead);
        let subject = match self.subject(plan, record, lines, hits, caller)? {
            0 => request.as_ref().map_or(0, |request| request.subject),
            own => own,
        };
        let (line, extras) =
            (lines.line(record), request.as_ref().and_then(|r| r.extras.as_deref()));
        let found = Found {
            plan,
            record,
            line,
            subject,
            own: lines.batch.attributes_of(record),
            extras,
            connection: self.pairing.connection(record.conn),
        };
        let mut backends = [0; 2];
        if record.backend_key != 0 {
            let address = record.backends[0].of(line);
            backends[0] =
                self.labels.of_keyed(Table::Backend, record.backend_key, address, caller)?;
        } else if record.has_backend || extras.is_some() {
            for (label, address) in backends.iter_mut().zip(found.backends()) {
                if !address.is_empty() {
                    *label = self.labels.of(Table::Backend, address, caller)?;
                }
            }
        }
        let stays_open = record.stays_open || request.as_ref().is_some_and(|r| r.stays_open);
        let is_timed = record.has_etime && !stays_open;
        if let Some(epoch) = stamped.map(|at| at.saturating_add(record.seconds.into())) {
            let is_wanted = plan.wanted_kinds[usize::from(record.kind)]
                && plan.window.contains(&(epoch, record.nanoseconds))
                && (!plan.has_condition()
                    || found.passes(is_timed, &mut self.verdicts, self.labels.names(), caller)?);
            if is_wanted {
                let shape = match plan.group_by.map(|key| found.text(key, &[])) {
                    None => subject,
                    Some(None) => 0,
                    Some(Some(text)) => self.labels.of(Table::Group, &text, caller)?,
                };
                let texts = [
                    line,
                    request.as_ref().map_or(&[], |request| request.line.of(lines.chunk)),
                    found.connection.map_or(&[], |connection| &connection.client),
                    found.connection.map_or(&[], |connection| &connection.user),
                    extras.map_or(&[], |extras| &extras.backend),
                ];
                let operation = Operation { record, epoch, is_timed, shape, backends, texts };
                self.seconds.at(plan, epoch).count(plan, &operation);
            }
        }
        if Some(record.kind) == plan.bind_kind && plan.has_binds && record.conn != ABSENT {
            let user = if record.outcome & ERROR == 0 { found.bound_user() } else { ANONYMOUS };
            self.pairing.bind(record.conn, plan.kept(user));
        }
        Ok(())
    }

    /// The line's shape without its kind, or 0 if it does not say what was asked.
    #[inline(always)]
    fn subject<C: Caller>(
        &mut self,
        plan: &Plan,
        record: &Record,
        lines: Lines,
        hits: u64,
        caller: &mut C,
    ) -> Result<Label, C::Error> {
        if record.subject.is_empty() {
            return Ok(0);
        }
        if plan.protocol != Protocol::Http {
            let is_filter = plan.protocol == Protocol::Ldap;
            let text = if is_filter { &lines.batch.filters } else { lines.line(record) };
            return self.labels.of(Table::Subject, record.subject.of(text), caller);
        }
        if record.own_shape != 0 {
            return Ok(self.own_shapes[usize::from(record.own_shape) - 1]);
        }
        let refused = record.result >= 300 && plan.refusals.contains(&record.result);
        let path = record.subject.of(lines.line(record));
        let end = self.routes.route(record.path_key, path, refused, hits);
        if !self.routes.folded.is_empty() {
            self.rename(plan, caller)?;
        }
        let Some(segment) = end.map(|at| self.routes.segment(at)) else { return Ok(OTHER) };
        if let Some(label) = segment.label {
            return Ok(label);
        }
        let label = self.labels.of(Table::Subject, segment.route(), caller)?;
        Ok(*segment.label.insert(label))
    }

    #[cold]
    fn rename<C: Caller>(&mut self, plan: &Plan, caller: &mut C) -> Result<(), C::Error> {
        let mut shapes = HashMap::default();
        for (old, new) in std::mem::take(&mut self.routes.folded) {
            let old = self.labels.of(Table::Subject, &old, caller)?;
            shapes.insert(old, self.labels.of(Table::Subject, &new, caller)?);
        }
        if plan.group_by.is_none() {
            let name = |label: &Label| self.labels.names()[*label as usize].clone();
            let mut fold: Fold = shapes.iter().map(|(old, new)| (name(old), name(new))).collect();
            fold.sort_unstable();
            self.folds.push(fold);
            self.seconds.rename(&shapes);
        }
        Ok(())
    }
}
