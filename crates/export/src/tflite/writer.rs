//! One subgraph, as its operators are written.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_formats::proto::AttrEntry;
use thalweg_formats::tflite::{Declaration, Operator, Subgraph};
use thalweg_ir::{Builder, Function, Inst, Machine, Prim, Type, Val, Value, eval};
use thalweg_tensor::{DType, Error, Result, Shape, Tensor, allowance, error};

use super::{fuse, raise};
use crate::Program;
use crate::program::{Var, shape_of};

/// A larger result of small constants is left to be computed, so that the file stays small.
const MAX_FOLDED_ELEMENTS: usize = 4096;

/// A value. Reshaping it costs nothing until an operator needs it in the new shape.
#[derive(Clone)]
pub(super) struct Operand {
    pub(super) dtype: DType,
    pub(super) shape: Shape,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Constant(Tensor),
    /// A tensor of the subgraph, with the shape that it has there.
    Computed(usize, Shape),
}

impl Operand {
    pub(super) fn constant(tensor: Tensor) -> Operand {
        Operand { dtype: tensor.dtype().storage(), shape: tensor.shape().into(), source: Source::Constant(tensor) }
    }

    /// A vector of `int32`.
    pub(super) fn ints<T: TryInto<i32>>(ints: impl IntoIterator<Item = T>) -> Operand {
        Operand::constant(Tensor::vector(ints.into_iter().map(|int| int.try_into().unwrap_or(i32::MAX)).collect()))
    }

    pub(super) fn value(&self) -> Option<Tensor> {
        let Source::Constant(tensor) = &self.source else { return None };
        tensor.reshaped(&self.shape).and_then(|tensor| tensor.retyped(self.dtype)).ok()
    }

    /// The shape in which it lies in the subgraph, unless it is a constant.
    pub(super) fn stored_shape(&self) -> Option<&Shape> {
        if let Source::Computed(_, shape) = &self.source { Some(shape) } else { None }
    }

    pub(super) fn reshaped(&self, shape: &[usize]) -> Operand {
        Operand { shape: shape.into(), ..self.clone() }
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn rank(&self) -> usize {
        self.shape.len()
    }
}

pub(super) struct Writer<'a> {
    pub(super) program: &'a Program,
    pub(super) machine: Arc<Machine>,
    pub(super) is_for_integers: bool,
    /// The node that new tensors are named after.
    pub(super) origin: u32,
    subgraph: Subgraph,
    constants: FxHashMap<Tensor, usize>,
    reshapes: FxHashMap<(usize, Shape), usize>,
}

pub(super) fn refusal(what: impl std::fmt::Display) -> Error {
    error!(Unimplemented, "cannot export this: TFLite has no operator for {what}")
}

impl<'a> Writer<'a> {
    pub(super) fn new(program: &'a Program, machine: Arc<Machine>, is_for_integers: bool) -> Writer<'a> {
        let (subgraph, constants, reshapes) = Default::default();
        Writer { program, machine, is_for_integers, origin: 0, subgraph, constants, reshapes }
    }

    pub(super) fn input(&mut self, name: &str, dtype: DType, shape: &[usize]) -> Operand {
        let tensor = self.subgraph.declare(Declaration::new(name, dtype.storage(), shape));
        self.subgraph.inputs.push(tensor);
        self.operand(tensor, dtype.storage(), shape)
    }

    /// A tensor with no elements is known, which keeps it from every operator.
    fn operand(&self, tensor: usize, dtype: DType, shape: &[usize]) -> Operand {
        let empty = shape.contains(&0).then(|| Tensor::zeros(dtype, shape).ok()).flatten();
        empty.map_or_else(
            || Operand { dtype, shape: shape.into(), source: Source::Computed(tensor, shape.into()) },
            Operand::constant,
        )
    }

    fn name(&self) -> &'a str {
        self.program.origins.get(self.origin as usize).map_or("", |origin| &origin.name)
    }

    /// The tensor that holds an operand in its shape.
    fn tensor(&mut self, operand: &Operand) -> usize {
        match (&operand.source, operand.value()) {
            (_, Some(value)) => {
                let name = format!("{}/constant", self.name());
                *self
                    .constants
                    .entry(value)
                    .or_insert_with_key(|value| self.subgraph.declare(Declaration::of_constant(&name, value)))
            }
            (Source::Computed(tensor, stored), _) if *stored != operand.shape => {
                let key = (*tensor, operand.shape.clone());
                let reshaped = self.reshapes.get(&key).copied().unwrap_or_else(|| self.copy(*tensor, operand));
                *self.reshapes.entry(key).or_insert(reshaped)
            }
            (Source::Computed(tensor, _), _) => *tensor,
            (Source::Constant(_), None) => unreachable!("a constant is reshaped only to as many elements"),
        }
    }

    /// A new tensor with the elements of another.
    fn copy(&mut self, tensor: usize, Operand { dtype, shape, .. }: &Operand) -> usize {
        let (sizes, name) =
            (self.tensor(&Operand::ints(shape.iter().copied())), self.subgraph.tensors[tensor].name.clone());
        let copy = self.subgraph.declare(Declaration::new(&name, *dtype, shape));
        self.subgraph.operators.push(Operator::new("RESHAPE", &[tensor, sizes], &[copy], Vec::new()));
        copy
    }

    pub(super) fn operator(
        &mut self,
        name: &str,
        inputs: &[&Operand],
        options: Vec<AttrEntry>,
        dtype: DType,
        shape: &[usize],
    ) -> Operand {
        self.operator_with(name, inputs, options, &[(dtype, shape.into())]).swap_remove(0)
    }

    /// As [`Writer::operator`], for one that keeps the type and the shape of its first input.
    pub(super) fn map(&mut self, name: &str, inputs: &[&Operand], options: Vec<AttrEntry>) -> Operand {
        self.operator(name, inputs, options, inputs[0].dtype, &inputs[0].shape)
    }

    /// As [`Writer::operator`], with any number of outputs.
    pub(super) fn operator_with(
        &mut self,
        name: &str,
        inputs: &[&Operand],
        options: Vec<AttrEntry>,
        types: &[(DType, Shape)],
    ) -> Vec<Operand> {
        let (inputs, origin): (Vec<_>, _) = (inputs.iter().map(|input| self.tensor(input)).collect(), self.name());
        let outputs: Vec<_> =
            types.iter().map(|(dtype, shape)| self.subgraph.declare(Declaration::new(origin, *dtype, shape))).collect();
        self.subgraph.operators.push(Operator::new(name, &inputs, &outputs, options));
        outputs.into_iter().zip(types).map(|(tensor, (dtype, shape))| self.operand(tensor, *dtype, shape)).collect()
    }

    /// An operator that runs subgraphs, whose outputs have the types of these vars.
    pub(super) fn call(
        &mut self,
        name: &str,
        inputs: &[Operand],
        options: Vec<AttrEntry>,
        like: &[Var],
    ) -> Vec<Operand> {
        let types: Vec<_> =
            like.iter().map(|&var| (self.program.dtype(var).storage(), self.program.shape(var))).collect();
        self.operator_with(name, &Vec::from_iter(inputs), options, &types)
    }

    /// Each output is a tensor of its own that an operator computes, but a loop may pass an input on in its place.
    pub(super) fn finish(mut self, results: &[Operand], may_forward: bool) -> Subgraph {
        let mut taken: FxHashSet<_> = self.subgraph.inputs.iter().copied().collect();
        for (position, result) in results.iter().enumerate() {
            let tensor = self.tensor(result);
            let is_forwarded = may_forward && self.subgraph.inputs.get(position) == Some(&tensor);
            let output = if is_forwarded || result.value().is_none() && taken.insert(tensor) {
                tensor
            } else {
                self.copy(tensor, result)
            };
            self.subgraph.outputs.push(output);
        }
        fuse::fused(self.subgraph)
    }

    /// The operators for what a function's results need. Its checks are left out.
    pub(super) fn function(
        &mut self,
        function: &Function,
        args: &[Operand],
        is_of_program: bool,
    ) -> Result<Vec<Operand>> {
        let (mut is_needed, uses) = (vec![false; function.insts.len()], function.use_counts());
        let mut forms: Vec<_> = function.insts.iter().map(|_| None).collect();
        function.results.iter().for_each(|result| is_needed[result.index()] = true);
        for value in function.values().rev() {
            if is_needed[value.index()] {
                let form =
                    is_of_program.then(|| raise::form(self, raise::At { function, uses: &uses, value })).flatten();
                form.as_ref()
                    .map_or(&function[value].args[..], |form| &form.operands)
                    .iter()
                    .for_each(|arg| is_needed[arg.index()] = true);
                forms[value.index()] = form;
            }
        }
        let mut operands = FxHashMap::<Value, Operand>::default();
        for (value, form) in function.values().zip(forms).filter(|(value, _)| is_needed[value.index()]) {
            allowance::check()?;
            if is_of_program {
                self.origin = function.origins[value.index()];
            }
            let (inst, read) = (&function[value], |values: &[Value]| {
                Vec::from_iter(values.iter().map(|value| operands[value].clone()))
            });
            let operand = match (form, &inst.prim) {
                (_, &Prim::Param { index, .. }) => Ok(args[index].clone()),
                (Some(form), _) => {
                    (form.write)(self, &read(&form.operands)).map(|operand| operand.reshaped(&shape_of(&inst.ty)))
                }
                (None, prim) => self.primitive(prim, &read(&inst.args), inst.ty.dtype.storage(), &shape_of(&inst.ty)),
            };
            let operand =
                operand.map_err(|error| if is_of_program { self.program.blame(self.origin, error) } else { error })?;
            operands.insert(value, operand);
        }
        Ok(function.results.iter().map(|result| operands[result].clone()).collect())
    }

    /// The operators for a composition of primitives.
    pub(super) fn formula<const N: usize>(
        &mut self,
        args: [&Operand; N],
        formula: impl for<'t> FnOnce([Val<'t>; N]) -> Val<'t>,
    ) -> Result<Operand> {
        let builder = Builder::tracing(self.machine.clone());
        let param = |index: usize| {
            builder.push(Prim::Param { index, stable: false }, &[], Type::fixed(args[index].dtype, &args[index].shape))
        };
        let function = builder.finish(&[formula(std::array::from_fn(param))])?.function;
        Ok(self.function(&function, &args.map(Operand::clone), false)?.swap_remove(0))
    }

    pub(super) fn primitive(
        &mut self,
        prim: &Prim,
        args: &[Operand],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Operand> {
        let (len, given) = (shape.iter().product::<usize>(), args.iter().map(Operand::len).sum::<usize>());
        let is_worth_folding =
            args.is_empty() || args.iter().any(|arg| arg.len() == 0) || len <= MAX_FOLDED_ELEMENTS.max(2 * given);
        if len == 0 {
            return Tensor::zeros(dtype, shape).map(Operand::constant);
        }
        if let Some(values) = args.iter().map(Operand::value).collect::<Option<Vec<_>>>().filter(|_| is_worth_folding) {
            let inst = Inst { prim: prim.clone(), args: Default::default(), ty: Type::fixed(dtype, shape) };
            return eval::evaluate(&self.machine, &inst, &Vec::from_iter(&values), &[]).map(Operand::constant);
        }
        match prim {
            Prim::Reshape => Ok(args[0].reshaped(shape)),
            Prim::Cast => self.cast(&args[0], dtype).and_then(|cast| self.broadcast(&cast, shape)),
            Prim::Bitcast => Ok(self.bitcast(&args[0], dtype).reshaped(shape)),
            Prim::Unary(_) | Prim::Binary(_) | Prim::Compare(_) => self.arithmetic(prim, args, dtype, shape),
            Prim::Reduce { .. } | Prim::Scan { .. } | Prim::ArgExtreme { .. } | Prim::TopK | Prim::Dot => {
                self.contraction(prim, args, shape)
            }
            Prim::Conv { axes, groups } => self.conv(&args[0], &args[1], axes, *groups, shape),
            Prim::Pool { op, axes } => self.pool(*op, &args[0], axes, shape),
            &Prim::Scatter(Some(op)) => self.combine_rows(op, &args[0], &args[1], &args[2]),
            _ => self.movement(prim, args, dtype, shape),
        }
    }

    /// As [`Writer::primitive`], for a result of the first operand's dtype.
    pub(super) fn derive(&mut self, prim: Prim, x: &Operand, shape: &[usize]) -> Result<Operand> {
        self.primitive(&prim, std::slice::from_ref(x), x.dtype, shape)
    }
}
