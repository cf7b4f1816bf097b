//! Describing a loop, and giving its values registers.

use std::sync::Arc;

use smallvec::SmallVec;
use thalweg_tensor::{DType, Result, error};

use super::{Binary, Compare, Fold, Kernel, Reduction, Unary, cast, compile, select};
use crate::Isa;
use crate::native::Code;

/// How many elements a value has in a loop over rows. A loop without folds has rows of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Elements,
    Rows,
}

/// A value in a [`Recipe`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    index: usize,
    dtype: DType,
}

#[derive(Clone)]
pub(super) enum Action {
    /// Reads the input at this position.
    Load(usize),
    Map(Kernel),
    Fold(Fold),
    Spread,
    Copy,
    /// Only claims a place, for machine code with several results to fill.
    Reserve,
    /// Its arguments are the code's inputs and then all of its outputs but the last, which is the step's own.
    Native(Arc<Code>),
}

/// What a step on `f32`s computes, which is all that machine code needs to know of it.
#[derive(Clone, Copy)]
pub(super) enum Formula {
    Constant(f32),
    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    Select,
}

#[derive(Clone, Copy)]
pub(super) enum Home {
    Register(usize),
    /// Computed straight into the output at this position.
    Output(usize),
}

#[derive(Clone)]
pub(super) struct Step {
    pub(super) action: Action,
    /// Earlier steps.
    pub(super) args: SmallVec<[usize; 4]>,
    pub(super) formula: Option<Formula>,
    pub(super) width: usize,
    pub(super) span: Span,
    pub(super) home: Home,
}

/// A loop under construction. Narrow types are widened for each operation and narrowed again after it.
pub struct Recipe {
    isa: Isa,
    steps: Vec<Step>,
    inputs: usize,
    outputs: usize,
}

/// A loop, ready to be bound to sizes.
pub struct Program {
    pub(super) isa: Isa,
    pub(super) steps: Vec<Step>,
    pub(super) registers: usize,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// The width of the widest value.
    pub(super) width: usize,
    /// Roughly how many simple passes over a tile its steps are worth.
    pub(super) work: usize,
    /// The last step that reads each step.
    last_use: Vec<usize>,
}

impl Recipe {
    pub fn new(isa: Isa) -> Recipe {
        Recipe { isa, steps: Vec::new(), inputs: 0, outputs: 0 }
    }

    /// Reads the next input.
    pub fn input(&mut self, dtype: DType, span: Span) -> Lane {
        self.inputs += 1;
        self.push(Action::Load(self.inputs - 1), &[], dtype, span)
    }

    /// Reads the next input, all of whose elements are known to be `value`.
    pub fn constant(&mut self, value: f32, span: Span) -> Lane {
        let lane = self.input(DType::F32, span);
        self.explain(lane, DType::F32, Formula::Constant(value))
    }

    /// Writes the next output.
    pub fn output(&mut self, mut lane: Lane) {
        if let Step { action: Action::Load(_), .. } | Step { home: Home::Output(_), .. } = self.steps[lane.index] {
            lane = self.copy(lane);
        }
        self.steps[lane.index].home = Home::Output(self.outputs);
        self.outputs += 1;
    }

    /// The same value, which is read only now.
    pub fn copy(&mut self, lane: Lane) -> Lane {
        self.push(Action::Copy, &[lane], lane.dtype, self.steps[lane.index].span)
    }

    pub fn unary(&mut self, op: Unary, x: Lane) -> Result<Lane> {
        if (op, x.dtype) == (Unary::Not, DType::Bool) {
            return Ok(self.map(select::not(), &[x], x.dtype));
        }
        let wide = self.widen(x);
        let result = self.map(super::unary(self.isa, op, wide.dtype)?, &[wide], wide.dtype);
        self.explain(result, wide.dtype, Formula::Unary(op));
        self.cast(result, x.dtype)
    }

    pub fn binary(&mut self, op: Binary, a: Lane, b: Lane) -> Result<Lane> {
        assert_eq!(a.dtype, b.dtype);
        if let Some(kernel) = select::logic(op).filter(|_| a.dtype == DType::Bool) {
            return Ok(self.map(kernel, &[a, b], a.dtype));
        }
        let wide = [self.widen(a), self.widen(b)];
        let result = self.map(super::binary(self.isa, op, wide[0].dtype)?, &wide, wide[0].dtype);
        self.explain(result, wide[0].dtype, Formula::Binary(op));
        self.cast(result, a.dtype)
    }

    pub fn compare(&mut self, op: Compare, a: Lane, b: Lane) -> Result<Lane> {
        assert_eq!(a.dtype, b.dtype);
        let wide = [self.widen(a), self.widen(b)];
        let result = self.map(select::compare(self.isa, op, wide[0].dtype)?, &wide, DType::Bool);
        Ok(self.explain(result, wide[0].dtype, Formula::Compare(op)))
    }

    pub fn select(&mut self, which: Lane, yes: Lane, no: Lane) -> Lane {
        assert_eq!((which.dtype, yes.dtype), (DType::Bool, no.dtype));
        let result = self.map(select::select(self.isa, yes.dtype.width()), &[which, yes, no], yes.dtype);
        self.explain(result, yes.dtype, Formula::Select)
    }

    pub fn cast(&mut self, x: Lane, to: DType) -> Result<Lane> {
        let source = if x.dtype.storage() == to.storage() { x } else { self.widen(x) };
        if source.dtype.storage() == to.storage() {
            return Ok(Lane { dtype: to, ..source });
        }
        let kernel = cast::convert(source.dtype, to.storage());
        Ok(self.map(
            kernel.ok_or_else(|| error!(Unimplemented, "Thalweg cannot cast {} to {to}", x.dtype))?,
            &[source],
            to,
        ))
    }

    /// From each row's elements to one value.
    pub fn fold(&mut self, op: Reduction, x: Lane) -> Result<Lane> {
        assert_eq!(self.steps[x.index].span, Span::Elements);
        let wide = self.widen(x);
        let result = self.push(Action::Fold(super::fold(self.isa, op, wide.dtype)?), &[wide], wide.dtype, Span::Rows);
        self.cast(result, x.dtype)
    }

    /// From one value for each row to that value at each of its elements.
    pub fn spread(&mut self, x: Lane) -> Lane {
        assert_eq!(self.steps[x.index].span, Span::Rows);
        self.push(Action::Spread, &[x], x.dtype, Span::Elements)
    }

    fn explain(&mut self, result: Lane, operands: DType, formula: Formula) -> Lane {
        self.steps[result.index].formula = (operands == DType::F32).then_some(formula);
        result
    }

    fn widen(&mut self, x: Lane) -> Lane {
        match cast::widen(x.dtype.storage()) {
            Some(kernel) => self.map(kernel, &[x], x.dtype.widened()),
            None => Lane { dtype: x.dtype.storage(), ..x },
        }
    }

    fn map(&mut self, kernel: Kernel, args: &[Lane], dtype: DType) -> Lane {
        let span = self.steps[args[0].index].span;
        assert!(args.iter().all(|arg| self.steps[arg.index].span == span));
        self.push(Action::Map(kernel), args, dtype, span)
    }

    fn push(&mut self, action: Action, args: &[Lane], dtype: DType, span: Span) -> Lane {
        assert!(dtype.is_plain());
        let index = self.steps.len();
        let args = args.iter().map(|arg| arg.index).collect();
        self.steps.push(Step { action, args, formula: None, width: dtype.width(), span, home: Home::Register(0) });
        Lane { index, dtype }
    }

    /// As [`Recipe::finish`], with machine code for its `f32` arithmetic where that can be had.
    pub fn compile(self) -> Program {
        let steps = compile::compile(self.isa, &self.steps).unwrap_or(self.steps);
        Recipe { steps, ..self }.finish()
    }

    /// Allocates registers in one sweep. A result never shares one with its own operands.
    pub fn finish(self) -> Program {
        let Recipe { isa, mut steps, inputs, outputs } = self;
        let mut last_use: Vec<_> = (0..steps.len()).collect();
        for (index, step) in steps.iter().enumerate() {
            step.args.iter().for_each(|&arg| last_use[arg] = index);
        }
        let (mut free, mut registers) = (SmallVec::<[usize; 8]>::new(), 0);
        for index in 0..steps.len() {
            if let Home::Register(register) = &mut steps[index].home {
                *register = free.pop().unwrap_or(registers);
                registers = registers.max(*register + 1);
            }
            for &arg in steps[index].args.iter().filter(|&&arg| last_use[arg] == index) {
                match steps[arg].home {
                    Home::Register(register) if !free.contains(&register) => free.push(register),
                    _ => {}
                }
            }
        }
        let work = steps.iter().map(|step| if let Action::Native(code) = &step.action { code.work() } else { 1 }).sum();
        let width = steps.iter().map(|step| step.width).max().unwrap_or(1);
        Program { isa, steps, registers, inputs, outputs, width, work, last_use }
    }
}

impl Program {
    /// Whether an output may be written over a dense input, because no element is read after it is replaced.
    pub fn may_overwrite(&self, input: usize, output: usize) -> bool {
        let load = self.steps.iter().position(|step| matches!(step.action, Action::Load(at) if at == input));
        let store = self.steps.iter().position(|step| matches!(step.home, Home::Output(at) if at == output));
        load.zip(store).is_some_and(|(load, store)| {
            let (read, written) = (&self.steps[load], &self.steps[store]);
            // Machine code fills a reserved place later, once it has read its inputs.
            let store = if let Action::Reserve = written.action { self.first_use(store) } else { store };
            self.last_use[load] <= store && (read.width, read.span) == (written.width, written.span)
        })
    }

    fn first_use(&self, step: usize) -> usize {
        self.steps.iter().position(|user| user.args.contains(&step)).unwrap_or(step)
    }
}
