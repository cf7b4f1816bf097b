//! The gradients of pools and of grey-scale dilation.

use thalweg_ir::WindowAxis;

use super::conv_backprop::sizes;
use super::layout::DataFormat;
use super::patches::{dilation_scores, patches, places, winners};
use super::pool::{Pooling, coverage};
use super::window::gradient_of_result;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("AvgPoolGrad", |node| average_pool_grad(node, 4)),
    Op::lowered("AvgPool3DGrad", |node| average_pool_grad(node, 5)),
    Op::lowered("MaxPoolGrad", |node| max_pool_grad(node, 4)),
    Op::lowered("MaxPoolGradV2", |node| max_pool_grad(node, 4)),
    Op::lowered("MaxPool3DGrad", |node| max_pool_grad(node, 5)),
    Op::lowered("MaxPoolGradGrad", |node| max_pool_grad_grad(node, 4)),
    Op::lowered("MaxPoolGradGradV2", |node| max_pool_grad_grad(node, 4)),
    Op::lowered("MaxPool3DGradGrad", |node| max_pool_grad_grad(node, 5)),
    Op::lowered("MaxPoolGradWithArgmax", max_pool_grad_with_argmax),
    Op::lowered("Dilation2DBackpropInput", dilation_by_input),
    Op::lowered("Dilation2DBackpropFilter", dilation_by_filter),
];

/// Up to this size along each axis, a window is taken apart into strided slices, which fuse and need no indices.
const MAX_SLICED_TAPS: usize = 4;

/// A tensor of this shape that has the sum of the shares for each flat position. Those for the padding are dropped.
fn collected<'t>(shape: &[Dim<'t>], places: Val<'t>, shares: Val<'t>) -> Val<'t> {
    let zeros = shares.builder().zeros(shares.dtype(), shape).flatten();
    zeros.scatter(Some(Binary::Add), places, shares.broadcast_to(&places.shape())).reshape_unchecked(shape)
}

fn average_pool_grad<'t>(node: &Node<'t>, rank: usize) -> Result<Outputs<'t>> {
    let [shape, gradient] = node.inputs()?;
    let shape = sizes(shape)?;
    let pooling = Pooling::of(node, &shape, rank)?;
    let shape = pooling.format.reordered(shape.to_vec());
    let axes = pooling.over(node, &shape)?;
    let dy = gradient_of_result(pooling.format, gradient, shape[0], &axes, shape[rank - 1])?.widened();
    let shares = (dy / coverage(node, dy.dtype(), &shape, &axes)?).expand_dims(rank - 1);
    Ok([pooling
        .format
        .restored(collected(&shape, places(node.builder(), &shape, &axes), shares).cast(gradient.dtype()))]
    .into())
}

/// A maximum's input and result with their channels last, and its windows.
fn forward<'t>(node: &Node<'t>, rank: usize) -> Result<(DataFormat, Val<'t>, Val<'t>, Vec<WindowAxis<'t>>)> {
    let (x, y) = (node.all_inputs()[0], node.all_inputs()[1]);
    let pooling = Pooling::of(node, &x.shape(), rank)?;
    let x = pooling.format.channels_last(x);
    let axes = pooling.over(node, &x.shape())?;
    Ok((pooling.format, x, gradient_of_result(pooling.format, y, x.dim(0), &axes, x.dim(rank - 1))?, axes))
}

/// In two dimensions the first maximum takes the gradient. In three, so does every element that is close to it.
fn max_pool_grad<'t>(node: &Node<'t>, rank: usize) -> Result<Outputs<'t>> {
    let (format, x, y, axes) = forward(node, rank)?;
    let dy = gradient_of_result(format, node.all_inputs()[2], x.dim(0), &axes, x.dim(rank - 1))?;
    let is_small = |axis: &WindowAxis<'t>| axis.taps <= MAX_SLICED_TAPS && axis.stride <= MAX_SLICED_TAPS;
    let dx = if rank == 4 && axes.iter().all(is_small) && dy.count() > 0 && x.count() > 0 {
        let axes = [axes[0], axes[1]];
        routed(first_maxima(x.widened(), axes)?, dy.widened(), axes, &x.shape()).cast(dy.dtype())
    } else if rank == 4 {
        collected(&x.shape(), winners(x, &axes)?, dy)
    } else {
        let is_close = (patches(x, &axes, 0) - y.expand_dims(4)).abs().less(1e-5);
        collected(&x.shape(), places(node.builder(), &x.shape(), &axes), is_close.select(dy.expand_dims(4), 0))
    };
    Ok([format.restored(dx)].into())
}

/// The number of the tap that [`winners`] would choose in each window, in the dtype of `x`.
fn first_maxima<'t>(x: Val<'t>, axes: [WindowAxis<'t>; 2]) -> Result<Val<'t>> {
    let ([down, across], builder, none) = (axes, x.builder(), [Dim::ZERO; 2]);
    let overhang = |axis: WindowAxis<'t>, size: Dim<'t>| {
        [axis.before, ((axis.output - 1) * axis.stride + axis.taps - axis.before - size).max(0)]
    };
    let lowest = builder.constant(Reduction::Max.identity(x.dtype())?);
    let padded = x.pad(&[none, overhang(down, x.dim(1)), overhang(across, x.dim(2)), none], lowest);
    let (shape, width) = ([x.dim(0), down.output, across.output, x.dim(3)], across.taps.pinned());
    let under = |tap: i64| {
        let starts = [0, tap / width, tap % width, 0].map(Dim::from);
        padded.slice(&starts, &shape, &[1, down.stride as i64, across.stride as i64, 1])
    };
    // A window starts afresh at its first tap that is no padding.
    let skipped = |axis: WindowAxis<'t>, at: usize| {
        (builder.iota(axis.output) * Dim::from(-(axis.stride as i64)) + axis.before).maximum(0).along(at, 4)
    };
    let first = (down.before > 0 || across.before > 0)
        .then(|| (skipped(down, 1) * Dim::from(width) + skipped(across, 2)).cast(x.dtype()));
    let (mut best, mut winner) = (under(0), x.like(0).broadcast_to(&shape));
    for tap in 1..down.taps.pinned() * width {
        let (value, number) = (under(tap), x.like(tap as f64));
        let wins = first.map_or(best.less(value), |first| best.less(value) | first.equal(number));
        (best, winner) = (wins.select(value, best), wins.select(number, winner));
    }
    Ok(winner)
}

/// A tensor of this shape that has each window's gradient under its winning tap.
///
/// Windows are cut into blocks of one stride by one stride. The same block of every window tiles the input, so it is one
/// elementwise formula, and windows that do not overlap need only one.
fn routed<'t>(winner: Val<'t>, dy: Val<'t>, axes: [WindowAxis<'t>; 2], shape: &[Dim<'t>]) -> Val<'t> {
    let ([height, width], strides) = (axes.map(|axis| axis.taps.pinned() as usize), axes.map(|axis| axis.stride));
    let windows = [shape[0], axes[0].output, Dim::ONE, axes[1].output, Dim::ONE, shape[3]];
    let (winner, dy) = (winner.reshape_unchecked(&windows), dy.reshape_unchecked(&windows));
    let block = |corner: [usize; 2]| {
        let taps =
            (0..strides[0] * strides[1]).map(|at| match [corner[0] + at / strides[1], corner[1] + at % strides[1]] {
                [row, column] if row < height && column < width => Dim::from(row * width + column),
                _ => Dim::from(height * width),
            });
        let taps = dy.builder().vector(DType::I32, &taps.collect::<Dims<'t>>()).cast(dy.dtype());
        let taps = taps.reshape_unchecked(&[strides[0], 1, strides[1], 1].map(Dim::from));
        let (mut tiled, mut amounts, mut starts) = (shape.to_vec(), [[Dim::ZERO; 2]; 4], [Dim::ZERO; 4]);
        for (at, axis) in axes.iter().enumerate() {
            (tiled[at + 1], starts[at + 1]) = (axis.output * axis.stride, axis.before);
            amounts[at + 1] = [corner[at].into(), (axis.before + shape[at + 1] - tiled[at + 1] - corner[at]).max(0)];
        }
        winner.equal(taps).select(dy, 0).reshape_unchecked(&tiled).pad(&amounts, 0).slice(&starts, shape, &[1; 4])
    };
    let rows = (0..height).step_by(strides[0]);
    let corners = rows.flat_map(|row| (0..width).step_by(strides[1]).map(move |column| [row, column]));
    corners.skip(1).fold(block([0, 0]), |sum, corner| sum + block(corner))
}

/// Each window reads the gradient where its input first equals its result, or is zero if it never does.
fn max_pool_grad_grad<'t>(node: &Node<'t>, rank: usize) -> Result<Outputs<'t>> {
    let ((format, x, y, axes), gradient, taps) = (forward(node, rank)?, node.all_inputs()[2], rank - 1);
    let shape = node.all_inputs()[0].shape();
    require!(gradient.shape() == shape, "the gradient must have the shape {shape:?}, not {:?}", gradient.shape());
    let hits =
        patches(x, &axes, 0).equal(y.expand_dims(taps)).select(places(node.builder(), &x.shape(), &axes), x.count());
    let table = format.channels_last(gradient).flatten().pad(&[[Dim::ZERO, Dim::ONE]], 0);
    Ok([format.restored(table.gather(0, hits.reduce(Reduction::Min, &[taps]).squeeze(&[taps])))].into())
}

fn max_pool_grad_with_argmax<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x, gradient, argmax] = node.inputs()?;
    let ([batch, height, width, channels], format) = (x.dims()?, DataFormat::Nhwc);
    let axes = Pooling::of(node, &x.shape(), 4)?.without_channels().over(node, &x.shape())?;
    let dy = gradient_of_result(format, gradient, batch, &axes, channels)?;
    let mut places = gradient_of_result(format, argmax, batch, &axes, channels)?.cast(DType::I64);
    if !node.attr::<bool>("include_batch_in_index")? {
        places = places + node.builder().iota(batch).along(0, 4) * (height * width * channels);
    }
    (places.greater_equal(0) & places.less(x.count())).check("the positions {} are not all in the input", &[argmax]);
    Ok([collected(&x.shape(), places, dy)].into())
}

/// A dilation's windows, the tap that wins in each, and the gradient, all with an axis for the taps.
fn winning_taps<'t>(node: &Node<'t>) -> Result<(Vec<WindowAxis<'t>>, Val<'t>, Val<'t>)> {
    let [x, filter, gradient] = node.inputs()?;
    let (axes, scores) = dilation_scores(node, x, filter)?;
    let dy = gradient_of_result(DataFormat::Nhwc, gradient, x.dim(0), &axes, x.dim(3))?;
    Ok((axes, scores.arg_extreme(true, 3), dy.expand_dims(3)))
}

fn dilation_by_input<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ((axes, taps, dy), shape) = (winning_taps(node)?, node.all_inputs()[0].shape());
    let places = places(node.builder(), &shape, &axes);
    let wins = node.builder().iota(places.dim(3)).expand_dims(1).equal(taps);
    Ok([collected(&shape, places, wins.select(dy, 0))].into())
}

fn dilation_by_filter<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ((_, taps, dy), shape) = (winning_taps(node)?, node.all_inputs()[1].shape());
    Ok([collected(&shape, taps * shape[2] + node.builder().iota(shape[2]), dy)].into())
}
