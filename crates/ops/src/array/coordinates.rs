//! Flat positions as index vectors.

use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("Where", nonzero), Op::lowered("UnravelIndex", unravel_index)];

fn nonzero(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [x] = call.inputs()?;
    let mask = if x.dtype() == DType::Bool { x.clone() } else { call.compute([x], |[x]| Ok(x.not_equal(0)))? };
    let mask: &[u8] = bytemuck::cast_slice(mask.values::<bool>()?);
    // Sums of bytes vectorise sixteen at a time, where sums of words take two.
    let count = mask.chunks(u8::MAX.into()).map(|run| usize::from(run.iter().sum::<u8>())).sum();
    let mut found = Tensor::zeros(DType::I64, &[count, x.rank()])?;
    if let Some((&width, outer)) = x.shape().split_last().filter(|_| count > 0) {
        let (mut indices, mut prefix) = (found.values_mut::<i64>()?.chunks_exact_mut(x.rank()), vec![0; outer.len()]);
        for row in mask.chunks_exact(width) {
            // What follows the last that is set is often padding.
            let used = &row[..memchr::memrchr(1, row).map_or(0, |last| last + 1)];
            for ((column, _), index) in (0..).zip(used).filter(|(_, is_set)| **is_set != 0).zip(&mut indices) {
                match (index, &prefix[..]) {
                    ([only], _) => *only = column,
                    ([first, second], &[row]) => [*first, *second] = [row, column],
                    (index, _) => {
                        index[..prefix.len()].copy_from_slice(&prefix);
                        index[prefix.len()] = column;
                    }
                }
            }
            // The next row's, as an odometer turns.
            for (number, &size) in prefix.iter_mut().zip(outer).rev() {
                *number = if *number + 1 < size as i64 { *number + 1 } else { 0 };
                if *number > 0 {
                    break;
                }
            }
        }
    }
    Ok([found].into())
}

fn unravel_index<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [positions, sizes] = node.inputs()?;
    require!(positions.rank() <= 1, "the positions must be a scalar or a vector, not of shape {:?}", positions.shape());
    sizes.dims::<1>()?;
    let (shape, dtype) = (sizes.as_dims()?, positions.dtype());
    let count: Dim<'t> = shape.iter().product();
    let fits =
        shape.iter().all(|&size| size > 0) && count <= if dtype == DType::I32 { i32::MAX.into() } else { i64::MAX - 1 };
    require!(fits, "the sizes {shape:?} must be positive, and their product must fit in {dtype}");
    positions.less(count).check("not all of the positions {} lie within the shape {}", &[positions, sizes]);
    let strides: Dims<'t> = (1..=shape.len()).map(|next| shape[next..].iter().product()).collect();
    let [sizes, strides] =
        [sizes, node.builder().vector(dtype, &strides)].map(|column| column.along(0, positions.rank() + 1));
    Ok([positions.floor_div(strides).floor_mod(sizes)].into())
}
