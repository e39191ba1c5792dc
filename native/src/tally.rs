//! Records to seconds, in file order: the part that remembers.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::bytes::Span;
use crate::capped::Capped;
use crate::plan::{Plan, Role};
use crate::scan::{ABSENT, Block, Record, Scanner};
use crate::second::{Pick, Second};

/// Whoever knows the calendar, and what to make of a line that no rule matches.
pub trait Caller {
    type Error;

    /// The epoch of a stamp without its fraction, or None if it is no stamp.
    fn resolve(&mut self, stamp: &[u8]) -> Result<Option<i64>, Self::Error>;

    /// The answer may be another line, and how often to count it.
    fn unmatched(&mut self, line: &[u8]) -> Result<Option<(Vec<u8>, usize)>, Self::Error>;

    /// Runs work that will ask many questions, so that a lock need only be taken once.
    fn at_hand<Outcome>(&mut self, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        work(self)
    }
}

/// Most requests are answered within the chunk, and are never copied.
enum Text {
    InChunk(Span),
    Copied(Vec<u8>),
}

impl Text {
    fn to_vec(&self, chunk: &[u8]) -> Vec<u8> {
        match self {
            Text::InChunk(span) => chunk[span.start..span.end].to_vec(),
            Text::Copied(text) => text.clone(),
        }
    }
}

/// Where a block's lines are: in the chunk, or in a line that the caller gave in place of one.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    pub chunk: &'a [u8],
    pub replacement: Option<&'a [u8]>,
}

impl<'a> Texts<'a> {
    fn line(self, span: Span) -> &'a [u8] {
        &self.replacement.unwrap_or(self.chunk)[span.start..span.end]
    }
}

pub struct Tally {
    stamps: HashMap<Vec<u8>, i64>,
    stamps_around: i64,
    requests: Capped<(u64, u64), Text>,
    persistent: Capped<(u64, u64), ()>,
    connects: Capped<u64, Vec<u8>>,
    closed: Capped<u64, Vec<u8>>,
    /// The second last counted in, kept out of the map as the next line is likely to be in it too.
    current: Option<Box<Second>>,
    others: BTreeMap<i64, Box<Second>>,
}

impl Tally {
    pub fn new(plan: &Plan) -> Self {
        Self {
            stamps: HashMap::default(),
            stamps_around: 0,
            requests: Capped::new(plan.limits.requests),
            persistent: Capped::new(plan.limits.requests),
            connects: Capped::new(plan.limits.connections),
            closed: Capped::new(plan.limits.closed),
            current: None,
            others: BTreeMap::new(),
        }
    }

    pub fn forgotten(&self) -> usize {
        self.requests.forgotten + self.persistent.forgotten + self.connects.forgotten
    }

    pub fn add<C: Caller>(
        &mut self,
        plan: &Plan,
        block: &Block,
        texts: Texts,
        caller: &mut C,
    ) -> Result<(), C::Error> {
        let (mut stamp, mut epoch) = (None, None);
        for record in &block.records {
            if record.role != Role::Unmatched && stamp != Some(record.stamp) {
                stamp = Some(record.stamp);
                epoch = self.resolved(plan, block.stamp(record.stamp), caller)?;
            }
            match (record.role, epoch) {
                (Role::Unmatched, _) | (_, None) => {
                    self.add_unmatched(plan, record, texts, caller)?;
                    stamp = None;
                }
                (Role::Result, Some(epoch)) => self.count(plan, record, epoch, texts),
                _ if record.conn == ABSENT => {}
                _ => self.remember(plan, record, texts),
            }
        }
        Ok(())
    }

    /// Copies what is still needed of a chunk that is about to go away.
    pub fn release(&mut self, chunk: &[u8]) {
        for request in self.requests.values_mut() {
            if let Text::InChunk(_) = request {
                *request = Text::Copied(request.to_vec(chunk));
            }
        }
    }

    pub fn drain(&mut self, held: std::ops::Range<i64>) -> Vec<Second> {
        self.put_current_away();
        let all = std::mem::take(&mut self.others).into_iter();
        let ready: BTreeMap<_, _>;
        (self.others, ready) = all.partition(|(epoch, _)| held.contains(epoch));
        ready.into_values().map(|second| *second).collect()
    }

    fn put_current_away(&mut self) {
        if let Some(second) = self.current.take() {
            self.others.insert(second.epoch, second);
        }
    }

    fn resolved<C: Caller>(
        &mut self,
        plan: &Plan,
        stamp: &[u8],
        caller: &mut C,
    ) -> Result<Option<i64>, C::Error> {
        if let Some(&epoch) = self.stamps.get(stamp) {
            return Ok(Some(epoch));
        }
        let Some(epoch) = caller.resolve(stamp)? else { return Ok(None) };
        let moved = epoch.abs_diff(self.stamps_around) > plan.limits.recent_s;
        if moved || self.stamps.len() >= plan.limits.recent_stamps {
            self.stamps.clear();
            self.stamps_around = epoch;
        }
        self.stamps.insert(stamp.to_vec(), epoch);
        Ok(Some(epoch))
    }

    #[cold]
    fn add_unmatched<C: Caller>(
        &mut self,
        plan: &Plan,
        record: &Record,
        texts: Texts,
        caller: &mut C,
    ) -> Result<(), C::Error> {
        if texts.replacement.is_some() {
            return Ok(());
        }
        if let Some((line, times)) = caller.unmatched(texts.line(record.line))? {
            let block = Scanner::new(plan).scan(&line, Span { start: 0, end: line.len() });
            for _ in 0..times {
                self.add(plan, &block, Texts { replacement: Some(&line), ..texts }, caller)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn remember(&mut self, plan: &Plan, record: &Record, texts: Texts) {
        let (key, line) = ((record.conn, record.op), record.line);
        let cut = |most: usize| Span { end: line.end.min(line.start + most), ..line };
        match record.role {
            Role::Request => {
                let span = cut(plan.limits.request_bytes);
                let text = match texts.replacement {
                    None => Text::InChunk(span),
                    Some(_) => Text::Copied(texts.line(span).to_vec()),
                };
                self.requests.insert(key, text);
                if record.stays_open {
                    self.persistent.insert(key, ());
                } else {
                    self.persistent.remove(&key);
                }
            }
            Role::Connect => {
                self.connects
                    .insert(record.conn, texts.line(cut(plan.limits.connect_bytes)).to_vec());
            }
            Role::Disconnect => {
                if let Some(connect) = self.connects.remove(&record.conn) {
                    self.closed.insert(record.conn, connect);
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn count(&mut self, plan: &Plan, record: &Record, stamped: i64, texts: Texts) {
        let key = (record.conn, record.op);
        let request = self.requests.remove(&key);
        let stays_open = self.persistent.remove(&key).is_some() || record.stays_open;
        if !plan.wanted_kinds[usize::from(record.kind)] {
            return;
        }
        let is_timed = record.has_etime && !stays_open;
        let epoch = stamped.saturating_add(i64::from(record.seconds));
        if self.current.as_ref().is_none_or(|second| second.epoch != epoch) {
            self.put_current_away();
            self.current = self.others.remove(&epoch);
        }
        let pick = || Pick {
            nanoseconds: record.nanoseconds,
            etime_ns: is_timed.then_some(record.etime_ns),
            kind: record.kind,
            line: texts.line(record.line).to_vec(),
            request: request.as_ref().map(|text| text.to_vec(texts.chunk)),
            connect: self.connects.get(&record.conn).or(self.closed.get(&record.conn)).cloned(),
        };
        let second = self.current.get_or_insert_with(|| Box::new(Second::new(epoch, pick())));
        if second.count(record, is_timed) {
            second.keep(pick(), plan.limits.slowest);
        }
    }
}
