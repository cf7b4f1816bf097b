//! Executable plans for CPUs.
//!
//! A plan is made in three stages, each kept for as long as it holds. *Compiling* turns a function into steps, with
//! sizes still symbolic. *Binding* gives the steps their sizes and their places in an arena. *Preparing* computes and
//! packs what depends on weights alone. A run that finds all three done allocates only its outputs.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod arena;
mod bind;
mod chain;
mod execute;
mod loops;
mod plan;
mod prepare;
mod product;
mod profile;
mod strides;

use std::sync::Arc;

use parking_lot::Mutex;
pub use plan::Plan;
pub use profile::{Outline, Timing};
pub use strides::Strided;
use thalweg_ir::{Function, Machine};
use thalweg_kernels::Piece;
pub use thalweg_opt::{PASS_NAMES, Passes};
use thalweg_tensor::Result;

/// What the plans of one session share.
pub struct Backend {
    machine: Arc<Machine>,
    passes: Passes,
    uses_bf16: bool,
    weights: prepare::Store,
    /// Each run that is under way has taken one of these, or made a new one.
    arenas: Mutex<Vec<Piece>>,
}

impl Backend {
    pub fn new(machine: Arc<Machine>) -> Backend {
        Backend::with_passes(machine, Passes::ALL)
    }

    pub fn with_passes(machine: Arc<Machine>, passes: Passes) -> Backend {
        Backend { machine, passes, uses_bf16: false, weights: prepare::Store::default(), arenas: Mutex::default() }
    }

    /// Whether products with weights round their operands to bfloat16. The machine must be able to multiply those.
    pub fn with_bf16(self, uses_bf16: bool) -> Backend {
        Backend { uses_bf16, ..self }
    }

    /// A function's text after one of [`PASS_NAMES`].
    pub fn text_after(&self, pass: &str, function: Function) -> Result<String> {
        thalweg_opt::text_after(&self.machine, function, self.passes, pass)
    }

    pub fn machine(&self) -> &Arc<Machine> {
        &self.machine
    }
}
