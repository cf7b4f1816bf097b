//! Convolution by Winograd's F(4×4, 3×3), as a call of `prelude/winograd.h`.

use std::sync::Arc;

use thalweg_ir::{Builder, Machine, Sliding};
use thalweg_opt::Product;
use thalweg_tensor::{DType, Result, Tensor};

use super::batch::Batch;
use super::layout::Layout;
use super::put;
use super::routine::{Routine, Values};

/// As in the prelude.
const POINTS: [f64; 5] = [0.0, 0.625, -0.625, 1.5, -1.5];
/// The transformed filter is four times as large, in the library and on its way from memory.
const MAX_FILTER_BYTES: usize = 10 << 20;
/// Below these, the transforms or the reading of the filter cost more than the products that they save.
const MIN_CHANNELS: usize = 32;
const MIN_TILES: usize = 12;
/// The transformed inputs and the sums of a block should stay in the second-level cache.
const BLOCK_BYTES: usize = 512 << 10;
const BLOCK_STEP: usize = 24;

/// The taps as a polynomial at each point, over that point's Lagrange divisor: `[36, channels * filters]`.
fn transformed(machine: &Arc<Machine>, filter: &Tensor) -> Result<Tensor> {
    let divisor =
        |point: f64| POINTS.iter().filter(|&&other| other != point).map(|other| point - other).product::<f64>();
    let weight = |point: usize, tap: usize| match POINTS.get(point) {
        Some(&point) => point.powi(tap as i32) / divisor(point),
        None => f64::from(tap == 2),
    };
    let both = |at: usize| (weight(at / 9 / 6, at % 9 / 3) * weight(at / 9 % 6, at % 3)) as f32;
    let builder = Builder::evaluating(machine.clone());
    let (matrix, taps) =
        (Tensor::new(&[36, 9], (0..36 * 9).map(both).collect())?, filter.reshaped(&[9, filter.len() / 9])?);
    builder.constant(matrix).dot(builder.constant(taps)).tensor()
}

impl Values<'_> {
    /// If the convolution suits, this opens a block that runs only where that way gives up, and says so.
    pub(super) fn try_winograd(
        &mut self,
        routine: &mut Routine,
        product: &Product,
        axes: &[Sliding],
        left: &str,
    ) -> Result<bool> {
        let (input, output) = (self.shape(product.left.value()), self.shape(product.result));
        let (&[_, height, width, channels], &[images, lines, columns, filters]) = (&input[..], &output[..]) else {
            return Ok(false);
        };
        let (tiles, fits) = (images * lines.div_ceil(4) * columns.div_ceil(4), |axis: &Sliding| {
            (axis.taps.eval(&[]), axis.stride, axis.dilation) == (3, 1, 1)
        });
        let pays = channels.min(filters) >= MIN_CHANNELS
            && tiles >= MIN_TILES
            && 2 * images * lines * columns > 16 * tiles
            && 36 * 4 * channels * filters <= MAX_FILTER_BYTES;
        let Some(filter) = self.constant(product.right.value())?.filter(|_| pays && axes.iter().all(fits)) else {
            return Ok(false);
        };
        self.needs.winograd = true;
        let most = (BLOCK_BYTES / (36 * 4 * (channels + filters))).next_multiple_of(BLOCK_STEP).max(BLOCK_STEP);
        let block = tiles.div_ceil(tiles.div_ceil(most)).next_multiple_of(2);
        let batch = Batch::plain(block, channels, filters);
        let starts = Layout { offset: 0, axes: vec![(36, (channels * filters) as isize)] };
        let packed = batch.packed(&transformed(self.machine, &filter)?, &starts)?;
        let filter = routine.pointer(self.memory.store(&packed), DType::F32, false);
        let [inputs, sums] =
            [channels, filters].map(|len| self.temporary(routine, DType::F32, 36 * (block * len + 16)));
        put!(routine.code, "int is_done;\n{{");
        batch.declare(routine);
        put!(
            routine.code,
            "const struct winograd shape = {{{height}, {width}, {channels}, {}, {}, {lines}, {columns}, {filters}, {tiles}, {block}, {}}};",
            axes[0].before,
            axes[1].before,
            packed.len() / 36
        );
        let bias = product.bias.as_ref().map_or(Ok("NULL".into()), |bias| self.read(routine, bias))?;
        self.epilogue(routine, product, &bias, "0")?;
        let out = self.write(routine, product.result)?;
        put!(
            routine.code,
            "is_done = convolve_winograd(&shape, &product, {out}, {left}, {filter}, &then, {inputs}, {sums});"
        );
        put!(routine.code, "}}\nif (!is_done) {{");
        Ok(true)
    }
}
