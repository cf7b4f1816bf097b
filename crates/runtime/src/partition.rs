//! Grouping pure nodes into clusters, in one pass.
//!
//! A node's phase is the largest among its inputs', plus one where it leaves a cluster. Within a phase the host steps
//! run first and then the clusters, which do not depend on each other, so no cycle can arise.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use thalweg_graph::{Edge, FlatGraph, FlatId, Role};
use thalweg_ops::Body;
use thalweg_tensor::Result;

use crate::frames::{Frames, Unit};

pub(crate) enum Part {
    Host(Unit),
    Cluster(Vec<FlatId>),
}

/// The nodes of each cluster that a program of this graph has.
pub fn clusters_of(graph: &FlatGraph) -> Result<Vec<Vec<FlatId>>> {
    let parts = partition(graph, &Frames::find(graph)?)?.into_iter().flatten();
    Ok(parts.filter_map(|part| if let Part::Cluster(nodes) = part { Some(nodes) } else { None }).collect())
}

/// For each frame, its parts in the order that they run.
pub(crate) fn partition(graph: &FlatGraph, frames: &Frames) -> Result<Vec<Vec<Part>>> {
    let branches = branches(graph);
    // A unit's phase, and the branch of its cluster if it is in one.
    let mut places = FxHashMap::<Unit, (usize, Option<Branch>)>::default();
    let mut groups: Vec<BTreeMap<_, Vec<Unit>>> = frames.frames.iter().map(|_| BTreeMap::new()).collect();
    for unit in frames.order(graph)? {
        let sources: Vec<_> = frames.dependencies(graph, unit).iter().map(|source| places[source]).collect();
        let cluster = match unit {
            Unit::Node(id) if is_pure(graph, id, sources.iter().any(|(_, cluster)| cluster.is_some())) => {
                Some(branches[id])
            }
            _ => None,
        };
        let phase =
            sources.iter().map(|&(phase, source)| phase + usize::from(source.is_some() && source != cluster)).max();
        places.insert(unit, (phase.unwrap_or(0), cluster));
        groups[frames.home_of(unit)].entry(places[&unit]).or_default().push(unit);
    }
    let node = |unit| if let Unit::Node(id) = unit { Some(id) } else { None };
    let parts = |((_, cluster), units): ((usize, Option<Branch>), Vec<Unit>)| match cluster {
        Some(_) => vec![Part::Cluster(units.into_iter().filter_map(node).collect())],
        None => units.into_iter().map(Part::Host).collect(),
    };
    Ok(groups.into_iter().map(|groups| groups.into_iter().flat_map(parts).collect()).collect())
}

/// Whether a node can be traced. One that only forwards joins a cluster if it follows one, and so never splits one.
fn is_pure(graph: &FlatGraph, id: FlatId, follows_cluster: bool) -> bool {
    let node = &graph.nodes[id];
    let is_plain = |edge: &Edge| graph.nodes[edge.node].is("Const") || graph.dtype(*edge).is_plain();
    node.inputs.iter().all(is_plain)
        && match &node.role {
            Role::Feed { .. } => false,
            Role::Forward => follows_cluster,
            Role::Op(operation) => {
                matches!(thalweg_ops::find(operation.op()), Some(Body::Lowered(_)))
                    && node.dtypes.iter().all(|dtype| dtype.is_plain())
            }
        }
}

/// One outcome of one predicate, within another.
type Branch = usize;

/// The innermost branch of each node. Nodes of one branch are nearly always live or dead together. That only has to be
/// a good guess: a cluster whose inputs are partly dead is evaluated node by node.
fn branches(graph: &FlatGraph) -> Vec<Branch> {
    // Each branch's parent and depth.
    let mut tree = vec![(0, 0)];
    let mut outcomes = FxHashMap::<(Edge, usize), Branch>::default();
    let mut branches: Vec<Branch> = Vec::new();
    for node in &graph.nodes {
        let mut of_edge = |edge: &Edge| {
            let (source, outer) = (&graph.nodes[edge.node], *branches.get(edge.node)?);
            if !source.is("Switch") && !source.is("_SwitchN") {
                return Some(outer);
            }
            Some(*outcomes.entry((source.inputs[1], edge.port)).or_insert_with(|| {
                tree.push((outer, tree[outer].1 + 1));
                tree.len() - 1
            }))
        };
        let mut sources: Vec<_> = node.inputs.iter().filter_map(&mut of_edge).collect();
        sources.extend(node.controls.iter().filter_map(|&source| branches.get(source)));
        let innermost = sources.iter().copied().max_by_key(|&branch| tree[branch].1).unwrap_or(0);
        let rejoins = node.is("Exit") || node.is("Merge") && sources.iter().any(|&branch| branch != innermost);
        branches.push(if rejoins { tree[innermost].0 } else { innermost });
    }
    branches
}
