//! Attribute values as Rust types.

use std::convert::identity;

use buffa::EnumValue;
use bytes::Bytes;
use thalweg_formats::proto::attr_value::{ListValue, Value};
use thalweg_formats::proto::tensor_shape_proto::Dim;
use thalweg_formats::proto::{AttrEntry, AttrValue, NameAttrList, TensorProto, TensorShapeProto};
use thalweg_formats::{PartialShape, dtype_of, tensor_of};
use thalweg_tensor::{DType, Result, Tensor, Text, bail, error, require};

/// A library function's name, with values for its attributes.
pub type FunctionRef = NameAttrList;

/// A type that an attribute can be read as.
pub trait FromAttr<'a>: Sized {
    fn from_attr(value: &'a Value) -> Result<Self>;
}

/// A value that an attribute can be set to.
pub trait IntoAttr {
    fn into_attr(self) -> Value;
}

pub fn entry(name: &str, value: impl IntoAttr) -> AttrEntry {
    AttrEntry { key: name.into(), value: wrapped(value).into(), ..AttrEntry::default() }
}

pub fn wrapped(value: impl IntoAttr) -> AttrValue {
    AttrValue { value: Some(value.into_attr()), ..AttrValue::default() }
}

/// Replaces any value that the attribute has.
pub fn set(attrs: &mut Vec<AttrEntry>, name: &str, value: impl IntoAttr) {
    attrs.retain(|entry| entry.key != name);
    attrs.push(entry(name, value));
}

/// As in any protobuf map, the last entry for a key counts.
pub fn find<'a>(attrs: &'a [AttrEntry], name: &str) -> Option<&'a Value> {
    attrs.iter().rfind(|entry| entry.key == name)?.value.value.as_ref()
}

macro_rules! from_attr {
    ($($type:ty: $what:literal, $variant:ident or $list:ident, $convert:expr;)*) => {$(
        impl<'a> FromAttr<'a> for $type {
            fn from_attr(value: &'a Value) -> Result<Self> {
                let Value::$variant(value) = value else { bail!("it is not {}", $what) };
                $convert(value)
            }
        }

        impl<'a> FromAttr<'a> for Vec<$type> {
            fn from_attr(value: &'a Value) -> Result<Self> {
                list(value)?.$list.iter().map($convert).collect()
            }
        }
    )*};
}

from_attr! {
    i64: "an integer", I or i, |&value: &i64| Ok(value);
    usize: "an integer", I or i, |&value: &i64| usize::try_from(value).map_err(|_| error!("{value} is negative"));
    f32: "a float", F or f, |&value: &f32| Ok(value);
    bool: "a boolean", B or b, |&value: &bool| Ok(value);
    Bytes: "a string", S or s, |value: &Bytes| Ok(value.clone());
    Text: "a string", S or s, |value: &Bytes| Ok(value.clone().into());
    &'a str: "a string", S or s, |value: &'a Bytes| str::from_utf8(value).map_err(|_| error!("it is not UTF-8"));
    DType: "a type", Type or r#type, |&value| dtype_of(value);
    PartialShape: "a shape", Shape or shape, |value: &'a TensorShapeProto| Ok(value.into());
    Tensor: "a tensor", Tensor or tensor, tensor_of;
    &'a FunctionRef: "a function", Func or func, |value: &'a FunctionRef| Ok(value);
}

impl<'a> FromAttr<'a> for &'a Value {
    fn from_attr(value: &'a Value) -> Result<Self> {
        Ok(value)
    }
}

impl IntoAttr for Value {
    fn into_attr(self) -> Value {
        self
    }
}

macro_rules! into_attr {
    ($($type:ty: $variant:ident or $list:ident, $convert:expr;)*) => {$(
        impl IntoAttr for $type {
            fn into_attr(self) -> Value {
                Value::$variant($convert(self).into())
            }
        }

        impl IntoAttr for Vec<$type> {
            fn into_attr(self) -> Value {
                let $list = self.into_iter().map($convert).collect();
                Value::List(ListValue { $list, ..ListValue::default() }.into())
            }
        }
    )*};
}

into_attr! {
    i64: I or i, identity;
    f32: F or f, identity;
    bool: B or b, identity;
    Bytes: S or s, identity;
    &str: S or s, |text: &str| Bytes::copy_from_slice(text.as_bytes());
    DType: Type or r#type, |dtype: DType| EnumValue::from(dtype.code());
    PartialShape: Shape or shape, |shape| shape_proto(&shape);
    TensorShapeProto: Shape or shape, identity;
    TensorProto: Tensor or tensor, identity;
    FunctionRef: Func or func, identity;
}

pub fn shape_proto(shape: &PartialShape) -> TensorShapeProto {
    let dim = |size: &Option<usize>| Dim { size: size.map_or(-1, |size| size as i64), ..Dim::default() };
    let dim = shape.0.iter().flatten().map(dim).collect();
    TensorShapeProto { dim, unknown_rank: shape.0.is_none(), ..TensorShapeProto::default() }
}

pub fn tensor_proto(tensor: &Tensor) -> Result<TensorProto> {
    let dtype = tensor.dtype();
    require!(dtype.is_plain() || dtype == DType::String, "an attribute cannot hold a {dtype}");
    Ok(TensorProto {
        dtype: dtype.code().into(),
        tensor_shape: shape_proto(&PartialShape::known(tensor.shape())).into(),
        tensor_content: Bytes::copy_from_slice(tensor.bytes()),
        string_val: if dtype == DType::String {
            tensor.values()?.iter().map(Text::to_bytes).collect()
        } else {
            Vec::new()
        },
        ..TensorProto::default()
    })
}

/// The type of a value as an op's definition spells it, and for a list its length. An empty list has no type.
pub fn kind(value: &Value) -> (Option<&'static str>, Option<usize>) {
    let name = match value {
        Value::S(_) => "string",
        Value::I(_) => "int",
        Value::F(_) => "float",
        Value::B(_) => "bool",
        Value::Type(_) => "type",
        Value::Shape(_) => "shape",
        Value::Tensor(_) => "tensor",
        Value::Func(_) => "func",
        Value::Placeholder(_) => "placeholder",
        Value::List(list) => {
            let ListValue { s, i, f, b, r#type, shape, tensor, func, .. } = &**list;
            let lengths = [s.len(), i.len(), f.len(), b.len(), r#type.len(), shape.len(), tensor.len(), func.len()];
            let names = ["string", "int", "float", "bool", "type", "shape", "tensor", "func"];
            let filled = lengths.iter().position(|&length| length > 0);
            return (filled.map(|at| names[at]), Some(filled.map_or(0, |at| lengths[at])));
        }
    };
    (Some(name), None)
}

/// Splits a definition's `list(int)` into `int`, and that it is a list.
pub fn declared_kind(spelling: &str) -> (&str, bool) {
    let element = spelling.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')'));
    (element.unwrap_or(spelling), element.is_some())
}

fn list(value: &Value) -> Result<&ListValue> {
    let Value::List(list) = value else { bail!("it is not a list") };
    Ok(list)
}

/// Replaces the placeholders in a function body's attributes with the caller's values.
pub fn substitute(attrs: &mut [AttrEntry], bindings: &[AttrEntry]) {
    for value in attrs.iter_mut().filter_map(|entry| entry.value.as_option_mut()?.value.as_mut()) {
        match value {
            Value::Placeholder(name) => {
                if let Some(bound) = find(bindings, name) {
                    *value = bound.clone();
                }
            }
            Value::Func(function) => substitute(&mut function.attr, bindings),
            Value::List(list) => list.func.iter_mut().for_each(|function| substitute(&mut function.attr, bindings)),
            _ => {}
        }
    }
}
