//! `sums` for Python. Each method takes blocks, each with the places of the seconds that are wanted.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyInt, PyTuple};

use crate::arrays::{Item, numbers, packed, unpacked};
use crate::columns::{Columns, SLOTS};
use crate::sums::{self, Combination, Lanes};

#[derive(FromPyObject)]
struct Part<'py>(Bound<'py, PyAny>, usize, usize);

impl Part<'_> {
    fn column<T: Item>(&self, level: &str, name: &str, part: Range<usize>) -> PyResult<Vec<T>> {
        unpacked(&self.0.getattr(level)?.getattr(name)?, part)
    }

    /// Only the columns that every sum of etimes needs. Also says where the cells are.
    fn etimes(&self) -> PyResult<(Columns, Range<usize>)> {
        let extent = |from: &[u32]| from[0] as usize..from[from.len() - 1] as usize;
        let mut block = Columns::default();
        block.seconds.epoch = self.column("seconds", "epoch", self.1..self.2)?;
        block.seconds.cells_from = self.column("seconds", "cells_from", self.1..self.2 + 1)?;
        let (cells, to) = (extent(&block.seconds.cells_from), &mut block.cells);
        to.ops = self.column("cells", "ops", cells.clone())?;
        to.server_errors = self.column("cells", "server_errors", cells.clone())?;
        to.peak_ns = self.column("cells", "peak_ns", cells.clone())?;
        to.buckets_from = self.column("cells", "buckets_from", cells.start..cells.end + 1)?;
        block.buckets = unpacked(&self.0.getattr("buckets")?, extent(&to.buckets_from))?;
        block.counts = unpacked(&self.0.getattr("counts")?, extent(&to.buckets_from))?;
        Ok((block, cells))
    }

    fn for_totals(&self, by: Option<&str>) -> PyResult<Columns> {
        let (mut block, cells) = self.etimes()?;
        let to = &mut block.cells;
        to.errors = self.column("cells", "errors", cells.clone())?;
        to.sum_ns = self.column("cells", "sum_ns", cells.clone())?;
        to.squares_low = self.column("cells", "squares_low", cells.clone())?;
        to.squares_high = self.column("cells", "squares_high", cells.clone())?;
        match by {
            Some("result") => to.result = self.column("cells", "result", cells)?,
            Some(name) => {
                to.shape = self.column("cells", name, cells)?;
                block.names = self.0.getattr("names")?.extract()?;
            }
            None => {}
        }
        Ok(block)
    }

    /// With this column of names in the place of `shape`.
    fn named(&self, column: &str) -> PyResult<(Columns, Range<usize>)> {
        let (mut block, cells) = self.etimes()?;
        block.names = self.0.getattr("names")?.extract()?;
        block.cells.shape = self.column("cells", column, cells.clone())?;
        Ok((block, cells))
    }

    fn for_periods(&self) -> PyResult<Columns> {
        let (mut block, cells) = self.named("shape")?;
        if self.0.getattr("queue_outside")?.extract()? {
            block.cells.queue_ns = self.column("cells", "queue_ns", cells)?;
        }
        Ok(block)
    }

    fn for_gaps(&self) -> PyResult<Columns> {
        let (mut block, each) = (Columns::default(), |n| self.1 * n..self.2 * n);
        block.seconds.epoch = self.column("seconds", "epoch", each(1))?;
        block.seconds.slots = self.column("seconds", "slots", each(SLOTS))?;
        block.seconds.slot_edges = self.column("seconds", "slot_edges", each(2 * SLOTS))?;
        Ok(block)
    }
}

fn copies<'py>(
    parts: &[Part<'py>],
    copy: impl Fn(&Part<'py>) -> PyResult<Columns>,
) -> PyResult<Vec<Columns>> {
    parts.iter().map(copy).collect()
}

#[pyclass(frozen)]
pub struct Sums {
    floors: Vec<u64>,
    lanes: Lanes,
}

#[pymethods]
impl Sums {
    #[new]
    fn new(floors: Vec<u64>, lane_floors: Vec<u64>) -> Self {
        Self { lanes: Lanes::new(lane_floors, &floors), floors }
    }

    fn figures<'py>(&self, py: Python<'py>, parts: Vec<Part>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let blocks = copies(&parts, |part| part.for_totals(None))?;
        let figures = sums::figures(&blocks, &self.floors);
        let counts = figures.counts.iter().map(|column| packed(py, column));
        let times = figures.times_ms.iter().map(|column| packed(py, column));
        std::iter::once(packed(py, &figures.epoch)).chain(counts).chain(times).collect()
    }

    fn breakdown<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part>,
        edges: Vec<u16>,
    ) -> PyResult<(Bound<'py, PyDict>, Vec<Bound<'py, PyAny>>)> {
        let blocks = copies(&parts, |part| part.named("kind").map(|(block, _)| block))?;
        let (kinds, bands) = sums::breakdown(&blocks, &edges);
        let by_kind = PyDict::new(py);
        kinds.iter().try_for_each(|(kind, ops)| by_kind.set_item(kind, packed(py, ops)?))?;
        Ok((by_kind, bands.iter().map(|band| packed(py, band)).collect::<PyResult<_>>()?))
    }

    fn combined<'py>(
        &self,
        epochs: &Bound<'py, PyAny>,
        values: &Bound<'py, PyAny>,
        edges: &Bound<'py, PyAny>,
        zeros: Vec<(i64, i64)>,
        how: &str,
        type_code: char,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let how = match how {
            "max" => Combination::Max,
            "min" => Combination::Min,
            _ => Combination::Mean,
        };
        let (py, values) = (epochs.py(), numbers(values)?);
        let [epochs, edges] = [epochs, edges].map(|times| unpacked(times, 0..times.len()?));
        let (values, counts) = sums::combined(&epochs?, &values, &edges?, &zeros, how);
        let values = match type_code {
            'f' => packed(py, &values.iter().map(|&value| value as f32).collect::<Vec<_>>())?,
            _ => packed(py, &values)?,
        };
        Ok((values, packed(py, &counts)?))
    }

    fn totals<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part>,
        by: &str,
    ) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let blocks = copies(&parts, |part| part.for_totals(Some(by)))?;
        let row = |(key, total): (String, sums::Total)| {
            let (buckets, counts): (Vec<u16>, Vec<u32>) = total.table.iter().copied().unzip();
            let (buckets, counts) = (packed(py, &buckets)?, packed(py, &counts)?);
            let etimes =
                (buckets, counts, total.timed, total.sum_ns, total.sum_squares, total.peak_ns);
            (key, total.ops, total.errors, total.server_errors, etimes).into_pyobject(py)
        };
        sums::totals(&blocks, by == "result").into_iter().map(row).collect()
    }

    fn periods<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<Part>,
        step_s: i64,
    ) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let blocks = copies(&parts, Part::for_periods)?;
        let from_bytes = py.get_type::<PyInt>().getattr("from_bytes")?;
        let row = |period: sums::Period| {
            let used = period.lanes.iter().rposition(|&count| count > 0).map_or(0, |at| at + 1);
            let lanes: Vec<_> =
                period.lanes[..used].iter().rev().map(|n| n.to_be_bytes()).collect();
            let histogram = from_bytes.call1((PyBytes::new(py, lanes.as_flattened()),))?;
            let sums::Period { start, shape, ops, server_errors, peak_ns, .. } = period;
            (start, shape, ops, server_errors, peak_ns, histogram).into_pyobject(py)
        };
        sums::periods(&blocks, step_s, &self.floors, &self.lanes).into_iter().map(row).collect()
    }

    fn gaps(&self, parts: Vec<Part>, least_ms: f64) -> PyResult<Vec<(f64, f64)>> {
        Ok(sums::gaps(&copies(&parts, Part::for_gaps)?, least_ms))
    }
}
