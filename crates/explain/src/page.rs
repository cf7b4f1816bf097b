//! The viewer: one HTML file with the model's description, and the scripts of `page/` that draw it.

use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};
use thalweg_formats::proto::NodeDef;
use thalweg_formats::{PartialShape, dtype_of};
use thalweg_graph::{Graph, NodeId, Operation, Request};
use thalweg_runtime::inference::Inference;

use crate::bodies::{Body, Place, bodies, callees, source_of};
use crate::{Partition, Trial, Weights, attrs_of};

macro_rules! joined {
    ($($file:literal)*) => { concat!($(include_str!(concat!("../page/", $file)), "\n",)*) };
}

const TEMPLATE: &str = joined!("index.html");
const STYLE: &str = joined!("style.css");
const LIBRARY: &str = concat!("/*\n", joined!("vendor/dagre.LICENSE"), "*/\n", joined!("vendor/dagre.min.js"));
const SCRIPT: &str = joined!("model.js" "dom.js" "query.js" "items.js" "grouping.js" "colour.js" "canvas.js" "tree.js" "panel.js" "main.js");

pub struct Page<'a> {
    pub title: &'a str,
    pub graph: &'a Graph,
    /// The run to show the clusters of, and to open the view at. Without one, the whole graph.
    pub request: Option<&'a Request>,
    pub weights: &'a Weights,
    pub trial: Option<&'a Trial>,
}

impl Page<'_> {
    pub fn html(&self) -> String {
        // Names are text, so they must neither end the script nor look like markup to whatever else reads the file.
        let model = self.model().to_string().replace('<', r"\u003c").replace('=', r"\u003d");
        let parts = [("/*style*/", STYLE), ("/*library*/", LIBRARY), ("/*script*/", SCRIPT), ("/*model*/", &model)];
        parts.into_iter().fold(TEMPLATE.into(), |page, (mark, part)| page.replacen(mark, part, 1))
    }

    /// What `page/model.js` describes.
    fn model(&self) -> Value {
        let (bodies, mut inference) = (bodies(self.graph), Inference::default());
        let numbers: FxHashMap<_, _> =
            bodies.iter().zip(0..).filter_map(|(body, at)| Some((body.name()?, at))).collect();
        let mut nodes: Vec<_> = bodies.iter().map(|body| self.nodes(body, &numbers, &mut inference)).collect();
        let mut note = |place: Option<Place>, key: &str, value: Value| {
            place.into_iter().for_each(|Place(body, index)| nodes[body][index][key] = value.clone())
        };
        self.weights.0.iter().for_each(|(&place, histogram)| note(Some(place), "histogram", histogram.clone()));

        let (mut remarks, mut clusters, mut kernels) = (Vec::new(), Vec::new(), Vec::new());
        let partition = Partition::of(self.graph, self.request).unwrap_or_else(|error| {
            remarks.push(format!("It has no clusters, as it cannot run: {error}"));
            Partition::default()
        });
        partition.outside.iter().for_each(|(member, reason)| note(member.place, "outside", reason.text()[1].into()));
        for cluster in &partition.clusters {
            let members = cluster.nodes.iter().chain(&cluster.constants);
            members.for_each(|member| note(member.place, "cluster", clusters.len().into()));
            clusters.push(cluster.size());
        }
        for kernel in self.trial.iter().flat_map(|trial| &trial.kernels) {
            let places: Vec<_> = kernel.nodes.iter().filter_map(|&(.., place)| place).collect();
            places.iter().for_each(|&place| note(Some(place), "kernel", kernels.len().into()));
            let places: Vec<_> = places.iter().map(|&Place(body, index)| [body, index]).collect();
            let seconds = kernel.cost.took.as_secs_f64();
            kernels
                .push(json!({ "text": kernel.text, "nodes": places, "seconds": seconds, "declined": kernel.declined }));
        }
        let failure = self.trial.and_then(|trial| trial.failure.as_ref());
        remarks.extend(failure.map(|error| format!("Kernels are missing, as a trial run failed: {error}")));

        let outputs: Vec<_> = self.request.iter().flat_map(|it| &it.fetches).map(|port| port.node.0).collect();
        let bodies =
            bodies.iter().zip(nodes).map(|(body, nodes)| json!({ "name": body.name().unwrap_or(""), "nodes": nodes }));
        json!({
            "title": self.title,
            "remarks": remarks,
            "bodies": Value::from_iter(bodies),
            "outputs": outputs,
            "clusters": clusters,
            "kernels": kernels,
        })
    }

    /// A function's arguments follow its nodes.
    fn nodes(&self, body: &Body<'_>, functions: &FxHashMap<&str, usize>, inference: &mut Inference) -> Vec<Value> {
        let args = body.function.map_or(&[][..], |function| &function.signature.input_arg);
        let names = body.nodes.iter().map(|node| node.name.as_str()).chain(args.iter().map(|arg| arg.name.as_str()));
        let numbers: FxHashMap<_, usize> = names.zip(0..).collect();
        let operations: Vec<_> = body.nodes.iter().map(|&node| self.outline(node)).collect();
        let edge = |input: &String| {
            let (name, rest) = source_of(input);
            let (source, (output, index)) = (*numbers.get(name)?, rest.rsplit_once(':').unwrap_or(("", rest)));
            let first = operations.get(source).and_then(|it| it.as_ref()?.output_range(output).ok());
            let port = first.map_or(0, |range| range.start) as i64 + index.parse::<u32>().map_or(0, i64::from);
            Some(json!([source, if input.starts_with('^') { -1 } else { port }]))
        };
        let node = |(index, (node, operation)): (usize, (&&NodeDef, &Option<Operation>))| {
            let id = body.function.is_none().then_some(NodeId(index as u32));
            let types = operation.as_ref().map(|operation| self.types(operation, id, inference));
            let named = callees(node).map(|(attr, function)| (attr, function.name.as_str())).chain([("f", &*node.op)]);
            let calls = named.filter_map(|(attr, name)| Some(json!([attr, functions.get(name)?])));
            let attrs = attrs_of(node).into_iter().map(|(name, text)| (name.into(), text.into()));
            json!({
                "name": node.name,
                "op": node.op,
                "device": node.device,
                "inputs": Value::from_iter(node.input.iter().filter_map(edge)),
                "attrs": Map::from_iter(attrs),
                "types": types.unwrap_or_default(),
                "calls": Value::from_iter(calls),
            })
        };
        let args = args.iter().zip(0..).map(|(arg, position)| {
            let types = Vec::from_iter(dtype_of(arg.r#type).map(|dtype| dtype.name()));
            json!({
                "name": arg.name, "op": "argument", "device": "", "inputs": [], "attrs": {}, "types": types,
                "calls": [], "position": position,
            })
        });
        body.nodes.iter().zip(&operations).enumerate().map(node).chain(args).collect()
    }

    fn outline(&self, node: &NodeDef) -> Option<Operation> {
        Operation::detached(node.clone(), self.graph.library()).ok()
    }

    /// Of each output: as inferred in the graph itself, and in a function as its writer noted them.
    fn types(&self, operation: &Operation, id: Option<NodeId>, inference: &mut Inference) -> Vec<String> {
        let noted: Vec<PartialShape> = operation.attr("_output_shapes").unwrap_or_default();
        let dtypes = operation.output_dtypes().unwrap_or_default().into_iter().enumerate();
        let text = dtypes.map(|(port, dtype)| {
            let inferred = id.and_then(|id| Some(inference.fact(self.graph, id.output(port as u32))?.shape.clone()));
            match inferred.or_else(|| noted.get(port).cloned()).filter(|shape| shape.0.is_some()) {
                Some(shape) if dtype.is_plain() || shape.complete().is_none_or(|it| !it.is_empty()) => {
                    format!("{dtype}{shape}")
                }
                _ => dtype.to_string(),
            }
        });
        text.collect()
    }
}
