//! The innermost loops for too few columns to fill a vector: dot products, whose vectors lie along the depth.

use super::tile::Tiles;
use crate::simd::portable::Portable;
use crate::simd::shuffle::totals;
use crate::simd::{Lanewise, Vector};

/// The most columns that one tile takes.
pub(super) const COLUMNS: usize = 4;

impl Tiles<'_> {
    /// The panel holds `COLUMNS` whole columns, one after another. The last stands in for any that are missing.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    pub(super) unsafe fn dot_products<V: Vector, const ROWS: usize, const COLUMNS: usize>(&self) {
        for first in (0..self.offsets.len()).step_by(ROWS) {
            let (mut sums, mut columns) = ([[V::zero(); COLUMNS]; ROWS], [self.panel; COLUMNS]);
            for column in 0..COLUMNS {
                columns[column] = self.panel.wrapping_add(column.min(self.width - 1) * self.depth);
            }
            let rows = self.rows::<ROWS>(first);
            // SAFETY: as for `Tiles::run`.
            unsafe {
                for run in self.runs {
                    let (rows, whole) = (rows.map(|row| row.wrapping_add(run.offset)), run.len - run.len % V::LANES);
                    for depth in (0..whole).step_by(V::LANES) {
                        add_products(&mut sums, &rows, &columns, depth, V::LANES);
                    }
                    if whole < run.len {
                        add_products(&mut sums, &rows, &columns, whole, run.len - whole);
                    }
                    for column in &mut columns {
                        *column = column.add(run.len);
                    }
                }
                let mut results = [[0.0; COLUMNS]; ROWS];
                let (fours, _) = sums.as_flattened().as_chunks::<4>();
                for (results, &four) in results.as_flattened_mut().as_chunks_mut::<4>().0.iter_mut().zip(fours) {
                    *results = totals(four);
                }
                for (row, results) in (first..self.offsets.len()).zip(results) {
                    if COLUMNS == 4 && self.width == 4 {
                        self.store(&self.epilogue, Portable::<4>::load(results.as_ptr()), row, 0, 4);
                        continue;
                    }
                    for (column, result) in (0..self.width).zip(results) {
                        self.store(&self.epilogue, Portable::<1>::splat(result), row, column, 1);
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn add_products<V: Vector, const ROWS: usize, const COLUMNS: usize>(
    sums: &mut [[V; COLUMNS]; ROWS],
    rows: &[*const f32; ROWS],
    columns: &[*const f32; COLUMNS],
    depth: usize,
    count: usize,
) {
    let mut weights = [V::zero(); COLUMNS];
    // SAFETY: as for `Tiles::run`.
    unsafe {
        for (weight, column) in weights.iter_mut().zip(columns) {
            *weight = V::load_up_to(column.add(depth), count);
        }
        for (sums, row) in sums.iter_mut().zip(rows) {
            let values = V::load_up_to(row.add(depth), count);
            for (sum, &weight) in sums.iter_mut().zip(&weights) {
                *sum = values.mul_add(weight, *sum);
            }
        }
    }
}
