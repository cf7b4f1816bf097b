//! What a graph asks in order to choose a branch, or to go on at all.

use thalweg_ir::Failure;
use thalweg_tensor::{Code, dispatch};

use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("Assert", assert),
    Op::lowered("DeviceIndex", device_index),
    Op::host("ToBool", |call| Ok([Tensor::scalar(is_true(&call.inputs[0])?)].into())),
];

/// A scalar is true unless it is zero or an empty string. Any other tensor is true unless it is empty.
pub fn is_true(tensor: &Tensor) -> Result<bool> {
    Ok(match tensor.dtype() {
        _ if tensor.rank() > 0 => !tensor.is_empty(),
        DType::Bool => *tensor.item::<bool>()?,
        dtype => dispatch!(dtype,
            T in floats | halves | integers | complex => *tensor.item::<T>()? != T::default(),
            _ => !tensor.item::<Text>()?.is_empty()),
    })
}

/// Which of the listed devices this is. One past the end stands for none of them.
fn device_index<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let others = node.attr::<Vec<&str>>("device_names")?.into_iter().take_while(|&name| name != "CPU");
    Ok([node.builder().constant(Tensor::scalar(others.count() as i32))].into())
}

/// Data that is already known, as all text is, becomes part of the message.
fn assert<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let condition = node.all_inputs()[0];
    condition.dims::<0>()?;
    if condition.as_constant().is_some_and(|condition| condition.bytes() == [1]) {
        return Ok(Vec::new());
    }
    let limit = usize::try_from(node.attr::<i64>("summarize")?).unwrap_or(usize::MAX);
    let (mut message, mut piece, mut shown) = (Vec::new(), String::from("assertion failed:"), Vec::new());
    for &data in &node.all_inputs()[1..] {
        piece.push(' ');
        match data.as_constant() {
            Some(known) => piece += &known.summary(limit.max(1)),
            None => {
                message.push(std::mem::take(&mut piece));
                shown.push(data);
            }
        }
    }
    message.push(piece);
    condition.check_or(Failure { code: Code::InvalidArgument, message }, &shown);
    Ok(Vec::new())
}
