//! Doing what a graph does, as ops on values.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use thalweg_formats::proto::attr_value::Value as Attr;
use thalweg_graph::{Calls, Edge, FlatGraph, FunctionRef, Library, Operation, Role, flatten_function_with};
use thalweg_ops::is_true;
use thalweg_tensor::{allowance, bail, error, require};

use super::custom_gradient::Backward;
use super::{Datum, frames};
use crate::{Result, Value};

/// Each level takes a few frames of the machine's stack.
const MAX_DEPTH: usize = 100;

pub(crate) struct Replay<'a> {
    library: &'a Arc<Library>,
    /// By the token of the `PyFunc` that stands for each.
    callbacks: FxHashMap<String, Backward>,
    bodies: Vec<(FunctionRef, Rc<FlatGraph>)>,
    depth: usize,
}

impl<'a> Replay<'a> {
    pub(crate) fn new(library: &'a Arc<Library>, callbacks: FxHashMap<String, Backward>) -> Replay<'a> {
        Replay { library, callbacks, bodies: Vec::new(), depth: 0 }
    }

    /// Runs or traces one op. A composed one is taken apart, so that tapes and saved models have only TensorFlow's.
    pub(crate) fn apply(operation: &Operation, inputs: Vec<Datum>) -> Result<Vec<Datum>> {
        let Some(body) = thalweg_graph::expansion(operation)? else { return frames::execute(operation, inputs, None) };
        let (mut library, mut definition, name) = (Library::default(), body.definition(), "composition".to_owned());
        definition.signature.modify(|signature| signature.name.clone_from(&name));
        library.add(definition)?;
        Replay::new(&library.into(), FxHashMap::default()).call(&FunctionRef { name, ..FunctionRef::default() }, inputs)
    }

    /// `feed` is asked only for the feeds that the graph needs.
    pub(crate) fn run(&mut self, graph: &FlatGraph, feed: &dyn Fn(usize) -> Result<Datum>) -> Result<Vec<Datum>> {
        let mut last_use = vec![0; graph.nodes.len()];
        for (id, node) in graph.nodes.iter().enumerate() {
            node.inputs.iter().for_each(|input| last_use[input.node] = id);
        }
        graph.fetches.iter().for_each(|fetch| last_use[fetch.node] = usize::MAX);
        let mut outputs = Vec::<Vec<Datum>>::with_capacity(graph.nodes.len());
        let read = |outputs: &[Vec<Datum>], edges: &[Edge]| -> Result<Vec<Datum>> {
            let found = edges.iter().map(|edge| outputs.get(edge.node)?.get(edge.port).cloned());
            found.collect::<Option<_>>().ok_or_else(unstructured)
        };
        for (id, node) in graph.nodes.iter().enumerate() {
            allowance::check()?;
            let inputs = read(&outputs, &node.inputs)?;
            node.inputs.iter().filter(|input| last_use[input.node] == id).for_each(|input| outputs[input.node].clear());
            outputs.push(match &node.role {
                Role::Feed { position, .. } => vec![feed(*position)?],
                Role::Forward => inputs,
                Role::Op(operation) => self.op(operation, inputs)?,
            });
        }
        read(&outputs, &graph.fetches)
    }

    /// Op by op, a branch or a loop is followed into its functions, so that a tape sees only what ran.
    fn op(&mut self, operation: &Operation, mut inputs: Vec<Datum>) -> Result<Vec<Datum>> {
        let token = (operation.op() == "PyFunc").then(|| operation.attr::<&str>("token").ok()).flatten();
        if let Some(backward) = token.and_then(|token| self.callbacks.get(token)) {
            return Value::data(&backward(&Value::all_of(inputs))?);
        }
        match operation.op() {
            "Const" => Ok(vec![Datum::of(operation.attr("value")?)]),
            "Switch" | "_SwitchN" | "Merge" | "Enter" => Err(operation.blame(unstructured())),
            "Placeholder" | "PlaceholderV2" => Err(operation.blame(error!("this input needs a value"))),
            "If" | "StatelessIf" if !frames::is_tracing() => {
                let branch = if is_true(inputs.remove(0).tensor()?)? { "then_branch" } else { "else_branch" };
                self.call(operation.attr(branch)?, inputs)
            }
            "Case" | "StatelessCase" if !frames::is_tracing() => {
                let (index, branches) =
                    (inputs.remove(0).tensor()?.int()?, operation.attr::<Vec<&FunctionRef>>("branches")?);
                // The last branch is the default.
                let branch = branches.get(index as usize).or(branches.last()).copied();
                self.call(branch.ok_or_else(|| operation.blame(error!("it has no branch")))?, inputs)
            }
            "While" | "StatelessWhile" if !frames::is_tracing() => {
                let (condition, body) = (operation.attr("cond")?, operation.attr("body")?);
                while let [verdict] = &self.call(condition, inputs.clone())?[..] {
                    if !is_true(verdict.tensor()?)? {
                        return Ok(inputs);
                    }
                    inputs = self.call(body, inputs)?;
                }
                Err(operation.blame(error!("its condition must have one result")))
            }
            _ => frames::execute(operation, inputs, self.is_needed_by(operation).then_some(self.library)),
        }
    }

    fn call(&mut self, function: &FunctionRef, inputs: Vec<Datum>) -> Result<Vec<Datum>> {
        require!(self.depth < MAX_DEPTH, ResourceExhausted, "functions call each other more than {MAX_DEPTH} deep");
        let body = match self.bodies.iter().find(|(known, _)| known == function) {
            Some((_, body)) => body.clone(),
            None => {
                let body = Rc::new(flatten_function_with(self.library, function, Calls::Differentiably)?);
                self.bodies.push((function.clone(), body.clone()));
                body
            }
        };
        self.depth += 1;
        let results = self.run(&body, &|position| match inputs.get(position) {
            Some(input) => Ok(input.clone()),
            None => bail!("{:?} takes more than {} arguments", function.name, inputs.len()),
        });
        self.depth -= 1;
        results
    }

    fn is_needed_by(&self, operation: &Operation) -> bool {
        let names_function = |value: &Attr| match value {
            Attr::List(list) => !list.func.is_empty(),
            other => matches!(other, Attr::Func(_)),
        };
        self.library.get(operation.op()).is_some()
            || operation.node().attr.iter().filter_map(|attr| attr.value.value.as_ref()).any(names_function)
    }
}

fn unstructured() -> crate::Error {
    error!(Unimplemented, "this TensorFlow 1 control flow can be run only by a model's own call, not on values")
}
