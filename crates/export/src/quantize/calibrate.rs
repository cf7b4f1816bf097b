//! What the floats of a model's first subgraph are like on real data.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use thalweg_formats::tflite::Model;
use thalweg_ir::{Dim, Machine, Reduction};
use thalweg_runtime::Session;
use thalweg_tensor::{DType, Result, Tensor, require};

use super::Sample;
use super::runner::{Runner, compute};

/// About so many elements of each tensor are kept, to choose its range by.
const KEPT_ELEMENTS: usize = 1 << 15;
/// A prime, so that steps of this many meet every channel.
const STRIDE: usize = 1_000_003;
/// Those elements may miss a rare large one that matters, so a range keeps at least the last of these shares.
const SHARES: [f32; 5] = [1.0, 0.9, 0.8, 0.7, 0.6];
const MAX_GAIN: f32 = 2.0;

#[derive(Default)]
pub(super) struct Statistics {
    /// The least and the greatest element, and zero. They are not finite if an element was not.
    pub(super) extremes: [f32; 2],
    /// For each position along the last axis.
    pub(super) means: Vec<f32>,
    elements: Vec<f32>,
    /// The mean square of each sample.
    powers: Vec<f32>,
}

/// For each input and result of an operator that is of floats.
pub(super) fn observe(
    session: &Session,
    machine: &Arc<Machine>,
    model: &Model,
    samples: &[Sample],
) -> Result<FxHashMap<usize, Statistics>> {
    require!(!samples.is_empty(), "there is no data to calibrate on");
    let main = &model.subgraphs[0];
    let computed = main.inputs.iter().chain(main.operators.iter().flat_map(|operator| &operator.outputs)).copied();
    let is_measurable = |&tensor: &usize| {
        main.tensors[tensor].dtype == DType::F32
            && main.tensors[tensor].shape.complete().is_some_and(|shape| !shape.contains(&0))
    };
    let tensors: Vec<_> = computed.filter(is_measurable).collect();
    let (runner, mut all) = (Runner::new(session, model, &tensors)?, FxHashMap::<usize, Statistics>::default());
    for (number, sample) in samples.iter().enumerate() {
        for (&tensor, value) in tensors.iter().zip(runner.run(sample)?) {
            let (own, columns) = (all.entry(tensor).or_default(), value.shape().last().copied().unwrap_or(1));
            let [low, high, means, power] = compute(machine, [&value], |[x]| {
                let rows = x.reshape(&[x.count() / columns, Dim::from(columns)]);
                let [low, high] = [Reduction::Min, Reduction::Max].map(|op| x.flatten().reduce(op, &[0]));
                [low, high, rows.mean(&[0]), x.flatten().square().mean(&[0])]
            })?;
            own.powers.push(*power.item()?);
            let [low, high] = [*low.item::<f32>()?, *high.item()?];
            own.extremes =
                [own.extremes[0].min(low), if high.is_nan() { f32::INFINITY } else { own.extremes[1].max(high) }];
            own.means.resize(columns, 0.0);
            own.means
                .iter_mut()
                .zip(means.values::<f32>()?)
                .for_each(|(sum, mean)| *sum += mean / samples.len() as f32);
            let (elements, count) = (value.values::<f32>()?, KEPT_ELEMENTS.div_ceil(samples.len()).min(value.len()));
            own.elements
                .extend((number * count..(number + 1) * count).map(|at| elements[at * STRIDE % elements.len()]));
        }
    }
    Ok(all)
}

impl Statistics {
    /// Where samples differ in size, later inputs will outgrow them all. This makes a typical sample as much larger than
    /// the largest as that is than it.
    fn gain(&self) -> f32 {
        let mut powers = self.powers.clone();
        powers.sort_by(f32::total_cmp);
        (powers[powers.len() - 1] / powers[powers.len() / 2]).min(MAX_GAIN)
    }

    /// The range in which rounding and clipping together lose least, by the squares of the errors.
    pub(super) fn best_range(&self, machine: &Arc<Machine>) -> Result<[f32; 2]> {
        // Too few elements say little about the tails.
        if self.elements.len() < KEPT_ELEMENTS / 2 {
            return Ok(self.extremes);
        }
        let (gain, [low, high]) = (self.gain(), self.extremes);
        let elements = Tensor::vector(self.elements.iter().map(|element| element * gain).collect());
        let [lows, highs] = [low, high].map(|extreme| Tensor::vector(SHARES.map(|share| share * extreme).into()));
        let [below, above] = compute(machine, [&elements, &lows, &highs], |[x, lows, highs]| {
            [lows.expand_dims(1) - x, x - highs.expand_dims(1)].map(|excess| excess.maximum(0).square().mean(&[1]))
        })?;
        let ends = |extreme: f32, losses: &[f32]| {
            Vec::from_iter(SHARES.iter().zip(losses).map(|(share, &loss)| (share * extreme, loss)))
        };
        let (lows, highs) = (ends(low, below.values()?), ends(high, above.values()?));
        // Zero is a level, so what a ReLU has cut off is not rounded.
        let rounded =
            self.elements.iter().filter(|&&element| element != 0.0).count() as f32 / self.elements.len() as f32;
        let pairs = lows.iter().flat_map(|low| highs.iter().map(move |high| ([low.0, high.0], low.1 + high.1)));
        let losses = pairs
            .map(|([low, high], clipped)| ([low, high], clipped + rounded * ((high - low) / 255.0).powi(2) / 12.0));
        Ok(losses.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(self.extremes, |(range, _)| range))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_extreme_is_clipped_only_where_the_samples_are_alike() {
        let high_end = |powers: [f32; 3]| {
            let elements = (0..KEPT_ELEMENTS).map(|at| (at % 11) as f32 / 2.0).collect();
            let statistics = Statistics { extremes: [0.0, 10.0], elements, powers: powers.into(), means: Vec::new() };
            statistics.best_range(&Arc::new(Machine::new(1))).unwrap()[1]
        };
        assert_eq!([[1.0; 3], [1.0, 1.5, 1.0], [1.0, 1.0, 9.0], [0.0; 3]].map(high_end), [6.0, 8.0, 10.0, 10.0]);
    }
}
