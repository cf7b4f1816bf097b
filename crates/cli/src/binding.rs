//! From the names and values on a command line to a session's feeds and fetches.

use std::path::PathBuf;

use clap::Args;
use thalweg::{Code, DType, Error, Model, Result, Signature, Tensor, TensorSpec};
use thalweg_rows::Format;

use crate::image::PixelRange;
use crate::{Selection, invalid, json, suggestion};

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
