//! What each step of a run did, and how long that took.

use std::time::Duration;

use thalweg_ir::{Prim, Value};
use thalweg_opt::{Schedule, Step};
use thalweg_tensor::Result;

use crate::bind::{Binding, BoundStep, Place};
use crate::product::Packing;
use crate::{Backend, Plan};

pub struct Timing {
    pub took: Duration,
    pub kernel: String,
    /// Those of the instructions that it stands for, in order.
    pub origins: Vec<u32>,
    /// The arithmetic of its products, as the direct method would do it.
    pub flops: u64,
    /// What it reads and writes, counting each buffer once.
    pub bytes: u64,
}

/// A plan at the sizes that it was traced at.
pub struct Outline {
    /// Each with no time, and with the reason if a fusion declined to make it longer.
    pub kernels: Vec<(Timing, Option<&'static str>)>,
    pub arena_bytes: usize,
}

impl Plan {
    pub fn outline(&self, backend: &Backend) -> Result<Outline> {
        let Schedule { function, steps, declined, .. } = &self.schedule;
        let binding = Binding::new(self, backend, &function.hints)?;
        let kernels = binding.steps.iter().enumerate().map(|(bound, (indices, _))| {
            let reason = steps[indices.end - 1].outputs().iter().find_map(|output| declined.get(output).copied());
            (binding.timing(self, bound, Duration::ZERO), reason)
        });
        Ok(Outline { kernels: kernels.collect(), arena_bytes: binding.arena_bytes })
    }
}

impl Binding {
    pub(crate) fn timing(&self, plan: &Plan, bound: usize, took: Duration) -> Timing {
        let (function, (indices, step)) = (&plan.schedule.function, &self.steps[bound]);
        let count = |value: Value| function[value].ty.count().eval(&self.symbols) as u64;
        let (mut kernels, mut values, mut flops) = (Vec::new(), Vec::new(), 0);
        for (index, step) in indices.clone().zip(&plan.schedule.steps[indices.clone()]) {
            let method = match plan.packing(index) {
                Some(Packing::Winograd(..) | Packing::Tall(_)) => "winograd ",
                Some(Packing::Bf16(_)) => "bf16 ",
                _ => "",
            };
            kernels.push(format!("{method}{}", step.describe(function)));
            if let Step::Product(product, _) = step {
                let (right, result) = (&function[product.right.value()].ty.dims, count(product.product));
                let first = if function[product.product].prim == Prim::Dot { right.len() - 2 } else { 0 };
                let depth: i64 = right[first..right.len() - 1].iter().map(|size| size.eval(&self.symbols)).product();
                flops += 2 * result * depth as u64;
                values.push(product.product);
            }
            if let Step::Loop(body) | Step::Product(_, Some(body)) = step {
                values.extend(body.members.iter().map(|(member, _)| *member));
            }
            values.extend(step.outputs());
        }
        let mut origins: Vec<_> = values.iter().map(|value| function.origins[value.index()]).collect();
        origins.sort_unstable();
        origins.dedup();

        let read = indices.clone().flat_map(|index| plan.operands(index)).map(|access| access.owner);
        let written = plan.schedule.steps[indices.end - 1].outputs();
        let mut touched: Vec<_> = read.chain(written).collect();
        touched.sort_unstable();
        touched.dedup();
        if let BoundStep::Chain(products) = step {
            let passed = indices.clone().zip(products).filter(|(_, product)| product.out.place == Place::Band);
            let passed: Vec<_> = passed.flat_map(|(index, _)| plan.schedule.steps[index].outputs()).collect();
            touched.retain(|value| !passed.contains(value));
        }
        let bytes = touched.iter().map(|&value| count(value) * function[value].ty.dtype.width() as u64).sum();
        Timing { took, kernel: kernels.join("; "), origins, flops, bytes }
    }
}
