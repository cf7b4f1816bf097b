use std::sync::Arc;

use thalweg_formats::tflite::{self, Model};
use thalweg_graph::{Graph, Request};
use thalweg_ir::{Builder, Machine, Val};
use thalweg_runtime::Session;
use thalweg_tensor::{Result, Tensor};

use super::Sample;

/// Runs a model's first subgraph for any of its tensors.
pub(super) struct Runner {
    session: Session,
    request: Request,
}

impl Runner {
    /// It has the limits of `like`.
    pub(super) fn new(like: &Session, model: &Model, tensors: &[usize]) -> Result<Runner> {
        let mut model = Model { subgraphs: model.subgraphs.clone(), signatures: Vec::new() };
        model.subgraphs[0].outputs = tensors.into();
        let mut stored = thalweg_tflite::meta_graph(&tflite::read(tflite::write(&model)?.into())?)?;
        let (graph, first) = (Graph::new(stored.graph_def.take().unwrap_or_default())?, &stored.signature_def[0].value);
        let [feeds, fetches] = [&first.inputs, &first.outputs]
            .map(|entries| entries.iter().map(|entry| graph.port(&entry.value.name)).collect::<Result<_>>());
        let request = Request { feeds: feeds?, fetches: fetches?, targets: Vec::new() };
        Ok(Runner { session: like.sibling(graph, Default::default())?, request })
    }

    pub(super) fn run(&self, sample: &Sample) -> Result<Vec<Tensor>> {
        self.session.run(&self.request, sample.iter().cloned())
    }
}

/// Evaluates a composition of primitives.
pub(super) fn compute<const N: usize, const M: usize>(
    machine: &Arc<Machine>,
    inputs: [&Tensor; N],
    formula: impl for<'t> FnOnce([Val<'t>; N]) -> [Val<'t>; M],
) -> Result<[Tensor; M]> {
    let builder = Builder::evaluating(machine.clone());
    let results = formula(inputs.map(|input| builder.constant(input.clone())));
    builder.status()?;
    Ok(results.map(|result| result.as_constant().expect("a builder that evaluates has only constants")))
}
