//! Whole models, ahead of time.
//!
//! [`lower`] turns the part of a graph that a [`Cut`] names into a [`Program`]: IR functions of fixed sizes, joined by
//! structured loops and branches, with no state and no containers. Each writer starts from that.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

#![forbid(unsafe_code)]

pub mod c;
mod config;
mod cut;
pub mod frozen;
mod interpret;
mod lower;
pub mod program;
pub mod quantize;
mod sharding;
pub mod stablehlo;
pub mod tflite;

pub use cut::{Cut, Devices, Feed, Fetch, Lifted, Variables};
pub use lower::lower;
pub use program::Program;
pub use sharding::Sharding;
