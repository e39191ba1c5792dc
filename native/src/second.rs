//! What is known about one second: counts by kind, etime buckets, and a few whole operations.

use foldhash::HashMap;

use crate::numbers::NS_PER_S;
use crate::scan::{ERROR, Record, SERVER_ERROR};

const SLOTS: usize = 10;
const INDEX_BITS: u32 = 8;

/// Finds an etime's bucket, by way of an index on its exponent and leading bits.
#[derive(Clone, Debug, Default)]
pub struct Buckets {
    floors: Vec<u64>,
    lowest: Vec<u16>,
}

impl Buckets {
    pub fn new(floors: Vec<u64>) -> Self {
        let lowest = (0..=Self::coarse(1 << 53))
            .map(|coarse| {
                let shift = (coarse >> INDEX_BITS).saturating_sub(1);
                let least_ns = ((coarse - (shift << INDEX_BITS)) as u64) << shift;
                floors.partition_point(|&floor| floor <= least_ns).saturating_sub(1) as u16
            })
            .collect();
        Self { floors, lowest }
    }

    #[inline(always)]
    fn coarse(etime_ns: u64) -> usize {
        let shift = (etime_ns >> INDEX_BITS | 1).ilog2();
        ((shift << INDEX_BITS) as u64 + (etime_ns >> shift)) as usize
    }

    #[inline(always)]
    pub fn of(&self, etime_ns: u64) -> u16 {
        let lowest = self.lowest[Self::coarse(etime_ns)];
        let higher = &self.floors[usize::from(lowest) + 1..];
        // Mostly no step or one, so the first is taken without a branch.
        let step = usize::from(higher.first().is_some_and(|&floor| floor <= etime_ns));
        let more = higher[step..].iter().take_while(|&&floor| floor <= etime_ns).count();
        lowest + (step + more) as u16
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_a_search_on_both_sides_of_every_edge() {
        let floors: Vec<u64> = (0..3000).map(|step: u64| step.pow(4) + step).collect();
        let buckets = Buckets::new(floors.clone());
        for (bucket, &floor) in floors.iter().enumerate().skip(1) {
            assert_eq!(usize::from(buckets.of(floor)), bucket);
            assert_eq!(usize::from(buckets.of(floor - 1)), bucket - 1);
        }
        assert_eq!(buckets.of(1 << 52), 2999);
    }
}
