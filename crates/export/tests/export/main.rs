//! Small graphs, exported and compared with the run time. They need a C compiler.

mod control;
mod devices;
mod kernels;
mod sketch;
