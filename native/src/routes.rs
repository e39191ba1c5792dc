//! Learning which segments of a log's paths hold values. The twin of `Routes` in `shapes.py`.

use foldhash::HashMap;

const ANY: &[u8] = b"?";
const REST: &[u8] = b"*";
const DEEPEST: usize = 12;
const MANY: u32 = 64;
const USUAL_HITS: u64 = 8;
const HITS_TO_UNFOLD: u64 = 16;
const LONGEST_SEGMENT: usize = 64;

#[derive(Default)]
pub struct Segment {
    children: HashMap<Box<[u8]>, usize>,
    /// The child `?`, which most paths go through; 0 if there is none.
    any: usize,
    /// From the root to here, with a slash before each name.
    path: Vec<u8>,
    hits: u64,
    answered: bool,
    ends: bool,
    folds_into_any: bool,
    folds_into_rest: bool,
    recent: HashMap<Box<[u8]>, u64>,
    recent_weight: u32,
    /// The caller's number for the route that ends here.
    pub label: Option<u32>,
}

impl Segment {
    pub fn route(&self) -> &[u8] {
        &self.path[1..]
    }
}

pub struct Routes {
    /// The root comes first.
    segments: Vec<Segment>,
    unused: Vec<usize>,
    most: usize,
    /// Old routes and new, for the caller to take.
    pub folded: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Routes {
    pub fn new(most: usize) -> Self {
        Self { segments: vec![Segment::default()], unused: Vec::new(), most, folded: Vec::new() }
    }

    pub fn segment(&mut self, at: usize) -> &mut Segment {
        &mut self.segments[at]
    }

    /// The segment at which the path's route ends, or None if there is no room for it.
    #[inline]
    pub fn route(&mut self, path: &[u8], refused: bool, hits: u64) -> Option<usize> {
        let mut at = 0;
        for (depth, name) in path.split(|&byte| byte == b'/').enumerate() {
            let mut name = if depth == DEEPEST { REST } else { name };
            let parent = &self.segments[at];
            at = match parent.children.get(name) {
                Some(&child) => child,
                None if parent.any != 0 && is_value(name) => parent.any,
                None => {
                    name = self.placed(at, name, refused, hits);
                    self.child_if_room(at, name)?
                }
            };
            let segment = &mut self.segments[at];
            segment.hits += hits;
            segment.answered |= !refused;
            if name == REST {
                break;
            }
        }
        self.segments[at].ends = true;
        Some(at)
    }

    /// What a segment that the parent does not have goes by.
    fn placed<'a>(&mut self, at: usize, name: &'a [u8], refused: bool, hits: u64) -> &'a [u8] {
        if is_fixed(name) {
            return name;
        }
        if is_value(name) {
            return ANY;
        }
        let parent = &self.segments[at];
        let into_rest = refused && !parent.folds_into_any;
        let wildcard = if into_rest { REST } else { ANY };
        if !(if into_rest { parent.folds_into_rest } else { parent.folds_into_any }) {
            let rare = parent.children.iter().filter(|&(name, &child)| {
                let child = &self.segments[child];
                child.hits < USUAL_HITS && child.answered != refused && !is_fixed(name)
            });
            let rare: Vec<_> = rare.map(|(name, _)| name.clone()).collect();
            let together: u32 = rare.iter().map(|name| weight(name, refused)).sum();
            if together + weight(name, refused) <= MANY {
                return name;
            }
            self.fold(at, &rare, wildcard);
        }
        if hits > 0 && self.proves_common(at, name, refused) { name } else { wildcard }
    }

    fn child_if_room(&mut self, at: usize, name: &[u8]) -> Option<usize> {
        if let Some(&child) = self.segments[at].children.get(name) {
            return Some(child);
        }
        if self.segments.len() - self.unused.len() > self.most {
            return None;
        }
        let child = self.child(at, name);
        self.segments[child].hits = self.segments[at].recent.get(name).copied().unwrap_or(0);
        Some(child)
    }

    fn child(&mut self, at: usize, name: &[u8]) -> usize {
        if let Some(&child) = self.segments[at].children.get(name) {
            return child;
        }
        let child = self.unused.pop().unwrap_or_else(|| {
            self.segments.push(Segment::default());
            self.segments.len() - 1
        });
        self.segments[child].path = [&self.segments[at].path, &b"/"[..], name].concat();
        self.segments[at].children.insert(name.into(), child);
        if name == ANY {
            self.segments[at].any = child;
        }
        child
    }

    #[cold]
    fn fold(&mut self, at: usize, names: &[Box<[u8]>], wildcard: &[u8]) {
        let parent = &mut self.segments[at];
        *(if wildcard == ANY { &mut parent.folds_into_any } else { &mut parent.folds_into_rest }) =
            true;
        for name in names {
            if let Some(old) = self.segments[at].children.remove(name) {
                let new = self.child(at, wildcard);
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
        for (name, child) in old.children {
            let target = if keeps_children { self.child(into, &name) } else { into };
            self.merge(child, target, keeps_children);
        }
    }

    /// Whether it has come often before many others did.
    fn proves_common(&mut self, at: usize, name: &[u8], refused: bool) -> bool {
        let parent = &mut self.segments[at];
        if let Some(hits) = parent.recent.get_mut(name) {
            *hits += 1;
            return *hits >= HITS_TO_UNFOLD;
        }
        if parent.recent_weight >= MANY {
            parent.recent.clear();
            parent.recent_weight = 0;
        }
        parent.recent_weight += weight(name, refused);
        parent.recent.insert(name.into(), 1);
        false
    }
}

fn is_fixed(name: &[u8]) -> bool {
    name.is_empty() || name == ANY || name == REST
}

fn weight(name: &[u8], refused: bool) -> u32 {
    if refused || name.iter().filter(|&&byte| byte == b'-').count() > 1 { 4 } else { 1 }
}

#[inline]
fn is_value(name: &[u8]) -> bool {
    let digits = name.iter().filter(|byte| byte.is_ascii_digit()).count();
    digits >= 4
        || digits > 0 && !name.iter().any(u8::is_ascii_alphabetic)
        || name.len() > LONGEST_SEGMENT
        || name.contains(&b'@')
        || digits > 1 && name.windows(3).any(|three| three == b"%40")
}
