//! Convolution by Winograd's F(4, 3), which takes 6 products for 4 outputs of 3 taps, where the direct way takes 12.
//! Along both axes of a 3×3 filter, that is 36 products for 144.
//!
//! A filter transformed along both is four times as large, and streaming it from memory would cost more than the
//! arithmetic saved. So a filter is never kept transformed across: the kernel does that in its registers. A tile that is
//! not finite is computed again directly, as the transforms would smear its NaNs.
//!
//! With a dilation, the pixels of a tile lie that far apart, and tiles interleave.

mod block;
mod filter;
mod sliver;
pub mod tall;
mod transform;

use crate::simd::specialised;
use crate::window::{Slide, Window};
use crate::{Disjoint, Epilogue, Isa, Machine};
use block::Block;
pub use filter::Filter;

/// The channels of a sliver.
const DEPTH: usize = 32;
/// The vectors of filters in a panel, which share one pass over the transformed inputs.
const VECTORS: usize = 2;
/// The most tiles that share one pass over the filter. Their sums must stay in the second-level cache.
const MAX_TILES: usize = 52;
/// So should their transformed inputs, which every panel reads.
const MAX_INPUT_BYTES: usize = 1 << 20;

/// The outputs that are computed together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tile {
    /// Four by four, for a 3×3 filter.
    Square,
    /// Four across, for a filter of three taps across and so many down.
    Line(usize),
}

impl Tile {
    /// The quickest for a convolution without groups, unless that is to compute it directly.
    pub fn best(isa: Isa, window: &Window, filters: usize) -> Option<Tile> {
        let [depth, height, width] = window.axes;
        let fits = |axis: Slide| (axis.taps, axis.stride) == (3, 1);
        // Each in multiply-adds of vectors. Fetching a line of three weights from memory takes as long as 75 of them.
        let [inputs, outputs] = [window.channels, filters].map(|count| count.div_ceil(isa.lanes()) as f64);
        let cost = |tile: Tile| {
            let (tiles, blocks, lines) = (tile.count(window) as f64, tile.blocks(window) as f64, tile.lines() as f64);
            let weights = (window.channels * filters.div_ceil(VECTORS * isa.lanes()) * VECTORS) as f64;
            let transforms = 75.0 * (lines * inputs + tile.lines_of_sums() as f64 * outputs);
            weights * lines * (7.0 * tiles + 8.0 * blocks).max(75.0) + tiles * transforms
        };
        let direct = (window.channels * height.taps) as f64 * outputs * (2.7 * window.output_pixels() as f64).max(75.0);
        let tiles = [Tile::Line(height.taps), Tile::Square].into_iter().take(1 + usize::from(fits(height)));
        let tiles = tiles.filter(|_| depth == Slide::UNIT && fits(width));
        tiles.filter(|&tile| cost(tile) < direct).min_by(|&a, &b| cost(a).total_cmp(&cost(b)))
    }

    fn height(self) -> usize {
        if self == Tile::Square { 4 } else { 1 }
    }

    /// How many lines of six points its transformed input has.
    fn lines(self) -> usize {
        if let Tile::Line(taps) = self { taps } else { 6 }
    }

    fn taps(self) -> usize {
        if let Tile::Line(taps) = self { taps } else { 3 }
    }

    fn lines_of_sums(self) -> usize {
        if self == Tile::Square { 6 } else { 1 }
    }

    /// How many cover an image, down and across.
    fn counts(self, Window { axes: [_, height, width], .. }: &Window) -> [usize; 2] {
        [(height, self.height()), (width, 4)].map(|(&Slide { output, dilation, .. }, len)| {
            output / (len * dilation) * dilation + dilation.min(output % (len * dilation))
        })
    }

    fn count(self, window: &Window) -> usize {
        window.batch * self.counts(window).iter().product::<usize>()
    }

    /// Into how many blocks the tiles must be cut.
    fn blocks(self, window: &Window) -> usize {
        let fitting = MAX_INPUT_BYTES / (6 * self.lines() * size_of::<f32>() * window.channels).max(1);
        self.count(window).div_ceil(fitting.clamp(16, MAX_TILES))
    }
}

pub fn convolve(
    machine: &Machine,
    out: &Disjoint<'_, f32>,
    source: &[f32],
    filter: &Filter,
    window: &Window,
    epilogue: &Epilogue<'_>,
) {
    assert!(filter.channels == window.channels && filter.tile.taps() == window.axes[1].taps);
    assert_eq!(source.len(), window.input_pixels() * window.channels);
    assert_eq!(out.len(), window.output_pixels() * filter.filters);
    epilogue.check(filter.filters, out.len());
    if out.len() == 0 {
        return;
    }
    let (tiles, panels) = (filter.tile.count(window), filter.filters.div_ceil(VECTORS * filter.isa.lanes()));
    let cost = tiles * window.channels * filter.filters * filter.tile.lines() / 6;
    let threads = if machine.is_worth_sharing(cost) { machine.threads() } else { 1 };
    // Threads that divide the tiles each read all of the filter, and those that divide the filter transform all tiles.
    let shares_tiles = 3 * tiles > filter.filters;
    let blocks = filter.tile.blocks(window).next_multiple_of(if shares_tiles { threads } else { 1 }).min(tiles);
    let parts = if blocks % threads == 0 { 1 } else { threads.min(panels) };
    let kernel = specialised!(filter.isa, fn<V>(block: &Block<'_>) { block.run::<V>() });
    machine.for_each(blocks * parts, cost, |task| {
        let (block, part) = (task % blocks, task / blocks);
        let first_tile = |block: usize| block * tiles / blocks;
        let block = Block {
            window,
            source: source.as_ptr(),
            filter,
            out: out.at(0),
            epilogue,
            tiles: first_tile(block)..first_tile(block + 1),
            panels: part * panels / parts..(part + 1) * panels / parts,
        };
        // SAFETY: the lengths were asserted, and each task has a block of its own.
        unsafe { kernel(&block) }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check_everywhere, convolved, noise, slide};

    #[test]
    fn gives_what_direct_convolution_gives() {
        let sizes = [[3, 3], [4, 5], [7, 7], [9, 14], [13, 6], [23, 31]];
        let paddings = [[0, 0], [1, 1], [0, 1], [5, 2]];
        let widths = [[1, 1], [7, 33], [31, 16], [32, 17], [33, 65], [70, 9]];
        let dilations = [[1, 1], [2, 2], [1, 1], [1, 3], [1, 1], [6, 5], [1, 1]];
        // Each with its stride down.
        let tiles = [(Tile::Square, 1), (Tile::Line(3), 1), (Tile::Square, 1), (Tile::Line(1), 2), (Tile::Line(2), 3)];
        for case in 0..72 {
            let ([channels, filters], (tile, stride)) = (widths[(case + case / 6) % 6], tiles[case % 5]);
            let [height, width] = [(0, tile.taps(), stride), (1, 3, 1)].map(|(at, taps, stride)| {
                let dilation = dilations[case % 7][at];
                slide(sizes[case % 6][at] + 2 * (dilation - 1), taps, stride, dilation, paddings[case / 6 % 4])
            });
            let window = Window { batch: 1 + case % 11 / 8, axes: [Slide::UNIT, height, width], channels };
            let mut source = noise(window.input_pixels() * channels, 1);
            let (filter, bias, count) = (noise(window.taps() * channels * filters, 2), noise(filters, 3), source.len());
            for (at, special) in [f32::INFINITY, f32::NAN].into_iter().take(case / 24).enumerate() {
                source[(case * 131 + at * 977) % count] = special;
            }
            let expected = convolved(&window, 1, &source, &filter, &bias);
            check_everywhere((window, filters), &expected, 1e-4, |machine, out| {
                let filter = Filter::new(machine, &mut Default::default(), &filter, tile, [channels, filters]).unwrap();
                let epilogue = Epilogue { bias: Some(&bias), ..Epilogue::NONE };
                convolve(machine, &Disjoint::new(out), &source, &filter, &window, &epilogue);
            });
        }
    }

    #[test]
    fn is_chosen_only_with_enough_channels_and_pixels() {
        for isa in Isa::available() {
            let best = |height: Slide, width: usize, channels: usize, filters: usize| {
                let axes = [Slide::UNIT, height, slide(width, 3, 1, 1, [1, 1])];
                Tile::best(isa, &Window { batch: 1, axes, channels }, filters)
            };
            let down = |size: usize| slide(size, 3, 1, 1, [1, 1]);
            assert_eq!(best(down(20), 20, 64, 96), Some(Tile::Square));
            assert_eq!(best(down(7), 7, 512, 512), Some(Tile::Line(3)));
            assert_eq!(best(Slide::UNIT, 300, 128, 128), Some(Tile::Line(1)));
            assert_eq!(best(down(200), 200, 3, 64), None);
            assert_eq!(best(down(3), 3, 256, 256), None);
        }
    }
}
