//! The LSTM, with or without an input gate, peepholes, layer normalisation and a projection.
//!
//! Its gates come in the order input, forget, cell, output. In integers, a gate's sum has 16 bits of which 3 are whole,
//! its value has none whole, and the cell's scale is a power of two.

use thalweg_ir::quant::{Multiplier, Ties};

use super::fixed_point::{ONE, logistic_table, tanh_table};
use super::hybrid::dense;
use super::operand::{Grid, Operand, activated, results};
use super::product::Product;
use super::recurrent::{Sequence, joined};
use crate::math::round_half_away;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("TFL_LSTM", lstm),
    Op::lowered("TFL_UNIDIRECTIONAL_SEQUENCE_LSTM", lstm),
    Op::lowered("TFL_BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm),
];

const TIES: Ties = Ties::AwayFromZero;
const INPUT: usize = 0;
const FORGET: usize = 1;
const CELL: usize = 2;
const OUTPUT: usize = 3;

/// The tensors of one direction. Those that are stacked have a block of rows for each gate from `first_gate`.
struct Layer<'t> {
    first_gate: usize,
    cells: Dim<'t>,
    weights: Operand<'t>,
    recurrent: Operand<'t>,
    bias: Val<'t>,
    peepholes: [Option<Operand<'t>>; 4],
    norms: [Option<Operand<'t>>; 4],
    projection: Option<(Operand<'t>, Option<Val<'t>>)>,
    hidden: Operand<'t>,
    cell: Operand<'t>,
}

/// An optional input may also be there with no elements.
fn present<'t>(node: &Node<'t>, position: Option<usize>) -> Result<Option<Operand<'t>>> {
    Ok(position.map(|at| Operand::optional(node, at)).transpose()?.flatten().filter(|operand| operand.val.count() != 0))
}

fn gates_from<'t>(node: &Node<'t>, position: usize, first_gate: usize) -> Result<Vec<Operand<'t>>> {
    (first_gate..4).map(|gate| Operand::of(node, position + gate)).collect()
}

impl<'t> Layer<'t> {
    /// From the positions of its first weights, of its two states, and of its norms.
    fn new(node: &Node<'t>, first: usize, states: usize, norms: Option<usize>) -> Result<Layer<'t>> {
        let first_gate = if present(node, Some(first))?.is_some() { INPUT } else { FORGET };
        let by_gate = |positions: [Option<usize>; 4]| -> Result<_> {
            let [input, forget, cell, output] = positions.map(|at| present(node, at));
            Ok([input?, forget?, cell?, output?])
        };
        let weights = Operand::stacked(&gates_from(node, first, first_gate)?)?;
        let mut recurrent = gates_from(node, first + 4, first_gate)?;
        if node.optional_attr("diagonal_recurrent_tensors")? == Some(true) {
            recurrent.iter_mut().try_for_each(|it| it.real().map(|real| *it = Operand::plain(real.along(0, 2))))?;
        }
        let biases: Vec<_> = gates_from(node, first + 11, first_gate)?.iter().map(|bias| bias.val.flatten()).collect();
        let projection_bias = present(node, Some(first + 16))?.map(|bias| bias.val);
        Ok(Layer {
            first_gate,
            cells: weights.val.dim(0) / (4 - first_gate),
            weights,
            recurrent: Operand::stacked(&recurrent)?,
            bias: Val::concat(&biases, 0),
            peepholes: by_gate([Some(first + 8), Some(first + 9), None, Some(first + 10)])?,
            norms: by_gate([0, 1, 2, 3].map(|gate| norms.map(|first| first + gate)))?,
            projection: present(node, Some(first + 15))?.map(|weights| (weights, projection_bias)),
            hidden: Operand::of(node, states)?,
            cell: Operand::of(node, states + 1)?,
        })
    }

    /// One gate's part of the last axis.
    fn part(&self, stacked: Val<'t>, gate: usize) -> Val<'t> {
        stacked.narrow(stacked.rank() - 1, self.cells * (gate - self.first_gate), self.cells)
    }

    /// A bias comes after the norm, if there is one.
    fn early_bias(&self) -> Option<Val<'t>> {
        self.norms[FORGET].is_none().then_some(self.bias)
    }

    /// Runs `step`, from the rows of one step and the two states to the next two.
    fn scan(
        &self,
        sequence: Sequence<'t>,
        rows: Val<'t>,
        step: impl Fn(Val<'t>, [Val<'t>; 2]) -> Result<[Val<'t>; 2]>,
    ) -> Result<Outputs<'t>> {
        let mut states = [self.hidden.val, self.cell.val].map(|stored| sequence.state(stored));
        let outputs = sequence.scan(rows, |row| {
            states = step(row, states)?;
            Ok(states[0])
        })?;
        Ok(vec![outputs, states[0].reshape(&self.hidden.val.shape()), states[1].reshape(&self.cell.val.shape())])
    }

    fn in_floats(&self, node: &Node<'t>, sequence: Sequence<'t>, extra: Option<Val<'t>>) -> Result<Outputs<'t>> {
        let rows = [self.early_bias(), extra]
            .into_iter()
            .flatten()
            .fold(dense(node, sequence.rows, &self.weights)?, |sum, term| sum + term);
        let clipped = |x: Val<'t>, option| -> Result<_> {
            let limit = f64::from(node.attr::<f32>(option)?);
            Ok(if limit > 0.0 { x.maximum(-limit).minimum(limit) } else { x })
        };
        self.scan(sequence, rows, |row, [hidden, cell]| {
            let sums = match node.optional_attr("diagonal_recurrent_tensors")? {
                Some(true) => row + Val::concat(&vec![hidden; 4 - self.first_gate], 1) * self.recurrent.val.flatten(),
                _ => row + dense(node, hidden, &self.recurrent)?,
            };
            let gate = |gate: usize, cell: Val<'t>| -> Result<_> {
                let mut sum = self.part(sums, gate);
                if let Some(peephole) = &self.peepholes[gate] {
                    sum = sum + cell * peephole.real()?;
                }
                let Some(norm) = &self.norms[gate] else { return Ok(sum) };
                let centred = sum - sum.mean(&[1]);
                Ok(centred * (centred.square().mean(&[1]) + 1e-8).rsqrt() * norm.real()? + self.part(self.bias, gate))
            };
            let forget = gate(FORGET, cell)?.sigmoid();
            let input = if self.first_gate == INPUT { gate(INPUT, cell)?.sigmoid() } else { 1.0 - forget };
            let cell = clipped(cell * forget + input * activated(node, gate(CELL, cell)?)?, "cell_clip")?;
            let hidden = gate(OUTPUT, cell)?.sigmoid() * activated(node, cell)?;
            let Some((weights, bias)) = &self.projection else { return Ok([hidden, cell]) };
            let projected = dense(node, hidden, weights)?;
            Ok([clipped(bias.map_or(projected, |bias| projected + bias), "proj_clip")?, cell])
        })
    }

    fn in_integers(&self, node: &Node<'t>, sequence: Sequence<'t>, x: &Operand<'t>) -> Result<Outputs<'t>> {
        require!(
            Grid::of_intermediate(node, 5).is_err(),
            Unimplemented,
            "Thalweg lacks the LSTM whose gates have 8 bits"
        );
        let (state, inner, cell_scale) =
            (self.hidden.grid()?, Grid::of_intermediate(node, 4)?, self.cell.grid()?.scale);
        let whole_bits = 15 + cell_scale.log2().round() as i32;
        let [logistic, tanh, cell_tanh] =
            [logistic_table()?, tanh_table(3)?, tanh_table(whole_bits)?].map(|table| node.builder().constant(table));
        let gate_scale = |gate| {
            if self.norms[FORGET].is_some() {
                Grid::of_intermediate(node, gate).map(|grid| grid.scale)
            } else {
                Ok(2f32.powi(-12))
            }
        };
        let product = |rows: &Operand<'t>, weights: &Operand<'t>, bias| -> Result<_> {
            let (scale, cells) = (rows.grid()?.scale, (self.cells.pinned() as usize).max(1));
            let multiplier = |(row, own): (usize, f32)| {
                Ok(Multiplier::new((own * scale / gate_scale(self.first_gate + row / cells)?).into()))
            };
            let multipliers =
                weights.row_scales()?.into_iter().enumerate().map(multiplier).collect::<Result<Vec<_>>>()?;
            Ok(Product::of_matrices(rows, weights, bias)?.sums()?.squeeze(&[1, 2]).rescale(&multipliers, TIES))
        };
        let clipped = |x: Val<'t>, option, scale: f32| -> Result<_> {
            let limit = (node.attr::<f32>(option)? / scale) as i32;
            Ok(if limit > 0 { x.widened().maximum(-limit).minimum(limit).cast(x.dtype()) } else { x })
        };
        let rows = saturated(product(&x.with(sequence.rows), &self.weights, self.early_bias())?);
        self.scan(sequence, rows, |row, [hidden, cell]| {
            let sums = saturated(row + product(&self.hidden.with(hidden), &self.recurrent, None)?);
            let gate = |gate: usize, cell: Val<'t>, table: Val<'t>| -> Result<_> {
                let mut sum = self.part(sums, gate);
                if let Some(peephole) = &self.peepholes[gate] {
                    let multiplier = Multiplier::new((cell_scale * peephole.grid()?.scale / gate_scale(gate)?).into());
                    sum = saturated(sum + (cell.widened() * peephole.val.widened()).rescale(&[multiplier], TIES));
                }
                if let Some(norm) = &self.norms[gate] {
                    sum = normalised(sum, norm, self.part(self.bias, gate))?;
                }
                Ok(sum.cast(DType::I16).look_up(table))
            };
            let forget = gate(FORGET, cell, logistic)?;
            let input = if self.first_gate == INPUT { gate(INPUT, cell, logistic)? } else { -forget + ONE };
            let sum = shifted_right(forget * cell.widened(), 15)
                + shifted_right(input * gate(CELL, cell, tanh)?, 15 + whole_bits);
            let cell = clipped(saturated(sum).cast(DType::I16), "cell_clip", cell_scale)?;

            let multiplier = Multiplier::new(f64::from((2f64.powi(-30) / f64::from(inner.scale)) as f32));
            let inner = Grid { dtype: DType::I8, ..inner };
            let hidden = (gate(OUTPUT, cell, logistic)? * cell.look_up(cell_tanh))
                .rescale(&[multiplier], TIES)
                .finish(&inner.whole(TIES)?);
            let Some((weights, bias)) = &self.projection else { return Ok([hidden, cell]) };
            let product = Product::of_matrices(&Operand::plain(hidden), weights, None)?;
            let sums = product.convolve(product.images.val, inner.zero, *bias, None)?;
            let multiplier = Multiplier::new((weights.grid()?.scale * inner.scale / state.scale).into());
            let projected = sums.squeeze(&[1, 2]).rescale(&[multiplier], TIES).finish(&state.whole(TIES)?);
            Ok([clipped(projected, "proj_clip", state.scale)?, cell])
        })
    }
}

fn saturated(x: Val<'_>) -> Val<'_> {
    x.maximum(-ONE - 1).minimum(ONE)
}

/// Ties go away from zero.
fn shifted_right(x: Val<'_>, bits: i32) -> Val<'_> {
    (x + (1 << (bits - 1)) + x.binary(Binary::Shr, 31)).binary(Binary::Shr, bits)
}

/// The rows get ten bits after the point while they are normalised.
fn normalised<'t>(sums: Val<'t>, norm: &Operand<'t>, bias: Val<'t>) -> Result<Val<'t>> {
    let (x, len, scale) = (sums.cast(DType::I64), sums.dim(1), norm.grid()?.scale);
    let mean = x.sum(&[1]) * 1024 / len;
    let variance = (x.square().sum(&[1]) * (Dim::from(1 << 20) / len) - mean.square()) / (1 << 20);
    let variance = variance.greater(0).select(variance, ((10000.0 * scale) as i32).max(1));
    let standard =
        round_half_away((x * 1024 - mean).cast(DType::F64) * variance.cast(DType::F64).rsqrt()).cast(DType::I64);
    let y = standard * norm.val.cast(DType::I64) + bias.cast(DType::I64);
    Ok(saturated(((y + y.sign() * 512) / 1024).rescale(&[Multiplier::new(f64::from(scale) * 4096.0)], TIES)))
}

fn lstm<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    if node.optional_attr::<i64>("kernel_type")? == Some(1) {
        return basic_lstm(node);
    }
    let (x, layer) = (Operand::of(node, 0)?, Layer::new(node, 1, 18, Some(20))?);
    let sequence = Sequence::new(node, x.val)?;
    results(
        node,
        if x.val.dtype().is_float() {
            layer.in_floats(node, sequence, None)
        } else {
            layer.in_integers(node, sequence, &x)
        }?,
    )
}

fn bidirectional_lstm<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let ways = Sequence::both_ways(node, 39, 41)?;
    let [forward, backward] = [0, 1].map(|way| {
        let ((sequence, auxiliary), layer) = (ways[way], Layer::new(node, 1 + 17 * way, 35 + 2 * way, None)?);
        let weights = || Operand::stacked(&gates_from(node, 40 + 4 * way, layer.first_gate)?);
        layer.in_floats(node, sequence, auxiliary.map(|rows| dense(node, rows, &weights()?)).transpose()?)
    });
    joined(node, [forward?, backward?])
}

/// The older kind, whose states are ordinary inputs. It also gives its operand and the gates' sums, in another order.
fn basic_lstm<'t>(node: &Node<'t>) -> Result<Outputs<'t>> {
    let [x, hidden, weights, bias, cell] = node.inputs()?;
    require!(x.dtype().is_float(), Unimplemented, "Thalweg has the basic LSTM only for floats");
    let (last, [_, _]) = (x.rank_at_least(2)? - 1, weights.dims()?);
    let both = Val::concat(&[x, hidden], last);
    let (sums, cells) = (both.dot(weights.matrix_transpose()) + bias.flatten(), weights.dim(0) / 4);
    let [input, candidate, forget, output] = [0, 1, 2, 3].map(|gate| sums.narrow(last, cells * gate, cells));
    let cell = input.sigmoid() * candidate.tanh() + forget.sigmoid() * cell;
    results(node, [output.sigmoid() * cell.tanh(), cell, both, sums])
}
