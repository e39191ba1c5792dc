//! A URL's path, and a key for it that leaves out its ids.
//!
//! Paths follow each other in no order, so a branch on one is mostly guessed wrong. Here all
//! segments are judged at once, with a bit for each byte.

use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;
use wide::u8x16;

use crate::bytes::{Line, Span};

const ENDS_OF_PATH: [u8; 4] = *b" ?#;";
/// The last bit of a mask stays free, to take the carry out of the last segment.
const STRIDE: usize = 63;
pub const DIGITS_OF_AN_ID: usize = 4;

/// For eight bits, a word in which the same bytes are all ones.
const BYTE_MASKS: [u64; 256] = {
    let (mut masks, mut bits) = ([0; 256], 1);
    while bits < 256 {
        masks[bits] = (masks[bits >> 1] << 8) | ((bits as u64 & 1) * 0xff);
        bits += 1;
    }
    masks
};

/// Paths with the same key differ only in segments that `routes` takes for values.
#[inline(always)]
pub fn path_and_key(line: Line, url: Span) -> (Span, u64) {
    let mut hasher = FoldHasher::with_seed(0x9e37_79b9_7f4a_7c15, SharedSeed::global_random());
    let mut at = url.start;
    loop {
        let block = line.block(at);
        let [ends, slashes, digits] = masks_of(block);
        let left = (url.end - at).min(ends.trailing_zeros() as usize);
        let length = match (slashes << 1).checked_ilog2() {
            _ if left <= STRIDE => left,
            Some(after_slash) => after_slash as usize,
            None => {
                let end = line.first_of(Span { start: at, ..url }, ENDS_OF_PATH);
                hasher.write(line.text(Span { start: at, end }));
                return (Span { end, ..url }, hasher.finish());
            }
        };
        let within = (1 << length) - 1;
        let kept = within & !ids(within & !slashes, digits);
        for part in 0..4 {
            let window = Line { padded: block, end: 64 }.window(16 * part);
            let [low, high] = ((kept >> (16 * part)) as u16).to_le_bytes().map(usize::from);
            let mask = u128::from(BYTE_MASKS[high]) << 64 | u128::from(BYTE_MASKS[low]);
            hasher.write_u128(u128::from_le_bytes(window) & mask);
        }
        hasher.write_u64(kept | 1 << length);
        at += length;
        if left <= STRIDE {
            return (Span { end: at, ..url }, hasher.finish());
        }
    }
}

/// The places of the bytes that end a path, of the slashes and of the digits.
#[inline(always)]
fn masks_of(block: &[u8; 64]) -> [u64; 3] {
    let mut masks = [0; 3];
    for part in 0..4 {
        let window = u8x16::from(Line { padded: block, end: 64 }.window(16 * part));
        let mut ends = u8x16::ZERO;
        for byte in ENDS_OF_PATH {
            ends |= window.cmp_eq(u8x16::splat(byte));
        }
        let above = window - u8x16::splat(b'0');
        let digits = above.min(u8x16::splat(9)).cmp_eq(above);
        for (mask, found) in masks.iter_mut().zip([ends, window.cmp_eq(u8x16::splat(b'/')), digits])
        {
            *mask |= (found.move_mask() as u64) << (16 * part);
        }
    }
    masks
}

/// Those runs of `segments` that have many digits, or nothing else.
#[inline(always)]
fn ids(segments: u64, digits: u64) -> u64 {
    let (starts, mut surplus) = (segments & !(segments << 1), segments & digits);
    for _ in 1..DIGITS_OF_AN_ID {
        // The borrow from a segment's start clears its first digit, and stops at its end.
        surplus &= (surplus | !segments).wrapping_sub(starts);
    }
    // Adding any of its own bits to a segment carries into the place after it.
    let (has_many, has_other) = (segments + surplus, segments + (segments & !digits));
    let mut ids = ((has_many | !has_other) & !segments) >> 1 & segments;
    let mut reach = segments;
    for distance in [1, 2, 4, 8, 16, 32] {
        ids |= reach & ids >> distance;
        reach &= reach >> distance;
    }
    ids
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::padded;

    fn read(url: &str) -> (usize, u64) {
        let line = Line { padded: &padded(format!("{url}77/x").as_bytes()), end: url.len() + 4 };
        let (path, key) = path_and_key(line, Span { start: 0, end: url.len() });
        (path.end, key)
    }

    #[test]
    fn only_ids_are_left_out_wherever_they_stand() {
        for length in 0..140 {
            let lead = "/ab".repeat(50)[..length].to_owned();
            let key = |rest: &str| read(&format!("{lead}/{rest}")).1;
            assert_eq!(key("12/a1b2c3d4/x"), key("34/9999wxyz/x?q=1"), "{length}");
            for other in ["12/a1b2c3de/x", "1x/a1b2c3d4/x", "12/a1b2c3d4/y", "12/a1b2c3d4/x/"] {
                assert_ne!(key("12/a1b2c3d4/x"), key(other), "{length} {other}");
            }
            assert_ne!(key("v1/v22"), key("v1/v23"));
            assert_ne!(key("a"), key("a\0"));
        }
    }

    #[test]
    fn a_path_of_any_length_ends_at_its_query_or_with_the_url() {
        for length in 0..200 {
            for path in ["/ab".repeat(70), "x".repeat(200)] {
                for rest in ["", "?a/b", " HTTP/1.1", ";id", "#top"] {
                    assert_eq!(read(&format!("{}{rest}", &path[..length])).0, length);
                }
            }
        }
        let long = "x".repeat(STRIDE);
        assert_ne!(read(&format!("/{long}1")).1, read(&format!("/{long}2")).1);
    }
}
