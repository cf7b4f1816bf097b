//! Variables. A resource handle and a TensorFlow 1 reference point at the same kind of cell.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{RwLock, RwLockWriteGuard};
use thalweg_graph::{Operation, PartialShape};
use thalweg_tensor::{Handle, Shape};

use crate::Resources;
use crate::list::variant;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("VarHandleOp", handle),
    Op::host("Variable", handle),
    Op::host("VariableV2", handle),
    Op::host("TemporaryVariable", temporary),
    Op::host("DestroyTemporaryVariable", destroy_temporary),
    Op::host("DestroyResourceOp", destroy),
    Op::host("VarIsInitializedOp", is_initialised),
    Op::host("IsVariableInitialized", is_initialised),
    Op::host("VariableShape", shape),
    Op::host("DisableCopyOnRead", |call| call.inputs[0].object::<Variable>()?.read().map(|_| Vec::new())),
    Op::host("ReadVariableOp", read),
    Op::host("CountUpTo", count_up),
    Op::host("ResourceCountUpTo", count_up),
    Op::host("AssignVariableOp", assign),
    Op::host("Assign", assign),
    Op::host("AssignAddVariableOp", |call| accumulate(call, Binary::Add)),
    Op::host("AssignAdd", |call| accumulate(call, Binary::Add)),
    Op::host("AssignSubVariableOp", |call| accumulate(call, Binary::Sub)),
    Op::host("AssignSub", |call| accumulate(call, Binary::Sub)),
];

/// The `shared_name` that asks for a new variable each time that its node runs.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

static WRITES: AtomicU64 = AtomicU64::new(0);

/// A cell that holds a tensor. A read takes the tensor as it is then, and no later write changes what was read.
#[derive(Debug)]
pub struct Variable {
    name: String,
    /// The shape that a reference variable has until its first assignment.
    declared: Option<Shape>,
    value: RwLock<Option<Tensor>>,
}

impl Variable {
    pub(crate) fn new(name: &str) -> Variable {
        Variable { name: name.into(), declared: None, value: RwLock::new(None) }
    }

    /// A handle to a variable that belongs to no session.
    pub fn holding(name: &str, value: Tensor) -> Tensor {
        Tensor::resource(Arc::new(Variable { value: RwLock::new(Some(value)), ..Variable::new(name) }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a node is a VarHandleOp that always gives the same handle.
    pub fn is_shared_by(node: &Operation) -> bool {
        node.op() == "VarHandleOp" && node.attr("shared_name").is_ok_and(|name: &str| name != ANONYMOUS)
    }

    /// The session's variable behind such a node.
    pub fn declared_by(node: &Operation, resources: &Resources) -> Result<Arc<Variable>> {
        let handle = resources.declared_by(node, |name| Ok(Variable::new(name)))?;
        let object = handle.values::<Handle>()?[0].clone().map(|object| object as Arc<dyn Any + Send + Sync>);
        object.and_then(|object| object.downcast().ok()).ok_or_else(|| error!("the resource is not a variable"))
    }

    pub fn read_as(&self, dtype: DType) -> Result<Tensor> {
        let value = self.read()?;
        require!(value.dtype() == dtype, "the variable holds {}, not {dtype}", value.dtype());
        Ok(value)
    }

    pub fn read(&self) -> Result<Tensor> {
        self.value.read().clone().ok_or_else(|| self.uninitialised())
    }

    /// Gives it a value, unless it has one.
    pub fn initialise(&self, value: Tensor) {
        self.write().get_or_insert(value);
    }

    /// Edits the value under the variable's lock, so that concurrent updates all count.
    pub(crate) fn update(&self, edit: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<()> {
        edit(self.write().as_mut().ok_or_else(|| self.uninitialised())?)
    }

    /// A number that changes before any variable of the process does.
    #[inline]
    pub fn writes() -> u64 {
        WRITES.load(Ordering::Acquire)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Option<Tensor>> {
        let value = self.value.write();
        WRITES.fetch_add(1, Ordering::Release);
        value
    }

    fn uninitialised(&self) -> thalweg_tensor::Error {
        error!(FailedPrecondition, "the variable {:?} has no value: it was neither initialised nor restored", self.name)
    }
}

fn handle(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    // To the oldest op, the empty shape means an unknown one.
    let declared = || {
        call.attr::<PartialShape>("shape")
            .ok()?
            .complete()
            .filter(|shape| call.op() == "VariableV2" || call.op() == "Variable" && !shape.is_empty())
    };
    let shared = call.cached(|| match call.attr("shared_name")? {
        ANONYMOUS => Ok(None),
        _ => call.shared_resource(|name| Ok(Variable { declared: declared(), ..Variable::new(name) })).map(Some),
    })?;
    Ok([shared.clone().unwrap_or_else(|| Tensor::resource(Arc::new(Variable::new(&call.name()))))].into())
}

fn temporary(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (shape, name): (PartialShape, &str) = (call.attr("shape")?, call.attr("var_name")?);
    let sizes = shape.complete().ok_or_else(|| error!("a temporary variable needs a full shape, not {shape}"))?;
    let name = if name.is_empty() { &call.node().name } else { name };
    Ok([Variable::holding(name, Tensor::zeros(call.attr("dtype")?, &sizes)?)].into())
}

fn destroy_temporary(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (variable, name) = (call.inputs[0].object::<Variable>()?, call.attr::<&str>("var_name")?);
    let value = variable.write().take_if(|_| variable.name == name);
    Ok([value.ok_or_else(|| error!(NotFound, "its input is no temporary variable named {name:?}"))?].into())
}

/// Every handle stays valid, as a later assignment makes the variable anew.
fn destroy(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let variable = call.inputs[0].object::<Variable>();
    let variable = variable.map_err(|_| error!(Unimplemented, "Thalweg can destroy no resource but a variable"))?;
    let existed = variable.write().take().is_some();
    require!(existed || call.attr("ignore_lookup_error")?, NotFound, "the variable {:?} does not exist", variable.name);
    Ok(Vec::new())
}

fn is_initialised(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let has_value = call.inputs[0].object::<Variable>().is_ok_and(|variable| variable.value.read().is_some());
    Ok([Tensor::scalar(has_value)].into())
}

fn shape(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let sizes: Vec<_> = call.inputs[0].object::<Variable>()?.read()?.shape().iter().map(|&size| size as i64).collect();
    Ok([Tensor::from_ints(call.attr("out_type")?, &[sizes.len()], &sizes)?].into())
}

/// Gives the count from before.
fn count_up(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (limit, dtype, mut outputs) = (call.attr::<i64>("limit")?, call.attr("T")?, Vec::new());
    call.inputs[0].object::<Variable>()?.update(|value| {
        require!(value.rank() == 0 && value.dtype() == dtype, "a counter must be a scalar of {dtype}");
        let count = value.int()?;
        require!(count < limit, OutOfRange, "the count has reached its limit of {limit}");
        outputs.push(std::mem::replace(value, Tensor::from_ints(dtype, &[], &[count + 1])?));
        Ok(())
    })?;
    Ok(outputs)
}

fn read(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [handle] = call.inputs()?;
    Ok([handle.object::<Variable>()?.read_as(*call.cached(|| call.attr("dtype"))?)?].into())
}

fn assign(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [handle, new] = call.take_inputs()?;
    let variable = handle.object::<Variable>()?;
    let mut value = variable.write();
    if let Some(old) = &*value {
        require!(old.dtype() == new.dtype(), "the variable holds {}, not {}", old.dtype(), new.dtype());
    }
    if let Some(shape) = value.as_ref().map(Tensor::shape).or(variable.declared.as_deref()) {
        let fits = shape == new.shape() || !call.attr::<bool>("validate_shape")?;
        require!(fits, "the variable has the shape {shape:?}, not {:?}", new.shape());
    }
    *value = Some(variant::kept(new)?);
    Ok(passed_on(call, &handle))
}

fn accumulate(call: &mut Call<'_>, op: Binary) -> Result<Vec<Tensor>> {
    let [handle, change] = call.inputs()?;
    handle.object::<Variable>()?.update(|value| {
        require!(
            value.shape() == change.shape(),
            "the variable has the shape {:?}, not {:?}",
            value.shape(),
            change.shape()
        );
        *value = call.compute([value, change], |[value, change]| Ok(value.binary(op, change)))?;
        Ok(())
    })?;
    Ok(passed_on(call, handle))
}

/// An update through a reference gives that reference, and one through a resource gives nothing.
pub(crate) fn passed_on(call: &Call<'_>, handle: &Tensor) -> Vec<Tensor> {
    call.definition().output_arg.iter().map(|_| handle.clone()).collect()
}
