//! Copying runs of elements of any dtype, for host ops.

use thalweg_tensor::{Element, Handle};

use crate::prelude::*;

/// `len` elements of `source`, and the flat positions that they go from and to.
pub(crate) struct Run<'a> {
    pub(crate) source: &'a Tensor,
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) len: usize,
}

/// Overwrites parts of `target`. The caller vouches that the runs have its dtype and lie inside both tensors.
pub(crate) fn copy<'a>(target: &mut Tensor, runs: impl IntoIterator<Item = Run<'a>>) -> Result<()> {
    fn boxed<'a, T: Element>(target: &Tensor, runs: impl Iterator<Item = Run<'a>>) -> Result<Tensor> {
        let mut values = target.values::<T>()?.to_vec();
        for Run { source, from, to, len } in runs {
            values[to..][..len].clone_from_slice(&source.values()?[from..][..len]);
        }
        Tensor::new(target.shape(), values)?.retyped(target.dtype())
    }
    match target.dtype() {
        DType::String => *target = boxed::<Text>(target, runs.into_iter())?,
        DType::Resource | DType::Variant => *target = boxed::<Handle>(target, runs.into_iter())?,
        dtype => {
            let (width, bytes) = (dtype.width(), target.bytes_mut());
            for Run { source, from, to, len } in runs {
                bytes[to * width..][..len * width].copy_from_slice(&source.bytes()[from * width..][..len * width]);
            }
        }
    }
    Ok(())
}

/// The number of elements in one slice along the first axis.
pub(crate) fn row_len(shape: &[usize]) -> usize {
    shape.iter().skip(1).product()
}

/// Rows of this dtype and shape, stacked. One that is missing is zeros.
pub(crate) fn stack<'a>(
    dtype: DType,
    shape: &[usize],
    rows: impl ExactSizeIterator<Item = Option<&'a Tensor>> + Clone,
) -> Result<Tensor> {
    if let Some(odd) = rows.clone().flatten().find(|row| row.dtype() != dtype || row.shape() != shape) {
        bail!("an element is {}{:?}, but all must be {dtype}{shape:?}", odd.dtype(), odd.shape());
    }
    if let (1, Some(Some(only))) = (rows.len(), rows.clone().next()) {
        return only.reshaped(&[&[1], shape].concat());
    }
    let mut stacked = Tensor::zeros(dtype, &[&[rows.len()], shape].concat())?;
    let len = row_len(stacked.shape());
    copy(
        &mut stacked,
        rows.enumerate().filter_map(|(at, row)| Some(Run { source: row?, from: 0, to: at * len, len })),
    )?;
    Ok(stacked)
}

/// Parts with this dtype and these sizes after the first, joined along the first axis.
pub(crate) fn concat(dtype: DType, inner: &[usize], parts: &[&Tensor]) -> Result<Tensor> {
    if let Some(odd) = parts.iter().find(|part| part.dtype() != dtype || part.shape().get(1..) != Some(inner)) {
        bail!("a part is {}{:?}, but all must be {dtype} with rows of shape {inner:?}", odd.dtype(), odd.shape());
    }
    let rows = parts.iter().fold(0usize, |rows, part| rows.saturating_add(part.shape()[0]));
    let (mut joined, mut end) = (Tensor::zeros(dtype, &[&[rows], inner].concat())?, 0);
    let runs = parts.iter().map(|&source| {
        end += source.len();
        Run { source, from: 0, to: end - source.len(), len: source.len() }
    });
    copy(&mut joined, runs)?;
    Ok(joined)
}

/// Consecutive parts with these numbers of rows, without a copy.
pub(crate) fn split(whole: &Tensor, lengths: &Tensor) -> Result<Vec<Tensor>> {
    lengths.dims::<1>()?;
    let (counts, mut shape, mut start) = (lengths.values::<i64>()?, whole.shape().to_vec(), 0);
    let total = counts.iter().try_fold(0usize, |total, &count| total.checked_add(count.try_into().ok()?));
    let fits = total.is_some() && total.as_ref() == shape.first();
    require!(fits, "a tensor of shape {shape:?} does not split into parts of {} rows", lengths.summary(16));
    let part = |&count: &i64| {
        shape[0] = count as usize;
        whole.window(start, &shape).inspect(|part| start += part.len())
    };
    counts.iter().map(part).collect()
}

/// These slices along the first axis. The caller vouches that they exist.
pub(crate) fn take(source: &Tensor, rows: &[usize]) -> Result<Tensor> {
    let (mut taken, len) =
        (Tensor::zeros(source.dtype(), &[&[rows.len()], &source.shape()[1..]].concat())?, row_len(source.shape()));
    let mut end = 0;
    let runs = rows.chunk_by(|row, next| row + 1 == *next).map(|rows| {
        end += rows.len();
        Run { source, from: rows[0] * len, to: (end - rows.len()) * len, len: rows.len() * len }
    });
    copy(&mut taken, runs)?;
    Ok(taken)
}

/// A tensor that repeats the elements of `pattern`, whose count divides that of the shape.
pub(crate) fn filled(pattern: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let (mut filled, len) = (Tensor::zeros(pattern.dtype(), shape)?, pattern.len());
    let is_zero = match pattern.values::<Text>() {
        Ok(texts) => texts.iter().all(|text| text.is_empty()),
        Err(_) => pattern.dtype().is_plain() && pattern.bytes().iter().all(|&byte| byte == 0),
    };
    let places = (0..if is_zero { 0 } else { filled.len() }).step_by(len.max(1));
    copy(&mut filled, places.map(|to| Run { source: pattern, from: 0, to, len }))?;
    Ok(filled)
}

/// A tensor of `filler`, but for the given elements of `source`: each is its flat position there, and then here.
pub(crate) fn spread(
    source: &Tensor,
    filler: &Tensor,
    shape: &[usize],
    moves: impl IntoIterator<Item = (usize, usize)>,
) -> Result<Tensor> {
    let mut spread = filled(filler, shape)?;
    copy(&mut spread, moves.into_iter().map(|(from, to)| Run { source, from, to, len: 1 }))?;
    Ok(spread)
}
