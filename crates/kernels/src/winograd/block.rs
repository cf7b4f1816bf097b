//! One task of a convolution: some tiles, for some panels of filters.

use std::ops::Range;

use super::sliver::{MIN_TILES, Sliver};
use super::{DEPTH, Filter, MAX_TILES, Tile, VECTORS, transform};
use crate::Epilogue;
use crate::scratch::Scratch;
use crate::simd::{FLOATS_IN_A_LINE, Vector};
use crate::window::Window;

pub(super) struct Block<'a> {
    pub(super) window: &'a Window,
    pub(super) source: *const f32,
    pub(super) filter: &'a Filter,
    pub(super) out: *mut f32,
    pub(super) epilogue: &'a Epilogue<'a>,
    pub(super) tiles: Range<usize>,
    pub(super) panels: Range<usize>,
}

/// The output pixel at a tile's top left.
#[derive(Clone, Copy, Default)]
struct Corner {
    image: usize,
    y: usize,
    x: usize,
}

#[allow(clippy::needless_range_loop)]
impl Block<'_> {
    /// # Safety
    /// The operands have the window's sizes, and no other thread has this block.
    #[inline(always)]
    pub(super) unsafe fn run<V: Vector>(&self) {
        let (channels, count, shape) = (self.window.channels, self.tiles.len(), self.filter.tile);
        let mut corners = [Corner::default(); MAX_TILES];
        let corners = &mut corners[..count];
        corners.iter_mut().zip(self.tiles.clone()).for_each(|(corner, tile)| *corner = self.corner(tile));

        // The inputs are `[lines, slivers, 6, tiles, DEPTH]`, and the sums `[lines, 6, tiles, VECTORS, lanes]`.
        // An odd number of cache lines between the points keeps a tile's values in different sets.
        let (rows, slivers) = (count.max(MIN_TILES), channels.div_ceil(DEPTH));
        let (input_pitch, sum_pitch) = (rows * DEPTH + FLOATS_IN_A_LINE, rows * VECTORS * V::LANES + FLOATS_IN_A_LINE);
        let input_len = shape.lines() * slivers * 6 * input_pitch;
        let len = input_len + shape.lines_of_sums() * 6 * sum_pitch;
        let mut scratch = Scratch::for_task(len * size_of::<f32>());
        let (inputs, sums) = scratch.values::<f32>(len).split_at_mut(input_len);
        // Whatever was left in the rows beyond the last tile might be subnormal, and slow.
        inputs.chunks_exact_mut(input_pitch).for_each(|point| point[count * DEPTH..rows * DEPTH].fill(0.0));
        let (inputs, sums) = (inputs.as_mut_ptr(), sums.as_mut_ptr());
        let mut workspace = [[V::zero(); VECTORS]; DEPTH];

        // SAFETY: passed on, and the scratch has the sizes above.
        unsafe {
            for (tile, &corner) in corners.iter().enumerate() {
                match shape {
                    Tile::Square => self.transform_square::<V>(corner, inputs.add(tile * DEPTH), input_pitch),
                    Tile::Line(_) => self.transform_lines::<V>(corner, inputs.add(tile * DEPTH), input_pitch),
                }
            }
            for panel in self.panels.clone() {
                for (down, first) in (0..shape.lines() * slivers).map(|at| (at / slivers, at % slivers * DEPTH)) {
                    let sliver = Sliver {
                        weights: self.filter.in_line(panel, down, 0, first),
                        depth: DEPTH.min(channels - first),
                        inputs: (inputs.add((down * slivers + first / DEPTH) * 6 * input_pitch), input_pitch),
                        sums: (sums.add(down % shape.lines_of_sums() * 6 * sum_pitch), sum_pitch),
                        tiles: rows,
                        accumulates: first > 0 || down >= shape.lines_of_sums(),
                    };
                    sliver.multiply(&mut workspace);
                }
                let vectors = panel * VECTORS..((panel + 1) * VECTORS).min(self.filter.filters.div_ceil(V::LANES));
                for (tile, &corner) in corners.iter().enumerate() {
                    for vector in vectors.clone() {
                        self.finish::<V>(
                            corner,
                            vector,
                            sums.add((tile * VECTORS + vector % VECTORS) * V::LANES),
                            sum_pitch,
                        );
                    }
                }
            }
            self.follow(corners, VECTORS * V::LANES);
        }
    }

    fn corner(&self, tile: usize) -> Corner {
        let [_, height, width] = &self.window.axes;
        let [down, across] = self.filter.tile.counts(self.window);
        let start = |tile: usize, len: usize, dilation: usize| tile / dilation * len * dilation + tile % dilation;
        let y = start(tile / across % down, self.filter.tile.height(), height.dilation);
        let x = start(tile % across, 4, width.dilation);
        Corner { image: tile / across / down, y, x }
    }

    /// The input pixel that lies so far from a corner, unless that is padding.
    #[inline(always)]
    fn pixel(&self, Corner { image, y, x }: Corner, down: usize, across: usize) -> Option<*const f32> {
        let Window { axes: [_, height, width], channels, .. } = self.window;
        let (y, x) = (y * height.stride + down * height.dilation, x + across * width.dilation);
        let (y, x) = (y.wrapping_sub(height.before), x.wrapping_sub(width.before));
        (y < height.input && x < width.input)
            .then(|| self.source.wrapping_add(((image * height.input + y) * width.input + x) * channels))
    }

    /// Where a tile's line starts in the result, and how many of its pixels exist.
    #[inline(always)]
    fn line(&self, Corner { image, y, x }: Corner, down: usize) -> (usize, usize) {
        let [_, height, width] = &self.window.axes;
        let y = y + down * height.dilation;
        let pixels = (0..4).filter(|across| y < height.output && x + across * width.dilation < width.output).count();
        (((image * height.output + y) * width.output + x) * self.filter.filters, pixels)
    }

    /// The distance in the result between the pixels of a tile's line.
    #[inline(always)]
    fn pixel_pitch(&self) -> usize {
        self.window.axes[2].dilation * self.filter.filters
    }

    #[inline(always)]
    unsafe fn transform_square<V: Vector>(&self, corner: Corner, inputs: *mut f32, pitch: usize) {
        let mut pixels = [[std::ptr::null(); 6]; 6];
        for (across, down) in (0..36).map(|at| (at / 6, at % 6)) {
            pixels[across][down] = self.pixel(corner, down, across).unwrap_or(std::ptr::null());
        }
        for channel in (0..self.window.channels).step_by(V::LANES) {
            let (count, mut columns) = (self.window.channels - channel, [[V::zero(); 6]; 6]);
            // SAFETY: as for `run`.
            unsafe {
                for (column, pixels) in columns.iter_mut().zip(&pixels) {
                    let mut values = [V::zero(); 6];
                    for (value, pixel) in values.iter_mut().zip(pixels) {
                        if !pixel.is_null() {
                            *value = V::load_up_to(pixel.add(channel), count);
                        }
                    }
                    *column = transform::inputs(values);
                }
                let inputs = inputs.add(channel / DEPTH * 6 * pitch + channel % DEPTH);
                for line in 0..6 {
                    for (point, value) in (6 * line * self.window.channels.div_ceil(DEPTH)..)
                        .zip(transform::inputs(row_of(&columns, line)))
                    {
                        value.store(inputs.add(point * pitch));
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn transform_lines<V: Vector>(&self, corner: Corner, inputs: *mut f32, pitch: usize) {
        let channels = self.window.channels;
        for down in 0..self.filter.tile.lines() {
            let pixels: [_; 6] = std::array::from_fn(|across| self.pixel(corner, down, across));
            for channel in (0..channels).step_by(V::LANES) {
                let (sliver, mut values) = (down * channels.div_ceil(DEPTH) + channel / DEPTH, [V::zero(); 6]);
                // SAFETY: as for `run`.
                unsafe {
                    for (value, pixel) in values.iter_mut().zip(pixels) {
                        if let Some(pixel) = pixel {
                            *value = V::load_up_to(pixel.add(channel), channels - channel);
                        }
                    }
                    for (point, value) in (6 * sliver..).zip(transform::inputs(values)) {
                        value.store(inputs.add(point * pitch + channel % DEPTH));
                    }
                }
            }
        }
    }

    /// Turns a tile's sums for one vector of filters into its results.
    #[inline(always)]
    unsafe fn finish<V: Vector>(&self, corner: Corner, vector: usize, sums: *const f32, pitch: usize) {
        let mut columns = [[V::zero(); 4]; 6];
        // SAFETY: as for `run`.
        unsafe {
            if self.filter.tile != Tile::Square {
                for across in 0..6 {
                    columns[across][0] = V::load(sums.add(across * pitch));
                }
                return self.store(corner, vector, [transform::outputs(row_of(&columns, 0))]);
            }
            for across in 0..6 {
                let mut values = [V::zero(); 6];
                for down in 0..6 {
                    values[down] = V::load(sums.add((6 * down + across) * pitch));
                }
                columns[across] = transform::outputs(values);
            }
            let mut results = [[V::zero(); 4]; 4];
            for down in 0..4 {
                results[down] = transform::outputs(row_of(&columns, down));
            }
            self.store(corner, vector, results);
        }
    }

    #[inline(always)]
    unsafe fn store<V: Vector, const HEIGHT: usize>(
        &self,
        corner: Corner,
        vector: usize,
        mut results: [[V; 4]; HEIGHT],
    ) {
        let (epilogue, column, mut total) = (*self.epilogue, vector * V::LANES, V::zero());
        for [a, b, c, d] in results {
            total = total + ((a + b) + (c + d));
        }
        // SAFETY: as for `run`.
        unsafe {
            if (total * V::zero()).sum().is_nan() {
                results = self.directly(corner, vector);
            }
            let count = self.filter.filters - column;
            for (down, results) in results.into_iter().enumerate() {
                let (first, pixels) = self.line(corner, down);
                for (across, result) in results.into_iter().enumerate() {
                    let element = first + across * self.pixel_pitch() + column;
                    if across < pixels {
                        epilogue.apply(result, column, element, count).store_up_to(self.out.add(element), count);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn directly<V: Vector, const HEIGHT: usize>(&self, corner: Corner, vector: usize) -> [[V; 4]; HEIGHT] {
        let (mut sums, taps) = ([[V::zero(); 4]; HEIGHT], 3 * self.filter.tile.taps());
        for (at, tap) in (0..4 * HEIGHT * taps).map(|at| (at / taps, at % taps)) {
            let (pixel, sum) = (self.pixel(corner, at / 4 + tap / 3, at % 4 + tap % 3), &mut sums[at / 4][at % 4]);
            for channel in 0..self.window.channels {
                let weights = self.filter.at_tap(vector / VECTORS, tap / 3, tap % 3, channel);
                // SAFETY: as for `run`.
                unsafe {
                    let weight = V::load(weights.add(vector % VECTORS * V::LANES));
                    *sum = V::splat(pixel.map_or(0.0, |pixel| *pixel.add(channel))).mul_add(weight, *sum);
                }
            }
        }
        sums
    }

    unsafe fn follow(&self, corners: &[Corner], panel_width: usize) {
        let pitch = self.pixel_pitch();
        let columns = self.panels.start * panel_width..self.filter.filters.min(self.panels.end * panel_width);
        let lines =
            corners.iter().flat_map(|&corner| (0..self.filter.tile.height()).map(move |down| self.line(corner, down)));
        let ranges = lines.flat_map(|(first, pixels)| {
            let (count, len) = if columns.len() == pitch { (1, pixels * pitch) } else { (pixels, columns.len()) };
            (0..count).map(move |pixel| first + pixel * pitch + columns.start).map(move |start| start..start + len)
        });
        // SAFETY: as for `run`.
        unsafe { self.epilogue.follow(ranges) }
    }
}

#[inline(always)]
fn row_of<V: Copy, const N: usize>(columns: &[[V; N]; 6], row: usize) -> [V; 6] {
    let [a, b, c, d, e, f] = columns;
    [a[row], b[row], c[row], d[row], e[row], f[row]]
}
