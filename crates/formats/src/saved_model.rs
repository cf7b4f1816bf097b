//! SavedModel folders, and which graph a set of tags selects.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use thalweg_tensor::{Error, Result, error, require};

use crate::proto::{self, MetaGraphDef, SignatureDef};
use crate::{chunked, message, tflite};

pub const FILE_NAMES: [&str; 3] = ["saved_model.pb", "saved_model.pbtxt", "saved_model.cpb"];
pub const HUB_MODULE_MARK: &str = "tfhub_module.pb";
const INTERNAL_SIGNATURE_PREFIX: &str = "__saved_model_";

/// How a model was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    SavedModel,
    HubModule,
    MetaGraph,
    GraphDef,
    TfJs,
    TfLite,
}

/// One graph of a SavedModel. A model of any other format is given as one of these too.
pub struct SavedModel {
    /// The file that holds the graph.
    pub file: PathBuf,
    pub folder: PathBuf,
    pub meta_graph: MetaGraphDef,
    /// The tags of every graph in the file, this one's among them.
    pub tag_sets: Vec<Vec<String>>,
    pub format: Format,
    /// The prefix of the checkpoint that holds its variables.
    pub checkpoint: Option<PathBuf>,
    /// Holds `folder`, if the model came in an archive.
    pub unpacked: Option<TempDir>,
    /// The operators of a TFLite file, until `thalweg_tflite` makes them the graph.
    pub operators: Option<tflite::Model>,
}

impl SavedModel {
    /// Selects the graph with exactly these tags. Without tags, selects the only graph, or else the one for serving.
    pub fn open(folder: &Path, tags: Option<&[String]>) -> Result<SavedModel> {
        let file = FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
        let file = file.ok_or_else(|| {
            error!(NotFound, "{} is not a SavedModel: it has no saved_model.pb or saved_model.pbtxt", folder.display())
        })?;
        SavedModel::read(&file, folder, tags)
    }

    pub(crate) fn read(file: &Path, folder: &Path, tags: Option<&[String]>) -> Result<SavedModel> {
        let stored: proto::SavedModel = if file.extension().is_some_and(|extension| extension == "cpb") {
            let content = fs::read(file).map_err(Error::from);
            content.and_then(|content| chunked::join(&content)).map_err(|error| error.about(file.display()))?
        } else {
            message::read(file)?
        };
        let mut graphs = stored.meta_graphs;
        require!(!graphs.is_empty(), DataLoss, "{} holds no graph", file.display());

        let format = if folder.join(HUB_MODULE_MARK).exists() { Format::HubModule } else { Format::SavedModel };
        let tag_sets: Vec<_> = graphs.iter().map(|graph| graph.meta_info_def.tags.clone()).collect();
        let for_serving = if format == Format::HubModule { Vec::new() } else { vec!["serve".to_owned()] };
        let wanted = tags.unwrap_or(if let [only] = &tag_sets[..] { only } else { &for_serving });
        let is_wanted = |tags: &Vec<String>| BTreeSet::from_iter(tags) == BTreeSet::from_iter(wanted);
        let index = tag_sets.iter().position(is_wanted).ok_or_else(|| {
            let choices: Vec<_> = tag_sets.iter().map(|tags| format!("{:?}", tags.join(","))).collect();
            error!(NotFound, "{} has no graph with the tags {:?}", folder.display(), wanted.join(","))
                .note("tags", choices.join("\n"))
        })?;
        let variables = folder.join("variables");
        let checkpoint = variables.join("variables.index").exists().then(|| variables.join("variables"));
        Ok(SavedModel { tag_sets, checkpoint, ..SavedModel::of_graph(graphs.swap_remove(index), file, folder, format) })
    }

    pub fn of_graph(meta_graph: MetaGraphDef, file: &Path, folder: &Path, format: Format) -> SavedModel {
        SavedModel {
            file: file.into(),
            folder: folder.into(),
            meta_graph,
            tag_sets: Vec::new(),
            format,
            checkpoint: None,
            unpacked: None,
            operators: None,
        }
    }

    /// The signatures that are meant to be called.
    pub fn signatures(&self) -> impl Iterator<Item = (&str, &SignatureDef)> {
        let all = self.meta_graph.signature_def.iter().map(|entry| (entry.key.as_str(), &*entry.value));
        all.filter(|(key, _)| !key.starts_with(INTERNAL_SIGNATURE_PREFIX))
    }
}
