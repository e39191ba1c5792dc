//! The kernel as a Python module. `_kernel.pyi` describes it from that side.

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::{Caller, Cell, Pick, Plan, Second};

struct Callbacks {
    resolve: Py<PyAny>,
    unmatched: Py<PyAny>,
}

impl Caller for Callbacks {
    type Error = PyErr;

    fn resolve(&mut self, stamp: &[u8]) -> PyResult<Option<i64>> {
        Python::attach(|py| self.resolve.call1(py, (stamp,))?.extract(py))
    }

    fn unmatched(&mut self, line: &[u8]) -> PyResult<Option<(Vec<u8>, usize)>> {
        Python::attach(|py| self.unmatched.call1(py, (line,))?.extract(py))
    }

    fn at_hand<Outcome>(&mut self, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        Python::attach(|_| work(self))
    }
}

#[pyclass]
struct Kernel(crate::Kernel);

#[pymethods]
impl Kernel {
    #[new]
    fn new(plan: &str, floors: Vec<u64>, threads: usize) -> PyResult<Self> {
        let plan =
            Plan::read(plan, floors).map_err(|bad| PyValueError::new_err(bad.to_string()))?;
        Ok(Self(crate::Kernel::new(plan, threads)))
    }

    #[getter]
    fn forgotten(&self) -> usize {
        self.0.forgotten()
    }

    fn set_unit(&mut self, unit_ns: u64) {
        self.0.set_unit(unit_ns);
    }

    fn feed(
        &mut self,
        py: Python,
        lines: PyBuffer<u8>,
        resolve: Py<PyAny>,
        unmatched: Py<PyAny>,
    ) -> PyResult<()> {
        let mut callbacks = Callbacks { resolve, unmatched };
        if lines.len_bytes() == 0 || !lines.is_c_contiguous() {
            return self.0.feed(&lines.to_vec(py)?, &mut callbacks);
        }
        // The safe way is the copy above, which measured 5 to 10% of a scan and cannot be shared
        // between threads.
        // SAFETY: the buffer is contiguous and not empty, and cannot be freed or resized while
        // `lines` holds it. The caller does not write to it until this returns.
        #[allow(unsafe_code)]
        let chunk =
            unsafe { std::slice::from_raw_parts(lines.buf_ptr().cast(), lines.len_bytes()) };
        py.detach(|| self.0.feed(chunk, &mut callbacks))
    }

    fn drain<'py>(
        &mut self,
        py: Python<'py>,
        held_from: i64,
        held_to: i64,
    ) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        self.0.drain(held_from..held_to).iter().map(|second| second_tuple(py, second)).collect()
    }
}

fn second_tuple<'py>(py: Python<'py>, second: &Second) -> PyResult<Bound<'py, PyTuple>> {
    let cells = second.cells.iter().enumerate().filter(|(_, cell)| cell.ops > 0);
    let cells: PyResult<Vec<_>> = cells.map(|(kind, cell)| cell_tuple(py, kind, cell)).collect();
    let slots = PyTuple::new(py, second.slots.as_ref().map_or(&[][..], |slots| slots))?;
    let slowest: PyResult<Vec<_>> =
        second.slowest.iter().map(|pick| pick_tuple(py, pick)).collect();
    (second.epoch, cells?, slots, slowest?, pick_tuple(py, &second.first)?).into_pyobject(py)
}

fn cell_tuple<'py>(py: Python<'py>, kind: usize, cell: &Cell) -> PyResult<Bound<'py, PyTuple>> {
    let mut table: Vec<_> = cell.buckets.iter().map(|(&bucket, &count)| (bucket, count)).collect();
    table.sort_unstable_by_key(|entry| entry.0);
    let buckets: Vec<u8> = table.iter().flat_map(|entry| entry.0.to_ne_bytes()).collect();
    let counts: Vec<u8> = table.iter().flat_map(|entry| entry.1.to_ne_bytes()).collect();
    let timed: u64 = table.iter().map(|entry| u64::from(entry.1)).sum();
    let (sum_ns, sum_squares) = (integer(py, cell.sum_ns)?, integer(py, cell.sum_squares)?);
    let Cell { ops, errors, server_errors, peak_ns, .. } = *cell;
    let [buckets, counts] = [buckets, counts].map(|packed| PyBytes::new(py, &packed));
    (kind, ops, errors, server_errors, buckets, counts, timed, sum_ns, sum_squares, peak_ns)
        .into_pyobject(py)
}

/// The stable ABI builds a 128-bit integer in several steps, which most sums can do without.
fn integer(py: Python, value: u128) -> PyResult<Bound<PyAny>> {
    Ok(match u64::try_from(value) {
        Ok(small) => small.into_pyobject(py)?.into_any(),
        Err(_) => value.into_pyobject(py)?.into_any(),
    })
}

fn pick_tuple<'py>(py: Python<'py>, pick: &Pick) -> PyResult<Bound<'py, PyTuple>> {
    let (request, connect) = (pick.request.as_deref(), pick.connect.as_deref());
    (pick.nanoseconds, pick.etime_ns, pick.kind, &pick.line[..], request, connect).into_pyobject(py)
}

#[pymodule]
fn _kernel(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Kernel>()
}
