//! Text from a model, made safe to print: it must not move the cursor, reorder a line or run in a shell.

use std::io::{self, Write};

const LINE_WIDTH: usize = 100;

/// Control characters, and the marks that change the direction of text.
pub(crate) fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces each unprintable character with what `escape` makes of it.
pub(crate) fn escaped(text: &str, escape: impl Fn(char) -> String) -> String {
    text.chars().map(|letter| if is_unprintable(letter) { escape(letter) } else { letter.into() }).collect()
}

pub(crate) fn plain(text: &str) -> String {
    escaped(text, |letter| letter.escape_default().collect())
}

/// One argument for a POSIX shell.
pub(crate) fn shell_word(text: &str) -> String {
    if text.contains(is_unprintable) {
        let bytes = |letter: char| letter.to_string().bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        return format!("$'{}'", escaped(&text.replace('\\', r"\\").replace('\'', r"\'"), bytes));
    }
    let is_bare = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:=,".contains(c));
    if is_bare { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The width of a column that holds these texts. One very long text does not widen it for the others.
pub(crate) fn column_width<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(|text| plain(text).chars().count()).max().unwrap_or(0).min(60)
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A heading and wrapped lines of items, unless there are none.
pub(crate) fn write_list(out: &mut impl Write, heading: &str, items: impl Iterator<Item = String>) -> io::Result<()> {
    let indent = if heading.starts_with(' ') { "    " } else { "  " };
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < LINE_WIDTH => *line += &format!(", {item}"),
            _ => lines.push(format!("{indent}{item}")),
        }
    }
    if lines.is_empty() { Ok(()) } else { writeln!(out, "{heading}\n{}", lines.join(",\n")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_only_what_a_shell_would_act_on() {
        assert_eq!(shell_word("x:0=a/b.npy"), "x:0=a/b.npy");
        assert_eq!(shell_word("it's $(here)"), r"'it'\''s $(here)'");
        assert_eq!(shell_word("a'\u{1b}[2J"), r"$'a\'\x1b[2J'");
    }
}
