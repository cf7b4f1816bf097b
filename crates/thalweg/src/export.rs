use std::env;
use std::path::{Path, PathBuf};

use thalweg_export::c::{self, Toolchain};
use thalweg_export::{Cut, Devices, Feed, Fetch, Lifted, Program, Variables};
use thalweg_formats::PartialShape;
use thalweg_tensor::{error, require};

use crate::signature::listing;
use crate::{Model, Result, Signature, TensorSpec, guarded};

/// Which part of a model to compile ahead of time into a C library, for which sizes and for which machine.
///
/// ```no_run
/// // In build.rs:
/// let model = thalweg::Model::load("spirals")?;
/// thalweg::Export::new(&model).shape("points", &[1, 2]).build("spirals")?;
/// # Ok::<(), thalweg::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Export<'a> {
    model: &'a Model,
    signature: Option<String>,
    shapes: Vec<(String, Vec<usize>)>,
    outputs: Vec<String>,
    lifts_variables: bool,
    config: Option<PathBuf>,
    target: Option<String>,
    cc: Option<String>,
}

impl<'a> Export<'a> {
    /// All of the default signature, with its variables as constants.
    pub fn new(model: &'a Model) -> Export<'a> {
        Export {
            model,
            signature: None,
            shapes: Vec::new(),
            outputs: Vec::new(),
            lifts_variables: false,
            config: None,
            target: None,
            cc: None,
        }
    }

    /// Another signature than the default one.
    #[must_use]
    pub fn signature(mut self, key: &str) -> Self {
        self.signature = Some(key.into());
        self
    }

    /// Fixes the sizes of an input. A tensor of the graph that is no input becomes one, with this name as its key.
    #[must_use]
    pub fn shape(mut self, key: &str, shape: &[usize]) -> Self {
        self.shapes.push((key.into(), shape.into()));
        self
    }

    /// Adds an output: a key of the signature, a tensor of the graph, or a node to run for its effects.
    /// Without any, the outputs are the signature's.
    #[must_use]
    pub fn output(mut self, name: &str) -> Self {
        if self.outputs.iter().all(|output| output != name) {
            self.outputs.push(name.into());
        }
        self
    }

    /// Whether variables follow the inputs as arguments, and those that are assigned follow the outputs as results.
    #[must_use]
    pub fn variables(mut self, are_lifted: bool) -> Self {
        self.lifts_variables = are_lifted;
        self
    }

    /// Takes the feeds, fetches and variables from tfcompile's configuration, in its order, and from nothing else.
    #[must_use]
    pub fn config(mut self, path: impl AsRef<Path>) -> Self {
        self.config = Some(path.as_ref().into());
        self
    }

    /// A triple, an architecture such as `aarch64`, or one CPU: `native`, or a level such as `x86-64-v3`.
    #[must_use]
    pub fn target(mut self, target: &str) -> Self {
        self.target = Some(target.into());
        self
    }

    /// GCC or Clang, with any flags. By default `TARGET-gcc`, or `$CC`, or `cc`.
    #[must_use]
    pub fn cc(mut self, command: &str) -> Self {
        self.cc = Some(command.into());
        self
    }

    /// Writes `NAME.h`, `NAME.hpp`, `NAME.c`, its weights and `libNAME.a` into a folder, or on a refusal nothing.
    pub fn compile(&self, folder: impl AsRef<Path>, name: &str) -> Result<()> {
        c::check_name(name)?;
        let (toolchain, program) = (Toolchain::find(self.target.as_deref(), self.cc.as_deref())?, self.lower(None)?);
        guarded(|| c::compile(&program, name, &toolchain, folder.as_ref()))
    }

    /// For a build script: compiles into `OUT_DIR` for Cargo's target, and tells Cargo to link the library.
    pub fn build(&self, name: &str) -> Result<()> {
        let folder = env::var_os("OUT_DIR")
            .ok_or_else(|| error!(FailedPrecondition, "OUT_DIR is not set: this is for build.rs"))?;
        let foreign = env::var("TARGET").ok().filter(|target| env::var("HOST").as_ref() != Ok(target));
        Export { target: self.target.clone().or(foreign), ..self.clone() }.compile(&folder, name)?;
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=static={name}\ncargo::rustc-link-lib=m");
        Ok(())
    }

    /// For Thalweg's own front ends, and no part of the stable API.
    #[doc(hidden)]
    pub fn lower(&self, devices: Option<Devices>) -> Result<Program> {
        guarded(|| thalweg_export::lower(self.model.session().internals(), &Cut { devices, ..self.cut()? }))
    }

    /// Likewise.
    #[doc(hidden)]
    pub fn freeze(&self) -> Result<thalweg_formats::proto::GraphDef> {
        guarded(|| thalweg_export::frozen::freeze(self.model.session().internals(), self.cut()?))
    }

    fn cut(&self) -> Result<Cut> {
        if let Some(path) = &self.config {
            return Cut::from_config(path);
        }
        let signature = match self.model.signature(self.signature.as_deref()) {
            Err(error) if self.signature.is_some() => return Err(error),
            Err(error) if self.outputs.is_empty() => return Err(error.note("try", "--signature, with one of those")),
            found => found.ok(),
        };
        let mut cut = Cut { fetches: self.fetches(signature)?, ..Cut::default() };
        cut.variables = Variables { lifts_all: self.lifts_variables, listed: Vec::new() };
        let inputs = signature.map_or(&[][..], Signature::inputs);
        let stored = if signature.is_some_and(Signature::is_guessed) { &[] } else { inputs };
        for (key, shape) in &self.shapes {
            let given = PartialShape::known(shape);
            let graph = self.model.session().internals().graph().read();
            let port = graph.port(key);
            let declares =
                |node: &thalweg_formats::proto::NodeDef| node.op == "VarHandleOp" || node.op.starts_with("Variable");
            let tensor = match (stored.iter().find(|input| input.key() == key), port) {
                (Some(input), _) => {
                    let own = shape_of(input);
                    require!(own.admits(shape), "the input {key:?} must have the shape {own}, not {shape:?}");
                    input.tensor_name().into()
                }
                (None, port)
                    if self.lifts_variables && port.as_ref().ok().is_none_or(|it| declares(graph.node(it.node))) =>
                {
                    cut.variables.listed.push(Lifted {
                        key: key.clone(),
                        name: key.clone(),
                        shape: given,
                        is_read_only: false,
                    });
                    continue;
                }
                (None, Ok(port)) => format!("{}:{}", graph.node(port.node).name, port.index),
                (None, Err(_)) => {
                    return Err(error!(NotFound, "there is no input {key:?}").note("inputs", listing(inputs)));
                }
            };
            require!(cut.feeds.iter().all(|feed| feed.tensor != tensor), "the input {key:?} is given two shapes");
            cut.feeds.push(Feed { key: key.clone(), tensor, shape: given, is_kept: true, ..Feed::default() });
        }
        // Once the cut leaves the signature, only what is still needed of it remains.
        let is_whole =
            self.outputs.is_empty() && cut.feeds.iter().all(|feed| stored.iter().any(|it| it.key() == feed.key));
        for input in stored {
            let (key, tensor, shape) = (input.key().into(), input.tensor_name().into(), shape_of(input));
            let default = input.default_value().map(|value| value.0.clone());
            let is_left_to_graph = input.is_optional() && default.is_none() && shape.complete().is_none();
            if !is_left_to_graph && cut.feeds.iter().all(|feed| feed.tensor != tensor) {
                cut.feeds.push(Feed { key, tensor, dtype: None, shape, is_kept: is_whole, default });
            }
        }
        Ok(cut)
    }

    fn fetches(&self, signature: Option<&Signature>) -> Result<Vec<Fetch>> {
        let outputs = signature.map_or(&[][..], Signature::outputs);
        let fetch = |output: &TensorSpec| Fetch { key: output.key().into(), tensor: output.tensor_name().into() };
        if self.outputs.is_empty() {
            signature.iter().try_for_each(|signature| signature.request.as_ref().map(drop).map_err(Clone::clone))?;
            if outputs.is_empty() {
                return Err(error!("the model has no clear outputs").note("try", "--output, with a node"));
            }
            return Ok(outputs.iter().map(fetch).collect());
        }
        let graph = self.model.session().internals().graph().read();
        let named = |name: &String| match outputs.iter().find(|output| output.key() == name) {
            Some(output) => Ok(fetch(output)),
            None if graph.port(name).is_ok() => Ok(Fetch { key: name.clone(), tensor: name.clone() }),
            None => Err(error!(NotFound, "there is no output {name:?}").note("outputs", listing(outputs))),
        };
        self.outputs.iter().map(named).collect()
    }
}

fn shape_of(input: &TensorSpec) -> PartialShape {
    PartialShape(input.shape().map(Vec::from))
}
