//! Telling equal elements apart from the rest.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::runs;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("Unique", unique),
    Op::host("UniqueV2", unique),
    Op::host("UniqueWithCounts", unique),
    Op::host("UniqueWithCountsV2", unique),
    Op::host("ListDiff", list_diff),
];

/// A table that starts with room for this many spares most lookups of embeddings its growing.
const RESERVED_CLASSES: usize = 1 << 10;

/// Equal items share a class, and classes are numbered in the order that they first occur.
pub(crate) struct Classes {
    pub(crate) of_item: Vec<i64>,
    pub(crate) first_items: Vec<usize>,
}

impl Classes {
    /// An item without a key equals no other.
    pub(crate) fn new<K: Hash + Eq>(keys: impl Iterator<Item = Option<K>>) -> Classes {
        let (mut known, mut first_items) = (FxHashMap::default(), Vec::new());
        known.reserve(keys.size_hint().0.min(RESERVED_CLASSES));
        let of_item = keys.enumerate().map(|(item, key)| {
            let fresh = first_items.len();
            let class = key.map_or(fresh, |key| *known.entry(key).or_insert(fresh));
            if class == fresh {
                first_items.push(item);
            }
            class as i64
        });
        Classes { of_item: of_item.collect(), first_items }
    }

    /// As `==` has it: the two zeros are equal, and a NaN equals nothing.
    pub(crate) fn of_elements(call: &Call<'_>, x: &Tensor) -> Result<Classes> {
        let width = x.dtype().width();
        Ok(match x.dtype() {
            DType::I64 => Classes::new(x.values::<i64>()?.iter().copied().map(Some)),
            dtype if dtype.is_float() || dtype.is_complex() => {
                let unsigned_zeros = call.compute([x], |[x]| Ok(x + 0))?;
                let is_number = call.compute([x], |[x]| Ok(x.equal(x)))?;
                let keys = unsigned_zeros.bytes().chunks(width).zip(is_number.values::<bool>()?);
                Classes::new(keys.map(|(key, is_number)| is_number.then_some(key)))
            }
            dtype if dtype.is_plain() => Classes::new(x.bytes().chunks(width).map(Some)),
            _ => Classes::new(x.values::<Text>()?.iter().map(Some)),
        })
    }
}

fn unique(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (x, &dtype) = (&call.inputs[0], call.cached(|| call.attr("out_idx"))?);
    let (distinct, classes) = match call.inputs.get(1).filter(|axis| axis.shape() != [0]) {
        None => {
            x.dims::<1>()?;
            let classes = Classes::of_elements(call, x)?;
            (runs::take(x, &classes.first_items)?, classes)
        }
        Some(axis) => {
            axis.dims::<1>()?;
            let axis = axis.int()?;
            let slices = call.compute([x], |[x]| Ok(x.move_axis(x.axis(axis)?, 0)))?;
            let (elements, len) = (Classes::of_elements(call, &slices)?.of_item, runs::row_len(slices.shape()));
            let classes = Classes::new((0..slices.shape()[0]).map(|at| Some(&elements[at * len..][..len])));
            let distinct = runs::take(&slices, &classes.first_items)?;
            (call.compute([&distinct], |[distinct]| Ok(distinct.move_axis(0, distinct.axis(axis)?)))?, classes)
        }
    };
    let mut outputs = vec![distinct, Tensor::from_ints(dtype, &[classes.of_item.len()], &classes.of_item)?];
    if call.definition().output_arg.len() > outputs.len() {
        let mut counts = vec![0; classes.first_items.len()];
        classes.of_item.iter().for_each(|&class| counts[class as usize] += 1);
        outputs.push(Tensor::from_ints(dtype, &[counts.len()], &counts)?);
    }
    Ok(outputs)
}

/// The elements of `x` that are not in `y`, and their positions.
fn list_diff(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [x, y] = call.inputs()?;
    let ([len], [excluded]) = (x.dims()?, y.dims()?);
    let classes = Classes::of_elements(call, &runs::concat(x.dtype(), &[], &[y, x])?)?;
    let kept: Vec<_> =
        (0..len).filter(|at| classes.first_items[classes.of_item[excluded + at] as usize] >= excluded).collect();
    let positions: Vec<_> = kept.iter().map(|&at| at as i64).collect();
    Ok([runs::take(x, &kept)?, Tensor::from_ints(call.attr("out_idx")?, &[kept.len()], &positions)?].into())
}
