//! A program as a C library.
//!
//! Each function is scheduled by the passes of the run time, and each step of that schedule becomes one C routine with
//! its sizes as constants. Products call the kernels of `prelude/`. All tensors lie at fixed offsets in the caller's
//! scratch memory, and all weights in one file that the assembler includes.

mod batch;
mod control;
mod header;
mod layout;
mod loops;
mod memory;
mod product;
mod routine;
mod scalar;
mod single;
mod toolchain;
mod vector;
mod winograd;

use std::fs;
use std::io::Write;
use std::path::Path;

use thalweg_formats::access::write_atomically;
use thalweg_tensor::{Error, Result, require};
pub use toolchain::Toolchain;

use crate::Program;

const MAX_NAME_LENGTH: usize = 100;

pub fn check_name(name: &str) -> Result<()> {
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.len() <= MAX_NAME_LENGTH;
    require!(is_identifier, "the name {name:?} must be a C identifier that starts with a letter, such as my_model");
    Ok(())
}

/// Writes the sources and the library into `folder`. If any cannot be made, it writes nothing.
pub fn compile(program: &Program, name: &str, toolchain: &Toolchain, folder: &Path) -> Result<()> {
    check_name(name)?;
    let (source, weights) = control::source(program, name)?;
    let (draft, files) = (
        tempfile::tempdir()?,
        [
            (format!("{name}.h"), header::c(program, name).into_bytes()),
            (format!("{name}.hpp"), header::cpp(program, name).into_bytes()),
            (format!("{name}.c"), source.into_bytes()),
            (format!("{name}.c.weights"), weights),
        ],
    );
    files.iter().try_for_each(|(file, bytes)| fs::write(draft.path().join(file), bytes))?;
    let library = (format!("lib{name}.a"), toolchain.build(draft.path(), name)?);
    fs::create_dir_all(folder).map_err(|cause| Error::from(cause).about(folder.display()))?;
    for (file, bytes) in files.iter().chain([&library]) {
        let path = folder.join(file);
        write_atomically(&path, |out| Ok(out.write_all(bytes)?)).map_err(|error| error.about(path.display()))?;
    }
    Ok(())
}

/// Any text, as characters that can neither end a comment or a string nor form a trigraph. C reads it back as it was.
fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b" _./:-,()[]{}".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    text.bytes().map(escape).collect()
}

fn list(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Indents lines by their braces.
fn indented(code: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0usize);
    for line in code.lines() {
        depth -= usize::from(line.starts_with('}'));
        text.extend(["  ".repeat(if line.is_empty() { 0 } else { depth }).as_str(), line, "\n"]);
        depth += usize::from(line.ends_with('{'));
    }
    text
}

/// Adds a formatted line to a `String`.
macro_rules! put {
    ($code:expr, $($line:tt)+) => {{
        let line = format!($($line)+);
        $code.extend([line.as_str(), "\n"]);
    }};
}

use put;
