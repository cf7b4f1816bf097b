//! Convolutions and pools.

use thalweg_formats::proto::AttrEntry;
use thalweg_graph::attr::entry;
use thalweg_ir::{Dim, Prim, Reduction, Size, Sliding};
use thalweg_tensor::{DType, Result, Shape, Tensor};

use super::contraction::dims;
use super::writer::{Operand, Writer, refusal};

pub(super) const SAME: i64 = 0;
pub(super) const VALID: i64 = 1;

/// One axis of a window, with fixed sizes.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    pub(super) input: usize,
    pub(super) output: usize,
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) dilation: usize,
    pub(super) before: usize,
}

impl Slide {
    /// A window over one axis gets a second.
    pub(super) fn all(axes: &[Sliding], input: &[usize], output: &[usize]) -> Vec<Slide> {
        let unit =
            (axes.len() == 1).then_some(Slide { input: 1, output: 1, taps: 1, stride: 1, dilation: 1, before: 0 });
        let slide = |(at, Sliding { taps, stride, dilation, before }): (usize, &Sliding)| {
            let [taps, before] = [taps, before].map(|size| size.eval(&[]) as usize);
            Slide {
                input: input[at + 1],
                output: output[at + 1],
                taps,
                stride: *stride,
                dilation: if taps == 1 { 1 } else { *dilation },
                before,
            }
        };
        unit.into_iter().chain(axes.iter().enumerate().map(slide)).collect()
    }

    /// How many positions the windows cover, with the padding.
    pub(super) fn reach(&self) -> usize {
        (self.output - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }

    /// How many taps of a window without dilation fall inside the input.
    pub(super) fn inside(&self, position: usize) -> usize {
        let start = position * self.stride;
        (start + self.taps).min(self.before + self.input).saturating_sub(start.max(self.before))
    }

    pub(super) fn has(&self, padding: i64) -> bool {
        match padding {
            SAME => {
                self.output == self.input.div_ceil(self.stride)
                    && self.before == self.reach().saturating_sub(self.input) / 2
            }
            _ => self.before == 0 && (self.reach()..self.reach() + self.stride).contains(&self.input),
        }
    }
}

/// The shape of images with these sizes between their batch and their channels.
fn images(like: &[usize], slides: &[Slide], size: fn(&Slide) -> usize) -> Shape {
    [like[0]].into_iter().chain(slides.iter().map(size)).chain([like[like.len() - 1]]).collect()
}

/// An option for each axis.
fn per_axis(slides: &[Slide], name: fn(&str) -> String, value: fn(&Slide) -> usize) -> impl Iterator<Item = AttrEntry> {
    ["d", "h", "w"][3 - slides.len()..]
        .iter()
        .zip(slides)
        .map(move |(axis, slide)| entry(&name(axis), value(slide) as i64))
}

impl Writer<'_> {
    /// The images that the windows cover and no more, with the filler where they pass the edges.
    fn covered(&mut self, x: &Operand, slides: &[Slide], filler: Tensor) -> Result<Operand> {
        let starts: Vec<_> =
            [0].into_iter().chain(slides.iter().map(|slide| slide.before)).chain([0]).map(Size::from).collect();
        let whole = images(&x.shape, slides, |slide| slide.reach().max(slide.before + slide.input));
        let (steps, origin) = (vec![1; whole.len()], vec![Size::ZERO; whole.len()]);
        let padded = self.primitive(
            &Prim::Pad { starts, steps: steps.clone() },
            &[x.clone(), Operand::constant(filler)],
            x.dtype,
            &whole,
        )?;
        let has_spare = slides.iter().any(|slide| slide.before + slide.input >= slide.reach() + slide.stride);
        if has_spare {
            self.derive(Prim::Slice { starts: origin, steps }, &padded, &images(&whole, slides, Slide::reach))
        } else {
            Ok(padded)
        }
    }

    /// The images, and the options for their padding and strides. `SAME` serves only if it pads as `filler` would.
    fn sliding(
        &mut self,
        x: &Operand,
        slides: &[Slide],
        filler: f32,
        allows_same: bool,
    ) -> Result<(Operand, Vec<AttrEntry>)> {
        let x = x.reshaped(&images(&x.shape, slides, |slide| slide.input));
        let padding = [VALID, SAME][..1 + usize::from(allows_same)]
            .iter()
            .find(|&&padding| slides.iter().all(|slide| slide.has(padding)));
        let x = if padding.is_some() { x } else { self.covered(&x, slides, Tensor::scalar(filler))? };
        let strides = per_axis(slides, |axis| format!("stride_{axis}"), |slide| slide.stride);
        Ok((x, strides.chain([entry("padding", *padding.unwrap_or(&VALID))]).collect()))
    }

    pub(super) fn conv(
        &mut self,
        x: &Operand,
        filter: &Operand,
        axes: &[Sliding],
        groups: usize,
        shape: &[usize],
    ) -> Result<Operand> {
        if x.dtype != DType::F32 || axes.len() == 3 && groups > 1 {
            return Err(refusal(format_args!(
                "a convolution of {} over {} axes in {groups} groups",
                x.dtype,
                axes.len()
            )));
        }
        if x.len() == 0 || filter.len() == 0 {
            return self.broadcast(&Operand::constant(Tensor::scalar(0f32)), shape);
        }
        let (slides, depth, filters) =
            (Slide::all(axes, &x.shape, shape), filter.shape[filter.rank() - 2], shape[shape.len() - 1]);
        let (x, mut options) = self.sliding(x, &slides, 0.0, true)?;
        options.extend(per_axis(&slides, |axis| format!("dilation_{axis}_factor"), |slide| slide.dilation));
        let (name, filter) = match slides[..] {
            [height, width] if depth == 1 && groups > 1 => {
                options.push(entry("depth_multiplier", (filters / groups) as i64));
                ("DEPTHWISE_CONV_2D", filter.reshaped(&[1, height.taps, width.taps, filters]))
            }
            [height, width] => (
                "CONV_2D",
                self.transpose(&filter.reshaped(&[height.taps, width.taps, depth, filters]), &[3, 0, 1, 2])?,
            ),
            _ => ("CONV_3D", filter.clone()),
        };
        let bias = Operand::constant(Tensor::zeros(DType::F32, &[filters])?);
        Ok(self
            .operator(name, &[&x, &filter, &bias], options, DType::F32, &images(shape, &slides, |slide| slide.output))
            .reshaped(shape))
    }

    /// Over two axes without dilation. Only `VALID` windows count the filler, where it is not `None`.
    pub(super) fn flat_pool(
        &mut self,
        name: &str,
        x: &Operand,
        slides: &[Slide],
        filler: Option<f32>,
    ) -> Result<Operand> {
        let (x, mut options) = self.sliding(x, slides, filler.unwrap_or(f32::NEG_INFINITY), filler.is_none())?;
        options.extend([entry("filter_height", slides[0].taps as i64), entry("filter_width", slides[1].taps as i64)]);
        Ok(self.operator(name, &[&x], options, DType::F32, &images(&x.shape, slides, |slide| slide.output)))
    }

    pub(super) fn pool(&mut self, op: Reduction, x: &Operand, axes: &[Sliding], shape: &[usize]) -> Result<Operand> {
        let slides = Slide::all(axes, &x.shape, shape);
        let is_flat =
            x.dtype == DType::F32 && x.len() > 0 && slides.len() == 2 && slides.iter().all(|slide| slide.dilation == 1);
        let taps = slides.iter().map(|slide| slide.taps).product::<usize>();
        let pooled = match op {
            Reduction::Max if is_flat && taps > 1 => self.flat_pool("MAX_POOL_2D", x, &slides, None)?,
            Reduction::Sum if is_flat && taps > 1 => {
                let means = self.flat_pool("AVERAGE_POOL_2D", x, &slides, Some(0.0))?;
                self.formula([&means], |[means]| means * taps as f64)?
            }
            // One axis after another, as slices for each tap.
            _ => {
                let covered = self.covered(
                    &x.reshaped(&images(&x.shape, &slides, |slide| slide.input)),
                    &slides,
                    op.identity(x.dtype)?,
                )?;
                self.formula([&covered], |[covered]| {
                    let pooled = (1..).zip(&slides).fold(covered, |x, (axis, slide)| {
                        let tap = |tap: usize| {
                            x.slice_axis(axis, tap * slide.dilation, Dim::from(slide.output), slide.stride as i64)
                        };
                        (1..slide.taps).fold(tap(0), |whole, at| whole.binary(op.combiner(), tap(at)))
                    });
                    pooled.reshape(&dims(shape))
                })?
            }
        };
        Ok(pooled.reshaped(shape))
    }
}
