//! Where ops go. A thread starts in a frame that runs them, and each function that it traces is a frame within that.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use thalweg_graph::{FunctionRef, Graph, Library, NodeId, Operation, PartialShape, Port, Trace};
use thalweg_runtime::Eager;
use thalweg_runtime::inference::Inference;
use thalweg_tensor::{error, require};

use super::tape::{Recorder, Step};
use super::value::{Id, serial};
use super::{Datum, Place};
use crate::{DType, Options, Result, Value, guarded};

static RUNTIME: RwLock<Option<(Arc<Eager>, Options)>> = RwLock::new(None);

thread_local! {
    static FRAMES: RefCell<Vec<Frame>> = RefCell::new(vec![Frame { serial: 0, tapes: Vec::new(), tracing: None }]);
}

/// Sets the threads, the files, the limits and the rest that ops on [`Value`]s run with from now on, in all threads.
///
/// By default they use every core and may touch no file. A function that is already compiled keeps its options.
pub fn configure(options: &Options) -> Result<()> {
    *RUNTIME.write() = Some((guarded(|| Eager::new(&options.runtime))?.into(), options.clone()));
    Ok(())
}

pub(crate) fn runtime() -> Result<Arc<Eager>> {
    if let Some((runtime, _)) = &*RUNTIME.read() {
        return Ok(runtime.clone());
    }
    let fresh = (Eager::new(&Options::new().runtime)?.into(), Options::new());
    Ok(RUNTIME.write().get_or_insert(fresh).0.clone())
}

pub(crate) fn options() -> Options {
    RUNTIME.read().as_ref().map(|(_, options)| options.clone()).unwrap_or_default()
}

struct Frame {
    serial: u64,
    tapes: Vec<Weak<Recorder>>,
    tracing: Option<Tracing>,
}

#[derive(Default)]
pub(crate) struct Tracing {
    pub(crate) trace: Trace,
    pub(crate) parameters: Vec<Port>,
    /// What it reads from outside, each with the parameter that stands for it.
    pub(crate) captures: Vec<(Datum, Port)>,
    pub(crate) results: Vec<Port>,
    /// Whether the code that was traced asked for a shape.
    pub(crate) depends_on_shapes: bool,
    ports: FxHashMap<Id, Port>,
    inference: Inference,
    /// Parameters that have the shape of something outside, and that inference has yet to be told of.
    likenesses: Vec<(Datum, Port)>,
}

/// An input of a function that is to be traced.
pub(crate) struct Parameter<'a> {
    pub(crate) name: &'a str,
    pub(crate) dtype: DType,
    pub(crate) shape: PartialShape,
    pub(crate) like: Option<&'a Datum>,
}

impl<'a> Parameter<'a> {
    pub(crate) fn like(datum: &'a Datum) -> Parameter<'a> {
        Parameter { name: "input", dtype: datum.dtype, shape: PartialShape::default(), like: Some(datum) }
    }
}

fn with_top<T>(visit: impl FnOnce(&mut Frame) -> T) -> T {
    FRAMES.with_borrow_mut(|frames| visit(frames.last_mut().expect("the first frame stays")))
}

pub(crate) fn current() -> u64 {
    with_top(|frame| frame.serial)
}

pub(crate) fn is_tracing() -> bool {
    current() != 0
}

/// Whether a trace or a tape must see each op. For Thalweg's own front ends, and no part of the stable API.
#[doc(hidden)]
pub fn is_observed() -> bool {
    with_top(|frame| frame.tracing.is_some() || frame.tapes().any(|tape| tape.is_recording()))
}

pub(super) fn add_tape(tape: &Arc<Recorder>) {
    with_top(|frame| {
        frame.tapes.retain(|tape| tape.strong_count() > 0);
        frame.tapes.push(Arc::downgrade(tape));
    });
}

/// The functions of the trace under way, if there is one.
pub(super) fn library() -> Arc<Library> {
    with_top(|frame| frame.tracing.as_ref().map(|tracing| tracing.trace.graph.library().clone()).unwrap_or_default())
}

pub(super) fn include(library: &Library) {
    with_top(|frame| frame.tracing.iter_mut().for_each(|it| it.trace.graph.library_mut().include(library)));
}

impl Frame {
    fn tapes(&self) -> impl Iterator<Item = Arc<Recorder>> {
        self.tapes.iter().filter_map(Weak::upgrade)
    }
}

/// Runs or traces one op, and shows it to the tapes. `library` has the functions that it names, unless the trace does.
pub(crate) fn execute(operation: &Operation, inputs: Vec<Datum>, library: Option<&Arc<Library>>) -> Result<Vec<Datum>> {
    let (outputs, node) = perform(operation, &inputs, library)?;
    record(&inputs, || Step::new(operation.clone(), inputs.clone(), outputs.clone(), node, library.cloned()));
    Ok(outputs)
}

/// As [`execute`], without the tapes. It also gives the node, if the op was traced.
pub(super) fn perform(
    operation: &Operation,
    inputs: &[Datum],
    library: Option<&Arc<Library>>,
) -> Result<(Vec<Datum>, Option<NodeId>)> {
    let (op, frame) = (serial(), current());
    let datum = |index, dtype, place| Datum { id: Id { op, index }, dtype, place };
    if frame != 0 {
        library.inspect(|library| include(library));
        let node = with_ports(inputs, |trace, ports| trace.add(operation, ports))?;
        let traced = |(index, dtype)| datum(index, dtype, Place::Traced { frame, port: node.output(index) });
        return Ok(((0..).zip(operation.output_dtypes()?).map(traced).collect(), Some(node)));
    }
    let (runtime, tensors) = (runtime()?, inputs.iter().map(|input| input.tensor().cloned()));
    let tensors = tensors.collect::<Result<Vec<_>>>()?;
    let results = match library.filter(|_| thalweg_ops::find(operation.op()).is_none()) {
        Some(library) => {
            let mut graph = Graph::default();
            graph.library_mut().include(library);
            runtime.run(&runtime.prepare(graph, operation)?, &tensors)
        }
        None => runtime.execute(operation, &tensors),
    };
    Ok(((0..).zip(results?).map(|(index, tensor)| datum(index, tensor.dtype(), Place::Here(tensor))).collect(), None))
}

/// Gives a step to each tape that follows one of its inputs.
pub(super) fn record(inputs: &[Datum], step: impl FnOnce() -> Step) {
    let tapes: Vec<_> = with_top(|frame| frame.tapes().filter(|tape| tape.follows_any(inputs)).collect());
    if !tapes.is_empty() {
        let step = Arc::new(step());
        tapes.iter().for_each(|tape| tape.push(&step));
    }
}

/// Lets `edit` change the trace under way, where these data are its tensors.
pub(super) fn with_ports<T>(data: &[Datum], edit: impl FnOnce(&mut Trace, &[Port]) -> Result<T>) -> Result<T> {
    FRAMES.with_borrow_mut(|frames| {
        let Some((Frame { serial, tracing: Some(tracing), .. }, outer)) = frames.split_last_mut() else {
            return Err(error!(Internal, "nothing is being traced"));
        };
        let ports = data.iter().map(|datum| tracing.port_of(datum, *serial, outer)).collect::<Result<Vec<_>>>()?;
        edit(&mut tracing.trace, &ports)
    })
}

/// Traces `body` in a frame of its own, which shares its functions with the trace around it.
pub(crate) fn trace<T>(
    parameters: &[Parameter<'_>],
    body: impl FnOnce(&[Value]) -> Result<(Vec<Value>, T)>,
) -> Result<(Tracing, T)> {
    /// Leaves the frame even if the caller's code panics.
    struct Exit(usize);
    impl Drop for Exit {
        fn drop(&mut self) {
            drop(FRAMES.with_borrow_mut(|frames| frames.split_off(self.0.min(frames.len()))));
        }
    }

    let (frame, mut tracing, mut inputs) = (serial(), Tracing::default(), Vec::new());
    tracing.trace.graph.library_mut().include(&library());
    for Parameter { name, dtype, shape, like } in parameters {
        let port = tracing.trace.parameter(name, *dtype, shape.clone())?;
        tracing.parameters.push(port);
        tracing.likenesses.extend(like.map(|datum| (datum.clone(), port)));
        let place = Place::Traced { frame, port };
        inputs.push(Value::of(Datum { id: Id { op: serial(), index: 0 }, dtype: *dtype, place }));
    }
    let exit = Exit(FRAMES.with_borrow(Vec::len));
    FRAMES.with_borrow_mut(|frames| frames.push(Frame { serial: frame, tapes: Vec::new(), tracing: Some(tracing) }));
    let (results, extra) = body(&inputs)?;
    let results = with_ports(&Value::data(&results)?, |_, ports| Ok(ports.to_vec()))?;
    let tracing = with_top(|frame| frame.tracing.take()).unwrap_or_default();
    drop(exit);
    include(tracing.trace.graph.library());
    Ok((Tracing { results, ..tracing }, extra))
}

impl Tracing {
    /// A tensor from outside is a constant, unless a gradient may have to reach it or no constant can hold it.
    fn port_of(&mut self, datum: &Datum, frame: u64, outer: &[Frame]) -> Result<Port> {
        if let Some(&port) = self.ports.get(&datum.id) {
            return Ok(port);
        }
        let is_followed =
            || outer.iter().flat_map(Frame::tapes).any(|tape| tape.follows_any(std::slice::from_ref(datum)));
        let port = match &datum.place {
            &Place::Traced { frame: home, port } if home == frame => return Ok(port),
            Place::Here(tensor) if !matches!(datum.dtype, DType::Resource | DType::Variant) && !is_followed() => {
                self.trace.constant(tensor)?
            }
            place => {
                if let Place::Traced { frame: home, .. } = place {
                    let is_open = outer.iter().any(|frame| frame.serial == *home);
                    require!(is_open, FailedPrecondition, "a value is used outside the traced function that made it");
                }
                let name = datum.tensor().and_then(|tensor| tensor.object()).map_or("", thalweg_ops::Variable::name);
                let port = self.trace.parameter(name, datum.dtype, PartialShape::default())?;
                self.captures.push((datum.clone(), port));
                self.likenesses.push((datum.clone(), port));
                port
            }
        };
        self.ports.insert(datum.id, port);
        Ok(port)
    }

    /// Adds it to the enclosing trace as a function of its parameters and then of `captures`, which has all of its own.
    pub(super) fn define(mut self, purpose: &str, captures: &[Datum], returns_captures: bool) -> Result<FunctionRef> {
        let own: FxHashMap<_, _> = self.captures.iter().map(|(datum, port)| (datum.id, *port)).collect();
        for capture in captures {
            let unused = || self.trace.parameter("unused", capture.dtype, PartialShape::default());
            let port = own.get(&capture.id).copied().map_or_else(unused, Ok)?;
            self.parameters.push(port);
            self.results.extend(returns_captures.then_some(port));
        }
        let (name, mut library) = (format!("{purpose}_{}", serial()), Library::default());
        library.add(self.trace.function(&name, &self.parameters, &self.results)?)?;
        include(&library);
        Ok(FunctionRef { name, ..FunctionRef::default() })
    }

    pub(crate) fn result_dtypes(&self) -> Result<Vec<DType>> {
        self.results.iter().map(|&port| Ok(self.trace.graph.output_type(port)?.0)).collect()
    }
}

pub(super) fn shape_of(datum: &Datum) -> Result<Vec<usize>> {
    let (shape, _) = FRAMES.with_borrow_mut(|frames| known(frames, datum));
    shape.complete().map(|sizes| sizes.to_vec()).ok_or_else(|| {
        error!(FailedPrecondition, "while tracing, all that is known of this value's shape is {shape}")
            .note("try", "the op Shape, which gives it as a value")
    })
}

/// What is known of a datum's shape, and of the shapes and dtypes within it if it is a handle.
fn known(frames: &mut [Frame], datum: &Datum) -> (PartialShape, Vec<(PartialShape, DType)>) {
    let (home, port) = match &datum.place {
        Place::Here(tensor) => {
            let content = tensor.object().and_then(thalweg_ops::Variable::read);
            let content = content.map(|content| (PartialShape::known(content.shape()), content.dtype()));
            return (PartialShape::known(tensor.shape()), content.into_iter().collect());
        }
        &Place::Traced { frame, port } => (frames.iter().position(|open| open.serial == frame), port),
    };
    let Some((Frame { tracing: Some(tracing), .. }, outer)) = home.and_then(|home| frames[..=home].split_last_mut())
    else {
        return Default::default();
    };
    tracing.depends_on_shapes = true;
    for (model, port) in std::mem::take(&mut tracing.likenesses) {
        if let Some(fact) = tracing.inference.fact(&tracing.trace.graph, port) {
            (fact.shape, fact.contents) = known(outer, &model);
        }
    }
    let fact = tracing.inference.fact(&tracing.trace.graph, port);
    fact.map(|fact| (fact.shape.clone(), fact.contents.clone())).unwrap_or_default()
}
