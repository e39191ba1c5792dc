//! Learning which segments of a log's paths hold values. The twin of `Routes` in `shapes.py`.

use foldhash::HashMap;

use crate::bytes::key_of;
use crate::paths::DIGITS_OF_AN_ID;

// The keys of `?`, `*` and the empty name, as `Line::key` gives them.
const ANY: u64 = 1 << 56 | b'?' as u64;
const REST: u64 = 1 << 56 | b'*' as u64;
const FIXED: [u64; 3] = [ANY, REST, 0];
const DEEPEST: usize = 12;
const MANY: u32 = 64;
const HEAVY: u32 = 4;
const USUAL_HITS: u64 = 8;
const HITS_TO_UNFOLD: u64 = 16;
const LONGEST_SEGMENT: usize = 64;
const MOST_USUAL: usize = 20_000;

/// An id or a hash, by its digits; a long token; a mail address; a number or a numbered file.
fn is_value(name: &[u8]) -> bool {
    let digits = name.iter().filter(|byte| byte.is_ascii_digit()).count();
    digits >= DIGITS_OF_AN_ID
        || name.len() > LONGEST_SEGMENT
        || name.contains(&b'@')
        || digits > 0 && is_short_value(name)
}

/// For a name with one to three digits.
fn is_short_value(name: &[u8]) -> bool {
    let digits = name.iter().take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0 && name.get(digits) == Some(&b'.')
        || !name.iter().any(u8::is_ascii_alphabetic)
        || name.windows(3).any(|three| three == b"%40")
}

#[derive(Default)]
pub struct Segment {
    children: HashMap<u64, usize>,
    /// From the root to here, with a slash before each name.
    path: Vec<u8>,
    hits: u64,
    answered: bool,
    ends: bool,
    folds_into_any: bool,
    folds_into_rest: bool,
    recent: HashMap<u64, u64>,
    recent_weight: u32,
    /// The caller's number for the route that ends here.
    pub label: Option<u32>,
}

impl Segment {
    pub fn route(&self) -> &[u8] {
        &self.path[1..]
    }

    fn name(&self) -> &[u8] {
        self.path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }
}

pub struct Routes {
    /// The root comes first.
    segments: Vec<Segment>,
    unused: Vec<usize>,
    most: usize,
    /// Where paths end whose segments are all usual, by their hash and whether they were refused.
    /// Such a segment is never folded, so more hits would change nothing.
    usual: [HashMap<u64, usize>; 2],
    /// Old routes and new, for the caller to take.
    pub folded: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Routes {
    pub fn new(most: usize) -> Self {
        let (unused, usual, folded) = Default::default();
        Self { segments: vec![Segment::default()], unused, most, usual, folded }
    }

    pub fn segment(&mut self, at: usize) -> &mut Segment {
        &mut self.segments[at]
    }

    /// The segment at which the path's route ends, or None if there is no room for it.
    #[inline(always)]
    pub fn route(&mut self, key: u64, path: &[u8], refused: bool, hits: u64) -> Option<usize> {
        match self.usual[usize::from(refused)].get(&key) {
            Some(&end) => Some(end),
            None => self.walk(key, path, refused, hits),
        }
    }

    fn walk(&mut self, path_key: u64, path: &[u8], refused: bool, hits: u64) -> Option<usize> {
        let (mut at, mut is_usual) = (0, true);
        for (depth, name) in path.split(|&byte| byte == b'/').enumerate() {
            let mut key = if depth < DEEPEST { key_of(name) } else { REST };
            at = match self.segments[at].children.get(&key) {
                Some(&child) => child,
                None => {
                    if key != REST && is_value(name) {
                        key = ANY;
                    } else {
                        is_usual = false;
                        key = self.placed(at, key, name, refused, hits);
                    }
                    self.child_if_room(at, key, name)?
                }
            };
            let segment = &mut self.segments[at];
            segment.hits += hits;
            segment.answered |= !refused;
            is_usual &= segment.hits >= USUAL_HITS && key != REST;
            if key == REST {
                break;
            }
        }
        if is_usual {
            let usual = &mut self.usual[usize::from(refused)];
            if usual.len() >= MOST_USUAL {
                usual.clear();
            }
            usual.insert(path_key, at);
        }
        self.segments[at].ends = true;
        Some(at)
    }

    /// The key that a segment which the parent does not have goes by.
    fn placed(&mut self, at: usize, key: u64, name: &[u8], refused: bool, hits: u64) -> u64 {
        if FIXED.contains(&key) {
            return key;
        }
        let parent = &self.segments[at];
        let into_rest = refused && !parent.folds_into_any;
        let wildcard = if into_rest { REST } else { ANY };
        if !(if into_rest { parent.folds_into_rest } else { parent.folds_into_any }) {
            let is_rare = |&(key, &child): &(&u64, &usize)| {
                let child = &self.segments[child];
                child.hits < USUAL_HITS && child.answered != refused && !FIXED.contains(key)
            };
            let rare = || parent.children.iter().filter(is_rare);
            let names = rare().map(|(_, &child)| self.segments[child].name());
            let dashes: Vec<_> = names.chain([name]).map(dashes_in).collect();
            let least_dashes = if dashes.contains(&0) { 2 } else { 1 };
            let weight = |&dashes| if refused || dashes >= least_dashes { HEAVY } else { 1 };
            if dashes.iter().map(weight).sum::<u32>() <= MANY {
                return key;
            }
            self.fold(at, &rare().map(|(&key, _)| key).collect::<Vec<_>>(), wildcard);
        }
        let is_heavy = refused || name.contains(&b'-');
        if hits > 0 && self.proves_common(at, key, is_heavy) { key } else { wildcard }
    }

    fn child_if_room(&mut self, at: usize, key: u64, name: &[u8]) -> Option<usize> {
        if let Some(&child) = self.segments[at].children.get(&key) {
            return Some(child);
        }
        if self.segments.len() - self.unused.len() > self.most {
            return None;
        }
        let child = self.child(at, key, name);
        self.segments[child].hits = self.segments[at].recent.get(&key).copied().unwrap_or(0);
        Some(child)
    }

    fn child(&mut self, at: usize, key: u64, name: &[u8]) -> usize {
        if let Some(&child) = self.segments[at].children.get(&key) {
            return child;
        }
        let child = self.unused.pop().unwrap_or_else(|| {
            self.segments.push(Segment::default());
            self.segments.len() - 1
        });
        let name = match key {
            ANY => b"?",
            REST => b"*",
            _ => name,
        };
        self.segments[child].path = [&self.segments[at].path, &b"/"[..], name].concat();
        self.segments[at].children.insert(key, child);
        child
    }

    #[cold]
    fn fold(&mut self, at: usize, keys: &[u64], wildcard: u64) {
        let parent = &mut self.segments[at];
        *(if wildcard == ANY { &mut parent.folds_into_any } else { &mut parent.folds_into_rest }) =
            true;
        for key in keys {
            if let Some(old) = self.segments[at].children.remove(key) {
                let new = self.child(at, wildcard, b"");
                self.merge(old, new, wildcard == ANY);
            }
        }
    }

    fn merge(&mut self, from: usize, into: usize, keeps_children: bool) {
        let old = std::mem::take(&mut self.segments[from]);
        self.unused.push(from);
        let new = &mut self.segments[into];
        new.hits += old.hits;
        new.answered |= old.answered;
        new.ends |= old.ends;
        new.folds_into_any |= old.folds_into_any;
        new.folds_into_rest |= old.folds_into_rest;
        if old.ends {
            self.folded.push((old.route().to_vec(), new.route().to_vec()));
        }
        for (key, child) in old.children {
            let name = self.segments[child].name().to_vec();
            let target = if keeps_children { self.child(into, key, &name) } else { into };
            self.merge(child, target, keeps_children);
        }
    }

    /// Whether it has come often before many others did.
    fn proves_common(&mut self, at: usize, key: u64, is_heavy: bool) -> bool {
        let parent = &mut self.segments[at];
        if let Some(hits) = parent.recent.get_mut(&key) {
            *hits += 1;
            return *hits >= HITS_TO_UNFOLD;
        }
        if parent.recent_weight >= MANY {
            parent.recent.clear();
            parent.recent_weight = 0;
        }
        parent.recent_weight += if is_heavy { HEAVY } else { 1 };
        parent.recent.insert(key, 1);
        false
    }
}

fn dashes_in(name: &[u8]) -> usize {
    name.iter().filter(|&&byte| byte == b'-').count()
}
