//! Multiplying an integer by a real number in fixed point, with the two roundings that LiteRT makes.

use super::lanes::Integers;

/// `mantissa * 2^(exponent - 31)`, where the exponent lies in `-31..=30`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Multiplier {
    pub mantissa: i32,
    pub exponent: i32,
}

/// Where the second rounding, that of the shift, takes a half. The first always takes it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ties {
    Up,
    AwayFromZero,
}

impl Multiplier {
    /// The nearest one. What is too small or not a number gives zero, and what is too large the largest.
    pub fn new(real: f64) -> Multiplier {
        let (fraction, exponent) = libm::frexp(real.clamp(-f64::from(1 << 30), f64::from((1 << 30) - 1)));
        let (mantissa, exponent) = match (fraction * 2f64.powi(31)).round() as i64 {
            whole if whole.abs() == 1 << 31 => (whole / 2, exponent + 1),
            mantissa => (mantissa, exponent),
        };
        if exponent < -31 || real.is_nan() {
            return Multiplier { mantissa: 0, exponent: 0 };
        }
        Multiplier { mantissa: mantissa as i32, exponent: exponent.min(30) }
    }

    pub fn apply(self, x: i32, ties: Ties) -> i32 {
        let Steps { left, mantissa, right, half, away } = self.steps(ties);
        let high = ((i64::from(x << left) * i64::from(mantissa) + (1 << 30)) >> 31) as i32;
        high.wrapping_add(half + (high >> 31 & away)) >> right
    }

    pub(super) fn steps(self, ties: Ties) -> Steps<i32> {
        let (left, right) = (self.exponent.clamp(0, 30), -self.exponent.clamp(-31, 0));
        let away = -i32::from(ties == Ties::AwayFromZero && right > 0);
        Steps { left, mantissa: self.mantissa, right, half: ((1i64 << right) / 2) as i32, away }
    }
}

/// A multiplier taken apart, for one lane or for many.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Steps<T> {
    pub(super) left: T,
    pub(super) mantissa: T,
    pub(super) right: T,
    pub(super) half: T,
    /// All ones if a negative number gets one less than `half`.
    pub(super) away: T,
}

impl Steps<i32> {
    #[inline(always)]
    pub(super) fn splat<S: Integers>(self) -> Steps<S> {
        let Steps { left, mantissa, right, half, away } = self;
        let (left, mantissa, right) = (S::splat(left), S::splat(mantissa), S::splat(right));
        Steps { left, mantissa, right, half: S::splat(half), away: S::splat(away) }
    }
}

impl<S: Integers> Steps<S> {
    #[inline(always)]
    pub(super) fn apply(&self, x: S) -> S {
        let high = x.shl(self.left).doubling_high(self.mantissa);
        high.add(self.half).add(high.shr(S::splat(31)).and(self.away)).shr(self.right)
    }
}
