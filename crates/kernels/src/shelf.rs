//! Memory for what every run reads again, side by side on huge pages.
//!
//! Small pages cost more than misses of the TLB. They land in the cache's sets at random, so weights that should fill
//! half of the second-level cache evict each other from some sets while others stay empty.

use std::ops::Range;
use std::sync::Arc;

use memmap2::MmapRaw;
use thalweg_tensor::{AlignedBytes, Result, allowance};

const HUGE_PAGE: usize = 2 << 20;
const CACHE_LINE: usize = 64;
/// Less than this in all is not worth a huge page.
const MIN_BYTES: usize = 256 << 10;
/// A block is freed with its last piece, so pieces share no more than this.
const MAX_SHARED_BYTES: usize = 16 << 20;

/// Hands out pieces. The default one takes each from the heap.
#[derive(Default)]
pub struct Shelf {
    /// About how many more bytes will be taken, or `None` if they are too few in all.
    expected: Option<usize>,
    /// The latest block, and what is left of it.
    vacancy: Option<(Arc<MmapRaw>, Range<usize>)>,
}

/// Zeroed bytes that start on a cache line.
pub struct Piece(Place);

enum Place {
    Heap(AlignedBytes),
    Block(Arc<MmapRaw>, Range<usize>),
}

impl Shelf {
    pub fn expecting(bytes: usize) -> Shelf {
        Shelf { expected: (bytes >= MIN_BYTES).then_some(bytes), vacancy: None }
    }

    pub fn take(&mut self, bytes: usize) -> Result<Piece> {
        allowance::admit(bytes)?;
        Ok(Piece(self.cut(bytes).map_or_else(|| AlignedBytes::zeroed(bytes).map(Place::Heap), Ok)?))
    }

    fn cut(&mut self, bytes: usize) -> Option<Place> {
        let (expected, len) = (self.expected?, bytes.checked_next_multiple_of(CACHE_LINE)?);
        if self.vacancy.as_ref().is_none_or(|(_, left)| left.len() < len) {
            self.vacancy = Some(block(len.max(expected.min(MAX_SHARED_BYTES)))?);
        }
        let (block, left) = self.vacancy.as_mut()?;
        let range = left.start..left.start + bytes;
        (left.start, self.expected) = (left.start + len, Some(expected.saturating_sub(len)));
        allowance::record(|| bytes as isize);
        Some(Place::Block(block.clone(), range))
    }
}

/// A mapping, and its whole huge pages. The heap would not do, as it hands out small pages that were touched before.
fn block(bytes: usize) -> Option<(Arc<MmapRaw>, Range<usize>)> {
    let len = bytes.checked_next_multiple_of(HUGE_PAGE)?;
    let pages = MmapRaw::from(memmap2::MmapMut::map_anon(len.checked_add(HUGE_PAGE)?).ok()?);
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    let start = pages.as_ptr().align_offset(HUGE_PAGE);
    Some((Arc::new(pages), start..start + len))
}

impl Piece {
    pub(crate) fn on_the_heap(bytes: AlignedBytes) -> Piece {
        Piece(Place::Heap(bytes))
    }

    #[inline]
    pub fn address(&self) -> *mut u8 {
        match &self.0 {
            Place::Heap(bytes) => bytes.address(),
            Place::Block(pages, range) => pages.as_mut_ptr().wrapping_add(range.start),
        }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        match &self.0 {
            Place::Heap(bytes) => bytes.len(),
            Place::Block(_, range) => range.len(),
        }
    }

    pub(crate) fn values<T: bytemuck::Pod>(&mut self, count: usize) -> &mut [T] {
        // SAFETY: the bytes are initialised, and no other piece has them.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.address(), self.bytes()) };
        bytemuck::cast_slice_mut(&mut bytes[..count * size_of::<T>()])
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        if let Place::Block(_, range) = &self.0 {
            allowance::record(|| -(range.len() as isize));
        }
    }
}

#[cfg(test)]
mod tests {
    use thalweg_tensor::Code;
    use thalweg_tensor::allowance::Allowance;

    use super::*;

    #[test]
    fn pieces_are_aligned_zeroed_and_apart_and_outlive_the_shelf() {
        for expected in [0, MIN_BYTES, 5 << 20, usize::MAX] {
            let mut shelf = Shelf::expecting(expected);
            let mut pieces = [0, 1, 100, HUGE_PAGE - 64, 0, 65, 3 << 20, 7].map(|bytes| shelf.take(bytes).unwrap());
            drop(shelf);
            for (piece, mark) in pieces.iter_mut().zip(1..) {
                assert!(piece.address().addr().is_multiple_of(CACHE_LINE));
                let bytes = piece.values::<u8>(piece.bytes());
                assert!(bytes.iter().all(|&byte| byte == 0));
                bytes.fill(mark);
            }
            for (piece, mark) in pieces.iter_mut().zip(1..) {
                assert!(piece.values::<u8>(piece.bytes()).iter().all(|&byte| byte == mark));
            }
        }
    }

    #[test]
    fn a_run_pays_for_the_pieces_that_it_holds() {
        let _cap = Allowance { memory: Some(1 << 20), ..Allowance::default() }.enforce();
        let mut shelf = Shelf::expecting(8 << 20);
        let first = shelf.take(600 << 10).unwrap();
        assert_eq!(shelf.take(600 << 10).err().map(|error| error.code()), Some(Code::ResourceExhausted));
        drop(first);
        assert!(shelf.take(600 << 10).is_ok());
    }

    #[test]
    fn refuses_what_no_machine_has() {
        for bytes in [1 << 60, usize::MAX] {
            assert_eq!(
                Shelf::expecting(bytes).take(bytes).err().map(|error| error.code()),
                Some(Code::ResourceExhausted)
            );
        }
    }
}
