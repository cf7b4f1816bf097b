//! A sparse tensor as three strings or three variants, which can then be batched like any others.

use std::sync::Arc;

use thalweg_formats::{decode_tensor, encode_tensor};
use thalweg_tensor::Handle;

use super::tensor::{Sparse, assemble, unravel};
use crate::array::runs;
use crate::list::variant::elements;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("SerializeSparse", |call| Sparse::of(call.inputs).and_then(|_| wrap(call, &[3], call.inputs))),
    Op::host("SerializeManySparse", |call| rows(call).and_then(|parts| wrap(call, &[parts.len() / 3, 3], &parts))),
    Op::host("DeserializeSparse", deserialize),
    Op::host("DeserializeManySparse", deserialize),
];

fn wrap(call: &Call<'_>, shape: &[usize], parts: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(vec![match call.attr("out_type")? {
        DType::String => {
            Tensor::new(shape, parts.iter().map(|part| encode_tensor(part).map(Text::from)).collect::<Result<_>>()?)?
        }
        _ => Tensor::new::<Handle>(shape, parts.iter().map(|part| Some(Arc::new(part.clone().kept()) as _)).collect())?,
    }])
}

/// The three parts of each row.
pub(super) fn rows(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let sparse = Sparse::of(call.inputs)?;
    let &[rows, _, ..] = sparse.shape else {
        bail!("expected a tensor of rank 2 or more, not of shape {:?}", sparse.shape)
    };
    sparse.check_bounds_and_order()?;
    let (mut parts, mut end) = (Vec::new(), 0);
    allowance::reserve(&mut parts, (rows as usize).saturating_mul(3))?;
    for row in 0..rows {
        let entries =
            (end..sparse.indices.len).map(|entry| sparse.indices.get(entry)).take_while(|index| index[0] == row);
        let values = sparse.values.window(end, &[entries.clone().count()])?;
        end += values.len();
        parts.extend(assemble(
            entries.flat_map(|index| &index[1..]).copied().collect(),
            values,
            sparse.shape[1..].into(),
        )?);
    }
    Ok(parts)
}

fn deserialize(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ([wrapped], dtype) = (call.inputs()?, call.attr("dtype")?);
    let leading = wrapped.shape().strip_suffix(&[3]).filter(|_| !wrapped.is_empty());
    let leading = leading.ok_or_else(|| error!("expected one or more triples, not the shape {:?}", wrapped.shape()))?;
    let unwrap = |element: Result<Tensor>| match wrapped.dtype() {
        DType::String => decode_tensor(element?.item::<Text>()?.to_bytes()),
        _ => element?.object::<Tensor>().cloned(),
    };
    stacked(dtype, leading, &elements(wrapped).map(unwrap).collect::<Result<Vec<_>>>()?)
}

/// The leading axes come before those of the parts, whose sizes are the largest that any part has.
pub(super) fn stacked(dtype: DType, leading: &[usize], tensors: &[Tensor]) -> Result<Vec<Tensor>> {
    let leading: Vec<_> = leading.iter().map(|&size| size as i64).collect();
    let parts = tensors.chunks(3).map(Sparse::of).collect::<Result<Vec<_>>>()?;
    let (mut shape, mut indices, mut prefix) = (parts[0].shape.to_vec(), Vec::new(), leading.clone());
    for (at, part) in (0..).zip(&parts) {
        require!(
            part.shape.len() == shape.len(),
            "the shapes {:?} and {:?} differ in rank",
            parts[0].shape,
            part.shape
        );
        shape.iter_mut().zip(part.shape).for_each(|(size, &own)| *size = own.max(*size));
        unravel(at, &leading, &mut prefix);
        part.indices.iter().for_each(|index| indices.extend(prefix.iter().chain(index)));
    }
    let values = runs::concat(dtype, &[], &parts.iter().map(|part| part.values).collect::<Vec<_>>())?;
    Ok(assemble(indices, values, [leading, shape].concat())?.into())
}
