//! What is known about one second: counts by kind, etime buckets, and a few whole operations.

use foldhash::HashMap;

use crate::numbers::NS_PER_S;
use crate::scan::{ERROR, Record, SERVER_ERROR};

const SLOTS: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pick {
    pub nanoseconds: u32,
    pub etime_ns: Option<u64>,
    pub kind: u8,
    pub line: Vec<u8>,
    pub request: Option<Vec<u8>>,
    pub connect: Option<Vec<u8>>,
}

/// The operations of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub ops: u64,
    pub errors: u64,
    pub server_errors: u64,
    pub sum_ns: u128,
    pub sum_squares: u128,
    pub peak_ns: u64,
    pub buckets: HashMap<u16, u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Second {
    pub epoch: i64,
    /// By kind.
    pub cells: Vec<Cell>,
    /// None once an operation's stamp has had no fraction.
    pub slots: Option<[u32; SLOTS]>,
    pub slowest: Vec<Pick>,
    pub first: Pick,
    /// The least etime that earns a place among the slowest.
    slow_from_ns: u64,
}

impl Second {
    pub(crate) fn new(epoch: i64, first: Pick) -> Self {
        let slots = Some([0; SLOTS]);
        Self { epoch, cells: Vec::new(), slots, slowest: Vec::new(), first, slow_from_ns: 0 }
    }

    /// Counts the operation, and says whether it is among the slowest so far.
    #[inline(always)]
    pub(crate) fn count(&mut self, record: &Record, is_timed: bool) -> bool {
        let kind = usize::from(record.kind);
        if kind >= self.cells.len() {
            self.cells.resize_with(kind + 1, Cell::default);
        }
        let cell = &mut self.cells[kind];
        cell.ops += 1;
        cell.errors += u64::from(record.outcome & ERROR != 0);
        cell.server_errors += u64::from(record.outcome & SERVER_ERROR != 0);
        match &mut self.slots {
            Some(slots) if record.has_fraction => {
                slots[record.nanoseconds as usize / (NS_PER_S as usize / SLOTS)] += 1;
            }
            slots => *slots = None,
        }
        if is_timed {
            let etime_ns = u128::from(record.etime_ns);
            cell.sum_ns += etime_ns;
            cell.sum_squares = cell.sum_squares.saturating_add(etime_ns * etime_ns);
            cell.peak_ns = cell.peak_ns.max(record.etime_ns);
            *cell.buckets.entry(record.bucket).or_default() += 1;
        }
        is_timed && record.etime_ns >= self.slow_from_ns
    }

    /// Slowest first, and ties in file order.
    pub(crate) fn keep(&mut self, pick: Pick, most: usize) {
        let place = self.slowest.partition_point(|kept| kept.etime_ns >= pick.etime_ns);
        self.slowest.insert(place, pick);
        self.slowest.truncate(most);
        if let Some(last) = self.slowest.get(most - 1) {
            self.slow_from_ns = last.etime_ns.unwrap_or(0) + 1;
        }
    }
}
