//! Recording what vector code does, so that `exp` and its kin are written once for kernels and for machine code.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

use rustc_hash::FxHashMap;

use crate::simd::Lanewise;

/// What every target does to whole registers in at most three instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    And,
    Xor,
    Sqrt,
    Floor,
    Round,
    ToExponent,
    FromExponent,
    /// `a * b + c`.
    MulAdd,
    /// `if a ? b { c } else { d }`. Comparing again for each choice means that no mask needs a register of its own.
    Choose(Test),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Test {
    Equal,
    Less,
    LessEqual,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Input(usize),
    Constant(u32),
    Apply(Op, Vec<Symbol>),
}

/// Straight-line code for one vector of each input.
pub(crate) struct Trace {
    pub(super) nodes: Vec<Node>,
    pub(super) inputs: usize,
    pub(super) outputs: Vec<Symbol>,
}

/// A vector that the thread's current trace will compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(pub(super) usize);

thread_local! {
    /// Each node with its number. It is ambient because `splat` has no argument to carry it.
    static RECORDED: RefCell<FxHashMap<Node, Symbol>> = RefCell::default();
}

impl Trace {
    pub(crate) fn record(inputs: usize, formula: impl FnOnce(&[Symbol]) -> Vec<Symbol>) -> Trace {
        RECORDED.take();
        let outputs = formula(&(0..inputs).map(|index| record(Node::Input(index))).collect::<Vec<_>>());
        let mut nodes = Vec::from_iter(RECORDED.take());
        nodes.sort_unstable_by_key(|(_, symbol)| symbol.0);
        Trace { nodes: nodes.into_iter().map(|(node, _)| node).collect(), inputs, outputs }
    }
}

fn record(node: Node) -> Symbol {
    RECORDED.with_borrow_mut(|recorded| {
        let next = Symbol(recorded.len());
        *recorded.entry(node).or_insert(next)
    })
}

fn apply(op: Op, args: &[Symbol]) -> Symbol {
    record(Node::Apply(op, args.into()))
}

macro_rules! recorded {
    ($($method:ident($($arg:ident),*) => $op:ident),*) => {$(
        fn $method(self $(, $arg: Self)*) -> Self {
            apply(Op::$op, &[self $(, $arg)*])
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Symbol {
            type Output = Self;
            recorded!($method(other) => $trait);
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl Lanewise for Symbol {
    type Mask = (Test, Symbol, Symbol);

    recorded!(
        mul_add(factor, term) => MulAdd, max(other) => Max, min(other) => Min, and(other) => And, xor(other) => Xor,
        sqrt() => Sqrt, floor() => Floor, round() => Round, to_exponent() => ToExponent, of_exponent() => FromExponent
    );

    fn splat(value: f32) -> Self {
        record(Node::Constant(value.to_bits()))
    }

    fn less(self, other: Self) -> Self::Mask {
        (Test::Less, self, other)
    }

    fn equal(self, other: Self) -> Self::Mask {
        (Test::Equal, self, other)
    }

    fn select((test, a, b): Self::Mask, yes: Self, no: Self) -> Self {
        apply(Op::Choose(test), &[a, b, yes, no])
    }
}
