//! The native scanner: access-log bytes in, per-second tallies out.
//!
//! It knows no product and no calendar. A [`Plan`] says how to find a line's fields, with a
//! `pattern` or by `json` keys, and what each rule's lines mean. `scan` reads blocks of lines into
//! records without any state, so that several threads can share a chunk. `tally` then goes through
//! the records in file order, pairs and counts them, and asks its [`Caller`] what each new stamp
//! means. The Python module `portable.py` does the same, and the two must give the same answers.

mod buckets;
mod bytes;
mod capped;
mod compile;
mod json;
mod kernel;
mod numbers;
mod pattern;
mod plan;
#[cfg(feature = "python")]
mod python;
mod scan;
mod second;
mod syntax;
mod tally;

pub use kernel::Kernel;
pub use plan::{BadPlan, Plan};
pub use second::{Cell, Pick, Second};
pub use tally::Caller;
