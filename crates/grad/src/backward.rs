//! The sweep from results to sources.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::draft::{Draft, NodeIndex, Value};
use crate::prelude::*;
use crate::rules;

/// A resource stands for its variable, and a variant for the tensors inside it.
pub fn carries_gradient(dtype: DType) -> bool {
    dtype.is_float() || dtype.is_complex() || matches!(dtype, DType::Resource | DType::Variant)
}

/// What depends differentiably on some sources.
pub(crate) struct Activity {
    sources: FxHashSet<Value>,
    nodes: FxHashSet<NodeIndex>,
}

impl Activity {
    /// It follows consumers and not an order, as a TensorFlow 1 loop is a cycle.
    pub(crate) fn among(draft: &Draft, nodes: &[NodeIndex], sources: impl IntoIterator<Item = Value>) -> Activity {
        let sources: FxHashSet<_> = sources.into_iter().collect();
        let (mut consumers, mut pending) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for &node in nodes {
            for input in draft.entry(node).inputs.iter().filter(|input| carries_gradient(input.dtype)) {
                consumers.entry(input.node).or_default().push(node);
                pending.extend(sources.contains(input).then_some(node));
            }
        }
        let mut active = FxHashSet::default();
        while let Some(node) = pending.pop() {
            active.insert(node);
            pending.extend(consumers.remove(&node).unwrap_or_default());
        }
        Activity { sources, nodes: active }
    }

    pub(crate) fn has_node(&self, node: NodeIndex) -> bool {
        self.nodes.contains(&node)
    }

    pub(crate) fn has(&self, value: Value) -> bool {
        carries_gradient(value.dtype) && (self.nodes.contains(&value.node) || self.sources.contains(&value))
    }
}

pub(crate) type Seeds<'g> = Vec<(Sym<'g>, Gradient<Sym<'g>>)>;

/// The gradient by each source, given those by some tensors.
pub(crate) fn propagate<'g>(seeds: Seeds<'g>, sources: &[Sym<'g>]) -> Result<Gradients<'g>> {
    propagate_since(0, seeds, sources)
}

/// As [`propagate`], where nothing that came before the node `horizon` matters.
pub(crate) fn propagate_since<'g>(horizon: NodeIndex, seeds: Seeds<'g>, sources: &[Sym<'g>]) -> Result<Gradients<'g>> {
    let Some(draft) = sources.first().map(|source| source.draft) else { return Ok(Vec::new()) };
    let order = draft.ancestors(seeds.iter().map(|(target, _)| target.value), |value| value.node >= horizon);
    let activity = Activity::among(draft, &order, sources.iter().map(|source| source.value));
    let mut terms = Terms::default();
    seeds.into_iter().for_each(|(target, seed)| terms.add(target, seed));

    for &index in order.iter().rev().filter(|node| activity.nodes.contains(node)) {
        let (operation, inputs) = (draft.entry(index).operation.clone(), draft.inputs(index));
        draft.labelled(index, || {
            let outputs = draft.outputs(index)?;
            let received: Vec<_> = outputs.iter().map(|&output| terms.sum(output)).collect();
            if received.iter().all(Option::is_none) {
                return Ok(());
            }
            let needed = inputs.iter().map(|input| activity.has(input.value)).collect();
            let site = Site { draft, index, operation, inputs, outputs, received, needed };
            let gradients = rules::apply(&site);
            let gradients = draft.status().and(gradients).map_err(|error| site.blame(error))?;
            for ((&input, &is_needed), gradient) in site.inputs.iter().zip(&site.needed).zip(gradients) {
                gradient.filter(|_| is_needed).into_iter().for_each(|gradient| terms.add(input, gradient));
            }
            Result::<_>::Ok(())
        })?;
    }
    Ok(sources.iter().map(|&source| terms.sum(source)).collect())
}

/// The contributions to each tensor's gradient so far.
#[derive(Default)]
struct Terms<'g>(FxHashMap<Value, Vec<Gradient<Sym<'g>>>>);

impl<'g> Terms<'g> {
    fn add(&mut self, tensor: Sym<'g>, term: Gradient<Sym<'g>>) {
        self.0.entry(tensor.value).or_default().push(term);
    }

    fn sum(&mut self, tensor: Sym<'g>) -> Option<Gradient<Sym<'g>>> {
        let terms = self.0.get_mut(&tensor.value)?;
        *terms = vec![Gradient::sum(terms)?];
        Some(terms[0])
    }
}
