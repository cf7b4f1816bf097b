//! Computes once what a graph spells twice, as feature columns and gradients do a great deal.

use std::hash::BuildHasher;

use buffa::Message;
use rustc_hash::{FxBuildHasher, FxHashMap};
use thalweg_tensor::{DType, Result};

use crate::{Edge, FlatGraph, FlatId, FlatNode, Operation};

/// Shapes, axes and other small constants are compared, and weights are not.
const MAX_ATTR_BYTES: usize = 512;

/// Ops whose place in the graph matters, though they have no state.
const STRUCTURAL: &[&str] = &["Switch", "_SwitchN", "Merge", "Enter", "Exit", "NextIteration", "ControlTrigger"];

/// All that decides a node's outputs.
#[derive(PartialEq, Hash)]
struct Formula<'a> {
    op: &'a str,
    inputs: &'a [Edge],
    controls: &'a [FlatId],
    attrs: Vec<(&'a str, Vec<u8>)>,
}

impl Formula<'_> {
    /// A node that makes a container keeps its own, which can then be edited in place.
    fn of(node: &FlatNode) -> Option<Formula<'_>> {
        let operation = node.operation()?;
        let definition = operation.definition();
        let is_pure = !definition.is_stateful
            && !definition.input_arg.iter().chain(&definition.output_arg).any(|arg| arg.is_ref)
            && !node.dtypes.iter().any(|dtype| matches!(dtype, DType::Resource | DType::Variant))
            && !STRUCTURAL.contains(&operation.op())
            && (!node.inputs.is_empty() || node.is("Const"));
        let meaningful = operation.node().attr.iter().filter(|attr| !attr.key.starts_with('_'));
        if !is_pure || meaningful.clone().any(|attr| attr.value.encoded_len() as usize > MAX_ATTR_BYTES) {
            return None;
        }
        let mut attrs: Vec<_> = meaningful.map(|attr| (&*attr.key, attr.value.encode_to_vec())).collect();
        attrs.sort_by_key(|attr| attr.0);
        Some(Formula { op: operation.op(), inputs: &node.inputs, controls: &node.controls, attrs })
    }
}

/// Also gives each node that was merged, with the one that stands for it.
pub(crate) fn merge_repeats(mut graph: FlatGraph) -> Result<(FlatGraph, Vec<[Operation; 2]>)> {
    let (mut first_of, mut by_hash) = (Vec::from_iter(0..graph.nodes.len()), FxHashMap::default());
    for id in 0..graph.nodes.len() {
        let FlatNode { inputs, controls, .. } = &mut graph.nodes[id];
        inputs.iter_mut().map(|edge| &mut edge.node).chain(controls).for_each(|node| *node = first_of[*node]);
        let Some(formula) = Formula::of(&graph.nodes[id]) else { continue };
        let first = *by_hash.entry(FxBuildHasher.hash_one(&formula)).or_insert(id);
        if first != id && Formula::of(&graph.nodes[first]) == Some(formula) {
            first_of[id] = first;
        }
    }
    let operation = |id: FlatId| graph.nodes[id].operation().cloned();
    let merged = first_of.iter().enumerate().filter(|&(id, &first)| id != first);
    let repeats: Vec<_> = merged.filter_map(|(id, &first)| Some([operation(id)?, operation(first)?])).collect();
    if repeats.is_empty() {
        return Ok((graph, repeats));
    }
    graph
        .fetches
        .iter_mut()
        .map(|edge| &mut edge.node)
        .chain(&mut graph.targets)
        .for_each(|node| *node = first_of[*node]);
    Ok((graph.pruned_and_sorted()?, repeats))
}

#[cfg(test)]
mod tests {
    use thalweg_tensor::{DType, Tensor};

    use crate::{Draft, Graph, Request, attr, flatten};

    /// How many nodes run for two copies of this op, each of its own constant.
    fn nodes_for(op: &str, values: [i32; 2]) -> usize {
        let mut graph = Graph::default();
        let fetches = (0..).zip(values).map(|(at, value)| {
            let value = attr::tensor_proto(&Tensor::vector(vec![value])).unwrap();
            let constant = Draft::new("Const", &format!("x{at}")).attr("dtype", DType::I32).attr("value", value);
            let input = graph.add(constant).unwrap().output(0);
            graph.add(Draft::new(op, &format!("y{at}")).input(input)).unwrap().output(0)
        });
        let request = Request { fetches: fetches.collect(), ..Request::default() };
        flatten(&graph, &request).unwrap().nodes.len()
    }

    #[test]
    fn only_pure_ops_on_equal_inputs_are_merged() {
        assert_eq!([nodes_for("Neg", [3, 3]), nodes_for("Neg", [3, 4]), nodes_for("RandomShuffle", [3, 3])], [2, 4, 3]);
    }
}
