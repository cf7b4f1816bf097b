//! The plain recurrent layer and the SVDF, and what all layers over a sequence share.

use thalweg_ir::quant::{Multiplier, Ties};

use super::hybrid::dense;
use super::operand::{Grid, Operand, activated, results};
use super::product::Product;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("TFL_RNN", rnn),
    Op::lowered("TFL_UNIDIRECTIONAL_SEQUENCE_RNN", rnn),
    Op::lowered("TFL_BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn),
    Op::lowered("TFL_SVDF", svdf),
];

/// The input of a layer. A matrix is a sequence of one step.
#[derive(Clone, Copy)]
pub(super) struct Sequence<'t> {
    /// `[steps * batch, features]`, so that one product serves every step.
    pub(super) rows: Val<'t>,
    steps: i64,
    batch: Dim<'t>,
    /// The axis that the steps lie along.
    time: Option<usize>,
    is_backwards: bool,
}

impl<'t> Sequence<'t> {
    pub(super) fn new(node: &Node<'t>, x: Val<'t>) -> Result<Sequence<'t>> {
        let time = (x.rank() != 2).then_some(usize::from(node.optional_attr("time_major")? != Some(true)));
        x.rank_at_least(2)?;
        let x = time.map_or_else(|| x.expand_dims(0), |time| x.move_axis(time, 0));
        let [steps, batch, features] = x.dims()?;
        require!(steps > 0, "the sequence is empty");
        Ok(Sequence {
            rows: x.reshape(&[steps * batch, features]),
            steps: steps.pinned(),
            batch,
            time,
            is_backwards: false,
        })
    }

    /// Both directions of a layer. An auxiliary input that has no weights is the input of the second.
    pub(super) fn both_ways(
        node: &Node<'t>,
        auxiliary: usize,
        weights: usize,
    ) -> Result<[(Sequence<'t>, Option<Val<'t>>); 2]> {
        let forward = Sequence::new(node, Operand::of(node, 0)?.val)?;
        let [auxiliary, weights] = [auxiliary, weights].map(|at| Operand::optional(node, at));
        let auxiliary =
            auxiliary?.filter(|it| it.val.count() != 0).map(|it| Sequence::new(node, it.val)).transpose()?;
        let (backward, extra) = match weights?.filter(|it| it.val.count() != 0) {
            Some(_) => (forward, auxiliary.map(|it| it.rows)),
            None => (auxiliary.unwrap_or(forward), None),
        };
        Ok([(forward, extra), (Sequence { is_backwards: true, ..backward }, extra)])
    }

    /// Gives `step` each step's part of `rows` in turn, and lays out what it gives as the input was.
    pub(super) fn scan(self, rows: Val<'t>, mut step: impl FnMut(Val<'t>) -> Result<Val<'t>>) -> Result<Val<'t>> {
        let mut outputs = Vec::new();
        for at in 0..self.steps {
            allowance::check()?;
            let at = if self.is_backwards { self.steps - 1 - at } else { at };
            outputs.push(step(rows.narrow(0, self.batch * at, self.batch))?.expand_dims(0));
            rows.builder().status()?;
        }
        if self.is_backwards {
            outputs.reverse();
        }
        Ok(self.time.map_or_else(|| outputs[0].squeeze(&[0]), |time| Val::concat(&outputs, 0).move_axis(0, time)))
    }

    /// A state as a matrix with a row for each sequence.
    pub(super) fn state(self, stored: Val<'t>) -> Val<'t> {
        stored.reshape(&[self.batch, stored.count() / self.batch])
    }
}

/// The outputs of the two directions, together or apart, and then their states.
pub(super) fn joined<'t>(node: &Node<'t>, [forward, backward]: [Outputs<'t>; 2]) -> Result<Outputs<'t>> {
    let mut outputs = vec![forward[0], backward[0]];
    if node.attr("merge_outputs")? {
        outputs = vec![Val::concat(&outputs, forward[0].rank() - 1)];
    }
    results(node, [&outputs, &forward[1..], &backward[1..]].concat())
}

/// The weights, recurrent weights, bias and state are the inputs from `first`.
fn rnn_over<'t>(node: &Node<'t>, sequence: Sequence<'t>, first: usize, extra: Option<Val<'t>>) -> Result<Outputs<'t>> {
    let [weights, recurrent, bias, stored] = [0, 1, 2, 3].map(|at| Operand::of(node, first + at));
    let (recurrent, stored) = (recurrent?, stored?.val);
    let (mut state, rows) = (sequence.state(stored), dense(node, sequence.rows, &weights?)? + bias?.val.flatten());
    let outputs = sequence.scan(extra.map_or(rows, |extra| rows + extra), |row| {
        state = activated(node, row + dense(node, state, &recurrent)?)?;
        Ok(state)
    })?;
    Ok(vec![outputs, state.reshape(&stored.shape())])
}

fn rnn<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    results(node, rnn_over(node, Sequence::new(node, Operand::of(node, 0)?.val)?, 1, None)?)
}

fn bidirectional_rnn<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ways = Sequence::both_ways(node, 9, 10)?;
    let [forward, backward] = [0, 1].map(|way| {
        let (sequence, auxiliary) = ways[way];
        let extra = auxiliary.map(|rows| dense(node, rows, &Operand::of(node, 10 + way)?)).transpose()?;
        rnn_over(node, sequence, 1 + 4 * way, extra)
    });
    joined(node, [forward?, backward?])
}

/// Each filter keeps its last few responses and weighs them by age. A unit is the sum of `rank` filters.
fn svdf<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    const TIES: Ties = Ties::AwayFromZero;
    let (x, features, ages, stored) =
        (Operand::of(node, 0)?, Operand::of(node, 1)?, Operand::of(node, 2)?, Operand::of(node, 4)?);
    let ([batch, _], [filters, memory], rank) = (x.val.dims()?, ages.val.dims()?, node.attr::<usize>("rank")?);
    let (is_float, bias) = (x.val.dtype().is_float(), Operand::optional(node, 3)?);
    let multiplier = |a: &Operand<'t>, b: &Operand<'t>, to: Grid| {
        Ok::<_, thalweg_tensor::Error>([Multiplier::new((a.grid()?.scale * b.grid()?.scale / to.scale).into())])
    };
    let responses = if is_float {
        dense(node, x.val, &features)?
    } else {
        let sums = Product::of_matrices(&x, &features, None)?.sums()?;
        sums.rescale(&multiplier(&x, &features, stored.grid()?)?, TIES).finish(&stored.grid()?.whole(TIES)?)
    };
    let older = stored.val.reshape(&[batch, filters, memory]).narrow(2, 1, memory - 1);
    let state = Val::concat(&[older, responses.reshape(&[batch, filters, Dim::ONE])], 2);
    let weighed = if is_float { state * ages.real()? } else { stored.with(state).centred()? * ages.val.widened() };
    let sums = weighed.reshape(&[batch, filters / rank, memory * rank]).sum(&[2]).squeeze(&[2]);
    let sums = bias.map_or(sums, |bias| sums + bias.val);
    let y = if is_float {
        activated(node, sums)?
    } else {
        let result = Grid::of_result(node)?;
        sums.rescale(&multiplier(&stored, &ages, result)?, TIES).finish(&result.whole(TIES)?)
    };
    results(node, [y, state.reshape(&stored.val.shape())])
}
