//! The plan cache: the plans that start at one node of a cluster, and the tracing of new ones.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use thalweg_cpu::{Plan, Timing};
use thalweg_ir::{Builder, Guards, Traced, Val};
use thalweg_ops::Node;
use thalweg_tensor::{Error, Result, Tensor, error};

use crate::Compilation;
use crate::cluster::{Cluster, Input, Local};
use crate::executor::{Context, Slot};
use crate::program::Volatility;

/// Inputs that none of this many plans admits are evaluated, as a cluster that keeps changing is not worth compiling.
const MAX_PLANS: usize = 8;

#[derive(Default)]
pub(crate) struct Segment {
    /// Filled in order, so that finding a plan takes no lock.
    variants: [OnceLock<Variant>; MAX_PLANS],
    compiling: Mutex<()>,
    /// Set if the very first op needs elements that no trace can have.
    is_untraceable: AtomicBool,
}

struct Variant {
    params: Vec<Local>,
    results: Vec<Local>,
    /// The member after its last.
    end: usize,
    guards: Guards,
    plan: Plan,
}

enum Refusal {
    /// This member needs elements that are still being traced.
    Stuck(usize),
    Failed(Error),
}

type Symbols = SmallVec<[i64; 8]>;

impl Segment {
    /// Runs a plan from the member `start`, and gives the member after its last. Or gives members to evaluate instead.
    /// Members are pure, so that is also how bad input gets its error, in the words of the op that objects.
    pub(crate) fn run(
        &self,
        context: Context<'_>,
        cluster: &Cluster,
        start: usize,
        values: &mut [Slot],
    ) -> Result<usize, Range<usize>> {
        if self.is_untraceable.load(Ordering::Relaxed) {
            return Err(start..start + 1);
        }
        let found = self.find(values).map_or_else(|| self.compile(context, cluster, start, values), Ok);
        let outcome = found.and_then(|(variant, symbols)| {
            let inputs = variant.inputs(|local| values[local].as_tensor());
            let results = variant.run(context, cluster, &inputs, &symbols).map_err(Refusal::Failed)?;
            Ok((variant.results.iter().zip(results), variant.end))
        });
        match outcome {
            Ok((results, end)) => {
                results.for_each(|(&local, tensor)| values[local] = Slot::Tensor(tensor));
                Ok(end)
            }
            Err(Refusal::Stuck(_)) => {
                self.is_untraceable.store(true, Ordering::Relaxed);
                Err(start..start + 1)
            }
            Err(Refusal::Failed(cause)) => {
                tracing::debug!(%cause, "evaluating a cluster");
                Err(start..cluster.members.len())
            }
        }
    }

    #[inline]
    pub(crate) fn run_to_the_end<'a>(
        &self,
        context: Context<'_>,
        cluster: &Cluster,
        value: impl Fn(Local) -> Option<&'a Tensor> + Copy,
    ) -> Option<Vec<Tensor>> {
        let mut symbols = Symbols::new();
        for variant in self.variants.iter().map_while(OnceLock::get).filter(|it| it.end == cluster.members.len()) {
            let inputs = variant.inputs(value);
            if variant.guards.admit(&inputs, &mut symbols) {
                return variant.run(context, cluster, &inputs, &symbols).ok();
            }
        }
        None
    }

    fn find(&self, values: &[Slot]) -> Option<(&Variant, Symbols)> {
        let mut symbols = Symbols::new();
        let mut variants = self.variants.iter().map_while(OnceLock::get);
        variants
            .find(|variant| variant.guards.admit(&variant.inputs(|local| values[local].as_tensor()), &mut symbols))
            .map(|variant| (variant, symbols))
    }

    fn compile(
        &self,
        context: Context<'_>,
        cluster: &Cluster,
        start: usize,
        values: &[Slot],
    ) -> Result<(&Variant, Symbols), Refusal> {
        let _alone = self.compiling.lock();
        if let Some(found) = self.find(values) {
            return Ok(found);
        }
        let free = self.variants.iter().find(|variant| variant.get().is_none());
        let free = free.ok_or_else(|| Refusal::Failed(error!(Aborted, "it has outgrown {MAX_PLANS} plans")))?;
        let (began, backend) = (Instant::now(), &context.session.backend);
        let mut end = cluster.members.len();
        let (traced, params, results) = loop {
            match trace(
                &Builder::tracing(backend.machine().clone()).with_adjoint_kernels(),
                cluster,
                start..end,
                values,
            ) {
                Err(Refusal::Stuck(at)) if at > start => end = at,
                outcome => break outcome?,
            }
        };
        let witnessed = context.session.witness.get().map(|witness| (witness, traced.clone()));
        let plan = Plan::compile(backend, traced.function).map_err(Refusal::Failed)?;
        if let Some((witness, traced)) = &witnessed {
            witness.compiled(Compilation {
                members: cluster.wiring(),
                range: start..end,
                traced,
                plan: &plan,
                backend,
            });
        }
        context.session.compilations.fetch_add(1, Ordering::Relaxed);
        tracing::info!(nodes = end - start, took = ?began.elapsed(), "compiled a plan");
        let _ = free.set(Variant { params, results, end, guards: traced.guards, plan });
        self.find(values)
            .ok_or_else(|| Refusal::Failed(error!(Internal, "a plan does not admit the inputs that it was traced on")))
    }
}

impl Variant {
    #[inline]
    fn inputs<'a>(&self, value: impl Fn(Local) -> Option<&'a Tensor>) -> SmallVec<[&'a Tensor; 16]> {
        self.params.iter().filter_map(|&local| value(local)).collect()
    }

    fn run(&self, context: Context<'_>, cluster: &Cluster, inputs: &[&Tensor], symbols: &[i64]) -> Result<Vec<Tensor>> {
        let report = |timing: Timing| context.session.report(cluster, timing);
        let observer = context.session.is_witnessed().then_some(&report as &dyn Fn(Timing));
        let results = self.plan.run(&context.session.backend, inputs, symbols, observer)?;
        tracing::trace!("ran a plan");
        Ok(results)
    }
}

/// The function of these members, with the values that are its inputs and its results.
fn trace<'t>(
    builder: &'t Builder,
    cluster: &'t Cluster,
    members: Range<usize>,
    values: &[Slot],
) -> Result<(Traced, Vec<Local>, Vec<Local>), Refusal> {
    let (mut vals, mut params, mut results) = (FxHashMap::<Local, Val<'t>>::default(), Vec::new(), Vec::new());
    for index in members.clone() {
        let member = &cluster.members[index];
        builder.set_origin(index as u32);
        let inputs = member.inputs.iter().map(|input| match *input {
            Input::Constant(ref tensor) => Ok(builder.constant(Tensor::clone(tensor))),
            Input::Local(local) if vals.contains_key(&local) => Ok(vals[&local]),
            Input::Local(local) => {
                params.push(local);
                let val = param(builder, cluster, local, &values[local].clone().into_tensor()?);
                Ok(*vals.entry(local).or_insert(val))
            }
        });
        let inputs = inputs.collect::<Result<_>>().map_err(Refusal::Failed)?;
        let outputs = match &member.op {
            Some((lowering, operation)) => Node::lower(*lowering, operation, builder, inputs),
            None => Ok(inputs),
        };
        let outputs =
            outputs.map_err(|cause| if builder.is_stuck() { Refusal::Stuck(index) } else { Refusal::Failed(cause) })?;
        cluster.check_outputs(member, outputs.iter().map(|output| output.dtype())).map_err(Refusal::Failed)?;
        vals.extend(member.outputs.clone().zip(outputs));
        results.extend(member.outputs.clone().filter(|&local| cluster.locals[local].last_use >= members.end));
    }
    let traced = builder.finish(&results.iter().map(|local| vals[local]).collect::<Vec<_>>());
    Ok((traced.map_err(Refusal::Failed)?, params, results))
}

/// Sizes are symbols, except those of a weight and those that a placeholder declares and its value bears out.
fn param<'t>(builder: &'t Builder, cluster: &Cluster, local: Local, example: &Tensor) -> Val<'t> {
    let volatility = cluster.locals[local].volatility;
    let declared = cluster.declared.get(local).and_then(|shape| shape.0.as_ref());
    let is_declared = |axis: usize| declared.and_then(|sizes| *sizes.get(axis)?) == Some(example.shape()[axis]);
    builder.param(example, volatility != Volatility::Varying, |axis| {
        volatility != Volatility::Weight && !is_declared(axis)
    })
}
