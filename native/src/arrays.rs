//! Columns to and from Python's `array.array`.

use std::ops::Range;

use bytemuck::Pod;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyMemoryView, PySlice, PyType};

pub trait Item: Pod + Element {
    const TYPE_CODE: char;
}

macro_rules! items {
    ($($item:ty: $code:literal),*) => {
        $(impl Item for $item { const TYPE_CODE: char = $code; })*
    };
}
items!(u8: 'B', u16: 'H', i32: 'i', u32: 'I', i64: 'q', u64: 'Q', f64: 'd');

pub fn packed<'py, T: Item>(py: Python<'py>, column: &[T]) -> PyResult<Bound<'py, PyAny>> {
    static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let bytes = PyBytes::new(py, bytemuck::cast_slice(column));
    ARRAY.import(py, "array", "array")?.call1((T::TYPE_CODE, bytes))
}

/// A copy of part of an array.
pub fn unpacked<T: Item>(array: &Bound<PyAny>, part: Range<usize>) -> PyResult<Vec<T>> {
    if part.is_empty() {
        return Ok(Vec::new());
    }
    let slice = PySlice::new(array.py(), part.start as isize, part.end as isize, 1);
    let copy = PyBuffer::get(&PyMemoryView::from(array)?.get_item(slice)?)?.to_vec(array.py())?;
    if copy.len() < part.len() {
        return Err(PyValueError::new_err("a block's columns do not fit"));
    }
    Ok(copy)
}
