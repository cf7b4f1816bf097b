//! The spellings of ParseExample, which differ in where they keep the keys, and ParseSequenceExample.

use buffa::Message;
use rustc_hash::FxHashMap;
use thalweg_formats::message::decode;
use thalweg_formats::proto::{Example, Feature, Features, SequenceExample};
use thalweg_graph::PartialShape;

use super::feature::{self, Cell, cell, count};
use crate::prelude::*;
use crate::string::quoted;

pub(super) const OPS: &[Op] = &[
    Op::host("ParseExample", parse_example),
    Op::host("ParseExampleV2", parse_example),
    Op::host("ParseSingleExample", parse_example),
    Op::host("ParseSingleSequenceExample", parse_single_sequence_example),
    Op::host("ParseSequenceExample", parse_sequence_example),
    Op::host("ParseSequenceExampleV2", parse_sequence_example),
];

fn parse_example(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (examples, outer) = decode_all::<Example>(call, "names")?;
    require!(call.op() != "ParseExample" || outer.len() == 1, "the examples must be a vector, not a scalar");
    require!(call.op() != "ParseSingleExample" || outer.is_empty(), "the example must be a scalar, not a vector");
    let schema = Schema { call, prefix: "" };
    schema.extract(examples.iter().map(|example| &*example.features), outer)
}

fn parse_sequence_example(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (examples, outer) = decode_all::<SequenceExample>(call, "debug_name")?;
    let mut outputs = Schema { call, prefix: "context_" }.extract(examples.iter().map(|e| &*e.context), outer)?;
    let schema = Schema { call, prefix: "feature_list_" };
    let sequences = |key: &Text| -> Vec<Option<&[Feature]>> {
        let lists =
            examples.iter().map(|example| example.feature_lists.feature_list.iter().rfind(|list| *key == list.key));
        lists.map(|list| Some(&list?.value.feature[..])).collect()
    };

    let (keys, dtypes) = schema.keyed::<DType>("sparse", "sparse_types")?;
    outputs.extend(for_each_key(&keys, |at| {
        let (cells, outer) = padded_steps(&sequences(&keys[at]), outer);
        feature::sparse(&cells, &outer, dtypes[at])
    })?);

    let ((keys, dtypes), (_, shapes)) = (schema.keyed("dense", "dense_types")?, schema.keyed("dense", "dense_shapes")?);
    let may_be_missing = optional_lists(call, &keys)?;
    outputs.extend(for_each_key(&keys, |at| {
        let (sequences, shape): (_, &PartialShape) = (sequences(&keys[at]), &shapes[at]);
        require!(
            may_be_missing[at] || sequences.iter().all(Option::is_some),
            "it is required, and an example lacks it"
        );
        require!(
            sequences.iter().flatten().copied().flatten().all(|step| cell(step).is_some()),
            "one of its steps is empty"
        );
        let zeros = Tensor::zeros(dtypes[at], &shape.complete().ok_or_else(|| error!("its shape {shape} is open"))?)?;
        let lengths = sequences.iter().map(|steps| steps.unwrap_or_default().len() as i64);
        let (cells, padded) = padded_steps(&sequences, outer);
        Ok([feature::dense(&cells, &padded, shape, &zeros)?, Tensor::new(outer, lengths.collect())?])
    })?);

    let (keys, dtypes) = schema.keyed("ragged", "ragged_value_types")?;
    let (_, split_dtypes) = schema.keyed("ragged", "ragged_split_types")?;
    outputs.extend(for_each_key(&keys, |at| {
        let sequences: Vec<_> = sequences(&keys[at]).into_iter().map(Option::unwrap_or_default).collect();
        let cells: Vec<_> = sequences.iter().copied().flatten().map(cell).collect();
        let outer_splits = feature::splits(sequences.iter().map(|steps| steps.len()), split_dtypes[at])?;
        let inner_splits = feature::splits(cells.iter().map(|&cell| count(cell)), split_dtypes[at])?;
        Ok([feature::values(&cells, dtypes[at], None)?, outer_splits, inner_splits])
    })?);
    Ok(outputs)
}

/// It gives no lengths.
fn parse_single_sequence_example(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    call.inputs[0].dims::<0>()?;
    let mut outputs = parse_sequence_example(call)?;
    outputs.truncate(call.output_count()?);
    Ok(outputs)
}

/// Which of the dense lists may be missing. The newest op has a flag for each, and older ones name them.
fn optional_lists(call: &Call<'_>, keys: &[Text]) -> Result<Vec<bool>> {
    const NAME: &str = "feature_list_dense_missing_assumed_empty";
    let named: Vec<Text> = match call.input_list(NAME) {
        Ok([flags]) if flags.dtype() == DType::Bool => {
            require!(
                flags.len() == keys.len(),
                "{} flags say which of {} lists may be missing",
                flags.len(),
                keys.len()
            );
            return Ok(flags.values()?.into());
        }
        Ok([names]) => names.values()?.into(),
        _ => call.attr(NAME)?,
    };
    Ok(keys.iter().map(|key| named.contains(key)).collect())
}

/// A cell for each step of each sequence up to the longest, and the shape that they fill.
fn padded_steps<'a>(sequences: &[Option<&'a [Feature]>], outer: &[usize]) -> (Vec<Cell<'a>>, Vec<usize>) {
    let longest = sequences.iter().flatten().map(|steps| steps.len()).max().unwrap_or(0);
    let cells = sequences.iter().flat_map(|&steps| (0..longest).map(move |step| cell(steps?.get(step)?)));
    (cells.collect(), [outer, &[longest]].concat())
}

/// The messages of the first input, and its shape.
fn decode_all<'a, M: Message>(call: &'a Call<'_>, names: &str) -> Result<(Vec<M>, &'a [usize])> {
    let serialized = &call.inputs[0];
    require!(
        serialized.rank() <= 1,
        "the examples must be a scalar or a vector, not of shape {:?}",
        serialized.shape()
    );
    if let Ok([names]) = call.input_list(names) {
        let fits = names.is_empty() || names.len() == serialized.len();
        require!(fits, "there are {} names for {} examples", names.len(), serialized.len());
    }
    let parse =
        |text: &Text| decode(text.to_bytes()).map_err(|_| error!("{} is not a serialized tf.Example", quoted(text)));
    Ok((serialized.values()?.iter().map(parse).collect::<Result<_>>()?, serialized.shape()))
}

/// Makes `N` tensors for each key, in the order that ops give them: every key's first, then every key's second.
fn for_each_key<const N: usize>(keys: &[Text], make: impl Fn(usize) -> Result<[Tensor; N]>) -> Result<Vec<Tensor>> {
    let made =
        (0..keys.len()).map(|at| make(at).map_err(|error| error.about(format!("the feature {}", quoted(&keys[at])))));
    let made = made.collect::<Result<Vec<_>>>()?;
    Ok((0..N).flat_map(|part| made.iter().map(move |parts| parts[part].clone())).collect())
}

/// The inputs and attributes that say which features are wanted. Their names share a prefix.
struct Schema<'a> {
    call: &'a Call<'a>,
    prefix: &'static str,
}

impl<'a> Schema<'a> {
    /// The keys of one layout, and an attribute that has an entry for each. Older ops have no ragged features.
    fn keyed<T>(&self, layout: &str, attr: &str) -> Result<(Vec<Text>, Vec<T>)>
    where
        Vec<T>: thalweg_graph::FromAttr<'a>,
    {
        let name = format!("{}{layout}_keys", self.prefix);
        let keys = match self.call.input_list(&name) {
            Ok(inputs) => inputs.iter().map(Tensor::values::<Text>).collect::<Result<Vec<_>>>()?.concat(),
            Err(_) => self.call.optional_attr::<Vec<Text>>(&name)?.unwrap_or_default(),
        };
        let entries: Vec<T> = self.call.operation.optional_attr(&format!("{}{attr}", self.prefix))?.unwrap_or_default();
        require!(keys.len() == entries.len(), "there are {} {name} for {} {attr}", keys.len(), entries.len());
        Ok((keys, entries))
    }

    fn extract<'e>(&self, rows: impl ExactSizeIterator<Item = &'e Features>, outer: &[usize]) -> Result<Vec<Tensor>> {
        let (sparse_keys, sparse_dtypes) = self.keyed::<DType>("sparse", "sparse_types")?;
        let (dense_keys, shapes) = self.keyed::<PartialShape>("dense", "dense_shapes")?;
        let (ragged_keys, ragged_dtypes) = self.keyed::<DType>("ragged", "ragged_value_types")?;
        let (_, split_dtypes) = self.keyed::<DType>("ragged", "ragged_split_types")?;
        let defaults = self.call.input_list(&format!("{}dense_defaults", self.prefix))?;
        require!(defaults.len() == shapes.len(), "there are {} defaults for {} shapes", defaults.len(), shapes.len());

        let keys = sparse_keys.iter().chain(&dense_keys).chain(&ragged_keys);
        let mut columns: FxHashMap<_, Vec<Cell<'e>>> = keys.map(|key| (&key[..], vec![None; rows.len()])).collect();
        for (row, features) in rows.enumerate() {
            for entry in &features.feature {
                if let Some(column) = columns.get_mut(&entry.key[..]) {
                    column[row] = cell(&entry.value);
                }
            }
        }
        let sparse =
            for_each_key(&sparse_keys, |at| feature::sparse(&columns[&*sparse_keys[at]], outer, sparse_dtypes[at]))?;
        let dense = for_each_key(&dense_keys, |at| {
            Ok([feature::dense(&columns[&*dense_keys[at]], outer, &shapes[at], &defaults[at])?])
        })?;
        let ragged = for_each_key(&ragged_keys, |at| {
            let cells = &columns[&*ragged_keys[at]];
            let splits = feature::splits(cells.iter().map(|&cell| count(cell)), split_dtypes[at])?;
            // A single example has no rows to split.
            let splits = if outer.is_empty() { splits.window(0, &[0])? } else { splits };
            Ok([feature::values(cells, ragged_dtypes[at], None)?, splits])
        })?;
        Ok([sparse, dense, ragged].concat())
    }
}
