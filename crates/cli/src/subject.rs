//! The run that `explain` and `view` are about.

use clap::Args;
use thalweg::{Description, Model, Result, TensorSpec};
use thalweg_explain::Trial;
use thalweg_graph::{Graph, Request};

use crate::Selection;
use crate::binding::{Binding, Wiring};
use crate::noise::Noise;

#[derive(Args)]
pub(crate) struct Subject {
    #[command(flatten)]
    pub(crate) selection: Selection,
    #[command(flatten)]
    pub(crate) wiring: Wiring,
    #[command(flatten)]
    noise: Noise,
}

impl Subject {
    pub(crate) fn has_inputs(&self) -> bool {
        !self.wiring.inputs.is_empty() || !self.noise.shapes.is_empty()
    }

    /// Runs the model on the inputs given, and on noise for the rest.
    pub(crate) fn try_out(&self, model: &Model, pass: Option<&str>, is_timed: bool) -> Result<(Request, Trial)> {
        let (mut binding, session) = (Binding::new(model, &self.selection, &self.wiring)?, model.session().internals());
        self.noise.feed(&mut binding)?;
        let (feeds, fetches) =
            (binding.feeds.iter().map(|(spec, _)| spec), binding.fetches.iter().map(|(_, spec)| spec));
        let request = request(&session.graph().read(), feeds, fetches.map(TensorSpec::tensor_name))?;
        Ok((request, Trial::of(session, pass, is_timed, || binding.run().map(drop))))
    }
}

/// For a model that has not been loaded, whose outputs may also be nodes that give nothing.
pub(crate) fn request_for(model: &Description, Subject { selection, wiring, .. }: &Subject) -> Result<Request> {
    let signature = match model.signature(selection.signature.as_deref()) {
        Err(_) if selection.signature.is_none() && !wiring.outputs.is_empty() => None,
        found => Some(found?),
    };
    let (inputs, outputs) = signature.map_or((&[][..], &[][..]), |it| (it.inputs(), it.outputs()));
    let asked = wiring.outputs.iter().map(|name| {
        let by_key = outputs.iter().find(|output| output.key() == name);
        by_key.or_else(|| outputs.get(name.parse::<usize>().ok()?)).map_or(name.as_str(), TensorSpec::tensor_name)
    });
    let defaults = outputs.iter().filter(|_| wiring.outputs.is_empty()).map(TensorSpec::tensor_name);
    request(model.internals(), inputs.iter(), asked.chain(defaults))
}

pub(crate) fn request<'a>(
    graph: &Graph,
    inputs: impl Iterator<Item = &'a TensorSpec>,
    outputs: impl Iterator<Item = &'a str>,
) -> Result<Request> {
    let mut request = Request::default();
    for port in inputs.map(|input| graph.port(input.tensor_name())) {
        let port = port?;
        request.feeds.extend((!request.feeds.contains(&port)).then_some(port));
    }
    for port in outputs.map(|name| graph.port(name)) {
        let port = port?;
        if graph.output_type(port).is_ok() { request.fetches.push(port) } else { request.targets.push(port.node) }
    }
    Ok(request)
}
