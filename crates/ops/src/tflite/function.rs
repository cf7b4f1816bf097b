//! Functions of one quantized number. Each is a table with an entry for every level.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use thalweg_ir::quant::{Multiplier, Ties};

use super::fixed_point::{self, Pieces, logistic_by_pieces, saturated, shifted_right, times};
use super::operand::{Grid, Operand, quantized, result_dtype, results};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("TFL_QUANTIZE", quantize),
    Op::lowered("TFL_DEQUANTIZE", |node| results(node, [Operand::of(node, 0)?.real()?.cast(result_dtype(node)?)])),
    Op::lowered("TFL_RELU", |node| rectify(node, [0.0, f32::INFINITY], 1.0)),
    Op::lowered("TFL_RELU6", |node| rectify(node, [0.0, 6.0], 1.0)),
    Op::lowered("TFL_RELU_N1_TO_1", |node| rectify(node, [-1.0, 1.0], 1.0)),
    Op::lowered("TFL_RELU_0_TO_1", |node| rectify(node, [0.0, 1.0], 1.0)),
    Op::lowered("TFL_LEAKY_RELU", |node| rectify(node, UNBOUNDED, node.attr("alpha")?)),
    Op::lowered("TFL_HARD_SWISH", hard_swish),
    Op::lowered("TFL_LOGISTIC", |node| sigmoid(node, false)),
    Op::lowered("TFL_TANH", |node| sigmoid(node, true)),
    Op::lowered("TFL_ABS", |node| exact(node, f64::abs)),
    Op::lowered("TFL_SQRT", |node| exact(node, f64::sqrt)),
    Op::lowered("TFL_ELU", |node| exact(node, |x| if x < 0.0 { x.exp_m1() } else { x })),
    Op::lowered("TFL_EXP", |node| interpolated(node, |x| x.exp())),
    Op::lowered("TFL_LOG", |node| interpolated(node, |x| if x > 0.0 { x.ln() } else { -1e30 })),
    Op::lowered("TFL_RSQRT", |node| interpolated(node, |x| if x > 0.0 { x.sqrt().recip() } else { 1e30 })),
    Op::lowered("TFL_GELU", |node| interpolated(node, if node.attr("approximate")? { approximate_gelu } else { gelu })),
];

const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

fn gelu(x: f64) -> f64 {
    0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2)
}

fn approximate_gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

fn grids(node: &Node<'_>) -> Result<[Grid; 2]> {
    Ok([Operand::of(node, 0)?.grid()?, Grid::of_result(node)?])
}

/// The function takes and gives levels less their zero points.
fn tabulate<'t>(node: &Node<'t>, bounds: [f32; 2], function: impl Fn(i32) -> i32) -> Result<Outputs<'t>> {
    let [from, to] = grids(node)?;
    let [low, high] = to.between(bounds, Ties::Up)?.clamp;
    let table = fixed_point::table(from.dtype, to.dtype, |level| {
        function(level - from.zero).saturating_add(to.zero).clamp(low, high)
    })?;
    results(node, [Operand::of(node, 0)?.val.look_up(node.builder().constant(table))])
}

fn quantize<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let x = Operand::of(node, 0)?;
    if x.val.dtype().is_float() {
        return results(node, [quantized(node, x.real()?)?]);
    }
    let [from, to] = grids(node)?;
    let multiplier = to.multiplier_from(from.scale);
    if from.dtype.width() == 1 {
        return tabulate(node, UNBOUNDED, |x| multiplier.apply(x, Ties::Up));
    }
    results(node, [x.centred()?.rescale(&[multiplier], Ties::AwayFromZero).finish(&to.whole(Ties::AwayFromZero)?)])
}

/// With this slope below zero.
fn rectify<'t>(node: &Node<'t>, bounds: [f32; 2], slope: f32) -> Result<Outputs<'t>> {
    let [from, to] = grids(node)?;
    let [above, below] = [1.0, slope].map(|slope| Multiplier::new((from.scale * slope / to.scale).into()));
    tabulate(node, bounds, |x| if x < 0 { below } else { above }.apply(x, Ties::AwayFromZero))
}

fn exact<'t>(node: &Node<'t>, function: fn(f64) -> f64) -> Result<Outputs<'t>> {
    let [from, to] = grids(node)?;
    tabulate(node, UNBOUNDED, |x| (function((from.scale * x as f32).into()) as f32 * to.scale.recip()).round() as i32)
}

fn interpolated<'t>(node: &Node<'t>, function: fn(f64) -> f64) -> Result<Outputs<'t>> {
    let [from, to] = grids(node)?;
    if from.dtype != DType::I16 {
        return exact(node, function);
    }
    let ends = [i16::MIN, i16::MAX].map(|level| f64::from(from.scale) * f64::from(i32::from(level) - from.zero));
    let step = f64::from(to.scale) * 65535.0 / 65536.0;
    // Where it has no value, it has the result's lowest or highest.
    let bounded = |x: f64| {
        if function(x).abs() < 1e30 { function(x) / step } else { (function(x) / step).clamp(-32768.0, 32767.0) }
    };
    let pieces = Pieces::new(ends, bounded);
    tabulate(node, UNBOUNDED, |x| pieces.at(x + from.zero))
}

/// The logistic function, or `tanh(x) = 2 logistic(2 x) - 1`.
fn sigmoid<'t>(node: &Node<'t>, is_tanh: bool) -> Result<Outputs<'t>> {
    let [from, _] = grids(node)?;
    if from.dtype != DType::I16 {
        return exact(node, if is_tanh { f64::tanh } else { |x| 1.0 / (1.0 + (-x).exp()) });
    }
    // The scale is cut to 15 bits.
    let real = f64::from(from.scale) * 12288.0;
    let shift = (0..31).find(|&shift| real * 2f64.powi(shift) > 16383.5).unwrap_or(31);
    let argument = |x: i32| {
        ((i64::from(x) * i64::from((real * 2f64.powi(shift)) as i32) + (1 << shift) / 2) >> shift)
            .clamp(-1 << 20, 1 << 20) as i32
    };
    tabulate(node, UNBOUNDED, |x| match is_tanh {
        true => ((logistic_by_pieces(2 * argument(x)) + (1 << 8)) >> 9) - (1 << 15),
        false => (logistic_by_pieces(argument(x)) + (1 << 9)) >> 10,
    })
}

/// `x * clamp(x / 6 + 1 / 2)`, with each factor in 16 bits.
fn hard_swish<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [from, to] = grids(node)?;
    if from.dtype.width() != 1 {
        return exact(node, |x| x * (x / 6.0 + 0.5).clamp(0.0, 1.0));
    }
    let narrow = |real: f32| {
        let Multiplier { mantissa, exponent } = Multiplier::new(real.into());
        (mantissa.saturating_add(1 << 15) >> 16, exponent)
    };
    let fine = from.scale / 128.0;
    let ((to_result, result_exponent), (to_gate, gate_exponent)) =
        (narrow(fine / to.scale), narrow(fine / (3.0 / 32768.0)));
    tabulate(node, UNBOUNDED, |x| {
        let x = x * 128;
        let gate = match gate_exponent {
            1.. => saturated(times(saturated(x << (gate_exponent - 1).min(15)), to_gate) << 1),
            _ => shifted_right(times(x, to_gate), -gate_exponent),
        };
        shifted_right(((gate + (1 << 15)) >> 1) * times(x, to_result) / (1 << 15), (-result_exponent).max(0))
    })
}
