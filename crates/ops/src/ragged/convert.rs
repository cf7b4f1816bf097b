//! Ragged tensors as dense and sparse ones.

use std::ops::Range;

use super::tensor::{Ragged, splits_of};
use crate::array::runs::{self, Run, row_len};
use crate::list::partial_shape;
use crate::prelude::*;

pub(super) const OPS: &[Op] =
    &[Op::host("RaggedTensorToTensor", to_dense), Op::host("RaggedTensorToSparse", to_sparse)];

/// A row's number, and its items.
type Row = (usize, Range<usize>);

/// The number of rows, and the rows of each ragged axis. Empty ones may be left out.
fn partitions(call: &Call<'_>) -> Result<(usize, Vec<Vec<Row>>)> {
    let (kinds, tensors) = (call.cached(|| call.attr::<Vec<Text>>("row_partition_types"))?, &call.inputs[3..]);
    require!(kinds.len() == tensors.len(), "there are {} partitions of {} kinds", tensors.len(), kinds.len());
    let (mut len, mut axes) = (None, Vec::new());
    for (kind, tensor) in kinds.iter().zip(tensors) {
        match (&kind[..], len) {
            (b"FIRST_DIM_SIZE", None) => {
                len = Some(
                    tensor
                        .int()?
                        .try_into()
                        .map_err(|_| error!("the number of rows cannot be {}", tensor.summary(1)))?,
                );
            }
            (b"ROW_SPLITS", _) => {
                let splits = splits_of(tensor, usize::MAX)?;
                len.get_or_insert(splits.len() - 1);
                axes.push(splits.windows(2).map(|bounds| bounds[0]..bounds[1]).enumerate().collect());
            }
            (b"VALUE_ROWIDS", Some(_)) => {
                let (ids, mut end) = (tensor.ints()?, 0);
                require!(ids.is_sorted(), "the row ids {} are not in order", tensor.summary(16));
                let rows = ids.chunk_by(i64::eq).map(|row| {
                    end += row.len();
                    (row[0] as usize, end - row.len()..end)
                });
                axes.push(rows.collect());
            }
            _ => bail!("a partition of the kind {:?} cannot stand here", String::from_utf8_lossy(kind)),
        }
    }
    len.filter(|_| !axes.is_empty()).map(|len| (len, axes)).ok_or_else(|| error!("there is no ragged axis"))
}

/// An open size is the least that holds every row, and a smaller one cuts rows off.
fn to_dense(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ((len, axes), values, filler) = (partitions(call)?, &call.inputs[1], &call.inputs[2]);
    let (&value_count, inner) = values.shape().split_first().ok_or_else(|| error!("the values cannot be a scalar"))?;
    let widths = axes.iter().map(|rows| rows.iter().map(|(_, items)| items.len()).max().unwrap_or(0));
    let mut shape: Vec<_> = [len].into_iter().chain(widths).chain(inner.iter().copied()).collect();
    let wanted = partial_shape(&call.inputs[0])?;
    if let Some(sizes) = &wanted.0 {
        let fits = sizes.len() == shape.len()
            && sizes.iter().rev().zip(inner.iter().rev()).all(|(size, &own)| size.is_none_or(|size| size == own));
        require!(fits, "a ragged tensor of shape {shape:?} cannot take the shape {wanted}");
        shape.iter_mut().zip(sizes).for_each(|(size, wanted)| *size = wanted.unwrap_or(*size));
    }
    let pattern = match filler.rank() {
        0 => filler.clone(),
        _ => call.compute([filler], |[filler]| {
            Ok(filler.broadcast_to(&inner.iter().map(|&size| size.into()).collect::<Dims<'_>>()))
        })?,
    };
    let mut dense = runs::filled(&pattern, &shape)?;
    if dense.is_empty() {
        return Ok([dense].into());
    }

    // The items of the current axis that are kept, in runs, and where in the result each run starts.
    let (mut kept, mut count) = (vec![(0..len.min(shape[0]), 0)], len);
    for (rows, &width) in axes.iter().zip(&shape[1..]) {
        if let Some((row, _)) = rows.iter().find(|(row, _)| *row >= count) {
            bail!("the row {} is not in [0, {count})", *row as i64);
        }
        let place = |(row, items): &Row| {
            let (run, first) = kept.get(kept.partition_point(|(run, _)| run.end <= *row))?;
            let items = items.start..items.start + items.len().min(width);
            run.contains(row).then(|| (items, (first + row - run.start) * width))
        };
        (kept, count) = (rows.iter().filter_map(place).collect(), rows.last().map_or(0, |(_, items)| items.end));
    }
    require!(count <= value_count, "the rows hold {count} values, but there are {value_count}");
    let size = row_len(values.shape());
    let run = |(items, to): (Range<usize>, usize)| Run {
        source: values,
        from: items.start * size,
        to: to * size,
        len: items.len() * size,
    };
    runs::copy(&mut dense, kept.into_iter().map(run))?;
    Ok([dense].into())
}

fn to_sparse(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [nested @ .., values] = &call.inputs[..] else { bail!("there are too few inputs") };
    let ragged = Ragged::exact(nested, values)?;
    // Each axis in turn extends the index of every row to those of its items.
    let (mut indices, mut shape): (Vec<i64>, _) = ((0..ragged.len() as i64).collect(), vec![ragged.len() as i64]);
    let mut extend = |lens: &mut dyn Iterator<Item = usize>, least: usize| {
        let (mut longer, mut widest) = (Vec::new(), least);
        for (index, len) in indices.chunks(shape.len()).zip(lens) {
            allowance::reserve(&mut longer, len.saturating_mul(index.len() + 1))?;
            (0..len as i64).for_each(|item| longer.extend(index.iter().copied().chain([item])));
            widest = widest.max(len);
        }
        indices = longer;
        shape.push(widest as i64);
        Ok(())
    };
    ragged
        .splits
        .iter()
        .try_for_each(|splits| extend(&mut splits.windows(2).map(|bounds| bounds[1] - bounds[0]), 0))?;
    values.shape()[1..].iter().try_for_each(|&size| -> Result<()> { extend(&mut std::iter::repeat(size), size) })?;
    Ok([Tensor::new(&[values.len(), shape.len()], indices)?, values.reshaped(&[values.len()])?, Tensor::vector(shape)]
        .into())
}
