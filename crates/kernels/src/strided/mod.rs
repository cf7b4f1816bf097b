//! Moving elements along strides: slices, broadcasts, transposes, and their inverses. Only the width matters.

mod layout;

use layout::Block;
pub use layout::{Axis, Layout, dense_strides};
use smallvec::SmallVec;

use crate::machine::Disjoint;
use crate::simd::{shuffle, specialised};
use crate::{Isa, Machine};

/// Evaluates `$body` with `$T` as a type of `$width` bytes, which needs no more alignment than any dtype that wide.
macro_rules! by_width {
    ($width:expr, $T:ident => $body:expr) => {
        match $width {
            1 => {
                type $T = u8;
                $body
            }
            2 => {
                type $T = u16;
                $body
            }
            4 => {
                type $T = u32;
                $body
            }
            8 => {
                type $T = [u32; 2];
                $body
            }
            16 => {
                type $T = [u64; 2];
                $body
            }
            other => unreachable!("no element is {other} bytes wide"),
        }
    };
}

impl Block {
    /// # Safety
    /// The block lies within both arrays, which do not overlap.
    #[inline]
    unsafe fn read(&self, isa: Isa, width: usize, out: *mut u8, base: *const u8) {
        let four_bytes =
            specialised!(isa, fn<V>(block: &Block, out: *mut u32, base: *const u32) { block.read_as(out, base) });
        // SAFETY: passed on.
        unsafe {
            match width {
                4 => four_bytes(self, out.cast(), base.cast()),
                _ => by_width!(width, T => self.read_as::<T>(out.cast(), base.cast())),
            }
        }
    }

    /// Short rows get their length as a constant, which lets the compiler vectorise across rows.
    #[inline(always)]
    unsafe fn read_as<T: Copy>(&self, out: *mut T, base: *const T) {
        // SAFETY: as for `read`.
        unsafe {
            let (out, from) = (out.add(self.dense), base.add(self.strided));
            match (self.len, self.row_stride, self.stride) {
                (2, 1, 0) => copy_rows(out, from, self.rows, 1, 2, 0),
                (3, 1, 0) => copy_rows(out, from, self.rows, 1, 3, 0),
                (4, 1, 0) => copy_rows(out, from, self.rows, 1, 4, 0),
                (2, row_stride, 1) => copy_rows(out, from, self.rows, row_stride, 2, 1),
                (3, row_stride, 1) => copy_rows(out, from, self.rows, row_stride, 3, 1),
                (4, row_stride, 1) => copy_rows(out, from, self.rows, row_stride, 4, 1),
                (len, row_stride, 0) => copy_rows(out, from, self.rows, row_stride, len, 0),
                (len, row_stride, 1) => copy_rows(out, from, self.rows, row_stride, len, 1),
                (len, row_stride, stride) => copy_rows(out, from, self.rows, row_stride, len, stride),
            }
        }
    }
}

#[inline(always)]
unsafe fn copy_rows<T: Copy>(out: *mut T, from: *const T, rows: usize, row_stride: isize, len: usize, stride: isize) {
    for row in 0..rows {
        // SAFETY: as for `Block::read`.
        unsafe {
            let (out, from) =
                (std::slice::from_raw_parts_mut(out.add(row * len), len), from.offset(row as isize * row_stride));
            match stride {
                0 => out.fill(*from),
                1 => out.copy_from_slice(std::slice::from_raw_parts(from, len)),
                _ => out.iter_mut().zip(0..).for_each(|(out, at)| *out = *from.offset(at * stride)),
            }
        }
    }
}

/// Repeats each of `rows` elements `len` times.
///
/// # Safety
/// Both pointers are valid for that, and do not overlap.
pub(crate) unsafe fn spread(isa: Isa, width: usize, out: *mut u8, source: *const u8, rows: usize, len: usize) {
    // SAFETY: passed on.
    unsafe { Block { dense: 0, strided: 0, rows, row_stride: 1, len, stride: 0 }.read(isa, width, out, source) }
}

/// Fills `out` with the elements of `source` that `layout` visits.
pub fn gather(machine: &Machine, width: usize, out: &mut [u8], source: &[u8], layout: &Layout) {
    layout.check(source.len() / width);
    assert_eq!(out.len(), layout.len() * width);
    let inner = layout.axes[layout.axes.len() - 1];
    match layout.axes.iter().position(|axis| axis.stride == 1) {
        Some(across) if inner.stride.unsigned_abs() > 1 && inner.size >= 4 => {
            by_width!(width, T => transpose::<T>(machine, bytemuck::cast_slice_mut(out), bytemuck::cast_slice(source), layout, across));
        }
        _ => machine.fill(out, width, 1, |range, out| {
            // SAFETY: checked above.
            unsafe { layout.read(machine.isa(), width, out.as_mut_ptr(), source.as_ptr(), range.start, range.len()) }
        }),
    }
}

/// A gather whose source is adjacent along the axis `across` and not along the last. Square tiles use every cache line
/// that they touch on both sides.
fn transpose<T: Copy + Send + Sync>(machine: &Machine, out: &mut [T], source: &[T], layout: &Layout, across: usize) {
    const TILE: usize = 16;
    let sizes: SmallVec<[usize; 4]> = layout.axes.iter().map(|axis| axis.size).collect();
    let (rows, columns) = (sizes[across], layout.axes[sizes.len() - 1]);
    let row_stride = sizes[across + 1..].iter().product::<usize>();
    let (bands, between) = (rows.div_ceil(TILE), row_stride / columns.size);
    let square = specialised!(machine.isa(), fn<V>(to: *mut f32, to_pitch: usize, from: *const f32, from_pitch: isize) {
        for (row, column) in (0..TILE * TILE / V::LANES).step_by(V::LANES).map(|at| (at % TILE, at / TILE * V::LANES)) {
            let corner = from.add(row).offset(column as isize * from_pitch);
            shuffle::transpose::<V>(to.add(row * to_pitch + column), to_pitch, corner, from_pitch);
        }
    });
    let (count, out) = (out.len() / rows / columns.size * bands, Disjoint::new(out));
    machine.split(count, 2 * TILE * columns.size, |items| {
        for item in items {
            let (outer, band, middle) = (item / between / bands, item / between % bands, item % between);
            let position = (outer * rows + band * TILE) * row_stride + middle * columns.size;
            let (height, from) = (TILE.min(rows - band * TILE), source.as_ptr().wrapping_add(layout.locate(position)));
            for first in (0..columns.size).step_by(TILE) {
                if size_of::<T>() == 4 && height == TILE && first + TILE <= columns.size {
                    let from = from.wrapping_offset(first as isize * columns.stride);
                    // SAFETY: the layout was checked, and each item writes rows of its own.
                    unsafe { square(out.at(position + first).cast(), row_stride, from.cast(), columns.stride) };
                    continue;
                }
                for row in 0..height {
                    // SAFETY: the layout was checked, and each item writes rows of its own.
                    unsafe {
                        let (to, from) =
                            (out.at(position + row * row_stride + first), from.offset(first as isize * columns.stride));
                        copy_rows(to, from.add(row), 1, 0, TILE.min(columns.size - first), columns.stride);
                    }
                }
            }
        }
    });
}

/// Writes `source` to the elements of `out` that `layout` visits, which must all differ.
pub fn scatter(machine: &Machine, width: usize, out: &mut [u8], source: &[u8], layout: &Layout) {
    layout.check(out.len() / width);
    assert_eq!(source.len(), layout.len() * width);
    by_width!(width, T => {
        let (out, source) = (Disjoint::new(bytemuck::cast_slice_mut::<u8, T>(out)), bytemuck::cast_slice::<u8, T>(source));
        machine.split(source.len(), 1, |range| {
            for block in layout.blocks(range.start, range.len()) {
                let runs = source[range.start + block.dense..].chunks(block.len).take(block.rows);
                for (run, row) in runs.zip(0..) {
                    let to = out.at(block.strided).wrapping_offset(row * block.row_stride);
                    // SAFETY: checked above, and no two positions share an element.
                    unsafe {
                        match block.stride {
                            1 => to.copy_from_nonoverlapping(run.as_ptr(), run.len()),
                            stride => run.iter().zip(0..).for_each(|(&value, at)| *to.offset(at * stride) = value),
                        }
                    }
                }
            }
        });
    });
}

/// Joins parts side by side. Each of them, like `out`, has so many rows.
pub fn concat(machine: &Machine, width: usize, out: &mut [u8], parts: &[&[u8]], rows: usize) {
    /// Every part writes to a block of rows while it is in the first-level cache.
    const BLOCK_BYTES: usize = 16 << 10;
    assert_eq!(out.len(), parts.iter().map(|part| part.len()).sum());
    by_width!(width, T => {
        let (pitch, out) = (out.len() / width / rows, bytemuck::cast_slice_mut::<u8, T>(out));
        let block = BLOCK_BYTES.div_ceil(pitch * width);
        machine.fill(out, pitch, pitch, |range, out| {
            for (first, out) in range.step_by(block).zip(out.chunks_mut(block * pitch)) {
                let mut column = 0;
                for part in parts.iter().filter(|part| !part.is_empty()).map(|part| bytemuck::cast_slice::<u8, T>(part)) {
                    let (len, lines) = (part.len() / rows, out.chunks_exact_mut(pitch));
                    let runs = part[first * len..].chunks_exact(len);
                    match len {
                        1 => lines.zip(&part[first..]).for_each(|(line, &value)| line[column] = value),
                        _ => lines.zip(runs).for_each(|(line, run)| line[column..][..len].copy_from_slice(run)),
                    }
                    column += len;
                }
            }
        });
    });
}

/// Fills `out` with one element.
pub fn fill(machine: &Machine, out: &mut [u8], element: &[u8]) {
    gather(machine, element.len(), out, element, &Layout::broadcast(&[], &[out.len() / element.len()]));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::machines;

    fn walks() -> Vec<(usize, Vec<usize>, Vec<isize>)> {
        let mut walks = vec![(0, vec![], vec![]), (5, vec![3, 0], vec![1, 1]), (0, vec![300, 301], vec![1, 300])];
        for n in [1, 2, 3, 4, 5, 15, 16, 17, 33] {
            let s = n as isize;
            walks.extend([
                (0, vec![n, 37], vec![1, s]),
                (0, vec![2, 19, 3, n], vec![57 * s, 1, 19, 57]),
                (7, vec![41, n], vec![s + 2, 1]),
                (3 * n, vec![5, n], vec![100, -2]),
            ]);
        }
        walks
    }

    fn visited(offset: usize, sizes: &[usize], strides: &[isize]) -> Vec<usize> {
        let step = |found: Vec<usize>, (&size, &stride): (&usize, &isize)| {
            found.iter().flat_map(|&at| (0..size as isize).map(move |i| (at as isize + i * stride) as usize)).collect()
        };
        sizes.iter().zip(strides).fold(vec![offset], step)
    }

    #[test]
    fn gathers_what_a_scalar_walk_visits() {
        let source: Vec<u64> = (0..200_000u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
        let source: &[u8] = bytemuck::cast_slice(&source);
        let broadcasts = [1, 2, 3, 4, 9]
            .into_iter()
            .flat_map(|n| [(0, vec![7, 50, n], vec![0, 1, 0]), (1, vec![50, n], vec![0, 1])]);
        for (offset, sizes, strides) in walks().into_iter().chain(broadcasts) {
            for (machine, width) in machines().iter().flat_map(|machine| [1, 2, 4, 8, 16].map(|width| (machine, width)))
            {
                let expected: Vec<u8> = visited(offset, &sizes, &strides)
                    .iter()
                    .flat_map(|at| &source[at * width..][..width])
                    .copied()
                    .collect();
                let mut out = thalweg_tensor::AlignedBytes::zeroed(expected.len()).unwrap();
                gather(machine, width, &mut out, source, &Layout::new(offset, &sizes, &strides));
                assert!(*out == expected, "{sizes:?} by {strides:?}, width {width}");
            }
        }
    }

    #[test]
    fn scatters_where_a_scalar_walk_visits() {
        for (offset, sizes, strides) in walks() {
            let places = visited(offset, &sizes, &strides);
            let source: Vec<u32> = (1..=places.len() as u32).collect();
            let mut expected = vec![0; 100_000];
            places.iter().zip(&source).for_each(|(&at, &value)| expected[at] = value);
            for machine in machines() {
                let mut out = vec![0u32; expected.len()];
                let layout = Layout::new(offset, &sizes, &strides);
                scatter(machine, 4, bytemuck::cast_slice_mut(&mut out), bytemuck::cast_slice(&source), &layout);
                assert!(out == expected, "{sizes:?} by {strides:?}");
            }
        }
    }
}
