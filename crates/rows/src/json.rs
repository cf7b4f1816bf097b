//! Tensors from nested JSON lists.
//!
//! What JSON lacks is spelled `"NaN"`, `"Infinity"` and `"-Infinity"`; `{"re":1,"im":2}` for a complex number; and
//! `{"b64":"/w=="}` for a string that is not UTF-8. Integers are exact at any size.

use base64::prelude::*;
use half::{bf16, f16};
use serde_json::{Map, Value, json};
use thalweg_tensor::{DType, Result, Tensor, Text, error};

pub use crate::json_rows::read_whole;

pub(crate) const ELEMENT_KEYS: [&str; 3] = ["b64", "re", "im"];

/// Whether an object spells one element, and does not name inputs.
pub fn is_element(object: &Map<String, Value>) -> bool {
    !object.is_empty() && object.keys().all(|key| ELEMENT_KEYS.contains(&&**key))
}

/// The tensor of this dtype that nested lists spell.
pub fn to_tensor(value: &Value, dtype: DType) -> Result<Tensor> {
    let (mut shape, mut level) = (Vec::new(), vec![value]);
    while let Some(Value::Array(first)) = level.first() {
        let rows = level.iter().map(|row| row.as_array().filter(|row| row.len() == first.len()));
        let uneven = || error!("the lists at depth {} are not all of length {}", shape.len() + 1, first.len());
        level = rows.collect::<Option<Vec<_>>>().ok_or_else(uneven)?.into_iter().flatten().collect();
        shape.push(first.len());
    }
    let unfit = |leaf: &Value| error!("{:.60} is not of type {dtype}", leaf.to_string());
    if dtype == DType::String {
        let strings = level.iter().map(|leaf| string_of(leaf).ok_or_else(|| unfit(leaf)));
        return Tensor::new(&shape, strings.map(|string| string.map(Text::from)).collect::<Result<_>>()?);
    }
    let mut bytes = Vec::new();
    level.iter().try_for_each(|leaf| push_element(&mut bytes, leaf, dtype).ok_or_else(|| unfit(leaf)))?;
    Tensor::from_bytes(dtype, &shape, &bytes)
}

fn string_of(leaf: &Value) -> Option<Vec<u8>> {
    leaf.as_str().map(Vec::from).or_else(|| BASE64_STANDARD.decode(leaf.get("b64")?.as_str()?).ok())
}

fn push_element(bytes: &mut Vec<u8>, leaf: &Value, dtype: DType) -> Option<()> {
    match dtype {
        DType::Bool => {
            bytes.push(leaf.as_bool().map(u8::from).or_else(|| Some(leaf.as_u64().filter(|&n| n <= 1)? as u8))?)
        }
        _ if dtype.is_float() => push_float(bytes, float_of(leaf)?, dtype),
        _ if dtype.is_complex() => {
            let parts = if leaf.is_object() { [leaf.get("re")?, leaf.get("im")?] } else { [leaf, &json!(0)] };
            for part in parts {
                push_float(bytes, float_of(part)?, dtype.real());
            }
        }
        _ if dtype.is_integer() => {
            // Beyond 2^53 a float no longer says which integer was typed.
            let whole = || leaf.as_f64().filter(|x| x.fract() == 0.0 && x.abs() < 2f64.powi(53)).map(|x| x as i128);
            let stored = leaf.as_number()?.as_i128().or_else(whole)?;
            let narrow = &stored.to_le_bytes()[..dtype.width()];
            (integer_at(narrow, dtype) == stored).then(|| bytes.extend(narrow))?;
        }
        _ => return None,
    }
    Some(())
}

fn float_of(leaf: &Value) -> Option<f64> {
    leaf.as_f64().or_else(|| leaf.as_str()?.parse().ok().filter(|value: &f64| !value.is_finite()))
}

/// Rounds to a floating-point dtype.
pub fn push_float(bytes: &mut Vec<u8>, value: f64, dtype: DType) {
    match dtype {
        DType::F16 => bytes.extend(f16::from_f64(value).to_le_bytes()),
        DType::BF16 => bytes.extend(bf16::from_f64(value).to_le_bytes()),
        DType::F32 => bytes.extend((value as f32).to_le_bytes()),
        _ => bytes.extend(value.to_le_bytes()),
    }
}

/// The integer whose little-endian bytes these are.
pub fn integer_at(bytes: &[u8], dtype: DType) -> i128 {
    let is_negative = !dtype.is_unsigned() && bytes.last().is_some_and(|&top| top >= 0x80);
    bytes.iter().rev().fold(-i128::from(is_negative), |high, &byte| high << 8 | i128::from(byte))
}
