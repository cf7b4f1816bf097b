//! C expressions for a vector of `float32`, or of booleans as a mask.

use std::collections::BTreeMap;

use thalweg_ir::{Binary, Compare, Prim, Unary};
use thalweg_kernels::lanes::{SINE_LIMIT, Term, spelled};
use thalweg_tensor::DType;

use super::scalar::float;
use super::{indented, list, put};

/// The parts of the prelude that a library uses.
#[derive(Default)]
pub(super) struct Needs {
    pub(super) products: bool,
    pub(super) depthwise: bool,
    pub(super) winograd: bool,
    /// By name.
    formulas: BTreeMap<&'static str, String>,
}

impl Needs {
    pub(super) fn prelude(&self) -> String {
        let parts = [
            (true, include_str!("prelude/scalar.h")),
            (true, include_str!("prelude/vector.h")),
            (self.products, include_str!("prelude/product.h")),
            (self.winograd, include_str!("prelude/winograd.h")),
            (self.depthwise, include_str!("prelude/depthwise.h")),
        ];
        let parts = parts.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, text)| text);
        parts.chain(self.formulas.values().map(String::as_str)).flat_map(|text| [text, "\n"]).collect()
    }

    /// `None` if the primitive has no form for vectors. `from` is the dtype of its last operand.
    pub(super) fn elementwise(&mut self, prim: &Prim, from: DType, to: DType, args: &[String]) -> Option<String> {
        Some(match (prim, from, args) {
            _ if !matches!(to, DType::F32 | DType::Bool) => return None,
            (&Prim::Unary(op), DType::F32, [x]) => {
                self.formulas.insert(op.name(), formula(op)?);
                format!("v_{}({x})", op.name())
            }
            (
                Prim::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Max | Binary::Min)),
                DType::F32,
                [a, b],
            ) => {
                format!("v_{}({a}, {b})", op.name())
            }
            (Prim::Compare(op), DType::F32, [a, b]) => match op {
                Compare::Equal => format!("v_equal({a}, {b})"),
                Compare::NotEqual => format!("~v_equal({a}, {b})"),
                Compare::Less => format!("v_less({a}, {b})"),
                Compare::LessEqual => format!("v_less_equal({a}, {b})"),
            },
            (Prim::Select, DType::F32, _) => format!("v_select({})", list(args)),
            (Prim::Cast, DType::F32, [x]) if to == DType::Bool => format!("{x} != 0.0f"),
            (Prim::Cast, DType::Bool, [x]) if to == DType::F32 => format!("v_select({x}, v_splat(1), v_splat(0))"),
            (Prim::Unary(Unary::Not), DType::Bool, [x]) => format!("~{x}"),
            (Prim::Binary(Binary::And), DType::Bool, [a, b]) => format!("{a} & {b}"),
            (Prim::Binary(Binary::Or), DType::Bool, [a, b]) => format!("{a} | {b}"),
            _ => return None,
        })
    }
}

/// A function that does what the run time's kernel does, operation for operation.
fn formula(op: Unary) -> Option<String> {
    let (terms, name) = (spelled(op)?, op.name());
    let mut code = format!("INLINE vec v_{name}(vec t0) {{\n");
    for (at, term) in terms.iter().enumerate() {
        match term {
            Term::Operand => {}
            &Term::Constant(value) => put!(code, "const vec t{at} = v_splat({});", float(value)),
            Term::Call(function, args) => {
                put!(code, "const vec t{at} = v_{function}({});", list(args.iter().map(|arg| format!("t{arg}"))))
            }
        }
    }
    match (op, terms.len() - 1) {
        (Unary::Sin | Unary::Cos, last) => {
            put!(code, "return v_patched(t{last}, t0, {}, {name}f);\n}}", float(SINE_LIMIT))
        }
        (_, last) => put!(code, "return t{last};\n}}"),
    }
    Some(indented(&code))
}
