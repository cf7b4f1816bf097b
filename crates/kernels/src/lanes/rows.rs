//! Folding each row to one value.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use num_traits::{One, Zero};
use thalweg_tensor::{Complex32, Complex64, DType, Result, bail};

use super::Reduction;
use crate::Isa;
use crate::simd::{Vector, math, specialised};

/// Folds `rows` adjacent rows of `len` elements into as many values, which do not overlap them.
pub(crate) type Fold = unsafe fn(out: *mut u8, source: *const u8, rows: usize, len: usize);

/// `dtype` is one that arithmetic is carried out in.
pub(crate) fn fold(isa: Isa, op: Reduction, dtype: DType) -> Result<Fold> {
    macro_rules! scalar {
        ($T:ty, $start:expr, $combine:expr) => {{
            unsafe fn kernel(out: *mut u8, source: *const u8, rows: usize, len: usize) {
                // SAFETY: the contract of `Fold`.
                let (out, source) = unsafe { slices::<$T>(out, source, rows, len) };
                out.iter_mut()
                    .enumerate()
                    .for_each(|(row, out)| *out = pairwise(&source[row * len..][..len], $start, $combine));
            }
            kernel as Fold
        }};
    }
    macro_rules! vector {
        ($start:expr, |$a:ident, $b:ident| $lanes:expr, |$all:ident| $across:expr, $scalars:expr) => {
            specialised!(isa, fn<V>(out: *mut u8, source: *const u8, rows: usize, len: usize) {
                let (out, source) = slices::<f32>(out, source, rows, len);
                match len {
                    2 => return short::<2>(out, source, $start, $scalars),
                    3 => return short::<3>(out, source, $start, $scalars),
                    4 => return short::<4>(out, source, $start, $scalars),
                    _ => {}
                }
                for (row, out) in out.iter_mut().enumerate() {
                    *out = $start;
                    // Folding a block at a time keeps a long sum's rounding error small.
                    for block in source[row * len..][..len].chunks(4096) {
                        let mut partial = [V::splat($start); 4];
                        let fours = block.chunks_exact(4 * V::LANES);
                        let ones = fours.remainder().chunks_exact(V::LANES);
                        let tail = ones.remainder().iter().copied().fold(*out, $scalars);
                        for four in fours {
                            for (at, partial) in partial.iter_mut().enumerate() {
                                let ($a, $b) = (*partial, V::load(four.as_ptr().add(at * V::LANES)));
                                *partial = $lanes;
                            }
                        }
                        let mut $all = partial[0];
                        for one in ones {
                            let ($a, $b) = ($all, V::load(one.as_ptr()));
                            $all = $lanes;
                        }
                        for &$b in &partial[1..] {
                            let $a = $all;
                            $all = $lanes;
                        }
                        *out = $scalars(tail, $across);
                    }
                }
            })
        };
    }
    macro_rules! integer {
        ($T:ty) => {
            match op {
                Reduction::Sum => scalar!($T, 0, <$T>::wrapping_add),
                Reduction::Prod => scalar!($T, 1, <$T>::wrapping_mul),
                Reduction::Max => scalar!($T, <$T>::MIN, <$T>::max),
                Reduction::Min => scalar!($T, <$T>::MAX, <$T>::min),
            }
        };
    }
    use std::ops::{Add, Mul};
    Ok(match (dtype, op) {
        (DType::F32, Reduction::Sum) => vector!(0.0, |a, b| a + b, |all| all.sum(), f32::add),
        (DType::F32, Reduction::Max) => {
            vector!(f32::NEG_INFINITY, |a, b| math::maximum(a, b), |all| largest(all), larger)
        }
        (DType::F32, Reduction::Min) => {
            vector!(f32::INFINITY, |a, b| math::minimum(a, b), |all| -largest(all.neg()), smaller)
        }
        (DType::F32, Reduction::Prod) => scalar!(f32, 1.0, Mul::mul),
        (DType::F64, Reduction::Sum) => scalar!(f64, 0.0, Add::add),
        (DType::F64, Reduction::Prod) => scalar!(f64, 1.0, Mul::mul),
        (DType::F64, Reduction::Max) => scalar!(f64, f64::NEG_INFINITY, larger),
        (DType::F64, Reduction::Min) => scalar!(f64, f64::INFINITY, smaller),
        (DType::I32, _) => integer!(i32),
        (DType::I64, _) => integer!(i64),
        (DType::U64, _) => integer!(u64),
        (DType::C64, Reduction::Sum) => scalar!(Complex32, Zero::zero(), Add::add),
        (DType::C64, Reduction::Prod) => scalar!(Complex32, One::one(), Mul::mul),
        (DType::C128, Reduction::Sum) => scalar!(Complex64, Zero::zero(), Add::add),
        (DType::C128, Reduction::Prod) => scalar!(Complex64, One::one(), Mul::mul),
        _ => bail!(Unimplemented, "Thalweg lacks a {} of {dtype}", op.name()),
    })
}

/// # Safety
/// The contract of [`Fold`].
#[inline(always)]
unsafe fn slices<'a, T>(out: *mut u8, source: *const u8, rows: usize, len: usize) -> (&'a mut [T], &'a [T]) {
    // SAFETY: passed on.
    unsafe { (from_raw_parts_mut(out.cast(), rows), from_raw_parts(source.cast(), rows * len)) }
}

#[inline(always)]
fn larger<T: num_traits::Float>(a: T, b: T) -> T {
    if a > b || a.is_nan() { a } else { b }
}

#[inline(always)]
fn smaller<T: num_traits::Float>(a: T, b: T) -> T {
    if a < b || a.is_nan() { a } else { b }
}

#[inline(always)]
fn largest<V: Vector>(lanes: V) -> f32 {
    let has_nan = V::any(V::select(lanes.equal(lanes), V::zero(), V::splat(1.0)).equal(V::splat(1.0)));
    if has_nan { f32::NAN } else { lanes.largest() }
}

/// Rows of coordinates or colours, which the compiler vectorises across rows once it knows their length.
#[inline(always)]
fn short<const LEN: usize>(out: &mut [f32], source: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) {
    for (out, row) in out.iter_mut().zip(source.as_chunks::<LEN>().0) {
        *out = row.iter().copied().fold(start, &combine);
    }
}

fn pairwise<T: Copy>(values: &[T], start: T, combine: impl Fn(T, T) -> T + Copy) -> T {
    if values.len() <= 1024 {
        return values.iter().copied().fold(start, combine);
    }
    let (left, right) = values.split_at(values.len() / 2);
    combine(pairwise(left, start, combine), pairwise(right, start, combine))
}
