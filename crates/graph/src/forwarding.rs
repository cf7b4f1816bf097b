//! Routes edges around the nodes that only forward them, and checks the edges that remain.
//!
//! A consumer of `Identity(x, ^c)` reads `x` and waits for `c` itself. A constant with control inputs is split the same
//! way, so every constant is free of edges, and visible to the compiler wherever it is used.

use thalweg_tensor::{Result, require};

use crate::{Edge, FlatGraph, FlatId, FlatNode, Operation, Role};

/// The real source of an edge, and the node that must be done before it is read.
type Route = (Edge, Option<FlatId>);

pub(crate) fn bypass(mut graph: FlatGraph) -> Result<FlatGraph> {
    let count = graph.nodes.len();
    let mut routes: Vec<Option<Route>> = vec![None; count];
    let route = |routes: &[Option<Route>], edge: Edge| routes[edge.node].unwrap_or((edge, None));
    // A Merge or a fetch cannot wait on behalf of one input, so it keeps a gated Forward.
    let ungated = |routes: &[Option<Route>], edge| if let (source, None) = route(routes, edge) { source } else { edge };

    for id in 0..count {
        let nodes = &mut graph.nodes;
        if nodes[id].is("Const") && !nodes[id].controls.is_empty() {
            let forward = FlatNode::forward([Edge::first_of(nodes.len())], std::mem::take(&mut nodes[id].controls));
            let constant = std::mem::replace(&mut nodes[id], forward);
            nodes.push(constant);
        } else if nodes[id].is("Merge") {
            nodes[id].inputs.iter_mut().for_each(|edge| *edge = ungated(&routes, *edge));
        } else {
            let FlatNode { inputs, controls, .. } = &mut nodes[id];
            for edge in inputs {
                let (source, gate) = route(&routes, *edge);
                *edge = source;
                controls.extend(gate);
            }
            controls.sort_unstable();
            controls.dedup();
        }
        if let (Role::Forward, &[source]) = (&nodes[id].role, &nodes[id].inputs[..]) {
            if nodes[id].controls.len() > 1 {
                let joined = FlatNode::forward([], std::mem::take(&mut nodes[id].controls));
                let gate = nodes.len();
                nodes[id].controls.push(gate);
                nodes.push(joined);
            }
            routes[id] = Some((source, nodes[id].controls.first().copied()));
        }
    }
    for edge in &mut graph.fetches {
        *edge = ungated(&routes, *edge);
        // What enters a loop as its first value exists just once, so it can be fetched.
        let node = &graph.nodes[edge.node];
        let is_initial =
            node.is("Enter") && node.operation().is_some_and(|enter| enter.attr("is_constant") == Ok(false));
        if let (true, &[source], []) = (is_initial, &node.inputs[..], &node.controls[..]) {
            *edge = source;
        }
    }
    let graph = graph.pruned_and_sorted()?;
    for node in &graph.nodes {
        if let Some(operation) = node.operation() {
            check_inputs(&graph, operation, &node.inputs).map_err(|error| operation.blame(error))?;
        }
    }
    Ok(graph)
}

fn check_inputs(graph: &FlatGraph, operation: &Operation, inputs: &[Edge]) -> Result<()> {
    let expected = operation.input_dtypes()?;
    require!(inputs.len() == expected.len(), "it takes {} inputs, not {}", expected.len(), inputs.len());
    for (position, (edge, expected)) in inputs.iter().copied().zip(expected).enumerate() {
        let given = graph.dtype(edge);
        require!(given == expected, "input {position} must be {expected}, not {given}");
    }
    Ok(())
}
