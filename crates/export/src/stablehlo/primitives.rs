//! Each primitive that `expand` leaves, as StableHLO's ops.

use std::iter::repeat_n;

use thalweg_ir::{Binary, Compare, Function, Inst, Prim, Reduction, Size, Sliding, Unary};
use thalweg_tensor::{DType, Result, Tensor, bail};

use super::Writer;
use super::text::{Ssa, Text, array, list};
use crate::program::shape_of;

/// Accelerators round the operands of a product unless they are told not to.
const FULL_PRECISION: &str = "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]";

impl Writer<'_> {
    pub(super) fn function(&mut self, function: &Function, args: &[Ssa]) -> Result<Vec<Ssa>> {
        let mut is_needed = vec![false; function.insts.len()];
        function.results.iter().for_each(|result| is_needed[result.index()] = true);
        for value in function.values().rev() {
            if is_needed[value.index()] {
                function[value].args.iter().for_each(|arg| is_needed[arg.index()] = true);
            }
        }
        let mut values = Vec::<Ssa>::new();
        for ((inst, &origin), is_needed) in function.insts.iter().zip(&function.origins).zip(is_needed) {
            let result = Ssa::new(inst.ty.dtype, &shape_of(&inst.ty));
            values.push(match inst.prim {
                _ if !is_needed => result,
                Prim::Param { index, .. } => args[index].clone(),
                _ => {
                    self.locate(origin);
                    let operands = inst.args.iter().map(|arg| values[arg.index()].clone()).collect();
                    self.text.primitive(inst, operands, result).map_err(|error| self.program.blame(origin, error))?
                }
            });
        }
        Ok(function.results.iter().map(|result| values[result.index()].clone()).collect())
    }
}

impl Text<'_> {
    fn primitive(&mut self, inst: &Inst, mut args: Vec<Ssa>, result: Ssa) -> Result<Ssa> {
        let (shape, rank) = (result.shape.clone(), result.shape.len());
        let is_idle = matches!(inst.prim, Prim::Gather { .. } | Prim::Dot | Prim::Conv { .. })
            && args.iter().any(|arg| arg.shape.contains(&0));
        if shape.contains(&0) || is_idle {
            let zero = self.constant(&Tensor::zeros(result.dtype, if shape.contains(&0) { &shape } else { &[] })?)?;
            return self.broadcast(zero, &shape);
        }
        if inst.prim.is_elementwise() {
            args = args.into_iter().map(|arg| self.broadcast(arg, &shape)).collect::<Result<_>>()?;
        }
        match (&inst.prim, &args[..]) {
            (Prim::Const(tensor), []) => self.constant(tensor),
            (Prim::Iota, []) => self.op("iota", &[], "iota_dimension = 0 : i64", result),
            (&Prim::Unary(op), [x]) => self.unary(op, x.clone()),
            (&Prim::Binary(op), [a, b]) => self.binary(op, a.clone(), b.clone()),
            (&Prim::Compare(op), [a, b]) => self.compare(op, a, b),
            (Prim::Select, _) => self.op("select", &args, "", result),
            (Prim::Cast, [x]) => self.convert(x, result.dtype),
            (Prim::Bitcast, [x]) => self.bitcast(x, result),
            (Prim::Reshape, [x]) => self.reshape(x.clone(), &shape),
            (Prim::Broadcast, [x]) => self.broadcast(x.clone(), &shape),
            (Prim::Transpose(order), _) => {
                self.op("transpose", &args, &format!("permutation = {}", array(order)), result)
            }
            (Prim::Slice { starts, steps }, [x]) => {
                let (firsts, limits, strides) = ascending(starts, steps, &shape);
                let ranges = format!(
                    "start_indices = {}, limit_indices = {}, strides = {}",
                    array(firsts),
                    array(limits),
                    array(strides)
                );
                let part = self.op_of("slice", x.clone(), &ranges, result)?;
                self.reversed(part, steps)
            }
            (Prim::Pad { .. }, [x, filler]) if x.shape.contains(&0) => self.broadcast(filler.clone(), &shape),
            (Prim::Pad { starts, steps }, [x, filler]) => {
                let (firsts, limits, strides) = ascending(starts, steps, &x.shape);
                let after = array(shape.iter().zip(limits).map(|(&size, limit)| size as i64 - limit));
                let between = array(strides.into_iter().map(|stride| stride - 1));
                let amounts = format!(
                    "edge_padding_low = {}, edge_padding_high = {after}, interior_padding = {between}",
                    array(firsts)
                );
                let x = self.reversed(x.clone(), steps)?;
                self.op("pad", &[x, filler.clone()], &amounts, result)
            }
            (Prim::Concat { axis }, _) => self.op("concatenate", &args, &format!("dimension = {axis} : i64"), result),
            (&Prim::Gather { axis, batch }, [x, indices]) => {
                let (picks, batches) = (indices.shape.len(), list(0..batch));
                let offsets = list((batch..axis).chain(axis + picks - batch..rank));
                let sizes =
                    x.shape.iter().enumerate().map(|(at, &size)| if at < batch || at == axis { 1 } else { size });
                let numbers = format!(
                    "dimension_numbers = #stablehlo.gather<offset_dims = [{offsets}], collapsed_slice_dims = [{axis}], \
                     operand_batching_dims = [{batches}], start_indices_batching_dims = [{batches}], \
                     start_index_map = [{axis}], index_vector_dim = {picks}>, slice_sizes = {}",
                    array(sizes)
                );
                self.op("gather", &args, &numbers, result)
            }
            (Prim::Scatter(_), [base, indices, _]) if indices.shape.contains(&0) => Ok(base.clone()),
            (&Prim::Scatter(combiner), [_, indices, updates]) => {
                let (picks, window) = (indices.shape.len(), list(indices.shape.len()..updates.shape.len()));
                let numbers = format!(
                    "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [{window}], \
                     inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = {picks}>"
                );
                self.combining("scatter", &args, result, &numbers, combiner)
            }
            (&Prim::Reduce { op, axis }, [x]) => {
                let operands = [x.clone(), self.constant(&op.identity(x.dtype)?)?];
                let kept = Ssa::new(x.dtype, &[&shape[..axis], &shape[axis + 1..]].concat());
                let reduced = self.combining(
                    "reduce",
                    &operands,
                    kept,
                    &format!("dimensions = {}", array([axis])),
                    Some(op.combiner()),
                )?;
                self.reshape(reduced, &shape)
            }
            (&Prim::Scan { op, axis }, [x]) => {
                let mut axes = vec![UNIT; rank];
                axes[axis] = Sliding { taps: shape[axis].into(), before: (shape[axis] - 1).into(), ..UNIT };
                self.reduce_window(op, x, &axes, result)
            }
            (Prim::Pool { op, axes }, [x]) => {
                self.reduce_window(*op, x, &[&[UNIT], &axes[..], &[UNIT]].concat(), result)
            }
            (Prim::TopK, [x]) => self.top_k(x, result),
            (Prim::Dot, [a, b]) => self.dot(a, b, result),
            (Prim::Conv { axes, groups }, [x, _]) => {
                let spatial = list(0..axes.len());
                let attributes = format!(
                    "dimension_numbers = #stablehlo.conv<[b, {spatial}, f]x[{spatial}, i, o]->[b, {spatial}, f]>, \
                     window_strides = {}, rhs_dilation = {}, {}, feature_group_count = {groups} : i64, \
                     batch_group_count = 1 : i64, {FULL_PRECISION}",
                    array(axes.iter().map(|axis| axis.stride)),
                    array(axes.iter().map(|axis| axis.dilation)),
                    padding(axes, &x.shape[1..], &shape[1..])
                );
                self.op("convolution", &args, &attributes, result)
            }
            (prim, _) => bail!(Unimplemented, "Thalweg cannot write {} as StableHLO", prim.mnemonic()),
        }
    }

    fn broadcast(&mut self, x: Ssa, shape: &[usize]) -> Result<Ssa> {
        if x.shape[..] == *shape {
            return Ok(x);
        }
        let (result, axes) = (Ssa::new(x.dtype, shape), list(shape.len() - x.shape.len()..shape.len()));
        let types = format!("({}) -> {}", x.ty(), result.ty());
        self.assign(result, format_args!("stablehlo.broadcast_in_dim {x}, dims = [{axes}] : {types}"))
    }

    fn reshape(&mut self, x: Ssa, shape: &[usize]) -> Result<Ssa> {
        if x.shape[..] == *shape { Ok(x) } else { self.op_of("reshape", x.clone(), "", Ssa::new(x.dtype, shape)) }
    }

    fn reversed(&mut self, x: Ssa, steps: &[i64]) -> Result<Ssa> {
        let axes: Vec<_> = (0..steps.len()).filter(|&axis| steps[axis] < 0).collect();
        if axes.is_empty() {
            Ok(x)
        } else {
            self.op_of("reverse", x.clone(), &format!("dimensions = {}", array(axes)), x)
        }
    }

    fn part(&mut self, op: &str, z: &Ssa) -> Result<Ssa> {
        self.op_of(op, z.clone(), "", Ssa::new(z.dtype.real(), &z.shape))
    }

    pub(super) fn convert(&mut self, x: &Ssa, dtype: DType) -> Result<Ssa> {
        let x = if x.dtype.is_complex() && !dtype.is_complex() { self.part("real", x)? } else { x.clone() };
        if x.dtype == dtype { Ok(x) } else { self.op_of("convert", x.clone(), "", Ssa::new(dtype, &x.shape)) }
    }

    /// By way of real numbers that are no booleans, as StableHLO casts the bits of no others.
    fn bitcast(&mut self, x: &Ssa, result: Ssa) -> Result<Ssa> {
        let plain = |dtype: DType| if dtype == DType::Bool { DType::U8 } else { dtype.real() };
        let (from, to, bytes) =
            (plain(x.dtype), plain(result.dtype), x.shape.iter().product::<usize>() * x.dtype.width());
        let mut bits = self.convert(x, from)?;
        if x.dtype.is_complex() {
            let (count, imaginary) = (bytes / x.dtype.width(), self.part("imag", x)?);
            let parts = [self.reshape(bits, &[count, 1])?, self.reshape(imaginary, &[count, 1])?];
            bits = self.op("concatenate", &parts, "dimension = 1 : i64", Ssa::new(from, &[count, 2]))?;
        }
        if from != to {
            let wider = from.width().max(to.width());
            let grouped = |dtype: DType| {
                Vec::from_iter([bytes / wider].into_iter().chain(Some(wider / dtype.width()).filter(|&n| n > 1)))
            };
            bits = self.reshape(bits, &grouped(from))?;
            bits = self.op("bitcast_convert", &[bits], "", Ssa::new(to, &grouped(to)))?;
        }
        if result.dtype.is_complex() {
            let count = bytes / result.dtype.width();
            let pairs = self.reshape(bits, &[2 * count])?;
            let ranges = |first| {
                format!(
                    "start_indices = {}, limit_indices = {}, strides = {}",
                    array([first]),
                    array([2 * count]),
                    array([2])
                )
            };
            let [real, imaginary] =
                [0, 1].map(|first| self.op_of("slice", pairs.clone(), &ranges(first), Ssa::new(to, &[count])));
            bits = self.op("complex", &[real?, imaginary?], "", Ssa::new(result.dtype, &[count]))?;
        }
        let elements = self.convert(&bits, result.dtype)?;
        self.reshape(elements, &result.shape)
    }

    fn unary(&mut self, op: Unary, x: Ssa) -> Result<Ssa> {
        let name = match op {
            Unary::Abs if x.dtype.is_complex() => {
                return self.part("abs", &x).and_then(|it| self.convert(&it, x.dtype));
            }
            Unary::Conj if x.dtype.is_complex() => {
                let (real, imaginary) = (self.part("real", &x)?, self.part("imag", &x)?);
                let parts = [real, self.unary(Unary::Neg, imaginary)?];
                return self.op("complex", &parts, "", x);
            }
            Unary::Conj => return Ok(x),
            Unary::Neg => "negate",
            Unary::Round => "round_nearest_even",
            Unary::Exp => "exponential",
            Unary::Expm1 => "exponential_minus_one",
            Unary::Log1p => "log_plus_one",
            Unary::Sin => "sine",
            Unary::Cos => "cosine",
            Unary::Sigmoid => "logistic",
            Unary::PopCount => "popcnt",
            Unary::Abs | Unary::Sign | Unary::Floor | Unary::Ceil | Unary::Sqrt | Unary::Rsqrt => op.name(),
            Unary::Log | Unary::Tan | Unary::Tanh | Unary::Not => op.name(),
            _ => bail!(Unimplemented, "Thalweg cannot write {} of {} as StableHLO", op.name(), x.dtype),
        };
        self.op_of(name, x.clone(), "", x)
    }

    pub(super) fn binary(&mut self, op: Binary, a: Ssa, b: Ssa) -> Result<Ssa> {
        let name = match op {
            Binary::Sub => "subtract",
            Binary::Mul => "multiply",
            Binary::Div => "divide",
            Binary::Rem => "remainder",
            Binary::Pow => "power",
            Binary::Max => "maximum",
            Binary::Min => "minimum",
            Binary::Shl => "shift_left",
            Binary::Shr if a.dtype.is_unsigned() => "shift_right_logical",
            Binary::Shr => "shift_right_arithmetic",
            Binary::Add | Binary::And | Binary::Or | Binary::Xor | Binary::Atan2 => op.name(),
            Binary::FloorDiv | Binary::FloorMod => bail!(Unimplemented, "StableHLO has no {}", op.name()),
        };
        self.op(name, &[a.clone(), b], "", a)
    }

    fn compare(&mut self, op: Compare, a: &Ssa, b: &Ssa) -> Result<Ssa> {
        let direction = match op {
            Compare::Equal => "EQ",
            Compare::NotEqual => "NE",
            Compare::Less => "LT",
            Compare::LessEqual => "LE",
        };
        let result = Ssa::new(DType::Bool, &a.shape);
        let types = format!("({}, {}) -> {}", a.ty(), b.ty(), result.ty());
        self.assign(result, format_args!("stablehlo.compare {direction}, {a}, {b} : {types}"))
    }

    fn reduce_window(&mut self, op: Reduction, x: &Ssa, axes: &[Sliding], result: Ssa) -> Result<Ssa> {
        let operands = [x.clone(), self.constant(&op.identity(x.dtype)?)?];
        let window = format!(
            "window_dimensions = {}, window_strides = {}, window_dilations = {}, {}",
            array(axes.iter().map(|axis| &axis.taps)),
            array(axes.iter().map(|axis| axis.stride)),
            array(axes.iter().map(|axis| axis.dilation)),
            padding(axes, &x.shape, &result.shape)
        );
        self.combining("reduce_window", &operands, result, &window, Some(op.combiner()))
    }

    /// The start of a stable sort, in which NaN comes last.
    fn top_k(&mut self, x: &Ssa, result: Ssa) -> Result<Ssa> {
        let last = x.shape.len() - 1;
        let positions =
            self.op("iota", &[], &format!("iota_dimension = {last} : i64"), Ssa::new(DType::I64, &x.shape))?;
        let operands = [x.clone(), positions];
        let sorted = self.begin("sort", &operands, operands.to_vec())?;
        let parameters = [x.dtype, x.dtype, DType::I64, DType::I64].map(|dtype| self.named(Ssa::new(dtype, &[])));
        let [a, b, ..] = &parameters;
        self.label(&parameters)?;
        let (is_number, is_not_ahead) = (self.compare(Compare::Equal, a, a)?, self.compare(Compare::LessEqual, a, b)?);
        let is_ahead = self.unary(Unary::Not, is_not_ahead)?;
        let is_first = self.binary(Binary::And, is_number, is_ahead)?;
        self.give("stablehlo.return", &[is_first])?;
        self.end(&format!("dimension = {last} : i64, is_stable = true"), &operands, &sorted)?;
        let [starts, strides] = [0, 1].map(|number| array(repeat_n(number, last + 1)));
        let ranges = format!("start_indices = {starts}, limit_indices = {}, strides = {strides}", array(&result.shape));
        self.op("slice", &sorted[1..], &ranges, result)
    }

    fn dot(&mut self, a: &Ssa, b: &Ssa, result: Ssa) -> Result<Ssa> {
        let batch = &result.shape[..result.shape.len() - 2];
        let [left, right] = [a, b].map(|operand| &operand.shape[operand.shape.len() - 2..]);
        let a = self.broadcast(a.clone(), &[batch, left].concat())?;
        // One right matrix serves the whole batch as it is.
        let (b, shared) = if b.shape.iter().rev().skip(2).all(|&size| size == 1) {
            (self.reshape(b.clone(), right)?, 0)
        } else {
            (self.broadcast(b.clone(), &[batch, right].concat())?, batch.len())
        };
        let numbers = format!(
            "dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{0}], rhs_batching_dimensions = [{0}], \
             lhs_contracting_dimensions = [{1}], rhs_contracting_dimensions = [{shared}]>, {FULL_PRECISION}",
            list(0..shared),
            batch.len() + 1
        );
        self.op("dot_general", &[a, b], &numbers, result)
    }
}

const UNIT: Sliding = Sliding { taps: Size::ONE, stride: 1, dilation: 1, before: Size::ZERO };

/// The lowest position of a slice, the one after its highest, and the distance between two, along each axis.
fn ascending(starts: &[Size], steps: &[i64], shape: &[usize]) -> (Vec<i64>, Vec<i64>, Vec<i64>) {
    let axis = |((start, &step), &size): ((&Size, &i64), &usize)| {
        let (first, step) = (start.eval(&[]), if size > 1 { step } else { 1 });
        let last = first + (size as i64 - 1) * step;
        (first.min(last), first.max(last) + 1, step.abs())
    };
    starts.iter().zip(steps).zip(shape).map(axis).collect()
}

fn padding(axes: &[Sliding], input: &[usize], output: &[usize]) -> String {
    let amounts = axes.iter().zip(input).zip(output).map(|((axis, &input), &output)| {
        let (before, stride) = (axis.before.eval(&[]), axis.stride as i64);
        let reach = (output as i64 - 1) * stride + (axis.taps.eval(&[]) - 1) * axis.dilation as i64 + 1;
        let after = reach - before - input as i64;
        // What is left over need not be cut off, unless another window would fit it.
        format!("[{before}, {}]", if after > -stride { after.max(0) } else { after })
    });
    format!("padding = dense<[{}]> : tensor<{}x2xi64>", list(amounts), axes.len())
}
