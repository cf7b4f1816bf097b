//! The crate as its users see it. `scripts/fixtures.py` made the fixtures, and recorded TensorFlow's answers.

mod allowances;
mod answers;
mod archives;
mod confinement;
mod custom_ops;
mod files;
mod fixture;
mod limits;
#[path = "../../../../tests/promise/library.rs"]
mod promise;
mod saving;
mod sessions;
mod signatures;
mod stored;
mod tapes;
mod tflite;
mod values;
