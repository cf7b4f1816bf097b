//! Lists of tensors. One that the data indexes, or that a loop changes, is one dense tensor and a length.

use thalweg_graph::PartialShape;
use thalweg_ir::{Binary, Dim, Val, Value};
use thalweg_tensor::{DType, Result, Shape, Tensor, error, require};

use super::dag::{Dag, ScopeId, dims};
use super::refusal;

const MAX_ITEMS: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub(super) struct List {
    pub(super) dtype: DType,
    pub(super) item_shape: PartialShape,
    pub(super) items: Items,
    /// The most items that it may ever have.
    pub(super) bound: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Items {
    /// An item that was never set reads as zeros.
    Apart(Vec<Option<Value>>),
    /// The first `len` rows of `buffer`. The length is an `int32` scalar.
    Dense { buffer: Value, len: Value },
}

impl List {
    pub(super) fn unset(dtype: DType, item_shape: PartialShape, len: i64) -> Result<List> {
        if !dtype.is_plain() {
            return Err(refusal(format_args!("it is a list of {dtype}")));
        }
        Ok(List { dtype, item_shape, items: Items::Apart(vec![None; length(len)?]), bound: None })
    }
}

fn length(len: i64) -> Result<usize> {
    let len = usize::try_from(len).map_err(|_| error!("the length cannot be {len}"))?;
    require!(len <= MAX_ITEMS, ResourceExhausted, "an exported list holds at most {MAX_ITEMS} items, not {len}");
    Ok(len)
}

impl Dag {
    pub(super) fn count(&mut self, count: usize) -> Value {
        self.constant(Tensor::scalar(count as i32))
    }

    pub(super) fn len(&mut self, list: &List) -> Value {
        match list.items {
            Items::Apart(ref items) => self.count(items.len()),
            Items::Dense { len, .. } => len,
        }
    }

    fn index(&mut self, value: Value) -> Result<Option<i64>> {
        self.known(value)?.map(|known| known.int()).transpose()
    }

    pub(super) fn known_len(&mut self, list: &List) -> Result<usize> {
        let len = self.len(list);
        Ok(self.index(len)?.ok_or_else(|| refusal("the data decides the length of the list, and so a shape"))? as usize)
    }

    /// What the list and its first item say of the shape of all.
    pub(super) fn item_shape(&self, list: &List) -> PartialShape {
        match &list.items {
            Items::Dense { buffer, .. } => PartialShape::known(&self.shape(*buffer)[1..]),
            Items::Apart(items) => items
                .iter()
                .flatten()
                .next()
                .map_or(list.item_shape.clone(), |&it| PartialShape::known(&self.shape(it))),
        }
    }

    fn full_shape(&self, list: &List, hint: &PartialShape) -> Result<Shape> {
        let known = self.item_shape(list).merge(hint)?;
        known.complete().ok_or_else(|| refusal(format_args!("the shape of the list's items is known only as {known}")))
    }

    pub(super) fn list_of_rows(&mut self, rows: Value, item_shape: PartialShape) -> Result<List> {
        let shape = self.shape(rows);
        let fits = !shape.is_empty() && item_shape.admits(&shape[1..]);
        require!(fits, "a tensor of shape {shape:?} has no rows of shape {item_shape}");
        let items = Items::Dense { buffer: rows, len: self.count(shape[0]) };
        Ok(List { items, ..List::unset(self.dtype(rows), item_shape, 0)? })
    }

    /// The items as rows, of which there may be more than the list has.
    pub(super) fn buffer(&mut self, list: &List, hint: &PartialShape) -> Result<Value> {
        let shape = self.full_shape(list, hint)?;
        let items = match &list.items {
            Items::Dense { buffer, .. } => return Ok(*buffer),
            Items::Apart(items) => items,
        };
        let mut parts = Vec::new();
        for run in items.chunk_by(|a, b| a.is_none() && b.is_none()) {
            parts.push(match run[0] {
                Some(item) if self.shape(item) == shape => self.formula([item], |[item]| item.expand_dims(0))?,
                Some(_) => return Err(refusal("the items of the list differ in shape")),
                None => self.zeros(list.dtype, &[&[run.len()], &shape[..]].concat())?,
            });
        }
        if parts.is_empty() {
            return self.zeros(list.dtype, &[&[0], &shape[..]].concat());
        }
        self.formula_of_all(&parts, |parts| Val::concat(parts, 0))
    }

    pub(super) fn stacked(&mut self, list: &List, hint: &PartialShape) -> Result<Value> {
        let (len, buffer) = (self.known_len(list)?, self.buffer(list, hint)?);
        self.formula([buffer], |[buffer]| buffer.narrow(0, 0, len))
    }

    /// The items of a list whose length is known.
    pub(super) fn apart(&mut self, list: &List) -> Result<Vec<Option<Value>>> {
        match list.items {
            Items::Apart(ref items) => Ok(items.clone()),
            Items::Dense { buffer, .. } => {
                (0..self.known_len(list)?).map(|at| self.row(buffer, at).map(Some)).collect()
            }
        }
    }

    fn row(&mut self, buffer: Value, at: usize) -> Result<Value> {
        self.formula([buffer], |[buffer]| buffer.narrow(0, at, 1).squeeze(&[0]))
    }

    pub(super) fn row_at(&mut self, buffer: Value, at: Value) -> Result<Value> {
        require!(!self.shape(buffer).is_empty(), "a scalar has no rows");
        self.formula([buffer, at], |[buffer, at]| buffer.gather(0, at))
    }

    fn padded(&mut self, buffer: Value, capacity: usize) -> Result<Value> {
        let mut amounts = vec![[0, 0]; self.shape(buffer).len()];
        amounts[0][1] = capacity.saturating_sub(self.shape(buffer)[0]);
        self.formula([buffer], |[buffer]| buffer.pad(&Vec::from_iter(amounts.iter().map(|it| it.map(Dim::from))), 0))
    }

    fn check_positions(&mut self, list: &List, indices: Value) -> Result<()> {
        let len = self.len(list);
        let check = self.formula([indices, len], |[indices, len]| {
            (indices.greater_equal(0) & indices.less(len)).check("a list of {} items has no item {}", &[len, indices]);
            len
        });
        check.map(drop)
    }

    /// An item for a scalar, and items stacked for a vector.
    pub(super) fn get(&mut self, list: &List, indices: Value, hint: &PartialShape) -> Result<Value> {
        self.check_positions(list, indices)?;
        let at = if self.shape(indices).is_empty() { self.index(indices)? } else { None };
        match (&list.items, at) {
            (Items::Apart(items), Some(at)) => match items[at as usize] {
                Some(item) => Ok(item),
                None => self.zeros(list.dtype, &self.full_shape(list, hint)?),
            },
            _ => {
                let buffer = self.buffer(list, hint)?;
                let is_all = self.known(indices)?.is_some_and(|known| {
                    known.rank() == 1
                        && known.ints().is_ok_and(|all| all.into_iter().eq(0..self.shape(buffer)[0] as i64))
                });
                match at {
                    Some(at) if (at as usize) < self.shape(buffer)[0] => self.row(buffer, at as usize),
                    _ if is_all => Ok(buffer),
                    _ => self.formula([buffer, indices], |[buffer, indices]| buffer.gather(0, indices)),
                }
            }
        }
    }

    fn check_item(&self, list: &List, dtype: DType, shape: &[usize]) -> Result<()> {
        require!(list.dtype == dtype, "the list holds {}, not {dtype}", list.dtype);
        require!(list.item_shape.admits(shape), "the list holds items of shape {}, not {shape:?}", list.item_shape);
        Ok(())
    }

    /// Sets one item for a scalar, and one for each row for a vector.
    pub(super) fn set(&mut self, list: &List, indices: Value, new: Value, grows: bool, sums: bool) -> Result<List> {
        let (count, shape) = (self.shape(indices), self.shape(new));
        require!(
            count.len() < 2 && shape.starts_with(&count),
            "a tensor of shape {shape:?} does not have {count:?} rows"
        );
        self.check_item(list, self.dtype(new), &shape[count.len()..])?;
        let (mut list, hint) = (list.clone(), PartialShape::known(&shape[count.len()..]));
        let known = self.known(indices)?.map(|known| known.ints()).transpose()?;
        if grows {
            let known = known.as_ref().ok_or_else(|| refusal("the list grows to an index that the data decides"))?;
            let len = known.iter().map(|at| at + 1).fold(self.known_len(&list)? as i64, i64::max);
            list = self.resized(&list, len)?;
        }
        self.check_positions(&list, indices)?;
        let (len, is_blank) =
            (self.len(&list), matches!(&list.items, Items::Apart(all) if all.iter().all(Option::is_none)));
        let items = match (&list.items, known) {
            (Items::Apart(items), Some(known)) if count.is_empty() => {
                let (mut items, at) = (items.clone(), known[0] as usize);
                items[at] = Some(match items[at].filter(|_| sums) {
                    Some(old) => self.formula([old, new], |[old, new]| old + new)?,
                    None => new,
                });
                Items::Apart(items)
            }
            (Items::Apart(items), Some(known)) if is_blank && known.iter().copied().eq(0..items.len() as i64) => {
                Items::Dense { buffer: new, len }
            }
            _ if self.item_shape(&list).merge(&hint).is_err() => {
                return Err(refusal("the items of the list differ in shape"));
            }
            _ => {
                let (buffer, combiner) = (self.buffer(&list, &hint)?, sums.then_some(Binary::Add));
                let buffer = self.formula([buffer, indices, new], |[all, at, new]| all.scatter(combiner, at, new))?;
                Items::Dense { buffer, len }
            }
        };
        Ok(List { items, ..list })
    }

    pub(super) fn resized(&mut self, list: &List, len: i64) -> Result<List> {
        let len = length(len)?;
        if len == self.known_len(list)? {
            return Ok(list.clone());
        }
        let mut items = self.apart(list)?;
        items.resize(len, None);
        Ok(List { items: Items::Apart(items), ..list.clone() })
    }

    pub(super) fn pushed(&mut self, list: &List, item: Value) -> Result<List> {
        self.check_item(list, self.dtype(item), &self.shape(item))?;
        let len = self.len(list);
        if let Some(bound) = list.bound {
            self.formula([len], |[len]| {
                (len.less(bound as i32).check("the list is full, with {} items", &[len]), len).1
            })?;
        }
        let items = match list.items {
            Items::Dense { buffer, .. } if !self[len].is_constant => {
                if self.shape(buffer)[1..] != self.shape(item)[..] {
                    return Err(refusal("the items of the list differ in shape"));
                }
                let buffer = self.padded(buffer, list.bound.unwrap_or(self.shape(buffer)[0] + 1))?;
                let buffer = self.formula([buffer, len, item], |[all, at, new]| all.scatter(None, at, new))?;
                Items::Dense { buffer, len: self.formula([len], |[len]| len + 1)? }
            }
            _ => Items::Apart([self.apart(list)?, vec![Some(item)]].concat()),
        };
        Ok(List { items, ..list.clone() })
    }

    pub(super) fn popped(&mut self, list: &List, hint: &PartialShape) -> Result<(List, Value)> {
        let len = self.len(list);
        let len = self.formula([len], |[len]| len - 1)?;
        let item = self.get(list, len, hint)?;
        let items = match list.items {
            Items::Apart(ref items) => Items::Apart(items[..items.len() - 1].into()),
            Items::Dense { buffer, .. } => Items::Dense { buffer, len },
        };
        Ok((List { items, ..list.clone() }, item))
    }

    /// Makes them all dense, with one capacity. Each lies in the scope beside it.
    pub(super) fn align_lists(&mut self, lists: &mut [List], scopes: &[ScopeId]) -> Result<()> {
        let shape = lists.iter().try_fold(PartialShape(None), |known, list| known.merge(&self.item_shape(list)));
        let shape = shape.map_err(|_| refusal("the items of a list differ in shape as the run goes"))?;
        let (first, outer, mut dense) = (lists[0].clone(), self.scope, Vec::new());
        require!(lists.iter().all(|list| list.dtype == first.dtype), "the lists hold different types");
        for (list, &scope) in lists.iter().zip(scopes) {
            self.scope = scope;
            dense.push((self.buffer(list, &shape)?, self.len(list)));
        }
        let bound = first.bound.filter(|_| lists.iter().all(|list| list.bound == first.bound));
        let reach = bound.filter(|_| dense.iter().any(|(_, len)| *len != dense[0].1)).unwrap_or(0);
        let capacity = dense.iter().map(|&(buffer, _)| self.shape(buffer)[0]).fold(reach, usize::max);
        let is_alike = lists.iter().all(|list| list.item_shape == first.item_shape);
        let item_shape = if is_alike { first.item_shape } else { shape };
        for ((list, &scope), (buffer, len)) in lists.iter_mut().zip(scopes).zip(dense) {
            self.scope = scope;
            let items = Items::Dense { buffer: self.padded(buffer, capacity)?, len };
            *list = List { dtype: first.dtype, item_shape: item_shape.clone(), items, bound };
        }
        self.scope = outer;
        Ok(())
    }

    /// The items joined along their first axis, and the length of each.
    pub(super) fn concatenated(&mut self, list: &List, hint: &PartialShape) -> Result<[Value; 2]> {
        let (joined, lengths) = match &list.items {
            Items::Apart(items) if !items.is_empty() && items.iter().all(Option::is_some) => {
                let parts: Vec<_> = items.iter().flatten().copied().collect();
                let lengths: Option<Vec<_>> = parts.iter().map(|&it| Some(*self.shape(it).first()? as i64)).collect();
                let lengths = lengths.ok_or_else(|| error!("the items are scalars, and have no first axis"))?;
                (self.formula_of_all(&parts, |parts| Val::concat(parts, 0))?, lengths)
            }
            _ => {
                let stacked = self.stacked(list, hint)?;
                let [count, len, ref rest @ ..] = self.shape(stacked)[..] else {
                    return Err(error!("the items are scalars, and have no first axis"));
                };
                let shape = [&[count * len], rest].concat();
                (self.formula([stacked], |[stacked]| stacked.reshape(&dims(&shape)))?, vec![len as i64; count])
            }
        };
        Ok([joined, self.constant(Tensor::vector(lengths))])
    }

    /// Runs of rows with these lengths.
    pub(super) fn split(&mut self, whole: Value, lengths: &Tensor) -> Result<Vec<Option<Value>>> {
        let (lengths, mut start) = (lengths.ints()?, 0);
        let total = lengths.iter().try_fold(0usize, |sum, &len| sum.checked_add(len.try_into().ok()?));
        let fits = total.is_some() && total.as_ref() == self.shape(whole).first();
        require!(fits, "the lengths do not add up to the rows of a tensor of shape {:?}", self.shape(whole));
        let part = |len: i64| {
            start += len;
            self.formula([whole], |[whole]| whole.narrow(0, start - len, len)).map(Some)
        };
        lengths.into_iter().map(part).collect()
    }
}
