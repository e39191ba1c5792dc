//! What the fields of one matched line mean, written into its record.

use memchr::memchr;

use crate::bytes::{Line, Span, long_key};
use crate::columns::NO_RESULT;
use crate::fields::*;
use crate::group::Fields;
use crate::numbers::{NS_PER_S, duration_ns, fraction_ns, whole_number};
use crate::paths::path_and_key;
use crate::plan::{Action, Plan, Protocol, Role};
use crate::record::{ABSENT, Batch, Part, Record};
use crate::texts::{append_without_values, backends_of};

/// Closures are avoided here: one that is not inlined is not compiled for AVX2.
pub struct Reading<'a> {
    pub plan: &'a Plan,
    pub line: Line<'a>,
    pub fields: Fields<'a>,
}

impl Reading<'_> {
    /// In the order of the lines.
    #[inline(always)]
    pub fn stamp(&self, record: &mut Record, batch: &mut Batch) {
        let stamp = self.fields.get(STAMP).unwrap_or_default();
        let zone = self.fields.get(ZONE).unwrap_or_default();
        record.stamp = batch.stamp_index(self.line.text(stamp), self.line.text(zone));
    }

    #[inline(always)]
    pub fn role(&self, action: &Action, record: &mut Record) {
        record.role = action.role;
        record.conn = self.key(CONN);
        record.op = self.key(OP);
        record.stays_open = action.untimed || self.fields.get(UNTIMED).is_some();
        if action.role == Role::Result {
            record.kind = self.kind();
        } else if action.role == Role::Forward {
            record.backends[0] = self.fields.get(BACKEND).map(Part::new).unwrap_or_default();
        }
    }

    #[inline(always)]
    fn key(&self, field: usize) -> u64 {
        let Some(span) = self.fields.get(field) else { return ABSENT };
        self.line.key(span)
    }

    /// The field may be a whole request line, whose first word is the kind.
    #[inline(always)]
    fn kind(&self) -> u8 {
        let Some(span) = self.fields.get(KIND) else { return 0 };
        if let Some(&kind) = self.plan.kinds.get(&self.line.key(span)) {
            return kind;
        }
        let first_word = Span { end: self.line.first_of(span, *b" "), ..span };
        self.plan.kinds.get(&self.line.key(first_word)).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn result(&self, action: &Action, record: &mut Record) {
        let Self { plan, line, ref fields } = *self;
        record.result = NO_RESULT;
        if let Some(result) = fields.filled(RESULT) {
            let named = || plan.result_names.get(&line.key(result)).copied();
            record.result = whole_number(line.text(result)).or_else(named).unwrap_or(NO_RESULT);
            record.outcome = *plan.outcomes.get(&line.key(result)).unwrap_or(&plan.other_outcome);
            record.stays_open |= record.outcome & STAYS_OPEN != 0;
        }
        let unit_ns = fields.filled(UNIT).and_then(|span| plan.units.get(&line.key(span)));
        let unit_ns = *unit_ns.unwrap_or(&action.unit_ns);
        if fields.has_any(BACKEND..UPSTREAM + TIMERS) {
            self.waits(unit_ns, record);
        }
        let mut offset_ns = plan.shift_ns;
        if let Some(fraction) = fields.filled(FRACTION) {
            record.has_fraction = true;
            offset_ns += fraction_ns(line.text(fraction), plan.hex_fraction);
        }
        let etime = fields.get(ETIME).unwrap_or_default();
        if let Some(etime_ns) = duration_ns(line.text(etime), unit_ns, plan.nanosecond_fraction) {
            (record.has_etime, record.etime_ns) = (true, etime_ns);
            record.bucket = plan.buckets.of(etime_ns);
            offset_ns += if action.stamps_start { etime_ns } else { 0 };
        }
        record.seconds = (offset_ns / NS_PER_S) as u32;
        record.nanoseconds = (offset_ns % NS_PER_S) as u32;
    }

    #[inline(always)]
    fn waits(&self, unit_ns: u64, record: &mut Record) {
        let line = self.line;
        for timer in 0..TIMERS {
            let Some(span) = self.fields.get(UPSTREAM + timer) else { continue };
            let unit_ns = self.plan.timer_units[timer].unwrap_or(unit_ns);
            if let Some(ns) = duration_ns(line.text(span), unit_ns, false) {
                record.timers_ns[timer] = ns;
                record.timers |= 1 << timer;
            }
        }
        let Some(list) = self.fields.filled(BACKEND) else { return };
        (record.has_backend, record.backends[0]) = (true, Part::new(list));
        if line.first_of(list, *b", ") < list.end {
            let times = self.fields.get(UPSTREAM).unwrap_or_default();
            let (chosen, failed) = backends_of(line.text(list), line.text(times));
            let in_line = |span: Span| {
                Part::new(Span { start: list.start + span.start, end: list.start + span.end })
            };
            record.backends = [in_line(chosen), failed.map(in_line).unwrap_or_default()];
        } else {
            record.backend_key = long_key(line.text(list));
        }
    }

    /// What was asked for, and by whom. For a URL, it gives the place of the path.
    #[inline(always)]
    pub fn subject(&mut self, record: &mut Record, batch: &mut Batch) -> Option<Span> {
        let mut path = None;
        match (self.plan.protocol, self.fields.get(ASKED)) {
            (Protocol::Http, mut url) => {
                if let Some(request) = self.fields.get(REQUEST) {
                    let start = request.end.min(self.line.first_of(request, *b" ") + 1);
                    url = Some(Span { start, ..request });
                }
                if let Some(url) = url {
                    path = Some(self.url(url, record));
                }
            }
            (Protocol::Ldap, Some(filter)) => {
                let start = batch.filters.len();
                append_without_values(self.line.text(filter), &mut batch.filters);
                record.subject = Part::new(Span { start, end: batch.filters.len() });
            }
            (Protocol::Sql, Some(statement)) => record.subject = Part::new(statement),
            (_, None) => {}
        }
        if self.fields.has_any(ATTRIBUTES_FROM..ATTRIBUTES_FROM + ATTRIBUTES) {
            let part = |at| self.fields.get(ATTRIBUTES_FROM + at).map(Part::new);
            batch.attributes.push(std::array::from_fn(part));
            record.attributes = batch.attributes.len() as u32;
        }
        path
    }

    #[inline(always)]
    fn url(&mut self, url: Span, record: &mut Record) -> Span {
        let (path, key) = path_and_key(self.line, url);
        (record.subject, record.path_key) = (Part::new(path), key);
        if self.plan.wants_path {
            let text = self.line.text(url);
            let end = url.start + memchr(b'?', text).unwrap_or(text.len());
            self.fields.set(ATTRIBUTES_FROM + TARGET, Span { end, ..url });
        }
        path
    }
}
