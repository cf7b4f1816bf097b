//! A frozen graph: what a cut needs, with its calls inlined and its variables as constants.
//!
//! A variable's handle becomes its value wherever it flows, into loops and branches too, and a read becomes an Identity.

use rustc_hash::FxHashMap;
use thalweg_formats::proto::{AttrEntry, GraphDef, NodeDef, attr_value};
use thalweg_graph::attr::{self, entry};
use thalweg_graph::{
    Edge, FlatGraph, FlatNode, FunctionRef, Graph, Library, NodeId, Operation, Outline, Port, Role, flatten_function,
    op_definition, unique_name,
};
use thalweg_ops::Variable;
use thalweg_runtime::Session;
use thalweg_tensor::{DType, Error, Result, Tensor, error, require};

use crate::Cut;
use crate::cut::Applied;

/// Branches and loops nest no deeper when they run.
const MAX_DEPTH: usize = 200;

/// Each input is a Placeholder and each output an Identity, named by its key.
pub fn freeze(session: &Session, mut cut: Cut) -> Result<GraphDef> {
    require!(!cut.variables.lifts_all, "the variables of a frozen graph are constants, so it takes no --variables");
    cut.feeds.iter_mut().for_each(|feed| feed.is_kept = false);
    let source = session.graph().read();
    let Applied { graph: flat, feeds, keys, .. } = cut.apply(&source)?;
    let mut freezer = Freezer {
        session,
        library: source.library(),
        frozen: Library::default(),
        names: FxHashMap::default(),
        depth: 0,
    };
    let (mut body, plain) = (Body::default(), |key: &str| key.trim_end_matches(":0").replace(':', "_"));
    // Keys are taken first, so that only other nodes are renamed.
    let inputs: Vec<_> = feeds.iter().map(|feed| feed.as_ref().map(|(feed, _)| body.name(&plain(&feed.key)))).collect();
    let outputs: Vec<_> = keys.iter().map(|key| body.name(&plain(key))).collect();
    let mut args = Vec::new();
    for (name, feed) in inputs.into_iter().zip(&feeds) {
        let Some((name, (feed, dtype))) = name.zip(feed.as_ref()) else {
            args.push(None);
            continue;
        };
        let attrs = vec![entry("dtype", *dtype), entry("shape", feed.shape.clone())];
        let default =
            feed.default.as_ref().map(|default| body.constant(&format!("{name}/default"), default)).transpose()?;
        let op = if default.is_some() { "PlaceholderWithDefault" } else { "Placeholder" };
        body.nodes.push(node(&name, op, Vec::from_iter(default), attrs));
        args.push(Some(Value { name, dtype: *dtype, is_frozen: false }));
    }
    let (results, targets) = freezer.copy(&flat, &args, &mut body)?;
    for (name, Value { name: result, dtype, .. }) in outputs.iter().zip(results) {
        let inputs = [result].into_iter().chain(targets.iter().map(|target| format!("^{target}")));
        body.nodes.push(node(name, "Identity", inputs.collect(), vec![entry("T", dtype)]));
    }
    Ok(GraphDef {
        node: body.nodes,
        library: freezer.frozen.definition().into(),
        versions: source.versions().into(),
        ..GraphDef::default()
    })
}

fn node(name: &str, op: &str, input: Vec<String>, attr: Vec<AttrEntry>) -> NodeDef {
    NodeDef { name: name.into(), op: op.into(), input, attr, ..NodeDef::default() }
}

fn refusal(reason: &str) -> Error {
    error!(Unimplemented, "cannot freeze this: {reason}")
        .note("try", "--output with a tensor before this node, or --shape with one after it")
}

/// For each of a list of tensors, the dtype of its variable if it was a handle or a reference.
type Frozen = Vec<Option<DType>>;

/// What an edge has become.
#[derive(Clone)]
struct Value {
    name: String,
    dtype: DType,
    /// Whether it was a variable's handle or reference.
    is_frozen: bool,
}

#[derive(Default)]
struct Body {
    nodes: Vec<NodeDef>,
    /// How often each name has been wished for.
    names: FxHashMap<String, usize>,
}

impl Body {
    fn name(&mut self, wish: &str) -> String {
        let plain = |(at, c): (usize, char)| {
            if c.is_ascii_alphanumeric() || at > 0 && "._/-".contains(c) {
                c
            } else if at == 0 {
                '.'
            } else {
                '_'
            }
        };
        let mut name: String = wish.chars().enumerate().map(plain).collect();
        while let Some(count) = self.names.get_mut(&name) {
            *count += 1;
            name = format!("{name}_{count}");
        }
        self.names.insert(name.clone(), 0);
        name
    }

    fn constant(&mut self, wish: &str, value: &Tensor) -> Result<String> {
        let name = self.name(wish);
        self.nodes.push(node(
            &name,
            "Const",
            Vec::new(),
            vec![entry("dtype", value.dtype()), entry("value", attr::tensor_proto(value)?)],
        ));
        Ok(name)
    }
}

struct Freezer<'a> {
    session: &'a Session,
    library: &'a Library,
    frozen: Library,
    /// For each function and the dtypes of its frozen arguments: its copy's name, and which results are frozen.
    names: FxHashMap<(String, Frozen), (String, Frozen)>,
    depth: usize,
}

impl Freezer<'_> {
    /// Gives the graph's fetches and the names of its targets.
    fn copy(&mut self, flat: &FlatGraph, args: &[Option<Value>], body: &mut Body) -> Result<(Vec<Value>, Vec<String>)> {
        let name = |node: &FlatNode| match &node.role {
            Role::Feed { position, .. } => args[*position].as_ref().map_or_else(String::new, |arg| arg.name.clone()),
            Role::Forward => body.name("forward"),
            Role::Op(operation) => body.name(&operation.name()),
        };
        let names: Vec<_> = flat.nodes.iter().map(name).collect();
        // The dtypes of the outputs that were handles or references.
        let mut frozen = FxHashMap::<Edge, DType>::default();
        let value = |edge: &Edge, frozen: &FxHashMap<Edge, DType>| {
            let name =
                if edge.port == 0 { names[edge.node].clone() } else { format!("{}:{}", names[edge.node], edge.port) };
            Value {
                name,
                dtype: frozen.get(edge).copied().unwrap_or_else(|| flat.dtype(*edge)),
                is_frozen: frozen.contains_key(edge),
            }
        };
        for (id, own) in flat.nodes.iter().enumerate() {
            let inputs: Vec<_> = own.inputs.iter().map(|edge| value(edge, &frozen)).collect();
            let mut copy =
                node(&names[id], "NoOp", inputs.iter().map(|input| input.name.clone()).collect(), Vec::new());
            let outputs = match &own.role {
                Role::Feed { position, .. } => {
                    frozen.extend(
                        args[*position]
                            .as_ref()
                            .filter(|arg| arg.is_frozen)
                            .map(|arg| (Edge { node: id, port: 0 }, arg.dtype)),
                    );
                    continue;
                }
                Role::Forward if inputs.is_empty() => Vec::new(),
                Role::Forward => forward(&mut copy, &inputs),
                Role::Op(operation) => {
                    self.rewrite(operation, &inputs, &mut copy, body).map_err(|error| operation.blame(error))?
                }
            };
            frozen.extend(
                outputs.into_iter().enumerate().filter_map(|(port, dtype)| Some((Edge { node: id, port }, dtype?))),
            );
            copy.input.extend(own.controls.iter().map(|&control| format!("^{}", names[control])));
            body.nodes.push(copy);
        }
        Ok((
            flat.fetches.iter().map(|edge| value(edge, &frozen)).collect(),
            flat.targets.iter().map(|&id| names[id].clone()).collect(),
        ))
    }

    /// Makes `copy` the node that does on values what this one does, and says which outputs are frozen.
    fn rewrite(
        &mut self,
        operation: &Operation,
        inputs: &[Value],
        copy: &mut NodeDef,
        body: &mut Body,
    ) -> Result<Frozen> {
        let (op, first) = (operation.op(), inputs.first().filter(|first| first.is_frozen).map(|first| first.dtype));
        let mut become_op = |op: &str, attr| (copy.op, copy.attr) = (op.into(), attr);
        let declared = |key: &str| operation.definition().attr.iter().any(|attr| attr.name == key);
        let own: Vec<_> = operation.node().attr.iter().filter(|attr| declared(&attr.key)).cloned().collect();
        match (op, first) {
            ("VarHandleOp" | "Variable" | "VariableV2", _) => {
                let value = Variable::declared_by(operation, self.session.resources())?.read();
                let value = value.map_err(|unset| unset.note("try", "--checkpoint, to restore it"))?;
                become_op("Const", vec![entry("dtype", value.dtype()), entry("value", attr::tensor_proto(&value)?)]);
                return Ok(vec![Some(value.dtype())]);
            }
            ("ReadVariableOp" | "DisableCopyOnRead", Some(dtype)) => become_op("Identity", vec![entry("T", dtype)]),
            ("VariableShape", Some(dtype)) => become_op("Shape", [own, vec![entry("T", dtype)]].concat()),
            ("ResourceGatherNd", Some(dtype)) => {
                become_op("GatherNd", vec![entry("Tparams", dtype), entry("Tindices", inputs[1].dtype)])
            }
            ("ResourceGather", Some(dtype)) => {
                let batch: i64 = operation.attr("batch_dims")?;
                require!(batch >= 0, Unimplemented, "cannot freeze a gather whose batch axes count from the end");
                become_op(
                    "GatherV2",
                    vec![
                        entry("Tparams", dtype),
                        entry("Tindices", inputs[1].dtype),
                        entry("Taxis", DType::I64),
                        entry("batch_dims", batch),
                    ],
                );
                let axis = body.constant(&format!("{}/axis", copy.name), &Tensor::scalar(batch))?;
                // Within a loop of dataflow, a constant must wait for something of that loop.
                if let Some(axis) = body.nodes.last_mut() {
                    axis.input.push(format!("^{}", inputs[1].name.split(':').next().unwrap_or_default()));
                }
                copy.input.push(axis);
            }
            ("IdentityN", _) => return Ok(forward(copy, inputs)),
            ("Enter" | "RefEnter" | "Switch" | "RefSwitch", Some(dtype)) => {
                become_op(op.trim_start_matches("Ref"), own);
                attr::set(&mut copy.attr, "T", dtype);
                return Ok(vec![Some(dtype); operation.output_count()?]);
            }
            _ if op.starts_with(thalweg_ops::tflite::PREFIX) || op_definition(op).is_none() => {
                return Err(refusal("TensorFlow has no such op"));
            }
            _ if op.contains("HashTable") => return Err(refusal("a frozen graph has nothing to fill a table with")),
            _ => {
                become_op(op, own);
                return self.rewrite_callees(operation, inputs, copy);
            }
        }
        Ok(Vec::new())
    }

    fn rewrite_callees(&mut self, operation: &Operation, inputs: &[Value], copy: &mut NodeDef) -> Result<Frozen> {
        let (skipped, types) = match operation.op().trim_start_matches("Stateless") {
            "If" | "Case" => (1, Some("Tin")),
            "While" => (0, Some("T")),
            _ => (0, None),
        };
        let takes_handles = operation
            .ref_inputs()?
            .into_iter()
            .zip(operation.input_dtypes()?)
            .map(|(is_ref, dtype)| is_ref || dtype == DType::Resource);
        if types.is_none() && takes_handles.zip(inputs).any(|(takes_handle, input)| takes_handle && input.is_frozen) {
            return Err(refusal("it changes a variable, or needs more of it than its value"));
        }
        let args: Vec<_> = inputs[skipped..]
            .iter()
            .filter(|_| types.is_some())
            .map(|input| input.is_frozen.then_some(input.dtype))
            .collect();
        let mut results = Vec::new();
        for attr in copy.attr.iter_mut() {
            let callees = match attr.value.as_option_mut().and_then(|value| value.value.as_mut()) {
                Some(attr_value::Value::Func(callee)) => std::slice::from_mut(&mut **callee),
                Some(attr_value::Value::List(list)) => &mut list.func,
                _ => &mut [],
            };
            for callee in callees {
                let (name, own) = self.function(callee, &args)?;
                *callee = FunctionRef { name, ..FunctionRef::default() };
                results = if attr.key == "cond" { results } else { own };
            }
        }
        if let Some(types) = types.filter(|_| args.iter().any(Option::is_some)) {
            attr::set(&mut copy.attr, types, Vec::from_iter(inputs[skipped..].iter().map(|input| input.dtype)));
            copy.attr.retain(|attr| attr.key != "output_shapes");
            if skipped > 0 {
                let dtypes =
                    operation.output_dtypes()?.into_iter().zip(&results).map(|(own, frozen)| frozen.unwrap_or(own));
                attr::set(&mut copy.attr, "Tout", Vec::from_iter(dtypes));
            }
        }
        Ok(results)
    }

    fn function(&mut self, callee: &FunctionRef, frozen: &[Option<DType>]) -> Result<(String, Frozen)> {
        let key = (format!("{callee:?}"), frozen.to_vec());
        if let Some(known) = self.names.get(&key) {
            return Ok(known.clone());
        }
        require!(
            self.depth < MAX_DEPTH,
            Unimplemented,
            "cannot freeze branches and loops that nest over {MAX_DEPTH} deep"
        );
        let call = NodeDef { attr: callee.attr.clone(), ..node(&callee.name, &callee.name, Vec::new(), Vec::new()) };
        let (mut body, mut args) = (Body::default(), Vec::new());
        for (at, own) in Operation::detached(call, self.library)?.input_dtypes()?.into_iter().enumerate() {
            let (name, frozen) = (body.name("argument"), frozen.get(at).copied().flatten());
            body.nodes.push(node(&name, "Placeholder", Vec::new(), vec![entry("dtype", frozen.unwrap_or(own))]));
            args.push(Some(Value { name, dtype: frozen.unwrap_or(own), is_frozen: frozen.is_some() }));
        }
        self.depth += 1;
        let (results, targets) = self.copy(&flatten_function(self.library, callee)?, &args, &mut body)?;
        self.depth -= 1;

        let mut graph = Graph::default();
        graph.import(GraphDef { node: body.nodes, ..GraphDef::default() })?;
        let outline = Outline {
            name: unique_name(&format!("frozen_{}", callee.name.trim_start_matches('_')), |name| {
                self.frozen.get(name).is_some()
            }),
            body: None,
            inputs: (0..args.len() as u32).map(|id| NodeId(id).output(0)).collect(),
            outputs: results
                .iter()
                .map(|result| Ok((graph.port(&result.name)?, None)))
                .collect::<Result<Vec<(Port, _)>>>()?,
            control_outputs: targets.iter().map(|target| Ok((graph.find(target)?, None))).collect::<Result<_>>()?,
        };
        self.frozen.add(graph.outline(&outline)?)?;
        let copy = (outline.name, results.iter().map(|result| result.is_frozen.then_some(result.dtype)).collect());
        Ok(self.names.entry(key).or_insert(copy).clone())
    }
}

/// Makes `copy` pass its inputs on.
fn forward(copy: &mut NodeDef, inputs: &[Value]) -> Frozen {
    (copy.op, copy.attr) = match inputs {
        [only] => ("Identity".into(), vec![entry("T", only.dtype)]),
        _ => ("IdentityN".into(), vec![entry("T", Vec::from_iter(inputs.iter().map(|input| input.dtype)))]),
    };
    inputs.iter().map(|input| input.is_frozen.then_some(input.dtype)).collect()
}
