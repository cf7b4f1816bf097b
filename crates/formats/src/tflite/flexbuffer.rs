//! The FlexBuffers that hold the options of custom operators: one map or vector, of numbers, strings and their lists.

use bytes::Bytes;
use thalweg_tensor::{Result, error};

use crate::proto::attr_value::{ListValue, Value};

const MAP: u8 = 9;
const VECTOR: u8 = 10;
/// More than any operator has, and few enough that entries which share their bytes stay cheap.
const MAX_ENTRIES: usize = 256;

/// The entries of a map. Those of other kinds than an attribute's are left out.
pub fn map(bytes: &Bytes) -> Result<Vec<(String, Value)>> {
    let read = || {
        let root = Item::root(bytes).filter(|root| root.kind() == MAP)?;
        let (start, width) = (root.target()?, root.child_width());
        let at = |fields_back: usize| Some(Item { at: start.checked_sub(fields_back * width)?, width, ..root });
        let (keys, key_width) = (at(3)?.target()?, at(2)?.unsigned().filter(|&width| width <= 8)? as usize);
        let mut entries = Vec::new();
        for (index, item) in root.items().filter(|items| items.len() <= MAX_ENTRIES)?.into_iter().enumerate() {
            let key = Item { at: keys + index * key_width, width: key_width, ..root }.target()?;
            let key = String::from_utf8_lossy(bytes[key..].split(|&byte| byte == 0).next()?);
            entries.extend(item.value().map(|value| (key.into_owned(), value)));
        }
        Some(entries)
    };
    if bytes.is_empty() { Some(Vec::new()) } else { read() }.ok_or_else(damaged)
}

/// The strings of a vector.
pub fn strings(bytes: &Bytes) -> Result<Vec<Bytes>> {
    Item::root(bytes)
        .and_then(Item::items)
        .and_then(|items| items.into_iter().map(Item::string).collect())
        .ok_or_else(damaged)
}

fn damaged() -> thalweg_tensor::Error {
    error!(DataLoss, "its custom options are damaged")
}

/// A number, or the offset back to anything else.
#[derive(Clone, Copy)]
struct Item<'a> {
    bytes: &'a Bytes,
    at: usize,
    width: usize,
    /// Its kind, and in the two lowest bits the logarithm of the width of what it points at.
    tag: u8,
}

impl<'a> Item<'a> {
    fn root(bytes: &'a Bytes) -> Option<Item<'a>> {
        let (rest, &[tag, width]) = bytes.split_last_chunk()?;
        Some(Item { bytes, at: rest.len().checked_sub(width.into())?, width: width.into(), tag })
    }

    fn kind(self) -> u8 {
        self.tag >> 2
    }

    fn child_width(self) -> usize {
        1 << (self.tag & 3)
    }

    fn unsigned(self) -> Option<u64> {
        let bytes = self.bytes.get(self.at..)?.get(..self.width).filter(|bytes| (1..=8).contains(&bytes.len()))?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn target(self) -> Option<usize> {
        self.at.checked_sub(self.unsigned()?.try_into().ok()?)
    }

    /// Where a string or a vector starts, and the length that precedes it.
    fn extent(self) -> Option<(usize, usize)> {
        let (start, width) = (self.target()?, self.child_width());
        let len = Item { at: start.checked_sub(width)?, width, ..self }.unsigned()?;
        (len <= (self.bytes.len() - start) as u64).then_some((start, len as usize))
    }

    fn string(self) -> Option<Bytes> {
        self.extent().map(|(start, len)| self.bytes.slice(start..start + len))
    }

    fn items(self) -> Option<Vec<Item<'a>>> {
        let ((start, len), width) = (self.extent()?, self.child_width());
        let item = |index: usize| {
            let tag = match self.kind() {
                MAP | VECTOR => *self.bytes.get(start + len * width + index)?,
                typed @ (11..=15 | 36) => (typed - VECTOR) << 2,
                _ => return None,
            };
            Some(Item { at: start + index * width, width, tag, ..self })
        };
        (0..len).map(item).collect()
    }

    fn scalar(self) -> Option<Value> {
        let (bits, unused) = (self.unsigned()?, 64 - 8 * self.width);
        Some(match (self.kind(), self.width) {
            (1, _) => Value::I((bits << unused) as i64 >> unused),
            (2, _) => Value::I(bits as i64),
            (3, 4) => Value::F(f32::from_bits(bits as u32)),
            (3, 8) => Value::F(f64::from_bits(bits) as f32),
            (5 | 25, _) => Value::S(self.string()?),
            (26, _) => Value::B(bits != 0),
            _ => return None,
        })
    }

    fn value(self) -> Option<Value> {
        self.scalar().or_else(|| {
            let mut list = ListValue::default();
            for item in self.items()? {
                match item.scalar()? {
                    Value::I(number) => list.i.push(number),
                    Value::F(number) => list.f.push(number),
                    Value::B(truth) => list.b.push(truth),
                    Value::S(text) => list.s.push(text),
                    _ => return None,
                }
            }
            Some(Value::List(list.into()))
        })
    }
}
