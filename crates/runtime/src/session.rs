use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use thalweg_cpu::Backend;
use thalweg_formats::access::Access;
use thalweg_formats::saved_model::SavedModel;
use thalweg_graph::{Graph, Request};
use thalweg_ops::Resources;
use thalweg_tensor::allowance::Allowance;
use thalweg_tensor::{Code, Error, Result, Tensor};

use crate::executor::Context;
use crate::program::Program;
use crate::{Compile, Options, Witness};

/// A graph that may still grow while sessions run it.
pub type SharedGraph = Arc<RwLock<Graph>>;

/// A graph's variables and compiled plans. Any number of threads may run it at once.
pub struct Session {
    graph: SharedGraph,
    programs: RwLock<FxHashMap<Request, Arc<Program>>>,
    compile: Compile,
    allowance: Allowance,
    /// Where the model's variables should have been, if they were not.
    missing_checkpoint: Option<PathBuf>,
    pub(crate) backend: Backend,
    pub(crate) resources: Resources,
    pub(crate) compilations: AtomicUsize,
    pub(crate) witness: OnceLock<Arc<dyn Witness>>,
}

/// A request that needs no more looking up.
#[derive(Clone)]
pub struct Prepared {
    program: Arc<Program>,
    compiles: bool,
}

impl Session {
    pub fn new(graph: SharedGraph, options: &Options) -> Result<Session> {
        thalweg_tensor::keep_freed_memory();
        Ok(Session {
            graph,
            programs: RwLock::default(),
            compile: options.compile()?,
            allowance: options.allowance.clone(),
            missing_checkpoint: None,
            backend: options.backend()?,
            resources: Resources::new(options.files()),
            compilations: AtomicUsize::new(0),
            witness: OnceLock::new(),
        })
    }

    /// Moves the model's nodes into `graph`, restores its variables and runs its initialiser.
    pub fn start(model: &mut SavedModel, graph: SharedGraph, options: &Options) -> Result<Session> {
        let mut files = options.files();
        files.allow_read(&model.folder);
        let _enforcement = options.allowance.enforce();
        let startup = model.startup(&files)?;
        graph.write().import(model.meta_graph.graph_def.take().unwrap_or_default())?;
        let mut session = Session::new(graph, &Options { files: Some(files), ..options.clone() })?;
        session.missing_checkpoint = model.missing_checkpoint();
        for run in startup {
            match session.run_once(run.feeds, &run.target).map_err(|error| session.explain(error)) {
                Err(error) if run.may_fail && matches!(error.code(), Code::NotFound | Code::PermissionDenied) => {
                    tracing::warn!("a table is left empty: {error}");
                }
                outcome => outcome?,
            }
        }
        Ok(session)
    }

    fn run_once(&self, feeds: Vec<(String, Tensor)>, target: &str) -> Result<()> {
        let graph = self.graph.read();
        let ports = feeds.iter().map(|(name, _)| graph.port(name)).collect::<Result<_>>()?;
        let request = Request { feeds: ports, fetches: Vec::new(), targets: vec![graph.port(target)?.node] };
        let (context, values) = (self.context(self.compile == Compile::Always), feeds.into_iter());
        Program::for_request(&graph, &request)?.run(context, values.map(|(_, value)| value)).map(drop)
    }

    /// A session of another graph on this one's state, which runs op by op and may touch these files.
    pub fn sibling(&self, graph: Graph, files: Access) -> Result<Session> {
        let options = Options { threads: NonZero::new(1), compile: Some(Compile::Never), ..Options::default() };
        Ok(Session { resources: self.resources.with_files(files), ..Session::new(Arc::new(graph.into()), &options)? })
    }

    /// Tells the witness of all that is compiled and run from now on. A session has at most one.
    pub fn call_witness(&self, witness: Arc<dyn Witness>) {
        let _ = self.witness.set(witness);
    }

    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    pub fn graph(&self) -> &SharedGraph {
        &self.graph
    }

    /// `feeds` has a tensor for each of the request's feeds, and the result has one for each of its fetches.
    pub fn run(&self, request: &Request, feeds: impl ExactSizeIterator<Item = Tensor>) -> Result<Vec<Tensor>> {
        self.run_within(&self.allowance, request, feeds)
    }

    /// As [`Session::run`], with an allowance in place of the session's.
    pub fn run_within(
        &self,
        allowance: &Allowance,
        request: &Request,
        feeds: impl ExactSizeIterator<Item = Tensor>,
    ) -> Result<Vec<Tensor>> {
        self.run_prepared(allowance, &self.prepare(request)?, feeds)
    }

    /// Looks a request up, for a caller that will make it often. It stays good however the graph grows.
    pub fn prepare(&self, request: &Request) -> Result<Prepared> {
        let runs_once = request.feeds.is_empty() && request.fetches.is_empty();
        Ok(Prepared { program: self.program(request)?, compiles: self.compiles(!runs_once) })
    }

    /// As [`Session::prepare`], for another graph that shares this session's state. Nothing keeps the result.
    pub(crate) fn prepare_in(&self, graph: &Graph, request: &Request, recurs: bool) -> Result<Prepared> {
        Ok(Prepared { program: Arc::new(Program::for_request(graph, request)?), compiles: self.compiles(recurs) })
    }

    /// Runs what this session has prepared.
    pub fn run_prepared(
        &self,
        allowance: &Allowance,
        prepared: &Prepared,
        feeds: impl ExactSizeIterator<Item = Tensor>,
    ) -> Result<Vec<Tensor>> {
        let _enforcement = allowance.enforce();
        prepared.program.run(self.context(prepared.compiles), feeds).map_err(|error| self.explain(error))
    }

    #[cold]
    fn explain(&self, error: Error) -> Error {
        match self.missing_checkpoint.as_ref().filter(|_| error.code() == Code::FailedPrecondition) {
            Some(path) => error.note("missing", path.display().to_string()),
            None => error,
        }
    }

    fn compiles(&self, recurs: bool) -> bool {
        self.compile == Compile::Always || self.compile == Compile::Auto && recurs
    }

    /// What each run is allowed, unless it is given something else.
    pub fn allowance(&self) -> &Allowance {
        &self.allowance
    }

    pub fn threads(&self) -> usize {
        self.backend.machine().threads()
    }

    /// How many plans have been compiled so far.
    pub fn compilations(&self) -> usize {
        self.compilations.load(Ordering::Relaxed)
    }

    pub(crate) fn context(&self, compiles: bool) -> Context<'_> {
        Context { session: self, compiles, depth: 0 }
    }

    fn program(&self, request: &Request) -> Result<Arc<Program>> {
        if let Some(program) = self.programs.read().get(request) {
            return Ok(program.clone());
        }
        let program = Arc::new(Program::for_request(&self.graph.read(), request)?);
        Ok(self.programs.write().entry(request.clone()).or_insert(program).clone())
    }
}
