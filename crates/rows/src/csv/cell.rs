//! One cell as a tensor: text, a number as a spreadsheet shows it, or a JSON list.

use serde_json::Value;
use thalweg_tensor::{DType, Result, Tensor, Text, error};

use crate::schema::quoted;
use crate::{Field, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark that a number proves its file to use. `1,234` proves nothing, as its comma may part thousands.
    pub(super) fn shown_by(cell: &str) -> Option<DecimalMark> {
        let (whole, fraction) = cell.trim().trim_start_matches(['-', '+']).split_once([',', '.'])?;
        format!("{whole}.{fraction}").parse::<f64>().ok()?;
        let may_be_thousands = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        (!may_be_thousands).then_some(if cell.contains(',') { DecimalMark::Comma } else { DecimalMark::Point })
    }
}

/// Whether a cell holds data for a numeric input, and so is no column's name.
pub(super) fn is_value(cell: &str) -> bool {
    cell.starts_with(|first: char| first.is_ascii_digit() || "+-.[".contains(first))
        || scalar(cell, DType::F64).is_some()
        || scalar(cell, DType::Bool).is_some()
}

pub(super) fn parse(cell: &[u8], field: &Field, mark: DecimalMark) -> Result<Tensor> {
    let text = str::from_utf8(cell).map_err(|_| error!("it is not UTF-8").note("try", "save the file as CSV UTF-8"))?;
    let list =
        || serde_json::from_str(text).ok().filter(Value::is_array).map(|list| json::to_tensor(&list, field.dtype));
    if field.dtype == DType::String {
        let may_be_list = field.shape.0.iter().flatten().any(|&size| size != Some(1));
        let as_list = may_be_list.then(list).flatten();
        return as_list.unwrap_or_else(|| Ok(Tensor::scalar(Text::copy_of(cell))));
    }
    let text = text.trim();
    let number = match mark {
        DecimalMark::Point => scalar(text, field.dtype),
        DecimalMark::Comma => scalar(&text.replace(',', "."), field.dtype).filter(|_| !text.contains('.')),
    };
    number.map(Ok).or_else(list).unwrap_or_else(|| {
        let error = error!("{} is not of type {}", quoted(text), field.dtype);
        Err(match mark {
            DecimalMark::Comma if text.contains('.') => error.note("try", "a decimal comma, as in the rows above"),
            DecimalMark::Point if text.contains(',') => error.note("try", "a decimal point, and no other separators"),
            _ => error,
        })
    })
}

fn scalar(text: &str, dtype: DType) -> Option<Tensor> {
    let value = match dtype {
        DType::Bool if text.eq_ignore_ascii_case("true") => Value::Bool(true),
        DType::Bool if text.eq_ignore_ascii_case("false") => Value::Bool(false),
        _ if dtype.real().is_float() => {
            let number: f64 = text.parse().ok()?;
            if number.is_finite() { number.into() } else { text.into() }
        }
        // A spreadsheet shows a long integer as 1.23457E+11, which has lost its digits, so no exponent is read.
        _ => {
            let (whole, _) =
                text.split_once('.').filter(|(_, rest)| rest.bytes().all(|c| c == b'0')).unwrap_or((text, ""));
            serde_json::Number::from_i128(whole.parse().ok()?)?.into()
        }
    };
    json::to_tensor(&value, dtype).ok()
}
