//! From a model to a file's bytes. A table comes before what it points at, so one pass writes them all.

use std::collections::HashMap;

use bytes::Bytes;
use thalweg_tensor::{DType, Result, bail, error, require};

use super::schema::{BUILTINS, Kind, SECOND_UNION, TYPES, VERSION, options_of};
use super::{Declaration, IDENTIFIER, Model, Operator, Signature, Subgraph};
use crate::dtype_of;
use crate::proto::attr_value::Value;

/// Kernels read constants where they lie, in whole vectors.
const CONTENT_ALIGNMENT: usize = 16;
/// The older field for an operator's number holds this for any that is larger.
const MAX_OLD_NUMBER: usize = 127;

/// The value of a field.
enum Item {
    /// Of four bytes or fewer.
    Number(u32),
    Long(u64),
    Vector {
        len: usize,
        alignment: usize,
        bytes: Bytes,
    },
    Table(Fields),
    Tables(Vec<Fields>),
}

/// By their numbers in the schema.
type Fields = Vec<(usize, Item)>;

fn number(number: impl TryInto<u32>) -> Item {
    Item::Number(number.try_into().unwrap_or(u32::MAX))
}

fn vector<T: bytemuck::Pod>(numbers: impl IntoIterator<Item = T>) -> Item {
    let numbers = Vec::from_iter(numbers);
    Item::Vector {
        len: numbers.len(),
        alignment: size_of::<T>(),
        bytes: Bytes::copy_from_slice(bytemuck::cast_slice(&numbers)),
    }
}

fn indices(indices: &[usize]) -> Item {
    vector(indices.iter().map(|&index| index as i32))
}

fn string(text: impl AsRef<[u8]>) -> Item {
    Item::Vector { len: text.as_ref().len(), alignment: 1, bytes: [text.as_ref(), &[0]].concat().into() }
}

/// Every shape must be known, every constant plain, and every operator builtin.
pub fn write(model: &Model) -> Result<Vec<u8>> {
    let mut shared = Shared { contents: vec![Vec::new()], ..Shared::default() };
    let subgraphs = model.subgraphs.iter().map(|subgraph| shared.subgraph(subgraph)).collect::<Result<_>>()?;
    // Only `BROADCAST_TO` has no first version, and LiteRT has one kernel for all that follow.
    let code = |code: usize| {
        vec![
            (0, number(code.min(MAX_OLD_NUMBER))),
            (2, number(1 + u32::from(BUILTINS[code] == "BROADCAST_TO"))),
            (3, number(code)),
        ]
    };
    let root = vec![
        (0, number(VERSION)),
        (1, Item::Tables(shared.codes.into_iter().map(code).collect())),
        (2, Item::Tables(subgraphs)),
        (3, string("Thalweg")),
        (7, Item::Tables(model.signatures.iter().map(signature).collect())),
        (4, Item::Tables(shared.contents)),
    ];
    let mut file = File([&[0; 4], IDENTIFIER].concat());
    file.point(0, Item::Table(root));
    require!(
        i32::try_from(file.0.len()).is_ok(),
        Unimplemented,
        "it would take {} bytes, and Thalweg writes no TFLite file of over 2 GB",
        file.0.len()
    );
    Ok(file.0)
}

fn signature(Signature { key, subgraph, inputs, outputs }: &Signature) -> Fields {
    let side = |entries: &[(String, usize)]| {
        Item::Tables(entries.iter().map(|(key, tensor)| vec![(0, string(key)), (1, number(*tensor))]).collect())
    };
    vec![(0, side(inputs)), (1, side(outputs)), (2, string(key)), (4, number(*subgraph))]
}

fn type_number(dtype: DType) -> Result<Item> {
    let found = TYPES.iter().position(|&own| own == (dtype, None));
    found.map(number).ok_or_else(|| error!(Unimplemented, "TFLite has no type {dtype}"))
}

/// The lists that every subgraph refers to.
#[derive(Default)]
struct Shared {
    codes: Vec<usize>,
    /// The first is empty, for the tensors that are no constants.
    contents: Vec<Fields>,
    by_address: HashMap<(*const u8, usize), usize>,
}

impl Shared {
    fn subgraph(&mut self, Subgraph { tensors, inputs, outputs, operators }: &Subgraph) -> Result<Fields> {
        let tensors = tensors.iter().map(|tensor| self.tensor(tensor)).collect::<Result<_>>()?;
        let operators = operators.iter().map(|operator| self.operator(operator)).collect::<Result<_>>()?;
        Ok(vec![(0, Item::Tables(tensors)), (1, indices(inputs)), (2, indices(outputs)), (3, Item::Tables(operators))])
    }

    fn tensor(
        &mut self,
        Declaration { name, dtype, shape, constant, quantization, .. }: &Declaration,
    ) -> Result<Fields> {
        let sizes = shape.complete().filter(|sizes| sizes.iter().all(|&size| i32::try_from(size).is_ok()));
        let sizes = sizes.ok_or_else(|| error!(Unimplemented, "TFLite cannot hold a tensor of shape {shape}"))?;
        let content =
            constant.as_ref().map(|constant| constant.tensor_content.clone()).filter(|bytes| !bytes.is_empty());
        let content = content.map_or(0, |bytes| {
            *self.by_address.entry((bytes.as_ptr(), bytes.len())).or_insert_with(|| {
                self.contents.push(vec![(0, Item::Vector { len: bytes.len(), alignment: CONTENT_ALIGNMENT, bytes })]);
                self.contents.len() - 1
            })
        });
        let mut fields = vec![
            (0, indices(&sizes)),
            (1, type_number(*dtype)?),
            (2, number(content)),
            (3, string(name)),
            (8, number(true)),
        ];
        fields.extend(quantization.as_ref().map(|it| {
            (
                4,
                Item::Table(vec![
                    (2, vector(it.scales.clone())),
                    (3, vector(it.zero_points.clone())),
                    (6, number(it.axis)),
                ]),
            )
        }));
        Ok(fields)
    }

    fn operator(&mut self, Operator { name, inputs, outputs, options, .. }: &Operator) -> Result<Fields> {
        let code =
            BUILTINS.iter().position(|own| own == name).ok_or_else(|| error!(Internal, "{name} is not builtin"))?;
        let position = self
            .codes
            .iter()
            .position(|&own| own == code)
            .unwrap_or_else(|| (self.codes.len(), self.codes.push(code)).0);
        let inputs = vector(inputs.iter().map(|input| input.map_or(-1, |tensor| tensor as i32)));
        let mut fields = vec![(0, number(position)), (1, inputs), (2, indices(outputs))];
        let Some((table, known)) = options_of(name) else { return Ok(fields) };
        let mut stored = Vec::new();
        for option in options {
            let field = known.iter().position(|(key, _)| *key == option.key);
            let field = field.ok_or_else(|| error!(Internal, "{name} has no option {}", option.key))?;
            stored.push((
                field,
                match (known[field].1, &option.value.value) {
                    (Kind::Bool(_), &Some(Value::B(truth))) => number(truth),
                    (Kind::Byte | Kind::Int(_), &Some(Value::I(whole))) => Item::Number(whole as u32),
                    (Kind::Long, &Some(Value::I(whole))) => Item::Long(whole as u64),
                    (Kind::Float, Some(Value::F(real))) => Item::Number(real.to_bits()),
                    (Kind::Type(_), &Some(Value::Type(dtype))) => type_number(dtype_of(dtype)?)?,
                    _ => bail!(Internal, "the option {} of {name} cannot be written", option.key),
                },
            ));
        }
        let tag = if table < SECOND_UNION { 3 } else { 11 };
        fields.extend([(tag, number(table % SECOND_UNION)), (tag + 1, Item::Table(stored))]);
        Ok(fields)
    }
}

struct File(Vec<u8>);

impl File {
    /// Pads until the byte that is `ahead` of the end is aligned, and gives the end.
    fn align(&mut self, alignment: usize, ahead: usize) -> usize {
        self.0.resize((self.0.len() + ahead).next_multiple_of(alignment.max(4)) - ahead, 0);
        self.0.len()
    }

    /// Appends aligned bytes, and gives their place.
    fn push<const N: usize>(&mut self, bytes: [u8; N]) -> usize {
        let place = self.align(N, 0);
        self.0.extend(bytes);
        place
    }

    /// Appends an item, and sets the offset at `from` to it.
    fn point(&mut self, from: usize, item: Item) {
        let mut children = Vec::new();
        let start = match item {
            Item::Vector { len, alignment, bytes } => {
                self.align(alignment, 4);
                (self.push((len as u32).to_le_bytes()), self.0.extend_from_slice(&bytes)).0
            }
            Item::Tables(tables) => {
                let start = self.push((tables.len() as u32).to_le_bytes());
                children.extend(tables.into_iter().map(|fields| (self.push([0; 4]), Item::Table(fields))));
                start
            }
            Item::Table(fields) => self.table(fields, &mut children),
            Item::Number(_) | Item::Long(_) => unreachable!("a number lies within its table"),
        };
        self.0[from..from + 4].copy_from_slice(&((start - from) as u32).to_le_bytes());
        children.into_iter().for_each(|(from, child)| self.point(from, child));
    }

    /// A table follows its layout: the sizes of both, and the place of each field.
    fn table(&mut self, fields: Fields, children: &mut Vec<(usize, Item)>) -> usize {
        let mut layout = vec![0u16; fields.iter().map(|(field, _)| field + 3).max().unwrap_or(2)];
        let (first, bytes) = (self.align(4, 0), size_of_val(&layout[..]));
        self.0.resize(first + bytes, 0);
        let start = self.push((bytes.next_multiple_of(4) as u32).to_le_bytes());
        for (field, item) in fields {
            let place = match item {
                Item::Number(number) => self.push(number.to_le_bytes()),
                Item::Long(number) => self.push(number.to_le_bytes()),
                child => {
                    let place = self.push([0; 4]);
                    children.push((place, child));
                    place
                }
            };
            layout[field + 2] = (place - start) as u16;
        }
        (layout[0], layout[1]) = (bytes as u16, (self.0.len() - start) as u16);
        self.0[first..first + bytes].copy_from_slice(bytemuck::cast_slice(&layout));
        start
    }
}
