//! Giving an operator the factor that comes before it, and the bias and the activation that alone follow it.

use thalweg_formats::tflite::{Activation, Declaration, Operator, Subgraph};
use thalweg_graph::attr::{self, entry};
use thalweg_tensor::{DType, Tensor};

/// Each has its bias as its last input.
const LAYERS: &[&str] = &["CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"];
const ALSO_ACTIVATED: &[&str] = &["ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "MAX_POOL_2D"];

pub(super) fn fused(mut subgraph: Subgraph) -> Subgraph {
    let (uses, mut producers) = (subgraph.use_counts(), vec![None::<usize>; subgraph.tensors.len()]);
    let mut is_folded = vec![false; subgraph.operators.len()];
    for mut operator in std::mem::take(&mut subgraph.operators) {
        let first = operator.inputs.first().copied().flatten().filter(|&tensor| uses[tensor] == 1);
        if let Some(source) = first.and_then(|tensor| producers[tensor])
            && let Some((x, weights)) = scaled_weights(&subgraph, &subgraph.operators[source], &operator)
        {
            (operator.inputs[0], operator.inputs[1]) = (Some(x), Some(subgraph.declare(weights)));
            is_folded[source] = true;
        }
        let Subgraph { tensors, operators, .. } = &mut subgraph;
        let mut sources = operator
            .inputs
            .iter()
            .flatten()
            .filter(|&&tensor| uses.get(tensor) == Some(&1))
            .filter_map(|&tensor| producers[tensor]);
        let taker = sources.find(|&source| absorb(tensors, &mut operators[source], &operator));
        operator.outputs.iter().for_each(|&tensor| producers[tensor] = Some(taker.unwrap_or(operators.len())));
        match taker {
            Some(taker) => {
                let (earlier, later) = (operators[taker].outputs[0], operator.outputs[0]);
                if tensors[earlier].name.split(';').next_back() != Some(&tensors[later].name) {
                    tensors[later].name = format!("{};{}", tensors[earlier].name, tensors[later].name);
                } else {
                    tensors[later].name = tensors[earlier].name.clone();
                }
                operators[taker].outputs[0] = later;
            }
            None => operators.push(operator),
        }
    }
    let mut is_folded = is_folded.into_iter();
    subgraph.operators.retain(|_| is_folded.next() != Some(true));
    without_unused(subgraph)
}

/// What a constant scales by channel, and the weights that make the layer's result of that.
fn scaled_weights(subgraph: &Subgraph, scaling: &Operator, layer: &Operator) -> Option<(usize, Declaration)> {
    let is_plain =
        matches!(&*scaling.name, "MUL" | "DIV") && attr::find(&scaling.options, Activation::OPTION).is_none();
    if !is_plain || !matches!(&*layer.name, "CONV_2D" | "FULLY_CONNECTED") {
        return None;
    }
    let (x, tensors) = (scaling.inputs[0]?, &subgraph.tensors);
    let (factors, weights) = (tensors[scaling.inputs[1]?].value()?, &tensors[layer.inputs[1]?]);
    let (old, shape) = (weights.value()?, tensors[x].shape.complete()?);
    let is_per_channel = [factors.shape().last(), old.shape().last(), shape.last()] == [Some(&factors.len()); 3];
    if factors.len() != 1 && !is_per_channel || tensors[x].shape != tensors[scaling.outputs[0]].shape {
        return None;
    }
    let pairs = old.values::<f32>().ok()?.iter().zip(factors.values::<f32>().ok()?.iter().cycle());
    let new: Vec<_> =
        pairs.map(|(weight, factor)| if scaling.name == "MUL" { weight * factor } else { weight / factor }).collect();
    let new = Tensor::new(old.shape(), new.iter().all(|weight| weight.is_finite()).then_some(new)?).ok()?;
    Some((x, Declaration::of_constant(&weights.name, &new)))
}

fn absorb(tensors: &[Declaration], taker: &mut Operator, next: &Operator) -> bool {
    let (is_layer, own) = (LAYERS.contains(&&*taker.name), &tensors[taker.outputs[0]]);
    let is_open = (is_layer || ALSO_ACTIVATED.contains(&&*taker.name))
        && attr::find(&taker.options, Activation::OPTION).is_none();
    if !is_open || own.dtype != DType::F32 {
        return false;
    }
    let activation = match &*next.name {
        "RELU" => Activation::Relu,
        "RELU6" => Activation::Relu6,
        "RELU_N1_TO_1" => Activation::ReluN1To1,
        "ADD" if is_layer && own.shape == tensors[next.outputs[0]].shape => {
            let Some((old, slot)) = taker.inputs.last_mut().and_then(|slot| Some((tensors[(*slot)?].value()?, slot)))
            else {
                return false;
            };
            let fits = |&bias: &usize| tensors[bias].constant.is_some() && tensors[bias].shape.admits(old.shape());
            let new =
                next.inputs.iter().flatten().copied().find(fits).filter(|_| old.bytes().iter().all(|&byte| byte == 0));
            *slot = new.or(*slot);
            return new.is_some();
        }
        _ => return false,
    };
    taker.options.push(entry(Activation::OPTION, activation as i64));
    true
}

/// Renumbers the tensors, and leaves out those that nothing refers to.
pub(crate) fn without_unused(mut subgraph: Subgraph) -> Subgraph {
    let Subgraph { tensors, inputs, outputs, operators } = &mut subgraph;
    let mut old: Vec<_> = tensors.drain(..).map(Ok).collect();
    let of_operators =
        operators.iter_mut().flat_map(|operator| operator.inputs.iter_mut().flatten().chain(&mut operator.outputs));
    for tensor in inputs.iter_mut().chain(of_operators).chain(outputs) {
        let number = old[*tensor].as_ref().err().copied().unwrap_or(tensors.len());
        tensors.extend(std::mem::replace(&mut old[*tensor], Err(number)));
        *tensor = number;
    }
    subgraph
}
