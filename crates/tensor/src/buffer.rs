#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Bytes, DType, Handle, Result, Tensor, Text, allowance, element_count, error};

const CACHE_LINE: usize = 64;
/// Up to this size we write the zeros, as glibc's `calloc` takes a lock where its `malloc` has a cache for each thread.
const SMALL: usize = 960;
const HUGE_PAGE: usize = 2 << 20;

/// glibc returns freed memory to the system, which each run would then fault in again, until it has seen a large block
/// freed. This shows it one.
pub fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(2 * HUGE_PAGE)));
}

/// Heap bytes, aligned to a cache line, as C callers expect of every tensor.
pub struct AlignedBytes {
    allocation: NonNull<u8>,
    /// We align by hand, because only the allocator's ordinary alignment gets zero pages without touching them.
    skipped: usize,
    len: usize,
}

// SAFETY: the bytes are owned, and reached only through `&self` and `&mut self`.
unsafe impl Send for AlignedBytes {}
// SAFETY: as above.
unsafe impl Sync for AlignedBytes {}

impl AlignedBytes {
    /// `len` zeros, or RESOURCE_EXHAUSTED.
    pub fn zeroed(len: usize) -> Result<AlignedBytes> {
        // SAFETY: they are zeroed.
        unsafe { Self::admitted(len, true) }
    }

    /// For a caller that cannot fail, and asks for about as much as it already holds. If that takes the run past its
    /// memory cap, the run's next step fails.
    pub fn zeroed_regardless(len: usize) -> AlignedBytes {
        // SAFETY: they are zeroed.
        unsafe { Self::regardless(len, true) }
    }

    pub fn copy_of(source: &[u8]) -> AlignedBytes {
        // SAFETY: the copy writes every byte.
        unsafe {
            let bytes = Self::regardless(source.len(), false);
            bytes.address().copy_from_nonoverlapping(source.as_ptr(), source.len());
            bytes
        }
    }

    /// # Safety
    /// As for `allocate`.
    unsafe fn admitted(len: usize, is_zeroed: bool) -> Result<AlignedBytes> {
        allowance::admit(len)?;
        // SAFETY: passed on.
        unsafe { Self::allocate(len, is_zeroed) }
            .ok_or_else(|| error!(ResourceExhausted, "cannot allocate {len} bytes"))
    }

    /// # Safety
    /// As for `allocate`.
    unsafe fn regardless(len: usize, is_zeroed: bool) -> AlignedBytes {
        // SAFETY: passed on.
        unsafe { Self::allocate(len, is_zeroed) }
            .unwrap_or_else(|| alloc::handle_alloc_error(Self::layout(len).unwrap_or(Layout::new::<u8>())))
    }

    /// # Safety
    /// Bytes that are not zeroed must be written before they are read.
    unsafe fn allocate(len: usize, is_zeroed: bool) -> Option<AlignedBytes> {
        let layout = Self::layout(len)?;
        // SAFETY: `layout` is never empty.
        let start =
            unsafe { if is_zeroed && len > SMALL { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
        let allocation = NonNull::new(start)?;
        allowance::record(|| len as isize);
        let bytes = AlignedBytes { allocation, skipped: allocation.align_offset(Self::alignment(len)), len };
        if is_zeroed && len <= SMALL {
            // SAFETY: the layout has room for `len` bytes after those that are skipped.
            unsafe { bytes.address().write_bytes(0, len) }
        }
        bytes.prefer_huge_pages();
        Some(bytes)
    }

    fn alignment(len: usize) -> usize {
        if len < HUGE_PAGE { CACHE_LINE } else { HUGE_PAGE }
    }

    fn layout(len: usize) -> Option<Layout> {
        Layout::from_size_align(len.checked_add(Self::alignment(len))?, 16).ok()
    }

    /// A large tensor is streamed whole, and would otherwise miss the TLB every 4 KiB.
    fn prefer_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        if self.len >= HUGE_PAGE {
            // SAFETY: the range is ours and starts on a page; the advice does not change its contents.
            unsafe { libc::madvise(self.address().cast(), self.len / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
        }
    }

    /// The address of the first byte, without making a reference to the contents.
    #[inline]
    pub fn address(&self) -> *mut u8 {
        self.allocation.as_ptr().wrapping_add(self.skipped)
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: `len` initialised bytes follow the skipped ones.
        unsafe { std::slice::from_raw_parts(self.address(), self.len) }
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `&mut self` is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.address(), self.len) }
    }
}

impl Drop for AlignedBytes {
    fn drop(&mut self) {
        allowance::record(|| -(self.len as isize));
        if let Some(layout) = Self::layout(self.len) {
            // SAFETY: `allocate` allocated it with this layout.
            unsafe { alloc::dealloc(self.allocation.as_ptr(), layout) }
        }
    }
}

impl Tensor {
    /// Plain elements that a kernel is about to fill. Zeroing them would also draw them into the wrong core's cache.
    ///
    /// # Safety
    /// Each must be written before it is read.
    pub unsafe fn unwritten(dtype: DType, shape: &[usize]) -> Result<Tensor> {
        assert!(dtype.is_plain());
        // SAFETY: passed on.
        let bytes = unsafe { AlignedBytes::admitted(element_count(shape)?.saturating_mul(dtype.width()), false) }?;
        Ok(Tensor::wrap(dtype, shape, Storage::Owned(bytes)))
    }
}

/// Where a tensor's elements live.
pub enum Storage {
    Owned(AlignedBytes),
    /// Bytes that are never written through this buffer. An edit copies them first.
    ReadOnly(Bytes),
    /// Part of a file, likewise.
    Mapped(memmap2::Mmap),
    /// Bytes that their owner may overwrite once the current run is over.
    Lent(Arc<Buffer>),
    Strings(Vec<Text>),
    Handles(Vec<Handle>),
}

impl Storage {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Storage::Owned(bytes) => bytes,
            Storage::ReadOnly(bytes) => bytes,
            Storage::Mapped(pages) => pages,
            Storage::Lent(buffer) => buffer.storage.bytes(),
            Storage::Strings(_) | Storage::Handles(_) => &[],
        }
    }

    /// What it holds outside `AlignedBytes`, which count themselves. Strings that share their text count it each.
    fn other_bytes(&self) -> isize {
        match self {
            Storage::Strings(strings) => strings.iter().map(|string| (size_of::<Text>() + string.len()) as isize).sum(),
            Storage::Handles(handles) => size_of_val(&handles[..]) as isize,
            _ => 0,
        }
    }
}

/// Storage, with a number that no other contents have ever had.
pub struct Buffer {
    pub(crate) storage: Storage,
    pub(crate) version: u64,
}

impl Buffer {
    pub(crate) fn new(storage: Storage) -> Arc<Buffer> {
        allowance::record(|| storage.other_bytes());
        Arc::new(Buffer { storage, version: next_version() })
    }

    pub(crate) fn edit(&mut self) -> &mut Storage {
        self.version = next_version();
        &mut self.storage
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        allowance::record(|| -self.storage.other_bytes());
    }
}

fn next_version() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
