//! Products of operands rounded to bfloat16, summed in `f32`.
//!
//! Two neighbours along the depth fill one `f32`'s bits, and the CPU multiplies such pairs in one instruction. So this
//! is the ordinary convolution with half as many channels, and a matrix product is one whose window is a point.

use half::bf16;
use thalweg_tensor::Result;

use crate::conv::Conv;
use crate::gemm::{Matrices, Packed};
use crate::scratch::Scratch;
use crate::simd::specialised;
use crate::window::Window;
use crate::{Disjoint, Epilogue, Isa, Machine, Shelf};

/// Whether the channels pair up, and there is enough to do for each to repay rounding it.
pub fn suits(isa: Isa, channels: usize, filters: usize) -> bool {
    channels > 0 && channels.is_multiple_of(2) && filters >= 2 * isa.lanes()
}

#[inline(always)]
fn pair(even: f32, odd: f32) -> f32 {
    // To the nearest, and ties to even. A NaN must not carry into infinity.
    let rounded = |x: f32| {
        if x.is_nan() { bf16::NAN.to_bits().into() } else { (x.to_bits() + 0x7fff + (x.to_bits() >> 16 & 1)) >> 16 }
    };
    f32::from_bits(rounded(even) | rounded(odd) << 16)
}

/// From one matrix, whose sizes [`suits`] has approved.
pub fn pack(
    machine: &Machine,
    shelf: &mut Shelf,
    source: &[f32],
    Matrices { starts, sizes: [k, n], strides }: &Matrices,
) -> Result<Packed> {
    let at = |row: usize, column: usize| {
        source[starts.locate(0).wrapping_add_signed(row as isize * strides[0] + column as isize * strides[1])]
    };
    let mut scratch = Shelf::default().take(k / 2 * n * size_of::<f32>())?;
    let pairs = scratch.values(k / 2 * n);
    machine.fill(pairs, *n, 4 * n, |rows, out| {
        for (row, out) in rows.zip(out.chunks_exact_mut(*n)) {
            out.iter_mut()
                .enumerate()
                .for_each(|(column, out)| *out = pair(at(2 * row, column), at(2 * row + 1, column)));
        }
    });
    Ok(Packed::new(machine, shelf, pairs, &Matrices::dense(1, [k / 2, *n]))?.of_pairs())
}

pub struct Rounded(Conv);

impl Rounded {
    pub fn new(isa: Isa, window: Window, filters: usize) -> Result<Rounded> {
        assert!(suits(isa, window.channels, filters));
        Ok(Rounded(Conv::new(isa, Window { channels: window.channels / 2, ..window }, 1, filters)?))
    }

    /// The filter comes from [`pack`].
    pub fn run(
        &self,
        machine: &Machine,
        out: &Disjoint<'_, f32>,
        source: &[f32],
        filter: &Packed,
        epilogue: &Epilogue<'_>,
    ) -> Result<()> {
        let (source, mut scratch) = (source.as_chunks().0, Scratch::new(size_of_val(source) / 2)?);
        let round = specialised!(machine.isa(), fn<V>(out: &mut [f32], source: &[[f32; 2]]) {
            for (out, &[even, odd]) in out.iter_mut().zip(source) {
                *out = pair(even, odd);
            }
        });
        let pairs = scratch.values(source.len());
        // SAFETY: it has no contract beyond its slices.
        machine.fill(pairs, 1, 1, |range, out| unsafe { round(out, &source[range]) });
        self.0.run(machine, out, pairs, filter, epilogue)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conv::filter_matrices;
    use crate::testing::{convolved, machines, noise, windows};

    #[test]
    fn convolves_as_a_scalar_loop_does_on_rounded_operands() {
        let rounded = |values: &[f32]| Vec::from_iter(values.iter().map(|&x| bf16::from_f32(x).to_f32()));
        for (window, filters) in [(2, 32), (6, 47), (50, 130)]
            .into_iter()
            .flat_map(|(channels, filters)| windows(channels).into_iter().map(move |it| (it, filters)))
        {
            let rows = window.taps() * window.channels;
            let (source, filter) = (noise(window.input_pixels() * window.channels, 1), noise(rows * filters, 2));
            let expected = convolved(&window, 1, &rounded(&source), &rounded(&filter), &vec![0.0; filters]);
            // The portable sets imitate the instruction.
            for machine in machines().iter().filter(|machine| machine.isa().has_bf16() || machine.isa().is_portable()) {
                let (packed, mut out) = (
                    pack(machine, &mut Shelf::default(), &filter, &filter_matrices(rows, filters, 1)).unwrap(),
                    vec![0.0; expected.len()],
                );
                let conv = Rounded::new(machine.isa(), window, filters).unwrap();
                conv.run(machine, &Disjoint::new(&mut out), &source, &packed, &Epilogue::NONE).unwrap();
                assert!(
                    out.iter().zip(&expected).all(|(got, want)| (got - want).abs() < 2e-4),
                    "{window:?} on {:?}",
                    machine.isa()
                );
            }
        }
    }
}
