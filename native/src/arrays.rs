//! Columns to and from Python's `array.array`.

use std::ops::Range;

use bytemuck::Pod;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::PyValueError;
use pyo3::ffi::{PyBUF_READ, PyMemoryView_FromMemory};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyMemoryView, PySlice, PyType};

pub trait Item: Pod + Element {
    const TYPE_CODE: char;
}

macro_rules! items {
    ($($item:ty: $code:literal),*) => {
        $(impl Item for $item { const TYPE_CODE: char = $code; })*
    };
}
items!(u8: 'B', u16: 'H', i32: 'i', u32: 'I', i64: 'q', u64: 'Q', f32: 'f', f64: 'd');

pub fn packed<'py, T: Item>(py: Python<'py>, column: &[T]) -> PyResult<Bound<'py, PyAny>> {
    static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let bytes: &[u8] = bytemuck::cast_slice(column);
    let array = ARRAY.import(py, "array", "array")?.call1((T::TYPE_CODE,))?;
    // Going through `bytes` would copy each block a second time.
    // SAFETY: the view is read-only, `frombytes` keeps no reference to it, and it is dropped
    // before `column` can be.
    #[allow(unsafe_code)]
    let view = unsafe {
        let (start, length) = (bytes.as_ptr().cast_mut().cast(), bytes.len() as isize);
        Bound::from_owned_ptr_or_err(py, PyMemoryView_FromMemory(start, length, PyBUF_READ))?
    };
    array.call_method1(intern!(py, "frombytes"), (view,))?;
    Ok(array)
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

/// A copy of an array of floats or of counts.
pub fn numbers(array: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    let all = 0..array.len()?;
    if array.getattr(intern!(array.py(), "typecode"))?.eq(f64::TYPE_CODE)? {
        return unpacked(array, all);
    }
    Ok(unpacked::<u64>(array, all)?.into_iter().map(|count| count as f64).collect())
}
