//! Calling a model on values, so that a tape or a trace sees its ops.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_formats::proto::attr_value::Value as Attr;
use thalweg_formats::proto::{AttrEntry, GraphDef, NodeDef, SavedObjectGraph};
use thalweg_graph::{
    Calls, Draft, FlatGraph, FunctionRef, Graph, Library, Port, Request, Restructuring, flatten_with, unique_name,
};
use thalweg_tensor::require;

use super::Feed;
use crate::values::replay::Replay;
use crate::values::{Datum, frames, serial};
use crate::{DType, Model, Operand, Outputs, Result, Tensor, TensorSpec, Value, guarded};

/// The model's graph, with its state as further inputs.
pub(super) struct Lifted {
    graph: Graph,
    /// Each handle, which for a table is fetched from the model when it is needed.
    handles: Vec<(Port, Option<Datum>)>,
    flattened: Mutex<FxHashMap<Request, Arc<Flattened>>>,
}

struct Flattened {
    graph: FlatGraph,
    library: Arc<Library>,
}

impl Model {
    /// As [`Model::call`], on [`Value`]s, and without a key for the default signature.
    ///
    /// A [`Tape`](crate::Tape) gives the gradients by the inputs and by the model's [variables](Model::variables), and a
    /// traced [`Function`](crate::Function) takes the model's ops in among its own. They then run under the options of
    /// [`configure`](crate::configure), and not under the model's.
    ///
    /// ```
    /// use thalweg::{Model, Tape, Tensor, Value, ops};
    ///
    /// # std::env::set_current_dir("../..")?;
    /// let model = Model::load("examples/spirals")?;
    /// let (point, tape) = (Value::from(Tensor::new(&[1, 2], [0.0f32, 0.3])?), Tape::new());
    /// tape.watch(&point)?;
    /// let outputs = model.apply(None, [("points", &point)])?;
    /// let first_arm = ops::gather_v2(outputs.get("probabilities")?, 0, 1);
    /// assert_eq!(tape.gradient(&first_arm, [&point])?[0].as_ref().unwrap().shape()?, [1, 2]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn apply<'a>(
        &self,
        signature: Option<&str>,
        inputs: impl IntoIterator<Item = (&'a str, impl Into<Operand>)>,
    ) -> Result<Outputs<Value>> {
        let signature = self.signature(signature)?;
        let datum = |(key, operand): (&'a str, Operand)| {
            let datum = operand.datum(Some(signature.input(key)?.dtype()));
            Ok((key, datum.map_err(|error| error.about(format_args!("the input {key:?}")))?))
        };
        let inputs = inputs.into_iter().map(|(key, input)| datum((key, input.into()))).collect::<Result<Vec<_>>>()?;
        let (request, feeds) = super::arranged(signature, inputs)?;
        let results = if frames::is_observed() {
            guarded(|| self.replay(&request, &feeds))?
        } else {
            let feeds = feeds.iter().map(|feed| feed.tensor().cloned().map(Tensor)).collect::<Result<Vec<_>>>()?;
            self.session.run_request(&request, feeds.into_iter())?.into_iter().map(Datum::of_default).collect()
        };
        Ok(Outputs { specs: signature.outputs.clone(), tensors: Value::all_of(results) })
    }

    fn replay(&self, request: &Request, feeds: &[Datum]) -> Result<Vec<Datum>> {
        let lifted = self.lifted.get_or_init(|| self.lift()).as_ref().map_err(Clone::clone)?;
        let flat = lifted.flattened(request)?;
        let feed = |position: usize| match position.checked_sub(feeds.len()).map(|at| &lifted.handles[at]) {
            None => Ok(feeds[position].clone()),
            Some((_, Some(handle))) => Ok(handle.clone()),
            Some(&(port, None)) => {
                let fetch = Request { fetches: vec![port], ..Request::default() };
                Ok(Datum::of(self.session.0.run(&fetch, [].into_iter())?.remove(0)))
            }
        };
        let _enforcement = frames::runtime()?.session().allowance().enforce();
        Replay::new(&flat.library, FxHashMap::default()).run(&flat.graph, &feed)
    }

    /// Its nodes keep their positions, so that the signatures' requests still hold.
    fn lift(&self) -> Result<Lifted> {
        let mut graph = self.session.0.graph().read().clone();
        thalweg_grad::bind_saved_gradients(graph.library_mut(), &SavedObjectGraph::of(&self.stored.meta_graph)?)?;
        let mut graph = Graph::new(with_unique_functions(graph.definition()))?;
        let (variables, mut handles) = (&self.found_variables().by_node, Vec::new());
        for id in graph.ids() {
            let (op, variable) = (graph.node(id).op.clone(), variables.get(&id));
            let is_handle = graph.output_type(id.output(0)).is_ok_and(|(dtype, _)| dtype == DType::Resource);
            if let Some(variable) = variable.filter(|_| !is_handle) {
                // A reference becomes a read, which serves every op that does not assign to it.
                let name = unique_name(&format!("handle_{}", id.0), |name| graph.find(name).is_ok());
                let handle = graph.add(Draft::new("Placeholder", &name).attr("dtype", DType::Resource))?;
                handles.push((handle.output(0), Some(variable.handle().clone())));
                let node = graph.node_mut(id);
                (node.op, node.input) = ("ReadVariableOp".into(), vec![name]);
                node.attr.retain(|attr| attr.key == "dtype");
            } else if is_handle && (variable.is_some() || op.contains("Table")) {
                handles.push((id.output(0), variable.map(|variable| variable.handle().clone())));
            }
        }
        Ok(Lifted { graph, handles, flattened: Mutex::default() })
    }
}

impl Lifted {
    fn flattened(&self, request: &Request) -> Result<Arc<Flattened>> {
        if let Some(found) = self.flattened.lock().get(request) {
            return Ok(found.clone());
        }
        let feeds: Vec<_> = request.feeds.iter().copied().chain(self.handles.iter().map(|handle| handle.0)).collect();
        let (mut graph, prefix) = (self.graph.clone(), &format!("flow_{}", serial()));
        let roots: Vec<_> = request.fetches.iter().map(|port| port.node).collect();
        graph.restructure(&Restructuring { roots: &roots, feeds: &feeds, keeps_outer_branches: false, prefix })?;
        let flat = flatten_with(&graph, &Request { feeds, ..request.clone() }, Calls::Differentiably)?;
        for operation in flat.nodes.iter().filter_map(|node| node.operation()) {
            let takes_reference = operation.definition().input_arg.iter().any(|arg| arg.is_ref);
            let name = operation.name();
            require!(
                !takes_reference,
                Unimplemented,
                "{name:?} takes a reference, which only a model's own call can give it"
            );
        }
        let flat = Flattened { graph: flat, library: graph.library().clone() };
        Ok(self.flattened.lock().entry(request.clone()).or_insert(flat.into()).clone())
    }
}

impl Feed for Datum {
    fn check(&self, spec: &TensorSpec) -> Result<()> {
        if let Ok(tensor) = self.tensor() {
            return spec.check(&Tensor(tensor.clone()));
        }
        require!(self.dtype == spec.dtype(), "the input {:?} must be {}, not {}", spec.key(), spec.dtype(), self.dtype);
        Ok(())
    }

    fn is_same_as(&self, other: &Datum) -> bool {
        self.id == other.id
    }

    fn of_default(tensor: Tensor) -> Datum {
        Datum::of(tensor.0)
    }
}

/// Two models may give one name to different functions, and meet in one trace.
fn with_unique_functions(mut graph: GraphDef) -> GraphDef {
    struct Renaming(FxHashSet<String>, String);
    impl Renaming {
        fn name(&self, name: &mut String) {
            if self.0.contains(name) {
                name.push_str(&self.1);
            }
        }

        fn function(&self, function: &mut FunctionRef) {
            self.name(&mut function.name);
            self.attrs(&mut function.attr);
        }

        fn attrs(&self, attrs: &mut [AttrEntry]) {
            for value in attrs.iter_mut().filter_map(|attr| attr.value.as_option_mut()?.value.as_mut()) {
                match value {
                    Attr::Func(function) => self.function(function),
                    Attr::List(list) => list.func.iter_mut().for_each(|function| self.function(function)),
                    _ => {}
                }
            }
        }

        fn node(&self, node: &mut NodeDef) {
            self.name(&mut node.op);
            self.attrs(&mut node.attr);
        }
    }

    let library = graph.library.get_or_insert_default();
    let names = library.function.iter().map(|function| function.signature.name.clone()).collect();
    let renaming = Renaming(names, format!("_of_{}", serial()));
    for function in &mut library.function {
        renaming.name(&mut function.signature.get_or_insert_default().name);
        function.node_def.iter_mut().for_each(|node| renaming.node(node));
    }
    for gradient in &mut library.gradient {
        [&mut gradient.function_name, &mut gradient.gradient_func].into_iter().for_each(|name| renaming.name(name));
    }
    graph.node.iter_mut().for_each(|node| renaming.node(node));
    graph
}
