//! The steps that a format's regular expression is made into, for the `matcher`.
//!
//! Fields in log lines are short runs of one class of byte between fixed words, so one step does a
//! word, a run and its capture together.

use crate::bytes::{ByteSet, Line, Literal, Needle};

pub const MOST_FIELDS: usize = 32;
/// Takes what nobody asked for.
pub const UNWANTED_FIELD: usize = MOST_FIELDS - 1;

#[derive(Clone, Debug)]
pub struct Run {
    pub set: ByteSet,
    pub least: usize,
    pub most: usize,
}

/// What must be true at a position for the steps from there to have any chance.
#[derive(Clone, Debug)]
pub struct Guard {
    needle: Option<Needle>,
    hopeless: ByteSet,
    at_end: bool,
}

impl Default for Guard {
    fn default() -> Self {
        Self { needle: None, hopeless: ByteSet::new([false; 256]), at_end: true }
    }
}

impl Guard {
    pub fn literal_length(&self) -> usize {
        self.needle.as_ref().map_or(0, |needle| needle.literal.len)
    }

    #[inline(always)]
    pub fn allows(&self, line: Line, at: usize) -> bool {
        if let Some(needle) = &self.needle {
            needle.literal.is_at(line, at)
        } else if at < line.end {
            !self.hopeless.has(line.padded[at])
        } else {
            self.at_end
        }
    }

    #[inline(always)]
    pub fn first_from(&self, line: Line, mut at: usize, last: usize) -> Option<usize> {
        if let Some(needle) = &self.needle {
            return needle.first_between(line, at, last);
        }
        while !self.allows(line, at) {
            if at == last {
                return None;
            }
            at = self.hopeless.run_end(line, at + 1, last);
        }
        Some(at)
    }

    #[inline(always)]
    pub fn last_from(&self, line: Line, at: usize, first: usize) -> Option<usize> {
        match &self.needle {
            Some(needle) => needle.last_between(line, first, at),
            None => (first..=at).rev().find(|&at| self.allows(line, at)),
        }
    }
}

#[derive(Clone, Debug)]
#[repr(u8)]
pub enum Step {
    Literal(Literal),
    /// A literal, then as long a run as there is, kept as a field.
    Take {
        lead: Literal,
        run: Run,
        field: usize,
    },
    /// A run that gives bytes back, or takes more, until what follows matches.
    Seek {
        run: Run,
        greedy: bool,
        guard: Guard,
    },
    /// Skip past the first or the last place where the next step's literal is, for good.
    Find {
        last: bool,
        guard: Guard,
    },
    /// Go on, and on failure resume at `other`.
    Split {
        other: usize,
        guard: Guard,
    },
    Jump(usize),
    Open(usize),
    Close(usize),
    /// Begins an atomic group or a look ahead, which one of the next three ends.
    Mark,
    Cut,
    Rewind,
    /// What was looked for is there, so the `Split` before the `Mark` fails too.
    Refute,
    Behind {
        literal: Literal,
        wanted: bool,
    },
    End,
    Accept(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Pattern {
    pub steps: Vec<Step>,
}

impl Pattern {
    pub fn new(mut steps: Vec<Step>) -> Self {
        for index in 0..steps.len() {
            if matches!(steps[index], Step::Seek { .. } | Step::Find { .. } | Step::Split { .. }) {
                let next = guard_for(&steps, index + 1);
                if let Step::Seek { guard, .. }
                | Step::Find { guard, .. }
                | Step::Split { guard, .. } = &mut steps[index]
                {
                    *guard = next;
                }
            }
        }
        Self { steps }
    }
}

fn guard_for(steps: &[Step], from: usize) -> Guard {
    let (mut hopeful, mut at_end) = ([false; 256], false);
    let (mut pending, mut seen) = (vec![from], vec![false; steps.len()]);
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut seen[index], true) {
            continue;
        }
        let mut allow = |byte: u8| hopeful[usize::from(byte)] = true;
        match &steps[index] {
            Step::Literal(lead) | Step::Take { lead, .. } if lead.len > 0 => {
                lead.first().into_iter().for_each(allow);
            }
            Step::Take { run, .. } | Step::Seek { run, .. } => {
                (0..=255).filter(|&byte| run.set.has(byte)).for_each(&mut allow);
                pending.extend((run.least == 0).then_some(index + 1));
            }
            Step::Split { other, .. } => pending.extend([index + 1, *other]),
            Step::Jump(target) => pending.push(*target),
            Step::Literal(_)
            | Step::Open(_)
            | Step::Close(_)
            | Step::Mark
            | Step::Behind { .. } => {
                pending.push(index + 1);
            }
            Step::End => at_end = true,
            Step::Find { .. } => hopeful = [true; 256],
            // A group that has matched stays matched, whatever follows it.
            Step::Cut | Step::Rewind | Step::Refute | Step::Accept(_) => return Guard::default(),
        }
    }
    let is_passive = |step: &&Step| matches!(step, Step::Open(_) | Step::Close(_) | Step::Mark);
    let needle = match steps[from..].iter().find(|step| !is_passive(step)) {
        Some(Step::Literal(lead) | Step::Take { lead, .. }) => Needle::new(*lead),
        _ => None,
    };
    Guard { needle, hopeless: ByteSet::new(hopeful.map(|is_hopeful| !is_hopeful)), at_end }
}
