//! `f32` gradients of windowed ops that other primitives could give only by moving their operands several times.
//! Each takes the op's input and the gradient by its result, and reads them where they lie.

mod filter;
mod max_pool;

use thalweg_tensor::Result;

use crate::Machine;
use crate::window::Window;

/// Each share of the pixels sums into a filter of its own, which must stay in the cache.
pub const MAX_FILTER_ELEMENTS: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Adjoint {
    /// By the filter of a convolution over two axes, in one group.
    Filter,
    /// By the input of a max pool.
    MaxPool,
    /// Likewise, and then by the input of the ReLU whose result was pooled.
    RectifiedMaxPool,
}

impl Adjoint {
    pub fn name(self) -> &'static str {
        match self {
            Adjoint::Filter => "filter",
            Adjoint::MaxPool => "max_pool",
            Adjoint::RectifiedMaxPool => "rectified_max_pool",
        }
    }

    /// No operand is empty.
    pub fn run(self, machine: &Machine, out: &mut [f32], x: &[f32], dy: &[f32], window: &Window) -> Result<()> {
        assert_eq!(x.len(), window.input_pixels() * window.channels);
        match self {
            Adjoint::Filter => return filter::gradient(machine, out, x, dy, window),
            _ => max_pool::gradient(machine, out, x, dy, window, self == Adjoint::RectifiedMaxPool),
        }
        Ok(())
    }
}
