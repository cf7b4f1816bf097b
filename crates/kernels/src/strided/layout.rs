//! Where the elements of a strided array lie.

use smallvec::SmallVec;

use crate::Isa;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub size: usize,
    pub stride: isize,
}

/// A walk over a buffer: the element at each flat position of some shape, counted in elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(super) offset: usize,
    /// Outermost first, and never empty. Neighbours that could be one axis are.
    pub(super) axes: SmallVec<[Axis; 4]>,
}

/// The strides of a row-major array.
pub fn dense_strides(shape: &[usize]) -> SmallVec<[isize; 4]> {
    let mut strides: SmallVec<[isize; 4]> = SmallVec::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis] as isize;
    }
    strides
}

impl Layout {
    pub fn new(offset: usize, sizes: &[usize], strides: &[isize]) -> Layout {
        if sizes.contains(&0) {
            return Layout::dense(0);
        }
        let mut axes = SmallVec::<[Axis; 4]>::new();
        for (&size, &stride) in sizes.iter().zip(strides).filter(|(size, _)| **size != 1) {
            match axes.last_mut() {
                Some(outer) if outer.stride == stride * size as isize => {
                    *outer = Axis { size: outer.size * size, stride }
                }
                _ => axes.push(Axis { size, stride }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, stride: 1 });
        }
        Layout { offset, axes }
    }

    pub fn dense(len: usize) -> Layout {
        Layout { offset: 0, axes: SmallVec::from_elem(Axis { size: len, stride: 1 }, 1) }
    }

    /// An array of shape `from`, stretched to `to` with their last axes aligned.
    pub fn broadcast(from: &[usize], to: &[usize]) -> Layout {
        let mut strides: SmallVec<[isize; 4]> = SmallVec::from_elem(0, to.len() - from.len());
        strides.extend(from.iter().zip(dense_strides(from)).map(|(&size, stride)| if size == 1 { 0 } else { stride }));
        Layout::new(0, to, &strides)
    }

    /// The same walk over items of `size` elements each.
    pub fn scaled(mut self, size: usize) -> Layout {
        self.offset *= size;
        self.axes.iter_mut().for_each(|axis| axis.stride *= size as isize);
        self
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the walk starts, if it visits adjacent elements in order.
    pub fn as_dense(&self) -> Option<usize> {
        matches!(self.axes[..], [Axis { stride: 1, .. }]).then_some(self.offset)
    }

    /// After how many positions the walk repeats itself, if it does.
    pub(crate) fn period(&self) -> Option<usize> {
        (self.axes[0].stride == 0).then(|| self.len() / self.axes[0].size)
    }

    /// The element after the last that the walk visits. Panics if it visits one before the first.
    #[inline]
    pub(crate) fn end(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        let reaches = self.axes.iter().map(|axis| (axis.size as isize - 1) * axis.stride);
        let (low, high) = reaches.fold((0, 0), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        assert!(self.offset as isize + low >= 0, "{self:?} starts too early");
        self.offset + high as usize + 1
    }

    /// Panics unless the walk stays within a buffer of `len` elements.
    pub(crate) fn check(&self, len: usize) {
        assert!(self.end() <= len, "{self:?} leaves {len} elements");
    }

    /// The element at a flat position.
    #[inline]
    pub fn locate(&self, mut position: usize) -> usize {
        let mut offset = self.offset as isize;
        for axis in self.axes[1..].iter().rev() {
            offset += (position % axis.size) as isize * axis.stride;
            position /= axis.size;
        }
        (offset + position as isize * self.axes[0].stride) as usize
    }

    /// Where these positions start, if their elements are adjacent.
    #[inline]
    pub(crate) fn dense_run(&self, start: usize, count: usize) -> Option<usize> {
        match self.axes[..] {
            [Axis { stride: 1, .. }] => Some(self.offset + start),
            [.., Axis { size, stride: 1 }] if start % size + count <= size => Some(self.locate(start)),
            _ => None,
        }
    }

    /// Cuts `count` positions from `start` into blocks along the last two axes.
    #[inline(always)]
    pub(super) fn blocks(&self, start: usize, count: usize) -> impl Iterator<Item = Block> {
        let inner = self.axes[self.axes.len() - 1];
        let outer = self.axes.iter().rev().nth(1).copied().unwrap_or(Axis { size: 1, stride: 0 });
        let mut done = 0;
        std::iter::from_fn(move || {
            let (position, left) = (start + done, count - done);
            if left == 0 {
                return None;
            }
            let (rows, len) = match position % inner.size {
                0 if left >= inner.size => {
                    ((left / inner.size).min(outer.size - position / inner.size % outer.size), inner.size)
                }
                column => (1, left.min(inner.size - column)),
            };
            let block = Block {
                dense: done,
                strided: self.locate(position),
                rows,
                row_stride: outer.stride,
                len,
                stride: inner.stride,
            };
            done += rows * len;
            Some(block)
        })
    }

    /// The elements at as many positions from `start` as `out` holds.
    #[inline]
    pub(crate) fn locate_all(&self, start: usize, out: &mut [usize]) {
        if let [Axis { stride, .. }] = self.axes[..] {
            let offsets = (start as isize..).map(|at| self.offset.wrapping_add_signed(at * stride));
            return out.iter_mut().zip(offsets).for_each(|(out, offset)| *out = offset);
        }
        for block in self.blocks(start, out.len()) {
            for (run, row) in out[block.dense..].chunks_mut(block.len).take(block.rows).zip(0..) {
                let first = block.strided as isize + row * block.row_stride;
                run.iter_mut().zip(0..).for_each(|(out, at)| *out = (first + at * block.stride) as usize);
            }
        }
    }

    /// Copies the elements at `count` positions from `start` to adjacent places.
    ///
    /// # Safety
    /// The layout has passed [`Layout::check`] for `base`, and `out` has room and does not overlap it.
    pub(crate) unsafe fn read(
        &self,
        isa: Isa,
        width: usize,
        out: *mut u8,
        base: *const u8,
        start: usize,
        count: usize,
    ) {
        for block in self.blocks(start, count) {
            // SAFETY: passed on.
            unsafe { block.read(isa, width, out, base) }
        }
    }
}

/// `rows` runs of `len` elements, from one offset in a strided array and another in a dense one.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) dense: usize,
    pub(super) strided: usize,
    pub(super) rows: usize,
    pub(super) row_stride: isize,
    pub(super) len: usize,
    pub(super) stride: isize,
}
