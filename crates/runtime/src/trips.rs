//! How often a While will run, if all that its condition does is compare counters with limits.

use thalweg_graph::{Edge, FlatGraph, FlatNode, FunctionRef, Library, flatten_function};
use thalweg_tensor::{DType, Tensor};

/// Each argument that the body raises by one, with what it must stay below.
pub(crate) struct Trips(Vec<(usize, Limit)>);

enum Limit {
    Fixed(i64),
    /// An argument that the body leaves as it is.
    Argument(usize),
}

impl Trips {
    pub(crate) fn new(library: &Library, condition: &FunctionRef, body: &FunctionRef) -> Option<Trips> {
        let (condition, body) = (flatten_function(library, condition).ok()?, flatten_function(library, body).ok()?);
        let only_compares = |node: &FlatNode| {
            node.operation().is_none_or(|operation| matches!(operation.op(), "Const" | "Less" | "LogicalAnd"))
        };
        let (mut tests, mut bounds) = (condition.fetches.clone(), Vec::new());
        // Counting the visits keeps shared tests from being followed along every path.
        for _ in 0..2 * condition.nodes.len() {
            let Some(test) = tests.pop() else {
                return condition.nodes.iter().all(only_compares).then_some(Trips(bounds));
            };
            let test = &condition.nodes[condition.source(test).node];
            if test.is("LogicalAnd") {
                tests.extend(&test.inputs);
                continue;
            }
            let &[counter, limit] = Some(test).filter(|test| test.is("Less"))?.inputs.as_array()?;
            let argument = condition.feed_position(limit).filter(|&position| body.returns_unchanged(position));
            let limit = argument.map(Limit::Argument).or_else(|| constant(&condition, limit).map(Limit::Fixed))?;
            bounds.push((condition.feed_position(counter).filter(|&position| counts(&body, position))?, limit));
        }
        None
    }

    /// For how many iterations from these arguments on the condition is sure to hold.
    pub(crate) fn left(&self, args: &[Tensor]) -> Option<i64> {
        let left = |(counter, limit): &(usize, Limit)| match *limit {
            Limit::Fixed(limit) => limit.checked_sub(integer(&args[*counter])?),
            Limit::Argument(limit) => integer(&args[limit])?.checked_sub(integer(&args[*counter])?),
        };
        self.0.iter().map(left).min()?
    }
}

/// Whether the body raises an argument by one.
pub(crate) fn counts(body: &FlatGraph, position: usize) -> bool {
    body.fetches.get(position).map(|&next| &body.nodes[body.source(next).node]).is_some_and(|sum| {
        (sum.is("AddV2") || sum.is("Add"))
            && body.feed_position(sum.inputs[0]) == Some(position)
            && constant(body, sum.inputs[1]) == Some(1)
    })
}

pub(crate) fn constant(graph: &FlatGraph, edge: Edge) -> Option<i64> {
    let node = Some(&graph.nodes[graph.source(edge).node]).filter(|node| node.is("Const"))?;
    integer(&node.operation()?.attr("value").ok()?)
}

pub(crate) fn integer(tensor: &Tensor) -> Option<i64> {
    (tensor.rank() == 0 && matches!(tensor.dtype(), DType::I32 | DType::I64)).then(|| tensor.int().ok())?
}
