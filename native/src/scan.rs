//! Lines to records. Nothing here depends on an earlier block, so any thread can do any block.

use crate::bytes::{Line, PADDING, Span, padded};
use crate::json::Values;
use crate::numbers::{NS_PER_S, duration_ns, fraction_ns};
use crate::pattern::{Choice, Fields};
use crate::plan::{Action, Plan, Role};

// The order of `COUNTED_FIELDS` in `fields.py`.
const STAMP: usize = 0;
const FRACTION: usize = 1;
const ZONE: usize = 2;
const KIND: usize = 3;
const RESULT: usize = 4;
const ETIME: usize = 5;
const UNIT: usize = 6;
const CONN: usize = 7;
const OP: usize = 8;
const UNTIMED: usize = 9;

// The flags of an outcome, as in `vocabulary.py`.
pub const ERROR: u8 = 1;
pub const SERVER_ERROR: u8 = 2;
const STAYS_OPEN: u8 = 4;

/// The key of a field that the line does not have. No text gives it.
pub const ABSENT: u64 = 8 << 56;

#[derive(Clone, Copy, Default)]
pub struct Record {
    pub line: Span,
    pub conn: u64,
    pub op: u64,
    pub etime_ns: u64,
    /// From the stamp's whole second to the completion.
    pub seconds: u32,
    pub nanoseconds: u32,
    pub stamp: u32,
    pub bucket: u16,
    pub role: Role,
    pub kind: u8,
    pub outcome: u8,
    pub has_etime: bool,
    pub has_fraction: bool,
    pub stays_open: bool,
}

#[derive(Default)]
pub struct Block {
    pub records: Vec<Record>,
    /// One entry, into `stamp_texts`, each time that the stamp changes.
    stamps: Vec<Span>,
    stamp_texts: Vec<u8>,
    unmatched: usize,
}

impl Block {
    pub fn stamp(&self, index: u32) -> &[u8] {
        let span = self.stamps[index as usize];
        &self.stamp_texts[span.start..span.end]
    }

    /// How often the caller may have to be asked something about this block.
    pub fn questions(&self) -> usize {
        self.stamps.len() + self.unmatched
    }

    #[inline(always)]
    fn stamp_index(&mut self, stamp: &[u8], zone: &[u8]) -> u32 {
        let last = self.stamps.last().map(|span| &self.stamp_texts[span.start..]);
        let halves = last.and_then(|text| text.split_at_checked(stamp.len()));
        if !halves.is_some_and(|halves| is_same(halves.0, stamp) && is_same(halves.1, zone)) {
            let start = self.stamp_texts.len();
            self.stamp_texts.extend_from_slice(stamp);
            self.stamp_texts.extend_from_slice(zone);
            self.stamps.push(Span { start, end: self.stamp_texts.len() });
        }
        self.stamps.len() as u32 - 1
    }
}

/// `==`, without a call to memcmp for the lengths that stamps and zones have.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const WIDTH: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<WIDTH>() == other.first_chunk()
            && one.last_chunk::<WIDTH>() == other.last_chunk()
    }
    match one.len() {
        length if length != other.len() => false,
        0 => true,
        4..=8 => ends_agree::<4>(one, other),
        16..=32 => ends_agree::<16>(one, other),
        _ => one == other,
    }
}

pub struct Scanner<'a> {
    plan: &'a Plan,
    fields: Fields,
    values: Values,
    choices: Vec<Choice>,
}

impl<'a> Scanner<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, fields: Fields::default(), values: Values::default(), choices: Vec::new() }
    }

    /// The records of the whole lines in one part of a chunk.
    pub fn scan(&mut self, chunk: &[u8], part: Span) -> Block {
        let mut block = Block::default();
        block.records.reserve((part.end - part.start) / 100);
        let mut start = part.start;
        while start < part.end {
            let rest = &chunk[start..part.end];
            let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            let end = length - usize::from(rest[..length].ends_with(b"\r"));
            if end > 0 {
                let copy;
                let mut text = &chunk[start..];
                if text.len() < end + PADDING {
                    copy = padded(&text[..end]);
                    text = &copy;
                }
                let mut record =
                    Record { line: Span { start, end: start + end }, ..Record::default() };
                self.read(Line { padded: text, end }, &mut record, &mut block);
                block.records.push(record);
            }
            start += length + 1;
        }
        block
    }

    #[inline(always)]
    fn read(&mut self, line: Line, record: &mut Record, block: &mut Block) {
        let plan = self.plan;
        let rule = if plan.places.is_empty() {
            plan.pattern.find(line, 0, &mut self.fields, &mut self.choices)
        } else {
            self.json_rule(line)
        };
        let fields = &self.fields;
        let (Some(rule), Some(stamp)) = (rule, fields.get(STAMP)) else {
            block.unmatched += 1;
            return;
        };
        let action = &plan.actions[rule];
        let zone = fields.get(ZONE).unwrap_or_default();
        record.stamp = block.stamp_index(line.text(stamp), line.text(zone));
        record.role = action.role;
        record.conn = fields.get(CONN).map_or(ABSENT, |span| line.key(span));
        record.op = fields.get(OP).map_or(ABSENT, |span| line.key(span));
        record.stays_open = action.untimed || fields.get(UNTIMED).is_some();
        if action.role == Role::Result {
            self.read_result(line, action, record);
        }
    }

    #[inline(always)]
    fn read_result(&self, line: Line, action: &Action, record: &mut Record) {
        let plan = self.plan;
        let filled = |field| self.fields.get(field).filter(|span| span.end > span.start);
        record.kind = filled(KIND).map_or(0, |span| self.kind(line, span));
        if let Some(result) = filled(RESULT) {
            record.outcome = *plan.outcomes.get(&line.key(result)).unwrap_or(&plan.other_outcome);
            record.stays_open |= record.outcome & STAYS_OPEN != 0;
        }
        let unit_ns = filled(UNIT).and_then(|span| plan.units.get(&line.key(span)));
        let unit_ns = *unit_ns.unwrap_or(&action.unit_ns);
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
    fn kind(&self, line: Line, span: Span) -> u8 {
        let known = |span| self.plan.kinds.get(&line.key(span)).copied();
        let first_word = || {
            let length = line.text(span).iter().position(|&byte| byte == b' ')?;
            known(Span { end: span.start + length, ..span })
        };
        known(span).or_else(first_word).unwrap_or(0)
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
        for field in KIND..UNTIMED {
            if let Some(span) = value(field) {
                self.fields.set(field, span);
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
