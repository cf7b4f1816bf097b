//! A model's variables, and which of them are weights.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_formats::message::decode;
use thalweg_formats::proto::{SavedObjectGraph, VariableDef};
use thalweg_formats::saved_model::SavedModel;
use thalweg_graph::{FunctionRef, Graph, NodeId};
use thalweg_tensor::{Tensor as Data, error};

use crate::signature::MAX_LISTED;
use crate::{DType, Model, Result, Variable};

pub(super) struct Variables {
    pub(super) list: Vec<Variable>,
    /// Several nodes may declare one variable.
    pub(super) by_node: FxHashMap<NodeId, Variable>,
}

impl Model {
    /// The variables, sorted by name. Assigning to one changes what the model computes and what it saves.
    pub fn variables(&self) -> &[Variable] {
        &self.found_variables().list
    }

    /// The variable with this name. The error lists those that there are.
    pub fn variable(&self, name: &str) -> Result<&Variable> {
        let all = self.variables();
        all.iter().find(|variable| variable.name() == name).ok_or_else(|| {
            let names = all.iter().take(MAX_LISTED).map(|variable| variable.name().escape_debug().to_string());
            let rest = (all.len() > MAX_LISTED).then(|| format!("and {} more", all.len() - MAX_LISTED));
            let listed = if all.is_empty() { "none".into() } else { Vec::from_iter(names.chain(rest)).join("\n") };
            error!(NotFound, "the model has no variable {name:?}").note("variables", listed)
        })
    }

    pub(super) fn found_variables(&self) -> &Variables {
        self.variables.get_or_init(|| {
            let (graph, resources) = (self.session.0.graph().read(), self.session.0.resources());
            let trainable = in_collections(&self.stored, &graph).or_else(|| among_objects(&self.stored, &graph));
            let declared = |id: NodeId| {
                let node = graph.operation(id).ok()?;
                let is_variable = matches!(node.op(), "Variable" | "VariableV2");
                (is_variable || thalweg_ops::Variable::is_shared_by(&node)).then_some(())?;
                let (cell, dtype) =
                    (thalweg_ops::Variable::declared_by(&node, resources).ok()?, node.attr("dtype").ok()?);
                let is_weight = DType::is_float(dtype) && trainable.as_ref().is_none_or(|nodes| nodes.contains(&id));
                Some((
                    id,
                    Arc::as_ptr(&cell),
                    Variable::of_handle(&node.name(), dtype, is_weight, Data::resource(cell)),
                ))
            };
            let (mut by_cell, mut by_node) = (FxHashMap::default(), FxHashMap::default());
            for (id, cell, variable) in graph.ids().filter_map(declared) {
                by_node.insert(id, by_cell.entry(cell).or_insert(variable).clone());
            }
            let mut list: Vec<Variable> = by_cell.into_values().collect();
            list.sort_by(|a, b| a.name().cmp(b.name()));
            Variables { list, by_node }
        })
    }
}

/// TensorFlow 1 describes its variables in collections, and before that only named them there.
pub(super) fn collected(stored: &SavedModel, key: &str) -> Vec<VariableDef> {
    let described = stored.collection(key).into_iter().flat_map(|found| &found.bytes_list.value);
    let named = stored.collection(key).into_iter().flat_map(|found| &found.node_list.value);
    let named = named.map(|name| VariableDef { variable_name: name.clone(), ..VariableDef::default() });
    described.filter_map(|encoded| decode(encoded.clone()).ok()).chain(named).collect()
}

fn in_collections(stored: &SavedModel, graph: &Graph) -> Option<FxHashSet<NodeId>> {
    stored.collection("variables")?;
    let trainable = collected(stored, "trainable_variables");
    Some(trainable.iter().filter_map(|variable| Some(graph.port(&variable.variable_name).ok()?.node)).collect())
}

/// A TensorFlow 2 signature is a call whose last inputs are objects. A variable that none reads has nothing to learn.
fn among_objects(stored: &SavedModel, graph: &Graph) -> Option<FxHashSet<NodeId>> {
    let objects = SavedObjectGraph::of(&stored.meta_graph).ok().filter(|objects| !objects.nodes.is_empty())?;
    let trainable_inputs = |id: NodeId| {
        let call = graph.operation(id).ok()?;
        let bound = &objects.function(&call.attr::<&FunctionRef>("f").ok()?.name)?.bound_inputs;
        let pairs = graph.inputs(id).ok()?.into_iter().rev().zip(bound.iter().rev());
        let is_trainable = |object: i32| objects.object(object).is_some_and(|object| object.variable.trainable);
        Some(pairs.filter(|&(_, &object)| is_trainable(object)).map(|(port, _)| port.node).collect::<Vec<_>>())
    };
    Some(graph.ids().filter_map(trainable_inputs).flatten().collect())
}
