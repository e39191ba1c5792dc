//! What the scanner has to ask, and the answers that it keeps so as to ask seldom.

use foldhash::HashMap;

use crate::bytes::long_key;

/// Past this, the answers are forgotten and asked for again.
const MOST_ANSWERS: usize = 1 << 16;

/// The tables of names, which the caller caps each by itself.
#[derive(Clone, Copy)]
pub enum Table {
    Subject,
    Backend,
    Group,
}

/// Whoever knows the calendar, the names of things, and what to make of an unmatched line.
pub trait Caller {
    type Error;

    /// The epoch of a stamp without its fraction, or None if it is no stamp.
    fn resolve(&mut self, stamp: &[u8]) -> Result<Option<i64>, Self::Error>;

    /// The answer may be another line, and how often to count it.
    fn unmatched(&mut self, line: &[u8]) -> Result<Option<(Vec<u8>, usize)>, Self::Error>;

    fn name(&mut self, table: Table, text: &[u8]) -> Result<Option<String>, Self::Error>;

    /// Whether the text meets the condition on the plan's tested key with this number.
    fn accepts(&mut self, test: usize, text: &[u8]) -> Result<bool, Self::Error>;

    /// Runs work that will ask many questions, so that a lock need only be taken once.
    fn at_hand<Outcome>(&mut self, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        work(self)
    }
}

#[derive(Default)]
pub struct Answers<Answer>(HashMap<u64, Answer>);

impl<Answer: Copy> Answers<Answer> {
    #[inline(always)]
    pub fn get<Error>(
        &mut self,
        key: u64,
        ask: impl FnOnce() -> Result<Answer, Error>,
    ) -> Result<Answer, Error> {
        if let Some(&answer) = self.0.get(&key) {
            return Ok(answer);
        }
        if self.0.len() >= MOST_ANSWERS {
            self.0.clear();
        }
        let answer = ask()?;
        self.0.insert(key, answer);
        Ok(answer)
    }
}

/// A name's number. 0 stands for none.
pub type Label = u32;
pub const OTHER: Label = 1;

pub struct Labels {
    answers: [Answers<Label>; 3],
    names: Names,
}

#[derive(Default)]
struct Names {
    texts: Vec<String>,
    labels: HashMap<String, Label>,
}

impl Names {
    fn label(&mut self, name: String) -> Label {
        *self.labels.entry(name).or_insert_with_key(|name| {
            self.texts.push(name.clone());
            self.texts.len() as Label - 1
        })
    }
}

impl Default for Labels {
    fn default() -> Self {
        let mut labels = Self { answers: Default::default(), names: Names::default() };
        labels.of_name("");
        labels.of_name("other");
        labels
    }
}

impl Labels {
    pub fn of_name(&mut self, name: &str) -> Label {
        self.names.label(name.to_owned())
    }

    #[inline(always)]
    pub fn of<C: Caller>(
        &mut self,
        table: Table,
        text: &[u8],
        caller: &mut C,
    ) -> Result<Label, C::Error> {
        self.of_keyed(table, long_key(text), text, caller)
    }

    /// With its `long_key` at hand, a text that is known is not read.
    #[inline(always)]
    pub fn of_keyed<C: Caller>(
        &mut self,
        table: Table,
        key: u64,
        text: &[u8],
        caller: &mut C,
    ) -> Result<Label, C::Error> {
        self.answers[table as usize]
            .get(key, || Ok(caller.name(table, text)?.map_or(0, |name| self.names.label(name))))
    }

    pub fn names(&self) -> &[String] {
        &self.names.texts
    }
}
