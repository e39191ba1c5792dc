//! What to look for and what it means, read from the text that `native.py` writes.
//!
//! Each line of that text is a keyword and its arguments: numbers, or `x` and bytes in hexadecimal.

use std::fmt;
use std::ops::Range;
use std::str::{FromStr, SplitWhitespace};

use foldhash::HashMap;

use crate::buckets::Buckets;
use crate::bytes::key_of;
use crate::caller::{Label, OTHER};
use crate::compile::compile;
use crate::fields::{ATTRIBUTES, TIMERS};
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
    Forward,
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
    pub details: Vec<Detail>,
}

/// Finds a field that the rule did not.
#[derive(Clone, Debug)]
pub struct Detail {
    pub field: usize,
    pub only_binds: bool,
    pub pattern: Pattern,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Http,
    Ldap,
    Sql,
}

/// What operations can be grouped by, or tested on.
#[derive(Clone, Copy, Debug)]
pub enum Key {
    Kind,
    Result,
    Shape,
    Backend,
    Attribute(usize),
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
    pub text_bytes: usize,
    pub recent_stamps: usize,
    pub recent_s: u64,
    pub slowest: usize,
    pub cells: usize,
    pub segments: usize,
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
    /// Above 1, the seconds of each such period are counted together.
    pub(crate) step_s: i64,
    pub(crate) hex_fraction: bool,
    pub(crate) nanosecond_fraction: bool,
    pub(crate) limits: Limits,
    /// JSON: the fields to take from a record.
    pub(crate) json_fields: Vec<usize>,
    pub(crate) protocol: Protocol,
    pub(crate) kind_names: Vec<String>,
    pub(crate) bind_kind: Option<u8>,
    pub(crate) result_names: HashMap<u64, i32>,
    pub(crate) refusals: Vec<i32>,
    pub(crate) timer_units: [Option<u64>; TIMERS],
    pub(crate) queue_outside: bool,
    pub(crate) client_has_port: bool,
    pub(crate) has_binds: bool,
    pub(crate) learns_ahead: bool,
    /// Minutes and seconds are where `stamps` looks for them.
    pub(crate) usual_stamps: bool,
    pub(crate) wants_path: bool,
    pub(crate) own_shapes: Option<Pattern>,
    pub(crate) own_shape_names: Vec<String>,
    /// In seconds and nanoseconds.
    pub(crate) window: Range<(i64, u32)>,
    pub(crate) group_by: Option<Key>,
    pub(crate) tested: Vec<Key>,
    /// Ascending etimes, each with whether it and those up to the next pass.
    pub(crate) etime_steps: Vec<(u64, bool)>,
    pub(crate) buckets: Buckets,
}

impl Plan {
    /// `floors` are the ascending lower edges of the etime buckets, from 0.
    pub fn read(text: &str, floors: Vec<u64>) -> Result<Self, BadPlan> {
        let mut plan = Self { buckets: Buckets::new(&floors), ..Self::default() };
        for line in text.lines() {
            let mut words = Words(line.split_whitespace());
            let understood = words.0.next().and_then(|keyword| plan.take(keyword, words));
            understood.ok_or_else(|| BadPlan(line.to_owned()))?;
        }
        Ok(plan)
    }

    pub(crate) fn is_json(&self) -> bool {
        !self.places.is_empty()
    }

    pub(crate) fn has_condition(&self) -> bool {
        !(self.tested.is_empty() && self.etime_steps.is_empty())
    }

    /// A copy of a field, cut so that what is remembered stays small.
    pub(crate) fn kept(&self, text: &[u8]) -> Box<[u8]> {
        text[..text.len().min(self.limits.text_bytes)].into()
    }

    /// Whether the kind of operation is part of what this is counted under.
    #[inline(always)]
    pub(crate) fn names_by_kind(&self, shape: Label) -> bool {
        self.group_by.is_none() && self.shows_kind(shape)
    }

    fn shows_kind(&self, subject: Label) -> bool {
        subject == 0 || subject != OTHER && self.protocol != Protocol::Sql
    }

    pub(crate) fn shape_name(&self, kind: u8, subject: Label, labels: &[String]) -> String {
        let (kind, name) = (&self.kind_names[usize::from(kind)], &labels[subject as usize]);
        match subject {
            0 => kind.clone(),
            _ if self.shows_kind(subject) => format!("{kind} {name}"),
            _ => name.clone(),
        }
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
            "detail" => {
                let (field, only_binds) = (words.number()?, words.flag()?);
                let pattern = compile(&words.bytes()?, &self.names)?;
                self.actions.last_mut()?.details.push(Detail { field, only_binds, pattern });
            }
            "field" => {
                self.json_fields.extend(words.flag()?.then_some(self.places.len()));
                self.places.push(Vec::new());
            }
            "protocol" => self.protocol = words.protocol()?,
            "kinds" => {
                self.kind_names = words.0.map(str::to_owned).collect();
                self.bind_kind =
                    self.kind_names.iter().position(|kind| kind == "BIND").map(|at| at as u8);
            }
            "result" => _ = self.result_names.insert(key_of(&words.bytes()?), words.number()?),
            "refusals" => self.refusals = std::iter::from_fn(|| words.number()).collect(),
            "timers" => self.timer_units = std::array::from_fn(|_| words.number()),
            "shapes" => {
                self.own_shapes = Some(compile(&words.bytes()?, &[])?);
                let names = words.remaining().into_iter().map(String::from_utf8);
                self.own_shape_names = names.collect::<Result<_, _>>().ok()?;
            }
            "window" => {
                self.window =
                    (words.number()?, words.number()?)..(words.number()?, words.number()?);
            }
            "step" => self.step_s = words.number()?,
            "group" => self.group_by = Some(words.key()?),
            "tested" => self.tested.push(words.key()?),
            "etime" => self.etime_steps.push((words.number()?, words.flag()?)),
            "flag" => {
                let flag = match words.0.next()? {
                    "hex_fraction" => &mut self.hex_fraction,
                    "nanosecond_fraction" => &mut self.nanosecond_fraction,
                    "queue_outside" => &mut self.queue_outside,
                    "client_has_port" => &mut self.client_has_port,
                    "has_binds" => &mut self.has_binds,
                    "learns_ahead" => &mut self.learns_ahead,
                    "usual_stamps" => &mut self.usual_stamps,
                    "wants_path" => &mut self.wants_path,
                    _ => return None,
                };
                *flag = words.flag()?;
            }
            "place" => self.places.last_mut()?.push(self.paths.add(&words.remaining())?),
            "kind" => _ = self.kinds.insert(key_of(&words.bytes()?), words.number()?),
            "outcome" => _ = self.outcomes.insert(key_of(&words.bytes()?), words.number()?),
            "unit" => _ = self.units.insert(key_of(&words.bytes()?), words.number()?),
            "wanted" => self.wanted_kinds = std::iter::from_fn(|| words.flag()).collect(),
            "settings" => {
                (self.other_outcome, self.shift_ns) = (words.number()?, words.number()?);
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

    fn protocol(&mut self) -> Option<Protocol> {
        Some(match self.0.next()? {
            "http" => Protocol::Http,
            "ldap" => Protocol::Ldap,
            "sql" => Protocol::Sql,
            _ => return None,
        })
    }

    fn key(&mut self) -> Option<Key> {
        Some(match self.0.next()? {
            "kind" => Key::Kind,
            "result" => Key::Result,
            "shape" => Key::Shape,
            "backend" => Key::Backend,
            number => Key::Attribute(number.parse().ok().filter(|&at| at < ATTRIBUTES)?),
        })
    }

    fn action(&mut self) -> Option<Action> {
        let role = match self.0.next()? {
            "result" => Role::Result,
            "request" => Role::Request,
            "forward" => Role::Forward,
            "connect" => Role::Connect,
            "disconnect" => Role::Disconnect,
            "other" => Role::Other,
            _ => return None,
        };
        let (untimed, unit_ns, stamps_start) = (self.flag()?, self.number()?, self.flag()?);
        Some(Action {
            role,
            untimed,
            unit_ns,
            stamps_start,
            tests: Vec::new(),
            details: Vec::new(),
        })
    }

    fn limits(&mut self) -> Option<Limits> {
        Some(Limits {
            requests: self.number()?,
            connections: self.number()?,
            closed: self.number()?,
            request_bytes: self.number()?,
            text_bytes: self.number()?,
            recent_stamps: self.number()?,
            recent_s: self.number()?,
            slowest: self.number()?,
            cells: self.number()?,
            segments: self.number()?,
        })
    }
}
