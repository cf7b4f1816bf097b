//! The layers on images that the compiler spells with constants: those are compared with what the operator would use.

use thalweg_graph::attr::entry;
use thalweg_ir::{Binary, Prim, Reduction};
use thalweg_tensor::{DType, Tensor};

use super::contraction::dims;
use super::images::{SAME, Slide, VALID};
use super::movement::fixed;
use super::raise::{At, Form};
use super::writer::{Operand, Writer};

/// The window of a pool that TFLite's pools can have.
fn flat_pool(at: At<'_>, wanted: Reduction) -> Option<Vec<Slide>> {
    let Prim::Pool { op, axes } = at.prim() else { return None };
    let slides = Slide::all(axes, &at.arg(0).shape(), &at.shape());
    let is_flat = slides.len() == 2
        && slides.iter().all(|slide| slide.dilation == 1)
        && slides.iter().any(|slide| slide.taps > 1);
    (*op == wanted && is_flat).then_some(slides)
}

/// Whether a constant has, for each pixel of a pool, this function of how many taps fall inside.
fn follows_coverage(constant: At<'_>, slides: &[Slide], function: impl Fn(usize) -> f32) -> Option<bool> {
    let (values, pixels) = (constant.constant()?.values::<f32>().ok()?, slides[0].output * slides[1].output);
    let coverage =
        |pixel: usize| slides[0].inside(pixel / slides[1].output) * slides[1].inside(pixel % slides[1].output);
    let is_plane = values.len() == 1 || values.len() == pixels && constant.shape().ends_with(&[slides[1].output, 1]);
    Some(is_plane && (0..pixels).all(|pixel| values[pixel % values.len()] == function(coverage(pixel))))
}

pub(super) fn average_pool<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let ([sums, factor], divides) =
        root.binary(Binary::Div).map(|it| (it, true)).or_else(|| Some((root.binary(Binary::Mul)?, false)))?;
    let slides = flat_pool(sums, Reduction::Sum).filter(|_| sums.len() == root.len())?;
    let is_mean =
        follows_coverage(factor, &slides, |count| if divides { count as f32 } else { (count as f32).recip() })?;
    let is_expressible = [SAME, VALID].iter().any(|&padding| slides.iter().all(|slide| slide.has(padding)));
    (is_mean && is_expressible)
        .then(|| Form::new([sums.arg(0)], move |writer, [x]| writer.flat_pool("AVERAGE_POOL_2D", x, &slides, None)))
}

/// The compiler takes zeros around a pool's input as a floor under its result, and XNNPACK wants them back.
pub(super) fn padded_max_pool<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let [pool, floor] = root.binary(Binary::Max)?;
    let slides = flat_pool(pool, Reduction::Max).filter(|_| pool.len() == root.len())?;
    let whole = slides[0].taps * slides[1].taps;
    follows_coverage(floor, &slides, |count| if count < whole { 0.0 } else { f32::NEG_INFINITY })?
        .then(|| Form::new([pool.arg(0)], move |writer, [x]| writer.flat_pool("MAX_POOL_2D", x, &slides, Some(0.0))))
}

/// A convolution with a filter for each phase of the stride, whose results are interleaved and perhaps cropped.
pub(super) fn transposed_conv<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let (woven, starts) = match root.prim() {
        Prim::Slice { starts, steps } if *steps == [1; 4] => (root.arg(0).sole()?.unshaped(), fixed(starts)),
        _ => (root, vec![0; 4]),
    };
    let (conv, shape) = (
        (*woven.prim() == Prim::Transpose(vec![0, 1, 4, 2, 5, 3, 6])).then(|| woven.arg(0).unshaped())?.sole()?,
        woven.shape(),
    );
    let (Prim::Conv { axes, groups: 1 }, &[batch, height, down, width, across, 1, filters]) = (conv.prim(), &shape[..])
    else {
        return None;
    };
    let (whole, slides) =
        ([batch, height * down, width * across, filters], Slide::all(axes, &conv.arg(0).shape(), &conv.shape()));
    let result = if root == woven { whole[..].into() } else { root.shape() };
    let is_woven = conv.shape()[..] == [batch, height, width, down * across * filters]
        && (root == woven || root.arg(0).shape()[..] == whole);
    if !is_woven
        || [result[0], result[3]] != [batch, filters]
        || slides.iter().any(|slide| slide.stride != 1 || slide.dilation != 1)
    {
        return None;
    }
    // The filter was padded with zeros to whole strides, which any one of these sizes may have been.
    let (weights, phases) = (conv.arg(1).constant()?.values::<f32>().ok()?, [down, across]);
    let depth = conv.arg(0).shape()[3];
    let tap_of = |element: usize, axis: usize| {
        let (taps, phase) = (element / (depth * down * across * filters), element / filters % (down * across));
        let (taps, phase) =
            ([taps / slides[1].taps, taps % slides[1].taps][axis], [phase / across, phase % across][axis]);
        (slides[axis].taps - 1 - taps) * phases[axis] + phase
    };
    let least = [0, 1].map(|axis| {
        (0..weights.len())
            .step_by(filters)
            .filter(|&at| weights[at..at + filters].iter().any(|&w| w != 0.0))
            .map(|at| tap_of(at, axis) + 1)
            .max()
            .unwrap_or(1)
    });
    let size = |axis: usize, padding: i64| {
        let (Slide { input, taps, before, .. }, stride) = (slides[axis], phases[axis]);
        let before = (taps - 1).checked_sub(before)? * stride + starts[axis + 1];
        (least[axis]..=taps * stride).find(|&taps| {
            Slide { input: result[axis + 1], output: input, taps, stride, dilation: 1, before }.has(padding)
        })
    };
    let (padding, sizes) =
        [SAME, VALID].into_iter().find_map(|padding| Some((padding, [size(0, padding)?, size(1, padding)?])))?;
    Some(Form::new([conv.arg(0), conv.arg(1)], move |writer, [x, phased]| {
        let ([high, wide], bias) =
            ([slides[0].taps, slides[1].taps], Operand::constant(Tensor::zeros(DType::F32, &[filters])?));
        let filter = writer.formula([phased], |[phased]| {
            let ordered = phased
                .reverse(0)
                .reverse(1)
                .reshape(&dims(&[high, wide, depth, down, across, filters]))
                .transpose(&[5, 0, 3, 1, 4, 2]);
            ordered
                .reshape(&dims(&[filters, high * down, wide * across, depth]))
                .narrow(1, 0, sizes[0])
                .narrow(2, 0, sizes[1])
        })?;
        let options = vec![entry("padding", padding), entry("stride_h", down as i64), entry("stride_w", across as i64)];
        Ok(writer.operator(
            "TRANSPOSE_CONV",
            &[&Operand::ints(result.iter().copied()), &filter, x, &bias],
            options,
            DType::F32,
            &result,
        ))
    }))
}

/// How an operator relates the pixels of an axis before and after.
#[derive(Clone, Copy)]
struct Resizing {
    aligns_corners: bool,
    has_half_pixels: bool,
}

impl Resizing {
    const ALL: [Resizing; 3] = [
        Resizing { aligns_corners: false, has_half_pixels: true },
        Resizing { aligns_corners: false, has_half_pixels: false },
        Resizing { aligns_corners: true, has_half_pixels: false },
    ];

    /// Where the centre of each new pixel lies among the old ones.
    fn centres(self, old: usize, new: usize) -> impl Iterator<Item = f32> {
        let lost = usize::from(self.aligns_corners && new > 1);
        let (scale, half) = ((old - lost) as f32 / (new - lost) as f32, if self.has_half_pixels { 0.5 } else { 0.0 });
        (0..new).map(move |at| (at as f32 + half) * scale)
    }

    fn form<'f>(self, name: &'static str, x: At<'f>, root: At<'f>) -> Form<'f> {
        let (shape, options) = (
            root.shape(),
            vec![entry("align_corners", self.aligns_corners), entry("half_pixel_centers", self.has_half_pixels)],
        );
        Form::new([x], move |writer, [x]| {
            Ok(writer.operator(name, &[x, &Operand::ints([shape[1], shape[2]])], options, DType::F32, &shape))
        })
    }
}

/// The images that it takes pixels of along an axis, and which ones.
fn picks(at: At<'_>, axis: usize) -> Option<(At<'_>, Vec<i64>)> {
    let is_pick = *at.prim() == Prim::Gather { axis, batch: 0 }
        && at.shape().len() == 4
        && at.arg(1).shape().len() == 1
        && at.arg(0).len() > 0;
    is_pick.then(|| Some((at.arg(0), at.arg(1).constant()?.ints().ok()?)))?
}

fn are_pixels(picks: &[i64], old: usize, wholes: impl Iterator<Item = f32>) -> bool {
    wholes.map(|whole| (whole as i64).clamp(0, old as i64 - 1)).eq(picks.iter().copied())
}

pub(super) fn resize_nearest<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let (wide, rows) = picks(root, 1)?;
    let (x, columns) = picks(wide, 2)?;
    let fits = |resizing: &Resizing| {
        [(&rows, x.shape()[1]), (&columns, x.shape()[2])].into_iter().all(|(picks, old)| {
            are_pixels(
                picks,
                old,
                resizing.centres(old, picks.len()).map(if resizing.aligns_corners { f32::round } else { f32::floor }),
            )
        })
    };
    Some(Resizing::ALL.into_iter().find(fits)?.form("RESIZE_NEAREST_NEIGHBOR", x, root))
}

/// The images of `low + (high - low) * fraction`, if that resizes them along an axis in this way.
fn interpolated(at: At<'_>, axis: usize, resizing: Resizing) -> Option<At<'_>> {
    let [low, step] = at.binary(Binary::Add)?;
    let [gap, fractions] = step.binary(Binary::Mul)?;
    let [high, _] = gap.binary(Binary::Sub).filter(|[_, subtracted]| *subtracted == low)?;
    let ((x, lows), (other, highs)) = (picks(low, axis)?, picks(high, axis)?);
    let (old, half) = (x.shape()[axis], if resizing.has_half_pixels { 0.5 } else { 0.0 });
    let places = || resizing.centres(old, lows.len()).map(|centre| centre - half);
    let lies_along = fractions.shape().iter().rev().nth(3 - axis) == Some(&lows.len()) && at.shape() == low.shape();
    let has_fractions =
        places().map(|place| place - place.floor()).eq(fractions.constant()?.values::<f32>().ok()?.iter().copied());
    (x == other
        && lies_along
        && has_fractions
        && are_pixels(&lows, old, places().map(f32::floor))
        && are_pixels(&highs, old, places().map(f32::ceil)))
    .then_some(x)
}

pub(super) fn resize_bilinear<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    Resizing::ALL.into_iter().find_map(|resizing| {
        Some(resizing.form("RESIZE_BILINEAR", interpolated(interpolated(root, 1, resizing)?, 2, resizing)?, root))
    })
}
