//! Shrinking a TFLite model of floats, and measuring what that costs.
//!
//! Both models run through Thalweg's own reader, whose integers are LiteRT's. So the errors are those of the file.

mod calibrate;
mod integer;
mod report;
mod runner;
mod weights;

use std::sync::Arc;

pub use report::{Layer, Report};
use rustc_hash::FxHashMap;
use thalweg_formats::tflite::{Model, Operator, Subgraph};
use thalweg_ir::Machine;
use thalweg_runtime::Session;
use thalweg_tensor::{Result, Tensor};

use crate::tflite::without_unused;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Float16,
    /// Weights are `int8`, and what they multiply is quantized in each call.
    Weights,
    /// Activations are `int8` too. The model's inputs and outputs stay floats.
    Int8,
}

/// A tensor for each input of the model.
pub type Sample = Vec<Tensor>;

pub struct Recipe<'a> {
    pub scheme: Scheme,
    /// Whether the nodes with this name stay as they are.
    pub keeps_float: &'a dyn Fn(&str) -> bool,
    /// Only `Int8` needs any.
    pub calibration: &'a [Sample],
    pub tests: &'a [Sample],
}

impl Recipe<'_> {
    fn keeps(&self, subgraph: &Subgraph, operator: &Operator) -> bool {
        operator.outputs.iter().flat_map(|&tensor| node_names(&subgraph.tensors[tensor].name)).any(self.keeps_float)
    }
}

/// A tensor is named after each node that went into its operator.
pub fn node_names(tensor: &str) -> impl Iterator<Item = &str> {
    tensor.split(';')
}

pub fn quantize(session: &Session, float: &Model, recipe: &Recipe<'_>) -> Result<(Model, Report)> {
    let (machine, mut model) = (Arc::new(Machine::new(session.threads())), float.clone());
    // Each tensor of the first subgraph keeps its number, and may get a twin that holds its levels.
    let mut twins = FxHashMap::default();
    if recipe.scheme == Scheme::Int8 {
        let statistics = calibrate::observe(session, &machine, float, recipe.calibration)?;
        (model.subgraphs[0], twins) = integer::rewrite(&machine, &float.subgraphs[0], &statistics, recipe)?;
    }
    for subgraph in &mut model.subgraphs {
        weights::shrink(&machine, subgraph, recipe)?;
    }
    let report = report::measure(session, &machine, [float, &model], &twins, recipe.tests)?;

    model.subgraphs = model.subgraphs.into_iter().map(without_unused).collect();
    let (main, signature) = (&model.subgraphs[0], &mut model.signatures[0]);
    let entries = signature.inputs.iter_mut().zip(&main.inputs).chain(signature.outputs.iter_mut().zip(&main.outputs));
    entries.for_each(|(entry, &tensor)| entry.1 = tensor);
    Ok((model, report))
}
