use thalweg_ir::quant::{Multiplier, Ties};

use super::fixed_point::{ONE, Pieces, saturated, table};
use super::operand::{Grid, Operand, nearest, results};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::lowered("TFL_SOFTMAX", softmax)];

fn softmax<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (x, result) = (Operand::of(node, 0)?, Grid::of_result(node)?);
    let (row, scale) = ([x.val.rank_at_least(1)? - 1], x.grid()?.scale * node.attr::<f32>("beta")?);
    let shortfall = x.val.widened().reduce(Reduction::Max, &row) - x.val.widened();
    let shares = if x.val.dtype() == DType::I16 {
        in_fixed_point(shortfall, scale, row)?
    } else {
        let weights = Tensor::vector((0..=u8::MAX).map(|level| (-scale * f32::from(level)).exp()).collect());
        let weights = node.builder().constant(weights).gather(0, shortfall);
        nearest(weights * (1.0 / (weights.sum(&row) * f64::from(result.scale))))
    };
    results(node, [shares.finish(&result.whole(Ties::Up)?)])
}

/// The exponential from -10 to 0 and the reciprocal from 1 to 2 are made of straight pieces.
fn in_fixed_point(shortfall: Val<'_>, scale: f32, row: [usize; 1]) -> Result<Val<'_>> {
    let (builder, multiplier) = (shortfall.builder(), Multiplier::new(f64::from(scale) * 6553.5));
    let exp = Pieces::new([-10.0, 0.0], |x| x.exp() * 32768.0);
    let weight =
        |bits: i32| exp.at(saturated(multiplier.apply(-(bits & 0xffff), Ties::AwayFromZero).saturating_add(ONE)));
    let weights = builder.constant(table(DType::I16, DType::I32, weight)?).gather(0, shortfall).cast(DType::I64);

    let total = weights.sum(&row).maximum(1);
    let top_bit = ((total.cast(DType::F64) + 0.5).log() / 2f64.ln()).cast(DType::I64);
    let fraction =
        (total.binary(Binary::Shl, top_bit.like(30) - top_bit) + (1 << 13)).binary(Binary::Shr, 14) - (3 << 15);
    let reciprocal = Pieces::new([1.0, 2.0], |x| 32768.0 / x);
    let reciprocals = builder.constant(table(DType::I16, DType::I64, |level| reciprocal.at(level))?);
    let shares = weights * fraction.minimum(ONE).cast(DType::I16).look_up(reciprocals);
    Ok((shares + shares.like(1).binary(Binary::Shl, top_bit - 1)).binary(Binary::Shr, top_bit))
}
