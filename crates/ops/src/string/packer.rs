//! Making tensors from strings, and strings from others.

use std::ops::Range;

use thalweg_tensor::Element;

use crate::prelude::*;

/// Builds many strings in one allocation.
#[derive(Default)]
pub(crate) struct Packer {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Packer {
    /// Adds the string that `write` appends.
    pub(crate) fn push(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let start = self.bytes.len();
        write(&mut self.bytes)?;
        self.spans.push(start..self.bytes.len());
        Ok(())
    }

    pub(crate) fn push_joined<'a>(&mut self, parts: impl IntoIterator<Item = &'a Text>, separator: &[u8]) {
        let start = self.bytes.len();
        for (position, part) in parts.into_iter().enumerate() {
            if position > 0 {
                self.append(separator);
            }
            self.append(part);
        }
        self.spans.push(start..self.bytes.len());
    }

    /// Adds each run of `width` parts, joined. The runs overlap in one copy of the parts.
    pub(crate) fn push_windows<'a>(&mut self, parts: impl Iterator<Item = &'a Text>, width: usize, separator: &[u8]) {
        let mut starts = vec![self.bytes.len()];
        parts.for_each(|part| {
            self.append(part);
            self.append(separator);
            starts.push(self.bytes.len());
        });
        self.spans.extend(starts.windows(width + 1).map(|run| run[0]..run[width] - separator.len()));
    }

    fn append(&mut self, text: &[u8]) {
        match text {
            &[only] => self.bytes.push(only),
            _ => self.bytes.extend_from_slice(text),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    pub(crate) fn into_tensor(self, shape: &[usize]) -> Result<Tensor> {
        let bytes = Text::from(self.bytes);
        Tensor::new(shape, self.spans.into_iter().map(|span| bytes.slice(span)).collect())
    }
}

/// An op's one output: for each string, the new one that `write` appends.
pub(super) fn rewrite_each(
    strings: &Tensor,
    mut write: impl FnMut(&Text, &mut Vec<u8>) -> Result<()>,
) -> Result<Vec<Tensor>> {
    let mut packer = Packer::default();
    strings.values()?.iter().try_for_each(|text| packer.push(|out| write(text, out)))?;
    Ok([packer.into_tensor(strings.shape())?].into())
}

/// An op's one output: an element for each string.
pub(super) fn map_each<T: Element>(strings: &Tensor, map: impl FnMut(&Text) -> T) -> Result<Vec<Tensor>> {
    Ok([Tensor::new(strings.shape(), strings.values()?.iter().map(map).collect())?].into())
}

/// The start of a string, as a message shows it.
pub(crate) fn quoted(text: &[u8]) -> String {
    const SHOWN: usize = 100;
    format!(
        "{:?}{}",
        String::from_utf8_lossy(&text[..text.len().min(SHOWN)]),
        if text.len() > SHOWN { "..." } else { "" }
    )
}

/// C's `isspace`, which unlike Rust's counts the vertical tab.
pub(super) fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub(super) fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_space(byte)).count()..]
}

pub(super) fn trim(text: &[u8]) -> &[u8] {
    trim_start(&text[..text.len() - text.iter().rev().take_while(|byte| is_space(byte)).count()])
}
