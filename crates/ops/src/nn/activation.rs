//! Activation functions, and the ops that give their derivatives and those of other elementwise functions.

use crate::math::{of_one, rounded_once};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Relu", |node| of_one(node, |x| x.maximum(0))),
    Op::lowered("Relu6", |node| of_one(node, |x| x.maximum(0).minimum(6))),
    Op::lowered("LeakyRelu", leaky_relu),
    Op::lowered("Elu", |node| of_one(node, |x| x.less(0).select(x.expm1(), x))),
    Op::lowered("Selu", |node| rounded_once(node, |x| x.less(0).select(x.expm1() * SELU_FLOOR, x * SELU_SLOPE))),
    Op::lowered("Softplus", |node| rounded_once(node, |x| x.maximum(0) + (-x.abs()).exp().log1p())),
    Op::lowered("Softsign", |node| rounded_once(node, |x| x / (x.abs() + 1))),
    // These take the incoming gradient first, then the function's argument `x` or its result `y`.
    Op::lowered("ReluGrad", |node| chain(node, relu_grad)),
    Op::lowered("Relu6Grad", |node| chain(node, |dy, x| dy * (x.greater(0) & x.less(6)).cast(x.dtype()))),
    Op::lowered("LeakyReluGrad", leaky_relu_grad),
    Op::lowered("EluGrad", |node| chain(node, |dy, y| y.less(0).select(dy * (y + 1), dy))),
    Op::lowered("SeluGrad", |node| chain(node, |dy, y| dy * y.less(0).select(y + SELU_FLOOR, SELU_SLOPE))),
    Op::lowered("SoftplusGrad", |node| chain(node, |dy, x| dy * x.sigmoid())),
    Op::lowered("SoftsignGrad", |node| chain(node, |dy, x| dy / (x.abs() + 1).square())),
    // These take the result first. The first two leave it to their caller to conjugate it.
    Op::lowered("SigmoidGrad", |node| chain(node, |y, dy| dy * y * (1.0 - y))),
    Op::lowered("TanhGrad", |node| chain(node, |y, dy| dy * (1.0 - y.square()))),
    Op::lowered("SqrtGrad", |node| chain(node, |y, dy| dy * 0.5 / y.conj())),
    Op::lowered("RsqrtGrad", |node| chain(node, |y, dy| dy * -0.5 * y.conj() * y.conj().square())),
    Op::lowered("InvGrad", |node| chain(node, |y, dy| -dy * y.conj().square())),
    Op::lowered("ReciprocalGrad", |node| chain(node, |y, dy| -dy * y.conj().square())),
];

const SELU_SLOPE: f64 = 1.050_700_987_355_480_5;
/// Selu tends to minus this.
const SELU_FLOOR: f64 = 1.758_099_340_847_376_8;

fn leaky_relu<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let alpha = f64::from(node.attr::<f32>("alpha")?);
    of_one(node, |x| x.greater(0).select(x, x * alpha))
}

fn relu_grad<'t>(dy: Val<'t>, x: Val<'t>) -> Val<'t> {
    dy.rectified_adjoint(x).unwrap_or_else(|| dy * x.greater(0).select(x.like(1), 0))
}

fn leaky_relu_grad<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let alpha = f64::from(node.attr::<f32>("alpha")?);
    chain(node, |dy, x| x.greater(0).select(dy, dy * alpha))
}

/// One step of the chain rule, whose operands do not broadcast.
fn chain<'t>(node: &Node<'t>, formula: impl Fn(Val<'t>, Val<'t>) -> Val<'t>) -> Result<Outputs<'t>> {
    let [a, b] = node.inputs()?;
    require!(a.shape() == b.shape(), "the shapes {:?} and {:?} differ", a.shape(), b.shape());
    Ok([formula(a.widened(), b.widened()).cast(a.dtype())].into())
}
