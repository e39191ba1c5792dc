//! A block's columns, as `lagscope/model/blocks.py` describes them.

pub const SLOTS: usize = 10;
pub const NO_RESULT: i32 = -1;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SecondColumns {
    pub epoch: Vec<i64>,
    pub ops: Vec<u32>,
    pub errors: Vec<u32>,
    pub server_errors: Vec<u32>,
    pub peak_ns: Vec<u64>,
    pub cells_from: Vec<u32>,
    pub examples_from: Vec<u32>,
    pub slots: Vec<u32>,
    pub slot_edges: Vec<u16>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct CellColumns {
    pub kind: Vec<u16>,
    pub shape: Vec<u16>,
    pub backend: Vec<u16>,
    pub failed_backend: Vec<u16>,
    pub result: Vec<i32>,
    pub timers: Vec<u8>,
    pub ops: Vec<u32>,
    pub errors: Vec<u32>,
    pub server_errors: Vec<u32>,
    pub sum_ns: Vec<u64>,
    pub squares_low: Vec<u64>,
    pub squares_high: Vec<u64>,
    pub peak_ns: Vec<u64>,
    pub upstream_ns: Vec<u64>,
    pub connect_ns: Vec<u64>,
    pub queue_ns: Vec<u64>,
    pub buckets_from: Vec<u32>,
}

/// An operation that is kept whole: `Pick` in `plan.py`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Example {
    pub epoch: i64,
    pub nanoseconds: u32,
    pub etime_ns: Option<u64>,
    pub kind: u8,
    pub outcome: u8,
    /// A label while its second is open, and a place in `names` once it is in a block.
    pub shape: u32,
    /// Its texts stand one after the other: line, request line, client, user, back end.
    pub texts_from: usize,
    pub lengths: [u32; 5],
}

impl Example {
    pub fn texts<'a>(&self, all: &'a [u8]) -> [&'a [u8]; 5] {
        let mut rest = &all[self.texts_from..];
        self.lengths.map(|length| {
            let text;
            (text, rest) = rest.split_at(length as usize);
            text
        })
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Columns {
    pub seconds: SecondColumns,
    pub cells: CellColumns,
    pub buckets: Vec<u16>,
    pub counts: Vec<u32>,
    pub names: Vec<String>,
    pub examples: Vec<Example>,
    pub texts: Vec<u8>,
}

impl Columns {
    pub fn empty() -> Self {
        let mut columns = Self { names: vec![String::new()], ..Self::default() };
        columns.seconds.cells_from.push(0);
        columns.seconds.examples_from.push(0);
        columns.cells.buckets_from.push(0);
        columns
    }

    /// With room for as much as this one holds, as the next block is likely to be as large.
    pub fn empty_like(&self) -> Self {
        let mut next = Self::empty();
        macro_rules! reserve {
            ($($($field:ident).+),*) => { $(next.$($field).+.reserve(self.$($field).+.len() * 9 / 8);)* };
        }
        reserve!(examples, texts, buckets, counts, cells.sum_ns, cells.peak_ns);
        reserve!(cells.squares_low, cells.squares_high);
        reserve!(cells.upstream_ns, cells.connect_ns, cells.queue_ns);
        next
    }
}
