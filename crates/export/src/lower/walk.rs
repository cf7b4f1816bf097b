//! Running a flat graph on symbols, with the branches and loops of TensorFlow 1.
//!
//! An edge is dead, or live within a scope. A node runs in the innermost scope of its inputs, a Switch on data leads
//! into the arms of a fork, and a Merge leads out again. A frame is traced with its own Switches held one way.

use thalweg_graph::{Edge, FlatGraph, FlatId, FlatNode, Operation, Role};
use thalweg_ir::Value;
use thalweg_runtime::frames::{FrameId, Frames, Unit};
use thalweg_tensor::{Error, Result, Tensor, error, require};

use super::branches::Decision;
use super::dag::{Dag, ROOT, ScopeId};
use super::refusal;
use super::sym::Sym;
use super::tracer::{Tracer, blame};
use crate::program::Origin;

pub(super) struct Flat {
    graph: FlatGraph,
    frames: Frames,
    /// For each frame, what it runs, in order.
    units: Vec<Vec<Unit>>,
    constants: Vec<(FlatId, Operation, Value)>,
}

/// `None` if it is dead.
type Flow = Option<(Sym, ScopeId)>;

/// A frame, as a loop.
struct Shape {
    /// Each Merge, with its first value and its next.
    merges: Vec<(FlatId, Edge, Edge)>,
    predicate: Edge,
    /// The output of a Switch that stays in the loop.
    staying: usize,
}

impl Flat {
    pub(super) fn new(dag: &mut Dag, graph: FlatGraph) -> Result<Flat> {
        let frames = Frames::find(&graph)?;
        let mut units = vec![Vec::new(); frames.frames.len()];
        frames.order(&graph)?.into_iter().for_each(|unit| units[frames.home_of(unit)].push(unit));
        let (mut constants, origin) = (Vec::new(), dag.origin);
        for (id, node) in graph.nodes.iter().enumerate() {
            if let Some(operation) = node.operation().filter(|_| node.is("Const")) {
                let tensor: Tensor = operation.attr("value").map_err(|error| operation.blame(error))?;
                let problem = error!("its value is {}, but its dtype is {}", tensor.dtype(), node.dtypes[0]);
                if tensor.dtype() != node.dtypes[0] {
                    return Err(operation.blame(problem));
                }
                dag.set_origin(Origin { name: operation.name(), op: "Const".into() });
                constants.push((id, operation.clone(), dag.constant(tensor)));
            }
        }
        dag.origin = origin;
        Ok(Flat { graph, frames, units, constants })
    }

    fn nodes_in(&self, frame: FrameId) -> impl Iterator<Item = (FlatId, &FlatNode)> {
        let id = |unit: &Unit| if let Unit::Node(id) = *unit { Some((id, &self.graph.nodes[id])) } else { None };
        self.units[frame].iter().filter_map(id)
    }

    fn is_loop_merge(&self, node: &FlatNode) -> bool {
        node.is("Merge") && node.inputs.iter().any(|edge| self.graph.nodes[edge.node].is("NextIteration"))
    }

    fn shape(&self, frame: FrameId) -> Result<Shape> {
        let (nodes, mut merges, mut exit) = (&self.graph.nodes, Vec::new(), None);
        let is_first = |id: FlatId| {
            nodes[id].is("Enter") && nodes[id].operation().is_some_and(|it| it.attr("is_constant") == Ok(false))
        };
        for (id, node) in self.nodes_in(frame) {
            if self.is_loop_merge(node) {
                merges.push(match node.inputs[..] {
                    [a, b] if is_first(a.node) => (id, a, b),
                    [a, b] if is_first(b.node) => (id, b, a),
                    _ => return Err(irregular(node)),
                });
            } else if node.predecessors().any(is_first) {
                return Err(irregular(node));
            } else if node.is("Exit") {
                let mut sources = std::iter::successors(Some(node.inputs[0]), |edge| {
                    nodes[edge.node].inputs.first().copied().filter(|source| source.node < edge.node)
                });
                let switch = sources.find(|edge| nodes[edge.node].is("Switch") && self.frames.home[edge.node] == frame);
                exit = exit.or(switch);
            }
        }
        let exit = exit.ok_or_else(|| irregular(&nodes[self.frames.frames[frame].enters[0]]))?;
        Ok(Shape { merges, predicate: self.graph.source(nodes[exit.node].inputs[1]), staying: 1 - exit.port })
    }
}

fn irregular(node: &FlatNode) -> Error {
    let refusal = refusal("its frame is no loop of the usual form, with one predicate for all of its values");
    node.operation().into_iter().fold(refusal, |error, operation| operation.blame(error))
}

impl Tracer<'_> {
    /// Runs a graph in the current scope, which is the base.
    pub(super) fn call(&mut self, flat: &Flat, args: &[Sym]) -> Result<Vec<Sym>> {
        let count = flat.graph.nodes.len();
        let mut walk = Walk { flat, args, outputs: vec![Vec::new(); count], scopes: vec![None; count] };
        for (id, operation, value) in &flat.constants {
            let outputs = self.at_root(|tracer| tracer.annotated(operation, vec![Sym::Tensor(*value)]));
            walk.give(*id, outputs.map_err(|error| operation.blame(error))?, ROOT);
        }
        walk.frame(self, 0, None)?;
        let fetch = |&edge: &Edge| match walk.flow(edge) {
            Some((sym, scope)) if self.dag.is_within(self.base, scope) => self.dereferenced(&sym),
            Some(_) => Err(refusal("a result lies in a branch that the data may not take")),
            None => Err(error!("a result has no value: it lies in a branch that is not taken")),
        };
        flat.graph.fetches.iter().map(fetch).collect()
    }
}

struct Walk<'a> {
    flat: &'a Flat,
    args: &'a [Sym],
    outputs: Vec<Vec<Flow>>,
    /// Where each node has run, if it has.
    scopes: Vec<Option<ScopeId>>,
}

impl Walk<'_> {
    fn flow(&self, edge: Edge) -> Flow {
        self.outputs[edge.node].get(edge.port)?.clone()
    }

    fn give(&mut self, id: FlatId, outputs: impl IntoIterator<Item = Sym>, scope: ScopeId) {
        (self.outputs[id], self.scopes[id]) =
            (outputs.into_iter().map(|sym| Some((sym, scope))).collect(), Some(scope));
    }

    fn kill(&mut self, id: FlatId) {
        (self.outputs[id], self.scopes[id]) = (Vec::new(), None);
    }

    /// Each Switch on the predicate in `held` gives the output beside it.
    fn frame(&mut self, tracer: &mut Tracer<'_>, frame: FrameId, held: Option<(Edge, usize)>) -> Result<()> {
        for &unit in &self.flat.units[frame] {
            match unit {
                Unit::Loop(inner) => self.repeat(tracer, inner)?,
                Unit::Node(id) => self.node(tracer, id, held).map_err(|error| {
                    self.flat.graph.nodes[id].operation().into_iter().fold(error, |error, it| blame(it, error))
                })?,
            }
            tracer.dag.scope = tracer.base;
        }
        Ok(())
    }

    fn node(&mut self, tracer: &mut Tracer<'_>, id: FlatId, held: Option<(Edge, usize)>) -> Result<()> {
        let node = &self.flat.graph.nodes[id];
        if node.is("Const") || self.flat.is_loop_merge(node) {
            return Ok(());
        }
        self.kill(id);
        node.operation().map_or(Ok(()), |operation| tracer.begin(operation))?;
        if node.is("Merge") {
            return self.merge(tracer, id);
        } else if node.is("ControlTrigger") {
            self.give(id, [], tracer.base);
            return Ok(());
        }
        let flows: Option<Vec<_>> = node.inputs.iter().map(|&edge| self.flow(edge)).collect();
        let gates: Option<Vec<_>> = node.controls.iter().map(|&source| self.scopes[source]).collect();
        let Some((flows, gates)) = flows.zip(gates) else { return Ok(()) };
        let scope = innermost(tracer, flows.iter().map(|(_, scope)| *scope).chain(gates))?;
        let inputs: Vec<_> = flows.into_iter().map(|(sym, _)| sym).collect();
        tracer.dag.scope = scope;
        let outputs = match &node.role {
            Role::Feed { position, name, .. } => {
                let arg = self.args.get(*position).ok_or_else(|| error!("{name} is not given"))?;
                let fits = !matches!(*arg, Sym::Tensor(value) if tracer.dag.dtype(value) != node.dtypes[0]);
                require!(fits, "{name} must be {}", node.dtypes[0]);
                vec![arg.clone()]
            }
            Role::Forward => inputs,
            Role::Op(_) if node.is("Enter") || node.is("Exit") || node.is("NextIteration") => inputs,
            Role::Op(operation) if node.is("Switch") || node.is("_SwitchN") => {
                let port = held.filter(|&(predicate, _)| predicate == self.flat.graph.source(node.inputs[1]));
                return self.switch(tracer, id, operation, &inputs, port.map(|(_, port)| port));
            }
            Role::Op(operation) => tracer.apply(operation, inputs)?,
        };
        self.give(id, outputs, scope);
        Ok(())
    }

    fn switch(
        &mut self,
        tracer: &mut Tracer<'_>,
        id: FlatId,
        operation: &Operation,
        inputs: &[Sym],
        held: Option<usize>,
    ) -> Result<()> {
        let (count, scope) = (operation.output_count()?, tracer.dag.scope);
        let (value, decision) = match (held, tracer.dereferenced(&inputs[1])?) {
            (Some(port), _) => (&inputs[0], Decision::Known(port)),
            (None, Sym::Unneeded) => (&Sym::Unneeded, Decision::Known(0)),
            (None, predicate) => (&inputs[0], tracer.dag.decide(predicate.tensor()?, count)?),
        };
        let flow = |port: usize| match decision {
            Decision::Known(taken) => (port == taken).then(|| (value.clone(), scope)),
            Decision::Open(fork) => Some((value.clone(), tracer.dag.forks[fork].arms[port])),
        };
        (self.outputs[id], self.scopes[id]) = ((0..count).map(flow).collect(), Some(scope));
        Ok(())
    }

    fn merge(&mut self, tracer: &mut Tracer<'_>, id: FlatId) -> Result<()> {
        let (node, mut rows) = (&self.flat.graph.nodes[id], Vec::new());
        for (index, &edge) in (0i32..).zip(&node.inputs) {
            if let Some((sym, scope)) = self.flow(edge) {
                let keeps_ref = node.operation().is_some_and(|merge| merge.op() == "RefMerge");
                let sym = if keeps_ref { sym } else { tracer.dereferenced(&sym)? };
                let index = Sym::Tensor(tracer.dag.constant(Tensor::scalar(index)));
                rows.push((vec![sym, index], innermost(tracer, [scope])?));
            }
        }
        if !rows.is_empty() {
            let (outputs, scope) = tracer.dag.merge(rows)?;
            self.give(id, outputs, scope);
        }
        Ok(())
    }

    fn repeat(&mut self, tracer: &mut Tracer<'_>, frame: FrameId) -> Result<()> {
        let (flat, enters) = (self.flat, &self.flat.frames.frames[frame].enters);
        let exits: Vec<_> = flat.nodes_in(frame).filter(|(_, node)| node.is("Exit")).map(|(id, _)| id).collect();
        exits.iter().for_each(|&exit| self.kill(exit));
        let Some(scopes) = enters.iter().map(|&id| self.scopes[id]).collect::<Option<Vec<_>>>() else { return Ok(()) };
        let (Shape { merges, predicate, staying }, entry) = (flat.shape(frame)?, &flat.graph.nodes[enters[0]]);
        let passed = |tracer: &mut Tracer<'_>, merge: FlatId, sym: Sym| {
            let keeps_ref = flat.graph.nodes[merge].operation().is_some_and(|merge| merge.op() == "RefMerge");
            if keeps_ref { Ok(sym) } else { tracer.dereferenced(&sym) }
        };
        let mut initial = Vec::new();
        for &(merge, first, _) in &merges {
            initial.push(passed(tracer, merge, self.flow(first).ok_or_else(|| irregular(entry))?.0)?);
        }
        tracer.dag.scope = innermost(tracer, scopes)?;
        entry.operation().map_or(Ok(()), |operation| tracer.begin(operation))?;
        let last = tracer.repeat(initial, &mut |tracer, values, goes_on| {
            let (base, origin) = (tracer.base, tracer.dag.origin);
            for (&(merge, ..), value) in merges.iter().zip(values) {
                self.give(merge, [value, Sym::Refused(irregular(&flat.graph.nodes[merge]))], base);
            }
            self.frame(tracer, frame, Some((predicate, if goes_on { staying } else { 1 - staying })))?;
            tracer.dag.origin = origin;
            let settled = |edge: Edge| {
                self.flow(edge).filter(|(_, scope)| tracer.dag.is_within(base, *scope)).map(|(sym, _)| sym)
            };
            let (verdict, next): (_, Vec<_>) =
                (settled(predicate), merges.iter().map(|&(.., next)| settled(next)).collect());
            let is_regular = if goes_on {
                next.iter().all(Option::is_some) && exits.iter().all(|&exit| self.scopes[exit].is_none())
            } else {
                merges.iter().all(|&(.., next)| self.flow(next).is_none())
            };
            let verdict = tracer.dereferenced(&verdict.filter(|_| is_regular).ok_or_else(|| irregular(entry))?)?;
            let truth = tracer.truth(&verdict)?;
            let condition = if staying == 1 { truth } else { tracer.dag.formula([truth], |[truth]| !truth)? };
            let next =
                merges.iter().zip(next.into_iter().flatten()).map(|(&(merge, ..), sym)| passed(tracer, merge, sym));
            Ok((condition, next.collect::<Result<_>>()?))
        });
        last.map(drop).map_err(|error| entry.operation().into_iter().fold(error, |error, it| blame(it, error)))
    }
}

/// The scope that lies within the base and all of these.
fn innermost(tracer: &Tracer<'_>, scopes: impl IntoIterator<Item = ScopeId>) -> Result<ScopeId> {
    scopes.into_iter().try_fold(tracer.base, |inner, scope| match scope {
        _ if tracer.dag.is_within(inner, scope) => Ok(inner),
        _ if tracer.dag.is_within(scope, inner) => Ok(scope),
        _ => Err(refusal("its inputs lie in branches of which neither holds the other")),
    })
}
