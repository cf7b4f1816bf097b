use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use thalweg_formats::access::Access;
use thalweg_formats::saved_model::SavedModel;
use thalweg_formats::source::{self, Choices};

use crate::Result;

/// Which parts of a graph are compiled. The rest is evaluated op by op, to the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compile {
    /// Evaluate every op on its own.
    Never,
    /// Compile what is likely to repay it.
    Auto,
    /// Compile all that can be compiled, initialisers too.
    Always,
}

/// How exactly `float32` matrix products and convolutions with weights are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// In `float32`, as TensorFlow does.
    F32,
    /// With operands rounded to bfloat16 and sums in `float32`, if the CPU has instructions for that.
    Bf16,
}

/// How to load a model.
///
/// ```
/// use thalweg::{Compile, Model, Options};
///
/// # std::env::set_current_dir("../..")?;
/// let options = Options::new().threads(1).tags(["serve"]).compile(Compile::Never);
/// let model = Model::load_with("examples/spirals", &options)?;
/// assert_eq!(model.compilations(), 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) runtime: thalweg_runtime::Options,
    tags: Option<Vec<String>>,
    checkpoint: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Options {
        let runtime = thalweg_runtime::Options { files: Some(Access::default()), ..Default::default() };
        Options { runtime, tags: None, checkpoint: None }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Options {
        Options::default()
    }

    /// The threads of one run, counting the caller's, so 1 starts none. 0, the default, means one for each core.
    pub fn threads(mut self, count: usize) -> Options {
        self.runtime.threads = NonZero::new(count);
        self
    }

    /// Selects the graph of a SavedModel that has exactly these tags. The default is its only graph, or else `serve`.
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Options {
        self.tags = Some(tags.into_iter().map(Into::into).collect());
        self
    }

    /// The default is what the environment variable `THALWEG_PRECISION` says, or else [`Precision::F32`].
    pub fn precision(mut self, precision: Precision) -> Options {
        self.runtime.bf16 = Some(precision == Precision::Bf16);
        self
    }

    /// The default is what the environment variable `THALWEG_COMPILE` says, or else [`Compile::Auto`].
    pub fn compile(mut self, mode: Compile) -> Options {
        self.runtime.compile = Some(match mode {
            Compile::Never => thalweg_runtime::Compile::Never,
            Compile::Auto => thalweg_runtime::Compile::Auto,
            Compile::Always => thalweg_runtime::Compile::Always,
        });
        self
    }

    /// Restores the variables from this checkpoint: a prefix such as `model.ckpt-100`, or a folder with a latest one.
    /// The default is a SavedModel's own, or for a `.meta` file the one of the same name, or else its folder's latest.
    pub fn checkpoint(mut self, path: impl AsRef<Path>) -> Options {
        let path = path.as_ref();
        self.checkpoint = Some(path.into());
        self.allow_read(if path.is_dir() { path } else { source::folder_of(path) })
    }

    /// Lets the model read under this folder too. By default it reads only under its own, with links resolved.
    pub fn allow_read(mut self, folder: impl AsRef<Path>) -> Options {
        self.runtime.files.get_or_insert_default().allow_read(folder.as_ref());
        self
    }

    /// Lets the model write and read under this folder. By default it writes nothing.
    pub fn allow_write(mut self, folder: impl AsRef<Path>) -> Options {
        self.runtime.files.get_or_insert_default().allow_write(folder.as_ref());
        self
    }

    /// Ends a run that has taken this long with [`Code::DeadlineExceeded`](crate::Code), once its current op is done.
    /// Restoring and initialising the model count as one run.
    pub fn deadline(mut self, time: Duration) -> Options {
        self.runtime.allowance.time = Some(time);
        self
    }

    /// Ends a run with [`Code::ResourceExhausted`](crate::Code) if its tensors need more than this many bytes at once,
    /// beyond those that were held when it began. Restoring and initialising the model count as one run.
    pub fn memory_cap(mut self, bytes: usize) -> Options {
        self.runtime.allowance.memory = Some(bytes);
        self
    }

    /// Asks `is_cancelled` between a run's ops, on the thread that called it, so it must be quick. Once it says yes, that
    /// run ends with [`Code::Cancelled`](crate::Code).
    pub fn cancel_when(mut self, is_cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Options {
        self.runtime.allowance.interrupt = Some(Arc::new(is_cancelled));
        self
    }

    /// For Thalweg's own front ends, and no part of the stable API.
    #[doc(hidden)]
    pub fn open(&self, path: &Path) -> Result<SavedModel> {
        let (tags, checkpoint) = (self.tags.as_deref(), self.checkpoint.as_deref());
        let mut model = source::open(path, Choices { tags, checkpoint, access: &self.runtime.files() })?;
        thalweg_tflite::translate(&mut model).map(|()| model)
    }
}

/// Sends logs to standard error if the environment variable `THALWEG_LOG` names a level, such as `info`.
///
/// Logs are `tracing` events, so a program that has a subscriber of its own need not call this.
pub fn log_if_asked() {
    thalweg_runtime::log_if_asked();
}
