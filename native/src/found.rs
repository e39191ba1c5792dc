//! A result's attributes, from whichever of its lines has them, as `describe.py` finds them.

use std::borrow::Cow;

use crate::bytes::long_key;
use crate::caller::{Answers, Caller, Label};
use crate::columns::NO_RESULT;
use crate::fields::{CLIENT, TARGET, USER};
use crate::pairing::{ANONYMOUS, Connection, Extras};
use crate::plan::{Key, Plan};
use crate::record::{Attributes, Record};
use crate::texts::bare_address;

pub struct Found<'a> {
    pub plan: &'a Plan,
    pub record: &'a Record,
    pub line: &'a [u8],
    pub subject: Label,
    pub own: Option<&'a Attributes>,
    pub extras: Option<&'a Extras>,
    pub connection: Option<&'a Connection>,
}

fn filled(text: Option<&[u8]>) -> Option<&[u8]> {
    text.filter(|text| !text.is_empty())
}

impl<'a> Found<'a> {
    fn answered(&self, attribute: usize) -> Option<&'a [u8]> {
        Some(self.own?[attribute]?.of(self.line))
    }

    fn asked(&self, attribute: usize) -> Option<&'a [u8]> {
        self.extras?.attributes[attribute].as_deref()
    }

    fn attribute(&self, attribute: usize) -> Option<&'a [u8]> {
        filled(self.answered(attribute)).or(self.asked(attribute)).or(self.answered(attribute))
    }

    #[inline(always)]
    pub fn backends(&self) -> [&'a [u8]; 2] {
        match self.extras {
            Some(extras) if !self.record.has_backend => [&extras.backend, &[]],
            _ => self.record.backends.map(|part| part.of(self.line)),
        }
    }

    pub fn bound_user(&self) -> &'a [u8] {
        let from = |attribute| filled(self.asked(attribute)).or(filled(self.answered(attribute)));
        from(USER).or(from(TARGET).filter(|_| self.plan.is_json())).unwrap_or(ANONYMOUS)
    }

    pub fn text(&self, key: Key, labels: &[String]) -> Option<Cow<'a, [u8]>> {
        let (plan, record) = (self.plan, self.record);
        let text = match key {
            Key::Kind => plan.kind_names[usize::from(record.kind)].as_bytes(),
            Key::Result if record.result == NO_RESULT => return None,
            Key::Result => return Some(record.result.to_string().into_bytes().into()),
            Key::Shape => {
                return Some(
                    plan.shape_name(record.kind, self.subject, labels).into_bytes().into(),
                );
            }
            Key::Backend => self.backends()[0],
            Key::Attribute(CLIENT) => {
                let own = self.attribute(CLIENT).map(|own| bare_address(own, plan.client_has_port));
                filled(own).or(self.connection.map(|connection| &*connection.client))?
            }
            Key::Attribute(USER) if Some(record.kind) == plan.bind_kind => self.bound_user(),
            Key::Attribute(USER) => {
                filled(self.attribute(USER)).or(self.connection.map(|known| &*known.user))?
            }
            Key::Attribute(other) => self.attribute(other)?,
        };
        Some(text.into())
    }

    pub fn passes<C: Caller>(
        &self,
        is_timed: bool,
        verdicts: &mut [Answers<bool>],
        labels: &[String],
        caller: &mut C,
    ) -> Result<bool, C::Error> {
        let mut steps = self.plan.etime_steps.iter().rev();
        let step = steps.find(|&&(from_ns, _)| from_ns <= self.record.etime_ns);
        if step.is_some_and(|&(_, passes)| !(passes && is_timed)) {
            return Ok(false);
        }
        for (test, (&key, verdicts)) in self.plan.tested.iter().zip(verdicts).enumerate() {
            let Some(text) = self.text(key, labels) else { return Ok(false) };
            if !verdicts.get(long_key(&text), || caller.accepts(test, &text))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
