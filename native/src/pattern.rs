//! A backtracking matcher for the regular expressions that formats are written in.
//!
//! Fields in log lines are short runs of one class of byte between fixed words, so one step does a
//! word, a run and its capture together.

use crate::bytes::{ByteSet, Line, Literal, Needle, Span};

pub const MOST_FIELDS: usize = 32;
/// Takes what nobody asked for.
pub const UNWANTED_FIELD: usize = MOST_FIELDS - 1;

/// Where each field was found.
#[derive(Default)]
pub struct Fields {
    spans: [Span; MOST_FIELDS],
    found: u32,
}

impl Fields {
    #[inline(always)]
    pub fn get(&self, field: usize) -> Option<Span> {
        (self.found >> field & 1 == 1).then(|| self.spans[field])
    }

    #[inline(always)]
    pub fn has_any(&self, fields: std::ops::Range<usize>) -> bool {
        self.found & ((1 << fields.end) - (1 << fields.start)) != 0
    }

    #[inline(always)]
    pub fn set(&mut self, field: usize, span: Span) {
        self.spans[field] = span;
        self.found |= 1 << field;
    }
}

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
    #[inline(always)]
    fn allows(&self, line: Line, at: usize) -> bool {
        if let Some(needle) = &self.needle {
            needle.literal.is_at(line, at)
        } else if at < line.end {
            !self.hopeless.has(line.padded[at])
        } else {
            self.at_end
        }
    }

    #[inline(always)]
    fn first_from(&self, line: Line, mut at: usize, last: usize) -> Option<usize> {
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
    fn last_from(&self, line: Line, at: usize, first: usize) -> Option<usize> {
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
        any: bool,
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

/// A way back: the step that offered a choice, and the state at the time.
#[derive(Clone, Copy)]
pub struct Choice {
    step: u32,
    found: u32,
    at: usize,
    bound: usize,
}

const MARK: usize = usize::MAX;

#[derive(Clone, Debug, Default)]
pub struct Pattern {
    steps: Vec<Step>,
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

    /// The number of the rule that matches from `at`, with its captures left in `fields`.
    #[inline(always)]
    pub fn find(
        &self,
        line: Line,
        mut at: usize,
        fields: &mut Fields,
        choices: &mut Vec<Choice>,
    ) -> Option<usize> {
        let steps = &self.steps[..];
        choices.clear();
        let (mut index, mut found) = (0, 0u32);
        loop {
            // Most steps are these, and a plain branch is cheaper than the jump table below.
            while let Step::Take { lead, run, field } = &steps[index] {
                let start = at + lead.len;
                let end = lead
                    .is_in_padded(line, at)
                    .then(|| run.set.run_end(line, start, line.end.min(start + run.most)));
                let Some(end) = end.filter(|&end| end >= start + run.least) else { break };
                fields.spans[field % MOST_FIELDS] = Span { start, end };
                (index, at, found) = (index + 1, end, found | 1 << (field % MOST_FIELDS));
            }
            let (step, now) = (index as u32, &steps[index]);
            index += 1;
            match now {
                Step::Literal(literal) => {
                    if literal.is_at(line, at) {
                        at += literal.len;
                        continue;
                    }
                }
                Step::Take { .. } => {} // it failed above
                Step::Seek { run, greedy, any, guard } => {
                    let (first, limit) = (at + run.least, line.end.min(at + run.most));
                    let last = if *any { limit } else { run.set.run_end(line, at, limit) };
                    let (chosen, bound) = match greedy {
                        _ if first > last => (None, 0),
                        true => (guard.last_from(line, last, first), first),
                        false => (guard.first_from(line, first, last), last),
                    };
                    if let Some(chosen) = chosen {
                        at = chosen;
                        choices.push(Choice { step, found, at, bound });
                        continue;
                    }
                }
                Step::Find { last, guard } => {
                    let place = match last {
                        true => guard.last_from(line, line.end, at),
                        false => guard.first_from(line, at, line.end),
                    };
                    if let Some(place) = place {
                        let length = guard.needle.as_ref().map_or(0, |needle| needle.literal.len);
                        (at, index) = (place + length, index + 1);
                        continue;
                    }
                }
                Step::Split { other, guard } => {
                    if guard.allows(line, at) {
                        choices.push(Choice { step, found, at, bound: 0 });
                    } else {
                        index = *other;
                    }
                    continue;
                }
                Step::Jump(target) => {
                    index = *target;
                    continue;
                }
                Step::Open(field) => {
                    fields.spans[field % MOST_FIELDS].start = at;
                    continue;
                }
                Step::Close(field) => {
                    fields.spans[field % MOST_FIELDS].end = at;
                    found |= 1 << (field % MOST_FIELDS);
                    continue;
                }
                Step::Mark => {
                    choices.push(Choice { step, found, at, bound: MARK });
                    continue;
                }
                Step::Cut => {
                    drop_to_mark(choices)?;
                    continue;
                }
                Step::Rewind => {
                    at = drop_to_mark(choices)?;
                    continue;
                }
                Step::Refute => {
                    drop_to_mark(choices)?;
                    choices.pop();
                }
                Step::Behind { literal, wanted } => {
                    if (at >= literal.len && literal.is_at(line, at - literal.len)) == *wanted {
                        continue;
                    }
                }
                Step::End => {
                    if at == line.end {
                        continue;
                    }
                }
                Step::Accept(rule) => {
                    fields.found = found;
                    return Some(*rule);
                }
            }
            (index, at, found) = self.resume(line, choices)?;
        }
    }

    /// After a failure: the step, position and captures of the next thing to try.
    fn resume(&self, line: Line, choices: &mut Vec<Choice>) -> Option<(usize, usize, u32)> {
        loop {
            let choice = choices.pop()?;
            let next = match &self.steps[choice.step as usize] {
                Step::Split { other, .. } => return Some((*other, choice.at, choice.found)),
                Step::Seek { .. } if choice.at == choice.bound => None,
                Step::Seek { greedy: true, guard, .. } => {
                    guard.last_from(line, choice.at - 1, choice.bound)
                }
                Step::Seek { guard, .. } => guard.first_from(line, choice.at + 1, choice.bound),
                _ => None,
            };
            if let Some(at) = next {
                choices.push(Choice { at, ..choice });
                return Some((choice.step as usize + 1, at, choice.found));
            }
        }
    }
}

#[inline(always)]
fn drop_to_mark(choices: &mut Vec<Choice>) -> Option<usize> {
    loop {
        let choice = choices.pop()?;
        if choice.bound == MARK {
            return Some(choice.at);
        }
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
