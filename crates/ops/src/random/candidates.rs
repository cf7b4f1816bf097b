//! Drawing the few classes that a sampled loss compares with the true ones.

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::philox::Words;
use super::source::reserve;
use crate::prelude::*;
use crate::string::read_file;

pub(super) const OPS: &[Op] = &[
    Op::host("UniformCandidateSampler", uniform),
    Op::host("LogUniformCandidateSampler", log_uniform),
    Op::host("LearnedUnigramCandidateSampler", learned),
    Op::host("ThreadUnsafeUnigramCandidateSampler", learned),
    Op::host("FixedUnigramCandidateSampler", fixed),
    Op::host("AllCandidateSampler", all),
    Op::host("ComputeAccidentalHits", accidental_hits),
];

const BLOCKS_PER_CANDIDATE: u128 = 512;

fn true_classes<'a>(call: &'a Call<'_>, range: Option<usize>) -> Result<&'a [i64]> {
    let ([_, columns], expected) = (call.inputs[0].dims()?, call.attr::<usize>("num_true")?);
    require!(columns == expected, "each example has {columns} true classes, and not {expected}");
    let classes = call.inputs[0].values::<i64>()?;
    if let Some((class, range)) =
        range.and_then(|range| Some((classes.iter().find(|&&class| class as usize >= range)?, range)))
    {
        bail!("the true class {class} is not in [0, {range})");
    }
    Ok(classes)
}

/// The candidates, and how often each true class and each candidate is expected among them.
fn sample(
    call: &Call<'_>,
    range: usize,
    draw: impl Fn(&mut Words) -> usize,
    chance: impl Fn(usize) -> f32,
) -> Result<Vec<Tensor>> {
    let (truths, count, is_unique) =
        (true_classes(call, Some(range))?, call.attr::<usize>("num_sampled")?, call.attr("unique")?);
    let mut possible = (0..range).filter(|&class| chance(class) > 0.0);
    require!(possible.nth(if is_unique { count - 1 } else { 0 }).is_some(), "too few classes can be drawn for {count}");
    let mut words = reserve(call, count as u128 * BLOCKS_PER_CANDIDATE)?.words();
    let (mut candidates, mut seen, mut tries) = (Vec::new(), FxHashSet::default(), 0);
    allowance::reserve(&mut candidates, count)?;
    while candidates.len() < count {
        allowance::check()?;
        candidates.extend(Some(draw(&mut words) as i64).filter(|&class| !is_unique || seen.insert(class)));
        tries += 1;
    }
    let expected = |&class: &i64| match chance(class as usize) {
        chance if tries == count => chance * count as f32,
        chance => -(tries as f32 * (-chance).ln_1p()).exp_m1(),
    };
    let of_truths = Tensor::new(call.inputs[0].shape(), truths.iter().map(expected).collect())?;
    let of_candidates = Tensor::vector(candidates.iter().map(expected).collect());
    Ok([Tensor::vector(candidates), of_truths, of_candidates].into())
}

fn uniform(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let range: usize = call.attr("range_max")?;
    sample(call, range, |words| words.wide_below(range as u64) as usize, |_| (1.0 / range as f64) as f32)
}

fn log_uniform(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let range: usize = call.attr("range_max")?;
    let span = (range as f64).ln_1p();
    let chance = |class| (((class as f64 + 2.0) / (class as f64 + 1.0)).ln() / span) as f32;
    sample(call, range, |words| ((words.double() * span).exp() as usize - 1) % range, chance)
}

/// How often each class has been true, plus one.
#[derive(Debug)]
struct Counts(Mutex<Vec<u32>>);

fn learned(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let range: usize = call.attr("range_max")?;
    require!(range < i32::MAX as usize, "range_max must fit in 31 bits, and {range} does not");
    let counts = call.own_state("counts", || allowance::admit(8 * range).map(|()| Counts(vec![1; range].into())))?;
    let mut counts = counts.object::<Counts>()?.0.lock();
    require!(counts.len() == range, "another sampler of this name has {} classes", counts.len());
    let mut total = 0;
    let accumulate = |count: &u32| {
        total += count;
        total
    };
    let ends: Vec<_> = counts.iter().map(accumulate).collect();
    let draw = |words: &mut Words| {
        let target = words.below(total);
        ends.partition_point(|&end| end <= target)
    };
    let outputs = sample(call, range, draw, |class| counts[class] as f32 / total as f32)?;
    let room = (i32::MAX as u32 - total) as usize;
    true_classes(call, None)?.iter().take(room).for_each(|&class| counts[class as usize] += 1);
    Ok(outputs)
}

/// Walker's alias method: a class is picked evenly, and then kept or traded for its alias.
struct Aliases {
    chances: Vec<f32>,
    kept_or: Vec<(f32, usize)>,
}

impl Aliases {
    fn new(weights: &[f32]) -> Aliases {
        let total: f64 = weights.iter().copied().map(f64::from).sum();
        let mut shares: Vec<_> =
            weights.iter().map(|&weight| f64::from(weight * weights.len() as f32) / total).collect();
        let (mut light, mut heavy): (Vec<_>, Vec<_>) = (0..weights.len()).partition(|&class| shares[class] < 1.0);
        let mut kept_or: Vec<_> = (0..weights.len()).map(|class| (1.0, class)).collect();
        while let (Some(class), Some(alias)) = (light.pop(), heavy.pop()) {
            kept_or[class] = (shares[class] as f32, alias);
            shares[alias] -= 1.0 - shares[class];
            if shares[alias] < 1.0 { &mut light } else { &mut heavy }.push(alias);
        }
        Aliases { chances: weights.iter().map(|weight| weight / total as f32).collect(), kept_or }
    }

    fn draw(&self, words: &mut Words) -> usize {
        let (luck, class) = (words.single(), words.below(self.kept_or.len() as u32) as usize);
        if luck < self.kept_or[class].0 { class } else { self.kept_or[class].1 }
    }
}

/// The weights are listed, or end the lines of a file. Reserved classes come first, and are never drawn.
fn fixed(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let range: usize = call.attr("range_max")?;
    let aliases = call.cached(|| {
        let (path, mut listed) = (call.attr::<Text>("vocab_file")?, call.attr::<Vec<f32>>("unigrams")?);
        require!(path.is_empty() != listed.is_empty(), "exactly one of vocab_file and unigrams must be given");
        if listed.is_empty() {
            let weight = |line: &str| line.rsplit(',').next()?.trim().parse::<f32>().ok();
            let text = read_file(call, &Tensor::scalar(path))?;
            for line in String::from_utf8_lossy(&text).lines().filter(|line| !line.is_empty()) {
                listed.push(weight(line).ok_or_else(|| error!("the line {line:?} does not end with a weight"))?);
            }
        }
        let (distortion, shards, shard) = (call.attr("distortion")?, call.attr("num_shards")?, call.attr("shard")?);
        let reserved = std::iter::repeat_n(0.0, call.attr("num_reserved_ids")?);
        let all = reserved.chain(listed.iter().map(|weight| weight.powf(distortion)));
        let weights: Vec<_> = all.skip(shard).step_by(shards).take(range.saturating_add(1)).collect();
        require!(weights.len() == range, "range_max is {range}, and the number of weights is not");
        Ok(Aliases::new(&weights))
    })?;
    sample(call, range, |words| aliases.draw(words), |class| aliases.chances[class])
}

fn all(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let count: usize = call.attr("num_sampled")?;
    true_classes(call, Some(count))?;
    let truths = &call.inputs[0];
    let classes = call.compute([truths], |[truths]| Ok(truths.builder().iota(count.into())))?;
    let ones =
        |like| call.compute([like], |[like]| Ok(like.builder().scalar(DType::F32, 1.0).broadcast_to(&like.shape())));
    Ok([classes.clone(), ones(truths)?, ones(&classes)?].into())
}

/// The candidates that are an example's true class, with a weight that removes them from a softmax.
fn accidental_hits(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (truths, per_example, [_]) =
        (true_classes(call, None)?, call.attr::<usize>("num_true")?, call.inputs[1].dims()?);
    let positions: FxHashMap<i64, i64> = call.inputs[1].values()?.iter().copied().zip(0..).collect();
    let hit = |(at, class): (usize, &i64)| Some(((at / per_example) as i32, *positions.get(class)?));
    let (examples, candidates): (Vec<_>, Vec<_>) = truths.iter().enumerate().filter_map(hit).unzip();
    let weights = Tensor::vector(vec![f32::MIN; examples.len()]);
    Ok([Tensor::vector(examples), Tensor::vector(candidates), weights].into())
}
