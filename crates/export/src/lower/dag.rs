//! All that has been traced, as one graph of values. Each lies in a scope: the root, a loop, or an arm of a fork.
//!
//! A value may use those of its own scope and of the scopes around it. It leaves its scope only through a choice or
//! through a loop's exit. What nothing needs is simply never scheduled, so tracing can be abandoned and begun again.

use std::mem;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_ir::{Builder, Inst, Machine, Prim, Type, Val, Value, eval};
use thalweg_tensor::{Code, DType, Result, Shape, Tensor, require};

use crate::program::{DeviceOp, Origin, shape_of};

pub(super) type ScopeId = usize;
pub(super) type ForkId = usize;
pub(super) type LoopId = usize;
pub(super) const ROOT: ScopeId = 0;

const MAX_NESTING: usize = 100;
/// An item with more rows repays reading the weights by itself.
const MAX_HOISTED_ROWS: usize = 24;

pub(super) enum Kind {
    /// Its instruction says all.
    Primitive,
    Input(String),
    Carried(LoopId, usize),
    Exit(LoopId, usize),
    /// The value of the arm that is taken.
    Choice(ForkId, Vec<Value>),
    Device(DeviceOp),
    // The rest have no value.
    Loop(LoopId),
    /// The effects of each arm.
    Fork(ForkId, Vec<Vec<Value>>),
    Fail(Code),
}

pub(super) struct Node {
    pub(super) inst: Inst,
    pub(super) kind: Kind,
    pub(super) scope: ScopeId,
    /// Odd for all but primitives, and no lower than that of any operand. Nodes of one odd level are independent.
    pub(super) level: usize,
    pub(super) origin: u32,
    pub(super) is_constant: bool,
}

#[derive(Default)]
pub(super) struct Scope {
    pub(super) parent: ScopeId,
    pub(super) depth: usize,
    /// `None` for the root and for a loop.
    pub(super) arm: Option<(ForkId, usize)>,
    forks: Vec<ForkId>,
    /// What must run though no result needs it.
    effects: Vec<Value>,
}

pub(super) struct Fork {
    pub(super) predicate: Value,
    pub(super) index: Value,
    pub(super) arms: Vec<ScopeId>,
}

pub(super) struct Loop {
    pub(super) scope: ScopeId,
    pub(super) condition: Value,
    pub(super) carried: Vec<Value>,
    pub(super) initial: Vec<Value>,
    pub(super) next: Vec<Value>,
    pub(super) effects: Vec<Value>,
}

pub(super) struct Dag {
    pub(super) machine: Arc<Machine>,
    pub(super) nodes: Vec<Node>,
    pub(super) scopes: Vec<Scope>,
    pub(super) forks: Vec<Fork>,
    pub(super) loops: Vec<Loop>,
    pub(super) origins: Vec<Origin>,
    /// Where new nodes go, and whom they are ascribed to.
    pub(super) scope: ScopeId,
    pub(super) origin: u32,
    numbering: FxHashMap<(Inst, ScopeId), Value>,
    origin_numbers: FxHashMap<Origin, u32>,
    fork_numbers: FxHashMap<(ScopeId, Value, usize), ForkId>,
    evaluated: FxHashMap<Value, Tensor>,
}

impl std::ops::Index<Value> for Dag {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl Dag {
    pub(super) fn new(machine: Arc<Machine>) -> Dag {
        let (nodes, forks, loops, numbering, origin_numbers, fork_numbers, evaluated) = Default::default();
        let (scopes, origins) = (vec![Scope::default()], vec![Origin::default()]);
        Dag {
            machine,
            nodes,
            scopes,
            forks,
            loops,
            origins,
            scope: ROOT,
            origin: 0,
            numbering,
            origin_numbers,
            fork_numbers,
            evaluated,
        }
    }

    pub(super) fn set_origin(&mut self, origin: Origin) {
        let next = self.origins.len() as u32;
        self.origin = *self.origin_numbers.entry(origin.clone()).or_insert(next);
        self.origins.extend((self.origin == next).then_some(origin));
    }

    pub(super) fn dtype(&self, value: Value) -> DType {
        self[value].inst.ty.dtype
    }

    pub(super) fn shape(&self, value: Value) -> Shape {
        shape_of(&self[value].inst.ty)
    }

    pub(super) fn depth(&self, value: Value) -> usize {
        self.scopes[self[value].scope].depth
    }

    /// This scope and those around it, from the inside out.
    pub(super) fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| (scope != ROOT).then(|| self.scopes[scope].parent))
    }

    pub(super) fn is_within(&self, inner: ScopeId, outer: ScopeId) -> bool {
        self.outwards(inner).any(|scope| scope == outer)
    }

    fn push(&mut self, inst: Inst, kind: Kind, scope: ScopeId, level: usize) -> Value {
        let is_constant = matches!(kind, Kind::Primitive) && inst.args.iter().all(|&arg| self[arg].is_constant);
        self.nodes.push(Node { inst, kind, scope, level, origin: self.origin, is_constant });
        Value::new(self.nodes.len() - 1)
    }

    fn highest<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> usize {
        values.into_iter().map(|&value| self[value].level).max().unwrap_or(0)
    }

    /// The odd level that follows all of these.
    fn after<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> usize {
        (self.highest(values) + 1) | 1
    }

    fn place(&mut self, kind: Kind, args: &[Value], ty: Type, scope: ScopeId, level: usize) -> Value {
        self.push(Inst { prim: Prim::Param { index: 0, stable: false }, args: args.into(), ty }, kind, scope, level)
    }

    pub(super) fn opaque(&mut self, kind: Kind, args: &[Value], ty: Type) -> Value {
        match kind {
            Kind::Input(_) => self.place(kind, args, ty, ROOT, 0),
            Kind::Carried(..) => self.place(kind, args, ty, self.scope, 0),
            _ => self.place(kind, args, ty, self.scope, self.after(args)),
        }
    }

    pub(super) fn constant(&mut self, tensor: Tensor) -> Value {
        let ty = Type::fixed(tensor.dtype(), tensor.shape());
        self.primitive(Inst { prim: Prim::Const(tensor), args: Default::default(), ty })
    }

    /// What cannot fail goes outside each loop that does not change it.
    fn primitive(&mut self, inst: Inst) -> Value {
        if let Some(item) = self.product_of_all_items(&inst) {
            return item;
        }
        let needed = inst.args.iter().map(|&arg| self.depth(arg)).max().unwrap_or(0);
        let stays = |scope: &ScopeId| {
            let Scope { depth, arm, .. } = self.scopes[*scope];
            depth <= needed || arm.is_some() || inst.prim.may_fail()
        };
        let is_constant = inst.args.iter().all(|&arg| self[arg].is_constant);
        let scope = self.outwards(self.scope).find(stays).filter(|_| !is_constant).unwrap_or(ROOT);
        if let Some(&known) = self.numbering.get(&(inst.clone(), scope)) {
            return known;
        }
        let level = self.highest(&inst.args).next_multiple_of(2);
        let value = self.push(inst.clone(), Kind::Primitive, scope, level);
        self.numbering.insert((inst, scope), value);
        value
    }

    /// `items[i] w` is `(items w)[i]`, so a recurrent layer reads the weights of its input once, and not in each step.
    fn product_of_all_items(&mut self, inst: &Inst) -> Option<Value> {
        let (Prim::Dot, &[item, weights]) = (&inst.prim, &inst.args[..]) else { return None };
        let (gather @ Prim::Gather { axis: 0, batch: 0 }, &[items, index]) =
            (&self[item].inst.prim, &self[item].inst.args[..])
        else {
            return None;
        };
        let (Scope { depth, arm: None, .. }, &[count, rows, _], &[_, columns]) =
            (&self.scopes[self.scope], &self.shape(items)[..], &self.shape(weights)[..])
        else {
            return None;
        };
        let is_invariant = [items, weights].iter().all(|&value| self.depth(value) < *depth);
        // A table of constants is an embedding, of which a loop reads little.
        if !is_invariant || self[items].is_constant || rows > MAX_HOISTED_ROWS || !self.shape(index).is_empty() {
            return None;
        }
        let (gather, ty) = (gather.clone(), Type::fixed(inst.ty.dtype, &[count, rows, columns]));
        let all = self.primitive(Inst { prim: Prim::Dot, args: [items, weights][..].into(), ty });
        Some(self.primitive(Inst { prim: gather, args: [all, index][..].into(), ty: inst.ty.clone() }))
    }

    /// The values as a builder's. It can see the elements of those that are constants.
    pub(super) fn lend<'t>(&self, builder: &'t Builder, values: &[Value]) -> Vec<Val<'t>> {
        let lend = |&value: &Value| match &self[value].inst {
            Inst { prim: Prim::Const(tensor), .. } => builder.constant(tensor.clone()),
            Inst { ty, .. } => builder.push(Prim::Param { index: value.index(), stable: false }, &[], ty.clone()),
        };
        values.iter().map(lend).collect()
    }

    /// Adds what a builder has made of values that were lent to it.
    pub(super) fn absorb(&mut self, builder: &Builder, results: &[Val<'_>]) -> Result<Vec<Value>> {
        let function = builder.finish(results)?.function;
        let (uses, mut copies) = (function.use_counts(), Vec::<Value>::new());
        for (inst, uses) in function.insts.iter().zip(uses) {
            let mut copy = Inst { args: inst.args.iter().map(|arg| copies[arg.index()]).collect(), ..inst.clone() };
            copies.push(match inst.prim {
                _ if uses == 0 => Value::new(0),
                Prim::Param { index, .. } => Value::new(index),
                Prim::Check(_) if !self[copy.args[0]].is_constant => {
                    copy.args.truncate(1);
                    let check = self.primitive(copy);
                    self.scopes[self.scope].effects.push(check);
                    check
                }
                Prim::Check(ref failure) => {
                    if self.evaluate(copy.args[0])?.bytes().contains(&0) {
                        return Err(thalweg_tensor::Error::new(failure.code, failure.message.join("...")));
                    }
                    copy.args[0]
                }
                Prim::Gather { .. } if copy.args.iter().all(|&arg| self[arg].is_constant) => {
                    let gathered = self.primitive(copy);
                    self.folded(gathered)?
                }
                _ => self.primitive(copy),
            });
        }
        Ok(function.results.iter().map(|result| copies[result.index()]).collect())
    }

    /// Adds a composition of primitives.
    pub(super) fn formula<const N: usize>(
        &mut self,
        args: [Value; N],
        formula: impl for<'t> FnOnce([Val<'t>; N]) -> Val<'t>,
    ) -> Result<Value> {
        self.formula_of_all(&args, |args| formula(std::array::from_fn(|at| args[at])))
    }

    pub(super) fn formula_of_all(
        &mut self,
        args: &[Value],
        formula: impl for<'t> FnOnce(&[Val<'t>]) -> Val<'t>,
    ) -> Result<Value> {
        let builder = Builder::tracing(self.machine.clone());
        let result = formula(&self.lend(&builder, args));
        Ok(self.absorb(&builder, &[result])?[0])
    }

    pub(super) fn zeros(&mut self, dtype: DType, shape: &[usize]) -> Result<Value> {
        let zero = self.constant(Tensor::zeros(dtype, &[])?);
        self.formula([zero], |[zero]| zero.broadcast_to(&dims(shape)))
    }

    /// These values and all that they come from, in order, as far as `follows` allows.
    pub(super) fn cone(&self, roots: &[Value], follows: impl Fn(Value) -> bool) -> Vec<Value> {
        let (mut seen, mut pending) = (FxHashSet::default(), roots.to_vec());
        while let Some(value) = pending.pop() {
            if seen.insert(value) && follows(value) {
                pending.extend(self.operands(value));
            }
        }
        let mut cone = Vec::from_iter(seen);
        cone.sort_unstable();
        cone
    }

    /// All that a node needs, in nested scopes too.
    pub(super) fn operands(&self, value: Value) -> Vec<Value> {
        let running = |repeat: &Loop| repeat.effects.iter().copied().chain([repeat.condition]).collect::<Vec<_>>();
        match self[value].kind {
            Kind::Carried(id, at) => self.loops.get(id).map_or(Vec::new(), |it| vec![it.initial[at], it.next[at]]),
            Kind::Exit(id, at) => [running(&self.loops[id]), vec![self.loops[id].carried[at]]].concat(),
            Kind::Loop(id) => running(&self.loops[id]),
            Kind::Choice(fork, ref arms) => [&arms[..], &[self.forks[fork].index]].concat(),
            Kind::Fork(fork, ref arms) => [arms.concat(), vec![self.forks[fork].index]].concat(),
            _ => self[value].inst.args.to_vec(),
        }
    }

    /// The elements of a value that is constant.
    pub(super) fn evaluate(&mut self, value: Value) -> Result<Tensor> {
        let mut tensors = FxHashMap::<Value, Tensor>::default();
        for member in self.cone(&[value], |value| !self.evaluated.contains_key(&value)) {
            let tensor = match self.evaluated.get(&member) {
                Some(known) => known.clone(),
                None => {
                    let args: Vec<_> = self[member].inst.args.iter().map(|arg| &tensors[arg]).collect();
                    eval::evaluate(&self.machine, &self[member].inst, &args, &[])?
                }
            };
            tensors.insert(member, tensor);
        }
        self.evaluated.insert(value, tensors[&value].clone());
        Ok(tensors[&value].clone())
    }

    pub(super) fn known(&mut self, value: Value) -> Result<Option<Tensor>> {
        self[value].is_constant.then(|| self.evaluate(value)).transpose()
    }

    /// A `Const` in place of any other value that is constant.
    pub(super) fn folded(&mut self, value: Value) -> Result<Value> {
        Ok(self.known(value)?.map_or(value, |tensor| self.constant(tensor)))
    }

    pub(super) fn fail(&mut self, code: Code) {
        let failure = self.opaque(Kind::Fail(code), &[], nothing());
        self.scopes[self.scope].effects.push(failure);
    }

    /// A new scope within the current one.
    pub(super) fn open(&mut self, arm: Option<(ForkId, usize)>) -> Result<ScopeId> {
        let depth = self.scopes[self.scope].depth + 1;
        require!(depth <= MAX_NESTING, ResourceExhausted, "loops and branches nest more than {MAX_NESTING} deep");
        self.scopes.push(Scope { parent: self.scope, depth, arm, ..Scope::default() });
        Ok(self.scopes.len() - 1)
    }

    /// The current scope's fork on a scalar, which is a boolean or an index. One out of range picks the last arm.
    pub(super) fn fork(&mut self, predicate: Value, count: usize) -> Result<ForkId> {
        if let Some(&known) = self.fork_numbers.get(&(self.scope, predicate, count)) {
            return Ok(known);
        }
        let last = count as i32 - 1;
        let index = self.formula([predicate], |[x]| match x.dtype() {
            DType::Bool => x.cast(DType::I32),
            _ => (x.greater_equal(0) & x.less(last)).select(x, last).cast(DType::I32),
        })?;
        let fork = self.forks.len();
        let arms = (0..count).map(|arm| self.open(Some((fork, arm)))).collect::<Result<_>>()?;
        self.forks.push(Fork { predicate, index, arms });
        self.scopes[self.scope].forks.push(fork);
        self.fork_numbers.insert((self.scope, predicate, count), fork);
        Ok(fork)
    }

    /// For each column, which has a value for each arm, that of the arm which is taken.
    pub(super) fn choose(&mut self, fork: ForkId, columns: Vec<Vec<Value>>) -> Vec<Value> {
        let arms = self.forks[fork].arms.clone();
        let (scope, effects) =
            (self.scopes[arms[0]].parent, Vec::from_iter(arms.iter().map(|&arm| self.take_effects(arm))));
        let level = self.after(columns.iter().chain(&effects).flatten().chain([&self.forks[fork].index]));
        if effects.iter().any(|effects| !effects.is_empty()) {
            let effect = self.place(Kind::Fork(fork, effects), &[], nothing(), scope, level);
            self.scopes[scope].effects.push(effect);
        }
        let choice = |column: Vec<Value>| match column[0] {
            first if column.iter().all(|&value| value == first) => first,
            first => self.place(Kind::Choice(fork, column), &[], self[first].inst.ty.clone(), scope, level),
        };
        columns.into_iter().map(choice).collect()
    }

    pub(super) fn take_effects(&mut self, scope: ScopeId) -> Vec<Value> {
        for fork in self.scopes[scope].forks.clone() {
            self.choose(fork, Vec::new());
        }
        mem::take(&mut self.scopes[scope].effects)
    }

    /// Ends a loop of the current scope, and gives the last of each value that it carries.
    pub(super) fn close(&mut self, mut repeat: Loop) -> Vec<Value> {
        let (id, scope) = (self.loops.len(), self.scope);
        repeat.effects = self.take_effects(repeat.scope);
        // A check may be all that keeps a loop from running for ever.
        let sources = [&repeat.initial, &repeat.next, &repeat.effects, &self.scopes[scope].effects];
        let level = self.after(sources.into_iter().flatten().chain([&repeat.condition]));
        if !repeat.effects.is_empty() {
            let effect = self.place(Kind::Loop(id), &[], nothing(), scope, level);
            self.scopes[scope].effects.push(effect);
        }
        let exit = |(at, &carried): (usize, &Value)| {
            self.nodes[carried.index()].kind = Kind::Carried(id, at);
            self.place(Kind::Exit(id, at), &[], self[carried].inst.ty.clone(), scope, level)
        };
        let exits = repeat.carried.iter().enumerate().map(exit).collect();
        self.loops.push(repeat);
        exits
    }
}

/// What a value belongs to until its loop is closed.
pub(super) const OPEN_LOOP: Kind = Kind::Carried(usize::MAX, 0);

fn nothing() -> Type {
    Type::fixed(DType::Bool, &[])
}

pub(super) fn dims<'t>(shape: &[usize]) -> thalweg_ir::Dims<'t> {
    shape.iter().map(|&size| size.into()).collect()
}
