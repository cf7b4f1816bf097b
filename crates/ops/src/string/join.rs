use std::iter::repeat_n;

use thalweg_tensor::element_count;

use super::Packer;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("StringJoin", join),
    Op::host("ReduceJoin", reduce_join),
    Op::host("UnsortedSegmentJoin", segment_join),
    Op::host("StringNGrams", ngrams),
];

/// Far wider than any real n-gram. Padding alone makes as many n-grams as this, each as long.
const MAX_NGRAM_WIDTH: usize = 1 << 12;

/// Joins corresponding elements. Only scalars broadcast.
fn join(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let separator: Text = call.attr("separator")?;
    let mut shapes = call.inputs.iter().map(Tensor::shape).filter(|shape| !shape.is_empty());
    let shape = shapes.next().unwrap_or_default();
    if let Some(other) = shapes.find(|&other| other != shape) {
        bail!("the inputs have the shapes {shape:?} and {other:?}, and only a scalar may differ");
    }
    let columns = call.inputs.iter().map(Tensor::values).collect::<Result<Vec<&[Text]>>>()?;
    let mut joined = Packer::default();
    for index in 0..element_count(shape)? {
        joined.push_joined(columns.iter().map(|column| &column[index.min(column.len() - 1)]), &separator);
    }
    Ok([joined.into_tensor(shape)?].into())
}

/// The axis that is listed first varies fastest.
fn reduce_join(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [strings, listed] = call.inputs()?;
    let (rank, separator, keep_dims) = (strings.rank(), call.attr::<Text>("separator")?, call.attr("keep_dims")?);
    let mut axes = Vec::new();
    for axis in listed.ints()?.into_iter().rev() {
        require!((-(rank as i64)..rank as i64).contains(&axis), "a tensor of rank {rank} has no axis {axis}");
        let axis = axis.rem_euclid(rank as i64) as usize;
        require!(!axes.contains(&axis), "the axis {axis} is listed twice");
        axes.push(axis);
    }
    let order: Vec<_> = (0..rank).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
    let size =
        |(axis, &size): (usize, &usize)| if axes.contains(&axis) { bool::then_some(keep_dims, 1) } else { Some(size) };
    let shape: Vec<_> = strings.shape().iter().enumerate().filter_map(size).collect();
    if strings.is_empty() {
        return Ok([Tensor::zeros(DType::String, &shape)?].into());
    }
    let (rows, mut joined) = (call.compute([strings], |[strings]| Ok(strings.transpose(&order)))?, Packer::default());
    for row in rows.values::<Text>()?.chunks(strings.len() / element_count(&shape)?) {
        joined.push_joined(row, &separator);
    }
    Ok([joined.into_tensor(&shape)?].into())
}

/// No separator follows a result that is still empty, so empty strings at a segment's start leave no trace.
fn segment_join(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [strings, ids, count] = call.inputs()?;
    let (separator, [], count) = (call.attr::<Text>("separator")?, count.dims()?, count.int()?);
    let count = usize::try_from(count).map_err(|_| error!("the number of segments cannot be {count}"))?;
    let inner = strings.shape().strip_prefix(ids.shape());
    let inner = inner.ok_or_else(|| error!("the shape {:?} does not start with {:?}", strings.shape(), ids.shape()))?;
    let (shape, width) = ([&[count], inner].concat(), element_count(inner)?);
    let mut parts = vec![Vec::new(); Tensor::zeros(DType::String, &shape)?.len()];
    for (row, id) in ids.ints()?.into_iter().enumerate() {
        require!((0..count as i64).contains(&id), "the segment id {id} is not in [0, {count})");
        let texts = &strings.values::<Text>()?[row * width..][..width];
        parts[id as usize * width..].iter_mut().zip(texts).for_each(|(parts, text)| parts.push(text));
    }
    let mut joined = Packer::default();
    for parts in parts {
        joined.push_joined(parts.into_iter().skip_while(|text| text.is_empty()), &separator);
    }
    Ok([joined.into_tensor(&shape)?].into())
}

/// For each row of a ragged tensor and each width, the windows over the row once it is padded at both ends.
fn ngrams(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [data, splits] = call.inputs()?;
    let (widths, pad_width) = (call.attr::<Vec<usize>>("ngram_widths")?, call.attr::<i64>("pad_width")?);
    let [separator, left, right] = ["separator", "left_pad", "right_pad"].map(|name| call.attr::<Text>(name));
    let (separator, left, right, keeps_short) = (separator?, left?, right?, call.attr("preserve_short_sequences")?);
    let is_valid =
        widths.iter().all(|width| (1..=MAX_NGRAM_WIDTH).contains(width)) && pad_width <= MAX_NGRAM_WIDTH as i64;
    require!(is_valid, "widths must be from 1 to {MAX_NGRAM_WIDTH}, not {widths:?} with a padding of {pad_width}");
    let (tokens, bounds) = (data.values::<Text>()?, splits.ints()?);
    let covers =
        bounds.is_empty() || bounds[0] == 0 && bounds.is_sorted() && bounds.last() == Some(&(tokens.len() as i64));
    require!(covers, "the splits must rise from 0 to {}, the number of tokens", tokens.len());

    let (mut grams, mut ends) = (Packer::default(), vec![0; bounds.len()]);
    for (row, bounds) in bounds.windows(2).enumerate().filter(|_| !tokens.is_empty()) {
        let tokens = &tokens[bounds[0] as usize..bounds[1] as usize];
        let padded = |pad| repeat_n(&left, pad).chain(tokens).chain(repeat_n(&right, pad));
        for &width in &widths {
            grams.push_windows(padded((pad_width as usize).min(width - 1)), width, &separator);
        }
        if keeps_short && !tokens.is_empty() && grams.len() as i64 == ends[row] {
            require!(pad_width >= 0, "preserve_short_sequences needs a pad_width of 0 or more");
            grams.push_joined(padded(pad_width as usize), &separator);
        }
        ends[row + 1] = grams.len() as i64;
    }
    let shape = [grams.len()];
    Ok([grams.into_tensor(&shape)?, Tensor::from_ints(splits.dtype(), splits.shape(), &ends)?].into())
}
