//! One feature across a batch of examples, as a dense, sparse or ragged tensor.

use thalweg_formats::proto::Feature;
use thalweg_formats::proto::feature::Kind;
use thalweg_graph::PartialShape;
use thalweg_tensor::{Element, element_count};

use crate::prelude::*;

/// A feature of one example, or of one step of a sequence, if it is there.
pub(super) type Cell<'a> = Option<&'a Kind>;

pub(super) fn cell(feature: &Feature) -> Cell<'_> {
    feature.kind.as_ref()
}

pub(super) fn count(cell: Cell<'_>) -> usize {
    match cell {
        Some(Kind::BytesList(list)) => list.value.len(),
        Some(Kind::FloatList(list)) => list.value.len(),
        Some(Kind::Int64List(list)) => list.value.len(),
        None => 0,
    }
}

/// How many elements a cell takes up, and what fills those that it lacks.
type Padding<'a> = Option<(usize, &'a Tensor)>;

/// The values of all cells, end to end.
pub(super) fn values(cells: &[Cell<'_>], dtype: DType, padding: Padding<'_>) -> Result<Tensor> {
    fn collect<Listed: Clone + Into<T>, T: Element>(
        cells: &[Cell<'_>],
        padding: Padding<'_>,
        list: fn(&Kind) -> Option<&[Listed]>,
    ) -> Result<Tensor> {
        let mut values = Vec::new();
        let total = padding.map_or(0, |(width, _)| width.saturating_mul(cells.len()));
        allowance::reserve(&mut values, total)?;
        for cell in cells {
            let own = cell.map_or(Some(&[][..]), list).ok_or_else(|| error!("it is not a list of {}", T::DTYPE))?;
            values.extend(own.iter().cloned().map(Listed::into));
            if let Some((width, filler)) = padding {
                values.extend(filler.values::<T>()?.iter().cycle().take(width - own.len()).cloned());
            }
        }
        Ok(Tensor::vector(values))
    }
    match dtype {
        DType::F32 => collect::<_, f32>(cells, padding, |kind| {
            if let Kind::FloatList(list) = kind { Some(&list.value[..]) } else { None }
        }),
        DType::I64 => collect::<_, i64>(cells, padding, |kind| {
            if let Kind::Int64List(list) = kind { Some(&list.value[..]) } else { None }
        }),
        DType::String => collect::<_, Text>(cells, padding, |kind| {
            if let Kind::BytesList(list) = kind { Some(&list.value[..]) } else { None }
        }),
        _ => bail!("a feature is float32, int64 or string, not {dtype}"),
    }
}

/// The cells fill the shape `outer`. If the first size of `shape` is open, each is padded to the longest.
pub(super) fn dense(cells: &[Cell<'_>], outer: &[usize], shape: &PartialShape, default: &Tensor) -> Result<Tensor> {
    let is_open = shape.0.as_ref().is_some_and(|sizes| sizes.first() == Some(&None));
    let inner = PartialShape(shape.0.as_ref().map(|sizes| sizes[is_open.into()..].to_vec())).complete();
    let mut inner = inner.ok_or_else(|| error!("only the first size of its shape {shape} may be open"))?;
    let stride = element_count(&inner)?;
    if is_open {
        require!(default.len() == 1, "its padding must be one element, not of shape {:?}", default.shape());
        if let Some(odd) = cells.iter().map(|&cell| count(cell)).find(|count| !count.is_multiple_of(stride)) {
            bail!("{odd} values do not fit the shape {shape}");
        }
        inner.insert(0, cells.iter().map(|&cell| count(cell)).max().unwrap_or(0) / stride.max(1));
    } else {
        let fits = default.is_empty() || default.shape() == &inner[..];
        require!(fits, "its default has the shape {:?}, not {shape}", default.shape());
        for (index, &cell) in cells.iter().enumerate() {
            require!(cell.is_some() || !default.is_empty(), "it is required, and example {index} lacks it");
            require!(cell.is_none() || count(cell) == stride, "{} values do not fill the shape {shape}", count(cell));
        }
    }
    values(cells, default.dtype(), Some((element_count(&inner)?, default)))?.reshaped(&[outer, &inner].concat())
}

/// Indices, values and shape. The cells fill the shape `outer`, and a last axis counts the values in each.
pub(super) fn sparse(cells: &[Cell<'_>], outer: &[usize], dtype: DType) -> Result<[Tensor; 3]> {
    let (mut indices, mut longest) = (Vec::new(), 0);
    for (position, &cell) in cells.iter().enumerate() {
        let coordinate = |axis: usize| position / outer[axis + 1..].iter().product::<usize>() % outer[axis];
        for index in 0..count(cell) {
            indices.extend((0..outer.len()).map(coordinate).chain([index]).map(|index| index as i64));
        }
        longest = count(cell).max(longest);
    }
    let (values, shape) = (values(cells, dtype, None)?, outer.iter().chain([&longest]).map(|&size| size as i64));
    Ok([Tensor::new(&[values.len(), outer.len() + 1], indices)?, values, Tensor::vector(shape.collect())])
}

/// The row splits of a ragged tensor.
pub(super) fn splits(lengths: impl Iterator<Item = usize>, dtype: DType) -> Result<Tensor> {
    let mut splits = vec![0];
    lengths.for_each(|length| splits.push(splits[splits.len() - 1] + length as i64));
    Tensor::from_ints(dtype, &[splits.len()], &splits)
}
