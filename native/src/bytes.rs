//! Looking at a line sixteen bytes at a time.

use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::quality::FoldHasher;
use wide::{CmpGt, i8x16, u8x16};

/// How many readable bytes must follow a line, so that a load near its end stays in bounds.
pub const PADDING: usize = 96;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    #[inline(always)]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start..self.end]
    }
}

/// One line: the first `end` bytes of `padded`.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub padded: &'a [u8],
    pub end: usize,
}

impl<'a> Line<'a> {
    #[inline(always)]
    pub fn window(self, at: usize) -> [u8; 16] {
        let at = at as u32 as usize; // no line is that long, and the sum needs no overflow check
        self.padded[at..at + 16].try_into().expect("sixteen bytes")
    }

    #[inline(always)]
    pub fn block(self, at: usize) -> &'a [u8; 64] {
        let at = at as u32 as usize;
        self.padded[at..at + 64].try_into().expect("sixty-four bytes")
    }

    #[inline(always)]
    pub fn text(self, span: Span) -> &'a [u8] {
        &self.padded[span.start..span.end]
    }

    /// Where the first of these bytes is, or else the span's end.
    #[inline(always)]
    pub fn first_of<const N: usize>(self, span: Span, bytes: [u8; N]) -> usize {
        for at in (span.start..span.end).step_by(16) {
            let window = u8x16::from(self.window(at));
            let equal = |any, &byte| any | window.cmp_eq(u8x16::splat(byte));
            let found = bytes.iter().fold(u8x16::ZERO, equal).move_mask();
            if found != 0 {
                return span.end.min(at + found.trailing_zeros() as usize);
            }
        }
        span.end
    }

    /// A table key for some text: exact up to seven bytes, and a 63-bit hash beyond.
    #[inline(always)]
    pub fn key(self, span: Span) -> u64 {
        let length = span.end - span.start;
        if length > 7 {
            return long_key(self.text(span));
        }
        let word = u128::from_le_bytes(self.window(span.start)) as u64;
        word & ((1 << (8 * length)) - 1) | (length as u64) << 56
    }
}

/// The seed differs in each process, so that no client can choose two texts with one key.
#[inline(always)]
pub fn long_key(text: &[u8]) -> u64 {
    let mut hasher = FoldHasher::with_seed(
        (text.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        SharedSeed::global_random(),
    );
    hasher.write(text);
    hasher.finish() | 1 << 63
}

/// Where each newline is in the first `length` bytes of a padded text.
#[inline(always)]
pub fn find_newlines(padded: &[u8], length: usize, places: &mut Vec<u32>) {
    let mut count = 0;
    for (at, block) in (0..length).step_by(64).zip(padded.chunks_exact(64)) {
        let mut ends = 0;
        for part in 0..4 {
            let window = u8x16::from(Line { padded: block, end: 64 }.window(16 * part));
            ends |= (window.cmp_eq(u8x16::splat(b'\n')).move_mask() as u64) << (16 * part);
        }
        if places.len() < count + 64 {
            places.resize(2 * count + 64, 0);
        }
        // The first place is written even if there is none, as that branch could not be predicted.
        loop {
            places[count] = at as u32 + ends.trailing_zeros();
            count += usize::from(ends != 0);
            ends &= ends.wrapping_sub(1);
            if ends == 0 {
                break;
            }
        }
    }
    places.truncate(places[..count].partition_point(|&place| (place as usize) < length));
}

pub fn padded(text: &[u8]) -> Vec<u8> {
    [text, &[0; PADDING]].concat()
}

/// The key that [`Line::key`] gives for this text.
#[inline(always)]
pub fn key_of(text: &[u8]) -> u64 {
    if text.len() > 7 {
        return long_key(text);
    }
    text.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)) | (text.len() as u64) << 56
}

/// Fixed text of at most sixteen bytes.
#[derive(Clone, Copy, Debug)]
pub struct Literal {
    bytes: u8x16,
    ignored: u32,
    pub len: usize,
}

impl Default for Literal {
    fn default() -> Self {
        Self { bytes: u8x16::ZERO, ignored: u32::MAX, len: 0 }
    }
}

impl Literal {
    pub fn new(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; 16];
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        Some(Self { bytes: bytes.into(), ignored: u32::MAX << text.len(), len: text.len() })
    }

    pub fn first(&self) -> Option<u8> {
        (self.len > 0).then(|| self.bytes.to_array()[0])
    }

    #[inline(always)]
    pub fn is_at(&self, line: Line, at: usize) -> bool {
        self.is_in_padded(line, at) && at + self.len <= line.end
    }

    /// For a caller that will notice if it went past the line's end.
    #[inline(always)]
    pub fn is_in_padded(&self, line: Line, at: usize) -> bool {
        u8x16::from(line.window(at)).cmp_eq(self.bytes).move_mask() as u32 | self.ignored
            == u32::MAX
    }
}

/// A literal to search for. Its first and last byte together rule out nearly every place.
#[derive(Clone, Copy, Debug)]
pub struct Needle {
    pub literal: Literal,
    first: u8x16,
    last: u8x16,
}

impl Needle {
    pub fn new(literal: Literal) -> Option<Self> {
        let bytes = literal.bytes.to_array();
        let last = u8x16::splat(bytes[literal.len.checked_sub(1)?]);
        Some(Self { literal, first: u8x16::splat(bytes[0]), last })
    }

    /// One bit for each of the sixteen places from `at` where it may begin.
    #[inline(always)]
    fn candidates(&self, line: Line, at: usize) -> u32 {
        let first = u8x16::from(line.window(at)).cmp_eq(self.first);
        let last = u8x16::from(line.window(at + self.literal.len - 1)).cmp_eq(self.last);
        (first & last).move_mask() as u32
    }

    #[inline(always)]
    pub fn first_between(&self, line: Line, mut from: usize, to: usize) -> Option<usize> {
        while from <= to {
            let mut candidates = self.candidates(line, from);
            while candidates != 0 {
                let at = from + candidates.trailing_zeros() as usize;
                if at <= to && self.literal.is_at(line, at) {
                    return Some(at);
                }
                candidates &= candidates - 1;
            }
            from += 16;
        }
        None
    }

    #[inline(always)]
    pub fn last_between(&self, line: Line, from: usize, to: usize) -> Option<usize> {
        let mut end = to + 1;
        while end > from {
            let start = from.max(end.saturating_sub(16));
            let mut candidates = self.candidates(line, start) & !(u32::MAX << (end - start));
            while let Some(offset) = candidates.checked_ilog2() {
                if self.literal.is_at(line, start + offset as usize) {
                    return Some(start + offset as usize);
                }
                candidates ^= 1 << offset;
            }
            end = start;
        }
        None
    }
}

#[derive(Clone, Copy, Debug)]
struct Range {
    shift: i8x16,
    highest: i8x16,
}

impl Range {
    /// Shifted so as to begin at the lowest signed byte, a range takes one comparison.
    fn new(low: u8, count: usize) -> Self {
        let shift = i8x16::splat(0x80u8.wrapping_sub(low) as i8);
        Self { shift, highest: i8x16::splat((count as i16 - 129) as i8) }
    }

    #[inline(always)]
    fn excludes(self, bytes: i8x16) -> i8x16 {
        (bytes + self.shift).cmp_gt(self.highest)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Ranges([Range; 2]);

impl Ranges {
    #[inline(always)]
    fn outsiders(self, window: [u8; 16]) -> u64 {
        let bytes = i8x16::new(window.map(|byte| byte as i8));
        (self.0[0].excludes(bytes) & self.0[1].excludes(bytes)).move_mask() as u64
    }

    /// `first` is the window at `at`.
    #[inline(always)]
    pub fn run_end(self, first: [u8; 16], line: Line, mut at: usize, limit: usize) -> usize {
        let mut outsiders = self.outsiders(first);
        if outsiders == 0 {
            // Long fields vary in length, and a wide stride spares a mispredicted branch.
            at += 16;
            while at < limit {
                let block = Line { padded: line.block(at), end: 64 };
                for part in 0..4 {
                    outsiders |= self.outsiders(block.window(16 * part)) << (16 * part);
                }
                if outsiders != 0 {
                    break;
                }
                at += 64;
            }
        }
        limit.min(at + outsiders.trailing_zeros() as usize)
    }
}

/// A set of bytes. One that is at most two ranges, wrapping past 255, is tested in parallel.
#[derive(Clone, Debug)]
pub struct ByteSet {
    pub ranges: Option<Ranges>,
    /// It has every byte that a line can have.
    is_any: bool,
    members: Box<[bool; 256]>,
}

impl ByteSet {
    pub fn new(members: [bool; 256]) -> Self {
        let has = |byte: u8| members[usize::from(byte)];
        let range = |low: u8| {
            let count = (0..=255).take_while(|&step| has(low.wrapping_add(step))).count();
            Range::new(low, count)
        };
        let lows: Vec<u8> =
            (0..=255).filter(|&low| has(low) && !has(low.wrapping_sub(1))).collect();
        let is_any = (0..=255).all(|byte| byte == b'\n' || has(byte));
        let ranges = match lows[..] {
            _ if is_any => None,
            [only] => Some(Ranges([range(only); 2])),
            [one, other] => Some(Ranges([range(one), range(other)])),
            _ => None,
        };
        Self { ranges, is_any, members: Box::new(members) }
    }

    #[inline(always)]
    pub fn has(&self, byte: u8) -> bool {
        self.members[usize::from(byte)]
    }

    /// The first position from `at` whose byte is not in the set, or `limit`.
    #[inline(always)]
    pub fn run_end(&self, line: Line, at: usize, limit: usize) -> usize {
        match self.ranges {
            Some(ranges) => ranges.run_end(line.window(at), line, at, limit),
            None if self.is_any => limit,
            None => (at..limit).find(|&at| !self.has(line.padded[at])).unwrap_or(limit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_length(belongs: impl Fn(u8) -> bool, text: &[u8]) -> usize {
        let set = ByteSet::new(std::array::from_fn(|byte| belongs(byte as u8)));
        set.run_end(Line { padded: &padded(text), end: text.len() }, 0, text.len())
    }

    #[test]
    fn a_run_ends_at_the_first_outsider_for_any_number_of_ranges() {
        let text = b"12345678901234567890abc\xffXYZ\"rest";
        assert_eq!(run_length(|byte| byte.is_ascii_digit(), text), 20);
        assert_eq!(run_length(|byte| byte.is_ascii_alphanumeric(), text), 23);
        assert_eq!(run_length(|byte| byte != b'"' && byte != b'\\', text), 27);
        assert_eq!(run_length(|_| true, text), text.len());
        assert_eq!(run_length(|_| false, text), 0);
    }

    #[test]
    fn a_needle_is_found_only_between_the_bounds_and_within_the_line() {
        let text = b"a=1 ab=2 ax=3 .................... ab=4 ab=5";
        let line = Line { padded: &padded(text), end: text.len() - 2 };
        let needle = Literal::new(b"ab=").and_then(Needle::new).unwrap();
        for from in 0..=line.end {
            for to in from..=line.end {
                let mut places = [4, 35].into_iter().filter(|at| (from..=to).contains(at));
                assert_eq!(needle.first_between(line, from, to), places.clone().next());
                assert_eq!(needle.last_between(line, from, to), places.next_back());
            }
        }
    }

    #[test]
    fn keys_tell_leading_zeros_and_long_texts_apart() {
        assert_ne!(key_of(b"7"), key_of(b"07"));
        assert_ne!(key_of(b"7"), key_of(b"7\0"));
        assert_ne!(key_of(b"123456789"), key_of(b"123456780"));
        assert_ne!(key_of(b"/abc/abc/abc"), key_of(b"/abc/abc"));
    }
}
