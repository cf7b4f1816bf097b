//! Reading a FlatBuffer, with every offset checked. The `flatbuffers` crate reads only through `unsafe` accessors.

use std::cell::Cell;
use std::ops::Range;

use bytemuck::Pod;
use bytes::Bytes;
use thalweg_tensor::{Result, error};

/// How many times over a file's tables and vectors may be read. Offsets can make one of them stand for any number.
const MAX_REREADS: usize = 8;

pub(super) struct Buffer {
    bytes: Bytes,
    budget: Cell<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    buffer: &'a Buffer,
    start: usize,
    /// The offset of each field from `start`, in two bytes, and zero if it is left out.
    fields: &'a [u8],
}

impl Buffer {
    pub(super) fn new(bytes: Bytes) -> Buffer {
        Buffer { budget: bytes.len().saturating_mul(MAX_REREADS).into(), bytes }
    }

    pub(super) fn root(&self) -> Result<Table<'_>> {
        self.table(self.follow(0)?)
    }

    pub(super) fn slice(&self, start: usize, len: usize) -> Result<Bytes> {
        Ok(self.bytes.slice(self.range(start, len)?))
    }

    fn range(&self, start: usize, len: usize) -> Result<Range<usize>> {
        let (end, size) = (start.saturating_add(len), self.bytes.len());
        let outside = || error!(DataLoss, "it is damaged or cut short: it refers to byte {end}, and has {size}");
        (end <= size).then_some(start..end).ok_or_else(outside)
    }

    fn number<T: Pod>(&self, at: usize) -> Result<T> {
        Ok(bytemuck::pod_read_unaligned(&self.bytes[self.range(at, size_of::<T>())?]))
    }

    fn follow(&self, at: usize) -> Result<usize> {
        Ok(at.saturating_add(self.number::<u32>(at)? as usize))
    }

    fn table(&self, start: usize) -> Result<Table<'_>> {
        let layout = start.wrapping_add_signed(-(self.number::<i32>(start)? as isize));
        let fields = self.bytes[self.range(layout, self.number::<u16>(layout)?.into())?].get(4..).unwrap_or_default();
        Ok(Table { buffer: self, start, fields })
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.budget.get().checked_sub(bytes);
        self.budget.set(left.ok_or_else(|| error!(DataLoss, "it is damaged: its parts overlap many times over"))?);
        Ok(())
    }
}

impl<'a> Table<'a> {
    fn place(self, field: usize) -> Option<usize> {
        let offset = u16::from_le_bytes(*self.fields.as_chunks().0.get(field)?);
        (offset != 0).then(|| self.start + usize::from(offset))
    }

    /// A table that leaves every field out.
    pub(super) fn emptied(self) -> Table<'a> {
        Table { fields: &[], ..self }
    }

    pub(super) fn optional<T: Pod>(self, field: usize) -> Result<Option<T>> {
        self.place(field).map(|at| self.buffer.number(at)).transpose()
    }

    /// Zero if it is left out.
    pub(super) fn number<T: Pod>(self, field: usize) -> Result<T> {
        Ok(self.optional(field)?.unwrap_or_else(T::zeroed))
    }

    pub(super) fn table(self, field: usize) -> Result<Option<Table<'a>>> {
        self.place(field).map(|at| self.buffer.table(self.buffer.follow(at)?)).transpose()
    }

    /// The bytes of a vector, which is empty if it is left out.
    fn elements(self, field: usize, width: usize) -> Result<Range<usize>> {
        let Some(at) = self.place(field) else { return Ok(0..0) };
        let start = self.buffer.follow(at)?;
        let len = (self.buffer.number::<u32>(start)? as usize).saturating_mul(width);
        self.buffer.range(start + 4, len)
    }

    pub(super) fn bytes(self, field: usize) -> Result<Bytes> {
        Ok(self.buffer.bytes.slice(self.elements(field, 1)?))
    }

    pub(super) fn numbers<T: Pod>(self, field: usize) -> Result<Vec<T>> {
        let bytes = &self.buffer.bytes[self.elements(field, size_of::<T>())?];
        self.buffer.spend(bytes.len())?;
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    pub(super) fn string(self, field: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.numbers(field)?).into())
    }

    pub(super) fn tables(self, field: usize) -> Result<Vec<Table<'a>>> {
        let offsets = self.elements(field, 4)?;
        self.buffer.spend(offsets.len())?;
        offsets.step_by(4).map(|at| self.buffer.table(self.buffer.follow(at)?)).collect()
    }
}
