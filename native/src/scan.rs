//! Lines to records. Nothing here depends on earlier lines, so any thread can do any batch.

use crate::bytes::{PADDING, Span, find_newlines, padded};
use crate::cores::with_best_instructions;
use crate::fields::*;
use crate::group::{Captures, Group, Set, WIDTH, each, those};
use crate::json::Values;
use crate::matcher::Matcher;
use crate::plan::{Action, Plan, Role};
use crate::reading::Reading;
use crate::record::{Batch, Record};
use crate::skeletons::Skeletons;

pub struct Scanner<'a> {
    plan: &'a Plan,
    matcher: Matcher,
    captures: Box<Captures>,
    details: Box<Captures>,
    values: Values,
    skeletons: Skeletons,
    newlines: Vec<u32>,
}

impl<'a> Scanner<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let (matcher, captures, details, values, skeletons, newlines) = Default::default();
        Self { plan, matcher, captures, details, values, skeletons, newlines }
    }

    /// The records of the whole lines in one part of a chunk.
    pub fn scan(&mut self, chunk: &[u8], part: Span) -> Batch {
        let (copy, length) = (|| padded(part.of(chunk)), part.end - part.start);
        let copy = (chunk.len() < part.end + PADDING).then(copy);
        let text = copy.as_deref().unwrap_or(&chunk[part.start..]);
        with_best_instructions(
            #[inline(always)]
            || self.scan_lines(text, length, part.start),
        )
    }

    #[inline(always)]
    fn scan_lines(&mut self, text: &[u8], length: usize, offset: usize) -> Batch {
        let mut newlines = std::mem::take(&mut self.newlines);
        find_newlines(text, length, &mut newlines);
        newlines.push(length as u32);
        let mut batch = Batch::default();
        let mut records = Vec::with_capacity(newlines.len());
        let (mut group, mut start) = (Group::new(text), 0);
        for newlines in newlines.chunks(WIDTH) {
            let first = records.len();
            for &newline in newlines {
                let end = newline - u32::from(text[..newline as usize].ends_with(b"\r"));
                if end > start {
                    let line = (records.len() - first) % WIDTH;
                    (group.starts[line], group.ends[line]) = (start, end);
                    let line = Span { start: offset + start as usize, end: offset + end as usize };
                    records.push(Record { line, ..Record::default() });
                }
                start = newline + 1;
            }
            if records.len() > first {
                self.read(&group, &mut records[first..], &mut batch);
            }
        }
        (batch.records, self.newlines) = (records, newlines);
        batch
    }

    #[inline(always)]
    fn read(&mut self, group: &Group, records: &mut [Record], batch: &mut Batch) {
        let (plan, lines) = (self.plan, Set::MAX >> (WIDTH - records.len()));
        self.captures.found = [0; WIDTH];
        let matched = match plan.is_json() {
            true => self.find_in_json(group, lines),
            false => self.matcher.find(&plan.pattern, group, lines, &mut self.captures),
        };
        let mut left = those(matched, |line| self.captures.has(line, STAMP));
        batch.unmatched += (lines & !left).count_ones() as usize;
        each(
            left,
            #[inline(always)]
            |line| self.reading(group, line).stamp(&mut records[line], batch),
        );
        // Lines of one rule take the same branches.
        while left != 0 {
            let rule = self.captures.rules[left.trailing_zeros() as usize];
            let lines = those(left, |line| self.captures.rules[line] == rule);
            self.read_rule(&plan.actions[usize::from(rule)], group, lines, records, batch);
            left &= !lines;
        }
    }

    #[inline(always)]
    fn reading<'b>(&'b mut self, group: &Group<'b>, line: usize) -> Reading<'b> {
        Reading { plan: self.plan, line: group.line(line), fields: self.captures.of(group, line) }
    }

    #[inline(always)]
    fn read_rule(
        &mut self,
        action: &Action,
        group: &Group,
        lines: Set,
        records: &mut [Record],
        batch: &mut Batch,
    ) {
        let bind_kind = self.plan.bind_kind.filter(|_| action.role == Role::Result);
        let binds = those(
            lines,
            #[inline(always)]
            |line| {
                self.reading(group, line).role(action, &mut records[line]);
                Some(records[line].kind) == bind_kind
            },
        );
        match action.role {
            Role::Result | Role::Request | Role::Connect => {
                self.find_details(action, group, lines, binds);
            }
            Role::Forward => {}
            _ => return,
        }
        if action.role == Role::Result {
            each(
                lines,
                #[inline(always)]
                |line| self.reading(group, line).result(action, &mut records[line]),
            );
        }
        let mut paths = *group;
        let with_urls = those(
            lines,
            #[inline(always)]
            |line| {
                let path = self.reading(group, line).subject(&mut records[line], batch);
                path.map(|path| paths.narrow(line, path)).is_some()
            },
        );
        if let Some(patterns) = &self.plan.own_shapes {
            let matched = self.matcher.find(patterns, &paths, with_urls, &mut self.details);
            each(matched, |line| records[line].own_shape = self.details.rules[line] + 1);
        }
    }

    #[inline(always)]
    fn find_details(&mut self, action: &Action, group: &Group, lines: Set, binds: Set) {
        let (captures, details) = (&mut self.captures, &mut self.details);
        for detail in &action.details {
            let (field, lines) = (detail.field, if detail.only_binds { binds } else { lines });
            let lacking = those(lines, |line| !captures.has(line, field));
            details.found = [0; WIDTH];
            each(self.matcher.find(&detail.pattern, group, lacking, details), |line| {
                captures.spans[field][line] = details.spans[field][line];
                captures.found[line] |= details.found[line] & 1 << field;
            });
        }
    }

    #[inline(never)]
    fn find_in_json(&mut self, group: &Group, lines: Set) -> Set {
        let (plan, mut stamps, mut rules) = (self.plan, *group, [0; WIDTH]);
        let known = those(lines, |line| {
            let Some((rule, stamp)) = self.json_rule(group, line) else { return false };
            rules[line] = rule as u16;
            stamps.narrow(line, stamp);
            true
        });
        let matched = self.matcher.find(&plan.pattern, &stamps, known, &mut self.captures);
        self.captures.rules = rules;
        matched
    }

    /// Also takes the record's fields, and says where its stamp is.
    fn json_rule(&mut self, group: &Group, line: usize) -> Option<(usize, Span)> {
        let (plan, mut fields, line) = (self.plan, self.captures.of(group, line), group.line(line));
        if !self.skeletons.read(&plan.paths, line, &mut self.values) {
            return None;
        }
        let value = |field: usize| self.values.first_of(&plan.places[field]);
        for &field in &plan.json_fields {
            if let Some(span) = value(field) {
                fields.set(field, span);
            }
        }
        if plan.places[ETIME].len() > 1 {
            let is_logged = |span: &Span| !matches!(line.text(*span), b"" | b"-");
            if let Some(span) = self.values.each_of(&plan.places[ETIME]).find(is_logged) {
                fields.set(ETIME, span);
            }
        }
        let rule = plan.actions.iter().position(|action| {
            action.tests.iter().all(|test| {
                value(test.field).is_some_and(|span| {
                    let is_it = |wanted: &Vec<u8>| wanted.eq_ignore_ascii_case(line.text(span));
                    test.values.is_empty() || test.values.iter().any(is_it)
                })
            })
        });
        rule.zip(value(STAMP))
    }
}
