//! Optimisers, which update variables from gradients, and connectionist temporal classification.

mod ctc_decode;
mod ctc_loss;
mod optimisers;
mod step;

pub(crate) const TABLES: &[&[crate::Op]] = &[ctc_decode::OPS, ctc_loss::OPS, optimisers::OPS];

pub use optimisers::optimiser_step;
