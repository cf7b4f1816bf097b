use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use thalweg_tensor::{DType, Error, Result, Tensor, error};

use crate::guards::{Expectation, Source};
use crate::size::SMALLEST_SYMBOL;
use crate::{Dim, Dims, Function, Guard, Guards, Inst, Machine, Prim, Size, Type, Val, Value, eval, fold};

/// While tracing, larger results are not folded. They are computed once all the same, as prepared weights.
const MAX_FOLDED_ELEMENTS: usize = 1024;
/// The most elements of an input that a trace may depend on.
const MAX_PINNED_ELEMENTS: usize = 256;
/// A size that grows more tangled than this is pinned.
const MAX_COMPLEXITY: usize = 64;

/// Runs primitives at once, or records them.
///
/// Primitives do not return errors, so that an op reads as a formula. The first error is kept, nothing is computed
/// after it, and [`Builder::status`] reports it.
pub struct Builder {
    machine: Arc<Machine>,
    is_tracing: bool,
    is_inferring: bool,
    has_integer_kernels: bool,
    pub(crate) has_adjoint_kernels: bool,
    function: RefCell<Function>,
    numbering: RefCell<FxHashMap<Inst, Value>>,
    symbols: RefCell<Symbols>,
    /// While rebuilding: the values that more than one instruction will use.
    pub(crate) shared: RefCell<FxHashSet<Value>>,
    origin: Cell<u32>,
    error: RefCell<Option<Error>>,
    is_stuck: Cell<bool>,
}

#[derive(Default)]
struct Symbols {
    hints: Vec<i64>,
    /// For each symbol, what a guard has shown it to equal.
    replacements: Vec<Option<Size>>,
    /// What each symbolic [`Dim`] stands for.
    sizes: Vec<Size>,
    examples: Vec<Tensor>,
    elements: FxHashMap<usize, Vec<Size>>,
    guards: Guards,
    assumed: FxHashSet<Guard>,
    /// A size, if the last thing asked about a symbol was whether that size is zero, and it was not.
    denied: Option<Size>,
}

/// A function, and the inputs for which it holds.
#[derive(Clone)]
pub struct Traced {
    pub function: Function,
    pub guards: Guards,
}

impl Builder {
    pub fn evaluating(machine: Arc<Machine>) -> Builder {
        let (function, numbering, symbols, shared, origin, error, is_stuck) = Default::default();
        Builder {
            machine,
            is_tracing: false,
            is_inferring: false,
            has_integer_kernels: true,
            has_adjoint_kernels: false,
            function,
            numbering,
            symbols,
            shared,
            origin,
            error,
            is_stuck,
        }
    }

    pub fn tracing(machine: Arc<Machine>) -> Builder {
        Builder { is_tracing: true, ..Builder::evaluating(machine) }
    }

    /// For making a function out of one whose symbols had these values.
    pub fn rebuilding(machine: Arc<Machine>, hints: &[i64]) -> Builder {
        let builder = Builder::tracing(machine);
        builder.symbols.borrow_mut().hints = hints.into();
        builder
    }

    /// For shape inference, where a symbol is a size that nobody knows and its hint only a guess. No element is then
    /// taken from a guess, and bad elements are no error.
    pub fn inferring(machine: Arc<Machine>, guesses: &[i64]) -> Builder {
        Builder { is_inferring: true, ..Builder::rebuilding(machine, guesses) }
    }

    /// For a back end that has only the other primitives, in which quantized arithmetic is then spelled out.
    pub fn without_integer_kernels(self) -> Builder {
        Builder { has_integer_kernels: false, ..self }
    }

    /// For Thalweg's own back end. Others get the gradients of windows as compositions.
    pub fn with_adjoint_kernels(self) -> Builder {
        Builder { has_adjoint_kernels: true, ..self }
    }

    pub(crate) fn has_integer_kernels(&self) -> bool {
        self.has_integer_kernels
    }

    /// After a failure: a symbol, and what it would have to be for the op's last question to be answered yes.
    pub fn wanted(&self) -> Option<(usize, Size)> {
        self.symbols.borrow().denied.as_ref()?.solve()
    }

    /// Whether any answer so far has depended on a hint.
    pub fn has_guards(&self) -> bool {
        !self.symbols.borrow().guards.claims.is_empty()
    }

    /// Labels the instructions that follow.
    pub fn set_origin(&self, origin: u32) {
        self.origin.set(origin);
    }

    pub fn status(&self) -> Result<()> {
        self.error.borrow().clone().map_or(Ok(()), Err)
    }

    /// Whether tracing failed only because an op needed elements that have yet to be computed.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck.get()
    }

    pub(crate) fn fail(&self, error: Error) {
        self.error.borrow_mut().get_or_insert(error);
    }

    pub fn constant(&self, tensor: Tensor) -> Val<'_> {
        let ty = Type::fixed(tensor.dtype(), tensor.shape());
        self.record(Inst { prim: Prim::Const(tensor), args: SmallVec::new(), ty })
    }

    /// The next input of the trace. Each size of `example` that is open becomes a symbol, unless it is 0 or 1.
    pub fn param(&self, example: &Tensor, stable: bool, is_open: impl Fn(usize) -> bool) -> Val<'_> {
        let symbols = &mut *self.symbols.borrow_mut();
        let input = symbols.examples.len();
        let dims = example.shape().iter().enumerate().map(|(axis, &size)| match size as i64 {
            hint @ SMALLEST_SYMBOL.. if is_open(axis) => symbols.add(Source::Size { input, axis }, hint),
            fixed => Size::Fixed(fixed),
        });
        let ty = Type { dtype: example.dtype(), dims: dims.collect() };
        let shape = ty.dims.iter().map(|size| size.fixed().map(|size| size as usize)).collect();
        symbols.guards.inputs.push(Expectation { dtype: ty.dtype, shape, value: None });
        symbols.examples.push(example.clone());
        self.record(Inst { prim: Prim::Param { index: input, stable }, args: SmallVec::new(), ty })
    }

    /// Adds one primitive, and folds it if it can. The caller vouches for the type.
    pub fn push<'t>(&'t self, prim: Prim, args: &[Val<'t>], ty: Type) -> Val<'t> {
        let mut inst = Inst { prim, args: args.iter().map(|arg| arg.value()).collect(), ty };
        let is_fixed = self.symbols.borrow().normalise(&mut inst);
        match self.status().and_then(|()| self.fold(&inst, args, is_fixed)) {
            Ok(Some(folded)) => return folded,
            Ok(None) => {}
            Err(error) => self.fail(error),
        }
        self.record(inst)
    }

    fn fold<'t>(&'t self, inst: &Inst, args: &[Val<'t>], is_fixed: bool) -> Result<Option<Val<'t>>> {
        let shape = inst.ty.shape(&self.symbols.borrow().hints)?;
        let constants: Option<SmallVec<[Tensor; 3]>> = args.iter().map(|arg| arg.as_constant()).collect();
        let is_small = |shape: &[usize]| shape.iter().product::<usize>() <= MAX_FOLDED_ELEMENTS;
        match constants {
            _ if matches!(inst.prim, Prim::Param { .. } | Prim::Const(_)) => Ok(None),
            Some(constants) if is_fixed && (!self.is_tracing || inst.prim == Prim::Reshape || is_small(&shape)) => {
                let constants: SmallVec<[&Tensor; 3]> = constants.iter().collect();
                match eval::evaluate(&self.machine, inst, &constants, &[]) {
                    Err(_) if self.is_inferring => Ok(None),
                    result => Ok(Some(self.constant(result?))),
                }
            }
            _ if is_fixed && is_small(&shape) => fold::sizes(self, inst, args, &shape),
            _ => Ok(None),
        }
    }

    fn record(&self, mut inst: Inst) -> Val<'_> {
        let function = &mut *self.function.borrow_mut();
        let mut value = Value::new(function.insts.len());
        if self.is_tracing {
            value = *self.numbering.borrow_mut().entry(inst.clone()).or_insert(value);
        }
        if value.index() == function.insts.len() {
            function.stable.push(function.would_be_stable(&mut inst));
            function.origins.push(self.origin.get());
            function.insts.push(inst);
        }
        Val::new(self, value)
    }

    /// A size's value in the run that is being traced. It may steer a choice, but never a result.
    pub fn hint(&self, size: &Size) -> i64 {
        size.eval(&self.symbols.borrow().hints)
    }

    /// The function so far. Nothing may be built while it is borrowed.
    pub fn function(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn finish(&self, results: &[Val<'_>]) -> Result<Traced> {
        self.status()?;
        let (mut function, symbols) = (self.function.take(), self.symbols.take());
        // What guards showed late applies to what was built early.
        for index in 0..function.insts.len() {
            let mut inst = function.insts[index].clone();
            symbols.normalise(&mut inst);
            function.stable[index] = function.would_be_stable(&mut inst);
            function.insts[index] = inst;
        }
        function.results = results.iter().map(|result| result.value()).collect();
        function.hints = symbols.hints;
        Ok(Traced { function, guards: symbols.guards })
    }

    pub fn dim(&self, size: &Size) -> Dim<'_> {
        let mut symbols = self.symbols.borrow_mut();
        let size = size.substitute(&symbols.replacements);
        let hint = size.eval(&symbols.hints);
        if size.complexity() > MAX_COMPLEXITY {
            symbols.assume(Guard::Zero(&size - &Size::Fixed(hint)));
        } else if size.fixed().is_none() {
            symbols.sizes.push(size);
            return Dim { hint, symbolic: Some((self, symbols.sizes.len() as u32 - 1)) };
        }
        hint.into()
    }

    pub(crate) fn size_of(&self, id: u32) -> Size {
        let symbols = self.symbols.borrow();
        symbols.sizes[id as usize].substitute(&symbols.replacements)
    }

    pub(crate) fn assume(&self, guard: Guard) {
        let mut symbols = self.symbols.borrow_mut();
        if self.is_inferring && self.error.borrow().is_none() {
            match &guard {
                Guard::NotZero(size) if size.fixed().is_none() => symbols.denied = Some(size.clone()),
                _ if guard.is_evident() => {}
                _ => symbols.denied = None,
            }
        }
        symbols.assume(guard);
    }

    /// The elements of a value, on which a trace then depends.
    pub(crate) fn pin(&self, val: Val<'_>) -> Result<Tensor> {
        self.status()?;
        match val.prim() {
            Prim::Const(tensor) => Ok(tensor),
            Prim::Sizes(sizes) if !self.is_inferring => {
                let values: Vec<_> = sizes.iter().map(|size| self.dim(size).pinned()).collect();
                Tensor::from_ints(val.dtype(), &val.ty().shape(&[])?, &values)
            }
            Prim::Param { index, .. } => {
                let example = self.small_example(val, index)?;
                self.symbols.borrow_mut().guards.inputs[index].value = Some(example.clone().kept());
                Ok(example)
            }
            _ => Err(self.stuck()),
        }
    }

    /// The elements of an integer value, as symbols where they can be.
    pub(crate) fn elements(&self, val: Val<'_>) -> Result<Dims<'_>> {
        let sizes = match val.prim() {
            Prim::Sizes(sizes) => sizes,
            Prim::Param { index, .. } if matches!(val.dtype(), DType::I32 | DType::I64) => {
                let hints = self.small_example(val, index)?.ints()?;
                self.symbols.borrow_mut().elements_of(index, &hints)
            }
            _ => return Ok(self.pin(val)?.ints()?.into_iter().map(Dim::from).collect()),
        };
        Ok(sizes.iter().map(|size| self.dim(size)).collect())
    }

    fn small_example(&self, val: Val<'_>, input: usize) -> Result<Tensor> {
        let example =
            self.symbols.borrow().examples.get(input).filter(|example| example.len() <= MAX_PINNED_ELEMENTS).cloned();
        let example = example.ok_or_else(|| self.stuck())?;
        val.shape().iter().for_each(|dim| _ = dim.pinned());
        Ok(example)
    }

    fn stuck(&self) -> Error {
        self.is_stuck.set(true);
        error!(Internal, "an op needs the elements of a value that is still being traced")
    }
}

impl Symbols {
    fn add(&mut self, source: Source, hint: i64) -> Size {
        self.guards.symbols.push(source);
        self.hints.push(hint);
        Size::symbol(self.hints.len() - 1)
    }

    fn elements_of(&mut self, input: usize, hints: &[i64]) -> Vec<Size> {
        if !self.elements.contains_key(&input) {
            let size = |(index, &hint): (usize, &i64)| {
                if hint >= SMALLEST_SYMBOL {
                    return self.add(Source::Element { input, index }, hint);
                }
                self.guards.elements.push((input, index, hint));
                Size::Fixed(hint)
            };
            let sizes = hints.iter().enumerate().map(size).collect();
            self.elements.insert(input, sizes);
        }
        self.elements[&input].clone()
    }

    fn assume(&mut self, guard: Guard) {
        if guard.is_evident() || !self.assumed.insert(guard.clone()) {
            return;
        }
        if let Guard::Zero(size) = &guard
            && let Some((symbol, solution)) = size.solve()
        {
            self.replacements.resize(self.hints.len(), None);
            self.replacements[symbol] = Some(solution);
            let latest = self.replacements.clone();
            self.replacements.iter_mut().flatten().for_each(|size| *size = size.substitute(&latest));
        }
        self.guards.claims.push(guard);
    }

    /// Applies the replacements, and says whether the instruction is then free of symbols.
    fn normalise(&self, inst: &mut Inst) -> bool {
        let mut is_fixed = true;
        for size in inst.prim.sizes_mut().into_iter().chain(&mut inst.ty.dims) {
            *size = size.substitute(&self.replacements);
            is_fixed &= size.fixed().is_some();
        }
        is_fixed
    }
}

impl Function {
    fn would_be_stable(&self, inst: &mut Inst) -> bool {
        !matches!(inst.prim, Prim::Param { stable: false, .. })
            && inst.ty.is_fixed()
            && inst.prim.sizes_mut().iter().all(|size| size.fixed().is_some())
            && inst.args.iter().all(|arg| self.stable[arg.index()])
    }
}
