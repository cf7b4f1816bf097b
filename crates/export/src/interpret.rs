//! Running a program an instruction at a time, which is what each writer's output must agree with.

use rustc_hash::FxHashMap;
use thalweg_ir::{Machine, eval};
use thalweg_tensor::{Error, Result, Tensor, allowance, bail, require};

use crate::program::{Block, Program, Step, Var};

impl Program {
    pub fn run(&self, machine: &Machine, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        require!(inputs.len() == self.inputs.len(), "expected {} inputs, not {}", self.inputs.len(), inputs.len());
        for (slot, input) in self.inputs.iter().zip(inputs) {
            let fits = input.dtype() == self.dtype(slot.var) && *input.shape() == self.shape(slot.var)[..];
            require!(fits, "the input {:?} must be {}", slot.key, self.types[slot.var.0]);
        }
        let values = self.inputs.iter().map(|slot| slot.var).zip(inputs.iter().cloned()).collect();
        Run { program: self, machine, values }.block(&self.body)
    }
}

struct Run<'a> {
    program: &'a Program,
    machine: &'a Machine,
    values: FxHashMap<Var, Tensor>,
}

impl Run<'_> {
    fn read(&self, vars: &[Var]) -> Vec<Tensor> {
        vars.iter().map(|var| self.values[var].clone()).collect()
    }

    fn write(&mut self, vars: &[Var], tensors: Vec<Tensor>) {
        self.values.extend(vars.iter().copied().zip(tensors));
    }

    fn block(&mut self, block: &Block) -> Result<Vec<Tensor>> {
        allowance::check()?;
        for step in &block.steps {
            match step {
                Step::Compute(computation) => {
                    let args: Vec<_> = computation.args.iter().map(|var| &self.values[var]).collect();
                    let results = eval::run(self.machine, &computation.function, &args, &[])?;
                    self.write(&computation.results, results);
                }
                Step::While(repeat) => {
                    self.write(&repeat.carried, self.read(&repeat.initial));
                    while *self.block(&repeat.condition)?[0].item()? {
                        let next = self.block(&repeat.body)?;
                        self.write(&repeat.carried, next);
                    }
                    self.write(&repeat.results, self.read(&repeat.carried));
                }
                Step::Case(case) => {
                    let results = self.block(&case.branches[self.values[&case.index].int()? as usize])?;
                    self.write(&case.results, results);
                }
                &Step::Fail { code, origin } => {
                    return Err(self.program.blame(origin, Error::new(code, "the op cannot run on its inputs")));
                }
                Step::Device(_) => bail!(Unimplemented, "a program for several devices cannot run on one"),
            }
        }
        Ok(self.read(&block.results))
    }
}
