//! Where the arms of a fork part and meet again.

use std::collections::BTreeSet;

use thalweg_ir::Value;
use thalweg_tensor::{DType, Result, require};

use super::dag::{Dag, ForkId, ScopeId};
use super::refusal;
use super::sym::Sym;
use super::tracer::Tracer;

pub(super) enum Decision {
    Known(usize),
    Open(ForkId),
}

impl Dag {
    /// Which of `count` arms a scalar picks in the current scope. An index that is out of range picks the last.
    pub(super) fn decide(&mut self, predicate: Value, count: usize) -> Result<Decision> {
        let shape = self.shape(predicate);
        require!(shape.is_empty() && count > 0, "the predicate must be a scalar, not of shape {shape:?}");
        if let Some(known) = self.known(predicate)? {
            let index = if known.dtype() == DType::Bool { (*known.item::<bool>()?).into() } else { known.int()? };
            return Ok(Decision::Known((index as usize).min(count - 1)));
        }
        let mut arms = self.outwards(self.scope).filter_map(|scope| self.scopes[scope].arm);
        let taken =
            arms.find(|&(fork, _)| (self.forks[fork].predicate, self.forks[fork].arms.len()) == (predicate, count));
        drop(arms);
        Ok(match taken {
            Some((_, arm)) => Decision::Known(arm),
            None if count == 1 => Decision::Known(0),
            None => Decision::Open(self.fork(predicate, count)?),
        })
    }

    /// For each column, which has a value for each arm, that of the arm which is taken.
    pub(super) fn join(&mut self, fork: ForkId, mut columns: Vec<Vec<Sym>>) -> Result<Vec<Sym>> {
        let (arms, mut leaves) = (self.forks[fork].arms.clone(), Vec::new());
        for column in &mut columns {
            self.align(column, &arms)?;
            let rows: Vec<_> = column.iter().map(Sym::leaves).collect();
            leaves.extend((0..rows[0].len()).map(|at| rows.iter().map(|row| row[at]).collect()));
        }
        let mut joined: Vec<_> = columns.into_iter().map(|mut column| column.swap_remove(0)).collect();
        joined.iter_mut().flat_map(Sym::leaves_mut).zip(self.choose(fork, leaves)).for_each(|(leaf, new)| *leaf = new);
        Ok(joined)
    }

    /// A Merge of rows of values, each from its own scope. It gives the row that is live, and the scope of that.
    pub(super) fn merge(&mut self, mut rows: Vec<(Vec<Sym>, ScopeId)>) -> Result<(Vec<Sym>, ScopeId)> {
        let unstructured = || refusal("it merges values that are not the outcomes of one predicate");
        while rows.len() > 1 {
            let deepest = rows.iter().map(|(_, scope)| &self.scopes[*scope]).max_by_key(|scope| scope.depth);
            let (parent, (fork, _)) = deepest.and_then(|it| Some((it.parent, it.arm?))).ok_or_else(unstructured)?;
            let mut columns = vec![Vec::new(); rows[0].0.len()];
            for &arm in &self.forks[fork].arms {
                let position = rows.iter().position(|(_, scope)| *scope == arm).ok_or_else(unstructured)?;
                columns.iter_mut().zip(rows.swap_remove(position).0).for_each(|(column, sym)| column.push(sym));
            }
            rows.push((self.join(fork, columns)?, parent));
        }
        Ok(rows.remove(0))
    }
}

impl Tracer<'_> {
    /// Traces each arm that may be taken, and joins their results and what they do to cells.
    pub(super) fn branch(
        &mut self,
        predicate: Value,
        count: usize,
        trace: impl Fn(&mut Self, usize) -> Result<Vec<Sym>>,
    ) -> Result<Vec<Sym>> {
        let fork = match self.dag.decide(predicate, count)? {
            Decision::Known(arm) => return self.in_place(|tracer| trace(tracer, arm)),
            Decision::Open(fork) => fork,
        };
        let mut outcomes = Vec::new();
        for (arm, scope) in self.dag.forks[fork].arms.clone().into_iter().enumerate() {
            outcomes.push(self.within(scope, |tracer| trace(tracer, arm))?);
        }
        let results = outcomes[0].0.len();
        require!(
            outcomes.iter().all(|(own, _)| own.len() == results),
            "its branches have different numbers of results"
        );
        let cells: BTreeSet<_> = outcomes.iter().flat_map(|(_, state)| state.keys().copied()).collect();
        let given = (0..results).map(|at| outcomes.iter().map(|(own, _)| own[at].clone()).collect());
        let held = cells.iter().map(|&cell| outcomes.iter().map(|(_, state)| self.held(state, cell)).collect());
        let columns = given.chain(held).collect();
        let mut joined = self.dag.join(fork, columns)?;
        self.commit(cells.into_iter().zip(joined.split_off(results)).collect())?;
        Ok(joined)
    }

    /// Traces something with the current scope as its base.
    pub(super) fn in_place<T>(&mut self, trace: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (outcome, state) = self.within(self.dag.scope, trace)?;
        self.commit(state).map(|()| outcome)
    }
}
