//! Regular expressions in RE2's syntax, which is nearly that of the `regex` crate.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::packer::{map_each, quoted, rewrite_each};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("RegexFullMatch", full_match),
    Op::host("StaticRegexFullMatch", full_match),
    Op::host("RegexReplace", replace),
    Op::host("StaticRegexReplace", replace),
];

fn full_match(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let regex = compiled(call, true)?;
    map_each(&call.inputs[0], |text| regex.is_match(text))
}

fn replace(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (regex, rewrite) = (compiled(call, false)?, argument(call, 2, "rewrite")?);
    let mut limit = if call.attr("replace_global")? { usize::MAX } else { 1 };
    // RE2 replaces nothing if the rewrite names a group that the pattern lacks.
    if pieces(&rewrite).any(|piece| matches!(piece, Piece::Group(group) if group >= regex.captures_len())) {
        limit = 0;
    }
    rewrite_each(&call.inputs[0], |text, out| {
        let splits_character = |found: &Captures<'_>| {
            let whole = found.get_match();
            whole.is_empty() && text.get(whole.start()).is_some_and(|byte| byte & 0xc0 == 0x80)
        };
        let mut copied = 0;
        for found in regex.captures_iter(text).filter(|found| !splits_character(found)).take(limit) {
            out.extend(&text[copied..found.get_match().start()]);
            copied = found.get_match().end();
            for piece in pieces(&rewrite) {
                match piece {
                    Piece::Byte(byte) => out.push(byte),
                    Piece::Group(group) => out.extend(found.get(group).map_or(&[][..], |group| group.as_bytes())),
                }
            }
        }
        out.extend(&text[copied..]);
        Ok(())
    })
}

enum Piece {
    Byte(u8),
    Group(usize),
}

/// A rewrite has `\0` to `\9` for groups and `\\` for a backslash. It ends at any other escape.
fn pieces(rewrite: &[u8]) -> impl Iterator<Item = Piece> {
    let mut bytes = rewrite.iter().copied();
    std::iter::from_fn(move || match bytes.next()? {
        b'\\' => match bytes.next()? {
            digit @ b'0'..=b'9' => Some(Piece::Group((digit - b'0').into())),
            other => (other == b'\\').then_some(Piece::Byte(other)),
        },
        byte => Some(Piece::Byte(byte)),
    })
}

/// What the static form of an op has as an attribute, and the other as an input.
fn argument(call: &Call<'_>, position: usize, name: &str) -> Result<Text> {
    let Some(input) = call.inputs.get(position) else { return call.attr(name) };
    require!(input.rank() == 0, "the {name} must be a scalar, not of shape {:?}", input.shape());
    input.item().cloned()
}

/// Each node keeps its latest pattern.
fn compiled(call: &Call<'_>, is_anchored: bool) -> Result<Arc<Regex>> {
    let pattern = argument(call, 1, "pattern")?;
    let mut latest = call.cached(|| Ok(Mutex::new(None::<(Text, Arc<Regex>)>)))?.lock();
    if let Some((_, regex)) = latest.as_ref().filter(|(known, _)| *known == pattern) {
        return Ok(regex.clone());
    }
    let invalid = |cause: &str| error!("the pattern {} is not valid: {cause}", quoted(&pattern));
    let translated = translate(str::from_utf8(&pattern).map_err(|_| invalid("it is not UTF-8"))?);
    let build = |source: &str| {
        let built = RegexBuilder::new(source).octal(true).build();
        built.map_err(|cause| invalid(cause.to_string().rsplit("error: ").next().unwrap_or_default()))
    };
    // The pattern is built alone first, as `a)(b` would be valid inside the anchors' brackets.
    let unanchored = build(&translated)?;
    let regex = Arc::new(if is_anchored { build(&format!(r"\A(?:{translated})\z"))? } else { unanchored });
    Ok(latest.insert((pattern, regex)).1.clone())
}

/// In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII, classes do not nest or combine, and a stray brace is itself.
fn translate(pattern: &str) -> String {
    static TOKEN: LazyLock<regex::Regex> = LazyLock::new(|| {
        let class = r"\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]])*\]";
        regex::Regex::new(&format!(r"(?s)\\Q.*?(?:\\E|\z)|\\[pPx]\{{.*?\}}|\\.|{class}|\{{[0-9]+,?[0-9]*\}}|\{{"))
            .unwrap()
    });
    static IN_CLASS: LazyLock<regex::Regex> =
        LazyLock::new(|| regex::Regex::new(r"(?s)\[:\^?[a-z]+:\]|\\.|--|[\[&~]").unwrap());
    let translated = TOKEN.replace_all(pattern, |token: &regex::Captures<'_>| match &token[0] {
        quote if quote.starts_with(r"\Q") => regex::escape(quote[2..].strip_suffix(r"\E").unwrap_or(&quote[2..])),
        class if class.starts_with('[') => {
            format!(
                "[{}",
                IN_CLASS.replace_all(&class[1..], |token: &regex::Captures<'_>| respelled(&token[0]).to_owned())
            )
        }
        other => respelled(other).into(),
    });
    translated.into_owned()
}

fn respelled(token: &str) -> &str {
    match token {
        r"\d" => "[0-9]",
        r"\D" => "[^0-9]",
        r"\s" => r"[\t\n\f\r ]",
        r"\S" => r"[^\t\n\f\r ]",
        r"\w" => "[0-9A-Za-z_]",
        r"\W" => "[^0-9A-Za-z_]",
        r"\b" => r"(?-u:\b)",
        r"\B" => r"(?-u:\B)",
        r"\C" => "(?s-u:.)",
        r"\<" => "<",
        r"\>" => ">",
        "--" => r"-\-",
        "{" => r"\{",
        "[" => r"\[",
        "&" => r"\&",
        "~" => r"\~",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn translates_what_re2_reads_differently() {
        assert_eq!(
            super::translate(r"\d{2,}[[&\w[:alpha:]]\Qa.\E{x}\p{Lu}"),
            r"[0-9]{2,}[\[\&[0-9A-Za-z_][:alpha:]]a\.\{x}\p{Lu}"
        );
    }
}
