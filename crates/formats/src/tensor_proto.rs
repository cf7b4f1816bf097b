//! Types, shapes and constants, from the messages that spell them.

use std::fmt;

use buffa::{EnumValue, Enumeration};
use thalweg_tensor::{
    Bytes, Complex32, Complex64, DType, Element, Result, Shape, Tensor, Text, allowance, bail, bf16, element_count,
    error, f16, require,
};

use crate::proto::{DataType, TensorProto, TensorShapeProto};

/// `DT_FLOAT_REF` is `DT_FLOAT` plus this, and so on.
const REF_OFFSET: i32 = 100;
/// A constant as large as this stays where its file was read or mapped, if it is aligned there.
const MIN_SHARED_BYTES: usize = 64 << 10;

/// The element type. A reference type gives the type that it refers to.
pub fn dtype_of(dtype: EnumValue<DataType>) -> Result<DType> {
    DType::from_code(dtype.to_i32() % REF_OFFSET).ok_or_else(|| match dtype.as_known() {
        Some(DataType::DT_INVALID) => error!("a dtype is missing"),
        Some(known) => error!(Unimplemented, "Thalweg lacks the dtype {}", known.proto_name()),
        None => error!(Unimplemented, "Thalweg lacks the dtype numbered {}", dtype.to_i32()),
    })
}

/// A shape in which sizes, or even the rank, may be left open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartialShape(pub Option<Vec<Option<usize>>>);

impl PartialShape {
    pub fn known(shape: &[usize]) -> PartialShape {
        PartialShape(Some(shape.iter().copied().map(Some).collect()))
    }

    /// The sizes, if none is open.
    pub fn complete(&self) -> Option<Shape> {
        self.0.as_ref()?.iter().copied().collect()
    }

    pub fn admits(&self, shape: &[usize]) -> bool {
        self.0.as_ref().is_none_or(|sizes| {
            sizes.len() == shape.len() && sizes.iter().zip(shape).all(|(size, &given)| size.is_none_or(|s| s == given))
        })
    }

    /// All that either shape knows, unless they contradict each other.
    pub fn merge(&self, other: &PartialShape) -> Result<PartialShape> {
        let (Some(ours), Some(theirs)) = (&self.0, &other.0) else {
            return Ok(PartialShape(self.0.clone().or_else(|| other.0.clone())));
        };
        let agree = ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.or(*b) == b.or(*a));
        require!(agree, "the shapes {self} and {other} are incompatible");
        Ok(PartialShape(Some(ours.iter().zip(theirs).map(|(a, b)| a.or(*b)).collect())))
    }
}

impl From<&TensorShapeProto> for PartialShape {
    fn from(shape: &TensorShapeProto) -> PartialShape {
        PartialShape((!shape.unknown_rank).then(|| shape.dim.iter().map(|dim| dim.size.try_into().ok()).collect()))
    }
}

impl fmt::Display for PartialShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(sizes) = &self.0 else { return f.write_str("[...]") };
        let sizes: Vec<_> = sizes.iter().map(|size| size.map_or("?".into(), |size| size.to_string())).collect();
        write!(f, "[{}]", sizes.join(", "))
    }
}

/// The tensor that a `TensorProto` spells, as raw content or as a typed list.
pub fn tensor_of(proto: &TensorProto) -> Result<Tensor> {
    let dtype = dtype_of(proto.dtype)?;
    let declared = PartialShape::from(&*proto.tensor_shape);
    let shape = &declared.complete().ok_or_else(|| error!("a constant cannot have the open shape {declared}"))?;
    if !proto.tensor_content.is_empty() {
        return match dtype {
            DType::String => Tensor::new(shape, split_strings(proto.tensor_content.clone(), element_count(shape)?)?),
            _ if proto.tensor_content.len() < MIN_SHARED_BYTES => {
                Tensor::from_bytes(dtype, shape, &proto.tensor_content)
            }
            _ => Tensor::from_shared(dtype, shape, proto.tensor_content.clone()),
        };
    }
    let (ints, halves) = (proto.int_val.iter(), proto.half_val.iter());
    let tensor = match dtype.storage() {
        DType::F32 => padded(shape, proto.float_val.iter().copied()),
        DType::F64 => padded(shape, proto.double_val.iter().copied()),
        DType::F16 => padded(shape, halves.map(|&bits| f16::from_bits(bits as u16))),
        DType::BF16 => padded(shape, halves.map(|&bits| bf16::from_bits(bits as u16))),
        DType::I8 => padded(shape, ints.map(|&value| value as i8)),
        DType::I16 => padded(shape, ints.map(|&value| value as i16)),
        DType::I32 => padded(shape, ints.copied()),
        DType::I64 => padded(shape, proto.int64_val.iter().copied()),
        DType::U8 => padded(shape, ints.map(|&value| value as u8)),
        DType::U16 => padded(shape, ints.map(|&value| value as u16)),
        DType::U32 => padded(shape, proto.uint32_val.iter().copied()),
        DType::U64 => padded(shape, proto.uint64_val.iter().copied()),
        DType::Bool => padded(shape, proto.bool_val.iter().copied()),
        DType::C64 => padded(shape, proto.scomplex_val.chunks_exact(2).map(|z| Complex32::new(z[0], z[1]))),
        DType::C128 => padded(shape, proto.dcomplex_val.chunks_exact(2).map(|z| Complex64::new(z[0], z[1]))),
        DType::String => padded(shape, proto.string_val.iter().cloned().map(Text::from)),
        _ => bail!(Unimplemented, "Thalweg lacks constants of type {dtype}"),
    };
    tensor?.retyped(dtype)
}

/// The tensor that a binary `TensorProto` spells.
pub fn decode_tensor(data: Bytes) -> Result<Tensor> {
    tensor_of(&crate::message::decode(data)?)
}

/// A binary `TensorProto` with raw content, byte for byte as TensorFlow writes it.
pub fn encode_tensor(tensor: &Tensor) -> Result<Bytes> {
    let mut content = tensor.bytes().to_vec();
    if !tensor.dtype().is_plain() {
        let strings = tensor.values::<Text>()?;
        strings.iter().for_each(|string| buffa::encoding::encode_varint(string.len() as u64, &mut content));
        strings.iter().for_each(|string| content.extend_from_slice(string));
    }
    let proto = TensorProto {
        dtype: tensor.dtype().code().into(),
        tensor_shape: shape_proto(tensor.shape()).into(),
        tensor_content: content.into(),
        ..Default::default()
    };
    Ok(buffa::Message::encode_to_vec(&proto).into())
}

pub(crate) fn shape_proto(shape: &[usize]) -> TensorShapeProto {
    let dim = |&size: &usize| crate::proto::tensor_shape_proto::Dim { size: size as i64, ..Default::default() };
    TensorShapeProto { dim: shape.iter().map(dim).collect(), ..Default::default() }
}

/// A list that is too short repeats its last value, and an empty one means zeros.
fn padded<T: Element>(shape: &[usize], listed: impl Iterator<Item = T>) -> Result<Tensor> {
    let count = element_count(shape)?;
    let mut values = Vec::new();
    allowance::reserve(&mut values, count)?;
    values.extend(listed.take(count));
    values.resize(count, values.last().cloned().unwrap_or_default());
    Tensor::new(shape, values)
}

/// Reads `count` lengths, and then that many strings.
fn split_strings(mut content: Bytes, count: usize) -> Result<Vec<Text>> {
    let lengths = read_lengths(&mut content, count)?;
    take_strings(content, &lengths)
}

pub(crate) fn read_lengths(content: &mut Bytes, count: usize) -> Result<Vec<u64>> {
    let length = |_| buffa::encoding::decode_varint(content).map_err(|_| error!(DataLoss, "strings are cut short"));
    (0..count).map(length).collect()
}

pub(crate) fn take_strings(mut content: Bytes, lengths: &[u64]) -> Result<Vec<Text>> {
    let take = |&length: &u64| {
        require!(length <= content.len() as u64, DataLoss, "strings are cut short");
        Ok(content.split_to(length as usize).into())
    };
    lengths.iter().map(take).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::parse;

    fn constant(dtype: &str, len: usize, values: &str) -> Result<String> {
        let proto = parse(&format!("dtype: DT_{dtype} tensor_shape {{ dim {{ size: {len} }} }} {values}"))?;
        Ok(tensor_of(&proto)?.summary(9))
    }

    #[test]
    fn reads_every_spelling() {
        assert_eq!(constant("FLOAT", 3, "float_val: [1, 2]").unwrap(), "[1.0, 2.0, 2.0]");
        assert_eq!(constant("INT64", 2, "").unwrap(), "[0, 0]");
        assert_eq!(constant("HALF", 1, "half_val: 15360").unwrap(), "[1.0]");
        assert_eq!(constant("QINT8", 2, "int_val: -3").unwrap(), "[-3, -3]");
        assert_eq!(constant("INT16", 2, r"tensor_content: '\001\000\377\377'").unwrap(), "[1, -1]");
        assert_eq!(constant("STRING", 2, r"tensor_content: '\001\002abc'").unwrap(), r#"["a", "bc"]"#);
    }

    #[test]
    fn refuses_content_of_the_wrong_length() {
        let error = constant("INT16", 2, "tensor_content: 'abc'").unwrap_err();
        assert_eq!(error.message(), "int16[2] takes 4 bytes, not 3");
    }
}
