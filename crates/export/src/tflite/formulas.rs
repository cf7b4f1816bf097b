//! Elementwise primitives that TFLite lacks, in those that it has.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

use thalweg_ir::{Binary, Prim, Unary, Val};
use thalweg_tensor::DType;

/// A function of one operand is given it twice.
type Formula = for<'t> fn(Val<'t>, Val<'t>) -> Val<'t>;

pub(super) fn find(prim: &Prim, dtype: DType) -> Option<Formula> {
    Some(match (prim, dtype) {
        (Prim::Unary(op), DType::F32) => match op {
            Unary::Expm1 => |x, _| (x * 0.5).tanh() * (x.exp() + 1),
            Unary::Log1p => |x, _| log1p(x),
            Unary::Tan => |x, _| x.sin() / x.cos(),
            Unary::Asin => |x, _| x.binary(Binary::Atan2, ((1.0 - x) * (1.0 + x)).sqrt()),
            Unary::Acos => |x, _| ((1.0 - x) * (1.0 + x)).sqrt().binary(Binary::Atan2, x),
            Unary::Atan => |x, _| x.binary(Binary::Atan2, 1),
            Unary::Sinh => |x, _| x.tanh() * x.unary(Unary::Cosh),
            Unary::Cosh => |x, _| (x - LN_2).exp() + (-x - LN_2).exp(),
            Unary::Asinh => |x, _| asinh(x.abs()) * x.sign(),
            Unary::Acosh => |x, _| ((x - 1).sqrt() + (x + 1).sqrt()).log() * 2 - LN_2,
            Unary::Atanh => |x, _| (log1p(x) - log1p(-x)) * 0.5,
            Unary::Erf => |x, _| x.abs().less(0.3).select(erf_near_zero(x), (1.0 - erfc_of_size(x.abs())) * x.sign()),
            Unary::Erfc => |x, _| x.less(0).select(2.0 - erfc_of_size(x.abs()), erfc_of_size(x.abs())),
            _ => return None,
        },
        (Prim::Unary(Unary::Abs), DType::I64) => |x, _| x.maximum(-x),
        (Prim::Unary(Unary::Sign), DType::I64) => |x, _| x.maximum(-1).minimum(1),
        (Prim::Unary(Unary::Not), DType::I32 | DType::I64) => |x, _| -1.0 - x,
        (Prim::Binary(Binary::Rem), DType::F32) => |x, y| {
            let size = x.abs().floor_mod(y.abs());
            x.less(0).select(-size, size)
        },
        // The least integer has no size, and LiteRT cannot divide it by -1.
        (Prim::Binary(Binary::Rem), DType::I32 | DType::I64) => |x, y| {
            let rest = x.floor_mod(y.equal(-1).select(y.like(1), y));
            (rest.not_equal(0) & x.less(0).not_equal(y.less(0))).select(rest - y, rest)
        },
        (Prim::Binary(Binary::Shl), DType::I32) => |x, count| x * x.like(2).pow(count),
        (Prim::Binary(Binary::And), DType::I32) => and,
        (Prim::Binary(Binary::Or), DType::I32) => |x, y| (x ^ y) + and(x, y),
        _ => return None,
    })
}

/// The quotient undoes the rounding of `1 + x`.
fn log1p(x: Val<'_>) -> Val<'_> {
    let sum = x + 1;
    (sum.equal(1) | x.equal(f64::INFINITY)).select(x, sum.log() * (x / (sum - 1)))
}

fn asinh(size: Val<'_>) -> Val<'_> {
    size.less(1e6).select(log1p(size + size.square() / ((size.square() + 1).sqrt() + 1)), size.log() + LN_2)
}

fn polynomial<'t>(x: Val<'t>, coefficients: &[f64]) -> Val<'t> {
    coefficients[1..].iter().fold(x.like(coefficients[0]), |sum, &coefficient| sum * x + coefficient)
}

fn erf_near_zero(x: Val<'_>) -> Val<'_> {
    polynomial(x.square(), &[1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0]) * (x * FRAC_2_SQRT_PI)
}

/// The Chebyshev fit of Press and others, whose relative error is 1.2e-7.
fn erfc_of_size(size: Val<'_>) -> Val<'_> {
    const FIT: [f64; 10] = [
        0.17087277,
        -0.82215223,
        1.48851587,
        -1.13520398,
        0.27886807,
        -0.18628806,
        0.09678418,
        0.37409196,
        1.00002368,
        -1.26551223,
    ];
    let t = 2.0 / (size + 2);
    t * (polynomial(t, &FIT) - size.square()).exp()
}

/// `x + y` is `(x ^ y) + 2 (x & y)`. The lowest bit goes apart, so that nothing overflows.
fn and<'t>(x: Val<'t>, y: Val<'t>) -> Val<'t> {
    let half = |x: Val<'t>| x.binary(Binary::Shr, 1);
    half(x) + half(y) - half(x ^ y) + (x - half(x) * 2) * (y - half(y) * 2)
}
