//! A run of pure nodes, which is compiled if it can be and evaluated op by op if not.
//!
//! An op may need the elements of an input that the cluster itself computes from data, as a Reshape needs its shape.
//! The plan then ends before that op and another begins there, to which those elements are an input like any other.

use std::mem;
use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use thalweg_graph::{Edge, FlatId, Operation, PartialShape};
use thalweg_ops::{Body, Lowering};
use thalweg_tensor::{DType, Result, Tensor, require};

use crate::executor::{Context, Slot};
use crate::program::{Action, Layout, Operand, Step, Volatility};
use crate::segment::Segment;

/// The number of a value within a cluster: first its inputs, then each member's outputs and control output.
pub(crate) type Local = usize;

pub(crate) struct Cluster {
    pub(crate) members: Vec<Member>,
    pub(crate) locals: Vec<LocalInfo>,
    /// For each input, what the graph says about its shape.
    pub(crate) declared: Vec<PartialShape>,
    exports: Vec<Local>,
}

pub(crate) struct Member {
    /// `None` for a node that only forwards its inputs.
    pub(crate) op: Option<(Lowering, Operation)>,
    pub(crate) inputs: SmallVec<[Input; 2]>,
    gates: Vec<Local>,
    /// Its control output follows these.
    pub(crate) outputs: Range<Local>,
    /// The plans that start here.
    segment: OnceLock<Box<Segment>>,
}

pub(crate) enum Input {
    Constant(Box<Tensor>),
    Local(Local),
}

#[derive(Clone, Copy)]
pub(crate) struct LocalInfo {
    /// `None` for a control edge.
    pub(crate) dtype: Option<DType>,
    pub(crate) volatility: Volatility,
    /// The last member that reads it, or `usize::MAX` if it leaves the cluster.
    pub(crate) last_use: usize,
}

impl Cluster {
    pub(crate) fn step(layout: &Layout<'_>, ids: &[FlatId]) -> Step {
        let nodes = &layout.graph.nodes;
        let mut first_output: FxHashMap<FlatId, Local> = ids.iter().map(|&id| (id, 0)).collect();
        let (mut imports, mut imported) = (Vec::new(), FxHashMap::default());
        for edge in ids.iter().flat_map(|&id| nodes[id].inputs.iter().copied().chain(layout.gates(id))) {
            if !first_output.contains_key(&edge.node) && !layout.constants.contains_key(&edge.node) {
                imported.entry(edge).or_insert_with(|| (imports.len(), imports.push(edge)).0);
            }
        }
        let info = |edge: Edge| LocalInfo {
            dtype: (edge.port < nodes[edge.node].output_count()).then(|| layout.graph.dtype(edge)),
            volatility: layout.volatility[edge.node],
            last_use: 0,
        };
        let mut locals: Vec<_> = imports.iter().copied().map(info).collect();
        let (mut members, mut exports, mut outputs) = (Vec::with_capacity(ids.len()), Vec::new(), Vec::new());
        for (index, &id) in ids.iter().enumerate() {
            let mut read = |edge: Edge| {
                let local = imported.get(&edge).copied().unwrap_or_else(|| first_output[&edge.node] + edge.port);
                locals[local].last_use = locals[local].last_use.max(index);
                local
            };
            let gates = layout.gates(id).map(&mut read).collect();
            let inputs = nodes[id].inputs.iter().map(|&edge| match layout.constants.get(&edge.node) {
                Some(tensor) => Input::Constant(Box::new(tensor.clone())),
                None => Input::Local(read(edge)),
            });
            let inputs = inputs.collect();
            let op = nodes[id].operation().and_then(|operation| match thalweg_ops::find(operation.op())? {
                Body::Lowered(lowering) => Some((lowering, operation.clone())),
                Body::Host(_) => None,
            });
            let (first, count) = (locals.len(), nodes[id].output_count());
            first_output.insert(id, first);
            for edge in (0..=count).map(|port| Edge { node: id, port }) {
                let slot = layout.slots.get(&edge).copied();
                exports.extend(slot.map(|_| locals.len()));
                outputs.extend(slot.map(Some));
                locals.push(LocalInfo { last_use: if slot.is_some() { usize::MAX } else { index }, ..info(edge) });
            }
            members.push(Member { op, inputs, gates, outputs: first..first + count, segment: OnceLock::new() });
        }
        let declared =
            |(&edge, info): (&Edge, &LocalInfo)| info.dtype.map(|_| layout.declared_shape(edge)).unwrap_or_default();
        let declared = imports.iter().zip(&locals).map(declared).collect();
        let inputs = imports.iter().map(|&edge| layout.operand(edge)).collect();
        Step {
            action: Action::Cluster(Box::new(Cluster { members, locals, declared, exports })),
            inputs,
            gates: Vec::new(),
            outputs,
        }
    }

    /// The usual case, which borrows the inputs where they lie. `None` leaves it to [`Cluster::run`].
    #[inline]
    pub(crate) fn run_as_one_plan(
        &self,
        context: Context<'_>,
        inputs: &[Operand],
        slots: &[Slot],
    ) -> Option<impl Iterator<Item = Slot> + use<'_>> {
        let slot = |local: Local| match inputs[local] {
            Operand::Copy(slot) | Operand::Move(slot) => Some(&slots[slot]),
            Operand::Constant(_) => None,
        };
        let is_ready = (0..inputs.len()).all(|local| matches!(slot(local), Some(Slot::Tensor(_) | Slot::Done)));
        let mut results =
            is_ready.then(|| self.results_of_one_plan(context, |local| slot(local)?.as_tensor()))??.into_iter();
        let export = move |&local: &Local| {
            self.locals[local].dtype.and_then(|_| results.next()).map_or(Slot::Done, Slot::Tensor)
        };
        Some(self.exports.iter().map(export))
    }

    /// The tensors that leave the cluster, if a plan that is there already covers all of it and succeeds.
    #[inline]
    pub(crate) fn results_of_one_plan<'a>(
        &self,
        context: Context<'_>,
        input: impl Fn(Local) -> Option<&'a Tensor> + Copy,
    ) -> Option<Vec<Tensor>> {
        self.members[0].segment.get().filter(|_| context.compiles)?.run_to_the_end(context, self, input)
    }

    pub(crate) fn run(
        &self,
        context: Context<'_>,
        inputs: &mut dyn Iterator<Item = Slot>,
    ) -> Result<impl Iterator<Item = Slot> + use<'_>> {
        let mut values = Vec::with_capacity(self.locals.len());
        values.extend(inputs);
        let is_all_live = !values.iter().any(Slot::is_dead);
        for value in values.iter_mut().filter(|value| is_all_live && matches!(value, Slot::Ref(_))) {
            *value = Slot::Tensor(mem::take(value).into_tensor()?);
        }
        values.resize_with(self.locals.len(), || Slot::Done);

        let mut next = 0;
        while next < self.members.len() {
            let rest = next..self.members.len();
            let planned = match self.members[next].segment.get_or_init(Box::default) {
                segment if context.compiles && is_all_live => segment.run(context, self, next, &mut values),
                _ => Err(rest),
            };
            next = match planned {
                Ok(end) => end,
                Err(declined) => {
                    declined.clone().try_for_each(|index| self.evaluate(context, index, &mut values))?;
                    declined.end
                }
            };
        }
        Ok(self.exports.iter().map(move |&local| mem::take(&mut values[local])))
    }

    fn evaluate(&self, context: Context<'_>, index: usize, values: &mut [Slot]) -> Result<()> {
        let member = &self.members[index];
        if member.locals_read().chain(member.gates.iter().copied()).any(|local| values[local].is_dead()) {
            values[member.outputs.start..=member.outputs.end].fill(Slot::Dead);
            return Ok(());
        }
        let inputs = member.inputs.iter().map(|input| match input {
            Input::Constant(tensor) => Ok(Tensor::clone(tensor)),
            Input::Local(local) => values[*local].clone().into_tensor(),
        });
        let outputs = match (&member.op, inputs.collect::<Result<Vec<_>>>()) {
            (Some((lowering, operation)), inputs) => {
                let outputs = inputs.and_then(|inputs| context.evaluate(*lowering, operation, inputs.into_iter()));
                let checked = outputs.and_then(|outputs| {
                    self.check_outputs(member, outputs.iter().map(Tensor::dtype)).map(|()| outputs)
                });
                checked.map_err(|error| operation.blame(error))?
            }
            (None, inputs) => inputs?,
        };
        member.outputs.clone().zip(outputs).for_each(|(local, output)| values[local] = Slot::Tensor(output));
        for local in member.locals_read().filter(|&local| self.locals[local].last_use == index) {
            values[local] = Slot::Done;
        }
        Ok(())
    }

    /// Each member's operation, and the members that it reads.
    pub(crate) fn wiring(&self) -> Vec<(Option<&Operation>, Vec<usize>)> {
        let maker = |local: Local| self.members.partition_point(|member| member.outputs.start <= local).checked_sub(1);
        let wired = self.members.iter().map(|member| {
            (member.op.as_ref().map(|(_, operation)| operation), member.locals_read().filter_map(maker).collect())
        });
        wired.collect()
    }

    pub(crate) fn check_outputs(&self, member: &Member, dtypes: impl Iterator<Item = DType> + Clone) -> Result<()> {
        let expected = self.locals[member.outputs.clone()].iter().filter_map(|local| local.dtype);
        let agree = dtypes.clone().eq(expected.clone());
        require!(agree, Internal, "it gave {:?}, not {:?}", dtypes.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        Ok(())
    }
}

impl Member {
    fn locals_read(&self) -> impl Iterator<Item = Local> {
        self.inputs.iter().filter_map(|input| if let Input::Local(local) = *input { Some(local) } else { None })
    }
}
