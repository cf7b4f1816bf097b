//! The loops of TensorFlow 1: which nodes lie in which, and an order that runs each loop as one step of its parent.

use rustc_hash::FxHashMap;
use thalweg_graph::{FlatGraph, FlatId};
use thalweg_tensor::{Result, bail, error, require};

const MAX_NESTING: usize = 100;

pub type FrameId = usize;
pub const ROOT: FrameId = 0;

#[derive(Default)]
pub struct Frame {
    pub parent: FrameId,
    depth: usize,
    pub enters: Vec<FlatId>,
}

/// Something that a frame runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unit {
    Node(FlatId),
    Loop(FrameId),
}

pub struct Frames {
    pub frames: Vec<Frame>,
    /// Where each node runs. An Enter runs outside its loop, and an Exit inside.
    pub home: Vec<FrameId>,
}

impl Frames {
    pub fn find(graph: &FlatGraph) -> Result<Frames> {
        let mut frames = vec![Frame::default()];
        let (mut home, mut by_name) = (Vec::new(), FxHashMap::default());
        // Where each node's outputs can be read. A constant's can be read anywhere.
        let mut visible: Vec<Option<FrameId>> = Vec::new();
        for (id, node) in graph.nodes.iter().enumerate() {
            let blame = |error| node.operation().into_iter().fold(error, |error, operation| operation.blame(error));
            let mut sources = node.predecessors().filter_map(|source| *visible.get(source)?);
            let frame = sources.next().unwrap_or(ROOT);
            if sources.any(|other| other != frame) {
                return Err(blame(error!("its inputs lie in different loops")));
            }
            home.push(frame);
            visible.push(match node.operation() {
                Some(operation) if node.is("Enter") => {
                    let depth = frames[frame].depth + 1;
                    require!(depth <= MAX_NESTING, "loops nest more than {MAX_NESTING} deep");
                    let name: &str = operation.attr("frame_name").map_err(blame)?;
                    let inner = *by_name.entry((frame, operation.scope(), name)).or_insert(frames.len());
                    if inner == frames.len() {
                        frames.push(Frame { parent: frame, depth, enters: Vec::new() });
                    }
                    frames[inner].enters.push(id);
                    Some(inner)
                }
                _ if frame == ROOT && (node.is("Exit") || node.is("NextIteration")) => {
                    return Err(blame(error!("it lies in no loop")));
                }
                _ if node.is("Exit") => Some(frames[frame].parent),
                _ if node.is("Const") => None,
                _ => Some(frame),
            });
        }
        let is_outside = |edge: &thalweg_graph::Edge| visible[edge.node].is_none_or(|frame| frame == ROOT);
        require!(graph.fetches.iter().all(is_outside), "a tensor inside a loop cannot be fetched");
        Ok(Frames { frames, home })
    }

    pub fn home_of(&self, unit: Unit) -> FrameId {
        match unit {
            Unit::Node(id) => self.home[id],
            Unit::Loop(frame) => self.frames[frame].parent,
        }
    }

    /// What must run before a unit, within one iteration of its frame.
    pub fn dependencies(&self, graph: &FlatGraph, unit: Unit) -> Vec<Unit> {
        let source = |id: FlatId| match &graph.nodes[id] {
            node if node.is("Exit") => Some(Unit::Loop(self.home[id])),
            node if node.is("Enter") || node.is("NextIteration") || node.is("Const") => None,
            _ => Some(Unit::Node(id)),
        };
        match unit {
            Unit::Node(id) => graph.nodes[id].predecessors().filter_map(source).collect(),
            Unit::Loop(frame) => self.frames[frame].enters.iter().copied().map(Unit::Node).collect(),
        }
    }

    /// All units, each after its dependencies.
    pub fn order(&self, graph: &FlatGraph) -> Result<Vec<Unit>> {
        let all = (0..graph.nodes.len()).map(Unit::Node).chain((1..self.frames.len()).map(Unit::Loop));
        if self.frames.len() == 1 {
            return Ok(all.collect());
        }
        let (mut order, mut is_done) = (Vec::new(), FxHashMap::default());
        // Each unit is on the stack twice: to be opened, and under its dependencies to be closed.
        let mut stack: Vec<_> = all.rev().map(|unit| (unit, false)).collect();
        while let Some((unit, is_closing)) = stack.pop() {
            match is_done.get(&unit) {
                _ if is_closing => {
                    is_done.insert(unit, true);
                    order.push(unit);
                }
                Some(true) => {}
                Some(false) => bail!("a loop's input depends on that loop's result"),
                None => {
                    is_done.insert(unit, false);
                    stack.push((unit, true));
                    stack.extend(self.dependencies(graph, unit).into_iter().rev().map(|unit| (unit, false)));
                }
            }
        }
        Ok(order)
    }
}
