//! The fields' numbers: the order of the `names` line that `native.py` writes.

pub const STAMP: usize = 0;
pub const FRACTION: usize = 1;
pub const ZONE: usize = 2;
pub const KIND: usize = 3;
pub const RESULT: usize = 4;
pub const ETIME: usize = 5;
pub const UNIT: usize = 6;
pub const CONN: usize = 7;
pub const OP: usize = 8;
pub const UNTIMED: usize = 9;
pub const REQUEST: usize = 10;
/// A URL, a filter or a statement.
pub const ASKED: usize = 11;
pub const BACKEND: usize = 12;
/// The first of the timers: upstream, connect, queue.
pub const UPSTREAM: usize = 13;
pub const TIMERS: usize = 3;
/// The first of the attributes, which are found only where the plan needs them.
pub const ATTRIBUTES_FROM: usize = 16;
pub const ATTRIBUTES: usize = 5;
pub const CLIENT: usize = 0;
pub const USER: usize = 1;
pub const TARGET: usize = 2;

// The flags of an outcome, as in `vocabulary.py`.
pub const ERROR: u8 = 1;
pub const SERVER_ERROR: u8 = 2;
pub const STAYS_OPEN: u8 = 4;
