//! What a TensorFlow 2 model's object graph says about its functions.

use buffa::Message;
use thalweg_tensor::Result;

use crate::message::decode;
use crate::proto::{MetaGraphDef, MetaGraphObjects, SavedConcreteFunction, SavedObject, SavedObjectGraph};

impl SavedObjectGraph {
    /// It is empty if the model has none. The meta graph is encoded again, so its graph should have been taken.
    pub fn of(meta_graph: &MetaGraphDef) -> Result<SavedObjectGraph> {
        Ok(decode::<MetaGraphObjects>(meta_graph.encode_to_bytes())?.object_graph_def.into_option().unwrap_or_default())
    }

    pub fn function(&self, name: &str) -> Option<&SavedConcreteFunction> {
        self.concrete_functions.iter().find(|entry| entry.key == name).map(|entry| &*entry.value)
    }

    pub fn object(&self, id: i32) -> Option<&SavedObject> {
        self.nodes.get(usize::try_from(id).ok()?)
    }
}
