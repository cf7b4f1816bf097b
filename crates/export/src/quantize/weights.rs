//! Smaller weights for operators that still compute in floats.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use thalweg_formats::tflite::{Declaration, Operator, Quantization, Subgraph};
use thalweg_graph::attr;
use thalweg_ir::{Machine, Reduction};
use thalweg_tensor::{DType, Result, Tensor, f16};

use super::runner::compute;
use super::{Recipe, Scheme};

/// Smaller constants save nothing, and are often the ones whose last digits matter.
const MIN_HALVED_ELEMENTS: usize = 64;
const MIN_QUANTIZED_ELEMENTS: usize = 1024;
pub(super) const MAX_LEVEL: f32 = 127.0;

/// The axis that has the filters of a layer's weights, which are its second input.
pub(super) fn filter_axis(operator: &str) -> Option<usize> {
    match operator {
        "CONV_2D" | "FULLY_CONNECTED" | "TRANSPOSE_CONV" => Some(0),
        "DEPTHWISE_CONV_2D" => Some(3),
        _ => None,
    }
}

/// Weights as `int8`, with a scale for each position along the axis or else one for all. No scale is below its `least`.
pub(super) fn quantized(
    machine: &Arc<Machine>,
    name: &str,
    weights: &Tensor,
    axis: Option<usize>,
    least: Option<&[f32]>,
) -> Result<Declaration> {
    let others: Vec<_> = (0..weights.rank()).filter(|&own| Some(own) != axis).collect();
    let [mut scales] = compute(machine, [weights], |[weights]| [weights.abs().reduce(Reduction::Max, &others)])?;
    let (elements, count) = (weights.values::<f32>()?, scales.len());
    let (len, step) = (elements.len() / count, if axis.is_some_and(|axis| axis > 0) { count } else { 1 });
    for (at, scale) in scales.values_mut::<f32>()?.iter_mut().enumerate() {
        let own = || elements[if step == 1 { at * len } else { at }..].iter().step_by(step).take(len);
        // Training for quantization leaves weights on levels of their own, which may not reach the last.
        let lies_on = |scale: &f32| own().all(|weight| (weight / scale - (weight / scale).round()).abs() < 1e-3);
        let exact = (1..=MAX_LEVEL as u8).rev().map(|top| *scale / f32::from(top)).find(lies_on);
        *scale = exact.unwrap_or(*scale / MAX_LEVEL).max(least.map_or(0.0, |least| least[at])).max(1e-12);
    }
    let [levels] =
        compute(machine, [weights, &scales], |[weights, scales]| [(weights / scales).round().cast(DType::I8)])?;
    let quantization =
        Quantization { scales: scales.values()?.into(), zero_points: vec![0; count], axis: axis.unwrap_or(0) };
    Ok(Declaration { quantization: Some(quantization), ..Declaration::of_constant(name, &levels) })
}

/// The largest size of any element, which is NaN if one is.
pub(super) fn magnitude(machine: &Arc<Machine>, floats: &Tensor) -> Result<f32> {
    compute(machine, [floats], |[x]| [x.abs().flatten().reduce(Reduction::Max, &[0])])?[0].item().copied()
}

pub(super) fn shrink(machine: &Arc<Machine>, subgraph: &mut Subgraph, recipe: &Recipe<'_>) -> Result<()> {
    // What stands for each constant, in the kind of operator that it suits.
    let mut made = FxHashMap::<(usize, String), usize>::default();
    for mut operator in std::mem::take(&mut subgraph.operators) {
        let (is_kept, axis, mut after) = (recipe.keeps(subgraph, &operator), filter_axis(&operator.name), None);
        for position in 0..if is_kept { 0 } else { operator.inputs.len() } {
            let Some(tensor) = operator.inputs[position].filter(|&tensor| subgraph.tensors[tensor].dtype == DType::F32)
            else {
                continue;
            };
            let (Some(value), name) = (subgraph.tensors[tensor].value(), subgraph.tensors[tensor].name.clone()) else {
                continue;
            };
            let is_table = operator.name == "GATHER";
            let (is_worthwhile, limit) = match recipe.scheme {
                Scheme::Float16 => (value.len() >= MIN_HALVED_ELEMENTS, f16::MAX.to_f32()),
                _ => (value.len() >= MIN_QUANTIZED_ELEMENTS && (is_table || axis.is_some() && position == 1), f32::MAX),
            };
            if !is_worthwhile || !(0.0..=limit).contains(&magnitude(machine, &value)?) {
                continue;
            }
            // LiteRT has no fast kernels for bytes with the floats of the other layers.
            let takes_bytes =
                recipe.scheme != Scheme::Float16 && matches!(&*operator.name, "CONV_2D" | "FULLY_CONNECTED");
            let key = (tensor, if recipe.scheme == Scheme::Float16 { String::new() } else { operator.name.clone() });
            if let Entry::Vacant(place) = made.entry(key.clone()) {
                let mut small = subgraph.declare(match recipe.scheme {
                    Scheme::Float16 => {
                        Declaration::of_constant(&name, &compute(machine, [&value], |[x]| [x.cast(DType::F16)])?[0])
                    }
                    _ => quantized(machine, &name, &value, axis, None)?,
                });
                if !takes_bytes && (!is_table || recipe.scheme == Scheme::Float16) {
                    let floats = subgraph.declare(Declaration::new(&name, DType::F32, value.shape()));
                    subgraph.operators.push(Operator::new("DEQUANTIZE", &[small], &[floats], Vec::new()));
                    small = floats;
                }
                place.insert(small);
            }
            operator.inputs[position] = Some(made[&key]);
            if operator.name == "FULLY_CONNECTED" && takes_bytes {
                attr::set(&mut operator.options, "asymmetric_quantize_inputs", true);
            }
            // Only the rows that are looked up become floats.
            if let Some(quantization) = subgraph.tensors[made[&key]].quantization.clone().filter(|_| is_table) {
                let floats = operator.outputs[0];
                operator.outputs[0] = subgraph.declare(Declaration {
                    dtype: DType::I8,
                    quantization: Some(quantization),
                    ..subgraph.tensors[floats].clone()
                });
                after = Some(Operator::new("DEQUANTIZE", &operator.outputs, &[floats], Vec::new()));
            }
        }
        subgraph.operators.extend([operator].into_iter().chain(after));
    }
    Ok(())
}
