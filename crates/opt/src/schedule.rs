use std::fmt;

use rustc_hash::FxHashMap;
use thalweg_ir::{Function, Size, Value};

use crate::{Access, Product};

/// A function as the steps that one run takes.
pub struct Schedule {
    pub function: Function,
    /// For each value, whether it is computed ahead of the runs.
    pub prepared: Vec<bool>,
    pub steps: Vec<Step>,
    /// With no views.
    pub results: Vec<Access>,
    /// For a value that is stored though a loop might have gone on from it, why that is.
    pub declined: FxHashMap<Value, &'static str>,
}

pub enum Step {
    /// One instruction on dense operands.
    Single(Value, Vec<Access>),
    /// A chain of views, stored densely.
    Copy(Access),
    Loop(Loop),
    /// A product, and perhaps a loop that is the only user of its result and takes each block as it is finished.
    Product(Box<Product>, Option<Loop>),
}

/// Elementwise instructions and reductions of rows, over `rows` rows of `row_len` elements.
pub struct Loop {
    pub rows: Size,
    pub row_len: Size,
    /// In order, each with its operands.
    pub members: Vec<(Value, Vec<Operand>)>,
    /// The members that are stored.
    pub outputs: Vec<Value>,
}

#[derive(Clone, Debug)]
pub enum Operand {
    /// Broadcast to the shape of the instruction that reads it.
    Memory(Access),
    /// An earlier member with as many elements, or with one for each row.
    Member(Value),
}

impl Loop {
    pub fn inputs(&self) -> impl Iterator<Item = &Access> {
        let operands = self.members.iter().flat_map(|(_, operands)| operands);
        operands.filter_map(|operand| if let Operand::Memory(access) = operand { Some(access) } else { None })
    }
}

impl Step {
    pub fn inputs(&self) -> Vec<&Access> {
        match self {
            Step::Single(_, inputs) => inputs.iter().collect(),
            Step::Copy(access) => vec![access],
            Step::Loop(body) => body.inputs().collect(),
            Step::Product(product, then) => product.inputs().chain(then.iter().flat_map(Loop::inputs)).collect(),
        }
    }

    pub fn outputs(&self) -> Vec<Value> {
        match self {
            Step::Single(value, _) => vec![*value],
            Step::Copy(access) => vec![access.value()],
            Step::Loop(body) => body.outputs.clone(),
            Step::Product(product, then) => {
                [product.result].into_iter().chain(then.iter().flat_map(|body| body.outputs.clone())).collect()
            }
        }
    }

    /// One line that says what the step does.
    pub fn describe(&self, function: &Function) -> String {
        let name = |value: Value| function[value].prim.mnemonic();
        let of_loop = |body: &Loop| {
            let members: Vec<_> = body.members.iter().map(|(member, _)| name(*member)).collect();
            let rows =
                if body.row_len == Size::ONE { String::new() } else { format!(" over rows of {}", body.row_len) };
            format!("loop{rows} {{ {} }}", members.join(", "))
        };
        let work = match self {
            Step::Single(value, _) => name(*value),
            Step::Copy(access) => {
                format!("copy {{ {} }}", access.views.iter().map(|&view| name(view)).collect::<Vec<_>>().join(", "))
            }
            Step::Loop(body) => of_loop(body),
            Step::Product(product, then) => {
                let [left, right] = [&product.left, &product.right].map(|operand| &function[operand.value()].ty);
                let parts = [
                    Some(format!("{} {left} by {right}", name(product.product))),
                    product.bias.as_ref().map(|_| "bias".into()),
                    product.residual.as_ref().map(|_| "residual".into()),
                    product.clamp.iter().any(|limit| limit.is_finite()).then(|| format!("clamp {:?}", product.clamp)),
                    then.as_ref().map(of_loop),
                ];
                parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
            }
        };
        let outputs: Vec<_> = self
            .outputs()
            .into_iter()
            .skip(usize::from(matches!(self, Step::Product(_, Some(_)))))
            .map(|value| function[value].ty.to_string())
            .collect();
        format!("{work} -> {}", outputs.join(", "))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| writeln!(f, "{}", step.describe(&self.function)))
    }
}
