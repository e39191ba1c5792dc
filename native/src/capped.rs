//! A table keyed by log text, which forgets its older half when it outgrows its cap.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;

pub struct Capped<Key, Value> {
    entries: HashMap<Key, (u64, Value)>,
    arrivals: u64,
    cap: usize,
    pub forgotten: usize,
}

impl<Key: Eq + Hash, Value> Capped<Key, Value> {
    pub fn new(cap: usize) -> Self {
        Self { entries: HashMap::default(), arrivals: 0, cap, forgotten: 0 }
    }

    /// A key that is there already keeps its age, as in a Python dict.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, value: Value) {
        self.arrivals += 1;
        match self.entries.entry(key) {
            Entry::Occupied(mut entry) => entry.get_mut().1 = value,
            Entry::Vacant(entry) => _ = entry.insert((self.arrivals, value)),
        }
        if self.entries.len() > self.cap {
            self.forget_older_half();
        }
    }

    #[cold]
    fn forget_older_half(&mut self) {
        let mut ages: Vec<u64> = self.entries.values().map(|entry| entry.0).collect();
        let oldest_kept = *ages.select_nth_unstable(self.cap / 2).1;
        self.entries.retain(|_, entry| entry.0 >= oldest_kept);
        self.forgotten += self.cap / 2;
    }

    #[inline(always)]
    pub fn remove(&mut self, key: &Key) -> Option<Value> {
        if self.entries.is_empty() {
            return None;
        }
        self.entries.remove(key).map(|entry| entry.1)
    }

    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.entries.get(key).map(|entry| &entry.1)
    }

    pub fn get_mut(&mut self, key: &Key) -> Option<&mut Value> {
        self.entries.get_mut(key).map(|entry| &mut entry.1)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.entries.values_mut().map(|entry| &mut entry.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_cap_the_older_half_goes() {
        let mut table = Capped::new(4);
        for key in [1, 2, 3, 1, 4, 5] {
            table.insert(key, ());
        }
        let kept: Vec<_> = (1..=5).filter(|key| table.get(key).is_some()).collect();
        assert_eq!((kept, table.forgotten), (vec![3, 4, 5], 2));
    }
}
