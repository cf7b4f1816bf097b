//! A program as a TFLite model of builtin operators.
//!
//! `raise` finds the operators that several primitives amount to, so that XNNPACK gets the layers that it knows. Any
//! other primitive is one operator, or else a formula in those that are. `fuse` then gives layers their biases and
//! activations.

mod activations;
mod arithmetic;
mod contraction;
mod formulas;
mod fuse;
mod images;
mod indexing;
mod layers;
mod movement;
mod raise;
mod writer;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use fuse::without_unused;
use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_formats::tflite::{Model, Signature, Subgraph};
use thalweg_graph::attr::entry;
use thalweg_ir::Machine;
use thalweg_tensor::{DType, Result, Tensor, bail};
use writer::{Operand, Writer};

use crate::Program;
use crate::program::{Block, Step, Var};

type Vars = FxHashMap<Var, Operand>;

/// With one signature. If it `is_for_integers`, a `FakeQuant` node is one operator, for the quantizer to take out.
pub fn model(program: &Program, signature: &str, is_for_integers: bool) -> Result<Model> {
    let (machine, subgraphs) = (Arc::new(Machine::new(1)), vec![Subgraph::default()]);
    let mut export = Export { program, machine, is_for_integers, subgraphs };
    let mut writer = export.writer();
    let inputs = program
        .inputs
        .iter()
        .map(|slot| (slot.var, writer.input(&slot.key, program.dtype(slot.var), &program.shape(slot.var))));
    let mut vars = inputs.collect();
    let results = export.block(&mut writer, &program.body, &mut vars)?;
    let mut main = writer.finish(&results, false);
    program
        .outputs
        .iter()
        .zip(main.outputs.clone())
        .for_each(|(slot, tensor)| main.tensors[tensor].name.clone_from(&slot.key));
    let [inputs, outputs] = [(&program.inputs, &main.inputs), (&program.outputs, &main.outputs)]
        .map(|(slots, tensors)| slots.iter().map(|slot| slot.key.clone()).zip(tensors.iter().copied()).collect());
    export.subgraphs[0] = main;
    Ok(Model {
        subgraphs: export.subgraphs,
        signatures: vec![Signature { key: signature.into(), subgraph: 0, inputs, outputs }],
    })
}

struct Export<'a> {
    program: &'a Program,
    machine: Arc<Machine>,
    is_for_integers: bool,
    subgraphs: Vec<Subgraph>,
}

impl<'a> Export<'a> {
    fn writer(&self) -> Writer<'a> {
        Writer::new(self.program, self.machine.clone(), self.is_for_integers)
    }

    fn block(&mut self, writer: &mut Writer<'a>, block: &Block, vars: &mut Vars) -> Result<Vec<Operand>> {
        for step in &block.steps {
            let (results, operands) = match step {
                Step::Compute(computation) => (
                    &computation.results[..],
                    writer.function(&computation.function, &read(vars, &computation.args), true)?,
                ),
                Step::While(repeat) => {
                    writer.origin = repeat.origin;
                    let outer = captured([&repeat.condition, &repeat.body], &repeat.carried, vars);
                    let parameters = [&repeat.carried[..], &outer].concat();
                    let condition = self.subgraph(&parameters, vars, |export, writer, vars| {
                        export.block(writer, &repeat.condition, vars)
                    })?;
                    let body = self.subgraph(&parameters, vars, |export, writer, vars| {
                        Ok([export.block(writer, &repeat.body, vars)?, read(vars, &outer)].concat())
                    })?;
                    let inputs = [read(vars, &repeat.initial), read(vars, &outer)].concat();
                    let options = vec![entry("cond_subgraph_index", condition), entry("body_subgraph_index", body)];
                    (&repeat.results[..], writer.call("WHILE", &inputs, options, &parameters))
                }
                Step::Case(case) => {
                    writer.origin = case.origin;
                    (&case.results[..], self.choose(writer, case.index, &case.branches, 0, &case.results, vars)?)
                }
                &Step::Fail { origin, .. } => {
                    writer.origin = origin;
                    // LiteRT runs every operator, and this one cannot succeed.
                    let beyond = Operand::constant(Tensor::vector(vec![1]));
                    writer.operator("GATHER", &[&beyond, &beyond], Vec::new(), DType::I32, &[1]);
                    continue;
                }
                Step::Device(_) => bail!(Unimplemented, "a TFLite model runs on one device"),
            };
            vars.extend(results.iter().copied().zip(operands));
        }
        Ok(read(vars, &block.results))
    }

    /// The one of the branches from `first` that the index names, by halving them.
    fn choose(
        &mut self,
        writer: &mut Writer<'a>,
        index: Var,
        branches: &[Block],
        first: usize,
        results: &[Var],
        vars: &mut Vars,
    ) -> Result<Vec<Operand>> {
        if let [only] = branches {
            return self.block(writer, only, vars);
        }
        let (mut outer, half) = (captured(branches, &[], vars), branches.len() / 2);
        outer.extend((branches.len() > 2 && !outer.contains(&index)).then_some(index));
        let [low, high] = [(&branches[..half], first), (&branches[half..], first + half)].map(|(branches, first)| {
            self.subgraph(&outer, vars, |export, writer, vars| {
                export.choose(writer, index, branches, first, results, vars)
            })
        });
        let is_low = writer.formula([&vars[&index]], |[index]| index.less((first + half) as i32))?;
        let options = vec![entry("then_subgraph_index", low?), entry("else_subgraph_index", high?)];
        Ok(writer.call("IF", &[vec![is_low], read(vars, &outer)].concat(), options, results))
    }

    /// The number of a new subgraph, which sees its parameters and the constants among the outer vars.
    fn subgraph(
        &mut self,
        parameters: &[Var],
        outer: &Vars,
        fill: impl FnOnce(&mut Self, &mut Writer<'a>, &mut Vars) -> Result<Vec<Operand>>,
    ) -> Result<i64> {
        let (mut writer, program) = (self.writer(), self.program);
        let mut vars: Vars =
            outer.iter().filter(|(_, operand)| operand.value().is_some()).map(|(&var, it)| (var, it.clone())).collect();
        vars.extend(
            parameters.iter().map(|&var| (var, writer.input("argument", program.dtype(var), &program.shape(var)))),
        );
        let results = fill(self, &mut writer, &mut vars)?;
        self.subgraphs.push(writer.finish(&results, true));
        Ok(self.subgraphs.len() as i64 - 1)
    }
}

fn read(vars: &Vars, listed: &[Var]) -> Vec<Operand> {
    listed.iter().map(|var| vars[var].clone()).collect()
}

/// What blocks read from outside themselves, which a subgraph must be given, unless it is a constant.
fn captured<'b>(blocks: impl IntoIterator<Item = &'b Block>, own: &[Var], vars: &Vars) -> Vec<Var> {
    let (mut used, own) = (BTreeSet::<Var>::new(), FxHashSet::from_iter(own));
    for block in blocks {
        used.extend(&block.results);
        for step in block.all_steps() {
            match step {
                Step::Compute(computation) => used.extend(&computation.args),
                Step::While(repeat) => {
                    used.extend(repeat.initial.iter().chain(&repeat.condition.results).chain(&repeat.body.results))
                }
                Step::Case(case) => {
                    used.extend(case.branches.iter().flat_map(|branch| &branch.results).chain([&case.index]))
                }
                Step::Fail { .. } | Step::Device(_) => {}
            }
        }
    }
    used.into_iter()
        .filter(|var| !own.contains(var) && vars.get(var).is_some_and(|operand| operand.value().is_none()))
        .collect()
}
