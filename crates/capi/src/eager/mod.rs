//! Eager execution. An op has run by the time that `TFE_Execute` returns, even in a context that asks for async.

mod context;
mod custom_device;
mod handle;
mod op;
mod unified;

pub(crate) use op::Op;
