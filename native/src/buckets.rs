//! The buckets of an etime table, as `etimes.py` defines them.

use crate::group::each;

/// Buckets of one width.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    floor: u64,
    width: u64,
    /// 2^64 over the width, rounded down, as a division is slow.
    inverse: u64,
    bucket: u16,
}

/// Works out an etime's bucket, since a table of them all would not stay in the processor's cache.
#[derive(Clone, Debug, Default)]
pub struct Buckets {
    /// The last is never reached.
    stretches: Vec<Stretch>,
    /// By an etime's length in bits.
    lowest: Vec<u16>,
}

impl Buckets {
    pub fn new(floors: &[u64]) -> Self {
        let mut stretches = Vec::<Stretch>::new();
        for (bucket, &floor) in floors.iter().enumerate() {
            let width = floors.get(bucket + 1).map_or(u64::MAX, |next| next - floor);
            if stretches.last().is_none_or(|last| last.width != width) {
                stretches.push(Stretch {
                    floor,
                    width,
                    inverse: u64::MAX / width,
                    bucket: bucket as u16,
                });
            }
        }
        let holding = |ns| stretches.partition_point(|each| each.floor <= ns).saturating_sub(1);
        let lowest = (0..=64).map(|bits| holding((1u128 << bits >> 1) as u64) as u16).collect();
        stretches.push(Stretch { floor: u64::MAX, width: 1, inverse: 0, bucket: 0 });
        Self { stretches, lowest }
    }

    #[inline(always)]
    pub fn of(&self, etime_ns: u64) -> u16 {
        let mut at = usize::from(self.lowest[64 - etime_ns.leading_zeros() as usize]);
        // No step or one, for the real floors, so the first is taken without a branch.
        at += usize::from(self.stretches[at + 1].floor <= etime_ns);
        while self.stretches[at + 1].floor <= etime_ns {
            at += 1;
        }
        let Stretch { floor, width, inverse, bucket } = self.stretches[at];
        let above = etime_ns - floor;
        let steps = ((u128::from(above) * u128::from(inverse)) >> 64) as u64; // may be one short
        bucket + steps as u16 + u16::from(above - steps * width >= width)
    }
}

/// Counts buckets in order, several times faster than a sort.
pub struct Counter {
    counts: Vec<u32>,
    /// A bit for each count that is not 0.
    filled: [u64; 1024],
}

impl Default for Counter {
    fn default() -> Self {
        Self { counts: vec![0; 1 << 16], filled: [0; 1024] }
    }
}

impl Counter {
    pub fn append(&mut self, found: &[u16], buckets: &mut Vec<u16>, counts: &mut Vec<u32>) {
        if let &[only] = found {
            buckets.push(only);
            return counts.push(1);
        }
        let (mut low, mut high) = (usize::MAX, 0);
        for bucket in found.iter().map(|&bucket| usize::from(bucket)) {
            self.counts[bucket] += 1;
            self.filled[bucket / 64] |= 1 << (bucket % 64);
            (low, high) = (low.min(bucket / 64), high.max(bucket / 64 + 1));
        }
        for word in low..high {
            each(std::mem::take(&mut self.filled[word]), |bit| {
                buckets.push((64 * word + bit) as u16);
                counts.push(std::mem::take(&mut self.counts[64 * word + bit]));
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_is_right_on_both_sides_of_every_edge() {
        let floors: Vec<u64> = (0..3000).map(|step: u64| (step / 7).pow(4) * 9 + step).collect();
        let buckets = Buckets::new(&floors);
        for (bucket, &floor) in floors.iter().enumerate().skip(1) {
            assert_eq!(usize::from(buckets.of(floor)), bucket);
            assert_eq!(usize::from(buckets.of(floor - 1)), bucket - 1);
        }
        assert_eq!(buckets.of(1 << 52), 2999);
    }

    #[test]
    fn each_list_is_counted_in_order_and_by_itself() {
        let (mut counter, mut buckets, mut counts) = (Counter::default(), vec![], vec![]);
        for found in [&[900, 63, 64, 900, 0][..], &[], &[7], &[64, 64]] {
            counter.append(found, &mut buckets, &mut counts);
        }
        assert_eq!((buckets, counts), (vec![0, 63, 64, 900, 7, 64], vec![1, 1, 1, 2, 1, 2]));
    }
}
