//! Dynamic-range quantization: the weights are bytes, and each image or row of floats is quantized as it comes.

use thalweg_ir::WindowAxis;

use super::operand::{Operand, nearest};
use super::product::Product;
use crate::prelude::*;

const IMAGE: [usize; 3] = [1, 2, 3];

pub(super) fn convolve<'t>(product: &Product<'t>, is_asymmetric: bool) -> Result<Val<'t>> {
    let (mut x, mut axes, builder) = (product.images.val, product.axes, product.images.val.builder());
    let (low, high) = (x.reduce(Reduction::Min, &IMAGE).minimum(0), x.reduce(Reduction::Max, &IMAGE).maximum(0));
    // Old files hold signed weights as `uint8`.
    let mut filter = product.filter.with(product.filter.val.cast(DType::I8));
    filter.quantization.zero_points.clear();
    let scales = builder.constant(Tensor::vector(filter.row_scales()?));
    let sums = |levels: Val<'t>, axes| {
        let bytes = nearest(levels).maximum(-128).minimum(127).cast(DType::I8);
        Product { images: Operand::plain(bytes), filter: filter.clone(), axes, ..*product }
            .convolve(bytes, 0, None, None)
    };
    let y = if is_asymmetric {
        let step = ((high.cast(DType::F64) - low.cast(DType::F64)) / 255).cast(DType::F32);
        let step = step.equal(0).select(step.like(1), step);
        let zero = nearest(-128.0 - low / step).minimum(127);
        // Each image has a zero point of its own, so its padding is quantized with it.
        let margins = |at: usize| {
            let WindowAxis { taps, stride, dilation, before, output } = axes[at];
            [before, ((output - 1) * stride + (taps - 1) * dilation + 1 - before - x.dim(at + 1)).max(0)]
        };
        x = x.pad(&[[Dim::ZERO; 2], margins(0), margins(1), [Dim::ZERO; 2]], 0);
        axes = axes.map(|axis| WindowAxis { before: Dim::ZERO, ..axis });
        let offsets = zero.cast(DType::I32) * filter.val.widened().sum(&IMAGE).flatten();
        (sums(zero + x * (1.0 / step), axes)? - offsets).cast(DType::F32) * (step * scales)
    } else {
        let range = high.maximum(-low);
        let range = range.equal(0).select(range.like(1), range);
        sums(x * (127.0 / range), axes)?.cast(DType::F32) * (range / 127 * scales)
    };
    Ok(product.bias.map_or(y, |bias| y + bias.flatten()))
}

/// Rows of floats times the transpose of weights, which may be floats or bytes.
pub(super) fn dense<'t>(node: &Node<'t>, rows: Val<'t>, weights: &Operand<'t>) -> Result<Val<'t>> {
    let product = Product::of_matrices(&Operand::plain(rows), weights, None)?;
    if weights.val.dtype().is_float() {
        return Ok(rows.dot(weights.val.cast(rows.dtype()).matrix_transpose()));
    }
    Ok(convolve(&product, node.attr("asymmetric_quantize_inputs")?)?.squeeze(&[1, 2]))
}
