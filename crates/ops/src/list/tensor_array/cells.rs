//! The rules of one array: each cell is written once, and never after it was read.

use rustc_hash::FxHashMap;
use thalweg_graph::PartialShape;
use thalweg_ir::Builder;
use thalweg_tensor::Shape;

use crate::list::variant;
use crate::prelude::*;

#[derive(Debug)]
pub(super) struct Cells {
    pub(super) dtype: DType,
    pub(super) item_shape: PartialShape,
    cells: Vec<Cell>,
    grows: bool,
    clears_after_read: bool,
    has_one_shape: bool,
    /// A gradient sums the writes to a cell, and after that has no gradient itself.
    is_gradient: bool,
    has_summed: bool,
    pub(super) is_closed: bool,
    /// The handles of its gradients, by the name of the differentiation that asked.
    pub(super) gradients: FxHashMap<Text, Tensor>,
}

#[derive(Clone, Debug, Default)]
struct Cell {
    value: Option<Tensor>,
    /// That of the value, even once it is cleared. A gradient starts with those of its array.
    shape: Option<Shape>,
    was_read: bool,
}

impl Cells {
    pub(super) fn new(call: &Call<'_>, len: usize) -> Result<Cells> {
        let mut cells = Cells {
            dtype: call.attr("dtype")?,
            item_shape: call.attr("element_shape")?,
            cells: Vec::new(),
            grows: call.attr("dynamic_size")?,
            clears_after_read: call.attr("clear_after_read")?,
            has_one_shape: call.optional_attr("identical_element_shapes")?.unwrap_or(false),
            is_gradient: false,
            has_summed: false,
            is_closed: false,
            gradients: FxHashMap::default(),
        };
        cells.grow(len).map(|()| cells)
    }

    /// An array of zeros like this one, with `leading` before each shape. This one grows no more.
    pub(super) fn gradient(&mut self, leading: &[usize]) -> Result<Cells> {
        require!(!self.has_summed, "an array in which writes were summed has no gradient");
        self.grows = false;
        let prefixed = |sizes: &Vec<_>| leading.iter().copied().map(Some).chain(sizes.iter().copied()).collect();
        let cell = |cell: &Cell| Cell {
            shape: cell.shape.as_ref().map(|shape| [leading, shape].concat().into()),
            ..Cell::default()
        };
        Ok(Cells {
            item_shape: PartialShape(self.item_shape.0.as_ref().map(prefixed)),
            cells: self.cells.iter().map(cell).collect(),
            clears_after_read: true,
            is_gradient: true,
            gradients: FxHashMap::default(),
            ..*self
        })
    }

    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    fn grow(&mut self, len: usize) -> Result<()> {
        let more = len.saturating_sub(self.len());
        allowance::reserve(&mut self.cells, more)?;
        self.cells.resize(len.max(self.len()), Cell::default());
        Ok(())
    }

    fn position(&mut self, index: i64, may_grow: bool) -> Result<usize> {
        let at = usize::try_from(index).ok().filter(|&at| may_grow || at < self.len());
        let at = at.ok_or_else(|| error!("an array of {} items has no item {index}", self.len()))?;
        self.grow(at + 1).map(|()| at)
    }

    pub(super) fn check_dtype(&self, dtype: DType) -> Result<()> {
        require!(dtype == self.dtype, "the array holds {}, not {dtype}", self.dtype);
        Ok(())
    }

    pub(super) fn write(&mut self, call: &Call<'_>, index: i64, mut value: Tensor) -> Result<()> {
        let at = self.position(index, self.grows)?;
        self.check_dtype(value.dtype())?;
        require!(
            self.item_shape.admits(value.shape()),
            "the array holds items of shape {}, not {:?}",
            self.item_shape,
            value.shape()
        );
        if self.has_one_shape && self.item_shape.complete().is_none() {
            self.item_shape = PartialShape::known(value.shape());
        }
        let cell = &mut self.cells[at];
        require!(!cell.was_read, "item {at} cannot be written, as it has been read");
        if let Some(shape) = &cell.shape {
            require!(self.is_gradient, "item {at} has been written already");
            require!(shape[..] == *value.shape(), "item {at} has the shape {shape:?}, not {:?}", value.shape());
        }
        if let Some(earlier) = &cell.value {
            value = variant::add(&Builder::evaluating(call.machine.clone()), earlier, &value)?;
            self.has_summed = true;
        }
        (cell.shape, cell.value) = (Some(value.shape().into()), Some(value));
        Ok(())
    }

    /// Writes every cell, of which there must be as many as there are values.
    pub(super) fn write_all(&mut self, call: &Call<'_>, values: Vec<Tensor>) -> Result<()> {
        let fits = self.len() == values.len() || self.grows && self.len() < values.len();
        require!(fits, "the array has {} items, not {}", self.len(), values.len());
        (0..).zip(values).try_for_each(|(index, value)| self.write(call, index, value))
    }

    /// A cell that was never written reads as zeros.
    pub(super) fn read(&mut self, index: i64) -> Result<Tensor> {
        let at = self.position(index, self.is_gradient)?;
        let cell = &mut self.cells[at];
        require!(!(cell.was_read && self.clears_after_read), "item {at} was cleared when it was first read");
        cell.was_read = true;
        if let Some(value) = if self.clears_after_read { cell.value.take() } else { cell.value.clone() } {
            return Ok(value);
        }
        let shape = cell.shape.clone().or_else(|| self.item_shape.complete());
        let open = || error!("item {at} has not been written, and its shape is known only as {}", self.item_shape);
        Tensor::zeros(self.dtype, &shape.ok_or_else(open)?)
    }
}
