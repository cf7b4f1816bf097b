//! Writing a model as a SavedModel.
//!
//! The files of the original are copied as they are, so nothing that Thalweg does not understand is lost, and the model's
//! own saver writes the checkpoint. Only a model that has no such files is written from its graph.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use buffa::Message;
use rustc_hash::FxHashSet;
use thalweg_formats::access::Access;
use thalweg_formats::checkpoint::Checkpoint;
use thalweg_formats::checkpoint_writer::{self, Saved};
use thalweg_formats::proto::collection_def::{BytesList, NodeList};
use thalweg_formats::proto::meta_graph_def::CollectionEntry;
use thalweg_formats::proto::{self, CollectionDef, FingerprintDef, MetaGraphDef, SaverDef, VariableDef, saver_def};
use thalweg_formats::saved_model::{FILE_NAMES, Format, HUB_MODULE_MARK};
use thalweg_formats::startup::{INIT_COLLECTIONS, path_tensor};
use thalweg_formats::{folder, message};
use thalweg_graph::{Draft, Graph, Request, unique_name};
use thalweg_tensor::{error, require};

use super::saver::add_saver;
use super::variables::collected;
use crate::{Error, Model, Result, guarded};

const VARIABLES: &str = "variables";
const FINGERPRINT: &str = "fingerprint.pb";
const ASSETS: [&str; 2] = ["assets", "assets.extra"];
/// With those and the graph's file, all that TensorFlow and Keras put in a model's folder.
const OTHER_PARTS: [&str; 5] = [VARIABLES, FINGERPRINT, HUB_MODULE_MARK, "keras_metadata.pb", "debug"];
/// Bounds a copy where links lead in a circle.
const MAX_DEPTH: usize = 32;

impl Model {
    /// Writes a SavedModel that has the variables as they are now, and all else that the original held.
    ///
    /// The folder is new, or empty, or holds a model, which is replaced in one step: after a kill or a full disk, either
    /// the old model or the new one is there, whole. Files in it that are no part of a model stay.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let target = folder.as_ref();
        let save = || {
            let is_free = fs::read_dir(target).map_or(true, |mut entries| entries.next().is_none());
            let is_replaceable = is_free || FILE_NAMES.iter().any(|name| target.join(name).exists());
            require!(is_replaceable, FailedPrecondition, "it holds files, and no SavedModel to replace");
            folder::replace(target, |draft| self.write(draft, target).and_then(|()| keep_strangers(target, draft)))
        };
        guarded(save).map_err(|error| error.about(format_args!("saving to {}", target.display())))
    }

    fn write(&self, draft: &Path, target: &Path) -> Result<()> {
        let (stored, mut graph) = (&self.stored, self.session.0.graph().read().clone());
        let is_folder = matches!(stored.format, Format::SavedModel | Format::HubModule);
        let is_known = is_folder || matches!(stored.format, Format::MetaGraph | Format::GraphDef | Format::TfJs);
        require!(is_known, Unimplemented, "only a model of TensorFlow's own ops can become a SavedModel");
        let has_original = is_folder && (self.is_extended || self.is_still_stored(&graph));
        let needs_assets = is_folder && !stored.assets()?.is_empty();
        let lost = stored.folder.display();
        require!(has_original || !needs_assets, FailedPrecondition, "{lost} no longer holds the model and its assets");

        let mut meta_graph = stored.meta_graph.clone();
        let is_usable = |saver: &&SaverDef| is_folder || saver.version == saver_def::Version::V2;
        let own_saver = stored.meta_graph.saver_def.as_option().filter(is_usable);
        let saver =
            own_saver.cloned().map_or_else(|| self.supply_saver(&mut graph, &mut meta_graph), |own| Ok(Some(own)))?;
        // A Hub module is restored without a saver.
        let describes_itself = own_saver.is_some() || saver.is_none() || stored.format == Format::HubModule;
        let is_copied = has_original
            && !self.is_extended
            && describes_itself
            && FILE_NAMES.iter().any(|name| stored.file.ends_with(name));

        let mut access = self.options.runtime.files();
        access.allow_read(&stored.folder);
        if has_original {
            let skipped = [draft.parent().unwrap_or(draft), target].map(|path| path.canonicalize().unwrap_or_default());
            for name in names_in(&stored.folder)? {
                let is_wanted =
                    if is_copied { name != VARIABLES && !name.starts_with('.') } else { ASSETS.contains(&&*name) };
                if is_wanted {
                    copy(&access, &stored.folder.join(&name), &draft.join(&name), &skipped, 0)?;
                }
            }
        }
        if let Some(saver) = &saver {
            let prefix = draft.join(VARIABLES).join(VARIABLES);
            self.write_checkpoint(graph.clone(), saver, &prefix)?;
            if let Some(original) = stored.checkpoint.as_ref().filter(|_| is_copied) {
                complete(&prefix, &Checkpoint::open(original, &access)?)?;
            }
        }
        if is_copied {
            return renew_fingerprint(draft);
        }
        let meta_graphs = vec![self.servable(graph, MetaGraphDef { saver_def: saver.into(), ..meta_graph })?];
        let model = proto::SavedModel { saved_model_schema_version: 1, meta_graphs, ..Default::default() };
        Ok(fs::write(draft.join(FILE_NAMES[0]), model.encode_to_vec())?)
    }

    fn is_still_stored(&self, graph: &Graph) -> bool {
        let stored = self.options.open(&self.stored.file).ok();
        let stored = stored.and_then(|mut stored| Graph::new(stored.meta_graph.graph_def.take()?).ok());
        stored.is_some_and(|stored| stored.definition() == graph.definition())
    }

    /// It also lists the variables, by which TensorFlow's Python finds them, unless the model does.
    fn supply_saver(&self, graph: &mut Graph, meta_graph: &mut MetaGraphDef) -> Result<Option<SaverDef>> {
        let variables: Vec<_> = self.variables().iter().filter(|variable| variable.tensor().is_ok()).collect();
        if variables.is_empty() {
            return Ok(None);
        }
        let (saver, described) = add_saver(graph, &variables, &collected(&self.stored, VARIABLES))?;
        if self.stored.collection(VARIABLES).is_none() {
            let trainable: Vec<_> = described.iter().filter(|variable| variable.trainable).cloned().collect();
            for (key, members) in [(VARIABLES, described), ("trainable_variables", trainable)] {
                let value = members.iter().map(VariableDef::encode_to_bytes).collect();
                let bytes_list = BytesList { value, ..BytesList::default() }.into();
                collect(meta_graph, key, CollectionDef { bytes_list, ..CollectionDef::default() });
            }
        }
        Ok(Some(saver))
    }

    /// The saver is the model's own code, so it may touch no file outside the checkpoint's folder.
    fn write_checkpoint(&self, graph: Graph, saver: &SaverDef, prefix: &Path) -> Result<()> {
        let (mut files, folder) = (Access::default(), prefix.parent().unwrap_or(prefix));
        fs::create_dir(folder)?;
        files.allow_write(folder);
        let (path, done) = (graph.port(&saver.filename_tensor_name)?, graph.port(&saver.save_tensor_name)?);
        let request = Request { feeds: vec![path], fetches: Vec::new(), targets: vec![done.node] };
        self.session.0.sibling(graph, files)?.run(&request, [path_tensor(prefix)].into_iter())?;
        let is_written = prefix.with_extension("index").is_file();
        require!(is_written, FailedPrecondition, "the model's saver wrote no checkpoint");
        Ok(())
    }

    /// What a SavedModel has and the other formats may not: tags, signatures, and one node that initialises.
    fn servable(&self, mut graph: Graph, mut meta_graph: MetaGraphDef) -> Result<MetaGraphDef> {
        if self.is_extended {
            // TensorFlow's Python takes the signatures from the objects, if there are any, and would miss the new one.
            let MetaGraphDef { meta_info_def, saver_def, collection_def, asset_file_def, .. } = meta_graph;
            meta_graph =
                MetaGraphDef { meta_info_def, saver_def, collection_def, asset_file_def, ..Default::default() };
        }
        let tags = &mut meta_graph.meta_info_def.get_or_insert_default().tags;
        tags.extend(tags.is_empty().then(|| "serve".into()));
        meta_graph.signature_def = self.signature_definitions();
        let (tables, initialisers) = (self.stored.collection("table_initializer"), self.stored.initialisers());
        let has_main = INIT_COLLECTIONS.iter().any(|key| self.stored.collection(key).is_some());
        if self.stored.format != Format::SavedModel && tables.is_some() && !has_main {
            let name = unique_name("main_op", |name| graph.find(name).is_ok());
            let controls = initialisers.iter().map(|name| Ok(graph.port(name)?.node)).collect::<Result<_>>()?;
            graph.add(Draft { controls, ..Draft::new("NoOp", &name) })?;
            let node_list = NodeList { value: vec![name], ..NodeList::default() }.into();
            collect(&mut meta_graph, INIT_COLLECTIONS[0], CollectionDef { node_list, ..CollectionDef::default() });
        }
        Ok(MetaGraphDef { graph_def: graph.definition().into(), ..meta_graph })
    }
}

fn collect(meta_graph: &mut MetaGraphDef, key: &str, collection: CollectionDef) {
    meta_graph.collection_def.push(CollectionEntry { key: key.into(), value: collection.into(), ..Default::default() });
}

/// Adds, as one more shard, what the original holds for other graphs or for Python.
fn complete(prefix: &Path, original: &Checkpoint<'_>) -> Result<()> {
    let access = Access::unconfined();
    let written = Checkpoint::open(prefix, &access)?;
    let names: FxHashSet<_> = written.contents()?.into_iter().map(|(name, ..)| name).collect();
    let missing = original.contents()?.into_iter().map(|(name, ..)| name).filter(|name| !names.contains(name));
    let missing = missing.map(|name| Ok((name, original.read(name)?))).collect::<Result<Vec<_>>>()?;
    if missing.is_empty() {
        return Ok(());
    }
    let saved: Vec<_> = missing.iter().map(|(name, tensor)| Saved { name, tensor, part_of: None }).collect();
    let rest = prefix.with_file_name("rest");
    checkpoint_writer::save(&rest, &access, &saved)?;
    checkpoint_writer::merge(&[prefix, &rest], prefix, &access)
}

/// A fingerprint tells models apart, so that of the original must not stay as it is.
fn renew_fingerprint(draft: &Path) -> Result<()> {
    let (path, index) = (draft.join(FINGERPRINT), draft.join(VARIABLES).join("variables.index"));
    if let (Ok(old), Ok(index)) = (message::read::<FingerprintDef>(&path), fs::read(index)) {
        let new = FingerprintDef { checkpoint_hash: farmhash::fingerprint64(&index), uuid: String::new(), ..old };
        fs::write(path, new.encode_to_vec())?;
    }
    Ok(())
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| {
        entry?.file_name().into_string().map_err(|name| error!("the name {} is not UTF-8", name.display()))
    };
    fs::read_dir(folder).map_err(|cause| Error::from(cause).about(folder.display()))?.map(name).collect()
}

/// Follows links, but only to where the model may read. The save may be going on within the original, which is skipped.
fn copy(access: &Access, from: &Path, to: &Path, skipped: &[impl AsRef<Path>], depth: usize) -> Result<()> {
    let about = |error: Error| error.about(from.display());
    let real = access.readable(from).map_err(about)?;
    require!(depth < MAX_DEPTH, ResourceExhausted, "{} lies more than {MAX_DEPTH} folders deep", from.display());
    if skipped.iter().any(|path| path.as_ref() == real) {
        return Ok(());
    }
    if real.is_dir() {
        fs::create_dir(to)?;
        return names_in(&real)?
            .iter()
            .try_for_each(|name| copy(access, &from.join(name), &to.join(name), skipped, depth + 1));
    }
    Ok(io::copy(&mut access.open(from).map_err(about)?, &mut File::create_new(to)?).map(drop)?)
}

/// Gives the draft those files of the folder to be replaced that belong to no model, such as notes.
fn keep_strangers(target: &Path, draft: &Path) -> Result<()> {
    fn link(from: &Path, to: &Path) -> io::Result<()> {
        if !fs::symlink_metadata(from)?.is_dir() {
            return fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop));
        }
        fs::create_dir(to)?;
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|entry| link(&entry.path(), &to.join(entry.file_name()))))
    }
    for entry in fs::read_dir(target).into_iter().flatten() {
        let name = entry?.file_name();
        let is_part = FILE_NAMES.iter().chain(&ASSETS).chain(&OTHER_PARTS).any(|part| name == *part);
        if !is_part && !draft.join(&name).exists() {
            link(&target.join(&name), &draft.join(&name))?;
        }
    }
    Ok(())
}
