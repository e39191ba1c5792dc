//! The seconds that are being counted in, and their way into blocks.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;

use foldhash::HashMap;

use crate::buckets::Counter;
use crate::caller::Label;
use crate::columns::Columns;
use crate::naming::Naming;
use crate::plan::Plan;
use crate::second::{Block, Second};

/// With more open than this, the earliest is closed, so that the rest stay in the processor's cache.
const MOST_OPEN: usize = 32;

pub struct Seconds {
    all: Vec<Second>,
    /// Places in `all`, by the plan's period of time.
    open: BTreeMap<i64, usize>,
    spare: Vec<usize>,
    /// The second last counted in, as the next line is likely to be in it too.
    current: Option<(i64, usize)>,
    block: Block,
    counter: Counter,
    /// The last period in `block`. Lines for it or an earlier one go into a second block.
    closed_to: i64,
    late: usize,
}

impl Default for Seconds {
    fn default() -> Self {
        let (all, open, spare, current, counter, late) = Default::default();
        let block = (Columns::empty(), Naming::default());
        Self { all, open, spare, current, block, counter, closed_to: i64::MIN, late }
    }
}

impl Seconds {
    #[inline(always)]
    pub fn at(&mut self, plan: &Plan, epoch: i64) -> &mut Second {
        let place = match self.current {
            Some((current, place)) if current == epoch => place,
            _ => self.turn_to(plan, epoch),
        };
        &mut self.all[place]
    }

    fn turn_to(&mut self, plan: &Plan, epoch: i64) -> usize {
        let period = epoch.div_euclid(plan.step_s.max(1));
        let place = self.open.get(&period).copied().unwrap_or_else(|| {
            if self.open.len() >= MOST_OPEN + self.late {
                self.close_earliest(plan);
            }
            let place = self.spare.pop().unwrap_or_else(|| {
                self.all.push(Second::default());
                self.all.len() - 1
            });
            self.late += usize::from(period <= self.closed_to);
            self.open.insert(period, place);
            self.all[place].epochs = [epoch; 2];
            place
        });
        let [first, last] = &mut self.all[place].epochs;
        (*first, *last) = (epoch.min(*first), epoch.max(*last));
        self.current = Some((epoch, place));
        place
    }

    fn close_earliest(&mut self, plan: &Plan) {
        if let Some((&period, &place)) =
            self.open.range((Excluded(self.closed_to), Unbounded)).next()
        {
            self.all[place].close(plan, &mut self.block, &mut self.counter);
            self.open.remove(&period);
            self.spare.push(place);
            self.closed_to = period;
        }
    }

    pub fn rename(&mut self, shapes: &HashMap<Label, Label>) {
        self.block.1.rename(shapes);
        self.open.values().for_each(|&place| self.all[place].rename(shapes));
    }

    /// At most two blocks, none of them empty.
    pub fn drain(&mut self, plan: &Plan, labels: &[String], held: Range<i64>) -> Vec<Columns> {
        let next = (self.block.0.empty_like(), Naming::default());
        let mut blocks =
            [std::mem::replace(&mut self.block, next), (Columns::empty(), Naming::default())];
        self.open.retain(|&period, &mut place| {
            let is_held = plan.step_s <= 1 && held.contains(&period);
            if !is_held {
                let block = &mut blocks[usize::from(period <= self.closed_to)];
                self.all[place].close(plan, block, &mut self.counter);
                if self.spare.len() >= 2 * MOST_OPEN {
                    self.all[place] = Second::default();
                }
                self.spare.push(place);
            }
            is_held
        });
        self.spare.reverse();
        (self.current, self.closed_to, self.late) = (None, i64::MIN, 0);
        let filled = blocks.into_iter().filter(|(block, _)| !block.examples.is_empty());
        filled
            .map(|(block, naming)| Columns { names: naming.names(plan, labels), ..block })
            .collect()
    }
}
