//! Element types, buffers, tensors and errors: the vocabulary of every other crate.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

pub mod allowance;
mod buffer;
mod dtype;
mod element;
mod error;
mod mapping;
mod summary;
mod tensor;
mod text;

pub use buffer::{AlignedBytes, keep_freed_memory};
pub use bytes::Bytes;
pub use dtype::DType;
pub use element::{Element, Handle, Object};
pub use error::{Code, Error, Result};
pub use half::{bf16, f16};
pub use num_complex::{Complex32, Complex64};
pub use tensor::{MAX_RANK, Shape, Tensor, View, element_count};
pub use text::Text;
