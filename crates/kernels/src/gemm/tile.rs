//! The innermost loops: a tile of sums held in registers.

use super::{Format, Run, narrow};
use crate::Epilogue;
use crate::simd::{FLOATS_IN_A_LINE, Vector, prefetch, specialised};

pub(super) const MAX_ROWS: usize = 8;
/// A tile at least this deep lasts long enough to fetch the memory that it will add to and write.
const DEEP: usize = 48;

/// A block's rows times one panel.
pub(super) struct Tiles<'a> {
    pub(super) left: *const f32,
    pub(super) offsets: &'a [usize],
    pub(super) runs: &'a [Run],
    pub(super) panel: *const f32,
    /// The total length of the runs.
    pub(super) depth: usize,
    /// The panel that will be used after this one.
    pub(super) next_panel: *const f32,
    pub(super) out: *mut f32,
    /// Where in `out` the first sum goes, and the distance between rows.
    pub(super) element: usize,
    pub(super) pitch: usize,
    pub(super) column: usize,
    pub(super) width: usize,
    /// What the sums are added to, laid out like `out`: the sums of earlier chunks, or a residual.
    pub(super) earlier: Option<*const f32>,
    pub(super) epilogue: Epilogue<'a>,
}

impl Tiles<'_> {
    /// # Safety
    /// Every run of every row can be read, the panel is in this format, and the block of `out` is ours.
    #[inline]
    pub(super) unsafe fn run(&self, format: &Format) {
        let isa = format.isa;
        let kernel = match (
            format.panel_width,
            format.tile_rows,
            (self.width + isa.lanes() - 1) >> isa.lanes().trailing_zeros(),
        ) {
            (1, ..) if self.width == 1 => {
                specialised!(isa, fn<V>(tiles: &Tiles<'_>) { tiles.dot_products::<V, MAX_ROWS, 1>() })
            }
            (1, ..) => specialised!(isa, fn<V>(tiles: &Tiles<'_>) {
                if const { V::REGISTERS == 32 } {
                    tiles.dot_products::<V, 6, { narrow::COLUMNS }>()
                } else {
                    tiles.dot_products::<V, 2, { narrow::COLUMNS }>()
                }
            }),
            (_, MAX_ROWS, _) => specialised!(isa, fn<V>(tiles: &Tiles<'_>) { tiles.all::<V, MAX_ROWS, 1, false>() }),
            (.., 1) => specialised!(isa, fn<V>(tiles: &Tiles<'_>) { tiles.all::<V, 6, 1, false>() }),
            (.., 2) => specialised!(isa, fn<V>(tiles: &Tiles<'_>) { tiles.all::<V, 6, 2, false>() }),
            (.., 3) => {
                specialised!(isa, fn<V>(tiles: &Tiles<'_>) { if const { V::REGISTERS == 32 } { tiles.all::<V, 6, 3, false>() } })
            }
            _ => {
                specialised!(isa, fn<V>(tiles: &Tiles<'_>) { if const { V::REGISTERS == 32 } { tiles.all::<V, 6, 4, false>() } })
            }
        };
        // SAFETY: passed on.
        unsafe { kernel(self) }
    }

    /// # Safety
    /// As for `run`, and the instruction set multiplies pairs of bfloat16.
    pub(super) unsafe fn run_on_pairs(&self, format: &Format) {
        let kernel = specialised!(format.isa, fn<V>(tiles: &Tiles<'_>) {
            match tiles.width.div_ceil(V::LANES) {
                1 => tiles.all::<V, 6, 1, true>(),
                2 => tiles.all::<V, 6, 2, true>(),
                3 if const { V::REGISTERS == 32 } => tiles.all::<V, 6, 3, true>(),
                _ if const { V::REGISTERS == 32 } => tiles.all::<V, 6, 4, true>(),
                _ => unreachable!("a panel fits the registers"),
            }
        });
        // SAFETY: passed on.
        unsafe { kernel(self) }
    }

    #[inline(always)]
    unsafe fn all<V: Vector, const ROWS: usize, const VECTORS: usize, const PAIRS: bool>(&self) {
        // Fetching the next panel meanwhile, at an even pace, hides the latency of weights that come from memory.
        let pace = (4 * VECTORS * V::LANES)
            .div_ceil(self.offsets.len().div_ceil(ROWS))
            .min(FLOATS_IN_A_LINE * if VECTORS * V::LANES > FLOATS_IN_A_LINE { 2 } else { 1 });
        let (mut first, ahead, mut bias) = (0, &mut (self.next_panel, pace), [V::zero(); VECTORS]);
        if let Some(all) = self.epilogue.bias {
            for (bias, at) in bias.iter_mut().zip((0..self.width).step_by(V::LANES)) {
                // SAFETY: as for `run`.
                *bias = unsafe { V::load_up_to(all.as_ptr().add(self.column + at), self.width - at) };
            }
        }
        while first < self.offsets.len() {
            // SAFETY: as for `run`.
            first += unsafe {
                match self.offsets.len() - first {
                    left if left <= 4 || left > ROWS && left <= 8 => {
                        self.tile::<V, 4, VECTORS, PAIRS>(first, &bias, ahead)
                    }
                    _ => self.tile::<V, ROWS, VECTORS, PAIRS>(first, &bias, ahead),
                }
            };
        }
    }

    /// The rows from `first`, of which the last stands in for any that are missing.
    #[inline(always)]
    pub(super) fn rows<const ROWS: usize>(&self, first: usize) -> [*const f32; ROWS] {
        let mut rows = [self.left; ROWS];
        for (at, row) in rows.iter_mut().enumerate() {
            *row = row.wrapping_add(self.offsets[(first + at).min(self.offsets.len() - 1)]);
        }
        rows
    }

    /// Gives how many rows it has done.
    #[inline(always)]
    unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize, const PAIRS: bool>(
        &self,
        first: usize,
        bias: &[V; VECTORS],
        (ahead, pace): &mut (*const f32, usize),
    ) -> usize {
        // Starting from the bias saves a shallow tile a tenth of its arithmetic.
        let (mut sums, mut panel, rows) = ([*bias; ROWS], self.panel, self.rows::<ROWS>(first));
        if self.depth >= DEEP {
            let target = self.earlier.unwrap_or(self.out).wrapping_add(self.element + first * self.pitch);
            for row in 0..ROWS {
                for column in (0..VECTORS * V::LANES).step_by(FLOATS_IN_A_LINE) {
                    prefetch(target.wrapping_add(row * self.pitch + column));
                }
            }
        }
        // SAFETY: as for `run`.
        unsafe {
            for run in self.runs {
                let (mut depth, end) = (run.offset, run.offset + run.len);
                while depth + 4 <= end {
                    prefetch(*ahead);
                    if VECTORS * V::LANES > FLOATS_IN_A_LINE {
                        prefetch(ahead.wrapping_add(FLOATS_IN_A_LINE));
                    }
                    *ahead = ahead.wrapping_add(*pace);
                    add_outer_product::<V, ROWS, VECTORS, PAIRS>(&mut sums, &rows, depth, &mut panel);
                    add_outer_product::<V, ROWS, VECTORS, PAIRS>(&mut sums, &rows, depth + 1, &mut panel);
                    add_outer_product::<V, ROWS, VECTORS, PAIRS>(&mut sums, &rows, depth + 2, &mut panel);
                    add_outer_product::<V, ROWS, VECTORS, PAIRS>(&mut sums, &rows, depth + 3, &mut panel);
                    depth += 4;
                }
                for depth in depth..end {
                    add_outer_product::<V, ROWS, VECTORS, PAIRS>(&mut sums, &rows, depth, &mut panel);
                }
            }
            if self.width == VECTORS * V::LANES && first + ROWS <= self.offsets.len() {
                self.store_whole(sums, first);
            } else {
                self.store_part(sums, first);
            }
        }
        ROWS
    }

    /// Each test is made once for the tile, so that the sums stay in their registers.
    #[inline(always)]
    unsafe fn store_whole<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        mut sums: [[V; VECTORS]; ROWS],
        first: usize,
    ) {
        let (element, pitch, [low, high]) = (self.element + first * self.pitch, self.pitch, self.epilogue.clamp);
        // SAFETY: as for `run`.
        unsafe {
            let out = self.out.wrapping_add(element);
            if let Some(earlier) = self.earlier {
                add_tile(&mut sums, earlier.wrapping_add(element), pitch);
            }
            // As in `math::clamp`, NaN survives.
            if low > f32::NEG_INFINITY {
                for sum in sums.as_flattened_mut() {
                    *sum = V::splat(low).max(*sum);
                }
            }
            if high < f32::INFINITY {
                for sum in sums.as_flattened_mut() {
                    *sum = V::splat(high).min(*sum);
                }
            }
            for (row, sums) in sums.iter().enumerate() {
                for (vector, &sum) in sums.iter().enumerate() {
                    sum.store(out.add(row * pitch + vector * V::LANES));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn store_part<V: Vector, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: [[V; VECTORS]; ROWS],
        first: usize,
    ) {
        // A copy that is indexed at run time would otherwise keep the sums themselves in memory.
        let (sums, unbiased) = (std::hint::black_box(sums), Epilogue { bias: None, ..self.epilogue });
        for (row, sums) in (first..self.offsets.len()).zip(&sums) {
            for (at, &sum) in (0..self.width).step_by(V::LANES).zip(sums) {
                // SAFETY: as for `run`.
                unsafe { self.store(&unbiased, sum, row, at, self.width - at) }
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn store<V: Vector>(
        &self,
        epilogue: &Epilogue<'_>,
        mut sum: V,
        row: usize,
        column: usize,
        count: usize,
    ) {
        let element = self.element + row * self.pitch + column;
        // SAFETY: as for `run`.
        unsafe {
            if let Some(earlier) = self.earlier {
                sum = sum + V::load_up_to(earlier.wrapping_add(element), count);
            }
            let sum = epilogue.apply(sum, self.column + column, element, count);
            sum.store_up_to(self.out.wrapping_add(element), count)
        }
    }
}

/// Adds a column of the rows times the panel's next row.
#[inline(always)]
unsafe fn add_outer_product<V: Vector, const ROWS: usize, const VECTORS: usize, const PAIRS: bool>(
    sums: &mut [[V; VECTORS]; ROWS],
    rows: &[*const f32; ROWS],
    depth: usize,
    panel: &mut *const f32,
) {
    let mut weights = [V::zero(); VECTORS];
    // SAFETY: as for `Tiles::run`.
    unsafe {
        for (at, weight) in weights.iter_mut().enumerate() {
            *weight = V::load(panel.add(at * V::LANES));
        }
        *panel = panel.add(VECTORS * V::LANES);
        for (sums, row) in sums.iter_mut().zip(rows) {
            let factor = V::splat(*row.wrapping_add(depth));
            for (sum, &weight) in sums.iter_mut().zip(&weights) {
                *sum = if PAIRS { factor.mul_add_pairs(weight, *sum) } else { factor.mul_add(weight, *sum) };
            }
        }
    }
}

#[inline(always)]
unsafe fn add_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    terms: *const f32,
    pitch: usize,
) {
    for (row, sums) in sums.iter_mut().enumerate() {
        for (vector, sum) in sums.iter_mut().enumerate() {
            // SAFETY: as for `Tiles::run`.
            *sum = *sum + unsafe { V::load(terms.add(row * pitch + vector * V::LANES)) };
        }
    }
}
