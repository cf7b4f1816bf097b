//! A filter in the order of use. For square tiles it has been transformed down, but not yet across.

use thalweg_tensor::Result;

use super::{DEPTH, Tile, VECTORS, transform};
use crate::{Isa, Machine, Piece, Shelf};

/// For square tiles, which line holds each tap as it was. The first and the last are points too. The middle one follows
/// the points, for a tile that is not finite.
const TAP_LINES: [usize; 3] = [0, 6, 5];

/// `[panels, lines, slivers, 3, depth, VECTORS * lanes]`, filled up with zeros.
pub struct Filter {
    pub(super) isa: Isa,
    pub(super) tile: Tile,
    pub(super) channels: usize,
    pub(super) filters: usize,
    data: Piece,
}

impl Filter {
    /// From `[taps, 3, channels, filters]`.
    pub fn new(
        machine: &Machine,
        shelf: &mut Shelf,
        source: &[f32],
        tile: Tile,
        [channels, filters]: [usize; 2],
    ) -> Result<Filter> {
        let width = VECTORS * machine.isa().lanes();
        let (line_len, count) = (3 * channels * width, stored_lines(tile));
        let len = filters.div_ceil(width) * count * line_len;
        let mut data = shelf.take(len * size_of::<f32>())?;
        machine.fill(data.values::<f32>(len), line_len, line_len, |lines, out| {
            for (line, out) in lines.zip(out.chunks_exact_mut(line_len)) {
                let first = line / count * width;
                let plain = (0..tile.taps()).find(|&down| line_of_tap(tile, down) == line % count);
                for (across, channel) in (0..3 * channels).map(|row| (row / channels, row % channels)) {
                    let tap = |down: usize| &source[((3 * down + across) * channels + channel) * filters + first..];
                    let out = &mut out[row(channels, across, channel) * width..][..width.min(filters - first)];
                    match plain {
                        Some(down) => out.copy_from_slice(&tap(down)[..out.len()]),
                        None => {
                            let (point, taps) =
                                (transform::POINTS[line % count], tap(0).iter().zip(tap(1)).zip(tap(2)));
                            out.iter_mut().zip(taps).for_each(|(out, ((a, b), c))| *out = (c * point + b) * point + a);
                        }
                    }
                }
            }
        });
        Ok(Filter { isa: machine.isa(), tile, channels, filters, data })
    }

    /// A panel's row for one channel, in one line and at a tap across.
    #[inline(always)]
    pub(super) fn in_line(&self, panel: usize, line: usize, across: usize, channel: usize) -> *const f32 {
        let row = (panel * stored_lines(self.tile) + line) * 3 * self.channels + row(self.channels, across, channel);
        self.data.address().cast::<f32>().wrapping_add(row * VECTORS * self.isa.lanes())
    }

    /// Likewise for a tap down.
    #[inline(always)]
    pub(super) fn at_tap(&self, panel: usize, down: usize, across: usize, channel: usize) -> *const f32 {
        self.in_line(panel, line_of_tap(self.tile, down), across, channel)
    }
}

fn stored_lines(tile: Tile) -> usize {
    tile.lines() + usize::from(tile == Tile::Square)
}

fn line_of_tap(tile: Tile, down: usize) -> usize {
    if tile == Tile::Square { TAP_LINES[down] } else { down }
}

#[inline(always)]
fn row(channels: usize, across: usize, channel: usize) -> usize {
    let first = channel - channel % DEPTH;
    3 * first + across * DEPTH.min(channels - first) + channel % DEPTH
}
