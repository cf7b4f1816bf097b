//! Ctrl-C during a run. Python only notes a signal, and runs its handler when it is next asked to.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Asking takes the interpreter's lock, for which a run may have to wait.
const PERIOD: Duration = Duration::from_millis(100);

thread_local! {
    static LAST_ASKED: Cell<Instant> = Cell::new(Instant::now());
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Releases the interpreter's lock for work that polls [`is_raised`].
pub(crate) fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
    LAST_ASKED.set(Instant::now());
    py.detach(work)
}

pub(crate) fn is_raised() -> bool {
    if LAST_ASKED.get().elapsed() < PERIOD {
        return false;
    }
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    LAST_ASKED.set(Instant::now());
    raised.map(|exception| RAISED.set(Some(exception))).is_some()
}

/// An error that stands for this exception until it is back in Python.
pub(crate) fn deferred(exception: PyErr) -> thalweg::Error {
    RAISED.set(Some(exception));
    thalweg::Error::new(thalweg::Code::Aborted, "a Python function raised an exception")
}

pub(crate) fn take_raised() -> Option<PyErr> {
    RAISED.take()
}
