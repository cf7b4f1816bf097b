//! `thalweg._native`: loading, running and training. All that is not on the path of a call is written in Python.

mod arrays;
mod interrupt;
mod model;
mod training;
mod values;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::model::{Model, Options};
    #[pymodule_export]
    use crate::training::{Optimizer, Tape, Traces, cond, custom_gradient, while_loop};
    #[pymodule_export]
    use crate::values::{Numbers, Value, Variable, call_op, configure, describe_op, is_observed, value_of};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(words: Vec<OsString>) -> u8 {
        thalweg_cli::main(words)
    }

    #[pyfunction]
    fn parse_size(text: &str) -> PyResult<usize> {
        thalweg_cli::parse_size(text).map_err(pyo3::exceptions::PyValueError::new_err)
    }
}

/// The exception of `thalweg.errors` for this status, or the one that a signal's handler or a callback raised.
fn exception(py: Python<'_>, error: thalweg::Error) -> PyErr {
    interrupt::take_raised().unwrap_or_else(|| {
        let arguments = (error.code() as i32, error.to_string(), Vec::from_iter(error.nodes()));
        let made = py.import("thalweg.errors").and_then(|errors| errors.call_method1("_of_code", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}
