//! Simplifying a function, and doing now what the run time would prepare once.

use std::sync::Arc;

use thalweg_ir::{Function, Inst, Machine, Prim, Value, eval};
use thalweg_tensor::{Result, Tensor, allowance};

use crate::program::Origin;

pub(super) fn simplified(machine: &Arc<Machine>, origins: &[Origin], function: Function) -> Result<Function> {
    let mut function = thalweg_opt::simplified(machine, &function)?;
    let (uses, is_prepared) = (function.use_counts(), thalweg_opt::prepared(&function));
    // A broadcast is computed only on the way to something else, and each tensor is let go after its last use.
    let (mut readers, mut is_kept) = (vec![0; uses.len()], vec![false; uses.len()]);
    function.results.iter().for_each(|result| is_kept[result.index()] = true);
    for (at, inst) in function.insts.iter().enumerate().rev().filter(|&(at, _)| uses[at] > 0) {
        let is_evaluated = is_prepared[at] || readers[at] > 0;
        let runs = !is_prepared[at] && (is_kept[at] || inst.prim.may_fail());
        for arg in &inst.args {
            readers[arg.index()] += u32::from(is_evaluated);
            is_kept[arg.index()] |= runs;
        }
    }
    let mut tensors: Vec<Option<Tensor>> = vec![None; uses.len()];
    for at in (0..uses.len()).filter(|&at| uses[at] > 0) {
        if !is_prepared[at] && readers[at] == 0 {
            continue;
        }
        allowance::check()?;
        let inst = &mut function.insts[at];
        let args: Vec<_> = inst.args.iter().filter_map(|arg| tensors[arg.index()].as_ref()).collect();
        let tensor = eval::evaluate(machine, inst, &args, &[]);
        let tensor = tensor.map_err(|error| origins[function.origins[at] as usize].blame(error))?;
        for arg in &inst.args {
            readers[arg.index()] -= 1;
            tensors[arg.index()].take_if(|_| readers[arg.index()] == 0);
        }
        if is_prepared[at] {
            // What is not kept is dead now, whatever it claims to be.
            inst.prim = if is_kept[at] { Prim::Const(tensor.clone()) } else { Prim::Iota };
            inst.args.clear();
        }
        tensors[at] = Some(tensor);
    }
    Ok(without_dead_code(function))
}

fn without_dead_code(function: Function) -> Function {
    let (uses, mut kept, mut copies) = (function.use_counts(), Function::default(), Vec::new());
    for (at, inst) in function.insts.into_iter().enumerate() {
        copies.push(Value::new(kept.insts.len()));
        if uses[at] > 0 || matches!(inst.prim, Prim::Param { .. }) {
            kept.insts.push(Inst { args: inst.args.iter().map(|arg| copies[arg.index()]).collect(), ..inst });
            kept.origins.push(function.origins[at]);
            kept.stable.push(function.stable[at]);
        }
    }
    Function { results: function.results.iter().map(|result| copies[result.index()]).collect(), ..kept }
}
