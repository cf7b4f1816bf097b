//! Running a program's steps in order.
//!
//! A step that has a dead input does not run, and its outputs are dead too: that is how TensorFlow 1 skips the branch
//! that a Switch did not take, and how a loop ends.

use std::mem;

use smallvec::SmallVec;
use thalweg_graph::Operation;
use thalweg_ir::Builder;
use thalweg_ops::{Call, Lowering, Node, Variable};
use thalweg_tensor::{DType, Result, Tensor, allowance, bail, require};

use crate::Session;
use crate::cluster::Cluster;
use crate::direct::Direct;
use crate::program::{Action, Kernel, KernelBody, Loop, Operand, Program, Read, Step};

/// What an edge carries.
#[derive(Clone, Default)]
pub(crate) enum Slot {
    #[default]
    Dead,
    /// What a live control edge carries.
    Done,
    Tensor(Tensor),
    /// A handle to a variable, which the first op that computes will read.
    Ref(Tensor),
}

impl Slot {
    pub(crate) fn is_dead(&self) -> bool {
        matches!(self, Slot::Dead)
    }

    pub(crate) fn as_tensor(&self) -> Option<&Tensor> {
        if let Slot::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub(crate) fn into_tensor(self) -> Result<Tensor> {
        match self {
            Slot::Tensor(tensor) => Ok(tensor),
            Slot::Ref(handle) => handle.object::<Variable>()?.read(),
            Slot::Dead | Slot::Done => bail!("the tensor has no value: it lies in a branch that was not taken"),
        }
    }
}

/// What all the steps of a run share.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) session: &'a Session,
    pub(crate) compiles: bool,
    /// How many functions are running.
    pub(crate) depth: usize,
}

impl Context<'_> {
    /// Fails if the run is past its deadline, cancelled, or over its memory cap. Every loop must pass through here.
    #[inline]
    pub(crate) fn check(self) -> Result<()> {
        allowance::check()
    }

    pub(crate) fn read(self, Read { dtype, declaration, variable, .. }: &Read) -> Result<Tensor> {
        match variable.get() {
            Some(variable) => variable.read_as(*dtype),
            None => {
                let found = Variable::declared_by(declaration, &self.session.resources)?;
                variable.get_or_init(|| found).read_as(*dtype)
            }
        }
    }

    /// Runs a lowered op at once.
    pub(crate) fn evaluate(
        self,
        lowering: Lowering,
        operation: &Operation,
        inputs: impl Iterator<Item = Tensor>,
    ) -> Result<Vec<Tensor>> {
        self.check()?;
        let builder = Builder::evaluating(self.session.backend.machine().clone()).with_adjoint_kernels();
        let inputs = inputs.map(|input| builder.constant(input)).collect();
        let outputs = self.session.timed(operation, || Node::lower(lowering, operation, &builder, inputs))?;
        outputs.into_iter().map(|output| output.tensor()).collect()
    }
}

impl Program {
    pub(crate) fn run(
        &self,
        context: Context<'_>,
        feeds: impl ExactSizeIterator<Item = Tensor>,
    ) -> Result<Vec<Tensor>> {
        require!(feeds.len() == self.feeds.len(), "expected {} inputs, not {}", self.feeds.len(), feeds.len());
        match &self.direct {
            Some(direct) => self.call(direct, context, feeds),
            None => self.step_through(context, feeds),
        }
    }

    fn call(&self, direct: &Direct, context: Context<'_>, feeds: impl Iterator<Item = Tensor>) -> Result<Vec<Tensor>> {
        context.check()?;
        let feeds: SmallVec<[Tensor; 4]> = feeds.collect();
        let are_right =
            self.feeds.iter().zip(&feeds).all(|(feed, fed)| feed.as_ref().is_none_or(|it| it.dtype == fed.dtype()));
        match are_right.then(|| direct.run(context, self, &feeds)).flatten() {
            Some(results) => Ok(results),
            None => self.step_through(context, feeds.into_iter()),
        }
    }

    fn step_through(&self, context: Context<'_>, feeds: impl Iterator<Item = Tensor>) -> Result<Vec<Tensor>> {
        let mut run = Run { context, slots: vec![Slot::Dead; self.slots], arguments: Vec::new() };
        for (feed, tensor) in self.feeds.iter().zip(feeds).filter_map(|(feed, tensor)| Some((feed.as_ref()?, tensor))) {
            require!(tensor.dtype() == feed.dtype, "{:?} must be {}, not {}", feed.name, feed.dtype, tensor.dtype());
            if let Some(slot) = feed.slot {
                run.slots[slot] = Slot::Tensor(tensor);
            }
        }
        run.steps(&self.steps)?;
        self.fetches.iter().map(|fetch| run.read(fetch).into_tensor()).collect()
    }
}

struct Run<'a> {
    context: Context<'a>,
    slots: Vec<Slot>,
    /// Reused by every kernel.
    arguments: Vec<Tensor>,
}

impl Run<'_> {
    fn read(&mut self, operand: &Operand) -> Slot {
        match operand {
            Operand::Constant(tensor) => Slot::Tensor(tensor.clone()),
            Operand::Copy(slot) => self.slots[*slot].clone(),
            Operand::Move(slot) => mem::take(&mut self.slots[*slot]),
        }
    }

    fn release(&mut self, operand: &Operand) {
        if let Operand::Move(slot) = *operand {
            self.slots[slot] = Slot::Dead;
        }
    }

    fn is_dead(&self, operand: &Operand) -> bool {
        matches!(*operand, Operand::Copy(slot) | Operand::Move(slot) if self.slots[slot].is_dead())
    }

    fn write(&mut self, step: &Step, port: usize, value: Slot) {
        if let Some(slot) = step.outputs[port] {
            self.slots[slot] = value;
        }
    }

    fn kill(&mut self, step: &Step) {
        (0..step.outputs.len()).for_each(|port| self.write(step, port, Slot::Dead));
    }

    fn steps(&mut self, steps: &[Step]) -> Result<()> {
        self.context.check()?;
        steps.iter().try_for_each(|step| self.step(step))
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        let is_dead = || {
            step.inputs.iter().any(|input| self.is_dead(input))
                || step.gates.iter().any(|&gate| self.slots[gate].is_dead())
        };
        match &step.action {
            Action::Loop(frame) => return self.iterate(frame),
            Action::Cluster(cluster) => return self.cluster(step, cluster),
            Action::Trigger => {}
            Action::Read(read) => {
                let value = self.context.read(read).map_err(|error| read.operation.blame(error))?;
                self.write(step, 0, Slot::Tensor(value));
            }
            Action::Merge => {
                let Some(chosen) = step.inputs.iter().position(|input| !self.is_dead(input)) else {
                    self.kill(step);
                    return Ok(());
                };
                let value = self.read(&step.inputs[chosen]);
                self.write(step, 0, value);
                if step.outputs[1].is_some() {
                    self.write(step, 1, Slot::Tensor(Tensor::scalar(chosen as i32)));
                }
            }
            Action::Exit if is_dead() => return Ok(()),
            _ if is_dead() => {
                step.inputs.iter().for_each(|input| self.release(input));
                self.kill(step);
                return Ok(());
            }
            Action::Forward | Action::Exit => {
                for (port, input) in step.inputs.iter().enumerate() {
                    let value = self.read(input);
                    self.write(step, port, value);
                }
            }
            Action::Switch(operation) => {
                let (value, predicate) = (self.read(&step.inputs[0]), self.read(&step.inputs[1]));
                let port = chosen_port(predicate, step.outputs.len() - 1).map_err(|error| operation.blame(error))?;
                self.kill(step);
                self.write(step, port, value);
            }
            Action::Kernel(kernel) => self.kernel(step, kernel).map_err(|error| kernel.operation.blame(error))?,
        }
        self.write(step, step.outputs.len() - 1, Slot::Done);
        Ok(())
    }

    fn cluster(&mut self, step: &Step, cluster: &Cluster) -> Result<()> {
        let context = self.context;
        if let Some(outputs) = cluster.run_as_one_plan(context, &step.inputs, &self.slots) {
            step.inputs.iter().for_each(|input| self.release(input));
            outputs.enumerate().for_each(|(port, value)| self.write(step, port, value));
            return Ok(());
        }
        let outputs = cluster.run(context, &mut step.inputs.iter().map(|input| self.read(input)))?;
        outputs.enumerate().for_each(|(port, value)| self.write(step, port, value));
        Ok(())
    }

    fn kernel(&mut self, step: &Step, kernel: &Kernel) -> Result<()> {
        let (Kernel { operation, body, takes_ref, gives_ref }, context) = (kernel, self.context);
        for (input, &takes_ref) in step.inputs.iter().zip(takes_ref) {
            let argument = match self.read(input) {
                Slot::Ref(handle) if takes_ref => handle,
                other => other.into_tensor()?,
            };
            self.arguments.push(argument);
        }
        let (inputs, Session { backend, resources, .. }) = (&mut self.arguments, context.session);
        let outputs = match body {
            KernelBody::Host(run, cache) => context.session.timed(operation, || {
                run(&mut Call { operation, inputs, machine: backend.machine(), resources, cache })
            }),
            KernelBody::Lowered(lowering) => context.evaluate(*lowering, operation, inputs.drain(..)),
            KernelBody::Functional(functional) => functional.run(context, mem::take(inputs)),
        }?;
        inputs.clear();
        context.check()?;
        require!(outputs.len() == gives_ref.len(), "it gave {} outputs, not {}", outputs.len(), gives_ref.len());
        for (port, output) in outputs.into_iter().enumerate() {
            self.write(step, port, if gives_ref[port] { Slot::Ref(output) } else { Slot::Tensor(output) });
        }
        Ok(())
    }

    fn iterate(&mut self, frame: &Loop) -> Result<()> {
        let results = frame.exits.iter().chain(frame.carried.iter().map(|(_, slot)| slot));
        results.for_each(|&slot| self.slots[slot] = Slot::Dead);
        loop {
            self.steps(&frame.body)?;
            frame.initial.iter().for_each(|&slot| self.slots[slot] = Slot::Dead);
            frame.carried.iter().for_each(|&(staged, slot)| self.slots[slot] = mem::take(&mut self.slots[staged]));
            if frame.carried.iter().all(|&(_, slot)| self.slots[slot].is_dead()) {
                return Ok(());
            }
        }
    }
}

/// An index that is out of range picks the last port.
fn chosen_port(predicate: Slot, ports: usize) -> Result<usize> {
    let predicate = predicate.into_tensor()?;
    require!(predicate.rank() == 0, "the predicate must be a scalar, not of shape {:?}", predicate.shape());
    let index = if predicate.dtype() == DType::Bool { (*predicate.item::<bool>()?).into() } else { predicate.int()? };
    Ok((index as usize).min(ports - 1))
}
