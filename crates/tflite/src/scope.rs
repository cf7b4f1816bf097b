//! One subgraph, from its inputs to its outputs, an operator at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut};

use thalweg_formats::PartialShape;
use thalweg_formats::tflite::{Activation, Declaration, Model, Operator, Subgraph};
use thalweg_graph::attr::{self, FromAttr, entry};
use thalweg_tensor::{DType, Result, Tensor, allowance, error, require};

use crate::body::{Body, Port, constant_attrs};
use crate::calls::Callee;
use crate::lists::Step;
use crate::{custom, quantized, table};

/// What the operators so far need besides their own nodes.
#[derive(Default)]
pub(crate) struct Demands {
    functions: BTreeSet<Callee>,
    pending: Vec<Callee>,
    /// The subgraphs that run once, before all else.
    pub(crate) initialisers: Vec<Callee>,
    /// Each tensor that is kept from call to call: its variable's name, and its first value.
    pub(crate) states: BTreeMap<String, Initial>,
}

/// A tensor whose elements are all one number.
pub(crate) struct Initial {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) level: i64,
}

impl Demands {
    /// Whether it is new.
    pub(crate) fn demand(&mut self, callee: Callee) -> bool {
        let is_new = self.functions.insert(callee);
        self.pending.extend(is_new.then_some(callee));
        is_new
    }

    pub(crate) fn next_function(&mut self) -> Option<Callee> {
        self.pending.pop()
    }
}

pub(crate) struct Scope<'a> {
    pub(crate) model: &'a Model,
    pub(crate) body: &'a mut Body,
    pub(crate) demands: &'a mut Demands,
    /// By the numbers of the operators that they stand for.
    pub(crate) list_steps: BTreeMap<usize, Step>,
    number: usize,
    ports: Vec<Option<Port>>,
}

/// An operator whose nodes are being made. Through `Deref` it adds them.
pub(crate) struct Site<'s, 'a> {
    pub(crate) scope: &'s mut Scope<'a>,
    pub(crate) operator: &'a Operator,
    pub(crate) inputs: Vec<Option<Port>>,
    /// Of its outputs.
    pub(crate) dtypes: Vec<DType>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(model: &'a Model, number: usize, body: &'a mut Body, demands: &'a mut Demands) -> Scope<'a> {
        body.last_effect = None;
        Scope {
            model,
            body,
            demands,
            list_steps: BTreeMap::new(),
            number,
            ports: vec![None; model.subgraphs[number].tensors.len()],
        }
    }

    pub(crate) fn subgraph(&self) -> &'a Subgraph {
        &self.model.subgraphs[self.number]
    }

    /// A tensor's name, or one for a tensor that has none.
    pub(crate) fn name_of(&self, tensor: usize) -> String {
        Some(self.subgraph().tensors[tensor].name.clone())
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| format!("tensor_{tensor}"))
    }

    /// Makes the nodes of every operator, given the subgraph's inputs.
    pub(crate) fn run(&mut self, inputs: &[Port]) -> Result<()> {
        let subgraph = self.subgraph();
        subgraph.inputs.iter().zip(inputs).for_each(|(&tensor, port)| self.ports[tensor] = Some(port.clone()));
        for (at, operator) in subgraph.operators.iter().enumerate() {
            allowance::check()?;
            let (number, name) = (self.number, operator.name.escape_debug());
            let made = match self.list_steps.get(&at) {
                Some(&step) => self.list_step(step, operator.outputs[0]),
                None => self.operator(operator),
            };
            made.map_err(|error| error.about(format_args!("subgraph {number}: operator {at} ({name})")))?;
        }
        Ok(())
    }

    fn list_step(&mut self, step: Step, output: usize) -> Result<()> {
        let (list, index, row) = match step {
            Step::Get { list, index } => (self.port(list)?, self.port(index)?, None),
            Step::Set { list, index, row } => (self.port(list)?, self.port(index)?, Some(self.port(row)?)),
            Step::Nothing => return Ok(()),
        };
        self.body.scope = self.name_of(output);
        self.ports[output] = Some(match row {
            None => self.body.get_item(&list, &index)?,
            Some(row) => self.body.set_item(&list, &index, &row)?,
        });
        Ok(())
    }

    fn operator(&mut self, operator: &'a Operator) -> Result<()> {
        let inputs = operator
            .inputs
            .iter()
            .map(|input| input.map(|tensor| self.port(tensor)).transpose())
            .collect::<Result<_>>()?;
        self.body.scope =
            operator.outputs.first().map_or_else(|| operator.name.to_lowercase(), |&tensor| self.name_of(tensor));
        let dtypes = operator.outputs.iter().map(|&tensor| self.subgraph().tensors[tensor].dtype).collect();
        let outputs = Site { scope: self, operator, inputs, dtypes }.translate()?;
        require!(
            outputs.len() == operator.outputs.len(),
            "it gives {} outputs, not {}",
            outputs.len(),
            operator.outputs.len()
        );
        operator.outputs.iter().zip(outputs).for_each(|(&tensor, port)| self.ports[tensor] = Some(port));
        Ok(())
    }

    /// A tensor's value at this point of the subgraph.
    pub(crate) fn port(&mut self, tensor: usize) -> Result<Port> {
        if let Some(port) = &self.ports[tensor] {
            return Ok(port.clone());
        }
        let (Declaration { dtype, shape, constant, state, .. }, name) =
            (&self.subgraph().tensors[tensor], self.name_of(tensor));
        self.body.scope.clone_from(&name);
        let port = if state.is_some() {
            let variable = self.variable(tensor)?;
            self.body.apply_with("ReadVariableOp", [&variable], vec![entry("dtype", *dtype)])?
        } else if let Some(constant) = constant {
            let name = self.body.name(&name);
            self.body.add_named(name, "Const", &[], constant_attrs(*dtype, constant.clone()))?.swap_remove(0)
        } else {
            let empty = shape.complete().filter(|shape| shape.contains(&0));
            let empty = empty
                .ok_or_else(|| error!("the tensor {name:?} is neither an input, a constant nor computed by then"))?;
            self.body.constant(&Tensor::zeros(*dtype, &empty)?)?
        };
        Ok(self.ports[tensor].insert(port).clone())
    }

    /// Gives a tensor that is kept from call to call its next value.
    pub(crate) fn keep(&mut self, tensor: usize, value: Port) -> Result<()> {
        let variable = self.variable(tensor)?;
        self.ports[tensor] = Some(value.clone());
        self.body.add("AssignVariableOp", &[variable, value], Vec::new()).map(drop)
    }

    /// Only a state of `int8` starts at its zero point.
    fn variable(&mut self, tensor: usize) -> Result<Port> {
        let (Declaration { dtype, state, quantization, .. }, name) =
            (&self.subgraph().tensors[tensor], format!("state_{}_{tensor}", self.number));
        let level = quantization.as_ref().filter(|_| *dtype == DType::I8).map_or(0, |it| it.zero_points[0]);
        let initial = Initial { dtype: *dtype, shape: state.clone().unwrap_or_default(), level };
        let handle = initial.handle(self.body, &name);
        self.demands.states.insert(name, initial);
        handle
    }
}

impl Initial {
    pub(crate) fn handle(&self, body: &mut Body, name: &str) -> Result<Port> {
        let (container, shape) = (entry("container", "tflite"), entry("shape", PartialShape::known(&self.shape)));
        body.apply_with(
            "VarHandleOp",
            [],
            vec![container, entry("shared_name", name), entry("dtype", self.dtype), shape],
        )
    }
}

impl<'a> Site<'_, 'a> {
    fn translate(mut self) -> Result<Vec<Port>> {
        let name = &self.operator.name;
        if let Some(options) = &self.operator.custom_options {
            return custom::translate(&mut self, options);
        }
        match (table::find(name), quantized::own_op(name), self.is_quantized()) {
            (None, Some(op), _) | (_, Some(op), true) => self.own(op),
            (Some(row), None, true) if !row.takes_levels => self.through_floats(|site| row.translate(site)),
            (Some(row), ..) => row.translate(&mut self),
            (None, None, _) => Ok(self.unknown()),
        }
    }

    pub(crate) fn unknown(&mut self) -> Vec<Port> {
        self.scope.body.add_unknown(
            &self.operator.name,
            &Vec::from_iter(self.inputs.iter().flatten().cloned()),
            &self.dtypes,
        )
    }

    pub(crate) fn optional_input(&self, position: usize) -> Option<Port> {
        self.inputs.get(position).cloned().flatten()
    }

    pub(crate) fn input(&self, position: usize) -> Result<Port> {
        self.optional_input(position).ok_or_else(|| error!("its input {position} is missing"))
    }

    pub(crate) fn all_inputs(&self) -> Result<Vec<Port>> {
        (0..self.inputs.len()).map(|position| self.input(position)).collect()
    }

    pub(crate) fn declaration(&self, position: usize) -> Option<&'a Declaration> {
        Some(&self.scope.subgraph().tensors[(*self.operator.inputs.get(position)?)?])
    }

    /// What the file says of an input's sizes, which is right if they are needed to tell forms of an operator apart.
    pub(crate) fn sizes(&self, position: usize) -> Option<&'a [Option<usize>]> {
        self.declaration(position)?.shape.0.as_deref()
    }

    pub(crate) fn constant_input(&self, position: usize) -> Option<Tensor> {
        self.declaration(position)?.value()
    }

    /// An input that TensorFlow wants as a scalar, and TFLite in any shape that has one element.
    pub(crate) fn scalar_input(&mut self, position: usize) -> Result<Port> {
        let input = self.input(position)?;
        if self.sizes(position) == Some(&[]) { Ok(input) } else { self.with_ints("Reshape", &input, &[]) }
    }

    pub(crate) fn option<T: FromAttr<'a>>(&self, name: &str) -> Result<T> {
        T::from_attr(
            attr::find(&self.operator.options, name).ok_or_else(|| error!(Internal, "it has no option {name}"))?,
        )
    }

    /// The operator's only output: this, after its activation if it has one.
    pub(crate) fn activated(&mut self, x: Port) -> Result<Vec<Port>> {
        Ok(vec![match Activation::numbered(self.option(Activation::OPTION).unwrap_or(0))? {
            Activation::Relu => self.apply("Relu", [&x])?,
            Activation::Relu6 => self.apply("Relu6", [&x])?,
            Activation::ReluN1To1 => self.clamped(&x, [-1.0, 1.0])?,
            Activation::None | Activation::Tanh | Activation::SignBit => x,
        }])
    }

    pub(crate) fn clamped(&mut self, x: &Port, [low, high]: [f64; 2]) -> Result<Port> {
        let x = self.with_number("Maximum", x, low)?;
        self.with_number("Minimum", &x, high)
    }
}

impl Deref for Site<'_, '_> {
    type Target = Body;

    fn deref(&self) -> &Body {
        self.scope.body
    }
}

impl DerefMut for Site<'_, '_> {
    fn deref_mut(&mut self) -> &mut Body {
        self.scope.body
    }
}
