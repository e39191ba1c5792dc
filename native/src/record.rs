//! What one line says, before anything is remembered or counted.

use crate::bytes::Span;
use crate::fields::{ATTRIBUTES, TIMERS};
use crate::plan::Role;

/// The key of a field that the line does not have. No text gives it.
pub const ABSENT: u64 = 8 << 56;

/// A part of a line, or of a batch's own texts. Empty stands for absent.
#[derive(Clone, Copy, Default)]
pub struct Part {
    start: u32,
    end: u32,
}

impl Part {
    #[inline(always)]
    pub fn new(span: Span) -> Self {
        Self { start: span.start as u32, end: span.end as u32 }
    }

    #[inline(always)]
    pub fn of<Item>(self, items: &[Item]) -> &[Item] {
        &items[self.start as usize..self.end as usize]
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

pub type Attributes = [Option<Part>; ATTRIBUTES];

#[derive(Clone, Copy, Default)]
pub struct Record {
    pub line: Span,
    pub conn: u64,
    pub op: u64,
    pub etime_ns: u64,
    pub timers_ns: [u64; TIMERS],
    /// A path or a statement in the line, or else a part of the batch's `filters`.
    pub subject: Part,
    /// The same for paths that differ only in their ids.
    pub path_key: u64,
    /// The back end, and the one that failed before it.
    pub backends: [Part; 2],
    /// Of the line's back end, if it has just one; otherwise 0.
    pub backend_key: u64,
    /// From the stamp's whole second to the completion.
    pub seconds: u32,
    pub nanoseconds: u32,
    pub stamp: u32,
    /// One more than its place in the batch's attributes, or 0.
    pub attributes: u32,
    pub result: i32,
    pub bucket: u16,
    /// One more than the number of the user's pattern that the path matched, or 0.
    pub own_shape: u16,
    pub role: Role,
    pub kind: u8,
    pub outcome: u8,
    /// One bit for each timer that the line has.
    pub timers: u8,
    pub has_etime: bool,
    pub has_fraction: bool,
    pub has_backend: bool,
    pub stays_open: bool,
}

/// The records of some consecutive lines.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub attributes: Vec<Attributes>,
    pub filters: Vec<u8>,
    /// One entry, into `stamp_texts`, each time that the stamp changes.
    stamps: Vec<Span>,
    stamp_texts: Vec<u8>,
    pub unmatched: usize,
}

impl Batch {
    pub fn stamp(&self, index: u32) -> &[u8] {
        self.stamps[index as usize].of(&self.stamp_texts)
    }

    #[inline(always)]
    pub fn attributes_of(&self, record: &Record) -> Option<&Attributes> {
        self.attributes.get((record.attributes as usize).wrapping_sub(1))
    }

    #[inline(always)]
    pub fn stamp_index(&mut self, stamp: &[u8], zone: &[u8]) -> u32 {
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
