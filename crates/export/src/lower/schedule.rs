//! From the values that a scope must give to a block of steps.
//!
//! Sorting by level puts as many primitives as can be into each function, and gives one step to all the choices that a
//! fork makes together. An arm computes what its own results need, so a value that two steps need is computed in both.

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_ir::{Function, Inst, Prim, Type, Value};
use thalweg_tensor::Result;

use super::dag::{Dag, Fork, ForkId, Kind, Loop, LoopId, ROOT, ScopeId};
use super::{CUT_AROUND, Terminal, fold, refusal};
use crate::Program;
use crate::program::{Block, Case, Computation, DeviceStep, Slot, Step, Var, While};

pub(super) fn program(dag: &mut Dag, inputs: Vec<Terminal>, outputs: Vec<Terminal>) -> Result<Program> {
    let effects = dag.take_effects(ROOT);
    let mut scheduler = Scheduler { dag, vars: FxHashMap::default(), types: Vec::new() };
    let inputs = inputs.into_iter().map(|input| Slot { var: scheduler.define(input.value), ..input.slot }).collect();
    let body = scheduler.block(ROOT, &Vec::from_iter(outputs.iter().map(|output| output.value)), &effects)?;
    let outputs = outputs.into_iter().zip(&body.results).map(|(output, &var)| Slot { var, ..output.slot }).collect();
    Ok(Program {
        inputs,
        outputs,
        body,
        types: scheduler.types,
        origins: std::mem::take(&mut dag.origins),
        replicas: 1,
        partitions: 1,
    })
}

struct Scheduler<'a> {
    dag: &'a Dag,
    /// The latest var of each value that is no constant.
    vars: FxHashMap<Value, Var>,
    types: Vec<Type>,
}

/// Which nodes share a step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Team {
    Primitives,
    Alone(Value),
    Fork(usize, ForkId),
    Loop(LoopId),
}

impl Scheduler<'_> {
    fn fresh(&mut self, value: Value) -> Var {
        self.types.push(self.dag[value].inst.ty.clone());
        Var(self.types.len() - 1)
    }

    fn define(&mut self, value: Value) -> Var {
        let var = self.fresh(value);
        self.vars.insert(value, var);
        var
    }

    fn team(&self, value: Value) -> Option<Team> {
        Some(match self.dag[value].kind {
            Kind::Input(_) | Kind::Carried(..) => return None,
            Kind::Primitive => Team::Primitives,
            Kind::Choice(fork, _) | Kind::Fork(fork, _) => Team::Fork(self.dag[value].level, fork),
            Kind::Exit(id, _) | Kind::Loop(id) => Team::Loop(id),
            Kind::Device(_) | Kind::Fail(_) => Team::Alone(value),
        })
    }

    fn block(&mut self, scope: ScopeId, results: &[Value], effects: &[Value]) -> Result<Block> {
        let (dag, depth) = (self.dag, self.dag.scopes[scope].depth);
        let is_own = |value: Value| dag[value].scope == scope && !dag[value].is_constant && self.team(value).is_some();
        let follows = |value: Value| is_own(value) || dag.depth(value) > depth;
        let needed = dag.cone(&[results, effects].concat(), follows);
        let mut own: Vec<_> = needed.iter().copied().filter(|&value| is_own(value)).collect();
        own.sort_by_key(|&value| (dag[value].level, self.team(value), value));
        let teams: Vec<_> = own.chunk_by(|&a, &b| self.team(a) == self.team(b)).collect();

        let places: FxHashMap<_, _> =
            teams.iter().enumerate().flat_map(|(place, team)| team.iter().map(move |&value| (value, place))).collect();
        let mut is_exported = FxHashSet::from_iter(results.iter().copied());
        for &user in needed.iter().filter(|&&value| follows(value)) {
            is_exported.extend(dag.operands(user).into_iter().filter(|used| places.get(used) != places.get(&user)));
        }

        let mut steps = Vec::new();
        for team in teams {
            let (node, origin) = (&dag[team[0]], dag[team[0]].origin);
            let step = match node.kind {
                Kind::Choice(fork, _) | Kind::Fork(fork, _) => self.case(&dag.forks[fork], team, &mut steps)?,
                Kind::Exit(id, _) | Kind::Loop(id) => self.repeat(&dag.loops[id], team, &needed, &mut steps)?,
                Kind::Fail(code) => Step::Fail { code, origin },
                Kind::Device(ref op) => {
                    let operand = self.read(&node.inst.args, &mut steps)?.pop();
                    Step::Device(DeviceStep { op: op.clone(), operand, result: self.define(team[0]), origin })
                }
                _ => {
                    let exports: Vec<_> = team.iter().copied().filter(|value| is_exported.contains(value)).collect();
                    let (function, args) = self.function(team, &exports)?;
                    let results = exports.iter().map(|&value| self.define(value)).collect();
                    Step::Compute(Computation { function, args, results })
                }
            };
            steps.push(step);
        }
        Ok(Block { results: self.read(results, &mut steps)?, steps })
    }

    /// A var for each value. Constants get theirs from a step of their own.
    fn read(&mut self, values: &[Value], steps: &mut Vec<Step>) -> Result<Vec<Var>> {
        let constants: Vec<_> = values.iter().copied().filter(|&value| self.dag[value].is_constant).collect();
        let results: Vec<_> = constants.iter().map(|&value| self.fresh(value)).collect();
        if !constants.is_empty() {
            let (function, args) = self.function(&[], &constants)?;
            steps.push(Step::Compute(Computation { function, args, results: results.clone() }));
        }
        let mut results = results.into_iter();
        let var = |value: &Value| if self.dag[*value].is_constant { results.next() } else { Some(self.vars[value]) };
        Ok(values.iter().filter_map(var).collect())
    }

    /// These primitives, with every constant that they need.
    fn function(&self, members: &[Value], results: &[Value]) -> Result<(Function, Vec<Var>)> {
        let (dag, is_member) = (self.dag, FxHashSet::from_iter(members.iter().copied()));
        let is_inside = |value: Value| dag[value].is_constant || is_member.contains(&value);
        let (mut function, mut args, mut copies) = (Function::default(), Vec::new(), FxHashMap::default());
        for value in dag.cone(&[members, results].concat(), is_inside) {
            let mut inst = Inst { args: Default::default(), ..dag[value].inst.clone() };
            if is_inside(value) {
                inst.args = dag[value].inst.args.iter().map(|arg| copies[arg]).collect();
            } else {
                inst.prim = Prim::Param { index: args.len(), stable: false };
                args.push(self.vars[&value]);
            }
            if !inst.ty.dtype.is_plain() {
                let refusal = refusal(format_args!("it gives a tensor of {}", inst.ty.dtype));
                return Err(dag.origins[dag[value].origin as usize].blame(refusal).note("try", CUT_AROUND));
            }
            copies.insert(value, Value::new(function.insts.len()));
            function.insts.push(inst);
            function.origins.push(dag[value].origin);
            function.stable.push(dag[value].is_constant);
        }
        function.results = results.iter().map(|result| copies[result]).collect();
        Ok((fold::simplified(&dag.machine, &dag.origins, function)?, args))
    }

    fn case(&mut self, fork: &Fork, team: &[Value], steps: &mut Vec<Step>) -> Result<Step> {
        let (dag, index, mut branches) = (self.dag, self.read(&[fork.index], steps)?[0], Vec::new());
        for (arm, &scope) in fork.arms.iter().enumerate() {
            let (mut results, mut effects) = (Vec::new(), Vec::new());
            for &member in team {
                match &dag[member].kind {
                    Kind::Choice(_, arms) => results.push(arms[arm]),
                    Kind::Fork(_, arms) => effects.extend(&arms[arm]),
                    _ => {}
                }
            }
            branches.push(self.block(scope, &results, &effects)?);
        }
        let choices = team.iter().filter(|&&member| matches!(dag[member].kind, Kind::Choice(..)));
        let results = choices.map(|&choice| self.define(choice)).collect();
        Ok(Step::Case(Case { index, branches, results, origin: dag[team[0]].origin }))
    }

    /// It carries only what is `needed`.
    fn repeat(&mut self, repeat: &Loop, team: &[Value], needed: &[Value], steps: &mut Vec<Step>) -> Result<Step> {
        let kept: Vec<_> =
            (0..repeat.carried.len()).filter(|&at| needed.binary_search(&repeat.carried[at]).is_ok()).collect();
        let pick = |values: &[Value]| kept.iter().map(|&at| values[at]).collect::<Vec<_>>();
        let initial = self.read(&pick(&repeat.initial), steps)?;
        let carried = pick(&repeat.carried).into_iter().map(|value| self.define(value)).collect();
        let condition = self.block(repeat.scope, &[repeat.condition], &[])?;
        let body = self.block(repeat.scope, &pick(&repeat.next), &repeat.effects)?;
        let results: Vec<_> = pick(&repeat.carried).into_iter().map(|value| self.fresh(value)).collect();
        for &member in team {
            if let Kind::Exit(_, at) = self.dag[member].kind {
                self.vars.insert(member, results[kept.partition_point(|&other| other < at)]);
            }
        }
        Ok(Step::While(While { initial, carried, condition, body, results, origin: self.dag[team[0]].origin }))
    }
}
