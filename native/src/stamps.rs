//! Stamps to epochs, with few questions to the caller.
//!
//! A stamp that differs from the one before only in later minutes and seconds is worked out here.
//! The caller follows the log's clock, so it is still shown the first and the last two of such a run.

use foldhash::HashMap;

use crate::caller::Caller;
use crate::plan::Plan;

#[derive(Default)]
pub struct Stamps {
    recent: HashMap<Box<[u8]>, i64>,
    around: i64,
    latest: Vec<u8>,
    latest_epoch: i64,
    untold: Vec<Vec<u8>>,
}

impl Stamps {
    pub fn epoch<C: Caller>(
        &mut self,
        plan: &Plan,
        stamp: &[u8],
        caller: &mut C,
    ) -> Result<Option<i64>, C::Error> {
        if let Some(&epoch) = self.recent.get(stamp) {
            return Ok(Some(epoch));
        }
        let epoch = match seconds_later(&self.latest, stamp).filter(|_| plan.usual_stamps) {
            Some(seconds) => {
                let mut text = if self.untold.len() == 3 { self.untold.remove(1) } else { vec![] };
                stamp.clone_into(&mut text);
                self.untold.push(text);
                self.latest_epoch.saturating_add(seconds)
            }
            None => {
                self.tell(caller)?;
                let Some(epoch) = caller.resolve(stamp)? else { return Ok(None) };
                epoch
            }
        };
        stamp.clone_into(&mut self.latest);
        self.latest_epoch = epoch;
        let moved = epoch.abs_diff(self.around) > plan.limits.recent_s;
        if moved || self.recent.len() >= plan.limits.recent_stamps {
            self.recent.clear();
            self.around = epoch;
        }
        self.recent.insert(stamp.into(), epoch);
        Ok(Some(epoch))
    }

    pub fn tell<C: Caller>(&mut self, caller: &mut C) -> Result<(), C::Error> {
        self.untold.drain(..).try_for_each(|stamp| caller.resolve(&stamp).map(|_| ()))
    }
}

/// For two stamps of the same hour, or two epochs less than an hour apart.
fn seconds_later(earlier: &[u8], later: &[u8]) -> Option<i64> {
    let number = |digits: &[u8]| {
        let add =
            |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - 48));
        digits.iter().try_fold(0, add)
    };
    if earlier.len() != later.len() {
        return None;
    }
    let seconds = if later.len() == 10 && !later.contains(&b':') {
        number(later)? - number(earlier)?
    } else {
        let at = later.windows(6).rposition(|part| part[0] == b':' && part[3] == b':')?;
        if earlier[..=at] != later[..=at] || earlier[at + 6..] != later[at + 6..] {
            return None;
        }
        let into_hour = |stamp: &[u8]| {
            let part = |from| number(&stamp[from..from + 2]).filter(|&value| value < 60);
            Some(60 * part(at + 1)? + part(at + 4)?).filter(|_| stamp[at + 3] == b':')
        };
        into_hour(later)? - into_hour(earlier)?
    };
    (1..3600).contains(&seconds).then_some(seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_forwards_within_the_hour_is_worked_out() {
        let after = |later: &str| seconds_later(b"05/Mar/2024:09:10:59 +01:00", later.as_bytes());
        assert_eq!(after("05/Mar/2024:09:12:00 +01:00"), Some(61));
        for later in ["09:10:58 +01:00", "10:11:00 +01:00", "09:11:00 +02:00", "09:10:60 +01:00"] {
            assert_eq!(after(&format!("05/Mar/2024:{later}")), None, "{later}");
        }
        assert_eq!(seconds_later(b"1709629200", b"1709629203"), Some(3));
    }
}
