use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;
use thalweg::{Precision, TensorSpec};

use crate::arrays::{to_array, to_tensor};
use crate::training::call_back;
use crate::values::{Value, Variable, compute, dtype_named};
use crate::{exception, interrupt};

/// Key, tensor name, dtype, shape, and whether it is optional.
type Spec = (String, String, &'static str, Option<Vec<Option<usize>>>, bool);

/// Name, op, function, inputs and attributes.
type Found = (String, String, Option<String>, Vec<String>, BTreeMap<String, String>);

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Options(pub(crate) thalweg::Options);

#[pymethods]
impl Options {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the keywords of `load`")]
    fn new(
        threads: Option<usize>,
        precision: Option<&str>,
        tags: Option<Vec<String>>,
        checkpoint: Option<PathBuf>,
        allow_read: Vec<PathBuf>,
        allow_write: Vec<PathBuf>,
        deadline: Option<f64>,
        memory_cap: Option<usize>,
    ) -> PyResult<Options> {
        let deadline = deadline.map(Duration::try_from_secs_f64).transpose();
        let deadline = deadline.map_err(|cause| PyValueError::new_err(format!("the deadline: {cause}")))?;
        let options = thalweg::Options::new().threads(threads.unwrap_or(0)).cancel_when(interrupt::is_raised);
        let options = match precision {
            None => options,
            Some("f32") => options.precision(Precision::F32),
            Some("bf16") => options.precision(Precision::Bf16),
            Some(other) => return Err(PyValueError::new_err(format!("the precision is f32 or bf16, not {other:?}"))),
        };
        let options = tags.into_iter().fold(options, thalweg::Options::tags);
        let options = checkpoint.iter().fold(options, thalweg::Options::checkpoint);
        let options = allow_read.iter().fold(options, thalweg::Options::allow_read);
        let options = allow_write.iter().fold(options, thalweg::Options::allow_write);
        let options = deadline.into_iter().fold(options, thalweg::Options::deadline);
        Ok(Options(memory_cap.into_iter().fold(options, thalweg::Options::memory_cap)))
    }

    /// The format of the model at this path, the file that holds its graph, and its checkpoint's prefix.
    fn locate(&self, py: Python<'_>, path: PathBuf) -> PyResult<(String, PathBuf, Option<PathBuf>)> {
        let stored = py.detach(|| self.0.open(&path)).map_err(|error| exception(py, error))?;
        Ok(match &stored.unpacked {
            Some(folder) => ("Archive".into(), path, stored.checkpoint.filter(|prefix| !prefix.starts_with(folder))),
            None => (format!("{:?}", stored.format), stored.file, stored.checkpoint),
        })
    }
}

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Model {
    model: ManuallyDrop<thalweg::Model>,
    process: u32,
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, options: &Options) -> PyResult<Model> {
        thalweg::log_if_asked();
        let model = interrupt::detached(py, || thalweg::Model::load_with(path, &options.0));
        Ok(Model { model: ManuallyDrop::new(model.map_err(|error| exception(py, error))?), process: process::id() })
    }

    /// Each input is a key, a dtype and a shape. `body` gives a list of keys with values.
    #[staticmethod]
    fn trace(py: Python<'_>, inputs: Vec<(String, String, Vec<Option<usize>>)>, body: Py<PyAny>) -> PyResult<Model> {
        let inputs = inputs.iter().map(|(key, dtype, shape)| Ok((&**key, dtype_named(dtype)?, &shape[..])));
        let inputs = inputs.collect::<PyResult<Vec<_>>>()?;
        let named = |values: &[thalweg::Value]| {
            Ok(call_back::<Vec<(String, Value)>>(&body, values)?.into_iter().map(|(key, value)| (key, value.0)))
        };
        Ok(Model {
            model: ManuallyDrop::new(compute(py, || thalweg::Model::trace(&inputs, named))?),
            process: process::id(),
        })
    }

    fn variables(&self) -> Vec<Variable> {
        self.model.variables().iter().cloned().map(Variable).collect()
    }

    fn apply(&self, py: Python<'_>, key: &str, inputs: Vec<(String, Value)>) -> PyResult<Vec<(String, Value)>> {
        let outputs =
            compute(py, || self.model.apply(Some(key), inputs.iter().map(|(key, value)| (&**key, &value.0))))?;
        Ok(outputs.iter().map(|(key, value)| (key.into(), Value(value.clone()))).collect())
    }

    fn save(&self, py: Python<'_>, folder: PathBuf) -> PyResult<()> {
        interrupt::detached(py, || self.model.save(folder)).map_err(|error| exception(py, error))
    }

    fn signatures(&self) -> Vec<(&str, Vec<Spec>, Vec<Spec>)> {
        let specs = |specs: &[TensorSpec]| specs.iter().map(spec).collect();
        self.model
            .signatures()
            .iter()
            .map(|found| (found.key(), specs(found.inputs()), specs(found.outputs())))
            .collect()
    }

    fn find(&self, py: Python<'_>, conditions: &str) -> PyResult<Vec<Found>> {
        let nodes = self.model.find(conditions).map_err(|error| exception(py, error))?;
        Ok(nodes.into_iter().map(|node| (node.name, node.op, node.function, node.inputs, node.attrs)).collect())
    }

    fn view(&self, py: Python<'_>, title: &str) -> String {
        py.detach(|| thalweg_cli::view_of(&self.model, title))
    }

    fn signature_key(&self, py: Python<'_>, key: Option<&str>) -> PyResult<&str> {
        self.model.signature(key).map(|signature| signature.key()).map_err(|error| exception(py, error))
    }

    fn spec(&self, py: Python<'_>, name: &str) -> PyResult<Spec> {
        self.model.session().spec(name).map(|found| spec(&found)).map_err(|error| exception(py, error))
    }

    fn call<'py>(&self, key: &str, inputs: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
        let py = inputs.py();
        let signature = self.model.signature(Some(key)).map_err(|error| exception(py, error))?;
        let feed = |(name, value): (Bound<'py, PyAny>, Bound<'py, PyAny>)| {
            let input = signature.input(name.extract()?).map_err(|error| exception(py, error))?;
            Ok((input.key(), to_tensor(&value, input.dtype(), input.key())?))
        };
        let feeds = inputs.iter().map(feed).collect::<PyResult<Vec<_>>>()?;
        let outputs = interrupt::detached(py, || self.model.call(key, feeds.iter().cloned()));
        let arrays = PyDict::new(py);
        for (key, tensor) in outputs.map_err(|error| exception(py, error))?.iter() {
            arrays.set_item(key, to_array(py, tensor)?)?;
        }
        Ok(arrays)
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        feeds: Vec<(PyBackedStr, Bound<'py, PyAny>)>,
        fetches: Vec<PyBackedStr>,
        targets: Vec<PyBackedStr>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (session, mut tensors) = (self.model.session(), Vec::new());
        for (name, value) in &feeds {
            let dtype = session.spec(name).map_err(|error| exception(py, error))?.dtype();
            tensors.push((&**name, to_tensor(value, dtype, name)?));
        }
        let [fetches, targets] = [&fetches, &targets].map(|names| Vec::from_iter(names.iter().map(|name| &**name)));
        let outputs = interrupt::detached(py, || session.run(tensors.iter().cloned(), &fetches, &targets));
        outputs.map_err(|error| exception(py, error))?.iter().map(|tensor| to_array(py, tensor)).collect()
    }
}

impl Drop for Model {
    /// After a fork, the model's threads and its unpacked files are still the parent's.
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        if self.process == process::id() {
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::drop(&mut self.model) }
        }
    }
}

fn spec(spec: &TensorSpec) -> Spec {
    (spec.key().into(), spec.tensor_name().into(), spec.dtype().name(), spec.shape().map(Vec::from), spec.is_optional())
}
