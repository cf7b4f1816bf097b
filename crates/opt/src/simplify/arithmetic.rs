//! Shortcuts in arithmetic. Each rule gives the same NaNs, infinities and signed zeros as before.

use thalweg_ir::{Binary, Prim, Reduction, Unary, Val};

use crate::matching::{Matching, either_order};
use crate::rewrite::Rule;

pub(super) const RULES: &[Rule] = &[
    Rule::new("times-one", times_one),
    Rule::new("exact-reciprocal", exact_reciprocal),
    Rule::new("power-by-squaring", power_by_squaring),
    Rule::new("negate-the-sum", negate_the_sum),
];

/// Each squaring doubles the relative error, so this stays within a few units in the last place.
const MAX_EXPONENT: f64 = 16.0;

fn times_one(root: Val<'_>) -> Option<Val<'_>> {
    either_order(root.as_binary(Binary::Mul)?, |x, one| (one.as_number()? == 1.0 && x.ty() == root.ty()).then_some(x))
}

/// `x / c` is `x * (1 / c)` to the last bit if `c` is a power of two, and a product is several times as fast.
fn exact_reciprocal(root: Val<'_>) -> Option<Val<'_>> {
    let [x, divisor] = root.as_binary(Binary::Div)?;
    let size = divisor.as_number()?.abs();
    let is_power_of_two = (-64..=64).any(|exponent| size == 2f64.powi(exponent));
    is_power_of_two.then(|| x * (1.0 / divisor))
}

/// `x ** n` for a small whole `n` is a few products, and `x ** -n` their reciprocal.
fn power_by_squaring(root: Val<'_>) -> Option<Val<'_>> {
    let [x, exponent] = root.as_binary(Binary::Pow)?;
    let exponent = exponent.as_number().filter(|n| n.fract() == 0.0 && (1.0..=MAX_EXPONENT).contains(&n.abs()))?;
    let bits = exponent.abs() as u32;
    let power = (0..bits.ilog2())
        .rev()
        .fold(x, |power, bit| if bits >> bit & 1 == 1 { power.square() * x } else { power.square() });
    Some(if exponent < 0.0 { 1.0 / power } else { power }.reshape_unchecked(&root.shape()))
}

/// The gradient of a broadcast difference sums both `g` and `-g`, of which only one need be stored. A sum starts from
/// zero and so is never `-0`, and neither is a difference from zero.
pub(super) fn negate_the_sum(root: Val<'_>) -> Option<Val<'_>> {
    let Prim::Reduce { op: Reduction::Sum, .. } = root.prim() else { return None };
    let terms = root.args()[0].operand_of(&Prim::Unary(Unary::Neg))?;
    Some(root.like(0) - root.with_args(&[terms]))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::check;

    #[test]
    fn only_exact_shortcuts_are_taken() {
        check(
            &[super::RULES],
            "fn(%x: f32[n]) {
               %same = mul 1, %x
               %half = div %same, 2
               %third = div %half, 3
               %nothing = mul %third, 0
               %power = pow %x, -3
               return %nothing, %power
             }",
            expect![[r#"
                fn(%in0: f32[n]) {
                  %0: f32[n] = mul %in0, 0.5
                  %1: f32[n] = div %0, 3.0
                  %2: f32[n] = mul %1, 0.0
                  %3: f32[n] = mul %in0, %in0
                  %4: f32[n] = mul %3, %in0
                  %5: f32[n] = div 1.0, %4
                  return %2, %5
                }
            "#]],
        );
    }

    #[test]
    fn a_sum_is_negated_in_place_of_its_terms() {
        check(
            &[super::RULES],
            "fn(%x: f32[n, 3]) {
               %minus = neg %x
               %sum: f32[1, 3] = reduce.sum %minus [0]
               %most: f32[1, 3] = reduce.max %minus [0]
               return %sum, %most
             }",
            expect![[r#"
                fn(%in0: f32[n, 3]) {
                  %0: f32[n, 3] = neg %in0
                  %1: f32[1, 3] = reduce.sum %in0 [0]
                  %2: f32[1, 3] = sub 0.0, %1
                  %3: f32[1, 3] = reduce.max %0 [0]
                  return %2, %3
                }
            "#]],
        );
    }
}
