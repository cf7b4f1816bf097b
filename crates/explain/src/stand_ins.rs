//! A graph in which each op that nobody has defined is replaced, so that the rest can be analysed.
//!
//! The stand-in is a `PyFunc`, which takes and gives any types and which no compiler can see into.

use rustc_hash::FxHashMap;
use thalweg_formats::proto::{FunctionDef, NodeDef};
use thalweg_graph::{Graph, Library, NodeId, Operation, attr, op_definition};
use thalweg_tensor::{DType, Result};

use crate::bodies::{Body, bodies, source_of};

/// Every node keeps its place.
pub(crate) fn with_stand_ins(graph: &Graph) -> Result<Graph> {
    let (mut copy, library) = (graph.clone(), graph.library());
    for body in bodies(graph) {
        if body.nodes.iter().all(|node| is_defined(node, library)) {
            continue;
        }
        let mut definition = body.function.map_or_else(FunctionDef::default, |function| function.definition());
        definition.node_def = body.nodes.iter().copied().cloned().collect();
        replace(&body, &mut definition, library);
        if body.function.is_some() {
            copy.library_mut().replace(definition)?;
        } else {
            (0..).zip(definition.node_def).for_each(|(id, node)| *copy.node_mut(NodeId(id)) = node);
        }
    }
    Ok(copy)
}

fn is_defined(node: &NodeDef, library: &Library) -> bool {
    op_definition(&node.op).is_some() || library.get(&node.op).is_some()
}

fn replace(body: &Body<'_>, definition: &mut FunctionDef, library: &Library) {
    let operation = |node: &NodeDef| Operation::detached(node.clone(), library).ok();
    let operations: FxHashMap<_, _> = body.nodes.iter().map(|node| (node.name.as_str(), operation(node))).collect();
    // For each unknown node: how its readers spell each of its outputs, and the type that one of them expects.
    let mut outputs = FxHashMap::<String, Vec<(String, Option<DType>)>>::default();
    let mut respell = |input: &mut String, expected: Option<DType>| {
        let (source, output) = source_of(input);
        if !input.starts_with('^') && matches!(operations.get(source), Some(None)) {
            let (known, output) = (outputs.entry(source.into()).or_default(), if output == "0" { "" } else { output });
            let port = known.iter().position(|(spelling, _)| spelling == output).unwrap_or(known.len());
            known.extend((port == known.len()).then(|| (output.into(), None)));
            known[port].1 = known[port].1.or(expected);
            *input = format!("{source}:{}{port}", if body.function.is_some() { "output:" } else { "" });
        }
    };
    for node in &mut definition.node_def {
        let expected =
            operations[node.name.as_str()].as_ref().and_then(|it| it.input_dtypes().ok()).unwrap_or_default();
        node.input.iter_mut().enumerate().for_each(|(at, input)| respell(input, expected.get(at).copied()));
    }
    for result in &mut definition.ret {
        let declared = definition.signature.output_arg.iter().find(|arg| arg.name == result.key);
        respell(&mut result.value, declared.and_then(|arg| thalweg_formats::dtype_of(arg.r#type).ok()));
    }

    let results_of = |name: &str| -> Vec<_> {
        outputs.get(name).into_iter().flatten().map(|(_, dtype)| dtype.unwrap_or(DType::F32)).collect()
    };
    let dtype_of = |input: &str| {
        let (source, rest) = source_of(input);
        let (output, index) = if body.function.is_some() { source_of(rest) } else { ("", rest) };
        let index = index.parse().unwrap_or(0);
        match operations.get(source) {
            Some(Some(known)) => {
                Some(known.output_type(known.output_range(output).map_or(0, |it| it.start) + index).ok()?.0)
            }
            Some(None) => results_of(source).get(index).copied(),
            None => {
                let arg = body.function?.signature.input_arg.iter().find(|arg| arg.name == source)?;
                thalweg_formats::dtype_of(arg.r#type).ok()
            }
        }
    };
    for node in definition.node_def.iter_mut().filter(|node| !is_defined(node, library)) {
        let inputs = node.input.iter().filter(|input| !input.starts_with('^'));
        let inputs: Vec<_> = inputs.map(|input| dtype_of(input).unwrap_or(DType::F32)).collect();
        node.attr = vec![attr::entry("Tin", inputs), attr::entry("Tout", results_of(&node.name))];
        node.op = "PyFunc".into();
    }
}
