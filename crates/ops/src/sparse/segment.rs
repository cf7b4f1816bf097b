//! Sums of chosen rows of a table: the combiner of an embedding lookup.

use thalweg_ir::indexed;

use crate::array::runs::row_len;
use crate::list::length;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("SparseSegmentSum", |call| combine(call, Combiner::Sum)),
    Op::host("SparseSegmentMean", |call| combine(call, Combiner::Mean)),
    Op::host("SparseSegmentSqrtN", |call| combine(call, Combiner::SqrtN)),
    Op::host("SparseSegmentSumWithNumSegments", |call| combine(call, Combiner::Sum)),
    Op::host("SparseSegmentMeanWithNumSegments", |call| combine(call, Combiner::Mean)),
    Op::host("SparseSegmentSqrtNWithNumSegments", |call| combine(call, Combiner::SqrtN)),
    Op::host("SparseSegmentSumGrad", |call| gradient(call, Combiner::Sum)),
    Op::host("SparseSegmentMeanGrad", |call| gradient(call, Combiner::Mean)),
    Op::host("SparseSegmentSqrtNGrad", |call| gradient(call, Combiner::SqrtN)),
    Op::host("SparseSegmentSumGradV2", |call| gradient(call, Combiner::Sum)),
    Op::host("SparseSegmentMeanGradV2", |call| gradient(call, Combiner::Mean)),
    Op::host("SparseSegmentSqrtNGradV2", |call| gradient(call, Combiner::SqrtN)),
];

#[derive(Clone, Copy, PartialEq)]
enum Combiner {
    Sum,
    Mean,
    SqrtN,
}

impl Combiner {
    /// Divides each row by what its segment's number of members calls for.
    fn scale<'t>(self, rows: Val<'t>, segments: Val<'t>) -> Val<'t> {
        let (ones, zeros) = (rows.like(1).broadcast_to(&segments.shape()), rows.like(0).broadcast_to(&[rows.dim(0)]));
        let counts = || zeros.scatter(Some(Binary::Add), segments, ones).maximum(1).along(0, rows.rank());
        match self {
            Combiner::Sum => rows,
            Combiner::Mean => rows / counts(),
            Combiner::SqrtN => rows / counts().sqrt(),
        }
    }
}

/// Each member's row and segment.
fn members(call: &Call<'_>) -> Result<[Vec<i64>; 2]> {
    let (rows, segments) = (&call.inputs[1], &call.inputs[2]);
    require!(call.inputs[0].rank() > 0, "a scalar has no rows");
    require!(
        rows.dims::<1>()? == segments.dims()?,
        "there are {} indices for {} segment ids",
        rows.len(),
        segments.len()
    );
    Ok([rows.ints()?, segments.ints()?])
}

fn check_range(what: &str, numbers: &[i64], len: usize) -> Result<()> {
    let outside = numbers.iter().find(|&&number| number as usize >= len);
    outside.map_or(Ok(()), |number| Err(error!("the {what} {number} is not in [0, {len})")))
}

/// `len` rows of sums, to which row `from[i]` of the table is added at `to[i]`.
fn sum_rows<'t>(table: Val<'t>, from: Val<'t>, to: Val<'t>, len: usize) -> Val<'t> {
    let (terms, mut shape) = (table.gather(0, from).widened(), table.shape());
    shape[0] = len.into();
    terms.like(0).broadcast_to(&shape).scatter(Some(Binary::Add), to, terms)
}

fn combine(call: &mut Call<'_>, combiner: Combiner) -> Result<Vec<Tensor>> {
    let (table, [rows, segments]) = (&call.inputs[0], members(call)?);
    require!(segments.is_sorted(), "the segment ids {} are not in order", call.inputs[2].summary(16));
    let needed = segments.last().map_or(0, |&last| last.saturating_add(1).max(0) as usize);
    let len = call.inputs.get(3).map_or(Ok(needed), length)?;
    check_range("segment id", &segments, len)?;
    check_range("index", &rows, table.shape()[0])?;
    if table.dtype() != DType::F32 {
        let combined = call.compute([table, &call.inputs[1], &call.inputs[2]], |[table, rows, segments]| {
            Ok(combiner.scale(sum_rows(table, rows, segments, len), segments).cast(table.dtype()))
        })?;
        return Ok([combined].into());
    }
    // Models use float32, which is worth summing without a copy of the rows.
    let mut combined = Tensor::zeros(DType::F32, &[&[len], &table.shape()[1..]].concat())?;
    let (width, table, sums, mut first) =
        (row_len(table.shape()), table.values::<f32>()?, combined.values_mut::<f32>()?, 0);
    for segment in segments.chunk_by(i64::eq) {
        let (sum, count) = (&mut sums[segment[0] as usize * width..][..width], segment.len() as f32);
        indexed::sum_rows(call.machine, sum, table, &rows[first..][..segment.len()]);
        first += segment.len();
        if combiner != Combiner::Sum {
            let divisor = if combiner == Combiner::Mean { count } else { count.sqrt() };
            sum.iter_mut().for_each(|sum| *sum /= divisor);
        }
    }
    Ok([combined].into())
}

/// The second version gives only the rows that were used, and their indices.
fn gradient(call: &mut Call<'_>, combiner: Combiner) -> Result<Vec<Tensor>> {
    let ([dy, indices, segment_ids, len], [mut rows, segments]) = (call.inputs()?, members(call)?);
    let (mut len, mut used) = (length(len)?, None);
    check_range("segment id", &segments, dy.shape()[0])?;
    check_range("index", &rows, len)?;
    if call.definition().output_arg.len() > 1 {
        let mut distinct = rows.clone();
        distinct.sort_unstable();
        distinct.dedup();
        rows.iter_mut().for_each(|row| *row = distinct.partition_point(|other| other < row) as i64);
        (len, used) = (distinct.len(), Some(Tensor::from_ints(indices.dtype(), &[distinct.len()], &distinct)?));
    }
    let dx = call.compute([dy, &Tensor::vector(rows), segment_ids], |[dy, rows, segments]| {
        Ok(sum_rows(combiner.scale(dy.widened(), segments), segments, rows, len).cast(dy.dtype()))
    })?;
    Ok([dx].into_iter().chain(used).collect())
}
