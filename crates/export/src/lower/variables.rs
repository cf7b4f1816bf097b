//! Variables, which are constants unless they are lifted to arguments and results.

use thalweg_graph::{Operation, PartialShape};
use thalweg_ir::{Binary, Value};
use thalweg_ops::{Lowering, Variable};
use thalweg_tensor::{DType, Result, Tensor, error, require};

use super::dag::{ROOT, dims};
use super::sym::Sym;
use super::tracer::{Role, Tracer, tensors};
use super::{Rules, Terminal, refusal};
use crate::program::Slot;

pub(super) const RULES: Rules = &[
    (&["VarHandleOp"], |tracer, operation, _| Ok(vec![Sym::Handle(tracer.declare(operation)?)])),
    (&["Variable", "VariableV2"], |tracer, operation, _| Ok(vec![Sym::Ref(tracer.declare(operation)?)])),
    (&["TemporaryVariable"], |tracer, operation, _| {
        let shape = operation.attr::<PartialShape>("shape")?.complete();
        let zeros =
            tracer.dag.zeros(operation.attr("dtype")?, &shape.ok_or_else(|| error!("it needs a full shape"))?)?;
        Ok(vec![Sym::Ref(tracer.new_cell(tracer.dag.scope, Sym::Tensor(zeros), Role::Temporary))])
    }),
    (&["DestroyTemporaryVariable"], |tracer, _, inputs| Ok(vec![tracer.read(inputs[0].cell()?)?])),
    (&["DisableCopyOnRead"], |_, _, _| Ok(Vec::new())),
    (&["VarIsInitializedOp", "IsVariableInitialized"], |tracer, _, inputs| {
        tracer.read(inputs[0].cell()?)?;
        Ok(vec![Sym::Tensor(tracer.dag.constant(Tensor::scalar(true)))])
    }),
    (&["ReadVariableOp"], |tracer, operation, inputs| {
        let (held, dtype) = (tracer.read(inputs[0].cell()?)?, operation.attr::<DType>("dtype")?);
        require!(
            !matches!(held, Sym::Tensor(it) if tracer.dag.dtype(it) != dtype),
            "the variable does not hold {dtype}"
        );
        Ok(vec![held])
    }),
    (&["VariableShape"], |tracer, operation, inputs| reading("Shape", tracer, operation, inputs)),
    (&["ResourceGatherNd"], |tracer, operation, inputs| reading("GatherNd", tracer, operation, inputs)),
    (&["ResourceGather"], |tracer, operation, inputs| {
        let (batch, rank) = (operation.attr::<i64>("batch_dims")?, tracer.dag.shape(inputs[1].tensor()?).len() as i64);
        let axis = tracer.dag.constant(Tensor::scalar(if batch < 0 { batch + rank } else { batch }));
        reading("GatherV2", tracer, operation, &[inputs, &[Sym::Tensor(axis)]].concat())
    }),
    (&["Assign", "AssignVariableOp"], assign),
    (&["AssignAdd", "AssignAddVariableOp", "AssignSub", "AssignSubVariableOp"], accumulate),
    (&["CountUpTo", "ResourceCountUpTo"], count_up),
    (&["ScatterUpdate", "ScatterAdd", "ScatterSub", "ScatterMul", "ScatterDiv", "ScatterMin", "ScatterMax"], scatter),
    (&["ResourceScatterUpdate", "ResourceScatterAdd", "ResourceScatterSub", "ResourceScatterMul"], scatter),
    (&["ResourceScatterDiv", "ResourceScatterMin", "ResourceScatterMax"], scatter),
    (&["ScatterNdUpdate", "ScatterNdAdd", "ScatterNdSub", "ScatterNdMin", "ScatterNdMax"], scatter_nd),
    (&["ResourceScatterNdUpdate", "ResourceScatterNdAdd", "ResourceScatterNdSub"], scatter_nd),
    (&["ResourceScatterNdMin", "ResourceScatterNdMax"], scatter_nd),
    (&["StridedSliceAssign", "ResourceStridedSliceAssign"], |tracer, operation, inputs| {
        let new = reading("TensorStridedSliceUpdate", tracer, operation, inputs)?.remove(0);
        tracer.assign(operation, &inputs[0], new)
    }),
];

pub(super) struct Declared {
    key: String,
    /// Its argument, and its place among those that are listed.
    lifted: Option<(Value, usize)>,
    is_read_only: bool,
    value: Option<Tensor>,
    pub(super) is_used: bool,
}

/// The op `twin` of the variable's value and the other inputs.
fn reading(twin: &str, tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let operands = [vec![tracer.value_of(&inputs[0])?], tensors(&inputs[1..])?].concat();
    Ok(vec![tracer.lower_as(twin, operation, &operands)?])
}

fn assign(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    if let (Sym::Tensor(old), Sym::Tensor(new)) = (tracer.held(&tracer.state, inputs[0].cell()?), &inputs[1]) {
        let [old, new] = [old, *new].map(|value| &tracer.dag[value].inst.ty);
        let fits = old.dtype == new.dtype && (old == new || !operation.attr::<bool>("validate_shape")?);
        require!(fits, "the variable holds {old}, not {new}");
    }
    tracer.assign(operation, &inputs[0], inputs[1].clone())
}

/// The word that ends the name of an op such as `ResourceScatterAdd` or `AssignAddVariableOp`.
fn combiner(operation: &Operation) -> Option<Binary> {
    let name = operation.op().trim_end_matches("VariableOp").to_ascii_lowercase();
    [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::Min, Binary::Max]
        .into_iter()
        .find(|op| name.ends_with(op.name()))
}

fn accumulate(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let (old, change, op) =
        (tracer.value_of(&inputs[0])?, inputs[1].tensor()?, combiner(operation).unwrap_or(Binary::Add));
    let [own, given] = [old, change].map(|value| tracer.dag.shape(value));
    require!(own == given, "the variable has the shape {own:?}, not {given:?}");
    let new = tracer.dag.formula([old, change], |[old, change]| old.binary(op, change))?;
    tracer.assign(operation, &inputs[0], Sym::Tensor(new))
}

fn count_up(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let (old, limit) = (tracer.value_of(&inputs[0])?, operation.attr::<i64>("limit")?);
    let new = tracer.dag.formula([old], |[old]| {
        let message = vec!["the count has reached its limit".into()];
        let failure = thalweg_ir::Failure { code: thalweg_tensor::Code::OutOfRange, message };
        old.cast(DType::I64).less(old.builder().constant(Tensor::scalar(limit))).check_or(failure, &[]);
        old.reshape(&[]) + 1
    })?;
    tracer.assign(operation, &inputs[0], Sym::Tensor(new)).map(|_| vec![Sym::Tensor(old)])
}

/// A scalar update serves every element.
fn scatter(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let (old, indices, updates) = (tracer.value_of(&inputs[0])?, inputs[1].tensor()?, inputs[2].tensor()?);
    let (shape, combiner) = (tracer.dag.shape(old), combiner(operation));
    require!(!shape.is_empty(), "the variable is a scalar, and has no rows");
    let new = tracer.dag.formula([old, indices, updates], |[old, indices, updates]| {
        (indices.greater_equal(0) & indices.less(old.dim(0))).check("not all of the indices {} name a row", &[indices]);
        if combiner == Some(Binary::Div) && updates.dtype().is_integer() {
            updates.not_equal(0).check("integers cannot be divided by zero", &[]);
        }
        let full = [indices.shape(), dims(&shape[1..])].concat();
        old.scatter(combiner, indices, if updates.rank() == 0 { updates.broadcast_to(&full) } else { updates })
    })?;
    tracer.assign(operation, &inputs[0], Sym::Tensor(new))
}

fn scatter_nd(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let twin = operation.op().trim_start_matches("Resource").replace("ScatterNd", "TensorScatter");
    let indices =
        tracer.dag.formula([inputs[1].tensor()?], |[it]| if it.rank() == 1 { it.expand_dims(1) } else { it })?;
    let new =
        reading(&twin, tracer, operation, &[inputs[0].clone(), Sym::Tensor(indices), inputs[2].clone()])?.remove(0);
    tracer.assign(operation, &inputs[0], new)
}

impl Tracer<'_> {
    fn declare(&mut self, operation: &Operation) -> Result<usize> {
        let (container, shared): (&str, &str) = (operation.attr("container")?, operation.attr("shared_name")?);
        let name = if shared.is_empty() { operation.name() } else { shared.into() };
        let unset =
            error!(FailedPrecondition, "the variable {name:?} has no value: it was neither initialised nor restored");
        if operation.op() == "VarHandleOp" && !Variable::is_shared_by(operation) {
            return Ok(self.new_cell(self.dag.scope, Sym::Refused(unset), Role::Temporary));
        }
        if let Some(&cell) = self.variables.get(&(container.into(), name.clone())) {
            return Ok(cell);
        }
        let value = Variable::declared_by(operation, self.session.resources())?.read().ok();
        let listed =
            self.lifted.listed.iter().enumerate().find(|(_, it)| it.name == name || it.name == operation.name());
        let (key, dtype) = (listed.map_or(&name, |(_, it)| &it.key).clone(), operation.attr::<DType>("dtype")?);
        let mut lifted = None;
        let initial = if listed.is_some() || self.lifted.lifts_all && dtype.is_plain() {
            let own =
                value.as_ref().map_or_else(|| operation.attr("shape"), |it| Ok(PartialShape::known(it.shape())))?;
            let shape = listed.map_or(Ok(own.clone()), |(_, listed)| own.merge(&listed.shape))?;
            let open = || {
                error!("the variable {name:?} has the shape {shape}, and an exported model needs every size")
                    .note("try", format!("--shape {}=SIZES", name.escape_debug()))
            };
            let input = self.dag.input(&key, dtype, &shape.complete().ok_or_else(open)?)?;
            lifted = Some((input, listed.map_or(usize::MAX, |(place, _)| place)));
            Sym::Tensor(input)
        } else {
            let unset = || {
                Sym::Refused(unset.note(
                    "try",
                    "--checkpoint, to restore it, or for C and StableHLO --variables, to make it an argument",
                ))
            };
            value.clone().map_or_else(unset, |value| Sym::Tensor(self.dag.constant(value)))
        };
        let initial = self.at_root(|tracer| tracer.annotated(operation, vec![initial]))?.remove(0);
        let is_read_only = listed.is_some_and(|(_, listed)| listed.is_read_only);
        let declared = Declared { key, lifted, is_read_only, value, is_used: listed.is_some() };
        let cell = self.new_cell(ROOT, initial, Role::Variable(declared));
        self.variables.insert((container.into(), name), cell);
        Ok(cell)
    }

    /// A row that a sparse gradient names twice takes two steps, so its rows go one at a time.
    pub(super) fn optimise(&mut self, step: Lowering, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
        let count = inputs.iter().take_while(|input| input.cell().is_ok()).count();
        let (handles, others) = (&inputs[..count], tensors(&inputs[count..])?);
        require!(count > 0, "its first input is no variable");
        let Ok(indices) = operation.input_range("indices").map(|range| range.start) else {
            let values = handles.iter().map(|handle| self.value_of(handle)).collect::<Result<_>>()?;
            for (handle, new) in handles.iter().zip(self.lower(step, operation, &[values, others].concat())?) {
                self.assign(operation, handle, new)?;
            }
            return Ok(inputs[..operation.output_count()?].into());
        };
        let (gradient, indices) = (operation.input_range("grad")?.start - count, others[indices - count]);
        let (rows, given) = (self.dag.shape(indices), self.dag.shape(others[gradient]));
        require!(
            rows.len() == 1 && given.starts_with(&rows),
            "a gradient of shape {given:?} does not have {rows:?} rows"
        );
        let (first, end) = (Sym::Tensor(self.dag.count(0)), self.dag.count(rows[0]));
        self.repeat(vec![first], &mut |tracer, counter, goes_on| {
            let at = counter[0].tensor()?;
            let condition = tracer.dag.formula([at, end], |[at, end]| at.less(end))?;
            if goes_on {
                let (row, mut others) = (tracer.dag.row_at(indices, at)?, others.clone());
                others[gradient] = tracer.dag.row_at(others[gradient], at)?;
                let wholes = handles.iter().map(|handle| tracer.value_of(handle)).collect::<Result<Vec<_>>>()?;
                let parts = wholes.iter().map(|&whole| tracer.dag.row_at(whole, row)).collect::<Result<_>>()?;
                let next = tensors(&tracer.lower(step, operation, &[parts, others].concat())?)?;
                for ((handle, whole), new) in handles.iter().zip(wholes).zip(next) {
                    let new =
                        tracer.dag.formula([whole, row, new], |[whole, row, new]| whole.scatter(None, row, new))?;
                    tracer.assign(operation, handle, Sym::Tensor(new))?;
                }
            }
            Ok((condition, vec![Sym::Tensor(tracer.dag.formula([at], |[at]| at + 1)?)]))
        })?;
        Ok(inputs[..operation.output_count()?].into())
    }

    pub(super) fn value_of(&mut self, handle: &Sym) -> Result<Value> {
        self.read(handle.cell()?)?.tensor()
    }

    /// An update through a reference gives that reference, and one through a resource gives nothing.
    pub(super) fn assign(&mut self, operation: &Operation, handle: &Sym, new: Sym) -> Result<Vec<Sym>> {
        if let Role::Variable(declared) = &mut self.cells[handle.cell()?].role {
            let key = &declared.key;
            require!(
                !declared.is_read_only,
                "it assigns the variable {key:?}, which the configuration calls read-only"
            );
            if declared.lifted.is_none() && declared.value.is_some() {
                let refusal = refusal(format_args!("it assigns the variable {key:?}, which would be a constant"));
                return Err(
                    refusal.note("try", "--variables, which makes variables arguments and results in C and StableHLO")
                );
            }
            declared.is_used = true;
        }
        self.write(handle.cell()?, new)?;
        Ok(vec![handle.clone(); operation.output_count()?])
    }

    /// Each lifted variable that is used is an argument. One that is assigned is a result too, as is one that the
    /// configuration lists and does not call read-only.
    pub(super) fn add_lifted_variables(
        &mut self,
        inputs: &mut Vec<Terminal>,
        outputs: &mut Vec<Terminal>,
    ) -> Result<()> {
        let mut all = Vec::new();
        for &cell in self.variables.values() {
            if let Role::Variable(declared @ Declared { lifted: Some((input, place)), is_used: true, .. }) =
                &self.cells[cell].role
            {
                let is_listed = *place != usize::MAX && !self.lifted.lifts_all;
                let is_result = self.state.contains_key(&cell) || is_listed && !declared.is_read_only;
                let slot = Slot {
                    is_variable: true,
                    value: declared.value.clone(),
                    ..Terminal::new(&declared.key, *input).slot
                };
                all.push((*place, Terminal { slot, value: *input }, is_result.then_some(cell)));
            }
        }
        for (place, listed) in self.lifted.listed.iter().enumerate() {
            let is_found = all.iter().any(|(found, ..)| *found == place);
            require!(is_found, NotFound, "the outputs use no tensor or variable named {:?}", listed.name);
        }
        all.sort_by_key(|(place, input, _)| (if self.lifted.lifts_all { 0 } else { *place }, input.slot.key.clone()));
        for (_, input, assigned) in all {
            if let Some(cell) = assigned {
                let value =
                    self.output(&Sym::Ref(cell)).map_err(|error| error.about(format_args!("{:?}", input.slot.key)))?;
                outputs.push(Terminal { slot: Slot { value: None, ..input.slot.clone() }, value });
            }
            inputs.push(input);
        }
        Ok(())
    }
}
