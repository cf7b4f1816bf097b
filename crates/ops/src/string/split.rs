//! Splitting each string of a vector into the row of a sparse tensor.

use super::packer::{is_space, trim_start};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("StringSplit", split_at_bytes), Op::host("StringSplitV2", split_as_python)];

/// Any byte of the delimiter splits, and an empty one splits everywhere.
fn split_at_bytes(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let skips_empty: bool = call.attr("skip_empty")?;
    split_each(call, |text, delimiters, tokens| {
        if delimiters.is_empty() {
            tokens.extend((0..text.len()).map(|at| text.slice(at..at + 1)));
        } else if !text.is_empty() {
            let parts = text.split(|byte| delimiters.contains(byte));
            tokens.extend(parts.filter(|part| !(skips_empty && part.is_empty())).map(|part| text.slice_ref(part)));
        }
    })
}

/// As Python's `str.split`: the whole separator splits, and an empty one stands for any run of white space.
fn split_as_python(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let limit = usize::try_from(call.attr::<i64>("maxsplit")?).unwrap_or(usize::MAX);
    split_each(call, |text, separator, tokens| {
        let mut rest = if separator.is_empty() && limit > 0 { trim_start(text) } else { text };
        for _ in 0..limit {
            let (token, after) = match separator.len() {
                0 if rest.is_empty() => return,
                0 => {
                    let (token, after) = rest.split_at(rest.iter().position(is_space).unwrap_or(rest.len()));
                    (token, trim_start(after))
                }
                length => match memchr::memmem::find(rest, separator) {
                    Some(at) => (&rest[..at], &rest[at + length..]),
                    None => break,
                },
            };
            tokens.push(text.slice_ref(token));
            rest = after;
        }
        tokens.push(text.slice_ref(rest));
    })
}

fn split_each(call: &Call<'_>, split: impl Fn(&Text, &[u8], &mut Vec<Text>)) -> Result<Vec<Tensor>> {
    let [strings, delimiter] = call.inputs()?;
    let ([rows], []) = (strings.dims()?, delimiter.dims()?);
    let (delimiter, mut tokens, mut indices, mut longest) = (delimiter.item::<Text>()?, Vec::new(), Vec::new(), 0);
    for (row, text) in (0..).zip(strings.values()?) {
        let start = tokens.len();
        split(text, delimiter, &mut tokens);
        let count = (tokens.len() - start) as i64;
        indices.extend((0..count).map(|column| [row, column]));
        longest = count.max(longest);
    }
    let indices = Tensor::new(&[tokens.len(), 2], indices.into_flattened())?;
    Ok([indices, Tensor::vector(tokens), Tensor::vector(vec![rows as i64, longest])].into())
}
