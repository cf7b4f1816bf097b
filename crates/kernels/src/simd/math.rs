//! Transcendental functions, a vector at a time, to within a few units in the last place.
//!
//! Coefficients are minimax fits of the relative error, lowest power first. NaN and the infinities give what libm gives.

use std::f32::consts::{FRAC_1_PI, LN_2, LOG2_E, SQRT_2};

use super::{Lanewise, Vector};

/// From here to its double, a float's lowest bits count in ones.
const INTEGERS: f32 = (1 << 23) as f32;

/// `floor(log2(x))`, for positive normal numbers.
#[inline(always)]
fn exponent<V: Lanewise>(x: V) -> V {
    x.of_exponent().xor(V::splat(INTEGERS)) - V::splat(INTEGERS + 127.0)
}

#[inline(always)]
fn polynomial<V: Lanewise, const N: usize>(x: V, coefficients: [f32; N]) -> V {
    let mut sum = V::splat(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, V::splat(coefficients[power]));
    }
    sum
}

/// Lets NaN through.
#[inline(always)]
pub(crate) fn clamp<V: Lanewise>(x: V, low: f32, high: f32) -> V {
    V::splat(high).min(V::splat(low).max(x))
}

#[inline(always)]
pub(crate) fn maximum<V: Lanewise>(a: V, b: V) -> V {
    V::select(a.equal(a), a.max(b), a)
}

#[inline(always)]
pub(crate) fn minimum<V: Lanewise>(a: V, b: V) -> V {
    V::select(a.equal(a), a.min(b), a)
}

#[inline(always)]
pub(crate) fn rsqrt<V: Lanewise>(x: V) -> V {
    V::splat(1.0) / x.sqrt()
}

/// A sum with this rounds to an integer `n`, and its `to_exponent` is `2^n`: 0 for -127, and infinite for 128.
const SHIFT: f32 = 1.5 * INTEGERS + 127.0;

/// `sign * x = n ln 2 + r`, as `(n + SHIFT, sign * r)`.
#[inline(always)]
fn reduce_exp<V: Lanewise>(x: V, sign: f32) -> (V, V) {
    let shifted = x.mul_add(V::splat(sign * LOG2_E), V::splat(SHIFT));
    let n = shifted - V::splat(SHIFT);
    // The first part of `ln 2` is short enough that its product with `n` is exact.
    (shifted, n.mul_add(V::splat(sign * 2.121_944_4e-4), n.mul_add(V::splat(sign * -355.0 / 512.0), x)))
}

/// `e^(sign * r) = 1 + sign * r + r^2 exp_tail(r)`.
#[inline(always)]
fn exp_tail<V: Lanewise>(r: V, sign: f32) -> V {
    polynomial(r, [0.5, sign * 0.166_665_78, 0.041_666_854, sign * 0.008_363_144_5, 0.001_390_127_9])
}

#[inline(always)]
pub(crate) fn exp<V: Lanewise>(x: V) -> V {
    let x = clamp(x, -105.0, 89.0);
    let (shifted, r) = reduce_exp(x, 1.0);
    // Horner's rule would save a product, but misses last bits of TensorFlow's that its clients' tests compare.
    let fraction = exp_tail(r, 1.0).mul_add(r * r, r) + V::splat(1.0);
    // Two powers of two reach the subnormals and infinity, which one cannot. They are so divided that the second is 0
    // at the lower bound, as a product that underflows is slow, and a masked softmax is full of them.
    let part = x.mul_add(V::splat(24.0 / 105.0), V::splat(SHIFT));
    fraction * part.to_exponent() * (shifted - part + V::splat(SHIFT)).to_exponent()
}

#[inline(always)]
pub(crate) fn sigmoid<V: Lanewise>(x: V) -> V {
    let (shifted, r) = reduce_exp(clamp(x, -89.0, 87.0), -1.0);
    let fraction = exp_tail(r, -1.0).mul_add(r, V::splat(-1.0)).mul_add(r, V::splat(1.0));
    V::splat(1.0) / fraction.mul_add(shifted.to_exponent(), V::splat(1.0))
}

/// `x = m 2^e` with `m` near 1, and `ln m = 2 atanh((m - 1) / (m + 1))`.
#[inline(always)]
pub(crate) fn log<V: Lanewise>(x: V) -> V {
    let one = V::splat(1.0);
    let is_subnormal = x.less(V::splat(f32::MIN_POSITIVE));
    let normal = V::select(is_subnormal, x * V::splat((1 << 24) as f32), x);
    let m = normal.and(V::splat(f32::from_bits((1 << 23) - 1))).xor(one);
    let e = exponent(normal) - V::select(is_subnormal, V::splat(24.0), V::zero());
    let is_large = V::splat(SQRT_2).less(m);
    let (m, e) = (V::select(is_large, m * V::splat(0.5), m), V::select(is_large, e + one, e));
    let s = (m - one) / (m + one);
    let y = e.mul_add(V::splat(LN_2), s * polynomial(s * s, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]));
    let y = V::select(x.less(V::splat(f32::INFINITY)), y, x);
    let y = V::select(x.equal(V::zero()), V::splat(f32::NEG_INFINITY), y);
    V::select(x.less(V::zero()), V::splat(f32::NAN), y)
}

/// `x P(x²) / Q(x²)` within `±limit`, and exactly `±1` beyond.
#[inline(always)]
fn saturating<V: Lanewise, const N: usize>(x: V, limit: f32, p: [f32; N], q: [f32; N]) -> V {
    let square = x * x;
    let y = clamp(x * polynomial(square, p) / polynomial(square, q), -1.0, 1.0);
    V::select(V::splat(limit * limit).less(square), x.and(V::splat(-0.0)).xor(V::splat(1.0)), y)
}

#[inline(always)]
pub(crate) fn tanh<V: Lanewise>(x: V) -> V {
    let p = [1.0, 0.133_810_19, 0.003_495_581_4, 2.060_897_2e-5, 1.335_451e-8];
    saturating(x, 9.0, p, [1.0, 0.467_143_36, 0.025_876_956, 3.285_624e-4, 7.776_496_3e-7])
}

#[inline(always)]
pub(crate) fn erf<V: Lanewise>(x: V) -> V {
    let p =
        [std::f32::consts::FRAC_2_SQRT_PI, 0.190_408_14, 0.052_748_93, 0.003_765_685_5, 2.848_836_3e-4, 2.050_065_6e-6];
    saturating(x, 3.92, p, [1.0, 0.502_077_6, 0.114_109_79, 0.014_969_354, 0.001_162_551, 3.809_154e-5])
}

/// `e^(-x²) P(x) / Q(x)`, which keeps its relative accuracy far into the tail.
#[inline(always)]
pub(crate) fn erfc<V: Lanewise>(x: V) -> V {
    let t = V::splat(10.3).min(x.abs());
    let p = polynomial(t, [1.0, 1.238_425_6, 0.731_62, 0.229_226_34, 0.032_798_085]);
    let q = polynomial(t, [1.0, 2.366_805_3, 2.402_264_6, 1.325_398_2, 0.406_319_5, 0.058_132_395]);
    let tail = exp((t * t).neg()) * (p / q);
    V::select(x.less(V::zero()), V::splat(2.0) - tail, tail)
}

/// Beyond this, the short parts of π no longer reduce an angle exactly.
pub const SINE_LIMIT: f32 = 4096.0;

#[inline(always)]
pub(crate) fn sin<V: Vector>(x: V) -> V {
    patched(x, near_sin(x), f32::sin)
}

#[inline(always)]
pub(crate) fn cos<V: Vector>(x: V) -> V {
    patched(x, near_cos(x), f32::cos)
}

#[inline(always)]
pub(crate) fn near_sin<V: Lanewise>(x: V) -> V {
    let turns = (x * V::splat(FRAC_1_PI)).round();
    V::select(x.equal(V::zero()), x, sine_wave(x, turns, turns))
}

#[inline(always)]
pub(crate) fn near_cos<V: Lanewise>(x: V) -> V {
    let turns = x.mul_add(V::splat(FRAC_1_PI), V::splat(0.5)).round();
    sine_wave(x, turns - V::splat(0.5), turns)
}

/// `(-1)^flips sin(x - turns π)`.
#[inline(always)]
fn sine_wave<V: Lanewise>(x: V, turns: V, flips: V) -> V {
    let mut r = x;
    for part in [3.140_625, 9.675_026e-4, 1.509_906_7e-7, 5.126_688e-12_f32] {
        r = turns.mul_add(V::splat(-part), r);
    }
    let y = r * polynomial(r * r, [1.0, -0.166_666_67, 0.008_333_333, -1.984_108e-4, 2.753_598_7e-6, -2.406_989_3e-8]);
    let half = flips * V::splat(0.5);
    V::select(half.equal(half.round()), y, y.neg())
}

/// `y`, but that lanes of `x` beyond the limit go to `scalar`.
#[inline(always)]
fn patched<V: Vector>(x: V, y: V, scalar: fn(f32) -> f32) -> V {
    let is_large = V::splat(SINE_LIMIT).less(x.abs());
    if !V::any(is_large) {
        return y;
    }
    // SAFETY: the array has a value for every lane.
    V::select(is_large, unsafe { V::load(x.to_array().map(scalar).as_ptr()) }, y)
}
