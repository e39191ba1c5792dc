//! The native scanner: access-log bytes in, columns of per-second counts out.
//!
//! It knows no product and no calendar. A [`Plan`] says how to find a line's fields, with a
//! `pattern` for the `matcher` or by `json` keys, and what each rule's lines mean. `scan` reads
//! batches of lines into records, a `group` at a time. No record depends on another line, so several
//! threads can share a chunk.
//!
//! `tally` then goes through the records in file order: it pairs them, gives them a shape, counts
//! them in `seconds`, and asks its [`Caller`] about each new stamp and name. The Python module
//! `portable.py` does the same, and the two must give the same answers. `sums` adds up the columns
//! afterwards, and `rows` writes figures as text.

#[cfg(feature = "python")]
mod arrays;
mod buckets;
mod bytes;
mod caller;
mod capped;
mod columns;
mod compile;
mod cores;
mod fields;
mod found;
mod group;
mod json;
mod kernel;
mod matcher;
mod naming;
mod numbers;
mod pairing;
mod paths;
mod pattern;
mod plan;
#[cfg(feature = "python")]
mod python;
#[cfg(feature = "python")]
mod python_rows;
#[cfg(feature = "python")]
mod python_sums;
mod reading;
mod record;
mod routes;
pub mod rows;
mod scan;
mod second;
mod seconds;
mod skeletons;
mod stamps;
pub mod sums;
mod syntax;
mod tally;
mod texts;

pub use caller::{Caller, Table};
pub use columns::{Columns, Example};
pub use kernel::Kernel;
pub use plan::{BadPlan, Plan};
pub use tally::Fold;
