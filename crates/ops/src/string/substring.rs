use super::packer::{map_each, quoted, trim};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("StringLength", length),
    Op::host("StringStrip", |call| map_each(&call.inputs[0], |text| text.slice_ref(trim(text)))),
    Op::host("Substr", substring),
];

/// Whether positions count bytes or characters.
#[derive(Clone, Copy)]
struct Unit {
    is_character: bool,
}

impl Unit {
    fn of(call: &Call<'_>) -> Result<Unit> {
        Ok(Unit { is_character: call.attr::<&str>("unit")? == "UTF8_CHAR" })
    }

    fn starts(text: &[u8]) -> impl Iterator<Item = usize> {
        (0..text.len()).filter(|&at| text[at] & 0xc0 != 0x80)
    }

    fn count(self, text: &[u8]) -> usize {
        if self.is_character { Unit::starts(text).count() } else { text.len() }
    }

    /// The bytes in the first `count` units, or in all that there are.
    fn prefix(self, text: &[u8], count: usize) -> usize {
        if self.is_character && count > 0 {
            Unit::starts(text).nth(count).unwrap_or(text.len())
        } else {
            count.min(text.len())
        }
    }
}

fn length(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let unit = Unit::of(call)?;
    map_each(&call.inputs[0], |text| unit.count(text) as i32)
}

/// A negative position counts from the end. A negative length takes all the remaining bytes, but no characters.
fn substring(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ([strings, starts, lengths], unit) = (call.inputs()?, Unit::of(call)?);
    let alike = starts.shape() == lengths.shape();
    require!(alike, "pos has the shape {:?}, and len {:?}", starts.shape(), lengths.shape());
    let strings = call.compute([strings, starts], |[strings, starts]| {
        let shape = Val::broadcast_shapes(&[&strings.shape(), &starts.shape()]);
        Ok(strings.broadcast_to(&shape.ok_or_else(|| error!("the shapes of the strings and of pos do not broadcast"))?))
    })?;
    let spread =
        |ints| call.compute([ints, &strings], |[ints, strings]| Ok(ints.broadcast_to(&strings.shape())))?.ints();
    let cut = |(text, (start, length)): (&Text, (i64, i64))| {
        let count = unit.count(text) as i64;
        require!((-count..=count).contains(&start), "the position {start} is outside {}", quoted(text));
        let rest = &text[unit.prefix(text, (if start < 0 { start + count } else { start }) as usize)..];
        let length = usize::try_from(length).unwrap_or(if unit.is_character { 0 } else { usize::MAX });
        Ok(text.slice_ref(&rest[..unit.prefix(rest, length)]))
    };
    let cuts = strings.values()?.iter().zip(spread(starts)?.into_iter().zip(spread(lengths)?)).map(cut);
    Ok([Tensor::new(strings.shape(), cuts.collect::<Result<_>>()?)?].into())
}
