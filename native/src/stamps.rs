//! Stamps to epochs, with few questions to the caller.
//!
//! A stamp that differs from the one before only in a later time of day is worked out here.
//! The caller follows the log's clock, so it is still shown the first and the last two of such a run.

use foldhash::HashMap;

use crate::caller::Caller;
use crate::plan::Plan;

/// In the hour that repeats in autumn, the caller takes a longer step for a late line of the first.
const LONGEST_LOCAL_RUN_S: u64 = 1800;

#[derive(Default)]
pub struct Stamps {
    recent: HashMap<Box<[u8]>, i64>,
    around: i64,
    latest: Vec<u8>,
    latest_epoch: i64,
    asked_epoch: i64,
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
        let later = seconds_later(&self.latest, stamp).filter(|_| plan.usual_stamps);
        let later = later.map(|seconds| self.latest_epoch.saturating_add(seconds));
        let is_near = |epoch: &i64| epoch.abs_diff(self.asked_epoch) < LONGEST_LOCAL_RUN_S;
        let epoch = match later.filter(|epoch| is_near(epoch) || has_offset(stamp)) {
            Some(epoch) => {
                let mut text = if self.untold.len() == 3 { self.untold.remove(1) } else { vec![] };
                stamp.clone_into(&mut text);
                self.untold.push(text);
                epoch
            }
            None => {
                self.tell(caller)?;
                let Some(epoch) = caller.resolve(stamp)? else { return Ok(None) };
                self.asked_epoch = epoch;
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

/// Whether the stamp ends in `Z`, `+0100` or `+01:00`.
fn has_offset(stamp: &[u8]) -> bool {
    matches!(
        stamp,
        [.., b'Z'] | [.., b'+' | b'-', _, _, b'0'..=b'9', _] | [.., b'+' | b'-', _, _, b':', _, _]
    ) && clock_in(stamp).is_some_and(|at| stamp.len() - at >= 9 && stamp.len() - at <= 15)
}

/// Where `hh:mm:ss` begins.
fn clock_in(stamp: &[u8]) -> Option<usize> {
    stamp.windows(8).rposition(|part| part[2] == b':' && part[5] == b':')
}

/// For two stamps of the same hour, or with an offset of the same day; or for two epochs.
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
        let at = clock_in(later)?;
        let same =
            if earlier[at..at + 2] == later[at..at + 2] || has_offset(later) { at } else { at + 2 };
        if earlier[..same] != later[..same] || earlier[at + 8..] != later[at + 8..] {
            return None;
        }
        let into_day = |stamp: &[u8]| {
            let part = |from, limit| number(&stamp[from..from + 2]).filter(|&value| value < limit);
            let seconds = 3600 * part(at, 24)? + 60 * part(at + 3, 60)? + part(at + 6, 60)?;
            Some(seconds).filter(|_| stamp[at + 2] == b':' && stamp[at + 5] == b':')
        };
        into_day(later)? - into_day(earlier)?
    };
    (seconds > 0).then_some(seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_step_forwards_within_the_day_is_worked_out() {
        let after = |later: &str| seconds_later(b"05/Mar/2024:09:10:59 +01:00", later.as_bytes());
        assert_eq!(after("05/Mar/2024:09:12:00 +01:00"), Some(61));
        assert_eq!(after("05/Mar/2024:10:11:00 +01:00"), Some(3601));
        for later in ["09:10:58 +01:00", "24:11:00 +01:00", "09:11:00 +02:00", "09:10:60 +01:00"] {
            assert_eq!(after(&format!("05/Mar/2024:{later}")), None, "{later}");
        }
        assert_eq!(after("06/Mar/2024:09:12:00 +01:00"), None);
        assert_eq!(seconds_later(b"1709629200", b"1709629203"), Some(3));
    }

    #[test]
    fn without_an_offset_the_next_hour_is_the_callers_to_read() {
        assert_eq!(seconds_later(b"Mar 31 01:59:58", b"Mar 31 01:59:59"), Some(1));
        assert_eq!(seconds_later(b"Mar 31 01:59:59", b"Mar 31 03:00:00"), None);
    }
}
