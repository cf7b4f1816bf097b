use std::io::Write;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use thalweg::{Model, Options, Result};

use crate::binding::{Binding, Wiring};
use crate::leeway::parse_seconds;
use crate::noise::{Noise, blame_noise};
use crate::profile::Profile;
use crate::terminal::plain;
use crate::{Failure, Selection, json};

/// A timed measurement stops here, which bounds the memory that its own records add to the peak.
const MAX_TIMED_RUNS: usize = 100_000;
const PERCENTILES: [(&str, usize); 5] = [("min", 0), ("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)];

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg bench model --shape image=1,224,224,3     On noise of this shape
  thalweg bench model --input inputs.npz --profile  With the time of each kernel")]
pub(crate) struct Bench {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    wiring: Wiring,
    #[command(flatten)]
    noise: Noise,
    /// How long to measure for
    #[arg(long, default_value = "3", value_parser = parse_seconds)]
    seconds: Duration,
    /// Measure exactly this many runs instead
    #[arg(long, value_name = "N", conflicts_with = "seconds")]
    runs: Option<NonZero<usize>>,
    /// Also list each kernel with its nodes, its time and its share of the machine's peak
    #[arg(long)]
    profile: bool,
    /// Write the kernels of one run as a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub(crate) fn execute(&self, options: Options, out: &mut impl Write) -> Result<(), Failure> {
        let (model, load) = timed(|| Model::load_with(&self.selection.model, &self.selection.options(options)))?;
        let mut binding = Binding::new(&model, &self.selection, &self.wiring)?;
        let given = binding.feeds.len();
        self.noise.feed(&mut binding)?;
        let (_, first_run) = timed(|| binding.run()).map_err(|error| blame_noise(error, &binding.feeds[given..]))?;
        let latencies = self.measure(&binding)?;
        let percentiles =
            PERCENTILES.map(|(name, share)| (name, latencies[(latencies.len() * share).div_ceil(100).max(1) - 1]));
        let peak_memory = peak_memory();
        let profile = (self.profile || self.trace.is_some()).then(|| Profile::measure(&binding)).transpose()?;
        if let Some((profile, path)) = profile.as_ref().zip(self.trace.as_ref()) {
            profile.save_trace(path)?;
        }
        let profile = profile.filter(|_| self.profile);

        if self.json {
            let inputs = binding.feeds.iter().map(|(spec, tensor)| (spec.key(), tensor.shape()));
            let mut report = json!({
                "inputs": serde_json::Value::from_iter(inputs),
                "load_seconds": load.as_secs_f64(),
                "first_result_seconds": (load + first_run).as_secs_f64(),
                "runs": latencies.len(),
                "latency_seconds": serde_json::Value::from_iter(percentiles.map(|(name, time)| (name, time.as_secs_f64()))),
                "compilations": model.compilations(),
                "peak_memory_bytes": peak_memory,
            });
            if let Some(profile) = &profile {
                report["profile"] = profile.json();
            }
            return Ok(writeln!(out, "{}", json::text(&report))?);
        }
        for (spec, tensor) in &binding.feeds {
            writeln!(out, "input         {}  {}{:?}", plain(spec.key()), tensor.dtype(), tensor.shape())?;
        }
        writeln!(out, "first result  {:.1?}  (load {load:.1?}, first run {first_run:.1?})", load + first_run)?;
        let percentiles = percentiles.map(|(name, time)| format!("{name} {time:.1?}")).join("  ");
        writeln!(out, "latency       {percentiles}  ({} runs)", latencies.len())?;
        if let Some(bytes) = peak_memory {
            writeln!(out, "peak memory   {:.1} MB", bytes as f64 / 1e6)?;
        }
        Ok(profile.map_or(Ok(()), |profile| profile.print(out))?)
    }

    /// The latency of each run, in ascending order. There is at least one.
    fn measure(&self, binding: &Binding<'_>) -> Result<Vec<Duration>> {
        let style = ProgressStyle::with_template("measuring {wide_bar} {percent}%").expect("the template is valid");
        let bar = ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear);
        let (began, mut latencies, mut progress) = (Instant::now(), Vec::new(), 0.0);
        while progress < 1.0 {
            latencies.push(timed(|| binding.run())?.1);
            let of_runs = latencies.len() as f64 / self.runs.map_or(MAX_TIMED_RUNS, NonZero::get) as f64;
            let of_time = if self.runs.is_some() { 0.0 } else { began.elapsed().div_duration_f64(self.seconds) };
            progress = of_runs.max(of_time);
            bar.set_position((progress * 100.0) as u64);
        }
        latencies.sort();
        Ok(latencies)
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let began = Instant::now();
    Ok((work()?, began.elapsed()))
}

/// The most memory that the process has had resident, where the system says.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
