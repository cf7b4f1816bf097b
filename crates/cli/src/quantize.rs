//! The flags of `convert` that shrink a TFLite model: its sample data, and the report of what was lost.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use indicatif::DecimalBytes;
use regex::Regex;
use thalweg::{Error, Model, Result, TensorSpec};
use thalweg_export::Program;
use thalweg_export::quantize::{Recipe, Report, Sample, Scheme, node_names, quantize};
use thalweg_formats::tflite;
use thalweg_tensor::{Tensor, require};

use crate::binding::{Binding, Side};
use crate::image::PixelRange;
use crate::noise::noise;
use crate::terminal::plain;
use crate::{Selection, invalid, remark, stream};

/// One sample in this many is kept from calibration, to measure errors on.
const HELD_OUT: usize = 5;
const MAX_TESTS: usize = 64;
const LAYERS_SHOWN: usize = 8;

#[derive(Args)]
#[command(next_help_heading = "Quantization of a .tflite file")]
pub(crate) struct Quantize {
    /// Store weights as float16, or as int8 ("weights"), or make activations int8 too
    #[arg(long, value_name = "SCHEME", value_parser = ["float16", "weights", "int8"])]
    quantize: Option<String>,
    /// Typical inputs, in any form that `run` takes, or a folder of such files. An array may hold many samples
    #[arg(long, value_name = "NAME=DATA", num_args = 1.., requires = "quantize", required_if_eq("quantize", "int8"))]
    calibrate: Vec<String>,
    /// Leave in float32 the nodes in whose names this regular expression is found
    #[arg(long, value_name = "PATTERN", requires = "quantize", value_parser = parse_pattern)]
    keep_float: Vec<Regex>,
    /// What black and white become, where images are given for an input of floats
    #[arg(long, value_name = "RANGE", default_value = "0..1", allow_hyphen_values = true)]
    pixels: PixelRange,
}

pub(crate) struct Outcome {
    pub(crate) model: tflite::Model,
    errors: Report,
    /// What the errors were measured on, in words.
    tests: String,
}

impl Quantize {
    pub(crate) fn scheme(&self) -> Option<Scheme> {
        self.quantize.as_deref().map(|name| match name {
            "float16" => Scheme::Float16,
            "weights" => Scheme::Weights,
            _ => Scheme::Int8,
        })
    }

    pub(crate) fn apply(
        &self,
        model: &Model,
        selection: &Selection,
        program: &Program,
        float: &tflite::Model,
    ) -> Result<Option<Outcome>> {
        let Some(scheme) = self.scheme() else { return Ok(None) };
        let names = || float.subgraphs.iter().flat_map(|it| &it.tensors).flat_map(|tensor| node_names(&tensor.name));
        if let Some(idle) = self.keep_float.iter().find(|pattern| !names().any(|name| pattern.is_match(name))) {
            let error = invalid(format!("no node's name has the pattern {:?} of --keep-float", idle.as_str()));
            return Err(error.note("try", "a name from the report that comes without --keep-float"));
        }
        let (mut calibration, mut tests) = (Vec::new(), Vec::new());
        for (at, sample) in self.samples(model, selection, program)?.into_iter().enumerate() {
            let is_test = scheme != Scheme::Int8 || at % HELD_OUT == HELD_OUT - 1;
            (if is_test && tests.len() < MAX_TESTS { &mut tests } else { &mut calibration }).push(sample);
        }
        let described = match tests.len() {
            _ if self.calibrate.is_empty() => "random numbers, for want of --calibrate".into(),
            0 => "the calibration data, as there is too little to hold any out".into(),
            count => format!("{count} held-out sample{}", if count == 1 { "" } else { "s" }),
        };
        let keeps_float = &|name: &str| self.keep_float.iter().any(|pattern| pattern.is_match(name));
        let tests = if tests.is_empty() { &calibration } else { &tests };
        let recipe = Recipe { scheme, keeps_float, calibration: &calibration, tests };
        let (model, errors) = quantize(model.session().internals(), float, &recipe)?;
        Ok(Some(Outcome { model, errors, tests: described }))
    }

    /// All that is given for an input is cut into pieces of its exported shape. One that runs out starts again.
    fn samples(&self, model: &Model, selection: &Selection, program: &Program) -> Result<Vec<Sample>> {
        let types: Vec<_> =
            program.inputs.iter().map(|slot| (program.dtype(slot.var), program.shape(slot.var))).collect();
        if self.calibrate.is_empty() {
            let mut random = fastrand::Rng::with_seed(0);
            let values = types.iter().map(|(dtype, shape)| Ok(noise(*dtype, shape, &mut random)?.into()));
            return Ok(vec![values.collect::<Result<_>>()?]);
        }
        let binding = Binding::empty(model, selection)?;
        let specs: Vec<_> =
            program.inputs.iter().map(|slot| binding.resolve(&slot.key, Side::Input)).collect::<Result<_>>()?;
        let mut pools = vec![Vec::<u8>::new(); specs.len()];
        let mut take = |spec: &TensorSpec, value: &Tensor| {
            let fed = specs.iter().position(|it| it.tensor_name() == spec.tensor_name());
            let Some(at) = fed else { return Ok(()) };
            let (key, shape, given) = (spec.key(), &types[at].1, value.shape());
            let fits = given.ends_with(shape.get(1..).unwrap_or_default());
            require!(
                fits,
                "an array of the shape {given:?} holds no samples of the input {key:?}, whose shape is {shape:?}"
            );
            thalweg_tensor::allowance::reserve(&mut pools[at], value.bytes().len())?;
            pools[at].extend(value.bytes());
            Ok(())
        };
        for argument in &self.calibrate {
            for argument in files_of(argument)? {
                self.read(Binding::empty(model, selection)?, argument, &mut take)?;
            }
        }
        let lengths = types.iter().map(|(dtype, shape)| dtype.width() * shape.iter().product::<usize>());
        let (lengths, mut count): (Vec<_>, _) = (lengths.collect(), 1);
        for ((spec, pool), &length) in specs.iter().zip(&pools).zip(&lengths).filter(|(_, length)| **length > 0) {
            require!(!pool.is_empty(), "--calibrate has no data for the input {:?}", spec.key());
            count = pool.len().div_ceil(length).max(count);
        }
        let piece = |sample: usize, at: usize| {
            let (pool, length) = (&pools[at], lengths[at]);
            let bytes: Vec<_> = pool.iter().cycle().skip(sample * length).take(length).copied().collect();
            Tensor::from_bytes(types[at].0, &types[at].1, &bytes)
        };
        (0..count).map(|sample| (0..pools.len()).map(|at| piece(sample, at)).collect()).collect()
    }

    fn read(
        &self,
        mut binding: Binding<'_>,
        argument: String,
        take: &mut impl FnMut(&TensorSpec, &Tensor) -> Result<()>,
    ) -> Result<()> {
        binding.takes_stacks = true;
        binding.read_input(&argument, self.pixels)?;
        binding
            .feeds
            .iter()
            .try_for_each(|(spec, value)| take(spec, &value.clone().into()))
            .map_err(|error| error.about(&argument))?;
        let Some(rows) = &binding.rows else { return Ok(()) };
        let (specs, schema) = stream::inputs(&binding, rows.input.as_ref())?;
        let read = File::open(&rows.path).map_err(Error::from).and_then(|file| {
            rows.format.read(file, &schema, &mut |row| {
                specs
                    .iter()
                    .zip(&row.values)
                    .try_for_each(|(spec, value)| value.iter().try_for_each(|it| take(spec, it)))
            })
        });
        read.map_err(|error| error.about(rows.path.display()))?.iter().for_each(|text| remark(text));
        Ok(())
    }
}

/// An argument for each file of the folder that it names, in order. Any other is left as it is.
fn files_of(argument: &str) -> Result<Vec<String>> {
    let name_length = if Path::new(argument).exists() { 0 } else { argument.find('=').map_or(0, |at| at + 1) };
    let (name, folder) = argument.split_at(name_length);
    if !Path::new(folder).is_dir() {
        return Ok(vec![argument.into()]);
    }
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|cause| Error::from(cause).about(folder))?;
    let shown =
        entries.iter().filter(|entry| entry.path().is_file() && !entry.file_name().to_string_lossy().starts_with('.'));
    let mut arguments: Vec<_> = shown.map(|entry| format!("{name}{}", entry.path().display())).collect();
    arguments.sort();
    Ok(arguments)
}

/// A leading star, as in a shell's pattern, adds nothing to a search.
fn parse_pattern(text: &str) -> Result<Regex, regex::Error> {
    Regex::new(text.trim_start_matches('*'))
}

impl Outcome {
    pub(crate) fn report(&self, size: usize, float_size: usize, out: &mut impl Write) -> io::Result<()> {
        let [size, float_size] = [size, float_size].map(|size| DecimalBytes(size as u64));
        writeln!(out, "size: {size}, from {float_size} in float32")?;
        writeln!(out, "relative error of each output, on {}:", self.tests)?;
        for (key, error) in &self.errors.outputs {
            writeln!(out, "  {:8.4}%  {}", error * 100.0, plain(key))?;
        }
        if !self.errors.layers.is_empty() {
            writeln!(out, "layers that lose most, with the error before and after each:")?;
        }
        for layer in self.errors.layers.iter().take(LAYERS_SHOWN) {
            let (before, after) = (layer.before * 100.0, layer.after * 100.0);
            writeln!(out, "  {before:8.4}% {after:8.4}%  {} {}", layer.operator, plain(&layer.name))?;
        }
        Ok(())
    }
}
