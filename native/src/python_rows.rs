//! `rows` for Python.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyString;

use crate::arrays::numbers;
use crate::rows::{Part, append_row};

#[derive(FromPyObject)]
pub enum Given<'py> {
    Fixed(PyBackedStr),
    Numbers(Bound<'py, PyAny>, usize, PyBackedStr),
    Texts(Vec<PyBackedStr>),
}

#[pyfunction]
pub fn rows<'py>(
    py: Python<'py>,
    given: Vec<Given>,
    count: usize,
) -> PyResult<Vec<Bound<'py, PyString>>> {
    let mut parts = Vec::new();
    for each in &given {
        parts.push(match each {
            Given::Fixed(text) => Part::Fixed(text),
            Given::Numbers(values, width, unknown) if values.len()? == count => {
                Part::Numbers { values: numbers(values)?, width: *width, unknown }
            }
            Given::Texts(texts) if texts.len() == count => {
                Part::Texts(texts.iter().map(|text| &**text).collect())
            }
            _ => return Err(PyValueError::new_err("a column is too short")),
        });
    }
    let mut line = Vec::new();
    let text = |row| {
        line.clear();
        append_row(&parts, row, &mut line);
        PyString::from_bytes(py, &line)
    };
    (0..count).map(text).collect()
}
