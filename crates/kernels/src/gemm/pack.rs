//! The right operand, rearranged into the order that the tiles read it.

use thalweg_tensor::Result;

use crate::scratch::Scratch;
use crate::simd::{shuffle, specialised};
use crate::strided::Layout;
use crate::{Disjoint, Isa, Machine, Shelf};

const MAX_CHUNK_DEPTH: usize = 384;

/// How a `[k, n]` matrix is cut up. It does not depend on the left operand, so one packing serves every batch size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    pub(super) isa: Isa,
    pub(super) k: usize,
    pub(super) n: usize,
    /// Whole vectors, or else 1: too few columns to fill a vector are computed one by one, as dot products.
    pub(super) panel_width: usize,
    pub(super) chunk_depth: usize,
    pub(super) tile_rows: usize,
    /// The columns, with the last vector filled up.
    padded_n: usize,
    panels: usize,
}

impl Format {
    pub(super) fn new(isa: Isa, k: usize, n: usize) -> Format {
        // A dot product must be long enough to repay adding up its lanes.
        let is_narrow = |isa: Isa, vectors: usize| 2 * n <= isa.lanes() && k >= vectors * isa.lanes();
        let isa = if is_narrow(isa, 12) { isa } else { isa.fitted_to(n) };
        let (lanes, vectors) = (isa.lanes(), n.div_ceil(isa.lanes()));
        let (panel_width, tile_rows, max_depth) = match n {
            _ if is_narrow(isa, 2 * n.min(6)) => (1, 24, 16 * MAX_CHUNK_DEPTH / n.max(1)),
            _ if n <= lanes => (lanes, 8, 2 * MAX_CHUNK_DEPTH),
            // Six rows of sums and a row of the panel must fit the registers. Equal panels leave no thin one at the end.
            _ => (lanes * vectors.div_ceil(vectors.div_ceil(isa.registers() / 8)), 6, MAX_CHUNK_DEPTH),
        };
        Format {
            isa,
            k,
            n,
            panel_width,
            chunk_depth: k.div_ceil(k.div_ceil(max_depth).max(1)).max(1).next_multiple_of(4),
            tile_rows,
            padded_n: n.next_multiple_of(panel_width.min(lanes)),
            panels: n.div_ceil(panel_width),
        }
    }

    pub(super) fn chunks(&self) -> usize {
        self.k.div_ceil(self.chunk_depth).max(1)
    }

    pub(super) fn panels(&self) -> usize {
        self.panels
    }

    /// How many panels one pass over the rows takes.
    pub(super) fn abreast(&self) -> usize {
        if self.panel_width == 1 { super::narrow::COLUMNS } else { 1 }
    }

    /// Where a panel starts, and its rows. Panels follow each other within a chunk, in the order that they are used.
    #[inline]
    fn locate(&self, matrix: usize, chunk: usize, panel: usize) -> (usize, usize) {
        let depth = self.chunk_depth.min(self.k - chunk * self.chunk_depth);
        ((matrix * self.k + chunk * self.chunk_depth) * self.padded_n + panel * self.panel_width * depth, depth)
    }
}

/// Strided `[k, n]` matrices within an array.
#[derive(Clone, Debug, Hash)]
pub struct Matrices {
    pub starts: Layout,
    pub sizes: [usize; 2],
    pub strides: [isize; 2],
}

impl Matrices {
    /// Row-major matrices, one after another.
    pub fn dense(count: usize, [k, n]: [usize; 2]) -> Matrices {
        Matrices { starts: Layout::new(0, &[count], &[(k * n) as isize]), sizes: [k, n], strides: [n as isize, 1] }
    }
}

pub struct Packed {
    pub(super) format: Format,
    pub(super) count: usize,
    /// Whether each element is two bfloat16, as those of the left operand then are.
    pub(super) has_pairs: bool,
    data: Scratch,
}

impl Packed {
    /// For weights, which are kept.
    pub fn new(machine: &Machine, shelf: &mut Shelf, source: &[f32], matrices: &Matrices) -> Result<Packed> {
        Packed::fill(machine, source, matrices, |bytes| Scratch::kept(shelf, bytes))
    }

    /// For one product, in memory that the thread will use again.
    pub fn temporary(machine: &Machine, source: &[f32], matrices: &Matrices) -> Result<Packed> {
        Packed::fill(machine, source, matrices, Scratch::new)
    }

    fn fill(
        machine: &Machine,
        source: &[f32],
        matrices: &Matrices,
        allocate: impl FnOnce(usize) -> Result<Scratch>,
    ) -> Result<Packed> {
        let (&Matrices { ref starts, sizes: [k, n], strides }, count) = (matrices, matrices.starts.len());
        let format = Format::new(machine.isa(), k, n);
        let len = (count * k).saturating_mul(format.padded_n);
        let mut data = allocate(len.saturating_mul(size_of::<f32>()))?;
        let (out, per_matrix) = (Disjoint::new(data.values::<f32>(len)), format.chunks() * format.panels());
        let copy = specialised!(format.isa, fn<V>(out: &mut [f32], padded: usize, source: &[f32], start: usize, width: usize, strides: [isize; 2]) {
            let is_transposed = strides[0] == 1 && padded > 1 && width == padded;
            let squares = if is_transposed { out.len() / padded / V::LANES * V::LANES } else { 0 };
            for (row, column) in (0..squares).step_by(V::LANES).flat_map(|row| (0..width).step_by(V::LANES).map(move |column| (row, column))) {
                let corner = (start + row).wrapping_add_signed(column as isize * strides[1]);
                let far = corner.wrapping_add_signed((V::LANES - 1) as isize * strides[1]);
                assert!(corner.max(far).saturating_add(V::LANES) <= source.len());
                shuffle::transpose::<V>(out.as_mut_ptr().add(row * padded + column), padded, source.as_ptr().add(corner), strides[1]);
            }
            for (out, row) in out.chunks_exact_mut(padded).zip(0..).skip(squares) {
                let start = start.wrapping_add_signed(row * strides[0]);
                if strides[1] == 1 && padded > 1 {
                    let row = &source[start..start + width];
                    for at in (0..width).step_by(V::LANES) {
                        V::load_up_to(row.as_ptr().add(at), width - at).store(out.as_mut_ptr().add(at));
                    }
                } else {
                    let (values, padding) = out.split_at_mut(width);
                    values.iter_mut().zip(0..).for_each(|(out, column)| *out = source[start.wrapping_add_signed(column * strides[1])]);
                    if !padding.is_empty() {
                        padding.fill(0.0);
                    }
                }
            }
        });
        machine.split(
            if len == 0 { 0 } else { count * per_matrix },
            2 * format.chunk_depth * format.panel_width,
            |items| {
                for item in items {
                    let (matrix, chunk, panel) =
                        (item / per_matrix, item % per_matrix / format.panels(), item % format.panels());
                    let (row, column) = (chunk * format.chunk_depth, panel * format.panel_width);
                    let ((place, depth), padded) =
                        (format.locate(matrix, chunk, panel), format.panel_width.min(format.padded_n - column));
                    let start = starts
                        .locate(matrix)
                        .wrapping_add_signed(row as isize * strides[0] + column as isize * strides[1]);
                    // SAFETY: each item has its own panel, whose rows are whole vectors unless `padded` is 1.
                    unsafe {
                        copy(
                            out.slice(place..place + depth * padded),
                            padded,
                            source,
                            start,
                            padded.min(n - column),
                            strides,
                        )
                    }
                }
            },
        );
        Ok(Packed { format, count, has_pairs: false, data })
    }

    pub(crate) fn of_pairs(self) -> Packed {
        let Format { isa, n, .. } = self.format;
        assert!((isa.has_bf16() || isa.is_portable()) && n > isa.lanes());
        Packed { has_pairs: true, ..self }
    }

    /// With its depth.
    #[inline]
    pub(super) fn panel(&self, matrix: usize, chunk: usize, panel: usize) -> (*const f32, usize) {
        let (start, depth) = self.format.locate(matrix, chunk, panel);
        (self.data.address().cast::<f32>().wrapping_add(start), depth)
    }
}
