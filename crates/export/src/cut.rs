//! Which part of a graph to export, and its sizes.

use thalweg_formats::proto::NodeDef;
use thalweg_graph::{Draft, FlatGraph, Graph, PartialShape, Port, Request, Role, flatten, unique_name};
use thalweg_tensor::{DType, Result, Tensor, error, require};

#[derive(Clone, Debug, Default)]
pub struct Cut {
    /// A placeholder that is needed and not listed is added under its own name.
    pub feeds: Vec<Feed>,
    pub fetches: Vec<Fetch>,
    pub variables: Variables,
    /// Whether arguments and results stay in the order given, and are not sorted by key.
    pub keeps_order: bool,
    /// `None` for a format that runs on one device. Annotations are then ignored, and replicas refused.
    pub devices: Option<Devices>,
}

/// A count that is not given comes from the graph.
#[derive(Clone, Debug, Default)]
pub struct Devices {
    pub replicas: Option<usize>,
    pub partitions: Option<usize>,
    /// Inputs to split among the partitions, each with the axis.
    pub shards: Vec<(String, usize)>,
}

#[derive(Clone, Debug, Default)]
pub struct Feed {
    pub key: String,
    /// As `node:index`.
    pub tensor: String,
    /// Needed only where the graph cannot tell, as for the output of an unknown op.
    pub dtype: Option<DType>,
    pub shape: PartialShape,
    /// Whether it is an argument even if nothing reads it.
    pub is_kept: bool,
    /// Its value if its shape is open.
    pub default: Option<Tensor>,
}

/// A tensor, or a node without outputs that is run for its effects.
#[derive(Clone, Debug)]
pub struct Fetch {
    pub key: String,
    pub tensor: String,
}

/// Which variables become arguments, and results if they are assigned. The others become constants.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub lifts_all: bool,
    pub listed: Vec<Lifted>,
}

#[derive(Clone, Debug)]
pub struct Lifted {
    pub key: String,
    /// The variable's shared name, or the name of its node.
    pub name: String,
    pub shape: PartialShape,
    pub is_read_only: bool,
}

/// A cut, applied to its graph.
pub(crate) struct Applied {
    pub(crate) graph: FlatGraph,
    /// By position in `graph`. A feed that is neither kept nor needed is `None`.
    pub(crate) feeds: Vec<Option<(Feed, DType)>>,
    /// For each of the graph's fetches.
    pub(crate) keys: Vec<String>,
}

impl Cut {
    pub(crate) fn apply(&self, graph: &Graph) -> Result<Applied> {
        let (mut graph, mut feeds, mut request) = (graph.clone(), self.feeds.clone(), Request::default());
        let mut replaced = Vec::new();
        for feed in &feeds {
            let port = graph.port(&feed.tensor)?;
            request.feeds.push(match (graph.output_type(port), feed.dtype) {
                (Err(_), Some(dtype)) => {
                    replaced.push((port, replace(&mut graph, port, dtype)?));
                    replaced[replaced.len() - 1].1
                }
                (Ok((own, _)), Some(given)) if own != given => {
                    return Err(error!("the feed {:?} is {own} in the graph, not {given}", feed.key));
                }
                (known, _) => known.map(|_| port)?,
            });
        }
        let mut keys = Vec::new();
        for fetch in &self.fetches {
            let port = graph.port(&fetch.tensor)?;
            let port = replaced.iter().find(|(old, _)| *old == port).map_or(port, |&(_, new)| new);
            if graph.operation(port.node)?.output_count()? == 0 {
                request.targets.push(port.node);
            } else {
                request.fetches.push(port);
                keys.push(fetch.key.clone());
            }
        }

        let mut flat = flatten(&graph, &request)?;
        for operation in flat.nodes.iter().filter_map(|node| node.operation()) {
            if matches!(operation.op(), "Placeholder" | "PlaceholderV2" | "_Arg") && operation.scope().is_empty() {
                let (key, port) = (operation.name(), graph.find(&operation.name())?.output(0));
                feeds.push(Feed { tensor: key.clone(), key, shape: graph.declared_shape(port), ..Feed::default() });
                request.feeds.push(port);
            }
        }
        if feeds.len() > self.feeds.len() {
            flat = flatten(&graph, &request)?;
        }
        for node in &flat.nodes {
            if let Role::Feed { position, .. } = node.role {
                feeds[position].dtype = Some(node.dtypes[0]);
            }
        }
        let typed = feeds.into_iter().zip(&request.feeds).map(|(feed, &port)| {
            let dtype = graph.output_type(port)?.0;
            require!(
                dtype.is_plain() || !feed.is_kept || feed.default.is_some(),
                Unimplemented,
                "the input {:?} is a tensor of {dtype}, and an exported model takes only numbers",
                feed.key
            );
            Ok((feed.is_kept || feed.dtype.is_some()).then_some((feed, dtype)))
        });
        let hint = "--shape NODE=SIZES, to feed a later tensor of the graph in its place";
        let feeds = typed.collect::<Result<_>>().map_err(|error: thalweg_tensor::Error| error.note("try", hint))?;
        Ok(Applied { graph: flat, feeds, keys })
    }
}

/// Makes all that reads `port` read a new placeholder.
fn replace(graph: &mut Graph, port: Port, dtype: DType) -> Result<Port> {
    let name = unique_name("feed", |name| graph.find(name).is_ok());
    let placeholder = graph.add(Draft::new("Placeholder", &name).attr("dtype", dtype))?;
    for id in graph.ids() {
        let NodeDef { input: inputs, .. } = graph.node(id);
        let readers: Vec<_> = (0..inputs.len()).filter(|&at| graph.port(&inputs[at]) == Ok(port)).collect();
        readers.into_iter().for_each(|at| graph.node_mut(id).input[at] = name.clone());
    }
    Ok(placeholder.output(0))
}
