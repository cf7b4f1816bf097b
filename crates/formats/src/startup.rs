//! The runs that make a model ready: restoring its variables, then initialising its tables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use thalweg_tensor::{Result, Tensor, Text, error, require};

use crate::access::Access;
use crate::checkpoint::{Checkpoint, Region};
use crate::message;
use crate::proto::variable_def::SaveSliceInfo;
use crate::proto::{AssetFileDef, CollectionDef, SaverDef, VariableDef};
use crate::saved_model::{Format, SavedModel};

/// TensorFlow 2 files its initialiser as a signature under this key.
const INIT_SIGNATURE: &str = "__saved_model_init_op";
pub const INIT_COLLECTIONS: [&str; 3] = ["saved_model_main_op", "legacy_init_op", "serving_init_op"];
const ASSET_COLLECTIONS: [&str; 2] = ["saved_model_assets", "serving_assets"];

pub struct Startup {
    pub feeds: Vec<(String, Tensor)>,
    pub target: String,
    /// A meta graph names its vocabularies by their paths on the machine that trained it, and may be of use without.
    pub may_fail: bool,
}

impl SavedModel {
    /// It needs the graph, so it is called before that is taken.
    pub fn startup(&self, access: &Access) -> Result<Vec<Startup>> {
        let assets = self.assets()?;
        let mut runs = match (&self.checkpoint, self.saver()) {
            (Some(prefix), Some(saver)) => {
                let feeds = [&[(saver.filename_tensor_name.clone(), path_tensor(prefix))], &assets[..]].concat();
                vec![Startup { feeds, target: saver.restore_op_name.clone(), may_fail: false }]
            }
            (Some(prefix), None) if self.format != Format::SavedModel => {
                self.assignments(&Checkpoint::open(prefix, access)?)?
            }
            _ => Vec::new(),
        };
        let may_fail = self.format == Format::MetaGraph;
        let initialisers = self.initialisers().iter().cloned();
        runs.extend(initialisers.map(|target| Startup { feeds: assets.clone(), target, may_fail }));
        Ok(runs)
    }

    /// The nodes that starting runs, other than plain assignments.
    pub fn startup_targets(&self) -> Vec<String> {
        let restore = self.saver().map(|saver| &saver.restore_op_name);
        restore.into_iter().chain(self.initialisers()).cloned().collect()
    }

    /// The folder or index that a SavedModel would be restored from, if it lacks that. It loads without, as in TensorFlow.
    pub fn missing_checkpoint(&self) -> Option<PathBuf> {
        let is_missing =
            self.format == Format::SavedModel && self.meta_graph.saver_def.is_set() && self.checkpoint.is_none();
        let folder = is_missing.then(|| self.folder.join("variables"))?;
        Some(if folder.is_dir() { folder.join("variables.index") } else { folder })
    }

    fn saver(&self) -> Option<&SaverDef> {
        self.meta_graph.saver_def.as_option().filter(|_| self.checkpoint.is_some())
    }

    /// A graph with no saver is restored by running each variable's initialiser, fed with the stored value.
    fn assignments(&self, checkpoint: &Checkpoint<'_>) -> Result<Vec<Startup>> {
        let nodes: HashMap<_, _> = self.meta_graph.graph_def.node.iter().map(|node| (&node.name, node)).collect();
        let assignment = |stored: &Bytes| {
            let variable: VariableDef = message::decode(stored.clone())?;
            let name = variable.variable_name.trim_end_matches(":0");
            let value = nodes.get(&variable.initializer_name).and_then(|assign| assign.input.get(1));
            let value =
                value.ok_or_else(|| error!("the variable {name:?} has no saver or initialiser to restore it"))?;
            let tensor = match variable.save_slice_info_def.as_option() {
                Some(part) => read_part(checkpoint, part),
                None => checkpoint.read(name.as_bytes()),
            }?;
            Ok(Startup { feeds: vec![(value.clone(), tensor)], target: variable.initializer_name, may_fail: false })
        };
        self.collection("variables").iter().flat_map(|variables| &variables.bytes_list.value).map(assignment).collect()
    }

    pub fn initialisers(&self) -> &[String] {
        let signature = self.meta_graph.signature_def.iter().find(|entry| entry.key == INIT_SIGNATURE);
        let from_signature = signature.and_then(|entry| entry.value.outputs.first()).map(|output| &output.value.name);
        let from_collection = || INIT_COLLECTIONS.iter().find_map(|key| self.collection(key)?.node_list.value.first());
        match (from_signature.or_else(from_collection), self.collection("table_initializer")) {
            (Some(main), _) => std::slice::from_ref(main),
            (None, Some(tables)) if self.format != Format::SavedModel => &tables.node_list.value,
            _ => &[],
        }
    }

    /// The tensors that name assets, each with its path.
    pub fn assets(&self) -> Result<Vec<(String, Tensor)>> {
        let mut assets = self.meta_graph.asset_file_def.clone();
        let collection = ASSET_COLLECTIONS.iter().find_map(|key| self.collection(key));
        if let Some(collection) = collection.filter(|_| assets.is_empty()) {
            let packed = collection.any_list.value.iter();
            assets = packed.map(|any| message::decode(any.value.clone())).collect::<Result<_>>()?;
        }
        let feed = |asset: &AssetFileDef| {
            (asset.tensor_info.name.clone(), path_tensor(&self.folder.join("assets").join(&asset.filename)))
        };
        Ok(assets.iter().map(feed).collect())
    }

    pub fn collection(&self, key: &str) -> Option<&CollectionDef> {
        self.meta_graph.collection_def.iter().find(|entry| entry.key == key).map(|entry| &*entry.value)
    }
}

pub fn path_tensor(path: &Path) -> Tensor {
    Tensor::scalar(Text::copy_of(path.as_os_str().as_encoded_bytes()))
}

fn read_part(checkpoint: &Checkpoint<'_>, part: &SaveSliceInfo) -> Result<Tensor> {
    let shape: Vec<_> = part.full_shape.iter().map(|&size| size as usize).collect();
    let extents = part.var_offset.iter().zip(&part.var_shape);
    let region: Region = extents.map(|(&start, &len)| start as usize..start.saturating_add(len) as usize).collect();
    let fits = region.len() == shape.len() && region.iter().zip(&shape).all(|(range, &size)| range.end <= size);
    require!(fits, "the part {region:?} lies outside the variable {:?}", part.full_name);
    checkpoint.read_region(part.full_name.as_bytes(), &shape, &region)
}
