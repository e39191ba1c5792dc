//! A backtracking matcher that takes a whole group of lines through each step.
//!
//! Within one line, every step has to wait for the one before. The same step on many lines has
//! nothing to wait for, and that is faster. Lines that fail a step drop out, and are
//! taken up again at the last choice that they passed.

use crate::bytes::{Line, Literal};
use crate::group::{Captures, Group, Set, WIDTH, each, those};
use crate::pattern::{Guard, MOST_FIELDS, Pattern, Run, Step};

/// A way back: the step that offered a choice, and the state at the time.
#[derive(Clone, Copy)]
struct Choice {
    step: u32,
    found: u32,
    /// Those that may still come back here.
    lines: Set,
    /// Those whose positions are in `Matcher::saved`, and from where.
    saved_lines: Set,
    saved_from: usize,
}

pub struct Matcher {
    at: [u32; WIDTH],
    /// How far a `Seek` may give way.
    bounds: [u32; WIDTH],
    choices: Vec<Choice>,
    saved: Vec<[u32; 2]>,
}

impl Default for Matcher {
    fn default() -> Self {
        Self { at: [0; WIDTH], bounds: [0; WIDTH], choices: Vec::new(), saved: Vec::new() }
    }
}

impl Matcher {
    /// Those of the lines that match. Their rules and fields are added to `captures`.
    pub fn find(
        &mut self,
        pattern: &Pattern,
        group: &Group,
        lines: Set,
        captures: &mut Captures,
    ) -> Set {
        crate::cores::with_best_instructions(
            #[inline(always)]
            || self.follow(&pattern.steps, group, lines, captures),
        )
    }

    #[inline(always)]
    fn follow(
        &mut self,
        steps: &[Step],
        group: &Group,
        mut lines: Set,
        captures: &mut Captures,
    ) -> Set {
        self.at = group.starts;
        let (mut index, mut found, mut matched) = (0, 0u32, 0);
        loop {
            if lines == 0 {
                let Some(next) = self.resume(steps, group, matched) else { return matched };
                (index, lines, found) = next;
            }
            let (step, at) = (index, &mut self.at);
            index += 1;
            match &steps[step] {
                Step::Literal(literal) => lines = skip(literal, group, lines, at),
                Step::Take { lead, run, field } => {
                    let spans = &mut captures.spans[field % MOST_FIELDS];
                    lines = take(*lead, run, group, lines, at, spans);
                    found |= 1 << (field % MOST_FIELDS);
                }
                Step::Seek { run, greedy, guard } => {
                    lines = self.seek(run, *greedy, guard, group, lines);
                    self.offer(step, lines, found);
                }
                Step::Find { last, guard } => {
                    lines = skip_past(guard, *last, group, lines, at);
                    index += 1;
                }
                Step::Split { other, guard } => {
                    let hopeful = those(
                        lines,
                        #[inline(always)]
                        |line| guard.allows(group.up_to(line), at[line] as usize),
                    );
                    if hopeful == 0 {
                        index = *other;
                    } else {
                        self.offer(step, lines, found);
                        lines = hopeful;
                    }
                }
                Step::Jump(target) => index = *target,
                Step::Open(field) => {
                    each(lines, |line| captures.spans[field % MOST_FIELDS][line][0] = at[line]);
                }
                Step::Close(field) => {
                    each(lines, |line| captures.spans[field % MOST_FIELDS][line][1] = at[line]);
                    found |= 1 << (field % MOST_FIELDS);
                }
                Step::Mark => self.offer(step, lines, found),
                Step::Cut => _ = self.leave_group(steps, lines),
                Step::Rewind => {
                    let mark = self.leave_group(steps, lines);
                    self.restore(self.choices[mark]);
                }
                Step::Refute => {
                    let mark = self.leave_group(steps, lines);
                    self.choices[mark - 1].lines &= !lines;
                    lines = 0;
                }
                Step::Behind { literal, wanted } => {
                    lines = those(lines, |line| {
                        let from = (at[line] as usize).checked_sub(literal.len);
                        from.is_some_and(|from| literal.is_at(group.up_to(line), from)) == *wanted
                    });
                }
                Step::End => lines = those(lines, |line| at[line] == group.ends[line]),
                Step::Accept(rule) => {
                    each(lines, |line| {
                        captures.rules[line] = *rule as u16;
                        captures.found[line] |= found;
                    });
                    matched |= std::mem::take(&mut lines);
                }
            }
        }
    }

    #[inline(always)]
    fn seek(&mut self, run: &Run, greedy: bool, guard: &Guard, group: &Group, lines: Set) -> Set {
        those(
            lines,
            #[inline(always)]
            |line| {
                let (text, at) = (group.up_to(line), self.at[line] as usize);
                let first = at + run.least;
                let last = run.set.run_end(text, at, text.end.min(at + run.most));
                let (chosen, bound) = match greedy {
                    _ if first > last => return false,
                    true => (guard.last_from(text, last, first), first),
                    false => (guard.first_from(text, first, last), last),
                };
                self.bounds[line] = bound as u32;
                chosen.map(|chosen| self.at[line] = chosen as u32).is_some()
            },
        )
    }

    #[inline(always)]
    fn offer(&mut self, step: usize, lines: Set, found: u32) {
        let (step, saved_from) = (step as u32, self.saved.len());
        self.choices.push(Choice { step, found, lines, saved_lines: lines, saved_from });
        let mut rest = lines;
        self.saved.extend((0..lines.count_ones()).map(|_| {
            let line = rest.trailing_zeros() as usize % WIDTH;
            rest &= rest - 1;
            [self.at[line], self.bounds[line]]
        }));
    }

    #[inline(always)]
    fn restore(&mut self, choice: Choice) {
        let mut saved = self.saved[choice.saved_from..].iter();
        each(choice.saved_lines, |line| {
            [self.at[line], self.bounds[line]] = saved.next().copied().unwrap_or_default();
        });
    }

    /// These lines give up their choices since the last `Mark`. Gives the place of that.
    #[inline(always)]
    fn leave_group(&mut self, steps: &[Step], lines: Set) -> usize {
        let mark = self.choices.iter_mut().rposition(|choice| {
            let is_theirs = choice.lines & lines != 0;
            choice.lines &= !lines;
            is_theirs && matches!(steps[choice.step as usize], Step::Mark)
        });
        mark.expect("a group begins with a mark")
    }

    /// The step, lines and captures of the next thing to try.
    #[inline(always)]
    fn resume(&mut self, steps: &[Step], group: &Group, done: Set) -> Option<(usize, Set, u32)> {
        loop {
            let choice = self.choices.pop()?;
            let (step, lines) = (choice.step as usize, choice.lines & !done);
            if lines != 0 {
                self.restore(choice);
            }
            self.saved.truncate(choice.saved_from);
            match &steps[step] {
                _ if lines == 0 => {}
                Step::Split { other, .. } => return Some((*other, lines, choice.found)),
                Step::Seek { greedy, guard, .. } => {
                    let lines = those(lines, |line| self.give_way(*greedy, guard, group, line));
                    if lines != 0 {
                        self.offer(step, lines, choice.found);
                        return Some((step + 1, lines, choice.found));
                    }
                }
                _ => {}
            }
        }
    }

    fn give_way(&mut self, greedy: bool, guard: &Guard, group: &Group, line: usize) -> bool {
        let (at, bound) = (self.at[line] as usize, self.bounds[line] as usize);
        let next = match greedy {
            _ if at == bound => None,
            true => guard.last_from(group.up_to(line), at - 1, bound),
            false => guard.first_from(group.up_to(line), at + 1, bound),
        };
        next.map(|next| self.at[line] = next as u32).is_some()
    }
}

#[inline(always)]
fn skip(literal: &Literal, group: &Group, lines: Set, at: &mut [u32; WIDTH]) -> Set {
    let literal = *literal;
    those(
        lines,
        #[inline(always)]
        |line| {
            let from = at[line] as usize;
            at[line] += literal.len as u32;
            literal.is_at(group.up_to(line), from)
        },
    )
}

#[inline(always)]
fn skip_past(guard: &Guard, last: bool, group: &Group, lines: Set, at: &mut [u32; WIDTH]) -> Set {
    those(
        lines,
        #[inline(always)]
        |line| {
            let (text, from) = (group.up_to(line), at[line] as usize);
            let place = match last {
                true => guard.last_from(text, text.end, from),
                false => guard.first_from(text, from, text.end),
            };
            place.map(|place| at[line] = (place + guard.literal_length()) as u32).is_some()
        },
    )
}

#[inline(always)]
fn take(
    lead: Literal,
    run: &Run,
    group: &Group,
    lines: Set,
    at: &mut [u32; WIDTH],
    spans: &mut [[u32; 2]; WIDTH],
) -> Set {
    // One loop for each kind of set, so that the usual one has nothing to decide.
    match run.set.ranges {
        Some(ranges) => take_with(
            lead,
            run,
            group,
            lines,
            at,
            spans,
            #[inline(always)]
            |first, text, start, limit| ranges.run_end(first, text, start, limit),
        ),
        None => take_with(
            lead,
            run,
            group,
            lines,
            at,
            spans,
            #[inline(always)]
            |_, text, start, limit| run.set.run_end(text, start, limit),
        ),
    }
}

#[inline(always)]
fn take_with(
    lead: Literal,
    &Run { least, most, .. }: &Run,
    group: &Group,
    lines: Set,
    at: &mut [u32; WIDTH],
    spans: &mut [[u32; 2]; WIDTH],
    run_end: impl Fn([u8; 16], Line, usize, usize) -> usize,
) -> Set {
    let (mut passed, lead_length) = (lines, lead.len.min(16));
    each(
        lines,
        #[inline(always)]
        |line| {
            let (from, text) = (at[line] as usize, group.up_to(line));
            // Both loads of a short field are within this, so one bounds check does for them.
            let near = Line { padded: &text.padded[from..from + 32], end: 32 };
            let start = from + lead_length;
            let end = run_end(near.window(lead_length), text, start, text.end.min(start + most));
            (at[line], spans[line]) = (end as u32, [start as u32, end as u32]);
            if !lead.is_in_padded(near, 0) || end < start + least {
                // This keeps it a branch, which costs less than setting a bit for every line.
                passed = std::hint::black_box(passed & !(1 << line));
            }
        },
    );
    passed
}
