//! TensorFlow 1's arrays. They are state, and the scalar `flow` that their ops pass along only puts them in order.

mod cells;
mod handle;

use cells::Cells;
use thalweg_graph::PartialShape;

use super::bulk::concat_with_lengths;
use super::tensor_list::{length, partial_shape, scalar};
use crate::array::runs;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("TensorArray", create),
    Op::host("TensorArrayV2", create),
    Op::host("TensorArrayV3", create),
    Op::host("TensorArrayGrad", gradient),
    Op::host("TensorArrayGradV2", gradient),
    Op::host("TensorArrayGradV3", gradient),
    Op::host("TensorArrayGradWithShape", gradient),
    Op::host("TensorArraySize", size),
    Op::host("TensorArraySizeV2", size),
    Op::host("TensorArraySizeV3", size),
    Op::host("TensorArrayRead", read),
    Op::host("TensorArrayReadV2", read),
    Op::host("TensorArrayReadV3", read),
    Op::host("TensorArrayWrite", write),
    Op::host("TensorArrayWriteV2", write),
    Op::host("TensorArrayWriteV3", write),
    Op::host("TensorArrayPack", gather),
    Op::host("TensorArrayGather", gather),
    Op::host("TensorArrayGatherV2", gather),
    Op::host("TensorArrayGatherV3", gather),
    Op::host("TensorArrayUnpack", unpack),
    Op::host("TensorArrayScatter", scatter),
    Op::host("TensorArrayScatterV2", scatter),
    Op::host("TensorArrayScatterV3", scatter),
    Op::host("TensorArrayConcat", concat),
    Op::host("TensorArrayConcatV2", concat),
    Op::host("TensorArrayConcatV3", concat),
    Op::host("TensorArraySplit", split),
    Op::host("TensorArraySplitV2", split),
    Op::host("TensorArraySplitV3", split),
    Op::host("TensorArrayClose", close),
    Op::host("TensorArrayCloseV2", close),
    Op::host("TensorArrayCloseV3", close),
];

fn with_flow(call: &Call<'_>, handle: Tensor) -> Vec<Tensor> {
    [handle, Tensor::scalar(0f32)].into_iter().take(call.definition().output_arg.len()).collect()
}

fn create(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let cells = Cells::new(call, length(&call.inputs[0])?)?;
    Ok(with_flow(call, handle::new(call, cells)))
}

fn gradient(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let source: Text = call.attr("source")?;
    let leading = call.inputs.get(2).map_or(Ok(PartialShape::known(&[])), partial_shape)?;
    let leading = leading.complete().ok_or_else(|| error!("the shape {leading} must not be open"))?;
    handle::open(&call.inputs[0], |cells| {
        if !cells.gradients.contains_key(&source) {
            let gradient = handle::new(call, cells.gradient(&leading)?);
            cells.gradients.insert(source.clone(), gradient);
        }
        Ok(with_flow(call, cells.gradients[&source].clone()))
    })
}

fn size(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    handle::open(&call.inputs[0], |cells| Ok([Tensor::scalar(cells.len() as i32)].into()))
}

fn close(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    handle::open(&call.inputs[0], |cells| {
        cells.is_closed = true;
        Ok(Vec::new())
    })
}

/// Opens the array in the first input, which must hold the node's `dtype`.
fn reading(call: &Call<'_>, read: impl FnOnce(&mut Cells) -> Result<Vec<Tensor>>) -> Result<Vec<Tensor>> {
    let &dtype = call.cached(|| call.attr("dtype"))?;
    handle::open(&call.inputs[0], |cells| cells.check_dtype(dtype).and_then(|()| read(cells)))
}

fn read(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [_, index, _] = call.inputs()?;
    reading(call, |cells| Ok([cells.read(scalar(index)?)?].into()))
}

fn write(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [array, index, value, flow] = call.take_inputs()?;
    handle::open(&array, |cells| cells.write(call, scalar(&index)?, value))?;
    Ok([flow].into())
}

/// The shape of what an empty array does not hold. TensorFlow calls an open one unimplemented.
fn shape_of_nothing(known: &PartialShape) -> Result<thalweg_tensor::Shape> {
    known
        .complete()
        .ok_or_else(|| error!(Unimplemented, "there are no items, and their shape is known only as {known}"))
}

/// Without indices, all items.
fn gather(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    reading(call, |cells| {
        cells.item_shape = cells.item_shape.merge(&call.attr("element_shape")?)?;
        let indices = match &call.inputs[..] {
            [_, indices, _] => indices.dims::<1>().and_then(|_| indices.ints())?,
            _ => (0..cells.len() as i64).collect(),
        };
        let items = indices.into_iter().map(|index| cells.read(index)).collect::<Result<Vec<_>>>()?;
        let shape =
            items.first().map_or_else(|| shape_of_nothing(&cells.item_shape), |item| Ok(item.shape().into()))?;
        Ok([runs::stack(cells.dtype, &shape, items.iter().map(Some))?].into())
    })
}

fn concat(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    reading(call, |cells| {
        let known: PartialShape = call.attr("element_shape_except0")?;
        let parts = (0..cells.len() as i64).map(|index| cells.read(index)).collect::<Result<Vec<_>>>()?;
        let inner = match parts.first().map(Tensor::shape) {
            None => shape_of_nothing(&known)?,
            Some([_, inner @ ..]) if known.admits(inner) => inner.into(),
            Some(shape) => bail!("an item of shape {shape:?} has no rows of shape {known}"),
        };
        concat_with_lengths(cells.dtype, &inner, &parts)
    })
}

fn scatter(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [array, indices, rows, flow] = call.take_inputs()?;
    let [count] = indices.dims()?;
    require!(rows.shape().first() == Some(&count), "a tensor of shape {:?} does not have {count} rows", rows.shape());
    handle::open(&array, |cells| {
        cells.check_dtype(rows.dtype())?;
        indices.ints()?.into_iter().enumerate().try_for_each(|(row, index)| cells.write(call, index, rows.row(row)?))
    })?;
    Ok([flow].into())
}

fn unpack(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [array, rows, flow] = call.take_inputs()?;
    let &count = rows.shape().first().ok_or_else(|| error!("a scalar has no rows"))?;
    handle::open(&array, |cells| cells.write_all(call, (0..count).map(|row| rows.row(row)).collect::<Result<_>>()?))?;
    Ok([flow].into())
}

fn split(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [array, whole, lengths, flow] = call.take_inputs()?;
    handle::open(&array, |cells| cells.write_all(call, runs::split(&whole, &lengths)?))?;
    Ok([flow].into())
}
