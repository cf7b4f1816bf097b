//! Reading the value of `--input`: a literal, or a file of any kind that holds tensors.

use std::fs::{self, File};
use std::path::Path;

use serde_json::Value;
use thalweg::{DType, Error, Result, Tensor, TensorSpec, numpy};
use thalweg_rows::Format;

use crate::binding::{Binding, Rows, Side};
use crate::image::{self, PixelRange};
use crate::{invalid, json, sound, stream};

impl Binding<'_> {
    pub(crate) fn read_input(&mut self, argument: &str, pixels: PixelRange) -> Result<()> {
        let is_all_value = argument.trim_start().starts_with(['[', '{', '"']) || Path::new(argument).is_file();
        let named = argument.split_once('=').filter(|_| !is_all_value);
        let (name, value) = named.map_or((None, argument), |(name, value)| (Some(name), value));
        if let Ok(literal) = serde_json::from_str(value) {
            return self.read_json(name, &literal);
        }
        let (path, input) = (Path::new(value), name.map(|name| self.resolve(name, Side::Input)).transpose()?);
        let is_like_a_path = path.extension().is_some_and(|end| end.to_string_lossy().starts_with(char::is_alphabetic));
        if !path.exists() && (!is_like_a_path || value.starts_with(['[', '{', '"'])) {
            return Err(not_a_value(value, &self.input(name)?));
        }
        if let Some(format) = Format::of(path, &stream::schema(self, input.as_ref())?) {
            return match self.rows.replace(Rows { path: path.into(), format, input }) {
                Some(first) => Err(invalid(format!("both {} and {value} hold rows: give one", first.path.display()))),
                None => Ok(()),
            };
        }
        let about_file = |error: Error| error.about(value);
        let has_ending = |ending| value.to_ascii_lowercase().trim_end_matches(".gz").ends_with(ending);
        if has_ending(".npz") {
            return self.read_archive(name, value);
        }
        if has_ending(".json") {
            let content = File::open(path).map_err(Error::from).and_then(thalweg_rows::json::read_whole);
            return content.and_then(|content| self.read_json(name, &content)).map_err(about_file);
        }
        let spec = self.input(name)?;
        let tensor = if has_ending(".npy") {
            numpy::read_npy(path)?
        } else {
            fs::read(path).map_err(Error::from).and_then(|content| media(content, &spec, pixels)).map_err(about_file)?
        };
        self.feed(spec, tensor)
    }

    /// One tensor, or an object of them by name, which may be the `inputs` of a request to TensorFlow Serving.
    fn read_json(&mut self, name: Option<&str>, value: &Value) -> Result<()> {
        match value.as_object().filter(|object| name.is_none() && !thalweg_rows::json::is_element(object)) {
            Some(request) if request.contains_key("inputs") && self.resolve("inputs", Side::Input).is_err() => {
                self.read_json(None, &request["inputs"])
            }
            Some(named) => named.iter().try_for_each(|(name, value)| self.read_json(Some(name), value)),
            None => {
                let spec = self.input(name)?;
                let tensor = literal(value, &spec)?;
                self.feed(spec, tensor)
            }
        }
    }

    fn read_archive(&mut self, name: Option<&str>, path: &str) -> Result<()> {
        if name.is_some() {
            return Err(invalid("a .npz file names its own arrays").note("try", format!("--input {path}")));
        }
        numpy::read_npz(path)?.into_iter().try_for_each(|(key, tensor)| {
            // numpy.savez calls its unnamed arrays arr_0, arr_1 and so on.
            let by_position = |error: Error| match key.strip_prefix("arr_") {
                Some(position) => self.resolve(position, Side::Input).map_err(|_| error),
                None => Err(error),
            };
            let spec = self.resolve(&key, Side::Input).or_else(by_position);
            spec.and_then(|spec| self.feed(spec, tensor)).map_err(|error| error.about(path))
        })
    }
}

fn not_a_value(text: &str, spec: &TensorSpec) -> Error {
    let cause = serde_json::from_str::<Value>(text).err().map(|cause| cause.to_string()).unwrap_or_default();
    let error = invalid(format!("\"{:.60}\" is neither JSON ({cause}) nor a file", text.escape_debug().to_string()));
    let error = error.about(format_args!("the input {:?}", spec.key()));
    match spec.dtype() {
        DType::String => error.note("try", r#"double quotes inside the shell's own, as in 'NAME=["text"]'"#),
        _ => error.note("wanted", spec.to_string()),
    }
}

/// A string input takes any file as it is, and a numeric one an image or a sound.
fn media(content: Vec<u8>, spec: &TensorSpec, pixels: PixelRange) -> Result<Tensor> {
    match spec.dtype() {
        DType::String => Tensor::from_strings(&vec![1; spec.shape().map_or(0, <[_]>::len)], [content]),
        _ if image::is_one(&content) => image::decode(content, spec, pixels),
        _ if sound::is_one(&content) => sound::decode(&content, spec),
        _ => Err(invalid(format!("Thalweg cannot read this kind of file for the input {:?}", spec.key()))
            .note("reads", "PNG, JPEG, GIF, BMP, WAV, TFRecord, .npy, .npz, .json, .jsonl, .csv, .tsv")),
    }
}

fn literal(value: &Value, spec: &TensorSpec) -> Result<Tensor> {
    let tensor = json::to_tensor(value, spec.dtype());
    let tensor = tensor.map_err(|error| error.about(format_args!("the input {:?}", spec.key())))?;
    // `[]` cannot spell the sizes of the axes inside it.
    match spec.shape().and_then(|sizes| sizes.get(tensor.shape().len()..)) {
        Some(inner) if tensor.is_empty() => {
            let inner = inner.iter().map(|size| size.unwrap_or(0));
            Tensor::zeros(spec.dtype(), &tensor.shape().iter().copied().chain(inner).collect::<Vec<_>>())
        }
        _ => Ok(tensor),
    }
}
