//! One way to give an op, which an eager context runs and a tracing context adds to a function.
//!
//! As in TensorFlow, an abstract tensor of an eager context is the very handle that it was made from.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use thalweg_formats::proto::{AttrEntry, NodeDef};
use thalweg_graph::{Library, Operation, PartialShape, Port, Trace, attr, infer_attrs, is_list};

use super::context::{Context, ContextOptions, TFE_NewContext};
use super::handle::Handle;
use super::op::Op;
use crate::graph::CFunction;
use crate::prelude::*;
use crate::tensor::dtype_of;

/// `TF_ExecutionContext`.
pub enum ExecutionContext {
    Eager(Box<Context>),
    Tracing(Box<Mutex<Tracing>>),
}

pub struct Tracing {
    name: String,
    serial: u64,
    trace: Trace,
    parameters: Vec<Port>,
}

/// A tensor of the function that one context traces.
pub struct TracedTensor {
    owner: u64,
    port: Port,
    pub(super) dtype: DType,
}

/// `TF_AbstractOp`.
pub struct AbstractOp {
    context: &'static ExecutionContext,
    op: Option<String>,
    name: Option<String>,
    attrs: Vec<AttrEntry>,
}

/// `TF_AbstractFunction`, with the functions that it calls.
pub struct AbstractFunction(Box<CFunction>, Library);

/// `TF_OutputList`. It does not own its tensors.
#[derive(Default)]
pub struct OutputList {
    room: Option<usize>,
    tensors: Vec<Option<&'static Handle>>,
}

/// `TF_Shape`.
#[repr(C)]
pub struct Shape<'a> {
    rank: c_int,
    sizes: In<'a, i64>,
}

impl Tracing {
    fn tensor(&self, port: Port) -> Result<Counted<Handle>> {
        let dtype = self.trace.graph.output_type(port)?.0;
        Ok(Counted::new(Handle::Traced(TracedTensor { owner: self.serial, port, dtype })))
    }

    fn ports(&self, tensors: &[Option<&Handle>]) -> Result<Vec<Port>> {
        let port = |tensor: &Option<&Handle>| match tensor {
            Some(Handle::Traced(tensor)) if tensor.owner == self.serial => Ok(tensor.port),
            _ => bail!("a tensor does not belong to the function {:?}", self.name),
        };
        tensors.iter().map(port).collect()
    }

    fn add(&mut self, op: &AbstractOp, inputs: &[Option<&Handle>]) -> Result<Vec<Counted<Handle>>> {
        let (ports, name) = (self.ports(inputs)?, op.name.clone().unwrap_or_default());
        let node = NodeDef { name, op: op.op()?.into(), attr: op.attrs.clone(), ..NodeDef::default() };
        let mut operation = Operation::detached(node, self.trace.graph.library())?;
        let (node, definition) = operation.edit();
        for (arg, input) in definition.input_arg.iter().take_while(|arg| !is_list(arg)).zip(inputs.iter().flatten()) {
            infer_attrs(arg, &[input.dtype()], &mut node.attr);
        }
        let node = self.trace.add(&operation, &ports)?;
        (0..operation.output_count()? as u32).map(|index| self.tensor(node.output(index))).collect()
    }
}

impl AbstractOp {
    fn op(&self) -> Result<&str> {
        self.op.as_deref().ok_or_else(|| error!(FailedPrecondition, "the op has no type yet"))
    }

    fn run(&self, context: &'static Context, inputs: &[Option<&Handle>], room: usize) -> Result<Vec<Counted<Handle>>> {
        let mut op = Op::new(context, self.op()?)?;
        let attrs = self.attrs.iter().filter_map(|entry| Some((&entry.key, entry.value.value.clone()?)));
        attrs.for_each(|(name, value)| op.set_attr(name, value));
        inputs.chunks(1).try_for_each(|input| op.add_inputs(input, false))?;
        let mut outputs = Vec::from_iter(std::iter::repeat_with(|| None).take(op.output_count()?.min(room)));
        let count = outputs.len() as c_int;
        op.execute(Out::of(&mut outputs), count)?;
        Ok(outputs.into_iter().flatten().collect())
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_SetTracingImplementation(name: Text, status: &mut Status) {
    status.report(|| match &*name.get() {
        "graphdef" | "mlir" => Ok(()),
        other => bail!("the tracing implementation is graphdef or mlir, not {other:?}"),
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateFunction(name: Text, status: &mut Status) -> Box<ExecutionContext> {
    static SERIALS: AtomicU64 = AtomicU64::new(0);
    status.clear();
    let serial = SERIALS.fetch_add(1, Ordering::Relaxed);
    let tracing = Tracing { name: name.get().into(), serial, trace: Trace::default(), parameters: Vec::new() };
    Box::new(ExecutionContext::Tracing(Box::new(tracing.into())))
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NewEagerExecutionContext(
    options: &ContextOptions,
    status: &mut Status,
) -> Option<Box<ExecutionContext>> {
    TFE_NewContext(options, status).map(|context| Box::new(ExecutionContext::Eager(context)))
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteExecutionContext(_context: Option<Box<ExecutionContext>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TF_AddFunctionParameter(
    context: &ExecutionContext,
    dtype: c_int,
    shape: Shape,
    status: &mut Status,
) -> Option<Counted<Handle>> {
    status.report(|| {
        let ExecutionContext::Tracing(tracing) = context else { bail!("only a tracing context has parameters") };
        let sizes = (shape.rank >= 0).then(|| shape.sizes.of(shape.rank));
        let is_sound = shape.rank >= -1 && sizes.is_none_or(|sizes| sizes.iter().all(|&size| size >= -1));
        require!(is_sound, "a rank or a size is -1 if it is unknown, and cannot be less");
        let shape = PartialShape(sizes.map(|sizes| sizes.iter().map(|&size| size.try_into().ok()).collect()));
        let mut tracing = tracing.lock();
        let port = tracing.trace.parameter("input", dtype_of(dtype)?, shape)?;
        tracing.parameters.push(port);
        tracing.tensor(port)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NewAbstractOp(context: &'static ExecutionContext) -> Box<AbstractOp> {
    Box::new(AbstractOp { context, op: None, name: None, attrs: Vec::new() })
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteAbstractOp(_op: Option<Box<AbstractOp>>) {}

/// An eager op starts afresh. A traced one keeps its first type.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AbstractOpSetOpType(op: &mut AbstractOp, name: Text, status: &mut Status) {
    status.report(|| {
        match op.context {
            ExecutionContext::Eager(context) => drop(Op::new(context, &name.get())?),
            ExecutionContext::Tracing(_) => require!(op.op.is_none(), FailedPrecondition, "the op has a type already"),
        }
        (op.op, op.attrs) = (Some(name.get().into()), Vec::new());
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_AbstractOpSetOpName(op: &mut AbstractOp, name: Text, status: &mut Status) {
    status.report(|| {
        require!(matches!(op.context, ExecutionContext::Tracing(_)), "only a traced op has a name");
        op.op()?;
        require!(op.name.is_none(), FailedPrecondition, "the op has a name already");
        op.name = Some(name.get().into());
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_AbstractOpSetAttrType(op: &mut AbstractOp, name: Text, dtype: c_int, status: &mut Status) {
    status.report(|| op.op().map(drop).and(dtype_of(dtype)).map(|dtype| attr::set(&mut op.attrs, &name.get(), dtype)));
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteAbstractTensor(_tensor: Option<Counted<Handle>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NewOutputList() -> Box<OutputList> {
    Box::default()
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteOutputList(_list: Option<Box<OutputList>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListSetNumOutputs(list: &mut OutputList, count: c_int, status: &mut Status) {
    status.report(|| {
        let count = usize::try_from(count).map_err(|_| error!("a list cannot have {count} outputs"))?;
        list.tensors.clear();
        thalweg_tensor::allowance::reserve(&mut list.tensors, count)?;
        list.tensors.resize(count, None);
        list.room = Some(count);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListNumOutputs(list: &OutputList) -> c_int {
    list.tensors.len() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListGet(list: &OutputList, index: c_int) -> Option<&'static Handle> {
    *list.tensors.get(index as usize)?
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_OutputListPushBack(list: &mut OutputList, tensor: Option<&'static Handle>, status: &mut Status) {
    list.tensors.push(tensor);
    status.clear();
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_ExecuteOperation(
    op: &AbstractOp,
    count: c_int,
    inputs: In<Option<&Handle>>,
    outputs: &mut OutputList,
    status: &mut Status,
) {
    status.report(|| {
        let results = match op.context {
            ExecutionContext::Eager(context) => op.run(context, inputs.of(count), outputs.room.unwrap_or(usize::MAX)),
            ExecutionContext::Tracing(tracing) => tracing.lock().add(op, inputs.of(count)),
        };
        outputs.tensors = results?.into_iter().map(|result| Some(result.leak())).collect();
        Ok(())
    });
}

/// A tracing context is deleted, even after a failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FinalizeFunction(
    context: Box<ExecutionContext>,
    results: &OutputList,
    status: &mut Status,
) -> Option<Box<AbstractFunction>> {
    status.report(|| {
        let ExecutionContext::Tracing(tracing) = &*context else {
            Box::leak(context);
            bail!("only a tracing context gives a function");
        };
        let tracing = tracing.lock();
        let definition =
            tracing.trace.function(&tracing.name, &tracing.parameters, &tracing.ports(&results.tensors)?)?;
        Ok(Box::new(AbstractFunction(CFunction::new(definition), Library::clone(tracing.trace.graph.library()))))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteAbstractFunction(_function: Option<Box<AbstractFunction>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TF_ExecutionContextRegisterFunction(
    context: &ExecutionContext,
    AbstractFunction(function, callees): &AbstractFunction,
    status: &mut Status,
) {
    let register = |library: &mut Library| {
        callees.functions().try_for_each(|callee| library.add(callee.definition()))?;
        function.add_to(library)
    };
    status.report(|| match context {
        ExecutionContext::Eager(context) => context.eager.edit_library(register),
        ExecutionContext::Tracing(tracing) => register(tracing.lock().trace.graph.library_mut()),
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateAbstractTensorFromEagerTensor<'a>(
    handle: Option<&'a Handle>,
    status: &mut Status,
) -> Option<&'a Handle> {
    TF_AbstractTensorGetEagerTensor(handle, status)
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_AbstractTensorGetEagerTensor<'a>(
    tensor: Option<&'a Handle>,
    status: &mut Status,
) -> Option<&'a Handle> {
    status
        .report(|| tensor.filter(|it| !matches!(it, Handle::Traced(_))).ok_or_else(|| error!("it is no eager tensor")))
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_ExecutionContextGetTFEContext<'a>(
    context: &'a ExecutionContext,
    status: &mut Status,
) -> Option<&'a Context> {
    status.report(|| match context {
        ExecutionContext::Eager(context) => Ok(&**context),
        ExecutionContext::Tracing(_) => bail!("it is no eager context"),
    })
}
