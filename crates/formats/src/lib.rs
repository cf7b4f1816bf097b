//! Readers for the files that TensorFlow writes.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

pub mod access;
mod archive;
pub mod checkpoint;
mod checkpoint_slices;
mod checkpoint_v1;
pub mod checkpoint_writer;
mod chunked;
pub mod folder;
mod lookalike;
pub mod message;
pub mod npy;
mod objects;
mod riegeli;
pub mod saved_model;
mod search;
pub mod source;
pub mod startup;
mod table;
mod tensor_proto;
mod tfjs;
pub mod tflite;

pub use tensor_proto::{PartialShape, decode_tensor, dtype_of, encode_tensor, tensor_of};

/// A fuzzer cannot forge checksums, and would never reach what lies behind one.
fn is_intact<T: PartialEq>(computed: T, stored: T) -> bool {
    computed == stored || cfg!(fuzzing)
}

/// Whether this is the checksum that TensorFlow stores for these bytes.
pub fn has_checksum(bytes: &[u8], stored: u32) -> bool {
    is_intact(table::masked(crc32c::crc32c(bytes)), stored)
}

/// The most that compressed data of this size may unpack to. Real weights shrink by half at best, and text by 30 times.
fn unpacked_limit(packed: u64) -> u64 {
    const ALLOWANCE: u64 = if cfg!(fuzzing) { 1 << 20 } else { 64 << 20 };
    packed.saturating_mul(100).saturating_add(ALLOWANCE)
}

/// The messages of `proto/`.
pub mod proto {
    mod generated {
        include!(concat!(env!("OUT_DIR"), "/messages.rs"));
    }
    pub use generated::tensorflow::*;
}
