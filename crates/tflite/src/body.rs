//! The nodes of the graph or of one function, as they are made.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use thalweg_formats::proto::{AttrEntry, NodeDef, TensorProto};
use thalweg_graph::attr::{self, entry};
use thalweg_graph::{Operation, infer_attrs, is_list, op_definition};
use thalweg_tensor::{DType, Result, Tensor, error, require};

/// The converter names a tensor after every node that went into it.
const MAX_NAME_LENGTH: usize = 120;

/// A tensor, as a node's input spells it.
#[derive(Clone)]
pub(crate) struct Port {
    pub(crate) name: Rc<str>,
    pub(crate) dtype: DType,
}

#[derive(Default)]
pub(crate) struct Body {
    nodes: Vec<NodeDef>,
    is_function: bool,
    /// How often each name has been wished for.
    names: FxHashMap<String, usize>,
    /// What the next nodes are named after.
    pub(crate) scope: String,
    /// Operators run in order, so each node that touches state waits for the last that did.
    pub(crate) last_effect: Option<String>,
}

impl Body {
    pub(crate) fn of_function() -> Body {
        Body { is_function: true, ..Body::default() }
    }

    pub(crate) fn into_nodes(self) -> Vec<NodeDef> {
        self.nodes
    }

    /// A name that is new, and like that of a tensor.
    pub(crate) fn name(&mut self, wish: &str) -> String {
        let first = wish.split(';').next().unwrap_or_default().trim_end_matches(":0");
        let plain = |c: char| if c.is_ascii_alphanumeric() || "._/-".contains(c) { c } else { '_' };
        let mut name: String = first.chars().take(MAX_NAME_LENGTH).map(plain).collect();
        while let Some(count) = self.names.get_mut(&name) {
            *count += 1;
            name = format!("{name}_{count}");
        }
        self.names.insert(name.clone(), 0);
        name
    }

    /// Adds a node of the scope, and gives its outputs. The inputs say what `T`, `N` and the like are.
    pub(crate) fn add(&mut self, op: &str, inputs: &[Port], attrs: Vec<AttrEntry>) -> Result<Vec<Port>> {
        let name = self.name(&format!("{:.100}/{op}", self.scope.split(';').next().unwrap_or_default()));
        self.add_named(name, op, inputs, attrs)
    }

    pub(crate) fn add_named(
        &mut self,
        name: String,
        op: &str,
        inputs: &[Port],
        mut attr: Vec<AttrEntry>,
    ) -> Result<Vec<Port>> {
        let definition = op_definition(op).ok_or_else(|| error!(NotFound, "there is no op {op:?}"))?;
        let (dtypes, args): (Vec<_>, _) = (inputs.iter().map(|input| input.dtype).collect(), &definition.input_arg);
        let mut rest = &dtypes[..];
        // Only a node that comes with its attributes has more than one list.
        for (at, arg) in args.iter().enumerate() {
            let len = if is_list(arg) { rest.len().saturating_sub(args.len() - at - 1) } else { rest.len().min(1) };
            infer_attrs(arg, &rest[..len], &mut attr);
            rest = &rest[len..];
        }
        let mut input: Vec<_> = inputs.iter().map(|input| input.name.to_string()).collect();
        if definition.is_stateful && !inputs.is_empty() || op == "StatefulPartitionedCall" {
            input.extend(self.last_effect.replace(name.clone()).map(|last| format!("^{last}")));
        }
        let operation =
            Operation::of_op(NodeDef { name, op: op.into(), input, attr, ..NodeDef::default() }, definition);
        let expected = operation.input_dtypes()?.len();
        require!(inputs.len() == expected, "{op} takes {expected} inputs, not {}", inputs.len());

        let (mut ports, dtypes, name) = (Vec::new(), operation.output_dtypes()?, &operation.node().name);
        for arg in &definition.output_arg {
            for position in 0..operation.length(arg)? {
                let name = if self.is_function {
                    format!("{name}:{}:{position}", arg.name)
                } else {
                    format!("{name}:{}", ports.len())
                };
                ports.push(Port { name: name.into(), dtype: dtypes[ports.len()] });
            }
        }
        self.nodes.push(operation.node().clone());
        Ok(ports)
    }

    /// A node whose op nothing here knows. It fails only the runs that need it.
    pub(crate) fn add_unknown(&mut self, op: &str, inputs: &[Port], dtypes: &[DType]) -> Vec<Port> {
        let name = self.name(&self.scope.clone());
        let output = if self.is_function { "output:" } else { "" };
        let ports = dtypes
            .iter()
            .enumerate()
            .map(|(at, &dtype)| Port { name: format!("{name}:{output}{at}").into(), dtype })
            .collect();
        let input = inputs.iter().map(|input| input.name.to_string()).collect();
        self.nodes.push(NodeDef { name, op: op.into(), input, ..NodeDef::default() });
        ports
    }

    /// Makes the node that was added last wait for every effect so far.
    pub(crate) fn wait_for_effects(&mut self) {
        if let Some((node, last)) = self.nodes.last_mut().zip(self.last_effect.as_ref()) {
            node.input.push(format!("^{last}"));
        }
    }

    /// The first output of a new node.
    pub(crate) fn apply_with<const N: usize>(
        &mut self,
        op: &str,
        inputs: [&Port; N],
        attrs: Vec<AttrEntry>,
    ) -> Result<Port> {
        Ok(self.add(op, &inputs.map(Port::clone), attrs)?.swap_remove(0))
    }

    pub(crate) fn apply<const N: usize>(&mut self, op: &str, inputs: [&Port; N]) -> Result<Port> {
        self.apply_with(op, inputs, Vec::new())
    }

    /// An op of a tensor and a number.
    pub(crate) fn with_number(&mut self, op: &str, x: &Port, number: f64) -> Result<Port> {
        let number = self.number(x.dtype, number)?;
        self.apply(op, [x, &number])
    }

    /// An op of a tensor and a vector of `int32`.
    pub(crate) fn with_ints(&mut self, op: &str, x: &Port, ints: &[i32]) -> Result<Port> {
        let ints = self.constant(&Tensor::vector(ints.into()))?;
        self.apply(op, [x, &ints])
    }

    pub(crate) fn number(&mut self, dtype: DType, number: f64) -> Result<Port> {
        match dtype {
            DType::F32 => self.constant(&Tensor::scalar(number as f32)),
            _ if dtype.is_integer() => self.constant(&Tensor::from_ints(dtype, &[], &[number as i64])?),
            _ => self.constant(&Tensor::scalar(number)).and_then(|wide| self.cast(&wide, dtype)),
        }
    }

    pub(crate) fn cast(&mut self, x: &Port, dtype: DType) -> Result<Port> {
        self.apply_with("Cast", [x], vec![entry("DstT", dtype)])
    }

    pub(crate) fn constant(&mut self, tensor: &Tensor) -> Result<Port> {
        self.apply_with("Const", [], constant_attrs(tensor.dtype(), attr::tensor_proto(tensor)?))
    }
}

pub(crate) fn constant_attrs(dtype: DType, value: TensorProto) -> Vec<AttrEntry> {
    vec![entry("dtype", dtype), entry("value", value)]
}
