//! Where a run's time goes, kernel by kernel.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use thalweg::Result;
use thalweg_explain::{Call, Kernel, Trial};
use thalweg_formats::access::write_atomically;
use thalweg_kernels::{Machine, peak};
use thalweg_runtime::Cost;

use crate::binding::Binding;
use crate::terminal::plain;

pub(crate) struct Profile {
    trial: Trial,
    peak_flops: f64,
    peak_bytes: f64,
}

impl Profile {
    pub(crate) fn measure(binding: &Binding<'_>) -> Result<Profile> {
        let trial = Trial::of(binding.model.session().internals(), None, true, || binding.run().map(drop));
        if let Some(error) = trial.failure {
            return Err(error);
        }
        let machine = Machine::new(binding.model.threads());
        Ok(Profile {
            trial,
            peak_flops: peak::flops_per_second(&machine),
            peak_bytes: peak::bytes_per_second(&machine)?,
        })
    }

    fn slowest_first(&self) -> Vec<&Kernel> {
        let mut kernels: Vec<_> = self.trial.kernels.iter().filter(|kernel| kernel.calls > 0).collect();
        kernels.sort_by_key(|kernel| Reverse(kernel.cost.took));
        kernels
    }

    /// A kernel's rate in whichever unit brings it nearer the peak, and its share of that peak.
    fn rate(&self, cost: Cost) -> Option<(f64, &'static str, f64)> {
        let [flops, bytes] = [cost.flops, cost.bytes].map(|count| count as f64 / cost.took.as_secs_f64());
        let is_arithmetic = cost.flops > 2 * cost.bytes || flops / self.peak_flops > bytes / self.peak_bytes;
        let (rate, unit, peak) =
            if is_arithmetic { (flops, "GFLOP/s", self.peak_flops) } else { (bytes, "GB/s", self.peak_bytes) };
        rate.is_normal().then_some((rate / 1e9, unit, rate / peak))
    }

    pub(crate) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let (gigaflops, gigabytes) = (self.peak_flops / 1e9, self.peak_bytes / 1e9);
        writeln!(out, "machine peak  {gigaflops:.0} GFLOP/s, {gigabytes:.1} GB/s from memory\n")?;
        writeln!(out, "{:>9} {:>6} {:>6} {:>15} {:>7}  kernel and nodes", "time", "share", "calls", "rate", "of peak")?;
        let total: Duration = self.trial.kernels.iter().map(|kernel| kernel.cost.took).sum();
        for kernel @ Kernel { text, calls, cost, .. } in self.slowest_first() {
            let rate =
                self.rate(*cost).map(|(rate, unit, share)| format!("{rate:7.1} {unit:<7} {:6.0}%", 100.0 * share));
            let (took, share) = (cost.took, 100.0 * cost.took.div_duration_f64(total));
            writeln!(out, "{took:>9.1?} {share:5.1}% {calls:>6} {:23}  {}", rate.unwrap_or_default(), plain(text))?;
            let nodes: Vec<_> = kernel.node_names().collect();
            let nodes = match nodes[..] {
                [first, _, _, .., last] => format!("{first} and {} more, to {last}", nodes.len() - 2),
                _ => nodes.join(", "),
            };
            writeln!(out, "{:49}{}", "", plain(&nodes))?;
        }
        Ok(())
    }

    pub(crate) fn json(&self) -> Value {
        let kernel = |kernel: &Kernel| {
            json!({
                "kernel": kernel.text,
                "nodes": Value::from_iter(kernel.node_names()),
                "calls": kernel.calls,
                "seconds": kernel.cost.took.as_secs_f64(),
                "flops": kernel.cost.flops,
                "bytes": kernel.cost.bytes,
                "share_of_peak": self.rate(kernel.cost).map(|(.., share)| share),
            })
        };
        json!({
            "peak_flops_per_second": self.peak_flops,
            "peak_bytes_per_second": self.peak_bytes,
            "kernels": Value::from_iter(self.slowest_first().into_iter().map(kernel)),
        })
    }

    /// In Chrome's trace event format, which Perfetto opens.
    pub(crate) fn save_trace(&self, path: &Path) -> Result<()> {
        let Trial { timeline, kernels, .. } = &self.trial;
        let (began, microseconds) =
            (|call: &Call| call.ended - call.cost.took, |time: Duration| time.as_secs_f64() * 1e6);
        let event = |call @ Call { kernel, cost, .. }: &Call| {
            let kernel = &kernels[*kernel];
            json!({
                "name": kernel.text, "ph": "X", "pid": 1, "tid": 1,
                "ts": microseconds(began(call) - began(&timeline[0])), "dur": microseconds(cost.took),
                "args": {"nodes": Value::from_iter(kernel.node_names()), "flops": cost.flops, "bytes": cost.bytes},
            })
        };
        let trace = json!({"traceEvents": Value::from_iter(timeline.iter().map(event))});
        write_atomically(path, |file| Ok(write!(file, "{trace}")?)).map_err(|error| error.about(path.display()))
    }
}
