//! A program as StableHLO text, in that dialect alone but for `sdy` shardings.
//!
//! StableHLO cannot fail, so checks are left out: an index that is out of range is clamped, as XLA always does.

mod expand;
mod mesh;
mod primitives;
mod text;

use std::io::Write;

use mesh::Meshes;
use rustc_hash::FxHashMap;
use text::{Ssa, Text, list, quoted};
use thalweg_ir::{Machine, Prim};
use thalweg_tensor::{DType, Result};

use crate::program::{Block, Case, DeviceOp, DeviceStep, Slot, Step, Var, While};
use crate::{Program, Sharding};

pub fn write(program: &Program, out: &mut dyn Write) -> Result<()> {
    let (meshes, machine) = (Meshes::new(program), Machine::new(1).into());
    let mut writer = Writer { program, meshes, machine, text: Text::new(out), vars: FxHashMap::default() };
    writer.module()
}

/// How many assertions and other checks the text leaves out.
pub fn dropped_checks(program: &Program) -> usize {
    let count = |step: &Step| match step {
        Step::Compute(it) => it.function.insts.iter().filter(|inst| matches!(inst.prim, Prim::Check(_))).count(),
        Step::Fail { .. } => 1,
        _ => 0,
    };
    program.body.all_steps().into_iter().map(count).sum()
}

struct Writer<'a> {
    program: &'a Program,
    meshes: Meshes,
    machine: std::sync::Arc<Machine>,
    text: Text<'a>,
    vars: FxHashMap<Var, Ssa>,
}

impl Writer<'_> {
    fn module(&mut self) -> Result<()> {
        let Program { inputs, outputs, replicas, partitions, .. } = self.program;
        let counts = format!("mhlo.num_partitions = {partitions} : i32, mhlo.num_replicas = {replicas} : i32");
        self.text.open(format_args!("module @model attributes {{{counts}}} {{"))?;
        self.meshes.declarations().iter().try_for_each(|mesh| self.text.line(mesh))?;
        let parameters = self.parameters(&Vec::from_iter(inputs.iter().map(|slot| slot.var)));
        let parameters =
            parameters.iter().zip(inputs).map(|(it, slot)| format!("{it}: {} {}", it.ty(), self.attributes(slot)));
        let results = outputs.iter().map(|slot| format!("{} {}", self.typed(slot.var).ty(), self.attributes(slot)));
        let signature = format!("func.func public @main({}) -> ({}) {{", list(parameters), list(results));
        self.text.open(signature)?;
        let results = self.block(&self.program.body)?;
        self.text.give("func.return", &results)?;
        self.text.close("}")?;
        self.text.close("}")
    }

    fn attributes(&self, slot: &Slot) -> String {
        let (key, rank) = (quoted(&slot.key), self.program.shape(slot.var).len());
        if self.program.partitions == 1 {
            return format!("{{thalweg.key = {key}}}");
        }
        let sharding = self.meshes.spell(slot.sharding.as_ref().unwrap_or(&Sharding::Replicated), rank);
        format!("{{sdy.sharding = #sdy.sharding{sharding}, thalweg.key = {key}}}")
    }

    /// With no name yet.
    fn typed(&self, var: Var) -> Ssa {
        Ssa::new(self.program.dtype(var), &self.program.shape(var))
    }

    fn parameters(&mut self, vars: &[Var]) -> Vec<Ssa> {
        let parameters: Vec<_> = vars.iter().map(|&var| self.text.named(self.typed(var))).collect();
        self.define(vars, parameters.clone());
        parameters
    }

    fn define(&mut self, vars: &[Var], values: Vec<Ssa>) {
        self.vars.extend(vars.iter().copied().zip(values));
    }

    fn read(&self, vars: &[Var]) -> Vec<Ssa> {
        vars.iter().map(|var| self.vars[var].clone()).collect()
    }

    fn locate(&mut self, origin: u32) {
        self.text.locate(&self.program.origins[origin as usize].name);
    }

    fn block(&mut self, block: &Block) -> Result<Vec<Ssa>> {
        for step in &block.steps {
            match step {
                Step::Compute(computation) => {
                    let function = expand::expanded(&self.machine, &computation.function)?;
                    let results = self.function(&function, &self.read(&computation.args))?;
                    self.define(&computation.results, results);
                }
                Step::While(repeat) if !repeat.results.is_empty() => self.repeat(repeat)?,
                Step::Case(case) if !case.results.is_empty() => self.case(case)?,
                Step::Device(step) => self.device(step)?,
                _ => {}
            }
        }
        Ok(self.read(&block.results))
    }

    fn region(&mut self, parameters: &[Var], block: &Block) -> Result<()> {
        let parameters = self.parameters(parameters);
        self.text.label(&parameters)?;
        let results = self.block(block)?;
        self.text.give("stablehlo.return", &results)
    }

    /// An op with a region for each block.
    fn nest(
        &mut self,
        op: &str,
        operands: &[Var],
        parameters: &[Var],
        blocks: &[&Block],
        results: &[Var],
        origin: u32,
    ) -> Result<()> {
        let operands = self.read(operands);
        let values = self.text.begin(op, &operands, results.iter().map(|&var| self.typed(var)).collect())?;
        for (at, block) in blocks.iter().enumerate() {
            if at > 0 {
                self.text.between("}, {")?;
            }
            self.region(parameters, block)?;
        }
        self.locate(origin);
        self.text.end("", &operands, &values)?;
        self.define(results, values);
        Ok(())
    }

    fn repeat(&mut self, While { initial, carried, condition, body, results, origin }: &While) -> Result<()> {
        self.nest("while", initial, carried, &[condition, body], results, *origin)
    }

    fn case(&mut self, Case { index, branches, results, origin }: &Case) -> Result<()> {
        self.nest("case", &[*index], &[], &Vec::from_iter(branches), results, *origin)
    }

    fn device(&mut self, step: &DeviceStep) -> Result<()> {
        self.locate(step.origin);
        let result = match (&step.op, self.read(step.operand.as_slice()).pop()) {
            (DeviceOp::Shard(sharding), Some(x)) if self.program.partitions > 1 => {
                let sharding = self.meshes.spell(sharding, x.shape.len());
                self.text.assign(x.clone(), format_args!("sdy.sharding_constraint {x} {sharding} : {}", x.ty()))?
            }
            (DeviceOp::AllReduce(groups), Some(x)) if self.program.replicas > 1 => {
                let groups = if groups.is_empty() { &vec![Vec::from_iter(0..self.program.replicas)] } else { groups };
                let groups =
                    format!("replica_groups = dense<{groups:?}> : tensor<{}x{}xi64>", groups.len(), groups[0].len());
                self.text.combining(
                    "all_reduce",
                    std::slice::from_ref(&x),
                    x.clone(),
                    &groups,
                    Some(thalweg_ir::Binary::Add),
                )?
            }
            (_, Some(x)) => x,
            (_, None) => {
                let id = self.text.op("replica_id", &[], "", Ssa::new(DType::U32, &[]))?;
                self.text.convert(&id, DType::I32)?
            }
        };
        self.define(&[step.result], vec![result]);
        Ok(())
    }
}
