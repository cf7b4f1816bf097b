//! Printing and the clock, which a model uses to debug itself.

use std::io::Write;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::UNIX_EPOCH;

use crate::prelude::*;

pub(super) const OPS: &[Op] =
    &[Op::host("Print", print_tensors), Op::host("PrintV2", print_text), Op::host("Timestamp", timestamp)];

pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

static LISTENERS: parking_lot::RwLock<Vec<Listener>> = parking_lot::RwLock::new(Vec::new());

/// From now on, what a model prints goes to the listeners instead.
pub fn listen(listener: Listener) {
    LISTENERS.write().push(listener);
}

/// Everything goes to standard error, as the output belongs to the program. Control characters are shown as escapes.
fn show(text: &str) {
    if LISTENERS.read_recursive().iter().map(|listener| listener(text)).count() > 0 {
        return;
    }
    let escape = |c: char| {
        if c.is_control() && !matches!(c, '\n' | '\t') { c.escape_default().collect() } else { c.to_string() }
    };
    let _ = std::io::stderr().write_all(text.chars().map(escape).collect::<String>().as_bytes());
}

fn print_tensors(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let (printed, most) = (call.cached(|| Ok(AtomicI64::new(0)))?, call.attr::<i64>("first_n")?);
    if most < 0 || printed.fetch_add(1, Ordering::Relaxed) < most {
        let limit = call.attr::<i64>("summarize")?.try_into().unwrap_or(usize::MAX);
        let summaries: Vec<_> = call.inputs[1..].iter().map(|data| data.summary(limit)).collect();
        show(&format!("{}{}\n", String::from_utf8_lossy(&call.attr::<Text>("message")?), summaries.join(" ")));
    }
    Ok([call.inputs.swap_remove(0)].into())
}

fn print_text(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let ([text], stream) = (call.inputs()?, call.attr::<&str>("output_stream")?);
    require!(!stream.starts_with("file://"), PermissionDenied, "a model may not print to the file {stream:?}");
    text.dims::<0>()?;
    show(&String::from_utf8_lossy(&[&text.item::<Text>()?[..], &call.attr::<Text>("end")?].concat()));
    Ok(Vec::new())
}

fn timestamp(_: &mut Call<'_>) -> Result<Vec<Tensor>> {
    Ok([Tensor::scalar(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64())].into())
}
