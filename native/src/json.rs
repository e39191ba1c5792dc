//! Finding chosen keys in one JSON object, checking its grammar on the way.
//!
//! Strings are left as they are, so invalid UTF-8 and a server's own escapes lose no line.

use wide::u8x16;

use crate::bytes::{Line, Literal, Span};

const DEEPEST: usize = 32;
pub const MOST_PLACES: usize = 64;

#[derive(Clone, Debug, Default)]
struct Node {
    children: Vec<Child>,
    key_lengths: u64,
    below: u64,
}

#[derive(Clone, Debug)]
struct Child {
    head: Literal,
    key: Vec<u8>,
    place: usize,
}

/// The paths that are looked for. Each has a number, its place; the whole record is place 0.
#[derive(Clone, Debug)]
pub struct Paths {
    nodes: Vec<Node>,
}

/// What each place held. Null, arrays and objects read as empty.
pub struct Values {
    pub spans: [Span; MOST_PLACES],
    pub found: u64,
}

impl Default for Values {
    fn default() -> Self {
        Self { spans: [Span::default(); MOST_PLACES], found: 0 }
    }
}

impl Values {
    #[inline(always)]
    pub fn first_of(&self, places: &[usize]) -> Option<Span> {
        self.each_of(places).next()
    }

    #[inline(always)]
    pub fn each_of(&self, places: &[usize]) -> impl Iterator<Item = Span> {
        places.iter().filter(|&place| self.found >> place & 1 == 1).map(|&place| self.spans[place])
    }
}

impl Default for Paths {
    fn default() -> Self {
        Self { nodes: vec![Node::default()] }
    }
}

impl Paths {
    /// The place of this path, or None if there are too many.
    pub fn add(&mut self, path: &[Vec<u8>]) -> Option<usize> {
        let mut above = vec![0];
        for key in path {
            let (parent, count) = (*above.last()?, self.nodes.len());
            let node = &mut self.nodes[parent];
            let known = node.children.iter().find(|child| child.key == *key);
            let place = known.map_or(count, |child| child.place);
            if place == MOST_PLACES {
                return None;
            }
            if place == count {
                let head = Literal::new(&key[..key.len().min(16)])?;
                node.children.push(Child { head, key: key.clone(), place });
                node.key_lengths |= 1 << (key.len() % 64);
                self.nodes.push(Node::default());
            }
            above.iter().for_each(|&ancestor| self.nodes[ancestor].below |= 1 << place);
            above.push(place);
        }
        above.pop()
    }

    /// Whether the line is one object. All its scalars are listed, wanted or not.
    pub fn read(&self, line: Line, values: &mut Values, scalars: &mut Vec<Scalar>) -> bool {
        values.found = 0;
        scalars.clear();
        let mut reader = Reader { line, nodes: &self.nodes, values, scalars };
        let (start, opening) = reader.token(0);
        let end = (opening == b'{').then(|| reader.object(start + 1, &self.nodes[0], 1));
        end.flatten().is_some_and(|end| reader.token(end).0 == line.end)
    }
}

/// A value that has a text. A string's is without its quotes.
pub struct Scalar {
    pub kind: ScalarKind,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub enum ScalarKind {
    String,
    Number,
    Boolean,
}

impl ScalarKind {
    #[inline(always)]
    pub fn end(self, line: Line, start: usize) -> Option<usize> {
        match self {
            Self::String => string_end(line, start),
            Self::Number => number_end(line, start),
            Self::Boolean => word_end(line, start, b"true").or(word_end(line, start, b"false")),
        }
    }
}

/// The byte here, or NUL past the end.
#[inline(always)]
fn byte_at(line: Line, at: usize) -> u8 {
    if at < line.end { line.padded[at] } else { 0 }
}

#[inline(always)]
fn string_end(line: Line, mut start: usize) -> Option<usize> {
    loop {
        let end = line.first_of(Span { start, end: line.end }, *b"\"\\");
        match byte_at(line, end) {
            b'"' => return Some(end),
            b'\\' => start = end + 2,
            _ => return None,
        }
    }
}

fn word_end(line: Line, at: usize, word: &[u8]) -> Option<usize> {
    line.padded[at..line.end].starts_with(word).then_some(at + word.len())
}

#[inline(always)]
fn number_end(line: Line, mut at: usize) -> Option<usize> {
    at += usize::from(byte_at(line, at) == b'-');
    at = if byte_at(line, at) == b'0' { at + 1 } else { digits_end(line, at)? };
    if byte_at(line, at) == b'.' {
        at = digits_end(line, at + 1)?;
    }
    if matches!(byte_at(line, at), b'e' | b'E') {
        at = digits_end(line, at + 1 + usize::from(matches!(byte_at(line, at + 1), b'+' | b'-')))?;
    }
    Some(at)
}

#[inline(always)]
fn digits_end(line: Line, start: usize) -> Option<usize> {
    let mut at = start;
    while at < line.end {
        let above = u8x16::from(line.window(at)) - u8x16::splat(b'0');
        let count = (!above.min(u8x16::splat(9)).cmp_eq(above).move_mask()).trailing_zeros();
        at = line.end.min(at + count as usize);
        if count < 16 {
            break;
        }
    }
    (at > start).then_some(at)
}

static UNWANTED: Node = Node { children: Vec::new(), key_lengths: 0, below: 0 };

struct Reader<'a> {
    line: Line<'a>,
    nodes: &'a [Node],
    values: &'a mut Values,
    scalars: &'a mut Vec<Scalar>,
}

impl Reader<'_> {
    #[inline(always)]
    fn token(&self, mut at: usize) -> (usize, u8) {
        loop {
            let byte = byte_at(self.line, at);
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r') {
                return (at, byte);
            }
            at += 1;
        }
    }

    fn object(&mut self, at: usize, node: &Node, depth: usize) -> Option<usize> {
        let (mut at, mut next) = self.token(at);
        if next == b'}' {
            return Some(at + 1);
        }
        while next == b'"' {
            let key = Span { start: at + 1, end: string_end(self.line, at + 1)? };
            let (colon, b':') = self.token(key.end + 1) else { return None };
            let end = match self.place_of(node, key) {
                None => self.value(colon + 1, &UNWANTED, depth)?.1,
                Some(place) => {
                    let child = &self.nodes[place];
                    self.values.found = self.values.found & !child.below | 1 << place;
                    let (span, end) = self.value(colon + 1, child, depth)?;
                    self.values.spans[place] = span;
                    end
                }
            };
            (at, next) = match self.token(end) {
                (comma, b',') => self.token(comma + 1),
                (brace, b'}') => return Some(brace + 1),
                _ => return None,
            };
        }
        None
    }

    #[inline(always)]
    fn place_of(&self, node: &Node, key: Span) -> Option<usize> {
        let length = key.end - key.start;
        if node.key_lengths >> (length % 64) & 1 == 0 {
            return None;
        }
        let is_key = |child: &&Child| {
            child.key.len() == length
                && child.head.is_at(self.line, key.start)
                && (length <= 16 || child.key == self.line.text(key))
        };
        node.children.iter().find(is_key).map(|child| child.place)
    }

    fn array(&mut self, mut at: usize, depth: usize) -> Option<usize> {
        if let (bracket, b']') = self.token(at) {
            return Some(bracket + 1);
        }
        loop {
            let end = self.value(at, &UNWANTED, depth)?.1;
            at = match self.token(end) {
                (comma, b',') => comma + 1,
                (bracket, b']') => return Some(bracket + 1),
                _ => return None,
            };
        }
    }

    /// The value's text, and the position after it.
    #[inline(always)]
    fn value(&mut self, at: usize, node: &Node, depth: usize) -> Option<(Span, usize)> {
        let (start, first) = self.token(at);
        let empty = Span::default();
        let (kind, quote) = match first {
            b'{' | b'[' if depth == DEEPEST => return None,
            b'{' => return Some((empty, self.object(start + 1, node, depth + 1)?)),
            b'[' => return Some((empty, self.array(start + 1, depth + 1)?)),
            b'n' => return Some((empty, word_end(self.line, start, b"null")?)),
            b'"' => (ScalarKind::String, 1),
            b't' | b'f' => (ScalarKind::Boolean, 0),
            _ => (ScalarKind::Number, 0),
        };
        let span = Span { start: start + quote, end: kind.end(self.line, start + quote)? };
        self.scalars.push(Scalar { kind, span });
        Some((span, span.end + quote))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bytes::padded;

    /// None for a line that is no object; otherwise the value at `a.b`, if any.
    fn value_at_a_b(text: &str) -> Option<Option<String>> {
        let mut paths = Paths::default();
        let place = paths.add(&[b"a".to_vec(), b"b".to_vec()]).unwrap();
        let (line, mut values) =
            (Line { padded: &padded(text.as_bytes()), end: text.len() }, Values::default());
        let text_of = |span| String::from_utf8_lossy(line.text(span)).into_owned();
        paths
            .read(line, &mut values, &mut Vec::new())
            .then(|| values.first_of(&[place]).map(text_of))
    }

    #[test]
    fn a_key_counts_only_on_its_own_path() {
        let line = r#"{"b":1,"x":{"a":{"b":2}},"y":"\",\"a\":{\"b\":3}", "a" : {"b":-4.5e1}}"#;
        assert_eq!(value_at_a_b(line), Some(Some("-4.5e1".into())));
        assert_eq!(value_at_a_b(r#"{"a":[{"b":1}]}"#), Some(None));
    }

    #[test]
    fn a_repeated_key_replaces_all_that_was_below_it() {
        assert_eq!(value_at_a_b(r#"{"a":{"b":1},"a":{}}"#), Some(None));
    }

    #[test]
    fn broken_and_bottomless_records_are_refused() {
        let deep = format!(r#"{{"a":{}"#, "[".repeat(100_000));
        for line in [r#"{"a":{"b":1}"#, r#"{"a":01}"#, r#"{"a":1,}"#, r#"{"a":"\"#, "{} x", &deep] {
            assert_eq!(value_at_a_b(line), None, "{line:.20}");
        }
    }
}
