//! `f32` matrix products, with the right operand packed and the left one read where it lies.
//!
//! A row of the left operand is a list of runs at fixed distances from the row's start. For a matrix that is one run.
//! For a convolution it is one for each line of taps, so the same kernel convolves directly, with no im2col.
//!
//! The depth is cut into chunks whose panels fit the first-level cache, and the rows into blocks that fit the second.

mod narrow;
mod pack;
mod row;
#[cfg(test)]
mod tests;
mod tile;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use pack::Format;
pub use pack::{Matrices, Packed};
use row::Row;
use tile::Tiles;

use crate::strided::Layout;
use crate::{Disjoint, Epilogue, Isa, Machine};

const MAX_BLOCK_ROWS: usize = 144;
/// What a block's sums may take of the second-level cache.
const BLOCK_ELEMENTS: usize = 32 << 10;
/// Tasks this small let a thread that is ahead take over from one that was held up.
const TASK_COST: usize = 64 << 10;

/// Adjacent elements of a row, at some distance from its start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

/// A batch of products `[m, k] × [k, n]`, with all but its data.
pub struct Gemm {
    format: Format,
    /// Where each left matrix starts, and where each of its rows does from there.
    left_matrices: Layout,
    left_rows: Layout,
    /// For each chunk of the depth, its runs.
    chunks: Vec<Vec<Run>>,
    /// The number of each right matrix.
    right_matrices: Layout,
    /// Whether the results lie side by side, as the groups of a convolution do, and not one after another.
    is_interleaved: bool,
    left_len: usize,
    /// A product of one row starts where its last run ended, with what is still in the cache. In a fixed order, weights
    /// that just fail to fit would each be evicted just before their turn.
    goes_backwards: Box<Flag>,
}

/// In a cache line of its own, so that writing it takes nothing from the other threads.
#[derive(Default)]
#[repr(align(128))]
struct Flag(AtomicBool);

/// The memory of one run.
#[derive(Clone, Copy)]
struct Operands<'a> {
    out: *mut f32,
    left: *const f32,
    right: &'a Packed,
    epilogue: &'a Epilogue<'a>,
    is_backwards: bool,
}

// SAFETY: tasks only read `left`, and each writes a block of its own.
unsafe impl Sync for Operands<'_> {}

impl Gemm {
    /// The left operand's rows are `k` adjacent elements each.
    pub fn new(isa: Isa, left_matrices: Layout, left_rows: Layout, right_matrices: Layout, [k, n]: [usize; 2]) -> Gemm {
        Gemm::of_runs(isa, [left_matrices, left_rows, right_matrices], &[Run { offset: 0, len: k }], n, false)
    }

    pub(crate) fn of_runs(isa: Isa, layouts: [Layout; 3], runs: &[Run], n: usize, is_interleaved: bool) -> Gemm {
        let [left_matrices, left_rows, right_matrices] = layouts;
        assert_eq!(left_matrices.len(), right_matrices.len());
        let format = Format::new(isa, runs.iter().map(|run| run.len).sum(), n);
        let (mut chunks, mut depth) = (vec![Vec::new(); format.chunks()], 0);
        for &(mut run) in runs {
            while run.len > 0 {
                let len = run.len.min(format.chunk_depth - depth % format.chunk_depth);
                chunks[depth / format.chunk_depth].push(Run { len, ..run });
                (run, depth) = (Run { offset: run.offset + len, len: run.len - len }, depth + len);
            }
        }
        let reach = runs.iter().map(|run| run.offset + run.len).max().filter(|_| depth > 0);
        let left_len = reach.map_or(0, |reach| (left_matrices.end() + left_rows.end() + reach).saturating_sub(2));
        Gemm {
            format,
            left_matrices,
            left_rows,
            chunks,
            right_matrices,
            is_interleaved,
            left_len,
            goes_backwards: Box::default(),
        }
    }

    pub fn run(
        &self,
        machine: &Machine,
        out: &Disjoint<'_, f32>,
        left: &[f32],
        right: &Packed,
        epilogue: &Epilogue<'_>,
    ) {
        let (count, m, Format { k, n, .. }) = (self.left_matrices.len(), self.left_rows.len(), self.format);
        assert_eq!(out.len(), count * m * n);
        if out.len() == 0 {
            return;
        }
        assert!(self.left_len <= left.len());
        self.check(right, out.len(), epilogue);

        // Streaming the right operand costs as much as a few rows of arithmetic.
        let cost = count * (m + 6) * k.max(8) * n / 12;
        let is_backwards = m == 1 && k * n > BLOCK_ELEMENTS && self.goes_backwards.0.fetch_not(Ordering::Relaxed);
        let operands = Operands { out: out.at(0), left: left.as_ptr(), right, epilogue, is_backwards };
        if !machine.is_worth_sharing(cost) && m <= MAX_BLOCK_ROWS && m * n <= BLOCK_ELEMENTS {
            for matrix in 0..count {
                // SAFETY: the operands were checked above.
                unsafe { self.block(&operands, matrix, 0..m, 0..self.format.panels()) }
            }
            return;
        }
        let threads = if machine.is_worth_sharing(cost) { machine.threads() } else { 1 };
        let tasks_each = if m < 4 || threads == 1 { 1 } else { (cost / threads / TASK_COST).clamp(4, 16) };
        let wanted = (threads * tasks_each).div_ceil(count);
        let (row_tiles, panels) =
            (m.div_ceil(self.format.tile_rows), self.format.panels().div_ceil(self.format.abreast()));
        let mut row_blocks = row_tiles.div_ceil(MAX_BLOCK_ROWS / self.format.tile_rows);
        let mut column_blocks = (m.div_ceil(row_blocks) * n).div_ceil(BLOCK_ELEMENTS).min(panels);
        // Threads that divide the rows each read all the weights, but keep their rows from one layer to the next.
        let shares_columns = k * n > m * (k + n) || row_tiles < threads;
        if shares_columns {
            column_blocks = column_blocks.max(wanted.div_ceil(row_blocks)).min(panels);
        }
        row_blocks = row_blocks.max(wanted.div_ceil(column_blocks)).min(row_tiles);

        machine.for_each(count * row_blocks * column_blocks, cost, move |task| {
            let (matrix, block) = (task / (row_blocks * column_blocks), task % (row_blocks * column_blocks));
            let (row, column) = if shares_columns {
                (block % row_blocks, block / row_blocks)
            } else {
                (block / column_blocks, block % column_blocks)
            };
            let first_row = |block: usize| (block * row_tiles / row_blocks * self.format.tile_rows).min(m);
            let first_panel =
                |block: usize| (block * panels / column_blocks * self.format.abreast()).min(self.format.panels());
            let panels = first_panel(column)..first_panel(column + 1);
            // SAFETY: the operands were checked above, and each task has a block of its own.
            unsafe { self.block(&operands, matrix, first_row(row)..first_row(row + 1), panels) }
        });
    }

    pub(crate) fn check(&self, right: &Packed, out_len: usize, epilogue: &Epilogue<'_>) {
        assert_eq!(out_len, self.left_matrices.len() * self.left_rows.len() * self.format.n);
        assert!(right.format == self.format && self.right_matrices.end() <= right.count);
        epilogue.check(self.pitch(), out_len);
    }

    /// Some rows of every product, on this thread.
    ///
    /// # Safety
    /// The operands have passed [`Gemm::check`], and what those rows read and write is valid and ours.
    pub(crate) unsafe fn rows(
        &self,
        out: *mut f32,
        left: *const f32,
        right: &Packed,
        epilogue: &Epilogue<'_>,
        rows: Range<usize>,
    ) {
        let step = (BLOCK_ELEMENTS / 4 / self.format.n.max(1)).next_multiple_of(24).clamp(24, MAX_BLOCK_ROWS);
        let operands = Operands { out, left, right, epilogue, is_backwards: false };
        for first in rows.clone().step_by(step) {
            for matrix in 0..self.left_matrices.len() {
                let rows = first..rows.end.min(first + step);
                // SAFETY: passed on.
                unsafe { self.block(&operands, matrix, rows, 0..self.format.panels()) }
            }
        }
    }

    /// The distance between the result's rows.
    fn pitch(&self) -> usize {
        self.format.n * if self.is_interleaved { self.left_matrices.len() } else { 1 }
    }

    /// # Safety
    /// The operands have passed the checks of [`Gemm::run`], and no other thread has this block.
    unsafe fn block(&self, operands: &Operands<'_>, matrix: usize, rows: Range<usize>, panels: Range<usize>) {
        let &Operands { out, left, right, epilogue, is_backwards } = operands;
        let (Format { n, panel_width, .. }, pitch) = (self.format, self.pitch());
        let (left, right_matrix) =
            (left.wrapping_add(self.left_matrices.locate(matrix)), self.right_matrices.locate(matrix));
        let (first_column, first_row) = if self.is_interleaved {
            (matrix * n, rows.start)
        } else {
            (0, matrix * self.left_rows.len() + rows.start)
        };
        let (element, column) = (first_row * pitch + first_column, first_column);
        let row = Row { left, chunks: &self.chunks, right, matrix: right_matrix, out, element, column, epilogue };
        // SAFETY: passed on.
        unsafe {
            if self.left_rows.len() == 1 && panel_width > 1 && !right.has_pairs {
                let row = Row { left: left.wrapping_add(self.left_rows.locate(0)), ..row };
                row.run(panels.clone(), is_backwards);
            } else {
                self.tiles(&row, rows.clone(), panels.clone());
            }
        }
        if epilogue.then.is_none() {
            return;
        }
        let columns = first_column + panels.start * panel_width..first_column + n.min(panels.end * panel_width);
        let (lines, len) = if columns.len() == pitch { (1, rows.len() * pitch) } else { (rows.len(), columns.len()) };
        let starts = (first_row..first_row + lines).map(|row| row * pitch + columns.start);
        // SAFETY: passed on.
        unsafe { epilogue.follow(starts.map(|start| start..start + len)) }
    }

    /// A block's sums, a chunk of the depth at a time. `first` describes its first row, but for that row's offset.
    ///
    /// # Safety
    /// As for `block`.
    #[inline(never)]
    unsafe fn tiles(&self, first: &Row<'_>, rows: Range<usize>, panels: Range<usize>) {
        let &Row { left, right, matrix, out, element, column, epilogue, .. } = first;
        let (Format { n, panel_width, .. }, pitch) = (self.format, self.pitch());
        let offsets = &mut [0; MAX_BLOCK_ROWS][..rows.len()];
        self.left_rows.locate_all(rows.start, offsets);
        for (chunk, runs) in self.chunks.iter().enumerate() {
            let is_last = chunk + 1 == self.chunks.len();
            for panel in panels.clone().step_by(self.format.abreast()) {
                let width = (panel_width * self.format.abreast()).min(n - panel * panel_width);
                let panel_start = panel * panel_width;
                let next = match is_last {
                    _ if panel + 1 < panels.end => (chunk, panel + 1),
                    false => (chunk + 1, panels.start),
                    true => (0, panels.end),
                };
                let (panel, depth) = right.panel(matrix, chunk, panel);
                let tiles = Tiles {
                    left,
                    offsets,
                    runs,
                    panel,
                    depth,
                    next_panel: right.panel(matrix, next.0, next.1).0,
                    out,
                    element: element + panel_start,
                    pitch,
                    column: column + panel_start,
                    width,
                    earlier: if chunk > 0 {
                        Some(out.cast_const())
                    } else {
                        epilogue.residual.map(|it| it.at(0).cast_const())
                    },
                    epilogue: if is_last { Epilogue { residual: None, ..*epilogue } } else { Epilogue::NONE },
                };
                // SAFETY: passed on.
                unsafe { if right.has_pairs { tiles.run_on_pairs(&self.format) } else { tiles.run(&self.format) } }
            }
        }
    }
}
