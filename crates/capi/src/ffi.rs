//! C's pointers as types that say what they point at. Only a C caller can make one, and it vouches for what it passes.

use std::borrow::Cow;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use buffa::Message;

use crate::prelude::*;

/// A string that ends in NUL. Null reads as empty.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub(crate) const NULL: Self = Text(std::ptr::null(), PhantomData);

    pub(crate) fn get(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }

    pub(crate) fn optional(self) -> Option<Cow<'a, str>> {
        (!self.0.is_null()).then(|| self.get())
    }

    pub(crate) fn bytes(self) -> &'a [u8] {
        // SAFETY: the API's contract.
        if self.0.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }
}

/// An array to read, which may be null if it is empty.
#[repr(transparent)]
pub struct In<'a, T>(*const T, PhantomData<&'a [T]>);

impl<'a, T> In<'a, T> {
    pub(crate) const EMPTY: Self = In(std::ptr::null(), PhantomData);

    /// `len` must be the count that the header pairs with this array.
    pub(crate) fn of(&self, len: impl TryInto<usize>) -> &'a [T] {
        // SAFETY: the API's contract.
        unsafe { slice(self.0, len.try_into().unwrap_or(0)) }
    }
}

pub(crate) unsafe fn slice<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's contract.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

/// Room for one result or an array of them, which holds nothing yet. Nothing is written through null.
#[repr(transparent)]
pub struct Out<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<T> Out<'_, T> {
    /// The values that are there are overwritten without being dropped.
    pub(crate) fn of(room: &mut [T]) -> Out<'_, T> {
        Out(room.as_mut_ptr(), PhantomData)
    }

    pub(crate) fn set(&mut self, value: T) {
        self.fill(1, [value]);
    }

    /// Writes as many as the header's count, `room`, allows, and says how many that was.
    pub(crate) fn fill(&mut self, room: impl TryInto<usize>, values: impl IntoIterator<Item = T>) -> usize {
        let room = if self.0.is_null() { 0 } else { room.try_into().unwrap_or(0) };
        // SAFETY: the API's contract.
        (0..room).zip(values).map(|(at, value)| unsafe { self.0.add(at).write(value) }).count()
    }

    /// Copies lists into this storage, end to end, and gives the address of each.
    pub(crate) fn pack(&mut self, room: impl TryInto<usize>, lists: &[impl AsRef<[T]>]) -> Result<Vec<*mut T>>
    where
        T: Copy,
    {
        let needed: usize = lists.iter().map(|list| list.as_ref().len()).sum();
        let room = room.try_into().unwrap_or(0);
        require!(needed <= room, "the storage holds {room} elements, and {needed} are needed");
        self.fill(room, lists.iter().flat_map(AsRef::as_ref).copied());
        let next = |start: &mut *mut T, len| Some(std::mem::replace(start, start.wrapping_add(len)));
        Ok(lists.iter().map(|list| list.as_ref().len()).scan(self.0, next).collect())
    }
}

/// An `Arc` that C holds as a plain pointer to the value.
#[repr(transparent)]
pub struct Counted<T>(NonNull<T>);

impl<T> Counted<T> {
    pub(crate) fn new(value: T) -> Counted<T> {
        Counted(NonNull::new(Arc::into_raw(Arc::new(value)).cast_mut()).expect("an Arc is never null"))
    }

    /// Another count on a value that C has passed by reference, and that therefore came from [`Counted::new`].
    pub(crate) fn share(value: &T) -> Counted<T> {
        // SAFETY: as above.
        unsafe { Arc::increment_strong_count(value) };
        Counted(value.into())
    }

    /// Keeps the count until [`Counted::from_raw`] takes it back.
    pub(crate) fn leak<'a>(self) -> &'a T {
        // SAFETY: the count keeps it alive.
        unsafe { std::mem::ManuallyDrop::new(self).0.as_ref() }
    }

    pub(crate) unsafe fn from_raw(leaked: *const T) -> Counted<T> {
        // SAFETY: the caller's contract.
        Counted(unsafe { NonNull::new_unchecked(leaked.cast_mut()) })
    }
}

impl<T> Deref for Counted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: our count keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Drop for Counted<T> {
    fn drop(&mut self) {
        // SAFETY: this is the count that `new` or `share` took.
        unsafe { Arc::decrement_strong_count(self.0.as_ptr()) }
    }
}

/// A pointer of the caller's, which is only ever handed back to it. TensorFlow does that on any thread, and so may we.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Opaque(pub(crate) *mut c_void);

// SAFETY: as above.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

/// `TF_StringView`.
#[repr(C)]
pub struct StringView(*const u8, usize);

impl From<&str> for StringView {
    fn from(text: &str) -> StringView {
        StringView(text.as_ptr(), text.len())
    }
}

/// The text, with any NUL in it spelled out.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// A message from bytes that the caller keeps.
pub(crate) fn decode<M: Message>(bytes: &[u8]) -> Result<M> {
    let name = std::any::type_name::<M>().rsplit("::").next().unwrap_or_default();
    let message = thalweg_formats::message::decode(Bytes::copy_from_slice(bytes));
    message.map_err(|error| error.about(format_args!("the {name}")))
}
