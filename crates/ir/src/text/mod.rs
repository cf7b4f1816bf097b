//! The text form of a function.
//!
//! ```text
//! fn(%x: f32[n, 8], stable %w: f32[8, 4]) {
//!   %0: f32[n, 4] = dot %x, %w
//!   %1: f32[n, 1] = reduce.sum %0 [1]
//!   %2 = mul %1, 0.5
//!   return %2
//! }
//! ```
//!
//! An instruction is a mnemonic, its operands, and its parameters as lists of sizes. A scalar `f32` constant stands
//! inline. The parser works out the type of an elementwise instruction that has none.

mod parse;
mod print;

use thalweg_tensor::DType;

use crate::{Prim, Size, Sliding};

fn short_name(dtype: DType) -> String {
    format!("{dtype:?}").to_lowercase()
}

impl Prim {
    pub fn mnemonic(&self) -> String {
        let (name, variant) = match self {
            Prim::Param { .. } => ("param", None),
            Prim::Const(_) => ("const", None),
            Prim::Sizes(_) => ("sizes", None),
            Prim::Iota => ("iota", None),
            Prim::Unary(op) => (op.name(), None),
            Prim::Binary(op) => (op.name(), None),
            Prim::Compare(op) => (op.name(), None),
            Prim::Select => ("select", None),
            Prim::Cast => ("cast", None),
            Prim::Bitcast => ("bitcast", None),
            Prim::Reshape => ("reshape", None),
            Prim::Broadcast => ("broadcast", None),
            Prim::Transpose(_) => ("transpose", None),
            Prim::Slice { .. } => ("slice", None),
            Prim::Pad { .. } => ("pad", None),
            Prim::Concat { .. } => ("concat", None),
            Prim::Gather { .. } => ("gather", None),
            Prim::Scatter(combiner) => ("scatter", combiner.map(|op| op.name())),
            Prim::Reduce { op, .. } => ("reduce", Some(op.name())),
            Prim::Scan { op, .. } => ("scan", Some(op.name())),
            Prim::ArgExtreme { largest, .. } => ("arg", Some(if *largest { "max" } else { "min" })),
            Prim::TopK => ("top_k", None),
            Prim::Dot => ("dot", None),
            Prim::Conv { .. } => ("conv", None),
            Prim::Pool { op, .. } => ("pool", Some(op.name())),
            Prim::Adjoint { kernel, .. } => ("adjoint", Some(kernel.name())),
            Prim::Integer { kernel, .. } => ("integer", Some(kernel.name())),
            Prim::Check(_) => ("check", None),
        };
        variant.map_or_else(|| name.to_owned(), |variant| format!("{name}.{variant}"))
    }

    /// A window's axis is `[taps, stride, dilation, before]`.
    fn parameters(&self) -> Vec<Vec<Size>> {
        let numbers = |numbers: &[usize]| numbers.iter().map(|&number| number.into()).collect::<Vec<Size>>();
        let window =
            |axis: &Sliding| vec![axis.taps.clone(), axis.stride.into(), axis.dilation.into(), axis.before.clone()];
        match self {
            Prim::Sizes(sizes) => vec![sizes.clone()],
            Prim::Transpose(order) => vec![numbers(order)],
            Prim::Slice { starts, steps } | Prim::Pad { starts, steps } => {
                vec![starts.clone(), steps.iter().copied().map(Size::Fixed).collect()]
            }
            Prim::Concat { axis }
            | Prim::Reduce { axis, .. }
            | Prim::Scan { axis, .. }
            | Prim::ArgExtreme { axis, .. } => vec![numbers(&[*axis])],
            Prim::Gather { axis, batch } => vec![numbers(&[*axis, *batch])],
            Prim::Conv { axes, groups } => [numbers(&[*groups])].into_iter().chain(axes.iter().map(window)).collect(),
            Prim::Pool { axes, .. } | Prim::Adjoint { axes, .. } | Prim::Integer { axes, .. } => {
                axes.iter().map(window).collect()
            }
            _ => Vec::new(),
        }
    }
}
