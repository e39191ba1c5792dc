//! The kernel from outside, on a made-up format.
//!
//! `<second> ?<op>` asks, `<second> !<op> <etime>` answers.

use std::convert::Infallible;

use lagscope_kernel::{Caller, Columns, Kernel, Plan, Table};

const PATTERN: &str = r"(?P<stamp>\d++) (?:\?(?P<conn__0>\d++)(?P<rule__0>)|!(?P<conn__1>\d++) (?P<etime__1>\d++)$(?P<rule__1>))";

fn plan() -> Plan {
    let hex: String = PATTERN
        .bytes()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect();
    let text = format!(
        "action request 0 1 0\naction result 0 1000 0\nwanted 1\nlimits 100 100 100 80 80 100 300 2 100 100
kinds OTHER
window 0 0 1000 0
names stamp fraction zone kind result etime unit conn\npattern x{hex}"
    );
    Plan::read(&text, vec![0, 5000]).unwrap()
}

#[derive(Default)]
struct Calendar {
    asked: usize,
    unmatched: Vec<Vec<u8>>,
}

impl Caller for Calendar {
    type Error = Infallible;

    fn resolve(&mut self, stamp: &[u8]) -> Result<Option<i64>, Infallible> {
        self.asked += 1;
        Ok(String::from_utf8_lossy(stamp).parse().ok())
    }

    fn unmatched(&mut self, line: &[u8]) -> Result<Option<(Vec<u8>, usize)>, Infallible> {
        self.unmatched.push(line.to_vec());
        Ok(None)
    }

    fn name(&mut self, _: Table, _: &[u8]) -> Result<Option<String>, Infallible> {
        Ok(None)
    }

    fn accepts(&mut self, _: usize, _: &[u8]) -> Result<bool, Infallible> {
        Ok(true)
    }
}

fn read(chunks: &[&str], threads: usize) -> (Columns, Calendar) {
    let (mut kernel, mut calendar) = (Kernel::new(plan(), threads), Calendar::default());
    for chunk in chunks {
        let Ok(()) = kernel.feed(chunk.as_bytes(), &mut calendar, true);
    }
    (kernel.drain(0..0).0.remove(0), calendar)
}

#[test]
fn a_result_is_paired_with_a_request_from_an_earlier_chunk() {
    let (block, calendar) = read(&["7 ?1\n7 ?2\r\n", "8 !2 3\nnoise\n8 !1 9\n\n8 !3 4"], 1);
    assert_eq!((block.seconds.epoch, block.seconds.ops), (vec![8], vec![3]));
    assert_eq!(block.cells.sum_ns, [16_000]);
    // The first, and then the two slowest.
    let requests: Vec<_> = block.examples.iter().map(|each| each.texts(&block.texts)[1]).collect();
    assert_eq!(requests, [&b"7 ?2"[..], b"7 ?1", b""]);
    assert_eq!((calendar.asked, calendar.unmatched), (2, vec![b"noise".to_vec()]));
}

#[test]
fn threads_change_nothing() {
    let line = |op: u32| format!("{0} ?{1}\n{0} !{op} {2}\n", op / 999, op + 50, op * 7 % 13);
    let log: String = (0..60_000).map(line).collect();
    let (alone, shared) = (read(&[&log], 1).0, read(&[&log], 4).0);
    assert_eq!(alone.seconds.ops.iter().sum::<u32>(), 60_000);
    assert_eq!(alone, shared);
}

#[test]
fn a_plan_that_cannot_be_read_names_its_line() {
    let error = Plan::read("step leap 3", vec![0]).unwrap_err();
    assert!(error.to_string().ends_with("step leap 3"));
}
