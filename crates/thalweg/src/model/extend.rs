//! Models and signatures that no file held: a traced function, and the gradient of a signature.

use std::path::Path;
use std::sync::Arc;

use thalweg_formats::proto::meta_graph_def::SignatureEntry;
use thalweg_formats::proto::signature_def::Entry;
use thalweg_formats::proto::{MetaGraphDef, SavedObjectGraph, SignatureDef, TensorInfo};
use thalweg_formats::saved_model::{Format, SavedModel};
use thalweg_grad::{Gradient, Question, bind_saved_gradients, differentiate};
use thalweg_graph::{Draft, Graph, PartialShape, Port, attr, unique_name};
use thalweg_runtime::inference::Inference;
use thalweg_tensor::{bail, error, require};

use crate::signature::DEFAULT_KEY;
use crate::values::frames::{self, Parameter};
use crate::{DType, Model, Result, Signature, TensorSpec, Value, guarded};

const PREDICT: &str = "tensorflow/serving/predict";

impl Model {
    /// A model whose one signature, `serving_default`, does what `body` does. It can be called and [saved](Model::save).
    ///
    /// Each input is a key, a dtype and a shape with `None` for an open size. `body` is traced once, and gives the outputs
    /// by key. The model shares the variables that it reads, and runs with the options of [`configure`](crate::configure).
    ///
    /// ```
    /// use thalweg::{DType, Model, Tensor, Variable};
    ///
    /// let scale = Variable::new("scale", Tensor::scalar(2.0f32));
    /// let model = Model::trace(&[("x", DType::F32, &[None])], |x| Ok([("y", &x[0] * &scale)]))?;
    /// scale.assign(3)?;
    /// assert_eq!(model.run([("x", Tensor::new(&[1], [5.0f32])?)])?.get("y")?.values::<f32>()?, [15.0]);
    /// # Ok::<(), thalweg::Error>(())
    /// ```
    pub fn trace<Named: IntoIterator<Item = (impl Into<String>, Value)>>(
        inputs: &[(&str, DType, &[Option<usize>])],
        body: impl FnOnce(&[Value]) -> Result<Named>,
    ) -> Result<Model> {
        require!(!frames::is_tracing(), FailedPrecondition, "a model cannot be made within a traced function");
        let shape = |sizes: &[Option<usize>]| PartialShape(Some(sizes.into()));
        let parameters: Vec<_> = inputs
            .iter()
            .map(|&(name, dtype, sizes)| Parameter { name, dtype, shape: shape(sizes), like: None })
            .collect();
        let (tracing, keys): (_, Vec<String>) = frames::trace(&parameters, |inputs| {
            Ok(body(inputs)?.into_iter().map(|(key, value)| (value, key.into())).unzip())
        })?;
        guarded(|| Model::of_trace(tracing, &Vec::from_iter(inputs.iter().map(|input| input.0.to_owned())), &keys))
    }

    fn of_trace(mut tracing: frames::Tracing, input_keys: &[String], output_keys: &[String]) -> Result<Model> {
        let mut handles = Vec::new();
        for (datum, port) in &tracing.captures {
            let not_variable = |_| error!(Unimplemented, "a traced model can keep no state or list but its variables");
            let value = datum.tensor()?.object::<thalweg_ops::Variable>().map_err(not_variable)?.read()?;
            let node = tracing.trace.graph.node_mut(port.node);
            let (shape, name) = (attr::entry("shape", PartialShape::known(value.shape())), node.name.clone());
            node.attr = vec![attr::entry("dtype", value.dtype()), shape, attr::entry("shared_name", &*name)];
            node.op = "VarHandleOp".into();
            handles.push((name, datum.tensor()?.clone()));
        }
        for (result, key) in tracing.results.iter_mut().zip(output_keys) {
            let output = Draft::new("Identity", &tracing.trace.free_name(key, "output")).input(*result);
            let output = tracing.trace.last_effect().into_iter().fold(output, Draft::after);
            *result = tracing.trace.graph.add(output)?.output(0);
        }
        let (graph, mut inference) = (tracing.trace.graph, Inference::default());
        let mut entries = |keys: &[String], ports: &[Port]| {
            let repeated = keys.iter().enumerate().find(|&(at, key)| keys[..at].contains(key));
            require!(repeated.is_none(), "the key {:?} is given twice", repeated.map_or("", |(_, key)| key));
            keys.iter().zip(ports).map(|(key, &port)| described(&graph, &mut inference, key, port)).collect()
        };
        let signature = predicting(entries(input_keys, &tracing.parameters)?, entries(output_keys, &tracing.results)?);
        let meta_graph = MetaGraphDef { signature_def: vec![keyed(DEFAULT_KEY, signature)], ..Default::default() };
        let options = frames::options();
        let session = thalweg_runtime::Session::new(Arc::new(graph.into()), &options.runtime)?;
        handles.into_iter().for_each(|(name, handle)| session.resources().share(&name, handle));
        Ok(Model::new(
            session,
            SavedModel::of_graph(meta_graph, Path::new(""), Path::new(""), Format::GraphDef),
            options,
        ))
    }

    /// Adds a signature that takes the inputs of another, and gives the gradient of the sum of one tensor by each of some
    /// others, under their keys. For Thalweg's own front ends, and no part of the stable API.
    #[doc(hidden)]
    pub fn add_gradient(&mut self, key: &str, base: Option<&str>, of: &TensorSpec, by: &[TensorSpec]) -> Result<()> {
        let (base, mut signatures) = (self.signature(base)?.key(), self.signature_definitions());
        require!(signatures.iter().all(|entry| entry.key != key), AlreadyExists, "the model has a signature {key:?}");
        let base = signatures.iter().find(|entry| entry.key == base).map(|entry| (*entry.value).clone());
        let mut graph = self.session.0.graph().read().clone();
        let outputs = guarded(|| {
            bind_saved_gradients(graph.library_mut(), &SavedObjectGraph::of(&self.stored.meta_graph)?)?;
            gradient_outputs(&mut graph, of, by)
        })?;
        let added = SignatureDef { outputs, method_name: PREDICT.into(), ..base.unwrap_or_default() };
        signatures.push(keyed(key, added));
        self.stored.meta_graph.signature_def = signatures;
        self.signatures = Signature::all_of(&self.stored, &graph);
        *self.session.0.graph().write() = graph;
        self.is_extended = true;
        Ok(())
    }

    /// As they would be stored, a guessed one too.
    pub(super) fn signature_definitions(&self) -> Vec<SignatureEntry> {
        let entry = |spec: &TensorSpec| entry(spec.key(), spec.tensor_name(), spec.dtype(), shape_of(spec));
        let guessed = self.signatures.iter().filter(|signature| signature.is_guessed()).map(|signature| {
            let [inputs, outputs] =
                [signature.inputs(), signature.outputs()].map(|all| all.iter().map(entry).collect());
            keyed(signature.key(), predicting(inputs, outputs))
        });
        self.stored.meta_graph.signature_def.iter().cloned().chain(guessed).collect()
    }
}

fn gradient_outputs(graph: &mut Graph, of: &TensorSpec, by: &[TensorSpec]) -> Result<Vec<Entry>> {
    let sources = by.iter().map(|spec| graph.port(spec.tensor_name())).collect::<Result<Vec<_>>>()?;
    let prefix =
        &unique_name("gradients", |prefix| graph.nodes().any(|node| node.name.split('/').next() == Some(prefix)));
    let question =
        Question { of: &[graph.port(of.tensor_name())?], seeds: None, by: &sources, prefix, keeps_sparse: false };
    let output = |(answer, spec): (_, &TensorSpec), graph: &Graph| {
        let Some(Gradient::Dense(port)) = answer else {
            bail!("{:?} has no gradient by {:?}: only integers or a stopped gradient lie between", of.key(), spec.key())
        };
        let shape = if spec.dtype() == DType::Resource { PartialShape::default() } else { shape_of(spec) };
        Ok(entry(spec.key(), &tensor_name(graph, port), graph.output_type(port)?.0, shape))
    };
    differentiate(graph, &question)?.into_iter().zip(by).map(|pair| output(pair, graph)).collect()
}

fn shape_of(spec: &TensorSpec) -> PartialShape {
    PartialShape(spec.shape().map(Vec::from))
}

fn tensor_name(graph: &Graph, port: Port) -> String {
    format!("{}:{}", graph.node(port.node).name, port.index)
}

fn described(graph: &Graph, inference: &mut Inference, key: &str, port: Port) -> Result<Entry> {
    let shape = inference.fact(graph, port).map(|fact| fact.shape.clone()).unwrap_or_default();
    Ok(entry(key, &tensor_name(graph, port), graph.output_type(port)?.0, shape))
}

fn entry(key: &str, name: &str, dtype: DType, shape: PartialShape) -> Entry {
    let (dtype, tensor_shape) = (dtype.code().into(), attr::shape_proto(&shape).into());
    let info = TensorInfo { name: name.into(), dtype, tensor_shape, ..TensorInfo::default() };
    Entry { key: key.into(), value: info.into(), ..Entry::default() }
}

fn predicting(inputs: Vec<Entry>, outputs: Vec<Entry>) -> SignatureDef {
    SignatureDef { inputs, outputs, method_name: PREDICT.into(), ..SignatureDef::default() }
}

fn keyed(key: &str, signature: SignatureDef) -> SignatureEntry {
    SignatureEntry { key: key.into(), value: signature.into(), ..SignatureEntry::default() }
}
