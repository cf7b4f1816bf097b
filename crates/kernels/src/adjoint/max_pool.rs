//! Each window's gradient goes to its first maximum. As in TensorFlow, a NaN wins only if it comes first.

use crate::Machine;
use crate::simd::specialised;
use crate::window::Window;

/// With `is_rectified`, a maximum that is not positive has its gradient multiplied by zero.
pub(super) fn gradient(machine: &Machine, out: &mut [f32], x: &[f32], dy: &[f32], window: &Window, is_rectified: bool) {
    let (channels, image) = (window.channels, Window { batch: 1, ..*window });
    let (inputs, outputs) = (image.input_pixels() * channels, image.output_pixels() * channels);
    assert!(out.len() == x.len() && dy.len() == window.batch * outputs);
    let route = specialised!(machine.isa().fitted_to(channels), fn<V>(out: *mut f32, x: *const f32, dy: &[f32], taps: &[usize], is_rectified: bool) {
        let Some((&first, others)) = taps.split_first() else { return };
        for channel in (0..dy.len()).step_by(V::LANES) {
            let (out, x, count) = (out.wrapping_add(channel), x.wrapping_add(channel), dy.len() - channel);
            let (mut best, mut winner, mut number) = (V::load_up_to(x.wrapping_add(first), count), V::zero(), V::zero());
            for &tap in others {
                let value = V::load_up_to(x.wrapping_add(tap), count);
                number = number + V::splat(1.0);
                (best, winner) = (V::select(best.less(value), value, best), V::select(best.less(value), number, winner));
            }
            let mut share = V::load_up_to(dy.as_ptr().wrapping_add(channel), count);
            if is_rectified {
                share = share * V::select(V::zero().less(best), V::splat(1.0), V::zero());
            }
            for &tap in taps.iter().rev() {
                let term = V::select(winner.equal(number), share, V::zero());
                (V::load_up_to(out.wrapping_add(tap), count) + term).store_up_to(out.wrapping_add(tap), count);
                number = number - V::splat(1.0);
            }
        }
    });
    machine.fill(out, inputs, inputs + outputs * window.taps() / 2, |images, out| {
        for (at, out) in images.zip(out.chunks_exact_mut(inputs)) {
            let (x, mut dy) = (&x[at * inputs..][..inputs], dy[at * outputs..][..outputs].chunks_exact(channels));
            out.fill(0.0);
            image.for_each_window(0..image.output_pixels(), |taps| {
                // SAFETY: each tap is a pixel of the image, which both slices hold.
                unsafe { route(out.as_mut_ptr(), x.as_ptr(), dy.next().unwrap_or_default(), taps, is_rectified) }
            });
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check_everywhere, noise, windows};

    #[test]
    fn routes_as_a_scalar_loop_does_at_ties_and_nans_too() {
        for (channels, is_rectified) in [(1, false), (7, true), (16, false), (37, true)] {
            for window in windows(channels) {
                let coarse = |x: f32| if x > 0.9 { f32::NAN } else { (3.0 * x).round() };
                let x: Vec<_> = noise(window.input_pixels() * channels, 1).into_iter().map(coarse).collect();
                let (dy, mut expected) = (noise(window.output_pixels() * channels, 2), vec![0.0; x.len()]);
                for (at, dy) in dy.iter().enumerate() {
                    let mut winner = None;
                    window.for_each_tap(at / channels, |_, under| {
                        let place = under * channels + at % channels;
                        winner = winner
                            .filter(|&best: &usize| x[best].partial_cmp(&x[place]).is_none_or(|it| it.is_ge()))
                            .or(Some(place));
                    });
                    winner
                        .filter(|&best| !is_rectified || x[best] > 0.0)
                        .into_iter()
                        .for_each(|best| expected[best] += dy);
                }
                check_everywhere((window, is_rectified), &expected, 1e-6, |machine, out| {
                    gradient(machine, out, &x, &dy, &window, is_rectified);
                });
            }
        }
    }
}
