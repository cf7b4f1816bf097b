use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use thalweg_ir::{Function, Prim, Value};
use thalweg_opt::{Access, Schedule, Step};
use thalweg_tensor::{Result, Tensor, require};

use crate::bind::Binding;
use crate::loops::CompiledLoop;
use crate::prepare::{Want, Weight, prepare};
use crate::product::{self, Packing};
use crate::{Backend, Timing};

const MAX_BINDINGS: usize = 16;

/// A compiled function. Concurrent runs share it, and each takes an arena of its own.
pub struct Plan {
    pub(crate) schedule: Schedule,
    /// By step: its loop, and which weight is its packed right operand.
    pub(crate) loops: Vec<Option<CompiledLoop>>,
    pub(crate) packed: Vec<Option<usize>>,
    /// Which weight each prepared value is.
    pub(crate) plain: FxHashMap<Value, usize>,
    wants: Vec<Want>,
    stable_inputs: Vec<usize>,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// The latest first.
    bindings: Vec<Arc<Binding>>,
    /// With the version of each stable input that they were prepared from.
    weights: Option<(Vec<(u64, usize)>, Weights)>,
}

type Weights = Arc<[Arc<Weight>]>;

impl Plan {
    pub fn compile(backend: &Backend, function: Function) -> Result<Plan> {
        let schedule = thalweg_opt::optimise(&backend.machine, function, backend.passes)?;
        tracing::debug!("the steps of a plan:\n{schedule}");
        let Schedule { function, prepared, steps, results, .. } = &schedule;
        let is_prepared = |value: Value| prepared[value.index()];
        let (mut wants, mut loops, mut packed, mut read) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for step in steps {
            let mut inputs = step.inputs();
            let is_plain = inputs
                .iter()
                .map(|access| access.base)
                .chain(step.outputs())
                .all(|value| function[value].ty.dtype.is_plain());
            require!(is_plain, Unimplemented, "a plan cannot compute on strings or handles");
            loops.push(match step {
                Step::Loop(body) | Step::Product(_, Some(body)) => {
                    Some(CompiledLoop::new(backend.machine.isa(), function, body, backend.passes.machine_code)?)
                }
                _ => None,
            });
            packed.push(None);
            if let Step::Product(product, _) = step
                && is_prepared(product.right.owner)
                && function.stable[product.right.value().index()]
                && let Some(packing) = product::packing(backend, function, product)?
            {
                packed[loops.len() - 1] = Some(wants.len());
                wants.push((inputs.remove(1).owner, Some(packing)));
            }
            read.extend(inputs.iter().map(|access| access.owner));
        }

        let checks = function.values().filter(|&value| function[value].prim.may_fail());
        let mut plain = FxHashMap::default();
        for value in read.into_iter().chain(results.iter().map(|result| result.owner)).chain(checks) {
            if is_prepared(value) && !matches!(function[value].prim, Prim::Param { .. }) {
                plain.entry(value).or_insert_with(|| (wants.len(), wants.push((value, None))).0);
            }
        }
        let stable_input = |value: Value| {
            if let Prim::Param { index, .. } = function[value].prim {
                function.stable[value.index()].then_some(index)
            } else {
                None
            }
        };
        let stable_inputs = function.values().filter_map(stable_input).collect();
        Ok(Plan { schedule, loops, packed, plain, wants, stable_inputs, recent: Mutex::default() })
    }

    /// The inputs and the symbols are ones that the function's guards admit.
    pub fn run(
        &self,
        backend: &Backend,
        inputs: &[&Tensor],
        symbols: &[i64],
        observer: Option<&dyn Fn(Timing)>,
    ) -> Result<Vec<Tensor>> {
        let mut recent = self.recent.lock();
        let (binding, weights) =
            (self.binding(&mut recent, backend, symbols)?, self.weights(&mut recent, backend, inputs)?);
        drop(recent);
        binding.execute(self, backend, inputs, &weights, observer)
    }

    /// How a step's right operand is kept, if it is.
    pub(crate) fn packing(&self, step: usize) -> Option<&Packing> {
        self.wants[self.packed[step]?].1.as_ref()
    }

    /// What a step reads, where its loop reads each operand once however often it is used.
    pub(crate) fn operands(&self, step: usize) -> Vec<&Access> {
        let of_loop = self.loops[step].iter().flat_map(|compiled| &compiled.inputs).map(|(access, _)| access);
        match &self.schedule.steps[step] {
            Step::Loop(_) => of_loop.collect(),
            Step::Product(product, _) => product.inputs().chain(of_loop).collect(),
            other => other.inputs(),
        }
    }

    fn binding(
        &self,
        Recent { bindings, .. }: &mut Recent,
        backend: &Backend,
        symbols: &[i64],
    ) -> Result<Arc<Binding>> {
        match bindings.iter().position(|binding| binding.symbols.iter().eq(symbols)) {
            Some(position) => bindings[..=position].rotate_right(1),
            None => {
                bindings.insert(0, Arc::new(Binding::new(self, backend, symbols)?));
                bindings.truncate(MAX_BINDINGS);
            }
        }
        Ok(bindings[0].clone())
    }

    fn weights(&self, recent: &mut Recent, backend: &Backend, inputs: &[&Tensor]) -> Result<Weights> {
        let versions = self.stable_inputs.iter().map(|&input| inputs[input].version());
        if let Some((_, weights)) =
            recent.weights.as_ref().filter(|(seen, _)| versions.clone().eq(seen.iter().copied()))
        {
            return Ok(weights.clone());
        }
        let is_first = recent.weights.is_none();
        let weights: Arc<[_]> = prepare(backend, &self.schedule.function, &self.wants, inputs, is_first)?.into();
        recent.weights = Some((versions.collect(), weights.clone()));
        Ok(weights)
    }
}
