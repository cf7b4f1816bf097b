//! The gradients of pools and of grey-scale dilation.

use thalweg_ir::WindowAxis;
use thalweg_ir::adjoint::Adjoint;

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
    let dx = if rank == 4 {
        // The kernel numbers a window's taps in `f32`.
        let is_small = axes[0].taps * axes[1].taps < 1 << 24;
        match is_small.then(|| x.adjoint(Adjoint::MaxPool, dy, &axes, &x.shape())).flatten() {
            Some(dx) => dx,
            None => collected(&x.shape(), winners(x, &axes)?, dy),
        }
    } else {
        let is_close = (patches(x, &axes, 0) - y.expand_dims(4)).abs().less(1e-5);
        collected(&x.shape(), places(node.builder(), &x.shape(), &axes), is_close.select(dy.expand_dims(4), 0))
    };
    Ok([format.restored(dx)].into())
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
