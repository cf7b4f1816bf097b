//! The operators that come from StableHLO, which the converter keeps for models that were written in JAX.
//!
//! Where one has a computation, the attribute `combiner` names the primitive that it amounts to.

use super::operand::results;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("TFL_DYNAMIC_UPDATE_SLICE", update_slice),
    Op::lowered("TFL_DILATE", dilate),
    Op::lowered("TFL_STABLEHLO_PAD", pad),
    Op::lowered("TFL_STABLEHLO_REDUCE_WINDOW", reduce_window),
    Op::lowered("TFL_STABLEHLO_GATHER", gather),
    Op::lowered("TFL_STABLEHLO_SCATTER", scatter),
];

fn combiner(node: &Node<'_>) -> Result<Option<Binary>> {
    let name: Option<&str> = node.optional_attr("combiner")?;
    Ok(Binary::ALL.iter().copied().find(|op| Some(op.name()) == name))
}

/// An option with `each` numbers for each axis of `x`.
fn by_axis(node: &Node<'_>, name: &str, x: Val<'_>, each: usize) -> Result<Vec<i64>> {
    let numbers: Vec<i64> = node.attr(name)?;
    let fits = numbers.len() == each * x.rank() && numbers.iter().all(|&number| i32::try_from(number).is_ok());
    require!(fits, "the {name} {numbers:?} do not fit a tensor of shape {:?}", x.shape());
    Ok(numbers)
}

/// The update is moved as far as it takes to fit.
fn update_slice<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x, update, starts] = node.inputs()?;
    let fits = update.rank() == x.rank()
        && starts.count() == x.rank()
        && (0..x.rank()).all(|axis| update.dim(axis) <= x.dim(axis));
    require!(fits, "an update {:?} at {} positions does not fit in {:?}", update.shape(), starts.count(), x.shape());
    // The last axes that it covers whole are moved as rows.
    let Some(last) = (0..x.rank()).rfind(|&axis| update.dim(axis) != x.dim(axis)) else {
        return results(node, [update]);
    };
    let rows = (0..=last).fold(node.builder().scalar(DType::I64, 0.0), |rows, axis| {
        let start =
            starts.flatten().narrow(0, axis, 1).cast(DType::I64).maximum(0).minimum(x.dim(axis) - update.dim(axis));
        rows * x.dim(axis) + (start + node.builder().iota(update.dim(axis))).along(axis, last + 1)
    });
    let table = [&[x.shape()[..=last].iter().product()], &x.shape()[last + 1..]].concat();
    results(node, [x.reshape(&table).scatter(None, rows, update).reshape(&x.shape())])
}

/// With the elements `steps` apart, and these margins, of which a negative one crops.
fn spread<'t>(x: Val<'t>, steps: &[i64], margins: impl Fn(usize) -> [i64; 2], filler: Val<'t>) -> Result<Val<'t>> {
    require!(
        steps.len() == x.rank() && steps.iter().all(|&step| step > 0),
        "the spacing {steps:?} does not fit {:?}",
        x.shape()
    );
    let span = |axis: usize| ((x.dim(axis) - 1) * steps[axis] + 1).max(0);
    let shape: Dims<'t> =
        (0..x.rank()).map(|axis| span(axis) + margins(axis)[0].max(0) + margins(axis)[1].max(0)).collect();
    let starts: Dims<'t> = (0..x.rank()).map(|axis| margins(axis)[0].max(0).into()).collect();
    let crop = |x: Val<'t>, axis: usize| {
        x.narrow(axis, (-margins(axis)[0]).max(0), span(axis) + margins(axis)[0] + margins(axis)[1])
    };
    Ok((0..x.rank()).fold(x.embed(&shape, &starts, steps, filler), crop))
}

fn dilate<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x, steps, filler] = node.inputs()?;
    results(node, [spread(x, &steps.ints()?, |_| [0; 2], filler)?])
}

fn pad<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x, filler] = node.inputs()?;
    let (low, high) = (by_axis(node, "edge_padding_low", x, 1)?, by_axis(node, "edge_padding_high", x, 1)?);
    let steps: Vec<_> = by_axis(node, "interior_padding", x, 1)?.into_iter().map(|gap| gap + 1).collect();
    results(node, [spread(x, &steps, |axis| [low[axis], high[axis]], filler)?])
}

/// One axis after another, as every combiner is associative.
fn reduce_window<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ([x, initial], op) =
        (node.inputs()?, combiner(node)?.ok_or_else(|| error!("its computation combines nothing"))?);
    let or_all = |name, each, default| match node.attr::<Vec<i64>>(name)?.is_empty() {
        true => Ok(vec![default; each * x.rank()]),
        false => by_axis(node, name, x, each),
    };
    let (taps, strides, dilations) =
        (by_axis(node, "window_dimensions", x, 1)?, or_all("window_strides", 1, 1)?, or_all("window_dilations", 1, 1)?);
    require!(
        taps.iter().chain(&strides).chain(&dilations).all(|&number| number > 0),
        "its window must be positive in every way"
    );
    let margins = or_all("padding", 2, 0)?;
    let mut y =
        spread(x, &or_all("base_dilations", 1, 1)?, |axis| [margins[2 * axis], margins[2 * axis + 1]], initial)?;
    for axis in 0..x.rank() {
        let len = (y.dim(axis) - (taps[axis] - 1) * dilations[axis] - 1 + strides[axis]).max(0) / strides[axis];
        let tap = |tap: i64| y.slice_axis(axis, tap * dilations[axis], len, strides[axis]);
        y = (1..if len == 0 { 1 } else { taps[axis] }).fold(tap(0), |whole, at| whole.binary(op, tap(at)));
    }
    results(node, [y.binary(op, initial.reshape(&[]))])
}

/// Windows into a tensor, which an array of vectors places.
struct Windows<'t> {
    /// `[batch.., len]`.
    vectors: Val<'t>,
    /// The tensor's axis that each element of a vector is for.
    axes: Vec<usize>,
    /// The axes of the windows' own array that lie within a window.
    within: Vec<usize>,
    /// The tensor's axes that those stand for.
    kept: Vec<usize>,
}

impl<'t> Windows<'t> {
    /// From the options for `axes`, for `within`, and for the axes that are not kept.
    fn new(node: &Node<'t>, x: Val<'t>, indices: Val<'t>, options: [&str; 3]) -> Result<Windows<'t>> {
        let (axes, within, dropped): (Vec<usize>, Vec<usize>, Vec<usize>) =
            (node.attr(options[0])?, node.attr(options[1])?, node.attr(options[2])?);
        let (at, rank) = (node.attr::<usize>("index_vector_dim")?, indices.rank());
        let vectors =
            if at < rank { indices.move_axis(at, rank - 1) } else { indices.expand_dims(rank) }.cast(DType::I64);
        let kept: Vec<_> = (0..x.rank()).filter(|axis| !dropped.contains(axis)).collect();
        let is_ordered = within.is_sorted_by(|a, b| a < b)
            && within.last().is_none_or(|&last| last < vectors.rank() - 1 + kept.len());
        require!(
            is_ordered && within.len() == kept.len() && vectors.dim(vectors.rank() - 1) == axes.len(),
            "its axes do not fit a tensor of shape {:?}",
            x.shape()
        );
        Ok(Windows { vectors, axes, within, kept })
    }

    /// The axes of the windows' own array: first those of the batch, and then those within a window.
    fn order(&self) -> Vec<usize> {
        let all = 0..self.vectors.rank() - 1 + self.within.len();
        all.filter(|axis| !self.within.contains(axis)).chain(self.within.iter().copied()).collect()
    }

    /// Along one axis of the tensor, where each window starts and how far each of its elements is from there.
    fn coordinates(&self, axis: usize, size: Dim<'t>) -> [Val<'t>; 2] {
        let (batch, builder) = (self.vectors.rank() - 1, self.vectors.builder());
        let shape = [&self.vectors.shape()[..batch], &vec![Dim::ONE; self.kept.len()]].concat();
        let start =
            self.axes.iter().position(|&own| own == axis).map(|at| self.vectors.narrow(batch, at, 1).reshape(&shape));
        let offset =
            self.kept.iter().position(|&own| own == axis).map(|at| builder.iota(size).along(batch + at, shape.len()));
        [start, offset].map(|part| part.unwrap_or_else(|| builder.zeros(DType::I64, &shape)))
    }
}

/// A window is moved as far as it takes to fit.
fn gather<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x, indices] = node.inputs()?;
    let windows = Windows::new(node, x, indices, ["start_index_map", "offset_dims", "collapsed_slice_dims"])?;
    let (sizes, order) = (by_axis(node, "slice_sizes", x, 1)?, windows.order());
    x.rank_at_least(1)?;
    let positions = (0..x.rank()).fold(windows.vectors.like(0), |positions, axis| {
        let [start, offset] = windows.coordinates(axis, sizes[axis].into());
        positions * x.dim(axis) + start.minimum(x.dim(axis) - sizes[axis]).maximum(0) + offset
    });
    let mut inverse: Vec<_> = (0..order.len()).collect();
    inverse.sort_by_key(|&axis| order[axis]);
    results(node, [x.flatten().gather(0, positions).transpose(&inverse)])
}

/// What would land outside is left out.
fn scatter<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x, indices, updates] = node.inputs()?;
    let windows =
        Windows::new(node, x, indices, ["scatter_dims_to_operand_dims", "update_window_dims", "inserted_window_dims"])?;
    require!(updates.rank() == windows.order().len(), "the updates {:?} do not fit its axes", updates.shape());
    let (mut positions, mut is_inside) = (windows.vectors.like(0), node.builder().constant(Tensor::scalar(true)));
    for axis in 0..x.rank() {
        let size =
            windows.kept.iter().position(|&own| own == axis).map_or(Dim::ONE, |at| updates.dim(windows.within[at]));
        let [start, offset] = windows.coordinates(axis, size);
        let at = start + offset;
        (positions, is_inside) = (positions * x.dim(axis) + at, is_inside & at.greater_equal(0) & at.less(x.dim(axis)));
    }
    let y = x.flatten().scatter(combiner(node)?, is_inside.select(positions, -1), updates.transpose(&windows.order()));
    results(node, [y.reshape(&x.shape())])
}
