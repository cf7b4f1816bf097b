//! The graph and its functions, as lists of nodes that refer to each other by name.

use rustc_hash::FxHashMap;
use thalweg_formats::proto::NodeDef;
use thalweg_formats::proto::attr_value::Value;
use thalweg_graph::{Function, FunctionRef, Graph, Operation};

/// A node as it is stored, however often its function is called: the numbers of its body and of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place(pub usize, pub usize);

pub struct Body<'a> {
    /// `None` for the graph itself.
    pub function: Option<&'a Function>,
    pub nodes: Vec<&'a NodeDef>,
}

/// The graph, and then its functions by name.
pub fn bodies(graph: &Graph) -> Vec<Body<'_>> {
    let mut functions: Vec<_> = graph.library().functions().collect();
    functions.sort_by_key(|function| &function.signature.name);
    let functions = functions.into_iter().map(|it| Body { function: Some(it), nodes: it.nodes().collect() });
    [Body { function: None, nodes: graph.nodes().collect() }].into_iter().chain(functions).collect()
}

impl<'a> Body<'a> {
    pub fn name(&self) -> Option<&'a str> {
        self.function.map(|function| function.signature.name.as_str())
    }
}

/// Where the nodes of one graph are. An operation shares its node with the graph, so its address says which it is.
pub(crate) struct Places(FxHashMap<usize, Place>);

impl Places {
    pub(crate) fn of(graph: &Graph) -> Places {
        let mut places = FxHashMap::default();
        for (body, Body { nodes, .. }) in bodies(graph).into_iter().enumerate() {
            places.extend(nodes.into_iter().enumerate().map(|(index, node)| (address(node), Place(body, index))));
        }
        Places(places)
    }

    /// `None` for a node that was made or changed on the way, as those of a function with attributes are.
    pub(crate) fn find(&self, operation: &Operation) -> Option<Place> {
        self.0.get(&address(operation.node())).copied()
    }
}

pub(crate) fn address(node: &NodeDef) -> usize {
    std::ptr::from_ref(node).addr()
}

/// The node or argument that an input names, and what follows the first colon.
pub(crate) fn source_of(input: &str) -> (&str, &str) {
    let input = input.trim_start_matches('^');
    input.split_once(':').unwrap_or((input, ""))
}

/// The functions among a node's attributes, each with the attribute's name.
pub fn callees(node: &NodeDef) -> impl Iterator<Item = (&str, &FunctionRef)> {
    node.attr.iter().flat_map(|attr| {
        let functions = match &attr.value.value {
            Some(Value::Func(function)) => std::slice::from_ref(&**function),
            Some(Value::List(list)) => &list.func,
            _ => &[],
        };
        functions.iter().map(|function| (attr.key.as_str(), function))
    })
}
