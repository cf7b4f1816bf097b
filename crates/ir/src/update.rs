//! An elementwise function of some arrays and scalars, as one loop that writes its results over its first arrays.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use thalweg_kernels::lanes::{Bound, Lane, Operands, Program, Recipe, Span};
use thalweg_kernels::strided::Layout;
use thalweg_tensor::{DType, Error, Result, Tensor, require};

use crate::{Function, Machine, Prim, Value, eval};

/// Room for a scalar of any dtype.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
struct Cell([u8; 16]);

/// What depends on scalars alone is computed first, and once.
pub struct Update {
    function: Function,
    /// The scalars that the loop reads, and then the conditions that are checked.
    scalars: Vec<Value>,
    prologue: (Bound, Vec<Value>),
    body: (Arc<Program>, Vec<Value>),
}

impl Update {
    /// Each parameter is a scalar or a vector, and result `i` is the next value of parameter `i`.
    pub fn new(machine: &Machine, function: Function) -> Result<Update> {
        let is_scalar = |value: Value| function[value].ty.rank() == 0;
        let body = |copies: bool| -> Result<_> {
            let (mut recipe, inputs, lanes) = recipe(machine, &function, &function.results, is_scalar)?;
            for lane in lanes {
                let lane = if copies { recipe.copy(lane) } else { lane };
                recipe.output(lane);
            }
            Ok((Arc::new(if copies { recipe.finish() } else { recipe.compile() }), inputs))
        };
        // Copies at the very end cannot overwrite what is still to be read.
        let mut chosen = body(false)?;
        if !states(&function, &chosen.1).all(|(input, state)| chosen.0.may_overwrite(input, state)) {
            chosen = body(true)?;
        }

        let is_computed = |&value: &Value| is_scalar(value) && !matches!(function[value].prim, Prim::Const(_));
        let checks = function.insts.iter().filter(|inst| matches!(inst.prim, Prim::Check(_))).map(|inst| inst.args[0]);
        let scalars: Vec<_> = chosen.1.iter().copied().filter(is_computed).chain(checks).collect();
        require!(scalars.iter().copied().all(is_scalar), Internal, "an update can check only scalars");
        let (mut prologue, inputs, lanes) = recipe(machine, &function, &scalars, |_| false)?;
        lanes.into_iter().for_each(|lane| prologue.output(lane));
        let prologue = Bound::new(Arc::new(prologue.finish()), vec![Layout::dense(1); inputs.len()], 1, 1);
        Ok(Update { function, scalars, prologue: (prologue, inputs), body: chosen })
    }

    /// `inputs` has a tensor for every parameter, where those that `states` stands for are not looked at.
    pub fn run(&self, machine: &Machine, states: &mut [&mut Tensor], inputs: &[&Tensor]) -> Result<()> {
        let function = &self.function;
        let given = |value: Value| match &function[value].prim {
            Prim::Const(tensor) => Some(tensor.bytes()),
            &Prim::Param { index, .. } => Some(inputs[index].bytes()),
            _ => None,
        };
        let width = |at: usize| function[self.scalars[at]].ty.dtype.width();
        let mut cells = SmallVec::<[Cell; 12]>::from_elem(Cell::default(), self.scalars.len());
        let outputs = cells.iter_mut().enumerate().map(|(at, cell)| &mut cell.0[..width(at)]);
        self.prologue.0.run(machine, &Operands::new(self.prologue.1.iter().filter_map(|&it| given(it)), outputs));
        let computed = |value| self.scalars.iter().position(|&it| it == value).map(|at| &cells[at].0[..width(at)]);
        for inst in &function.insts {
            if let Prim::Check(failure) = &inst.prim
                && computed(inst.args[0]) == Some(&[0])
            {
                return Err(Error::new(failure.code, failure.message.concat()));
            }
        }

        let ((program, sources), len) = (&self.body, states[0].len());
        let layout = |&source: &Value| match function[source].ty.rank() {
            0 => Layout::broadcast(&[], &[len]),
            _ => Layout::dense(len),
        };
        let source = |&source: &Value| match function[source].prim {
            Prim::Param { index, .. } if index < function.results.len() => Err(index),
            _ => Ok(computed(source).or(given(source)).unwrap_or_default()),
        };
        if len > 0 {
            let bound = Bound::new(program.clone(), sources.iter().map(layout).collect(), len, 1);
            bound.run_in_place(machine, sources.iter().map(source), states.iter_mut().map(|state| state.bytes_mut()));
        }
        Ok(())
    }
}

/// Which inputs of a loop are parameters that it overwrites, each with that parameter's number.
fn states<'a>(function: &'a Function, inputs: &'a [Value]) -> impl Iterator<Item = (usize, usize)> {
    inputs.iter().enumerate().filter_map(|(input, &value)| match function[value].prim {
        Prim::Param { index, .. } if index < function.results.len() => Some((input, index)),
        _ => None,
    })
}

/// A loop that computes these results, what it reads (parameters, constants and the values that are `ready`), and
/// the results within it.
fn recipe(
    machine: &Machine,
    function: &Function,
    results: &[Value],
    is_ready: impl Fn(Value) -> bool,
) -> Result<(Recipe, Vec<Value>, Vec<Lane>)> {
    let mut is_needed = vec![false; function.insts.len()];
    results.iter().for_each(|result| is_needed[result.index()] = true);
    for value in function.values().rev() {
        if is_needed[value.index()] && !is_ready(value) {
            function[value].args.iter().for_each(|arg| is_needed[arg.index()] = true);
        }
    }
    let (mut recipe, mut inputs, mut lanes) = (Recipe::new(machine.isa()), Vec::new(), FxHashMap::default());
    for value in function.values().filter(|value| is_needed[value.index()]) {
        let inst = &function[value];
        let lane = if is_ready(value) || inst.args.is_empty() {
            inputs.push(value);
            match &inst.prim {
                Prim::Const(tensor) if tensor.dtype() == DType::F32 => recipe.constant(*tensor.item()?, Span::Elements),
                _ => recipe.input(inst.ty.dtype, Span::Elements),
            }
        } else {
            let args: SmallVec<[Lane; 3]> = inst.args.iter().map(|arg| lanes[arg]).collect();
            eval::add_to_recipe(&mut recipe, inst, &args)?
        };
        lanes.insert(value, lane);
    }
    Ok((recipe, inputs, results.iter().map(|result| lanes[result]).collect()))
}
