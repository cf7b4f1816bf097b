//! Strided arrays, and the C expressions that locate their elements.

use thalweg_cpu::Strided;
use thalweg_ir::Size;

/// The size and the stride of each axis, and where the first element lies. All count in elements.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub(super) offset: isize,
    pub(super) axes: Vec<(usize, isize)>,
}

impl From<Strided> for Layout {
    fn from(strided: Strided) -> Layout {
        Layout { offset: strided.offset as isize, axes: strided.shape.into_iter().zip(strided.strides).collect() }
    }
}

impl Layout {
    pub(super) fn dense(shape: &[usize]) -> Layout {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        Layout { offset: 0, axes: (0..shape.len()).map(|axis| (shape[axis], stride(axis))).collect() }
    }

    pub(super) fn count(&self) -> usize {
        self.axes.iter().map(|(size, _)| size).product()
    }

    /// The part of this shape that starts at `starts`.
    pub(super) fn slice(&self, starts: &[Size], steps: &[i64], shape: &[usize]) -> Layout {
        let skipped =
            self.axes.iter().zip(starts).map(|((_, stride), start)| stride.wrapping_mul(start.eval(&[]) as isize));
        let axis = |at: usize| (shape[at], if shape[at] > 1 { self.axes[at].1 * steps[at] as isize } else { 0 });
        Layout { offset: skipped.fold(self.offset, isize::wrapping_add), axes: (0..shape.len()).map(axis).collect() }
    }

    /// Stretched over the leading axes of a product.
    pub(super) fn broadcast(&self, shape: &[usize]) -> Layout {
        let own = self
            .axes
            .iter()
            .rev()
            .map(|&(size, stride)| if size == 1 { 0 } else { stride })
            .chain(std::iter::repeat(0));
        let mut axes: Vec<_> = shape.iter().rev().copied().zip(own).collect();
        axes.reverse();
        Layout { axes, ..*self }
    }

    /// Without its last `count` axes.
    pub(super) fn outer(&self, count: usize) -> Layout {
        Layout { axes: self.axes[..self.axes.len() - count].into(), ..*self }
    }

    /// The same elements in the same order, along as few axes as can be.
    pub(super) fn merged(&self) -> Layout {
        let mut axes = Vec::<(usize, isize)>::new();
        for &(size, stride) in self.axes.iter().filter(|(size, _)| *size != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == stride * size as isize => *outer = (outer.0 * size, stride),
                _ => axes.push((size, stride)),
            }
        }
        Layout { axes, ..*self }
    }

    /// How many elements follow each other at one stride, and that stride.
    pub(super) fn run(&self) -> (usize, isize) {
        self.merged().axes.pop().unwrap_or((1, 0))
    }

    /// Where run number `number` starts, if the elements are cut into runs of `len`, which divides [`Layout::run`].
    pub(super) fn start_of_run(&self, number: &str, len: usize) -> String {
        let mut axes = self.merged().axes;
        axes.last_mut().into_iter().for_each(|(size, stride)| (*size, *stride) = (*size / len, *stride * len as isize));
        Layout { axes, ..*self }.at(number)
    }

    /// Where the element at a flat position lies.
    pub(super) fn at(&self, position: &str) -> String {
        let (axes, mut terms, mut inner) = (self.merged().axes, Vec::new(), 1);
        for (axis, &(size, stride)) in axes.iter().enumerate().rev() {
            let quotient = if inner > 1 { format!(" / {inner}") } else { String::new() };
            let remainder = if axis > 0 { format!(" % {size}") } else { String::new() };
            let scale = if stride != 1 { format!(" * {stride}") } else { String::new() };
            terms.extend((stride != 0 && size > 0).then(|| format!("{position}{quotient}{remainder}{scale}")));
            inner *= size;
        }
        terms.extend((self.offset != 0 || terms.is_empty()).then(|| self.offset.to_string()));
        terms.join(" + ")
    }
}

pub(super) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
