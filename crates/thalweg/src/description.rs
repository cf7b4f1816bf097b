use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::path::Path;

use thalweg_explain::callees;
use thalweg_formats::saved_model::Format;
use thalweg_graph::Graph;

use crate::{Node, Options, Result, Signature, TensorSpec, guarded, guess, node, signature};

/// What a model holds. Reading it restores no variable and runs no op, so it works for models that do not load.
///
/// ```
/// use thalweg::{Description, Options};
///
/// # std::env::set_current_dir("../..")?;
/// let description = Description::read("examples/spirals", &Options::new())?;
/// let signature = description.signature(None)?;
/// assert_eq!(signature.input("points")?.to_string(), "float32[?, 2]");
/// assert_eq!(description.missing_ops_for(signature).count(), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Description {
    graph: Graph,
    format: Format,
    tags: Vec<String>,
    tag_sets: Vec<Vec<String>>,
    signatures: Vec<Signature>,
    /// The nodes that loading runs.
    startup: Vec<String>,
}

impl Description {
    /// Reads whatever [`Model::load_with`](crate::Model::load_with) does.
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Description> {
        guarded(|| {
            let mut model = options.open(path.as_ref())?;
            let graph = Graph::new(model.meta_graph.graph_def.take().unwrap_or_default())?;
            Ok(Description {
                signatures: Signature::all_of(&model, &graph),
                startup: model.startup_targets(),
                format: model.format,
                tags: model.meta_graph.meta_info_def.tags.clone(),
                tag_sets: model.tag_sets,
                graph,
            })
        })
    }

    /// How it is stored: `SavedModel`, `GraphDef`, `MetaGraph`, `TF1 Hub module`, `TF.js graph model` or `TFLite`.
    pub fn format(&self) -> &'static str {
        match self.format {
            Format::SavedModel => "SavedModel",
            Format::GraphDef => "GraphDef",
            Format::MetaGraph => "MetaGraph",
            Format::HubModule => "TF1 Hub module",
            Format::TfJs => "TF.js graph model",
            Format::TfLite => "TFLite",
        }
    }

    /// The tags of the graph that was selected.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// The tags of each graph in a SavedModel. A bare graph has none.
    pub fn tag_sets(&self) -> &[Vec<String>] {
        &self.tag_sets
    }

    /// As [`Model::signatures`](crate::Model::signatures).
    pub fn signatures(&self) -> &[Signature] {
        signature::listed(&self.signatures)
    }

    /// As [`Model::signature`](crate::Model::signature).
    pub fn signature(&self, key: Option<&str>) -> Result<&Signature> {
        Ok(&self.signatures[signature::select(&self.signatures, key)?])
    }

    /// The number of nodes outside functions.
    pub fn node_count(&self) -> usize {
        self.graph.nodes().len()
    }

    /// The number of functions in the graph's library.
    pub fn function_count(&self) -> usize {
        self.graph.library().functions().len()
    }

    /// Each op by name, with how many nodes of the graph and its functions have it. A function's name is no op.
    pub fn op_counts(&self) -> impl Iterator<Item = (&str, usize)> {
        let library = self.graph.library();
        let nodes = self.graph.nodes().chain(library.functions().flat_map(|function| function.nodes()));
        let mut counts = BTreeMap::new();
        for node in nodes.filter(|node| library.get(&node.op).is_none()) {
            *counts.entry(node.op.as_str()).or_default() += 1;
        }
        counts.into_iter()
    }

    /// The nodes of the graph and its functions that meet all of these conditions, which are joined by commas.
    ///
    /// A condition is `op`, `name`, `function`, `device` or `attr.NAME`; then `=` or `!=` and a value, or `~` or `!~`
    /// and a regular expression. None holds of an attribute that a node does not have.
    ///
    /// ```
    /// # std::env::set_current_dir("../..")?;
    /// let description = thalweg::Description::read("examples/spirals", &thalweg::Options::new())?;
    /// let products = description.find("op=MatMul,attr.T=float32")?;
    /// assert_eq!(products[0].attrs["transpose_a"], "false");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn find(&self, conditions: &str) -> Result<Vec<Node>> {
        node::find(&self.graph, conditions)
    }

    /// For Thalweg's own front ends, and no part of the stable API.
    #[doc(hidden)]
    pub fn internals(&self) -> &Graph {
        &self.graph
    }

    /// The ops that Thalweg lacks, by name. Each fails only the runs that need it.
    pub fn missing_ops(&self) -> impl Iterator<Item = &str> {
        self.op_counts().map(|(op, _)| op).filter(|op| !thalweg_runtime::supports(op))
    }

    /// The missing ops that loading the model and calling this signature may need, by name.
    pub fn missing_ops_for(&self, signature: &Signature) -> impl Iterator<Item = &str> {
        let node_of = |name: &str| Some(self.graph.port(name).ok()?.node);
        let mut seen: HashSet<_> = signature.inputs().iter().filter_map(|spec| node_of(spec.tensor_name())).collect();
        let roots = signature.outputs().iter().map(TensorSpec::tensor_name).chain(self.startup.iter().map(|s| &**s));
        let mut pending: Vec<_> = roots.filter_map(node_of).collect();
        let mut needed = Vec::new();
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                needed.push(self.graph.node(id));
                pending.extend(guess::sources(&self.graph, self.graph.node(id)));
            }
        }
        let (library, mut called, mut missing) = (self.graph.library(), HashSet::new(), BTreeSet::new());
        while let Some(node) = needed.pop() {
            let callees = callees(node)
                .map(|(_, function)| &*function.name)
                .chain([&*node.op])
                .filter(|&name| called.insert(name));
            needed.extend(callees.filter_map(|name| library.get(name)).flat_map(|function| function.nodes()));
            if library.get(&node.op).is_none() && !thalweg_runtime::supports(&node.op) {
                missing.insert(node.op.as_str());
            }
        }
        missing.into_iter()
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Description").field("signatures", &self.signatures).finish_non_exhaustive()
    }
}
