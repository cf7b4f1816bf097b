//! The clusters that a run would make, from the runtime's own partitioner, and why each other node is left outside.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_graph::{FlatGraph, FunctionRef, Graph, NodeId, Operation, Request, Survey};
use thalweg_ops::Body;
use thalweg_tensor::{DType, Result};

use crate::bodies::{Place, Places, address, bodies, callees, source_of};
use crate::stand_ins::with_stand_ins;

#[derive(Default)]
pub struct Partition {
    /// In the order that they run, and then those of branches and loop bodies.
    pub clusters: Vec<Cluster>,
    pub outside: Vec<(Member, Reason)>,
}

/// A node, as one call of its function has it.
#[derive(Clone, Debug)]
pub struct Member {
    /// After the names of the calls that it was inlined through.
    pub name: String,
    pub op: String,
    /// The branch or loop body that it runs in, if that is a function.
    pub function: Option<String>,
    pub place: Option<Place>,
}

pub struct Cluster {
    pub nodes: Vec<Member>,
    /// Those that it reads, unless an earlier cluster has them.
    pub constants: Vec<Member>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Missing,
    Input,
    State,
    Strings,
    Container,
    OwnKernel,
    Control,
    Bookkeeping,
    Constant,
    Forward,
    Call,
}

impl Reason {
    /// A word for programs, and a phrase for people.
    pub fn text(self) -> [&'static str; 2] {
        match self {
            Reason::Missing => ["missing", "Thalweg lacks the op"],
            Reason::Input => ["input", "an input"],
            Reason::State => ["state", "it reads or changes state, or has an effect"],
            Reason::Strings => ["strings", "it works on strings"],
            Reason::Container => ["container", "it works on a list or another container"],
            Reason::OwnKernel => ["kernel", "it has a kernel of its own, as an op must if data decides its shape"],
            Reason::Control => ["control", "control flow, which the executor drives"],
            Reason::Bookkeeping => ["loop", "the loop counts and indexes its lists itself"],
            Reason::Constant => ["constant", "a constant that no cluster reads"],
            Reason::Forward => ["forward", "it only forwards or orders others, and costs nothing"],
            Reason::Call => ["call", "its function is inlined"],
        }
    }

    fn of(operation: &Operation) -> Reason {
        let dtypes = [operation.input_dtypes(), operation.output_dtypes()].into_iter().flatten().flatten();
        let (dtypes, definition): (Vec<_>, _) = (dtypes.collect(), operation.definition());
        let has_state = definition.is_stateful || definition.input_arg.iter().any(|arg| arg.is_ref);
        match operation.op() {
            "Placeholder" | "PlaceholderV2" | "_Arg" => Reason::Input,
            "Const" => Reason::Constant,
            op if !thalweg_runtime::supports(op) => Reason::Missing,
            op if thalweg_runtime::STRUCTURAL_OPS.contains(&op) => Reason::Control,
            _ if has_state || dtypes.contains(&DType::Resource) => Reason::State,
            _ if dtypes.contains(&DType::Variant) => Reason::Container,
            op if dtypes.contains(&DType::String) || matches!(thalweg_ops::find(op), Some(Body::Lowered(_))) => {
                Reason::Strings
            }
            _ => Reason::OwnKernel,
        }
    }

    /// For a node that flattening leaves no trace of.
    fn of_absent(operation: &Operation) -> Reason {
        match operation.op() {
            "Identity" | "RefIdentity" | "LoopCond" | "_Retval" | "NoOp" => Reason::Forward,
            "Placeholder" | "PlaceholderV2" | "_Arg" => Reason::Input,
            _ => Reason::Call,
        }
    }
}

impl Partition {
    /// Without a request, of the run that would need every node.
    pub fn of(graph: &Graph, request: Option<&Request>) -> Result<Partition> {
        let (stored, known) = (bodies(graph), with_stand_ins(graph)?);
        let (places, library) = (Places::of(&known), known.library());
        let (mut partition, mut called) = (Partition::default(), FxHashSet::default());
        let first = Survey::of_request(&known, &request.cloned().unwrap_or_else(|| everything(graph)))?;
        let (mut pending, mut next) = (Vec::<(FunctionRef, bool)>::new(), Some((first, None, false)));
        for &NodeId(index) in request.iter().flat_map(|request| &request.feeds).map(|port| &port.node) {
            let (node, place) = (stored[0].nodes[index as usize], Some(Place(0, index as usize)));
            partition
                .outside
                .push((Member { name: node.name.clone(), op: node.op.clone(), function: None, place }, Reason::Input));
        }
        while let Some((survey, function, is_loop_body)) = next {
            let driven = survey.graph.nodes.iter().filter_map(|node| node.operation());
            for operation in driven.filter(|operation| Reason::of(operation) == Reason::Control) {
                let new = callees(operation.node()).filter(|(_, callee)| called.insert(callee.name.clone()));
                pending.extend(new.map(|(attr, callee)| (callee.clone(), attr == "body" && operation.op() != "For")));
            }
            let member = |operation: &Operation| {
                let place = places.find(operation);
                let op = place.map_or(operation.op(), |Place(body, index)| &stored[body].nodes[index].op);
                Member { name: operation.name(), op: op.into(), function: function.clone(), place }
            };
            partition.add(survey, is_loop_body, &member)?;
            let survey = |(callee, is_loop_body): (FunctionRef, bool)| -> Result<_> {
                Ok((Survey::of_function(library, &callee)?, Some(callee.name), is_loop_body))
            };
            next = pending.pop().map(survey).transpose()?;
        }
        Ok(partition)
    }

    fn add(&mut self, survey: Survey, is_loop_body: bool, member: &dyn Fn(&Operation) -> Member) -> Result<()> {
        let key = |operation: &Operation| (operation.scope().to_owned(), address(operation.node()));
        let keys = |graph: &FlatGraph| -> FxHashSet<_> {
            graph.nodes.iter().filter_map(|node| node.operation()).map(key).collect()
        };
        let Survey { graph, seen, repeats } = survey;
        let mut twins = FxHashMap::<_, Vec<&Operation>>::default();
        repeats.iter().for_each(|[repeat, first]| twins.entry(key(first)).or_default().push(repeat));
        // A node that repeats another is computed with it.
        let members = |operation: &Operation| -> Vec<_> {
            [operation]
                .into_iter()
                .chain(twins.get(&key(operation)).into_iter().flatten().copied())
                .map(member)
                .collect()
        };

        let written = keys(&graph);
        let graph = if is_loop_body { thalweg_runtime::step_of(graph) } else { graph };
        let (running, mut is_inside) = (keys(&graph), vec![false; graph.nodes.len()]);
        for ids in thalweg_runtime::clusters_of(&graph)? {
            let sources = ids.iter().flat_map(|&id| &graph.nodes[id].inputs).map(|&edge| graph.source(edge).node);
            let constants: Vec<_> = sources.filter(|&id| graph.nodes[id].is("Const")).collect();
            let [nodes, constants] = [ids, constants].map(|ids| {
                let new = ids.into_iter().filter(|&id| !std::mem::replace(&mut is_inside[id], true));
                new.filter_map(|id| graph.nodes[id].operation()).flat_map(members).collect::<Vec<_>>()
            });
            self.clusters.extend((!nodes.is_empty()).then_some(Cluster { nodes, constants }));
        }

        let mut leave = |operation: &Operation, reason| {
            self.outside.extend(members(operation).into_iter().map(|member| (member, reason)))
        };
        let outside = graph.nodes.iter().zip(is_inside).filter(|(_, is_inside)| !is_inside);
        outside.filter_map(|(node, _)| node.operation()).for_each(|operation| leave(operation, Reason::of(operation)));
        let repeated: FxHashSet<_> = repeats.iter().map(|[repeat, _]| key(repeat)).collect();
        for operation in seen.iter().filter(|it| !running.contains(&key(it)) && !repeated.contains(&key(it))) {
            leave(
                operation,
                if written.contains(&key(operation)) { Reason::Bookkeeping } else { Reason::of_absent(operation) },
            );
        }
        Ok(())
    }

    /// The clusters of two or more nodes. One node alone has nothing to fuse with.
    pub fn proper_clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.clusters.iter().filter(|cluster| cluster.nodes.len() >= 2)
    }
}

impl Cluster {
    pub fn size(&self) -> usize {
        self.nodes.len() + self.constants.len()
    }

    pub fn op_counts(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        self.nodes.iter().chain(&self.constants).for_each(|member| *counts.entry(&*member.op).or_default() += 1);
        counts
    }
}

fn everything(graph: &Graph) -> Request {
    let read: FxHashSet<_> = graph.nodes().flat_map(|node| &node.input).map(|input| source_of(input).0).collect();
    Request { targets: graph.ids().filter(|&id| !read.contains(&*graph.node(id).name)).collect(), ..Request::default() }
}
