//! How far a quantized model is from its floats. An error is the norm of the difference, over that of the floats.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use thalweg_formats::tflite::Model;
use thalweg_ir::Machine;
use thalweg_runtime::Session;
use thalweg_tensor::{DType, Result};

use super::runner::{Runner, compute};
use super::{Sample, node_names};

pub struct Report {
    /// Each with its key. That of an output that is not of floats is the share of its elements that differ.
    pub outputs: Vec<(String, f64)>,
    /// Those that add any error, from the most down.
    pub layers: Vec<Layer>,
}

pub struct Layer {
    /// That of the first node that went into it.
    pub name: String,
    pub operator: String,
    /// The largest error among its inputs, and that of its result.
    pub before: f64,
    pub after: f64,
}

impl Layer {
    /// Independent errors add as their squares.
    fn loss(&self) -> f64 {
        self.after.powi(2) - self.before.powi(2)
    }
}

pub(super) fn measure(
    session: &Session,
    machine: &Arc<Machine>,
    [float, small]: [&Model; 2],
    twins: &FxHashMap<usize, usize>,
    samples: &[Sample],
) -> Result<Report> {
    let main = &float.subgraphs[0];
    let tensors: Vec<_> = main.operators.iter().flat_map(|operator| &operator.outputs).copied().collect();
    let counterparts: Vec<_> = tensors.iter().map(|tensor| *twins.get(tensor).unwrap_or(tensor)).collect();
    let (exact, rough) = (Runner::new(session, float, &tensors)?, Runner::new(session, small, &counterparts)?);
    let mut sums = vec![[0f64; 2]; main.tensors.len()];
    for sample in samples {
        for (at, (want, got)) in exact.run(sample)?.iter().zip(rough.run(sample)?).enumerate() {
            let quantization = &small.subgraphs[0].tensors[counterparts[at]].quantization;
            let (scale, zero) =
                quantization.as_ref().map_or((1.0, 0.0), |it| (f64::from(it.scales[0]), it.zero_points[0] as f64));
            let terms = compute(machine, [want, &got], |[want, got]| {
                let (want, got) = (want.flatten(), got.flatten());
                let terms = if want.dtype() == DType::F32 {
                    let is_finite = want.abs().less(f64::INFINITY);
                    [(got.cast(DType::F32) - zero) * scale - want, want].map(|x| is_finite.select(x.square(), 0))
                } else {
                    [want.not_equal(got), want.equal(want)].map(|holds| holds.cast(DType::F32))
                };
                terms.map(|terms| terms.sum(&[0]))
            })?;
            for (sum, term) in sums[tensors[at]].iter_mut().zip(terms) {
                *sum += f64::from(*term.item::<f32>()?);
            }
        }
    }
    let is_float = |tensor: usize| main.tensors[tensor].dtype == DType::F32;
    let error = |tensor: usize| match sums[tensor] {
        [0.0, _] => 0.0,
        [wrong, all] if is_float(tensor) => (wrong / all).sqrt(),
        [wrong, all] => wrong / all,
    };
    let layers =
        main.operators.iter().filter(|operator| operator.outputs.first().is_some_and(|&output| is_float(output))).map(
            |operator| Layer {
                name: node_names(&main.tensors[operator.outputs[0]].name).next().unwrap_or_default().into(),
                operator: operator.name.clone(),
                before: operator.inputs.iter().flatten().map(|&input| error(input)).fold(0.0, f64::max),
                after: error(operator.outputs[0]),
            },
        );
    let mut layers: Vec<_> = layers.filter(|layer| layer.loss() > 0.0).collect();
    layers.sort_by(|a, b| b.loss().total_cmp(&a.loss()));
    Ok(Report {
        outputs: float.signatures[0].outputs.iter().map(|(key, tensor)| (key.clone(), error(*tensor))).collect(),
        layers,
    })
}
