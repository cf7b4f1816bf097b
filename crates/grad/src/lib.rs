//! Reverse-mode differentiation that maps a TensorFlow graph to more of the same graph.
//!
//! Gradients belong to ops and not to primitives: at zero, `Relu` gives 0 and `Maximum(x, 0)` gives 1. Each rule gives
//! what Python's `tf.gradients` does. No rule knows a shape or even a rank. It adds `Shape` nodes and arithmetic on
//! them, which compilation folds away, so the result can be saved before any input is seen.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod argument;
mod backward;
mod custom;
mod draft;
mod functional;
mod gradient;
mod old_loops;
mod reader;
mod rules;
mod site;
mod sym;
mod writer;

use thalweg_graph::{Graph, Operation, Port};
use thalweg_tensor::{Result, bail, require};

pub use crate::backward::carries_gradient;
pub use crate::custom::{CustomGradient, bind_saved_gradients};
use crate::draft::Draft;
pub use crate::functional::symbolic_gradient;
pub use crate::gradient::Gradient;
use crate::sym::Sym;

/// What to differentiate: the sum over `of` of each tensor times its seed.
pub struct Question<'a> {
    pub of: &'a [Port],
    /// One for each of `of`. Without them, the seeds are ones.
    pub seeds: Option<&'a [Port]>,
    pub by: &'a [Port],
    /// New nodes are named `prefix/...`, and the graph must have no such names yet.
    pub prefix: &'a str,
    /// Whether the gradient of a gather may be given as [`Gradient::Rows`].
    pub keeps_sparse: bool,
}

/// Adds the gradient by each of `by` to the graph. It is `None` if every path is through integers or an op such as
/// `StopGradient`. No path at all is an error, as is an op on the way that has no rule. The graph then stays as it was.
///
/// Calls, branches and loops on the way gain outputs for the intermediate values that their gradients need, and loops
/// gain inputs too. The inputs and outputs that they had come first, and mean what they did. A loop of
/// TensorFlow 1 becomes a `While` beside it, and each of its `Exit` nodes an identity of what that gives.
pub fn differentiate(graph: &mut Graph, question: &Question<'_>) -> Result<Vec<Option<Gradient<Port>>>> {
    let Some(mut restructured) = old_loops::as_whiles(graph, question)? else { return add_gradients(graph, question) };
    add_gradients(&mut restructured, question).inspect(|_| *graph = restructured)
}

fn add_gradients(graph: &mut Graph, question: &Question<'_>) -> Result<Vec<Option<Gradient<Port>>>> {
    let Question { of, seeds, by, prefix, keeps_sparse } = *question;
    let seed_count = seeds.map_or(of.len(), <[_]>::len);
    require!(seed_count == of.len(), "there are {seed_count} seeds for {} tensors", of.len());
    let draft = Draft::new(graph.library().clone(), prefix);
    let mut reader = reader::GraphReader::new(&draft, graph);
    let targets = reader.read(of)?;
    if let Some(&stranger) = by.iter().find(|port| !reader.has_read(port.node)) {
        bail!("the tensors to differentiate do not depend on {:?}", graph.name_of(stranger));
    }
    let sources = reader.read(by)?;
    let seeds = match seeds {
        Some(seeds) => reader.read(seeds)?,
        None => targets.iter().map(|target| target.filled(1.0)).collect(),
    };
    for (target, seed) in targets.iter().zip(&seeds) {
        require!(seed.dtype() == target.dtype(), "a tensor of {} has a seed of {}", target.dtype(), seed.dtype());
    }

    let seeded = targets.into_iter().zip(seeds.into_iter().map(Gradient::Dense)).collect();
    let mut found = backward::propagate(seeded, &sources)?;
    if !keeps_sparse {
        found = found.into_iter().map(|gradient| Some(gradient?.dense().into())).collect();
    }
    // Each answer is a new node, so that its name has the prefix even where it is only a seed.
    let found: Vec<_> = found.into_iter().map(|gradient| Some(gradient?.map(Sym::identity))).collect();
    let (nodes, replacements) = writer::additions(&draft, found.iter().flatten().flat_map(|found| found.parts()))?;
    graph.atomically(|graph| {
        draft.functions.take().into_iter().try_for_each(|function| graph.library_mut().add(function))?;
        nodes.into_iter().try_for_each(|node| graph.push(&Operation::detached(node, graph.library())?).map(drop))
    })?;
    for node in replacements {
        let id = graph.find(&node.name)?;
        *graph.node_mut(id) = node;
    }
    let port = |tensor: Sym<'_>| graph.port(&writer::name_in_graph(tensor)).expect("it was just added");
    Ok(found.into_iter().map(|gradient| Some(gradient?.map(port))).collect())
}

/// The ops that have a rule, in no order.
pub fn differentiable_ops() -> impl Iterator<Item = &'static str> {
    rules::all().map(|rule| rule.op)
}

/// What nearly every rule needs.
mod prelude {
    pub(crate) use thalweg_tensor::{DType, Result, bail, require};

    pub(crate) use crate::argument::{Argument, dtypes, list, op, ops};
    pub(crate) use crate::gradient::Gradient;
    pub(crate) use crate::rules::Rule;
    pub(crate) use crate::site::{Gradients, Site, by};
    pub(crate) use crate::sym::{Sym, join, pack};
}
