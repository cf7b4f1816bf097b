//! TensorFlow 2's lists. A list is a value, which is edited in place when nothing else holds it.

use thalweg_graph::{Operation, PartialShape};
use thalweg_tensor::Shape;

use crate::array::runs;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("EmptyTensorList", empty),
    Op::host("TensorListReserve", reserve),
    Op::host("TensorListFromTensor", from_tensor),
    Op::host("TensorListLength", |call| Ok([Tensor::scalar(list_in(&call.inputs[0])?.items.len() as i32)].into())),
    Op::host("TensorListElementShape", element_shape),
    Op::host("TensorListGetItem", get_item),
    Op::host("TensorListSetItem", set_item),
    Op::host("TensorListPushBack", push_back),
    Op::host("TensorListPopBack", pop_back),
    Op::host("TensorListResize", resize),
    Op::host("TensorListStack", stack),
    Op::host("TensorListGather", gather),
];

#[derive(Clone, Debug)]
pub(super) struct TensorList {
    pub(super) dtype: DType,
    pub(super) item_shape: PartialShape,
    /// An item that was never set reads as zeros.
    pub(super) items: Vec<Option<Tensor>>,
    pub(super) capacity: Option<usize>,
}

impl TensorList {
    pub(super) fn new(dtype: DType, item_shape: PartialShape) -> TensorList {
        TensorList { dtype, item_shape, items: Vec::new(), capacity: None }
    }

    pub(super) fn resize(&mut self, len: usize) -> Result<()> {
        let more = len.saturating_sub(self.items.len());
        allowance::reserve(&mut self.items, more)?;
        self.items.resize(len, None);
        Ok(())
    }

    pub(super) fn check_dtype(&self, dtype: DType) -> Result<()> {
        require!(self.dtype == dtype, "the list holds {}, not {dtype}", self.dtype);
        Ok(())
    }

    pub(super) fn check_item(&self, item: &Tensor) -> Result<()> {
        let fits = self.item_shape.admits(item.shape());
        require!(fits, "the list holds items of shape {}, not {:?}", self.item_shape, item.shape());
        self.check_dtype(item.dtype())
    }

    fn position(&self, index: i64) -> Result<usize> {
        let len = self.items.len();
        usize::try_from(index)
            .ok()
            .filter(|&at| at < len)
            .ok_or_else(|| error!("a list of {len} items has no item {index}"))
    }

    /// The shape of an item, by the list, by a reader's hint, and if those leave it open by the given items.
    fn full_shape<'a>(&self, hint: &Tensor, items: impl IntoIterator<Item = &'a Tensor>) -> Result<Shape> {
        let known = self.item_shape.merge(&partial_shape(hint)?)?;
        if let Some(shape) = known.complete() {
            return Ok(shape);
        }
        let mut items = items.into_iter();
        let first = items
            .next()
            .ok_or_else(|| error!("no item has been set, and their shape is known only as {known}"))?
            .shape();
        require!(known.admits(first), "the list holds an item of shape {first:?}, not {known}");
        if let Some(odd) = items.find(|item| item.shape() != first) {
            bail!("the list holds items of the shapes {first:?} and {:?}", odd.shape());
        }
        Ok(first.into())
    }

    fn stack<'a>(
        &self,
        hint: &Tensor,
        items: impl ExactSizeIterator<Item = Option<&'a Tensor>> + Clone,
    ) -> Result<Tensor> {
        runs::stack(self.dtype, &self.full_shape(hint, items.clone().flatten())?, items)
    }
}

pub(super) fn list_in(handle: &Tensor) -> Result<&TensorList> {
    require!(handle.len() == 1, "expected one list, not a tensor of shape {:?}", handle.shape());
    handle.object()
}

pub(super) fn list_to_edit(handle: &mut Tensor) -> Result<&mut TensorList> {
    list_in(handle)?;
    handle.object_mut()
}

/// The list in the first input, which must hold the node's `element_dtype`.
pub(super) fn list_to_read<'c>(call: &'c Call<'_>) -> Result<&'c TensorList> {
    let list = list_in(&call.inputs[0])?;
    list.check_dtype(element_dtype(call)?).map(|()| list)
}

fn element_dtype(call: &Call<'_>) -> Result<DType> {
    call.cached(|| call.attr("element_dtype")).copied()
}

/// A vector in which -1 is an open size, or the scalar -1 for an open rank.
pub(crate) fn partial_shape(spelled: &Tensor) -> Result<PartialShape> {
    let sizes = spelled.ints()?;
    match spelled.rank() {
        0 if sizes == [-1] => Ok(PartialShape(None)),
        1 if sizes.iter().all(|&size| size >= -1) => {
            Ok(PartialShape(Some(sizes.into_iter().map(|size| size.try_into().ok()).collect())))
        }
        _ => bail!("a shape must be -1 or a vector of sizes, not {spelled:?}"),
    }
}

pub(super) fn scalar(number: &Tensor) -> Result<i64> {
    number.dims::<0>().and_then(|_| number.int())
}

pub(crate) fn length(count: &Tensor) -> Result<usize> {
    let count = scalar(count)?;
    count.try_into().map_err(|_| error!("the length cannot be {count}"))
}

fn empty(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [shape, capacity] = call.inputs()?;
    let list = TensorList::new(element_dtype(call)?, partial_shape(shape)?);
    Ok([Tensor::variant(TensorList { capacity: scalar(capacity)?.try_into().ok(), ..list })].into())
}

fn reserve(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [shape, count] = call.inputs()?;
    let mut list = TensorList::new(element_dtype(call)?, partial_shape(shape)?);
    list.resize(length(count)?)?;
    Ok([Tensor::variant(list)].into())
}

fn from_tensor(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [tensor, shape] = call.inputs()?;
    let mut list = TensorList::new(tensor.dtype(), partial_shape(shape)?);
    let fits = tensor.rank() > 0 && list.item_shape.admits(&tensor.shape()[1..]);
    require!(fits, "a tensor of shape {:?} has no rows of shape {}", tensor.shape(), list.item_shape);
    list.resize(tensor.shape()[0])?;
    for (at, item) in list.items.iter_mut().enumerate() {
        *item = Some(tensor.row(at)?);
    }
    Ok([Tensor::variant(list)].into())
}

fn element_shape(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (shape, sizes): (&[usize], Vec<_>) = match &list_in(&call.inputs[0])?.item_shape.0 {
        Some(sizes) => (&[sizes.len()], sizes.iter().map(|size| size.map_or(-1, |size| size as i64)).collect()),
        None => (&[], vec![-1]),
    };
    Ok([Tensor::from_ints(call.attr("shape_type")?, shape, &sizes)?].into())
}

fn get_item(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (list, [_, index, hint]) = (list_to_read(call)?, call.inputs()?);
    Ok(vec![match &list.items[list.position(index.int()?)?] {
        Some(item) => item.clone(),
        None => Tensor::zeros(list.dtype, &list.full_shape(hint, list.items.iter().flatten())?)?,
    }])
}

/// What `TensorListGetItem` gives, if that is an item that has been set.
pub fn item_of(handle: &Tensor, index: i64, dtype: DType) -> Option<&Tensor> {
    list_in(handle).ok().filter(|list| list.dtype == dtype)?.items.get(usize::try_from(index).ok()?)?.as_ref()
}

fn set_item(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [mut handle, index, item] = call.take_inputs()?;
    set_item_of(call.operation, &mut handle, index.int()?, item)?;
    Ok([handle].into())
}

/// Does what this `TensorListSetItem` does.
pub fn set_item_of(operation: &Operation, handle: &mut Tensor, index: i64, item: Tensor) -> Result<()> {
    let list = list_to_edit(handle)?;
    list.check_item(&item)?;
    if index >= list.items.len() as i64 && operation.attr("resize_if_index_out_of_bounds")? {
        list.resize(index as usize + 1)?;
    }
    let at = list.position(index)?;
    list.items[at] = Some(item);
    Ok(())
}

fn push_back(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [mut handle, item] = call.take_inputs()?;
    let list = list_to_edit(&mut handle)?;
    list.check_item(&item)?;
    let len = list.items.len();
    require!(list.capacity.is_none_or(|capacity| len < capacity), "the list is full, with {len} items");
    list.items.push(Some(item));
    Ok([handle].into())
}

fn pop_back(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    list_to_read(call)?;
    let [mut handle, hint] = call.take_inputs()?;
    let list = list_to_edit(&mut handle)?;
    let item = match list.items.pop().ok_or_else(|| error!("there is nothing to pop: the list is empty"))? {
        Some(item) => item,
        None => Tensor::zeros(list.dtype, &list.full_shape(&hint, [])?)?,
    };
    Ok([handle, item].into())
}

fn resize(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [mut handle, count] = call.take_inputs()?;
    list_to_edit(&mut handle)?.resize(length(&count)?)?;
    Ok([handle].into())
}

fn stack(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (list, [_, hint], expected) = (list_to_read(call)?, call.inputs()?, call.attr::<i64>("num_elements")?);
    let len = list.items.len();
    require!(expected == -1 || expected == len as i64, "the list has {len} items, not {expected}");
    Ok([list.stack(hint, list.items.iter().map(Option::as_ref))?].into())
}

fn gather(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (list, [_, indices, hint]) = (list_to_read(call)?, call.inputs()?);
    let items = indices.ints()?.into_iter().map(|index| Ok(list.items[list.position(index)?].as_ref()));
    Ok([list.stack(hint, items.collect::<Result<Vec<_>>>()?.into_iter())?].into())
}
