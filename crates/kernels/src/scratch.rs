//! Temporary memory that each thread keeps for its next kernel.

use std::cell::RefCell;

use thalweg_tensor::{AlignedBytes, Result};

use crate::{Piece, Shelf};

/// Anything larger goes back to the system at once.
const MAX_KEPT_BYTES: usize = 64 << 20;

thread_local! {
    /// Loans nest, so each depth finds the piece that it used last.
    static SPARE: RefCell<Vec<Piece>> = const { RefCell::new(Vec::new()) };
}

/// Cache-aligned bytes that hold whatever their last user left.
pub(crate) struct Scratch {
    piece: Option<Piece>,
    is_loan: bool,
}

impl Scratch {
    pub(crate) fn new(bytes: usize) -> Result<Scratch> {
        let spare = SPARE.with_borrow_mut(Vec::pop).filter(|spare| spare.bytes() >= bytes);
        let new = || Shelf::default().take(bytes.max(4096));
        Ok(Scratch { piece: Some(spare.map_or_else(new, Ok)?), is_loan: true })
    }

    /// For what is kept: no more than is asked for, and freed when it is dropped.
    pub(crate) fn kept(shelf: &mut Shelf, bytes: usize) -> Result<Scratch> {
        Ok(Scratch { piece: Some(shelf.take(bytes)?), is_loan: false })
    }

    /// For a task, which has no way to fail and asks for no more than a small multiple of its operands.
    pub(crate) fn for_task(bytes: usize) -> Scratch {
        let regardless = || Piece::on_the_heap(AlignedBytes::zeroed_regardless(bytes));
        Scratch::new(bytes).unwrap_or_else(|_| Scratch { piece: Some(regardless()), is_loan: true })
    }

    #[inline]
    pub(crate) fn address(&self) -> *mut u8 {
        self.piece.as_ref().map_or(std::ptr::null_mut(), Piece::address)
    }

    pub(crate) fn values<T: bytemuck::Pod>(&mut self, count: usize) -> &mut [T] {
        self.piece.as_mut().map_or(&mut [], |piece| piece.values(count))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(piece) = self.piece.take().filter(|piece| self.is_loan && piece.bytes() <= MAX_KEPT_BYTES) {
            SPARE.with_borrow_mut(|spare| spare.push(piece));
        }
    }
}
