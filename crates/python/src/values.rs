//! Values, variables and ops.

use std::sync::Once;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use thalweg::DType;
use thalweg::ops::{Attr, Op};
use thalweg_graph::{attr, op_definition};

use crate::arrays::{to_array, to_tensor};
use crate::model::Options;
use crate::{exception, interrupt};

static CONFIGURED: Once = Once::new();

/// Does some work on values without the interpreter's lock. Unless told otherwise, Ctrl-C ends it.
pub(crate) fn compute<T: Send>(py: Python<'_>, work: impl FnOnce() -> thalweg::Result<T> + Send) -> PyResult<T> {
    CONFIGURED.call_once(|| {
        thalweg::log_if_asked();
        let _ = thalweg::configure(&thalweg::Options::new().cancel_when(interrupt::is_raised));
    });
    interrupt::detached(py, work).map_err(|error| exception(py, error))
}

#[pyfunction]
pub(crate) fn configure(py: Python<'_>, options: &Options) -> PyResult<()> {
    CONFIGURED.call_once(thalweg::log_if_asked);
    compute(py, || thalweg::configure(&options.0))
}

#[pyfunction]
pub(crate) fn is_observed() -> bool {
    thalweg::is_observed()
}

pub(crate) fn dtype_named(name: &str) -> PyResult<DType> {
    let found = DType::ALL.iter().find(|dtype| dtype.name() == name);
    found.copied().ok_or_else(|| PyValueError::new_err(format!("{name:?} is not a dtype")))
}

/// A copy, as a tape or a variable may keep it.
fn copied(array: &Bound<'_, PyAny>, dtype: &str) -> PyResult<thalweg::Tensor> {
    Ok(thalweg_tensor::Tensor::from(to_tensor(array, dtype_named(dtype)?, "value")?).kept().into())
}

#[pyclass(frozen, from_py_object, module = "thalweg._native")]
#[derive(Clone)]
pub(crate) struct Value(pub(crate) thalweg::Value);

#[pymethods]
impl Value {
    #[new]
    fn new(array: &Bound<'_, PyAny>, dtype: &str) -> PyResult<Value> {
        Ok(Value(copied(array, dtype)?.into()))
    }

    fn dtype(&self, py: Python<'_>) -> PyResult<&'static str> {
        self.0.dtype().map(DType::name).map_err(|error| exception(py, error))
    }

    fn shape(&self, py: Python<'_>) -> PyResult<Vec<usize>> {
        compute(py, || self.0.shape())
    }

    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_array(py, &compute(py, || self.0.tensor())?)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

pub(crate) fn wrapped(values: impl IntoIterator<Item = thalweg::Value>) -> Vec<Value> {
    values.into_iter().map(Value).collect()
}

pub(crate) fn unwrapped(values: Vec<Value>) -> Vec<thalweg::Value> {
    values.into_iter().map(|value| value.0).collect()
}

#[pyclass(frozen, from_py_object, module = "thalweg._native")]
#[derive(Clone)]
pub(crate) struct Variable(pub(crate) thalweg::Variable);

#[pymethods]
impl Variable {
    #[new]
    fn new(py: Python<'_>, name: &str, initial: Value) -> PyResult<Variable> {
        Ok(Variable(thalweg::Variable::new(name, compute(py, || initial.0.tensor())?)))
    }

    /// Its name, its dtype, and whether it is trainable.
    fn declaration(&self) -> (&str, &'static str, bool) {
        (self.0.name(), self.0.dtype().name(), self.0.is_trainable())
    }

    /// Its elements as they are now, even in a trace.
    fn current(&self, py: Python<'_>) -> PyResult<Value> {
        compute(py, || Ok(Value(self.0.tensor()?.into())))
    }

    fn assign(&self, py: Python<'_>, value: Operand, adds: bool) -> PyResult<()> {
        compute(py, || if adds { self.0.assign_add(value) } else { self.0.assign(value) })
    }
}

/// Python's own numbers, which take the dtype that an op needs.
#[pyclass(frozen, from_py_object, module = "thalweg._native")]
#[derive(Clone)]
pub(crate) struct Numbers(thalweg::Operand);

#[pymethods]
impl Numbers {
    #[new]
    fn new(array: &Bound<'_, PyAny>, dtype: &str, by_default: &str) -> PyResult<Numbers> {
        Ok(Numbers(thalweg::Operand::numbers(copied(array, dtype)?, dtype_named(by_default)?)))
    }
}

#[derive(FromPyObject)]
pub(crate) enum Operand {
    Value(Value),
    Variable(Variable),
    Numbers(Numbers),
}

impl From<Operand> for thalweg::Operand {
    fn from(operand: Operand) -> thalweg::Operand {
        match operand {
            Operand::Value(value) => value.0.into(),
            Operand::Variable(variable) => variable.0.into(),
            Operand::Numbers(numbers) => numbers.0,
        }
    }
}

#[pyfunction]
pub(crate) fn value_of(py: Python<'_>, operand: Operand) -> PyResult<Value> {
    compute(py, || {
        let value = thalweg::Operand::from(operand).value();
        value.dtype().map(|_| Value(value))
    })
}

/// Each argument's name, and the attribute that gives its length if it is a list.
type Arguments = Vec<(String, String)>;

/// An op's inputs, its outputs, and the name and kind of each attribute.
#[pyfunction]
pub(crate) fn describe_op(name: &str) -> PyResult<(Arguments, Arguments, Arguments)> {
    let op = op_definition(name).ok_or_else(|| PyValueError::new_err(format!("there is no op {name:?}")))?;
    let [inputs, outputs] = [&op.input_arg, &op.output_arg].map(|args| {
        args.iter().map(|arg| (arg.name.clone(), format!("{}{}", arg.number_attr, arg.type_list_attr))).collect()
    });
    Ok((inputs, outputs, op.attr.iter().map(|attr| (attr.name.clone(), attr.r#type.clone())).collect()))
}

/// Each attribute is a name, a kind and a list of values, which has one unless the kind is a list.
#[pyfunction]
pub(crate) fn call_op(
    py: Python<'_>,
    name: &str,
    arguments: Vec<Vec<Operand>>,
    attrs: Vec<(PyBackedStr, PyBackedStr, Bound<'_, PyAny>)>,
) -> PyResult<Vec<Value>> {
    fn set<T: Attr + Copy>(op: Op, name: &str, is_list: bool, values: &[T]) -> Op
    where
        for<'a> &'a [T]: Attr,
    {
        match values {
            &[only] if !is_list => op.attr(name, only),
            all => op.attr(name, all),
        }
    }

    let mut op = arguments.into_iter().fold(Op::new(name), Op::inputs);
    for (name, kind, values) in &attrs {
        let about = |cause| PyTypeError::new_err(format!("the attribute {:?} must be {kind}: {cause}", &**name));
        let (element, is_list) = attr::declared_kind(kind);
        op = match element {
            "int" => set(op, name, is_list, &values.extract::<Vec<i64>>().map_err(about)?),
            "float" => set(op, name, is_list, &values.extract::<Vec<f32>>().map_err(about)?),
            "bool" => set(op, name, is_list, &values.extract::<Vec<bool>>().map_err(about)?),
            "shape" => {
                let shapes: Vec<Option<Vec<Option<usize>>>> = values.extract().map_err(about)?;
                set(op, name, is_list, &Vec::from_iter(shapes.iter().map(Option::as_deref)))
            }
            _ => {
                let texts: Vec<String> = values.extract().map_err(about)?;
                let texts = texts.iter().map(String::as_str);
                match element {
                    "type" => set(op, name, is_list, &texts.map(dtype_named).collect::<PyResult<Vec<_>>>()?),
                    _ => set(op, name, is_list, &Vec::from_iter(texts)),
                }
            }
        };
    }
    compute(py, || op.call()).map(wrapped)
}
