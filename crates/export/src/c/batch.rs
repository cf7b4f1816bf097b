//! A product as the kernel in `prelude/product.h` sees it.

use thalweg_tensor::{DType, Result, Tensor};

use super::layout::Layout;
use super::routine::Routine;
use super::{list, put};

/// From so many columns on, dot products are taken four columns at a time.
const MIN_DOT_COLUMNS: usize = 3;

/// Equally shaped products, each of which is one call of `multiply`.
pub(super) struct Batch {
    /// Where each left and right matrix starts.
    pub(super) left: Layout,
    pub(super) right: Layout,
    /// Within a left matrix: where each row starts, and each run within a row.
    pub(super) rows: Layout,
    pub(super) runs: Vec<isize>,
    pub(super) run_len: usize,
    /// The depth and the columns of a right matrix.
    pub(super) matrix: [(usize, isize); 2],
    /// Whether they are the groups of a convolution, whose results lie side by side.
    pub(super) are_groups: bool,
}

impl Batch {
    /// One product of dense matrices.
    pub(super) fn plain(rows: usize, depth: usize, columns: usize) -> Batch {
        let (one, rows) = (Layout::dense(&[]), Layout::dense(&[rows, depth]).outer(1));
        let matrix = [(depth, columns as isize), (columns, 1)];
        Batch { left: one.clone(), right: one, rows, runs: vec![0], run_len: depth, matrix, are_groups: false }
    }

    /// Defines `product`, which describes it to the kernels.
    pub(super) fn declare(&self, routine: &mut Routine) {
        let (rows, columns, width) = (self.rows.count(), self.matrix[1].0, self.width());
        let out_stride = if self.are_groups { self.right.count() * columns } else { columns };
        let mut axes = self.rows.merged().axes;
        axes.splice(0..0, vec![(1, 0); 4 - axes.len()]);
        let (sizes, strides): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        put!(
            routine.code,
            "static const idx runs[] = {{{}}};",
            list(self.runs.iter().chain(self.runs.is_empty().then_some(&0)))
        );
        let kernels = match width {
            1 if columns < MIN_DOT_COLUMNS => "COLUMN, COLUMN".into(),
            1 => "COLUMNS, COLUMNS".into(),
            _ => format!("{}_{width}, ONE_{width}", if rows > 2 { "MANY" } else { "ONE" }),
        };
        put!(
            routine.code,
            "const struct product product = {{{{{}}}, {{{}}}, runs, {}, {}, {columns}, {width}, {out_stride}, {kernels}}};",
            list(sizes),
            list(strides),
            self.runs.len(),
            self.run_len,
        );
    }

    /// The columns of a panel: that which wastes least, where a narrow one is slower for each column.
    pub(super) fn width(&self) -> usize {
        let [(depth, _), (columns, _)] = self.matrix;
        let dots = if columns < MIN_DOT_COLUMNS { columns } else { columns.next_multiple_of(4) };
        if columns < 16 && dots * (self.runs.len() * self.run_len.div_ceil(16) + 6) < depth {
            return 1;
        }
        let cost = |&(width, price): &(usize, usize)| columns.next_multiple_of(width) * price;
        [(64, 100), (48, 101), (32, 110), (16, 140)].into_iter().min_by_key(cost).map_or(16, |(width, _)| width)
    }

    /// Each matrix as panels `[depth][width]`, filled up with zeros.
    pub(super) fn packed(&self, weights: &Tensor, starts: &Layout) -> Result<Tensor> {
        let ([(depth, pitch), (columns, _)], starts, width) = (self.matrix, offsets(starts), self.width());
        let mut packed = Tensor::zeros(DType::F32, &[starts.len(), columns.div_ceil(width), depth, width])?;
        let (source, mut lines) = (weights.values::<f32>()?, packed.values_mut::<f32>()?.chunks_mut(width));
        for (&start, first) in
            starts.iter().flat_map(|start| (0..columns).step_by(width).map(move |first| (start, first)))
        {
            let count = width.min(columns - first);
            for (k, line) in (0..depth).zip(&mut lines) {
                line[..count].copy_from_slice(&source[start as usize + k * pitch as usize + first..][..count]);
            }
        }
        Ok(packed)
    }
}

/// Where each element of a layout lies.
pub(super) fn offsets(layout: &Layout) -> Vec<isize> {
    layout.axes.iter().fold(vec![layout.offset], |starts, &(size, stride)| {
        starts.into_iter().flat_map(|start| (0..size as isize).map(move |at| start + at * stride)).collect()
    })
}
