//! Functions of one tensor, element by element.

use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Neg", |node| of_one(node, |x| -x)),
    Op::lowered("Abs", |node| of_one(node, Val::abs)),
    Op::lowered("Sign", |node| of_one(node, Val::sign)),
    Op::lowered("Floor", |node| of_one(node, Val::floor)),
    Op::lowered("Ceil", |node| of_one(node, Val::ceil)),
    Op::lowered("Rint", |node| of_one(node, Val::round)),
    Op::lowered("Round", |node| of_one(node, |x| if x.dtype().is_integer() { x } else { x.round() })),
    Op::lowered("Square", |node| of_one(node, Val::square)),
    Op::lowered("Sqrt", |node| of_one(node, Val::sqrt)),
    Op::lowered("Rsqrt", |node| of_one(node, Val::rsqrt)),
    Op::lowered("Inv", |node| of_one(node, |x| 1.0 / x)),
    Op::lowered("Reciprocal", |node| of_one(node, |x| 1.0 / x)),
    Op::lowered("Exp", |node| of_one(node, Val::exp)),
    Op::lowered("Expm1", |node| of_one(node, Val::expm1)),
    Op::lowered("Log", |node| of_one(node, Val::log)),
    Op::lowered("Log1p", |node| of_one(node, Val::log1p)),
    Op::lowered("Sin", |node| of_one(node, Val::sin)),
    Op::lowered("Cos", |node| of_one(node, Val::cos)),
    Op::lowered("Tan", |node| primitive(node, Unary::Tan)),
    Op::lowered("Asin", |node| primitive(node, Unary::Asin)),
    Op::lowered("Acos", |node| primitive(node, Unary::Acos)),
    Op::lowered("Atan", |node| primitive(node, Unary::Atan)),
    Op::lowered("Sinh", |node| primitive(node, Unary::Sinh)),
    Op::lowered("Cosh", |node| primitive(node, Unary::Cosh)),
    Op::lowered("Tanh", |node| of_one(node, Val::tanh)),
    Op::lowered("Asinh", |node| primitive(node, Unary::Asinh)),
    Op::lowered("Acosh", |node| primitive(node, Unary::Acosh)),
    Op::lowered("Atanh", |node| primitive(node, Unary::Atanh)),
    Op::lowered("Sigmoid", |node| of_one(node, Val::sigmoid)),
    Op::lowered("Erf", |node| of_one(node, Val::erf)),
    Op::lowered("Erfc", |node| primitive(node, Unary::Erfc)),
    Op::lowered("IsNan", |node| of_one(node, |x| x.not_equal(x))),
    Op::lowered("IsInf", |node| of_one(node, |x| x.abs().equal(f64::INFINITY))),
    Op::lowered("IsFinite", |node| of_one(node, is_finite)),
    Op::lowered("CheckNumerics", check_numerics),
    Op::lowered("CheckNumericsV2", check_numerics),
    Op::lowered("LogicalNot", |node| of_one(node, |x| !x)),
    Op::lowered("Invert", |node| of_one(node, |x| !x)),
    Op::lowered("PopulationCount", |node| of_one(node, population_count)),
];

pub(crate) fn of_one<'t>(node: &Node<'t>, formula: impl Fn(Val<'t>) -> Val<'t>) -> Result<Outputs<'t>> {
    let [x] = node.inputs()?;
    Ok([formula(x)].into())
}

/// For a formula of several steps, which half precision should not round after each.
pub(crate) fn rounded_once<'t>(node: &Node<'t>, formula: impl Fn(Val<'t>) -> Val<'t>) -> Result<Outputs<'t>> {
    of_one(node, |x| formula(x.widened()).cast(x.dtype()))
}

fn primitive<'t>(node: &Node<'t>, op: Unary) -> Result<Outputs<'t>> {
    of_one(node, |x| x.unary(op))
}

fn is_finite(x: Val<'_>) -> Val<'_> {
    x.abs().less(f64::INFINITY)
}

fn check_numerics<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x] = node.inputs()?;
    let label: Text = node.attr("message")?;
    let message = vec![format!("{}: the tensor holds NaN or infinity", String::from_utf8_lossy(&label))];
    is_finite(x).check_or(thalweg_ir::Failure { code: thalweg_tensor::Code::InvalidArgument, message }, &[]);
    Ok([x].into())
}

fn population_count(x: Val<'_>) -> Val<'_> {
    let unsigned = match x.dtype() {
        DType::I8 => DType::U8,
        DType::I16 => DType::U16,
        other => other,
    };
    x.cast(unsigned).unary(Unary::PopCount).cast(DType::U8)
}

/// As C's `round`, where [`Val::round`] takes ties to the even integer.
pub(crate) fn round_half_away(x: Val<'_>) -> Val<'_> {
    (x - x.floor()).equal(0.5).select(x + x.sign() * 0.5, x.round())
}
