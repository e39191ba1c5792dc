//! The places of kinds, shapes and back ends in one block's `names`.

use foldhash::HashMap;

use crate::caller::Label;
use crate::plan::Plan;

/// The texts are made last, since a shape may be folded while its block is still growing.
#[derive(Default)]
pub struct Naming {
    /// For each place after the first: a label, and the kind of operation if that is part of it.
    named: Vec<(Label, Option<u8>)>,
    /// Places, which are 0 until first used: by label; and by label and then kind.
    of_label: Vec<u16>,
    of_shape: Vec<u16>,
}

impl Naming {
    #[inline(always)]
    pub fn shape(&mut self, plan: &Plan, kind: u8, shape: Label) -> u16 {
        if plan.names_by_kind(shape) {
            self.with_kind(plan, kind, shape)
        } else {
            self.label(shape)
        }
    }

    /// With label 0, that is the kind alone.
    #[inline(always)]
    pub fn with_kind(&mut self, plan: &Plan, kind: u8, label: Label) -> u16 {
        let at = label as usize * plan.kind_names.len() + usize::from(kind);
        placed(&mut self.of_shape, at, &mut self.named, (label, Some(kind)))
    }

    #[inline(always)]
    pub fn label(&mut self, label: Label) -> u16 {
        if label == 0 {
            return 0;
        }
        placed(&mut self.of_label, label as usize, &mut self.named, (label, None))
    }

    /// An old name that comes into use again gets a new place.
    pub fn rename(&mut self, shapes: &HashMap<Label, Label>) {
        let mut stale = vec![false; self.named.len() + 1];
        for (at, (label, kind)) in self.named.iter_mut().enumerate() {
            if let Some(&new) = shapes.get(label).filter(|_| kind.is_some()) {
                (*label, stale[at + 1]) = (new, true);
            }
        }
        self.of_shape.iter_mut().filter(|place| stale[usize::from(**place)]).for_each(|at| *at = 0);
    }

    pub fn names(&self, plan: &Plan, labels: &[String]) -> Vec<String> {
        let name = |&(label, kind): &(Label, Option<u8>)| match kind {
            Some(kind) => plan.shape_name(kind, label, labels),
            None => labels[label as usize].clone(),
        };
        std::iter::once(String::new()).chain(self.named.iter().map(name)).collect()
    }
}

#[inline(always)]
fn placed<Name>(places: &mut Vec<u16>, at: usize, named: &mut Vec<Name>, name: Name) -> u16 {
    if at >= places.len() {
        places.resize(at + 1, 0);
    }
    if places[at] == 0 {
        named.push(name);
        places[at] = named.len() as u16;
    }
    places[at]
}
