//! Depthwise convolution, a line of the result at a time.
//!
//! The input's lines under it are interleaved in fours, so that a lane holds one channel of four lines. One dot product
//! then does a column of taps, and the windows of adjacent pixels share the interleaving.

use thalweg_tensor::{Result, element_count};

use super::lanes::{Integers, MAX_BYTES, Unit, on_unit};
use super::tile::{Block, Job, MAX_ROWS};
use super::{excess, repeated};
use crate::Machine;
use crate::scratch::Scratch;

/// Four lines of the input, and where they go.
struct Lines<'a> {
    sources: [&'a [u8]; 4],
    /// The lanes of padding before them, and all the lanes that there are.
    before: usize,
    lanes: usize,
    flip: i32,
    zero: i32,
}

pub(super) fn convolve(machine: &Machine, job: &Job<'_>, out: &mut [u8]) -> Result<()> {
    let (Job { layer, format, window, images, .. }, unit) = (job, Unit::of(machine.isa()));
    let ([_, height, width], channels) = (window.axes, window.channels);
    let (padded, fours) = (width.reach(width.output).max(width.before + width.input), height.taps.div_ceil(4));
    let len = element_count(&[fours * padded + MAX_ROWS * width.stride, channels, 4])? + 4 * MAX_BYTES;
    drop(Scratch::new(len)?);
    let (lanes, line_len) = (padded * channels, width.input * channels);
    let tap = |step: usize| 4 * (step / width.taps % fours * lanes + step % width.taps * width.dilation * channels);
    let (taps, padding) = (Vec::from_iter((0..format.steps).map(tap)), vec![layer.input_zero as u8; line_len]);
    let (flip, zero) = (repeated(excess(layer.input) ^ unit.excess()), repeated(layer.zero_on(unit)));

    let interleave = on_unit!(unit, fn<S>(lines: &Lines<'_>, to: *mut u8) { interleave::<S>(lines, to) });
    let line_bytes = width.output * channels * layer.output_width();
    machine.fill(out, line_bytes, line_bytes * (format.steps + 6) / 8, |lines, out| {
        let mut scratch = Scratch::for_task(len);
        let bytes = scratch.values::<u8>(len).as_mut_ptr();
        for (line, out) in lines.zip(out.chunks_exact_mut(line_bytes)) {
            let (image, y) = (line / height.output, line % height.output);
            let inside = height.taps_at(y);
            for four in 0..fours {
                let sources = [0, 1, 2, 3].map(|at| match 4 * four + at {
                    tap if inside.contains(&tap) => {
                        &images[(image * height.input + height.source(y, tap)) * line_len..][..line_len]
                    }
                    _ => &padding[..],
                });
                let lines = Lines { sources, before: width.before * channels, lanes, flip, zero };
                // SAFETY: the scratch has room for these lanes and four vectors more.
                unsafe { interleave(&lines, bytes.wrapping_add(4 * four * lanes)) }
            }
            let (pitch, panels, out) = (4 * width.stride * channels, 0..format.panels(), out.as_mut_ptr());
            // SAFETY: the scratch has room for the extra rows, and the line is ours.
            unsafe {
                Block { job, rows: width.output, bytes, pitch, taps: &taps, terms: &[], group: 0, panels, out }
                    .run(unit)
            }
        }
    });
    Ok(())
}

/// It goes by whole vectors, whose excess the next part overwrites.
///
/// # Safety
/// The sources are equally long, and `to` has room for the lanes and four vectors more.
#[inline(always)]
unsafe fn interleave<S: Integers>(&Lines { sources, before, lanes, flip, zero }: &Lines<'_>, to: *mut u8) {
    let (len, flip, zero) = (sources[0].len(), S::splat(flip), S::splat(zero));
    // SAFETY: passed on.
    unsafe {
        for lane in (0..before).step_by(S::LANES) {
            zero.store(to.wrapping_add(4 * lane));
        }
        let (mut at, mut out) = (0, to.wrapping_add(4 * before));
        while at < len {
            let mut bytes = [flip; 4];
            for (bytes, source) in bytes.iter_mut().zip(sources) {
                *bytes = S::load_up_to(source.as_ptr().wrapping_add(at), len - at).xor(flip);
            }
            for lanes in S::interleave(bytes) {
                lanes.store(out);
                out = out.wrapping_add(S::BYTES);
            }
            at = at.wrapping_add(S::BYTES);
        }
        for lane in (before + len..lanes).step_by(S::LANES) {
            zero.store(to.wrapping_add(4 * lane));
        }
    }
}
