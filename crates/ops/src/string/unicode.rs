//! Strings as sequences of code points.

use super::packer::{Packer, quoted, rewrite_each};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("UnicodeDecode", decode),
    Op::host("UnicodeDecodeWithOffsets", decode),
    Op::host("UnicodeEncode", encode),
    Op::host("UnicodeTranscode", transcode),
];

#[derive(Clone, Copy)]
enum Encoding {
    Ascii,
    Latin1,
    Utf8,
    Utf16 {
        is_big_endian: bool,
    },
    Utf32 {
        is_big_endian: bool,
    },
    /// UTF-16 or UTF-32 by its width in bytes, big-endian unless a byte order mark says otherwise.
    Marked(usize),
}

impl Encoding {
    fn named(name: &str) -> Result<Encoding> {
        Ok(match &*name.to_ascii_lowercase().replace(['-', '_', ' '], "") {
            "ascii" | "usascii" => Encoding::Ascii,
            "latin1" | "iso88591" => Encoding::Latin1,
            "utf8" => Encoding::Utf8,
            "utf16" => Encoding::Marked(2),
            "utf32" => Encoding::Marked(4),
            name @ ("utf16be" | "utf16le") => Encoding::Utf16 { is_big_endian: name.ends_with("be") },
            name @ ("utf32be" | "utf32le") => Encoding::Utf32 { is_big_endian: name.ends_with("be") },
            _ => bail!(Unimplemented, "Thalweg lacks the encoding {name:?}"),
        })
    }

    /// The encoding of this very text, and the bytes of its byte order mark.
    fn resolved(self, text: &[u8]) -> (Encoding, usize) {
        let Encoding::Marked(width) = self else { return (self, 0) };
        let ordered = |is_big_endian| {
            if width == 2 { Encoding::Utf16 { is_big_endian } } else { Encoding::Utf32 { is_big_endian } }
        };
        let is_marked = |encoding: &Encoding| !text.is_empty() && encoding.first(text).0 == Some('\u{feff}');
        [true, false].map(ordered).into_iter().find(is_marked).map_or((ordered(true), 0), |encoding| (encoding, width))
    }

    /// The first character of a text that is not empty, if it is well formed, and the bytes that it takes.
    fn first(self, text: &[u8]) -> (Option<char>, usize) {
        let unit = |at: usize, width: usize, is_big_endian: bool| {
            let bytes = text.get(at..at + width)?;
            let byte = |index: usize| u32::from(bytes[if is_big_endian { index } else { width - 1 - index }]);
            Some((0..width).fold(0, |unit, index| unit << 8 | byte(index)))
        };
        match self {
            Encoding::Ascii => (text[0].is_ascii().then(|| text[0].into()), 1),
            Encoding::Marked(_) => self.resolved(text).0.first(text),
            Encoding::Latin1 => (Some(text[0].into()), 1),
            Encoding::Utf8 => text[..text.len().min(4)].utf8_chunks().next().map_or((None, 1), |chunk| {
                let letter = chunk.valid().chars().next();
                (letter, letter.map_or(chunk.invalid().len(), char::len_utf8))
            }),
            Encoding::Utf16 { is_big_endian } => {
                let units = [0, 2].into_iter().filter_map(|at| Some(unit(at, 2, is_big_endian)? as u16));
                let letter = char::decode_utf16(units).next().and_then(Result::ok);
                (letter, letter.map_or(text.len().min(2), |letter| 2 * letter.len_utf16()))
            }
            Encoding::Utf32 { is_big_endian } => {
                (unit(0, 4, is_big_endian).and_then(char::from_u32), text.len().min(4))
            }
        }
    }

    /// The op definitions allow only UTF-8, and big-endian UTF-16 and UTF-32, for output.
    fn append(self, letter: char, out: &mut Vec<u8>) {
        match self {
            Encoding::Utf16 { .. } => {
                out.extend(letter.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_be_bytes()))
            }
            Encoding::Utf32 { .. } => out.extend(u32::from(letter).to_be_bytes()),
            _ => out.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
}

/// What becomes of a malformed character.
struct Repair {
    is_strict: bool,
    /// `None` drops it.
    replacement: Option<char>,
    replaces_controls: bool,
}

impl Repair {
    fn of(call: &Call<'_>) -> Result<Repair> {
        let (errors, code) = (call.attr::<&str>("errors")?, call.attr::<i64>("replacement_char")?);
        let replacement = u32::try_from(code).ok().and_then(char::from_u32);
        let replacement = replacement.ok_or_else(|| error!("the replacement {code} is not a Unicode character"))?;
        Ok(Repair {
            is_strict: errors == "strict",
            replacement: (errors != "ignore").then_some(replacement),
            replaces_controls: call.optional_attr("replace_control_characters")?.unwrap_or(false),
        })
    }

    /// Visits each character, with its offset in bytes.
    fn decode(&self, encoding: Encoding, text: &[u8], mut visit: impl FnMut(char, usize)) -> Result<()> {
        let (encoding, mark) = encoding.resolved(text);
        let mut offset = mark;
        while offset < text.len() {
            let (letter, length) = encoding.first(&text[offset..]);
            require!(letter.is_some() || !self.is_strict, "{} is malformed at byte {offset}", quoted(text));
            if let Some(letter) = letter.filter(|&letter| !self.replaces_controls || letter >= ' ').or(self.replacement)
            {
                visit(letter, if offset == mark { 0 } else { offset });
            }
            offset += length;
        }
        Ok(())
    }
}

fn decode(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (encoding, repair) = (Encoding::named(call.attr("input_encoding")?)?, Repair::of(call)?);
    let (mut splits, mut codes, mut offsets) = (vec![0], Vec::new(), Vec::new());
    for text in call.inputs[0].values::<Text>()? {
        repair.decode(encoding, text, |letter, offset| {
            codes.push(letter as i32);
            offsets.push(offset as i64);
        })?;
        splits.push(codes.len() as i64);
    }
    let mut outputs = vec![Tensor::from_ints(call.attr("Tsplits")?, &[splits.len()], &splits)?, Tensor::vector(codes)];
    outputs.extend((call.op() == "UnicodeDecodeWithOffsets").then(|| Tensor::vector(offsets)));
    Ok(outputs)
}

fn transcode(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (from, to) = (Encoding::named(call.attr("input_encoding")?)?, Encoding::named(call.attr("output_encoding")?)?);
    let repair = Repair::of(call)?;
    rewrite_each(&call.inputs[0], |text, out| repair.decode(from, text, |letter, _| to.append(letter, out)))
}

fn encode(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [codes, splits] = call.inputs()?;
    let (encoding, repair) = (Encoding::named(call.attr("output_encoding")?)?, Repair::of(call)?);
    let ([count], [_], bounds) = (codes.dims()?, splits.dims()?, splits.ints()?);
    let covers = bounds.first() == Some(&0) && bounds.is_sorted() && bounds.last() == Some(&(count as i64));
    require!(covers, "the splits must rise from 0 to {count}, the number of code points");
    let (codes, mut strings) = (codes.values::<i32>()?, Packer::default());
    for bounds in bounds.windows(2) {
        strings.push(|out| {
            for &code in &codes[bounds[0] as usize..bounds[1] as usize] {
                let letter = char::from_u32(code as u32);
                require!(letter.is_some() || !repair.is_strict, "{code} is not a Unicode character");
                letter.or(repair.replacement).into_iter().for_each(|letter| encoding.append(letter, out));
            }
            Ok(())
        })?;
    }
    Ok([strings.into_tensor(&[bounds.len() - 1])?].into())
}
