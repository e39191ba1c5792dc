//! The scanner as a Python module. `_kernel.pyi` describes it from that side.

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::packed;
use crate::python_sums::Sums;
use crate::{Caller, Columns, Example, Fold, Plan, Table};

const FEW_BYTES: usize = 16 << 10;

/// `resolve`, `unmatched`, `name` and `accepts`.
#[derive(FromPyObject)]
struct Callbacks(Py<PyAny>, Py<PyAny>, Py<PyAny>, Py<PyAny>);

impl Caller for Callbacks {
    type Error = PyErr;

    fn resolve(&mut self, stamp: &[u8]) -> PyResult<Option<i64>> {
        Python::attach(|py| self.0.call1(py, (stamp,))?.extract(py))
    }

    fn unmatched(&mut self, line: &[u8]) -> PyResult<Option<(Vec<u8>, usize)>> {
        Python::attach(|py| self.1.call1(py, (line,))?.extract(py))
    }

    fn name(&mut self, table: Table, text: &[u8]) -> PyResult<Option<String>> {
        Python::attach(|py| self.2.call1(py, (table as usize, text))?.extract(py))
    }

    fn accepts(&mut self, test: usize, text: &[u8]) -> PyResult<bool> {
        Python::attach(|py| self.3.call1(py, (test, text))?.extract(py))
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

    fn set_threads(&mut self, threads: usize) {
        self.0.threads = threads;
    }

    fn set_unit(&mut self, unit_ns: u64) {
        self.0.set_unit(unit_ns);
    }

    fn feed(
        &mut self,
        py: Python,
        lines: PyBuffer<u8>,
        mut callbacks: Callbacks,
        counts: bool,
    ) -> PyResult<()> {
        // For a few lines, getting Python's lock back would take longer than the scan.
        if lines.len_bytes() < FEW_BYTES || !lines.is_c_contiguous() {
            return self.0.feed(&lines.to_vec(py)?, &mut callbacks, counts);
        }
        // The safe way is the copy above, which measured 5 to 10% of a scan and cannot be shared
        // between threads.
        // SAFETY: the buffer is contiguous and not empty, and cannot be freed or resized while
        // `lines` holds it. The caller does not write to it until this returns.
        #[allow(unsafe_code)]
        let chunk =
            unsafe { std::slice::from_raw_parts(lines.buf_ptr().cast(), lines.len_bytes()) };
        py.detach(|| self.0.feed(chunk, &mut callbacks, counts))
    }

    fn drain<'py>(
        &mut self,
        py: Python<'py>,
        held_from: i64,
        held_to: i64,
    ) -> PyResult<(Vec<Block<'py>>, Vec<Fold>)> {
        let (blocks, folds) = self.0.drain(held_from..held_to);
        Ok((
            blocks.into_iter().map(|block| handed_over(py, block)).collect::<PyResult<_>>()?,
            folds,
        ))
    }
}

type Block<'py> = (Vec<Bound<'py, PyAny>>, Vec<String>, Picks);

fn handed_over(py: Python, block: Columns) -> PyResult<Block> {
    let Columns { seconds, cells, buckets, counts, names, examples, texts } = block;
    let shapes: Vec<_> = examples.iter().map(|example| example.shape as u16).collect();
    let etimes_ns: Vec<_> = examples.iter().map(|example| example.etime_ns.unwrap_or(0)).collect();
    let columns = [
        packed(py, &seconds.epoch),
        packed(py, &seconds.ops),
        packed(py, &seconds.errors),
        packed(py, &seconds.server_errors),
        packed(py, &seconds.peak_ns),
        packed(py, &seconds.cells_from),
        packed(py, &seconds.examples_from),
        packed(py, &seconds.slots),
        packed(py, &seconds.slot_edges),
        packed(py, &cells.kind),
        packed(py, &cells.shape),
        packed(py, &cells.backend),
        packed(py, &cells.failed_backend),
        packed(py, &cells.result),
        packed(py, &cells.timers),
        packed(py, &cells.ops),
        packed(py, &cells.errors),
        packed(py, &cells.server_errors),
        packed(py, &cells.sum_ns),
        packed(py, &cells.squares_low),
        packed(py, &cells.squares_high),
        packed(py, &cells.peak_ns),
        packed(py, &cells.upstream_ns),
        packed(py, &cells.connect_ns),
        packed(py, &cells.queue_ns),
        packed(py, &cells.buckets_from),
        packed(py, &buckets),
        packed(py, &counts),
        packed(py, &shapes),
        packed(py, &etimes_ns),
    ];
    Ok((columns.into_iter().collect::<PyResult<_>>()?, names, Picks { examples, texts }))
}

/// A block's examples, which stay here until one is asked for.
#[pyclass(frozen)]
struct Picks {
    examples: Vec<Example>,
    texts: Vec<u8>,
}

#[pymethods]
impl Picks {
    fn __len__(&self) -> usize {
        self.examples.len()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, at: usize) -> PyResult<Bound<'py, PyTuple>> {
        let example = self.examples.get(at).ok_or_else(|| PyIndexError::new_err(at))?;
        let Example { epoch, nanoseconds, etime_ns, kind, outcome, shape, .. } = *example;
        let [line, request, client, user, backend] = example.texts(&self.texts);
        (epoch, nanoseconds, etime_ns, kind, outcome, shape, line, request, client, user, backend)
            .into_pyobject(py)
    }
}

#[pymodule]
fn _kernel(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Kernel>()?;
    module.add_function(wrap_pyfunction!(crate::python_rows::rows, module)?)?;
    module.add_class::<Sums>()
}
