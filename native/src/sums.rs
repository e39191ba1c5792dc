//! Sums over blocks. The twin of `totals.py`, which says what each is.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::columns::{Columns, NO_RESULT, SLOTS};

const NS_PER_MS: f64 = 1e6;

/// The counts of some cells.
#[derive(Default)]
pub struct Total {
    pub ops: u64,
    pub errors: u64,
    pub server_errors: u64,
    pub timed: u64,
    pub sum_ns: u128,
    pub sum_squares: u128,
    pub peak_ns: u64,
    /// Buckets and their counts, in no order and with repeats until `settle`.
    pub table: Vec<(u16, u32)>,
    settled: usize,
}

impl Total {
    #[inline(always)]
    fn add(&mut self, block: &Columns, cell: usize) {
        let cells = &block.cells;
        self.ops += u64::from(cells.ops[cell]);
        self.errors += u64::from(cells.errors[cell]);
        self.server_errors += u64::from(cells.server_errors[cell]);
        self.sum_ns += u128::from(cells.sum_ns[cell]);
        let squares = u128::from(cells.squares_high[cell]) << 64;
        self.sum_squares =
            self.sum_squares.saturating_add(squares | u128::from(cells.squares_low[cell]));
        self.peak_ns = self.peak_ns.max(cells.peak_ns[cell]);
        for (bucket, count) in table_of(block, cell) {
            self.timed += u64::from(count);
            self.table.push((bucket, count));
        }
        if self.table.len() > 2 * self.settled + (1 << 16) {
            self.settle();
        }
    }

    fn settle(&mut self) {
        let buckets = self.table.iter().map(|entry| usize::from(entry.0));
        let (low, high) = buckets.fold((usize::MAX, 0), |(l, h), at| (l.min(at), h.max(at)));
        if self.table.len() > 256 {
            let mut counts = vec![0u32; high - low + 1];
            for (bucket, count) in self.table.drain(..) {
                let sum = &mut counts[usize::from(bucket) - low];
                *sum = sum.saturating_add(count);
            }
            let entries = counts.into_iter().enumerate().filter(|entry| entry.1 > 0);
            self.table.extend(entries.map(|(at, count)| ((low + at) as u16, count)));
        } else {
            self.table.sort_unstable_by_key(|entry| entry.0);
            self.table.dedup_by(|next, kept| {
                kept.1 = kept.1.saturating_add(if next.0 == kept.0 { next.1 } else { 0 });
                next.0 == kept.0
            });
        }
        self.settled = self.table.len();
    }

    fn percentile_ns(&self, percent: u64, floors: &[u64]) -> u64 {
        let (rank, mut below) = ((percent * self.timed).div_ceil(100), 0);
        let reaches = |entry: &&(u16, u32)| {
            below += u64::from(entry.1);
            below >= rank
        };
        match self.table.iter().find(reaches) {
            Some(entry) if rank < self.timed => floors[usize::from(entry.0)],
            _ => self.peak_ns,
        }
    }

    /// Sum, average, deviation, median, 99th percentile and peak.
    fn times_ms(&mut self, floors: &[u64]) -> [f64; 6] {
        if self.timed == 0 {
            return [f64::NAN; 6];
        }
        self.settle();
        let (timed, sum_ms) = (self.timed as f64, self.sum_ns as f64 / NS_PER_MS);
        let root = match self.sum_squares.checked_mul(self.timed.into()) {
            Some(wide) => wide.saturating_sub(self.sum_ns.saturating_pow(2)).isqrt() as f64,
            None => (self.sum_squares as f64 * timed - (self.sum_ns as f64).powi(2)).max(0.).sqrt(),
        };
        let [median, p99] = [50, 99].map(|at| self.percentile_ns(at, floors) as f64 / NS_PER_MS);
        let peak_ms = self.peak_ns as f64 / NS_PER_MS;
        [sum_ms, sum_ms / timed, root / timed / NS_PER_MS, median, p99, peak_ms]
    }
}

#[inline(always)]
fn table_of(block: &Columns, cell: usize) -> impl Iterator<Item = (u16, u32)> {
    let from = &block.cells.buckets_from;
    let places = (from[cell] - from[0]) as usize..(from[cell + 1] - from[0]) as usize;
    block.buckets[places.clone()].iter().copied().zip(block.counts[places].iter().copied())
}

/// A block may be a part of a larger one, with offsets that do not begin at 0.
#[inline(always)]
fn cells_of(block: &Columns, second: usize) -> std::ops::Range<usize> {
    let from = &block.seconds.cells_from;
    (from[second] - from[0]) as usize..(from[second + 1] - from[0]) as usize
}

/// Each second's epoch, block and place, in order of time.
fn seconds_of(blocks: &[Columns]) -> Vec<(i64, usize, usize)> {
    let mut seconds = Vec::new();
    for (number, block) in blocks.iter().enumerate() {
        seconds.extend(block.seconds.epoch.iter().enumerate().map(|(at, &e)| (e, number, at)));
    }
    seconds.sort();
    seconds
}

#[derive(Default)]
pub struct Figures {
    pub epoch: Vec<i64>,
    pub counts: [Vec<u64>; 4],
    pub times_ms: [Vec<f64>; 6],
}

pub fn figures(blocks: &[Columns], floors: &[u64]) -> Figures {
    let (mut figures, mut table) = (Figures::default(), Vec::new());
    for parts in seconds_of(blocks).chunk_by(|one, other| one.0 == other.0) {
        table.clear();
        let mut total = Total { table, ..Total::default() };
        for &(_, block, second) in parts {
            cells_of(&blocks[block], second).for_each(|cell| total.add(&blocks[block], cell));
        }
        figures.epoch.push(parts[0].0);
        let counts = [total.ops, total.errors, total.server_errors, total.timed];
        figures.counts.iter_mut().zip(counts).for_each(|(column, count)| column.push(count));
        let times = total.times_ms(floors);
        figures.times_ms.iter_mut().zip(times).for_each(|(column, ms)| column.push(ms));
        table = total.table;
    }
    figures
}

/// For each second, as `figures` has them: its operations of each kind, and in each band.
///
/// The kinds are in each block's `shape` column. `edges` are the buckets at which bands begin.
pub fn breakdown<'a>(
    blocks: &'a [Columns],
    edges: &[u16],
) -> (BTreeMap<&'a str, Vec<f64>>, Vec<Vec<f64>>) {
    let seconds = seconds_of(blocks);
    let rows = || seconds.chunk_by(|one, other| one.0 == other.0);
    let count = rows().count();
    let (mut kinds, mut bands) = (BTreeMap::new(), vec![vec![f64::NAN; count]; edges.len() + 1]);
    for (row, parts) in rows().enumerate() {
        for &(_, block, second) in parts {
            let block = &blocks[block];
            for cell in cells_of(block, second) {
                let kind = block.names[usize::from(block.cells.shape[cell])].as_str();
                let ops = &mut kinds.entry(kind).or_insert_with(|| vec![f64::NAN; count])[row];
                *ops = ops.max(0.) + f64::from(block.cells.ops[cell]);
                for (bucket, timed) in table_of(block, cell) {
                    if bands[0][row].is_nan() {
                        bands.iter_mut().for_each(|band| band[row] = 0.);
                    }
                    bands[edges.partition_point(|&edge| edge <= bucket)][row] += f64::from(timed);
                }
            }
        }
    }
    (kinds, bands)
}

#[derive(Clone, Copy)]
pub enum Combination {
    Mean,
    Max,
    Min,
}

/// Between each two edges: the rows' values combined, and how many seconds that stands for.
///
/// NaN is unknown. A second in one of the `zeros` that has no row counts as 0.
pub fn combined(
    epochs: &[i64],
    values: &[f64],
    edges: &[i64],
    zeros: &[(i64, i64)],
    how: Combination,
) -> (Vec<f64>, Vec<u64>) {
    let mut row = epochs.partition_point(|epoch| edges.first().is_some_and(|first| epoch < first));
    let combine = |pair: &[i64]| {
        let first = row;
        row += epochs[first..].iter().take_while(|&&epoch| epoch < pair[1]).count();
        let blank_in = |&(start, end): &(i64, i64)| {
            let rows_before =
                |time| epochs[first..row].partition_point(|&epoch| epoch < time) as i64;
            let (start, end) = (start.max(pair[0]), end.min(pair[1]));
            if start < end { end - start - rows_before(end) + rows_before(start) } else { 0 }
        };
        let blanks = zeros.iter().map(blank_in).sum::<i64>() as u64;
        let known = values.get(first..row).unwrap_or_default().iter().filter(|each| !each.is_nan());
        let count = blanks + known.clone().count() as u64;
        let start = if blanks > 0 { 0. } else { f64::NAN };
        let value = match how {
            Combination::Mean => known.fold(0., |sum, each| sum + each) / count as f64,
            Combination::Max => known.copied().fold(start, f64::max),
            Combination::Min => known.copied().fold(start, f64::min),
        };
        (value, count)
    };
    edges.windows(2).map(combine).unzip()
}

/// The keys are in each block's `shape` column, or else they are its results.
pub fn totals(blocks: &[Columns], by_result: bool) -> Vec<(String, Total)> {
    let mut totals: Vec<(String, Total)> = Vec::new();
    let mut places: HashMap<String, usize> = HashMap::default();
    for block in blocks {
        let mut known: HashMap<i32, usize> = HashMap::default();
        for cell in 0..block.cells.ops.len() {
            let key =
                if by_result { block.cells.result[cell] } else { block.cells.shape[cell].into() };
            let place = *known.entry(key).or_insert_with(|| {
                let name = match key {
                    NO_RESULT => String::new(),
                    _ if by_result => key.to_string(),
                    _ => block.names[key as usize].clone(),
                };
                *places.entry(name).or_insert_with_key(|name| {
                    totals.push((name.clone(), Total::default()));
                    totals.len() - 1
                })
            });
            totals[place].1.add(block, cell);
        }
    }
    totals.iter_mut().for_each(|(_, total)| total.settle());
    totals
}

pub struct Period<'a> {
    pub start: i64,
    pub shape: &'a str,
    pub ops: u64,
    pub server_errors: u64,
    pub peak_ns: u64,
    pub lanes: Vec<u32>,
}

pub struct Lanes {
    floors: Vec<u64>,
    of_bucket: Vec<u8>,
}

impl Lanes {
    pub fn new(floors: Vec<u64>, bucket_floors: &[u64]) -> Self {
        let mut lanes = Self { floors, of_bucket: Vec::new() };
        lanes.of_bucket = bucket_floors.iter().map(|&ns| lanes.of(ns) as u8).collect();
        lanes
    }

    fn of(&self, ns: u64) -> usize {
        self.floors.partition_point(|&floor| floor <= ns) - 1
    }
}

/// A block has a `queue_ns` column only if its etimes leave the queue out.
pub fn periods<'a>(
    blocks: &'a [Columns],
    step_s: i64,
    floors: &[u64],
    lanes: &Lanes,
) -> Vec<Period<'a>> {
    let names = blocks.iter().flat_map(|block| &block.names);
    let mut ranks: BTreeMap<&str, usize> = names.map(|name| (name.as_str(), 0)).collect();
    ranks.values_mut().enumerate().for_each(|(rank, place)| *place = rank);
    let ranks_of = |block: &Columns| block.names.iter().map(|name| ranks[&**name]).collect();
    let block_ranks: Vec<Vec<usize>> = blocks.iter().map(ranks_of).collect();
    let start_of = |epoch: i64| epoch - epoch.rem_euclid(step_s);
    let (mut periods, mut open) = (Vec::new(), Vec::new());
    open.resize_with(ranks.len(), || None);
    for parts in seconds_of(blocks).chunk_by(|one, other| start_of(one.0) == start_of(other.0)) {
        let mut used = Vec::new();
        for &(epoch, number, second) in parts {
            let (block, cells) = (&blocks[number], &blocks[number].cells);
            for cell in cells_of(block, second) {
                let name = usize::from(cells.shape[cell]);
                let rank = block_ranks[number][name];
                let period = open[rank].get_or_insert_with(|| {
                    used.push(rank);
                    let (start, shape) = (start_of(epoch), block.names[name].as_str());
                    let lanes = vec![0u32; lanes.floors.len()];
                    Period { start, shape, ops: 0, server_errors: 0, peak_ns: 0, lanes }
                });
                let ops = u64::from(cells.ops[cell]);
                period.ops += ops;
                period.server_errors += u64::from(cells.server_errors[cell]);
                let queued_ns = cells.queue_ns.get(cell).map_or(0, |sum| sum / ops.max(1));
                for (bucket, count) in table_of(block, cell) {
                    let lane = match queued_ns {
                        0 => lanes.of_bucket[usize::from(bucket)].into(),
                        _ => lanes.of(floors[usize::from(bucket)] + queued_ns),
                    };
                    period.lanes[lane] = period.lanes[lane].saturating_add(count);
                    period.peak_ns = period.peak_ns.max(cells.peak_ns[cell] + queued_ns);
                }
            }
        }
        used.sort_unstable();
        periods.extend(used.into_iter().filter_map(|rank| open[rank].take()));
    }
    periods
}

/// In seconds.
pub fn gaps(blocks: &[Columns], least_ms: f64) -> Vec<(f64, f64)> {
    let mut busy = Vec::new();
    for seconds in blocks.iter().map(|block| &block.seconds) {
        for (at, epoch) in seconds.epoch.iter().enumerate() {
            let (ms, before) = (epoch.saturating_mul(1000), busy.len());
            let edge = |at: usize| ms.saturating_add(seconds.slot_edges[at].into());
            let slots = (at * SLOTS..(at + 1) * SLOTS).filter(|&slot| seconds.slots[slot] > 0);
            busy.extend(slots.map(|slot| (edge(2 * slot), edge(2 * slot + 1))));
            if busy.len() == before {
                busy.push((ms, ms.saturating_add(1000)));
            }
        }
    }
    busy.sort();
    let (mut gaps, mut reached) = (Vec::new(), busy.first().map_or(0, |first| first.1));
    for (first, last) in busy {
        if first.saturating_sub(reached) as f64 >= least_ms.max(1.) {
            gaps.push((reached as f64 / 1000., first as f64 / 1000.));
        }
        reached = reached.max(last);
    }
    gaps
}
