//! Convolution, and with a window of one pixel a matrix product.
//!
//! The windows of a block of pixels are first copied side by side. Bytes must pass through a register anyway, to take
//! the sign that the unit multiplies, and each one that is copied is then used by every filter.

use std::ops::Range;

use thalweg_tensor::Result;

use super::lanes::{Integers, MAX_BYTES, Unit, on_unit};
use super::tile::{Block, Job, MAX_ROWS};
use super::{excess, repeated};
use crate::scratch::Scratch;
use crate::window::Slide;
use crate::{Disjoint, Machine};

/// Every tile's number of rows divides this.
const ROW_UNIT: usize = 24;
const MAX_BLOCK_ROWS: usize = 5 * ROW_UNIT;
/// The panels of the widest tile.
const PANEL_UNIT: usize = 4;

pub(super) fn convolve(machine: &Machine, job: &Job<'_>, out: &mut [u8]) -> Result<()> {
    let (Job { layer, format, window, .. }, unit) = (job, Unit::of(machine.isa()));
    let (pixels, pitch) = (window.output_pixels(), format.steps * 4);
    let cost = format.groups * (pixels + 6) * (format.depth + 32) * format.columns / 48;
    let wanted = if machine.is_worth_sharing(cost) { (2 * machine.threads()).div_ceil(format.groups) } else { 1 };
    let (row_units, panel_units) = (pixels.div_ceil(ROW_UNIT), format.panels().div_ceil(PANEL_UNIT));
    // Few pixels stay in one block, so that each weight is read once, and threads then divide the filters.
    let row_blocks = pixels.div_ceil(MAX_BLOCK_ROWS);
    let column_blocks = wanted.div_ceil(row_blocks).min(panel_units);
    let row_blocks = row_blocks.max(wanted.div_ceil(column_blocks)).min(row_units);

    let gather = on_unit!(unit, fn<S>(job: &Job<'_>, to: *mut u8, pixels: Range<usize>, group: usize, unit: Unit) {
        gather::<S>(job, to, pixels, group, unit)
    });
    let (pixel_bytes, out) = (out.len() / pixels, Disjoint::new(out));
    machine.for_each(format.groups * row_blocks * column_blocks, cost, |task| {
        let (group, column, row) =
            (task / row_blocks / column_blocks, task / row_blocks % column_blocks, task % row_blocks);
        let first_row = |block: usize| (block * row_units / row_blocks * ROW_UNIT).min(pixels);
        let first_panel = |block: usize| (block * panel_units / column_blocks * PANEL_UNIT).min(format.panels());
        let rows = first_row(row)..first_row(row + 1);
        let len = (rows.len() + MAX_ROWS) * pitch + MAX_BYTES;
        let (mut scratch, mut terms) = (Scratch::for_task(len), Vec::new());
        let bytes = scratch.values::<u8>(len);
        // SAFETY: the scratch has room for the rows and a vector more.
        unsafe { gather(job, bytes.as_mut_ptr(), rows.clone(), group, unit) };
        if layer.signed_filter_zero() != 0 {
            let to_unsigned = 128 - unit.excess();
            terms.extend((0..rows.len() + MAX_ROWS).map(|row| {
                let window = bytes[row * pitch..][..format.depth].iter();
                let sum = window.fold(0i32, |sum, &byte| sum.wrapping_add((byte ^ to_unsigned as u8).into()));
                sum.wrapping_sub(to_unsigned.wrapping_mul(format.depth as i32))
                    .wrapping_mul(-layer.signed_filter_zero())
            }));
        }
        let (panels, out) = (first_panel(column)..first_panel(column + 1), out.at(rows.start * pixel_bytes));
        let block =
            Block { job, rows: rows.len(), bytes: bytes.as_ptr(), pitch, taps: &[], terms: &terms, group, panels, out };
        // SAFETY: the scratch has room for the extra rows, and each task has a block of its own.
        unsafe { block.run(unit) }
    });
    Ok(())
}

/// Copies the windows of some pixels. It goes by whole vectors, whose excess the next copy overwrites.
///
/// # Safety
/// `to` has room for those windows and a vector more.
#[inline(always)]
unsafe fn gather<S: Integers>(job: &Job<'_>, mut to: *mut u8, pixels: Range<usize>, group: usize, unit: Unit) {
    let (Job { layer, format, window, images, .. }, [_, height, width]) = (job, job.window.axes);
    let (channels, own, pitch) = (window.channels, window.channels / format.groups, format.steps * 4);
    let flip = S::splat(repeated(excess(layer.input) ^ unit.excess()));
    let zero = S::splat(repeated(layer.zero_on(unit)));
    let is_pointwise =
        [height, width].iter().all(|axis| (axis.taps, axis.stride, axis.before, axis.input) == (1, 1, 0, axis.output));
    // SAFETY: passed on.
    unsafe {
        if is_pointwise && pitch == channels && format.groups == 1 {
            return copy(to, images, pixels.start * channels, pixels.len() * channels, flip);
        }
        let (inner_lines, inner_columns) = (inner(&height), inner(&width));
        let is_one_run = own == channels && width.dilation == 1;
        let (runs, len) = if is_one_run { (1, width.taps * own) } else { (width.taps, own) };
        let (line_step, run_step) = (height.dilation * width.input * channels, width.dilation * channels);
        let reach = (height.taps - 1) * line_step + (runs - 1) * run_step + len + S::BYTES;
        let (mut image, [_, mut y, mut x]) = window.place(pixels.start);
        let mut left = pixels.len();
        while left > 0 {
            let start = |y: usize, x: usize| ((image * height.input + y) * width.input + x) * channels + group * own;
            let mut count = 0;
            // Windows that lie inside their image need no test, unless a vector would reach past the last image.
            if inner_lines.contains(&y) && inner_columns.contains(&x) {
                let (first, step) = (start(height.source(y, 0), width.source(x, 0)), width.stride * channels);
                count = images.len().saturating_sub(first + reach).div_ceil(step).min(inner_columns.end - x).min(left);
                for pixel in 0..count {
                    let (mut line, mut to) =
                        (images.as_ptr().wrapping_add(first + pixel * step), to.wrapping_add(pixel * pitch));
                    for _ in 0..height.taps {
                        if is_one_run && len <= S::BYTES {
                            S::load(line).xor(flip).store(to);
                        } else {
                            for run in 0..runs {
                                copy_vectors(to.wrapping_add(run * len), line.wrapping_add(run * run_step), len, flip);
                            }
                        }
                        (line, to) = (line.wrapping_add(line_step), to.wrapping_add(runs * len));
                    }
                }
            }
            if count == 0 {
                count = 1;
                for at in (0..pitch).step_by(S::BYTES) {
                    zero.store(to.wrapping_add(at));
                }
                let columns = width.taps_at(x);
                let (runs, len) =
                    if is_one_run { (columns.len().min(1), columns.len() * own) } else { (columns.len(), own) };
                for line in height.taps_at(y) {
                    for column in columns.start..columns.start + runs {
                        let to = to.wrapping_add((line * width.taps + column) * own);
                        copy(to, images, start(height.source(y, line), width.source(x, column)), len, flip);
                        zero.store(to.wrapping_add(len));
                    }
                }
            }
            (to, x, left) = (to.wrapping_add(count * pitch), x + count, left - count);
            if x == width.output {
                (x, y, image) = if y + 1 == height.output { (0, 0, image + 1) } else { (0, y + 1, image) };
            }
        }
    }
}

/// The output positions whose taps all fall inside the input.
fn inner(axis: &Slide) -> Range<usize> {
    let room = (axis.before + axis.input + 1).saturating_sub(axis.reach(1));
    axis.before.div_ceil(axis.stride)..room.div_ceil(axis.stride).min(axis.output)
}

/// # Safety
/// `to` has room for `len` bytes and a vector more.
#[inline(always)]
unsafe fn copy<S: Integers>(to: *mut u8, images: &[u8], start: usize, len: usize, flip: S) {
    let from = &images[start..];
    let whole = from[..len].len().min(from.len().saturating_sub(S::BYTES)).next_multiple_of(S::BYTES);
    // SAFETY: passed on, and the source has all that is read.
    unsafe {
        copy_vectors(to, from.as_ptr(), whole, flip);
        for at in (whole..len).step_by(S::BYTES) {
            S::load_up_to(from.as_ptr().add(at), len - at).xor(flip).store(to.add(at));
        }
    }
}

/// # Safety
/// Both have `len` bytes, rounded up to whole vectors.
#[inline(always)]
unsafe fn copy_vectors<S: Integers>(to: *mut u8, from: *const u8, len: usize, flip: S) {
    let mut at = 0;
    while at < len {
        // SAFETY: passed on.
        unsafe { S::load(from.wrapping_add(at)).xor(flip).store(to.wrapping_add(at)) };
        at = at.wrapping_add(S::BYTES);
    }
}
