//! Attributes as people read and type them.

use std::collections::BTreeMap;

use thalweg_formats::proto::NodeDef;
use thalweg_formats::proto::attr_value::Value;
use thalweg_formats::{PartialShape, dtype_of, tensor_of};
use thalweg_graph::op_definition;

const SHOWN_ELEMENTS: usize = 8;
/// A larger constant is not decoded, as one stored element can stand for any number of them.
const MAX_DECODED_ELEMENTS: usize = 1024;

/// A node's attributes by name, with the default of each that it leaves out.
pub fn attrs_of(node: &NodeDef) -> BTreeMap<&str, String> {
    let definitions = op_definition(&node.op).into_iter().flat_map(|op| &op.attr);
    let defaults = definitions.map(|attr| (&attr.name, &attr.default_value.value));
    let all = defaults.chain(node.attr.iter().map(|attr| (&attr.key, &attr.value.value)));
    all.filter_map(|(name, value)| Some((name.as_str(), text(value.as_ref()?)))).collect()
}

fn text(value: &Value) -> String {
    let dtype = |dtype| dtype_of(dtype).map_or("invalid", |dtype| dtype.name());
    let tensor = |proto: &thalweg_formats::proto::TensorProto| {
        let shape = PartialShape::from(&*proto.tensor_shape);
        let count = shape.complete().and_then(|sizes| sizes.into_iter().try_fold(1, usize::checked_mul));
        let elements = count.filter(|&count| count <= MAX_DECODED_ELEMENTS).and_then(|_| tensor_of(proto).ok());
        let elements = elements.map(|tensor| format!(" {}", tensor.summary(SHOWN_ELEMENTS)));
        format!("{}{shape}{}", dtype(proto.dtype), elements.unwrap_or_default())
    };
    match value {
        Value::S(bytes) => String::from_utf8_lossy(bytes).into(),
        Value::I(number) => number.to_string(),
        Value::F(number) => format!("{number:?}"),
        Value::B(truth) => truth.to_string(),
        Value::Type(code) => dtype(*code).into(),
        Value::Shape(shape) => PartialShape::from(&**shape).to_string(),
        Value::Tensor(proto) => tensor(proto),
        Value::Placeholder(name) => format!("${name}"),
        Value::Func(function) => function.name.clone(),
        Value::List(list) => {
            let mut items: Vec<String> = list.s.iter().map(|bytes| String::from_utf8_lossy(bytes).into()).collect();
            items.extend(list.i.iter().map(i64::to_string));
            items.extend(list.f.iter().map(|number| format!("{number:?}")));
            items.extend(list.b.iter().map(bool::to_string));
            items.extend(list.r#type.iter().map(|&code| dtype(code).into()));
            items.extend(list.shape.iter().map(|shape| PartialShape::from(shape).to_string()));
            items.extend(list.tensor.iter().map(tensor));
            items.extend(list.func.iter().map(|function| function.name.clone()));
            format!("[{}]", items.join(", "))
        }
    }
}
