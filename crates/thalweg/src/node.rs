use std::collections::BTreeMap;

use thalweg_explain::{Query, attrs_of};
use thalweg_graph::Graph;

use crate::{Result, guarded};

/// A node that [`Description::find`](crate::Description::find) or [`Model::find`](crate::Model::find) has found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Within its function, if it is in one.
    pub name: String,
    /// An op, or the name of a function.
    pub op: String,
    /// The function that it is in, if any.
    pub function: Option<String>,
    /// As the graph spells them: a control input starts with `^`.
    pub inputs: Vec<String>,
    /// As text, such as `SAME`, `float32` or `[1, 2, 2, 1]`. Those that the node leaves out have their defaults.
    pub attrs: BTreeMap<String, String>,
}

pub(crate) fn find(graph: &Graph, conditions: &str) -> Result<Vec<Node>> {
    guarded(|| {
        let found = conditions.parse::<Query>()?.find(graph).into_iter().map(|(function, node)| Node {
            name: node.name.clone(),
            op: node.op.clone(),
            function: function.map(String::from),
            inputs: node.input.clone(),
            attrs: attrs_of(node).into_iter().map(|(name, text)| (name.into(), text)).collect(),
        });
        Ok(found.collect())
    })
}
