//! Calling a program that only reads variables and runs one plan, as most models do, without stepping through it.
//!
//! For a small model, the locks and the slots would take longer than the arithmetic.

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use thalweg_ops::Variable;
use thalweg_tensor::Tensor;

use crate::executor::Context;
use crate::program::{Action, Operand, Program};

/// Remembered values are shared, so an assignment must copy them. Large ones repay that only if no assignment
/// came between the last two runs.
const MAX_REMEMBERED_BYTES: usize = 4 << 20;

pub(crate) struct Direct {
    /// For each input of the cluster.
    sources: Vec<Source>,
    /// Which of the cluster's results each fetch is.
    fetches: Vec<usize>,
    /// [`Variable::writes`] from before the last reads, and what they gave, if that was worth keeping.
    values: RwLock<Option<(u64, Vec<Tensor>)>>,
}

#[derive(Clone, Copy)]
enum Source {
    Feed(usize),
    Read(usize),
}

impl Direct {
    pub(crate) fn new(Program { steps, feeds, fetches, .. }: &Program) -> Option<Direct> {
        let (last, reads) = steps.split_last().filter(|(last, _)| matches!(last.action, Action::Cluster(_)))?;
        let fed = feeds.iter().enumerate().filter_map(|(at, feed)| Some((feed.as_ref()?.slot?, Source::Feed(at))));
        let mut by_slot: FxHashMap<_, _> = fed.collect();
        for (at, step) in reads.iter().enumerate() {
            matches!(step.action, Action::Read(_)).then_some(())?;
            by_slot.extend(step.outputs[0].map(|slot| (slot, Source::Read(at))));
        }
        let slot = |operand: &Operand| match *operand {
            Operand::Copy(slot) | Operand::Move(slot) => Some(slot),
            Operand::Constant(_) => None,
        };
        let ports: FxHashMap<_, _> = last.outputs.iter().copied().zip(0..).collect();
        let sources = last.inputs.iter().map(|input| by_slot.get(&slot(input)?).copied()).collect::<Option<_>>()?;
        let fetches: Vec<_> = fetches.iter().map(|fetch| ports.get(&slot(fetch)).copied()).collect::<Option<_>>()?;
        Some(Direct { sources, fetches, values: RwLock::default() })
    }

    /// `None` leaves the run, and any error, to the executor.
    #[inline]
    pub(crate) fn run(&self, context: Context<'_>, program: &Program, feeds: &[Tensor]) -> Option<Vec<Tensor>> {
        let Action::Cluster(cluster) = &program.steps.last()?.action else { return None };
        let (writes, remembered) = (Variable::writes(), self.values.try_read()?);
        let current = remembered.as_ref().filter(|(seen, _)| *seen == writes).map(|(_, values)| values);
        let Some(values) = current.filter(|values| values.len() + 1 == program.steps.len()) else {
            let is_settled = current.is_some();
            drop(remembered);
            self.remember(context, program, writes, is_settled);
            return None;
        };
        let results = cluster.results_of_one_plan(context, |local| match self.sources[local] {
            Source::Feed(position) => feeds.get(position),
            Source::Read(step) => values.get(step),
        })?;
        let is_in_order = self.fetches.iter().copied().eq(0..results.len());
        Some(if is_in_order { results } else { self.fetches.iter().map(|&result| results[result].clone()).collect() })
    }

    #[cold]
    fn remember(&self, context: Context<'_>, program: &Program, writes: u64, is_settled: bool) {
        let read = |action: &Action| if let Action::Read(read) = action { context.read(read).ok() } else { None };
        let mut values: Vec<_> = program.steps.iter().map_while(|step| read(&step.action)).collect();
        if !is_settled && values.iter().map(|value| value.bytes().len()).sum::<usize>() > MAX_REMEMBERED_BYTES {
            values.clear();
        }
        if let Some(mut remembered) = self.values.try_write() {
            *remembered = Some((writes, values));
        }
    }
}
