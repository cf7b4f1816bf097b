//! A formula as calls of named functions, for a writer of source code.

use super::trace::{Node, Op, Symbol, Test, Trace};

/// One value of a formula. Those before it are named by their positions.
pub enum Term {
    Operand,
    Constant(f32),
    Call(&'static str, Vec<usize>),
}

/// The operand comes first, and the result last.
pub(crate) fn spell(formula: fn(Symbol) -> Symbol) -> Vec<Term> {
    let trace = Trace::record(1, |inputs| vec![formula(inputs[0])]);
    let term = |node: &Node| match node {
        Node::Input(_) => Term::Operand,
        &Node::Constant(bits) => Term::Constant(f32::from_bits(bits)),
        Node::Apply(op, args) => Term::Call(name(*op), args.iter().map(|arg| arg.0).collect()),
    };
    trace.nodes[..=trace.outputs[0].0].iter().map(term).collect()
}

/// As in the export's `vector.h`.
fn name(op: Op) -> &'static str {
    match op {
        Op::Add => "add",
        Op::Sub => "sub",
        Op::Mul => "mul",
        Op::Div => "div",
        Op::Max => "above",
        Op::Min => "below",
        Op::And => "and",
        Op::Xor => "xor",
        Op::Sqrt => "root",
        Op::Floor => "down",
        Op::Round => "nearest",
        Op::ToExponent => "to_exponent",
        Op::FromExponent => "of_exponent",
        Op::MulAdd => "mul_add",
        Op::Choose(Test::Equal) => "if_equal",
        Op::Choose(Test::Less) => "if_less",
        Op::Choose(Test::LessEqual) => "if_less_equal",
    }
}
