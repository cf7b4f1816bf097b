//! The sums of a few pixels for a few vectors of filters, from their bias to their bytes without leaving the registers.

use std::ops::Range;

use super::Layer;
use super::lanes::{Finish, Integers, Unit, on_unit};
use super::pack::{Columns, Format, PANEL, STEP_BYTES};
use crate::window::Window;

/// The most rows of any tile. A tile may read so many past its block's last, and stores nothing for them.
pub(super) const MAX_ROWS: usize = 8;

/// Spells a short loop out. One that the compiler chose to keep would put every sum in memory, to index it.
macro_rules! unrolled {
    ($index:ident < $count:ident $body:block) => { unrolled!($index $count $body 0 1 2 3 4 5 6 7) };
    ($index:ident $count:ident $body:block $($number:literal)*) => {{$(
        if const { $number < $count } {
            let $index: usize = $number;
            $body
        }
    )*}};
}

/// A convolution with all of its operands, whose lengths have been checked.
pub(super) struct Job<'a> {
    pub(super) layer: &'a Layer,
    pub(super) format: Format,
    pub(super) window: &'a Window,
    pub(super) images: &'a [u8],
    pub(super) packed: &'a [u8],
}

/// Adjacent pixels of the result, and the bytes that they are made from in the form that the unit multiplies.
pub(super) struct Block<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) rows: usize,
    /// Where the bytes of the first pixel start, and how far those of each next one do from there.
    pub(super) bytes: *const u8,
    pub(super) pitch: usize,
    /// For a depthwise layer: where each step's lanes start among a pixel's bytes. Any other reads four bytes a step.
    pub(super) taps: &'a [usize],
    /// What each pixel adds to all of its sums, or nothing.
    pub(super) terms: &'a [i32],
    pub(super) group: usize,
    pub(super) panels: Range<usize>,
    /// The result's first pixel.
    pub(super) out: *mut u8,
}

impl Block<'_> {
    /// # Safety
    /// Its bytes can be read, for [`MAX_ROWS`] more rows and a vector more, and its part of the result is ours.
    pub(super) unsafe fn run(&self, unit: Unit) {
        let kernel = match self.job.format.is_depthwise {
            true => on_unit!(unit, fn<S>(block: &Block<'_>) { block.cut_columns::<S, true>() }),
            false => on_unit!(unit, fn<S>(block: &Block<'_>) { block.cut_columns::<S, false>() }),
        };
        // SAFETY: passed on.
        unsafe { kernel(self) }
    }

    /// Makes the tiles as wide as the registers allow, and all nearly as wide as each other.
    #[inline(always)]
    unsafe fn cut_columns<S: Integers, const DEPTHWISE: bool>(&self) {
        let (mut column, end) = (self.panels.start * PANEL, self.job.format.columns.min(self.panels.end * PANEL));
        while column < end {
            let vectors = (end - column).div_ceil(S::LANES);
            let width = vectors.div_ceil(vectors.div_ceil(S::REGISTERS / 8));
            // SAFETY: passed on.
            unsafe {
                if const { S::REGISTERS == 16 } {
                    match width {
                        1 => self.cut_rows::<S, 4, 1, DEPTHWISE>(column),
                        _ => self.cut_rows::<S, 4, 2, DEPTHWISE>(column),
                    }
                } else if DEPTHWISE {
                    match width {
                        1 => self.cut_rows::<S, 7, 1, true>(column),
                        2 => self.cut_rows::<S, 7, 2, true>(column),
                        3 => self.cut_rows::<S, 4, 3, true>(column),
                        _ => self.cut_rows::<S, 4, 4, true>(column),
                    }
                } else {
                    match width {
                        1 => self.cut_rows::<S, 8, 1, false>(column),
                        2 => self.cut_rows::<S, 8, 2, false>(column),
                        3 => self.cut_rows::<S, 6, 3, false>(column),
                        _ => self.cut_rows::<S, 6, 4, false>(column),
                    }
                }
            }
            column += width * S::LANES;
        }
    }

    #[inline(always)]
    unsafe fn cut_rows<S: Integers, const ROWS: usize, const WIDTH: usize, const DEPTHWISE: bool>(
        &self,
        column: usize,
    ) {
        let Job { layer, format, packed, .. } = self.job;
        let mut vectors = [(packed.as_ptr(), 0); WIDTH];
        for (at, vector) in vectors.iter_mut().enumerate() {
            let column = column + at * S::LANES;
            let panel = self.group * format.panels() + column / PANEL;
            *vector = (packed[panel * format.panel_bytes()..].as_ptr(), column % PANEL);
        }
        #[expect(clippy::manual_map, reason = "a closure lacks the CPU features of its caller")]
        let finish = if let Some(output) = &layer.output { Some(&Finish::new(output)) } else { None };
        let mut row = 0;
        // SAFETY: passed on.
        unsafe {
            while row + 2 < self.rows {
                self.tile::<S, ROWS, WIDTH, DEPTHWISE>(row, column, &vectors, finish);
                row += ROWS;
            }
            for row in row..self.rows {
                self.tile::<S, 1, WIDTH, DEPTHWISE>(row, column, &vectors, finish);
            }
        }
    }

    /// Each of `vectors` is a panel and a lane of it. Addresses wrap, which spares a development build its checks.
    #[inline(always)]
    unsafe fn tile<S: Integers, const ROWS: usize, const WIDTH: usize, const DEPTHWISE: bool>(
        &self,
        row: usize,
        column: usize,
        vectors: &[(*const u8, usize); WIDTH],
        finish: Option<&Finish<S>>,
    ) {
        let (&Block { pitch, taps, terms, .. }, format, rows) = (self, self.job.format, self.rows - row);
        let mut weights = [S::splat(0); WIDTH];
        // SAFETY: passed on. A panel is aligned as its tensor is, and no unit has more lanes than it has columns.
        unsafe {
            unrolled!(at < WIDTH { weights[at] = (*vectors[at].0.cast::<Columns>()).bias(vectors[at].1) });
            let mut sums = [weights; ROWS];
            if !DEPTHWISE && !terms.is_empty() {
                unrolled!(r < ROWS { unrolled!(at < WIDTH { sums[r][at] = weights[at].add(S::splat(terms[row + r])) }) });
            }
            let (first, mut step) = (self.bytes.wrapping_add(row * pitch), 0);
            while step < format.steps {
                unrolled!(at < WIDTH {
                    let start = vectors[at].0.wrapping_add(size_of::<Columns>()).wrapping_add(vectors[at].1.wrapping_mul(4));
                    weights[at] = S::load(start.wrapping_add(step.wrapping_mul(STEP_BYTES)));
                });
                let offset =
                    if DEPTHWISE { taps[step].wrapping_add(column.wrapping_mul(4)) } else { step.wrapping_mul(4) };
                unrolled!(r < ROWS {
                    let bytes = first.wrapping_add(r.wrapping_mul(pitch)).wrapping_add(offset);
                    let four = if DEPTHWISE { weights[0] } else { S::splat(bytes.cast::<i32>().read_unaligned()) };
                    unrolled!(at < WIDTH {
                        let bytes = if DEPTHWISE { S::load(bytes.wrapping_add(at * S::BYTES)) } else { four };
                        sums[r][at] = sums[r][at].dot(bytes, weights[at]);
                    });
                });
                step += 1;
            }

            let (pitch, count) = (format.groups * format.columns, format.columns - column);
            let first = row * pitch + self.group * format.columns + column;
            let Some(finish) = finish else {
                return unrolled!(r < ROWS {
                    let out = self.out.wrapping_add(4 * (first + r * pitch));
                    if r < rows {
                        unrolled!(at < WIDTH { sums[r][at].store_up_to(out.wrapping_add(at * S::BYTES), 4 * count - at * S::BYTES) });
                    }
                });
            };
            unrolled!(at < WIDTH {
                let (columns, lane) = (&*vectors[at].0.cast::<Columns>(), vectors[at].1);
                if columns.are_simple() {
                    unrolled!(r < ROWS { sums[r][at] = sums[r][at].rescale_simple(columns, lane, finish.zero) });
                } else {
                    let steps = columns.steps(lane);
                    unrolled!(r < ROWS { sums[r][at] = steps.apply(sums[r][at]).add(finish.zero) });
                }
            });
            let (out, count) = (self.out.wrapping_add(first), count.min(WIDTH * S::LANES));
            unrolled!(r < ROWS {
                if r < rows {
                    let bytes = finish.bytes([sums[r][0], sums[r][1 % WIDTH], sums[r][2 % WIDTH], sums[r][3 % WIDTH]]);
                    bytes.store_up_to(out.wrapping_add(r.wrapping_mul(pitch)), count);
                }
            });
        }
    }
}
