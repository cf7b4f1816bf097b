//! CPU kernels and the thread pool.
//!
//! Kernels read [`View`](thalweg_tensor::View)s and fill byte slices, so the same ones serve op-by-op evaluation and
//! planned arenas. None is generic: editing an op rebuilds nothing here. Work is cut into tasks by size alone, so no
//! result depends on the number of threads.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.
#![allow(unsafe_code)]

pub mod adjoint;
pub mod bands;
pub mod bf16;
pub mod conv;
pub mod depthwise;
mod epilogue;
pub mod gemm;
pub mod indexed;
pub mod lanes;
mod machine;
mod native;
pub mod order;
pub mod peak;
pub mod pooling;
pub mod quant;
pub mod reduce;
pub mod reference;
mod scratch;
mod shelf;
mod simd;
pub mod strided;
#[cfg(test)]
mod testing;
mod threads;
pub mod window;
pub mod winograd;

pub use epilogue::Epilogue;
pub use machine::{Disjoint, Machine};
pub use shelf::{Piece, Shelf};
pub use simd::Isa;
