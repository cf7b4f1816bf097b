//! The tensor IR, and the builder that ops are written against.
//!
//! An op is a composition of primitives on [`Val`]s. The same code serves two modes. When a [`Builder`] evaluates,
//! every value is a constant and each primitive runs at once. When it traces, primitives become a [`Function`], sizes
//! are symbols, and each question asked about a size is answered from its current value and recorded as a [`Guard`].
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod boxed;
mod builder;
mod dim;
pub mod eval;
mod fold;
mod function;
mod guards;
mod prim;
mod size;
mod text;
mod update;
mod val;
mod verify;

pub use builder::{Builder, Traced};
pub use dim::{Dim, Dims};
pub use function::{Function, Inst, Type, Value};
pub use guards::{Guard, Guards};
pub use prim::{Failure, Prim, Sliding};
pub use size::Size;
pub use thalweg_kernels::lanes::{Binary, Compare, Reduction, Unary};
pub use thalweg_kernels::{Machine, adjoint, indexed, quant};
pub use update::Update;
pub use val::{Operand, Val, WindowAxis};
