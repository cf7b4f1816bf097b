//! The values of constants and variables, in brief.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use thalweg_formats::proto::attr_value::Value as Attr;
use thalweg_formats::{PartialShape, tensor_of};
use thalweg_graph::{Graph, Operation, attr};
use thalweg_ir::{Builder, Machine};
use thalweg_ops::Variable;
use thalweg_runtime::Session;
use thalweg_tensor::{DType, Result, Tensor};

use crate::bodies::{Place, bodies};

const BINS: usize = 40;
/// A smaller tensor shows its very elements, among its node's attributes.
const MIN_ELEMENTS: usize = 9;

/// A histogram of each weight.
#[derive(Default)]
pub struct Weights(pub(crate) FxHashMap<Place, Value>);

impl Weights {
    /// Of the constants, and with a session of the variables too.
    pub fn of(graph: &Graph, session: Option<&Session>) -> Weights {
        let mut weights = Weights::default();
        for (body, nodes) in bodies(graph).into_iter().map(|body| body.nodes).enumerate() {
            for (index, node) in nodes.into_iter().enumerate().filter(|(_, node)| node.op == "Const") {
                let Some(Attr::Tensor(proto)) = attr::find(&node.attr, "value") else { continue };
                // One stored element can stand for any number of them, and makes no histogram.
                let stored = proto.tensor_content.len() + proto.float_val.len() + proto.double_val.len();
                let tensor = (stored + proto.half_val.len() + proto.int_val.len() > 1).then(|| tensor_of(proto).ok());
                weights.0.extend(tensor.flatten().and_then(histogram).map(|it| (Place(body, index), it)));
            }
        }
        for (index, operation) in variables(graph) {
            let value = session.and_then(|it| Variable::declared_by(&operation, it.resources()).ok()?.read().ok());
            weights.0.extend(value.and_then(histogram).map(|histogram| (Place(0, index), histogram)));
        }
        weights
    }
}

fn variables(graph: &Graph) -> impl Iterator<Item = (usize, Operation)> {
    let ids = graph.ids().filter(|&id| matches!(&*graph.node(id).op, "VarHandleOp" | "VariableV2" | "Variable"));
    ids.filter_map(|id| Some((id.0 as usize, graph.operation(id).ok()?)))
}

pub(crate) fn zero_what_is_empty(session: &Session) -> Result<()> {
    for (_, operation) in variables(&session.graph().read()) {
        let variable = Variable::declared_by(&operation, session.resources())?;
        if let (Err(_), Some(shape)) = (variable.read(), operation.attr::<PartialShape>("shape")?.complete()) {
            variable.initialise(Tensor::zeros(operation.attr("dtype")?, &shape)?);
        }
    }
    Ok(())
}

fn histogram(tensor: Tensor) -> Option<Value> {
    (tensor.len() >= MIN_ELEMENTS && (tensor.dtype().is_float() || tensor.dtype().is_integer())).then_some(())?;
    let builder = Builder::evaluating(Machine::new(1).into());
    let floats = builder.constant(tensor).cast(DType::F32).tensor().ok()?;
    let all = floats.values::<f32>().ok()?;
    let finite = || all.iter().filter(|value| value.is_finite()).map(|&value| f64::from(value));
    let (mut low, mut high, mut sum, mut count) = (f64::MAX, f64::MIN, 0.0, 0);
    finite().for_each(|value| (low, high, sum, count) = (low.min(value), high.max(value), sum + value, count + 1));
    (count > 0).then_some(())?;
    let (mean, scale, mut squares, mut bins) = (sum / count as f64, BINS as f64 / (high - low), 0.0, vec![0; BINS]);
    for value in finite() {
        squares += (value - mean) * (value - mean);
        bins[(((value - low) * scale) as usize).min(BINS - 1)] += 1;
    }
    let deviation = (squares / count as f64).sqrt();
    Some(
        json!({ "low": low, "high": high, "mean": mean, "deviation": deviation, "others": all.len() - count, "bins": bins }),
    )
}
