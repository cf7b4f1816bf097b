//! The steps that are one primitive, as plain loops with constant bounds.

use thalweg_ir::{Binary, Prim, Reduction, Size, Sliding, Value};
use thalweg_opt::{Access, Loop, Operand, Step};
use thalweg_tensor::{Code, DType, Result, bail};

use super::layout::Layout;
use super::put;
use super::routine::{Routine, Values};
use super::scalar::{binary, literal, stored_type};

/// The columns that a reduction holds at once, and the rows that it sums before it adds those to its total.
const STRIP: usize = 256;
const BLOCK_ROWS: usize = 512;

/// `[outer, len, inner]` for one axis of a shape.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

impl Values<'_> {
    pub(super) fn step(&mut self, routine: &mut Routine, step: &Step) -> Result<()> {
        match step {
            Step::Loop(body) => self.fused_loop(routine, body, None),
            _ if step.outputs().iter().all(|&output| self.count(output) == 0) => Ok(()),
            Step::Copy(access) => {
                let (to, from) = (self.write(routine, access.value())?, self.read(routine, access)?);
                routine.copy((&to, &Layout::dense(&self.shape(access.value()))), (&from, &self.layout(access)?));
                Ok(())
            }
            Step::Product(product, then) => self.product(routine, product, then.as_ref()),
            Step::Single(value, operands) => self.single(routine, *value, operands),
        }
    }

    fn single(&mut self, routine: &mut Routine, value: Value, operands: &[Access]) -> Result<()> {
        let (inst, shape, count) = (&self.function()[value], self.shape(value), self.count(value));
        let shapes: Vec<_> = operands.iter().map(|operand| self.shape(operand.value())).collect();
        match inst.prim {
            Prim::Check(ref failure) => {
                let (condition, len) = (self.read(routine, &operands[0])?, self.count(operands[0].value()));
                put!(
                    routine.code,
                    "for (idx i = 0; i < {len}; i++) {{\nif (!{condition}[i]) return {};\n}}",
                    failure.code as i32
                );
                routine.may_fail = true;
                return Ok(());
            }
            Prim::Reduce { axis, .. } if matches!(around(&shapes[0], axis), [_, (2..), 1]) => {
                let (rows, len) = (count, shapes[0][axis]);
                let members = vec![(value, vec![Operand::Memory(operands[0].clone())])];
                return self.fused_loop(
                    routine,
                    &Loop { rows: rows.into(), row_len: len.into(), members, outputs: vec![value] },
                    None,
                );
            }
            _ => {}
        }
        let args = operands.iter().map(|operand| self.read(routine, operand)).collect::<Result<Vec<_>>>()?;
        let (out, dtype, whole) = (self.write(routine, value)?, inst.ty.dtype, Layout::dense(&shape));
        let own = operands.first().map_or(dtype, |operand| self.dtype(operand.owner));
        match (&inst.prim, &args[..]) {
            (Prim::Iota, []) => put!(routine.code, "for (idx i = 0; i < {count}; i++) {out}[i] = i;"),
            (Prim::Bitcast | Prim::Reshape, [x]) => {
                put!(routine.code, "memcpy({out}, {x}, {});", count * dtype.width())
            }
            (Prim::Pad { starts, steps }, [x, filler]) => {
                put!(routine.code, "for (idx i = 0; i < {count}; i++) {out}[i] = *{filler};");
                routine.copy((&out, &whole.slice(starts, steps, &shapes[0])), (x, &Layout::dense(&shapes[0])));
            }
            (&Prim::Concat { axis }, parts) => {
                let (mut starts, steps) = (vec![Size::ZERO; shape.len()], vec![1; shape.len()]);
                for (part, own) in parts.iter().zip(&shapes) {
                    routine.copy((&out, &whole.slice(&starts, &steps, own)), (part, &Layout::dense(own)));
                    starts[axis] = &starts[axis] + &own[axis].into();
                }
            }
            (&Prim::Gather { axis, batch }, [x, indices]) => {
                let ([outer, len, inner], picks) =
                    (around(&shapes[0][batch..], axis - batch), shapes[1][batch..].iter().product());
                routine.count("slab", count / picks / inner);
                routine.count("pick", picks);
                put!(routine.code, "const i64 at = {indices}[slab / {outer} * {picks} + pick];");
                put!(routine.code, "if (at < 0 || at >= {len}) return {};", Code::InvalidArgument as i32);
                put!(
                    routine.code,
                    "memcpy({out} + (slab * {picks} + pick) * {inner}, {x} + (slab * {len} + at) * {inner}, {inner} * sizeof *{x});"
                );
                routine.end(2);
                routine.may_fail = true;
            }
            (&Prim::Scatter(combiner), [base, indices, updates]) => {
                if *base != out {
                    put!(routine.code, "memcpy({out}, {base}, {count} * sizeof *{out});");
                }
                let (inner, picks) = (count / shape[0], shapes[1].iter().product());
                let (old, new) = (format!("{out}[at * {inner} + i]"), format!("{updates}[pick * {inner} + i]"));
                routine.count("pick", picks);
                put!(routine.code, "const i64 at = {indices}[pick];\nif (at < 0 || at >= {}) continue;", shape[0]);
                let combined = combiner.map_or(Ok(new.clone()), |op| binary(op, dtype, &old, &new))?;
                put!(routine.code, "for (idx i = 0; i < {inner}; i++) {old} = {combined};\n}}");
            }
            (&Prim::Reduce { op, axis }, [x]) => routine.reduce(op, dtype, &out, x, around(&shapes[0], axis))?,
            (&Prim::Scan { op, axis }, [x]) => {
                let [_, len, inner] = around(&shape, axis);
                let next = binary(op.combiner(), dtype, &format!("{x}[i]"), &format!("{out}[i - {inner}]"))?;
                put!(
                    routine.code,
                    "for (idx i = 0; i < {count}; i++) {out}[i] = i / {inner} % {len} ? {next} : {x}[i];"
                );
            }
            (&Prim::ArgExtreme { largest, axis }, [x]) => {
                routine.arg_extreme(largest, own, &out, x, around(&shapes[0], axis))?
            }
            (Prim::TopK, [x]) => {
                routine.top_k(own, &out, x, around(&shapes[0], shape.len() - 1), shape[shape.len() - 1])
            }
            (Prim::Dot, [a, b]) => routine.dot(dtype, [&out, a, b], [&shape, &shapes[0], &shapes[1]])?,
            (Prim::Conv { axes, groups }, [x, filter]) => {
                routine.conv(dtype, [&out, x, filter], [&shape, &shapes[0]], axes, *groups)?
            }
            (Prim::Pool { op, axes }, [x]) => routine.pool(*op, dtype, [&out, x], [&shape, &shapes[0]], axes)?,
            (prim, _) => bail!(Unimplemented, "Thalweg cannot compile {}", prim.mnemonic()),
        }
        Ok(())
    }
}

impl Routine {
    fn reduce(
        &mut self,
        op: Reduction,
        dtype: DType,
        out: &str,
        x: &str,
        [outer, len, inner]: [usize; 3],
    ) -> Result<()> {
        let (ty, identity, strip) = (stored_type(dtype), literal(&op.identity(dtype)?), inner.min(STRIP));
        let each = if inner % strip == 0 {
            format!("for (idx i = 0; i < {strip}; i++)")
        } else {
            format!("for (idx i = 0; i < MIN({inner} - first, {strip}); i++)")
        };
        let (total, element) =
            (format!("{out}[slab * {inner} + first + i]"), format!("{x}[(slab * {len} + row) * {inner} + first + i]"));
        self.count("slab", outer);
        put!(self.code, "for (idx first = 0; first < {inner}; first += {strip}) {{\n{each} {total} = {identity};");
        put!(self.code, "for (idx block = 0; block < {len}; block += {BLOCK_ROWS}) {{");
        put!(self.code, "{ty} part[{strip}];\nfor (idx i = 0; i < {strip}; i++) part[i] = {identity};");
        put!(self.code, "for (idx row = block; row < MIN(block + {BLOCK_ROWS}, {len}); row++) {{");
        put!(self.code, "{each} part[i] = {};\n}}", binary(op.combiner(), dtype, "part[i]", &element)?);
        put!(self.code, "{each} {total} = {};", binary(op.combiner(), dtype, &total, "part[i]")?);
        self.end(3);
        Ok(())
    }

    /// A NaN is never chosen over a number.
    fn arg_extreme(
        &mut self,
        largest: bool,
        dtype: DType,
        out: &str,
        x: &str,
        [outer, len, inner]: [usize; 3],
    ) -> Result<()> {
        let (ty, sign) = (stored_type(dtype), if largest { "-" } else { "" });
        let worst = match dtype {
            DType::F32 => format!("{sign}__FLT_MAX__"),
            DType::F64 => format!("{sign}__DBL_MAX__"),
            _ => literal(&if largest { Reduction::Max } else { Reduction::Min }.identity(dtype)?),
        };
        self.count("place", outer * inner);
        put!(self.code, "{ty} best = {worst};\n{out}[place] = 0;");
        self.count("at", len);
        put!(self.code, "const {ty} value = {x}[(place / {inner} * {len} + at) * {inner} + place % {inner}];");
        put!(self.code, "if (value {} best) best = value, {out}[place] = at;", if largest { ">" } else { "<" });
        self.end(2);
        Ok(())
    }

    /// A heap holds the best `k` so far with the worst on top, and is then sorted. NaN counts as the smallest.
    fn top_k(&mut self, dtype: DType, out: &str, x: &str, [rows, len, _]: [usize; 3], k: usize) {
        let is_worse = |a: &str, b: &str| {
            let [ours, theirs] = [a, b].map(|at| format!("values[{at}]"));
            match dtype.is_float() {
                true => format!(
                    "({ours} < {theirs} || (isnan({ours}) ? !isnan({theirs}) || {a} > {b} : {ours} == {theirs} && {a} > {b}))"
                ),
                false => format!("({ours} < {theirs} || ({ours} == {theirs} && {a} > {b}))"),
            }
        };
        let sift = |top: &str, size: &str| {
            format!(
                "for (idx at = {top}, child; (child = 2 * at + 1) < {size}; at = child) {{\n\
                 if (child + 1 < {size} && {}) child++;\nif (!{}) break;\n\
                 const i64 parent = heap[at];\nheap[at] = heap[child], heap[child] = parent;\n}}",
                is_worse("heap[child + 1]", "heap[child]"),
                is_worse("heap[child]", "heap[at]")
            )
        };
        self.count("row", rows);
        put!(self.code, "const {} *values = {x} + row * {len};\ni64 *heap = {out} + row * {k};", stored_type(dtype));
        put!(self.code, "for (idx i = {k} - 1; i >= 0; i--) {{\nheap[i] = i;\n{}\n}}", sift("i", &k.to_string()));
        put!(self.code, "for (idx i = {k}; i < {len}; i++) {{\nif (!{}) continue;", is_worse("heap[0]", "i"));
        put!(self.code, "heap[0] = i;\n{}\n}}", sift("0", &k.to_string()));
        put!(
            self.code,
            "for (idx i = {k} - 1; i > 0; i--) {{\nconst i64 worst = heap[0];\nheap[0] = heap[i], heap[i] = worst;"
        );
        put!(self.code, "{}\n}}\n}}", sift("0", "i"));
    }

    fn add_product(&mut self, dtype: DType, sum: &str, a: &str, b: &str) -> Result<()> {
        put!(self.code, "{sum} = {};", binary(Binary::Add, dtype, sum, &binary(Binary::Mul, dtype, a, b)?)?);
        Ok(())
    }

    fn dot(&mut self, dtype: DType, [out, a, b]: [&str; 3], [shape, left, right]: [&[usize]; 3]) -> Result<()> {
        let (rank, count) = (shape.len(), shape.iter().product::<usize>());
        let (m, k, n) = (shape[rank - 2], left[left.len() - 1], shape[rank - 1]);
        let [left, right] =
            [left, right].map(|own| Layout::dense(own).outer(2).broadcast(&shape[..rank - 2]).at("matrix"));
        put!(self.code, "memset({out}, 0, {count} * sizeof *{out});");
        [("matrix", count / m / n), ("row", m), ("k", k), ("i", n)]
            .into_iter()
            .for_each(|(name, count)| self.count(name, count));
        let sum = format!("{out}[(matrix * {m} + row) * {n} + i]");
        self.add_product(dtype, &sum, &format!("{a}[{left} + row * {k} + k]"), &format!("{b}[{right} + k * {n} + i]"))?;
        self.end(4);
        Ok(())
    }

    /// Opens a loop over each axis of the window at `pixel`, without the padding. It gives the input's pixel and the tap.
    fn taps(&mut self, [output, input]: [&[usize]; 2], axes: &[Sliding]) -> [String; 2] {
        let pixels = |from: usize| output[from..output.len() - 1].iter().product::<usize>();
        let (mut under, mut tap) = (format!("pixel / {}", pixels(1)), "0".to_string());
        for (at, Sliding { taps, stride, dilation, before }) in axes.iter().enumerate() {
            self.count(&format!("t{at}"), taps.eval(&[]) as usize);
            put!(
                self.code,
                "const idx x{at} = pixel / {} % {} * {stride} + t{at} * {dilation} - {before};",
                pixels(at + 2),
                output[at + 1]
            );
            put!(self.code, "if (x{at} < 0 || x{at} >= {}) continue;", input[at + 1]);
            (under, tap) = (format!("({under} * {} + x{at})", input[at + 1]), format!("({tap} * {taps} + t{at})"));
        }
        [under, tap]
    }

    fn conv(
        &mut self,
        dtype: DType,
        [out, x, filter]: [&str; 3],
        shapes: [&[usize]; 2],
        axes: &[Sliding],
        groups: usize,
    ) -> Result<()> {
        let ([filters, channels], count) =
            (shapes.map(|shape| shape[shape.len() - 1]), shapes[0].iter().product::<usize>());
        let (depth, columns) = (channels / groups, filters / groups);
        put!(self.code, "memset({out}, 0, {count} * sizeof *{out});");
        self.count("pixel", count / filters);
        let [under, tap] = self.taps(shapes, axes);
        self.count("k", depth);
        self.count("i", filters);
        let element = format!("{x}[{under} * {channels} + i / {columns} * {depth} + k]");
        self.add_product(
            dtype,
            &format!("{out}[pixel * {filters} + i]"),
            &element,
            &format!("{filter}[({tap} * {depth} + k) * {filters} + i]"),
        )?;
        self.end(axes.len() + 3);
        Ok(())
    }

    /// A maximum of `float32` passes over NaNs, as in TensorFlow.
    fn pool(
        &mut self,
        op: Reduction,
        dtype: DType,
        [out, x]: [&str; 2],
        shapes: [&[usize]; 2],
        axes: &[Sliding],
    ) -> Result<()> {
        let channels = shapes[0][shapes[0].len() - 1];
        let (each, result) =
            (format!("for (idx i = 0; i < {channels}; i++)"), format!("{out}[pixel * {channels} + i]"));
        self.count("pixel", shapes[0].iter().product::<usize>() / channels);
        put!(self.code, "{each} {result} = {};", literal(&op.identity(dtype)?));
        let element = format!("{x}[{} * {channels} + i]", self.taps(shapes, axes)[0]);
        match (op, dtype) {
            (Reduction::Max, DType::F32) => {
                put!(self.code, "{each} {result} = {element} > {result} ? {element} : {result};")
            }
            _ => put!(self.code, "{each} {result} = {};", binary(op.combiner(), dtype, &result, &element)?),
        }
        self.end(axes.len() + 1);
        Ok(())
    }
}
