//! A chain of convolutions, run a band of lines at a time, so that the images between them never leave the cache.
//!
//! Each thread takes a range of the last layer's lines. A layer computes only the lines that the next one is about to
//! read, into a buffer that slides down its image, so nothing is computed twice except where two threads meet.

use std::ops::Range;

use crate::conv::Conv;
use crate::gemm::Packed;
use crate::scratch::Scratch;
use crate::window::{Slide, Window};
use crate::{Disjoint, Epilogue, Machine, depthwise};

/// A band is as tall as keeps the widest image's share of it about this large.
const BAND_ELEMENTS: usize = 24 << 10;

#[derive(Clone, Copy)]
pub enum Layer<'a> {
    Conv(&'a Conv, &'a Packed),
    Depthwise(&'a Window, &'a [f32]),
}

/// In all but the last, the epilogue's loop has null where it reads the layer's result, and as its only output.
pub type Stage<'a> = (Layer<'a>, Epilogue<'a>);

impl Layer<'_> {
    fn window(&self) -> &Window {
        match self {
            Layer::Conv(conv, _) => conv.window(),
            Layer::Depthwise(window, _) => window,
        }
    }

    fn height(&self) -> Slide {
        self.window().axes[1]
    }

    /// The elements in a line of the result.
    fn line_len(&self) -> usize {
        let channels = match self {
            Layer::Conv(conv, _) => conv.filters(),
            Layer::Depthwise(window, _) => window.channels,
        };
        self.window().axes[2].output * channels
    }

    fn check(&self, source_len: usize, epilogue: &Epilogue<'_>) -> usize {
        let window = self.window();
        assert!(window.axes[0] == Slide::UNIT && source_len == window.input_pixels() * window.channels);
        let len = window.batch * self.height().output * self.line_len();
        match self {
            Layer::Conv(conv, filter) => conv.check(filter, len, epilogue),
            Layer::Depthwise(window, filter) => depthwise::check(window, filter, len, epilogue),
        }
        len
    }
}

/// Each stage reads the result of the one before, in that shape. The windows have two axes, and no image is empty.
pub fn run(machine: &Machine, out: &Disjoint<'_, f32>, source: &[f32], stages: &[Stage<'_>]) {
    assert_eq!(out.len(), stages.iter().fold(source.len(), |len, (layer, epilogue)| layer.check(len, epilogue)));
    for pair in stages.windows(2) {
        assert_eq!(pair[0].0.height().output, pair[1].0.height().input);
        assert_eq!(pair[0].0.window().batch, pair[1].0.window().batch);
    }
    let last = stages[stages.len() - 1].0;
    let (height, lines) = (last.height().output, last.window().batch * last.height().output);
    let widest = stages.iter().map(|(layer, _)| layer.line_len() * layer.height().output / height).max().unwrap_or(1);
    let band = BAND_ELEMENTS.div_ceil(widest.max(1)).min(height);
    let tasks = lines.div_ceil(band).next_multiple_of(machine.threads()).min(lines);
    machine.in_runs(tasks, |own| {
        let mut chain = Chain::new(machine, stages, source.as_ptr(), band);
        for task in own {
            let (mut line, end) = (task * lines / tasks, (task + 1) * lines / tasks);
            while line < end {
                let (image, y) = (line / height, line % height);
                let count = (height - y).min(end - line);
                // SAFETY: the lengths were checked, and each task has lines of its own, and no more than a band.
                unsafe { chain.compute(stages.len() - 1, out.at(0), image, y..y + count) };
                line += count;
            }
        }
    });
}

struct Chain<'a> {
    machine: &'a Machine,
    stages: &'a [Stage<'a>],
    source: *const f32,
    /// For each stage but the last.
    buffers: Vec<Buffer>,
}

/// Adjacent lines of a stage's result, counted through all of its images.
struct Buffer {
    memory: Scratch,
    capacity: usize,
    held: Range<usize>,
}

impl<'a> Chain<'a> {
    fn new(machine: &'a Machine, stages: &'a [Stage<'a>], source: *const f32, mut band: usize) -> Chain<'a> {
        let mut buffers = Vec::with_capacity(stages.len());
        for pair in stages.windows(2).rev() {
            let (writer, reader) = (pair[0].0, pair[1].0.height());
            // Room for one more band halves how often the lines that two bands share are moved.
            let spare = if reader.reach(1) > reader.stride { band * reader.stride } else { 0 };
            band = reader.reach(band).min(reader.input);
            let capacity = (band + spare).min(reader.input);
            let memory = Scratch::for_task(capacity * writer.line_len() * size_of::<f32>());
            buffers.push(Buffer { memory, capacity, held: 0..0 });
        }
        buffers.reverse();
        Chain { machine, stages, source, buffers }
    }

    /// Writes lines of a stage's result to where they would lie if all of it started at `out`.
    ///
    /// # Safety
    /// Those lines can be written, the stages were checked, and a stage's lines are asked for in ascending order.
    unsafe fn compute(&mut self, stage: usize, out: *mut f32, image: usize, lines: Range<usize>) {
        let (layer, mut epilogue) = self.stages[stage];
        // SAFETY: passed on, and `hold` leaves what the lines read where `source` says.
        unsafe {
            let source = match stage {
                0 => self.source,
                _ => self.hold(stage - 1, image, layer.height().under(lines.clone())),
            };
            let placed = epilogue.then.map(|(_, operands)| operands.with_null_as(out.cast()));
            epilogue.then = epilogue.then.map(|(bound, _)| bound).zip(placed.as_ref());
            let first = image * layer.height().output;
            let lines = first + lines.start..first + lines.end;
            match layer {
                Layer::Conv(conv, filter) => conv.lines(out, source, filter, &epilogue, lines),
                Layer::Depthwise(window, filter) => {
                    depthwise::lines(self.machine.isa(), out, source, filter, window, &epilogue, lines)
                }
            }
        }
    }

    /// Brings lines into a stage's buffer, and gives the address that the whole result would have.
    ///
    /// # Safety
    /// As for `compute`.
    unsafe fn hold(&mut self, stage: usize, image: usize, lines: Range<usize>) -> *const f32 {
        let (layer, Buffer { memory, capacity, held }) = (self.stages[stage].0, &mut self.buffers[stage]);
        let (first, len) = (image * layer.height().output, layer.line_len());
        let (wanted, memory) = (first + lines.start..first + lines.end, memory.values::<f32>(*capacity * len));
        if wanted.start >= held.end {
            *held = wanted.start..wanted.start;
        } else if wanted.end - held.start > *capacity {
            memory.copy_within((wanted.start - held.start) * len..held.len() * len, 0);
            held.start = wanted.start;
        }
        let (base, missing) = (memory.as_mut_ptr().wrapping_sub(held.start * len), held.end..wanted.end);
        if !missing.is_empty() {
            held.end = wanted.end;
            // SAFETY: the buffer has room for all that is held.
            unsafe { self.compute(stage, base, image, missing.start - first..missing.end - first) };
        }
        base
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conv::filter_matrices;
    use crate::testing::{check_everywhere, convolved, noise, slide};

    #[test]
    fn a_chain_gives_what_its_layers_give_in_turn() {
        // Taps, stride, dilation and padding.
        let slides = [
            (1, 1, 1, [0, 0]),
            (3, 1, 1, [1, 1]),
            (3, 2, 1, [0, 1]),
            (5, 1, 1, [2, 2]),
            (1, 2, 1, [0, 0]),
            (3, 1, 2, [7, 6]),
        ];
        for seed in (0..72).step_by(5) {
            let (mut size, mut channels) = ([[29, 210], [47, 13], [7, 401]][seed % 3], 5);
            let mut expected = noise(2 * size[0] * size[1] * channels, 1);
            let count = expected.len();
            for (at, special) in [f32::NAN, f32::INFINITY].into_iter().enumerate() {
                expected[(seed * 997 + at * 5003) % count] = special;
            }
            let (source, mut layers) = (expected.clone(), Vec::new());
            for (filters, choice) in [(Some(37), seed / 12), (None, seed / 2), (Some(9), seed / 36)] {
                let (taps, stride, dilation, padding) = slides[choice % slides.len()];
                let [height, width] = size.map(|input| slide(input, taps, stride, dilation, padding));
                let window = Window { batch: 2, axes: [Slide::UNIT, height, width], channels };
                let (groups, filters) = filters.map_or((channels, channels), |filters| (1, filters));
                let (filter, bias) = (noise(window.taps() * channels / groups * filters, 2), noise(filters, 3));
                expected = convolved(&window, groups, &expected, &filter, &bias);
                layers.push((window, groups, filter, bias));
                (size, channels) = ([height.output, width.output], filters);
            }
            check_everywhere(seed, &expected, 1e-3, |machine, out| {
                let convs = [&layers[0], &layers[2]].map(|(window, _, filter, bias)| {
                    let matrices = filter_matrices(filter.len() / bias.len(), bias.len(), 1);
                    (
                        Conv::new(machine.isa(), *window, 1, bias.len()).unwrap(),
                        Packed::new(machine, &mut Default::default(), filter, &matrices).unwrap(),
                    )
                });
                let [first, last] = convs.each_ref().map(|(conv, filter)| Layer::Conv(conv, filter));
                let epilogues = layers.iter().map(|(.., bias)| Epilogue { bias: Some(bias), ..Epilogue::NONE });
                let stages: Vec<_> =
                    [first, Layer::Depthwise(&layers[1].0, &layers[1].2), last].into_iter().zip(epilogues).collect();
                run(machine, &Disjoint::new(out), &source, &stages);
            });
        }
    }
}
