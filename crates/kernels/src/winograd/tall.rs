//! F(4, 3) down the image alone, for a filter of three taps down and any number across.
//!
//! Six lines of the input become six others, each is convolved across with a line of weights, and the six results
//! become four lines of the output. The transforms run along whole lines, so they fill the vectors however few the
//! channels are.

use thalweg_tensor::Result;

use super::transform;
use crate::conv::Conv;
use crate::gemm::{Gemm, Matrices, Packed};
use crate::scratch::Scratch;
use crate::simd::specialised;
use crate::strided::Layout;
use crate::window::{Slide, Window};
use crate::{Disjoint, Epilogue, Isa, Machine, Shelf};

/// Every tile reads all the points' weights, so they must stay in the second-level cache.
const MAX_LINE_WEIGHTS: usize = 12 << 10;
/// Shorter products would not repay the transforms, and shorter lines would not repay reading the weights.
const MIN_DEPTH: usize = 64;
const MIN_WIDTH: usize = 24;

/// Whether a convolution without groups is quicker this way than directly.
pub fn suits(window: &Window, filters: usize) -> bool {
    let [depth, height, width] = window.axes;
    let line = width.taps * window.channels;
    let fits = depth == Slide::UNIT && (height.taps, height.stride, height.dilation, width.dilation) == (3, 1, 1, 1);
    let is_small = line.saturating_mul(filters) <= MAX_LINE_WEIGHTS;
    // The transform reads every pixel, whatever the stride.
    let is_deep = line >= MIN_DEPTH && width.taps * filters >= 24 * width.stride;
    fits && is_small && is_deep && width.output >= MIN_WIDTH && height.output >= 8
}

pub struct Filter {
    /// A matrix for each point.
    points: Packed,
    /// For lines that are not finite.
    plain: Packed,
}

impl Filter {
    /// From `[3, line, filters]`.
    pub fn new(machine: &Machine, shelf: &mut Shelf, source: &[f32], [line, filters]: [usize; 2]) -> Result<Filter> {
        let len = line * filters;
        let at = |point: f32, weight: usize| match [0, 1, 2].map(|tap| source[tap * len + weight]) {
            [first, ..] if point == 0.0 => first,
            [.., last] if point.is_infinite() => last,
            [a, b, c] => (c * point + b) * point + a,
        };
        let points = transform::POINTS.into_iter().flat_map(|point| (0..len).map(move |weight| at(point, weight)));
        Ok(Filter {
            points: Packed::new(machine, shelf, &points.collect::<Vec<_>>(), &Matrices::dense(6, [line, filters]))?,
            plain: Packed::new(machine, shelf, source, &Matrices::dense(1, [3 * line, filters]))?,
        })
    }
}

/// The convolution is one that [`suits`] has approved, at any size of image.
pub fn convolve(
    machine: &Machine,
    out: &Disjoint<'_, f32>,
    source: &[f32],
    filter: &Filter,
    conv: &Conv,
    epilogue: &Epilogue<'_>,
) {
    let (window @ &Window { batch, axes: [_, height, width], channels }, filters) = (conv.window(), conv.filters());
    assert_eq!(source.len(), window.input_pixels() * channels);
    conv.check(&filter.plain, out.len(), epilogue);
    if out.len() == 0 {
        return;
    }
    let (isa, tiles, line_len) = (machine.isa(), height.output.div_ceil(4), width.input * channels);
    let (pitch, out_len) =
        (width.reach(width.output).max(width.before + width.input) * channels, width.output * filters);
    let (lines, pixels) = (Layout::dense(6).scaled(pitch), Layout::dense(width.output).scaled(width.stride * channels));
    let gemm = Gemm::new(isa, lines, pixels, Layout::dense(6), [width.taps * channels, filters]);
    gemm.check(&filter.points, 6 * out_len, &Epilogue::NONE);

    machine.in_runs(batch * tiles, |own| {
        let mut scratch = Scratch::for_task(6 * (pitch + out_len) * size_of::<f32>());
        let (inputs, sums) = scratch.values::<f32>(6 * (pitch + out_len)).split_at_mut(6 * pitch);
        inputs.fill(0.0);
        for (image, y) in own.map(|tile| (tile / tiles, tile % tiles * 4)) {
            let under = std::array::from_fn(|down| {
                let line = (y + down).checked_sub(height.before).filter(|&line| line < height.input)?;
                Some(&source[(image * height.input + line) * line_len..][..line_len])
            });
            transform_inputs(isa, inputs, width.before * channels, under);
            let lines = image * height.output + y..image * height.output + height.output.min(y + 4);
            // SAFETY: the lengths were checked, and each tile has lines of its own.
            unsafe {
                gemm.rows(sums.as_mut_ptr(), inputs.as_ptr(), &filter.points, &Epilogue::NONE, 0..width.output);
                if transform_sums(isa, sums) {
                    store(isa, out.at(0), lines.start * out_len, &sums[..lines.len() * out_len], filters, epilogue);
                } else {
                    conv.lines(out.at(0), source.as_ptr(), &filter.plain, epilogue, lines);
                }
            }
        }
    });
}

/// Writes each of six lines from `margin` on. A line of the image that is absent is padding.
fn transform_inputs(isa: Isa, inputs: &mut [f32], margin: usize, under: [Option<&[f32]>; 6]) {
    let Some(len) = under.iter().flatten().map(|line| line.len()).min() else { return inputs.fill(0.0) };
    assert!(margin + len <= inputs.len() / 6);
    let kernel = specialised!(isa, fn<V>(inputs: *mut f32, pitch: usize, len: usize, under: [Option<&[f32]>; 6]) {
        for at in (0..len).step_by(V::LANES) {
            let mut values = [V::zero(); 6];
            for (value, line) in values.iter_mut().zip(under) {
                if let Some(line) = line {
                    *value = V::load_up_to(line.as_ptr().add(at), len - at);
                }
            }
            for (point, value) in transform::inputs(values).into_iter().enumerate() {
                value.store_up_to(inputs.add(point * pitch + at), len - at);
            }
        }
    });
    // SAFETY: every line has `len` elements, and room for them.
    unsafe { kernel(inputs[margin..].as_mut_ptr(), inputs.len() / 6, len, under) }
}

/// Turns six lines into four, in place. Gives whether those are finite.
fn transform_sums(isa: Isa, sums: &mut [f32]) -> bool {
    let kernel = specialised!(isa, fn<V>(sums: *mut f32, len: usize) -> bool {
        let mut poison = V::zero();
        for at in (0..len).step_by(V::LANES) {
            let mut values = [V::zero(); 6];
            for (point, value) in values.iter_mut().enumerate() {
                *value = V::load_up_to(sums.add(point * len + at), len - at);
            }
            for (line, result) in transform::outputs(values).into_iter().enumerate() {
                result.store_up_to(sums.add(line * len + at), len - at);
                poison = result.mul_add(V::zero(), poison);
            }
        }
        !poison.sum().is_nan()
    });
    // SAFETY: it touches six lines of that length.
    unsafe { kernel(sums.as_mut_ptr(), sums.len() / 6) }
}

/// # Safety
/// The epilogue was checked, and as many elements from `first` as there are sums are ours.
unsafe fn store(isa: Isa, out: *mut f32, first: usize, sums: &[f32], filters: usize, epilogue: &Epilogue<'_>) {
    let kernel = specialised!(isa.fitted_to(filters), fn<V>(out: *mut f32, first: usize, sums: &[f32], filters: usize, epilogue: Epilogue<'_>) {
        for (element, pixel) in (first..).step_by(filters).zip(sums.chunks_exact(filters)) {
            for column in (0..filters).step_by(V::LANES) {
                let (element, count) = (element + column, filters - column);
                let sum = V::load_up_to(pixel.as_ptr().add(column), count);
                epilogue.apply(sum, column, element, count).store_up_to(out.add(element), count);
            }
        }
    });
    // SAFETY: passed on.
    unsafe {
        kernel(out, first, sums, filters, *epilogue);
        epilogue.follow(std::iter::once(first..first + sums.len()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check_everywhere, convolved, noise, slide};

    #[test]
    fn gives_what_direct_convolution_gives() {
        let sizes = [[3, 7], [4, 9], [7, 26], [10, 14], [13, 51]];
        let paddings = [[0, 0], [1, 1], [0, 1], [7, 2]];
        // Taps and stride across, channels and filters.
        let layers = [[1, 1, 70, 17], [7, 1, 9, 8], [3, 2, 1, 1], [5, 3, 16, 33], [2, 1, 33, 4], [6, 1, 70, 5]];
        for case in 0..72 {
            let ([taps, stride, channels, filters], [height, width]) = (layers[case % 6], sizes[case % 5]);
            let padding = paddings[case / 6 % 4];
            let axes = [Slide::UNIT, slide(height, 3, 1, 1, padding), slide(width, taps, stride, 1, padding)];
            let window = Window { batch: 1 + case % 11 / 8, axes, channels };
            let mut source = noise(window.input_pixels() * channels, 1);
            let (filter, bias, count) = (noise(window.taps() * channels * filters, 2), noise(filters, 3), source.len());
            for (at, special) in [f32::INFINITY, f32::NAN].into_iter().take(case / 24).enumerate() {
                source[(case * 131 + at * 977) % count] = special;
            }
            let expected = convolved(&window, 1, &source, &filter, &bias);
            check_everywhere((window, filters), &expected, 1e-4, |machine, out| {
                let filter = Filter::new(machine, &mut Shelf::default(), &filter, [taps * channels, filters]).unwrap();
                let conv = Conv::new(machine.isa(), window, 1, filters).unwrap();
                let epilogue = Epilogue { bias: Some(&bias), ..Epilogue::NONE };
                convolve(machine, &Disjoint::new(out), &source, &filter, &conv, &epilogue);
            });
        }
    }

    #[test]
    fn suits_only_long_lines_of_few_weights() {
        let suits = |height: Slide, taps: usize, channels: usize, filters: usize| {
            suits(&Window { batch: 1, axes: [Slide::UNIT, height, slide(200, taps, 1, 1, [0, 0])], channels }, filters)
        };
        let down = slide(100, 3, 1, 1, [1, 1]);
        assert!(suits(down, 21, 6, 8) && suits(down, 1, 96, 96));
        assert!(!suits(down, 3, 3, 64) && !suits(down, 5, 256, 256) && !suits(down, 3, 32, 1));
        assert!(!suits(slide(100, 3, 2, 1, [1, 1]), 21, 6, 8) && !suits(slide(100, 5, 1, 1, [1, 1]), 21, 6, 8));
    }
}
