//! A regular expression as the steps of a `pattern`.

use crate::bytes::{ByteSet, Literal};
use crate::pattern::{Guard, Pattern, Run, Step, UNWANTED_FIELD};
use crate::syntax::{Appetite, Members, Node, UNBOUNDED, members, parse};

const LONGEST_LITERAL: usize = 16;
const MOST_UNROLLED: usize = 16;

/// A group named `field` or `field__N` is kept under that name's position in `fields`. One named
/// `rule__N` accepts rule N, and the end of the expression accepts rule 0.
pub fn compile(expression: &[u8], fields: &[String]) -> Option<Pattern> {
    let mut writer = Writer { steps: Vec::new(), literal: Vec::new(), fields, in_loop: false };
    writer.sequence(&parse(expression)?)?;
    writer.push(Step::Accept(0));
    Some(Pattern::new(writer.steps))
}

struct Writer<'a> {
    steps: Vec<Step>,
    /// Fixed text that is not a step yet, as a run may follow and share its step.
    literal: Vec<u8>,
    fields: &'a [String],
    in_loop: bool,
}

impl Writer<'_> {
    fn take_literal(&mut self) -> Literal {
        Literal::new(&std::mem::take(&mut self.literal)).expect("at most sixteen bytes")
    }

    /// The number of the next step.
    fn here(&mut self) -> usize {
        if !self.literal.is_empty() {
            let literal = self.take_literal();
            self.steps.push(Step::Literal(literal));
        }
        self.steps.len()
    }

    fn push(&mut self, step: Step) -> usize {
        let index = self.here();
        self.steps.push(step);
        index
    }

    fn is_at_start(&self) -> bool {
        let is_split = |step: &Step| matches!(step, Step::Split { .. });
        self.steps.iter().all(is_split) && self.literal.is_empty() && !self.in_loop
    }

    fn split(&mut self) -> usize {
        self.push(Step::Split { other: 0, guard: Guard::default() })
    }

    /// Points these jumps and splits at the next step.
    fn land(&mut self, jumps: &[usize]) {
        let here = self.here();
        for &jump in jumps {
            if let Step::Jump(target) | Step::Split { other: target, .. } = &mut self.steps[jump] {
                *target = here;
            }
        }
    }

    fn take(&mut self, run: Run, field: usize) {
        let lead = self.take_literal();
        self.steps.push(Step::Take { lead, run, field });
    }

    fn sequence(&mut self, items: &[Node]) -> Option<()> {
        items.iter().try_for_each(|item| self.node(item))
    }

    fn node(&mut self, node: &Node) -> Option<()> {
        match node {
            Node::Byte(byte) => {
                if self.literal.len() == LONGEST_LITERAL {
                    self.here();
                }
                self.literal.push(*byte);
            }
            Node::Set(_) => self.take(fixed_run(node)?, UNWANTED_FIELD),
            Node::Either(branches) => self.either(branches)?,
            Node::Named(name, items) => self.named(name, items)?,
            Node::Repeat { items, least, most, appetite } => match fixed_run(node) {
                Some(run) => self.take(run, UNWANTED_FIELD),
                None if *appetite == Appetite::Possessive => return None,
                None => self.repeat(items, *least, *most, *appetite == Appetite::Greedy)?,
            },
            Node::Atomic(items) => self.atomic(items)?,
            Node::Look { items, behind: true, wanted } => {
                if items.iter().any(|item| matches!(item, Node::Byte(b'\n'))) {
                    return None; // it would see the line before
                }
                _ = self.push(Step::Behind { literal: literal_of(items)?, wanted: *wanted });
            }
            Node::Look { items, wanted: true, .. } => self.marked(items, Step::Rewind)?,
            Node::Look { items, .. } => {
                let split = self.split();
                self.marked(items, Step::Refute)?;
                self.land(&[split]);
            }
            Node::Start if self.is_at_start() => {}
            Node::Start => return None,
            Node::End => _ = self.push(Step::End),
        }
        Some(())
    }

    fn either(&mut self, branches: &[Vec<Node>]) -> Option<()> {
        let (last, earlier) = branches.split_last()?;
        let mut exits = Vec::new();
        for items in earlier {
            let split = self.split();
            self.sequence(items)?;
            exits.push(self.push(Step::Jump(0)));
            self.land(&[split]);
        }
        self.sequence(last)?;
        self.land(&exits);
        Some(())
    }

    fn named(&mut self, name: &str, items: &[Node]) -> Option<()> {
        let (name, rule) = name.split_once("__").unwrap_or((name, ""));
        if name == "rule" {
            self.push(Step::Accept(rule.parse().ok()?));
            return Some(());
        }
        let Some(field) = self.fields.iter().position(|field| field == name) else {
            return self.sequence(items);
        };
        if self.in_loop {
            return None;
        }
        if let Some(run) = only(items).and_then(fixed_run) {
            self.take(run, field);
        } else {
            self.push(Step::Open(field));
            self.sequence(items)?;
            self.push(Step::Close(field));
        }
        Some(())
    }

    fn repeat(&mut self, items: &[Node], least: usize, most: usize, greedy: bool) -> Option<()> {
        if let Some(set) = only(items).and_then(set_of) {
            let run = Run { set: ByteSet::new(*set), least, most };
            self.push(Step::Seek { run, greedy, guard: Guard::default() });
            return Some(());
        }
        let is_loop = most == UNBOUNDED;
        if (if is_loop { least } else { most }) > MOST_UNROLLED || most > 1 && may_be_empty(items) {
            return None;
        }
        let was_in_loop = self.in_loop;
        self.in_loop |= most > 1;
        (0..least).try_for_each(|_| self.sequence(items))?;
        let (top, mut exits) = (self.here(), Vec::new());
        for _ in 0..if is_loop { 1 } else { most - least } {
            let split = self.split();
            if greedy {
                exits.push(split);
            } else {
                exits.push(self.push(Step::Jump(0)));
                self.land(&[split]);
            }
            self.sequence(items)?;
        }
        if is_loop {
            self.push(Step::Jump(top));
        }
        self.land(&exits);
        self.in_loop = was_in_loop;
        Some(())
    }

    /// `(?>.*text)` and `(?>.*?text)` are plain searches, which need no way back.
    fn atomic(&mut self, items: &[Node]) -> Option<()> {
        if let [Node::Repeat { items: skipped, least: 0, most: UNBOUNDED, appetite }, text @ ..] =
            items
        {
            let is_any = only(skipped).and_then(set_of).is_some_and(|set| !set.contains(&false));
            let needle = literal_of(text).filter(|literal| literal.len > 0);
            if let (true, Some(literal)) = (is_any && *appetite != Appetite::Possessive, needle) {
                let last = *appetite == Appetite::Greedy;
                self.push(Step::Find { last, guard: Guard::default() });
                self.push(Step::Literal(literal));
                return Some(());
            }
        }
        self.marked(items, Step::Cut)
    }

    fn marked(&mut self, items: &[Node], ending: Step) -> Option<()> {
        self.push(Step::Mark);
        self.sequence(items)?;
        self.push(ending);
        Some(())
    }
}

fn only(items: &[Node]) -> Option<&Node> {
    items.first().filter(|_| items.len() == 1)
}

fn literal_of(items: &[Node]) -> Option<Literal> {
    let byte_of = |item: &Node| if let Node::Byte(byte) = item { Some(*byte) } else { None };
    Literal::new(&items.iter().map(byte_of).collect::<Option<Vec<u8>>>()?)
}

/// The bytes that a node matches, if it matches exactly one.
fn set_of(node: &Node) -> Option<Members> {
    match node {
        Node::Byte(only) => Some(members(|byte| byte == *only)),
        Node::Set(set) => Some(set.clone()),
        _ => None,
    }
}

/// The node as one run that never gives a byte back, if that is what it is.
fn fixed_run(node: &Node) -> Option<Run> {
    let (set, least, most) = match node {
        Node::Repeat { items, least, most, appetite }
            if least == most || *appetite == Appetite::Possessive =>
        {
            (set_of(only(items)?)?, *least, *most)
        }
        _ => (set_of(node)?, 1, 1),
    };
    Some(Run { set: ByteSet::new(*set), least, most })
}

fn may_be_empty(items: &[Node]) -> bool {
    items.iter().all(|item| match item {
        Node::Byte(_) | Node::Set(_) => false,
        Node::Either(branches) => branches.iter().any(|items| may_be_empty(items)),
        Node::Named(_, items) | Node::Atomic(items) => may_be_empty(items),
        Node::Repeat { items, least, .. } => *least == 0 || may_be_empty(items),
        Node::Look { .. } | Node::Start | Node::End => true,
    })
}
