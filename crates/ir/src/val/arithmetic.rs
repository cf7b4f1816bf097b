//! Elementwise primitives, which broadcast as numpy does.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use smallvec::SmallVec;
use thalweg_tensor::DType;

use super::{demand, ty};
use crate::{Binary, Compare, Dim, Dims, Prim, Size, Unary, Val};

/// A value, or a number that takes the dtype of the value beside it.
pub trait Operand<'t> {
    fn beside(self, other: Val<'t>) -> Val<'t>;
}

impl<'t> Operand<'t> for Val<'t> {
    fn beside(self, _: Val<'t>) -> Val<'t> {
        self
    }
}

impl<'t> Operand<'t> for f64 {
    fn beside(self, other: Val<'t>) -> Val<'t> {
        other.builder().scalar(other.dtype(), self)
    }
}

impl<'t> Operand<'t> for i32 {
    fn beside(self, other: Val<'t>) -> Val<'t> {
        f64::from(self).beside(other)
    }
}

impl<'t> Operand<'t> for Dim<'t> {
    fn beside(self, other: Val<'t>) -> Val<'t> {
        other.builder().vector(other.dtype(), &[self]).reshape(&[])
    }
}

macro_rules! methods {
    (unary: $($method:ident $op:ident),*) => {$(
        pub fn $method(self) -> Val<'t> {
            self.unary(Unary::$op)
        }
    )*};
    ($kind:ident $enum:ident: $($method:ident $op:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'t>) -> Val<'t> {
            self.$kind($enum::$op, other)
        }
    )*};
}

impl<'t> Val<'t> {
    methods!(unary: abs Abs, sign Sign, floor Floor, ceil Ceil, round Round, sqrt Sqrt, rsqrt Rsqrt, exp Exp, log Log);
    methods!(unary: expm1 Expm1, log1p Log1p, sin Sin, cos Cos, tanh Tanh, sigmoid Sigmoid, erf Erf);
    methods!(binary Binary: maximum Max, minimum Min, pow Pow, floor_div FloorDiv, floor_mod FloorMod);
    methods!(compare Compare: equal Equal, not_equal NotEqual, less Less, less_equal LessEqual);

    /// A number or a size as a scalar of this value's dtype.
    pub fn like(self, number: impl Operand<'t>) -> Val<'t> {
        number.beside(self)
    }

    pub fn unary(self, op: Unary) -> Val<'t> {
        self.derive(Prim::Unary(op), &self.shape())
    }

    pub fn binary(self, op: Binary, other: impl Operand<'t>) -> Val<'t> {
        elementwise(Prim::Binary(op), &[self, self.peer(other)], self.dtype())
    }

    pub fn compare(self, op: Compare, other: impl Operand<'t>) -> Val<'t> {
        elementwise(Prim::Compare(op), &[self, self.peer(other)], DType::Bool)
    }

    pub fn greater(self, other: impl Operand<'t>) -> Val<'t> {
        self.like(other).less(self)
    }

    pub fn greater_equal(self, other: impl Operand<'t>) -> Val<'t> {
        self.like(other).less_equal(self)
    }

    pub fn square(self) -> Val<'t> {
        self * self
    }

    pub fn conj(self) -> Val<'t> {
        if self.dtype().is_complex() { self.unary(Unary::Conj) } else { self }
    }

    /// `yes` where this boolean is true, and `no` elsewhere.
    pub fn select(self, yes: Val<'t>, no: impl Operand<'t>) -> Val<'t> {
        demand!(self, self.dtype() == DType::Bool, "a condition must be bool, not {}", self.dtype());
        elementwise(Prim::Select, &[self, yes, yes.peer(no)], yes.dtype())
    }

    /// Floats truncate towards zero, integers wrap, and complex numbers lose their imaginary part.
    pub fn cast(self, dtype: DType) -> Val<'t> {
        let from = self.dtype();
        demand!(
            self,
            from == dtype || from.is_plain() && dtype.is_plain(),
            Unimplemented,
            "there is no cast from {from} to {dtype}"
        );
        if from == dtype { self } else { elementwise(Prim::Cast, &[self], dtype) }
    }

    /// Half-precision floats as `float32` and narrow integers as wide ones, for a formula that should round only once.
    pub fn widened(self) -> Val<'t> {
        self.cast(self.dtype().widened())
    }

    pub(super) fn peer(self, other: impl Operand<'t>) -> Val<'t> {
        let other = other.beside(self);
        demand!(
            self,
            self.dtype() == other.dtype(),
            "operands of types {} and {} do not go together",
            self.dtype(),
            other.dtype()
        );
        other
    }

    /// The shape that all of these stretch to, if there is one.
    pub fn broadcast_shapes(shapes: &[&[Dim<'t>]]) -> Option<Dims<'t>> {
        let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
        let mut common = Dims::from_elem(Dim::ONE, rank);
        for shape in shapes {
            for (size, &own) in common.iter_mut().rev().zip(shape.iter().rev()) {
                // The order of these questions keeps the guards to those that the answer needs.
                if size.size() == Size::ONE {
                    *size = own;
                } else if own.size() != Size::ONE && *size != own && own != 1 {
                    *size = (*size == 1).then_some(own)?;
                }
            }
        }
        Some(common)
    }

    /// Gives each of the leading sizes the very expression that it has in `common`, or a fixed 1. Guards have shown
    /// them equal, but later passes compare expressions.
    pub(super) fn conformed(self, common: &[Dim<'t>], kept: usize) -> Val<'t> {
        let mut shape = self.shape();
        for (own, &size) in shape.iter_mut().rev().skip(kept).zip(common.iter().rev()) {
            *own = if own.size() == Size::ONE || own.hint != size.hint { Dim::ONE } else { size };
        }
        self.reshape_unchecked(&shape)
    }
}

fn elementwise<'t>(prim: Prim, args: &[Val<'t>], dtype: DType) -> Val<'t> {
    let shapes: SmallVec<[Dims<'t>; 3]> = args.iter().map(|arg| arg.shape()).collect();
    let common = Val::broadcast_shapes(&shapes.iter().map(|shape| &shape[..]).collect::<SmallVec<[_; 3]>>());
    demand!(args[0], common.is_some(), "the shapes {shapes:?} do not broadcast together");
    let common = common.or_else(|| shapes.into_iter().max_by_key(SmallVec::len)).unwrap_or_default();
    let args: SmallVec<[Val<'t>; 3]> = args.iter().map(|arg| arg.conformed(&common, 0)).collect();
    args[0].builder().push(prim, &args, ty(dtype, &common))
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'t, T: Operand<'t>> $trait<T> for Val<'t> {
            type Output = Val<'t>;

            fn $method(self, other: T) -> Val<'t> {
                self.binary(Binary::$op, other)
            }
        }

        impl<'t> $trait<Val<'t>> for f64 {
            type Output = Val<'t>;

            fn $method(self, other: Val<'t>) -> Val<'t> {
                other.like(self).binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl<'t> Neg for Val<'t> {
    type Output = Val<'t>;

    fn neg(self) -> Val<'t> {
        self.unary(Unary::Neg)
    }
}

impl<'t> Not for Val<'t> {
    type Output = Val<'t>;

    fn not(self) -> Val<'t> {
        self.unary(Unary::Not)
    }
}
