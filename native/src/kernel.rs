//! One log's plan and state, and the sharing of a chunk between threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use crate::bytes::Span;
use crate::caller::Caller;
use crate::columns::Columns;
use crate::cores;
use crate::plan::Plan;
use crate::record::Batch;
use crate::scan::Scanner;
use crate::tally::{Fold, Lines, Tally};

/// Small enough for a batch's lines and records to stay in the processor's cache.
const BATCH_BYTES: usize = 64 << 10;
/// With less than this to do, a thread costs more to start than it saves.
const BATCHES_PER_THREAD: usize = 4;
const MANY_QUESTIONS: usize = 16;

pub struct Kernel {
    plan: Plan,
    tally: Tally,
    pub threads: usize,
}

impl Kernel {
    pub fn new(plan: Plan, threads: usize) -> Self {
        Self { tally: Tally::new(&plan), plan, threads }
    }

    /// How many pending requests and open connections were dropped at a cap.
    pub fn forgotten(&self) -> usize {
        self.tally.pairing.forgotten()
    }

    pub fn set_unit(&mut self, unit_ns: u64) {
        self.plan.actions.iter_mut().for_each(|action| action.unit_ns = unit_ns);
    }

    /// Takes whole lines, and refers to nothing of the chunk once it returns. Unless it `counts`,
    /// it only takes in requests, connections and routes.
    pub fn feed<C: Caller>(
        &mut self,
        chunk: &[u8],
        caller: &mut C,
        counts: bool,
    ) -> Result<(), C::Error> {
        let (plan, tally) = (&self.plan, &mut self.tally);
        let outcome = scan_in_order(plan, chunk, self.threads, |batch| {
            let lines = Lines { batch: &batch, chunk, replacement: None };
            match batch.unmatched {
                _ if !counts => tally.remember(plan, lines, caller),
                ..MANY_QUESTIONS => tally.add(plan, lines, caller),
                _ => caller.at_hand(|caller| tally.add(plan, lines, caller)),
            }
        });
        tally.pairing.release(chunk);
        outcome.and_then(|()| caller.at_hand(|caller| tally.stamps.tell(caller)))
    }

    /// Hands out every second but those that are held, and the folds since the last call.
    pub fn drain(&mut self, held: Range<i64>) -> (Vec<Columns>, Vec<Fold>) {
        self.tally.drain(&self.plan, held)
    }
}

/// This thread takes the batches in order, and scans one itself whenever the next is not ready.
fn scan_in_order<Error>(
    plan: &Plan,
    chunk: &[u8],
    threads: usize,
    mut take: impl FnMut(Batch) -> Result<(), Error>,
) -> Result<(), Error> {
    let parts = parts_of(chunk);
    let unclaimed = AtomicUsize::new(0);
    let scan_next = |scanner: &mut Scanner| {
        let index = unclaimed.fetch_add(1, Ordering::Relaxed);
        parts.get(index).map(|&part| (index, scanner.scan(chunk, part)))
    };
    thread::scope(|scope| {
        let (sender, scanned) = mpsc::channel();
        for _ in 1..threads.min(parts.len() / BATCHES_PER_THREAD) {
            let (sender, taken_core) = (sender.clone(), cores::current());
            let work = move || {
                if let Some(core) = taken_core {
                    cores::avoid(core);
                }
                let mut scanner = Scanner::new(plan);
                while scan_next(&mut scanner).is_some_and(|batch| sender.send(batch).is_ok()) {}
            };
            // If no thread can be had, this one does it all.
            _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        drop(sender);
        let mut scanner = Scanner::new(plan);
        let mut ready: Vec<Option<Batch>> = parts.iter().map(|_| None).collect();
        for wanted in 0..parts.len() {
            while ready[wanted].is_none() {
                let (index, batch) = (scanned.try_recv().ok())
                    .or_else(|| scan_next(&mut scanner))
                    .unwrap_or_else(|| scanned.recv().expect("a scanning thread failed"));
                ready[index] = Some(batch);
            }
            ready[wanted].take().map_or(Ok(()), &mut take)?;
        }
        Ok(())
    })
}

fn parts_of(chunk: &[u8]) -> Vec<Span> {
    let (mut parts, mut start) = (Vec::new(), 0);
    while start < chunk.len() {
        let least = chunk.len().min(start + BATCH_BYTES);
        let end = memchr::memchr(b'\n', &chunk[least..]).map_or(chunk.len(), |at| least + at + 1);
        parts.push(Span { start, end });
        start = end;
    }
    parts
}
