//! Loops, however the graph spells them.
//!
//! A body is first traced as if nothing changed, and then again with each value that did change as a symbol, until
//! nothing more does. So a loop carries only what it changes, and a list learns the shape of its items. A loop that
//! cannot be kept, as its shapes change or an op needs its counter, is unrolled for as long as its condition is known.

use std::collections::BTreeMap;

use thalweg_ir::Value;
use thalweg_tensor::{Code, Result, require};

use super::dag::{Loop, OPEN_LOOP};
use super::refusal;
use super::sym::{CellId, Sym};
use super::tracer::Tracer;

const MAX_UNROLLED_TRIPS: usize = 4096;
/// A list becomes dense and then takes its bound. One that changes its form more often grows without end.
const MAX_CHANGES_OF_FORM: usize = 3;

/// Traces the condition on some values, and if told that it holds the body too. It gives both.
pub(super) type Trip<'t, 'a> = &'t mut dyn FnMut(&mut Tracer<'a>, Vec<Sym>, bool) -> Result<(Value, Vec<Sym>)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Argument(usize),
    Cell(CellId),
}

struct Carry {
    initial: Sym,
    /// For each leaf, whether the loop changes it.
    varies: Vec<bool>,
    changes_of_form: usize,
}

impl Carry {
    fn new(initial: Sym) -> Carry {
        Carry { varies: vec![false; initial.leaves().len()], initial, changes_of_form: 0 }
    }

    /// With each leaf that varies replaced.
    fn with(&self, mut replace: impl FnMut(Value) -> Value) -> Sym {
        let mut sym = self.initial.clone();
        let varying = sym.leaves_mut().into_iter().zip(&self.varies).filter(|(_, varies)| **varies);
        varying.for_each(|(leaf, _)| *leaf = replace(*leaf));
        sym
    }
}

impl<'a> Tracer<'a> {
    /// Gives the values for which the condition fails.
    pub(super) fn repeat(&mut self, initial: Vec<Sym>, trip: Trip<'_, 'a>) -> Result<Vec<Sym>> {
        self.in_place(|tracer| {
            let last = match tracer.verdict(&initial, trip)? {
                Some(true) if !tracer.unrolls => match tracer.rolled(initial.clone(), trip) {
                    Ok(last) => (tracer.could_unroll_more = true, last).1,
                    Err(first) => tracer.unrolled(initial, trip).map_err(|second| match second.code() {
                        Code::Unimplemented | Code::ResourceExhausted => first,
                        _ => second,
                    })?,
                },
                _ => tracer.unrolled(initial, trip)?,
            };
            trip(tracer, last.clone(), false).map(|_| last)
        })
    }

    /// The condition, if it is known. Finding it leaves no trace.
    fn verdict(&mut self, values: &[Sym], trip: Trip<'_, 'a>) -> Result<Option<bool>> {
        let scope = self.dag.open(None)?;
        let ((condition, _), _) = self.within(scope, |tracer| trip(tracer, values.into(), false))?;
        Ok(self.dag.known(condition)?.map(|known| known.bytes() != [0]))
    }

    fn unrolled(&mut self, mut values: Vec<Sym>, trip: Trip<'_, 'a>) -> Result<Vec<Sym>> {
        for _ in 0..=MAX_UNROLLED_TRIPS {
            match self.verdict(&values, trip)? {
                Some(true) => values = trip(self, values, true)?.1,
                Some(false) => return Ok(values),
                None => return self.rolled(values, trip),
            }
        }
        Err(refusal(format_args!("the loop must be unrolled, and runs more than {MAX_UNROLLED_TRIPS} times")))
    }

    fn rolled(&mut self, initial: Vec<Sym>, trip: Trip<'_, 'a>) -> Result<Vec<Sym>> {
        let (count, outer) = (initial.len(), self.dag.scope);
        let mut carries: BTreeMap<_, _> = (0..).map(Place::Argument).zip(initial.into_iter().map(Carry::new)).collect();
        loop {
            let scope = self.dag.open(None)?;
            let (mut inside, mut initial, mut carried) = (BTreeMap::new(), Vec::new(), Vec::new());
            let ((condition, results), state) = self.within(scope, |tracer| {
                for (&place, carry) in &carries {
                    let sym = carry.with(|leaf| {
                        initial.push(leaf);
                        carried.push(tracer.dag.opaque(OPEN_LOOP, &[], tracer.dag[leaf].inst.ty.clone()));
                        carried[carried.len() - 1]
                    });
                    if let Place::Cell(cell) = place {
                        tracer.state.insert(cell, sym.clone());
                    }
                    inside.insert(place, sym);
                }
                trip(tracer, inside.values().take(count).cloned().collect(), true)
            })?;
            require!(results.len() == count, "the body gives {} values for {count}", results.len());

            let (mut next, mut is_settled) = (Vec::new(), true);
            let written = state.into_iter().map(|(cell, sym)| (Place::Cell(cell), sym));
            for (place, after) in (0..).map(Place::Argument).zip(results).chain(written) {
                let before = match place {
                    Place::Cell(cell) if !inside.contains_key(&place) => self.held(&self.state, cell),
                    _ => inside[&place].clone(),
                };
                if before == after && !inside.contains_key(&place) {
                    continue;
                }
                let carry = carries.entry(place).or_insert_with(|| Carry::new(before.clone()));
                let after = if after == Sym::Unneeded { before.clone() } else { after };
                let mut pair = [before.clone(), after];
                self.dag.align(&mut pair, &[scope; 2])?;
                if pair[0] != before {
                    let mut first = [carry.initial.clone(), pair[1].clone()];
                    self.dag.align(&mut first, &[outer, scope])?;
                    let changes_of_form = carry.changes_of_form + 1;
                    if changes_of_form > MAX_CHANGES_OF_FORM {
                        return Err(refusal("a list grows in the loop, and has no max_num_elements to bound it"));
                    }
                    (*carry, is_settled) = (Carry { changes_of_form, ..Carry::new(first[0].clone()) }, false);
                }
                for ((varies, before), after) in carry.varies.iter_mut().zip(pair[0].leaves()).zip(pair[1].leaves()) {
                    is_settled &= *varies || before == after;
                    *varies |= before != after;
                    next.extend(varies.then_some(after));
                }
            }
            if is_settled {
                let repeat = Loop { scope, condition, carried, initial, next, effects: Vec::new() };
                let mut exits = self.dag.close(repeat).into_iter();
                let mut last = Vec::new();
                for (place, carry) in carries {
                    match (place, carry.with(|leaf| exits.next().unwrap_or(leaf))) {
                        (Place::Argument(_), sym) => last.push(sym),
                        (Place::Cell(cell), sym) => self.write(cell, sym)?,
                    }
                }
                return Ok(last);
            }
        }
    }
}
