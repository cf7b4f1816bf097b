use std::arch::x86_64::*;

use super::{Integers, intrinsics};
use crate::quant::pack::Columns;

#[derive(Clone, Copy)]
pub(in crate::quant) struct Avx2(__m256i);

/// AVX-512 with its instructions for neural networks.
#[derive(Clone, Copy)]
pub(in crate::quant) struct Vnni(__m512i);

/// The shuffle that brings odd lanes to where a widening product reads.
const ODD: i32 = 0b11_11_01_01;

impl Integers for Avx2 {
    const LANES: usize = 8;
    const REGISTERS: usize = 16;

    intrinsics! {
        add _mm256_add_epi32, mul _mm256_mullo_epi32, and _mm256_and_si256, xor _mm256_xor_si256,
        shl _mm256_sllv_epi32, shr _mm256_srav_epi32, max_bytes _mm256_max_epi8, min_bytes _mm256_min_epi8;

        fn splat(value: i32) -> Self { Self(_mm256_set1_epi32(value)) }
        unsafe fn load(from: *const u8) -> Self { Self(_mm256_loadu_si256(from.cast())) }
        unsafe fn store(self, to: *mut u8) { _mm256_storeu_si256(to.cast(), self.0) }

        fn doubling_high(self, other: Self) -> Self {
            let half = _mm256_set1_epi64x(1 << 30);
            let even = _mm256_add_epi64(_mm256_mul_epi32(self.0, other.0), half);
            let odd = _mm256_mul_epi32(_mm256_shuffle_epi32::<ODD>(self.0), _mm256_shuffle_epi32::<ODD>(other.0));
            let odd = _mm256_slli_epi64::<1>(_mm256_add_epi64(odd, half));
            Self(_mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<31>(even), odd))
        }

        // The instruction that multiplies bytes saturates its sums, so the even and the odd ones go as 16 bits each.
        fn dot(self, bytes: Self, weights: Self) -> Self {
            let even_weights = _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(weights.0));
            let even = _mm256_madd_epi16(_mm256_and_si256(bytes.0, _mm256_set1_epi16(0xff)), even_weights);
            let odd = _mm256_madd_epi16(_mm256_srli_epi16::<8>(bytes.0), _mm256_srai_epi16::<8>(weights.0));
            Self(_mm256_add_epi32(_mm256_add_epi32(self.0, even), odd))
        }

        fn narrow(wide: [Self; 4]) -> Self {
            let [a, b, c, d] = wide;
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a.0, b.0), _mm256_packs_epi32(c.0, d.0));
            Self(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)))
        }

        fn interleave(bytes: [Self; 4]) -> [Self; 4] {
            let (order, [mut a, mut b, mut c, mut d]) = (_mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7), bytes);
            for part in [&mut a, &mut b, &mut c, &mut d] {
                part.0 = _mm256_permutevar8x32_epi32(part.0, order);
            }
            let (ab_low, ab_high) = (_mm256_unpacklo_epi8(a.0, b.0), _mm256_unpackhi_epi8(a.0, b.0));
            let (cd_low, cd_high) = (_mm256_unpacklo_epi8(c.0, d.0), _mm256_unpackhi_epi8(c.0, d.0));
            [
                Self(_mm256_unpacklo_epi16(ab_low, cd_low)),
                Self(_mm256_unpackhi_epi16(ab_low, cd_low)),
                Self(_mm256_unpacklo_epi16(ab_high, cd_high)),
                Self(_mm256_unpackhi_epi16(ab_high, cd_high)),
            ]
        }

        unsafe fn rescale_simple(self, columns: &Columns, lane: usize, _zero: Self) -> Self {
            let [even, odd, even_nudge, odd_nudge, shift] = columns.merged::<Self>(lane);
            let even = _mm256_add_epi64(_mm256_mul_epi32(self.0, even.0), even_nudge.0);
            let odd = _mm256_add_epi64(_mm256_mul_epi32(_mm256_shuffle_epi32::<ODD>(self.0), odd.0), odd_nudge.0);
            Self(_mm256_blend_epi32::<0xaa>(_mm256_shuffle_epi32::<ODD>(even), odd)).shr(shift)
        }
    }
}

impl Vnni {
    /// Packing and unpacking keep to quarters of a vector. This transposes the quarters and the lanes within them.
    #[inline(always)]
    unsafe fn transposed(self) -> __m512i {
        // SAFETY: as for the other intrinsics.
        unsafe {
            _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), self.0)
        }
    }
}

#[inline(always)]
fn first_bytes(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1u64 << count).wrapping_sub(1) }
}

impl Integers for Vnni {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;

    intrinsics! {
        add _mm512_add_epi32, mul _mm512_mullo_epi32, and _mm512_and_si512, xor _mm512_xor_si512,
        shl _mm512_sllv_epi32, shr _mm512_srav_epi32, max_bytes _mm512_max_epi8, min_bytes _mm512_min_epi8;

        fn splat(value: i32) -> Self { Self(_mm512_set1_epi32(value)) }
        unsafe fn load(from: *const u8) -> Self { Self(_mm512_loadu_si512(from.cast())) }
        unsafe fn store(self, to: *mut u8) { _mm512_storeu_si512(to.cast(), self.0) }
        unsafe fn load_up_to(from: *const u8, count: usize) -> Self {
            Self(_mm512_maskz_loadu_epi8(first_bytes(count), from.cast()))
        }
        unsafe fn store_up_to(self, to: *mut u8, count: usize) {
            _mm512_mask_storeu_epi8(to.cast(), first_bytes(count), self.0)
        }
        fn dot(self, bytes: Self, weights: Self) -> Self { Self(_mm512_dpbusd_epi32(self.0, bytes.0, weights.0)) }

        fn doubling_high(self, other: Self) -> Self {
            let half = _mm512_set1_epi64(1 << 30);
            let even = _mm512_add_epi64(_mm512_mul_epi32(self.0, other.0), half);
            let odd = _mm512_mul_epi32(_mm512_shuffle_epi32::<ODD>(self.0), _mm512_shuffle_epi32::<ODD>(other.0));
            let odd = _mm512_slli_epi64::<1>(_mm512_add_epi64(odd, half));
            Self(_mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64::<31>(even), odd))
        }

        fn narrow(wide: [Self; 4]) -> Self {
            let [a, b, c, d] = wide;
            Self(Self(_mm512_packs_epi16(_mm512_packs_epi32(a.0, b.0), _mm512_packs_epi32(c.0, d.0))).transposed())
        }

        fn interleave(bytes: [Self; 4]) -> [Self; 4] {
            let [a, b, c, d] = [bytes[0].transposed(), bytes[1].transposed(), bytes[2].transposed(), bytes[3].transposed()];
            let (ab_low, ab_high) = (_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b));
            let (cd_low, cd_high) = (_mm512_unpacklo_epi8(c, d), _mm512_unpackhi_epi8(c, d));
            [
                Self(_mm512_unpacklo_epi16(ab_low, cd_low)),
                Self(_mm512_unpackhi_epi16(ab_low, cd_low)),
                Self(_mm512_unpacklo_epi16(ab_high, cd_high)),
                Self(_mm512_unpackhi_epi16(ab_high, cd_high)),
            ]
        }

        unsafe fn rescale_simple(self, columns: &Columns, lane: usize, _zero: Self) -> Self {
            let [even, odd, even_nudge, odd_nudge, shift] = columns.merged::<Self>(lane);
            let even = _mm512_add_epi64(_mm512_mul_epi32(self.0, even.0), even_nudge.0);
            let odd = _mm512_add_epi64(_mm512_mul_epi32(_mm512_shuffle_epi32::<ODD>(self.0), odd.0), odd_nudge.0);
            Self(_mm512_mask_shuffle_epi32::<ODD>(odd, 0x5555, even)).shr(shift)
        }
    }
}

/// # Safety
/// The CPU has these features, and `out` is as long as `x`.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub(in crate::quant) unsafe fn look_up(out: &mut [u8], x: &[u8], table: &[u8; 256]) {
    for (out, x) in out.chunks_mut(Vnni::BYTES).zip(x.chunks(Vnni::BYTES)) {
        // SAFETY: each access lies within its slice.
        unsafe {
            let (index, table) = (Vnni::load_up_to(x.as_ptr(), x.len()).0, table.as_ptr());
            let low = _mm512_permutex2var_epi8(Vnni::load(table).0, index, Vnni::load(table.add(64)).0);
            let high = _mm512_permutex2var_epi8(Vnni::load(table.add(128)).0, index, Vnni::load(table.add(192)).0);
            Vnni(_mm512_mask_blend_epi8(_mm512_movepi8_mask(index), low, high)).store_up_to(out.as_mut_ptr(), x.len());
        }
    }
}
