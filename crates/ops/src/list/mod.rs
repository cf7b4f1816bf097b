//! Containers of tensors.

mod bulk;
mod map;
mod optional;
pub(crate) mod rows;
mod stack;
mod tensor_array;
mod tensor_list;
pub(crate) mod variant;

pub use tensor_list::{item_of, set_item_of};
pub(crate) use tensor_list::{length, partial_shape};

pub(crate) const TABLES: &[&[crate::Op]] =
    &[bulk::OPS, map::OPS, optional::OPS, stack::OPS, tensor_array::OPS, tensor_list::OPS];
