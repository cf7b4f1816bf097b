//! Files that people take for a TensorFlow graph: what each is, and what to do with it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use thalweg_tensor::{Error, error};

const EXPORT_KERAS: &str = "in Python, keras.saving.load_model(path).export(folder) writes a SavedModel";
const DOWNLOAD: &str = "download the file itself, by its raw link or with git lfs pull";
const FIND_ORIGINAL: &str = "name the TensorFlow model that it was converted from";
const UNPACK: &str = "unpack it, and name the model inside";
const ONNX: (&str, &str) = ("an ONNX file", FIND_ORIGINAL);
pub(crate) const HEAD_BYTES: usize = 256;

pub(crate) fn of(path: &Path) -> Option<Error> {
    let mut head = Vec::new();
    File::open(path).ok()?.take(HEAD_BYTES as u64).read_to_end(&mut head).ok()?;
    let is_onnx = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"));
    let (what, remedy) = recognise(&head).or(is_onnx.then_some(ONNX))?;
    Some(error!("{} is {what}, not a TensorFlow graph", path.display()).note("try", remedy))
}

/// For what should have been a message or a part of a model, of any kind.
pub(crate) fn of_download(content: &[u8]) -> Option<Error> {
    let (what, remedy) =
        recognise(&content[..content.len().min(HEAD_BYTES)]).filter(|&(_, remedy)| remedy == DOWNLOAD)?;
    Some(error!("it is {what}").note("try", remedy))
}

/// What the content is, and what to do with it.
fn recognise(head: &[u8]) -> Option<(&'static str, &'static str)> {
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start().to_ascii_lowercase();
    Some(match head {
        _ if text.starts_with(b"version https://git-lfs") => ("a Git LFS pointer", DOWNLOAD),
        _ if text.starts_with(b"<!doctype html") || text.starts_with(b"<html") => ("an HTML page", DOWNLOAD),
        [0x89, b'H', b'D', b'F', ..] => ("a Keras HDF5 file", EXPORT_KERAS),
        [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', ..] | [b'7', b'z', 0xbc, ..] => {
            ("an archive that is neither tar, tar.gz nor zip", UNPACK)
        }
        // The version of ONNX's format and then its producer. A SavedModel begins alike, with the version 1.
        [0x08, 3..=0x20, 0x12, ..] => ONNX,
        _ => return None,
    })
}

/// A `.keras` file is a zip archive of this folder.
pub(crate) fn of_folder(folder: &Path) -> Option<Error> {
    let is_keras = ["config.json", "model.weights.h5"].iter().all(|name| folder.join(name).exists());
    is_keras.then(|| error!("it is a Keras model, not a TensorFlow graph").note("try", EXPORT_KERAS))
}
