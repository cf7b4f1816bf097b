//! Toom-Cook's three linear maps for four outputs of three taps, at the points 0, ±A, ±B and infinity.
//!
//! Points in pairs share their even and odd parts. These two lose fewer bits than the usual 1 and 2.

use crate::simd::Lanewise;

const A: f32 = 0.625;
const B: f32 = 1.5;
pub(super) const POINTS: [f32; 6] = [0.0, A, -A, B, -B, f32::INFINITY];

/// `even ± point * odd`.
#[inline(always)]
fn pair<V: Lanewise>(even: V, point: f32, odd: V) -> [V; 2] {
    [odd.mul_add(V::splat(point), even), odd.mul_add(V::splat(-point), even)]
}

/// The taps, as a polynomial, at a finite point.
#[inline(always)]
pub(super) fn taps_at<V: Lanewise>([g0, g1, g2]: [V; 3], point: f32) -> V {
    g2.mul_add(V::splat(point), g1).mul_add(V::splat(point), g0)
}

/// The inputs against each point's Lagrange polynomial, whose divisor is left to [`outputs`].
#[inline(always)]
pub(super) fn inputs<V: Lanewise>([d0, d1, d2, d3, d4, d5]: [V; 6]) -> [V; 6] {
    let (product, sum) = (V::splat(A * A * B * B), V::splat(-(A * A + B * B)));
    let (a_squared, b_squared) = (V::splat(-A * A), V::splat(-B * B));
    let [a, minus_a] = pair(d2.mul_add(b_squared, d4), A, d1.mul_add(b_squared, d3));
    let [b, minus_b] = pair(d2.mul_add(a_squared, d4), B, d1.mul_add(a_squared, d3));
    [d0.mul_add(product, d2.mul_add(sum, d4)), a, minus_a, b, minus_b, d1.mul_add(product, d3.mul_add(sum, d5))]
}

/// Output `j` sums each point's product times the point to the power `j`.
#[inline(always)]
pub(super) fn outputs<V: Lanewise>([zero, a, minus_a, b, minus_b, infinity]: [V; 6]) -> [V; 4] {
    const AT_A: f32 = 1.0 / (2.0 * A * A * (A * A - B * B));
    const AT_B: f32 = 1.0 / (2.0 * B * B * (B * B - A * A));
    let (even_a, odd_a, even_b, odd_b) = (a + minus_a, a - minus_a, b + minus_b, b - minus_b);
    [
        even_a.mul_add(V::splat(AT_A), even_b.mul_add(V::splat(AT_B), zero * V::splat(1.0 / (A * A * B * B)))),
        odd_a.mul_add(V::splat(AT_A * A), odd_b * V::splat(AT_B * B)),
        even_a.mul_add(V::splat(AT_A * A * A), even_b * V::splat(AT_B * B * B)),
        odd_a.mul_add(V::splat(AT_A * A * A * A), odd_b.mul_add(V::splat(AT_B * B * B * B), infinity)),
    ]
}
