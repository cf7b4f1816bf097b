//! LiteRT's functions of 16-bit numbers in fixed point. Their errors reach several levels, so nothing else would do.

use std::sync::OnceLock;

use crate::prelude::*;

/// One, as nearly as a number with no whole bits has it.
pub(super) const ONE: i32 = i16::MAX as i32;

/// A function of each level of 8 or 16 bits, in the order of their patterns of bits.
pub(super) fn table(from: DType, to: DType, function: impl Fn(i32) -> i32) -> Result<Tensor> {
    let levels = super::operand::levels_of(from)?;
    require!(from.width() <= 2, "it does not take {from}");
    let entries = (0..=*levels.end()).chain(*levels.start()..0).map(|level| i64::from(function(level)));
    Tensor::from_ints(to, &[1 << (8 * from.width())], &entries.collect::<Vec<_>>())
}

pub(super) fn saturated(x: i32) -> i32 {
    x.clamp(i16::MIN.into(), ONE)
}

/// Ties go away from zero.
pub(super) fn shifted_right(x: i32, bits: i32) -> i32 {
    if bits == 0 { x } else { ((i64::from(x) + (1 << (bits - 1)) - i64::from(x < 0)) >> bits) as i32 }
}

/// The whole bits of a product are those of its factors together.
pub(super) fn times(a: i32, b: i32) -> i32 {
    saturated((a * b + (1 << 14)) >> 15)
}

/// A constant with this many whole bits.
fn constant(real: f64, whole_bits: i32) -> i32 {
    (real * 2f64.powi(15 - whole_bits)).round() as i32
}

/// For `x <= 0`: a series within the last quarter, times a constant for each bit of the rest.
fn exp(x: i32, whole_bits: i32) -> i32 {
    let quarter = 1 << (13 - whole_bits);
    let fraction = (x & (quarter - 1)) - quarter;
    let (centre, t) = (constant((-0.125f64).exp(), 0), (fraction << whole_bits) + constant(0.125, 0));
    let square = times(t, t);
    let higher = times(shifted_right(times(square, square), 2) + times(square, t), constant(1.0 / 3.0, 0));
    let series = saturated(centre + times(centre, t + shifted_right(higher + square, 1)));
    let bits = (-2..whole_bits.min(5)).filter(|bit| (fraction - x) & (quarter << (bit + 2)) != 0);
    match x {
        0 => ONE,
        _ if x < -128 * quarter => 0,
        _ => bits.fold(series, |product, bit| times(product, constant((-2f64.powi(bit)).exp(), 0))),
    }
}

/// `2 / (1 + x)` with two whole bits, for `0 <= x <= 1`, by Newton's method.
fn two_over_one_plus(x: i32) -> i32 {
    let half_sum = (x + ONE + 1) / 2;
    let guess = constant(48.0 / 17.0, 2) + times(half_sum, constant(-32.0 / 17.0, 2));
    (0..3).fold(guess, |y, _| y + saturated(times(y, constant(1.0, 2) - times(half_sum, y)) << 2))
}

/// From three whole bits to none.
pub(super) fn logistic_table() -> Result<Tensor> {
    static TABLE: OnceLock<Result<Tensor>> = OnceLock::new();
    let logistic = |x: i32| match (x.signum(), saturated(two_over_one_plus(exp(-x.abs(), 3)) << 1)) {
        (0, _) => constant(0.5, 0),
        (1, positive) => positive,
        (_, positive) => ONE - positive,
    };
    TABLE.get_or_init(|| table(DType::I16, DType::I32, logistic)).clone()
}

/// From this many whole bits to none.
pub(super) fn tanh_table(whole_bits: i32) -> Result<Tensor> {
    static TABLES: [OnceLock<Result<Tensor>>; 7] = [const { OnceLock::new() }; 7];
    let kept =
        TABLES.get(whole_bits as usize).ok_or_else(|| error!("a cell's scale must lie between 2^-15 and 2^-9"))?;
    let tanh =
        |x: i32| x.signum() * saturated((two_over_one_plus(exp(-x.abs(), whole_bits + 1)) - constant(1.0, 2)) << 2);
    kept.get_or_init(|| table(DType::I16, DType::I32, tanh)).clone()
}

/// A function as 512 straight pieces over the levels of `int16`, each moved to halve its error in the middle.
pub(super) struct Pieces(Vec<i32>);

impl Pieces {
    /// The function gives levels, and `ends` are the arguments that the lowest and the highest level stand for.
    pub(super) fn new([low, high]: [f64; 2], function: impl Fn(f64) -> f64) -> Pieces {
        let at = |piece: f64| function(low + piece * (high - low) / 512.0);
        let knot = |piece: i32| {
            let [start, middle, end] = [0.0, 0.5, 1.0].map(|part| at(f64::from(piece) + part));
            let error = if piece == 512 { 0.0 } else { ((end + start.round()) / 2.0).round() - middle.round() };
            saturated((start.round() - (error / 2.0).round()) as i32)
        };
        Pieces((0..=512).map(knot).collect())
    }

    pub(super) fn at(&self, level: i32) -> i32 {
        let (piece, offset) = ((256 + (level >> 7)) as usize, level & 127);
        self.0[piece] + (((self.0[piece + 1] - self.0[piece]) * offset + 64) >> 7)
    }
}

/// The logistic function of `x / 12288` with 25 bits after the point, from 256 straight pieces.
pub(super) fn logistic_by_pieces(x: i32) -> i32 {
    let knot = |piece: i32| ((65536.0 / (1.0 + (-f64::from(piece) / 24.0).exp()) + 0.25).round() as i32).min(0xffff);
    let (piece, offset) = (x.saturating_abs() >> 9, x.saturating_abs() & 511);
    let positive =
        if piece >= 255 { 0xffff << 9 } else { (knot(piece) << 9) + offset * (knot(piece + 1) - knot(piece)) };
    if x < 0 { (1 << 25) - positive - 1 } else { positive }
}
