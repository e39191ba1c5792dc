//! Lines to records. Nothing here depends on earlier lines, so any thread can do any batch.

use memchr::memchr;

use crate::bytes::{Line, PADDING, Span, line_length, long_key, padded};
use crate::columns::NO_RESULT;
use crate::fields::*;
use crate::json::Values;
use crate::numbers::{NS_PER_S, duration_ns, fraction_ns, whole_number};
use crate::pattern::{Choice, Fields};
use crate::plan::{Action, Plan, Protocol, Role};
use crate::record::{ABSENT, Batch, Part, Record};
use crate::routes::append_names;
use crate::texts::{append_without_values, backends_of};

pub struct Scanner<'a> {
    plan: &'a Plan,
    fields: Fields,
    detail: Fields,
    values: Values,
    choices: Vec<Choice>,
}

impl<'a> Scanner<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let (fields, detail, values, choices) = Default::default();
        Self { plan, fields, detail, values, choices }
    }

    /// The records of the whole lines in one part of a chunk.
    pub fn scan(&mut self, chunk: &[u8], part: Span) -> Batch {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
        {
            // SAFETY: the processor has the features that this copy is compiled for.
            #[allow(unsafe_code)]
            return unsafe { self.scan_with_avx2(chunk, part) };
        }
        self.scan_lines(chunk, part)
    }

    /// The same code, in fewer instructions.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    #[allow(unsafe_code)]
    unsafe fn scan_with_avx2(&mut self, chunk: &[u8], part: Span) -> Batch {
        self.scan_lines(chunk, part)
    }

    #[inline(always)]
    fn scan_lines(&mut self, chunk: &[u8], part: Span) -> Batch {
        let mut batch = Batch::default();
        let lines = (part.end - part.start) / 100;
        let mut records = Vec::with_capacity(lines);
        batch.path_names.reserve(if self.plan.protocol == Protocol::Http { 4 * lines } else { 0 });
        let mut start = part.start;
        while start < part.end {
            let rest = &chunk[start..part.end];
            let length = line_length(rest);
            let end = length - usize::from(rest[..length].ends_with(b"\r"));
            if end > 0 {
                let copy;
                let mut text = &chunk[start..];
                if text.len() < end + PADDING {
                    copy = padded(&text[..end]);
                    text = &copy;
                }
                records
                    .push(Record { line: Span { start, end: start + end }, ..Record::default() });
                let last = records.len() - 1;
                self.read(Line { padded: text, end }, &mut records[last], &mut batch);
            }
            start += length + 1;
        }
        batch.records = records;
        batch
    }

    #[inline(always)]
    fn read(&mut self, line: Line, record: &mut Record, batch: &mut Batch) {
        let plan = self.plan;
        let rule = if !plan.is_json() {
            plan.pattern.find(line, 0, &mut self.fields, &mut self.choices)
        } else {
            self.json_rule(line)
        };
        let fields = &self.fields;
        let (Some(rule), Some(stamp)) = (rule, fields.get(STAMP)) else {
            batch.unmatched += 1;
            return;
        };
        let action = &plan.actions[rule];
        let zone = fields.get(ZONE).unwrap_or_default();
        record.stamp = batch.stamp_index(line.text(stamp), line.text(zone));
        record.role = action.role;
        record.conn = self.key(line, CONN);
        record.op = self.key(line, OP);
        record.stays_open = action.untimed || fields.get(UNTIMED).is_some();
        match action.role {
            Role::Result => self.read_result(line, action, record),
            Role::Request | Role::Connect => self.find_details(line, action, false),
            Role::Forward => {
                record.backends[0] = self.fields.get(BACKEND).map(Part::new).unwrap_or_default()
            }
            _ => return,
        }
        self.read_subject(line, record, batch);
        if self.fields.has_any(ATTRIBUTES_FROM..ATTRIBUTES_FROM + ATTRIBUTES) {
            let part = |at| self.fields.get(ATTRIBUTES_FROM + at).map(Part::new);
            batch.attributes.push(std::array::from_fn(part));
            record.attributes = batch.attributes.len() as u32;
        }
    }

    /// Here and in `kind`, a closure would not be inlined, and so not be compiled for AVX2.
    #[inline(always)]
    fn key(&self, line: Line, field: usize) -> u64 {
        let Some(span) = self.fields.get(field) else { return ABSENT };
        line.key(span)
    }

    #[inline(always)]
    fn find_details(&mut self, line: Line, action: &Action, is_bind: bool) {
        for detail in &action.details {
            if self.fields.get(detail.field).is_none() && (is_bind || !detail.only_binds) {
                let matched = detail.pattern.find(line, 0, &mut self.detail, &mut self.choices);
                if let Some(span) = matched.and_then(|_| self.detail.get(detail.field)) {
                    self.fields.set(detail.field, span);
                }
            }
        }
    }

    #[inline(always)]
    fn read_subject(&mut self, line: Line, record: &mut Record, batch: &mut Batch) {
        let (plan, asked) = (self.plan, self.fields.get(ASKED));
        match (plan.protocol, asked) {
            (Protocol::Http, _) => {
                let after_method = |span: Span| Span {
                    start: span.end.min(line.first_of(span, *b" ") + 1),
                    ..span
                };
                if let Some(url) = self.fields.get(REQUEST).map(after_method).or(asked) {
                    self.read_url(line, url, record, batch);
                }
            }
            (Protocol::Ldap, Some(filter)) => {
                let start = batch.filters.len();
                append_without_values(line.text(filter), &mut batch.filters);
                record.subject = Part::new(Span { start, end: batch.filters.len() });
            }
            (Protocol::Sql, Some(statement)) => record.subject = Part::new(statement),
            (_, None) => {}
        }
    }

    #[inline(always)]
    fn read_url(&mut self, line: Line, url: Span, record: &mut Record, batch: &mut Batch) {
        let (plan, text) = (self.plan, line.text(url));
        let path = Span { end: line.first_of(url, *b" ?#;"), ..url };
        if path.end > path.start {
            let start = batch.path_names.len();
            record.path_key = append_names(line, path, &mut batch.path_names);
            record.subject = Part::new(Span { start, end: batch.path_names.len() });
        }
        if let Some(patterns) = &plan.own_shapes {
            let alone = Line { end: path.end, ..line };
            let rule = patterns.find(alone, path.start, &mut self.detail, &mut self.choices);
            record.own_shape = rule.map_or(0, |rule| rule as u16 + 1);
        }
        if plan.wants_path {
            let end = url.start + memchr(b'?', text).unwrap_or(text.len());
            self.fields.set(ATTRIBUTES_FROM + TARGET, Span { end, ..url });
        }
    }

    #[inline(always)]
    fn read_waits(&self, line: Line, unit_ns: u64, record: &mut Record) {
        for timer in 0..TIMERS {
            let unit_ns = self.plan.timer_units[timer].unwrap_or(unit_ns);
            let text = self.fields.get(UPSTREAM + timer).map(|span| line.text(span));
            if let Some(ns) = text.and_then(|text| duration_ns(text, unit_ns, false)) {
                record.timers_ns[timer] = ns;
                record.timers |= 1 << timer;
            }
        }
        let Some(list) = self.fields.get(BACKEND).filter(|span| span.end > span.start) else {
            return;
        };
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

    #[inline(always)]
    fn read_result(&mut self, line: Line, action: &Action, record: &mut Record) {
        let plan = self.plan;
        record.kind = self.kind(line);
        self.find_details(line, action, Some(record.kind) == plan.bind_kind);
        let filled = |field| self.fields.get(field).filter(|span| span.end > span.start);
        record.result = NO_RESULT;
        if let Some(result) = filled(RESULT) {
            let named = || plan.result_names.get(&line.key(result)).copied();
            record.result = whole_number(line.text(result)).or_else(named).unwrap_or(NO_RESULT);
            record.outcome = *plan.outcomes.get(&line.key(result)).unwrap_or(&plan.other_outcome);
            record.stays_open |= record.outcome & STAYS_OPEN != 0;
        }
        let unit_ns = filled(UNIT).and_then(|span| plan.units.get(&line.key(span)));
        let unit_ns = *unit_ns.unwrap_or(&action.unit_ns);
        self.read_waits(line, unit_ns, record);
        let mut offset_ns = plan.shift_ns;
        if let Some(fraction) = filled(FRACTION) {
            record.has_fraction = true;
            offset_ns += fraction_ns(line.text(fraction), plan.hex_fraction);
        }
        let etime = filled(ETIME).map(|span| line.text(span));
        if let Some(etime_ns) =
            etime.and_then(|text| duration_ns(text, unit_ns, plan.nanosecond_fraction))
        {
            (record.has_etime, record.etime_ns) = (true, etime_ns);
            record.bucket = plan.buckets.of(etime_ns);
            offset_ns += if action.stamps_start { etime_ns } else { 0 };
        }
        record.seconds = (offset_ns / NS_PER_S) as u32;
        record.nanoseconds = (offset_ns % NS_PER_S) as u32;
    }

    /// The field may be a whole request line, whose first word is the kind.
    #[inline(always)]
    fn kind(&self, line: Line) -> u8 {
        let Some(span) = self.fields.get(KIND) else { return 0 };
        if let Some(&kind) = self.plan.kinds.get(&line.key(span)) {
            return kind;
        }
        let first_word = Span { end: line.first_of(span, *b" "), ..span };
        self.plan.kinds.get(&line.key(first_word)).copied().unwrap_or(0)
    }

    #[inline(never)]
    fn json_rule(&mut self, line: Line) -> Option<usize> {
        let plan = self.plan;
        if !plan.paths.read(line, &mut self.values) {
            return None;
        }
        let value = |field: usize| self.values.first_of(&plan.places[field]);
        let stamp = value(STAMP)?;
        let stamp_alone = Line { end: stamp.end, ..line };
        plan.pattern.find(stamp_alone, stamp.start, &mut self.fields, &mut self.choices)?;
        for &field in &plan.json_fields {
            if let Some(span) = value(field) {
                self.fields.set(field, span);
            }
        }
        if plan.places[ETIME].len() > 1 {
            let is_logged = |span: &Span| !matches!(line.text(*span), b"" | b"-");
            if let Some(span) = self.values.each_of(&plan.places[ETIME]).find(is_logged) {
                self.fields.set(ETIME, span);
            }
        }
        plan.actions.iter().position(|action| {
            action.tests.iter().all(|test| {
                value(test.field).is_some_and(|span| {
                    let is_it = |wanted: &Vec<u8>| wanted.eq_ignore_ascii_case(line.text(span));
                    test.values.is_empty() || test.values.iter().any(is_it)
                })
            })
        })
    }
}
