//! Running ops at once, outside any graph.
//!
//! A lowered op is evaluated as it comes, and nothing is looked up or kept for it. Anything else has state, or calls
//! functions that are worth compiling, and becomes a program of one node that is kept under that node's op and attributes.

use std::sync::atomic::{AtomicUsize, Ordering};

use buffa::Message;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use thalweg_formats::proto::NodeDef;
use thalweg_graph::{Draft, Graph, Library, Operation, Request};
use thalweg_ops::Body;
use thalweg_tensor::{Result, Tensor, require};

use crate::{Options, Prepared, Session, SharedGraph};

/// Past this many programs, those without state are dropped.
const MAX_PROGRAMS: usize = 4096;

/// The variables, functions and programs that eager ops share. Any number of threads may use it at once.
pub struct Eager {
    /// Its graph has functions, and no nodes.
    session: Session,
    programs: RwLock<FxHashMap<Vec<u8>, Kept>>,
    /// State that has no `shared_name` goes by its node's name, so each node gets a number.
    nodes_made: AtomicUsize,
}

struct Kept {
    program: Prepared,
    is_stateful: bool,
}

impl Eager {
    pub fn new(options: &Options) -> Result<Eager> {
        let (graph, programs, nodes_made): (SharedGraph, _, _) = Default::default();
        Ok(Eager { session: Session::new(graph, options)?, programs, nodes_made })
    }

    pub fn with_library<T>(&self, read: impl FnOnce(&Library) -> T) -> T {
        read(self.session.graph().read().library())
    }

    pub fn edit_library(&self, edit: impl FnOnce(&mut Library) -> Result<()>) -> Result<()> {
        edit(self.session.graph().write().library_mut())
    }

    /// Forgets every program, so that a seeded random op starts its sequence again. Variables stay.
    pub fn forget_programs(&self) {
        let forgotten = std::mem::take(&mut *self.programs.write());
        drop(forgotten);
    }

    pub fn execute(&self, operation: &Operation, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let evaluated = operation.validate(inputs.iter().map(Tensor::dtype)).and_then(|()| {
            Ok(match (thalweg_ops::find(operation.op()), operation.op()) {
                (Some(Body::Lowered(lowering)), _) => {
                    Some(self.session.context(false).evaluate(lowering, operation, inputs.iter().cloned())?)
                }
                (None, "Identity") => Some(inputs.into()),
                (None, "Const") => Some(vec![operation.attr("value")?]),
                _ => None,
            })
        });
        if let Some(outputs) = evaluated.map_err(|error| operation.blame(error))? {
            return Ok(outputs);
        }
        self.run(&self.program(operation)?, inputs)
    }

    /// A program that shares the state and the threads of eager ops. Nothing keeps it.
    pub fn compile(&self, graph: &Graph, request: &Request) -> Result<Prepared> {
        self.session.prepare_in(graph, request, true)
    }

    pub fn run(&self, program: &Prepared, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        // Plans know their inputs by version, and a C caller may have written to these since the last call.
        let feeds = inputs.iter().map(|input| if input.is_lent() { input.lent() } else { input.clone() });
        self.session.run_prepared(self.session.allowance(), program, feeds)
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    fn program(&self, operation: &Operation) -> Result<Prepared> {
        let mut key = [operation.op().as_bytes(), &[0]].concat();
        operation.node().attr.iter().for_each(|attr| attr.encode_length_delimited(&mut key));
        if let Some(kept) = self.programs.read().get(&key) {
            return Ok(kept.program.clone());
        }
        let program = self.prepare(self.session.graph().read().clone(), operation)?;
        let mut programs = self.programs.write();
        if programs.len() >= MAX_PROGRAMS && programs.len().is_multiple_of(MAX_PROGRAMS) {
            programs.retain(|_, kept| kept.is_stateful);
        }
        let kept = Kept { program, is_stateful: operation.definition().is_stateful };
        Ok(programs.entry(key).or_insert(kept).program.clone())
    }

    /// `graph` has the functions that the op may call.
    pub fn prepare(&self, mut graph: Graph, operation: &Operation) -> Result<Prepared> {
        let definition = operation.definition();
        let has_refs = definition.input_arg.iter().chain(&definition.output_arg).any(|arg| arg.is_ref);
        require!(
            !has_refs,
            Unimplemented,
            "{} works on references to variables, which only graphs have",
            definition.name
        );
        let mut feeds = Vec::new();
        for (position, dtype) in operation.input_dtypes()?.into_iter().enumerate() {
            let placeholder = Draft::new("Placeholder", &format!("input/{position}")).attr("dtype", dtype);
            feeds.push(graph.add(placeholder)?.output(0));
        }
        let node = NodeDef {
            name: format!("{}_{}", operation.op(), self.nodes_made.fetch_add(1, Ordering::Relaxed)),
            input: feeds.iter().map(|&feed| graph.name_of(feed)).collect(),
            ..operation.node().clone()
        };
        let node = graph.push(&Operation::detached(node, graph.library())?)?;
        let fetches = (0..operation.output_count()? as u32).map(|index| node.output(index)).collect();
        self.compile(&graph, &Request { feeds, fetches, targets: vec![node] })
    }
}
