//! Writing at indices that are data.

use thalweg_graph::Operation;

use super::gather::{Located, ignores_bad_indices};
use super::shape::shape_from;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("ScatterNd", scatter_nd),
    Op::lowered("ScatterNdNonAliasingAdd", |node| tensor_scatter(node, Some(Binary::Add))),
    Op::lowered("TensorScatterUpdate", |node| tensor_scatter(node, None)),
    Op::lowered("TensorScatterAdd", |node| tensor_scatter(node, Some(Binary::Add))),
    Op::lowered("TensorScatterSub", |node| tensor_scatter(node, Some(Binary::Sub))),
    Op::lowered("TensorScatterMin", |node| tensor_scatter(node, Some(Binary::Min))),
    Op::lowered("TensorScatterMax", |node| tensor_scatter(node, Some(Binary::Max))),
    Op::lowered("InplaceUpdate", |node| inplace(node, None)),
    Op::lowered("InplaceAdd", |node| inplace(node, Some(Binary::Add))),
    Op::lowered("InplaceSub", |node| inplace(node, Some(Binary::Sub))),
];

/// Where `updates` go in a tensor of this shape. A vector of indices stands for a column of them.
pub(crate) fn targets<'t>(
    operation: &Operation,
    shape: &[Dim<'t>],
    indices: Val<'t>,
    updates: &[Dim<'t>],
) -> Result<Located<'t>> {
    require!(!shape.is_empty() && !updates.is_empty(), "neither the target nor the updates may be a scalar");
    let indices = if indices.rank() == 1 { indices.expand_dims(1) } else { indices };
    let located = Located::new(shape, indices)?;
    let expected = [&located.rows.shape()[..], &located.table[1..]].concat();
    require!(updates == expected, "the updates must have the shape {expected:?}, not {updates:?}");
    let fits =
        indices.count() == 0 && updates.contains(&Dim::ZERO) || indices.count() != 0 && !shape.contains(&Dim::ZERO);
    require!(fits, "indices of shape {:?} cannot update a tensor of shape {shape:?}", indices.shape());
    if !ignores_bad_indices(operation)? {
        located.check();
    }
    Ok(located)
}

fn scattered<'t>(
    node: &Node<'t>,
    combiner: Option<Binary>,
    [base, indices, updates]: [Val<'t>; 3],
) -> Result<Outputs<'t>> {
    if indices.count() == 0 && updates.count() == 0 {
        return Ok([base].into());
    }
    indices.rank_at_least(2)?;
    let located = targets(node, &base.shape(), indices, &updates.shape())?;
    let table = base.reshape_unchecked(&located.table);
    let result = match combiner {
        Some(_) if base.dtype() == DType::String => appended(table, located.rows, updates)?,
        _ => table.scatter(combiner, located.rows, updates),
    };
    Ok([result.reshape_unchecked(&base.shape())].into())
}

/// Adding strings joins them. Strings are never traced, so their elements are at hand.
fn appended<'t>(table: Val<'t>, rows: Val<'t>, updates: Val<'t>) -> Result<Val<'t>> {
    let (base, updates) = (table.tensor()?, updates.tensor()?);
    let mut texts: Vec<_> = base.values::<Text>()?.iter().map(|text| text.to_vec()).collect();
    let len = super::runs::row_len(base.shape());
    for (row, update) in
        rows.ints()?.into_iter().zip(updates.values::<Text>()?.chunks(len)).filter(|&(row, _)| row >= 0)
    {
        texts[row as usize * len..].iter_mut().zip(update).for_each(|(text, more)| text.extend_from_slice(more));
    }
    Ok(table.builder().constant(Tensor::new(base.shape(), texts.into_iter().map(Text::from).collect())?))
}

fn scatter_nd<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [indices, updates, sizes] = node.inputs()?;
    sizes.dims::<1>()?;
    scattered(node, Some(Binary::Add), [node.builder().zeros(updates.dtype(), &shape_from(sizes)?), indices, updates])
}

fn tensor_scatter<'t>(node: &Node<'t>, combiner: Option<Binary>) -> Result<Outputs<'t>> {
    scattered(node, combiner, node.inputs()?)
}

/// Row numbers wrap around.
fn inplace<'t>(node: &Node<'t>, combiner: Option<Binary>) -> Result<Outputs<'t>> {
    let [x, rows, updates] = node.inputs()?;
    x.rank_at_least(1)?;
    rows.dims::<1>()?;
    Ok([x.scatter(combiner, rows.floor_mod(x.dim(0).max(1)), updates)].into())
}
