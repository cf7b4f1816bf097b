//! TensorFlow graphs: the node store, op definitions, and the flat graph that one request needs.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

pub mod attr;
mod draft;
mod flat;
mod flatten;
mod forwarding;
mod graph;
mod import;
mod inlined_size;
mod library;
mod merging;
mod op_definitions;
mod op_spec;
mod operation;
mod outline;
mod restructure;
mod trace;
mod validity;
mod while_loop;

pub use attr::{FromAttr, FunctionRef, IntoAttr};
pub use draft::{Argument, Draft, infer_attrs, is_list};
pub use flat::{Edge, FlatGraph, FlatId, FlatNode, Role};
pub use flatten::{Calls, Request, Survey, flatten, flatten_function, flatten_function_with, flatten_with};
pub use graph::{Graph, NodeId, PRODUCER, Port};
pub use import::{ImportOptions, Imported, Source, unique_name};
pub use library::{Function, Library};
pub use op_definitions::{Expander, define_op, encoded_op_definitions, expansion, is_composed, op_definition};
pub use op_spec::OpSpec;
pub use operation::Operation;
pub use outline::Outline;
pub use restructure::Restructuring;
pub use thalweg_formats::PartialShape;
pub use trace::Trace;
pub use while_loop::LoopPart;
