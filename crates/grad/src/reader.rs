//! Bringing the graph's nodes, and the bodies of its functions, into a draft.

use rustc_hash::FxHashMap;
use thalweg_formats::proto::{AttrEntry, NodeDef};
use thalweg_graph::{FunctionRef, Graph, NodeId, Operation, Port, attr};
use thalweg_tensor::error;

use crate::draft::{Draft, NodeIndex, Origin};
use crate::functional::Body;
use crate::prelude::*;

/// Reads only what the tensors asked for depend on.
pub(crate) struct GraphReader<'a, 'g> {
    draft: &'g Draft,
    graph: &'a Graph,
    indices: FxHashMap<NodeId, NodeIndex>,
    unwired: Vec<NodeIndex>,
}

impl<'a, 'g> GraphReader<'a, 'g> {
    pub(crate) fn new(draft: &'g Draft, graph: &'a Graph) -> Self {
        GraphReader { draft, graph, indices: FxHashMap::default(), unwired: Vec::new() }
    }

    pub(crate) fn has_read(&self, node: NodeId) -> bool {
        self.indices.contains_key(&node)
    }

    pub(crate) fn read(&mut self, ports: &[Port]) -> Result<Vec<Sym<'g>>> {
        let tensors = ports.iter().map(|&port| self.tensor(port)).collect::<Result<_>>()?;
        while let Some(node) = self.unwired.pop() {
            wire(self.draft, node, |input| Ok(vec![self.tensor(self.graph.port(input)?)?]))?;
        }
        Ok(tensors)
    }

    fn tensor(&mut self, port: Port) -> Result<Sym<'g>> {
        if !self.has_read(port.node) {
            let node = self.draft.push(self.graph.operation(port.node)?, Vec::new(), Origin::Read);
            self.indices.insert(port.node, node);
            self.unwired.push(node);
        }
        let output = self.draft.outputs(self.indices[&port.node])?.get(port.index as usize).copied();
        output.ok_or_else(|| error!(OutOfRange, "{:?} has no output {}", self.graph.node(port.node).name, port.index))
    }
}

fn wire<'g>(draft: &'g Draft, node: NodeIndex, mut resolve: impl FnMut(&str) -> Result<Vec<Sym<'g>>>) -> Result<()> {
    let operation = draft.entry(node).operation.clone();
    let mut resolve_all = || {
        let mut inputs = Vec::new();
        for name in operation.node().input.iter().filter(|name| !name.starts_with('^')) {
            inputs.extend(resolve(name)?.iter().map(|tensor| tensor.value));
        }
        let (given, expected): (Vec<_>, _) =
            (inputs.iter().map(|input| input.dtype).collect(), operation.input_dtypes()?);
        require!(given[..] == expected[..], "its inputs are {given:?}, and must be {expected:?}");
        Ok(inputs)
    };
    let inputs = resolve_all().map_err(|error| operation.blame(error))?;
    draft.edit(node, |entry| entry.inputs = inputs);
    Ok(())
}

/// A copy of a function or of a composed op for one caller, with its attributes bound and an argument for each tensor.
pub(crate) fn instantiate<'g>(draft: &'g Draft, callee: &FunctionRef) -> Result<Body<'g>> {
    let is_composed = thalweg_graph::is_composed(&callee.name);
    let node = |attr| NodeDef { op: callee.name.clone(), attr, ..NodeDef::default() };
    let composition = is_composed.then(|| thalweg_graph::expansion(&draft.operation(node(callee.attr.clone()))?));
    let composition = composition.transpose()?.flatten();
    let function = composition.as_ref().map_or_else(|| draft.library.find(&callee.name).map(|it| &**it), Ok)?;
    let defaults = function.signature.attr.iter().map(|attr| AttrEntry {
        key: attr.name.clone(),
        value: attr.default_value.clone(),
        ..AttrEntry::default()
    });
    let bindings: Vec<_> = defaults.chain(callee.attr.iter().cloned()).collect();
    let call = draft.operation(node(bindings.clone()))?;

    let (mut body, dtypes) = (Body::new(draft, &callee.name), call.input_dtypes()?);
    let mut names = Names { draft, arguments: FxHashMap::default(), nodes: FxHashMap::default() };
    for (position, arg) in function.signature.input_arg.iter().enumerate() {
        let range = if is_composed { position..position + 1 } else { call.input_range(&arg.name)? };
        let tensors = match &dtypes[range] {
            &[dtype] => vec![body.named_argument(arg.name.clone(), dtype)],
            dtypes => dtypes.iter().map(|&dtype| body.argument(dtype)).collect(),
        };
        names.arguments.insert(&arg.name, tensors);
    }
    for node in function.nodes() {
        let mut bound = node.clone();
        attr::substitute(&mut bound.attr, &bindings);
        let operation = draft.operation(bound)?;
        let index = draft.within(body.scope, || draft.push(operation, Vec::new(), Origin::Read));
        names.nodes.insert(&node.name, index);
        body.nodes.push(index);
    }
    body.nodes.iter().try_for_each(|&node| wire(draft, node, |name| names.resolve(name)))?;
    for arg in &function.signature.output_arg {
        let source = function.results.iter().rfind(|entry| entry.key == arg.name);
        let source = source.ok_or_else(|| error!("{:?} never returns {:?}", callee.name, arg.name))?;
        body.results.extend(names.resolve(&source.value)?);
    }
    body.effects = function.control_results.clone();
    Ok(body)
}

/// The function that a node calls at once.
pub(crate) fn callee_of(call: &Operation) -> Result<FunctionRef> {
    Ok(match call.op() {
        "PartitionedCall" | "StatefulPartitionedCall" => call.attr::<&FunctionRef>("f")?.clone(),
        name => FunctionRef { name: name.into(), attr: call.node().attr.clone(), ..FunctionRef::default() },
    })
}

struct Names<'a, 'g> {
    draft: &'g Draft,
    arguments: FxHashMap<&'a str, Vec<Sym<'g>>>,
    nodes: FxHashMap<&'a str, NodeIndex>,
}

impl<'g> Names<'_, 'g> {
    /// `arg` or `node:output`, either of which may be a list, and then perhaps `:index`.
    fn resolve(&self, input: &str) -> Result<Vec<Sym<'g>>> {
        let missing = || error!("there is no tensor {input:?}");
        let mut parts = input.split(':');
        let name = parts.next().unwrap_or_default();
        let tensors = match (self.arguments.get(name), self.nodes.get(name)) {
            (Some(tensors), _) => tensors.clone(),
            (None, Some(&node)) => {
                let output = parts.next().unwrap_or_default();
                let range = self.draft.entry(node).operation.output_range(output)?;
                self.draft.outputs(node)?[range].into()
            }
            (None, None) => return Err(missing()),
        };
        let Some(index) = parts.next() else { return Ok(tensors) };
        index.parse().ok().and_then(|index: usize| tensors.get(index)).map(|&tensor| vec![tensor]).ok_or_else(missing)
    }
}
