//! Products and convolutions of `float32`, as calls of the kernels in `prelude/`.

use thalweg_ir::{Prim, Size, Sliding};
use thalweg_opt::{Access, Loop, Product};
use thalweg_tensor::{DType, Result};

use super::batch::{Batch, offsets};
use super::layout::Layout;
use super::loops::Part;
use super::routine::{Routine, Values};
use super::scalar::float;
use super::{list, put};

/// As in `prelude/product.h`, and a multiple of every kernel's rows.
const MAX_BLOCK_ROWS: usize = 480;
const BLOCK_STEP: usize = 48;
/// A block of rows should still be in the cache when the loop that follows it runs.
const BLOCK_BYTES: usize = 96 << 10;
/// Weights that the second-level cache cannot hold are read again for each block, so theirs are larger.
const CACHED_WEIGHT_BYTES: usize = 256 << 10;
const LARGE_BLOCK_BYTES: usize = 640 << 10;

impl Values<'_> {
    pub(super) fn product(&mut self, routine: &mut Routine, product: &Product, then: Option<&Loop>) -> Result<()> {
        // Nothing else reads the product, so the loop's result may take its place.
        if let Some(&output) = then.iter().flat_map(|body| &body.outputs).find(|&&it| self.dtype(it) == DType::F32) {
            let place = self.place(product.result)?;
            self.places.insert(output, place);
        }
        let (input, shape) = (self.shape(product.left.value()), self.shape(product.result));
        let left = self.read(routine, &product.left)?;
        let (left, batch) = match &self.function()[product.product].prim {
            &Prim::Conv { ref axes, groups }
                if axes.len() <= 2 && groups > 1 && [&input, &shape].map(|it| it[it.len() - 1]) == [groups; 2] =>
            {
                return self.depthwise(routine, product, then, axes, &left);
            }
            Prim::Conv { axes, groups: 1 } if self.try_winograd(routine, product, axes, &left)? => {
                let (left, batch) = self.windows(routine, product, axes, 1, left);
                self.multiply(routine, product, None, &left, &batch)?;
                routine.end(1);
                return then.map_or(Ok(()), |body| self.fused_loop(routine, body, None));
            }
            Prim::Conv { axes, groups } => self.windows(routine, product, axes, *groups, left),
            _ => (left, self.matrices(product)?),
        };
        self.multiply(routine, product, then, &left, &batch)
    }

    fn matrices(&self, product: &Product) -> Result<Batch> {
        let (shape, left, right) =
            (self.shape(product.result), self.layout(&product.left)?, self.layout(&product.right)?);
        let (rank, matrix) = (shape.len(), [2, 1].map(|back| right.axes[right.axes.len() - back]));
        let (rows, right) = (left.outer(1).broadcast(&shape[..rank - 1]), right.outer(2).broadcast(&shape[..rank - 2]));
        let batch = Batch {
            left: Layout::dense(&[]),
            right,
            rows,
            runs: vec![0],
            run_len: matrix[0].0,
            matrix,
            are_groups: false,
        };
        // With one right matrix, the whole batch is one tall left matrix.
        if batch.right.axes.iter().all(|&(_, stride)| stride == 0) && batch.rows.merged().axes.len() <= 4 {
            return Ok(Batch { right: Layout { axes: Vec::new(), ..batch.right }, ..batch });
        }
        Ok(Batch {
            left: batch.rows.outer(1),
            rows: Layout { offset: 0, axes: vec![batch.rows.axes[rank - 2]] },
            ..batch
        })
    }

    /// Each window is a row, of a copy of the input that has its padding if any is needed.
    fn windows(
        &mut self,
        routine: &mut Routine,
        product: &Product,
        axes: &[Sliding],
        groups: usize,
        mut left: String,
    ) -> (String, Batch) {
        let (input, output, last) = (self.shape(product.left.value()), self.shape(product.result), axes.len() + 1);
        let (mut padded, mut starts) = (input.clone(), vec![Size::ZERO; last + 1]);
        let taps: Vec<_> = axes.iter().map(|axis| axis.taps.eval(&[]) as usize).collect();
        for (at, axis) in axes.iter().enumerate() {
            let reach = (output[at + 1] - 1) * axis.stride + taps[at].saturating_sub(1) * axis.dilation + 1;
            (padded[at + 1], starts[at + 1]) =
                (reach.max(input[at + 1] + axis.before.eval(&[]) as usize), axis.before.clone());
        }
        let image = Layout::dense(&padded);
        if padded != input {
            let copy = self.temporary(routine, DType::F32, image.count());
            put!(routine.code, "memset({copy}, 0, {} * sizeof *{copy});", image.count());
            routine.copy((&copy, &image.slice(&starts, &vec![1; last + 1], &input)), (&left, &Layout::dense(&input)));
            left = copy;
        }
        let (depth, filters) = (input[last] / groups, output[last]);
        let spatial = |size: &dyn Fn(usize) -> usize, step: fn(&Sliding) -> usize| -> Vec<_> {
            axes.iter().enumerate().map(|(at, axis)| (size(at), image.axes[at + 1].1 * step(axis) as isize)).collect()
        };
        let rows = Layout {
            offset: 0,
            axes: [vec![image.axes[0]], spatial(&|at| output[at + 1], |axis| axis.stride)].concat(),
        };
        let mut window =
            Layout { offset: 0, axes: [spatial(&|at| taps[at], |axis| axis.dilation), vec![(depth, 1)]].concat() }
                .merged();
        let run_len = window.axes.pop_if(|(_, stride)| *stride == 1).map_or(1, |(len, _)| len);
        let side_by_side = |len: usize| Layout { offset: 0, axes: vec![(groups, len as isize)] };
        let matrix = [(window.count() * run_len, filters as isize), (filters / groups, 1)];
        let (left_starts, right) = (side_by_side(depth), side_by_side(filters / groups));
        (
            left,
            Batch { left: left_starts, right, rows, runs: offsets(&window), run_len, matrix, are_groups: groups > 1 },
        )
    }

    /// `bias` is a C expression, and `start` is where the results start.
    pub(super) fn epilogue(&mut self, routine: &mut Routine, product: &Product, bias: &str, start: &str) -> Result<()> {
        let residual = product.residual.as_ref().map(|residual| self.read(routine, residual)).transpose()?;
        let residual = residual.map_or("NULL".into(), |pointer| format!("{pointer} + {start}"));
        put!(routine.code, "const struct epilogue then = {{{bias}, {residual}, {}}};", list(product.clamp.map(float)));
        Ok(())
    }

    /// A bias that whole panels may be read from.
    fn padded_bias(&mut self, routine: &mut Routine, bias: &Access, spare: usize) -> Result<String> {
        let (own, count) = (self.read(routine, bias)?, self.count(bias.value()));
        if spare == 0 {
            return Ok(own);
        }
        let copy = self.temporary(routine, DType::F32, count + spare);
        put!(routine.code, "memcpy({copy}, {own}, {});\nmemset({copy} + {count}, 0, {});", 4 * count, 4 * spare);
        Ok(copy)
    }

    fn multiply(
        &mut self,
        routine: &mut Routine,
        product: &Product,
        then: Option<&Loop>,
        left: &str,
        batch: &Batch,
    ) -> Result<()> {
        self.needs.products = true;
        let ([(depth, depth_stride), (columns, column_stride)], width) = (batch.matrix, batch.width());
        let (rows, count, padded) = (batch.rows.count(), batch.right.count(), columns.next_multiple_of(width));
        let pitch = if batch.are_groups { columns } else { rows * columns };
        batch.declare(routine);
        let bias = product.bias.as_ref().map(|bias| self.padded_bias(routine, bias, padded - columns)).transpose()?;
        let bias = bias
            .map_or("NULL".into(), |bias| if batch.are_groups { format!("{bias} + matrix * {columns}") } else { bias });

        routine.count("matrix", count);
        let right = match self.constant(product.right.owner)?.filter(|_| product.right.views.is_empty()) {
            Some(weights) => {
                let all = Layout {
                    offset: 0,
                    axes: batch.right.axes.iter().copied().filter(|&(_, stride)| stride != 0).collect(),
                };
                let place = self.memory.store(&batch.packed(&weights, &all)?);
                let own =
                    Vec::from_iter(batch.right.axes.iter().map(|&(size, stride)| if stride == 0 { 1 } else { size }));
                let numbers =
                    Layout::dense(&own).broadcast(&Vec::from_iter(batch.right.axes.iter().map(|&(size, _)| size)));
                format!(
                    "{} + ({}) * {}",
                    routine.pointer(place, DType::F32, false),
                    numbers.at("matrix"),
                    depth * padded
                )
            }
            None => {
                let (packed, right) =
                    (self.temporary(routine, DType::F32, depth * padded), self.read(routine, &product.right)?);
                let start = batch.right.at("matrix");
                put!(
                    routine.code,
                    "pack({packed}, {right} + ({start}), {depth}, {columns}, {width}, {depth_stride}, {column_stride});"
                );
                packed
            }
        };
        self.epilogue(routine, product, &bias, &format!("matrix * {pitch}"))?;
        let block = match (4 * depth * padded > CACHED_WEIGHT_BYTES, 4 * batch.run_len.max(1)) {
            (true, row_bytes) => LARGE_BLOCK_BYTES / row_bytes,
            (false, row_bytes) => BLOCK_BYTES / (row_bytes + 4 * columns),
        };
        let block = rows.div_ceil(rows.div_ceil(block.clamp(BLOCK_STEP, MAX_BLOCK_ROWS))).next_multiple_of(BLOCK_STEP);
        let (out, start) = (self.write(routine, product.result)?, batch.left.at("matrix"));
        put!(
            routine.code,
            "for (idx first = 0; first < {rows}; first += {block}) {{\nconst idx last = MIN(first + {block}, {rows});"
        );
        put!(
            routine.code,
            "multiply(&product, {out} + matrix * {pitch}, {left} + ({start} + {}), {right}, &then, first, last);",
            batch.rows.offset
        );
        self.follow(routine, then.filter(|_| count == 1), columns, block)?;
        routine.end(2);
        then.filter(|_| count > 1).map_or(Ok(()), |body| self.fused_loop(routine, body, None))
    }

    /// Runs a loop on the lines from `first` to `last`, each of `len` elements, which come `block` at a time.
    fn follow(&mut self, routine: &mut Routine, then: Option<&Loop>, len: usize, block: usize) -> Result<()> {
        let part = Part { first: format!("first * {len}"), last: format!("last * {len}"), unit: len * block };
        then.map_or(Ok(()), |body| self.fused_loop(routine, body, Some(part)))
    }

    fn depthwise(
        &mut self,
        routine: &mut Routine,
        product: &Product,
        then: Option<&Loop>,
        axes: &[Sliding],
        left: &str,
    ) -> Result<()> {
        self.needs.depthwise = true;
        let (input, output, last) = (self.shape(product.left.value()), self.shape(product.result), axes.len() + 1);
        let slide = |(at, Sliding { taps, stride, dilation, before }): (usize, &Sliding)| {
            format!("{{{}, {}, {taps}, {stride}, {dilation}, {before}}}", input[at + 1], output[at + 1])
        };
        let slides = (axes.len()..2).map(|_| "{1, 1, 1, 1, 1, 0}".into()).chain(axes.iter().enumerate().map(slide));
        put!(routine.code, "const struct depthwise shape = {{{}, {}}};", list(slides), output[last]);
        let bias = product.bias.as_ref().map_or(Ok("NULL".into()), |bias| self.read(routine, bias))?;
        self.epilogue(routine, product, &bias, "0")?;
        let (out, filter, len) = (
            self.write(routine, product.result)?,
            self.read(routine, &product.right)?,
            output[last - 1] * output[last],
        );
        routine.count("first", self.count(product.result) / len);
        put!(
            routine.code,
            "const idx last = first + 1;\nconvolve_depthwise(&shape, {out}, {left}, {filter}, &then, first, last);"
        );
        self.follow(routine, then, len, 1)?;
        routine.end(1);
        Ok(())
    }
}
