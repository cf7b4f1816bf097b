//! Thalweg compiles and runs TensorFlow models, with no TensorFlow inside.
//!
//! ```
//! use thalweg::{Model, Tensor};
//!
//! # std::env::set_current_dir("../..")?;
//! let model = Model::load("examples/spirals")?;
//! let points = Tensor::new(&[2, 2], vec![0.0f32, 0.5, 0.0, -0.5])?;
//! let outputs = model.run([("points", points)])?;
//! assert_eq!(outputs.get("arm")?.values::<i64>()?, [0, 1]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - A [`Model`] runs its [`Signature`]s by input name. Any number of threads may share one.
//! - Its [`Session`] feeds and fetches any tensor of the graph.
//! - A [`Description`] says what a model holds without running any of it, and finds its [`Node`]s.
//! - An [`Export`] compiles it ahead of time.
//! - [`ops`] compute on [`Value`]s: op by op, or within a [`Function`] as a compiled graph.
//! - A [`Tape`] gives their gradients, and an [`Optimizer`] trains [`Variable`]s, a model's too. [`Model::save`] keeps them.
//! - [`custom`] adds ops of your own.
//!
//! Every failure is an [`Error`] that has TensorFlow's status [`Code`]. No function panics.

#![deny(missing_docs)]
#![forbid(unsafe_code)]

pub mod custom;
mod description;
mod export;
mod guess;
mod model;
mod node;
pub mod numpy;
pub mod ops;
mod options;
mod session;
mod signature;
mod tensor;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use description::Description;
pub use export::Export;
pub use model::{Model, Outputs};
pub use node::Node;
pub use options::{Compile, Options, Precision, log_if_asked};
pub use session::Session;
pub use signature::{Signature, TensorSpec};
pub use tensor::{Element, Tensor};
pub use thalweg_tensor::{Code, DType, Error, Result};
pub use values::{Function, Operand, Optimizer, Tape, Value, Variable, cond, configure, custom_gradient, while_loop};
#[doc(hidden)]
pub use values::{Traces, is_observed};

/// Turns a panic, which is always a fault of Thalweg's, into an error.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(thalweg_tensor::error!(Internal, "a fault in Thalweg: {}", cause.unwrap_or("it panicked")))
    })
}
