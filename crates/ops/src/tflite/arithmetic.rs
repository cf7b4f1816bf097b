//! Functions of two quantized tensors, which broadcast.

use thalweg_ir::quant::{Arithmetic, Multiplier, Ties};

use super::operand::{Grid, Operand, results};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("TFL_ADD", |node| add(node, 1.0)),
    Op::lowered("TFL_SUB", |node| add(node, -1.0)),
    Op::lowered("TFL_MUL", multiply),
    Op::lowered("TFL_SQUARED_DIFFERENCE", squared_difference),
    Op::lowered("TFL_PRELU", prelu),
];

const TIES: Ties = Ties::AwayFromZero;

/// The operands, and the grids of those and of the result.
fn operands<'t>(node: &Node<'t>) -> Result<([Operand<'t>; 2], [Grid; 3])> {
    let (x, y) = (Operand::of(node, 0)?, Operand::of(node, 1)?);
    let grids = [x.grid()?, y.grid()?, Grid::of_result(node)?];
    Ok(([x, y], grids))
}

/// A scale in which the sum of two terms cannot overflow, and what brings each to it.
fn common_scale(a: Grid, b: Grid, sign: f64) -> (f64, [Multiplier; 2]) {
    let common = 2.0 * f64::from(a.scale.max(b.scale));
    (common, [f64::from(a.scale), sign * f64::from(b.scale)].map(|scale| Multiplier::new(scale / common)))
}

fn add<'t>(node: &Node<'t>, sign: f64) -> Result<Outputs<'t>> {
    let ([x, y], [a, b, result]) = operands(node)?;
    let ((common, terms), headroom) =
        (common_scale(a, b, sign), if a.dtype.width() == 1 { Arithmetic::HEADROOM } else { 15 });
    let (multiplier, output) =
        (result.multiplier_from(common / f64::from(1 << headroom)), result.activated(node, TIES)?);
    results(
        node,
        [x.val
            .integer_arithmetic(y.val, Arithmetic { zeros: [a.zero, b.zero], terms: Some(terms), multiplier, output })],
    )
}

fn multiply<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ([x, y], [a, b, result]) = operands(node)?;
    let (multiplier, output) =
        (Multiplier::new((a.scale * b.scale / result.scale).into()), result.activated(node, TIES)?);
    results(
        node,
        [x.val.integer_arithmetic(y.val, Arithmetic { zeros: [a.zero, b.zero], terms: None, multiplier, output })],
    )
}

fn squared_difference<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ([x, y], [a, b, result]) = operands(node)?;
    let ((common, [first, second]), headroom) = (common_scale(a, b, 1.0), if a.dtype.width() == 1 { 128 } else { 1 });
    let difference =
        (x.centred()? * headroom).rescale(&[first], TIES) - (y.centred()? * headroom).rescale(&[second], TIES);
    let multiplier = result.multiplier_from((common / f64::from(headroom)).powi(2));
    results(node, [difference.square().rescale(&[multiplier], TIES).finish(&result.whole(TIES)?)])
}

fn prelu<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ([x, slope], [a, b, result]) = operands(node)?;
    let [above, below] = [1.0, b.scale].map(|slope| Multiplier::new((a.scale * slope / result.scale).into()));
    let (x, slope) = (x.centred()?, slope.centred()?);
    let y = x.less(0).select((x * slope).rescale(&[below], TIES), x.rescale(&[above], TIES));
    results(node, [y.finish(&result.whole(TIES)?)])
}
