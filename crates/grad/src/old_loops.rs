//! TensorFlow 1's loops have no rules of their own: they become `While` first.

use rustc_hash::FxHashSet;
use thalweg_graph::{Graph, Restructuring};
use thalweg_tensor::Result;

use crate::Question;
use crate::backward::Activity;
use crate::draft::Draft;
use crate::reader::GraphReader;

/// A copy of the graph without such loops before the tensors to differentiate, if a gradient must pass through one.
pub(crate) fn as_whiles(graph: &Graph, question: &Question<'_>) -> Result<Option<Graph>> {
    let exits: Vec<_> = graph.ids().filter(|&id| graph.plain_op(id) == "Exit").collect();
    if exits.is_empty() || !passes_a_loop(graph, question)? {
        return Ok(None);
    }
    let mut roots: Vec<_> = question.of.iter().map(|port| port.node).collect();
    let needed = FxHashSet::from_iter(graph.ancestors(&roots, &[])?);
    // A loop's other results must come from the new node too, or a run that wants both would loop twice.
    for exit in exits {
        let [switch] = graph.inputs(exit)?[..] else { continue };
        let is_of_needed_loop = graph.inputs(switch.node)?.get(1).is_some_and(|port| needed.contains(&port.node));
        roots.extend(is_of_needed_loop.then_some(exit));
    }
    let prefix = &format!("loop_of_{}", question.prefix.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_"));
    let mut graph = graph.clone();
    graph.restructure(&Restructuring { roots: &roots, feeds: &[], keeps_outer_branches: true, prefix })?;
    Ok(Some(graph))
}

fn passes_a_loop(graph: &Graph, question: &Question<'_>) -> Result<bool> {
    let draft = Draft::new(graph.library().clone(), question.prefix);
    let mut reader = GraphReader::new(&draft, graph);
    let (targets, sources) = (reader.read(question.of)?, reader.read(question.by)?);
    let nodes = draft.ancestors(targets.iter().map(|target| target.value), |_| true);
    let activity = Activity::among(&draft, &nodes, sources.iter().map(|source| source.value));
    Ok(nodes.iter().any(|&node| activity.has_node(node) && draft.entry(node).operation.op().ends_with("Exit")))
}
