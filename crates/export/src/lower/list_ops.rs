//! The ops of TensorLists and optionals.

use thalweg_graph::{Operation, PartialShape};
use thalweg_ir::Value;
use thalweg_tensor::{DType, Result, Tensor, bail, require};

use super::list::{Items, List};
use super::sym::Sym;
use super::tracer::Tracer;
use super::{Rules, refusal};

pub(super) const RULES: Rules = &[
    (&["EmptyTensorList"], |tracer, operation, inputs| {
        let list = List::unset(operation.attr("element_dtype")?, tracer.partial_shape(&inputs[0])?, 0)?;
        let bound = tracer.elements(&inputs[1], "max_num_elements")?.int()?.try_into().ok();
        Ok(vec![Sym::List(List { bound, ..list })])
    }),
    (&["TensorListReserve"], |tracer, operation, inputs| {
        let (shape, len) = (tracer.partial_shape(&inputs[0])?, tracer.elements(&inputs[1], "length")?.int()?);
        Ok(vec![Sym::List(List::unset(operation.attr("element_dtype")?, shape, len)?)])
    }),
    (&["TensorListFromTensor"], |tracer, _, inputs| {
        let shape = tracer.partial_shape(&inputs[1])?;
        Ok(vec![Sym::List(tracer.dag.list_of_rows(inputs[0].tensor()?, shape)?)])
    }),
    (&["TensorListLength"], |tracer, _, inputs| Ok(vec![Sym::Tensor(tracer.dag.len(inputs[0].list()?))])),
    (&["TensorListElementShape"], element_shape),
    (&["TensorListGetItem", "TensorListGather"], |tracer, operation, inputs| {
        let (list, hint) = (read(operation, &inputs[0])?, tracer.partial_shape(&inputs[2])?);
        let indices = tracer.positions(&inputs[1], operation.op() == "TensorListGetItem")?;
        Ok(vec![Sym::Tensor(tracer.dag.get(list, indices, &hint)?)])
    }),
    (&["TensorListSetItem"], |tracer, operation, inputs| {
        let (index, grows) = (tracer.positions(&inputs[1], true)?, operation.attr("resize_if_index_out_of_bounds")?);
        Ok(vec![Sym::List(tracer.dag.set(inputs[0].list()?, index, inputs[2].tensor()?, grows, false)?)])
    }),
    (&["TensorListPushBack"], |tracer, _, inputs| {
        Ok(vec![Sym::List(tracer.dag.pushed(inputs[0].list()?, inputs[1].tensor()?)?)])
    }),
    (&["TensorListPopBack"], |tracer, operation, inputs| {
        let hint = tracer.partial_shape(&inputs[1])?;
        let (list, item) = tracer.dag.popped(read(operation, &inputs[0])?, &hint)?;
        Ok(vec![Sym::List(list), Sym::Tensor(item)])
    }),
    (&["TensorListResize"], |tracer, _, inputs| {
        let len = tracer.elements(&inputs[1], "length")?.int()?;
        Ok(vec![Sym::List(tracer.dag.resized(inputs[0].list()?, len)?)])
    }),
    (&["TensorListStack"], stack),
    (&["TensorListScatter", "TensorListScatterV2"], scatter),
    (&["TensorListScatterIntoExistingList"], |tracer, _, inputs| {
        let (rows, indices) = (inputs[1].tensor()?, inputs[2].tensor()?);
        Ok(vec![Sym::List(tracer.dag.set(inputs[0].list()?, indices, rows, true, false)?)])
    }),
    (&["TensorListSplit"], |tracer, _, inputs| {
        let (whole, lengths) = (inputs[0].tensor()?, tracer.elements(&inputs[2], "lengths")?);
        let list = List::unset(tracer.dag.dtype(whole), tracer.partial_shape(&inputs[1])?, 0)?;
        Ok(vec![Sym::List(List { items: Items::Apart(tracer.dag.split(whole, &lengths)?), ..list })])
    }),
    (&["TensorListConcat", "TensorListConcatV2"], |tracer, operation, inputs| {
        let list = read(operation, &inputs[0])?;
        let hint = inputs.get(1).map_or_else(|| operation.attr("element_shape"), |it| tracer.partial_shape(it))?;
        Ok(tracer.dag.concatenated(list, &hint)?.map(Sym::Tensor).into())
    }),
    (&["ZerosLike"], |tracer, operation, inputs| {
        if let Sym::Tensor(_) = inputs[0] {
            tracer.ordinary(operation, inputs)
        } else {
            Ok(vec![tracer.zeros_like(&inputs[0])?])
        }
    }),
    (&["AddN"], |tracer, operation, inputs| match inputs {
        [first @ (Sym::List(_) | Sym::Optional(..)), rest @ ..] => {
            Ok(vec![rest.iter().try_fold(first.clone(), |sum, term| tracer.sum(sum, term.clone()))?])
        }
        _ => tracer.ordinary(operation, inputs),
    }),
    (&["FakeParam"], |_, _, _| Ok(vec![Sym::Unneeded])),
    (&["OptionalNone", "OptionalFromValue"], |tracer, _, inputs| {
        Ok(vec![Sym::Optional(tracer.dag.constant(Tensor::scalar(!inputs.is_empty())), inputs.into())])
    }),
    (&["OptionalHasValue"], |_, _, inputs| Ok(vec![Sym::Tensor(optional(&inputs[0])?.0)])),
    (&["OptionalGetValue"], |tracer, operation, inputs| {
        let (is_set, values) = optional(&inputs[0])?;
        match tracer.dag.formula([is_set], |[is_set]| (is_set.check("the optional has no value", &[]), is_set).1) {
            Ok(_) => Ok(values.into()),
            Err(error) => tracer.fail(operation, error),
        }
    }),
];

fn optional(sym: &Sym) -> Result<(Value, &[Sym])> {
    if let Sym::Optional(is_set, values) = sym { Ok((*is_set, values)) } else { Err(refusal("it needs an optional")) }
}

/// The list, which must hold the node's `element_dtype`.
fn read<'s>(operation: &Operation, sym: &'s Sym) -> Result<&'s List> {
    let (list, dtype) = (sym.list()?, operation.attr::<DType>("element_dtype")?);
    require!(list.dtype == dtype, "the list holds {}, not {dtype}", list.dtype);
    Ok(list)
}

fn element_shape(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let (shape, sizes): (&[usize], Vec<_>) = match &inputs[0].list()?.item_shape.0 {
        Some(sizes) => (&[sizes.len()], sizes.iter().map(|size| size.map_or(-1, |size| size as i64)).collect()),
        None => (&[], vec![-1]),
    };
    Ok(vec![Sym::Tensor(tracer.dag.constant(Tensor::from_ints(operation.attr("shape_type")?, shape, &sizes)?))])
}

/// A length that the data decides must be the one that the node expects, if it expects any.
fn stack(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let (mut list, hint) = (read(operation, &inputs[0])?.clone(), tracer.partial_shape(&inputs[1])?);
    if let Ok(expected @ 0..) = i32::try_from(operation.attr::<i64>("num_elements")?) {
        let len = tracer.dag.len(&list);
        let len = tracer.dag.formula([len], |[len]| {
            len.equal(expected).check("the list has {} items, not {}", &[len, len.like(expected)]);
            len.like(expected)
        })?;
        if let Items::Dense { buffer, .. } = list.items {
            list.items = Items::Dense { buffer, len };
        }
    }
    Ok(vec![Sym::Tensor(tracer.dag.stacked(&list, &hint)?)])
}

fn scatter(tracer: &mut Tracer<'_>, _: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let (rows, shape) = (inputs[0].tensor()?, tracer.partial_shape(&inputs[2])?);
    let len = inputs.get(3).map_or(Ok(-1), |len| tracer.elements(len, "length")?.int())?;
    let list = List::unset(tracer.dag.dtype(rows), shape, if len == -1 { 0 } else { len })?;
    Ok(vec![Sym::List(tracer.dag.set(&list, inputs[1].tensor()?, rows, len == -1, false)?)])
}

impl Tracer<'_> {
    /// From a vector in which -1 is an open size, or the scalar -1. One that the data decides says nothing.
    pub(super) fn partial_shape(&mut self, spelled: &Sym) -> Result<PartialShape> {
        let Some(spelled) = self.dag.known(spelled.tensor()?)? else { return Ok(PartialShape(None)) };
        match (spelled.rank(), spelled.ints()?) {
            (0, sizes) if sizes == [-1] => Ok(PartialShape(None)),
            (1, sizes) => Ok(PartialShape(Some(sizes.into_iter().map(|size| size.try_into().ok()).collect()))),
            _ => bail!("a shape must be -1 or a vector of sizes, not {spelled:?}"),
        }
    }

    /// As a scalar, or as a vector.
    pub(super) fn positions(&mut self, indices: &Sym, is_one: bool) -> Result<Value> {
        self.dag.formula([indices.tensor()?], |[indices]| if is_one { indices.reshape(&[]) } else { indices.flatten() })
    }

    fn zeros_like(&mut self, sym: &Sym) -> Result<Sym> {
        let mut zeros = sym.clone();
        let mut leaves = zeros.leaves_mut();
        match sym {
            Sym::Optional(is_set, values) => {
                return Ok(Sym::Optional(*is_set, values.iter().map(|it| self.zeros_like(it)).collect::<Result<_>>()?));
            }
            Sym::List(List { items: Items::Dense { .. }, .. }) => leaves.truncate(1),
            Sym::List(_) | Sym::Unneeded => {}
            other => _ = other.tensor()?,
        }
        for leaf in leaves {
            *leaf = self.dag.zeros(self.dag.dtype(*leaf), &self.dag.shape(*leaf))?;
        }
        Ok(zeros)
    }

    fn sum(&mut self, a: Sym, b: Sym) -> Result<Sym> {
        let mut pair = [a, b];
        self.dag.align(&mut pair, &[self.dag.scope; 2])?;
        let [mut a, b] = pair;
        if let (Sym::Optional(is_set, ours), Sym::Optional(_, theirs)) = (&a, &b) {
            let sums = ours.iter().zip(theirs).map(|(a, b)| self.sum(a.clone(), b.clone()));
            return Ok(Sym::Optional(*is_set, sums.collect::<Result<_>>()?));
        }
        let count = if matches!(a, Sym::List(List { items: Items::Dense { .. }, .. })) { 1 } else { usize::MAX };
        for (sum, term) in a.leaves_mut().into_iter().zip(b.leaves()).take(count) {
            *sum = self.dag.formula([*sum, term], |[sum, term]| sum + term)?;
        }
        Ok(a)
    }
}
