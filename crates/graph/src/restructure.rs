//! Turning TensorFlow 1's branches and loops into `If` and `While`.
//!
//! Each node lies in a region: the graph itself, one side of a predicate, or a loop's frame. The innermost regions are
//! outlined first, and their `Merge` or `Exit` nodes become identities of the new node's outputs. So every name outside
//! keeps its meaning, and the old nodes stay in the graph with nothing that needs them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_formats::proto::NodeDef;
use thalweg_tensor::{DType, Error, Result, error, require};

use crate::{Draft, FunctionRef, Graph, NodeId, Operation, Outline, Port, attr, unique_name};

/// What to restructure.
pub struct Restructuring<'a> {
    /// Only what these depend on is looked at.
    pub roots: &'a [NodeId],
    /// Nothing behind these is.
    pub feeds: &'a [Port],
    /// Whether a branch that lies in no loop stays as it is.
    pub keeps_outer_branches: bool,
    /// The names of new functions start with this.
    pub prefix: &'a str,
}

type RegionId = usize;
const TOP: RegionId = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Top,
    Side(Port, bool),
    Frame(Vec<u8>),
}

struct Region {
    kind: Kind,
    parent: RegionId,
    depth: usize,
    is_in_loop: bool,
}

struct Restructurer<'a> {
    graph: &'a mut Graph,
    task: &'a Restructuring<'a>,
    regions: Vec<Region>,
    children: FxHashMap<(RegionId, Kind), RegionId>,
    /// The region that each node runs in. That of an `Enter` is its frame, and that of an `Exit` is the one outside.
    homes: FxHashMap<NodeId, RegionId>,
    /// For the `Switch` of a branch, the regions of its two outputs.
    sides: FxHashMap<NodeId, [RegionId; 2]>,
}

/// The nodes of one function, and what it takes from outside.
#[derive(Default)]
struct Piece {
    members: Vec<NodeId>,
    /// Each tensor that it reads, with the one outside that this stands for.
    imports: Vec<(Port, Port)>,
    awaited: Vec<NodeId>,
}

impl Graph {
    /// After an error the graph still computes what it did, though parts of it may have been restructured.
    pub fn restructure(&mut self, task: &Restructuring<'_>) -> Result<()> {
        if !self.nodes.has_dataflow_control {
            return Ok(());
        }
        let top = Region { kind: Kind::Top, parent: TOP, depth: 0, is_in_loop: false };
        let (children, homes, sides) = Default::default();
        Restructurer { graph: self, task, regions: vec![top], children, homes, sides }.run()
    }

    /// What these nodes depend on, each after its inputs but for a loop's `NextIteration`.
    pub fn ancestors(&self, roots: &[NodeId], feeds: &[Port]) -> Result<Vec<NodeId>> {
        let (feeds, mut order, mut seen) = (FxHashSet::from_iter(feeds), Vec::new(), FxHashSet::default());
        let (mut later, mut pending) = (roots.to_vec(), Vec::new());
        while let Some((id, is_expanded)) = pending.pop().or_else(|| Some((later.pop()?, false))) {
            if is_expanded {
                order.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                let inputs = self.inputs(id)?.into_iter().filter(|port| !feeds.contains(port)).map(|port| port.node);
                for source in inputs.chain(self.controls(id)?) {
                    if self.plain_op(source) == "NextIteration" {
                        later.push(source)
                    } else {
                        pending.push((source, false))
                    }
                }
            }
        }
        Ok(order)
    }

    /// The same for the form of an op that passes references.
    pub fn plain_op(&self, id: NodeId) -> &str {
        let op = &self.node(id).op;
        op.strip_prefix("Ref").unwrap_or(op)
    }
}

impl Restructurer<'_> {
    fn run(mut self) -> Result<()> {
        // The nodes that end each region, or each pair of sides, with the deepest first.
        let mut endings = BTreeMap::<_, Vec<NodeId>>::new();
        for id in self.graph.ancestors(self.task.roots, self.task.feeds)? {
            if let Some(ended) = self.place(id).map_err(|error| self.blame(id, error))? {
                endings.entry((std::cmp::Reverse(self.regions[ended].depth), ended)).or_default().push(id);
            }
        }
        for ((_, region), ends) in endings {
            let outcome = match self.regions[region] {
                Region { kind: Kind::Frame(_), .. } => self.outline_loop(region, &ends),
                Region { is_in_loop: false, .. } if self.task.keeps_outer_branches => Ok(()),
                _ => self.outline_branches(region, &ends),
            };
            outcome.map_err(|error| self.blame(ends[0], error))?;
        }
        Ok(())
    }

    fn blame(&self, id: NodeId, error: Error) -> Error {
        error.at_node(&self.graph.node(id).name, &self.graph.node(id).op)
    }

    /// Finds a node's region, and gives the one that it ends, if any: a frame, or a predicate's false side.
    fn place(&mut self, id: NodeId) -> Result<Option<RegionId>> {
        let (inputs, op) = (self.graph.inputs(id)?, self.graph.plain_op(id).to_owned());
        let mut sources: Vec<_> = inputs.iter().map(|&port| self.region_of(port)).collect();
        let is_branch_end =
            op == "Merge" && inputs.iter().all(|port| self.graph.plain_op(port.node) != "NextIteration");
        if is_branch_end {
            sources.sort_unstable();
            let sides = self.sides_beside(sources[0]).filter(|sides| sides[..] == sources).ok_or_else(irregular)?;
            self.homes.insert(id, self.regions[sides[0]].parent);
            return Ok(Some(sides[0]));
        }
        sources.extend(self.graph.controls(id)?.iter().filter_map(|control| self.homes.get(control)));
        let inner = sources.iter().copied().max_by_key(|&region| self.regions[region].depth).unwrap_or(TOP);
        let outwards =
            std::iter::successors(Some(inner), |&region| (region != TOP).then(|| self.regions[region].parent));
        let is_nested = sources.iter().all(|&source| outwards.clone().any(|region| region == source));
        let (home, ended) = match (&*op, &inputs[..]) {
            _ if !is_nested => return Err(irregular()),
            ("Enter", _) => {
                let name = self.graph.operation(id)?.attr::<&str>("frame_name")?.into();
                (self.child(inner, Kind::Frame(name)), None)
            }
            ("Exit", _) if matches!(self.regions[inner].kind, Kind::Frame(_)) => {
                (self.regions[inner].parent, Some(inner))
            }
            ("Exit" | "_SwitchN", _) => return Err(irregular()),
            ("Switch", &[_, predicate]) if self.graph.node(predicate.node).op != "LoopCond" => {
                let predicate = self.original(predicate)?;
                let sides = [false, true].map(|side| self.child(inner, Kind::Side(predicate, side)));
                self.sides.insert(id, sides);
                (inner, None)
            }
            _ => (inner, None),
        };
        self.homes.insert(id, home);
        Ok(ended)
    }

    fn child(&mut self, parent: RegionId, kind: Kind) -> RegionId {
        *self.children.entry((parent, kind.clone())).or_insert_with(|| {
            let Region { depth, is_in_loop, .. } = self.regions[parent];
            let is_in_loop = is_in_loop || matches!(kind, Kind::Frame(_));
            self.regions.push(Region { kind, parent, depth: depth + 1, is_in_loop });
            self.regions.len() - 1
        })
    }

    /// A predicate's sides are numbered one after the other.
    fn sides_beside(&self, region: RegionId) -> Option<[RegionId; 2]> {
        matches!(self.regions[region].kind, Kind::Side(_, false)).then_some([region, region + 1])
    }

    fn region_of(&self, port: Port) -> RegionId {
        match self.sides.get(&port.node) {
            _ if self.task.feeds.contains(&port) => TOP,
            Some(sides) => sides[usize::from(port.index > 0)],
            None => self.homes.get(&port.node).copied().unwrap_or(TOP),
        }
    }

    /// What a tensor is a copy of, within its region. A cycle of identities is left for the run to refuse.
    fn original(&self, mut port: Port) -> Result<Port> {
        for _ in 0..self.homes.len() {
            match (self.graph.plain_op(port.node), &self.graph.inputs(port.node)?[..]) {
                ("Identity", &[input]) if !self.task.feeds.contains(&port) => port = input,
                _ => break,
            }
        }
        Ok(port)
    }

    /// All of a region that these tensors need. A loop's variables end the search, and are no imports.
    fn piece(&self, region: RegionId, results: &[Port], variables: &FxHashMap<Port, usize>) -> Result<Piece> {
        let (mut piece, mut seen, mut imported) = (Piece::default(), FxHashSet::default(), FxHashSet::default());
        let is_member = |id: NodeId| {
            self.homes.get(&id) == Some(&region) && !matches!(self.graph.plain_op(id), "Enter" | "Merge" | "Switch")
        };
        let (mut ports, mut nodes) = (results.to_vec(), Vec::new());
        loop {
            for port in ports.drain(..).filter(|port| !variables.contains_key(port)) {
                let is_inside = self.region_of(port) == region;
                if is_inside && is_member(port.node) {
                    nodes.push(port.node);
                } else if imported.insert(port) {
                    let is_door = self.graph.plain_op(port.node) == "Enter" || self.sides.contains_key(&port.node);
                    require!(!is_inside || is_door, Unimplemented, "{}", irregular().message());
                    piece.imports.push((port, if is_inside { self.graph.inputs(port.node)?[0] } else { port }));
                    piece.awaited.extend(if is_inside { self.graph.controls(port.node)? } else { Vec::new() });
                }
            }
            let Some(id) = nodes.pop() else { return Ok(piece) };
            if seen.insert(id) {
                piece.members.push(id);
                ports.extend(self.graph.inputs(id)?);
                for control in self.graph.controls(id)? {
                    if is_member(control) {
                        nodes.push(control);
                    } else if self.homes.get(&control) != Some(&region) {
                        piece.awaited.push(control);
                    } else if self.graph.plain_op(control) == "Enter" {
                        piece.awaited.extend(self.graph.inputs(control)?.iter().map(|input| input.node));
                    }
                }
            }
        }
    }

    /// Merges become one `If` if they share work, which must not be done twice.
    fn outline_branches(&mut self, otherwise: RegionId, merges: &[NodeId]) -> Result<()> {
        let (mut groups, mut owners) = (Vec::<Vec<NodeId>>::new(), FxHashMap::<NodeId, usize>::default());
        for &merge in merges {
            let mut work = Vec::new();
            for side in [otherwise, otherwise + 1] {
                work.extend(self.piece(side, &self.inputs_from(side, &[merge])?, &FxHashMap::default())?.members);
            }
            work.retain(|&id| !matches!(self.graph.plain_op(id), "Const" | "Identity" | "NoOp"));
            let mut group = vec![merge];
            for earlier in FxHashSet::from_iter(work.iter().filter_map(|id| owners.get(id).copied())) {
                group.append(&mut groups[earlier]);
                owners.values_mut().filter(|owner| **owner == earlier).for_each(|owner| *owner = groups.len());
            }
            owners.extend(work.into_iter().map(|id| (id, groups.len())));
            group.sort_unstable();
            groups.push(group);
        }
        groups.iter().filter(|group| !group.is_empty()).try_for_each(|group| self.outline_branch(otherwise, group))
    }

    fn inputs_from(&self, side: RegionId, merges: &[NodeId]) -> Result<Vec<Port>> {
        let inputs = merges.iter().map(|&merge| self.graph.inputs(merge)).collect::<Result<Vec<_>>>()?;
        Ok(inputs.into_iter().flatten().filter(|&port| self.region_of(port) == side).collect())
    }

    fn outline_branch(&mut self, otherwise: RegionId, merges: &[NodeId]) -> Result<()> {
        let Region { kind: Kind::Side(predicate, _), parent, .. } = self.regions[otherwise] else { return Ok(()) };
        let (sides, none) = ([otherwise, otherwise + 1], FxHashMap::default());
        let results = [self.inputs_from(sides[0], merges)?, self.inputs_from(sides[1], merges)?];
        let pieces = [self.piece(sides[0], &results[0], &none)?, self.piece(sides[1], &results[1], &none)?];
        let (mut operands, mut arguments) = (Vec::new(), FxHashMap::default());
        add_imports(&pieces, &mut operands, &mut arguments);
        let mut draft = Draft::new("If", "").input(predicate).inputs(operands.clone());
        for ((key, piece), results) in ["else_branch", "then_branch"].into_iter().zip(&pieces).zip(&results) {
            draft = draft.attr(key, self.function(key, piece, &operands, &arguments, results, 0)?);
        }
        let draft = draft.attr("Tout", self.dtypes(&results[0])?);
        self.install(draft, parent, &pieces, merges.iter().copied().zip(0..))
    }

    fn outline_loop(&mut self, frame: RegionId, exits: &[NodeId]) -> Result<()> {
        let mut nodes: Vec<_> = self.homes.iter().filter(|&(_, &home)| home == frame).map(|(&id, _)| id).collect();
        nodes.sort_unstable();
        let graph = &*self.graph;
        let all = |op: &'static str| nodes.iter().copied().filter(move |&id| graph.plain_op(id) == op);
        let (mut operands, mut next, mut variables, mut leaving) =
            (Vec::new(), Vec::new(), FxHashMap::default(), FxHashMap::default());
        let mut entering = Piece::default();
        for merge in all("Merge") {
            let (back, first): (Vec<_>, Vec<_>) = self
                .graph
                .inputs(merge)?
                .into_iter()
                .partition(|port| self.graph.plain_op(port.node) == "NextIteration");
            let (&[back], &[first]) = (&back[..], &first[..]) else { return Err(irregular()) };
            let entered = self.piece(frame, &[first], &variables)?;
            let (&[(_, operand)], []) = (&entered.imports[..], &entered.members[..]) else { return Err(irregular()) };
            entering.awaited.extend(entered.awaited);
            variables.insert(merge.output(0), operands.len());
            operands.push(operand);
            next.push(back);
        }
        for switch in all("Switch").filter(|switch| !self.sides.contains_key(switch)) {
            let variable = *variables.get(&self.graph.inputs(switch)?[0]).ok_or_else(irregular)?;
            variables.insert(switch.output(1), variable);
            leaving.insert(switch.output(0), variable as u32);
        }
        let &[condition] = &Vec::from_iter(all("LoopCond").map(|id| id.output(0)))[..] else { return Err(irregular()) };
        let position = |&exit: &NodeId| Ok((exit, *leaving.get(&self.graph.inputs(exit)?[0]).ok_or_else(irregular)?));
        let exits = exits.iter().map(position).collect::<Result<Vec<_>>>()?;

        let pieces = [self.piece(frame, &[condition], &variables)?, self.piece(frame, &next, &variables)?, entering];
        add_imports(&pieces, &mut operands, &mut variables);
        let condition = self.function("cond", &pieces[0], &operands, &variables, &[condition], 0)?;
        let body = self.function("body", &pieces[1], &operands, &variables, &next, operands.len() - next.len())?;
        let draft = Draft::new("While", "").inputs(operands).attr("cond", condition).attr("body", body);
        self.install(draft, self.regions[frame].parent, &pieces, exits.into_iter())
    }

    fn dtypes(&self, ports: &[Port]) -> Result<Vec<DType>> {
        ports.iter().map(|&port| Ok(self.graph.output_type(port)?.0)).collect()
    }

    /// It takes the operands, and gives the results and then its last `returned` arguments.
    fn function(
        &mut self,
        purpose: &str,
        piece: &Piece,
        operands: &[Port],
        arguments: &FxHashMap<Port, usize>,
        results: &[Port],
        returned: usize,
    ) -> Result<FunctionRef> {
        let (graph, mut body, mut inputs) =
            (&*self.graph, Graph::with_library(self.graph.library().clone()), Vec::new());
        for (at, dtype) in self.dtypes(operands)?.into_iter().enumerate() {
            let name = unique_name(&format!("argument_{at}"), |name| graph.find(name).is_ok());
            inputs.push(body.add(Draft::new("Placeholder", &name).attr("dtype", dtype))?.output(0));
        }
        let names: Vec<_> = inputs.iter().map(|&input| body.name_of(input)).collect();
        let name_of = |port: Port| arguments.get(&port).map_or_else(|| graph.name_of(port), |&at| names[at].clone());
        let members = FxHashSet::from_iter(&piece.members);
        for &id in piece.members.iter().rev() {
            let controls = graph.controls(id)?.into_iter().filter(|control| members.contains(control));
            let controls = controls.map(|control| format!("^{}", graph.node(control).name));
            let input = graph.inputs(id)?.into_iter().map(name_of).chain(controls).collect();
            let mut node = NodeDef { input, ..graph.completed_node(id) };
            node.attr.retain(|attr| attr.key != "_class");
            if matches!(graph.plain_op(id), "NextIteration" | "LoopCond" | "Identity") {
                become_identity(&mut node, graph.output_type(id.output(0))?.0);
            }
            let operation = Operation::detached(node, graph.library())?;
            let has_references = operation.definition().input_arg.iter().any(|arg| arg.is_ref);
            require!(
                !has_references,
                Unimplemented,
                "{:?} within it takes a reference to a variable",
                operation.name()
            );
            body.push(&operation)?;
        }
        let mut outputs = results.iter().map(|&port| body.port(&name_of(port))).collect::<Result<Vec<_>>>()?;
        outputs.extend(&inputs[inputs.len() - returned..]);
        let stem = format!("{}_{purpose}_{}", self.task.prefix, graph.library().functions().len());
        let name = unique_name(&stem, |name| graph.library().get(name).is_some());
        let outputs = outputs.into_iter().map(|port| (port, None)).collect();
        let function = body.outline(&Outline { name: name.clone(), inputs, outputs, ..Outline::default() })?;
        drop(body);
        self.graph.library_mut().add(function)?;
        Ok(FunctionRef { name, ..FunctionRef::default() })
    }

    /// Adds the node that stands for these pieces, and makes each old end an identity of one of its outputs.
    fn install(
        &mut self,
        mut draft: Draft,
        home: RegionId,
        pieces: &[Piece],
        ends: impl Iterator<Item = (NodeId, u32)> + Clone,
    ) -> Result<()> {
        let first = ends.clone().next().map_or("", |(end, _)| &self.graph.node(end).name);
        draft.node.name = unique_name(&format!("{first}/{}", draft.node.op), |name| self.graph.find(name).is_ok());
        draft.controls = pieces.iter().flat_map(|piece| piece.awaited.iter().copied()).collect();
        let node = self.graph.add(draft)?;
        self.homes.insert(node, home);
        for (end, index) in ends {
            let (input, dtype) =
                (self.graph.name_of(node.output(index)), self.graph.output_type(node.output(index))?.0);
            let end = self.graph.node_mut(end);
            end.input.retain(|input| input.starts_with('^'));
            end.input.insert(0, input);
            become_identity(end, dtype);
        }
        Ok(())
    }
}

/// Gives each tensor that the pieces import a position among the operands.
fn add_imports(pieces: &[Piece], operands: &mut Vec<Port>, arguments: &mut FxHashMap<Port, usize>) {
    let mut positions = FxHashMap::default();
    for &(inside, outside) in pieces.iter().flat_map(|piece| &piece.imports) {
        let position = *positions.entry(outside).or_insert(operands.len());
        operands.extend((position == operands.len()).then_some(outside));
        arguments.insert(inside, position);
    }
}

fn become_identity(node: &mut NodeDef, dtype: DType) {
    (node.op, node.attr) = ("Identity".into(), vec![attr::entry("T", dtype)]);
}

fn irregular() -> Error {
    error!(Unimplemented, "this TensorFlow 1 control flow does not nest as that of tf.cond and tf.while_loop does")
}
