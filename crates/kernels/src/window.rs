//! The geometry of a window that slides over an array laid out as `[batch, depth, height, width, channels]`.

use std::ops::Range;

/// One spatial axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    pub input: usize,
    pub output: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before the input. That after it is whatever `output` calls for.
    pub before: usize,
}

impl Slide {
    /// An axis that a window of lower rank lacks.
    pub const UNIT: Slide = Slide { input: 1, output: 1, taps: 1, stride: 1, dilation: 1, before: 0 };

    /// How many positions, padding included, lie under so many adjacent outputs.
    pub(crate) fn reach(&self, outputs: usize) -> usize {
        outputs.saturating_sub(1) * self.stride + self.taps.saturating_sub(1) * self.dilation + 1
    }

    /// The input positions that lie under some outputs.
    pub(crate) fn under(&self, outputs: Range<usize>) -> Range<usize> {
        let (start, clip) = (outputs.start * self.stride, |at: usize| at.saturating_sub(self.before).min(self.input));
        clip(start)..clip(start + self.reach(outputs.len()))
    }

    /// The taps that fall inside the input at an output position.
    #[inline]
    pub(crate) fn taps_at(&self, position: usize) -> Range<usize> {
        let start = position * self.stride;
        if self.dilation == 1 {
            let end = (self.before + self.input).saturating_sub(start).min(self.taps);
            return self.before.saturating_sub(start).min(end)..end;
        }
        let end = (self.before + self.input).saturating_sub(start).div_ceil(self.dilation).min(self.taps);
        self.before.saturating_sub(start).div_ceil(self.dilation).min(end)..end
    }

    /// The input position under one of [`Slide::taps_at`].
    #[inline]
    pub(crate) fn source(&self, position: usize, tap: usize) -> usize {
        position * self.stride + tap * self.dilation - self.before
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub batch: usize,
    pub axes: [Slide; 3],
    /// Of the input.
    pub channels: usize,
}

impl Window {
    pub fn input_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.input).product::<usize>()
    }

    pub fn output_pixels(&self) -> usize {
        self.batch * self.axes.iter().map(|axis| axis.output).product::<usize>()
    }

    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.taps).product()
    }

    /// An output pixel's image, and its position along each axis.
    #[inline]
    pub(crate) fn place(&self, pixel: usize) -> (usize, [usize; 3]) {
        let [depth, height, width] = self.axes.map(|axis| axis.output);
        let (line, plane) = (pixel / width, pixel / width / height);
        (plane / depth, [plane % depth, line % height, pixel % width])
    }

    /// For each of these output pixels, where the input pixels under it start, in elements.
    #[inline]
    pub(crate) fn for_each_window(&self, pixels: Range<usize>, mut visit: impl FnMut(&[usize])) {
        let (width, mut taps) = (self.axes[2], Vec::new());
        let (mut column, mut was_whole) = (pixels.start % width.output.max(1), false);
        for pixel in pixels {
            let is_whole = width.taps_at(column).len() == width.taps;
            if was_whole && is_whole && column > 0 {
                taps.iter_mut().for_each(|tap| *tap += width.stride * self.channels);
            } else {
                taps.clear();
                self.for_each_tap(pixel, |_, under| taps.push(under * self.channels));
            }
            visit(&taps);
            (column, was_whole) = (if column + 1 == width.output { 0 } else { column + 1 }, is_whole);
        }
    }

    /// For each tap of an output pixel that falls inside the input: its number, and the input pixel under it.
    #[inline]
    pub(crate) fn for_each_tap(&self, pixel: usize, mut visit: impl FnMut(usize, usize)) {
        let ([depth, height, width], (image, [z, y, x])) = (&self.axes, self.place(pixel));
        let (rows, columns) = (height.taps_at(y), width.taps_at(x));
        for i in depth.taps_at(z) {
            for j in rows.clone() {
                let line = (image * depth.input + depth.source(z, i)) * height.input + height.source(y, j);
                for k in columns.clone() {
                    visit((i * height.taps + j) * width.taps + k, line * width.input + width.source(x, k));
                }
            }
        }
    }
}
