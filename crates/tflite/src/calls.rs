//! The operators that run other subgraphs, and the functions that those become.

use std::collections::BTreeMap;

use thalweg_formats::proto::op_def::ArgDef;
use thalweg_formats::proto::{FunctionDef, NameEntry, OpDef};
use thalweg_formats::tflite::{Model, Subgraph};
use thalweg_graph::FunctionRef;
use thalweg_graph::attr::entry;
use thalweg_tensor::{DType, Result, bail, error};

use crate::Scope;
use crate::body::{Body, Port};
use crate::lists::Lists;
use crate::scope::{Demands, Site};
use crate::table::{Row, composed};

pub(crate) const ROWS: &[Row] = &[
    composed("IF", branch).taking_levels(),
    composed("STABLEHLO_CASE", case).taking_levels(),
    composed("WHILE", repeat).taking_levels(),
    composed("STABLEHLO_COMPOSITE", composite).taking_levels(),
    composed("CALL_ONCE", call_once),
    composed("STABLEHLO_SCATTER", |site| combining(site, "update_computation_subgraph_index")).taking_levels(),
    composed("STABLEHLO_REDUCE_WINDOW", |site| combining(site, "body_subgraph_index")).taking_levels(),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Callee {
    subgraph: usize,
    role: Role,
}

/// A part of a loop names the other part, as the two decide together which arguments are lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Plain,
    Condition { body: usize },
    Body { condition: usize },
}

impl Callee {
    fn reference(self) -> FunctionRef {
        let name = match self.role {
            Role::Plain => format!("subgraph_{}", self.subgraph),
            Role::Condition { body } => format!("condition_{}_of_{body}", self.subgraph),
            Role::Body { condition } => format!("body_{}_of_{condition}", self.subgraph),
        };
        FunctionRef { name, ..FunctionRef::default() }
    }

    fn lists(self, model: &Model) -> Lists {
        let (own, all) = (&model.subgraphs[self.subgraph], &model.subgraphs);
        match self.role {
            Role::Plain => Lists::default(),
            Role::Condition { body } => Lists { steps: BTreeMap::new(), ..Lists::of(own, &all[body]) },
            Role::Body { condition } => Lists::of(&all[condition], own),
        }
    }
}

impl<'a> Site<'_, 'a> {
    fn subgraph(&self, number: usize) -> Result<&'a Subgraph> {
        let all = &self.scope.model.subgraphs;
        all.get(number).ok_or_else(|| error!(DataLoss, "it refers to subgraph {number}, and there are {}", all.len()))
    }

    fn callee(&mut self, subgraph: usize, role: Role) -> Result<FunctionRef> {
        self.subgraph(subgraph)?;
        self.scope.demands.demand(Callee { subgraph, role });
        Ok(Callee { subgraph, role }.reference())
    }

    /// The inputs, of which the first chooses what runs.
    fn chooser_and_arguments(&mut self) -> Result<Vec<Port>> {
        let (chooser, mut inputs) = (self.scalar_input(0)?, self.all_inputs()?);
        inputs[0] = chooser;
        Ok(inputs)
    }
}

fn branch(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let (then, otherwise) = (site.option("then_subgraph_index")?, site.option("else_subgraph_index")?);
    let (then, otherwise, inputs) =
        (site.callee(then, Role::Plain)?, site.callee(otherwise, Role::Plain)?, site.chooser_and_arguments()?);
    let attrs = vec![entry("then_branch", then), entry("else_branch", otherwise), entry("Tout", site.dtypes.clone())];
    site.add("If", &inputs, attrs)
}

fn case(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let branches = site
        .option::<Vec<usize>>("branch_subgraph_indices")?
        .into_iter()
        .map(|branch| site.callee(branch, Role::Plain));
    let attrs = vec![entry("branches", branches.collect::<Result<Vec<_>>>()?), entry("Tout", site.dtypes.clone())];
    let inputs = site.chooser_and_arguments()?;
    site.add("Case", &inputs, attrs)
}

fn repeat(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let (condition, body) = (site.option("cond_subgraph_index")?, site.option("body_subgraph_index")?);
    let (lists, inputs) = (Lists::of(site.subgraph(condition)?, site.subgraph(body)?), site.all_inputs()?);
    let (mut arguments, mut item_shapes) = (inputs.clone(), BTreeMap::new());
    for (position, argument) in arguments.iter_mut().enumerate().filter(|&(position, _)| lists.has(position)) {
        let [list, item_shape] = site.unstack(argument)?;
        *argument = list;
        item_shapes.insert(position, item_shape);
    }
    let (condition, body) =
        (site.callee(condition, Role::Condition { body })?, site.callee(body, Role::Body { condition })?);
    let mut results = site.add("While", &arguments, vec![entry("cond", condition), entry("body", body)])?;
    for (position, item_shape) in item_shapes {
        let is_written = lists.written.contains(&position);
        results[position] =
            if is_written { site.stack(&results[position], &item_shape)? } else { inputs[position].clone() };
    }
    Ok(results)
}

/// Its decomposition is inlined, like any call.
fn composite(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let (decomposition, inputs) = (site.option("decomposition_subgraph_index")?, site.all_inputs()?);
    let attrs = vec![entry("f", site.callee(decomposition, Role::Plain)?), entry("Tout", site.dtypes.clone())];
    site.add("PartitionedCall", &inputs, attrs)
}

/// It runs when the model is loaded.
fn call_once(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let callee = Callee { subgraph: site.option("init_subgraph_index")?, role: Role::Plain };
    site.subgraph(callee.subgraph)?;
    if site.scope.demands.demand(callee) {
        site.scope.demands.initialisers.push(callee);
    }
    Ok(Vec::new())
}

/// An operator whose computation is one operator, or none for an assignment.
fn combining(site: &mut Site<'_, '_>, option: &str) -> Result<Vec<Port>> {
    let names: Vec<_> = site
        .subgraph(site.option(option)?)?
        .operators
        .iter()
        .map(|it| it.name.trim_start_matches("STABLEHLO_"))
        .collect();
    let is_logical = site.dtypes == [DType::Bool];
    let combiner = match names[..] {
        [] => "",
        ["ADD" | "MAXIMUM" | "OR" | "LOGICAL_OR"] if is_logical => "or",
        ["MULTIPLY" | "MUL" | "MINIMUM" | "AND" | "LOGICAL_AND"] if is_logical => "and",
        ["ADD"] => "add",
        ["MULTIPLY" | "MUL"] => "mul",
        ["MAXIMUM"] => "max",
        ["MINIMUM"] => "min",
        _ => bail!(Unimplemented, "Thalweg lacks the computation {names:?}"),
    };
    site.own_with(&format!("{}{}", thalweg_ops::tflite::PREFIX, site.operator.name), vec![entry("combiner", combiner)])
}

pub(crate) fn function(model: &Model, callee: Callee, demands: &mut Demands) -> Result<FunctionDef> {
    let (mut body, subgraph) = (Body::of_function(), &model.subgraphs[callee.subgraph]);
    let lists = callee.lists(model);
    let argument = |(at, &tensor): (usize, &usize)| Port {
        name: body.name(&format!("input_{at}")).into(),
        dtype: if lists.has(at) { DType::Variant } else { subgraph.tensors[tensor].dtype },
    };
    let inputs: Vec<_> = subgraph.inputs.iter().enumerate().map(argument).collect();
    let names: Vec<_> = (0..subgraph.outputs.len()).map(|at| body.name(&format!("output_{at}"))).collect();
    let mut scope = Scope::new(model, callee.subgraph, &mut body, demands);
    scope.list_steps = lists.steps;
    scope.run(&inputs)?;
    let result = |&tensor: &usize| {
        let port = scope.port(tensor)?;
        let is_scalar = subgraph.tensors[tensor].shape.0.as_deref() == Some(&[]);
        // TensorFlow takes any tensor but a scalar for true, unless it is empty.
        if matches!(callee.role, Role::Condition { .. }) && !is_scalar {
            scope.body.with_ints("Reshape", &port, &[])
        } else {
            Ok(port)
        }
    };
    let results = subgraph.outputs.iter().map(result).collect::<Result<Vec<_>>>()?;
    let arg =
        |name: &str, port: &Port| ArgDef { name: name.into(), r#type: port.dtype.code().into(), ..ArgDef::default() };
    let signature = OpDef {
        name: callee.reference().name,
        input_arg: inputs.iter().map(|input| arg(&input.name, input)).collect(),
        output_arg: names.iter().zip(&results).map(|(name, port)| arg(name, port)).collect(),
        is_stateful: body.last_effect.is_some(),
        ..OpDef::default()
    };
    let ret = names.into_iter().zip(results).map(|(key, port)| NameEntry {
        key,
        value: port.name.to_string(),
        ..NameEntry::default()
    });
    Ok(FunctionDef {
        signature: signature.into(),
        node_def: body.into_nodes(),
        ret: ret.collect(),
        ..FunctionDef::default()
    })
}

/// The name of a node that gives every state its first value, and then runs what is to run once.
pub(crate) fn initialiser(body: &mut Body, demands: &Demands) -> Result<String> {
    (body.scope, body.last_effect) = ("initialiser".into(), None);
    for (name, initial) in &demands.states {
        let (variable, level) = (initial.handle(body, name)?, body.number(initial.dtype, initial.level as f64)?);
        let value =
            body.with_ints("BroadcastTo", &level, &Vec::from_iter(initial.shape.iter().map(|&size| size as i32)))?;
        body.add("AssignVariableOp", &[variable, value], Vec::new())?;
    }
    for callee in &demands.initialisers {
        body.add(
            "StatefulPartitionedCall",
            &[],
            vec![entry("f", callee.reference()), entry("Tout", Vec::<DType>::new())],
        )?;
    }
    let name = body.name("initialiser");
    body.add_named(name.clone(), "NoOp", &[], Vec::new())?;
    body.wait_for_effects();
    Ok(name)
}
