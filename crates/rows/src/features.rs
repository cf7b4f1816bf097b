//! The features that a model looks for in a `tf.Example`, read off the ops that parse it.

use thalweg_formats::PartialShape;
use thalweg_graph::{Edge, FlatGraph, FlatNode, Graph, Operation, Request, Role, flatten};
use thalweg_tensor::{DType, Result, Tensor, Text, error};

use crate::Field;

const PARSERS: &[&str] = &["ParseExample", "ParseExampleV2", "ParseSingleExample"];
const RESHAPES: &[&str] = &["Reshape", "ExpandDims", "Squeeze", "EnsureShape"];

/// The features of the request's first feed. There are none if the graph does not parse it.
pub fn features_of(graph: &Graph, request: &Request) -> Result<Vec<Field>> {
    let graph = flatten(graph, request)?;
    let (mut is_input, mut fields) = (vec![false; graph.nodes.len()], Vec::<Field>::new());
    for (id, node) in graph.nodes.iter().enumerate() {
        let reads_input = node.inputs.first().is_some_and(|edge| is_input[edge.node]);
        match &node.role {
            Role::Feed { position, .. } => is_input[id] = *position == 0,
            Role::Forward => is_input[id] = reads_input,
            Role::Op(operation) if reads_input && PARSERS.contains(&operation.op()) => {
                fields.extend(Parser { graph: &graph, node, operation }.fields().map_err(|e| operation.blame(e))?);
            }
            Role::Op(operation) => is_input[id] = reads_input && RESHAPES.contains(&operation.op()),
        }
    }
    fields.sort_by(|a, b| (&a.key, a.is_optional).cmp(&(&b.key, b.is_optional)));
    fields.dedup_by(|a, b| a.key == b.key);
    Ok(fields)
}

struct Parser<'a> {
    graph: &'a FlatGraph,
    node: &'a FlatNode,
    operation: &'a Operation,
}

impl Parser<'_> {
    fn fields(&self) -> Result<Vec<Field>> {
        let any_length = PartialShape(Some(vec![None]));
        let mut fields = Vec::new();
        for (keys, dtypes) in [("sparse_keys", "sparse_types"), ("ragged_keys", "ragged_value_types")] {
            let Some(dtypes) = self.operation.optional_attr::<Vec<DType>>(dtypes)? else { continue };
            let field = |(key, dtype)| Field { key, dtype, shape: any_length.clone(), is_optional: true };
            fields.extend(self.keys(keys)?.into_iter().zip(dtypes).map(field));
        }
        let (dtypes, shapes): (Vec<DType>, Vec<PartialShape>) =
            (self.operation.attr("Tdense")?, self.operation.attr("dense_shapes")?);
        let dense = self.keys("dense_keys")?.into_iter().zip(dtypes).zip(shapes).zip(self.inputs("dense_defaults")?);
        for (((key, dtype), shape), &default) in dense {
            let is_required =
                shape.complete().is_some() && self.constant(default).is_some_and(|value| value.is_empty());
            fields.push(Field { key, dtype, shape, is_optional: !is_required });
        }
        Ok(fields)
    }

    /// The three ops take their keys as an attribute, as a list of scalars and as a vector.
    fn keys(&self, name: &str) -> Result<Vec<String>> {
        if let Some(keys) = self.operation.optional_attr::<Vec<&str>>(name)? {
            return Ok(keys.into_iter().map(str::to_owned).collect());
        }
        let mut keys = Vec::new();
        for &edge in self.inputs(name)? {
            let tensor = self.constant(edge).ok_or_else(|| error!("the names of its features are not constant"))?;
            keys.extend(tensor.values::<Text>()?.iter().map(|key| String::from_utf8_lossy(key).into_owned()));
        }
        Ok(keys)
    }

    fn inputs(&self, name: &str) -> Result<&[Edge]> {
        Ok(&self.node.inputs[self.operation.input_range(name)?])
    }

    fn constant(&self, edge: Edge) -> Option<Tensor> {
        let source = &self.graph.nodes[self.graph.source(edge).node];
        source.operation().filter(|_| source.is("Const"))?.attr("value").ok()
    }
}
