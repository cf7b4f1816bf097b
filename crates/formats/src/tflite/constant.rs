//! A constant's bytes as a dense tensor: strings, integers of a few bits, sparse formats and scales by the block.

use bytes::Bytes;
use thalweg_tensor::{DType, Result, Tensor, element_count, error, f16, require};

use super::flatbuffer::Table;
use super::shared_bytes;
use crate::proto::TensorProto;
use crate::tensor_proto::shape_proto;

pub(super) struct Stored<'a> {
    pub(super) dtype: DType,
    /// How many bits an element takes, if those are fewer than 8.
    pub(super) bits: Option<usize>,
    pub(super) shape: &'a [usize],
    pub(super) sparsity: Option<Table<'a>>,
}

impl Stored<'_> {
    pub(super) fn decode(&self, mut bytes: Bytes) -> Result<TensorProto> {
        let (dtype, shape, count) = (self.dtype, self.shape, element_count(self.shape)?);
        if dtype == DType::String {
            let string_val = strings(&bytes, count).ok_or_else(|| error!(DataLoss, "its strings are damaged"))?;
            return Ok(TensorProto { string_val, ..proto(dtype, shape, Bytes::new()) });
        }
        require!(dtype.is_plain(), Unimplemented, "Thalweg lacks constants of type {dtype}");
        if let Some(bits) = self.bits {
            bytes = widened(&bytes, bits, dtype == DType::I8).take(count).collect();
        }
        if let Some(sparsity) = self.sparsity {
            bytes = shared_bytes(densified(&bytes, dtype, shape, sparsity)?);
        }
        let (needed, given) = (count.saturating_mul(dtype.width()), bytes.len());
        require!(given >= needed, DataLoss, "{dtype}{shape:?} takes {needed} bytes, not {given}");
        Ok(proto(dtype, shape, bytes.slice(..needed)))
    }
}

pub(super) fn proto(dtype: DType, shape: &[usize], tensor_content: Bytes) -> TensorProto {
    let tensor_shape = shape_proto(shape).into();
    TensorProto { dtype: dtype.code().into(), tensor_shape, tensor_content, ..TensorProto::default() }
}

/// Their count comes first, then where each starts, then where the last ends.
fn strings(bytes: &Bytes, count: usize) -> Option<Vec<Bytes>> {
    let header = bytes.as_chunks().0.get(1..count.checked_add(2)?)?;
    let string = |ends: &[[u8; 4]]| {
        let [start, end] = [ends[0], ends[1]].map(|offset| u32::from_le_bytes(offset) as usize);
        bytes.get(start..end).map(|text| bytes.slice_ref(text))
    };
    header.windows(2).map(string).collect()
}

/// The lowest bits of a byte come first.
fn widened(bytes: &[u8], bits: usize, is_signed: bool) -> impl Iterator<Item = u8> {
    let at_top = bytes.iter().flat_map(move |&byte| (1..=8 / bits).map(move |at| byte << (8 - at * bits)));
    at_top.map(move |top| if is_signed { (top as i8 >> (8 - bits)) as u8 } else { top >> (8 - bits) })
}

/// The axes, and then those within a block, are stored as levels of a tree in some order. A level has every position
/// along its axis, or else lists those that it has below each node of the level above.
fn densified(values: &[u8], dtype: DType, shape: &[usize], sparsity: Table<'_>) -> Result<Tensor> {
    let damaged = || error!(DataLoss, "its sparse format is damaged");
    let (order, blocked, levels) = (sparsity.numbers::<u32>(0)?, sparsity.numbers::<u32>(1)?, sparsity.tables(2)?);
    let mut dense = Tensor::zeros(dtype, shape)?;
    let count = dense.len();
    require!(order.len() == levels.len() && order.len() == shape.len() + blocked.len(), DataLoss, "{}", damaged());
    let mut strides: Vec<usize> = (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect();
    for (block, &axis) in blocked.iter().enumerate() {
        let level = order.iter().position(|&own| own as usize == shape.len() + block).ok_or_else(damaged)?;
        let stride = strides.get_mut(axis as usize).ok_or_else(damaged)?;
        let within = std::mem::replace(stride, stride.saturating_mul(levels[level].number::<u32>(1)? as usize));
        strides.push(within);
    }
    // Where each node of a level starts in the dense tensor.
    let mut starts = vec![0usize];
    for (&axis, level) in order.iter().zip(levels) {
        let stride = *strides.get(axis as usize).ok_or_else(damaged)?;
        let child = |start: usize, position: usize| start.saturating_add(position.saturating_mul(stride));
        starts = if level.number::<u8>(0)? == 0 {
            let size = level.number::<u32>(1)? as usize;
            require!(starts.len().saturating_mul(size) <= count, DataLoss, "{}", damaged());
            starts.iter().flat_map(|&start| (0..size).map(move |position| child(start, position))).collect()
        } else {
            let (ends, positions) = (indices(level, 2)?, indices(level, 4)?);
            let fits = ends.len() > starts.len() && ends.is_sorted() && ends[starts.len()] <= positions.len();
            require!(fits, DataLoss, "{}", damaged());
            let below = starts.iter().zip(ends.windows(2));
            below
                .flat_map(|(&start, ends)| positions[ends[0]..ends[1]].iter().map(move |&at| child(start, at)))
                .collect()
        };
    }
    let (width, elements) = (dtype.width(), dense.bytes_mut());
    let fits = values.len() / width >= starts.len() && starts.iter().all(|&start| start < count);
    require!(fits, DataLoss, "{}", damaged());
    for (start, value) in starts.into_iter().zip(values.chunks_exact(width)) {
        elements[start * width..][..width].copy_from_slice(value);
    }
    Ok(dense)
}

/// A union of vectors of 32, 16 and 8 bits, whose tag is this field.
fn indices(level: Table<'_>, field: usize) -> Result<Vec<usize>> {
    let Some(vector) = level.table(field + 1)? else { return Ok(Vec::new()) };
    Ok(match level.number::<u8>(field)? {
        1 => vector.numbers::<u32>(0)?.into_iter().map(|index| index as usize).collect(),
        2 => vector.numbers::<u16>(0)?.into_iter().map(usize::from).collect(),
        _ => vector.numbers::<u8>(0)?.into_iter().map(usize::from).collect(),
    })
}

/// The floats that `levels` stand for, where each run of `block` has its own `float16` scale.
pub(super) fn scaled_by_block(levels: &TensorProto, scales: &TensorProto, block: usize) -> Result<TensorProto> {
    let (levels, scales) = (crate::tensor_of(levels)?, crate::tensor_of(scales)?);
    let fits = block > 0 && scales.len().checked_mul(block) == Some(levels.len());
    require!(fits, "{} scales do not cover {} elements in blocks of {block}", scales.len(), levels.len());
    let blocks = levels.values::<i8>()?.chunks(block).zip(scales.values::<f16>()?);
    let floats = blocks.flat_map(|(levels, scale)| levels.iter().map(|&level| f32::from(level) * scale.to_f32()));
    Ok(proto(DType::F32, levels.shape(), shared_bytes(Tensor::vector(floats.collect()))))
}
