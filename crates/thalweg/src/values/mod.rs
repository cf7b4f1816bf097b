//! Computing with values: op by op, or traced into a graph and compiled.
//!
//! Every op goes through `frames::execute`, which runs it or adds it to the innermost trace, and shows it to the tapes.
//! A model's graph and a tape's gradient are replayed through the same function, so they serve both modes and nest.

mod control;
mod custom_gradient;
pub(crate) mod frames;
mod function;
mod operand;
mod optimizer;
pub(crate) mod replay;
mod tape;
mod value;
mod variable;

pub use control::{cond, while_loop};
pub use custom_gradient::custom_gradient;
pub use frames::{configure, is_observed};
pub use function::{Function, Traces};
pub use operand::Operand;
pub use optimizer::Optimizer;
pub use tape::Tape;
pub use value::Value;
pub(crate) use value::{Datum, Place, serial};
pub use variable::Variable;
