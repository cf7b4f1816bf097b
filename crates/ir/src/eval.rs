//! Running one instruction. This is eager execution, constant folding, and whatever a plan does not fuse.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use thalweg_kernels::conv::{Conv, filter_matrices};
use thalweg_kernels::depthwise::{depthwise, is_depthwise};
use thalweg_kernels::gemm::{Gemm, Matrices, Packed};
use thalweg_kernels::lanes::{Bound, Lane, Operands, Recipe, Span};
use thalweg_kernels::reduce::{self, around};
use thalweg_kernels::strided::{self, Layout, dense_strides};
use thalweg_kernels::window::{Slide, Window};
use thalweg_kernels::{Disjoint, Epilogue, indexed, order, pooling, reference};
use thalweg_tensor::{DType, Error, Handle, Result, Tensor, Text, View, bail, error};

use crate::{Failure, Function, Inst, Machine, Prim, Size, Sliding, boxed};

/// Runs a whole function an instruction at a time. Its inputs must be ones that its guards admit.
pub fn run(machine: &Machine, function: &Function, inputs: &[&Tensor], symbols: &[i64]) -> Result<Vec<Tensor>> {
    let mut values: Vec<Tensor> = Vec::with_capacity(function.insts.len());
    for inst in &function.insts {
        let args: SmallVec<[&Tensor; 4]> = inst.args.iter().map(|arg| &values[arg.index()]).collect();
        let value = if let Prim::Param { index, .. } = inst.prim {
            inputs[index].clone()
        } else {
            evaluate(machine, inst, &args, symbols)?
        };
        drop(args);
        values.push(value);
    }
    Ok(function.results.iter().map(|result| values[result.index()].clone()).collect())
}

pub fn evaluate(machine: &Machine, inst: &Inst, args: &[&Tensor], symbols: &[i64]) -> Result<Tensor> {
    let (dtype, shape) = (inst.ty.dtype, inst.ty.shape(symbols)?);
    match &inst.prim {
        Prim::Const(tensor) => return Ok(tensor.clone()),
        Prim::Reshape => return args[0].reshaped(&shape),
        Prim::Slice { starts, steps } => {
            if let Some(start) = slice_layout(args[0].shape(), &shape, starts, steps, symbols).as_dense() {
                return args[0].window(start, &shape);
            }
        }
        _ => {}
    }
    if let Some(boxed) = args.iter().map(|arg| arg.dtype()).find(|dtype| !dtype.is_plain()) {
        return match (boxed, &inst.prim) {
            (DType::String, Prim::Binary(_) | Prim::Compare(_)) => boxed::combine_strings(&inst.prim, args, &shape),
            (DType::String, _) => boxed::moved::<Text>(machine, inst, args, symbols),
            _ => boxed::moved::<Handle>(machine, inst, args, symbols)?.retyped(dtype),
        };
    }
    #[allow(unsafe_code)]
    // SAFETY: it is filled below, or else dropped.
    let mut out = unsafe { Tensor::unwritten(dtype, &shape) }?;
    let views: SmallVec<[View<'_>; 4]> = args.iter().map(|arg| arg.view()).collect();
    evaluate_into(machine, inst, &views, symbols, &shape, out.bytes_mut())?;
    Ok(out)
}

/// Fills `out`, which is the right size for `shape` and may hold anything. All dtypes are plain.
pub fn evaluate_into(
    machine: &Machine,
    inst: &Inst,
    args: &[View<'_>],
    symbols: &[i64],
    shape: &[usize],
    out: &mut [u8],
) -> Result<()> {
    let (dtype, width) = (inst.ty.dtype, inst.ty.dtype.width());
    match &inst.prim {
        _ if out.is_empty() => {}
        Prim::Param { .. } => bail!(Internal, "a parameter cannot be evaluated"),
        Prim::Const(tensor) => out.copy_from_slice(tensor.bytes()),
        Prim::Sizes(sizes) => {
            let values: SmallVec<[i64; 8]> = sizes.iter().map(|size| size.eval(symbols)).collect();
            out.copy_from_slice(Tensor::from_ints(dtype, shape, &values)?.bytes());
        }
        Prim::Iota => cast_slice_mut(out).iter_mut().zip(0i64..).for_each(|(out, index)| *out = index),
        Prim::Unary(_) | Prim::Binary(_) | Prim::Compare(_) | Prim::Select | Prim::Cast => {
            let mut recipe = Recipe::new(machine.isa());
            let lanes: SmallVec<[Lane; 3]> = args.iter().map(|arg| recipe.input(arg.dtype, Span::Elements)).collect();
            let result = add_to_recipe(&mut recipe, inst, &lanes)?;
            recipe.output(result);
            let layouts = args.iter().map(|arg| Layout::broadcast(arg.shape, shape)).collect();
            let bound = Bound::new(Arc::new(recipe.finish()), layouts, out.len() / width, 1);
            bound.run(machine, &Operands::new(args.iter().map(|arg| arg.bytes), [out]));
        }
        Prim::Bitcast | Prim::Reshape => out.copy_from_slice(args[0].bytes),
        Prim::Broadcast => {
            strided::gather(machine, width, out, args[0].bytes, &Layout::broadcast(args[0].shape, shape))
        }
        Prim::Transpose(order) => {
            let strides = dense_strides(args[0].shape);
            let strides: SmallVec<[isize; 4]> = order.iter().map(|&axis| strides[axis]).collect();
            strided::gather(machine, width, out, args[0].bytes, &Layout::new(0, shape, &strides));
        }
        Prim::Slice { starts, steps } => {
            strided::gather(
                machine,
                width,
                out,
                args[0].bytes,
                &slice_layout(args[0].shape, shape, starts, steps, symbols),
            );
        }
        Prim::Pad { starts, steps } => {
            strided::fill(machine, out, args[1].bytes);
            strided::scatter(
                machine,
                width,
                out,
                args[0].bytes,
                &slice_layout(shape, args[0].shape, starts, steps, symbols),
            );
        }
        &Prim::Concat { axis } => {
            let parts: SmallVec<[_; 4]> = args.iter().map(|arg| arg.bytes).collect();
            strided::concat(machine, width, out, &parts, shape[..axis].iter().product());
        }
        &Prim::Gather { axis, batch } => {
            let [outer, len, inner] = around(&args[0].shape[batch..], axis - batch);
            indexed::gather(
                machine,
                out,
                args[0],
                &indices(args[1]),
                [args[0].shape[..batch].iter().product(), outer, len, inner],
            )?;
        }
        &Prim::Scatter(combiner) => {
            out.copy_from_slice(args[0].bytes);
            indexed::scatter(machine, combiner, dtype, out, &indices(args[1]), args[2].bytes)?;
        }
        &Prim::Reduce { op, axis } => {
            reduce::reduce(machine, op, dtype, out, args[0].bytes, around(args[0].shape, axis))?
        }
        &Prim::Scan { op, axis } => reduce::scan(machine, op, dtype, out, args[0].bytes, around(shape, axis))?,
        &Prim::ArgExtreme { largest, axis } => {
            order::arg_extreme(machine, largest, cast_slice_mut(out), args[0], around(args[0].shape, axis))?;
        }
        Prim::TopK => {
            let last = shape.len() - 1;
            order::top_k(machine, cast_slice_mut(out), args[0], args[0].shape[last], shape[last])?;
        }
        Prim::Dot => dot(machine, args[0], args[1], shape, out)?,
        Prim::Conv { axes, groups } => {
            conv(machine, args[0], args[1], &window(axes, args[0].shape, shape, symbols), *groups, out)?
        }
        Prim::Pool { op, axes } => {
            pooling::pool(machine, *op, out, args[0], &window(axes, args[0].shape, shape, symbols))?
        }
        Prim::Adjoint { kernel, axes } => {
            let window = window(axes, args[0].shape, args[1].shape, symbols);
            kernel.run(machine, cast_slice_mut(out), cast_slice(args[0].bytes), cast_slice(args[1].bytes), &window)?
        }
        Prim::Integer { kernel, axes } => {
            let window = (!axes.is_empty()).then(|| window(axes, args[0].shape, shape, symbols));
            kernel.run(machine, out, args, window.as_ref())?
        }
        Prim::Check(failure) if args[0].bytes.contains(&0) => return Err(report(failure, &args[1..])?),
        Prim::Check(_) => out.fill(1),
    }
    Ok(())
}

/// Adds an elementwise instruction to a loop.
pub fn add_to_recipe(recipe: &mut Recipe, inst: &Inst, args: &[Lane]) -> Result<Lane> {
    match inst.prim {
        Prim::Unary(op) => recipe.unary(op, args[0]),
        Prim::Binary(op) => recipe.binary(op, args[0], args[1]),
        Prim::Compare(op) => recipe.compare(op, args[0], args[1]),
        Prim::Select => Ok(recipe.select(args[0], args[1], args[2])),
        Prim::Cast => recipe.cast(args[0], inst.ty.dtype),
        _ => bail!(Internal, "{:?} is not elementwise", inst.prim),
    }
}

fn dot(machine: &Machine, a: View<'_>, b: View<'_>, shape: &[usize], out: &mut [u8]) -> Result<()> {
    let (batch, &[m, n]) = shape.split_last_chunk().ok_or_else(|| error!(Internal, "a product has two axes"))?;
    let (k, [left, right]) =
        (a.shape[a.shape.len() - 1], [a, b].map(|operand| &operand.shape[..operand.shape.len() - 2]));
    let (left_numbers, right_numbers) = (Layout::broadcast(left, batch), Layout::broadcast(right, batch));
    if a.dtype != DType::F32 {
        return reference::dot(machine, a.dtype, out, [(a.bytes, &left_numbers), (b.bytes, &right_numbers)], [m, k, n]);
    }
    let packed = Packed::temporary(machine, cast_slice(b.bytes), &Matrices::dense(right.iter().product(), [k, n]))?;
    let gemm = Gemm::new(machine.isa(), left_numbers.scaled(m * k), Layout::dense(m).scaled(k), right_numbers, [k, n]);
    gemm.run(machine, &Disjoint::new(cast_slice_mut(out)), cast_slice(a.bytes), &packed, &Epilogue::NONE);
    Ok(())
}

fn conv(
    machine: &Machine,
    source: View<'_>,
    filter: View<'_>,
    window: &Window,
    groups: usize,
    out: &mut [u8],
) -> Result<()> {
    if source.dtype != DType::F32 {
        return reference::conv(machine, source.dtype, out, [source.bytes, filter.bytes], window, groups);
    }
    let (filters, out) = (filter.shape[filter.shape.len() - 1], Disjoint::new(cast_slice_mut(out)));
    let [source, filter] = [source.bytes, filter.bytes].map(cast_slice::<u8, f32>);
    if is_depthwise(window.channels, groups, filters) {
        depthwise(machine, &out, source, filter, window, &Epilogue::NONE);
        return Ok(());
    }
    let packed = Packed::temporary(machine, filter, &filter_matrices(filter.len() / filters, filters, groups))?;
    Conv::new(machine.isa(), *window, groups, filters)?.run(machine, &out, source, &packed, &Epilogue::NONE)
}

/// The elements of an array of shape `whole` that a slice of shape `part` takes.
fn slice_layout(whole: &[usize], part: &[usize], starts: &[Size], steps: &[i64], symbols: &[i64]) -> Layout {
    if part.contains(&0) {
        return Layout::dense(0);
    }
    let mut strides = dense_strides(whole);
    let offset: isize = starts.iter().zip(&strides).map(|(start, stride)| start.eval(symbols) as isize * stride).sum();
    strides.iter_mut().zip(steps).for_each(|(stride, &step)| *stride = stride.saturating_mul(step as isize));
    Layout::new(offset as usize, part, &strides)
}

/// The geometry of a convolution or a pooling from `input` to `output`.
pub fn window(axes: &[Sliding], input: &[usize], output: &[usize], symbols: &[i64]) -> Window {
    let mut slides = [Slide::UNIT; 3];
    for (at, &Sliding { ref taps, stride, dilation, ref before }) in axes.iter().enumerate() {
        let [taps, before] = [taps, before].map(|size| size.eval(symbols) as usize);
        slides[3 - axes.len() + at] =
            Slide { input: input[at + 1], output: output[at + 1], taps, stride, dilation, before };
    }
    Window { batch: input[0], axes: slides, channels: input[input.len() - 1] }
}

fn indices(view: View<'_>) -> Cow<'_, [i64]> {
    match view.dtype {
        DType::I32 => cast_slice::<u8, i32>(view.bytes).iter().map(|&index| i64::from(index)).collect(),
        _ => cast_slice(view.bytes).into(),
    }
}

fn report(failure: &Failure, shown: &[View<'_>]) -> Result<Error> {
    let mut message = String::new();
    for (at, piece) in failure.message.iter().enumerate() {
        message += piece;
        if let Some(view) = shown.get(at) {
            message += &Tensor::from_bytes(view.dtype, view.shape, view.bytes)?.summary(8);
        }
    }
    Ok(Error::new(failure.code, message))
}
