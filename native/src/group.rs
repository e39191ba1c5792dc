//! Up to 64 lines that are read together, and where their fields are.

use crate::bytes::{Line, Span};
use crate::pattern::MOST_FIELDS;

pub const WIDTH: usize = 64;

/// Some of a group's lines, a bit for each.
pub type Set = u64;

/// Calls `act` with the number of each line.
#[inline(always)]
pub fn each(mut lines: Set, mut act: impl FnMut(usize)) {
    while lines != 0 {
        act(lines.trailing_zeros() as usize % WIDTH);
        lines &= lines - 1;
    }
}

#[inline(always)]
pub fn those(lines: Set, mut passes: impl FnMut(usize) -> bool) -> Set {
    let mut passed = 0;
    each(
        lines,
        #[inline(always)]
        |line| passed |= Set::from(passes(line)) << line,
    );
    passed
}

/// The lines, or a part of each, as positions in one padded text.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub text: &'a [u8],
    pub starts: [u32; WIDTH],
    pub ends: [u32; WIDTH],
}

impl<'a> Group<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, starts: [0; WIDTH], ends: [0; WIDTH] }
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> Line<'a> {
        let (start, end) = (self.starts[line] as usize, self.ends[line] as usize);
        Line { padded: &self.text[start..], end: end - start }
    }

    /// All the text as far as this line's end.
    #[inline(always)]
    pub fn up_to(&self, line: usize) -> Line<'a> {
        Line { padded: self.text, end: self.ends[line] as usize }
    }

    /// Leaves of a line only this part of it.
    #[inline(always)]
    pub fn narrow(&mut self, line: usize, part: Span) {
        self.ends[line] = self.starts[line] + part.end as u32;
        self.starts[line] += part.start as u32;
    }
}

/// For each line: the rule that it matched, a bit for each field that it has, and their places.
pub struct Captures {
    pub rules: [u16; WIDTH],
    pub found: [u32; WIDTH],
    pub spans: [[[u32; 2]; WIDTH]; MOST_FIELDS],
}

impl Default for Captures {
    fn default() -> Self {
        Self { rules: [0; WIDTH], found: [0; WIDTH], spans: [[[0; 2]; WIDTH]; MOST_FIELDS] }
    }
}

impl Captures {
    #[inline(always)]
    pub fn has(&self, line: usize, field: usize) -> bool {
        self.found[line] >> field & 1 == 1
    }

    #[inline(always)]
    pub fn of(&mut self, group: &Group, line: usize) -> Fields<'_> {
        Fields { line: line % WIDTH, start: group.starts[line], captures: self }
    }
}

/// One line's fields, counted from its own start.
pub struct Fields<'a> {
    captures: &'a mut Captures,
    line: usize,
    start: u32,
}

impl Fields<'_> {
    #[inline(always)]
    pub fn get(&self, field: usize) -> Option<Span> {
        if !self.captures.has(self.line, field) {
            return None;
        }
        let [start, end] = self.captures.spans[field][self.line];
        Some(Span { start: (start - self.start) as usize, end: (end - self.start) as usize })
    }

    #[inline(always)]
    pub fn filled(&self, field: usize) -> Option<Span> {
        self.get(field).filter(|span| span.end > span.start)
    }

    #[inline(always)]
    pub fn has_any(&self, fields: std::ops::Range<usize>) -> bool {
        self.captures.found[self.line] & ((1 << fields.end) - (1 << fields.start)) != 0
    }

    #[inline(always)]
    pub fn set(&mut self, field: usize, span: Span) {
        self.captures.spans[field][self.line] =
            [self.start + span.start as u32, self.start + span.end as u32];
        self.captures.found[self.line] |= 1 << field;
    }
}
