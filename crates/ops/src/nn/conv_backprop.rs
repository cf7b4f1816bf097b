//! The two transposes of a convolution, each as another convolution. That by the input is also a layer of its own.

use thalweg_ir::WindowAxis;
use thalweg_ir::adjoint::{Adjoint, MAX_FILTER_ELEMENTS};

use super::conv::{groups, require_ranks};
use super::layout::DataFormat;
use super::window::{Stepping, gradient_of_result};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Conv2DBackpropInput", |node| by_input(node, 4, sizes)),
    Op::lowered("Conv2DBackpropInputV2", |node| by_input(node, 4, shape)),
    Op::lowered("Conv3DBackpropInput", |node| by_input(node, 5, shape)),
    Op::lowered("Conv3DBackpropInputV2", |node| by_input(node, 5, sizes)),
    Op::lowered("DepthwiseConv2dNativeBackpropInput", |node| by_input(node, 4, sizes)),
    Op::lowered("Conv2DBackpropFilter", |node| by_filter(node, 4, sizes)),
    Op::lowered("Conv2DBackpropFilterV2", |node| by_filter(node, 4, shape)),
    Op::lowered("Conv3DBackpropFilter", |node| by_filter(node, 5, shape)),
    Op::lowered("Conv3DBackpropFilterV2", |node| by_filter(node, 5, sizes)),
    Op::lowered("DepthwiseConv2dNativeBackpropFilter", |node| by_filter(node, 4, sizes)),
];

/// Some versions are given the result's shape as a vector, and others a tensor of that shape.
type ShapeOf = for<'t> fn(Val<'t>) -> Result<Dims<'t>>;

pub(super) fn sizes(vector: Val<'_>) -> Result<Dims<'_>> {
    vector.dims::<1>()?;
    let sizes = vector.as_dims()?;
    require!(sizes.iter().all(|&size| size >= 0), "the sizes {sizes:?} cannot be negative");
    Ok(sizes)
}

fn shape(tensor: Val<'_>) -> Result<Dims<'_>> {
    Ok(tensor.shape())
}

/// The convolution that is being transposed, with its channels last and a depthwise filter as a grouped one.
struct Forward<'t> {
    input: Vec<Dim<'t>>,
    filter: Dims<'t>,
    axes: Vec<WindowAxis<'t>>,
    groups: usize,
    gradient: Val<'t>,
}

impl<'t> Forward<'t> {
    fn of(node: &Node<'t>, rank: usize, input: &[Dim<'t>], mut filter: Dims<'t>, gradient: Val<'t>) -> Result<Self> {
        require_ranks(input, &filter, rank)?;
        let stepping = Stepping::of(node, rank)?;
        let input = stepping.format.reordered(input.to_vec());
        if node.op().starts_with("Depthwise") {
            require!(filter[2] == input[3], "the filter is for {} channels, and the input has {}", filter[2], input[3]);
            (filter[2], filter[3]) = (Dim::ONE, filter[2] * filter[3]);
        }
        let axes = stepping.over(&input, &filter)?;
        let gradient = gradient_of_result(stepping.format, gradient, input[0], &axes, filter[rank - 1])?;
        let is_empty = input.iter().chain(&filter).any(|&size| size == 0);
        let groups = if is_empty { 0 } else { groups(input[rank - 1], &filter)? };
        Ok(Forward { input, filter, axes, groups, gradient })
    }

    fn is_empty(&self) -> bool {
        self.groups == 0 || self.gradient.count() == 0
    }
}

fn by_input<'t>(node: &Node<'t>, rank: usize, shape_of: ShapeOf) -> Result<Outputs<'t>> {
    let [input, filter, gradient] = node.inputs()?;
    let (mut shape, format) = (shape_of(input)?, DataFormat::of(node)?);
    // A height and a width alone will do.
    if shape.len() == 2 && filter.rank() == 4 && gradient.rank() == 4 {
        shape.insert(0, gradient.dim(0));
        shape.insert(format.channel_axis(4), filter.dim(2));
    }
    let forward = Forward::of(node, rank, &shape, filter.shape(), gradient)?;
    if forward.is_empty() {
        return Ok([node.builder().zeros(filter.dtype(), &shape)].into());
    }
    let filter = filter.reshape_unchecked(&forward.filter);
    Ok([format.restored(transposed_conv(forward.gradient, filter, &forward.axes, forward.groups, &forward.input))]
        .into())
}

/// The gradient by an input of this shape, with its channels last.
///
/// Along an axis of stride `s`, the padded position `m s + r` receives the sum over `u` of `gradient[m - u]` times
/// `filter[u s + r]`. So each phase `r` is a plain convolution, and one with `s` times the filters does them all
/// without multiplying the zeros that spreading the gradient out would insert.
fn transposed_conv<'t>(
    gradient: Val<'t>,
    mut filter: Val<'t>,
    axes: &[WindowAxis<'t>],
    groups: usize,
    input: &[Dim<'t>],
) -> Val<'t> {
    let (n, mut windows, mut starts) = (axes.len(), Vec::new(), vec![Dim::ZERO; input.len()]);
    for (at, axis) in axes.iter().enumerate() {
        let (spacing, dilation) = if axis.stride == 1 { (1, axis.dilation) } else { (axis.dilation, 1) };
        let taps = ((axis.taps - 1) * spacing + 1).div_ceil(axis.stride);
        if axis.stride > 1 {
            let (mut shape, mut steps) = (filter.shape(), vec![1; n + 2]);
            (shape[at], steps[at]) = (taps * axis.stride, spacing as i64);
            filter = filter.embed(&shape, &vec![Dim::ZERO; n + 2], &steps, 0);
        }
        let reach = (taps - 1) * dilation;
        let skipped = (axis.before / axis.stride).min(reach);
        starts[at + 1] = axis.before - skipped * axis.stride;
        let output = (starts[at + 1] + input[at + 1]).div_ceil(axis.stride);
        windows.push(WindowAxis { taps, stride: 1, dilation, before: reach - skipped, output });
    }
    let (phases, taps): (Dims<'t>, Dims<'t>) = (0..n).map(|at| (Dim::from(axes[at].stride), windows[at].taps)).unzip();
    let (depth, group_filters) = (filter.dim(n), filter.dim(n + 1) / groups);

    // [u, r, .., depth, group, filter] becomes [u.., filter, (group, r.., depth)], with each `u` reversed.
    let split: Dims<'t> =
        (0..n).flat_map(|at| [taps[at], phases[at]]).chain([depth, groups.into(), group_filters]).collect();
    let order = (0..n).map(|at| 2 * at).chain([2 * n + 2, 2 * n + 1]).chain((0..n).map(|at| 2 * at + 1)).chain([2 * n]);
    let filters = phases.iter().product::<Dim<'t>>() * depth * groups;
    let regrouped = filter.reshape_unchecked(&split).transpose(&order.collect::<Vec<_>>());
    let flipped =
        (0..n).fold(regrouped.reshape_unchecked(&[&taps[..], &[group_filters, filters]].concat()), Val::reverse);
    let phased = gradient.conv(flipped, &windows, groups);

    // [batch, m.., group, r.., depth] becomes [batch, (m, r).., (group, depth)].
    let split = [&phased.shape()[..=n], &[groups.into()], &phases, &[depth]].concat();
    let order = [0].into_iter().chain((1..=n).flat_map(|at| [at, n + 1 + at])).chain([n + 1, 2 * n + 2]);
    let mut whole = input.to_vec();
    (0..n).for_each(|at| whole[at + 1] = windows[at].output * phases[at]);
    let interleaved = phased.reshape_unchecked(&split).transpose(&order.collect::<Vec<_>>()).reshape_unchecked(&whole);
    interleaved.slice(&starts, input, &vec![1; n + 2])
}

/// Where no kernel serves, the gradient slides over the input as a filter:
/// batch and channels trade places, as do stride and dilation.
fn by_filter<'t>(node: &Node<'t>, rank: usize, shape_of: ShapeOf) -> Result<Outputs<'t>> {
    let [input, filter, gradient] = node.inputs()?;
    let (shape, n) = (shape_of(filter)?, rank - 2);
    let forward = Forward::of(node, rank, &input.shape(), shape.clone(), gradient)?;
    if forward.is_empty() {
        return Ok([node.builder().zeros(input.dtype(), &shape)].into());
    }
    let input = DataFormat::of(node)?.channels_last(input);
    if n == 2
        && forward.groups == 1
        && shape.iter().product::<Dim<'t>>() <= MAX_FILTER_ELEMENTS
        && let Some(found) = input.adjoint(Adjoint::Filter, forward.gradient, &forward.axes, &forward.filter)
    {
        return Ok([found.reshape_unchecked(&shape)].into());
    }
    let (batch, spatial, depth) = (forward.input[0], &forward.input[1..=n], forward.filter[n]);
    let grouped = input.reshape_unchecked(&[&[batch], spatial, &[forward.groups.into(), depth]].concat());
    let order: Vec<_> = [n + 2].into_iter().chain(1..=n + 1).chain([0]).collect();
    let swapped = grouped.transpose(&order).reshape_unchecked(&[&[depth], spatial, &[batch * forward.groups]].concat());
    let trade = |axis: &WindowAxis<'t>| WindowAxis {
        taps: axis.output,
        stride: axis.dilation,
        dilation: axis.stride,
        before: axis.before,
        output: axis.taps,
    };
    let windows: Vec<_> = forward.axes.iter().map(trade).collect();
    Ok([swapped
        .conv(forward.gradient.move_axis(0, n), &windows, forward.groups)
        .move_axis(0, n)
        .reshape_unchecked(&shape)]
    .into())
}
