//! Any bytes, under the plan of any built-in format: no panic, and the same seconds whether they
//! come at once or line by line. `prepare.py` writes the plans and the first inputs:
//!
//!     python -m native.fuzz.prepare
//!     cd native && cargo +nightly fuzz run feed -- -max_total_time=300 -timeout=5
#![no_main]

use std::convert::Infallible;
use std::sync::LazyLock;

use lagscope_kernel::{Caller, Kernel, Plan, Second};
use libfuzzer_sys::fuzz_target;

static PLANS: LazyLock<Vec<Plan>> = LazyLock::new(|| {
    let path = |number| format!("{}/plans/{number}", env!("CARGO_MANIFEST_DIR"));
    let texts = (0..).map_while(|number| std::fs::read_to_string(path(number)).ok());
    let floors = || (0..54).map(|power| (1 << power) - 1).collect();
    texts.map(|text| Plan::read(&text, floors()).expect("a plan")).collect()
});

/// Answers in every way that a caller can, from the text alone.
struct Whimsical;

impl Caller for Whimsical {
    type Error = Infallible;

    fn resolve(&mut self, stamp: &[u8]) -> Result<Option<i64>, Infallible> {
        let sum: i64 = stamp.iter().map(|&byte| i64::from(byte)).sum();
        Ok([None, Some(i64::MIN), Some(i64::MAX - 1)]
            .get(sum as usize % 97)
            .copied()
            .unwrap_or(Some(sum)))
    }

    fn unmatched(&mut self, line: &[u8]) -> Result<Option<(Vec<u8>, usize)>, Infallible> {
        Ok(line.strip_prefix(b"*").map(|rest| (rest.to_vec(), 2)))
    }
}

fn seconds<'a>(plan: &Plan, chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Second> {
    let mut kernel = Kernel::new(plan.clone(), 1);
    for chunk in chunks {
        let Ok(()) = kernel.feed(chunk, &mut Whimsical);
    }
    kernel.drain(0..0)
}

fuzz_target!(|input: &[u8]| {
    assert!(!PLANS.is_empty(), "run prepare.py first");
    let Some((&number, log)) = input.split_first() else { return };
    let plan = &PLANS[usize::from(number) % PLANS.len()];
    let by_line = log.split_inclusive(|&byte| byte == b'\n');
    assert_eq!(seconds(plan, [log].into_iter()), seconds(plan, by_line));
});
