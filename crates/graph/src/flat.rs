use smallvec::SmallVec;
use thalweg_formats::PartialShape;
use thalweg_tensor::{DType, Result, error};

use crate::Operation;

/// A node's position in a [`FlatGraph`].
pub type FlatId = usize;

/// One output of a flat node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub node: FlatId,
    pub port: usize,
}

impl Edge {
    pub(crate) fn first_of(node: FlatId) -> Edge {
        Edge { node, port: 0 }
    }
}

#[derive(Clone)]
pub enum Role {
    /// The feed or argument at this position.
    Feed {
        position: usize,
        name: String,
        declared: PartialShape,
    },
    /// Passes its inputs on once its control inputs are done: an Identity, a NoOp, or the seam of an inlined call.
    Forward,
    Op(Operation),
}

#[derive(Clone)]
pub struct FlatNode {
    pub role: Role,
    pub inputs: SmallVec<[Edge; 2]>,
    pub controls: SmallVec<[FlatId; 2]>,
    /// Empty for `Forward`, whose outputs are its inputs.
    pub dtypes: SmallVec<[DType; 8]>,
}

impl FlatNode {
    pub(crate) fn forward(inputs: impl IntoIterator<Item = Edge>, controls: impl IntoIterator<Item = FlatId>) -> Self {
        let (inputs, controls) = (inputs.into_iter().collect(), controls.into_iter().collect());
        FlatNode { role: Role::Forward, inputs, controls, dtypes: SmallVec::new() }
    }

    pub fn operation(&self) -> Option<&Operation> {
        if let Role::Op(operation) = &self.role { Some(operation) } else { None }
    }

    /// Whether this node is the op `name`, or the form of it that passes references.
    pub fn is(&self, name: &str) -> bool {
        self.operation().is_some_and(|node| node.op() == name || node.op().strip_prefix("Ref") == Some(name))
    }

    pub fn output_count(&self) -> usize {
        if matches!(self.role, Role::Forward) { self.inputs.len() } else { self.dtypes.len() }
    }

    /// The nodes that must run first, by data and by control edges.
    pub fn predecessors(&self) -> impl Iterator<Item = FlatId> {
        self.inputs.iter().map(|edge| edge.node).chain(self.controls.iter().copied())
    }
}

/// What one request needs, with its calls inlined and its edges checked.
///
/// Each node comes after its predecessors, except that a Merge comes before the NextIteration that feeds it.
#[derive(Clone)]
pub struct FlatGraph {
    pub nodes: Vec<FlatNode>,
    pub fetches: Vec<Edge>,
    pub targets: Vec<FlatId>,
}

impl FlatGraph {
    /// The edge that this one forwards, or else itself.
    pub fn source(&self, mut edge: Edge) -> Edge {
        while matches!(self.nodes[edge.node].role, Role::Forward) {
            edge = self.nodes[edge.node].inputs[edge.port];
        }
        edge
    }

    pub fn dtype(&self, edge: Edge) -> DType {
        let source = self.source(edge);
        self.nodes[source.node].dtypes[source.port]
    }

    /// Which feed or argument an edge forwards, if any.
    pub fn feed_position(&self, edge: Edge) -> Option<usize> {
        if let Role::Feed { position, .. } = self.nodes[self.source(edge).node].role { Some(position) } else { None }
    }

    /// Whether a loop with this body keeps an argument the same throughout.
    pub fn returns_unchanged(&self, position: usize) -> bool {
        self.fetches.get(position).is_some_and(|&edge| self.feed_position(edge) == Some(position))
    }

    /// Keeps only what the fetches and targets depend on, in depth-first order, which puts a value near its uses.
    pub fn pruned_and_sorted(self) -> Result<FlatGraph> {
        const UNSEEN: usize = usize::MAX;
        const OPEN: usize = usize::MAX - 1;
        let mut position = vec![UNSEEN; self.nodes.len()];
        let mut order = Vec::new();
        let mut roots: Vec<_> = self.fetches.iter().map(|edge| edge.node).chain(self.targets.clone()).rev().collect();
        let mut path = Vec::new();
        while let Some(root) = roots.pop() {
            if position[root] == UNSEEN {
                position[root] = OPEN;
                path.push((root, self.nodes[root].predecessors()));
            }
            while let Some((id, predecessors)) = path.last_mut() {
                match predecessors.next() {
                    Some(next) if self.nodes[next].is("NextIteration") && self.nodes[*id].is("Merge") => {
                        roots.push(next)
                    }
                    Some(next) if position[next] == UNSEEN => {
                        position[next] = OPEN;
                        path.push((next, self.nodes[next].predecessors()));
                    }
                    Some(next) if position[next] == OPEN => {
                        let cycle = path.iter().map(|(id, _)| *id).skip_while(|&id| id != next);
                        let error = error!("the graph has a cycle that is not a loop with a NextIteration");
                        let operation = cycle.filter_map(|id| self.nodes[id].operation()).next();
                        return Err(operation.into_iter().fold(error, |error, node| node.blame(error)));
                    }
                    Some(_) => {}
                    None => {
                        position[*id] = order.len();
                        order.push(*id);
                        path.pop();
                    }
                }
            }
        }
        drop(path);

        let FlatGraph { nodes, mut fetches, mut targets } = self;
        let mut nodes: Vec<_> = nodes.into_iter().map(Some).collect();
        let mut nodes: Vec<_> = order.iter().filter_map(|&id| nodes[id].take()).collect();
        for node in &mut nodes {
            node.inputs
                .iter_mut()
                .map(|edge| &mut edge.node)
                .chain(&mut node.controls)
                .for_each(|id| *id = position[*id]);
        }
        fetches.iter_mut().map(|edge| &mut edge.node).chain(&mut targets).for_each(|id| *id = position[*id]);
        Ok(FlatGraph { nodes, fetches, targets })
    }
}
