//! Kernels on quantized bytes. All of them are exact, so every instruction set gives the same bits.
//!
//! The unit of work is four bytes times four weights, added to a 32-bit lane: one instruction with VNNI or NEON's dot
//! product. A convolution takes those four from adjacent channels, and a depthwise one from adjacent lines.

mod conv;
mod depthwise;
mod elementwise;
mod lanes;
mod multiplier;
mod pack;
mod pool;
#[cfg(test)]
mod tests;
mod tile;

pub use multiplier::{Multiplier, Ties};
use thalweg_tensor::{DType, Result, View, bail};

use crate::Machine;
use crate::window::Window;

/// What to compute. Operands are `int8` or `uint8` unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// `filter, bias, multipliers` as [`Layer::packed_bytes`] bytes, in an order that suits the machine. The filter is
    /// `[filters, height, width, channels / groups]`. The others are `int32`, with a mantissa and an exponent for each.
    Pack(Layer),
    /// `images, packed`, padded with the zero point.
    Conv(Layer),
    /// Two operands with the result's shape.
    Arithmetic(Arithmetic),
    /// `x, table`: the entries of a table of 256 bytes that the bits of `x` number.
    Lookup,
    /// Pools leave the padding out.
    MaxPool,
    /// As `int32`.
    SumPool,
}

/// A convolution of `images - input_zero` with `filter - filter_zero`, plus a bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layer {
    pub groups: usize,
    pub input: DType,
    pub input_zero: i32,
    pub filter: DType,
    pub filter_zero: i32,
    /// Without it, the result is the sums as `int32`.
    pub output: Option<Output>,
}

/// How a sum, once it has been multiplied, becomes a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    pub dtype: DType,
    pub zero: i32,
    /// Within the dtype's range.
    pub clamp: [i32; 2],
    pub ties: Ties,
}

/// The sum or the product of two operands, each less its zero point, times `multiplier`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    pub zeros: [i32; 2],
    /// For a sum: what brings each term to a common scale, once it is shifted left by [`Arithmetic::HEADROOM`].
    pub terms: Option<[Multiplier; 2]>,
    pub multiplier: Multiplier,
    pub output: Output,
}

impl Arithmetic {
    pub const HEADROOM: i32 = 20;
}

impl Kernel {
    pub fn name(&self) -> &'static str {
        match self {
            Kernel::Pack(_) => "pack",
            Kernel::Conv(_) => "conv",
            Kernel::Arithmetic(Arithmetic { terms: Some(_), .. }) => "add",
            Kernel::Arithmetic(_) => "mul",
            Kernel::Lookup => "lookup",
            Kernel::MaxPool => "max_pool",
            Kernel::SumPool => "sum_pool",
        }
    }

    /// Fills `out`, which is not empty. Convolutions and pools have a window, of two axes.
    pub fn run(&self, machine: &Machine, out: &mut [u8], args: &[View<'_>], window: Option<&Window>) -> Result<()> {
        match (self, args, window) {
            (Kernel::Pack(layer), &[filter, bias, multipliers], _) => {
                pack::pack(machine, layer, out, filter, bias, multipliers)
            }
            (Kernel::Conv(layer), [images, packed], Some(window)) => {
                let filters = out.len() / window.output_pixels() / layer.output_width();
                let format =
                    layer.format([filters, window.axes[1].taps, window.axes[2].taps, window.channels / layer.groups]);
                assert!(
                    images.bytes.len() == window.input_pixels() * window.channels
                        && packed.bytes.len() == format.bytes()
                );
                assert!(packed.bytes.as_ptr().cast::<i32>().is_aligned());
                let convolve = if format.is_depthwise { depthwise::convolve } else { conv::convolve };
                convolve(
                    machine,
                    &tile::Job { layer, format, window, images: images.bytes, packed: packed.bytes },
                    out,
                )?;
            }
            (Kernel::Arithmetic(arithmetic), &[a, b], _) => elementwise::combine(machine, arithmetic, out, [a, b]),
            (Kernel::Lookup, [x, table], _) => elementwise::look_up(machine, out, x.bytes, table.bytes),
            (Kernel::MaxPool | Kernel::SumPool, &[images], Some(window)) => {
                pool::pool(machine, *self == Kernel::SumPool, out, images, window)
            }
            _ => bail!(Internal, "the integer kernel {} has the wrong operands", self.name()),
        }
        Ok(())
    }
}

impl Layer {
    fn output_width(&self) -> usize {
        if self.output.is_some() { 1 } else { size_of::<i32>() }
    }
}

/// What the elements of a dtype exceed their signed form by. Flipping the highest bit goes from one form to the other.
fn excess(dtype: DType) -> i32 {
    if dtype == DType::U8 { 128 } else { 0 }
}

/// Four copies of the lowest byte.
fn repeated(byte: i32) -> i32 {
    i32::from_ne_bytes([byte as u8; 4])
}
