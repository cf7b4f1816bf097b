//! Maximum and sum over a sliding window, which both leave the padding out.

use bytemuck::{cast_slice, cast_slice_mut};
use thalweg_tensor::{DType, Result, View};

use crate::Machine;
use crate::lanes::{self, Reduction};
use crate::reduce::Combine;
use crate::simd::{Vector, specialised};
use crate::window::Window;

/// The dtype is one that arithmetic is carried out in.
pub fn pool(machine: &Machine, op: Reduction, out: &mut [u8], source: View<'_>, window: &Window) -> Result<()> {
    let (width, identity) = (source.dtype.width(), op.identity(source.dtype)?);
    let combine = Combine { kernel: lanes::binary(machine.isa(), op.combiner(), source.dtype)?, width };
    let pitch = window.channels * width;
    if source.dtype == DType::F32 && matches!(op, Reduction::Sum | Reduction::Max) {
        pool_floats(machine, op == Reduction::Max, cast_slice_mut(out), cast_slice(source.bytes), window);
        return Ok(());
    }
    machine.fill(out, pitch, window.taps() * (window.channels + 8), |pixels, out| {
        for (pixel, out) in pixels.zip(out.chunks_exact_mut(pitch)) {
            let mut is_empty = true;
            window.for_each_tap(pixel, |_, under| {
                match (&source.bytes[under * pitch..][..pitch], std::mem::take(&mut is_empty)) {
                    (channels, true) => out.copy_from_slice(channels),
                    (channels, false) => combine.absorb(out, channels),
                }
            });
            if is_empty {
                out.chunks_exact_mut(width).for_each(|out| out.copy_from_slice(identity.bytes()));
            }
        }
    });
    Ok(())
}

/// Each result stays in a register until it is complete. A maximum passes over NaNs, as in TensorFlow.
fn pool_floats(machine: &Machine, is_max: bool, out: &mut [f32], source: &[f32], window: &Window) {
    let channels = window.channels;
    assert_eq!(source.len(), window.input_pixels() * channels);
    let kernel = specialised!(machine.isa().fitted_to(channels), fn<V>(is_max: bool, out: &mut [f32], source: *const f32, taps: &[usize]) {
        let (fours, mut channel) = (out.len() - out.len() % (4 * V::LANES), 0);
        while channel < out.len() {
            channel += if channel < fours {
                combine::<V, 4>(is_max, out.as_mut_ptr(), source, taps, channel, V::LANES)
            } else {
                combine::<V, 1>(is_max, out.as_mut_ptr(), source, taps, channel, out.len() - channel)
            };
        }
    });
    machine.fill(out, channels, window.taps() * (channels / 4 + 4), |pixels, out| {
        let mut out = out.chunks_exact_mut(channels);
        window.for_each_window(pixels, |taps| {
            // SAFETY: each tap is a pixel of the source, whose length was asserted.
            unsafe { kernel(is_max, out.next().unwrap_or_default(), source.as_ptr(), taps) }
        });
    });
}

/// Gives how many channels it has done. `count` is how many lanes of each vector exist.
#[inline(always)]
unsafe fn combine<V: Vector, const VECTORS: usize>(
    is_max: bool,
    out: *mut f32,
    source: *const f32,
    taps: &[usize],
    channel: usize,
    count: usize,
) -> usize {
    let mut results = [V::splat(if is_max { f32::NEG_INFINITY } else { 0.0 }); VECTORS];
    // SAFETY: the caller's pixels have those channels.
    unsafe {
        for tap in taps {
            for (at, result) in results.iter_mut().enumerate() {
                let value = V::load_up_to(source.add(tap + channel + at * V::LANES), count);
                *result = if is_max { V::select(result.less(value), value, *result) } else { *result + value };
            }
        }
        for (at, result) in results.iter().enumerate() {
            result.store_up_to(out.add(channel + at * V::LANES), count);
        }
    }
    VECTORS * V::LANES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check_everywhere, noise};
    use crate::window::Slide;

    #[test]
    fn pools_as_a_scalar_loop_does() {
        let slide = Slide { input: 21, output: 11, taps: 3, stride: 2, dilation: 1, before: 1 };
        for channels in [1, 3, 4, 7, 8, 9, 15, 16, 17, 33, 65] {
            let window = Window { batch: 2, axes: [Slide::UNIT, slide, slide], channels };
            let source = noise(window.input_pixels() * channels, 3);
            let under = |at: usize| {
                let (image, y, x, source) = (at / channels / 121, at / channels / 11 % 11, at / channels % 11, &source);
                let near = |centre: usize| (2 * centre).saturating_sub(1)..(2 * centre + 2).min(21);
                near(y).flat_map(move |y| {
                    near(x).map(move |x| source[((image * 21 + y) * 21 + x) * channels + at % channels])
                })
            };
            let places = 0..window.output_pixels() * channels;
            let sums: Vec<f32> = places.clone().map(|at| under(at).sum()).collect();
            let maxima: Vec<f32> = places.map(|at| under(at).fold(-1.0, f32::max)).collect();
            for (op, expected) in [(Reduction::Sum, sums), (Reduction::Max, maxima)] {
                let source = View { dtype: DType::F32, shape: &[], bytes: bytemuck::cast_slice(&source) };
                check_everywhere((op, channels), &expected, 1e-6, |machine, out| {
                    pool(machine, op, bytemuck::cast_slice_mut(out), source, &window).unwrap();
                });
            }
        }
    }
}
