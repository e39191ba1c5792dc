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
    spans: [Span; MOST_PLACES],
    found: u64,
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

    /// Whether the line is one object.
    pub fn read(&self, line: Line, values: &mut Values) -> bool {
        values.found = 0;
        let mut reader = Reader { line, nodes: &self.nodes, values, quotes: Quotes::default() };
        let (start, opening) = reader.token(0);
        let end = (opening == b'{').then(|| reader.object(start + 1, &self.nodes[0], 1));
        end.flatten().is_some_and(|end| reader.token(end).0 == line.end)
    }
}

/// The positions of a line's unescaped quotes, found 64 bytes at a time.
#[derive(Default)]
struct Quotes {
    bits: u64,
    looked_to: usize,
    is_escaped: bool,
}

impl Quotes {
    #[inline(always)]
    fn next(&mut self, line: Line) -> Option<usize> {
        while self.bits == 0 {
            self.look_further(line)?;
        }
        let at = self.looked_to - 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(at)
    }

    fn look_further(&mut self, line: Line) -> Option<()> {
        let left = line.end.checked_sub(self.looked_to + 1)? + 1;
        let block = &line.padded[self.looked_to..self.looked_to + 64];
        let (mut quotes, mut backslashes) = (0, 0);
        for (index, window) in block.chunks_exact(16).enumerate() {
            let bytes = u8x16::new(window.try_into().ok()?);
            let places = |byte| u64::from(bytes.cmp_eq(u8x16::splat(byte)).move_mask() as u16);
            quotes |= places(b'"') << (16 * index);
            backslashes |= places(b'\\') << (16 * index);
        }
        let mut escaped = u64::from(std::mem::take(&mut self.is_escaped));
        while backslashes & !escaped != 0 {
            backslashes &= !escaped;
            let at = backslashes.trailing_zeros();
            escaped |= 2 << at;
            self.is_escaped = at == 63;
            backslashes &= backslashes - 1;
        }
        self.bits = quotes & !escaped & u64::MAX >> 64usize.saturating_sub(left);
        self.looked_to += 64;
        Some(())
    }
}

static UNWANTED: Node = Node { children: Vec::new(), key_lengths: 0, below: 0 };

struct Reader<'a> {
    line: Line<'a>,
    nodes: &'a [Node],
    values: &'a mut Values,
    quotes: Quotes,
}

impl Reader<'_> {
    /// The byte here, or NUL past the end.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        if at < self.line.end { self.line.padded[at] } else { 0 }
    }

    #[inline(always)]
    fn token(&self, mut at: usize) -> (usize, u8) {
        loop {
            let byte = self.byte(at);
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r') {
                return (at, byte);
            }
            at += 1;
        }
    }

    /// Where the closing quote is, for the string that opens here. Every quote that is not escaped
    /// opens or closes a string, so this need not wait for the position.
    #[inline(always)]
    fn string_end(&mut self) -> Option<usize> {
        self.quotes.next(self.line)?;
        self.quotes.next(self.line)
    }

    fn object(&mut self, at: usize, node: &Node, depth: usize) -> Option<usize> {
        let (mut at, mut next) = self.token(at);
        if next == b'}' {
            return Some(at + 1);
        }
        while next == b'"' {
            let key = Span { start: at + 1, end: self.string_end()? };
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
        if first == b'"' {
            let end = self.string_end()?;
            return Some((Span { start: start + 1, end }, end + 1));
        }
        let empty = Span::default();
        let end = match first {
            b'{' | b'[' if depth == DEEPEST => return None,
            b'{' => return Some((empty, self.object(start + 1, node, depth + 1)?)),
            b'[' => return Some((empty, self.array(start + 1, depth + 1)?)),
            b'n' => return Some((empty, self.word(start, b"null")?)),
            b't' => self.word(start, b"true")?,
            b'f' => self.word(start, b"false")?,
            _ => self.number(start)?,
        };
        Some((Span { start, end }, end))
    }

    fn word(&self, at: usize, word: &[u8]) -> Option<usize> {
        self.line.padded[at..self.line.end].starts_with(word).then_some(at + word.len())
    }

    #[inline(always)]
    fn number(&self, mut at: usize) -> Option<usize> {
        at += usize::from(self.byte(at) == b'-');
        at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Some(at)
    }

    #[inline(always)]
    fn digits(&self, start: usize) -> Option<usize> {
        let mut at = start;
        while at < self.line.end {
            let above = u8x16::from(self.line.window(at)) - u8x16::splat(b'0');
            let count = (!above.min(u8x16::splat(9)).cmp_eq(above).move_mask()).trailing_zeros();
            at = self.line.end.min(at + count as usize);
            if count < 16 {
                break;
            }
        }
        (at > start).then_some(at)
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
        paths.read(line, &mut values).then(|| values.first_of(&[place]).map(text_of))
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
