//! C expressions for one element. As in the run time, a narrow type widens for each operation and narrows after it.

use thalweg_ir::{Binary, Compare, Prim, Unary};
use thalweg_tensor::{DType, Result, Tensor, bail};

/// One of the types of `prelude/scalar.h`.
pub(super) fn stored_type(dtype: DType) -> String {
    match dtype.storage() {
        DType::Bool => "u8".into(),
        DType::F16 | DType::BF16 => "u16".into(),
        other => format!("{other:?}").to_lowercase(),
    }
}

/// The suffix of libm's functions.
fn suffix(dtype: DType) -> &'static str {
    if dtype.real() == DType::F32 { "f" } else { "" }
}

/// The one element of a tensor, exactly.
pub(super) fn literal(tensor: &Tensor) -> String {
    literal_of(tensor.dtype(), tensor.bytes())
}

fn literal_of(dtype: DType, bytes: &[u8]) -> String {
    if dtype.is_complex() {
        let parts = bytes.chunks(bytes.len() / 2).map(|part| literal_of(dtype.real(), part));
        return format!("__builtin_complex({})", super::list(parts));
    }
    let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let real = |x: f64, digits: String| match x {
        _ if x.is_finite() => format!("({digits}{})", suffix(dtype)),
        _ if x.is_nan() => format!("({})NAN", stored_type(dtype)),
        _ => format!("({}){}INFINITY", stored_type(dtype), if x < 0.0 { "-" } else { "" }),
    };
    match dtype {
        DType::F32 => float(f32::from_bits(bits as u32)),
        DType::F64 => real(f64::from_bits(bits), format!("{:e}", f64::from_bits(bits))),
        _ => format!("({}){bits}u", stored_type(dtype)),
    }
}

pub(super) fn float(x: f32) -> String {
    match x {
        _ if x.is_finite() => format!("{x:e}f"),
        _ => format!("f32_of_bits({:#x})", x.to_bits()),
    }
}

fn widened(dtype: DType, x: &str) -> String {
    match dtype {
        DType::F16 => format!("widen_f16({x})"),
        DType::BF16 => format!("widen_bf16({x})"),
        DType::Bool => format!("({x} != 0)"),
        _ if dtype.widened() == dtype => x.into(),
        _ => format!("({}){x}", stored_type(dtype.widened())),
    }
}

/// From a widened type to any. Floats truncate, integers wrap, and complex numbers lose their imaginary part.
fn converted(from: DType, to: DType, x: &str) -> String {
    let (to, name) = (to.storage(), stored_type(to));
    match to {
        _ if from == to => x.into(),
        _ if from.is_complex() && !to.is_complex() => converted(from.real(), to, &format!("__real__({x})")),
        DType::Bool => format!("(({x}) != 0)"),
        DType::F16 => format!("narrow_f16((float)({x}))"),
        DType::BF16 => format!("narrow_bf16((float)({x}))"),
        DType::U64 if from.is_float() => format!("to_u64({x})"),
        DType::I64 | DType::U32 if from.is_float() => format!("({name})to_i64({x})"),
        _ if from.is_float() && to.is_integer() => format!("({name})to_i32({x})"),
        _ => format!("({name})({x})"),
    }
}

/// An elementwise primitive. `from` is the dtype of its last operand.
pub(super) fn elementwise(prim: &Prim, from: DType, to: DType, args: &[String]) -> Result<String> {
    let (wide, operands) = (from.widened(), Vec::from_iter(args.iter().map(|arg| widened(from, arg))));
    let result = match (prim, &operands[..]) {
        (Prim::Select, _) => return Ok(format!("{} ? {} : {}", args[0], args[1], args[2])),
        (Prim::Unary(Unary::Not), _) if from == DType::Bool => return Ok(format!("!{}", args[0])),
        (Prim::Compare(op @ (Compare::Equal | Compare::NotEqual)), [a, b]) if wide.is_complex() => {
            return Ok(format!("{a} {} {b}", if *op == Compare::Equal { "==" } else { "!=" }));
        }
        (Prim::Compare(op), [a, b]) if !wide.is_complex() => {
            return Ok(format!("{}_{}({a}, {b})", op.name(), stored_type(wide)));
        }
        (Prim::Cast, [x]) => x.clone(),
        (&Prim::Unary(op), [x]) => unary(op, wide, x)?,
        (&Prim::Binary(op), [a, b]) => binary(op, wide, a, b)?,
        _ => bail!(Unimplemented, "Thalweg cannot compile {} of {from}", prim.mnemonic()),
    };
    Ok(converted(wide, to, &result))
}

fn unary(op: Unary, dtype: DType, x: &str) -> Result<String> {
    let (name, ty, f) = (op.name(), stored_type(dtype), suffix(dtype));
    let libm = |name: &str, x: &str| format!("{}{name}{f}({x})", if dtype.is_complex() { "__builtin_c" } else { "" });
    Ok(match op {
        Unary::Not if dtype.is_integer() => format!("~({ty}){x}"),
        Unary::Neg | Unary::Abs | Unary::Sign | Unary::PopCount if dtype.is_integer() => format!("{name}_{ty}({x})"),
        _ if dtype.is_integer() => bail!(Unimplemented, "Thalweg cannot compile {name} of {dtype}"),
        Unary::Neg => format!("-({x})"),
        Unary::Conj if dtype.is_complex() => format!("__builtin_conj{f}({x})"),
        Unary::Conj => x.into(),
        Unary::Abs => libm(if dtype.is_complex() { "abs" } else { "fabs" }, x),
        Unary::Sign if dtype.is_complex() => format!("({x} == 0 ? {x} : {x} / {})", libm("abs", x)),
        Unary::Sign => format!("sign_{ty}({x})"),
        Unary::Rsqrt => format!("1 / {}", libm("sqrt", x)),
        Unary::Sigmoid => format!("1 / (1 + {})", libm("exp", &format!("-({x})"))),
        Unary::Expm1 | Unary::Log1p | Unary::Erf | Unary::Erfc | Unary::Floor | Unary::Ceil | Unary::Round
            if dtype.is_complex() =>
        {
            bail!(Unimplemented, "Thalweg cannot compile {name} of {dtype}")
        }
        Unary::Not | Unary::PopCount => bail!(Unimplemented, "Thalweg cannot compile {name} of {dtype}"),
        Unary::Round => libm("rint", x),
        _ => libm(name, x),
    })
}

/// On a widened type.
pub(super) fn binary(op: Binary, dtype: DType, a: &str, b: &str) -> Result<String> {
    let (name, ty, f) = (op.name(), stored_type(dtype), suffix(dtype));
    let infix = |sign: &str| format!("{a} {sign} {b}");
    Ok(match op {
        Binary::And if dtype.is_integer() => infix("&"),
        Binary::Or if dtype.is_integer() => infix("|"),
        Binary::Xor if dtype.is_integer() => infix("^"),
        _ if dtype.is_integer() && op != Binary::Atan2 => format!("{name}_{ty}({a}, {b})"),
        Binary::Add => infix("+"),
        Binary::Sub => infix("-"),
        Binary::Mul => infix("*"),
        Binary::Div => infix("/"),
        Binary::Pow if dtype.is_complex() => format!("__builtin_cpow{f}({a}, {b})"),
        Binary::Pow | Binary::Atan2 if dtype.is_float() => format!("{name}{f}({a}, {b})"),
        Binary::Rem if dtype.is_float() => format!("fmod{f}({a}, {b})"),
        Binary::FloorDiv if dtype.is_float() => format!("floor{f}({a} / {b})"),
        Binary::FloorMod | Binary::Max | Binary::Min if dtype.is_float() => format!("{name}_{ty}({a}, {b})"),
        _ => bail!(Unimplemented, "Thalweg cannot compile {name} of {dtype}"),
    })
}
