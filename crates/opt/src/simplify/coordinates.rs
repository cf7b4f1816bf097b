//! Points and colours: arrays whose last axis is far shorter than a vector.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use thalweg_ir::{Prim, Reduction, Size, Val, Value};

use super::arithmetic::negate_the_sum;
use crate::matching::hinted_count;
use crate::rewrite::Rule;

pub(super) const RULES: &[Rule] = &[Rule::new("reduce-by-coordinate", reduce_by_coordinate)];

/// Bounds both the depth of the recursion and the growth of the function.
const MAX_COPIED_VALUES: usize = 48;
/// An operand is sliced, which is slow, only if broadcasting stretches it at least this much.
const MIN_STRETCH: i64 = 16;

/// A reduction of what is computed from pairs of points is done for `x`, `y` and `z` apart. Each of those then fills
/// whole vectors, and fuses with whatever is computed from the distances.
fn reduce_by_coordinate(root: Val<'_>) -> Option<Val<'_>> {
    let Prim::Reduce { op, axis } = root.prim() else { return None };
    let (points, last) = (root.args()[0], root.rank() - 1);
    let len = points.ty().dims[last].fixed().filter(|len| (2..=4).contains(len) && !points.is_stable())?;
    let part = |index| Coordinate { index, whole: hinted_count(points), known: FxHashMap::default() }.of(points, 0);
    let parts = (0..len).map(part).collect::<Option<Vec<_>>>()?;
    if axis == last {
        let zero = (op == Reduction::Sum).then(|| root.like(0));
        zero.into_iter().chain(parts).reduce(|all, part| all.binary(op.combiner(), part))
    } else {
        // No rule is offered what lies below a result.
        let reduced = parts.iter().map(|part| part.reduce(op, &[axis])).map(|all| negate_the_sum(all).unwrap_or(all));
        Some(Val::concat(&reduced.collect::<Vec<_>>(), last))
    }
}

struct Coordinate<'t> {
    index: i64,
    whole: i64,
    known: FxHashMap<Value, Val<'t>>,
}

impl<'t> Coordinate<'t> {
    /// One position along the last axis, which keeps the size 1.
    fn of(&mut self, val: Val<'t>, depth: usize) -> Option<Val<'t>> {
        let mut ty = val.ty();
        let Some(last) = ty.dims.last_mut().filter(|last| **last != Size::ONE) else { return Some(val) };
        *last = Size::ONE;
        if let Some(&part) = self.known.get(&val.value()) {
            return Some(part);
        }
        let part = match val.prim() {
            _ if hinted_count(val).saturating_mul(MIN_STRETCH) <= self.whole => {
                val.narrow(val.rank() - 1, self.index, 1)
            }
            prim if (prim.is_elementwise() || prim == Prim::Broadcast)
                && depth + self.known.len() < MAX_COPIED_VALUES =>
            {
                let args: Option<SmallVec<[_; 3]>> =
                    val.args().into_iter().map(|arg| self.of(arg, depth + 1)).collect();
                val.builder().push(prim, &args?, ty)
            }
            _ => return None,
        };
        self.known.insert(val.value(), part);
        Some(part)
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::check;

    #[test]
    fn distances_are_summed_a_coordinate_at_a_time() {
        check(
            &[super::RULES],
            "fn(%a: f32[20, 1, 2], %b: f32[1, 30, 2]) {
               %delta = sub %a, %b
               %square = mul %delta, %delta
               %distances: f32[20, 30, 1] = reduce.sum %square [2]
               %pull: f32[1, 30, 2] = reduce.sum %delta [0]
               %plain: f32[20, 1, 1] = reduce.sum %a [2]
               return %distances, %pull, %plain
             }",
            expect![[r#"
                fn(%in0: f32[20, 1, 2], %in1: f32[1, 30, 2]) {
                  %0: f32[20, 1, 1] = slice %in0 [0, 0, 0] [1, 1, 1]
                  %1: f32[1, 30, 1] = slice %in1 [0, 0, 0] [1, 1, 1]
                  %2: f32[20, 30, 1] = sub %0, %1
                  %3: f32[20, 30, 1] = mul %2, %2
                  %4: f32[20, 1, 1] = slice %in0 [0, 0, 1] [1, 1, 1]
                  %5: f32[1, 30, 1] = slice %in1 [0, 0, 1] [1, 1, 1]
                  %6: f32[20, 30, 1] = sub %4, %5
                  %7: f32[20, 30, 1] = mul %6, %6
                  %8: f32[20, 30, 1] = add 0.0, %3
                  %9: f32[20, 30, 1] = add %8, %7
                  %10: f32[1, 30, 1] = reduce.sum %2 [0]
                  %11: f32[1, 30, 1] = reduce.sum %6 [0]
                  %12: f32[1, 30, 2] = concat %10, %11 [2]
                  %13: f32[20, 1, 1] = reduce.sum %in0 [2]
                  return %9, %12, %13
                }
            "#]],
        );
    }
}
