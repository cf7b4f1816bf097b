use std::cell::OnceCell;
use std::sync::Arc;

use smallvec::SmallVec;
use thalweg_formats::proto::NodeDef;
use thalweg_formats::proto::attr_value::Value;
use thalweg_graph::{FunctionRef, Operation, attr, infer_attrs, is_list, op_definition};

use super::context::Context;
use super::custom_device::CustomDevice;
use super::handle::Handle;
use crate::attr_getters::kind_code;
use crate::device::names_cpu;
use crate::prelude::*;

/// `TFE_Op`, and also its `TFE_OpAttrs`.
pub struct Op {
    context: &'static Context,
    operation: Operation,
    inputs: SmallVec<[Counted<Handle>; 4]>,
    /// The argument that the next input is for. It is lost once a list is added one tensor at a time.
    next_arg: Option<usize>,
    device: Option<CString>,
    name: OnceCell<CString>,
}

impl Op {
    pub(super) fn new(context: &'static Context, name: &str) -> Result<Op> {
        let node = NodeDef { name: name.into(), op: name.into(), ..NodeDef::default() };
        let operation = match op_definition(name) {
            Some(definition) => Operation::of_op(node, definition),
            None => (context.eager.with_library(|library| Operation::detached(node, library)))
                .map_err(|_| error!(NotFound, "{name:?} is neither a TensorFlow op nor a function of this context"))?,
        };
        Ok(Op { context, operation, inputs: SmallVec::new(), next_arg: Some(0), device: None, name: OnceCell::new() })
    }

    /// As in TensorFlow, the first value stays, even one that an input implied. tfjs-node relies on that.
    pub(crate) fn set_attr(&mut self, name: &str, value: Value) {
        let attrs = &mut self.operation.edit().0.attr;
        if attr::find(attrs, name).is_none() {
            attrs.push(attr::entry(name, value));
        }
    }

    pub(crate) fn as_function(&self) -> FunctionRef {
        FunctionRef { name: self.operation.op().into(), attr: self.operation.node().attr.clone(), ..Default::default() }
    }

    pub(super) fn add_inputs(&mut self, inputs: &[Option<&Handle>], as_list: bool) -> Result<()> {
        require!(inputs.iter().all(Option::is_some), "an input is null");
        let (node, definition) = self.operation.edit();
        let arg = self.next_arg.and_then(|next| definition.input_arg.get(next));
        if let Some(arg) = arg.filter(|arg| as_list && !is_list(arg)) {
            bail!("the argument {:?} of {} is one tensor, not a list", arg.name, node.op);
        }
        let arg = arg.filter(|arg| is_list(arg) == as_list);
        if let Some(arg) = arg {
            let dtypes: SmallVec<[_; 8]> = inputs.iter().flatten().map(|input| input.dtype()).collect();
            infer_attrs(arg, &dtypes, &mut node.attr);
        }
        self.next_arg = arg.and(self.next_arg).map(|next| next + 1);
        self.inputs.extend(inputs.iter().flatten().map(|&input| Counted::share(input)));
        Ok(())
    }

    /// The device that was asked for, or else the custom device that holds an input. `None` is the CPU.
    fn placement(&self) -> Result<Option<Arc<CustomDevice>>> {
        if let Some(name) = &self.device {
            return self.context.device(&name.to_string_lossy());
        }
        let mut holders = self.inputs.iter().filter_map(|input| match &**input {
            Handle::Custom(tensor) => Some(&tensor.device),
            Handle::Local(_) | Handle::Traced(_) => None,
        });
        let Some(device) = holders.next() else { return Ok(None) };
        if let Some(other) = holders.find(|other| !Arc::ptr_eq(other, device)) {
            bail!("the inputs lie on both {:?} and {:?}, so the op needs a device", device.name, other.name);
        }
        Ok(device.wants(self)?.then(|| device.clone()))
    }

    pub(super) fn output_count(&self) -> Result<usize> {
        self.operation.output_count().map_err(|error| self.operation.blame(error))
    }

    pub(super) fn execute(&self, mut outputs: Out<Option<Counted<Handle>>>, room: c_int) -> Result<c_int> {
        if let Some(device) = self.placement()? {
            return device.execute(self, outputs, room);
        }
        let count = self.output_count()?;
        require!(
            count <= room.max(0) as usize,
            "{} has {count} outputs, and there is room for {room}",
            self.operation.op()
        );
        let inputs = self.inputs.iter().map(|input| input.on_cpu()).collect::<Result<SmallVec<[_; 4]>>>()?;
        let results = self.context.eager.execute(&self.operation, &inputs)?;
        Ok(outputs.fill(room, results.into_iter().map(|tensor| Some(Handle::local(tensor)))) as c_int)
    }

    fn attr_kind(&self, name: &str, mut is_list: Out<bool>) -> Result<c_int> {
        let found = self.operation.definition().attr.iter().find(|attr| attr.name == name);
        let found = found.ok_or_else(|| error!("{} has no attribute {name:?}", self.operation.op()))?;
        let (kind, listed) = attr::declared_kind(&found.r#type);
        is_list.set(listed);
        Ok(kind_code(kind))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewOp(context: &'static Context, name: Text, status: &mut Status) -> Option<Box<Op>> {
    status.report(|| Op::new(context, &name.get()).map(Box::new))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpReset(op: &mut Op, name: Text, device: Text, status: &mut Status) {
    if status.report(|| Op::new(op.context, &name.get()).map(|fresh| *op = fresh)).is_some() {
        TFE_OpSetDevice(op, device, status);
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_DeleteOp(_op: Option<Box<Op>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetName(op: &Op, status: &mut Status) -> *const c_char {
    status.clear();
    op.name.get_or_init(|| c_string(op.operation.op())).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetContext(op: &Op, status: &mut Status) -> &'static Context {
    status.clear();
    op.context
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpSetDevice(op: &mut Op, device: Text, status: &mut Status) {
    let device = device.get();
    status.report(|| names_cpu(&device).map(|_| op.device = (!device.is_empty()).then(|| c_string(&device))));
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetDevice(op: &Op, status: &mut Status) -> *const c_char {
    status.clear();
    op.device.as_deref().unwrap_or_default().as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpAddInput(op: &mut Op, input: Option<&Handle>, status: &mut Status) {
    status.report(|| op.add_inputs(&[input], false));
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpAddInputList(op: &mut Op, inputs: In<Option<&Handle>>, count: c_int, status: &mut Status) {
    status.report(|| op.add_inputs(inputs.of(count), true));
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetFlatInputCount(op: &Op, status: &mut Status) -> c_int {
    status.clear();
    op.inputs.len() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetFlatInput<'a>(op: &'a Op, index: c_int, status: &mut Status) -> Option<&'a Handle> {
    let missing = || error!(OutOfRange, "there is no input {index}: the op has {}", op.inputs.len());
    status.report(|| op.inputs.get(index as usize).map(|input| &**input).ok_or_else(missing))
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetInputLength(op: &Op, arg: Text, status: &mut Status) -> c_int {
    status.report(|| Ok(op.operation.input_range(&arg.get())?.len() as c_int)).unwrap_or(-1)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetOutputLength(op: &Op, arg: Text, status: &mut Status) -> c_int {
    status.report(|| Ok(op.operation.output_range(&arg.get())?.len() as c_int)).unwrap_or(-1)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetAttrType(op: &Op, name: Text, is_list: Out<bool>, status: &mut Status) -> c_int {
    status.report(|| op.attr_kind(&name.get(), is_list)).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpNameGetAttrType(
    context: &'static Context,
    op: Text,
    name: Text,
    is_list: Out<bool>,
    status: &mut Status,
) -> c_int {
    status.report(|| Op::new(context, &op.get())?.attr_kind(&name.get(), is_list)).unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetAttrs(op: &Op) -> &Op {
    op
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpAddAttrs(op: &mut Op, attrs: &Op) {
    for entry in attrs.as_function().attr {
        entry
            .value
            .into_option()
            .and_then(|value| value.value)
            .into_iter()
            .for_each(|value| op.set_attr(&entry.key, value));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpAttrsSerialize(attrs: &Op, serialized: &mut Buffer, status: &mut Status) {
    *serialized = Buffer::encoding(&attrs.as_function());
    status.clear();
}

/// The op keeps its attributes and lets go of its inputs, so that it can be given others.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_Execute(
    op: &mut Op,
    outputs: Out<Option<Counted<Handle>>>,
    count: &mut c_int,
    status: &mut Status,
) {
    if let Some(made) = status.report(|| op.execute(outputs, *count)) {
        op.inputs.clear();
        (*count, op.next_arg) = (made, Some(0));
    }
}
