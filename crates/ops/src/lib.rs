//! TensorFlow's ops, in one folder for each family. Each file has its own table, and there is no list of all ops.
//!
//! An op is *lowered* if it can be: written once as a composition of primitives, which is then evaluated, fused and
//! exported. A *host* op is a function on tensors, for state, strings, and results whose shape depends on data.
//!
//! By the time that either runs, the number and dtypes of its inputs agree with its definition, and its attributes are
//! among their listed choices. Ranks, sizes and values are for the op to check. Its caller names the node in an error.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod array;
mod audio;
mod call;
pub mod custom;
mod image;
mod linalg;
mod list;
mod math;
mod nn;
mod node;
mod parse;
mod quantized;
mod ragged;
mod random;
mod signal;
mod sparse;
mod state;
mod string;
mod table;
pub mod tflite;
mod training;

use std::sync::LazyLock;

pub use array::truth::is_true;
pub use call::{Cache, Call, Resources};
pub use list::rows::{items_as_rows, rows_as_items};
pub use list::{item_of, set_item_of};
pub use node::{Node, Outputs};
use rustc_hash::FxHashMap;
pub use state::{Variable, listen};
use thalweg_tensor::{Result, Tensor};
pub use training::optimiser_step;

const FAMILIES: &[(&str, &[&[Op]])] = &[
    ("array", array::TABLES),
    ("audio", audio::TABLES),
    ("image", image::TABLES),
    ("linalg", linalg::TABLES),
    ("list", list::TABLES),
    ("math", math::TABLES),
    ("nn", nn::TABLES),
    ("parse", parse::TABLES),
    ("quantized", quantized::TABLES),
    ("ragged", ragged::TABLES),
    ("random", random::TABLES),
    ("signal", signal::TABLES),
    ("sparse", sparse::TABLES),
    ("state", state::TABLES),
    ("string", string::TABLES),
    ("table", table::TABLES),
    ("training", training::TABLES),
];

pub type Lowering = for<'t> fn(&Node<'t>) -> Result<Outputs<'t>>;
pub type HostFn = fn(&mut Call<'_>) -> Result<Vec<Tensor>>;

#[derive(Clone, Copy)]
pub enum Body {
    Lowered(Lowering),
    Host(HostFn),
}

pub struct Op {
    pub name: &'static str,
    pub body: Body,
}

impl Op {
    const fn lowered(name: &'static str, lower: Lowering) -> Op {
        Op { name, body: Body::Lowered(lower) }
    }

    const fn host(name: &'static str, run: HostFn) -> Op {
        Op { name, body: Body::Host(run) }
    }
}

pub fn all() -> impl Iterator<Item = &'static Op> {
    by_family().map(|(_, op)| op)
}

/// Each op, after the name of its folder.
pub fn by_family() -> impl Iterator<Item = (&'static str, &'static Op)> {
    FAMILIES.iter().flat_map(|&(family, tables)| tables.iter().copied().flatten().map(move |op| (family, op)))
}

pub fn find(name: &str) -> Option<Body> {
    static BY_NAME: LazyLock<FxHashMap<&str, Body>> =
        LazyLock::new(|| all().chain(tflite::all()).map(|op| (op.name, op.body)).collect());
    BY_NAME.get(name).copied().or_else(|| custom::find(name))
}

/// What nearly every op needs.
mod prelude {
    pub(crate) use thalweg_ir::{Binary, Dim, Dims, Reduction, Unary, Val};
    pub(crate) use thalweg_tensor::{DType, Result, Tensor, Text, allowance, bail, error, require};

    pub(crate) use crate::{Call, Node, Op, Outputs};
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_op_is_tensorflows_and_is_listed_once() {
        let mut seen = std::collections::HashSet::new();
        for op in super::all() {
            assert!(thalweg_graph::op_definition(op.name).is_some(), "{} has no definition", op.name);
            assert!(seen.insert(op.name), "{} is listed twice", op.name);
        }
    }
}
