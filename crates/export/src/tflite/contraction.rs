//! Reductions, scans and matrix products.

use thalweg_graph::attr::entry;
use thalweg_ir::{Dim, Prim, Reduction, Val};
use thalweg_tensor::DType::{F32, I32, I64};
use thalweg_tensor::{Result, Tensor};

use super::movement::around;
use super::writer::{Operand, Writer, refusal};

/// A product of integers is spelled out, which takes memory for every term.
const MAX_TERMS: usize = 1 << 24;

/// Each step combines every element with the one that is twice as far back as before.
fn scan_by_doubling(x: Val<'_>, op: Reduction, axis: usize) -> Val<'_> {
    let len = x.dim(axis).pinned();
    (0..).map(|step| 1i64 << step).take_while(|&back| back < len).fold(x, |x, back| {
        let combined = x.narrow(axis, 0, len - back).binary(op.combiner(), x.narrow(axis, back, len - back));
        Val::concat(&[x.narrow(axis, 0, back), combined], axis)
    })
}

impl Writer<'_> {
    pub(super) fn contraction(&mut self, prim: &Prim, args: &[Operand], shape: &[usize]) -> Result<Operand> {
        let x = &args[0];
        let result = match (prim, x.dtype) {
            (&Prim::Reduce { op, axis }, F32 | I32 | I64) => {
                let name = match op {
                    Reduction::Sum => "SUM",
                    Reduction::Prod => "REDUCE_PROD",
                    Reduction::Max => "REDUCE_MAX",
                    Reduction::Min => "REDUCE_MIN",
                };
                self.reduce(name, x, axis)
            }
            (&Prim::Scan { op: Reduction::Sum, axis }, F32 | I32 | I64) => {
                self.map("CUMSUM", &[x, &Operand::ints([axis])], Vec::new())
            }
            (&Prim::Scan { op, axis }, _) => self.formula([x], |[x]| scan_by_doubling(x, op, axis))?,
            (&Prim::ArgExtreme { largest, axis }, F32 | I32) => {
                let (name, kept) =
                    (if largest { "ARG_MAX" } else { "ARG_MIN" }, [&shape[..axis], &shape[axis + 1..]].concat());
                self.operator(name, &[x, &Operand::ints([axis])], vec![entry("output_type", I64)], I64, &kept)
            }
            (&Prim::ArgExtreme { largest, axis }, I64) => self.formula([x], |[x]| {
                x.equal(x.reduce(if largest { Reduction::Max } else { Reduction::Min }, &[axis]))
                    .arg_extreme(true, axis)
            })?,
            (Prim::TopK, F32 | I32 | I64) => {
                let count = Operand::ints([shape[shape.len() - 1]]).reshaped(&[]);
                let outputs = self.operator_with(
                    "TOPK_V2",
                    &[x, &count],
                    Vec::new(),
                    &[(x.dtype, shape.into()), (I32, shape.into())],
                );
                self.cast(&outputs[1], I64)?
            }
            (Prim::Dot, F32) => self.product(x, &args[1], [false; 2], shape)?,
            (Prim::Dot, I32 | I64)
                if shape.iter().product::<usize>().saturating_mul(x.shape[x.rank() - 1]) <= MAX_TERMS =>
            {
                self.formula([x, &args[1]], |[a, b]| {
                    (a.expand_dims(a.rank()) * b.expand_dims(b.rank() - 2)).sum(&[shape.len() - 1])
                })?
            }
            (_, dtype) => return Err(refusal(format_args!("{} of {dtype}", prim.mnemonic()))),
        };
        Ok(result.reshaped(shape))
    }

    /// The result has the right elements, in some shape.
    pub(super) fn reduce(&mut self, name: &str, x: &Operand, axis: usize) -> Operand {
        let (sizes, stored) = (around(&x.shape, axis), x.stored_shape().unwrap_or(&x.shape));
        // Axes that were merged for this are reduced as they lie.
        let edge = |outer: usize| (0..=stored.len()).find(|&at| stored[..at].iter().product::<usize>() == outer);
        let (x, axes) = match (edge(sizes[0]), edge(sizes[0] * sizes[1])) {
            (Some(first), Some(end)) if stored.len() <= 4 && first < end => {
                (x.reshaped(stored), Vec::from_iter((first..end).skip_while(|&axis| stored[axis] == 1)))
            }
            _ => (x.reshaped(&sizes), vec![1]),
        };
        let shape: Vec<_> = (0..x.rank()).map(|axis| if axes.contains(&axis) { 1 } else { x.shape[axis] }).collect();
        self.operator(name, &[&x, &Operand::ints(axes)], vec![entry("keep_dims", true)], x.dtype, &shape)
    }

    /// Of floats, each of which may be transposed first. The result has the right elements, in some shape.
    pub(super) fn product(
        &mut self,
        a: &Operand,
        b: &Operand,
        [flips_a, flips_b]: [bool; 2],
        shape: &[usize],
    ) -> Result<Operand> {
        let ((batch, matrix), columns) = (shape.split_at(shape.len() - 2), shape[shape.len() - 1]);
        let matrix_of = |x: &Operand| [x.shape[x.rank() - 2], x.shape[x.rank() - 1]];
        if b.value().is_some() && b.len() == matrix_of(b).iter().product::<usize>() && !flips_a {
            let weights = self.transpose(&b.reshaped(&matrix_of(b)), if flips_b { &[0, 1] } else { &[1, 0] })?;
            let rows = a
                .stored_shape()
                .filter(|stored| stored.len() > 1 && stored.last() == a.shape.last())
                .unwrap_or(&a.shape);
            let (bias, shape) =
                (Operand::constant(Tensor::zeros(F32, &[columns])?), [&rows[..rows.len() - 1], &[columns]].concat());
            return Ok(self.operator(
                "FULLY_CONNECTED",
                &[&a.reshaped(rows), &weights, &bias],
                vec![entry("keep_num_dims", true)],
                F32,
                &shape,
            ));
        }
        let options = vec![entry("adj_x", flips_a), entry("adj_y", flips_b)];
        if batch.len() <= 3 {
            return Ok(self.operator("BATCH_MATMUL", &[a, b], options, F32, shape));
        }
        let count = batch.iter().product();
        let [a, b] = [a, b].map(|x| {
            self.broadcast(x, &[batch, &matrix_of(x)].concat())
                .map(|all| all.reshaped(&[&[count], &matrix_of(x)[..]].concat()))
        });
        Ok(self.operator("BATCH_MATMUL", &[&a?, &b?], options, F32, &[&[count], matrix].concat()))
    }
}

pub(super) fn dims<'t>(shape: &[usize]) -> Vec<Dim<'t>> {
    shape.iter().copied().map(Dim::from).collect()
}
