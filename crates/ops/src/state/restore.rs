use std::ops::Range;

use thalweg_formats::checkpoint::{Checkpoint, Region};

use crate::prelude::*;

pub(super) const OPS: &[Op] =
    &[Op::host("Restore", restore_one), Op::host("RestoreSlice", restore_one), Op::host("RestoreV2", restore)];

fn restore(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [prefix, names, slices] = call.inputs()?;
    let (names, slices) = (names.values::<Text>()?, slices.values::<Text>()?);
    let dtypes: Vec<DType> = call.attr("dtypes")?;
    let agree = names.len() == dtypes.len() && slices.len() == dtypes.len();
    require!(agree, "there are {} names and {} slices for {} dtypes", names.len(), slices.len(), dtypes.len());
    let checkpoint = Checkpoint::open(Call::path(prefix.item()?)?, call.files())?;
    names.iter().zip(slices).zip(dtypes).map(|((name, slice), dtype)| read(&checkpoint, name, slice, dtype)).collect()
}

fn restore_one(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let checkpoint = Checkpoint::open(Call::path(call.inputs[0].item()?)?, call.files())?;
    let slice = call.inputs.get(2).map(Tensor::item::<Text>).transpose()?.map_or(&[][..], |slice| slice);
    Ok(vec![read(&checkpoint, call.inputs[1].item::<Text>()?, slice, call.attr("dt")?)?])
}

fn read(checkpoint: &Checkpoint<'_>, name: &[u8], slice: &[u8], dtype: DType) -> Result<Tensor> {
    let tensor = if slice.is_empty() {
        checkpoint.read(name)?
    } else {
        let text = String::from_utf8_lossy(slice);
        let (shape, region) = parse_slice(&text).ok_or_else(|| error!("{text:?} is not a shape and a slice of it"))?;
        checkpoint.read_region(name, &shape, &region)?
    };
    let name = String::from_utf8_lossy(name);
    require!(tensor.dtype() == dtype, "{name:?} is stored as {}, not {dtype}", tensor.dtype());
    Ok(tensor)
}

/// `"10 20 2,3:-"` is three rows, from row 2, of a 10 by 20 matrix.
pub(super) fn parse_slice(text: &str) -> Option<(Vec<usize>, Region)> {
    let (sizes, extents) = text.rsplit_once(' ')?;
    let shape: Vec<usize> = sizes.split(' ').map(|size| size.parse().ok()).collect::<Option<_>>()?;
    let range = |(extent, &size): (&str, &usize)| -> Option<Range<usize>> {
        let Some((start, len)) = extent.split_once(',') else { return (extent == "-").then_some(0..size) };
        let start: usize = start.parse().ok()?;
        Some(start..start.checked_add(len.parse().ok()?)?).filter(|range| range.end <= size)
    };
    let region = extents.split(':').zip(&shape).map(range).collect::<Option<_>>()?;
    (extents.split(':').count() == shape.len()).then_some((shape, region))
}

#[cfg(test)]
mod tests {
    use super::parse_slice;

    #[test]
    fn parses_slices_that_lie_within_their_shape() {
        assert_eq!(parse_slice("10 20 2,3:-"), Some((vec![10, 20], vec![2..5, 0..20])));
        assert_eq!(["10 20 8,3:-", "10 20 -", "10 -:-", "2,3"].map(parse_slice), [None, None, None, None]);
    }
}
