//! The innermost loops for a product of one row, whose time all goes into reading the weights.

use std::ops::Range;

use super::{Packed, Run};
use crate::Epilogue;
use crate::simd::{FLOATS_IN_A_LINE, Vector, prefetch_near, specialised};

pub(super) struct Row<'a> {
    pub(super) left: *const f32,
    /// For each chunk of the depth, its runs.
    pub(super) chunks: &'a [Vec<Run>],
    pub(super) right: &'a Packed,
    pub(super) matrix: usize,
    pub(super) out: *mut f32,
    /// Where in `out`, and at which of the epilogue's columns, the row starts.
    pub(super) element: usize,
    pub(super) column: usize,
    pub(super) epilogue: &'a Epilogue<'a>,
}

impl Row<'_> {
    /// # Safety
    /// Every run can be read, the panels are of whole vectors, and their part of `out` is ours.
    #[inline]
    pub(super) unsafe fn run(&self, panels: Range<usize>, is_backwards: bool) {
        let kernel = specialised!(self.right.format.isa, fn<V>(row: &Row<'_>, panels: Range<usize>, is_backwards: bool) {
            let format = &row.right.format;
            // Another core has often just written the row, and its lines would each be waited for in turn.
            for run in &row.chunks[0] {
                for at in (run.offset..run.offset + run.len).step_by(FLOATS_IN_A_LINE) {
                    prefetch_near(row.left.wrapping_add(at));
                }
            }
            for step in panels.clone() {
                let panel = if is_backwards { panels.start + panels.end - 1 - step } else { step };
                let width = format.panel_width.min(format.n - panel * format.panel_width);
                match width.div_ceil(V::LANES) {
                    1 => row.panel::<V, 1>(panel, width),
                    2 => row.panel::<V, 2>(panel, width),
                    3 if const { V::REGISTERS == 32 } => row.panel::<V, 3>(panel, width),
                    _ if const { V::REGISTERS == 32 } => row.panel::<V, 4>(panel, width),
                    _ => unreachable!("a panel fits the registers"),
                }
            }
        });
        // SAFETY: passed on.
        unsafe { kernel(self, panels, is_backwards) }
    }

    /// One set of sums could not hide the latency of a multiply-add, so four take turns.
    #[inline(always)]
    unsafe fn panel<V: Vector, const VECTORS: usize>(&self, panel: usize, width: usize) {
        let (mut sets, first) = ([[V::zero(); VECTORS]; 4], panel * self.right.format.panel_width);
        if let Some(residual) = self.epilogue.residual {
            for at in (first..first + width).step_by(FLOATS_IN_A_LINE) {
                prefetch_near(residual.at(self.element + at));
            }
        }
        // SAFETY: as for `run`.
        unsafe {
            for (chunk, runs) in self.chunks.iter().enumerate() {
                let mut weights = self.right.panel(self.matrix, chunk, panel).0;
                for run in runs {
                    let (fours, rest) =
                        std::slice::from_raw_parts(self.left.wrapping_add(run.offset), run.len).as_chunks::<4>();
                    for four in fours {
                        for (sums, &factor) in sets.iter_mut().zip(four) {
                            add_multiple(sums, factor, &mut weights);
                        }
                    }
                    for &factor in rest {
                        add_multiple(&mut sets[0], factor, &mut weights);
                    }
                }
            }
            let [a, b, c, d] = sets;
            for vector in 0..VECTORS {
                let (at, count) = (first + vector * V::LANES, width - vector * V::LANES);
                let sum = (a[vector] + b[vector]) + (c[vector] + d[vector]);
                let sum = self.epilogue.apply(sum, self.column + at, self.element + at, count);
                sum.store_up_to(self.out.wrapping_add(self.element + at), count);
            }
        }
    }
}

/// Adds a multiple of the panel's next row.
#[inline(always)]
unsafe fn add_multiple<V: Vector, const VECTORS: usize>(
    sums: &mut [V; VECTORS],
    factor: f32,
    weights: &mut *const f32,
) {
    for sum in sums {
        // SAFETY: as for `Row::run`.
        unsafe {
            *sum = V::splat(factor).mul_add(V::load(*weights), *sum);
            *weights = weights.add(V::LANES);
        }
    }
}
