//! One interface over each instruction set's integer vectors. As in [`crate::simd`], no closure may hold vector code.

#[cfg(target_arch = "aarch64")]
pub(super) mod neon;
pub(super) mod portable;
#[cfg(target_arch = "x86_64")]
pub(super) mod x86;

use super::pack::Columns;
use super::{Output, excess, repeated};
use crate::Isa;

/// The most bytes in any vector.
pub(super) const MAX_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Vnni,
    #[cfg(target_arch = "aarch64")]
    DotProduct,
}

impl Unit {
    pub(super) fn of(isa: Isa) -> Unit {
        match isa.0 {
            _ if isa.is_portable() => Unit::Portable,
            #[cfg(target_arch = "x86_64")]
            crate::simd::Set::Avx512 if is_x86_feature_detected!("avx512vnni") => Unit::Vnni,
            #[cfg(target_arch = "x86_64")]
            _ => Unit::Avx2,
            #[cfg(target_arch = "aarch64")]
            _ if std::arch::is_aarch64_feature_detected!("dotprod") => Unit::DotProduct,
            #[cfg(not(target_arch = "x86_64"))]
            _ => Unit::Portable,
        }
    }

    /// What the bytes that its [`Integers::dot`] takes exceed their signed form by.
    pub(super) fn excess(self) -> i32 {
        #[cfg(target_arch = "x86_64")]
        if self != Unit::Portable {
            return 128;
        }
        0
    }
}

/// A register of `i32`s, or of four times as many bytes. Arithmetic wraps.
pub(super) trait Integers: Copy {
    const LANES: usize;
    const BYTES: usize = 4 * Self::LANES;
    const REGISTERS: usize;

    fn splat(value: i32) -> Self;
    /// # Safety
    /// `BYTES` bytes must be readable.
    unsafe fn load(from: *const u8) -> Self;
    /// # Safety
    /// `BYTES` bytes must be writable.
    unsafe fn store(self, to: *mut u8);

    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// By counts in `0..32`.
    fn shl(self, counts: Self) -> Self;
    fn shr(self, counts: Self) -> Self;
    /// `(self * other + 2^30) >> 31`.
    fn doubling_high(self, other: Self) -> Self;
    /// Adds the products of each lane's four bytes, in the form of [`Unit::excess`], and its four signed weights.
    fn dot(self, bytes: Self, weights: Self) -> Self;

    /// Of signed bytes.
    fn max_bytes(self, other: Self) -> Self;
    fn min_bytes(self, other: Self) -> Self;
    /// All of the lanes in order, saturated to signed bytes.
    fn narrow(wide: [Self; 4]) -> Self;
    /// Lane `i`, counting through the four results, has byte `i` of each operand.
    fn interleave(bytes: [Self; 4]) -> [Self; 4];

    /// As many of `count` bytes as fit. The rest of the vector may hold anything.
    ///
    /// # Safety
    /// Those must be readable.
    #[inline(always)]
    unsafe fn load_up_to(from: *const u8, count: usize) -> Self {
        let mut bytes = [0; MAX_BYTES];
        // SAFETY: passed on.
        unsafe {
            if count >= Self::BYTES {
                return Self::load(from);
            }
            copy_few(from, bytes.as_mut_ptr(), count);
            Self::load(bytes.as_ptr())
        }
    }

    /// # Safety
    /// As many of `count` bytes as it has must be writable.
    #[inline(always)]
    unsafe fn store_up_to(self, to: *mut u8, count: usize) {
        let mut bytes = [0; MAX_BYTES];
        // SAFETY: passed on.
        unsafe {
            if count >= Self::BYTES {
                return self.store(to);
            }
            self.store(bytes.as_mut_ptr());
            copy_few(bytes.as_ptr(), to, count);
        }
    }

    /// Signed bytes as lanes.
    #[inline(always)]
    fn widen(self) -> [Self; 4] {
        let ([a, b, c, d], top) = (Self::interleave([self; 4]), Self::splat(24));
        [a.shr(top), b.shr(top), c.shr(top), d.shr(top)]
    }

    /// Sums times the multipliers of their columns, plus the zero point, for columns that [`Columns::are_simple`].
    ///
    /// # Safety
    /// A vector of columns starts at `lane`.
    #[inline(always)]
    unsafe fn rescale_simple(self, columns: &Columns, lane: usize, zero: Self) -> Self {
        // SAFETY: passed on.
        unsafe { columns.steps::<Self>(lane) }.apply(self).add(zero)
    }
}

/// Fewer than 32 bytes, without the call that would spill every register.
#[inline(always)]
unsafe fn copy_few(from: *const u8, to: *mut u8, count: usize) {
    let mut done = 0;
    for piece in [16, 8, 4, 2, 1] {
        if count & piece != 0 {
            // SAFETY: the pieces add up to `count`.
            unsafe { from.wrapping_add(done).copy_to_nonoverlapping(to.wrapping_add(done), piece) };
            done += piece;
        }
    }
}

/// The last steps to an [`Output`], which work on its signed form.
#[derive(Clone, Copy)]
pub(super) struct Finish<S> {
    pub(super) zero: S,
    low: S,
    high: S,
    flip: S,
}

impl<S: Integers> Finish<S> {
    #[inline(always)]
    pub(super) fn new(&Output { dtype, zero, clamp: [low, high], .. }: &Output) -> Finish<S> {
        let excess = excess(dtype);
        let (low, high) = (S::splat(repeated(low - excess)), S::splat(repeated(high - excess)));
        Finish { zero: S::splat(zero - excess), low, high, flip: S::splat(repeated(excess)) }
    }

    /// From lanes that have `zero` in them.
    #[inline(always)]
    pub(super) fn bytes(&self, wide: [S; 4]) -> S {
        S::narrow(wide).max_bytes(self.low).min_bytes(self.high).xor(self.flip)
    }
}

/// An `unsafe fn` pointer to `$body`, compiled for `$unit` with `$S` as its [`Integers`].
macro_rules! on_unit {
    ($unit:expr, fn<$S:ident>($($arg:ident: $type:ty),*) $body:block) => {{
        use $crate::quant::lanes;
        #[inline(always)]
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
        unsafe fn generic<$S: lanes::Integers>($($arg: $type),*) {
            // SAFETY: the kernel's contract binds whoever calls the pointer.
            unsafe { $body }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2")]
        unsafe fn avx2($($arg: $type),*) {
            // SAFETY: as above, and a `Unit` exists only for what the CPU has.
            unsafe { generic::<lanes::x86::Avx2>($($arg),*) }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        unsafe fn vnni($($arg: $type),*) {
            // SAFETY: as above.
            unsafe { generic::<lanes::x86::Vnni>($($arg),*) }
        }
        #[cfg(target_arch = "aarch64")]
        #[target_feature(enable = "dotprod")]
        unsafe fn dot_product($($arg: $type),*) {
            // SAFETY: as above.
            unsafe { generic::<lanes::neon::DotProduct>($($arg),*) }
        }
        let kernel: unsafe fn($($type),*) = match $unit {
            lanes::Unit::Portable => generic::<lanes::portable::Portable>,
            #[cfg(target_arch = "x86_64")]
            lanes::Unit::Avx2 => avx2,
            #[cfg(target_arch = "x86_64")]
            lanes::Unit::Vnni => vnni,
            #[cfg(target_arch = "aarch64")]
            lanes::Unit::DotProduct => dot_product,
        };
        kernel
    }};
}

pub(super) use on_unit;

/// Methods whose bodies are intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($($method:ident $intrinsic:ident),* ; $($($word:ident)+ ($($parameter:tt)*) $(-> $result:ty)? { $($body:tt)* })*) => {
        intrinsics! { @
            $(fn $method(self, other: Self) -> Self { Self($intrinsic(self.0, other.0)) })*
            $($($word)+ ($($parameter)*) $(-> $result)? { $($body)* })*
        }
    };
    (@ $($($word:ident)+ ($($parameter:tt)*) $(-> $result:ty)? { $($body:tt)* })*) => {$(
        #[inline(always)]
        $($word)+ ($($parameter)*) $(-> $result)? {
            // SAFETY: these types are named only where `on_unit!` has enabled their features, and pointers are valid by
            // the trait's contract.
            unsafe { $($body)* }
        }
    )*};
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use intrinsics;
