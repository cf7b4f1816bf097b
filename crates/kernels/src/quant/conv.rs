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
        let (mut image, [_, mut y, mut x]) = window.place(pixels.start);
        for _ in pixels {
            let (lines, columns) = (height.taps_at(y), width.taps_at(x));
            if lines.len() < height.taps || columns.len() < width.taps {
                for at in (0..pitch).step_by(S::BYTES) {
                    zero.store(to.wrapping_add(at));
                }
            }
            let is_one_run = own == channels && width.dilation == 1;
            let (runs, len) =
                if is_one_run { (columns.len().min(1), columns.len() * own) } else { (columns.len(), own) };
            let mut end = 0;
            for line in lines {
                for column in columns.start..columns.start + runs {
                    let pixel = (image * height.input + height.source(y, line)) * width.input + width.source(x, column);
                    let start = (line * width.taps + column) * own;
                    copy(to.wrapping_add(start), images, pixel * channels + group * own, len, flip);
                    end = start + len;
                    if columns.len() < width.taps {
                        zero.store(to.wrapping_add(end));
                    }
                }
            }
            if 0 < end && end < format.depth {
                zero.store(to.wrapping_add(end));
            }
            (to, x) = (to.wrapping_add(pitch), x + 1);
            if x == width.output {
                (x, y, image) = if y + 1 == height.output { (0, 0, image + 1) } else { (0, y + 1, image) };
            }
        }
    }
}

/// # Safety
/// `to` has room for `len` bytes and a vector more.
#[inline(always)]
unsafe fn copy<S: Integers>(to: *mut u8, images: &[u8], start: usize, len: usize, flip: S) {
    let from = &images[start..];
    assert!(len <= from.len());
    let (has_slack, mut at) = (from.len() - len >= S::BYTES, 0);
    while at < len {
        let source = from.as_ptr().wrapping_add(at);
        // SAFETY: passed on, and the source's length was checked.
        unsafe {
            let bytes = if has_slack { S::load(source) } else { S::load_up_to(source, len - at) };
            bytes.xor(flip).store(to.wrapping_add(at));
        }
        at = at.wrapping_add(S::BYTES);
    }
}
