use std::sync::Arc;

use smallvec::SmallVec;
use thalweg_tensor::{Code, Tensor};

use crate::adjoint::Adjoint;
use crate::{Binary, Compare, Reduction, Size, Unary, quant};

/// What an instruction does. Its type says the rest, such as the shape that a reshape gives.
///
/// The five elementwise primitives broadcast: operands align at their last axes, and a fixed size of 1 stretches.
/// From `Reduce` to `Pool`, the operands have a dtype that is its own [`widened`](thalweg_tensor::DType::widened).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Prim {
    /// A `stable` input, such as a weight, rarely changes: work on it alone is worth keeping from run to run.
    Param {
        index: usize,
        stable: bool,
    },
    Const(Tensor),
    /// A small integer tensor whose elements are sizes.
    Sizes(Vec<Size>),
    /// `0, 1, 2, ...` as a vector of `int64`.
    Iota,

    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `which, yes, no`.
    Select,
    Cast,

    /// The same bytes as another type and shape.
    Bitcast,
    Reshape,
    Broadcast,
    /// Axis `i` of the result is axis `order[i]` of the operand.
    Transpose(Vec<usize>),
    Slice {
        starts: Vec<Size>,
        steps: Vec<i64>,
    },
    /// `x, filler`. Element `i` of an axis lands at `starts + i * steps`: the inverse of a slice.
    Pad {
        starts: Vec<Size>,
        steps: Vec<i64>,
    },
    Concat {
        axis: usize,
    },
    /// `source, indices`, whose first `batch` axes go together. It fails on an index that is out of range.
    Gather {
        axis: usize,
        batch: usize,
    },
    /// `base, indices, updates`: combines or assigns rows of `base` in order, skipping indices that are out of range.
    Scatter(Option<Binary>),

    /// Leaves the axis with size 1.
    Reduce {
        op: Reduction,
        axis: usize,
    },
    /// Inclusive.
    Scan {
        op: Reduction,
        axis: usize,
    },
    /// The first position of the extreme. Leaves the axis with size 1.
    ArgExtreme {
        largest: bool,
        axis: usize,
    },
    /// The positions of the largest elements along the last axis, in descending order.
    TopK,
    /// `[.., m, k]` times `[.., k, n]`. The leading axes broadcast.
    Dot,
    /// `[batch, spatial.., channels]` with a filter `[taps.., channels / groups, filters]`, padded with zeros.
    Conv {
        axes: Vec<Sliding>,
        groups: usize,
    },
    /// Over `[batch, spatial.., channels]`, leaving the padding out.
    Pool {
        op: Reduction,
        axes: Vec<Sliding>,
    },
    /// `x, dy`: a gradient of the op that slid this window over `x`. Only a builder that is
    /// [`with_adjoint_kernels`](crate::Builder::with_adjoint_kernels) makes it.
    Adjoint {
        kernel: Adjoint,
        axes: Vec<Sliding>,
    },
    /// A kernel on quantized bytes, with the two axes of its window if it has one. No builder makes it that is
    /// [`without_integer_kernels`](crate::Builder::without_integer_kernels).
    Integer {
        kernel: Arc<quant::Kernel>,
        axes: Vec<Sliding>,
    },

    /// `condition, shown..`: fails the run unless all of the condition holds.
    Check(Arc<Failure>),
}

/// How a window moves along one axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sliding {
    pub taps: Size,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before the input. That after it is whatever the result's size calls for.
    pub before: Size,
}

/// The error of a failed check: the pieces of `message`, with a shown operand between each two.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Failure {
    pub code: Code,
    pub message: Vec<String>,
}

impl Prim {
    pub fn is_elementwise(&self) -> bool {
        matches!(self, Prim::Unary(_) | Prim::Binary(_) | Prim::Compare(_) | Prim::Select | Prim::Cast)
    }

    /// Whether data can make it fail. It then runs even if nothing needs its result.
    pub fn may_fail(&self) -> bool {
        matches!(self, Prim::Check(_) | Prim::Gather { .. })
    }

    /// If all that this primitive does is move elements: whether this operand supplies them, or only steers.
    pub(crate) fn moves(&self) -> Option<fn(usize) -> bool> {
        match self {
            Prim::Reshape | Prim::Broadcast | Prim::Transpose(_) | Prim::Slice { .. } => Some(|_| true),
            Prim::Pad { .. } | Prim::Concat { .. } => Some(|_| true),
            Prim::Gather { .. } | Prim::Scatter(None) => Some(|operand| operand != 1),
            Prim::Select => Some(|operand| operand != 0),
            _ => None,
        }
    }

    /// The sizes among its parameters.
    pub(crate) fn sizes_mut(&mut self) -> SmallVec<[&mut Size; 4]> {
        match self {
            Prim::Sizes(sizes) | Prim::Slice { starts: sizes, .. } | Prim::Pad { starts: sizes, .. } => {
                sizes.iter_mut().collect()
            }
            Prim::Conv { axes, .. }
            | Prim::Pool { axes, .. }
            | Prim::Adjoint { axes, .. }
            | Prim::Integer { axes, .. } => {
                axes.iter_mut().flat_map(|axis| [&mut axis.taps, &mut axis.before]).collect()
            }
            _ => SmallVec::new(),
        }
    }
}
