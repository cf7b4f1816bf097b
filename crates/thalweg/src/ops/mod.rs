//! TensorFlow's ops, on [`Value`]s.
//!
//! Each op is a function of its inputs and then of its attributes that have no default, under its name in small letters.
//! An op that has other attributes is also a builder, under its own name. TensorFlow's `tf.raw_ops` documents what they do.
//!
//! ```
//! use thalweg::{Tensor, ops};
//!
//! let row = Tensor::new(&[1, 2], [3.0f32, -4.0])?;
//! let square = ops::MatMul::new().transpose_b(true).call(&row, ops::relu(&row));
//! assert_eq!(ops::reshape(square, [-1]).tensor()?.values::<f32>()?, [9.0]);
//! # Ok::<(), thalweg::Error>(())
//! ```
//!
//! An op gives a [`Value`] or an array of them, and these hold its error if it fails. One that has no outputs, or whose
//! attributes say how many, gives a `Result`.

#![allow(clippy::too_many_arguments, clippy::self_named_constructors)]

mod op;

pub use op::{Attr, Op};

use crate::{DType, Operand, Result, Value};

/// What an op's function gives.
trait Outputs {
    fn of(outcome: Result<Vec<Value>>) -> Self;
}

impl Outputs for Value {
    fn of(outcome: Result<Vec<Value>>) -> Value {
        let [value] = Outputs::of(outcome);
        value
    }
}

impl<const N: usize> Outputs for [Value; N] {
    fn of(outcome: Result<Vec<Value>>) -> [Value; N] {
        std::array::from_fn(|at| {
            Value::or_failed(outcome.as_ref().map(|values| values[at].clone()).map_err(Clone::clone))
        })
    }
}

impl Outputs for Result<Vec<Value>> {
    fn of(outcome: Result<Vec<Value>>) -> Self {
        outcome
    }
}

impl Outputs for Result<()> {
    fn of(outcome: Result<Vec<Value>>) -> Self {
        outcome.map(drop)
    }
}

/// The type of a parameter, from the method of [`Op`] that takes it.
macro_rules! parameter {
    (input) => { impl Into<Operand> };
    (inputs) => { impl IntoIterator<Item: Into<Operand>> };
}

/// `function Op(inputs; attributes) -> outputs { attributes that have defaults }`. An attribute's own name follows `as`.
macro_rules! op {
    ($function:ident $op:ident($($input:ident: $kind:ident),*; $($attr:ident as $key:literal: $type:ty),*) -> $outputs:ty {}) => {
        #[doc = concat!("The op `", stringify!($op), "`.")]
        pub fn $function($($input: parameter!($kind),)* $($attr: $type),*) -> $outputs {
            Outputs::of(Op::new(stringify!($op))$(.$kind($input))*$(.attr($key, $attr))*.call())
        }
    };
    ($function:ident $op:ident($($input:ident: $kind:ident),*; $($attr:ident as $key:literal: $type:ty),*) -> $outputs:ty {
        $($option:ident as $option_key:literal: $option_type:ty),+
    }) => {
        #[doc = concat!("The op `", stringify!($op), "`, with the defaults that [`", stringify!($op), "`] can change.")]
        pub fn $function($($input: parameter!($kind),)* $($attr: $type),*) -> $outputs {
            $op::new().call($($input,)* $($attr),*)
        }

        #[doc = concat!("Builds [`", stringify!($function), "()`] with attributes other than its defaults.")]
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $op(Op);

        #[allow(clippy::new_without_default, clippy::wrong_self_convention)]
        impl $op {
            /// With every default.
            #[inline]
            pub fn new() -> $op {
                $op(Op::new(stringify!($op)))
            }

            $(
                #[doc = concat!("Sets the attribute `", $option_key, "`.")]
                #[inline]
                pub fn $option(self, value: $option_type) -> $op {
                    $op(self.0.attr($option_key, value))
                }
            )+

            /// Runs or traces the op.
            pub fn call(self, $($input: parameter!($kind),)* $($attr: $type),*) -> $outputs {
                Outputs::of(self.0$(.$kind($input))*$(.attr($key, $attr))*.call())
            }
        }
    };
}

include!("table.rs");
