//! From a path to the model that it holds, however that is stored.

use std::fs;
use std::path::Path;

use thalweg_tensor::{Error, Result, error, require};

use crate::access::Access;
use crate::checkpoint::Checkpoint;
use crate::proto::{GraphDef, MetaGraphDef};
use crate::saved_model::{FILE_NAMES, Format, SavedModel};
use crate::{archive, lookalike, message, search, table, tfjs, tflite};

/// What the caller says about a model, besides where it is.
#[derive(Clone, Copy)]
pub struct Choices<'a> {
    pub tags: Option<&'a [String]>,
    /// A prefix, a file of a checkpoint, or a folder with a latest one.
    pub checkpoint: Option<&'a Path>,
    /// Where it may read, besides its own folder.
    pub access: &'a Access,
}

pub fn open(path: &Path, choices: Choices<'_>) -> Result<SavedModel> {
    let unpacked =
        if path.is_file() { archive::unpack(path).map_err(|error| error.about(path.display()))? } else { None };
    let mut model = match &unpacked {
        Some(folder) => open_unpacked(folder.path(), choices).map_err(|error| error.about(path.display())),
        None => open_unpacked(path, choices),
    }?;
    model.unpacked = unpacked;
    if let Some(tags) = choices.tags.filter(|tags| !tags.is_empty() && model.tag_sets.is_empty()) {
        return Err(error!(NotFound, "{} is a bare graph, so it lacks the tags {:?}", path.display(), tags.join(",")));
    }
    if let Some(checkpoint) = choices.checkpoint {
        let has_variables = !matches!(model.format, Format::GraphDef | Format::TfJs | Format::TfLite);
        require!(has_variables, "{} does not say how to restore a checkpoint, as a .meta file does", path.display());
        let access = Access::unconfined();
        let prefix =
            search::latest_checkpoint(checkpoint, &access).or_else(|| search::checkpoint_at(checkpoint, &access));
        model.checkpoint = Some(prefix.unwrap_or_else(|| checkpoint.into()));
    }
    Ok(model)
}

/// The folder that holds a file, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn open_unpacked(path: &Path, choices: Choices<'_>) -> Result<SavedModel> {
    let mut access = choices.access.clone();
    access.allow_read(if path.is_dir() { path } else { folder_of(path) });
    let file = if path.is_dir() { &search::model_in(path, &access)? } else { path };
    let folder = folder_of(file);
    if tflite::is_one(file) {
        let operators = Some(tflite::open(file).map_err(|error| error.about(file.display()))?);
        return Ok(SavedModel {
            operators,
            ..SavedModel::of_graph(MetaGraphDef::default(), file, folder, Format::TfLite)
        });
    }

    let is_prefix = if file.is_file() { table::is_one(file) } else { Checkpoint::exists(file, &access) };
    if let Some(prefix) = search::checkpoint_at(file, &access).or_else(|| is_prefix.then(|| file.into())) {
        let graph = search::meta_graph_of(&prefix);
        if !graph.is_file() {
            let error = error!("{} is a checkpoint, which holds weights and no graph", file.display());
            return Err(error.note("try", "name the .meta file or SavedModel that has its graph, with --checkpoint"));
        }
        access.readable(&graph).map_err(|error| error.about(graph.display()))?;
        return Ok(SavedModel { checkpoint: Some(prefix), ..meta_graph(&graph, folder)? });
    }
    fs::metadata(file).map_err(|cause| Error::from(cause).about(file.display()))?;
    match file.extension().unwrap_or_default().to_str() {
        // Frozen graphs are sometimes given a SavedModel's name too.
        _ if FILE_NAMES.iter().any(|name| file.ends_with(name)) => {
            SavedModel::read(file, folder, choices.tags).or_else(|error| bare_graph(file, folder).map_err(|_| error))
        }
        Some("meta") => {
            Ok(SavedModel { checkpoint: search::checkpoint_for(file, folder, &access), ..meta_graph(file, folder)? })
        }
        Some("json") => match tfjs::read(file, folder, &access) {
            Ok(meta_graph) => Ok(SavedModel::of_graph(meta_graph, file, folder, Format::TfJs)),
            Err(error) => Err(lookalike::of(file).unwrap_or_else(|| error.about(file.display()))),
        },
        // People rename a SavedModel's file.
        _ => bare_graph(file, folder).or_else(|error| match lookalike::of(file) {
            Some(mistake) => Err(mistake),
            None if file.is_file() => {
                SavedModel::read(file, folder, choices.tags).and_then(holding_a_graph).or(Err(error))
            }
            None => Err(error),
        }),
    }
}

fn meta_graph(file: &Path, folder: &Path) -> Result<SavedModel> {
    let model = SavedModel::of_graph(message::read(file)?, file, folder, Format::MetaGraph);
    holding_a_graph(model).map_err(|error| error.about(file.display()))
}

fn bare_graph(file: &Path, folder: &Path) -> Result<SavedModel> {
    let meta_graph = MetaGraphDef { graph_def: message::read::<GraphDef>(file)?.into(), ..MetaGraphDef::default() };
    holding_a_graph(SavedModel::of_graph(meta_graph, file, folder, Format::GraphDef))
        .map_err(|error| error.about(file.display()))
}

/// Protobuf skips the fields that it does not know, so many a file parses as an empty graph.
fn holding_a_graph(model: SavedModel) -> Result<SavedModel> {
    let graph = &model.meta_graph.graph_def;
    let is_graph = match graph.node.first() {
        Some(first) => !first.op.is_empty(),
        None => !graph.library.function.is_empty() || graph.versions.is_set(),
    };
    require!(is_graph, "it holds no TensorFlow graph");
    Ok(model)
}
