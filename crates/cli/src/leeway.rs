//! The files, time and memory that a model is allowed.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use thalweg::Options;

#[derive(Args)]
pub(crate) struct Leeway {
    /// Let the model read under this folder too [default: only under its own]
    #[arg(long, value_name = "DIR", help_heading = "Limits")]
    allow_read: Vec<PathBuf>,
    /// Let the model write and read under this folder [default: it writes nothing]
    #[arg(long, value_name = "DIR", help_heading = "Limits")]
    allow_write: Vec<PathBuf>,
    /// End loading, or any one run, that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds, help_heading = "Limits")]
    deadline: Option<Duration>,
    /// End loading, or any one run, whose tensors need more than this at once, such as 512MB or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    memory_cap: Option<usize>,
}

impl Leeway {
    pub(crate) fn options(&self, options: Options) -> Options {
        let options = self.allow_read.iter().fold(options, Options::allow_read);
        let options = self.allow_write.iter().fold(options, Options::allow_write);
        let options = self.deadline.into_iter().fold(options, Options::deadline);
        self.memory_cap.into_iter().fold(options, Options::memory_cap)
    }
}

pub(crate) fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("it must be a number of seconds, such as 0.5")
}

pub fn parse_size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::parse_size(text).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or("it must be a size, such as 512MB or 2GiB")
}
