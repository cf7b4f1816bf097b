//! Primitives that only move elements. Every operator for that takes `float32`, `int32` and `int64`, and five axes.

use thalweg_graph::attr::entry;
use thalweg_ir::{Prim, Size};
use thalweg_tensor::{DType, Result, Shape};

use super::writer::{Operand, Writer, refusal};

const MAX_RANK: usize = 5;
/// XNNPACK joins so many parts, and has no other way to repeat elements.
const MAX_JOINED_COPIES: usize = 4;

/// The sizes before an axis, of that axis, and after it.
pub(super) fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

fn with_size(shape: &[usize], axis: usize, size: usize) -> Shape {
    let mut shape = Shape::from(shape);
    shape[axis] = size;
    shape
}

pub(super) fn fixed(sizes: &[Size]) -> Vec<usize> {
    sizes.iter().map(|size| size.eval(&[]) as usize).collect()
}

impl Writer<'_> {
    pub(super) fn movement(&mut self, prim: &Prim, args: &[Operand], dtype: DType, shape: &[usize]) -> Result<Operand> {
        // A type that is not widened exactly moves as its bits.
        let (carrier, by_bits) = match (dtype, dtype.width()) {
            (DType::F32 | DType::I32 | DType::I64, _) => (dtype, true),
            (_, 1 | 2) => (dtype.widened(), false),
            (_, 4) => (DType::I32, true),
            (_, 8) => (DType::I64, true),
            _ => return Err(refusal(format_args!("{} of {dtype}", prim.mnemonic()))),
        };
        let convert =
            |writer: &mut Self, x: &Operand, to| if by_bits { Ok(writer.bitcast(x, to)) } else { writer.cast(x, to) };
        let steers = |at: usize| matches!((prim, at), (Prim::Gather { .. } | Prim::Scatter(_), 1) | (Prim::Select, 0));
        let carried = args
            .iter()
            .enumerate()
            .map(|(at, arg)| if steers(at) { Ok(arg.clone()) } else { convert(self, arg, carrier) });
        let args = carried.collect::<Result<Vec<_>>>()?;
        let moved = match (prim, &args[..]) {
            (Prim::Select, _) => self.elementwise("SELECT_V2", &args, Vec::new(), carrier, shape),
            (Prim::Broadcast, [x]) => self.stretch(x, shape),
            (Prim::Transpose(order), [x]) => Ok(self.permute(x, order)),
            (Prim::Slice { starts, steps }, [x]) => Ok(self.cut(x, &fixed(starts), steps, shape)),
            (Prim::Pad { starts, steps }, [x, filler]) => self.embed(x, filler, &fixed(starts), steps, shape),
            (&Prim::Concat { axis }, parts) => {
                Ok(self.join(&Vec::from_iter(parts.iter().filter(|part| part.len() > 0)), axis, shape))
            }
            (&Prim::Gather { axis, batch }, [x, indices]) => Ok(self.gather(x, indices, axis, batch)),
            (Prim::Scatter(None), [base, indices, updates]) => self.assign_rows(base, indices, updates),
            _ => Err(refusal(prim.mnemonic())),
        }?;
        convert(self, &moved.reshaped(shape), dtype)
    }

    pub(super) fn broadcast(&mut self, x: &Operand, shape: &[usize]) -> Result<Operand> {
        if x.len() == shape.iter().product::<usize>() {
            Ok(x.reshaped(shape))
        } else {
            self.derive(Prim::Broadcast, x, shape)
        }
    }

    pub(super) fn transpose(&mut self, x: &Operand, order: &[usize]) -> Result<Operand> {
        self.derive(Prim::Transpose(order.into()), x, &Vec::from_iter(order.iter().map(|&axis| x.shape[axis])))
    }

    fn stretch(&mut self, x: &Operand, shape: &[usize]) -> Result<Operand> {
        let mut x = x.reshaped(&[&vec![1; shape.len() - x.rank()], &x.shape[..]].concat());
        let stretched: Vec<_> = (0..shape.len()).rev().filter(|&axis| x.shape[axis] != shape[axis]).collect();
        if shape.len() <= MAX_RANK && stretched.iter().any(|&axis| shape[axis] > MAX_JOINED_COPIES) {
            return Ok(self.operator(
                "BROADCAST_TO",
                &[&x, &Operand::ints(shape.iter().copied())],
                Vec::new(),
                x.dtype,
                shape,
            ));
        }
        for axis in stretched {
            let (whole, sizes) = (with_size(&x.shape, axis, shape[axis]), around(&x.shape, axis));
            let (part, wider) = (x.reshaped(&sizes), [sizes[0], shape[axis], sizes[2]]);
            x = if shape[axis] > MAX_JOINED_COPIES {
                self.stretch(&part, &wider)?
            } else {
                self.join(&vec![&part; shape[axis]], 1, &wider)
            }
            .reshaped(&whole);
        }
        Ok(x)
    }

    fn join(&mut self, parts: &[&Operand], axis: usize, shape: &[usize]) -> Operand {
        if let [only] = parts {
            return (*only).clone();
        }
        if shape.len() > MAX_RANK {
            let parts: Vec<_> = parts.iter().map(|part| part.reshaped(&around(&part.shape, axis))).collect();
            return self.join(&Vec::from_iter(&parts), 1, &around(shape, axis));
        }
        self.operator("CONCATENATION", parts, vec![entry("axis", axis as i64)], parts[0].dtype, shape)
    }

    fn permute(&mut self, x: &Operand, order: &[usize]) -> Operand {
        let shape: Shape = order.iter().map(|&axis| x.shape[axis]).collect();
        if order.len() <= MAX_RANK {
            return self.operator(
                "TRANSPOSE",
                &[x, &Operand::ints(order.iter().copied())],
                Vec::new(),
                x.dtype,
                &shape,
            );
        }
        // Axes that stay adjacent move as one.
        let long: Vec<_> = order.iter().copied().filter(|&axis| x.shape[axis] > 1).collect();
        let runs: Vec<_> = long.chunk_by(|&a, &b| a < b && x.shape[a + 1..b].iter().all(|&size| size == 1)).collect();
        let mut places: Vec<_> = (0..runs.len()).collect();
        places.sort_by_key(|&run| runs[run][0]);
        let size = |run: &usize| runs[*run].iter().map(|&axis| x.shape[axis]).product::<usize>();
        let mut y = x.reshaped(&Vec::from_iter(places.iter().map(size)));
        if runs.len() <= MAX_RANK {
            let order: Vec<_> = (0..runs.len()).filter_map(|run| places.iter().position(|&own| own == run)).collect();
            return if order.is_sorted() { y } else { self.permute(&y, &order) }.reshaped(&shape);
        }
        // Or else each goes to the end in turn.
        for run in 0..runs.len() {
            let (at, sizes) =
                (places.iter().position(|&own| own == run).unwrap_or(0), Vec::from_iter(places.iter().map(size)));
            y = self.permute(&y.reshaped(&around(&sizes, at)), &[0, 2, 1]);
            places[at..].rotate_left(1);
        }
        y.reshaped(&shape)
    }

    fn cut(&mut self, x: &Operand, starts: &[usize], steps: &[i64], shape: &[usize]) -> Operand {
        let steps: Vec<_> = steps.iter().zip(shape).map(|(&step, &size)| if size == 1 { 1 } else { step }).collect();
        if shape == &x.shape[..] && steps.iter().all(|&step| step == 1) {
            return x.clone();
        }
        if shape.len() > MAX_RANK {
            return (0..shape.len()).fold(x.clone(), |x, axis| {
                let sizes = around(&x.shape, axis);
                let y = self.cut(
                    &x.reshaped(&sizes),
                    &[0, starts[axis], 0],
                    &[1, steps[axis], 1],
                    &[sizes[0], shape[axis], sizes[2]],
                );
                y.reshaped(&with_size(&x.shape, axis, shape[axis]))
            });
        }
        let begins = Operand::ints(starts.iter().copied());
        if steps.iter().all(|&step| step == 1) {
            return self.operator(
                "SLICE",
                &[x, &begins, &Operand::ints(shape.iter().copied())],
                Vec::new(),
                x.dtype,
                shape,
            );
        }
        // An end of -1 would count from the other end.
        let end = |axis: usize| starts[axis] as i64 + (shape[axis] as i64 - 1) * steps[axis] + steps[axis].signum();
        let mask = (0..shape.len()).map(|axis| i64::from(end(axis) < 0) << axis).sum::<i64>();
        let (ends, steps) = (Operand::ints((0..shape.len()).map(end)), Operand::ints(steps.iter().copied()));
        self.operator("STRIDED_SLICE", &[x, &begins, &ends, &steps], vec![entry("end_mask", mask)], x.dtype, shape)
    }

    fn embed(
        &mut self,
        x: &Operand,
        filler: &Operand,
        starts: &[usize],
        steps: &[i64],
        shape: &[usize],
    ) -> Result<Operand> {
        if x.len() == 0 {
            return self.broadcast(filler, shape);
        }
        if shape.len() <= MAX_RANK && steps.iter().all(|&step| step == 1) {
            return Ok(self.pad(x, filler, starts, shape));
        }
        let mut y = x.clone();
        for axis in 0..shape.len() {
            let ([outer, len, inner], step, whole) =
                (around(&y.shape, axis), steps[axis].unsigned_abs() as usize, with_size(&y.shape, axis, shape[axis]));
            let (span, mut start) = ((len - 1) * step + 1, starts[axis]);
            y = y.reshaped(&[outer, len, inner]);
            if steps[axis] < 0 {
                (y, start) = (self.cut(&y, &[0, len - 1, 0], &[1, -1, 1], &[outer, len, inner]), start + 1 - span);
            }
            if span > len {
                let spread =
                    self.pad(&y.reshaped(&[outer, len, 1, inner]), filler, &[0; 4], &[outer, len, step, inner]);
                y = self.cut(&spread.reshaped(&[outer, len * step, inner]), &[0; 3], &[1; 3], &[outer, span, inner]);
            }
            y = self.pad(&y, filler, &[0, start, 0], &[outer, shape[axis], inner]).reshaped(&whole);
        }
        Ok(y)
    }

    /// For up to five axes.
    pub(super) fn pad(&mut self, x: &Operand, filler: &Operand, starts: &[usize], shape: &[usize]) -> Operand {
        let amounts = (0..shape.len()).flat_map(|axis| [starts[axis], shape[axis] - starts[axis] - x.shape[axis]]);
        let amounts = Operand::ints(amounts).reshaped(&[shape.len(), 2]);
        match filler.value().is_some_and(|filler| filler.bytes().iter().all(|&byte| byte == 0)) {
            _ if shape == &x.shape[..] => x.clone(),
            true => self.operator("PAD", &[x, &amounts], Vec::new(), x.dtype, shape),
            false => self.operator("PADV2", &[x, &amounts, filler], Vec::new(), x.dtype, shape),
        }
    }
}
