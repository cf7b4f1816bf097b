//! A subgraph whose operators compute on `int8` wherever they can. Conversions stand where they meet the others.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use thalweg_formats::tflite::{Declaration, Operator, Quantization, Subgraph};
use thalweg_graph::attr::{self, FromAttr};
use thalweg_ir::{Machine, Reduction};
use thalweg_tensor::{DType, Result, Tensor};

use super::Recipe;
use super::calibrate::Statistics;
use super::runner::compute;
use super::weights::{filter_axis, magnitude, quantized};

/// Their results have ranges of their own.
#[rustfmt::skip]
const COMPUTING: &[&str] = &[
    "ADD", "BATCH_MATMUL", "CONCATENATION", "ELU", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "MEAN", "MUL", "PRELU",
    "RELU", "RELU6", "RELU_N1_TO_1", "SOFTMAX", "SUB", "SUM", "TANH",
];
/// Their results have the levels of their first inputs.
#[rustfmt::skip]
const MOVING: &[&str] = &[
    "AVERAGE_POOL_2D", "BROADCAST_TO", "GATHER", "MAX_POOL_2D", "PAD", "REDUCE_MAX", "REDUCE_MIN", "RESHAPE",
    "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SLICE", "STRIDED_SLICE", "TRANSPOSE",
];
/// A wider range is that of a mask with a stand-in for infinity, and would round all else to zero.
const MAX_MAGNITUDE: f32 = 1e6;
/// A bias of more levels than this could overflow its sum.
const MAX_BIAS: f32 = (1 << 30) as f32;

/// The levels of `int8` over a range that has zero, which is one of them.
fn grid([low, high]: [f32; 2]) -> Quantization {
    let scale = ((high - low) / 255.0).max(1e-8);
    Quantization {
        scales: vec![scale],
        zero_points: vec![(-128.0 - low / scale).round().clamp(-128.0, 127.0) as i64],
        axis: 0,
    }
}

struct Rewrite<'a> {
    machine: &'a Arc<Machine>,
    statistics: &'a FxHashMap<usize, Statistics>,
    subgraph: Subgraph,
    /// The ranges that are not for calibration to choose.
    ranges: FxHashMap<usize, [f32; 2]>,
    /// For each tensor of floats, that of its levels, and whether its floats are yet to be made from those.
    twins: FxHashMap<usize, usize>,
    lacks_floats: Vec<bool>,
}

/// Also gives the tensor that holds the levels of each that is computed in them.
pub(super) fn rewrite(
    machine: &Arc<Machine>,
    float: &Subgraph,
    statistics: &FxHashMap<usize, Statistics>,
    recipe: &Recipe<'_>,
) -> Result<(Subgraph, FxHashMap<usize, usize>)> {
    let (subgraph, lacks_floats) =
        (Subgraph { operators: Vec::new(), ..float.clone() }, vec![false; float.tensors.len()]);
    let mut rewrite = Rewrite {
        machine,
        statistics,
        subgraph,
        ranges: FxHashMap::default(),
        twins: FxHashMap::default(),
        lacks_floats,
    };
    rewrite.fix_ranges(float)?;
    let mut computed = FxHashMap::default();
    for operator in &float.operators {
        if !recipe.keeps(float, operator) && rewrite.can_take_levels(operator)? {
            rewrite.in_levels(operator)?;
            computed.insert(operator.outputs[0], rewrite.twins[&operator.outputs[0]]);
        } else {
            operator.inputs.iter().flatten().for_each(|&tensor| rewrite.need_floats(tensor));
            rewrite.subgraph.operators.push(operator.clone());
        }
    }
    float.outputs.iter().for_each(|&tensor| rewrite.need_floats(tensor));
    Ok((rewrite.subgraph, computed))
}

impl Rewrite<'_> {
    /// An output is never clipped. A range from training, or that of a concatenation, goes back to what only that reads.
    fn fix_ranges(&mut self, float: &Subgraph) -> Result<()> {
        let uses = float.use_counts();
        self.ranges
            .extend(float.outputs.iter().filter_map(|tensor| Some((*tensor, self.statistics.get(tensor)?.extremes))));
        for operator in float.operators.iter().rev() {
            let Some(&output) = operator.outputs.first().filter(|output| self.is_measured(**output)) else { continue };
            if operator.name == "FAKE_QUANT" {
                let bound = |name| attr::find(&operator.options, name).map_or(Ok(0.0), f32::from_attr);
                self.ranges.insert(output, [bound("min")?, bound("max")?]);
            }
            let passes_it_on = matches!(&*operator.name, "FAKE_QUANT" | "CONCATENATION")
                || matches!(&*operator.name, "RESHAPE" | "TRANSPOSE") && self.ranges.contains_key(&output);
            if passes_it_on {
                let range = self.range(output)?;
                self.ranges.insert(output, range);
                self.ranges.extend(
                    operator.inputs.iter().flatten().filter(|&&input| uses[input] == 1).map(|&input| (input, range)),
                );
            }
        }
        Ok(())
    }

    fn is_measured(&self, tensor: usize) -> bool {
        self.statistics.get(&tensor).is_some_and(|own| own.extremes.iter().all(|extreme| extreme.abs() < MAX_MAGNITUDE))
    }

    fn range(&self, tensor: usize) -> Result<[f32; 2]> {
        match (self.ranges.get(&tensor), self.subgraph.tensors[tensor].value()) {
            (Some(&range), _) => Ok(range),
            (None, None) => self.statistics[&tensor].best_range(self.machine),
            (None, Some(value)) => {
                let [low, high] = compute(self.machine, [&value], |[x]| {
                    [Reduction::Min, Reduction::Max].map(|op| x.flatten().reduce(op, &[0]))
                })?;
                Ok([low.item::<f32>()?.min(0.0), high.item::<f32>()?.max(0.0)])
            }
        }
    }

    fn can_take_levels(&self, operator: &Operator) -> Result<bool> {
        let (name, tensors, inputs) =
            (&*operator.name, &self.subgraph.tensors, Vec::from_iter(operator.inputs.iter().flatten().copied()));
        let is_constant = |tensor: &usize| tensors[*tensor].constant.is_some();
        let is_suited = match filter_axis(name) {
            Some(_) => is_constant(&inputs[1]) && is_constant(&inputs[inputs.len() - 1]),
            None if name == "FAKE_QUANT" => true,
            // A layer is worth a conversion, and any other operator goes on as its operands came.
            None if name == "BATCH_MATMUL" => true,
            None if MOVING.contains(&name) => self.lacks_floats[inputs[0]],
            None => {
                COMPUTING.contains(&name)
                    && inputs.iter().all(|input| is_constant(input) || self.twins.contains_key(input))
            }
        };
        let mut fits = is_suited && self.is_measured(operator.outputs[0]);
        for &input in inputs.iter().filter(|&&input| tensors[input].dtype == DType::F32) {
            fits = fits
                && tensors[input].value().map_or(Ok(self.is_measured(input)), |value| {
                    magnitude(self.machine, &value).map(|size| size < MAX_MAGNITUDE)
                })?;
        }
        Ok(fits)
    }

    fn declare_twin(&mut self, tensor: usize, quantization: Quantization) -> usize {
        self.subgraph.declare(Declaration {
            dtype: DType::I8,
            quantization: Some(quantization),
            ..self.subgraph.tensors[tensor].clone()
        })
    }

    fn quantization(&self, twin: usize) -> Quantization {
        self.subgraph.tensors[twin].quantization.clone().unwrap_or_default()
    }

    fn need_floats(&mut self, tensor: usize) {
        if std::mem::take(&mut self.lacks_floats[tensor]) {
            self.subgraph.operators.push(Operator::new("DEQUANTIZE", &[self.twins[&tensor]], &[tensor], Vec::new()));
        }
    }

    /// A tensor's levels: these, or else any.
    fn levels(&mut self, tensor: usize, wanted: Option<&Quantization>) -> Result<usize> {
        let twin = self.twins.get(&tensor).copied();
        if let Some(twin) = twin.filter(|&twin| wanted.is_none_or(|wanted| *wanted == self.quantization(twin))) {
            return Ok(twin);
        }
        let quantization = wanted.cloned().map_or_else(|| self.range(tensor).map(grid), Ok)?;
        let new = if let Some(value) = self.subgraph.tensors[tensor].value() {
            let (scale, zero) = (f64::from(quantization.scales[0]), quantization.zero_points[0] as f64);
            let [levels] = compute(self.machine, [&value], |[x]| {
                [((x / scale).round() + zero).maximum(-128).minimum(127).cast(DType::I8)]
            })?;
            let constant = Declaration::of_constant(&self.subgraph.tensors[tensor].name, &levels);
            self.subgraph.declare(Declaration { quantization: Some(quantization), ..constant })
        } else {
            let new = self.declare_twin(tensor, quantization);
            self.subgraph.operators.push(Operator::new("QUANTIZE", &[twin.unwrap_or(tensor)], &[new], Vec::new()));
            new
        };
        self.twins.entry(tensor).or_insert(new);
        Ok(new)
    }

    fn in_levels(&mut self, float: &Operator) -> Result<()> {
        let (mut operator, output, name) = (float.clone(), float.outputs[0], &*float.name);
        let mut inputs: Vec<_> = float.inputs.iter().flatten().copied().collect();
        let quantization = match name {
            "LOGISTIC" | "SOFTMAX" => Quantization { scales: vec![1.0 / 256.0], zero_points: vec![-128], axis: 0 },
            "TANH" => Quantization { scales: vec![1.0 / 128.0], zero_points: vec![0], axis: 0 },
            _ if MOVING.contains(&name) => self.quantization(self.twins[&inputs[0]]),
            _ => grid(self.range(output)?),
        };
        self.lacks_floats[output] = true;
        if name == "FAKE_QUANT" {
            let twin = self.levels(inputs[0], Some(&quantization))?;
            self.twins.insert(output, twin);
            return Ok(());
        }
        if let Some(axis) = filter_axis(name) {
            self.quantize_layer(name, axis, &mut inputs)?;
        }
        for input in &mut inputs {
            if self.subgraph.tensors[*input].dtype == DType::F32 {
                *input = self.levels(*input, (name == "CONCATENATION").then_some(&quantization))?;
            }
        }
        (operator.inputs, operator.outputs) =
            (inputs.into_iter().map(Some).collect(), vec![self.declare_twin(output, quantization)]);
        self.twins.insert(output, operator.outputs[0]);
        self.subgraph.operators.push(operator);
        Ok(())
    }

    /// The bias makes up for what rounding the weights adds to a mean input.
    fn quantize_layer(&mut self, name: &str, axis: usize, inputs: &mut [usize]) -> Result<()> {
        let (x, last) = (inputs[inputs.len() - 2 - usize::from(name != "TRANSPOSE_CONV")], inputs.len() - 1);
        let (levels, tensors) = (self.levels(x, None)?, &self.subgraph.tensors);
        let (Some(weights), Some(bias)) = (tensors[inputs[1]].value(), tensors[inputs[last]].value()) else {
            return Ok(());
        };
        let scale = self.quantization(levels).scales[0];
        let least: Vec<_> = bias.values::<f32>()?.iter().map(|bias| bias.abs() / (scale * MAX_BIAS)).collect();
        let filter = quantized(self.machine, &tensors[inputs[1]].name, &weights, Some(axis), Some(&least))?;
        let own = filter.quantization.clone().unwrap_or_default();

        let means = self
            .statistics
            .get(&x)
            .map(|it| &it.means)
            .filter(|means| name != "TRANSPOSE_CONV" && Some(&means.len()) == weights.shape().last());
        let (means, scales) =
            (Tensor::vector(means.cloned().unwrap_or_else(|| vec![0.0])), Tensor::vector(own.scales.clone()));
        let operands = [&weights, &filter.value().unwrap_or_else(|| weights.clone()), &scales, &means, &bias];
        let [bias] = compute(self.machine, operands, |[weights, levels, scales, means, bias]| {
            let errors = (levels.cast(DType::F32) * scales.along(axis, weights.rank()) - weights) * means;
            let shift = errors.sum(&Vec::from_iter((0..weights.rank()).filter(|&other| other != axis))).flatten();
            [((bias - shift) / (scales * f64::from(scale))).round().cast(DType::I32)]
        })?;
        let quantization = Quantization { scales: own.scales.iter().map(|own| own * scale).collect(), axis: 0, ..own };
        let bias = Declaration {
            quantization: Some(quantization),
            ..Declaration::of_constant(&tensors[inputs[last]].name, &bias)
        };
        (inputs[1], inputs[last]) = (self.subgraph.declare(filter), self.subgraph.declare(bias));
        Ok(())
    }
}
