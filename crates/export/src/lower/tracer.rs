//! Tracing one op, and the state that ops share.

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use thalweg_graph::{Library, Operation};
use thalweg_ir::{Builder, Value};
use thalweg_ops::{Body, Cache, Call, HostFn, Lowering, Node};
use thalweg_runtime::Session;
use thalweg_tensor::{Code, DType, Error, Result, Tensor, allowance, bail, error, require};

use super::dag::{Dag, Kind, ROOT, ScopeId};
use super::devices::{self, Replication};
use super::sym::{CellId, Sym};
use super::variables::Declared;
use super::walk::Flat;
use super::{CUT_AROUND, Rule, Rules, functional, list_ops, refusal, tensor_arrays, variables};
use crate::program::Origin;
use crate::{Cut, Variables};

/// Loops are traced more than once, and some are unrolled, so the graph's size does not bound the work.
const MAX_TRACED_OPS: usize = 4 << 20;

/// The ops with state that leave it as it is. On constants, they run now.
const LOOKUPS: &[&str] =
    &["HashTable", "MutableHashTable", "MutableDenseHashTable", "LookupTableFind", "LookupTableSize"];

const RULES: Rules = &[
    (&["IdentityN", "StopGradient", "PreventGradient", "Snapshot", "PlaceholderWithDefault"], |_, _, all| {
        Ok(all.into())
    }),
    (&["_ListToArray", "_ArrayToList", "DebugGradientRefIdentity"], |_, _, all| Ok(all.into())),
    (&["Print"], |_, _, inputs| Ok(inputs[..1].into())),
    (&["PrintV2"], |_, _, _| Ok(Vec::new())),
    (&["Assert"], |tracer, operation, inputs| {
        let is_known = |sym: &&Sym| matches!(sym, Sym::Tensor(value) if tracer.dag[*value].is_constant);
        let inputs: Vec<_> = inputs[..1].iter().chain(inputs[1..].iter().filter(is_known)).cloned().collect();
        tracer.ordinary(operation, &inputs)
    }),
    (&["ToBool"], |tracer, _, inputs| Ok(vec![Sym::Tensor(tracer.truth(&inputs[0])?)])),
    (&["Placeholder", "PlaceholderV2"], |_, _, _| bail!("this placeholder lies in a function, and cannot be fed")),
];

/// A variable, a TensorArray or a stack.
pub(super) struct Cell {
    /// The scope that made it, which alone can see it.
    pub(super) home: ScopeId,
    /// What it holds until it is written.
    pub(super) initial: Sym,
    pub(super) role: Role,
}

pub(super) enum Role {
    Variable(Declared),
    Temporary,
    Array { grows: bool, sums: bool, gradients: BTreeMap<Vec<u8>, CellId> },
}

/// The cells that have been written, with values that the current base can see.
pub(super) type State = BTreeMap<CellId, Sym>;

pub(super) struct Tracer<'a> {
    pub(super) dag: Dag,
    pub(super) session: &'a Session,
    pub(super) library: Arc<Library>,
    pub(super) lifted: &'a Variables,
    pub(super) replication: Replication,
    pub(super) cells: Vec<Cell>,
    pub(super) state: State,
    /// By container and name.
    pub(super) variables: BTreeMap<(String, String), CellId>,
    pub(super) functions: FxHashMap<Vec<u8>, Rc<Flat>>,
    /// The scope of the function or loop that is being traced. A Switch leads to scopes within it.
    pub(super) base: ScopeId,
    pub(super) calls: usize,
    /// Whether every loop is unrolled for as long as its condition is known.
    pub(super) unrolls: bool,
    pub(super) could_unroll_more: bool,
    /// The latest error that was left to the run time.
    pub(super) failure: Option<Error>,
    traced_ops: usize,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(session: &'a Session, library: &Arc<Library>, cut: &'a Cut, dag: Dag) -> Tracer<'a> {
        let (cells, state, variables, functions) = Default::default();
        Tracer {
            dag,
            session,
            library: library.clone(),
            lifted: &cut.variables,
            replication: Replication::new(cut.devices.clone()),
            cells,
            state,
            variables,
            functions,
            base: ROOT,
            calls: 0,
            unrolls: false,
            could_unroll_more: false,
            failure: None,
            traced_ops: 0,
        }
    }

    pub(super) fn begin(&mut self, operation: &Operation) -> Result<()> {
        self.traced_ops += 1;
        require!(
            self.traced_ops <= MAX_TRACED_OPS,
            ResourceExhausted,
            "the graph unrolls to over {MAX_TRACED_OPS} ops"
        );
        self.dag.set_origin(Origin { name: operation.name(), op: operation.op().into() });
        allowance::check()
    }

    pub(super) fn apply(&mut self, operation: &Operation, mut inputs: Vec<Sym>) -> Result<Vec<Sym>> {
        static BY_OP: LazyLock<FxHashMap<&str, Rule>> = LazyLock::new(|| {
            let tables =
                [RULES, devices::RULES, functional::RULES, list_ops::RULES, tensor_arrays::RULES, variables::RULES];
            tables.concat().into_iter().flat_map(|(ops, rule)| ops.iter().map(move |&op| (op, rule))).collect()
        });
        for (input, takes_ref) in inputs.iter_mut().zip(operation.ref_inputs()?) {
            if !takes_ref {
                *input = self.dereferenced(input)?;
            }
        }
        let (dtypes, scope) = (operation.output_dtypes()?, self.dag.scope);
        if inputs.contains(&Sym::Unneeded) {
            return Ok(vec![Sym::Unneeded; dtypes.len()]);
        }
        let outputs = match BY_OP.get(operation.op()) {
            Some(rule) => rule(self, operation, &inputs),
            None => match thalweg_ops::optimiser_step(operation.op()) {
                Some(step) => self.optimise(step, operation, &inputs),
                None => self.ordinary(operation, &inputs),
            },
        };
        self.dag.scope = scope;
        let is_pure = !operation.definition().is_stateful && !BY_OP.contains_key(operation.op());
        match outputs {
            Ok(outputs) if outputs.len() == dtypes.len() => self.annotated(operation, outputs),
            Ok(outputs) => bail!("it gave {} outputs, not {}", outputs.len(), dtypes.len()),
            // Text is often made only for the message of an Assert.
            Err(error) if error.code() == Code::Unimplemented && is_pure && dtypes[..] == [DType::String] => {
                Ok(vec![Sym::Refused(blame(operation, error))])
            }
            Err(error) => Err(error),
        }
    }

    /// An op of the run time's own.
    pub(super) fn ordinary(&mut self, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
        let body = thalweg_ops::find(operation.op());
        let body = body
            .ok_or_else(|| error!(Unimplemented, "Thalweg lacks the op {}", operation.op()).note("try", CUT_AROUND))?;
        match body {
            Body::Lowered(lowering) => self.lower(lowering, operation, &tensors(inputs)?),
            Body::Host(run) => self.run_now(run, operation, inputs),
        }
    }

    /// Traces the lowered op `twin` with the attributes of another, which has the same.
    pub(super) fn lower_as(&mut self, twin: &str, operation: &Operation, inputs: &[Value]) -> Result<Sym> {
        let Some(Body::Lowered(lowering)) = thalweg_ops::find(twin) else { bail!(Internal, "{twin} is not lowered") };
        Ok(self.lower(lowering, operation, inputs)?.into_iter().next().unwrap_or(Sym::Unneeded))
    }

    pub(super) fn lower(&mut self, lowering: Lowering, operation: &Operation, inputs: &[Value]) -> Result<Vec<Sym>> {
        let is_constant = inputs.iter().all(|&input| self.dag[input].is_constant);
        let has_text = inputs.iter().any(|&input| !self.dag.dtype(input).is_plain());
        if has_text && !is_constant && operation.op() != "Assert" {
            return Err(refusal("it works on strings or handles, and the data decides which").note("try", CUT_AROUND));
        }
        let mut inputs = inputs.to_vec();
        for has_folded in [has_text, true] {
            if has_folded {
                inputs = inputs.iter().map(|&input| self.dag.folded(input)).collect::<Result<_>>()?;
            }
            let start = if has_text && is_constant { Builder::evaluating } else { Builder::tracing };
            let builder = start(self.dag.machine.clone()).without_integer_kernels();
            let outputs = Node::lower(lowering, operation, &builder, self.dag.lend(&builder, &inputs));
            match outputs.and_then(|outputs| self.dag.absorb(&builder, &outputs)) {
                Ok(outputs) => return Ok(outputs.into_iter().map(Sym::Tensor).collect()),
                Err(_) if builder.is_stuck() => {}
                Err(error) => return self.fail(operation, error),
            }
        }
        Err(self.depends_on_data("it needs the elements of an operand, as for a shape or an axis", &inputs))
    }

    /// An error in a branch is harmless unless that branch is taken.
    pub(super) fn fail(&mut self, operation: &Operation, error: Error) -> Result<Vec<Sym>> {
        let is_in_branch = self.dag.outwards(self.dag.scope).any(|scope| self.dag.scopes[scope].arm.is_some());
        if !is_in_branch || error.code() != Code::InvalidArgument {
            return Err(error);
        }
        self.dag.fail(error.code());
        self.failure = Some(operation.blame(error));
        Ok(vec![Sym::Unneeded; operation.output_count()?])
    }

    fn run_now(&mut self, run: HostFn, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
        let has_state = operation.definition().is_stateful || operation.ref_inputs()?.contains(&true);
        if has_state && !LOOKUPS.iter().any(|lookup| operation.op().starts_with(lookup)) {
            return Err(
                refusal("the op has state or effects that an exported model cannot have").note("try", CUT_AROUND)
            );
        }
        let values = tensors(inputs)?;
        let known = values.iter().map(|&value| self.dag.known(value)).collect::<Result<Option<Vec<_>>>>()?;
        let Some(mut inputs) = known else {
            return Err(
                self.depends_on_data("the op is no composition of primitives, so its inputs must be known", &values)
            );
        };
        let (machine, resources) = (&self.dag.machine, self.session.resources());
        match run(&mut Call { operation, inputs: &mut inputs, machine, resources, cache: &Cache::default() }) {
            Ok(outputs) => Ok(outputs.into_iter().map(|output| Sym::Tensor(self.dag.constant(output))).collect()),
            Err(error) => self.fail(operation, error),
        }
    }

    /// The elements of an input, which is the op's `role`.
    pub(super) fn elements(&mut self, input: &Sym, role: &str) -> Result<Tensor> {
        let value = input.tensor()?;
        self.dag.known(value)?.ok_or_else(|| self.depends_on_data(&format!("its {role} must be known"), &[value]))
    }

    /// A refusal that names the inputs behind these values.
    pub(super) fn depends_on_data(&self, reason: &str, values: &[Value]) -> Error {
        let cone = self.dag.cone(values, |value| !self.dag[value].is_constant);
        let key =
            |&value: &Value| if let Kind::Input(key) = &self.dag[value].kind { Some(format!("{key:?}")) } else { None };
        let keys: Vec<_> = cone.iter().filter_map(key).take(8).collect();
        let source = if keys.is_empty() { "a loop that has no known end".into() } else { keys.join(", ") };
        refusal(reason).note("fed by", source).note("try", CUT_AROUND)
    }

    /// As a boolean scalar. A scalar is true unless it is zero, and any other tensor unless it is empty.
    pub(super) fn truth(&mut self, sym: &Sym) -> Result<Value> {
        let verdict = match *sym {
            Sym::Unneeded => false,
            _ => match (self.dag.known(sym.tensor()?)?, self.dag.shape(sym.tensor()?)) {
                (Some(tensor), _) => thalweg_ops::is_true(&tensor)?,
                (None, shape) if !shape.is_empty() => !shape.contains(&0),
                (None, _) if self.dag.dtype(sym.tensor()?) == DType::Bool => return sym.tensor(),
                (None, _) => return self.dag.formula([sym.tensor()?], |[x]| x.not_equal(0)),
            },
        };
        Ok(self.dag.constant(Tensor::scalar(verdict)))
    }

    pub(super) fn output(&mut self, sym: &Sym) -> Result<Value> {
        let value = match (self.dereferenced(sym)?, &self.failure) {
            (Sym::Unneeded, Some(failure)) => return Err(failure.clone()),
            (sym, _) => sym.tensor()?,
        };
        let dtype = self.dag.dtype(value);
        let refuse = || refusal(format_args!("it is a tensor of {dtype}")).note("try", "--output, with the others");
        if dtype.is_plain() { Ok(value) } else { Err(refuse()) }
    }

    pub(super) fn dereferenced(&mut self, sym: &Sym) -> Result<Sym> {
        if let Sym::Ref(cell) = *sym { self.read(cell) } else { Ok(sym.clone()) }
    }

    pub(super) fn new_cell(&mut self, home: ScopeId, initial: Sym, role: Role) -> CellId {
        self.cells.push(Cell { home, initial, role });
        self.cells.len() - 1
    }

    /// What a cell holds in some state.
    pub(super) fn held(&self, state: &State, cell: CellId) -> Sym {
        state.get(&cell).unwrap_or(&self.cells[cell].initial).clone()
    }

    pub(super) fn read(&mut self, cell: CellId) -> Result<Sym> {
        if let Role::Variable(declared) = &mut self.cells[cell].role {
            declared.is_used = true;
        }
        match self.held(&self.state, cell) {
            Sym::Refused(error) => Err(error),
            held => Ok(held),
        }
    }

    /// Behind a Switch, a write happens only if that arm is taken.
    pub(super) fn write(&mut self, cell: CellId, mut new: Sym) -> Result<()> {
        let (old, scope) = (self.held(&self.state, cell), self.dag.scope);
        while let Some((fork, arm)) = self.dag.scopes[self.dag.scope].arm {
            if self.dag.scope == self.base || self.dag.scope == self.cells[cell].home {
                break;
            }
            let mut column = vec![old.clone(); self.dag.forks[fork].arms.len()];
            column[arm] = new;
            self.dag.scope = self.dag.scopes[self.dag.scope].parent;
            new = self.dag.join(fork, vec![column])?.remove(0);
        }
        self.dag.scope = scope;
        self.state.insert(cell, new);
        Ok(())
    }

    /// Traces something with `scope` as its base. The state that it leaves is given back, and not kept.
    pub(super) fn within<T>(
        &mut self,
        scope: ScopeId,
        trace: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, State)> {
        let (base, outer, origin, state) = (self.base, self.dag.scope, self.dag.origin, self.state.clone());
        (self.base, self.dag.scope) = (scope, scope);
        let outcome = trace(self);
        (self.base, self.dag.scope, self.dag.origin) = (base, outer, origin);
        let mut state = mem::replace(&mut self.state, state);
        let is_arm_or_loop = scope != outer;
        state.retain(|&cell, _| !is_arm_or_loop || !self.dag.is_within(self.cells[cell].home, scope));
        Ok((outcome?, state))
    }

    pub(super) fn at_root<T>(&mut self, trace: impl FnOnce(&mut Self) -> T) -> T {
        let scope = mem::replace(&mut self.dag.scope, ROOT);
        (trace(self), self.dag.scope = scope).0
    }

    /// Writes what differs in a state that the current scope can see.
    pub(super) fn commit(&mut self, state: State) -> Result<()> {
        for (cell, new) in state {
            if new != self.held(&self.state, cell) {
                self.write(cell, new)?;
            }
        }
        Ok(())
    }
}

pub(super) fn tensors(syms: &[Sym]) -> Result<Vec<Value>> {
    syms.iter().map(Sym::tensor).collect()
}

/// Names a node in an error, unless that is a refusal which has only passed through it.
pub(super) fn blame(operation: &Operation, error: Error) -> Error {
    let calls = operation.definition().attr.iter().any(|attr| attr.r#type.contains("func"));
    if calls || error.nodes().next().is_none() { operation.blame(error) } else { error }
}
