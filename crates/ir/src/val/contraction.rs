//! Primitives that combine many elements into each one. Narrow types accumulate in wide ones, and round once.

use thalweg_tensor::DType;

use super::{demand, ty};
use crate::adjoint::Adjoint;
use crate::{Dim, Dims, Prim, Reduction, Sliding, Val};

/// How a window moves along one spatial axis, and how many places it stops at.
#[derive(Clone, Copy, Debug)]
pub struct WindowAxis<'t> {
    pub taps: Dim<'t>,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before the input, which is not negative.
    pub before: Dim<'t>,
    pub output: Dim<'t>,
}

impl<'t> Val<'t> {
    /// Leaves these axes with size 1. On booleans, `Max` is "any" and `Min` is "all".
    pub fn reduce(self, op: Reduction, axes: &[usize]) -> Val<'t> {
        let (own, mut result) = (self.shape(), self.widened());
        if self.dtype() == DType::Bool && axes.iter().any(|&axis| own[axis] == 0) {
            let shape: Dims<'t> =
                (0..own.len()).map(|axis| if axes.contains(&axis) { Dim::ONE } else { own[axis] }).collect();
            return self.like(i32::from(op == Reduction::Min)).broadcast_to(&shape);
        }
        // Each run of adjacent axes is reduced as one, from the innermost out.
        let (mut shape, mut end) = (own.clone(), own.len());
        while let Some(last) = (0..end).rfind(|axis| axes.contains(axis)) {
            end = (0..last).rfind(|axis| !axes.contains(axis)).map_or(0, |kept| kept + 1);
            let len: Dim<'t> = shape[end..=last].iter().product();
            shape[end..=last].fill(Dim::ONE);
            shape[last] = len;
            result = result.reshape_unchecked(&shape);
            shape[last] = Dim::ONE;
            if len.size() != crate::Size::ONE {
                result = result.derive(Prim::Reduce { op, axis: last }, &shape);
            }
        }
        match op {
            // What reducing nothing gives belongs to the narrow type.
            Reduction::Max | Reduction::Min
                if result.dtype() != self.dtype() && axes.iter().any(|&axis| own[axis] == 0) =>
            {
                op.identity(self.dtype())
                    .map_or(result, |identity| self.builder().constant(identity).broadcast_to(&shape))
            }
            _ => result.cast(self.dtype()),
        }
    }

    pub fn sum(self, axes: &[usize]) -> Val<'t> {
        self.reduce(Reduction::Sum, axes)
    }

    /// For floats and complex numbers. The axes are distinct.
    pub fn mean(self, axes: &[usize]) -> Val<'t> {
        let count: Dim<'t> = axes.iter().map(|&axis| self.dim(axis)).product();
        (self.widened().sum(axes) / count).cast(self.dtype())
    }

    /// Each element combined with all before it.
    pub fn scan(self, op: Reduction, axis: usize) -> Val<'t> {
        self.widened().derive(Prim::Scan { op, axis }, &self.shape()).cast(self.dtype())
    }

    /// The first position of the largest or smallest element, as `int64`. Leaves the axis with size 1.
    pub fn arg_extreme(self, largest: bool, axis: usize) -> Val<'t> {
        let mut shape = self.shape();
        demand!(self, shape[axis] > 0, "axis {axis} of the shape {shape:?} is empty, so it has no extreme");
        shape[axis] = Dim::ONE;
        self.builder().push(Prim::ArgExtreme { largest, axis }, &[self.widened()], ty(DType::I64, &shape))
    }

    /// The positions of the `k` largest elements along the last axis, as `int64`: largest first, and ties in order.
    pub fn top_k(self, k: Dim<'t>) -> Val<'t> {
        let (mut shape, last) = (self.shape(), self.rank() - 1);
        demand!(self, k <= shape[last], "cannot take the {k} largest of {} elements", shape[last]);
        shape[last] = k;
        self.builder().push(Prim::TopK, &[self.widened()], ty(DType::I64, &shape))
    }

    /// `[.., m, k]` times `[.., k, n]`, where the leading axes broadcast. Both have rank 2 or more.
    pub fn dot(self, other: Val<'t>) -> Val<'t> {
        let (left, mut right) = (self.shape(), self.peer(other).shape());
        let ((left_batch, left_matrix), rows) = (left.split_at(left.len() - 2), right.len() - 2);
        let batch = Val::broadcast_shapes(&[left_batch, &right[..rows]]).filter(|_| left_matrix[1] == right[rows]);
        demand!(self, batch.is_some(), "cannot multiply matrices of shapes {left:?} and {right:?}");
        let batch = batch.unwrap_or_else(|| Dims::from_elem(Dim::ONE, left_batch.len().max(rows)));
        right[rows] = left_matrix[1];
        let args = [self, other.reshape_unchecked(&right)].map(|operand| operand.conformed(&batch, 2).widened());
        let shape = [&batch[..], &[left_matrix[0], right[rows + 1]]].concat();
        self.builder().push(Prim::Dot, &args, ty(args[0].dtype(), &shape)).cast(self.dtype())
    }

    /// `[batch, spatial.., channels]` with a filter `[taps.., channels / groups, filters]`, over one to three axes.
    pub fn conv(self, filter: Val<'t>, axes: &[WindowAxis<'t>], groups: usize) -> Val<'t> {
        let (last, shape) = (axes.len() + 1, self.peer(filter).shape());
        let fits = self.dim(last) == shape[last - 1] * groups && groups > 0 && shape[last] % groups == 0;
        demand!(self, fits, "a filter {shape:?} in {groups} groups does not fit an input {:?}", self.shape());
        let (sliding, shape) = self.slide(axes, shape[last]);
        let args = [self, filter].map(Val::widened);
        self.builder().push(Prim::Conv { axes: sliding, groups }, &args, ty(args[0].dtype(), &shape)).cast(self.dtype())
    }

    /// Over one to three axes of `[batch, spatial.., channels]`, leaving the padding out.
    pub fn pool(self, op: Reduction, axes: &[WindowAxis<'t>]) -> Val<'t> {
        let (axes, shape) = self.slide(axes, self.dim(axes.len() + 1));
        self.widened().derive(Prim::Pool { op, axes }, &shape).cast(self.dtype())
    }

    /// A gradient of this shape, of the op that slid a window over this value. `None` if it must be composed.
    pub fn adjoint(self, kernel: Adjoint, dy: Val<'t>, axes: &[WindowAxis<'t>], shape: &[Dim<'t>]) -> Option<Val<'t>> {
        let has_kernel = self.builder().has_adjoint_kernels && self.widened().dtype() == DType::F32;
        (has_kernel && self.count() > 0 && dy.count() > 0).then(|| {
            let prim = Prim::Adjoint { kernel, axes: self.slide(axes, Dim::ONE).0 };
            self.builder().push(prim, &[self, dy].map(Val::widened), ty(DType::F32, shape)).cast(self.dtype())
        })
    }

    /// If this is a max pool's gradient by the result of a ReLU, the gradient by the ReLU's input.
    pub fn rectified_adjoint(self, rectified: Val<'t>) -> Option<Val<'t>> {
        let Prim::Adjoint { kernel: Adjoint::MaxPool, axes } = self.prim() else { return None };
        let (prim, args) = (Prim::Adjoint { kernel: Adjoint::RectifiedMaxPool, axes }, self.args());
        (args[0].value == rectified.value).then(|| self.builder().push(prim, &args, self.ty()))
    }

    pub(super) fn slide(self, axes: &[WindowAxis<'t>], channels: Dim<'t>) -> (Vec<Sliding>, Dims<'t>) {
        const MAX_REACH: i64 = 1 << 40;
        demand!(self, axes.len() <= 3, Unimplemented, "Thalweg lacks windows over {} axes", axes.len());
        for axis in axes {
            let reach = Dim::from(axis.output.hint) * axis.stride
                + Dim::from(axis.taps.hint) * axis.dilation
                + axis.before.hint;
            let is_sound = axis.stride > 0 && axis.dilation > 0 && axis.before >= 0 && reach < MAX_REACH;
            demand!(self, is_sound, "a window cannot slide as {axis:?}");
        }
        let sliding = |axis: &WindowAxis<'t>| Sliding {
            taps: axis.taps.size(),
            stride: axis.stride,
            dilation: axis.dilation,
            before: axis.before.size(),
        };
        let shape = [self.dim(0)].into_iter().chain(axes.iter().map(|axis| axis.output)).chain([channels]);
        (axes.iter().map(sliding).collect(), shape.collect())
    }
}
