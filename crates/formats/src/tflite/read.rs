//! From a file's bytes to its model. The numbers of fields are those of TFLite's schema.

use bytes::Bytes;
use thalweg_tensor::{DType, Error, Result, bail, error, require};

use super::constant::{Stored, scaled_by_block};
use super::flatbuffer::{Buffer, Table};
use super::schema::{BUILTINS, Kind, SECOND_UNION, VERSION, options_of, type_numbered};
use super::{Declaration, IDENTIFIER, Model, Operator, Quantization, Signature, Subgraph};
use crate::PartialShape;
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::{AttrEntry, AttrValue};

const BLOCKWISE_QUANTIZATION: u8 = 2;

pub fn read(bytes: Bytes) -> Result<Model> {
    require!(bytes.get(4..8) == Some(IDENTIFIER), "it is not a TFLite file");
    let buffer = Buffer::new(bytes);
    let root = buffer.root()?;
    let version: u32 = root.number(0)?;
    require!(version == VERSION, Unimplemented, "it has version {version} of TFLite's schema, not {VERSION}");
    let file = File { buffer: &buffer, codes: root.tables(1)?, contents: root.tables(4)? };
    let subgraphs = each(root.tables(2)?, "subgraph", |table| file.subgraph(table))?;
    require!(!subgraphs.is_empty(), DataLoss, "it has no subgraph");
    let signatures = each(root.tables(7)?, "signature", |table| signature(table, &subgraphs))?;
    Ok(Model { subgraphs, signatures })
}

fn each<'a, T>(tables: Vec<Table<'a>>, what: &str, read: impl Fn(Table<'a>) -> Result<T>) -> Result<Vec<T>> {
    let read = |(at, table)| read(table).map_err(|error: Error| error.about(format_args!("{what} {at}")));
    tables.into_iter().enumerate().map(read).collect()
}

/// An index into a list of `len` things.
fn index(stored: impl Into<i64>, len: usize, what: &str) -> Result<usize> {
    let stored = stored.into();
    let found = usize::try_from(stored).ok().filter(|&index| index < len);
    found.ok_or_else(|| error!(DataLoss, "it refers to {what} {stored}, and there are {len}"))
}

fn tensor_indices(table: Table<'_>, field: usize, len: usize) -> Result<Vec<usize>> {
    table.numbers::<i32>(field)?.into_iter().map(|stored| index(stored, len, "tensor")).collect()
}

struct File<'a> {
    buffer: &'a Buffer,
    codes: Vec<Table<'a>>,
    contents: Vec<Table<'a>>,
}

impl File<'_> {
    fn subgraph(&self, table: Table<'_>) -> Result<Subgraph> {
        let stored = table.tables(0)?;
        let (mut tensors, len) = (each(stored.clone(), "tensor", |table| self.tensor(table))?, stored.len());
        for (at, table) in stored.into_iter().enumerate() {
            apply_block_scales(&mut tensors, at, table).map_err(|error| error.about(format_args!("tensor {at}")))?;
        }
        Ok(Subgraph {
            tensors,
            inputs: tensor_indices(table, 1, len)?,
            outputs: tensor_indices(table, 2, len)?,
            operators: each(table.tables(3)?, "operator", |table| self.operator(table, len))?,
        })
    }

    /// Bytes within the FlatBuffer, or in a file of over 2 GB after it.
    fn content(&self, table: Table<'_>, inside: usize, offset: usize) -> Result<Bytes> {
        match table.number::<u64>(offset)? {
            0 | 1 => table.bytes(inside),
            start => self.buffer.slice(start as usize, table.number::<u64>(offset + 1)? as usize),
        }
    }

    fn tensor(&self, table: Table<'_>) -> Result<Declaration> {
        require!(table.number::<u32>(10)? == 0, Unimplemented, "Thalweg lacks weights that lie in another file");
        let ((dtype, bits), sizes) = (type_numbered(table.number(1)?)?, table.numbers::<i32>(0)?);
        let fixed = || -> Result<Vec<usize>> {
            sizes.iter().map(|&size| size.try_into().map_err(|_| error!("its shape is {sizes:?}"))).collect()
        };
        let content = match table.number::<u32>(2)? {
            0 => Bytes::new(),
            stored => self.content(self.contents[index(stored, self.contents.len(), "buffer")?], 0, 1)?,
        };
        let sparsity = table.table(6)?;
        let constant = (!content.is_empty() || sparsity.is_some())
            .then(|| Stored { dtype, bits, shape: &fixed()?, sparsity }.decode(content))
            .transpose()?;
        let open = Some(table.numbers::<i32>(7)?).filter(|open| !open.is_empty()).unwrap_or_else(|| sizes.clone());
        let has_rank = !open.is_empty() || table.number::<u8>(8)? != 0;
        Ok(Declaration {
            name: table.string(3)?,
            dtype,
            shape: PartialShape(has_rank.then(|| open.into_iter().map(|size| size.try_into().ok()).collect())),
            constant,
            quantization: table.table(4)?.map(|table| quantization(table, &sizes)).transpose()?.flatten(),
            state: (table.number::<u8>(5)? != 0).then(fixed).transpose()?,
        })
    }

    fn operator(&self, table: Table<'_>, tensors: usize) -> Result<Operator> {
        let code = self.codes[index(table.number::<u32>(0)?, self.codes.len(), "operator code")?];
        // The older field has one byte.
        let number = code.number::<u32>(3)?.max(code.number::<u8>(0)?.into());
        let (name, custom_options) = match BUILTINS.get(number as usize) {
            Some(&"CUSTOM") => (code.string(1)?, Some(self.content(table, 5, 9)?)),
            Some(&name) => (name.into(), None),
            None => (format!("BUILTIN_{number}"), None),
        };
        let input = |stored: i32| (stored != -1).then(|| index(stored, tensors, "tensor")).transpose();
        Ok(Operator {
            inputs: table.numbers(1)?.into_iter().map(input).collect::<Result<_>>()?,
            outputs: tensor_indices(table, 2, tensors)?,
            intermediates: tensor_indices(table, 8, tensors)?,
            options: if custom_options.is_some() { Vec::new() } else { options(table, &name)? },
            name,
            custom_options,
        })
    }
}

fn quantization(table: Table<'_>, sizes: &[i32]) -> Result<Option<Quantization>> {
    let (scales, mut zero_points) = (table.numbers::<f32>(2)?, table.numbers::<i64>(3)?);
    if zero_points.len() <= 1 {
        zero_points.resize(scales.len(), zero_points.first().copied().unwrap_or(0));
    }
    if scales.is_empty() || scales == [0.0] {
        return Ok(None);
    }
    let count = scales.len();
    require!(zero_points.len() == count, "it has {count} scales and {} zero points", zero_points.len());
    require!(zero_points.iter().all(|&zero| i32::try_from(zero).is_ok()), "a zero point has over 32 bits");
    // Old files give a bias the axis of its filter.
    let axis = if count == 1 || sizes.len() == 1 { 0 } else { table.number::<u32>(6)? as usize };
    let fits = count == 1 || sizes.get(axis).is_some_and(|&size| size as usize == count);
    require!(fits, "its {count} scales do not go along axis {axis} of the shape {sizes:?}");
    Ok(Some(Quantization { scales, zero_points, axis }))
}

/// Weights with a scale for each block of a row become floats.
fn apply_block_scales(tensors: &mut [Declaration], at: usize, table: Table<'_>) -> Result<()> {
    let Some(quantization) = table.table(4)? else { return Ok(()) };
    let details = match (quantization.number::<u8>(4)?, quantization.table(5)?) {
        (0, _) | (_, None) => return Ok(()),
        (BLOCKWISE_QUANTIZATION, Some(details)) if details.numbers::<i32>(3)?.is_empty() => details,
        _ => bail!(Unimplemented, "Thalweg lacks its kind of quantization"),
    };
    let scales = &tensors[index(details.number::<i32>(0)?, tensors.len(), "tensor")?];
    let (Some(levels), Some(scales), ..=0) = (&tensors[at].constant, &scales.constant, details.number::<i32>(1)?)
    else {
        bail!(Unimplemented, "Thalweg has scales by the block only for constants without zero points");
    };
    let constant = Some(scaled_by_block(levels, scales, details.number::<u32>(2)? as usize)?);
    tensors[at] = Declaration { dtype: DType::F32, constant, quantization: None, ..tensors[at].clone() };
    Ok(())
}

fn options(operator: Table<'_>, name: &str) -> Result<Vec<AttrEntry>> {
    let Some((number, fields)) = options_of(name) else { return Ok(Vec::new()) };
    let tag = if number < SECOND_UNION { 3 } else { 11 };
    let is_stored = u16::from(operator.number::<u8>(tag)?) == number % SECOND_UNION;
    let table = operator.table(tag + 1)?.filter(|_| is_stored).unwrap_or(operator.emptied());
    let ints = |i: Vec<i64>| Value::List(ListValue { i, ..ListValue::default() }.into());
    let option = |(field, &(key, kind)): (usize, &(&str, Kind))| {
        let value = match kind {
            Kind::Bool(default) => Value::B(table.optional::<u8>(field)?.map_or(default, |byte| byte != 0)),
            Kind::Byte => Value::I(table.number::<u8>(field)?.into()),
            Kind::Int(default) => Value::I(table.optional(field)?.unwrap_or(default).into()),
            Kind::Long => Value::I(table.number(field)?),
            Kind::Float => Value::F(table.number(field)?),
            Kind::Type(default) => {
                Value::Type(type_numbered(table.optional(field)?.unwrap_or(default))?.0.code().into())
            }
            Kind::Text => Value::S(table.string(field)?.into()),
            Kind::Ints => ints(table.numbers::<i32>(field)?.into_iter().map(i64::from).collect()),
            Kind::Longs => ints(table.numbers(field)?),
            Kind::Floats => Value::List(ListValue { f: table.numbers(field)?, ..ListValue::default() }.into()),
        };
        let value = AttrValue { value: Some(value), ..AttrValue::default() }.into();
        Ok(AttrEntry { key: key.into(), value, ..AttrEntry::default() })
    };
    fields.iter().enumerate().filter(|(_, (key, _))| !key.is_empty()).map(option).collect()
}

fn signature(table: Table<'_>, subgraphs: &[Subgraph]) -> Result<Signature> {
    let subgraph = index(table.number::<u32>(4)?, subgraphs.len(), "subgraph")?;
    let tensor = |table: Table<'_>| index(table.number::<u32>(1)?, subgraphs[subgraph].tensors.len(), "tensor");
    let entries = |field, what| each(table.tables(field)?, what, |table| Ok((table.string(0)?, tensor(table)?)));
    Ok(Signature { key: table.string(2)?, subgraph, inputs: entries(0, "input")?, outputs: entries(1, "output")? })
}
