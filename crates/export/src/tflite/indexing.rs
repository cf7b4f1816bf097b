//! Reading and writing at indices that are data.

use thalweg_graph::attr::entry;
use thalweg_ir::{Binary, Val};
use thalweg_tensor::{DType, Result, Tensor};

use super::movement::around;
use super::writer::{Operand, Writer, refusal};

/// As `int32`, where one that is out of range is -1.
fn inside<'t>(indices: Val<'t>, rows: usize) -> Val<'t> {
    (indices.greater_equal(0) & indices.less(rows as f64)).select(indices, -1).cast(DType::I32)
}

/// The base as a matrix, the indices as a vector, and a row for each of those.
fn as_rows(base: &Operand, indices: &Operand, updates: &Operand) -> [Operand; 3] {
    let [_, rows, len] = around(&base.shape, 0);
    [base.reshaped(&[rows, len]), indices.reshaped(&[indices.len()]), updates.reshaped(&[indices.len(), len])]
}

impl Writer<'_> {
    /// The result has the right elements, in some shape.
    pub(super) fn gather(&mut self, x: &Operand, indices: &Operand, axis: usize, batch: usize) -> Operand {
        if batch == 0 {
            let mut shape = x.shape.clone();
            shape[axis] = indices.len();
            return self.operator(
                "GATHER",
                &[x, &indices.reshaped(&[indices.len()])],
                vec![entry("axis", axis as i64)],
                x.dtype,
                &shape,
            );
        }
        let (count, [outer, len, inner]) = (x.shape[..batch].iter().product(), around(&x.shape[batch..], axis - batch));
        let (x, indices) = (x.reshaped(&[count, outer, len, inner]), indices.reshaped(&[count, indices.len() / count]));
        let options = vec![entry("axis", 2i64), entry("batch_dims", 1i64)];
        self.operator("GATHER", &[&x, &indices], options, x.dtype, &[count, outer, indices.shape[1], inner])
    }

    pub(super) fn assign_rows(&mut self, base: &Operand, indices: &Operand, updates: &Operand) -> Result<Operand> {
        let [base, indices, updates] = as_rows(base, indices, updates);
        let (rows, count) = (base.shape[0], indices.len());
        if count == 0 {
            return Ok(base);
        }
        let indices = self.formula([&indices], |[indices]| inside(indices, rows))?;
        if count == 1 {
            let row = self.formula([&base, &indices, &updates], |[base, at, row]| {
                at.less(0).select(base.gather(0, at.maximum(0)), row)
            })?;
            let starts = self.pad(&indices, &Operand::constant(Tensor::scalar(0)), &[0], &[2]);
            return Ok(self.map("DYNAMIC_UPDATE_SLICE", &[&base, &row, &starts], Vec::new()));
        }
        // Each row takes the last update that names it.
        let last = self.segments("UNSORTED_SEGMENT_MAX", &Operand::ints(0..count), &indices, rows);
        self.formula([&base, &last, &updates], |[base, last, updates]| {
            last.less(0).expand_dims(1).select(base, updates.gather(0, last.maximum(0)))
        })
    }

    pub(super) fn combine_rows(
        &mut self,
        op: Binary,
        base: &Operand,
        indices: &Operand,
        updates: &Operand,
    ) -> Result<Operand> {
        let (shape, [base, indices, updates]) = (&base.shape, as_rows(base, indices, updates));
        let rows = base.shape[0];
        if indices.len() == 0 {
            return Ok(base.reshaped(shape));
        }
        let indices = self.formula([&indices], |[indices]| inside(indices, rows))?;
        let name = match (op, base.dtype) {
            (Binary::Add | Binary::Sub, DType::F32 | DType::I32) => "UNSORTED_SEGMENT_SUM",
            (Binary::Mul | Binary::Div, DType::F32) | (Binary::Mul, DType::I32) => "UNSORTED_SEGMENT_PROD",
            (Binary::Max, DType::F32 | DType::I32) => "UNSORTED_SEGMENT_MAX",
            (Binary::Min, DType::F32 | DType::I32) => "UNSORTED_SEGMENT_MIN",
            (Binary::Add | Binary::Sub, DType::I64) => "SCATTER_ND",
            (_, dtype) => return Err(refusal(format_args!("a scatter that takes the {} of {dtype}", op.name()))),
        };
        let combined = if name == "SCATTER_ND" {
            let places = self.formula([&indices], |[indices]| indices.maximum(0).expand_dims(1))?;
            let updates = self.formula([&indices, &updates], |[indices, updates]| {
                indices.greater_equal(0).expand_dims(1).select(updates, 0)
            })?;
            self.operator(
                name,
                &[&places, &updates, &Operand::ints(base.shape.iter().copied())],
                Vec::new(),
                base.dtype,
                &base.shape,
            )
        } else {
            self.segments(name, &updates, &indices, rows)
        };
        Ok(self.formula([&base, &combined], |[base, combined]| base.binary(op, combined))?.reshaped(shape))
    }

    fn segments(&mut self, name: &str, data: &Operand, indices: &Operand, rows: usize) -> Operand {
        self.operator(
            name,
            &[data, indices, &Operand::ints([rows])],
            Vec::new(),
            data.dtype,
            &[&[rows], &data.shape[1..]].concat(),
        )
    }
}
