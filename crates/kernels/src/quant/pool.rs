use thalweg_tensor::View;

use super::lanes::{Integers, Unit, on_unit};
use super::{excess, repeated};
use crate::Machine;
use crate::window::Window;

/// The largest of each window's bytes, or their sums as `int32`.
pub(super) fn pool(machine: &Machine, sums: bool, out: &mut [u8], images: View<'_>, window: &Window) {
    assert_eq!(images.bytes.len(), window.input_pixels() * window.channels);
    let unit = Unit::of(machine.isa());
    let kernel = match sums {
        true => on_unit!(unit, fn<S>(out: &mut [u8], images: View<'_>, taps: &[usize]) { sum::<S>(out, images, taps) }),
        false => {
            on_unit!(unit, fn<S>(out: &mut [u8], images: View<'_>, taps: &[usize]) { largest::<S>(out, images, taps) })
        }
    };
    let pixel_bytes = out.len() / window.output_pixels();
    machine.fill(out, pixel_bytes, window.taps().saturating_mul(pixel_bytes / 16 + 2), |pixels, out| {
        let mut taps = Vec::new();
        for (pixel, out) in pixels.zip(out.chunks_exact_mut(pixel_bytes)) {
            taps.clear();
            window.for_each_tap(pixel, |_, source| taps.push(source * window.channels));
            // SAFETY: a pixel of the images starts at each tap.
            unsafe { kernel(out, images, &taps) }
        }
    });
}

#[inline(always)]
unsafe fn largest<S: Integers>(out: &mut [u8], images: View<'_>, taps: &[usize]) {
    let flip = S::splat(repeated(excess(images.dtype)));
    for at in (0..out.len()).step_by(S::BYTES) {
        let (mut largest, count, first) =
            (S::splat(repeated(-128)), out.len() - at, images.bytes.as_ptr().wrapping_add(at));
        // SAFETY: passed on.
        unsafe {
            for &tap in taps {
                largest = largest.max_bytes(S::load_up_to(first.wrapping_add(tap), count).xor(flip));
            }
            largest.xor(flip).store_up_to(out.as_mut_ptr().wrapping_add(at), count);
        }
    }
}

#[inline(always)]
unsafe fn sum<S: Integers>(out: &mut [u8], images: View<'_>, taps: &[usize]) {
    let (channels, excess) = (out.len() / 4, excess(images.dtype));
    for at in (0..channels).step_by(S::BYTES) {
        let (mut sums, first) =
            ([S::splat(excess.wrapping_mul(taps.len() as i32)); 4], images.bytes.as_ptr().wrapping_add(at));
        // SAFETY: passed on.
        unsafe {
            for &tap in taps {
                let wide =
                    S::load_up_to(first.wrapping_add(tap), channels - at).xor(S::splat(repeated(excess))).widen();
                for (sum, lanes) in sums.iter_mut().zip(wide) {
                    *sum = sum.add(lanes);
                }
            }
            for (sum, out) in sums.into_iter().zip(out[4 * at..].chunks_mut(S::BYTES)) {
                sum.store_up_to(out.as_mut_ptr(), out.len());
            }
        }
    }
}
