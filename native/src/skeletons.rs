//! A short cut for JSON records that differ from an earlier one only in their values.
//!
//! A server writes its keys in a few fixed orders. The text between the strings and numbers of each
//! record that `json` has accepted goes into a tree, and later records are only compared with that.

use crate::bytes::{Line, Literal, Span};
use crate::json::{MOST_PLACES, Paths, Scalar, ScalarKind, Values};

/// Past this, the log's keys are taken to have no fixed order, and no more is learnt.
const MOST_EDGES: usize = 512;
const MOST_ALTERNATIVES: usize = 8;

struct Edge {
    fixed: Vec<Literal>,
    next: Next,
}

enum Next {
    Scalar {
        kind: ScalarKind,
        node: usize,
    },
    /// Which places the record has, and for each the number of its scalar, unless it is empty.
    End {
        found: u64,
        places: Vec<(usize, Option<usize>)>,
    },
}

#[derive(Default)]
pub struct Skeletons {
    nodes: Vec<Vec<Edge>>,
    edges: usize,
    spans: Vec<Span>,
    scalars: Vec<Scalar>,
}

impl Skeletons {
    /// As `Paths::read`.
    #[inline(always)]
    pub fn read(&mut self, paths: &Paths, line: Line, values: &mut Values) -> bool {
        let Err((node, at)) = self.follow(line, values) else { return true };
        let is_object = paths.read(line, values, &mut self.scalars);
        if is_object && self.edges + self.scalars.len() < MOST_EDGES {
            self.learn(line, values, node, at);
        }
        is_object
    }

    /// The error says at which node and position the line left the tree.
    #[inline(always)]
    fn follow(&mut self, line: Line, values: &mut Values) -> Result<(), (usize, usize)> {
        self.spans.clear();
        let (mut node, mut at) = (0, 0);
        'nodes: loop {
            for edge in self.nodes.get(node).into_iter().flatten() {
                let Some(start) = edge.end_of_fixed(line, at) else { continue };
                match &edge.next {
                    Next::Scalar { kind, node: next } => {
                        let Some(end) = kind.end(line, start) else { continue };
                        self.spans.push(Span { start, end });
                        (node, at) = (*next, end);
                        continue 'nodes;
                    }
                    Next::End { found, places } if start == line.end => {
                        values.found = *found;
                        for &(place, scalar) in places {
                            values.spans[place] = scalar.map_or(Span::default(), |n| self.spans[n]);
                        }
                        return Ok(());
                    }
                    Next::End { .. } => {}
                }
            }
            return Err((node, at));
        }
    }

    #[cold]
    fn learn(&mut self, line: Line, values: &Values, mut node: usize, mut at: usize) {
        self.nodes.resize_with(self.nodes.len().max(1), Vec::new);
        if self.nodes[node].len() == MOST_ALTERNATIVES {
            return;
        }
        for scalar in &self.scalars[self.spans.len()..] {
            let (kind, next) = (scalar.kind, self.nodes.len());
            let fixed = line.text(Span { start: at, end: scalar.span.start });
            self.nodes[node].push(Edge::new(fixed, Next::Scalar { kind, node: next }));
            self.nodes.push(Vec::new());
            (node, at) = (next, scalar.span.end);
        }
        let holder = |place| self.scalars.iter().position(|each| each.span == values.spans[place]);
        let places = (0..MOST_PLACES).filter(|place| values.found >> place & 1 == 1);
        let places = places.map(|place| (place, holder(place))).collect();
        let fixed = line.text(Span { start: at, end: line.end });
        self.nodes[node].push(Edge::new(fixed, Next::End { found: values.found, places }));
        self.edges += self.scalars.len() + 1 - self.spans.len();
    }
}

impl Edge {
    fn new(fixed: &[u8], next: Next) -> Self {
        Self { fixed: fixed.chunks(16).filter_map(Literal::new).collect(), next }
    }

    #[inline(always)]
    fn end_of_fixed(&self, line: Line, mut at: usize) -> Option<usize> {
        for literal in &self.fixed {
            if !literal.is_at(line, at) {
                return None;
            }
            at += literal.len;
        }
        Some(at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::padded;

    #[test]
    fn a_record_with_any_one_byte_changed_reads_as_it_does_without_the_short_cut() {
        let mut paths = Paths::default();
        let wanted = [&["a", "b"][..], &["a"], &["c"], &["d"], &["e"]];
        let places = wanted.map(|path| {
            paths.add(&path.iter().map(|key| key.as_bytes().to_vec()).collect::<Vec<_>>()).unwrap()
        });
        let record = br#"{"c":1,"a":{"b":"x\"y","z":[10,""]},"d": true,"e":null,"c":-2.5e1} "#;
        for at in 0..record.len() {
            let mut skeletons = Skeletons::default();
            for byte in *b"\"\\{}[],: 01.-eabct" {
                let changed = [&record[..at], &[byte], &record[at + 1..]].concat();
                for text in [record, &changed[..], &changed, &changed[..at]] {
                    let line = Line { padded: &padded(text), end: text.len() };
                    let (mut quick, mut slow) = (Values::default(), Values::default());
                    let is_object = paths.read(line, &mut slow, &mut Vec::new());
                    assert_eq!(skeletons.read(&paths, line, &mut quick), is_object);
                    for place in places.into_iter().filter(|_| is_object) {
                        assert_eq!(quick.first_of(&[place]), slow.first_of(&[place]));
                    }
                }
            }
            let line = Line { padded: &padded(record), end: record.len() };
            assert!(skeletons.follow(line, &mut Values::default()).is_ok());
        }
    }
}
