//! From a graph and a request to a flat graph: cut at the feeds, prune, inline calls.
//!
//! All three come from one walk backwards from the fetches. A node is looked at only when something needs it, so
//! whatever lies behind a feed, or off the path, may be as broken as it likes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use thalweg_formats::PartialShape;
use thalweg_formats::proto::{AttrEntry, NodeDef};
use thalweg_tensor::{DType, Result, allowance, bail, error, require};

use crate::graph::Nodes;
use crate::inlined_size::InlinedSizes;
use crate::merging::merge_repeats;
use crate::{Edge, FlatGraph, FlatId, FlatNode, Function, FunctionRef, Graph, Library, NodeId, Operation, Port, Role};
use crate::{attr, forwarding};

const MAX_CALL_DEPTH: usize = 1000;
/// Nested calls can double a graph at every level.
const MAX_NODES: usize = 1 << 24;

/// The tensors that a run supplies and wants, and the nodes that it wants run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub feeds: Vec<Port>,
    pub fetches: Vec<Port>,
    pub targets: Vec<NodeId>,
}

/// Which calls are inlined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    All,
    /// All but those of a function that the library names a gradient for, which its body would not give.
    Differentiably,
}

pub fn flatten(graph: &Graph, request: &Request) -> Result<FlatGraph> {
    flatten_with(graph, request, Calls::All)
}

pub fn flatten_with(graph: &Graph, request: &Request, calls: Calls) -> Result<FlatGraph> {
    Ok(walk_request(graph, request, calls, false)?.graph)
}

/// A flat graph, and what became of the nodes that are not in it.
pub struct Survey {
    pub graph: FlatGraph,
    /// Every node that was needed, in the order of its body.
    pub seen: Vec<Operation>,
    /// Each node that was merged, with the one that stands for it.
    pub repeats: Vec<[Operation; 2]>,
}

impl Survey {
    pub fn of_request(graph: &Graph, request: &Request) -> Result<Survey> {
        walk_request(graph, request, Calls::All, true)
    }

    pub fn of_function(library: &Library, callee: &FunctionRef) -> Result<Survey> {
        walk_function(library, callee, Calls::All, true)
    }
}

fn walk_request(graph: &Graph, request: &Request, calls: Calls, lists_seen: bool) -> Result<Survey> {
    let mut walk = Walk::new(graph, graph.library(), calls);
    for (position, &port) in request.feeds.iter().enumerate() {
        let name = format!("{}:{}", graph.node(port.node).name, port.index);
        let feed = walk.add_feed(
            position,
            name.clone(),
            output_dtype(&graph.operation(port.node)?, port.index)?,
            graph.declared_shape(port),
        );
        require!(walk.fed.insert(port, feed).is_none(), "{name:?} is fed twice");
    }
    let fetches = request.fetches.iter().map(|port| walk.output(TOP, port.node, port.index as usize));
    let fetches = fetches.collect::<Result<_>>()?;
    let targets = request.targets.iter().map(|&node| walk.control(TOP, node)).collect();
    walk.finish(fetches, targets, lists_seen)
}

/// A function on its own, such as a loop's body: its arguments are the feeds and its results the fetches.
pub fn flatten_function(library: &Library, callee: &FunctionRef) -> Result<FlatGraph> {
    flatten_function_with(library, callee, Calls::All)
}

pub fn flatten_function_with(library: &Library, callee: &FunctionRef, calls: Calls) -> Result<FlatGraph> {
    Ok(walk_function(library, callee, calls, false)?.graph)
}

fn walk_function(library: &Library, callee: &FunctionRef, calls: Calls, lists_seen: bool) -> Result<Survey> {
    let empty = Graph::default();
    let mut walk = Walk::new(&empty, library, calls);
    let function = library.find(&callee.name)?.clone();
    let call =
        NodeDef { name: callee.name.clone(), op: callee.name.clone(), attr: callee.attr.clone(), ..NodeDef::default() };
    let call = Operation::new(Arc::new(call), library, "".into())?;
    let dtypes = call.input_dtypes()?.into_iter().enumerate();
    let args = dtypes.map(|(at, dtype)| {
        walk.add_feed(at, format!("argument {at} of {}", callee.name), dtype, PartialShape::default())
    });
    let args = args.collect();
    let scope = walk.enter(function, callee.attr.clone(), "".into(), args, None, 0)?;
    let fetches = (0..walk.scopes[scope].results.len()).map(|at| Edge::first_of(walk.demand(Item::Result(scope, at))));
    let fetches = fetches.collect();
    let effects = walk.demand(Item::Effects(scope));
    walk.finish(fetches, vec![effects], lists_seen)
}

fn check_size(nodes: usize) -> Result<()> {
    require!(nodes <= MAX_NODES, ResourceExhausted, "the graph has over {MAX_NODES} nodes once its calls are inlined");
    Ok(())
}

fn output_dtype(operation: &Operation, index: u32) -> Result<DType> {
    let dtypes = operation.output_dtypes().map_err(|error| operation.blame(error))?;
    let missing = || operation.blame(error!(OutOfRange, "there is no output {index}: the node has {}", dtypes.len()));
    dtypes.get(index as usize).copied().ok_or_else(missing)
}

type ScopeId = usize;
const TOP: ScopeId = 0;

/// The graph itself, or one call of a function.
#[derive(Default)]
struct Scope {
    function: Option<Arc<Function>>,
    bindings: Vec<AttrEntry>,
    prefix: Arc<str>,
    args: Vec<Edge>,
    arg_ranges: FxHashMap<String, Range<usize>>,
    /// Where each result comes from: a name in the body, and a position if that names a list.
    results: Vec<(String, usize)>,
    /// What the body waits for, if anything: the call's control inputs, or its inputs if they may be dead.
    entry: Option<FlatId>,
    depth: usize,
}

/// Something that becomes one flat node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Node(ScopeId, NodeId),
    /// One output of a call node.
    CallOutput(ScopeId, NodeId, usize),
    Result(ScopeId, usize),
    /// Done when a call's side effects are.
    Effects(ScopeId),
}

struct Walk<'a> {
    graph: &'a Graph,
    library: &'a Library,
    calls: Calls,
    fed: FxHashMap<Port, Edge>,
    scopes: Vec<Scope>,
    operations: FxHashMap<(ScopeId, NodeId), Operation>,
    callees: FxHashMap<(ScopeId, NodeId), ScopeId>,
    ids: FxHashMap<Item, FlatId>,
    pending: Vec<(Item, FlatId)>,
    nodes: Vec<FlatNode>,
    sizes: InlinedSizes,
}

impl<'a> Walk<'a> {
    fn new(graph: &'a Graph, library: &'a Library, calls: Calls) -> Self {
        let (fed, operations, callees, ids) = Default::default();
        Walk {
            graph,
            library,
            calls,
            fed,
            scopes: vec![Scope::default()],
            operations,
            callees,
            ids,
            pending: Vec::new(),
            nodes: Vec::new(),
            sizes: InlinedSizes::default(),
        }
    }

    fn finish(mut self, fetches: Vec<Edge>, targets: Vec<FlatId>, lists_seen: bool) -> Result<Survey> {
        while let Some((item, id)) = self.pending.pop() {
            allowance::check()?;
            check_size(self.nodes.len())?;
            self.nodes[id] = self.build(item)?;
        }
        let nodes = std::mem::take(&mut self.nodes);
        let seen: BTreeMap<_, _> = if lists_seen { self.operations.drain().collect() } else { BTreeMap::new() };
        drop(self);
        let (graph, repeats) =
            merge_repeats(forwarding::bypass(FlatGraph { nodes, fetches, targets }.pruned_and_sorted()?)?)?;
        Ok(Survey { graph, seen: seen.into_values().collect(), repeats })
    }

    fn add(&mut self, node: FlatNode) -> FlatId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn add_feed(&mut self, position: usize, name: String, dtype: DType, declared: PartialShape) -> Edge {
        let role = Role::Feed { position, name, declared };
        Edge::first_of(self.add(FlatNode { role, dtypes: smallvec![dtype], ..FlatNode::forward([], []) }))
    }

    /// The id that `item` has, or will have once it is built.
    fn demand(&mut self, item: Item) -> FlatId {
        *self.ids.entry(item).or_insert_with(|| {
            self.pending.push((item, self.nodes.len()));
            self.nodes.push(FlatNode::forward([], []));
            self.nodes.len() - 1
        })
    }

    fn build(&mut self, item: Item) -> Result<FlatNode> {
        Ok(match item {
            Item::Node(scope, node) => {
                let operation = self.operation(scope, node)?;
                self.build_node(scope, node, &operation).map_err(|error| operation.blame(error))?
            }
            Item::CallOutput(scope, node, index) => {
                let operation = self.operation(scope, node)?;
                let callee = self.callee(scope, node, &operation).map_err(|error| operation.blame(error))?;
                let result = Edge::first_of(self.demand(Item::Result(callee, index)));
                FlatNode::forward([result], [self.demand(Item::Effects(callee))])
            }
            Item::Result(scope, index) => {
                let (name, position) = self.scopes[scope].results[index].clone();
                let edge = self.edges(scope, &name)?.get(position).copied();
                FlatNode::forward([edge.ok_or_else(|| error!("the result {name:?} is too short a list"))?], [])
            }
            Item::Effects(scope) => FlatNode::forward([], self.effects(scope)?),
        })
    }

    fn build_node(&mut self, scope: ScopeId, node: NodeId, operation: &Operation) -> Result<FlatNode> {
        if self.inlines(operation)? {
            let callee = self.callee(scope, node, operation)?;
            let parts = (0..self.scopes[callee].results.len()).map(|index| Item::Result(callee, index));
            return Ok(FlatNode::forward([], parts.chain([Item::Effects(callee)]).map(|item| self.demand(item))));
        }
        let mut flat = self.wired(scope, operation)?;
        match (operation.op(), flat.inputs.len()) {
            // An export needs the annotation, so this one stays as an op that does the same.
            ("Identity", 1) if attr::find(&operation.node().attr, "_XlaSharding").is_some() => {
                let copy = NodeDef { op: "Snapshot".into(), ..operation.node().clone() };
                let copy = Operation::new(Arc::new(copy), self.library, operation.scope().into())?;
                (flat.role, flat.dtypes) = (Role::Op(copy), operation.output_dtypes()?);
            }
            ("Identity" | "RefIdentity" | "LoopCond" | "_Retval", 1) | ("NoOp", 0) => {}
            _ => {
                operation.check_attrs()?;
                (flat.role, flat.dtypes) = (Role::Op(operation.clone()), operation.output_dtypes()?);
            }
        }
        Ok(flat)
    }

    fn inlines(&self, operation: &Operation) -> Result<bool> {
        let has_gradient = |function: &Function| self.library.gradient_of(&function.signature.name).is_some();
        Ok(operation
            .callee(self.library)?
            .is_some_and(|(callee, _)| self.calls == Calls::All || !has_gradient(&callee)))
    }

    /// A node with the inputs of `operation`.
    fn wired(&mut self, scope: ScopeId, operation: &Operation) -> Result<FlatNode> {
        let mut flat = FlatNode::forward([], []);
        for input in &operation.node().input {
            match input.strip_prefix('^') {
                Some(name) if self.scopes[scope].arg_ranges.contains_key(name) => {
                    flat.controls.extend(self.edges(scope, name)?.iter().map(|edge| edge.node));
                }
                Some(name) => flat.controls.push(self.control(scope, self.find(scope, name)?)),
                None => flat.inputs.extend(self.edges(scope, input)?),
            }
        }
        if flat.inputs.is_empty() {
            flat.controls.extend(self.scopes[scope].entry);
        }
        Ok(flat)
    }

    /// The edges that an input stands for: `node:index` in a graph; `arg`, `node:output` or `node:output:index` in a
    /// function, where the first two may be lists.
    fn edges(&mut self, scope: ScopeId, input: &str) -> Result<SmallVec<[Edge; 2]>> {
        if scope == TOP {
            let port = self.graph.port(input).map_err(|_| error!("its input {input:?} is not in the graph"))?;
            return Ok(smallvec![self.output(TOP, port.node, port.index as usize)?]);
        }
        let (name, rest) = input.split_once(':').unwrap_or((input, ""));
        let narrow = |range: Range<usize>, index: &str| match index.parse::<usize>() {
            _ if index.is_empty() => Ok(range),
            Ok(index) if index < range.len() => Ok(range.start + index..range.start + index + 1),
            _ => bail!("there is no tensor {input:?}"),
        };
        if let Some(range) = self.scopes[scope].arg_ranges.get(name) {
            return Ok(self.scopes[scope].args[narrow(range.clone(), rest)?].into());
        }
        let node = self.find(scope, name)?;
        let (output, index) = rest.split_once(':').unwrap_or((rest, ""));
        let range = narrow(self.operation(scope, node)?.output_range(output)?, index)?;
        range.map(|index| self.output(scope, node, index)).collect()
    }

    fn output(&mut self, scope: ScopeId, node: NodeId, index: usize) -> Result<Edge> {
        if let Some(&feed) = self.fed.get(&Port { node, index: index as u32 }).filter(|_| scope == TOP) {
            return Ok(feed);
        }
        let operation = self.operation(scope, node)?;
        output_dtype(&operation, index as u32)?;
        Ok(match self.inlines(&operation).map_err(|error| operation.blame(error))? {
            true => Edge::first_of(self.demand(Item::CallOutput(scope, node, index))),
            false => Edge { node: self.demand(Item::Node(scope, node)), port: index },
        })
    }

    /// Waiting for a fed placeholder waits for nothing, but any other fed node still runs.
    fn control(&mut self, scope: ScopeId, node: NodeId) -> FlatId {
        match self.fed.get(&Port { node, index: 0 }) {
            Some(feed)
                if scope == TOP && matches!(&*self.graph.node(node).op, "Placeholder" | "PlaceholderV2" | "_Arg") =>
            {
                feed.node
            }
            _ => self.demand(Item::Node(scope, node)),
        }
    }

    /// The scope of a call node's body.
    fn callee(&mut self, scope: ScopeId, node: NodeId, call: &Operation) -> Result<ScopeId> {
        if let Some(&callee) = self.callees.get(&(scope, node)) {
            return Ok(callee);
        }
        let (function, bindings) = call.callee(self.library)?.ok_or_else(|| error!(Internal, "not a call"))?;
        let FlatNode { inputs, mut controls, .. } = self.wired(scope, call)?;
        controls.extend(self.scopes[scope].entry);
        if self.nodes_of(scope).has_dataflow_control {
            controls.extend(inputs.iter().map(|&edge| self.add(FlatNode::forward([edge], []))));
        }
        let entry = (!controls.is_empty()).then(|| self.add(FlatNode::forward([], controls)));
        let args = inputs.iter().map(|&edge| Edge::first_of(self.add(FlatNode::forward([edge], entry)))).collect();
        let prefix = format!("{}/", call.name()).into();
        let callee = self.enter(function, bindings, prefix, args, entry, self.scopes[scope].depth + 1)?;
        let (returned, expected) = (self.scopes[callee].results.len(), call.output_dtypes()?.len());
        require!(returned == expected, "the function returns {returned} results, not {expected}");
        self.callees.insert((scope, node), callee);
        Ok(callee)
    }

    fn enter(
        &mut self,
        function: Arc<Function>,
        mut bindings: Vec<AttrEntry>,
        prefix: Arc<str>,
        args: Vec<Edge>,
        entry: Option<FlatId>,
        depth: usize,
    ) -> Result<ScopeId> {
        let signature = &function.signature;
        require!(depth <= MAX_CALL_DEPTH, "calls of {:?} nest more than {MAX_CALL_DEPTH} deep", signature.name);
        check_size(self.sizes.of(&function, self.library))?;
        let defaults = signature.attr.iter().map(|attr| AttrEntry {
            key: attr.name.clone(),
            value: attr.default_value.clone(),
            ..AttrEntry::default()
        });
        bindings.splice(0..0, defaults);
        let call = NodeDef { op: signature.name.clone(), attr: bindings.clone(), ..NodeDef::default() };
        let call = Operation::new(Arc::new(call), self.library, prefix.clone())?;

        let (mut arg_ranges, mut count) = (FxHashMap::default(), 0);
        for arg in &signature.input_arg {
            let start = count;
            count += call.length(arg)?;
            arg_ranges.insert(arg.name.clone(), start..count);
        }
        require!(args.len() == count, "{:?} takes {count} arguments, not {}", signature.name, args.len());
        let sources: FxHashMap<_, _> = function.results.iter().map(|entry| (&entry.key, &entry.value)).collect();
        let mut results = Vec::new();
        for arg in &signature.output_arg {
            let source =
                sources.get(&arg.name).ok_or_else(|| error!("{:?} never returns {:?}", signature.name, arg.name))?;
            results.extend((0..call.length(arg)?).map(|position| (source.to_string(), position)));
        }
        self.scopes.push(Scope {
            function: Some(function.clone()),
            bindings,
            prefix,
            args,
            arg_ranges,
            results,
            entry,
            depth,
        });
        Ok(self.scopes.len() - 1)
    }

    /// A function runs its control results and its stateful nodes, whether or not a result depends on them.
    fn effects(&mut self, scope: ScopeId) -> Result<Vec<FlatId>> {
        let Some(function) = self.scopes[scope].function.clone() else { return Ok(Vec::new()) };
        let mut nodes =
            function.control_results.iter().map(|entry| self.find(scope, &entry.value)).collect::<Result<Vec<_>>>()?;
        for (id, node) in (0..).zip(function.nodes()) {
            let definition =
                self.library.get(&node.op).map(|f| &f.signature).or_else(|| crate::op_definition(&node.op));
            nodes.extend(definition.is_some_and(|op| op.is_stateful).then_some(NodeId(id)));
        }
        let entry = self.scopes[scope].entry;
        Ok(nodes.into_iter().map(|node| self.demand(Item::Node(scope, node))).chain(entry).collect())
    }

    fn nodes_of(&self, scope: ScopeId) -> &Nodes {
        self.scopes[scope].function.as_ref().map_or(&self.graph.nodes, |function| &function.nodes)
    }

    fn find(&self, scope: ScopeId, name: &str) -> Result<NodeId> {
        self.nodes_of(scope).find(name).ok_or_else(|| error!("its input {name:?} is not in the graph"))
    }

    fn operation(&mut self, scope: ScopeId, id: NodeId) -> Result<Operation> {
        if let Some(operation) = self.operations.get(&(scope, id)) {
            return Ok(operation.clone());
        }
        let mut node = self.nodes_of(scope).list[id.0 as usize].clone();
        let Scope { function, bindings, prefix, .. } = &self.scopes[scope];
        if function.as_ref().is_some_and(|function| !function.signature.attr.is_empty()) {
            attr::substitute(&mut Arc::make_mut(&mut node).attr, bindings);
        }
        let operation = Operation::new(node, self.library, prefix.clone())?;
        self.operations.insert((scope, id), operation.clone());
        Ok(operation)
    }
}
