//! The nodes that write and restore a checkpoint, for a graph that lacks them.

use rustc_hash::FxHashMap;
use thalweg_formats::proto::variable_def::SaveSliceInfo;
use thalweg_formats::proto::{SaverDef, VariableDef, saver_def};
use thalweg_graph::{Draft, Graph, NodeId, PartialShape, Port, attr, unique_name};
use thalweg_tensor::{Tensor as Data, Text};

use crate::{DType, Result, Variable};

/// Gives the saver, and each variable as a collection describes it. `described` says which are parts of larger ones.
pub(super) fn add_saver(
    graph: &mut Graph,
    variables: &[&Variable],
    described: &[VariableDef],
) -> Result<(SaverDef, Vec<VariableDef>)> {
    let scope = unique_name("save", |scope| graph.nodes().any(|node| node.name.split('/').next() == Some(scope)));
    let mut nodes = Nodes { graph, scope };
    let path = Draft::new("Placeholder", "").attr("dtype", DType::String).attr("shape", PartialShape::known(&[]));
    let path = nodes.add(path)?.output(0);
    let parts = described.iter().filter_map(|it| Some((&it.variable_name, it.save_slice_info_def.as_option()?)));
    let parts: FxHashMap<_, _> = parts.map(|(name, part)| (name.trim_end_matches(":0"), part)).collect();
    let place = |variable: &&Variable| match parts.get(variable.name()) {
        Some(part) => (part.full_name.clone(), slice_of(part)),
        None => (variable.name().to_owned(), String::new()),
    };
    let (keys, slices) = variables.iter().map(place).unzip();
    let stored = [path, nodes.strings(keys)?, nodes.strings(slices)?];
    let reading = |op| stored.into_iter().fold(Draft::new(op, ""), Draft::input);
    let restored =
        nodes.add(reading("RestoreV2").attr("dtypes", Vec::from_iter(variables.iter().map(|it| it.dtype()))))?;

    let (mut values, mut restore_all, mut descriptions) = (Vec::new(), Draft::new("NoOp", ""), Vec::new());
    for (index, variable) in (0..).zip(variables) {
        let cell = nodes.graph.find(variable.name())?.output(0);
        let is_resource = nodes.graph.node(cell.node).op == "VarHandleOp";
        let (read, assign) = match is_resource {
            true => (Draft::new("ReadVariableOp", "").attr("dtype", variable.dtype()), "AssignVariableOp"),
            false => (Draft::new("Identity", ""), "Assign"),
        };
        let read = nodes.add(read.input(cell))?;
        let assign = nodes.add(Draft::new(assign, "").input(cell).input(restored.output(index)))?;
        values.push(read.output(0));
        restore_all = restore_all.after(assign);
        descriptions.push(VariableDef {
            variable_name: nodes.tensor_name(cell.node),
            initializer_name: nodes.graph.node(assign).name.clone(),
            snapshot_name: nodes.tensor_name(read),
            is_resource,
            trainable: variable.is_trainable(),
            ..VariableDef::default()
        });
    }
    let saved = nodes.add(reading("SaveV2").inputs(values))?;
    let (done, restore_all) =
        (nodes.add(Draft::new("Identity", "").input(path).after(saved))?, nodes.add(restore_all)?);
    let saver = SaverDef {
        filename_tensor_name: nodes.tensor_name(path.node),
        save_tensor_name: nodes.tensor_name(done),
        restore_op_name: nodes.graph.node(restore_all).name.clone(),
        version: saver_def::Version::V2.into(),
        ..SaverDef::default()
    };
    Ok((saver, descriptions))
}

/// `"10 20 2,3:0,20"` is three rows, from row 2, of a 10 by 20 matrix.
fn slice_of(part: &SaveSliceInfo) -> String {
    let sizes: Vec<_> = part.full_shape.iter().map(u64::to_string).collect();
    let extents: Vec<_> = part.var_offset.iter().zip(&part.var_shape).map(|(at, len)| format!("{at},{len}")).collect();
    format!("{} {}", sizes.join(" "), extents.join(":"))
}

struct Nodes<'a> {
    graph: &'a mut Graph,
    scope: String,
}

impl Nodes<'_> {
    fn add(&mut self, mut draft: Draft) -> Result<NodeId> {
        draft.node.name = format!("{}/{}_{}", self.scope, draft.node.op, self.graph.nodes().len());
        self.graph.add(draft)
    }

    fn strings(&mut self, strings: Vec<String>) -> Result<Port> {
        let value = attr::tensor_proto(&Data::vector(strings.into_iter().map(Text::from).collect()))?;
        Ok(self.add(Draft::new("Const", "").attr("dtype", DType::String).attr("value", value))?.output(0))
    }

    fn tensor_name(&self, node: NodeId) -> String {
        format!("{}:0", self.graph.node(node).name)
    }
}
