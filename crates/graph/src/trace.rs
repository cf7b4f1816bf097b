//! Recording a program's ops as a graph, whose effects happen in the order that the program asked for them.

use thalweg_formats::proto::{FunctionDef, NodeDef};
use thalweg_tensor::{DType, Result, Tensor};

use crate::validity::check_node_name;
use crate::{Draft, Graph, NodeId, Operation, Outline, PartialShape, Port, attr};

/// Stateful ops that change nothing, and so need no order among themselves.
const READS: &[&str] = &[
    "LookupTableExportV2",
    "LookupTableFindV2",
    "LookupTableSizeV2",
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VarIsInitializedOp",
    "VariableShape",
];

/// Two handles may be of one variable, so all state counts as one: a read waits for the last write, and a write for
/// everything before it.
#[derive(Default)]
pub struct Trace {
    pub graph: Graph,
    last_write: Option<NodeId>,
    reads: Vec<NodeId>,
}

impl Trace {
    pub fn parameter(&mut self, name: &str, dtype: DType, shape: PartialShape) -> Result<Port> {
        let placeholder = Draft::new("Placeholder", &self.free_name(name, "input"));
        Ok(self.graph.add(placeholder.attr("dtype", dtype).attr("shape", shape))?.output(0))
    }

    pub fn constant(&mut self, tensor: &Tensor) -> Result<Port> {
        let constant = Draft::new("Const", &self.free_name("", "Const")).attr("dtype", tensor.dtype());
        Ok(self.graph.add(constant.attr("value", attr::tensor_proto(tensor)?))?.output(0))
    }

    /// Adds a copy of a node that reads these inputs. It keeps its name if it can.
    pub fn add(&mut self, operation: &Operation, inputs: &[Port]) -> Result<NodeId> {
        let dtypes = inputs.iter().map(|&port| Ok(self.graph.output_type(port)?.0)).collect::<Result<Vec<_>>>()?;
        operation.validate(dtypes.iter().copied()).map_err(|error| operation.blame(error))?;
        let is_write = operation.definition().is_stateful && !READS.contains(&operation.op());
        let is_read = !is_write && dtypes.contains(&DType::Resource);
        let awaited = match (is_write, is_read) {
            (true, _) if !self.reads.is_empty() => &self.reads,
            (false, false) => &[][..],
            _ => self.last_write.as_slice(),
        };
        let controls = awaited.iter().map(|&node| format!("^{}", self.graph.node(node).name));
        let mut node = NodeDef {
            name: self.free_name(&operation.name(), operation.op()),
            input: inputs.iter().map(|&port| self.graph.name_of(port)).chain(controls).collect(),
            ..operation.completed_node()
        };
        // Colocation names nodes of the graph that it came from.
        node.attr.retain(|attr| attr.key != "_class");
        let id = self.graph.push(&Operation::detached(node, self.graph.library())?)?;
        if is_write {
            self.last_write = Some(id);
            self.reads.clear();
        }
        self.reads.extend(is_read.then_some(id));
        Ok(id)
    }

    /// Makes a node another that has more inputs and outputs, after those that it had.
    pub fn widen(&mut self, id: NodeId, operation: &Operation, more_inputs: &[Port]) {
        let names: Vec<_> = more_inputs.iter().map(|&port| self.graph.name_of(port)).collect();
        let node = self.graph.node_mut(id);
        let end = node.input.iter().take_while(|input| !input.starts_with('^')).count();
        node.input.splice(end..end, names);
        (node.op, node.attr) = (operation.op().into(), operation.node().attr.clone());
    }

    /// The node that, once it has run, all effects have happened.
    pub fn last_effect(&self) -> Option<NodeId> {
        self.last_write
    }

    /// `arguments` has every parameter.
    pub fn function(&self, name: &str, arguments: &[Port], results: &[Port]) -> Result<FunctionDef> {
        self.graph.outline(&Outline {
            name: name.into(),
            inputs: arguments.into(),
            outputs: results.iter().enumerate().map(|(at, &port)| (port, Some(format!("result_{at}")))).collect(),
            control_outputs: self.last_write.map(|node| (node, Some("effects".into()))).into_iter().collect(),
            ..Outline::default()
        })
    }

    /// The wish, or the fallback if that can name no node, with a number if it is taken.
    pub fn free_name(&self, wish: &str, fallback: &str) -> String {
        let stem = if check_node_name(wish).is_ok() && !wish.starts_with('_') { wish } else { fallback };
        let (mut name, mut number) = (stem.to_owned(), self.graph.nodes().len());
        while self.graph.nodes.find(&name).is_some() {
            (name, number) = (format!("{stem}_{number}"), number + 1);
        }
        name
    }
}
