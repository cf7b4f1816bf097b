//! A layer's weights in the order that tiles read them.
//!
//! Each group's filters come in panels of sixteen. A panel starts with its [`Columns`], and then has four weights of
//! each filter for every step of a tile.

use bytemuck::{Pod, Zeroable, pod_read_unaligned};
use thalweg_tensor::View;

use super::lanes::{Integers, Unit};
use super::multiplier::Steps;
use super::{Layer, Multiplier, Output, Ties, excess};
use crate::Machine;

pub(super) const PANEL: usize = 16;
pub(super) const STEP_BYTES: usize = 4 * PANEL;
/// Beyond this shift, a zero point does not fit beside a product in 64 bits.
const MAX_MERGED_SHIFT: i32 = 22;

type Lanes = [i32; PANEL];

/// What comes before and after the sums of a panel's filters.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Columns {
    /// With all that the zero points add to every sum.
    bias: Lanes,
    steps: Steps<Lanes>,
    /// If ties go up, both roundings and the zero point are one nudge: `(sum * mantissa + nudge) >> 32 >> shift`. The
    /// products are of the even lanes and of the odd ones apart.
    odd_mantissas: Lanes,
    nudges: [Lanes; 2],
    /// Negative in the first lane if that does not serve every column.
    shifts: Lanes,
}

// SAFETY: it is ten arrays of `i32`, with no padding.
unsafe impl Zeroable for Columns {}
// SAFETY: as above.
unsafe impl Pod for Columns {}

/// # Safety
/// A vector starts at `lane`.
#[inline(always)]
unsafe fn vector<S: Integers>(lanes: &Lanes, lane: usize) -> S {
    // SAFETY: passed on.
    unsafe { S::load(lanes.as_ptr().wrapping_add(lane).cast()) }
}

/// Each method gives the vectors of columns from `lane`, which must be a multiple of a vector's lanes below [`PANEL`].
impl Columns {
    /// Whether every multiplier is a modest shift to the right, after which ties go up or do not matter.
    #[inline(always)]
    pub(super) fn are_simple(&self) -> bool {
        self.shifts[0] >= 0
    }

    #[inline(always)]
    pub(super) unsafe fn bias<S: Integers>(&self, lane: usize) -> S {
        // SAFETY: passed on.
        unsafe { vector(&self.bias, lane) }
    }

    #[inline(always)]
    pub(super) unsafe fn steps<S: Integers>(&self, lane: usize) -> Steps<S> {
        let Steps { left, mantissa, right, half, away } = &self.steps;
        // SAFETY: passed on.
        unsafe {
            let (left, mantissa, right) = (vector(left, lane), vector(mantissa, lane), vector(right, lane));
            Steps { left, mantissa, right, half: vector(half, lane), away: vector(away, lane) }
        }
    }

    /// The even and the odd mantissas, their nudges, and the shifts.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) unsafe fn merged<S: Integers>(&self, lane: usize) -> [S; 5] {
        let Columns { steps, odd_mantissas: odd, nudges: [even_nudges, odd_nudges], shifts, .. } = self;
        // SAFETY: passed on.
        unsafe {
            let (even, odd) = (vector(&steps.mantissa, lane), vector(odd, lane));
            [even, odd, vector(even_nudges, lane), vector(odd_nudges, lane), vector(shifts, lane)]
        }
    }

    /// Says whether the column is simple.
    fn set_multiplier(&mut self, lane: usize, multiplier: Multiplier, output: &Output) -> bool {
        let Steps { left, mantissa, right, half, away } = multiplier.steps(output.ties);
        let steps = &mut self.steps;
        (steps.left[lane], steps.mantissa[lane], steps.right[lane]) = (left, mantissa, right);
        (steps.half[lane], steps.away[lane]) = (half, away);
        let clamps_negatives = output.clamp[0] >= output.zero;
        if !(1..=MAX_MERGED_SHIFT).contains(&right) || output.ties != Ties::Up && !clamps_negatives {
            return false;
        }
        let zero = i64::from(output.zero - excess(output.dtype));
        let (nudge, pair) = ((1 << 30) + (i64::from(half) << 31) + (zero << (31 + right)), lane / 2 * 2);
        self.nudges[lane % 2][pair..pair + 2].copy_from_slice(&[nudge as i32, (nudge >> 32) as i32]);
        (self.odd_mantissas[pair], self.shifts[lane]) = (mantissa, right - 1);
        true
    }
}

/// The sizes of a packed layer.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub(super) is_depthwise: bool,
    /// A depthwise layer is one group here.
    pub(super) groups: usize,
    /// The filters of a group.
    pub(super) columns: usize,
    /// The weights of a filter.
    pub(super) depth: usize,
    pub(super) steps: usize,
}

impl Format {
    pub(super) fn panel_bytes(&self) -> usize {
        self.steps.saturating_mul(STEP_BYTES).saturating_add(size_of::<Columns>())
    }

    pub(super) fn panels(&self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    pub(super) fn bytes(&self) -> usize {
        (self.groups * self.panels()).saturating_mul(self.panel_bytes())
    }
}

impl Layer {
    /// For a filter of this shape.
    pub fn packed_bytes(&self, filter: [usize; 4]) -> usize {
        self.format(filter).bytes()
    }

    pub(super) fn format(&self, [filters, height, width, channels]: [usize; 4]) -> Format {
        let (is_depthwise, depth) = (channels == 1 && filters == self.groups && filters > 1, height * width * channels);
        if is_depthwise {
            return Format {
                is_depthwise,
                groups: 1,
                columns: filters,
                depth,
                steps: self.parts() * height.div_ceil(4) * width,
            };
        }
        Format { is_depthwise, groups: self.groups, columns: filters / self.groups, depth, steps: depth.div_ceil(4) }
    }

    /// The zero point of the filter's signed form.
    pub(super) fn signed_filter_zero(&self) -> i32 {
        self.filter_zero - excess(self.filter)
    }

    /// How many signed bytes it takes to add up to any weight less its zero point. A depthwise layer has a step for each.
    pub(super) fn parts(&self) -> usize {
        match self.signed_filter_zero() {
            0 => 1,
            -128 => 3,
            _ => 2,
        }
    }

    /// The zero point of the images, in the form that a unit multiplies.
    pub(super) fn zero_on(&self, unit: Unit) -> i32 {
        self.input_zero - excess(self.input) + unit.excess()
    }
}

pub(super) fn pack(
    machine: &Machine,
    layer: &Layer,
    out: &mut [u8],
    filter: View<'_>,
    bias: View<'_>,
    multipliers: View<'_>,
) {
    let shape @ [_, height, width, _] = filter.shape.try_into().expect("a filter has four axes");
    let (format, unit) = (layer.format(shape), Unit::of(machine.isa()));
    let (flip, filter_zero) = (excess(layer.filter) as u8, layer.signed_filter_zero());
    let number = |view: View<'_>, at: usize| pod_read_unaligned::<i32>(&view.bytes[4 * at..][..4]);
    let fill = |panel: usize, out: &mut [u8]| {
        let (first, (head, steps)) = (panel % format.panels() * PANEL, out.split_at_mut(size_of::<Columns>()));
        let (mut columns, mut are_simple) = (Columns::zeroed(), true);
        let steps = steps.as_chunks_mut::<4>().0;
        steps.fill([0; 4]);
        for lane in 0..PANEL.min(format.columns - first) {
            let at = panel / format.panels() * format.columns + first + lane;
            let weights = &filter.bytes[at * format.depth..][..format.depth];
            let real = |&weight: &u8| i32::from((weight ^ flip) as i8).wrapping_sub(filter_zero);
            let total = weights.iter().map(real).fold(0, i32::wrapping_add);
            columns.bias[lane] = number(bias, at).wrapping_sub(total.wrapping_mul(layer.zero_on(unit)));
            if let Some(output) = &layer.output {
                let multiplier =
                    Multiplier { mantissa: number(multipliers, 2 * at), exponent: number(multipliers, 2 * at + 1) };
                are_simple &= columns.set_multiplier(lane, multiplier, output);
            }
            if format.is_depthwise {
                for (tap, mut rest) in weights.iter().map(real).enumerate() {
                    for part in 0..layer.parts() {
                        let (line, share) = (tap / width, rest.clamp(-128, 127));
                        let step = (part * height.div_ceil(4) + line / 4) * width + tap % width;
                        (steps[step * PANEL + lane][line % 4], rest) = (share as u8, rest - share);
                    }
                }
            } else {
                let (whole, rest) = weights.as_chunks::<4>();
                let mut own = steps.iter_mut().skip(lane).step_by(PANEL);
                whole.iter().zip(&mut own).for_each(|(four, step)| *step = four.map(|weight| weight ^ flip));
                own.flatten().zip(rest).for_each(|(byte, weight)| *byte = weight ^ flip);
            }
        }
        if !are_simple {
            columns.shifts[0] = -1;
        }
        head.copy_from_slice(bytemuck::bytes_of(&columns));
    };
    machine.fill(out, format.panel_bytes(), format.panel_bytes(), |panels, out| {
        panels.zip(out.chunks_exact_mut(format.panel_bytes())).for_each(|(panel, out)| fill(panel, out));
    });
}
