//! DecodeCSV, in TensorFlow's own dialect: one record in each string, and no stray quotes.

use crate::prelude::*;
use crate::string::parse_numbers;

pub(super) const OPS: &[Op] = &[Op::host("DecodeCSV", decode_csv)];

fn decode_csv(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (records, defaults) = (&call.inputs[0], &call.inputs[1..]);
    let [delimiter] = call.attr::<Text>("field_delim")?[..] else { bail!("the delimiter must be one byte") };
    let (has_quotes, absent) = (call.attr("use_quote_delim")?, call.attr::<Text>("na_value")?);
    let selected: Vec<usize> = call.attr("select_cols")?;
    let is_valid = selected.is_empty() || selected.len() == defaults.len() && selected.is_sorted_by(|a, b| a < b);
    require!(is_valid, "select_cols must rise strictly, and name a column for each default");

    let mut columns = vec![Vec::new(); defaults.len()];
    for (row, record) in records.values::<Text>()?.iter().enumerate() {
        let wanted = selected.last().map_or(usize::MAX, |last| last + 1);
        let mut fields =
            split(record, delimiter, has_quotes, wanted).map_err(|error| error.about(format!("record {row}")))?;
        if !selected.is_empty() {
            fields = selected.iter().filter_map(|&column| fields.get(column).cloned()).collect();
        }
        require!(fields.len() == columns.len(), "record {row} has {} fields, not {}", fields.len(), columns.len());
        let present = fields.into_iter().map(|field| Some(field).filter(|field| !field.is_empty() && *field != absent));
        columns.iter_mut().zip(present).for_each(|(column, field)| column.push(field));
    }
    let convert = |(index, (fields, default)): (usize, (Vec<Option<Text>>, &Tensor))| {
        let column = typed_column(fields, default).and_then(|column| column.reshaped(records.shape()));
        column.map_err(|error| error.about(format!("field {index}")))
    };
    columns.into_iter().zip(defaults).enumerate().map(convert).collect()
}

fn typed_column(fields: Vec<Option<Text>>, default: &Tensor) -> Result<Tensor> {
    require!(default.rank() <= 1 && default.len() <= 1, "its default must be one value or none");
    // A number's text gives it back exactly, so a default can be parsed along with the fields.
    let fallback = match default.dtype() {
        _ if default.is_empty() => None,
        DType::String => Some(default.item::<Text>()?.clone()),
        _ => Some(default.element_text(0)?.into()),
    };
    let fill = |(row, field): (usize, Option<Text>)| {
        field.or_else(|| fallback.clone()).ok_or_else(|| error!("it is required, and record {row} lacks it"))
    };
    let texts = Tensor::vector(fields.into_iter().enumerate().map(fill).collect::<Result<_>>()?);
    if default.dtype() == DType::String { Ok(texts) } else { parse_numbers(&texts, default.dtype()) }
}

/// The first `wanted` fields.
fn split(record: &Text, delimiter: u8, has_quotes: bool, wanted: usize) -> Result<Vec<Text>> {
    let (mut fields, mut rest) = (Vec::new(), &record[..]);
    while !rest.is_empty() && fields.len() < wanted {
        match rest {
            [b'\n' | b'\r', after @ ..] => rest = after,
            [b'"', inside @ ..] if has_quotes => {
                let (field, after) = unquote(inside, delimiter)?;
                fields.push(field);
                rest = after;
            }
            _ => {
                let field = &rest[..memchr::memchr(delimiter, rest).unwrap_or(rest.len())];
                let is_special = |&byte: &u8| matches!(byte, b'\n' | b'\r') || has_quotes && byte == b'"';
                require!(!field.iter().any(is_special), "a field with a quote or a line break must be in quotes");
                fields.push(record.slice_ref(field));
                rest = rest.get(field.len() + 1..).unwrap_or_default();
            }
        }
    }
    fields.extend((record.last() == Some(&delimiter) && fields.len() < wanted).then(Text::new));
    Ok(fields)
}

/// From what follows an opening quote: the field, and what follows its delimiter.
fn unquote(mut rest: &[u8], delimiter: u8) -> Result<(Text, &[u8])> {
    let mut field = Vec::new();
    loop {
        match rest {
            [b'"'] => return Ok((field.into(), &[])),
            [b'"', next, after @ ..] if *next == delimiter => return Ok((field.into(), after)),
            [b'"', byte @ b'"', after @ ..] | [byte @ (..b'"' | b'#'..), after @ ..] => {
                field.push(*byte);
                rest = after;
            }
            [] => bail!("a quote is never closed"),
            _ => bail!("a quote inside a field must be doubled"),
        }
    }
}
