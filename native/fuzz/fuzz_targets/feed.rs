//! Any bytes, under the plan of any built-in format: no panic, and the same seconds whether they
//! come at once or line by line. `prepare.py` writes the plans and the first inputs:
//!
//!     python -m native.fuzz.prepare
//!     cd native && cargo +nightly fuzz run feed -- -max_total_time=300 -timeout=5
#![no_main]

use std::convert::Infallible;
use std::sync::LazyLock;

use lagscope_kernel::{Caller, Columns, Fold, Kernel, Plan, Table, sums};
use libfuzzer_sys::fuzz_target;

static PLANS: LazyLock<Vec<Plan>> = LazyLock::new(|| {
    let path = |number| format!("{}/plans/{number}", env!("CARGO_MANIFEST_DIR"));
    let texts = (0..).map_while(|number| std::fs::read_to_string(path(number)).ok());
    texts.map(|text| Plan::read(&text, floors()).expect("a plan")).collect()
});

fn floors() -> Vec<u64> {
    (0..54).map(|power| (1 << power) - 1).collect()
}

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

    fn name(&mut self, _: Table, text: &[u8]) -> Result<Option<String>, Infallible> {
        Ok((text != b"-").then(|| String::from_utf8_lossy(text).into_owned()))
    }

    fn accepts(&mut self, _: usize, text: &[u8]) -> Result<bool, Infallible> {
        Ok(text.len() % 3 > 0)
    }
}

fn seconds<'a>(plan: &Plan, chunks: impl Iterator<Item = &'a [u8]>) -> (Vec<Columns>, Vec<Fold>) {
    let mut kernel = Kernel::new(plan.clone(), 1);
    for chunk in chunks {
        let Ok(()) = kernel.feed(chunk, &mut Whimsical, true);
    }
    kernel.drain(0..0)
}

fuzz_target!(|input: &[u8]| {
    assert!(!PLANS.is_empty(), "run prepare.py first");
    let Some((&number, log)) = input.split_first() else { return };
    let plan = &PLANS[usize::from(number) % PLANS.len()];
    let by_line = log.split_inclusive(|&byte| byte == b'\n');
    let whole = seconds(plan, [log].into_iter());
    assert_eq!(whole, seconds(plan, by_line));
    let blocks = whole.0;
    sums::figures(&blocks, &floors());
    sums::totals(&blocks, false);
    sums::gaps(&blocks, 100.);
});
