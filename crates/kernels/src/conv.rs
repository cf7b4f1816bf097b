//! Direct `f32` convolution, as a product whose left rows are windows onto the input.

use std::ops::Range;

use thalweg_tensor::{Result, element_count};

use crate::gemm::{Gemm, Matrices, Packed, Run};
use crate::scratch::Scratch;
use crate::strided::{Layout, dense_strides};
use crate::window::{Slide, Window};
use crate::{Disjoint, Epilogue, Isa, Machine};

pub struct Conv {
    window: Window,
    /// The input's spatial sizes with the padding that the windows reach, if they reach any.
    padded: Option<[usize; 3]>,
    filters: usize,
    gemm: Gemm,
}

/// A filter `[taps, channels / groups, filters]` as one matrix for each group.
pub fn filter_matrices(rows: usize, filters: usize, groups: usize) -> Matrices {
    let columns = filters / groups;
    Matrices {
        starts: Layout::new(0, &[groups], &[columns as isize]),
        sizes: [rows, columns],
        strides: [filters as isize, 1],
    }
}

impl Conv {
    pub fn new(isa: Isa, window: Window, groups: usize, filters: usize) -> Result<Conv> {
        let Window { batch, axes, channels } = window;
        let sizes = axes.map(|axis| axis.reach(axis.output).max(axis.before + axis.input));
        let shape = [batch, sizes[0], sizes[1], sizes[2], channels];
        element_count(&shape)?;
        let (strides, depth) = (dense_strides(&shape), channels / groups);

        let steps: Vec<_> =
            [strides[0]].into_iter().chain((0..3).map(|at| strides[at + 1] * axes[at].stride as isize)).collect();
        let rows = Layout::new(0, &[batch, axes[0].output, axes[1].output, axes[2].output], &steps);
        let tap_steps: Vec<_> = (0..3).map(|at| strides[at + 1] * axes[at].dilation as isize).collect();
        let taps = Layout::new(0, &axes.map(|axis| axis.taps), &tap_steps);
        let mut runs = Vec::<Run>::new();
        for offset in (0..taps.len()).map(|tap| taps.locate(tap)) {
            match runs.last_mut() {
                Some(run) if run.offset + run.len == offset => run.len += depth,
                _ => runs.push(Run { offset, len: depth }),
            }
        }
        let layouts = [Layout::new(0, &[groups], &[depth as isize]), rows, Layout::dense(groups)];
        let padded = (sizes != axes.map(|axis| axis.input)).then_some(sizes);
        Ok(Conv { window, padded, filters, gemm: Gemm::of_runs(isa, layouts, &runs, filters / groups, true) })
    }

    /// The filter was packed from its [`filter_matrices`].
    pub fn run(
        &self,
        machine: &Machine,
        out: &Disjoint<'_, f32>,
        source: &[f32],
        filter: &Packed,
        epilogue: &Epilogue<'_>,
    ) -> Result<()> {
        let Window { batch, channels, .. } = self.window;
        assert_eq!(source.len(), self.window.input_pixels() * channels);
        let Some(sizes @ [depth, height, width]) = self.padded else {
            self.gemm.run(machine, out, source, filter, epilogue);
            return Ok(());
        };
        // A copy with the zeros in it costs one pass, and spares every tile a test for every tap.
        let (line_len, len) = (width * channels, batch * depth * height * width * channels);
        let mut scratch = Scratch::new(len.saturating_mul(size_of::<f32>()))?;
        let padded = scratch.values::<f32>(len);
        // SAFETY: the source's length was asserted.
        machine.fill(padded, line_len, line_len, |lines, out| unsafe { self.pad(sizes, out, source.as_ptr(), lines) });
        self.gemm.run(machine, out, padded, filter, epilogue);
        Ok(())
    }

    pub fn window(&self) -> &Window {
        &self.window
    }

    pub(crate) fn filters(&self) -> usize {
        self.filters
    }

    pub(crate) fn check(&self, filter: &Packed, out_len: usize, epilogue: &Epilogue<'_>) {
        self.gemm.check(filter, out_len, epilogue);
    }

    /// Some lines of one image of the result, counted through all of its images, on this thread.
    ///
    /// # Safety
    /// The window has no depth, the operands have passed [`Conv::check`], and what those lines read and write is valid.
    pub(crate) unsafe fn lines(
        &self,
        out: *mut f32,
        source: *const f32,
        filter: &Packed,
        epilogue: &Epilogue<'_>,
        lines: Range<usize>,
    ) {
        let [_, height, width] = self.window.axes;
        let rows = lines.start * width.output..lines.end * width.output;
        let Some(sizes) = self.padded else {
            // SAFETY: passed on.
            return unsafe { self.gemm.rows(out, source, filter, epilogue, rows) };
        };
        let first = lines.start / height.output * sizes[1] + lines.start % height.output * height.stride;
        let (count, line_len) = (height.reach(lines.len()), sizes[2] * self.window.channels);
        let mut scratch = Scratch::for_task(count * line_len * size_of::<f32>());
        let padded = scratch.values::<f32>(count * line_len);
        // SAFETY: passed on, and the rows read only the lines that are padded here.
        unsafe {
            self.pad(sizes, padded, source, first..first + count);
            self.gemm.rows(out, padded.as_ptr().wrapping_sub(first * line_len), filter, epilogue, rows);
        }
    }

    /// Lines of the padded input.
    ///
    /// # Safety
    /// The source's lines among them can be read.
    unsafe fn pad(&self, [depth, height, width]: [usize; 3], out: &mut [f32], source: *const f32, lines: Range<usize>) {
        let Window { axes, channels, .. } = self.window;
        for (line, out) in lines.zip(out.chunks_exact_mut(width * channels)) {
            let inside = |axis: Slide, position: usize| position.checked_sub(axis.before).filter(|&at| at < axis.input);
            let Some((z, y)) = inside(axes[0], line / height % depth).zip(inside(axes[1], line % height)) else {
                out.fill(0.0);
                continue;
            };
            let (own, len) =
                ((line / height / depth * axes[0].input + z) * axes[1].input + y, axes[2].input * channels);
            let (before, rest) = out.split_at_mut(axes[2].before * channels);
            before.fill(0.0);
            // SAFETY: passed on.
            rest[..len].copy_from_slice(unsafe { std::slice::from_raw_parts(source.wrapping_add(own * len), len) });
            rest[len..].fill(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check_everywhere, convolved, noise, windows};

    #[test]
    fn convolves_as_a_scalar_loop_does() {
        for (channels, groups, filters) in
            [(0, 1, 3), (1, 1, 1), (3, 1, 8), (8, 1, 2), (50, 1, 17), (5, 1, 65), (6, 3, 27), (4, 4, 8)]
        {
            for window in windows(channels) {
                let rows = window.taps() * channels / groups;
                let (source, filter, bias) =
                    (noise(window.input_pixels() * channels, 1), noise(rows * filters, 2), noise(filters, 3));
                let expected = convolved(&window, groups, &source, &filter, &bias);
                check_everywhere((window, groups, filters), &expected, 1e-4, |machine, out| {
                    let packed =
                        Packed::new(machine, &mut Default::default(), &filter, &filter_matrices(rows, filters, groups))
                            .unwrap();
                    let (conv, epilogue) = (
                        Conv::new(machine.isa(), window, groups, filters).unwrap(),
                        Epilogue { bias: Some(&bias), ..Epilogue::NONE },
                    );
                    conv.run(machine, &Disjoint::new(out), &source, &packed, &epilogue).unwrap();
                });
            }
        }
    }
}
