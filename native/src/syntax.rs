//! Reading a regular expression in the dialect of Python's `re`, for bytes.
//!
//! Python has already compiled the expression, so it is valid. What is not known here, such as a
//! flag or a back reference, gives None, and the portable executor then reads the log.

pub const UNBOUNDED: usize = 1 << 30;

pub type Members = Box<[bool; 256]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Appetite {
    Greedy,
    Lazy,
    Possessive,
}

pub enum Node {
    Byte(u8),
    Set(Members),
    Either(Vec<Vec<Node>>),
    Named(String, Vec<Node>),
    Repeat { items: Vec<Node>, least: usize, most: usize, appetite: Appetite },
    Atomic(Vec<Node>),
    Look { items: Vec<Node>, behind: bool, wanted: bool },
    Start,
    End,
}

pub fn parse(expression: &[u8]) -> Option<Vec<Node>> {
    let mut reader = Reader(expression);
    reader.branches().filter(|_| reader.0.is_empty())
}

pub fn members(belongs: impl Fn(u8) -> bool) -> Members {
    Box::new(std::array::from_fn(|byte| belongs(byte as u8)))
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn skip(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    fn byte(&mut self) -> Option<u8> {
        let (&first, rest) = self.0.split_first()?;
        self.0 = rest;
        Some(first)
    }

    fn text_before(&mut self, end: u8) -> Option<String> {
        let length = memchr::memchr(end, self.0)?;
        let text = String::from_utf8_lossy(&self.0[..length]).into_owned();
        self.0 = &self.0[length + 1..];
        Some(text)
    }

    fn branches(&mut self) -> Option<Vec<Node>> {
        let mut branches = vec![self.sequence()?];
        while self.skip("|") {
            branches.push(self.sequence()?);
        }
        if branches.len() == 1 { branches.pop() } else { Some(vec![Node::Either(branches)]) }
    }

    fn sequence(&mut self) -> Option<Vec<Node>> {
        let mut sequence = Vec::new();
        while !matches!(self.0.first(), None | Some(b'|' | b')')) {
            let items = self.atom()?;
            match self.bounds() {
                Some((least, most)) => {
                    sequence.push(Node::Repeat { items, least, most, appetite: self.appetite() });
                }
                None => sequence.extend(items),
            }
        }
        Some(sequence)
    }

    fn atom(&mut self) -> Option<Vec<Node>> {
        Some(vec![match self.byte()? {
            b'(' => return self.group(),
            b'[' => self.class()?,
            b'.' => Node::Set(members(|_| true)), // a line holds no newline
            b'^' => Node::Start,
            b'$' => Node::End,
            b'\\' if self.skip("A") => Node::Start,
            b'\\' if self.skip("Z") => Node::End,
            b'\\' => self.escape()?,
            byte => Node::Byte(byte),
        }])
    }

    fn group(&mut self) -> Option<Vec<Node>> {
        let openings = ["?:", "?P<", "?>", "?=", "?!", "?<=", "?<!", "?"];
        let opening = openings.into_iter().find(|opening| self.skip(opening)).unwrap_or("");
        let name = if opening == "?P<" { self.text_before(b'>')? } else { String::new() };
        let items = self.branches().filter(|_| self.skip(")"))?;
        Some(match opening {
            "" | "?:" => items,
            "?" => return None,
            "?P<" => vec![Node::Named(name, items)],
            "?>" => vec![Node::Atomic(items)],
            _ => {
                let (behind, wanted) = (opening.contains('<'), opening.ends_with('='));
                vec![Node::Look { items, behind, wanted }]
            }
        })
    }

    /// A brace that opens no well-formed count is an ordinary character.
    fn bounds(&mut self) -> Option<(usize, usize)> {
        let mut ahead = Reader(self.0);
        let bounds = match ahead.byte()? {
            b'*' => (0, UNBOUNDED),
            b'+' => (1, UNBOUNDED),
            b'?' => (0, 1),
            b'{' => {
                let text = ahead.text_before(b'}').filter(|text| !text.is_empty())?;
                let (least, most) = text.split_once(',').unwrap_or((&text, &text));
                let number = |digits: &str, default| match digits {
                    "" => Some(default),
                    _ if digits.starts_with('+') => None,
                    _ => Some(digits.parse::<usize>().ok()?.min(UNBOUNDED)),
                };
                (number(least, 0)?, number(most, UNBOUNDED)?)
            }
            _ => return None,
        };
        self.0 = ahead.0;
        Some(bounds)
    }

    fn appetite(&mut self) -> Appetite {
        if self.skip("?") {
            Appetite::Lazy
        } else if self.skip("+") {
            Appetite::Possessive
        } else {
            Appetite::Greedy
        }
    }

    fn class(&mut self) -> Option<Node> {
        let negated = self.skip("^");
        let mut listed = [false; 256];
        loop {
            match self.class_member()? {
                Node::Byte(low) if !self.0.starts_with(b"-]") && self.skip("-") => {
                    let Node::Byte(high) = self.class_member()? else { return None };
                    listed.get_mut(usize::from(low)..=usize::from(high))?.fill(true);
                }
                Node::Byte(byte) => listed[usize::from(byte)] = true,
                Node::Set(set) => listed.iter_mut().zip(*set).for_each(|(has, more)| *has |= more),
                _ => return None,
            }
            if self.skip("]") {
                return Some(Node::Set(members(|byte| listed[usize::from(byte)] != negated)));
            }
        }
    }

    fn class_member(&mut self) -> Option<Node> {
        if self.skip("\\") { self.escape() } else { self.byte().map(Node::Byte) }
    }

    fn escape(&mut self) -> Option<Node> {
        let letter = self.byte()?;
        let category = |belongs: fn(u8) -> bool| {
            Node::Set(members(|byte| belongs(byte) == letter.is_ascii_lowercase()))
        };
        Some(match letter {
            b'd' | b'D' => category(|byte| byte.is_ascii_digit()),
            b's' | b'S' => category(|byte| matches!(byte, b' ' | b'\t'..=b'\r')),
            b'w' | b'W' => category(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
            b't' => Node::Byte(b'\t'),
            b'n' => Node::Byte(b'\n'),
            b'r' => Node::Byte(b'\r'),
            b'x' => {
                let mut digit = || char::from(self.byte()?).to_digit(16);
                Node::Byte((digit()? * 16 + digit()?) as u8)
            }
            _ if letter.is_ascii_alphanumeric() => return None,
            _ => Node::Byte(letter),
        })
    }
}
