//! TensorFlow 1's arrays and stacks, each a cell that holds a list. That an item is written only once is not checked.

use std::collections::BTreeMap;

use thalweg_graph::{Operation, PartialShape};
use thalweg_ir::Value;
use thalweg_tensor::{Bytes, DType, Result, Tensor, require};

use super::list::{Items, List};
use super::sym::Sym;
use super::tracer::{Role, Tracer};
use super::{Rules, refusal};

pub(super) const RULES: Rules = &[
    (&["TensorArray", "TensorArrayV2", "TensorArrayV3"], |tracer, operation, inputs| {
        let len = tracer.elements(&inputs[0], "size")?.int()?;
        let list = List::unset(operation.attr("dtype")?, operation.attr("element_shape")?, len)?;
        let cell = tracer.new_cell(tracer.dag.scope, Sym::List(list), array(operation.attr("dynamic_size")?, false));
        with_flow(tracer, operation, cell)
    }),
    (&["TensorArrayGrad", "TensorArrayGradV2", "TensorArrayGradV3"], gradient),
    (&["TensorArraySize", "TensorArraySizeV2", "TensorArraySizeV3"], |tracer, _, inputs| {
        let list = tracer.list_in(&inputs[0])?;
        Ok(vec![Sym::Tensor(tracer.dag.len(&list))])
    }),
    (&["TensorArrayRead", "TensorArrayReadV2", "TensorArrayReadV3"], |tracer, operation, inputs| {
        let (list, index) = (tracer.list_to_read(operation, &inputs[0])?, tracer.positions(&inputs[1], true)?);
        Ok(vec![Sym::Tensor(tracer.dag.get(&list, index, &PartialShape(None))?)])
    }),
    (&["TensorArrayGather", "TensorArrayGatherV2", "TensorArrayGatherV3"], |tracer, operation, inputs| {
        let (list, indices) = (tracer.list_to_read(operation, &inputs[0])?, tracer.positions(&inputs[1], false)?);
        Ok(vec![Sym::Tensor(tracer.dag.get(&list, indices, &operation.attr("element_shape")?)?)])
    }),
    (&["TensorArrayPack"], |tracer, operation, inputs| {
        let list = tracer.list_to_read(operation, &inputs[0])?;
        Ok(vec![Sym::Tensor(tracer.dag.stacked(&list, &operation.attr("element_shape")?)?)])
    }),
    (&["TensorArrayConcat", "TensorArrayConcatV2", "TensorArrayConcatV3"], |tracer, operation, inputs| {
        let list = tracer.list_to_read(operation, &inputs[0])?;
        Ok(tracer.dag.concatenated(&list, &PartialShape(None))?.map(Sym::Tensor).into())
    }),
    (&["TensorArrayWrite", "TensorArrayWriteV2", "TensorArrayWriteV3"], write),
    (&["TensorArrayScatter", "TensorArrayScatterV2", "TensorArrayScatterV3"], write),
    (&["TensorArrayUnpack"], |tracer, _, inputs| {
        let rows = inputs[1].tensor()?;
        let count = tracer.dag.shape(rows).first().map_or(0, |&count| count as i32);
        let indices = tracer.dag.constant(Tensor::vector((0..count).collect()));
        tracer.store(&inputs[0], indices, rows).map(|()| inputs[2..].into())
    }),
    (&["TensorArraySplit", "TensorArraySplitV2", "TensorArraySplitV3"], |tracer, _, inputs| {
        let lengths = tracer.elements(&inputs[2], "lengths")?;
        for (at, part) in tracer.dag.split(inputs[1].tensor()?, &lengths)?.into_iter().flatten().enumerate() {
            let index = tracer.dag.count(at);
            tracer.store(&inputs[0], index, part)?;
        }
        Ok(inputs[3..].into())
    }),
    (&["TensorArrayClose", "TensorArrayCloseV2", "TensorArrayCloseV3", "StackClose", "StackCloseV2"], |_, _, _| {
        Ok(Vec::new())
    }),
    (&["Stack", "StackV2"], |tracer, operation, inputs| {
        let bound = inputs.first().map_or(Ok(-1), |most| tracer.elements(most, "max_size")?.int())?.try_into().ok();
        let list = List { bound, ..List::unset(operation.attr("elem_type")?, PartialShape(None), 0)? };
        Ok(vec![Sym::Handle(tracer.new_cell(tracer.dag.scope, Sym::List(list), array(true, false)))])
    }),
    (&["StackPush", "StackPushV2"], |tracer, _, inputs| {
        let list = tracer.list_in(&inputs[0])?;
        let list = tracer.dag.pushed(&list, inputs[1].tensor()?)?;
        tracer.write(inputs[0].cell()?, Sym::List(list)).map(|()| inputs[1..].into())
    }),
    (&["StackPop", "StackPopV2"], |tracer, _, inputs| {
        let list = tracer.list_in(&inputs[0])?;
        let (list, item) = tracer.dag.popped(&list, &PartialShape(None))?;
        tracer.write(inputs[0].cell()?, Sym::List(list)).map(|()| vec![Sym::Tensor(item)])
    }),
];

fn array(grows: bool, sums: bool) -> Role {
    Role::Array { grows, sums, gradients: BTreeMap::new() }
}

fn with_flow(tracer: &mut Tracer<'_>, operation: &Operation, cell: usize) -> Result<Vec<Sym>> {
    let flow = Sym::Tensor(tracer.dag.constant(Tensor::scalar(0f32)));
    Ok([Sym::Handle(cell), flow].into_iter().take(operation.output_count()?).collect())
}

fn write(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let indices = tracer.positions(&inputs[1], operation.op().starts_with("TensorArrayWrite"))?;
    tracer.store(&inputs[0], indices, inputs[2].tensor()?).map(|()| inputs[3..].into())
}

/// Zeros like the array, which live as long as it does and sum what is written to them.
fn gradient(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let (cell, list, source) = (inputs[0].cell()?, tracer.list_in(&inputs[0])?, operation.attr::<Bytes>("source")?);
    let is_uniform = |items: &[Option<Value>]| {
        items.iter().flatten().all(|&item| tracer.dag.item_shape(&list).admits(&tracer.dag.shape(item)))
    };
    if matches!(&list.items, Items::Apart(items) if !is_uniform(items)) {
        return Err(refusal("the items of the array differ in shape"));
    }
    let zeros = List::unset(list.dtype, tracer.dag.item_shape(&list), tracer.dag.known_len(&list)? as i64)?;
    let fresh = tracer.new_cell(tracer.cells[cell].home, Sym::List(zeros), array(false, true));
    let Role::Array { gradients, .. } = &mut tracer.cells[cell].role else { return Err(refusal("it needs an array")) };
    let gradient = *gradients.entry(source.into()).or_insert(fresh);
    with_flow(tracer, operation, gradient)
}

impl Tracer<'_> {
    fn list_in(&mut self, handle: &Sym) -> Result<List> {
        self.read(handle.cell()?)?.list().cloned()
    }

    fn list_to_read(&mut self, operation: &Operation, handle: &Sym) -> Result<List> {
        let (list, dtype) = (self.list_in(handle)?, operation.attr::<DType>("dtype")?);
        require!(list.dtype == dtype, "the array holds {}, not {dtype}", list.dtype);
        Ok(list)
    }

    fn store(&mut self, handle: &Sym, indices: Value, new: Value) -> Result<()> {
        let (cell, list) = (handle.cell()?, self.list_in(handle)?);
        let Role::Array { grows, sums, .. } = self.cells[cell].role else { return Err(refusal("it needs an array")) };
        let list = self.dag.set(&list, indices, new, grows, sums)?;
        self.write(cell, Sym::List(list))
    }
}
