//! The `f32` operations that have vector forms.

use super::{Binary, Kernel, Unary};
use crate::Isa;
use crate::native::Symbol;
use crate::simd::{Lanewise, math, specialised};

macro_rules! vectorised {
    ($isa:expr, |$($arg:ident),*| $V:ident => $value:expr) => {
        specialised!($isa, fn<$V>(out: *mut u8, sources: &[*const u8; 3], count: usize) {
            let (out, [$($arg,)* ..]) = (out.cast::<f32>(), sources.map(<*const u8>::cast::<f32>));
            let whole = count - count % $V::LANES;
            for at in (0..whole).step_by($V::LANES) {
                $(let $arg = $V::load($arg.add(at));)*
                $value.store(out.add(at));
            }
            if whole < count {
                $(let $arg = $V::load_first($arg.add(whole), count - whole);)*
                $value.store_first(out.add(whole), count - whole);
            }
        })
    };
}

/// One table of formulas gives both the interpreter's kernels and the functions that trace them.
macro_rules! formulas {
    ($kernel:ident, $traced:ident: $Op:ident -> $Traced:ty { $($op:ident |$($arg:ident),*| $value:expr,)* }) => {
        pub(super) fn $kernel(isa: Isa, op: $Op) -> Option<Kernel> {
            match op {
                $($Op::$op => Some(vectorised!(isa, |$($arg),*| V => $value)),)*
                _ => None,
            }
        }

        pub(super) fn $traced(op: $Op) -> Option<$Traced> {
            match op {
                $($Op::$op => Some(|$($arg),*| $value),)*
                _ => None,
            }
        }
    };
}

formulas!(straight_unary, traced_unary: Unary -> fn(Symbol) -> Symbol {
    Neg |x| x.neg(),
    Abs |x| x.abs(),
    Floor |x| x.floor(),
    Ceil |x| x.neg().floor().neg(),
    Round |x| x.round(),
    Sqrt |x| x.sqrt(),
    Rsqrt |x| math::rsqrt(x),
    Exp |x| math::exp(x),
    Log |x| math::log(x),
    Tanh |x| math::tanh(x),
    Sigmoid |x| math::sigmoid(x),
    Erf |x| math::erf(x),
    Erfc |x| math::erfc(x),
});

formulas!(binary, traced_binary: Binary -> fn(Symbol, Symbol) -> Symbol {
    Add |a, b| a + b,
    Sub |a, b| a - b,
    Mul |a, b| a * b,
    Div |a, b| a / b,
    Max |a, b| math::maximum(a, b),
    Min |a, b| math::minimum(a, b),
});

pub(super) fn unary(isa: Isa, op: Unary) -> Option<Kernel> {
    // These two branch on their data, so they cannot be traced.
    match op {
        Unary::Sin => Some(vectorised!(isa, |x| V => math::sin(x))),
        Unary::Cos => Some(vectorised!(isa, |x| V => math::cos(x))),
        _ => straight_unary(isa, op),
    }
}

/// The formula of a kernel. That of a sine or a cosine holds within [`SINE_LIMIT`](super::SINE_LIMIT) of zero.
pub fn spelled(op: Unary) -> Option<Vec<super::Term>> {
    Some(crate::native::spell(match op {
        Unary::Sin => math::near_sin,
        Unary::Cos => math::near_cos,
        _ => traced_unary(op)?,
    }))
}
