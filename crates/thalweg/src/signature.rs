use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use thalweg_formats::proto::signature_def::Entry;
use thalweg_formats::proto::{SignatureDef, TensorInfo};
use thalweg_formats::saved_model::SavedModel;
use thalweg_formats::tflite::FIRST_SUBGRAPH;
use thalweg_formats::{PartialShape, dtype_of, tensor_of};
use thalweg_graph::{Graph, Port, Request};
use thalweg_tensor::error;

use crate::{DType, Error, Result, Tensor, guess};

pub(crate) const DEFAULT_KEY: &str = "serving_default";
const HUB_DEFAULT_KEY: &str = "default";
/// A message lists no more choices than this.
pub(crate) const MAX_LISTED: usize = 20;

/// An input or output: its key, its place in the graph, its dtype and what is known of its shape.
///
/// A sparse tensor `x` appears as its parts `x.dense_shape`, `x.indices` and `x.values`, and any other composite tensor
/// as `x.0`, `x.1` and so on. `Display` gives the type, as in `float32[?, 28, 28]`.
#[derive(Clone, Debug)]
pub struct TensorSpec {
    key: String,
    tensor_name: String,
    dtype: DType,
    shape: PartialShape,
    default: Option<Tensor>,
    graph_has_default: bool,
}

impl TensorSpec {
    /// What the graph alone says of a tensor.
    pub(crate) fn of_tensor(graph: &Graph, name: &str) -> Result<TensorSpec> {
        let port = graph.port(name)?;
        let operation = graph.operation(port.node)?;
        let dtypes = operation.output_dtypes().map_err(|error| operation.blame(error))?;
        let missing = || error!(OutOfRange, "there is no output {}: the node has {}", port.index, dtypes.len());
        Ok(TensorSpec {
            key: name.into(),
            tensor_name: format!("{}:{}", operation.node().name, port.index),
            dtype: *dtypes.get(port.index as usize).ok_or_else(|| operation.blame(missing()))?,
            shape: graph.declared_shape(port),
            default: None,
            graph_has_default: operation.op() == "PlaceholderWithDefault",
        })
    }

    /// The graph knows the dtype best, and the signature the shape.
    fn of_info(graph: &Graph, key: String, info: &TensorInfo) -> Result<TensorSpec> {
        let known = TensorSpec::of_tensor(graph, &info.name).or_else(|error| {
            let (tensor_name, dtype) = (info.name.clone(), dtype_of(info.dtype).map_err(|_| error)?);
            let shape = PartialShape::default();
            Ok::<_, Error>(TensorSpec {
                key: key.clone(),
                tensor_name,
                dtype,
                shape,
                default: None,
                graph_has_default: false,
            })
        })?;
        let shape = info.tensor_shape.as_option().map_or(known.shape, PartialShape::from);
        Ok(TensorSpec { key, shape, ..known })
    }

    /// The name that a signature call uses.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The name that a [`Session`](crate::Session) uses, as `node:index`.
    pub fn tensor_name(&self) -> &str {
        &self.tensor_name
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The sizes, with `None` for one that is left open, or `None` if even the rank is.
    pub fn shape(&self) -> Option<&[Option<usize>]> {
        self.shape.0.as_deref()
    }

    /// The value that the signature gives this input if a call does not.
    pub fn default_value(&self) -> Option<&Tensor> {
        self.default.as_ref()
    }

    /// Whether a call may leave this input out, as the signature or the graph has a default for it.
    pub fn is_optional(&self) -> bool {
        self.default.is_some() || self.graph_has_default
    }

    /// Fails unless the tensor has this dtype and a shape that fits.
    pub fn check(&self, tensor: &Tensor) -> Result<()> {
        let (key, dtype, shape) = (&self.key, tensor.dtype(), tensor.shape());
        let problem = match (dtype == self.dtype, self.shape.admits(shape)) {
            (true, true) => return Ok(()),
            (true, false) => error!("the input {key:?} must have the shape {}, not {shape:?}", self.shape),
            (false, _) => error!("the input {key:?} must be {}, not {dtype}", self.dtype),
        };
        Err(problem.note("wanted", self.to_string()).note("given", format!("{dtype}{shape:?}")))
    }
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dtype, self.shape)
    }
}

/// One way to call a model: named inputs and outputs, each sorted by key unless they are a TFLite file's first subgraph's.
#[derive(Clone, Debug)]
pub struct Signature {
    key: String,
    inputs: Vec<TensorSpec>,
    pub(crate) outputs: Arc<[TensorSpec]>,
    is_guessed: bool,
    is_first_subgraph: bool,
    /// Feeds every input. A signature that does not match its graph fails only when it is called.
    pub(crate) request: Result<Request>,
    /// For each input, the position of the first that names the same tensor: usually its own.
    pub(crate) feed_positions: Vec<usize>,
}

impl Signature {
    /// The model's signatures by key, or a guessed one if it has none.
    pub(crate) fn all_of(model: &SavedModel, graph: &Graph) -> Vec<Signature> {
        let mut all: Vec<_> = model.signatures().map(|(key, stored)| Signature::stored(graph, key, stored)).collect();
        all.sort_by(|a, b| a.key.cmp(&b.key));
        if let Some(first) = model.meta_graph.signature_def.iter().find(|entry| entry.key == FIRST_SUBGRAPH) {
            let (first, key) = (Signature::first_subgraph(graph, &first.value), &first.value.method_name);
            let place = all.binary_search_by(|stored| stored.key.cmp(key));
            all.insert(place.map_or_else(|place| place, |_| all.len()), first);
        }
        if all.is_empty() {
            let (inputs, outputs) = guess::inputs_and_outputs(graph);
            all.push(Signature { is_guessed: true, ..Signature::new(graph, DEFAULT_KEY, inputs, outputs) });
        }
        all
    }

    fn stored(graph: &Graph, key: &str, stored: &SignatureDef) -> Signature {
        let read = || {
            let mut inputs = specs(graph, &stored.inputs)?;
            for input in &mut inputs {
                let default = stored.defaults.iter().find(|default| default.key == input.key);
                input.default = default.map(|default| tensor_of(&default.value).map(Tensor)).transpose()?;
            }
            Ok(Signature::new(graph, key, inputs, specs(graph, &stored.outputs)?))
        };
        read().unwrap_or_else(|error: Error| Signature {
            request: Err(error.about(format_args!("the signature {key:?}"))),
            ..Signature::new(graph, key, Vec::new(), Vec::new())
        })
    }

    fn first_subgraph(graph: &Graph, stored: &SignatureDef) -> Signature {
        let [inputs, outputs] = [&stored.inputs, &stored.outputs].map(|entries| {
            entries
                .iter()
                .filter_map(|entry| TensorSpec::of_info(graph, entry.key.clone(), &entry.value).ok())
                .collect()
        });
        Signature { is_first_subgraph: true, ..Signature::in_order(graph, &stored.method_name, inputs, outputs) }
    }

    fn new(graph: &Graph, key: &str, mut inputs: Vec<TensorSpec>, mut outputs: Vec<TensorSpec>) -> Signature {
        inputs.sort_by(|a, b| a.key.cmp(&b.key));
        outputs.sort_by(|a, b| a.key.cmp(&b.key));
        Signature::in_order(graph, key, inputs, outputs)
    }

    fn in_order(graph: &Graph, key: &str, inputs: Vec<TensorSpec>, outputs: Vec<TensorSpec>) -> Signature {
        let ports = |specs: &[TensorSpec]| -> Result<Vec<Port>> {
            specs.iter().map(|spec| graph.port(&spec.tensor_name)).collect()
        };
        let request =
            ports(&inputs).and_then(|feeds| Ok(Request { feeds, fetches: ports(&outputs)?, targets: Vec::new() }));
        let mut firsts = HashMap::new();
        let positions = inputs.iter().enumerate().map(|(at, input)| *firsts.entry(&input.tensor_name).or_insert(at));
        let feed_positions = positions.collect();
        let (key, outputs) = (key.into(), outputs.into());
        Signature { key, inputs, outputs, is_guessed: false, is_first_subgraph: false, request, feed_positions }
    }

    /// The signature's name, such as `serving_default`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The inputs, sorted by key.
    pub fn inputs(&self) -> &[TensorSpec] {
        &self.inputs
    }

    /// The outputs, sorted by key.
    pub fn outputs(&self) -> &[TensorSpec] {
        &self.outputs
    }

    /// The input with this key. The error lists those that there are.
    pub fn input(&self, key: &str) -> Result<&TensorSpec> {
        Ok(&self.inputs[self.input_position(key)?])
    }

    /// The output with this key. The error lists those that there are.
    pub fn output(&self, key: &str) -> Result<&TensorSpec> {
        let missing = || error!("{self} has no output {key:?}").note("outputs", listing(&self.outputs));
        self.outputs.iter().find(|output| output.key == key).ok_or_else(missing)
    }

    /// Whether the model has no signatures, and these are only the likely inputs and outputs of its graph.
    pub fn is_guessed(&self) -> bool {
        self.is_guessed
    }

    pub(crate) fn input_position(&self, key: &str) -> Result<usize> {
        let missing = || error!("{self} has no input {key:?}").note("inputs", listing(&self.inputs));
        self.inputs.iter().position(|input| input.key == key).ok_or_else(missing)
    }
}

/// What messages call it: `the signature "serving_default"`, or `the graph` if it is guessed.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_guessed { f.write_str("the graph") } else { write!(f, "the signature {:?}", self.key) }
    }
}

/// All but a first subgraph that a stored signature stands for, which comes last.
pub(crate) fn listed(signatures: &[Signature]) -> &[Signature] {
    match signatures {
        [rest @ .., last] if last.is_first_subgraph && rest.iter().any(|stored| stored.key == last.key) => rest,
        all => all,
    }
}

/// The position of the signature with this key. Without one: a TFLite file's first subgraph, `serving_default`,
/// `default` or else the only signature.
pub(crate) fn select(signatures: &[Signature], key: Option<&str>) -> Result<usize> {
    if let Some(first) = signatures.iter().position(|signature| signature.is_first_subgraph && key.is_none()) {
        return Ok(first);
    }
    let has = |key| signatures.iter().any(|signature| signature.key == key);
    let wanted = key.unwrap_or(match signatures {
        [only] => &only.key,
        _ if has(HUB_DEFAULT_KEY) && !has(DEFAULT_KEY) => HUB_DEFAULT_KEY,
        _ => DEFAULT_KEY,
    });
    signatures.iter().position(|signature| signature.key == wanted).ok_or_else(|| {
        let keys = listed(signatures).iter().filter(|signature| !signature.is_guessed);
        let keys: Vec<_> = keys.map(|signature| signature.key.escape_debug().to_string()).collect();
        let choices = if keys.is_empty() { "none: it is a bare graph".into() } else { keys.join("\n") };
        error!(NotFound, "the model has no signature {wanted:?}").note("signatures", choices)
    })
}

/// Keys and types in two columns.
pub(crate) fn listing(specs: &[TensorSpec]) -> String {
    let keys: Vec<_> = specs.iter().take(MAX_LISTED).map(|spec| spec.key.escape_debug().to_string()).collect();
    let width = keys.iter().map(String::len).max().unwrap_or(0).min(60);
    let lines = keys.iter().zip(specs).map(|(key, spec)| format!("{key:width$}  {spec}"));
    let rest = (specs.len() > MAX_LISTED).then(|| format!("and {} more", specs.len() - MAX_LISTED));
    if specs.is_empty() { "none".into() } else { lines.chain(rest).collect::<Vec<_>>().join("\n") }
}

fn specs(graph: &Graph, entries: &[Entry]) -> Result<Vec<TensorSpec>> {
    let mut pending: Vec<_> = entries.iter().map(|entry| (entry.key.clone(), &*entry.value)).collect();
    let mut specs = Vec::new();
    while let Some((key, info)) = pending.pop() {
        if let Some(sparse) = info.coo_sparse.as_option() {
            let rank = PartialShape::from(&*info.tensor_shape).0.map(|sizes| sizes.len()).filter(|&rank| rank > 0);
            for (part, name, shape) in [
                ("dense_shape", &sparse.dense_shape_tensor_name, vec![rank]),
                ("indices", &sparse.indices_tensor_name, vec![None, rank]),
                ("values", &sparse.values_tensor_name, vec![None]),
            ] {
                let (key, shape) = (format!("{key}.{part}"), PartialShape(Some(shape)));
                specs.push(TensorSpec { key, shape, ..TensorSpec::of_tensor(graph, name)? });
            }
        } else if let Some(composite) = info.composite_tensor.as_option() {
            pending.extend(composite.components.iter().enumerate().map(|(at, part)| (format!("{key}.{at}"), part)));
        } else if !is_operation(graph, info) {
            specs.push(TensorSpec::of_info(graph, key, info)?);
        }
    }
    Ok(specs)
}

/// Training signatures list ops to run among their outputs. Those have no value, and are for a session's targets.
fn is_operation(graph: &Graph, info: &TensorInfo) -> bool {
    graph.find(&info.name).is_ok_and(|node| graph.node(node).op == "NoOp")
}
