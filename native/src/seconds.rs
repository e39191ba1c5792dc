//! The seconds that are being counted in, and their way into a block.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use crate::caller::Label;
use crate::columns::Columns;
use crate::plan::Plan;
use crate::second::{Naming, Second};

/// A chunk of a quiet log has about this many. More than these are given back.
const MOST_SPARE: usize = 2048;

#[derive(Default)]
pub struct Seconds {
    all: Vec<Second>,
    open: BTreeMap<i64, usize>,
    spare: Vec<usize>,
    /// The second last counted in, as the next line is likely to be in it too.
    current: Option<(i64, usize)>,
}

impl Seconds {
    #[inline(always)]
    pub fn at(&mut self, epoch: i64) -> &mut Second {
        let place = match self.current {
            Some((current, place)) if current == epoch => place,
            _ => self.turn_to(epoch),
        };
        &mut self.all[place]
    }

    fn turn_to(&mut self, epoch: i64) -> usize {
        let place = *self.open.entry(epoch).or_insert_with(|| {
            self.spare.pop().unwrap_or_else(|| {
                self.all.push(Second::default());
                self.all.len() - 1
            })
        });
        self.all[place].epoch = epoch;
        self.current = Some((epoch, place));
        place
    }

    pub fn rename(&mut self, shapes: &HashMap<Label, Label>) {
        self.open.values().for_each(|&place| self.all[place].rename(shapes));
    }

    pub fn drain(&mut self, plan: &Plan, labels: &[String], held: Range<i64>) -> Columns {
        let mut block = Columns::empty();
        let mut naming = Places::new(plan, labels);
        self.current = None;
        self.open.retain(|epoch, &mut place| {
            if !held.contains(epoch) {
                self.all[place].close(&mut block, &mut naming);
                if self.spare.len() >= MOST_SPARE {
                    self.all[place] = Second::default();
                }
                self.spare.push(place);
            }
            held.contains(epoch)
        });
        self.spare.sort_unstable_by(|one, other| other.cmp(one));
        block
    }
}

/// Where each name is in one block's `names`; 0 until it is first used.
struct Places<'a> {
    plan: &'a Plan,
    labels: &'a [String],
    of_label: Vec<u16>,
    /// By label, and then by kind.
    of_shape: Vec<u16>,
}

impl<'a> Places<'a> {
    fn new(plan: &'a Plan, labels: &'a [String]) -> Self {
        let shapes = if plan.group_by.is_some() { 1 } else { labels.len() };
        let of_shape = vec![0; shapes * plan.kind_names.len()];
        Self { plan, labels, of_label: vec![0; labels.len()], of_shape }
    }
}

#[inline(always)]
fn placed(place: &mut u16, names: &mut Vec<String>, name: impl FnOnce() -> String) -> u16 {
    if *place == 0 {
        *place = names.len() as u16;
        names.push(name());
    }
    *place
}

impl Naming for Places<'_> {
    #[inline(always)]
    fn kind(&mut self, kind: u8, names: &mut Vec<String>) -> u16 {
        let kind = usize::from(kind);
        placed(&mut self.of_shape[kind], names, || self.plan.kind_names[kind].clone())
    }

    #[inline(always)]
    fn shape(&mut self, kind: u8, shape: Label, names: &mut Vec<String>) -> u16 {
        if !self.plan.names_by_kind(shape) {
            return self.label(shape, names);
        }
        let at = shape as usize * self.plan.kind_names.len() + usize::from(kind);
        placed(&mut self.of_shape[at], names, || self.plan.shape_name(kind, shape, self.labels))
    }

    #[inline(always)]
    fn label(&mut self, label: Label, names: &mut Vec<String>) -> u16 {
        let label = label as usize;
        if label == 0 {
            return 0;
        }
        placed(&mut self.of_label[label], names, || self.labels[label].clone())
    }
}
