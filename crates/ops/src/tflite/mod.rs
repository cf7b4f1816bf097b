//! TFLite's operators, where none of TensorFlow's means the same: above all on quantized integers, with the roundings
//! of LiteRT's default kernels.
//!
//! An op here is named `TFL_` and then as TFLite names it. Its node has the operator's inputs, the operator's options as
//! attributes, and the attributes that [`operand`] reads. One that keeps a state gives the next one as a last output.

mod arithmetic;
mod detection;
mod fixed_point;
mod function;
mod hybrid;
mod lstm;
mod operand;
mod pool;
mod product;
mod recurrent;
mod softmax;
mod stablehlo;

use std::sync::Once;

use thalweg_graph::{OpSpec, define_op};

use crate::Op;

const TABLES: &[&[Op]] = &[
    arithmetic::OPS,
    detection::OPS,
    function::OPS,
    lstm::OPS,
    pool::OPS,
    product::OPS,
    recurrent::OPS,
    softmax::OPS,
    stablehlo::OPS,
];

pub const PREFIX: &str = "TFL_";

pub fn all() -> impl Iterator<Item = &'static Op> {
    TABLES.iter().copied().flatten()
}

/// Gives the ops their definitions, which a process that opens no TFLite file never sees.
pub fn define() {
    static ONCE: Once = Once::new();
    let texts = |texts: &[&str]| texts.iter().map(|&text| text.into()).collect();
    let spec = |op: &Op| OpSpec {
        attrs: texts(&["Tin: list(type)", "Tout: list(type)"]),
        inputs: texts(&["inputs: Tin"]),
        outputs: texts(&["outputs: Tout"]),
        ..OpSpec::new(op.name)
    };
    // A program that has taken one of these names keeps its own op.
    ONCE.call_once(|| all().for_each(|op| _ = spec(op).parse().and_then(|definition| define_op(definition, None))));
}
