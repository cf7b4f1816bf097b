//! One table for every pair of dtypes: keys and values are kept as their bytes.

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use thalweg_tensor::{Shape, element_count};

use crate::prelude::*;

/// A string, or numbers as one run of bytes. Short ones lie in the table itself, which spares a lookup two cache misses.
type Packed = SmallVec<[u8; 16]>;

#[derive(Clone, Debug, PartialEq)]
enum Row {
    Numbers(Packed),
    Strings(Box<[Text]>),
}

impl Row {
    fn numbers(&self) -> &[u8] {
        if let Row::Numbers(bytes) = self { bytes } else { &[] }
    }

    fn strings(&self) -> &[Text] {
        if let Row::Strings(strings) = self { strings } else { &[] }
    }
}

#[derive(Debug)]
pub(super) struct Column {
    pub(super) dtype: DType,
    /// That of one key or value.
    pub(super) shape: Shape,
}

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    /// Filled once.
    Fixed,
    Mutable,
    /// Mutable, but TensorFlow's own marks its free buckets with these two keys, and saves them with the rest.
    Dense {
        reserved: [Tensor; 2],
        least_buckets: usize,
        max_load: f32,
    },
}

#[derive(Debug)]
pub(super) struct Table {
    pub(super) kind: Kind,
    pub(super) keys: Column,
    pub(super) values: Column,
    /// A fixed table is empty only until it is filled.
    entries: RwLock<FxHashMap<Packed, Row>>,
}

impl Column {
    fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    fn rows(&self, tensor: &Tensor) -> Result<Vec<Row>> {
        if self.dtype == DType::String {
            return Ok(tensor
                .values::<Text>()?
                .chunks(self.elements().max(1))
                .map(|row| Row::Strings(row.into()))
                .collect());
        }
        Ok(tensor
            .bytes()
            .chunks(self.elements().max(1) * self.dtype.width())
            .map(|row| Row::Numbers(row.into()))
            .collect())
    }

    fn gather<'a>(&self, outer: &[usize], rows: impl Iterator<Item = &'a Row>) -> Result<Tensor> {
        let shape = [outer, &self.shape].concat();
        if self.dtype == DType::String {
            return Tensor::new(&shape, rows.flat_map(Row::strings).cloned().collect());
        }
        let mut tensor = Tensor::zeros(self.dtype, &shape)?;
        let slots = tensor.bytes_mut().chunks_exact_mut(self.elements().max(1) * self.dtype.width());
        slots.zip(rows).for_each(|(slot, row)| slot.copy_from_slice(row.numbers()));
        Ok(tensor)
    }

    /// The shape in which the tensor holds keys or values.
    fn outer<'a>(&self, tensor: &'a Tensor, what: &str) -> Result<&'a [usize]> {
        require!(tensor.dtype() == self.dtype, "the table's {what} are {}, not {}", self.dtype, tensor.dtype());
        let outer = tensor.shape().strip_suffix(&self.shape[..]);
        outer.ok_or_else(|| error!("the shape of the {what}, {:?}, must end with {:?}", tensor.shape(), self.shape))
    }
}

impl Table {
    pub(super) fn new(kind: Kind, keys: Column, values: Column) -> Result<Table> {
        let is_storable = |column: &Column| column.dtype.is_plain() || column.dtype == DType::String;
        let is_built =
            is_storable(&values) && (keys.dtype.is_integer() || keys.dtype == DType::String && keys.elements() == 1);
        require!(
            is_built,
            Unimplemented,
            "Thalweg lacks tables from {}{:?} to {}",
            keys.dtype,
            keys.shape,
            values.dtype
        );
        require!(element_count(&keys.shape)?.min(element_count(&values.shape)?) > 0, "keys and values cannot be empty");
        Ok(Table { kind, keys, values, entries: RwLock::default() })
    }

    pub(super) fn len(&self) -> usize {
        self.entries.read().len()
    }

    /// `default` is one value, or one for each key.
    pub(super) fn find(&self, keys: &Tensor, default: &Tensor) -> Result<Tensor> {
        let (outer, defaults_outer) = (self.keys.outer(keys, "keys")?, self.values.outer(default, "values")?);
        let fits = defaults_outer.is_empty() || defaults_outer == outer;
        require!(fits, "the default must be one value or one for each key, not of shape {:?}", default.shape());
        let (keys, defaults, entries) = (self.usable_keys(keys)?, self.values.rows(default)?, self.entries.read());
        self.require_filled(entries.len())?;
        let last_default = if self.kind == Kind::Mutable { defaults.len().saturating_sub(1) } else { 0 };
        let found =
            keys.iter().enumerate().map(|(at, &key)| entries.get(key).unwrap_or(&defaults[at.min(last_default)]));
        self.values.gather(outer, found)
    }

    pub(super) fn insert(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        self.require_mutable()?;
        let pairs = self.pairs(keys, values)?;
        self.usable_keys(keys)?;
        self.entries.write().extend(pairs);
        Ok(())
    }

    pub(super) fn remove(&self, keys: &Tensor) -> Result<()> {
        self.require_mutable()?;
        self.keys.outer(keys, "keys")?;
        let (keys, mut entries) = (self.usable_keys(keys)?, self.entries.write());
        keys.into_iter().for_each(|key| drop(entries.remove(key)));
        Ok(())
    }

    /// Replaces the contents of a mutable table, or fills a fixed one.
    pub(super) fn import(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let mut new = FxHashMap::default();
        if let Kind::Dense { reserved, .. } = &self.kind {
            // Its buckets are saved as matrices, even where keys and values are scalars.
            let as_rows = |tensor: &Tensor, column: &Column| {
                tensor.reshaped(&[&[tensor.len() / column.elements()], &column.shape[..]].concat())
            };
            new.extend(self.pairs(&as_rows(keys, &self.keys)?, &as_rows(values, &self.values)?)?);
            for key in reserved {
                new.remove(self.key_bytes(key)?[0]);
            }
        } else {
            for (key, value) in self.pairs(keys, values)? {
                let agrees = new.insert(key, value.clone()).is_none_or(|old| old == value);
                require!(
                    agrees || self.kind != Kind::Fixed,
                    FailedPrecondition,
                    "one key is given two different values"
                );
            }
        }
        let mut entries = self.entries.write();
        if self.kind == Kind::Fixed {
            require!(!new.is_empty(), "a table cannot be initialised with no keys");
            if !entries.is_empty() {
                require!(entries.len() == new.len(), FailedPrecondition, "the table is already filled with other data");
                return Ok(());
            }
        }
        *entries = new;
        Ok(())
    }

    /// All keys and values, in no particular order. A dense table gives its buckets.
    pub(super) fn export(&self) -> Result<[Tensor; 2]> {
        let entries = self.entries.read();
        self.require_filled(entries.len())?;
        let as_row = |key: &[u8]| match self.keys.dtype {
            DType::String => Row::Strings([Text::copy_of(key)].into()),
            _ => Row::Numbers(key.into()),
        };
        let Kind::Dense { reserved: [empty, _], least_buckets, max_load } = &self.kind else {
            let (keys, outer): (Vec<_>, _) = (entries.keys().map(|key| as_row(key)).collect(), [entries.len()]);
            return Ok([self.keys.gather(&outer, keys.iter())?, self.values.gather(&outer, entries.values())?]);
        };
        let count = ((entries.len() as f64 / f64::from(*max_load)).ceil() as usize).max(entries.len() + 1);
        let (count, mut buckets) =
            (count.checked_next_power_of_two().unwrap_or(usize::MAX).max(*least_buckets), Vec::new());
        allowance::reserve(&mut buckets, count)?;
        buckets.resize(count, None);
        for (key, value) in entries.iter() {
            let probes = (0..).scan(self.home(key), |at, step| Some(*at).inspect(|_| *at = at.wrapping_add(step + 1)));
            let free = probes.map(|at| at as usize % count).find(|&at| buckets[at].is_none());
            buckets[free.unwrap_or_default()] = Some((as_row(key), value));
        }
        let zeros = self.values.rows(&Tensor::zeros(self.values.dtype, &self.values.shape)?)?;
        let (empty, buckets) = (self.keys.rows(empty)?, buckets.iter().map(Option::as_ref));
        let keys = self.keys.gather(&[count], buckets.clone().map(|held| held.map_or(&empty[0], |held| &held.0)))?;
        let values = self.values.gather(&[count], buckets.map(|held| held.map_or(&zeros[0], |held| held.1)))?;
        Ok([keys.reshaped(&[count, self.keys.elements()])?, values.reshaped(&[count, self.values.elements()])?])
    }

    /// The bucket where TensorFlow starts to look for a key, so that it finds what we saved. An integer is its own hash.
    fn home(&self, key: &[u8]) -> u64 {
        let mix = |a: u64, b: u64| a ^ b.wrapping_add(0x9e37_79b9_7f4a_7800).wrapping_add(a << 10).wrapping_add(a >> 4);
        let numbers = Tensor::from_bytes(self.keys.dtype, &self.keys.shape, key).and_then(|key| key.ints());
        match numbers.as_deref() {
            Ok(&[only]) => only as u64,
            Ok(several) => several.iter().fold(0, |hash, &number| mix(hash, number as u64)),
            Err(_) => crate::string::murmur(key),
        }
    }

    fn pairs(&self, keys: &Tensor, values: &Tensor) -> Result<Vec<(Packed, Row)>> {
        let (of_keys, of_values) = (self.keys.outer(keys, "keys")?, self.values.outer(values, "values")?);
        require!(of_keys == of_values, "the keys come in the shape {of_keys:?}, and the values in {of_values:?}");
        Ok(self.key_bytes(keys)?.into_iter().map(Packed::from).zip(self.values.rows(values)?).collect())
    }

    fn key_bytes<'a>(&self, keys: &'a Tensor) -> Result<Vec<&'a [u8]>> {
        Ok(match self.keys.dtype {
            DType::String => keys.values::<Text>()?.iter().map(|key| &key[..]).collect(),
            dtype => keys.bytes().chunks(self.keys.elements() * dtype.width()).collect(),
        })
    }

    fn usable_keys<'a>(&self, keys: &'a Tensor) -> Result<Vec<&'a [u8]>> {
        let keys = self.key_bytes(keys)?;
        if let Kind::Dense { reserved, .. } = &self.kind {
            for (key, name) in reserved.iter().zip(["empty_key", "deleted_key"]) {
                require!(!keys.contains(&self.key_bytes(key)?[0]), "the table's {name} cannot be used as a key");
            }
        }
        Ok(keys)
    }

    fn require_filled(&self, len: usize) -> Result<()> {
        require!(self.kind != Kind::Fixed || len > 0, FailedPrecondition, "the table has not been initialised");
        Ok(())
    }

    fn require_mutable(&self) -> Result<()> {
        require!(self.kind != Kind::Fixed, Unimplemented, "this table is filled once, and cannot be changed");
        Ok(())
    }
}
