//! A tape is a list of the ops that ran. To differentiate, it writes those out as a graph, has the graph's rules add the
//! gradient, and replays what they added.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_formats::proto::NodeDef;
use thalweg_grad::{Gradient, Question, carries_gradient, differentiate};
use thalweg_graph::{Calls, Library, NodeId, Operation, PartialShape, Port, Request, Trace, flatten_with};
use thalweg_tensor::require;

use super::custom_gradient::Backward;
use super::replay::Replay;
use super::value::{Form, Id, serial};
use super::{Datum, Place, frames};
use crate::{DType, Operand, Result, Value, guarded};

/// Rules look at axes and the like, and at nothing larger.
const MAX_SHOWN_INTEGERS: usize = 8;

/// Records this thread's ops from when it is made until it is stopped or dropped, and gives their gradients.
///
/// It follows every variable, and the values that it is told to watch. One that is made within a traced
/// [`Function`](crate::Function) becomes part of its graph. A tape records the gradients of the tapes within it, which
/// gives derivatives of any order.
///
/// ```
/// use thalweg::{Tape, Tensor, Variable, ops};
///
/// let x = Variable::new("x", Tensor::scalar(2.0f64));
/// let (outer, inner) = (Tape::new(), Tape::new());
/// let slope = inner.gradient(&ops::pow(&x, 3), [&x])?.remove(0).unwrap();
/// let curvature = outer.gradient(&slope, [&x])?.remove(0).unwrap();
/// assert_eq!([slope.tensor()?, curvature.tensor()?], [12.0f64, 12.0].map(Tensor::scalar));
/// # Ok::<(), thalweg::Error>(())
/// ```
pub struct Tape(Arc<Recorder>);

pub(super) struct Recorder {
    frame: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_stopped: bool,
    watched: FxHashSet<Id>,
    recorded: FxHashSet<u64>,
    steps: Vec<Arc<Step>>,
}

/// One op, which the tapes that recorded it share.
pub(super) struct Step {
    /// A traced branch or loop gains inputs and outputs when it is differentiated.
    wiring: Mutex<Wiring>,
    node: Option<NodeId>,
    library: Option<Arc<Library>>,
    callback: Option<(String, Backward)>,
}

#[derive(Clone)]
struct Wiring {
    operation: Operation,
    inputs: Vec<Datum>,
    outputs: Vec<Datum>,
}

impl Step {
    pub(super) fn new(
        operation: Operation,
        inputs: Vec<Datum>,
        outputs: Vec<Datum>,
        node: Option<NodeId>,
        library: Option<Arc<Library>>,
    ) -> Step {
        Step { wiring: Wiring { operation, inputs, outputs }.into(), node, library, callback: None }
    }

    pub(super) fn with_callback(self, token: String, backward: Backward) -> Step {
        Step { callback: Some((token, backward)), ..self }
    }
}

impl State {
    fn follows(&self, datum: &Datum) -> bool {
        datum.dtype == DType::Resource || self.recorded.contains(&datum.id.op) || self.watched.contains(&datum.id)
    }
}

impl Recorder {
    pub(super) fn is_recording(&self) -> bool {
        !self.state.lock().is_stopped
    }

    pub(super) fn follows_any(&self, data: &[Datum]) -> bool {
        let state = self.state.lock();
        !state.is_stopped && data.iter().any(|datum| carries_gradient(datum.dtype) && state.follows(datum))
    }

    pub(super) fn push(&self, step: &Arc<Step>) {
        let op = step.wiring.lock().outputs.iter().find(|output| carries_gradient(output.dtype)).map(|it| it.id.op);
        if let Some(op) = op {
            let mut state = self.state.lock();
            state.recorded.insert(op);
            state.steps.push(step.clone());
        }
    }
}

impl Tape {
    /// Starts recording.
    #[allow(clippy::new_without_default, reason = "making one has an effect")]
    pub fn new() -> Tape {
        let recorder = Arc::new(Recorder { frame: frames::current(), state: Mutex::default() });
        frames::add_tape(&recorder);
        Tape(recorder)
    }

    /// Follows a value through the ops that come after this.
    pub fn watch(&self, value: &Value) -> Result<()> {
        let is_sparse = matches!(value.0, Form::Rows(_));
        require!(!is_sparse, "a sparse gradient cannot be watched: pass it through the op Identity first");
        let id = value.datum()?.id;
        self.0.state.lock().watched.insert(id);
        Ok(())
    }

    /// Records no more. Gradients can still be asked for.
    pub fn stop(&self) {
        self.0.state.lock().is_stopped = true;
    }

    /// The gradient of the sum of `target` by each source, which is a variable or a value that the tape follows.
    ///
    /// It is `None` where there is no path but through integers or `StopGradient`. An op on the way that has no gradient
    /// is an error. A tape may be asked any number of times, and does not record its own gradients.
    pub fn gradient(
        &self,
        target: &Value,
        sources: impl IntoIterator<Item: Into<Operand>>,
    ) -> Result<Vec<Option<Value>>> {
        let sources = sources.into_iter().map(|source| source.into().source()).collect::<Result<Vec<_>>>()?;
        let is_at_home = self.0.frame == frames::current();
        require!(is_at_home, FailedPrecondition, "a tape gives gradients only within the traced function that made it");
        let target = target.datum()?;
        let (steps, was_stopped) = {
            let mut state = self.0.state.lock();
            let stranger = sources.iter().position(|source| carries_gradient(source.dtype) && !state.follows(source));
            require!(stranger.is_none(), "the tape did not watch source {}", stranger.unwrap_or_default());
            (state.steps.clone(), std::mem::replace(&mut state.is_stopped, true))
        };
        let gradients = guarded(|| Sketch::of(&steps, &target)?.gradients(&target, &sources));
        self.0.state.lock().is_stopped = was_stopped;
        gradients
    }
}

impl fmt::Debug for Tape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tape").field("ops", &self.0.state.lock().steps.len()).finish_non_exhaustive()
    }
}

/// The steps that lead to one target, as a graph.
#[derive(Default)]
struct Sketch {
    trace: Trace,
    ports: FxHashMap<Id, Port>,
    /// Every tensor that exists already.
    known: Vec<(Port, Datum)>,
    steps: Vec<(NodeId, Arc<Step>)>,
}

impl Sketch {
    fn of(steps: &[Arc<Step>], target: &Datum) -> Result<Sketch> {
        let (mut wanted, mut path) = (FxHashSet::from_iter([target.id.op]), Vec::new());
        for step in steps.iter().rev() {
            let wiring = step.wiring.lock();
            if wanted.contains(&wiring.outputs[0].id.op) {
                wanted.extend(wiring.inputs.iter().map(|input| input.id.op));
                path.push((step, wiring.clone()));
            }
        }
        let (mut sketch, mut included) = (Sketch::default(), FxHashSet::default());
        let libraries = path.iter().filter_map(|(step, _)| step.library.clone()).chain([frames::library()]);
        for library in libraries.filter(|library| included.insert(Arc::as_ptr(library))) {
            sketch.trace.graph.library_mut().include(&library);
        }
        for (step, Wiring { operation, inputs, outputs }) in path.into_iter().rev() {
            let inputs = inputs.iter().map(|input| sketch.port_of(input)).collect::<Result<Vec<_>>>()?;
            let graph = &mut sketch.trace.graph;
            let node = NodeDef {
                name: format!("{}_{}", operation.op().trim_start_matches('_'), graph.nodes().len()),
                input: inputs.iter().map(|&input| graph.name_of(input)).collect(),
                ..operation.node().clone()
            };
            let node = graph.push(&Operation::detached(node, graph.library())?)?;
            outputs.into_iter().for_each(|output| sketch.know(node.output(output.id.index), output));
            sketch.steps.push((node, step.clone()));
        }
        sketch.port_of(target)?;
        Ok(sketch)
    }

    fn know(&mut self, port: Port, datum: Datum) {
        self.ports.insert(datum.id, port);
        self.known.push((port, datum));
    }

    fn port_of(&mut self, datum: &Datum) -> Result<Port> {
        if !self.ports.contains_key(&datum.id) {
            let port = match &datum.place {
                Place::Here(tensor) if datum.dtype.is_integer() && tensor.len() <= MAX_SHOWN_INTEGERS => {
                    self.trace.constant(tensor)
                }
                _ => self.trace.parameter("", datum.dtype, PartialShape::default()),
            };
            self.know(port?, datum.clone());
        }
        Ok(self.ports[&datum.id])
    }

    fn gradients(mut self, target: &Datum, sources: &[Datum]) -> Result<Vec<Option<Value>>> {
        let by: Vec<_> = sources.iter().filter_map(|source| self.ports.get(&source.id).copied()).collect();
        let (of, prefix) = (&[self.ports[&target.id]], &format!("gradients_{}", serial()));
        let question = Question { of, seeds: None, by: &by, prefix, keeps_sparse: true };
        let answers = differentiate(&mut self.trace.graph, &question)?;
        frames::include(self.trace.graph.library());
        self.widen_steps()?;

        let parts = |answer: &Gradient<Port>| match *answer {
            Gradient::Dense(port) => vec![port],
            Gradient::Rows { values, indices, shape } => vec![values, indices, shape],
        };
        let mut data = self.replay(answers.iter().flatten().flat_map(parts).collect())?.into_iter();
        let mut values = answers.into_iter().map(|answer| match answer? {
            Gradient::Dense(_) => data.next().map(Value::of),
            Gradient::Rows { .. } => Some(Value(Form::Rows([data.next()?, data.next()?, data.next()?].into()))),
        });
        Ok(sources.iter().map(|source| self.ports.get(&source.id).and_then(|_| values.next()?)).collect())
    }

    /// Makes in the trace the changes that the rules made to branches, loops and calls.
    fn widen_steps(&mut self) -> Result<()> {
        for (node, step) in self.steps.clone() {
            let (operation, mut wiring) = (self.trace.graph.operation(node)?, step.wiring.lock().clone());
            let dtypes = operation.output_dtypes()?;
            if dtypes.len() == wiring.outputs.len() {
                continue;
            }
            let Some(traced) = step.node else {
                thalweg_tensor::bail!(
                    Unimplemented,
                    "the gradient of {} needs a traced function",
                    wiring.operation.op()
                )
            };
            let more = self.replay(self.trace.graph.inputs(node)?.split_off(wiring.inputs.len()))?;
            frames::with_ports(&more, |trace, ports| {
                trace.widen(traced, &operation, ports);
                Ok(())
            })?;
            let (op, frame) = (wiring.outputs[0].id.op, frames::current());
            for (index, dtype) in (0..).zip(dtypes).skip(wiring.outputs.len()) {
                let place = Place::Traced { frame, port: traced.output(index) };
                let output = Datum { id: Id { op, index }, dtype, place };
                self.know(node.output(index), output.clone());
                wiring.outputs.push(output);
            }
            wiring.inputs.extend(more);
            *step.wiring.lock() = Wiring { operation, ..wiring };
        }
        Ok(())
    }

    fn replay(&self, fetches: Vec<Port>) -> Result<Vec<Datum>> {
        let request = Request { feeds: self.known.iter().map(|known| known.0).collect(), fetches, targets: Vec::new() };
        let graph = flatten_with(&self.trace.graph, &request, Calls::Differentiably)?;
        let callbacks = self.steps.iter().filter_map(|(_, step)| step.callback.clone()).collect();
        Replay::new(self.trace.graph.library(), callbacks).run(&graph, &|feed| Ok(self.known[feed].1.clone()))
    }
}
