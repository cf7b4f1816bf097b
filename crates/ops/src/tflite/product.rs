//! Convolutions and matrix products with quantized weights. Each is a convolution here, with its filters first.

use thalweg_ir::WindowAxis;
use thalweg_ir::quant::{Layer, Multiplier, Output, Ties};

use super::hybrid;
use super::operand::{Grid, Operand, activated, results};
use crate::math::round_half_away;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("TFL_CONV_2D", conv),
    Op::lowered("TFL_DEPTHWISE_CONV_2D", depthwise_conv),
    Op::lowered("TFL_TRANSPOSE_CONV", transposed_conv),
    Op::lowered("TFL_FULLY_CONNECTED", fully_connected),
    Op::lowered("TFL_BATCH_MATMUL", batch_matmul),
];

/// The value of the option `padding` that is not `VALID`.
const SAME: usize = 0;

pub(super) struct Product<'t> {
    /// `[batch, height, width, channels]`.
    pub(super) images: Operand<'t>,
    /// `[filters, height, width, channels / groups]`.
    pub(super) filter: Operand<'t>,
    pub(super) bias: Option<Val<'t>>,
    pub(super) axes: [WindowAxis<'t>; 2],
    pub(super) groups: usize,
}

/// Where LiteRT's kernels for the operators differ.
#[derive(Clone, Copy)]
struct Manner {
    ties: Ties,
    /// Whether floats that are quantized in each call get a zero point.
    is_asymmetric: bool,
    /// Whether the input's scale and a sole one of the filter are multiplied in `float32`, as for `uint8` they always are.
    rounds_scales: bool,
    /// Whether sums of 64 bits are multiplied exactly, and not by 15 bits of the multiplier.
    is_precise: bool,
}

const CONVOLUTION: Manner = Manner { ties: Ties::Up, is_asymmetric: true, rounds_scales: false, is_precise: false };

/// How the node's options slide a window over images.
pub(super) fn window<'t>(node: &Node<'t>, images: Val<'t>, taps: [Dim<'t>; 2]) -> Result<[WindowAxis<'t>; 2]> {
    let [_, height, width, _] = images.dims()?;
    Ok([slide(node, "h", height, taps[0])?, slide(node, "w", width, taps[1])?])
}

fn slide<'t>(node: &Node<'t>, axis: &str, size: Dim<'t>, taps: Dim<'t>) -> Result<WindowAxis<'t>> {
    let (stride, dilation): (usize, _) =
        (node.attr(&format!("stride_{axis}"))?, node.optional_attr(&format!("dilation_{axis}_factor"))?.unwrap_or(1));
    require!(
        stride > 0 && dilation > 0 && taps > 0,
        "a window of {taps} cannot have the stride {stride} and the dilation {dilation}"
    );
    let extent = (taps - 1) * dilation + 1;
    let output = if node.attr::<usize>("padding")? == SAME {
        size.div_ceil(stride)
    } else {
        (size - extent + stride).max(0) / stride
    };
    Ok(WindowAxis { taps, stride, dilation, before: ((output - 1) * stride + extent - size).max(0) / 2, output })
}

impl<'t> Product<'t> {
    /// Of rows `[m, k]` and weights `[n, k]`, as `[m, 1, 1, n]`.
    pub(super) fn of_matrices(rows: &Operand<'t>, weights: &Operand<'t>, bias: Option<Val<'t>>) -> Result<Product<'t>> {
        let [images, filter] = [rows, weights]
            .map(|matrix| matrix.val.dims::<2>().map(|_| matrix.with(matrix.val.expand_dims(1).expand_dims(1))));
        let point = WindowAxis { taps: Dim::ONE, stride: 1, dilation: 1, before: Dim::ZERO, output: Dim::ONE };
        Ok(Product { images: images?, filter: filter?, bias, axes: [point; 2], groups: 1 })
    }

    /// The sums of these bytes in the place of the images', with the multipliers for an output.
    pub(super) fn convolve(
        &self,
        bytes: Val<'t>,
        input_zero: i32,
        bias: Option<Val<'t>>,
        output: Option<(Output, &[Multiplier])>,
    ) -> Result<Val<'t>> {
        let (filter, filter_zero) =
            (self.filter.val, self.filter.quantization.zero_points.first().copied().unwrap_or(0) as i32);
        require!(
            super::operand::levels_of(filter.dtype())?.contains(&filter_zero),
            "the zero point {filter_zero} is no {}",
            filter.dtype()
        );
        let (output, multipliers) = output.unzip();
        let layer = Layer {
            groups: self.groups,
            input: bytes.dtype(),
            input_zero,
            filter: filter.dtype(),
            filter_zero,
            output,
        };
        let bias = bias.unwrap_or_else(|| bytes.builder().zeros(DType::I32, &[filter.dim(0)]));
        Ok(bytes.integer_conv(filter, bias, multipliers.unwrap_or_default(), self.axes, layer))
    }

    /// With the bias, as `int32` for bytes and `int64` for `int16`.
    pub(super) fn sums(&self) -> Result<Val<'t>> {
        let (x, zero) = (self.images.val, self.images.grid()?.zero);
        if x.dtype() != DType::I16 {
            return self.convolve(x, zero, self.bias, None);
        }
        let sums = if self.filter.val.dtype() == DType::I16 {
            let filter = self.filter.centred()?.cast(DType::I64).transpose(&[1, 2, 3, 0]);
            self.images.centred()?.cast(DType::I64).conv(filter, &self.axes, self.groups)
        } else {
            let high = self.convolve(x.binary(Binary::Shr, 8).cast(DType::I8), zero >> 8, None, None)?;
            high.cast(DType::I64) * 256 + self.convolve(x.cast(DType::U8), zero & 255, None, None)?.cast(DType::I64)
        };
        Ok(self.bias.map_or(sums, |bias| sums + bias.cast(DType::I64).flatten()))
    }

    fn result(&self, node: &Node<'t>, manner: Manner) -> Result<Val<'t>> {
        if self.images.val.dtype().is_float() {
            return activated(node, hybrid::convolve(self, manner.is_asymmetric)?);
        }
        let (from, to) = (self.images.grid()?, Grid::of_result(node)?);
        let is_single = from.dtype == DType::U8 || manner.rounds_scales && self.filter.quantization.scales.len() == 1;
        let real = |scale: f32| {
            let product =
                if is_single { f64::from(from.scale * scale) } else { f64::from(from.scale) * f64::from(scale) };
            product / f64::from(to.scale)
        };
        let reals: Vec<_> = self.filter.row_scales()?.into_iter().map(real).collect();
        let (multipliers, output) =
            (Vec::from_iter(reals.iter().copied().map(Multiplier::new)), to.activated(node, manner.ties)?);
        if from.dtype.width() == 1 && to.dtype.width() == 1 {
            return self.convolve(self.images.val, from.zero, self.bias, Some((output, &multipliers)));
        }
        let (sums, builder) = (self.sums()?, node.builder());
        let bias_dtype = self.bias.map(Val::dtype).or(node.optional_attr("quantized_bias_type")?);
        let levels = if sums.dtype() == DType::I32 || bias_dtype == Some(DType::I32) {
            sums.rescale(&multipliers, manner.ties)
        } else if manner.is_precise {
            round_half_away(sums.cast(DType::F64) * builder.constant(Tensor::vector(reals)))
        } else {
            let part =
                |of: fn(&Multiplier) -> i64| builder.constant(Tensor::vector(multipliers.iter().map(of).collect()));
            let product = sums * part(|it| (it.mantissa.saturating_add(1 << 15) >> 16).into());
            (product + part(|it| (1 << (15 - it.exponent).max(0)) / 2))
                .binary(Binary::Shr, part(|it| (15 - it.exponent).into()))
        };
        Ok(levels.finish(&output))
    }
}

fn bias<'t>(node: &Node<'t>, position: usize) -> Result<Option<Val<'t>>> {
    Ok(Operand::optional(node, position)?.map(|bias| bias.val))
}

fn conv<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (images, filter) = (Operand::of(node, 0)?, Operand::of(node, 1)?);
    let [_, height, width, depth] = filter.val.dims()?;
    let (axes, scales) = (window(node, images.val, [height, width])?, &filter.quantization.scales);
    let groups = (images.val.dim(3) / depth).pinned() as usize;
    let manner = Manner { is_asymmetric: groups != 1 || scales.iter().any(|&scale| scale != scales[0]), ..CONVOLUTION };
    results(node, [Product { images, filter, bias: bias(node, 2)?, axes, groups }.result(node, manner)?])
}

/// One channel with many filters is an ordinary convolution. Otherwise each filter gets a copy of its channel.
fn depthwise_conv<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (mut images, filter) = (Operand::of(node, 0)?, Operand::of(node, 1)?);
    let ([_, height, width, filters], [batch, lines, columns, channels]) = (filter.val.dims()?, images.val.dims()?);
    if channels != 1 && channels != filters {
        let copies = images.val.expand_dims(4).broadcast_to(&[batch, lines, columns, channels, filters / channels]);
        images.val = copies.reshape(&[batch, lines, columns, filters]);
    }
    let (axes, groups) = (window(node, images.val, [height, width])?, images.val.dim(3).pinned() as usize);
    let ties = if images.val.dtype() == DType::U8 { Ties::AwayFromZero } else { Ties::Up };
    let product = Product {
        images,
        filter: filter.with(filter.val.transpose(&[3, 1, 2, 0])),
        bias: bias(node, 2)?,
        axes,
        groups,
    };
    results(node, [product.result(node, Manner { ties, ..CONVOLUTION })?])
}

/// Each phase of the stride is a plain convolution, so one with that many times the filters does them all.
fn transposed_conv<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (shape, filter, images) = (Operand::of(node, 0)?.val.as_dims()?, Operand::of(node, 1)?, Operand::of(node, 2)?);
    let (&[_, height, width, _], [filters, lines, columns, depth]) = (&shape[..], filter.val.dims()?) else {
        bail!("the result's shape {shape:?} must have four sizes");
    };
    let (batch, forward) =
        (images.val.dims::<4>()?[0], [slide(node, "h", height, lines)?, slide(node, "w", width, columns)?]);
    let axes = [(forward[0], height), (forward[1], width)].map(|(axis, size)| {
        let taps = axis.taps.div_ceil(axis.stride);
        WindowAxis {
            taps,
            stride: 1,
            dilation: 1,
            before: taps - 1,
            output: (axis.before + size).div_ceil(axis.stride),
        }
    });
    let ([down, across], [high, wide]) = (forward.map(|axis| Dim::from(axis.stride)), axes.map(|axis| axis.taps));
    let zero = filter.quantization.zero_points.first().map_or(0.0, |&zero| zero as f64);
    let padded = filter.val.embed(&[filters, high * down, wide * across, depth], &[Dim::ZERO; 4], &[1; 4], zero);
    let by_phase = padded
        .reshape(&[filters, high, down, wide, across, depth])
        .reverse(1)
        .reverse(3)
        .transpose(&[2, 4, 0, 1, 3, 5]);
    node.builder().status()?;

    let (phases, mut phased) =
        (down * across, filter.with(by_phase.reshape(&[down * across * filters, high, wide, depth])));
    phased.quantization.scales = filter.row_scales()?.repeat(phases.pinned() as usize);
    let bias = bias(node, 3)?.map(|bias| bias.broadcast_to(&[phases, filters]).flatten());
    let y = Product { images, filter: phased, bias, axes, groups: 1 }.result(node, CONVOLUTION)?;
    let y = y.reshape(&[batch, axes[0].output, axes[1].output, down, across, filters]).transpose(&[0, 1, 3, 2, 4, 5]);
    let y = y.reshape(&[batch, axes[0].output * down, axes[1].output * across, filters]);
    results(node, [y.narrow(1, forward[0].before, height).narrow(2, forward[1].before, width)])
}

fn of_matrix_product(node: &Node<'_>, ties: Ties, is_precise: bool) -> Result<Manner> {
    Ok(Manner { ties, is_asymmetric: node.attr("asymmetric_quantize_inputs")?, rounds_scales: true, is_precise })
}

fn fully_connected<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    require!(node.attr::<i64>("weights_format")? == 0, Unimplemented, "Thalweg lacks shuffled weights");
    let (x, weights) = (Operand::of(node, 0)?, Operand::of(node, 1)?);
    let [units, depth] = weights.val.dims()?;
    let rows = x.with(x.val.reshape(&[x.val.count() / depth, depth]));
    let y = Product::of_matrices(&rows, &weights, bias(node, 2)?)?
        .result(node, of_matrix_product(node, Ties::Up, true)?)?;
    let leading = if node.attr("keep_num_dims")? { x.val } else { rows.val };
    results(node, [y.reshape(&[&leading.shape()[..leading.rank_at_least(1)? - 1], &[units]].concat())])
}

/// The right matrices are groups of filters, and the left ones lie side by side as groups of channels.
fn batch_matmul<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let (x, y) = (Operand::of(node, 0)?, Operand::of(node, 1)?);
    let (left_rank, right_rank) = (x.val.rank_at_least(2)? - 2, y.val.rank_at_least(2)? - 2);
    let left = if node.attr("adj_x")? { x.val.matrix_transpose() } else { x.val };
    let right = if node.attr("adj_y")? { y.val } else { y.val.matrix_transpose() };
    let (m, k, n) = (left.dim(left_rank), left.dim(left_rank + 1), right.dim(right_rank));
    let batch = Val::broadcast_shapes(&[&left.shape()[..left_rank], &right.shape()[..right_rank]]);
    let batch = batch
        .ok_or_else(|| error!("cannot multiply matrices of shapes {:?} and {:?}", x.val.shape(), y.val.shape()))?;
    let (count, manner) = (batch.iter().product::<Dim<'t>>(), of_matrix_product(node, Ties::AwayFromZero, false)?);
    let (left, shape) = (left.broadcast_to(&[&batch[..], &[m, k]].concat()), [&batch[..], &[m, n]].concat());
    let product = |rows: Val<'t>, weights: Val<'t>, groups| {
        Product { groups, ..Product::of_matrices(&x.with(rows), &y.with(weights), None)? }.result(node, manner)
    };
    if right.count() == n * k {
        return results(node, [product(left.reshape(&[count * m, k]), right.reshape(&[n, k]), 1)?.reshape(&shape)]);
    }
    let (left, right) =
        (left.reshape(&[count, m, k]), right.broadcast_to(&[&batch[..], &[n, k]].concat()).reshape(&[count * n, k]));
    let z = if left.dtype().is_float() {
        // Each row of each matrix is quantized on its own.
        let one = |at: i64| product(left.narrow(0, at, 1).squeeze(&[0]), right.narrow(0, n * at, n), 1);
        Val::concat(&(0..count.pinned().max(1)).map(one).collect::<Result<Vec<_>>>()?, 0)
    } else {
        let z = product(left.move_axis(0, 1).reshape(&[m, count * k]), right, count.pinned() as usize)?;
        z.reshape(&[m, count, n]).move_axis(1, 0)
    };
    results(node, [z.reshape(&shape)])
}
