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

/// A node with no unused bytes. Optimised code for comparing enums branches on those, which valgrind reports.
type Key = (Option<Op>, [usize; 4]);

thread_local! {
    /// The nodes, and the number of each. It is ambient because `splat` has no argument to carry it.
    static RECORDED: RefCell<(Vec<Node>, FxHashMap<Key, Symbol>)> = RefCell::default();
}

impl Trace {
    pub(crate) fn record(inputs: usize, formula: impl FnOnce(&[Symbol]) -> Vec<Symbol>) -> Trace {
        RECORDED.take();
        let outputs = formula(&(0..inputs).map(|index| record(Node::Input(index))).collect::<Vec<_>>());
        Trace { nodes: RECORDED.take().0, inputs, outputs }
    }
}

fn record(node: Node) -> Symbol {
    let key = match &node {
        Node::Input(index) => (None, [0, *index, 0, 0]),
        Node::Constant(bits) => (None, [1, *bits as usize, 0, 0]),
        Node::Apply(op, args) => (Some(*op), std::array::from_fn(|at| args.get(at).map_or(0, |arg| arg.0))),
    };
    RECORDED.with_borrow_mut(|(nodes, numbers)| {
        *numbers.entry(key).or_insert_with(|| (Symbol(nodes.len()), nodes.push(node)).0)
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
