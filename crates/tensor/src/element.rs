use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use crate::buffer::{AlignedBytes, Storage};
use crate::{Complex32, Complex64, DType, Text, bf16, f16};

/// What a resource or variant element points at: a variable, a table, a list.
pub trait Object: Any + Debug + Send + Sync {}

impl<T: Any + Debug + Send + Sync> Object for T {}

/// An element of a resource or variant tensor. `None` is a variant that nothing has been stored in.
pub type Handle = Option<Arc<dyn Object>>;

/// A Rust type that tensors can hold.
pub trait Element: Clone + Default + Send + Sync + 'static {
    /// The dtype of a tensor made from such values.
    const DTYPE: DType;

    #[doc(hidden)]
    fn store(values: Vec<Self>) -> Storage;

    /// The `count` elements from `offset`, if `storage` holds this type.
    #[doc(hidden)]
    fn slice(storage: &Storage, offset: usize, count: usize) -> Option<&[Self]>;
}

macro_rules! plain_elements {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            fn store(values: Vec<Self>) -> Storage {
                Storage::Owned(AlignedBytes::copy_of(bytemuck::cast_slice(&values)))
            }

            fn slice(storage: &Storage, offset: usize, count: usize) -> Option<&[Self]> {
                let bytes = &storage.bytes()[offset * size_of::<Self>()..][..count * size_of::<Self>()];
                bytemuck::checked::try_cast_slice(bytes).ok()
            }
        }
    )*};
}

plain_elements! {
    f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, Complex32 => C64, Complex64 => C128, bool => Bool,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64
}

macro_rules! boxed_elements {
    ($($type:ty => $dtype:ident in $storage:ident),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            fn store(values: Vec<Self>) -> Storage {
                Storage::$storage(values)
            }

            fn slice(storage: &Storage, offset: usize, count: usize) -> Option<&[Self]> {
                match storage {
                    Storage::$storage(values) => Some(&values[offset..][..count]),
                    _ => None,
                }
            }
        }
    )*};
}

boxed_elements!(Text => String in Strings, Handle => Variant in Handles);
