//! Sessions: an executor with TensorFlow's semantics, whose pure parts are compiled.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod cluster;
mod direct;
mod eager;
mod executor;
pub mod frames;
mod functional;
mod hoist;
pub mod inference;
mod options;
mod partial;
mod partition;
mod program;
mod scan;
mod segment;
mod session;
mod trips;
mod witness;

pub use eager::Eager;
pub use options::{Compile, Options, log_if_asked};
pub use partial::PartialRun;
pub use partition::clusters_of;
pub use scan::step_of;
pub use session::{Prepared, Session, SharedGraph};
pub use thalweg_cpu::Passes;
pub use witness::{Compilation, Cost, Witness};

/// The ops that are part of the graph's structure, and that no table of `thalweg_ops` lists.
pub const STRUCTURAL_OPS: &[&str] = &[
    "BatchFunction",
    "Case",
    "Const",
    "ControlTrigger",
    "Enter",
    "Exit",
    "For",
    "Identity",
    "If",
    "LoopCond",
    "Merge",
    "NextIteration",
    "NoOp",
    "PartitionedCall",
    "Placeholder",
    "PlaceholderV2",
    "RefEnter",
    "RefExit",
    "RefIdentity",
    "RefMerge",
    "RefNextIteration",
    "RefSwitch",
    "StatefulPartitionedCall",
    "StatelessCase",
    "StatelessIf",
    "StatelessWhile",
    "Switch",
    "SymbolicGradient",
    "While",
    "_Arg",
    "_Retval",
    "_SwitchN",
];

pub fn supports(op: &str) -> bool {
    STRUCTURAL_OPS.contains(&op) || thalweg_ops::find(op).is_some() || thalweg_graph::is_composed(op)
}
