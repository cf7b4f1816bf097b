//! Fused loops, and their interpreter.
//!
//! A [`Recipe`] lists operations on the elements of equally many values. Its [`Program`] runs them a tile at a time, so
//! that intermediates stay in the first-level cache and each dispatch is shared by hundreds of elements. A tile is a
//! range of flat positions, which makes reshapes free; each input reaches it through a [`Layout`](crate::strided::Layout)
//! of its own, which makes broadcasts and slices free.
//!
//! A loop may also fold each row to one value, compute on those, and spread them back along their rows. That is all
//! that softmax and the norms need.

mod cast;
mod compile;
mod op;
mod recipe;
mod rows;
mod run;
mod scalar;
mod select;
#[cfg(test)]
mod tests;
mod vector;

pub use op::{Binary, Compare, Reduction, Unary};
pub use recipe::{Lane, Program, Recipe, Span};
pub(crate) use rows::{Fold, fold};
pub use run::{Bound, Operands};
use thalweg_tensor::{DType, Result, error};

use crate::Isa;
pub use crate::native::Term;
pub use crate::simd::math::SINE_LIMIT;
pub use vector::spelled;

/// Computes `count` elements from up to three sources. Every pointer is aligned, and valid for that many.
/// The output may be one of the sources, but may not overlap one in any other way.
pub(crate) type Kernel = unsafe fn(out: *mut u8, sources: &[*const u8; 3], count: usize);

/// `dtype` is one that arithmetic is carried out in.
fn unary(isa: Isa, op: Unary, dtype: DType) -> Result<Kernel> {
    let tuned = vector::unary(isa, op).filter(|_| dtype == DType::F32);
    tuned
        .or_else(|| scalar::unary(op, dtype))
        .ok_or_else(|| error!(Unimplemented, "Thalweg lacks {} of {dtype}", op.name()))
}

/// `dtype` is one that arithmetic is carried out in.
pub(crate) fn binary(isa: Isa, op: Binary, dtype: DType) -> Result<Kernel> {
    let tuned = vector::binary(isa, op).filter(|_| dtype == DType::F32);
    tuned
        .or_else(|| scalar::binary(op, dtype))
        .ok_or_else(|| error!(Unimplemented, "Thalweg lacks {} of {dtype}", op.name()))
}

/// The body of a [`Kernel`] that maps one element of each source to one of the output.
macro_rules! each_element {
    ($out:ident, $sources:ident, $count:ident, |$($arg:ident: $type:ty),*| -> $result:ty { $value:expr }) => {{
        let [$($arg,)* ..] = *$sources;
        for at in 0..$count {
            $(let $arg = $arg.cast::<$type>().add(at).read();)*
            $out.cast::<$result>().add(at).write($value);
        }
    }};
}

/// A [`Kernel`] from a formula for one element.
macro_rules! elementwise {
    ($($formula:tt)*) => {{
        unsafe fn kernel(out: *mut u8, sources: &[*const u8; 3], count: usize) {
            // SAFETY: the contract of `Kernel`.
            unsafe { $crate::lanes::each_element!(out, sources, count, $($formula)*) }
        }
        kernel as $crate::lanes::Kernel
    }};
}

/// As [`elementwise!`], for a formula that the compiler vectorises better when it knows the instruction set.
macro_rules! autovectorised {
    ($isa:expr, $($formula:tt)*) => {
        $crate::simd::specialised!($isa, fn<V>(out: *mut u8, sources: &[*const u8; 3], count: usize) {
            $crate::lanes::each_element!(out, sources, count, $($formula)*)
        })
    };
}

use {autovectorised, each_element, elementwise};
