//! What a result needs from earlier lines: its request, and its connection's client and user.

use crate::bytes::Span;
use crate::caller::Label;
use crate::capped::Capped;
use crate::fields::ATTRIBUTES;
use crate::plan::Limits;

pub const ANONYMOUS: &[u8] = b"anonymous";

/// Most requests are answered within the chunk, and are never copied.
pub enum Text {
    InChunk(Span),
    Copied(Box<[u8]>),
}

impl Text {
    #[inline(always)]
    pub fn of<'a>(&'a self, chunk: &'a [u8]) -> &'a [u8] {
        match self {
            Text::InChunk(span) => span.of(chunk),
            Text::Copied(text) => text,
        }
    }
}

/// What few requests have, or few plans need.
#[derive(Default)]
pub struct Extras {
    pub attributes: [Option<Box<[u8]>>; ATTRIBUTES],
    pub backend: Box<[u8]>,
}

pub struct Request {
    pub line: Text,
    pub subject: Label,
    pub stays_open: bool,
    pub extras: Option<Box<Extras>>,
}

#[derive(Default)]
pub struct Connection {
    pub client: Box<[u8]>,
    pub user: Box<[u8]>,
}

pub struct Pairing {
    pub requests: Capped<(u64, u64), Request>,
    open: Capped<u64, Connection>,
    closed: Capped<u64, Connection>,
}

impl Pairing {
    pub fn new(limits: &Limits) -> Self {
        Self {
            requests: Capped::new(limits.requests),
            open: Capped::new(limits.connections),
            closed: Capped::new(limits.closed),
        }
    }

    pub fn forgotten(&self) -> usize {
        self.requests.forgotten + self.open.forgotten
    }

    #[inline(always)]
    pub fn connection(&self, conn: u64) -> Option<&Connection> {
        self.open.get(&conn).or_else(|| self.closed.get(&conn))
    }

    pub fn connect(&mut self, conn: u64, connection: Connection) {
        self.open.insert(conn, connection);
    }

    pub fn disconnect(&mut self, conn: u64) {
        if let Some(connection) = self.open.remove(&conn) {
            self.closed.insert(conn, connection);
        }
    }

    /// A connection that began before the log did is known from its first bind.
    pub fn bind(&mut self, conn: u64, user: Box<[u8]>) {
        if let Some(connection) = self.open.get_mut(&conn) {
            connection.user = user;
        } else if self.closed.get(&conn).is_none() {
            self.connect(conn, Connection { user, ..Connection::default() });
        }
    }

    /// Copies what is still needed of a chunk that is about to go away.
    pub fn release(&mut self, chunk: &[u8]) {
        for request in self.requests.values_mut() {
            if let Text::InChunk(span) = request.line {
                request.line = Text::Copied(span.of(chunk).into());
            }
        }
    }
}
