//! The buckets of an etime table, as `etimes.py` defines them.

const INDEX_BITS: u32 = 8;

/// Finds an etime's bucket, by way of an index on its exponent and leading bits.
#[derive(Clone, Debug, Default)]
pub struct Buckets {
    floors: Vec<u64>,
    lowest: Vec<u16>,
}

impl Buckets {
    pub fn new(floors: Vec<u64>) -> Self {
        let lowest = (0..=Self::coarse(1 << 53))
            .map(|coarse| {
                let shift = (coarse >> INDEX_BITS).saturating_sub(1);
                let least_ns = ((coarse - (shift << INDEX_BITS)) as u64) << shift;
                floors.partition_point(|&floor| floor <= least_ns).saturating_sub(1) as u16
            })
            .collect();
        Self { floors, lowest }
    }

    #[inline(always)]
    fn coarse(etime_ns: u64) -> usize {
        let shift = (etime_ns >> INDEX_BITS | 1).ilog2();
        ((shift << INDEX_BITS) as u64 + (etime_ns >> shift)) as usize
    }

    #[inline(always)]
    pub fn of(&self, etime_ns: u64) -> u16 {
        let lowest = self.lowest[Self::coarse(etime_ns)];
        let higher = &self.floors[usize::from(lowest) + 1..];
        // Mostly no step or one, so the first is taken without a branch.
        let step = usize::from(higher.first().is_some_and(|&floor| floor <= etime_ns));
        let more = higher[step..].iter().take_while(|&&floor| floor <= etime_ns).count();
        lowest + (step + more) as u16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_a_search_on_both_sides_of_every_edge() {
        let floors: Vec<u64> = (0..3000).map(|step: u64| step.pow(4) + step).collect();
        let buckets = Buckets::new(floors.clone());
        for (bucket, &floor) in floors.iter().enumerate().skip(1) {
            assert_eq!(usize::from(buckets.of(floor)), bucket);
            assert_eq!(usize::from(buckets.of(floor - 1)), bucket - 1);
        }
        assert_eq!(buckets.of(1 << 52), 2999);
    }
}
