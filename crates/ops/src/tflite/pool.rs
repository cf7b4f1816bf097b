//! Pools, means and resizing of quantized images.

use thalweg_ir::WindowAxis;
use thalweg_ir::quant::{Multiplier, Output, Ties};

use super::operand::{Grid, Operand, results};
use super::product::window;
use crate::math::round_half_away;
use crate::nn::{bilinear, height_and_width};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("TFL_MAX_POOL_2D", max_pool),
    Op::lowered("TFL_AVERAGE_POOL_2D", average_pool),
    Op::lowered("TFL_MEAN", |node| reduce(node, true)),
    Op::lowered("TFL_SUM", |node| reduce(node, false)),
    Op::lowered("TFL_RESIZE_BILINEAR", resize),
];

const TIES: Ties = Ties::AwayFromZero;

/// A pool keeps its input's levels, whatever scale its result has.
fn pooling<'t>(node: &Node<'t>) -> Result<(Val<'t>, [WindowAxis<'t>; 2], Output)> {
    let (images, taps) =
        (Operand::of(node, 0)?.val, [node.attr::<usize>("filter_height")?, node.attr("filter_width")?]);
    let output = Grid::of_result(node)?.activated(node, TIES)?;
    Ok((images, window(node, images, taps.map(Dim::from))?, Output { zero: 0, ..output }))
}

fn max_pool<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (images, axes, output) = pooling(node)?;
    let (largest, clamps) =
        (images.integer_pool(false, axes), output.clamp != Grid::of_result(node)?.whole(TIES)?.clamp);
    results(node, [if clamps { largest.widened().finish(&output) } else { largest }])
}

fn average_pool<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (images, axes, output) = pooling(node)?;
    let sums = images.integer_pool(true, axes);
    let counts =
        sums.like(1).broadcast_to(&[Dim::ONE, images.dim(1), images.dim(2), Dim::ONE]).pool(Reduction::Sum, &axes);
    results(node, [((sums + sums.sign() * (counts / 2)) / counts).finish(&output)])
}

fn reduce<'t>(node: &Node<'t>, is_mean: bool) -> Result<Outputs<'t>> {
    let (x, to, keeps_axes) = (Operand::of(node, 0)?, Grid::of_result(node)?, node.attr("keep_dims")?);
    let listed = if x.val.rank() == 0 { Vec::new() } else { Operand::of(node, 1)?.val.ints()? };
    let mut axes = listed.into_iter().map(|axis| x.val.axis(axis)).collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    axes.dedup();
    let (from, count) = (x.grid()?, axes.iter().map(|&axis| x.val.dim(axis)).product::<Dim<'t>>().pinned().max(1));
    let is_global_pool = x.val.rank() == 4 && axes == [1, 2];
    let whole =
        |axis| WindowAxis { taps: x.val.dim(axis), stride: 1, dilation: 1, before: Dim::ZERO, output: Dim::ONE };
    let sums = if is_global_pool { x.val.integer_pool(true, [1, 2].map(whole)) } else { x.val.widened().sum(&axes) };

    let levels = if is_mean && is_global_pool && keeps_axes && from.dtype.width() == 1 {
        // LiteRT has a kernel for this alone, which rounds the zero point apart.
        let multiplier = Multiplier::new((from.scale / (count as f32 * to.scale)).into());
        sums.rescale(&[multiplier], TIES) - (from.zero as f32 * from.scale / to.scale).round() as i32
    } else if is_mean {
        let Multiplier { mantissa, exponent } = to.multiplier_from(from.scale);
        let shift = (count.ilog2() as i32).min(32).min(31 + exponent);
        let multiplier =
            Multiplier { mantissa: ((i64::from(mantissa) << shift) / count) as i32, exponent: exponent - shift };
        (sums - sums.like(Dim::from(count)) * from.zero).rescale(&[multiplier], TIES)
    } else {
        let scale = from.scale / to.scale;
        round_half_away(sums.cast(DType::F32) * f64::from(scale) - f64::from(from.zero as f32 * scale * count as f32))
    };
    let levels = levels.finish(&to.whole(TIES)?);
    results(node, [if keeps_axes { levels } else { levels.squeeze(&axes) }])
}

/// `uint8` is mixed as floats, and signed integers with weights of ten bits.
fn resize<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (images, size) = (Operand::of(node, 0)?.val, height_and_width(Operand::of(node, 1)?.val)?);
    let mixed = bilinear(node, images, size)?;
    if images.dtype() == DType::U8 {
        return results(node, [(mixed + 0.5).cast(images.dtype())]);
    }
    let (aligns_corners, has_half_pixels): (bool, bool) =
        (node.attr("align_corners")?, node.attr("half_pixel_centers")?);
    let mix = |images: Val<'t>, axis: usize| {
        let (old, new) = (images.dim(axis), size[axis - 1]);
        let lost = i32::from(aligns_corners && new > 1);
        let step = ((old - lost) * 1024 + (new - lost) / 2) / (new - lost);
        let at = node.builder().iota(new) * step + if has_half_pixels { step / 2 - 512 } else { Dim::ZERO };
        let [low, high] = [at / 1024, (at + 1023) / 1024].map(|whole| whole.maximum(0).minimum(old - 1));
        let [first, second] = [low, high].map(|whole| images.gather(axis, whole).cast(DType::I64));
        first * 1024 + (second - first) * (at - low * 1024).along(axis, 4)
    };
    let mixed = mix(mix(images, 2), 1);
    results(node, [((mixed + mixed.sign() * (1 << 19)) / (1 << 20)).cast(images.dtype())])
}
