//! Making booleans, combining them and choosing by them. A boolean is a byte, and any but zero is true.

use thalweg_tensor::{Complex32, Complex64, DType, Result, bail};

use super::{Binary, Compare, Kernel, autovectorised, elementwise};
use crate::Isa;

/// `dtype` is one that arithmetic is carried out in.
pub(super) fn compare(isa: Isa, op: Compare, dtype: DType) -> Result<Kernel> {
    macro_rules! ordered {
        ($T:ty, $make:ident $($isa:ident)?) => {
            match op {
                Compare::Equal => $make!($($isa,)? |a: $T, b: $T| -> bool { a == b }),
                Compare::NotEqual => $make!($($isa,)? |a: $T, b: $T| -> bool { a != b }),
                Compare::Less => $make!($($isa,)? |a: $T, b: $T| -> bool { a < b }),
                Compare::LessEqual => $make!($($isa,)? |a: $T, b: $T| -> bool { a <= b }),
            }
        };
    }
    Ok(match (dtype, op) {
        (DType::F32, _) => ordered!(f32, autovectorised isa),
        (DType::F64, _) => ordered!(f64, elementwise),
        (DType::I32, _) => ordered!(i32, autovectorised isa),
        (DType::I64, _) => ordered!(i64, autovectorised isa),
        (DType::U64, _) => ordered!(u64, elementwise),
        (DType::C64, Compare::Equal) => elementwise!(|a: Complex32, b: Complex32| -> bool { a == b }),
        (DType::C64, Compare::NotEqual) => elementwise!(|a: Complex32, b: Complex32| -> bool { a != b }),
        (DType::C128, Compare::Equal) => elementwise!(|a: Complex64, b: Complex64| -> bool { a == b }),
        (DType::C128, Compare::NotEqual) => elementwise!(|a: Complex64, b: Complex64| -> bool { a != b }),
        _ => bail!("values of type {dtype} have no order"),
    })
}

pub(super) fn not() -> Kernel {
    elementwise!(|x: u8| -> bool { x == 0 })
}

pub(super) fn logic(op: Binary) -> Option<Kernel> {
    match op {
        Binary::And => Some(elementwise!(|a: u8, b: u8| -> bool { (a != 0) & (b != 0) })),
        Binary::Or => Some(elementwise!(|a: u8, b: u8| -> bool { a | b != 0 })),
        _ => None,
    }
}

pub(super) fn select(isa: Isa, width: usize) -> Kernel {
    match width {
        1 => elementwise!(|which: u8, yes: u8, no: u8| -> u8 { if which != 0 { yes } else { no } }),
        2 => elementwise!(|which: u8, yes: u16, no: u16| -> u16 { if which != 0 { yes } else { no } }),
        4 => autovectorised!(isa, |which: u8, yes: u32, no: u32| -> u32 {
            no ^ (yes ^ no) & 0u32.wrapping_sub((which != 0).into())
        }),
        8 => elementwise!(|which: u8, yes: [u32; 2], no: [u32; 2]| -> [u32; 2] { if which != 0 { yes } else { no } }),
        _ => elementwise!(|which: u8, yes: [u64; 2], no: [u64; 2]| -> [u64; 2] { if which != 0 { yes } else { no } }),
    }
}
