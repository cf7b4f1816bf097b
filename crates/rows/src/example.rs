//! Between `tf.Example`s and tensors.

use buffa::Message;
use thalweg_formats::proto::feature::Kind;
use thalweg_formats::proto::features::Entry;
use thalweg_formats::proto::{BytesList, Example, Feature, Features, FloatList, Int64List};
use thalweg_tensor::{DType, Result, Tensor, Text, bail};

use crate::{Field, json};

pub(crate) fn encode(fields: &[Field], values: &[Option<Tensor>]) -> Result<Text> {
    let mut features = Features::default();
    for (field, value) in fields.iter().zip(values) {
        let Some(value) = value else { continue };
        let kind = match field.dtype {
            DType::String => {
                BytesList { value: value.values()?.iter().map(Text::to_bytes).collect(), ..Default::default() }.into()
            }
            DType::F32 => FloatList { value: value.values()?.to_vec(), ..Default::default() }.into(),
            _ => Int64List { value: value.values()?.to_vec(), ..Default::default() }.into(),
        };
        let value = Feature { kind: Some(kind), ..Feature::default() }.into();
        features.feature.push(Entry { key: field.key.clone().into(), value, ..Entry::default() });
    }
    Ok(Example { features: features.into(), ..Example::default() }.encode_to_vec().into())
}

/// A feature's list as a vector of the field's dtype, or as a scalar where the model does not say which it wants.
pub(crate) fn value_of(example: &Example, field: &Field) -> Result<Option<Tensor>> {
    let entry = example.features.feature.iter().rfind(|entry| entry.key == field.key);
    let vector = match entry.and_then(|entry| entry.value.kind.as_ref()) {
        None => return Ok(None),
        Some(Kind::BytesList(list)) if field.dtype == DType::String => {
            Tensor::vector(list.value.iter().cloned().map(Text::from).collect())
        }
        Some(Kind::BytesList(_)) => bail!("it holds strings, not {}", field.dtype),
        Some(Kind::FloatList(list)) if field.dtype.is_float() => {
            let mut bytes = Vec::new();
            list.value.iter().for_each(|&value| json::push_float(&mut bytes, value.into(), field.dtype));
            Tensor::from_bytes(field.dtype, &[list.value.len()], &bytes)?
        }
        Some(Kind::FloatList(_)) => bail!("it holds floats, not {}", field.dtype),
        Some(Kind::Int64List(list)) => json::to_tensor(&list.value[..].into(), field.dtype)?,
    };
    Ok(Some(if field.shape.0.is_none() && vector.len() == 1 { vector.reshaped(&[])? } else { vector }))
}
