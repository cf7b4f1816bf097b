//! Reductions and scans along one axis of an array seen as `[outer, len, inner]`.
//!
//! The dtype is one that arithmetic is carried out in.

use thalweg_tensor::{DType, Result};

use crate::lanes::{self, Kernel, Reduction};
use crate::machine::Disjoint;
use crate::scratch::Scratch;
use crate::{Machine, strided};

/// The most columns that one task accumulates, so that they stay in the first-level cache.
const STRIP: usize = 256;
/// Rows are summed this many at a time, and then those sums, which keeps rounding errors small.
const BLOCK_ROWS: usize = 512;
const MAX_PARTS: usize = 16;
const MIN_PART_ROWS: usize = 12;
const MIN_PART_ELEMENTS: usize = 16 << 10;

/// `[outer, len, inner]` for one axis of a shape.
pub fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

pub fn reduce(
    machine: &Machine,
    op: Reduction,
    dtype: DType,
    out: &mut [u8],
    source: &[u8],
    extents: [usize; 3],
) -> Result<()> {
    let ([outer, len, inner], width) = (extents, dtype.width());
    assert_eq!((out.len(), source.len()), (outer * inner * width, outer * len * inner * width));
    if len == 0 {
        strided::fill(machine, out, op.identity(dtype)?.bytes());
    } else if inner == 1 {
        let fold = lanes::fold(machine.isa(), op, dtype)?;
        // SAFETY: the lengths were asserted.
        machine.fill(out, width, len, |rows, out| unsafe {
            fold(out.as_mut_ptr(), &source[rows.start * len * width], rows.len(), len)
        });
    } else {
        let combine = Combine { kernel: lanes::binary(machine.isa(), op.combiner(), dtype)?, width };
        // A few slabs are cut across, so that each thread reads the rows that it has just written.
        let parts = (MAX_PARTS / outer.max(1)).min(len / MIN_PART_ROWS).min(len * inner / MIN_PART_ELEMENTS);
        if let Some(parts) = parts.checked_ilog2().filter(|&log| log > 0).map(|log| 1 << log) {
            let mut scratch = Scratch::new(parts * out.len())?;
            let partial = scratch.values(parts * out.len());
            combine.columns(machine, op, partial, source, extents, parts);
            combine.columns(machine, op, out, partial, [outer, parts, inner], 1);
        } else {
            combine.columns(machine, op, out, source, extents, 1);
        }
    }
    Ok(())
}

/// Each element becomes the reduction of itself and those before it.
pub fn scan(
    machine: &Machine,
    op: Reduction,
    dtype: DType,
    out: &mut [u8],
    source: &[u8],
    extents: [usize; 3],
) -> Result<()> {
    let [_, len, inner] = extents;
    let combine = Combine { kernel: lanes::binary(machine.isa(), op.combiner(), dtype)?, width: dtype.width() };
    let pitch = inner * dtype.width();
    out.copy_from_slice(source);
    machine.fill(out, len * pitch, len * inner, |_, out| {
        for slab in out.chunks_mut(len * pitch) {
            for row in 1..len {
                let (before, after) = slab.split_at_mut(row * pitch);
                combine.absorb(&mut after[..pitch], &before[(row - 1) * pitch..]);
            }
        }
    });
    Ok(())
}

/// A binary kernel, applied in place.
pub(crate) struct Combine {
    pub(crate) kernel: Kernel,
    pub(crate) width: usize,
}

impl Combine {
    /// `total = op(total, row)`.
    pub(crate) fn absorb(&self, total: &mut [u8], row: &[u8]) {
        assert_eq!(total.len(), row.len());
        let (count, total) = (row.len() / self.width, total.as_mut_ptr());
        // SAFETY: both hold `count` elements, and a kernel's output may be one of its sources.
        unsafe { (self.kernel)(total, &[total, row.as_ptr(), total], count) }
    }

    /// Cuts the rows of each slab into parts, and reduces each part to a row of `out`.
    fn columns(
        &self,
        machine: &Machine,
        op: Reduction,
        out: &mut [u8],
        source: &[u8],
        [outer, len, inner]: [usize; 3],
        parts: usize,
    ) {
        let (width, strips, out) = (self.width, inner.div_ceil(STRIP), Disjoint::new(out));
        machine.split(outer * parts * strips, len / parts * inner.min(STRIP), |items| {
            let mut scratch = Scratch::for_task(2 * STRIP * width);
            let (total, partial) = scratch.values::<u8>(2 * STRIP * width).split_at_mut(STRIP * width);
            for (part, first) in items.map(|item| (item / strips, item % strips * STRIP)) {
                let (pitch, bytes) = (inner * width, STRIP.min(inner - first) * width);
                let rows = part * len / parts..(part + 1) * len / parts;
                let (source, start) = (&source[rows.start * pitch..rows.end * pitch], part * pitch + first * width);
                // SAFETY: each item has its own strip of the output.
                let out = unsafe { out.slice(start..start + bytes) };
                // Several short rows side by side make one that fills the vectors.
                let abreast = (STRIP / inner).clamp(1, rows.len());
                let (whole, rest) = source.split_at(rows.len() / abreast * abreast * pitch);
                let (total, partial) = (&mut total[..abreast * bytes], &mut partial[..abreast * bytes]);
                for (index, block) in whole.chunks(BLOCK_ROWS * abreast * pitch).enumerate() {
                    let rows = block.chunks(abreast * pitch).map(|row| &row[first * width..][..abreast * bytes]);
                    self.all(if index == 0 { total } else { partial }, rows);
                    if index > 0 {
                        self.absorb(total, partial);
                    }
                }
                let rows = total.chunks(bytes).chain(rest.chunks(pitch));
                if op == Reduction::Sum {
                    // As in TensorFlow a sum starts from zero, and so is never `-0`.
                    out.fill(0);
                    rows.for_each(|row| self.absorb(out, row));
                } else {
                    self.all(out, rows);
                }
            }
        });
    }

    fn all<'a>(&self, total: &mut [u8], mut rows: impl Iterator<Item = &'a [u8]>) {
        if let Some(first) = rows.next() {
            total.copy_from_slice(first);
        }
        rows.for_each(|row| self.absorb(total, row));
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::{cast_slice, cast_slice_mut};

    use super::*;
    use crate::testing::{check_everywhere, noise};

    fn extents() -> impl Iterator<Item = [usize; 3]> {
        let rows =
            [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 4095, 4096, 4097].map(|len| [11, len, 1]);
        let columns = [2, 3, 85, 128, 129, 255, 256, 257]
            .into_iter()
            .flat_map(|inner| [1, 2, 86, 513].map(|len| [2, len, inner]));
        rows.into_iter().chain(columns).chain([[1, 70_000, 2], [3, 101, 700], [0, 3, 2], [0, 300, 300]])
    }

    fn scalar(op: Reduction, values: impl Iterator<Item = f32>) -> f32 {
        let spoil = |a: f64, b: f64, best: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { best };
        let values = values.map(f64::from);
        (match op {
            Reduction::Sum => values.sum(),
            Reduction::Prod => values.product(),
            Reduction::Max => values.fold(f64::NEG_INFINITY, |a, b| spoil(a, b, a.max(b))),
            Reduction::Min => values.fold(f64::INFINITY, |a, b| spoil(a, b, a.min(b))),
        }) as f32
    }

    #[test]
    fn reduces_as_a_scalar_loop_does() {
        for (extents @ [outer, len, inner], &op) in extents().flat_map(|e| Reduction::ALL.iter().map(move |op| (e, op)))
        {
            let mut source = noise(outer * len * inner, 1);
            source.iter_mut().skip(len / 2).take(1).for_each(|x| *x = f32::NAN);
            let column =
                |at: usize| scalar(op, (0..len).map(|row| source[(at / inner * len + row) * inner + at % inner]));
            let expected: Vec<_> = (0..outer * inner).map(column).collect();
            check_everywhere((op, extents), &expected, 2e-5, |machine, out| {
                reduce(machine, op, DType::F32, cast_slice_mut(out), cast_slice(&source), extents).unwrap();
            });
        }
    }

    #[test]
    fn a_sum_is_never_minus_zero() {
        for extents @ [outer, len, inner] in extents() {
            let (source, mut out) = (vec![-0.0f32; outer * len * inner], vec![1u32; outer * inner]);
            reduce(
                &Machine::new(1),
                Reduction::Sum,
                DType::F32,
                cast_slice_mut(&mut out),
                cast_slice(&source),
                extents,
            )
            .unwrap();
            assert!(out.iter().all(|&bits| bits == 0), "{extents:?}");
        }
    }

    #[test]
    fn scans_as_a_scalar_loop_does() {
        for extents @ [outer, len, inner] in extents().filter(|[_, len, _]| *len < 100) {
            let source = noise(outer * len * inner, 2);
            let prefix =
                |at: usize| scalar(Reduction::Sum, (0..=at / inner % len).map(|back| source[at - back * inner]));
            let expected: Vec<_> = (0..source.len()).map(prefix).collect();
            check_everywhere(extents, &expected, 1e-5, |machine, out| {
                scan(machine, Reduction::Sum, DType::F32, cast_slice_mut(out), cast_slice(&source), extents).unwrap();
            });
        }
    }
}
