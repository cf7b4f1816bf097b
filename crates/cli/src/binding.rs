//! From the names and values on a command line to a session's feeds and fetches.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;
use thalweg::{Code, DType, Error, Model, Result, Signature, Tensor, TensorSpec, numpy};
use thalweg_rows::Format;

use crate::image::{self, PixelRange};
use crate::{Selection, invalid, json, sound, stream, suggestion};

/// What to give a model, and what to ask of it.
#[derive(Args)]
pub(crate) struct Wiring {
    /// An input. NAME is a signature key, a position or any tensor of the graph, and may be left out if there is one
    /// input. VALUE is a JSON literal, or a .npy, .json, image or WAV file. A .npz or .json file on its own gives
    /// several inputs by key, and a CSV, JSON Lines or TFRecord file gives them row by row
    #[arg(long = "input", short, value_name = "NAME=VALUE", num_args = 1.., allow_negative_numbers = true)]
    pub(crate) inputs: Vec<String>,
    /// An output: a signature key, a position or any tensor of the graph [default: the signature's outputs]
    #[arg(long = "output", short, value_name = "NAME", num_args = 1..)]
    pub(crate) outputs: Vec<String>,
    /// What black and white become, where an image is given for an input of floats
    #[arg(long, value_name = "RANGE", default_value = "0..1", allow_hyphen_values = true)]
    pixels: PixelRange,
}

/// A run that is ready to be made.
pub(crate) struct Binding<'a> {
    pub(crate) model: &'a Model,
    selection: &'a Selection,
    /// A model may have no default signature, which is no obstacle to a run that names only tensors.
    signature: Result<&'a Signature>,
    pub(crate) feeds: Vec<(TensorSpec, Tensor)>,
    /// Each with its name as it was asked for.
    pub(crate) fetches: Vec<(String, TensorSpec)>,
    pub(crate) rows: Option<Rows>,
    /// Whether a value may be many samples of its input, and so have another shape.
    pub(crate) takes_stacks: bool,
}

/// A file that gives inputs row by row.
pub(crate) struct Rows {
    pub(crate) path: PathBuf,
    pub(crate) format: Format,
    /// The one input that it was named for. Otherwise it gives all that have no other value.
    pub(crate) input: Option<TensorSpec>,
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Input,
    Output,
}

impl<'a> Binding<'a> {
    pub(crate) fn new(model: &'a Model, selection: &'a Selection, wiring: &Wiring) -> Result<Binding<'a>> {
        Binding::empty(model, selection)?.wired(wiring)
    }

    pub(crate) fn empty(model: &'a Model, selection: &'a Selection) -> Result<Binding<'a>> {
        let signature = match model.signature(selection.signature.as_deref()) {
            Err(error) if selection.signature.is_some() => return Err(error),
            Err(error) => Err(error.note("try", "--signature, with one of those")),
            found => found,
        };
        Ok(Binding {
            model,
            selection,
            signature,
            feeds: Vec::new(),
            fetches: Vec::new(),
            rows: None,
            takes_stacks: false,
        })
    }

    pub(crate) fn wired(mut self, wiring: &Wiring) -> Result<Binding<'a>> {
        for name in &wiring.outputs {
            if self.fetches.iter().all(|(asked, _)| asked != name) {
                self.fetches.push((name.clone(), self.resolve(name, Side::Output)?));
            }
        }
        if self.fetches.is_empty() {
            let signature = self.signature.clone()?;
            self.fetches.extend(signature.outputs().iter().map(|output| (output.key().into(), output.clone())));
            if self.fetches.is_empty() {
                return Err(invalid(format!("{signature} has no clear outputs")).note("try", "--output, with a node"));
            }
        }
        wiring.inputs.iter().try_for_each(|argument| self.read_input(argument, wiring.pixels))?;
        Ok(self)
    }

    /// A tensor for each of the fetches.
    pub(crate) fn run(&self) -> Result<Vec<Tensor>> {
        if let Some(rows) = &self.rows {
            return Err(invalid(format!("{} holds rows, which only thalweg run reads", rows.path.display())));
        }
        self.run_with(&[])
    }

    /// As [`Binding::run`], with more feeds. A signature's default serves each input that still has no value.
    pub(crate) fn run_with(&self, more: &[(&TensorSpec, Tensor)]) -> Result<Vec<Tensor>> {
        let defaults = self.unfed().into_iter().filter_map(|input| Some((input, input.default_value()?)));
        let given = self.feeds.iter().map(|(spec, tensor)| (spec, tensor));
        let mut feeds: Vec<(&str, Tensor)> = Vec::new();
        for (spec, tensor) in given.chain(more.iter().map(|(spec, tensor)| (*spec, tensor))).chain(defaults) {
            if feeds.iter().all(|(name, _)| *name != spec.tensor_name()) {
                feeds.push((spec.tensor_name(), tensor.clone()));
            }
        }
        let fetches: Vec<_> = self.fetches.iter().map(|(_, spec)| spec.tensor_name()).collect();
        self.model.session().run(feeds, &fetches, &[]).map_err(|error| self.in_signature_terms(error))
    }

    /// The signature's inputs that have no value yet.
    pub(crate) fn unfed(&self) -> Vec<&'a TensorSpec> {
        let inputs = self.signature.iter().flat_map(|signature| signature.inputs());
        inputs.filter(|input| self.value_of(input).is_none()).collect()
    }

    pub(crate) fn feed(&mut self, spec: TensorSpec, tensor: Tensor) -> Result<()> {
        let tensor = as_numpy_lacks(tensor, spec.dtype())?;
        let is_stack = self.takes_stacks && tensor.dtype() == spec.dtype();
        (if is_stack { Ok(()) } else { spec.check(&tensor) }).map_err(|error| match spec.dtype() {
            wanted if wanted == tensor.dtype() => self.with_command(error),
            DType::String => error,
            wanted => error.note("try", format!("numpy.save(path, array.astype('{}'))", numpy_stand_in(wanted))),
        })?;
        // Two keys of a signature may name one tensor.
        match self.value_of(&spec) {
            None => self.feeds.push((spec, tensor)),
            Some(earlier) if *earlier == tensor => {}
            Some(_) => return Err(invalid(format!("the input {:?} is given two different values", spec.key()))),
        }
        Ok(())
    }

    /// A name is a key of the signature, or else a position in it, or else a tensor of the graph.
    pub(crate) fn resolve(&self, name: &str, side: Side) -> Result<TensorSpec> {
        let in_signature = self.signature.clone().and_then(|signature| {
            let (by_key, all) = match side {
                Side::Input => (signature.input(name), signature.inputs()),
                Side::Output => (signature.output(name), signature.outputs()),
            };
            by_key.or_else(|error| name.parse().ok().and_then(|position: usize| all.get(position)).ok_or(error))
        });
        in_signature.cloned().or_else(|error| match self.model.session().spec(name) {
            Err(cause) if cause.code() == Code::NotFound && cause.nodes().next().is_none() => {
                Err(self.with_command(error))
            }
            in_graph => in_graph,
        })
    }

    /// The input that a name stands for, which may be left out if there is only one.
    pub(crate) fn input(&self, name: Option<&str>) -> Result<TensorSpec> {
        if let Some(name) = name {
            return self.resolve(name, Side::Input);
        }
        let signature = self.signature.clone()?;
        let required: Vec<_> = signature.inputs().iter().filter(|input| !input.is_optional()).collect();
        match (signature.inputs(), &required[..]) {
            ([only], _) | (_, &[only]) => Ok(only.clone()),
            (all, _) => {
                let message = format!("{signature} has {} inputs, so a value needs a name: NAME=VALUE", all.len());
                Err(self.with_command(invalid(message)))
            }
        }
    }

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

    fn value_of(&self, spec: &TensorSpec) -> Option<&Tensor> {
        self.feeds.iter().find(|(fed, _)| fed.tensor_name() == spec.tensor_name()).map(|(_, tensor)| tensor)
    }

    /// Which inputs a run needs depends on what it feeds and fetches, so only the session can say that one is missing.
    fn in_signature_terms(&self, error: Error) -> Error {
        let is_blamed = |input: &&TensorSpec| {
            error.code() == Code::InvalidArgument
                && input.tensor_name().rsplit_once(':').map(|(node, _)| node) == error.nodes().next()
        };
        match (&self.signature, self.unfed().into_iter().find(is_blamed)) {
            (Ok(signature), Some(input)) if !input.is_optional() => {
                let error = invalid(format!("{signature} needs the input {:?}", input.key()));
                self.with_command(error.note("wanted", input.to_string()))
            }
            _ => error,
        }
    }

    fn with_command(&self, error: Error) -> Error {
        match self.signature {
            Ok(signature) => error.note("try", suggestion::run_command(self.selection, signature)),
            Err(_) => error,
        }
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

/// The type that stands for `dtype` in a NumPy file.
fn numpy_stand_in(dtype: DType) -> DType {
    if dtype == DType::BF16 { DType::F32 } else { dtype.storage() }
}

/// Converts from the stand-in for a type that NumPy lacks, and leaves any other tensor alone.
fn as_numpy_lacks(tensor: Tensor, wanted: DType) -> Result<Tensor> {
    match wanted {
        _ if tensor.dtype() == wanted || tensor.dtype() != numpy_stand_in(wanted) => Ok(tensor),
        DType::BF16 => {
            let mut bytes = Vec::new();
            tensor.values::<f32>()?.iter().for_each(|&value| json::push_float(&mut bytes, value.into(), wanted));
            Tensor::from_bytes(wanted, tensor.shape(), &bytes)
        }
        _ => Tensor::from_bytes(wanted, tensor.shape(), tensor.bytes()),
    }
}
