//! The primitives that StableHLO lacks or defines otherwise, as formulas in those that it has.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};
use std::sync::Arc;

use thalweg_ir::{Binary, Builder, Function, Inst, Machine, Prim, Reduction, Unary, Val};
use thalweg_tensor::{DType, Result};

pub(super) fn expanded(machine: &Arc<Machine>, function: &Function) -> Result<Function> {
    let (builder, mut copies) = (Builder::rebuilding(machine.clone(), &[]), Vec::<Val<'_>>::new());
    for (inst, &origin) in function.insts.iter().zip(&function.origins) {
        builder.set_origin(origin);
        let args: Vec<_> = inst.args.iter().map(|arg| copies[arg.index()]).collect();
        copies.push(match expansion(inst, &args) {
            Some(val) => val.broadcast_to(&Vec::from_iter(inst.ty.dims.iter().map(|size| builder.dim(size)))),
            None => builder.push(inst.prim.clone(), &args, inst.ty.clone()),
        });
    }
    Ok(builder.finish(&Vec::from_iter(function.results.iter().map(|result| copies[result.index()])))?.function)
}

fn expansion<'t>(inst: &Inst, args: &[Val<'t>]) -> Option<Val<'t>> {
    let dtype = inst.ty.dtype;
    Some(match (&inst.prim, args) {
        (Prim::Unary(Unary::Abs), &[x]) if dtype.is_unsigned() => x,
        (Prim::Unary(Unary::Sign), &[x]) if dtype.is_unsigned() => x.minimum(1),
        (&Prim::Unary(op), &[x]) if dtype.is_float() => real_function(op, x)?.cast(dtype),
        (Prim::Unary(Unary::Sinh), &[z]) => (z.exp() - (-z).exp()) * 0.5,
        (Prim::Unary(Unary::Cosh), &[z]) => (z.exp() + (-z).exp()) * 0.5,
        (Prim::Binary(Binary::FloorDiv), &[a, b]) if dtype.is_float() => {
            (a.widened() / b.widened()).floor().cast(dtype)
        }
        (Prim::Binary(Binary::FloorDiv), &[a, b]) => a / b - remainder(a, b).1.cast(dtype),
        (Prim::Binary(Binary::FloorMod), &[a, b]) => {
            let (rest, has_wrong_sign) = remainder(a, b);
            has_wrong_sign.select(rest + b, rest)
        }
        // Narrow integers wrap what a wide one holds, where StableHLO leaves the result open.
        (Prim::Cast, &[x]) if x.dtype().is_float() && dtype.is_integer() && dtype.widened() != dtype => {
            x.cast(if dtype.width() < 4 { DType::I32 } else { DType::I64 }).cast(dtype)
        }
        (&Prim::ArgExtreme { largest, axis }, &[x]) => {
            let (op, worst) = if largest { (Reduction::Max, -1.0) } else { (Reduction::Min, 1.0) };
            let worst = x.like(worst * if x.dtype() == DType::F32 { f32::MAX.into() } else { f64::MAX });
            let is_better = if largest { x.greater(worst) } else { x.less(worst) };
            let x = if x.dtype().is_float() { is_better.select(x, worst) } else { x };
            let positions = x.builder().iota(x.dim(axis)).along(axis, x.rank());
            x.equal(x.reduce(op, &[axis])).select(positions, x.dim(axis)).reduce(Reduction::Min, &[axis])
        }
        // This maximum passes over NaNs.
        (Prim::Pool { op: Reduction::Max, .. }, &[x]) if dtype == DType::F32 => {
            x.builder().push(inst.prim.clone(), &[x.equal(x).select(x, f64::NEG_INFINITY)], inst.ty.clone())
        }
        _ => return None,
    })
}

/// With the sign of the dividend, and whether that is not the divisor's.
fn remainder<'t>(a: Val<'t>, b: Val<'t>) -> (Val<'t>, Val<'t>) {
    let rest = a.binary(Binary::Rem, b);
    (rest, rest.not_equal(0) & (rest.less(0) ^ b.less(0)))
}

fn real_function(op: Unary, x: Val<'_>) -> Option<Val<'_>> {
    let (x, atan2) = (x.widened(), |y, x| Val::binary(y, Binary::Atan2, x));
    let (size, cosine) = (x.abs(), || ((1.0 - x) * (1.0 + x)).sqrt());
    // `e^|x| / 2`, which overflows no sooner than it must.
    let half_exp = || (size * 0.5).exp() * 0.5 * (size * 0.5).exp();
    // Beyond this, a square swallows a one.
    let is_huge = size.greater(1e9);
    Some(match op {
        Unary::Asin => atan2(x, cosine()),
        Unary::Acos => atan2(cosine(), x),
        Unary::Atan => atan2(x, x.like(1)),
        Unary::Sinh => size.less(20).select((x.expm1() - (-x).expm1()) * 0.5, x.sign() * half_exp()),
        Unary::Cosh => half_exp() + (-size).exp() * 0.5,
        Unary::Asinh => x.sign() * is_huge.select(size.log() + LN_2, (size + x * x / ((x * x + 1).sqrt() + 1)).log1p()),
        Unary::Acosh => {
            let near = ((x - 1) + (x - 1).sqrt() * (x + 1).sqrt()).log1p();
            is_huge.select(x.log() + LN_2, near)
        }
        Unary::Atanh => (x.log1p() - (-x).log1p()) * 0.5,
        Unary::Erf => {
            let (is_small, erf, erfc) = error_functions(size);
            x.sign() * is_small.select(erf, 1.0 - erfc)
        }
        Unary::Erfc => {
            let (is_small, erf, erfc) = error_functions(size);
            let tail = is_small.select(1.0 - erf, erfc);
            x.less(0).select(2.0 - tail, tail)
        }
        _ => return None,
    })
}

/// For `x` that is not negative: whether it is small, `erf` for small ones, and `erfc` for the others.
fn error_functions(x: Val<'_>) -> (Val<'_>, Val<'_>, Val<'_>) {
    let (limit, terms, levels) = if x.dtype() == DType::F32 { (1.5, 15, 28) } else { (2.0, 32, 64) };
    let x = x.minimum(30);
    let (square, bell) = (x * x, (-x * x).exp() * FRAC_2_SQRT_PI);
    // `erf x = bell x (1 + 2x²/3 (1 + 2x²/5 (1 + ...)))`.
    let series = (1..terms).rev().fold(x.like(1), |rest, n| rest * square * (2.0 / f64::from(2 * n + 1)) + 1);
    // `erfc x = bell x / (2x² + 1 - 1·2 / (2x² + 5 - 3·4 / (2x² + 9 - ...)))`.
    let level = |n: i32| square * 2 + (4 * n + 1);
    let fraction =
        (1..=levels / 2).rev().fold(level(levels / 2), |rest, n| level(n - 1) - f64::from((2 * n - 1) * 2 * n) / rest);
    (x.less(limit), bell * x * series, bell * x / fraction)
}
