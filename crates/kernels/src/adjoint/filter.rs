//! `filter[tap, channel, f]` is the sum over the pixels of `x[under tap, channel] * dy[pixel, f]`.
//!
//! A tile of the filter stays in registers while a band of pixels goes by: a product whose depth is the pixels, with `dy`
//! in the layout that it has. Only the band of `x` is copied, to give it its padding.

use std::ops::Range;

use thalweg_tensor::Result;

use crate::Machine;
use crate::scratch::Scratch;
use crate::simd::{Vector, specialised};
use crate::window::{Slide, Window};

/// Enough to repay loading and storing a tile, and few enough for the first-level cache.
const BAND_PIXELS: usize = 128;
const MAX_SHARES: usize = 16;

/// Some lines of one image's result.
struct Band {
    x: *const f32,
    dy: *const f32,
    lines: usize,
    width: usize,
    /// How far the window moves in `x` from one line to the next, and from one pixel.
    steps: [usize; 2],
    filters: usize,
}

pub(super) fn gradient(machine: &Machine, out: &mut [f32], x: &[f32], dy: &[f32], window: &Window) -> Result<()> {
    let (Window { batch, axes: [depth, height, width], channels }, size) = (*window, out.len());
    let filters = size / (window.taps() * channels);
    assert!(depth == Slide::UNIT && dy.len() == window.output_pixels() * filters);
    let pitch = width.reach(width.output).max(width.before + width.input) * channels;
    // Where each run of adjacent elements of a window starts, in the order of the filter's rows.
    let run = if width.dilation == 1 { width.taps * channels } else { channels };
    let start = |tap: usize| tap / width.taps * height.dilation * pitch + tap % width.taps * width.dilation * channels;
    let runs: Vec<_> = (0..window.taps()).step_by(run / channels).map(start).collect();
    let add = specialised!(machine.isa().fitted_to(filters), fn<V>(sums: *mut f32, band: &Band, runs: &[usize], run: usize) {
        for (at, &start) in runs.iter().enumerate() {
            add_run::<V>(sums.add(at * run * band.filters), band, start..start + run);
        }
    });

    let band_lines = (BAND_PIXELS / width.output).clamp(1, height.output);
    let per_image = height.output.div_ceil(band_lines);
    let (bands, padded_len) = (batch * per_image, height.reach(band_lines) * pitch);
    let shares = (window.output_pixels() / (4 * BAND_PIXELS)).clamp(1, MAX_SHARES.min(bands));
    let mut scratch = Scratch::new(shares * size * size_of::<f32>())?;
    let partial = scratch.values::<f32>(shares * size);
    machine.fill(partial, size, window.output_pixels() / shares * size / 12, |own, partial| {
        let mut scratch = Scratch::for_task(padded_len * size_of::<f32>());
        let padded = scratch.values::<f32>(padded_len);
        partial.fill(0.0);
        for (share, sums) in own.zip(partial.chunks_exact_mut(size)) {
            for band in share * bands / shares..(share + 1) * bands / shares {
                let (image, first) = (band / per_image, band % per_image * band_lines);
                let (lines, steps) =
                    (band_lines.min(height.output - first), [height.stride * pitch, width.stride * channels]);
                pad(&mut padded[..height.reach(lines) * pitch], pitch, x, window, image, first * height.stride);
                let dy =
                    &dy[(image * height.output + first) * width.output * filters..][..lines * width.output * filters];
                let band = Band { x: padded.as_ptr(), dy: dy.as_ptr(), lines, width: width.output, steps, filters };
                // SAFETY: the padded lines are all that the band's windows reach, and the runs cover the filter's rows.
                unsafe { add(sums.as_mut_ptr(), &band, &runs, run) }
            }
        }
    });
    out.copy_from_slice(&partial[..size]);
    for share in partial.chunks_exact(size).skip(1) {
        out.iter_mut().zip(share).for_each(|(sum, term)| *sum += term);
    }
    Ok(())
}

/// The lines of one image from `first`, which counts the padding.
fn pad(out: &mut [f32], pitch: usize, x: &[f32], window: &Window, image: usize, first: usize) {
    let Window { axes: [_, height, width], channels, .. } = *window;
    let len = width.input * channels;
    for (line, out) in (first..).zip(out.chunks_exact_mut(pitch)) {
        out.fill(0.0);
        if let Some(row) = line.checked_sub(height.before).filter(|&row| row < height.input) {
            out[width.before * channels..][..len].copy_from_slice(&x[(image * height.input + row) * len..][..len]);
        }
    }
}

/// # Safety
/// Every window of the band has these elements, and `sums` has a row for each.
#[inline(always)]
unsafe fn add_run<V: Vector>(mut sums: *mut f32, band: &Band, Range { mut start, end }: Range<usize>) {
    // SAFETY: passed on.
    unsafe {
        while start < end {
            let rows = match end - start {
                12.. if V::REGISTERS >= 32 => add_rows::<V, 12>(sums, band, start),
                6.. => add_rows::<V, 6>(sums, band, start),
                3.. => add_rows::<V, 3>(sums, band, start),
                _ => add_rows::<V, 1>(sums, band, start),
            };
            (start, sums) = (start + rows, sums.add(rows * band.filters));
        }
    }
}

/// # Safety
/// As for [`add_run`], for `ROWS` elements from `start`.
#[inline(always)]
unsafe fn add_rows<V: Vector, const ROWS: usize>(sums: *mut f32, band: &Band, start: usize) -> usize {
    let paired = band.filters - band.filters % (2 * V::LANES);
    // SAFETY: passed on.
    unsafe {
        for column in (0..paired).step_by(2 * V::LANES) {
            add_tile::<V, ROWS, 2>(sums.add(column), band, start, column, V::LANES);
        }
        for column in (paired..band.filters).step_by(V::LANES) {
            add_tile::<V, ROWS, 1>(sums.add(column), band, start, column, band.filters - column);
        }
    }
    ROWS
}

/// # Safety
/// As for [`add_rows`], where `count` lanes of each vector from `column` exist.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the compiler unrolls these, and keeps the tile in registers")]
unsafe fn add_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    sums: *mut f32,
    band: &Band,
    start: usize,
    column: usize,
    count: usize,
) {
    let (mut tile, mut dy) = ([[V::zero(); VECTORS]; ROWS], band.dy.wrapping_add(column));
    // SAFETY: passed on.
    unsafe {
        for line in 0..band.lines {
            let mut x = band.x.wrapping_add(line.wrapping_mul(band.steps[0]).wrapping_add(start));
            for _ in 0..band.width {
                let mut terms = [V::zero(); VECTORS];
                for at in 0..VECTORS {
                    terms[at] = V::load_up_to(dy.wrapping_add(at * V::LANES), count);
                }
                for row in 0..ROWS {
                    let factor = V::splat(x.wrapping_add(row).read());
                    for at in 0..VECTORS {
                        tile[row][at] = factor.mul_add(terms[at], tile[row][at]);
                    }
                }
                (x, dy) = (x.wrapping_add(band.steps[1]), dy.wrapping_add(band.filters));
            }
        }
        for row in 0..ROWS {
            for at in 0..VECTORS {
                let place = sums.add(row * band.filters + at * V::LANES);
                (V::load_up_to(place, count) + tile[row][at]).store_up_to(place, count);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check_everywhere, noise, windows};

    #[test]
    fn sums_as_a_scalar_loop_does() {
        for (batch, channels, filters) in [(2, 1, 1), (9, 1, 16), (2, 3, 7), (7, 5, 33), (1, 16, 50)] {
            for window in windows(channels).into_iter().filter(|window| window.axes[0] == Slide::UNIT) {
                let window = Window { batch, ..window };
                let (x, dy) = (noise(window.input_pixels() * channels, 1), noise(window.output_pixels() * filters, 2));
                let mut expected = vec![0.0; window.taps() * channels * filters];
                for (pixel, dy) in dy.chunks(filters).enumerate() {
                    window.for_each_tap(pixel, |tap, under| {
                        for (at, sum) in
                            expected[tap * channels * filters..][..channels * filters].iter_mut().enumerate()
                        {
                            *sum += x[under * channels + at / filters] * dy[at % filters];
                        }
                    });
                }
                check_everywhere((window, filters), &expected, 2e-4, |machine, out| {
                    gradient(machine, out, &x, &dy, &window).unwrap();
                });
            }
        }
    }
}
