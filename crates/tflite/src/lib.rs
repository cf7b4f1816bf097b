//! A TFLite model as a TensorFlow graph, so that the same compiler and executor run it.
//!
//! An operator becomes TensorFlow's own ops where those mean the same, and otherwise an op of [`thalweg_ops::tflite`].
//! A subgraph that a caller can run lies in the graph itself, and one that an operator calls is a function.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod body;
mod calls;
mod composed;
mod custom;
mod lists;
mod quantized;
mod scope;
mod signatures;
mod table;

use body::Body;
use scope::{Demands, Scope};
use thalweg_formats::proto::collection_def::NodeList;
use thalweg_formats::proto::meta_graph_def::CollectionEntry;
use thalweg_formats::proto::{CollectionDef, FunctionDefLibrary, GraphDef, MetaGraphDef, VersionDef};
use thalweg_formats::saved_model::SavedModel;
use thalweg_formats::startup::INIT_COLLECTIONS;
use thalweg_formats::tflite::{BUILTINS, Model};
use thalweg_tensor::Result;

/// Gives a model that was read from a TFLite file its graph. Any other stays as it is.
pub fn translate(model: &mut SavedModel) -> Result<()> {
    if let Some(operators) = model.operators.take() {
        model.meta_graph = meta_graph(&operators).map_err(|error| error.about(model.file.display()))?;
    }
    Ok(())
}

pub fn meta_graph(model: &Model) -> Result<MetaGraphDef> {
    thalweg_ops::tflite::define();
    let (mut body, mut demands) = (Body::default(), Demands::default());
    let signature_def = signatures::all(model, &mut body, &mut demands)?;
    let mut function = Vec::new();
    while let Some(callee) = demands.next_function() {
        function.push(calls::function(model, callee, &mut demands)?);
    }
    let node_list = NodeList { value: vec![calls::initialiser(&mut body, &demands)?], ..NodeList::default() }.into();
    let value = CollectionDef { node_list, ..CollectionDef::default() }.into();
    let graph = GraphDef {
        node: body.into_nodes(),
        library: FunctionDefLibrary { function, ..FunctionDefLibrary::default() }.into(),
        versions: VersionDef { producer: thalweg_graph::PRODUCER, ..VersionDef::default() }.into(),
        ..GraphDef::default()
    };
    Ok(MetaGraphDef {
        graph_def: graph.into(),
        signature_def,
        collection_def: vec![CollectionEntry { key: INIT_COLLECTIONS[0].into(), value, ..CollectionEntry::default() }],
        ..MetaGraphDef::default()
    })
}

/// The builtin operators that run, in the order of their numbers.
pub fn operators() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().copied().filter(|name| table::find(name).is_some() || quantized::own_op(name).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `UPDATE_EXPECT=1` rewrites the list.
    #[test]
    fn the_manual_lists_every_operator() {
        const HEADING: &str = "## The operators\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tflite.md");
        let mut page = std::fs::read_to_string(path).unwrap();
        page.truncate(page.find(HEADING).unwrap() + HEADING.len());
        let listed = |mut names: Vec<&str>| {
            names.sort_unstable();
            Vec::from_iter(names.chunks(4).map(|names| format!("`{}`", names.join("`, `")))).join(",\n")
        };
        let has: Vec<_> = operators().collect();
        let is_operator = |name: &&str| !["CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"].contains(name);
        let lacks = BUILTINS.iter().copied().filter(is_operator).filter(|name| !has.contains(name)).collect();
        page += &format!("\nThese {} builtin operators run:\n\n{}\n", has.len(), listed(has));
        page += &format!("\nThese do not:\n\n{}\n", listed(lacks));
        expect_test::expect_file![path].assert_eq(&page);
    }
}
