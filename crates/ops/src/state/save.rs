use std::path::Path;

use thalweg_formats::checkpoint_writer::{self, Saved};

use super::restore::parse_slice;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("SaveV2", save),
    Op::host("MergeV2Checkpoints", merge),
    Op::host("ShardedFilename", |call| sharded(call, &format!("{:05}", call.inputs[1].int()?))),
    Op::host("ShardedFilespec", |call| sharded(call, "?????")),
];

fn save(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (names, slices) = (call.inputs[1].values::<Text>()?, call.inputs[2].values::<Text>()?);
    let tensors = call.input_list("tensors")?;
    let agree = names.len() == tensors.len() && slices.len() == tensors.len();
    require!(agree, "there are {} names and {} slices for {} tensors", names.len(), slices.len(), tensors.len());
    let mut saved = Vec::new();
    for ((name, slice), tensor) in names.iter().zip(slices).zip(tensors) {
        let text = String::from_utf8_lossy(slice);
        let part_of = parse_slice(&text);
        require!(text.is_empty() || part_of.is_some(), "{text:?} is not a shape and a slice of it");
        saved.push(Saved { name, tensor, part_of });
    }
    checkpoint_writer::save(Call::path(call.inputs[0].item()?)?, call.files(), &saved)?;
    Ok(Vec::new())
}

fn merge(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ([sources, destination], files) = (call.inputs()?, call.files());
    let destination = Call::path(destination.item()?)?;
    let mut sources = sources.values::<Text>()?.iter().map(Call::path).collect::<Result<Vec<_>>>()?;
    if call.attr("allow_missing_files")? {
        sources.retain(|source| files.open(&source.with_added_extension("index")).is_ok());
    }
    require!(!sources.is_empty(), "there is no checkpoint to merge");
    checkpoint_writer::merge(&sources, destination, files)?;
    if call.attr("delete_old_dirs")? {
        // A folder that still holds something stays.
        let folders = sources.into_iter().filter_map(Path::parent).filter_map(|folder| files.writable(folder).ok());
        folders.for_each(|folder| _ = std::fs::remove_dir(folder));
    }
    Ok(Vec::new())
}

/// The first input, then `-SHARD-of-` and the last input.
fn sharded(call: &Call<'_>, shard: &str) -> Result<Vec<Tensor>> {
    let suffix = format!("-{shard}-of-{:05}", call.inputs[call.inputs.len() - 1].int()?);
    Ok([Tensor::scalar(Text::from([call.inputs[0].item::<Text>()?, suffix.as_bytes()].concat()))].into())
}
