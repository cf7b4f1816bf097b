//! Numbers to and from text.

use std::str::FromStr;

use thalweg_tensor::{Complex64, Element, dispatch};

use super::packer::{Packer, quoted, trim};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("AsString", as_string), Op::host("StringToNumber", to_number)];

/// The widest that a number may be asked to be, and the most digits.
const MAX_WIDTH: i64 = 10_000;

fn to_number(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [strings] = call.inputs()?;
    Ok([parse_numbers(strings, call.attr("out_type")?)?].into())
}

/// White space around a number is allowed.
pub(crate) fn parse_numbers(strings: &Tensor, dtype: DType) -> Result<Tensor> {
    fn parse_all<T: Element + FromStr>(strings: &Tensor) -> Result<Tensor> {
        let parse = |text: &Text| {
            let digits = str::from_utf8(trim(text)).ok();
            let hexadecimal =
                || u64::from_str_radix(digits?.strip_prefix("0x").filter(|_| T::DTYPE.is_float())?, 16).ok();
            let number =
                digits.and_then(|digits| digits.parse().ok()).or_else(|| hexadecimal()?.to_string().parse().ok());
            number.ok_or_else(|| error!("{} is not a valid {}", quoted(text), T::DTYPE))
        };
        Tensor::new(strings.shape(), strings.values()?.iter().map(parse).collect::<Result<Vec<T>>>()?)
    }
    dispatch!(dtype, T in floats | integers => parse_all::<T>(strings), _ => bail!("text cannot be read as {dtype}"))
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    Fixed,
    Scientific,
    Shortest,
}

/// One conversion of C's `printf`.
#[derive(Clone, Copy)]
struct Format {
    flag: Option<u8>,
    width: usize,
    precision: usize,
    notation: Notation,
}

impl Format {
    fn of(call: &Call<'_>, dtype: DType) -> Result<Format> {
        let (width, precision, fill) =
            (call.attr::<i64>("width")?, call.attr::<i64>("precision")?, call.attr::<Text>("fill")?);
        let notation = match (call.attr("scientific")?, call.attr("shortest")?) {
            (true, true) => bail!("scientific and shortest cannot both be chosen"),
            (true, false) => Notation::Scientific,
            (false, true) => Notation::Shortest,
            (false, false) => Notation::Fixed,
        };
        let is_plain = notation == Notation::Fixed && precision < 0;
        require!(
            is_plain || dtype.real().is_float() || dtype == DType::String,
            "{dtype} has no precision, and no choice of notation"
        );
        require!(matches!(fill[..], [] | [b' ' | b'+' | b'-' | b'0' | b'#']), "{} cannot be the fill", quoted(&fill));
        require!(width.max(precision) <= MAX_WIDTH, "the width and precision may be at most {MAX_WIDTH}");
        let (width, precision) = (width.max(0) as usize, precision.try_into().unwrap_or(6));
        Ok(Format { flag: fill.first().copied(), width, precision, notation })
    }

    fn float(self, value: f64) -> String {
        let (magnitude, keeps_point) = (value.abs(), self.flag == Some(b'#'));
        let scientific = |precision: usize| {
            let text = format!("{magnitude:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().ok())
        };
        let (mut digits, exponent) = match self.notation {
            _ if !value.is_finite() => {
                let unpadded = Format { flag: self.flag.filter(|&flag| flag != b'0'), ..self };
                return unpadded.signed(value < 0.0, if value.is_nan() { "nan" } else { "inf" });
            }
            Notation::Fixed => (format!("{magnitude:.0$}", self.precision), None),
            Notation::Scientific => scientific(self.precision),
            Notation::Shortest => match scientific(self.precision.max(1) - 1) {
                (_, Some(exponent)) if (-4..self.precision.max(1) as i32).contains(&exponent) => {
                    (format!("{magnitude:.0$}", (self.precision.max(1) as i32 - 1 - exponent) as usize), None)
                }
                beyond => beyond,
            },
        };
        if keeps_point && !digits.contains('.') {
            digits.push('.');
        } else if !keeps_point && self.notation == Notation::Shortest && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        digits.extend(exponent.map(|exponent| format!("e{exponent:+03}")));
        self.signed(value.is_sign_negative(), &digits)
    }

    fn signed(self, is_negative: bool, digits: &str) -> String {
        let sign = match self.flag {
            _ if is_negative => "-",
            Some(b'+') => "+",
            Some(b' ') => " ",
            _ => "",
        };
        match (self.flag, self.width) {
            (Some(b'0'), width) => format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len())),
            (Some(b'-'), width) => format!("{:<width$}", [sign, digits].concat()),
            (_, width) => format!("{:>width$}", [sign, digits].concat()),
        }
    }

    /// The text of each element.
    fn apply(self, call: &Call<'_>, input: &Tensor) -> Result<Vec<String>> {
        let widened = |dtype| call.compute([input], |[input]| Ok(input.cast(dtype)));
        Ok(match input.dtype() {
            DType::Bool => input.values::<bool>()?.iter().map(bool::to_string).collect(),
            dtype if dtype.is_float() => widened(DType::F64)?.values()?.iter().map(|&x| self.float(x)).collect(),
            dtype if dtype.is_complex() => {
                let text = |z: &Complex64| format!("({},{})", self.float(z.re), self.float(z.im));
                widened(DType::C128)?.values()?.iter().map(text).collect()
            }
            dtype if dtype.is_unsigned() => {
                let signless = Format { flag: self.flag.filter(|flag| !b"+ ".contains(flag)), ..self };
                input.ints()?.into_iter().map(|n| signless.signed(false, &(n as u64).to_string())).collect()
            }
            dtype if dtype.is_integer() => {
                input.ints()?.into_iter().map(|n| self.signed(n < 0, &n.unsigned_abs().to_string())).collect()
            }
            dtype => bail!(Unimplemented, "Thalweg cannot write a {dtype} as text"),
        })
    }
}

fn as_string(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let [input] = call.inputs()?;
    let (format, mut texts) = (Format::of(call, input.dtype())?, Packer::default());
    if input.dtype() == DType::String {
        let limit = usize::try_from(call.attr::<i64>("precision")?).ok().filter(|_| format.width > 0);
        for whole in input.values::<Text>()? {
            let text = &whole.slice(0..whole.len().min(limit.unwrap_or(usize::MAX)));
            let padding = Text::from(vec![b' '; format.width.saturating_sub(text.len())]);
            texts.push_joined(if format.flag == Some(b'-') { [text, &padding] } else { [&padding, text] }, b"");
        }
    } else {
        format.apply(call, input)?.into_iter().for_each(|text| texts.push_joined([&text.into()], b""));
    }
    Ok([texts.into_tensor(input.shape())?].into())
}

/// Integers in full, and floats with the digits that their type guarantees, or with more if those do not give them back.
pub(super) fn round_trip_texts(call: &Call<'_>, input: &Tensor) -> Result<Vec<String>> {
    let with = |precision| Format { flag: None, width: 0, precision, notation: Notation::Shortest };
    if !input.dtype().is_float() {
        return with(0).apply(call, input);
    }
    let text = |&x: &f64| match input.dtype() {
        DType::F64 => {
            Some(with(15).float(x)).filter(|short| short.parse() == Ok(x)).unwrap_or_else(|| with(17).float(x))
        }
        _ => Some(with(6).float(x)).filter(|short| short.parse() == Ok(x as f32)).unwrap_or_else(|| with(9).float(x)),
    };
    Ok(call.compute([input], |[input]| Ok(input.cast(DType::F64)))?.values()?.iter().map(text).collect())
}
