//! Which file a folder's model is in, and which checkpoint goes with a meta graph.

use std::fs;
use std::path::{Path, PathBuf};

use thalweg_tensor::{Error, Result, error};

use crate::access::Access;
use crate::checkpoint::{Checkpoint, with_suffix};
use crate::proto::CheckpointState;
use crate::{lookalike, message, saved_model};

/// Bounds the search where links lead in a circle.
const MAX_DEPTH: usize = 32;
const MAX_LISTED: usize = 20;

/// A folder that holds a model in several forms, as those of model zoos do, gives the one that is meant for serving.
pub(crate) fn model_in(folder: &Path, access: &Access) -> Result<PathBuf> {
    let mut path = folder.to_owned();
    for _ in 0..MAX_DEPTH {
        path = best_entry(&path, access)?;
        if !access.readable(&path).map_err(|error| error.about(path.display()))?.is_dir() {
            return Ok(path);
        }
    }
    Err(error!(NotFound, "{} has no model in its first {MAX_DEPTH} levels", folder.display()))
}

fn best_entry(folder: &Path, access: &Access) -> Result<PathBuf> {
    let listing = fs::read_dir(folder).map_err(|cause| Error::from(cause).about(folder.display()))?;
    let mut names: Vec<_> = listing.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    // An archive made on a Mac has a shadow of every file.
    names.retain(|name| !name.starts_with('.') && name != "__MACOSX");
    names.sort();
    let (folders, mut files): (Vec<_>, Vec<_>) =
        names.iter().map(|name| &**name).partition(|n| folder.join(n).is_dir());
    files.retain(|name| folder.join(name).is_file());
    let ending = |suffix: &str| Vec::from_iter(files.iter().copied().filter(|name| name.ends_with(suffix)));

    let by_name = saved_model::FILE_NAMES.into_iter().chain(["model.json"]).find(|name| files.contains(name));
    let newest = folders.iter().filter_map(|&name| Some((name.parse::<u64>().ok()?, name))).max();
    let latest = latest_checkpoint(folder, access).map(|prefix| meta_graph_of(&prefix));
    let candidates = [
        Vec::from_iter(by_name),
        Vec::from_iter(folders.iter().copied().find(|&name| name == "saved_model")),
        Vec::from_iter(newest.map(|(_, name)| name)),
        ending(".pb"),
        Vec::from_iter(files.iter().copied().find(|name| Some(folder.join(name)) == latest)),
        ending(".meta"),
        ending(".pbtxt"),
        ending(".tflite"),
        if files.len() == 1 && folders.is_empty() { files.clone() } else { Vec::new() },
        if folders.len() == 1 { folders.clone() } else { Vec::new() },
    ];
    let listed = |names: &[&str]| names[..names.len().min(MAX_LISTED)].join("\n");
    match candidates.iter().find(|names| !names.is_empty()).map(Vec::as_slice) {
        Some([only]) => Ok(folder.join(only)),
        Some(several) => {
            Err(error!("{} holds several models: name one", folder.display()).note("found", listed(several)))
        }
        None => Err(lookalike::of_folder(folder).unwrap_or_else(|| {
            error!(NotFound, "{} is not a SavedModel, and holds no other graph", folder.display())
                .note("found", if names.is_empty() { "nothing".into() } else { listed(&[folders, files].concat()) })
        })),
    }
}

/// The checkpoint of the same name, or else the folder's latest, as a graph is often written only with the first.
pub(crate) fn checkpoint_for(meta_graph: &Path, folder: &Path, access: &Access) -> Option<PathBuf> {
    let own = Some(meta_graph.with_extension("")).filter(|prefix| Checkpoint::exists(prefix, access));
    own.or_else(|| latest_checkpoint(folder, access))
}

/// The prefix of the checkpoint that this path names, or names one file of.
pub(crate) fn checkpoint_at(path: &Path, access: &Access) -> Option<PathBuf> {
    let is_part = path.extension()?.to_str().is_some_and(|end| end == "index" || end.starts_with("data-"));
    Some(path.with_extension("")).filter(|prefix| is_part && Checkpoint::exists(prefix, access))
}

pub(crate) fn meta_graph_of(prefix: &Path) -> PathBuf {
    let name = prefix.file_name().unwrap_or_default().to_string_lossy();
    with_suffix(&prefix.with_file_name(name.split("-?????-of-").next().unwrap_or_default()), ".meta")
}

/// The file `checkpoint` gives a path on the machine that trained the model, of which only the last part still holds.
pub(crate) fn latest_checkpoint(folder: &Path, access: &Access) -> Option<PathBuf> {
    let state: CheckpointState = message::decode_any_form(access.read(&folder.join("checkpoint")).ok()?).ok()?;
    let name = state.model_checkpoint_path.rsplit(['/', '\\']).next()?;
    Some(folder.join(name)).filter(|prefix| Checkpoint::exists(prefix, access))
}
