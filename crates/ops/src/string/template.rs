use super::number::round_trip_texts;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("StringFormat", fill_template)];

/// Puts each input in the place of a placeholder, laid out as NumPy prints arrays.
fn fill_template(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (template, placeholder) = (call.attr::<&str>("template")?, call.attr::<&str>("placeholder")?);
    let (edge, parts) = (usize::try_from(call.attr::<i64>("summarize")?), Vec::from_iter(template.split(placeholder)));
    let (places, count) = (parts.len() - 1, call.inputs.len());
    require!(places == count, "the template has {places} placeholders for {count} inputs");
    let mut text = Vec::from(parts[0]);
    for (input, part) in call.inputs.iter().zip(&parts[1..]) {
        let elements: Vec<_> = match input.dtype() {
            DType::String => input.values::<Text>()?.iter().map(|text| c_literal(text)).collect(),
            DType::Bool => input.bytes().iter().map(|flag| vec![b'0' + flag]).collect(),
            dtype if dtype.is_complex() => bail!(Unimplemented, "Thalweg cannot format a {dtype}"),
            _ => round_trip_texts(call, input)?.into_iter().map(String::into_bytes).collect(),
        };
        write_nested(&mut text, &elements, input.shape(), 0, edge.unwrap_or(input.len()));
        text.extend(part.bytes());
    }
    Ok([Tensor::scalar(Text::from(text))].into())
}

fn c_literal(text: &[u8]) -> Vec<u8> {
    let mut literal = vec![b'"'];
    for &byte in text {
        match byte {
            b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' => literal.extend(byte.escape_ascii()),
            _ if byte.is_ascii_control() => literal.extend(format!("\\{byte:03o}").bytes()),
            _ => literal.push(byte),
        }
    }
    literal.push(b'"');
    literal
}

/// Along each axis, only the first and last `edge` entries are shown.
fn write_nested(out: &mut Vec<u8>, elements: &[Vec<u8>], shape: &[usize], depth: usize, edge: usize) {
    let Some((&size, inner)) = shape.split_first() else { return out.extend(&elements[0]) };
    let gap = if inner.is_empty() { " ".into() } else { "\n".repeat(inner.len()) + &" ".repeat(depth + 1) };
    let (stride, head) = (inner.iter().product::<usize>(), size.min(edge));
    let tail = size.saturating_sub(edge).max(head);
    out.push(b'[');
    for entry in (0..head).map(Some).chain((tail > head).then_some(None)).chain((tail..size).map(Some)) {
        if entry != Some(0) {
            out.extend(gap.bytes());
        }
        match entry {
            Some(index) => write_nested(out, &elements[index * stride..], inner, depth + 1, edge),
            None => out.extend(b"..."),
        }
    }
    out.push(b']');
}
