//! The `thalweg` program, as a function that the Python package calls too.
//!
//! The program is stable, and this library is internal to Thalweg.

#![forbid(unsafe_code)]

mod bench;
mod binding;
mod compile;
mod convert;
mod cut;
mod explain;
mod grad;
mod image;
mod input;
mod inspect;
mod json;
mod leeway;
mod manual;
mod noise;
mod ops;
mod profile;
mod quantize;
mod run;
mod shape;
mod sound;
mod stream;
mod subject;
mod suggestion;
mod table;
mod terminal;
mod view;

use std::ffi::OsString;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
pub use leeway::parse_size;
use thalweg::{Code, Error, Options};
pub use view::view_of;

/// Compile and run TensorFlow models, with no TensorFlow inside.
#[derive(Parser)]
#[command(name = "thalweg", version, after_help = ENVIRONMENT)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to compute with; 1 starts none [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Computing")]
    threads: Option<NonZero<usize>>,
    /// With bf16, products round their operands to bfloat16 if the CPU can multiply those [default: f32]
    #[arg(long, global = true, value_parser = ["f32", "bf16"], help_heading = "Computing")]
    precision: Option<String>,
}

const ENVIRONMENT: &str = "Environment:
  THALWEG_COMPILE  never, auto or always: evaluate op by op, or compile
  THALWEG_LOG      error, warn, info, debug or trace: log to standard error";

#[derive(Subcommand)]
enum Command {
    /// List a model's signatures, inputs, outputs and ops, or find its nodes
    Inspect(inspect::Inspect),
    /// Say how a model will run: its clusters, kernels and guards
    Explain(explain::Explain),
    /// Draw a model's graph in the browser, with its clusters, kernels and time
    View(view::View),
    /// Run a model once, or on each row of a file
    Run(run::Run),
    /// Give the gradient of an output by inputs or variables, or save a model that does
    Grad(grad::Grad),
    /// Measure a model's start-up time, latency and memory
    Bench(bench::Bench),
    /// Compile a model into a C library
    Compile(compile::Compile),
    /// Write a model in another format
    Convert(convert::Convert),
    /// List the ops that Thalweg can run
    Ops(ops::Ops),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, as in: thalweg manual | man -l -
    Manual,
    /// Compare a model's answers with TensorFlow's (in the Python package)
    Verify(Unparsed),
    /// Score Parquet files, here or on Ray (in the Python package)
    Score(Unparsed),
}

#[derive(Args)]
struct Unparsed {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
    words: Vec<OsString>,
}

/// Which model a command is about, and which part of it.
#[derive(Args)]
struct Selection {
    /// A SavedModel, GraphDef, .meta file, TF1 Hub module, TF.js graph model or .tflite file, or a folder or archive that
    /// holds one
    model: PathBuf,
    /// The signature [default: serving_default, or the only one]
    #[arg(long, value_name = "S")]
    signature: Option<String>,
    /// The tags of a SavedModel's graph, with commas between [default: serve, or those of the only graph]
    #[arg(long, value_name = "T")]
    tags: Option<String>,
    /// The checkpoint to restore, as a prefix or a folder [default: the model's own, or its folder's latest]
    #[arg(long, value_name = "PREFIX")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    leeway: leeway::Leeway,
}

impl Selection {
    fn options(&self, options: Options) -> Options {
        let options = self.checkpoint.iter().fold(self.leeway.options(options), Options::checkpoint);
        match &self.tags {
            Some(tags) => options.tags(tags.split(',').map(str::trim).filter(|tag| !tag.is_empty())),
            None => options,
        }
    }
}

/// Why a command stopped.
enum Failure {
    Model(Error),
    /// Standard output could not be written.
    Output(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Model(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Failure::Output(error)
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Code::InvalidArgument, message)
}

/// Tells of a choice that changes the results, on standard error.
fn remark(text: &str) {
    let _ = writeln!(io::stderr(), "note: {}", terminal::plain(text));
}

/// Runs a command line, whose first word is the program's name, and gives the exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = Cli::parse_from(words);
    thalweg::log_if_asked();
    let options = Options::new().threads(cli.threads.map_or(0, NonZero::get));
    let options = match cli.precision.as_deref() {
        Some("bf16") => options.precision(thalweg::Precision::Bf16),
        Some(_) => options.precision(thalweg::Precision::F32),
        None => options,
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = match cli.command {
        Command::Inspect(command) => command.execute(options, &mut out),
        Command::Explain(command) => command.execute(options, &mut out),
        Command::View(command) => command.execute(options),
        Command::Run(command) => command.execute(options, &mut out),
        Command::Grad(command) => command.execute(options, &mut out),
        Command::Bench(command) => command.execute(options, &mut out),
        Command::Compile(command) => command.execute(options),
        Command::Convert(command) => command.execute(options, &mut out),
        Command::Verify(_) | Command::Score(_) => {
            let error = Error::new(Code::Unimplemented, "this command comes with Thalweg's Python package");
            Err(error.note("try", "pip install '.[verify,score]' in a checkout of Thalweg").into())
        }
        Command::Completions { shell } => manual::write_completions(shell, &mut out).map_err(Failure::from),
        Command::Manual => manual::write_page(&mut out).map_err(Failure::from),
        Command::Ops(command) => command.execute(&mut out),
    };
    let error = match outcome.and_then(|()| Ok(out.flush()?)) {
        Ok(()) => return 0,
        // The reader has had all that it wanted, as `head` does.
        Err(Failure::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe => return 0,
        Err(Failure::Output(cause)) => Error::from(cause).about("standard output"),
        Err(Failure::Model(error)) => error,
    };
    let status = error.code().name();
    let lines: Vec<_> = error.note("status", status).to_string().split('\n').map(terminal::plain).collect();
    let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
    1
}
