//! What a real run compiles and calls, and how long that takes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use thalweg_graph::Operation;
use thalweg_runtime::{Compilation, Cost, Session, Witness};
use thalweg_tensor::{Error, Result};

use crate::bodies::{Place, Places};
use crate::weights::zero_what_is_empty;

/// A kernel's time is its median over so many runs, or over as many as fit in [`PATIENCE`].
const RUNS: usize = 21;
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Trial {
    pub plans: Vec<Plan>,
    /// Those of the plans, and the ops that ran by themselves.
    pub kernels: Vec<Kernel>,
    /// Each call of a kernel in the last timed run.
    pub timeline: Vec<Call>,
    /// Why the run ended early, if it did.
    pub failure: Option<Error>,
}

pub struct Plan {
    /// How many nodes it stands for.
    pub nodes: usize,
    /// Positions among the trial's.
    pub kernels: Vec<usize>,
    pub guards: Vec<String>,
    pub arena_bytes: usize,
    /// After the pass that was asked for.
    pub ir: Option<String>,
}

pub struct Kernel {
    pub text: String,
    /// The name, op and place of each node that was fused or folded into it.
    pub nodes: Vec<(String, String, Option<Place>)>,
    /// Why it does not go on into the kernel that reads its result.
    pub declined: Option<&'static str>,
    /// In one timed run.
    pub calls: u64,
    /// Of all those calls.
    pub cost: Cost,
}

pub struct Call {
    /// Its position among the trial's.
    pub kernel: usize,
    pub ended: Instant,
    pub cost: Cost,
}

struct Recorder {
    places: Places,
    pass: Option<String>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    trial: Trial,
    numbers: FxHashMap<Identity, usize>,
    is_timing: bool,
}

/// A kernel is known by its text and by the nodes that its instructions came from.
type Identity = (String, Vec<(String, Option<Place>)>);

impl Trial {
    /// It has only the plans that the session has not compiled yet. A variable that has no value is given zeros.
    pub fn of(session: &Session, pass: Option<&str>, is_timed: bool, run: impl Fn() -> Result<()>) -> Trial {
        let places = Places::of(&session.graph().read());
        let recorder = Arc::new(Recorder { places, pass: pass.map(String::from), record: Mutex::default() });
        session.call_witness(recorder.clone());
        let (mut failure, mut samples) = (zero_what_is_empty(session).and_then(|()| run()).err(), Vec::new());
        recorder.record.lock().is_timing = true;
        let began = Instant::now();
        while is_timed && failure.is_none() && samples.len() < RUNS && began.elapsed() < PATIENCE {
            recorder.record.lock().trial.timeline.clear();
            failure = run().err();
            samples.push(recorder.record.lock().trial.totals());
        }
        let mut trial = std::mem::take(&mut *recorder.record.lock()).trial;
        for (number, kernel) in trial.kernels.iter_mut().enumerate() {
            let mut totals: Vec<_> = samples.iter().filter_map(|run| run.get(number).copied()).collect();
            totals.sort_unstable_by_key(|(_, cost)| cost.took);
            (kernel.calls, kernel.cost) = totals.get(totals.len() / 2).copied().unwrap_or_default();
        }
        Trial { failure, ..trial }
    }

    /// For each kernel, its calls in the timeline and their cost.
    fn totals(&self) -> Vec<(u64, Cost)> {
        let mut totals = vec![(0, Cost::default()); self.kernels.len()];
        for &Call { kernel, cost, .. } in &self.timeline {
            let (calls, total) = &mut totals[kernel];
            *calls += 1;
            total.took += cost.took;
            total.flops += cost.flops;
            total.bytes += cost.bytes;
        }
        totals
    }
}

impl Kernel {
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|(name, ..)| name.as_str())
    }
}

impl Recorder {
    fn kernel<'r>(&self, record: &'r mut Record, text: &str, origins: &[&Operation]) -> (usize, &'r mut Kernel) {
        let (key, kernels) = (origins.iter().map(|it| (it.name(), self.places.find(it))), &mut record.trial.kernels);
        let number = *record.numbers.entry((text.into(), key.collect())).or_insert_with(|| {
            let nodes = origins.iter().map(|operation| self.describe(operation)).collect();
            kernels.push(Kernel { text: text.into(), nodes, declined: None, calls: 0, cost: Cost::default() });
            kernels.len() - 1
        });
        (number, &mut kernels[number])
    }

    fn describe(&self, operation: &Operation) -> (String, String, Option<Place>) {
        (operation.name(), operation.op().into(), self.places.find(operation))
    }
}

impl Witness for Recorder {
    fn compiled(&self, Compilation { members, range, traced, plan, backend }: Compilation<'_>) {
        let Ok(outline) = plan.outline(backend) else { return };
        // A node that left no instruction of its own was folded into whatever reads it.
        let mut owners = vec![None; members.len()];
        for (step, (timing, _)) in outline.kernels.iter().enumerate() {
            timing.origins.iter().for_each(|&member| owners[member as usize] = Some(step));
        }
        for member in range.clone().rev() {
            for &source in members[member].1.iter().filter(|source| range.contains(source)) {
                owners[source] = owners[source].or(owners[member]);
            }
        }
        let mut owned = vec![Vec::new(); outline.kernels.len()];
        for (owner, (operation, _)) in owners.iter().zip(&members) {
            owner.zip(*operation).into_iter().for_each(|(step, operation)| owned[step].push(self.describe(operation)));
        }

        let (record, mut kernels) = (&mut *self.record.lock(), Vec::new());
        for ((timing, declined), nodes) in outline.kernels.into_iter().zip(owned) {
            let origins: Vec<_> = timing.origins.iter().filter_map(|&member| members[member as usize].0).collect();
            let (number, kernel) = self.kernel(record, &timing.kernel, &origins);
            kernel.declined = declined;
            // An op that became several kernels belongs to the last, and the others keep its name.
            if !nodes.is_empty() {
                kernel.nodes = nodes;
            }
            kernels.push(number);
        }
        record.trial.plans.push(Plan {
            nodes: members[range].iter().filter(|(operation, _)| operation.is_some()).count(),
            kernels,
            guards: traced.guards.describe(),
            arena_bytes: outline.arena_bytes,
            ir: self.pass.as_ref().and_then(|pass| backend.text_after(pass, traced.function.clone()).ok()),
        });
    }

    fn ran(&self, kernel: &str, origins: &[&Operation], cost: Cost) {
        let (ended, record) = (Instant::now(), &mut *self.record.lock());
        let (kernel, _) = self.kernel(record, kernel, origins);
        record.trial.timeline.extend(record.is_timing.then_some(Call { kernel, ended, cost }));
    }
}
