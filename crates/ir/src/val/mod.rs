//! Tensors, as an op sees them.

mod arithmetic;
mod contraction;
mod integer;
mod movement;

use std::sync::Arc;

pub use arithmetic::Operand;
pub use contraction::WindowAxis;
use smallvec::SmallVec;
use thalweg_tensor::{Code, DType, Result, Tensor, error, require};

use crate::{Builder, Dim, Dims, Failure, Prim, Type, Value};

/// Keeps an error in the builder unless the condition holds.
macro_rules! demand {
    ($val:expr, $condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $val.builder().fail(thalweg_tensor::error!($($error)+));
        }
    }};
}

use demand;

/// A tensor that has been computed, or will be. Axes given as `usize` must exist: [`Val::axis`] checks a user's.
#[derive(Clone, Copy)]
pub struct Val<'t> {
    builder: &'t Builder,
    value: Value,
}

/// Whether they are one instruction, and not whether their elements are equal.
impl PartialEq for Val<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<'t> Val<'t> {
    pub(crate) fn new(builder: &'t Builder, value: Value) -> Val<'t> {
        Val { builder, value }
    }

    pub fn builder(self) -> &'t Builder {
        self.builder
    }

    pub fn value(self) -> Value {
        self.value
    }

    pub fn prim(self) -> Prim {
        self.builder.function()[self.value].prim.clone()
    }

    pub fn args(self) -> SmallVec<[Val<'t>; 3]> {
        self.builder.function()[self.value].args.iter().map(|&arg| Val::new(self.builder, arg)).collect()
    }

    pub fn ty(self) -> Type {
        ty(self.dtype(), &self.shape())
    }

    pub fn is_stable(self) -> bool {
        self.builder.function().stable[self.value.index()]
    }

    /// Whether a rewrite that absorbed this value would leave it to be computed for others as well.
    pub fn is_shared(self) -> bool {
        self.builder.shared.borrow().contains(&self.value)
    }

    pub fn mark_shared(self) {
        self.builder.shared.borrow_mut().insert(self.value);
    }

    pub fn dtype(self) -> DType {
        self.builder.function()[self.value].ty.dtype
    }

    pub fn rank(self) -> usize {
        self.builder.function()[self.value].ty.rank()
    }

    pub fn rank_at_least(self, least: usize) -> Result<usize> {
        require!(self.rank() >= least, "expected a tensor of rank {least} or more, not of shape {:?}", self.shape());
        Ok(self.rank())
    }

    pub fn shape(self) -> Dims<'t> {
        self.builder.function()[self.value].ty.dims.iter().map(|size| self.builder.dim(size)).collect()
    }

    /// The sizes of a tensor that must have rank `N`.
    pub fn dims<const N: usize>(self) -> Result<[Dim<'t>; N]> {
        let shape = self.shape();
        shape[..].try_into().map_err(|_| error!("expected a tensor of rank {N}, not of shape {shape:?}"))
    }

    pub fn dim(self, axis: usize) -> Dim<'t> {
        self.builder.dim(&self.builder.function()[self.value].ty.dims[axis])
    }

    /// The number of elements.
    pub fn count(self) -> Dim<'t> {
        self.shape().iter().product()
    }

    /// A user's axis, which counts from the end if it is negative.
    pub fn axis(self, axis: i64) -> Result<usize> {
        let rank = self.rank() as i64;
        require!((-rank..rank).contains(&axis), "there is no axis {axis} in a tensor of shape {:?}", self.shape());
        Ok(axis.rem_euclid(rank) as usize)
    }

    /// The elements if they are already known, without making a trace depend on them.
    pub fn as_constant(self) -> Option<Tensor> {
        if let Prim::Const(tensor) = &self.builder.function()[self.value].prim { Some(tensor.clone()) } else { None }
    }

    /// The elements. A trace then holds for these alone, or ends before this op if they are computed from data.
    pub fn tensor(self) -> Result<Tensor> {
        self.builder.pin(self)
    }

    /// As [`Val::tensor`]: for axes and permutations.
    pub fn ints(self) -> Result<Vec<i64>> {
        self.tensor()?.ints()
    }

    pub fn int(self) -> Result<i64> {
        self.tensor()?.int()
    }

    /// The elements of an integer tensor, which may stay symbolic: for shapes, offsets and counts.
    pub fn as_dims(self) -> Result<Dims<'t>> {
        self.builder.elements(self)
    }

    pub fn as_dim(self) -> Result<Dim<'t>> {
        require!(self.count() == 1, "expected a scalar, not a tensor of shape {:?}", self.shape());
        Ok(self.as_dims()?[0])
    }

    /// Fails the run with INVALID_ARGUMENT unless every element of this boolean is true.
    /// Each `{}` in the message shows the first elements of the next of `shown`.
    pub fn check(self, message: &str, shown: &[Val<'t>]) {
        self.check_or(
            Failure { code: Code::InvalidArgument, message: message.split("{}").map(str::to_owned).collect() },
            shown,
        );
    }

    pub fn check_or(self, failure: Failure, shown: &[Val<'t>]) {
        demand!(self, self.dtype() == DType::Bool, "a condition must be bool, not {}", self.dtype());
        if self.as_constant().is_none_or(|condition| condition.bytes().contains(&0)) {
            self.builder.push(Prim::Check(Arc::new(failure)), &[&[self], shown].concat(), ty(DType::Bool, &[]));
        }
    }

    /// One primitive with this value as its only operand and its dtype.
    fn derive(self, prim: Prim, shape: &[Dim<'t>]) -> Val<'t> {
        self.builder.push(prim, &[self], ty(self.dtype(), shape))
    }
}

fn ty(dtype: DType, shape: &[Dim<'_>]) -> Type {
    Type { dtype, dims: shape.iter().map(|dim| dim.size()).collect() }
}

impl Builder {
    /// A number as a scalar of any numeric dtype.
    pub fn scalar(&self, dtype: DType, value: f64) -> Val<'_> {
        match dtype {
            DType::F32 => self.constant(Tensor::scalar(value as f32)),
            DType::I32 => self.constant(Tensor::scalar(value as i32)),
            _ => self.constant(Tensor::scalar(value)).cast(dtype),
        }
    }

    /// Zeros, or empty strings.
    pub fn zeros<'t>(&'t self, dtype: DType, shape: &[Dim<'t>]) -> Val<'t> {
        self.constant(Tensor::zeros(dtype, &[]).expect("a scalar fits in memory")).broadcast_to(shape)
    }

    /// Sizes as an integer vector.
    pub fn vector<'t>(&'t self, dtype: DType, dims: &[Dim<'t>]) -> Val<'t> {
        let vector = |dtype| {
            self.push(Prim::Sizes(dims.iter().map(|dim| dim.size()).collect()), &[], ty(dtype, &[dims.len().into()]))
        };
        if dtype == DType::I32 { vector(dtype) } else { vector(DType::I64).cast(dtype) }
    }

    /// `0, 1, .., len - 1` as `int64`.
    pub fn iota<'t>(&'t self, len: Dim<'t>) -> Val<'t> {
        self.push(Prim::Iota, &[], ty(DType::I64, &[len]))
    }
}
