//! Feature crosses: for each example, every way of taking one value from each column, joined or hashed.

use siphasher::sip::SipHasher24;
use thalweg_tensor::element_count;

use super::rearrange::sparse_list;
use super::sets::{Token, tokens};
use super::tensor::{Sparse, assemble};
use crate::prelude::*;
use crate::ragged::{covering_splits, splits_tensor};

pub(super) const OPS: &[Op] = &[
    Op::host("SparseCross", sparse_cross),
    Op::host("SparseCrossV2", joined_cross),
    Op::host("SparseCrossHashed", keyed_cross),
    Op::host("RaggedCross", ragged_cross),
];

const SEPARATOR: &[u8] = b"_X_";

struct Column<'a> {
    values: Vec<Token<'a>>,
    /// Where each example's values start, and where the last one's end.
    splits: Vec<usize>,
    is_dense: bool,
}

impl<'a> Column<'a> {
    fn new(values: &'a Tensor, examples: usize, split: impl FnMut(usize) -> usize) -> Result<Self> {
        require!(matches!(values.dtype(), DType::I64 | DType::String), "a feature cannot be {}", values.dtype());
        let mut splits = Vec::new();
        allowance::reserve(&mut splits, examples + 1)?;
        splits.extend((0..=examples).map(split));
        Ok(Column { values: tokens(values)?, splits, is_dense: false })
    }

    fn dense(matrix: &'a Tensor) -> Result<Self> {
        let [examples, width] = matrix.dims()?;
        Ok(Column { is_dense: true, ..Column::new(matrix, examples, |example| example * width)? })
    }

    fn sparse(Sparse { indices, values, shape }: Sparse<'a>) -> Result<Self> {
        let &[examples, _] = shape else { bail!("a feature must be a matrix, not of shape {shape:?}") };
        let mut next = 0;
        Column::new(values, examples as usize, |example| {
            let start = next;
            next += (start..indices.len).take_while(|&entry| indices.get(entry)[0] == example as i64).count();
            start
        })
    }

    fn ragged(values: &'a Tensor, splits: &Tensor) -> Result<Self> {
        let splits = covering_splits(splits, values.dims::<1>()?[0])?;
        Column::new(values, splits.len() - 1, |example| splits[example])
    }

    fn of_example(&self, example: usize) -> std::ops::Range<usize> {
        self.splits[example]..self.splits[example + 1]
    }
}

struct Crosses<'a> {
    columns: Vec<Column<'a>>,
    splits: Vec<usize>,
}

impl<'a> Crosses<'a> {
    fn new(columns: Vec<Column<'a>>) -> Result<Self> {
        let counts: Vec<_> = columns.iter().map(|column| column.splits.len() - 1).collect();
        require!(counts.iter().all(|&count| count == counts[0]), "the features have {counts:?} examples");
        let mut splits = vec![0usize];
        for example in 0..counts.first().copied().unwrap_or(0) {
            let lens: Vec<_> = columns.iter().map(|column| column.of_example(example).len()).collect();
            splits.push(splits[example].saturating_add(element_count(&lens)?));
        }
        Ok(Crosses { columns, splits })
    }

    /// The sparse features, and then the dense ones.
    fn of(call: &'a Call<'_>) -> Result<Self> {
        let sparse = sparse_list(call, ["indices", "values", "shapes"])?.into_iter().map(Column::sparse);
        Crosses::new(sparse.chain(call.input_list("dense_inputs")?.iter().map(Column::dense)).collect::<Result<_>>()?)
    }

    /// One result for each cross, from what `prepare` makes of its values. The last column varies fastest.
    fn map<P, R>(&self, prepare: impl Fn(&Column<'a>, Token<'a>) -> P, finish: impl Fn(&[&P]) -> R) -> Result<Vec<R>> {
        let prepared: Vec<Vec<P>> = self
            .columns
            .iter()
            .map(|column| column.values.iter().map(|&value| prepare(column, value)).collect())
            .collect();
        let (count, mut results, mut chosen) = (self.splits[self.splits.len() - 1], Vec::new(), Vec::new());
        allowance::reserve(&mut results, count)?;
        for (example, bounds) in self.splits.windows(2).enumerate() {
            for mut rest in 0..bounds[1] - bounds[0] {
                chosen.clear();
                for (column, prepared) in self.columns.iter().zip(&prepared).rev() {
                    let choices = &prepared[column.of_example(example)];
                    chosen.push(&choices[rest % choices.len()]);
                    rest /= choices.len();
                }
                chosen.reverse();
                results.push(finish(&chosen));
            }
        }
        Ok(results)
    }

    fn joined(&self, separator: &[u8]) -> Result<Tensor> {
        let text = |_: &Column<'a>, value| match value {
            Token::Number(number) => Text::from(number.to_string()),
            Token::Text(text) => text.clone(),
        };
        let join = |texts: &[&Text]| Text::from(texts.iter().map(|text| &text[..]).collect::<Vec<_>>().join(separator));
        self.map(text, join).map(Tensor::vector)
    }

    /// Without a positive number of buckets, a hash only loses its sign.
    fn hashed(&self, seed: Option<u64>, buckets: i64, hash: impl Fn(&Column<'a>, Token<'a>) -> u64) -> Result<Tensor> {
        let buckets = if buckets > 0 { buckets } else { i64::MAX } as u64;
        let chain = |hashes: &[&u64]| seed.into_iter().chain(hashes.iter().map(|&&hash| hash)).reduce(mix).unwrap_or(0);
        self.map(hash, |hashes| (chain(hashes) % buckets) as i64).map(Tensor::vector)
    }

    /// As the attributes of the first ops have it. A number is its own hash.
    fn by_attributes(&self, call: &Call<'_>, is_hashed: bool) -> Result<Tensor> {
        if !is_hashed {
            return self.joined(SEPARATOR);
        }
        self.hashed(Some(call.attr::<i64>("hash_key")? as u64), call.attr("num_buckets")?, |_, value| match value {
            Token::Number(number) => number as u64,
            Token::Text(text) => farmhash::fingerprint64(text),
        })
    }

    fn sparse(&self, values: Tensor) -> Result<Vec<Tensor>> {
        let lens = self.splits.windows(2).map(|bounds| (bounds[1] - bounds[0]) as i64);
        let indices = (0..).zip(lens.clone()).flat_map(|(example, len)| (0..len).flat_map(move |at| [example, at]));
        Ok(assemble(indices.collect(), values, vec![lens.len() as i64, lens.max().unwrap_or(0)])?.into())
    }
}

/// TensorFlow's fingerprint of two fingerprints.
fn mix(a: u64, b: u64) -> u64 {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let stir = |x: u64| {
        let product = x.wrapping_mul(MULTIPLIER);
        product ^ (product >> 47)
    };
    stir(stir(a ^ MULTIPLIER ^ stir(b).wrapping_mul(MULTIPLIER)))
}

fn sparse_cross(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let crosses = Crosses::of(call)?;
    crosses.sparse(crosses.by_attributes(call, call.attr::<DType>("out_type")? == DType::I64)?)
}

fn joined_cross(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let crosses = Crosses::of(call)?;
    let separator = &call.input_list("sep")?[0];
    separator.dims::<0>()?;
    crosses.sparse(crosses.joined(separator.item::<Text>()?)?)
}

/// Of a number, TensorFlow hashes only the low four bytes.
fn keyed_cross(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (crosses, [.., buckets, is_strong, salt]) = (Crosses::of(call)?, &call.inputs[..]) else {
        bail!("there are too few inputs")
    };
    let &[first, second] = salt.values::<i64>()? else { bail!("the salt must be two numbers, not {}", salt.len()) };
    let strong = is_strong.item::<bool>()?.then(|| SipHasher24::new_with_keys(first as u64, second as u64));
    let hash = |bytes: &[u8]| strong.map_or_else(|| farmhash::fingerprint64(bytes), |hasher| hasher.hash(bytes));
    crosses.sparse(crosses.hashed(None, buckets.int()?, |column, value| match value {
        Token::Number(number) if column.is_dense && strong.is_none() => number as u64,
        Token::Number(number) => hash(&(number as u32).to_le_bytes()),
        Token::Text(text) => hash(text),
    })?)
}

fn ragged_cross(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ragged = call.input_list("ragged_values")?.iter().zip(call.input_list("ragged_row_splits")?);
    let mut ragged = ragged.map(|(values, splits)| Column::ragged(values, splits));
    let mut sparse =
        sparse_list(call, ["sparse_indices", "sparse_values", "sparse_shape"])?.into_iter().map(Column::sparse);
    let (mut dense, order) =
        (call.input_list("dense_inputs")?.iter().map(Column::dense), call.attr::<&str>("input_order")?);
    let column = |kind| match kind {
        'R' => ragged.next(),
        'S' => sparse.next(),
        'D' => dense.next(),
        _ => None,
    };
    let columns: Option<Result<_>> = order.chars().map(column).collect();
    let columns = columns.filter(|_| ragged.len() + sparse.len() + dense.len() == 0);
    let crosses = Crosses::new(columns.ok_or_else(|| error!("the order {order:?} does not name each input once"))??)?;
    let values = crosses.by_attributes(call, call.attr::<DType>("out_values_type")? == DType::I64)?;
    Ok([values, splits_tensor(call.attr("out_row_splits_type")?, &crosses.splits)?].into())
}
