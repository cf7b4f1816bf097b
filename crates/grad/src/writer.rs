//! Turning a draft back into nodes and functions.

use thalweg_formats::proto::op_def::ArgDef;
use thalweg_formats::proto::{FunctionDef, NameEntry, NodeDef, OpDef};
use thalweg_graph::{FunctionRef, Operation};
use thalweg_tensor::error;

use crate::draft::{Draft, NodeIndex, Origin, Scope};
use crate::functional::Body;
use crate::prelude::*;

pub(crate) fn name_in_graph(tensor: Sym<'_>) -> String {
    let name = tensor.draft.entry(tensor.value.node).operation.name();
    if tensor.value.index == 0 { name } else { format!("{name}:{}", tensor.value.index) }
}

fn name_in_function(tensor: Sym<'_>) -> Result<String> {
    let entry = tensor.draft.entry(tensor.value.node);
    if entry.origin == Origin::Argument {
        return Ok(entry.operation.name());
    }
    output_name(&entry.operation, tensor.value.index)
}

/// As a function's other nodes spell it.
pub(crate) fn output_name(node: &Operation, index: usize) -> Result<String> {
    for arg in &node.definition().output_arg {
        let range = node.output_range(&arg.name)?;
        if range.contains(&index) {
            return Ok(format!("{}:{}:{}", node.name(), arg.name, index - range.start));
        }
    }
    Err(error!(Internal, "{:?} has no output {index}", node.name()))
}

fn node<'g>(draft: &'g Draft, index: NodeIndex, name_of: impl Fn(Sym<'g>) -> Result<String>) -> Result<NodeDef> {
    let mut node = draft.entry(index).operation.node().clone();
    node.input.retain(|input| input.starts_with('^'));
    node.input.splice(..0, draft.inputs(index).into_iter().map(name_of).collect::<Result<Vec<_>>>()?);
    Ok(node)
}

/// The added nodes that these tensors or these nodes need.
fn needed<'g>(draft: &'g Draft, tensors: impl IntoIterator<Item = Sym<'g>>, nodes: &[NodeIndex]) -> Vec<NodeIndex> {
    let roots = tensors.into_iter().chain(nodes.iter().flat_map(|&node| draft.inputs(node)));
    draft.ancestors(roots.map(|root| root.value), |value| draft.entry(value.node).origin == Origin::Added)
}

/// The graph's new nodes, and those that replace old ones.
pub(crate) fn additions<'g>(
    draft: &'g Draft,
    results: impl IntoIterator<Item = Sym<'g>>,
) -> Result<(Vec<NodeDef>, Vec<NodeDef>)> {
    draft.status()?;
    let is_replaced = |&node: &NodeIndex| {
        let entry = draft.entry(node);
        entry.origin == Origin::Replaced && entry.scope == Scope::default()
    };
    let replaced: Vec<_> = (0..draft.len()).filter(is_replaced).collect();
    let write = |nodes: &[NodeIndex]| -> Result<Vec<_>> {
        nodes.iter().map(|&index| node(draft, index, |tensor| Ok(name_in_graph(tensor)))).collect()
    };
    Ok((write(&needed(draft, results, &replaced))?, write(&replaced)?))
}

/// Adds a function to the library, under a new name that ends with its purpose.
pub(crate) fn define(body: &Body<'_>, purpose: &str) -> Result<FunctionRef> {
    let draft = body.draft;
    draft.status()?;
    let nodes = [body.nodes.clone(), needed(draft, body.results.iter().copied(), &body.nodes)].concat();
    let mut name =
        format!("{}_{purpose}_{}", body.name, draft.library.functions().len() + draft.functions.borrow().len());
    while draft.library.get(&name).is_some() {
        name.push('_');
    }
    let arg = |name, tensor: &Sym<'_>| ArgDef { name, r#type: tensor.dtype().code().into(), ..ArgDef::default() };
    let result_name = |position: usize| format!("{}_{position}", draft.fresh_name("result"));
    let result = |(position, &tensor): (usize, &Sym<'_>)| {
        Ok(NameEntry { key: result_name(position), value: name_in_function(tensor)?, ..NameEntry::default() })
    };
    let signature = OpDef {
        name: name.clone(),
        input_arg: body.arguments.iter().map(|tensor| arg(name_in_graph(*tensor), tensor)).collect(),
        output_arg: body.results.iter().enumerate().map(|(at, tensor)| arg(result_name(at), tensor)).collect(),
        control_output: body.effects.iter().map(|effect| effect.key.clone()).collect(),
        is_stateful: nodes.iter().any(|&node| draft.entry(node).operation.definition().is_stateful),
        ..OpDef::default()
    };
    let function = FunctionDef {
        signature: Some(signature).into(),
        node_def: nodes.iter().map(|&index| node(draft, index, name_in_function)).collect::<Result<_>>()?,
        ret: body.results.iter().enumerate().map(result).collect::<Result<_>>()?,
        control_ret: body.effects.clone(),
        ..FunctionDef::default()
    };
    draft.functions.borrow_mut().push(function);
    Ok(FunctionRef { name, ..FunctionRef::default() })
}
