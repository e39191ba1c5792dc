//! What to look for and what it means, read from the text that `native.py` writes.
//!
//! Each line of that text is a keyword and its arguments: numbers, or `x` and bytes in hexadecimal.

use std::fmt;
use std::str::{FromStr, SplitWhitespace};

use foldhash::HashMap;

use crate::buckets::Buckets;
use crate::bytes::key_of;
use crate::compile::compile;
use crate::json::Paths;
use crate::pattern::Pattern;

#[derive(Clone, Debug)]
pub struct BadPlan(String);

impl fmt::Display for BadPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the native scanner cannot use this line of its plan: {}", self.0)
    }
}

impl std::error::Error for BadPlan {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    Result,
    Request,
    Connect,
    Disconnect,
    Other,
    #[default]
    Unmatched,
}

#[derive(Clone, Debug)]
pub struct Action {
    pub role: Role,
    pub untimed: bool,
    pub unit_ns: u64,
    pub stamps_start: bool,
    pub tests: Vec<Test>,
}

/// JSON: the first of these places that exists must hold one of the values, if any are given.
#[derive(Clone, Debug)]
pub struct Test {
    pub field: usize,
    pub values: Vec<Vec<u8>>,
}

#[derive(Clone, Debug, Default)]
pub struct Limits {
    pub requests: usize,
    pub connections: usize,
    pub closed: usize,
    pub request_bytes: usize,
    pub connect_bytes: usize,
    pub recent_stamps: usize,
    pub recent_s: u64,
    pub slowest: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The fields that a pattern captures, in the order of their numbers.
    names: Vec<String>,
    /// For a whole line of text, or for the value of a JSON record's stamp.
    pub(crate) pattern: Pattern,
    pub(crate) paths: Paths,
    /// JSON: the places of each field, best first. Empty for a text format.
    pub(crate) places: Vec<Vec<usize>>,
    pub(crate) actions: Vec<Action>,
    pub(crate) kinds: HashMap<u64, u8>,
    pub(crate) wanted_kinds: Vec<bool>,
    pub(crate) outcomes: HashMap<u64, u8>,
    pub(crate) other_outcome: u8,
    pub(crate) units: HashMap<u64, u64>,
    pub(crate) shift_ns: u64,
    pub(crate) hex_fraction: bool,
    pub(crate) nanosecond_fraction: bool,
    pub(crate) limits: Limits,
    pub(crate) buckets: Buckets,
}

impl Plan {
    /// `floors` are the ascending lower edges of the etime buckets, from 0.
    pub fn read(text: &str, floors: Vec<u64>) -> Result<Self, BadPlan> {
        let mut plan = Self { buckets: Buckets::new(floors), ..Self::default() };
        for line in text.lines() {
            let mut words = Words(line.split_whitespace());
            let understood = words.0.next().and_then(|keyword| plan.take(keyword, words));
            understood.ok_or_else(|| BadPlan(line.to_owned()))?;
        }
        Ok(plan)
    }

    fn take(&mut self, keyword: &str, mut words: Words) -> Option<()> {
        match keyword {
            "names" => self.names = words.0.map(str::to_owned).collect(),
            "pattern" => self.pattern = compile(&words.bytes()?, &self.names)?,
            "action" => self.actions.push(words.action()?),
            "test" => {
                let test = Test { field: words.number()?, values: words.remaining() };
                self.actions.last_mut()?.tests.push(test);
            }
            "field" => self.places.push(Vec::new()),
            "place" => self.places.last_mut()?.push(self.paths.add(&words.remaining())?),
            "kind" => _ = self.kinds.insert(key_of(&words.bytes()?), words.number()?),
            "outcome" => _ = self.outcomes.insert(key_of(&words.bytes()?), words.number()?),
            "unit" => _ = self.units.insert(key_of(&words.bytes()?), words.number()?),
            "wanted" => self.wanted_kinds = std::iter::from_fn(|| words.flag()).collect(),
            "settings" => {
                (self.other_outcome, self.shift_ns) = (words.number()?, words.number()?);
                (self.hex_fraction, self.nanosecond_fraction) = (words.flag()?, words.flag()?);
            }
            "limits" => self.limits = words.limits()?,
            _ => return None,
        }
        Some(())
    }
}

struct Words<'a>(SplitWhitespace<'a>);

impl Words<'_> {
    fn number<Number: FromStr>(&mut self) -> Option<Number> {
        self.0.next()?.parse().ok()
    }

    fn flag(&mut self) -> Option<bool> {
        Some(self.number::<u8>()? != 0)
    }

    fn bytes(&mut self) -> Option<Vec<u8>> {
        let hex = self.0.next()?.strip_prefix('x')?;
        (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok())
            .collect()
    }

    fn remaining(&mut self) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.bytes()).collect()
    }

    fn action(&mut self) -> Option<Action> {
        let role = match self.0.next()? {
            "result" => Role::Result,
            "request" => Role::Request,
            "connect" => Role::Connect,
            "disconnect" => Role::Disconnect,
            "other" => Role::Other,
            _ => return None,
        };
        let (untimed, unit_ns, stamps_start) = (self.flag()?, self.number()?, self.flag()?);
        Some(Action { role, untimed, unit_ns, stamps_start, tests: Vec::new() })
    }

    fn limits(&mut self) -> Option<Limits> {
        Some(Limits {
            requests: self.number()?,
            connections: self.number()?,
            closed: self.number()?,
            request_bytes: self.number()?,
            connect_bytes: self.number()?,
            recent_stamps: self.number()?,
            recent_s: self.number()?,
            slowest: self.number()?,
        })
    }
}
