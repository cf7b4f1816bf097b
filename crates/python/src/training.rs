//! Tapes, traces and optimizers, which call back into Python.

use std::sync::Arc;

use pyo3::prelude::*;

use crate::interrupt;
use crate::values::{Operand, Value, Variable, compute, unwrapped, wrapped};

/// Calls a function on a list of values. What it raises is raised again once the error has come back out.
pub(crate) fn call_back<T>(function: &Py<PyAny>, values: &[thalweg::Value]) -> thalweg::Result<T>
where
    T: for<'a, 'py> FromPyObject<'a, 'py, Error: Into<PyErr>>,
{
    Python::attach(|py| function.bind(py).call1((wrapped(values.to_vec()),))?.extract().map_err(Into::into))
        .map_err(interrupt::deferred)
}

fn values_from(function: &Py<PyAny>, values: &[thalweg::Value]) -> thalweg::Result<Vec<thalweg::Value>> {
    call_back(function, values).map(unwrapped)
}

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Tape(thalweg::Tape);

#[pymethods]
impl Tape {
    #[new]
    fn new() -> Tape {
        Tape(thalweg::Tape::new())
    }

    fn watch(&self, py: Python<'_>, value: Value) -> PyResult<()> {
        compute(py, || self.0.watch(&value.0))
    }

    fn stop(&self) {
        self.0.stop();
    }

    fn gradient(&self, py: Python<'_>, target: Value, sources: Vec<Operand>) -> PyResult<Vec<Option<Value>>> {
        let gradients = compute(py, || self.0.gradient(&target.0, sources))?;
        Ok(gradients.into_iter().map(|gradient| gradient.map(Value)).collect())
    }
}

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Traces(thalweg::Traces<Arc<Py<PyAny>>>);

#[pymethods]
impl Traces {
    #[new]
    fn new() -> Traces {
        Traces(thalweg::Traces::default())
    }

    /// `body` gives a list of values, and a note that comes back with the results of each call.
    fn call(&self, py: Python<'_>, inputs: Vec<Value>, body: Py<PyAny>) -> PyResult<(Vec<Value>, Py<PyAny>)> {
        let noted = |inputs: &[thalweg::Value]| {
            call_back(&body, inputs).map(|(results, note): (_, Py<PyAny>)| (unwrapped(results), Arc::new(note)))
        };
        let (results, note) = compute(py, || self.0.call(&unwrapped(inputs), &noted))?;
        Ok((wrapped(results), note.clone_ref(py)))
    }
}

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Optimizer(thalweg::Optimizer);

#[pymethods]
impl Optimizer {
    #[staticmethod]
    fn sgd(learning_rate: f64, momentum: f64) -> Optimizer {
        Optimizer(thalweg::Optimizer::sgd(learning_rate, momentum))
    }

    #[staticmethod]
    fn adam(learning_rate: f64, beta_1: f64, beta_2: f64, epsilon: f64) -> Optimizer {
        Optimizer(thalweg::Optimizer::adam_with(learning_rate, beta_1, beta_2, epsilon))
    }

    fn learning_rate(&self) -> Variable {
        Variable(self.0.learning_rate().clone())
    }

    fn apply(&self, py: Python<'_>, pairs: Vec<(Option<Value>, Variable)>) -> PyResult<()> {
        let pairs = pairs.iter().map(|(gradient, variable)| (gradient.clone().map(|it| it.0), &variable.0));
        compute(py, || self.0.apply(pairs))
    }
}

#[pyfunction]
pub(crate) fn cond(py: Python<'_>, condition: Operand, then: Py<PyAny>, otherwise: Py<PyAny>) -> PyResult<Vec<Value>> {
    compute(py, || thalweg::cond(condition, || values_from(&then, &[]), || values_from(&otherwise, &[]))).map(wrapped)
}

#[pyfunction]
pub(crate) fn while_loop(
    py: Python<'_>,
    initial: Vec<Value>,
    test: Py<PyAny>,
    body: Py<PyAny>,
) -> PyResult<Vec<Value>> {
    let condition = |values: &[thalweg::Value]| call_back(&test, values).map(|verdict: Value| verdict.0);
    compute(py, || thalweg::while_loop(unwrapped(initial), condition, |values| values_from(&body, values))).map(wrapped)
}

#[pyfunction]
pub(crate) fn custom_gradient(
    py: Python<'_>,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
    backward: Py<PyAny>,
) -> PyResult<Vec<Value>> {
    let backward = move |seeds: &[thalweg::Value]| values_from(&backward, seeds);
    compute(py, || thalweg::custom_gradient(&unwrapped(inputs), &unwrapped(outputs), backward)).map(wrapped)
}
