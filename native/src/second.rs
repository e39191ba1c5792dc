//! One second while it is counted in. The twin of `open_second.py`.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::buckets::Counter;
use crate::caller::Label;
use crate::columns::{Columns, Example, SLOTS};
use crate::fields::{ERROR, SERVER_ERROR, TIMERS};
use crate::naming::Naming;
use crate::plan::Plan;
use crate::record::Record;

/// Closed seconds, and the names that they use.
pub type Block = (Columns, Naming);

/// One wanted result, with all that was looked up for it.
pub struct Operation<'a> {
    pub record: &'a Record,
    pub epoch: i64,
    pub is_timed: bool,
    pub shape: Label,
    pub backends: [Label; 2],
    /// As in an `Example`.
    pub texts: [&'a [u8]; 5],
}

#[derive(Clone, Copy)]
struct Cell {
    shape: Label,
    backends: [Label; 2],
    result: i32,
    kind: u8,
    outcome: u8,
    timers: u8,
    /// Its place in `Second::best`.
    group: u32,
    ops: u32,
    sum_ns: u64,
    peak_ns: u64,
    sum_squares: u128,
    timers_ns: [u64; TIMERS],
}

/// It is used again after `close`, so that a quiet log does not allocate for every second.
#[derive(Default)]
pub struct Second {
    /// The first and the last, which differ only where the plan has a longer step.
    pub epochs: [i64; 2],
    cells: Vec<Cell>,
    cell_of: HashMap<u128, u32>,
    /// For each cell, the bucket of each timed operation.
    timed: Vec<Vec<u16>>,
    lacks_fractions: bool,
    slots: [u32; SLOTS],
    slot_edges: [[u16; 2]; SLOTS],
    /// In file order. Some have been beaten since.
    kept: Vec<Example>,
    texts: Vec<u8>,
    /// Etimes, and places in `kept`.
    slowest: Vec<(u64, u32)>,
    /// For each shape, with and without a server error: the rank to beat, and a place in `kept`.
    best: Vec<(u64, u32)>,
    group_of: HashMap<u64, u32>,
}

impl Second {
    #[inline(always)]
    pub fn count(&mut self, plan: &Plan, operation: &Operation) {
        let record = operation.record;
        let place = match self.cell_of.get(&key_of(operation, operation.backends)) {
            Some(&place) => place,
            None => self.new_cell(plan, operation),
        };
        let cell = &mut self.cells[place as usize];
        cell.ops += 1;
        if record.timers != 0 {
            for (sum, ns) in cell.timers_ns.iter_mut().zip(record.timers_ns) {
                *sum = sum.saturating_add(ns);
            }
        }
        let (mut rank, mut is_slow) = (1, false);
        if operation.is_timed {
            let etime_ns = record.etime_ns;
            cell.sum_ns = cell.sum_ns.saturating_add(etime_ns);
            cell.sum_squares = cell.sum_squares.saturating_add(u128::from(etime_ns).pow(2));
            cell.peak_ns = cell.peak_ns.max(etime_ns);
            self.timed[place as usize].push(record.bucket);
            rank = 2 + etime_ns + if plan.queue_outside { record.timers_ns[2] } else { 0 };
            is_slow =
                self.slowest.get(plan.limits.slowest - 1).is_none_or(|last| etime_ns > last.0);
        }
        let group = cell.group as usize;
        if is_slow || rank > self.best[group].0 {
            self.keep(plan, operation, is_slow, group, rank);
        }
        self.lacks_fractions |= !record.has_fraction;
        let ms = (record.nanoseconds / 1_000_000) as u16;
        let slot = usize::from(ms) * SLOTS / 1000;
        let [first, last] = &mut self.slot_edges[slot];
        *first = if self.slots[slot] == 0 { ms } else { ms.min(*first) };
        *last = ms.max(*last);
        self.slots[slot] += 1;
    }

    fn new_cell(&mut self, plan: &Plan, operation: &Operation) -> u32 {
        let &Operation { record, shape, .. } = operation;
        let has_room = self.cells.len() < plan.limits.cells;
        let backends = if has_room { operation.backends } else { [0; 2] };
        *self.cell_of.entry(key_of(operation, backends)).or_insert_with(|| {
            let Record { result, kind, outcome, timers, .. } = *record;
            let shape_kind = if plan.names_by_kind(shape) { kind } else { 0 };
            let key = u64::from(shape) << 16 | u64::from(shape_kind) << 8;
            let group = self.group_of.entry(key | u64::from(outcome & SERVER_ERROR));
            let group = *group.or_insert_with(|| {
                self.best.push((0, 0));
                self.best.len() as u32 - 1
            });
            let (ops, sum_ns, peak_ns, sum_squares, timers_ns) = Default::default();
            self.cells.push(Cell {
                shape,
                backends,
                result,
                kind,
                outcome,
                timers,
                group,
                ops,
                sum_ns,
                peak_ns,
                sum_squares,
                timers_ns,
            });
            if self.timed.len() < self.cells.len() {
                self.timed.push(Vec::new());
            }
            self.cells.len() as u32 - 1
        })
    }

    fn keep(&mut self, plan: &Plan, operation: &Operation, is_slow: bool, group: usize, rank: u64) {
        let (record, place) = (operation.record, self.kept.len() as u32);
        self.kept.push(Example {
            epoch: operation.epoch,
            nanoseconds: record.nanoseconds,
            etime_ns: operation.is_timed.then_some(record.etime_ns),
            kind: record.kind,
            outcome: record.outcome,
            shape: operation.shape,
            texts_from: self.texts.len(),
            lengths: operation.texts.map(|text| text.len() as u32),
        });
        for text in operation.texts.iter().filter(|text| !text.is_empty()) {
            self.texts.extend_from_slice(text);
        }
        if is_slow {
            self.slowest.truncate(plan.limits.slowest - 1);
            let at = self.slowest.iter().filter(|kept| kept.0 >= record.etime_ns).count();
            self.slowest.insert(at, (record.etime_ns, place));
        }
        if rank > self.best[group].0 {
            self.best[group] = (rank, place);
        }
    }

    /// What is counted from here on starts afresh, as an old name may come into use again.
    pub fn rename(&mut self, shapes: &HashMap<Label, Label>) {
        let cells = self.cells.iter_mut().map(|cell| &mut cell.shape);
        for shape in cells.chain(self.kept.iter_mut().map(|kept| &mut kept.shape)) {
            *shape = *shapes.get(shape).unwrap_or(shape);
        }
        self.cell_of.clear();
        self.group_of.clear();
    }

    /// Adds the second to a block, and leaves it empty. An empty row marks a longer step's end.
    pub fn close(&mut self, plan: &Plan, block: &mut Block, counter: &mut Counter) {
        let [first, last] = self.epochs;
        self.close_as(first, plan, block, counter);
        if last > first {
            self.close_as(last, plan, block, counter);
        }
    }

    fn close_as(&mut self, epoch: i64, plan: &Plan, block: &mut Block, counter: &mut Counter) {
        self.close_cells(plan, block, counter);
        let (block, naming) = block;
        self.close_examples(plan, block, naming);
        if std::mem::take(&mut self.lacks_fractions) {
            (self.slots, self.slot_edges) = Default::default();
        }
        let seconds = &mut block.seconds;
        seconds.epoch.push(epoch);
        seconds.slots.extend(std::mem::take(&mut self.slots));
        seconds.slot_edges.extend(std::mem::take(&mut self.slot_edges).as_flattened());
    }

    fn close_cells(&mut self, plan: &Plan, (block, naming): &mut Block, counter: &mut Counter) {
        let Columns { seconds, cells: to, buckets, counts, .. } = block;
        let cells = &self.cells;
        let flagged = |flag| move |cell: &Cell| if cell.outcome & flag == 0 { 0 } else { cell.ops };
        to.kind.extend(cells.iter().map(|cell| naming.with_kind(plan, cell.kind, 0)));
        to.shape.extend(cells.iter().map(|cell| naming.shape(plan, cell.kind, cell.shape)));
        to.backend.extend(cells.iter().map(|cell| naming.label(cell.backends[0])));
        to.failed_backend.extend(cells.iter().map(|cell| naming.label(cell.backends[1])));
        to.result.extend(cells.iter().map(|cell| cell.result));
        to.timers.extend(cells.iter().map(|cell| cell.timers));
        to.ops.extend(cells.iter().map(|cell| cell.ops));
        to.errors.extend(cells.iter().map(flagged(ERROR)));
        to.server_errors.extend(cells.iter().map(flagged(SERVER_ERROR)));
        to.sum_ns.extend(cells.iter().map(|cell| cell.sum_ns));
        to.squares_low.extend(cells.iter().map(|cell| cell.sum_squares as u64));
        to.squares_high.extend(cells.iter().map(|cell| (cell.sum_squares >> 64) as u64));
        to.peak_ns.extend(cells.iter().map(|cell| cell.peak_ns));
        to.upstream_ns.extend(cells.iter().map(|cell| cell.timers_ns[0]));
        to.connect_ns.extend(cells.iter().map(|cell| cell.timers_ns[1]));
        to.queue_ns.extend(cells.iter().map(|cell| cell.timers_ns[2]));
        for timed in &mut self.timed[..cells.len()] {
            counter.append(timed, buckets, counts);
            timed.clear();
            to.buckets_from.push(buckets.len() as u32);
        }
        seconds.ops.push(cells.iter().map(|cell| cell.ops).sum());
        seconds.errors.push(cells.iter().map(flagged(ERROR)).sum());
        seconds.server_errors.push(cells.iter().map(flagged(SERVER_ERROR)).sum());
        seconds.peak_ns.push(cells.iter().map(|cell| cell.peak_ns).max().unwrap_or(0));
        seconds.cells_from.push(to.ops.len() as u32);
        self.cells.clear();
        self.cell_of.clear();
    }

    fn close_examples(&mut self, plan: &Plan, block: &mut Columns, naming: &mut Naming) {
        let (kept, chosen) = (&self.kept, &mut self.best);
        chosen.append(&mut self.slowest);
        chosen.retain(|&(_, place)| place != 0);
        for (rank, place) in chosen.iter_mut() {
            *rank = kept[*place as usize].etime_ns.unwrap_or(0);
        }
        chosen.sort_unstable_by_key(|&(etime_ns, place)| (Reverse(etime_ns), place));
        chosen.dedup();
        let first = (!kept.is_empty()).then_some(0);
        for place in first.into_iter().chain(chosen.drain(..).map(|(_, place)| place)) {
            let example = kept[place as usize];
            let shape = naming.shape(plan, example.kind, example.shape).into();
            block.examples.push(Example { shape, texts_from: block.texts.len(), ..example });
            let length = example.lengths.iter().sum::<u32>() as usize;
            block.texts.extend_from_slice(&self.texts[example.texts_from..][..length]);
        }
        block.seconds.examples_from.push(block.examples.len() as u32);
        self.kept.clear();
        self.texts.clear();
        self.group_of.clear();
    }
}

/// Labels stay far below 2^24, as every table of names is capped.
#[inline(always)]
fn key_of(operation: &Operation, backends: [Label; 2]) -> u128 {
    let Record { result, kind, outcome, timers, .. } = *operation.record;
    let flags = u64::from(outcome) << 4 | u64::from(timers);
    let low = u64::from(result as u32) << 32 | u64::from(operation.shape) << 8 | u64::from(kind);
    let high = u64::from(backends[0]) << 36 | u64::from(backends[1]) << 12 | flags;
    u128::from(high) << 64 | u128::from(low)
}
