use std::array::from_fn;

use bytemuck::cast;

use super::Integers;

#[derive(Clone, Copy)]
pub(in crate::quant) struct Portable([i32; 4]);

impl Portable {
    #[inline(always)]
    fn zip(self, other: Self, op: impl Fn(i32, i32) -> i32) -> Self {
        Self(from_fn(|lane| op(self.0[lane], other.0[lane])))
    }

    #[inline(always)]
    fn bytes(self) -> [i8; 16] {
        cast(self.0)
    }

    #[inline(always)]
    fn of_bytes(byte: impl FnMut(usize) -> i8) -> Self {
        Self(cast::<[i8; 16], _>(from_fn(byte)))
    }
}

macro_rules! lanewise {
    ($($method:ident $op:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            self.zip(other, $op)
        }
    )*};
}

impl Integers for Portable {
    const LANES: usize = 4;
    const REGISTERS: usize = 16;

    lanewise! {
        add i32::wrapping_add;
        mul i32::wrapping_mul;
        and |a, b| a & b;
        xor |a, b| a ^ b;
        shl |a, count| a.wrapping_shl(count as u32);
        shr |a, count| a.wrapping_shr(count as u32);
        doubling_high |a, b| ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32;
    }

    #[inline(always)]
    fn splat(value: i32) -> Self {
        Self([value; 4])
    }

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: passed on.
        Self(unsafe { from.cast::<[i32; 4]>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: passed on.
        unsafe { to.cast::<[i32; 4]>().write_unaligned(self.0) }
    }

    #[inline(always)]
    fn dot(self, bytes: Self, weights: Self) -> Self {
        let product = |a: i32, b: i32, byte: u32| (a << byte >> 24).wrapping_mul(b << byte >> 24);
        self.add(bytes.zip(weights, |a, b| {
            [0, 8, 16, 24].iter().fold(0, |sum: i32, &byte| sum.wrapping_add(product(a, b, byte)))
        }))
    }

    #[inline(always)]
    fn max_bytes(self, other: Self) -> Self {
        Self::of_bytes(|at| self.bytes()[at].max(other.bytes()[at]))
    }

    #[inline(always)]
    fn min_bytes(self, other: Self) -> Self {
        Self::of_bytes(|at| self.bytes()[at].min(other.bytes()[at]))
    }

    #[inline(always)]
    fn narrow(wide: [Self; 4]) -> Self {
        Self::of_bytes(|at| wide[at / 4].0[at % 4].clamp(-128, 127) as i8)
    }

    #[inline(always)]
    fn interleave(bytes: [Self; 4]) -> [Self; 4] {
        from_fn(|part| Self::of_bytes(|at| bytes[at % 4].bytes()[4 * part + at / 4]))
    }
}
