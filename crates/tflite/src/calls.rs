//! The operators that run other subgraphs, and the functions that those become.

use thalweg_formats::proto::op_def::ArgDef;
use thalweg_formats::proto::{FunctionDef, NameEntry, OpDef};
use thalweg_formats::tflite::{Model, Subgraph};
use thalweg_graph::FunctionRef;
use thalweg_graph::attr::entry;
use thalweg_tensor::{DType, Result, bail, error};

use crate::Scope;
use crate::body::{Body, Port};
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
    /// TensorFlow takes any tensor but a scalar for true, unless it is empty.
    is_condition: bool,
}

impl Callee {
    fn reference(self) -> FunctionRef {
        let role = if self.is_condition { "condition" } else { "subgraph" };
        FunctionRef { name: format!("{role}_{}", self.subgraph), ..FunctionRef::default() }
    }
}

impl<'a> Site<'_, 'a> {
    fn subgraph(&self, number: usize) -> Result<&'a Subgraph> {
        let all = &self.scope.model.subgraphs;
        all.get(number).ok_or_else(|| error!(DataLoss, "it refers to subgraph {number}, and there are {}", all.len()))
    }

    fn callee(&mut self, subgraph: usize, is_condition: bool) -> Result<FunctionRef> {
        self.subgraph(subgraph)?;
        self.scope.demands.demand(Callee { subgraph, is_condition });
        Ok(Callee { subgraph, is_condition }.reference())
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
        (site.callee(then, false)?, site.callee(otherwise, false)?, site.chooser_and_arguments()?);
    let attrs = vec![entry("then_branch", then), entry("else_branch", otherwise), entry("Tout", site.dtypes.clone())];
    site.add("If", &inputs, attrs)
}

fn case(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let branches =
        site.option::<Vec<usize>>("branch_subgraph_indices")?.into_iter().map(|branch| site.callee(branch, false));
    let attrs = vec![entry("branches", branches.collect::<Result<Vec<_>>>()?), entry("Tout", site.dtypes.clone())];
    let inputs = site.chooser_and_arguments()?;
    site.add("Case", &inputs, attrs)
}

fn repeat(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let (condition, body, inputs) =
        (site.option("cond_subgraph_index")?, site.option("body_subgraph_index")?, site.all_inputs()?);
    let attrs = vec![entry("cond", site.callee(condition, true)?), entry("body", site.callee(body, false)?)];
    site.add("While", &inputs, attrs)
}

/// Its decomposition is inlined, like any call.
fn composite(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let (decomposition, inputs) = (site.option("decomposition_subgraph_index")?, site.all_inputs()?);
    let attrs = vec![entry("f", site.callee(decomposition, false)?), entry("Tout", site.dtypes.clone())];
    site.add("PartitionedCall", &inputs, attrs)
}

/// It runs when the model is loaded.
fn call_once(site: &mut Site<'_, '_>) -> Result<Vec<Port>> {
    let callee = Callee { subgraph: site.option("init_subgraph_index")?, is_condition: false };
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
    let argument = |(at, &tensor): (usize, &usize)| Port {
        name: body.name(&format!("input_{at}")).into(),
        dtype: subgraph.tensors[tensor].dtype,
    };
    let inputs: Vec<_> = subgraph.inputs.iter().enumerate().map(argument).collect();
    let names: Vec<_> = (0..subgraph.outputs.len()).map(|at| body.name(&format!("output_{at}"))).collect();
    let mut scope = Scope::new(model, callee.subgraph, &mut body, demands);
    scope.run(&inputs)?;
    let result = |&tensor: &usize| {
        let port = scope.port(tensor)?;
        let is_scalar = subgraph.tensors[tensor].shape.0.as_deref() == Some(&[]);
        if callee.is_condition && !is_scalar { scope.body.with_ints("Reshape", &port, &[]) } else { Ok(port) }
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
