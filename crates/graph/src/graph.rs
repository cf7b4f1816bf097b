use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_formats::PartialShape;
use thalweg_formats::proto::{GraphDef, NodeDef, VersionDef};
use thalweg_tensor::{DType, Result, error, require};

use crate::{Library, Operation};

/// The version that TensorFlow 2.22 gives the graphs that it writes.
pub const PRODUCER: i32 = 2474;
/// Up to this producer version, a placeholder's empty shape meant "unknown" and not "scalar".
const LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS: i32 = 21;

/// A node's position in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u32);

/// One output of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    pub node: NodeId,
    pub index: u32,
}

impl NodeId {
    pub fn output(self, index: u32) -> Port {
        Port { node: self, index }
    }
}

/// Nodes in the order that they were added, by position and by name.
#[derive(Clone, Default)]
pub(crate) struct Nodes {
    pub(crate) list: Vec<Arc<NodeDef>>,
    by_name: FxHashMap<Box<str>, NodeId>,
    /// Whether any is a Switch, Merge or Enter, so that values may be dead or belong to a loop.
    pub(crate) has_dataflow_control: bool,
}

impl Nodes {
    /// Adds all of the nodes or none.
    pub(crate) fn extend(&mut self, nodes: Vec<NodeDef>) -> Result<()> {
        let mut names = FxHashMap::default();
        for (id, node) in (self.list.len() as u32..).zip(&nodes) {
            let is_new = self.find(&node.name).is_none() && names.insert(node.name[..].into(), NodeId(id)).is_none();
            require!(is_new, "two nodes are named {:?}", node.name);
        }
        self.has_dataflow_control |= nodes.iter().any(is_control);
        self.by_name.extend(names);
        self.list.extend(nodes.into_iter().map(|mut node| {
            // Decoding leaves room for four of each, which is most of a small node's memory.
            node.attr.shrink_to_fit();
            node.input.shrink_to_fit();
            Arc::new(node)
        }));
        Ok(())
    }

    fn push(&mut self, node: Arc<NodeDef>) -> Result<NodeId> {
        require!(self.find(&node.name).is_none(), "two nodes are named {:?}", node.name);
        let id = NodeId(self.list.len() as u32);
        self.has_dataflow_control |= is_control(&node);
        self.by_name.insert(node.name[..].into(), id);
        self.list.push(node);
        Ok(id)
    }

    fn truncate(&mut self, len: usize) {
        self.list.drain(len..).for_each(|node| _ = self.by_name.remove(&node.name[..]));
    }

    pub(crate) fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }
}

/// An append-only store of nodes and functions.
///
/// Edges stay names, and ops stay unchecked, until a request needs them: any edge may be cut by a feed, and an
/// unknown op fails only the run that reaches it.
#[derive(Clone, Default)]
pub struct Graph {
    pub(crate) nodes: Nodes,
    library: Arc<Library>,
    /// Those of what was imported.
    versions: Option<VersionDef>,
}

impl Graph {
    pub fn new(definition: GraphDef) -> Result<Graph> {
        let mut graph = Graph::default();
        graph.import(definition)?;
        Ok(graph)
    }

    pub(crate) fn with_library(library: Arc<Library>) -> Graph {
        Graph { library, ..Graph::default() }
    }

    /// Adds a GraphDef's nodes and functions, or on an error leaves the graph as it was.
    pub fn import(&mut self, mut definition: GraphDef) -> Result<()> {
        if definition.versions.producer <= LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS {
            definition.node.iter_mut().filter(|node| node.op == "Placeholder").for_each(forget_empty_shape);
        }
        let is_first = self.nodes.list.is_empty();
        self.atomically(|graph| {
            graph.library_mut().extend(definition.library.into_option().unwrap_or_default())?;
            graph.nodes.extend(definition.node)
        })?;
        let (mut versions, old) = (definition.versions.into_option().unwrap_or_default(), self.versions());
        if !is_first {
            versions.producer = versions.producer.min(old.producer);
            versions.min_consumer = versions.min_consumer.max(old.min_consumer);
            versions.bad_consumers.extend(old.bad_consumers);
            versions.bad_consumers.sort_unstable();
            versions.bad_consumers.dedup();
        }
        self.versions = Some(versions);
        Ok(())
    }

    /// Takes back the nodes and functions that `change` added, if it then fails.
    pub fn atomically<T>(&mut self, change: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
        let (len, library, versions) = (self.nodes.list.len(), self.library.clone(), self.versions.clone());
        change(self).inspect_err(|_| {
            self.nodes.truncate(len);
            (self.library, self.versions) = (library, versions);
        })
    }

    /// Adds a node whose inputs are named already.
    pub fn push(&mut self, operation: &Operation) -> Result<NodeId> {
        self.nodes.push(operation.shared_node())
    }

    /// A node, to change in anything but its name. Programs that were made from it keep it as it was.
    pub fn node_mut(&mut self, id: NodeId) -> &mut NodeDef {
        Arc::make_mut(&mut self.nodes.list[id.0 as usize])
    }

    /// The graph as TensorFlow would write it, with the defaults of attributes filled in.
    pub fn definition(&self) -> GraphDef {
        let library = self.library.definition();
        GraphDef {
            node: self.ids().map(|id| self.completed_node(id)).collect(),
            library: library.into(),
            versions: self.versions().into(),
            ..GraphDef::default()
        }
    }

    pub fn completed_node(&self, id: NodeId) -> NodeDef {
        self.operation(id).map_or_else(|_| self.node(id).clone(), |operation| operation.completed_node())
    }

    pub fn versions(&self) -> VersionDef {
        self.versions.clone().unwrap_or_else(|| VersionDef { producer: PRODUCER, ..VersionDef::default() })
    }

    pub fn library_mut(&mut self) -> &mut Library {
        Arc::make_mut(&mut self.library)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = NodeId> + DoubleEndedIterator + use<> {
        (0..self.nodes.list.len() as u32).map(NodeId)
    }

    /// Where a node's data inputs come from.
    pub fn inputs(&self, id: NodeId) -> Result<Vec<Port>> {
        self.node(id).input.iter().filter(|input| !input.starts_with('^')).map(|input| self.port(input)).collect()
    }

    /// The nodes that a node waits for, each once.
    pub fn controls(&self, id: NodeId) -> Result<Vec<NodeId>> {
        let mut seen = FxHashSet::default();
        let names = self.node(id).input.iter().filter_map(|input| input.strip_prefix('^'));
        names.filter(|&name| seen.insert(name)).map(|name| self.find(name)).collect()
    }

    /// How a node names this output among its inputs.
    pub fn name_of(&self, port: Port) -> String {
        let name = &self.node(port.node).name;
        if port.index == 0 { name.clone() } else { format!("{name}:{}", port.index) }
    }

    /// An output's dtype, and whether it is a reference to a variable.
    pub fn output_type(&self, port: Port) -> Result<(DType, bool)> {
        let operation = self.operation(port.node)?;
        operation.output_type(port.index as usize).map_err(|error| operation.blame(error))
    }

    pub fn library(&self) -> &Arc<Library> {
        &self.library
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &NodeDef> {
        self.nodes.list.iter().map(|node| &**node)
    }

    pub fn node(&self, id: NodeId) -> &NodeDef {
        &self.nodes.list[id.0 as usize]
    }

    pub fn operation(&self, id: NodeId) -> Result<Operation> {
        Operation::new(self.nodes.list[id.0 as usize].clone(), &self.library, "".into())
    }

    pub fn find(&self, name: &str) -> Result<NodeId> {
        self.nodes.find(name).ok_or_else(|| error!(NotFound, "the graph has no node {name:?}"))
    }

    /// Looks up `node` or `node:index`.
    pub fn port(&self, name: &str) -> Result<Port> {
        let (node, index) = split_port(name);
        Ok(Port { node: self.find(node)?, index })
    }

    /// What a placeholder says of its shape. TensorFlow does not hold feeds to it, so it is only ever a hint.
    pub fn declared_shape(&self, port: Port) -> PartialShape {
        let is_placeholder = self.node(port.node).op.starts_with("Placeholder");
        let shape = is_placeholder.then(|| self.operation(port.node).and_then(|node| node.attr("shape")).ok());
        shape.flatten().unwrap_or_default()
    }
}

/// Splits `node:index`, where the index may be left out if it is 0.
pub(crate) fn split_port(name: &str) -> (&str, u32) {
    name.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?))).unwrap_or((name, 0))
}

fn is_control(node: &NodeDef) -> bool {
    matches!(node.op.trim_start_matches("Ref"), "Switch" | "_SwitchN" | "Enter")
}

fn forget_empty_shape(node: &mut NodeDef) {
    use thalweg_formats::proto::attr_value::Value;
    node.attr.retain(
        |attr| !matches!(&attr.value.value, Some(Value::Shape(shape)) if attr.key == "shape" && shape.dim.is_empty()),
    );
}
