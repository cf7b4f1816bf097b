use std::fmt;
use std::sync::Arc;

use parking_lot::RwLock;
use thalweg_graph::{PartialShape, Request};
use thalweg_runtime::{Eager, Prepared};
use thalweg_tensor::Tensor as Data;

use super::Datum;
use super::frames::{self, Parameter};
use crate::{DType, Operand, Result, Value, guarded};

/// Code that depends on shapes may meet new ones for ever, so the oldest traces are dropped.
const MAX_TRACES: usize = 64;

type Body<'a> = dyn Fn(&[Value]) -> Result<Vec<Value>> + Send + Sync + 'a;

/// A function of values that is traced into a graph and compiled. Any number of threads may call it at once.
///
/// The closure runs once for each list of input dtypes, and not for a new batch size unless it asks for a
/// [shape](Value::shape). Each call then does what its ops did, with the reads and assignments of variables in order. All
/// else that the closure reads is fixed by the first call. Under a [`Tape`](crate::Tape), or within another function, it is
/// simply called.
///
/// ```
/// use thalweg::{Function, Tensor, Variable, ops};
///
/// let total = Variable::new("total", Tensor::scalar(0.0f32));
/// let accumulate = Function::new(|inputs| {
///     total.assign_add(ops::sum(ops::square(&inputs[0]), 0))?;
///     Ok(vec![total.read()])
/// });
/// accumulate.call([[1.0, 2.0]])?;
/// assert_eq!(accumulate.call([[3.0]])?[0].tensor()?, Tensor::scalar(14.0f32));
/// # Ok::<(), thalweg::Error>(())
/// ```
pub struct Function<'a> {
    body: Box<Body<'a>>,
    traces: Traces<()>,
}

impl<'a> Function<'a> {
    /// Nothing is traced until the first call.
    pub fn new(body: impl Fn(&[Value]) -> Result<Vec<Value>> + Send + Sync + 'a) -> Function<'a> {
        Function { body: Box::new(body), traces: Traces::default() }
    }

    /// Gives what the closure would.
    pub fn call(&self, inputs: impl IntoIterator<Item: Into<Operand>>) -> Result<Vec<Value>> {
        let inputs: Vec<_> = inputs.into_iter().map(|input| input.into().value()).collect();
        Ok(self.traces.call(&inputs, &|inputs| Ok(((self.body)(inputs)?, ())))?.0)
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").finish_non_exhaustive()
    }
}

/// The traces of one piece of code, each with a note that the code gave.
/// For Thalweg's own front ends, and no part of the stable API.
#[doc(hidden)]
pub struct Traces<Note>(RwLock<Vec<Arc<Compiled<Note>>>>);

type Noted<Note> = Result<(Vec<Value>, Note)>;

struct Compiled<Note> {
    /// The inputs that it holds for.
    inputs: Vec<(DType, PartialShape)>,
    handles: Vec<Data>,
    runtime: Arc<Eager>,
    program: Prepared,
    note: Note,
}

impl<Note> Default for Traces<Note> {
    fn default() -> Self {
        Traces(RwLock::default())
    }
}

impl<Note: Clone> Traces<Note> {
    pub fn call(&self, inputs: &[Value], body: &dyn Fn(&[Value]) -> Noted<Note>) -> Noted<Note> {
        if frames::is_observed() {
            return body(inputs);
        }
        let mut feeds = inputs.iter().map(|input| Ok(input.tensor()?.0)).collect::<Result<Vec<_>>>()?;
        let admits = |compiled: &&Arc<Compiled<Note>>| {
            let fits = |((dtype, shape), feed): (&(DType, PartialShape), &Data)| {
                *dtype == feed.dtype() && shape.admits(feed.shape())
            };
            compiled.inputs.len() == feeds.len() && compiled.inputs.iter().zip(&feeds).all(fits)
        };
        let found = self.0.read().iter().find(admits).cloned();
        let compiled = found.map_or_else(|| self.compile(&feeds, body), Ok)?;
        feeds.extend_from_slice(&compiled.handles);
        let results = guarded(|| compiled.runtime.run(&compiled.program, &feeds))?;
        Ok((Value::all_of(results.into_iter().map(|result| Datum::of(result.kept()))), compiled.note.clone()))
    }

    /// The shapes that the parameters declare are only hints to the compiler.
    fn compile(&self, feeds: &[Data], body: &dyn Fn(&[Value]) -> Noted<Note>) -> Result<Arc<Compiled<Note>>> {
        let shape = |feed: &Data| PartialShape::known(feed.shape());
        let parameter = |feed: &Data| Parameter { name: "input", dtype: feed.dtype(), shape: shape(feed), like: None };
        let (tracing, note) = frames::trace(&feeds.iter().map(parameter).collect::<Vec<_>>(), body)?;
        let request = Request {
            feeds: tracing.parameters.iter().copied().chain(tracing.captures.iter().map(|capture| capture.1)).collect(),
            fetches: tracing.results,
            targets: tracing.trace.last_effect().into_iter().collect(),
        };
        let held =
            |feed: &Data| (feed.dtype(), if tracing.depends_on_shapes { shape(feed) } else { Default::default() });
        let runtime = frames::runtime()?;
        let compiled = Arc::new(Compiled {
            inputs: feeds.iter().map(held).collect(),
            handles: tracing.captures.iter().map(|(datum, _)| datum.tensor().cloned()).collect::<Result<_>>()?,
            program: guarded(|| runtime.compile(&tracing.trace.graph, &request))?,
            runtime,
            note,
        });
        let mut traces = self.0.write();
        traces.insert(0, compiled.clone());
        traces.truncate(MAX_TRACES);
        Ok(compiled)
    }
}
