use std::arch::aarch64::*;
use std::arch::asm;

use super::{Integers, intrinsics};
use crate::quant::pack::Columns;

/// NEON with its dot product.
#[derive(Clone, Copy)]
pub(in crate::quant) struct DotProduct(int32x4_t);

/// Its intrinsic is not yet stable.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: int32x4_t, bytes: int32x4_t, weights: int32x4_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums, in(vreg) bytes, in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

// Most of these intrinsics are safe, as every aarch64 CPU has NEON.
#[allow(unused_unsafe)]
impl Integers for DotProduct {
    const LANES: usize = 4;
    const REGISTERS: usize = 32;

    intrinsics! {
        add vaddq_s32, mul vmulq_s32, and vandq_s32, xor veorq_s32, shl vshlq_s32, doubling_high vqrdmulhq_s32;

        fn splat(value: i32) -> Self { Self(vdupq_n_s32(value)) }
        unsafe fn load(from: *const u8) -> Self { Self(vreinterpretq_s32_u8(vld1q_u8(from))) }
        unsafe fn store(self, to: *mut u8) { vst1q_u8(to, vreinterpretq_u8_s32(self.0)) }
        fn shr(self, counts: Self) -> Self { Self(vshlq_s32(self.0, vnegq_s32(counts.0))) }
        fn dot(self, bytes: Self, weights: Self) -> Self { Self(sdot(self.0, bytes.0, weights.0)) }

        fn max_bytes(self, other: Self) -> Self {
            Self(vreinterpretq_s32_s8(vmaxq_s8(vreinterpretq_s8_s32(self.0), vreinterpretq_s8_s32(other.0))))
        }

        fn min_bytes(self, other: Self) -> Self {
            Self(vreinterpretq_s32_s8(vminq_s8(vreinterpretq_s8_s32(self.0), vreinterpretq_s8_s32(other.0))))
        }

        fn narrow(wide: [Self; 4]) -> Self {
            let [a, b, c, d] = wide;
            let (low, high) = (vqmovn_high_s32(vqmovn_s32(a.0), b.0), vqmovn_high_s32(vqmovn_s32(c.0), d.0));
            Self(vreinterpretq_s32_s8(vqmovn_high_s16(vqmovn_s16(low), high)))
        }

        fn interleave(bytes: [Self; 4]) -> [Self; 4] {
            let ab = vzipq_s8(vreinterpretq_s8_s32(bytes[0].0), vreinterpretq_s8_s32(bytes[1].0));
            let cd = vzipq_s8(vreinterpretq_s8_s32(bytes[2].0), vreinterpretq_s8_s32(bytes[3].0));
            let low = vzipq_s16(vreinterpretq_s16_s8(ab.0), vreinterpretq_s16_s8(cd.0));
            let high = vzipq_s16(vreinterpretq_s16_s8(ab.1), vreinterpretq_s16_s8(cd.1));
            [
                Self(vreinterpretq_s32_s16(low.0)),
                Self(vreinterpretq_s32_s16(low.1)),
                Self(vreinterpretq_s32_s16(high.0)),
                Self(vreinterpretq_s32_s16(high.1)),
            ]
        }

        unsafe fn rescale_simple(self, columns: &Columns, lane: usize, zero: Self) -> Self {
            let steps = columns.steps::<Self>(lane);
            Self(vrshlq_s32(vqrdmulhq_s32(self.0, steps.mantissa.0), vnegq_s32(steps.right.0))).add(zero)
        }
    }
}
