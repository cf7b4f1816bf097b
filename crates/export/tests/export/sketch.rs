//! Building a graph, and running what is exported from it.

use std::fs;
use std::process::Command;

use tempfile::TempDir;
use thalweg_export::c::{self, Toolchain};
use thalweg_export::{Cut, Feed, Fetch, Program, lower};
use thalweg_graph::{Draft, Graph, PartialShape, Port, Request, attr};
use thalweg_ir::Machine;
use thalweg_runtime::{Options, Session, SharedGraph};
use thalweg_tensor::{DType, Result, Tensor};

#[derive(Default)]
pub struct Sketch {
    pub graph: Graph,
    pub feeds: Vec<(Port, Tensor)>,
}

pub fn noise(shape: &[usize]) -> Tensor {
    let count = shape.iter().product::<usize>();
    Tensor::new(shape, (0..count).map(|at| ((at * at + count) % 23) as f32 / 11.0 - 1.0).collect()).unwrap()
}

impl Sketch {
    pub fn draft(&self, op: &str, inputs: &[Port]) -> Draft {
        let name = format!("{op}_{}", self.graph.ids().len());
        inputs.iter().fold(Draft::new(op, &name), |draft, &input| draft.input(input))
    }

    #[track_caller]
    pub fn with(&mut self, op: &str, inputs: &[Port], finish: impl FnOnce(Draft) -> Draft) -> Port {
        self.graph.add(finish(self.draft(op, inputs))).unwrap().output(0)
    }

    #[track_caller]
    pub fn op(&mut self, op: &str, inputs: &[Port]) -> Port {
        self.with(op, inputs, |draft| draft)
    }

    pub fn constant(&mut self, value: Tensor) -> Port {
        self.with("Const", &[], |it| it.attr("dtype", value.dtype()).attr("value", attr::tensor_proto(&value).unwrap()))
    }

    pub fn input(&mut self, example: Tensor) -> Port {
        let port = self.with("Placeholder", &[], |draft| draft.attr("dtype", example.dtype()));
        self.feeds.push((port, example));
        port
    }

    pub fn cut(&self, fetches: &[Port]) -> Cut {
        let feed = |(port, example): &(Port, Tensor)| {
            let (key, shape) = (self.graph.name_of(*port), PartialShape::known(example.shape()));
            Feed { tensor: key.clone(), key, shape, is_kept: true, ..Feed::default() }
        };
        let fetch = |&port: &Port| Fetch { key: self.graph.name_of(port), tensor: self.graph.name_of(port) };
        let (feeds, fetches) = (self.feeds.iter().map(feed).collect(), fetches.iter().map(fetch).collect());
        Cut { feeds, fetches, keeps_order: true, ..Cut::default() }
    }

    fn session(&self) -> Session {
        let graph = SharedGraph::default();
        *graph.write() = self.graph.clone();
        Session::new(graph, &Options::default()).unwrap()
    }

    pub fn lower(&self, cut: &Cut) -> Result<Program> {
        lower(&self.session(), cut)
    }

    /// The program, and its library for each compiler command, must give what the run time does on each set of inputs.
    #[track_caller]
    pub fn check(&self, fetches: &[Port], compilers: &[&str], others: &[Vec<Tensor>]) -> Program {
        let (feeds, examples): (_, Vec<_>) = self.feeds.iter().cloned().unzip();
        let request = Request { feeds, fetches: fetches.into(), targets: Vec::new() };
        let program = self.lower(&self.cut(fetches)).unwrap();
        let libraries: Vec<_> = compilers.iter().map(|cc| Library::new(&program, cc)).collect();
        for inputs in others.iter().chain([&examples]) {
            let code = |error: thalweg_tensor::Error| error.code() as i32;
            let expected = self.session().run(&request, inputs.iter().cloned()).map_err(code);
            let interpreted = program.run(&Machine::new(1), inputs).map_err(code);
            for outcome in libraries.iter().map(|library| library.run(&program, inputs)).chain([interpreted]) {
                assert_eq!(outcome.as_ref().err(), expected.as_ref().err());
                for (at, (got, wanted)) in outcome.iter().flatten().zip(expected.iter().flatten()).enumerate() {
                    assert!(are_close(got, wanted), "{}: {got:?}, not {wanted:?}", program.outputs[at].key);
                }
            }
        }
        program
    }
}

pub fn are_close(got: &Tensor, wanted: &Tensor) -> bool {
    let is_close =
        |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * b.abs().max(1.0) || a == b || a.is_nan() && b.is_nan();
    match (got.values::<f32>(), wanted.values::<f32>()) {
        (Ok(ours), Ok(theirs)) => got.shape() == wanted.shape() && ours.iter().zip(theirs).all(is_close),
        _ => got == wanted,
    }
}

/// A compiler for this machine's CPU alone, which is the quickest.
pub const NATIVE: &[&str] = &[if cfg!(target_arch = "x86_64") { "cc -march=native" } else { "cc" }];

/// Linked with `driver.c`.
pub struct Library(pub TempDir);

impl Library {
    pub fn new(program: &Program, cc: &str) -> Library {
        let (folder, cc) = (tempfile::tempdir().unwrap(), format!("{cc} -Wall -Wextra -Werror"));
        c::compile(program, "model", &Toolchain::find(None, Some(&cc)).unwrap(), folder.path()).unwrap();
        let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/driver.c");
        let link =
            Command::new("cc").current_dir(&folder).args(["-I.", driver, "libmodel.a", "-lm", "-o", "driver"]).status();
        assert!(link.unwrap().success());
        Library(folder)
    }

    pub fn run(&self, program: &Program, inputs: &[Tensor]) -> Result<Vec<Tensor>, i32> {
        let (mut command, file) = (Command::new(self.0.path().join("driver")), |name: String| self.0.path().join(name));
        for (at, input) in inputs.iter().enumerate() {
            fs::write(file(format!("in{at}")), input.bytes()).unwrap();
            command.arg(file(format!("in{at}")));
        }
        let types: Vec<(DType, _)> =
            program.outputs.iter().map(|it| (program.dtype(it.var), program.shape(it.var))).collect();
        for (at, (dtype, shape)) in types.iter().enumerate() {
            command.arg(file(format!("out{at}"))).arg((dtype.width() * shape.iter().product::<usize>()).to_string());
        }
        let read =
            |at: usize| Tensor::from_bytes(types[at].0, &types[at].1, &fs::read(file(format!("out{at}"))).unwrap());
        match command.status().unwrap().code().unwrap() {
            0 => Ok((0..types.len()).map(|at| read(at).unwrap()).collect()),
            status => Err(status),
        }
    }
}
