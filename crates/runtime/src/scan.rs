//! A loop's body without its bookkeeping.
//!
//! The body of a recurrent layer, a `map_fn` or a `scan` counts, takes an item of some lists, computes, and sets an item
//! of others. Done as nodes, the counting and the lists take longer than a small step's arithmetic, and cut it into
//! several clusters. So the loop does those itself, and what is left is usually one plan.

use std::sync::Arc;

use smallvec::SmallVec;
use thalweg_graph::{Edge, FlatGraph, FlatId, FlatNode, Library, Operation, Role};
use thalweg_ops::{item_of, set_item_of};
use thalweg_tensor::{DType, Result, Tensor};

use crate::executor::Context;
use crate::program::{Program, Volatility};
use crate::trips::{constant, counts, integer};

pub(crate) struct Scan<Step = Program> {
    step: Step,
    /// One for each feed of the step, and one for each fetch.
    sources: Vec<Source>,
    sinks: Vec<Sink>,
    /// The arguments that go up by one.
    counters: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Index {
    Fixed(i64),
    /// The number of one of `counters`.
    Counter(usize),
}

#[derive(Clone, Copy)]
enum Source {
    Invariant(usize),
    /// It moves into the step, which may then update it in place.
    Carried(usize),
    Counter(usize, DType),
    Item {
        list: usize,
        index: Index,
        dtype: DType,
    },
}

enum Sink {
    Carried(usize),
    Item { list: usize, index: Index, operation: Operation },
}

impl Scan {
    /// Arguments beyond those that the body returns are invariant. `None` if the body does not suit.
    pub(crate) fn new(body: FlatGraph, library: &Arc<Library>, args: &[Volatility]) -> Option<Scan> {
        let Scan { step, sources, sinks, counters } = Scan::split(body, args.len())?;
        let volatility =
            |source: &Source| if let Source::Invariant(at) = *source { args[at] } else { Volatility::Varying };
        let step = Program::new(&step, library, &Vec::from_iter(sources.iter().map(volatility))).ok()?;
        Some(Scan { step, sources, sinks, counters })
    }

    fn split(mut body: FlatGraph, args: usize) -> Option<Scan<FlatGraph>> {
        body.nodes.iter().all(|node| !node.is("Switch") && !node.is("_SwitchN") && !node.is("Enter")).then_some(())?;
        let own = Some(body.fetches.len()).filter(|&own| own <= args)?;
        let counters: Vec<_> = (0..own).filter(|&position| counts(&body, position)).collect();
        let is_invariant: Vec<_> = (0..args).map(|at| at >= own || body.returns_unchanged(at)).collect();
        let counter = |position: usize| counters.binary_search(&position).ok();
        let index = |body: &FlatGraph, edge: Edge| {
            let counted = || Some(Index::Counter(counter(body.feed_position(edge)?)?));
            constant(body, edge).map(Index::Fixed).or_else(counted)
        };

        let (mut sinks, mut fetches) = (Vec::new(), Vec::new());
        for (position, &is_invariant) in is_invariant[..own].iter().enumerate() {
            let (edge, returned) = (body.fetches[position], body.source(body.fetches[position]).node);
            let written = match (body.nodes[returned].operation(), &body.nodes[returned].inputs[..]) {
                (Some(operation), &[list, at, item])
                    if operation.op() == "TensorListSetItem" && body.feed_position(list) == Some(position) =>
                {
                    index(&body, at)
                        .map(|index| (Sink::Item { list: position, index, operation: operation.clone() }, item))
                }
                _ => None,
            };
            let is_bookkeeping = written.is_some() || is_invariant || counter(position).is_some();
            if is_bookkeeping {
                let awaited = controls_on_the_way(&body, edge)?;
                body.targets.extend(awaited);
            }
            let (sink, fetch) = written.or((!is_bookkeeping).then_some((Sink::Carried(position), edge))).unzip();
            sinks.extend(sink);
            fetches.extend(fetch);
        }
        body.fetches = fetches;

        let source = |position: usize, node: &FlatNode| match counter(position) {
            Some(counter) => Source::Counter(counter, node.dtypes[0]),
            None if is_invariant[position] => Source::Invariant(position),
            None => Source::Carried(position),
        };
        let mut all = vec![None; args];
        for id in 0..body.nodes.len() {
            let node = &body.nodes[id];
            if let Role::Feed { position, .. } = node.role {
                *all.get_mut(position)? = Some(source(position, node));
            } else if let (true, &[list, at, _], []) =
                (node.is("TensorListGetItem"), &node.inputs[..], &node.controls[..])
                && let Some(list) = body.feed_position(list).filter(|&list| is_invariant.get(list) == Some(&true))
                && let Some(index) = index(&body, at)
            {
                let dtype = node.dtypes[0];
                body.nodes[id] = feed(all.len(), dtype);
                all.push(Some(Source::Item { list, index, dtype }));
            }
        }

        let (mut body, mut sources) = (body.pruned_and_sorted().ok()?, Vec::new());
        for node in &mut body.nodes {
            if let Role::Feed { position, .. } = &mut node.role {
                sources.push(all[*position]?);
                *position = sources.len() - 1;
            }
        }
        // A list that the step reads too would be copied by every write.
        let is_returned = |position| sinks.iter().any(|sink| matches!(*sink, Sink::Carried(at) if at == position));
        sources.iter().all(|source| !matches!(*source, Source::Carried(at) if !is_returned(at))).then_some(())?;
        Some(Scan { step: body, sources, sinks, counters })
    }

    /// Runs up to `trips` iterations, and gives how many. It stops before one that reads anything unusual.
    pub(crate) fn run(&self, context: Context<'_>, args: &mut [Tensor], further: &[Tensor], trips: i64) -> Result<i64> {
        let Some(starts) = self.counters.iter().map(|&at| integer(&args[at])).collect::<Option<SmallVec<[_; 4]>>>()
        else {
            return Ok(0);
        };
        let (mut done, mut feeds, vacant) = (0, Vec::with_capacity(self.sources.len()), Tensor::scalar(false));
        while done < trips {
            let at = |index: Index| match index {
                Index::Fixed(at) => at,
                Index::Counter(counter) => starts[counter].wrapping_add(done),
            };
            let arg = |position: usize| args.get(position).unwrap_or_else(|| &further[position - args.len()]);
            for source in &self.sources {
                feeds.extend(match *source {
                    Source::Invariant(position) | Source::Carried(position) => Some(arg(position).clone()),
                    Source::Counter(counter, dtype) => {
                        Tensor::from_ints(dtype, &[], &[at(Index::Counter(counter))]).ok()
                    }
                    Source::Item { list, index, dtype } => item_of(arg(list), at(index), dtype).cloned(),
                });
            }
            if feeds.len() < self.sources.len() {
                break;
            }
            for source in &self.sources {
                if let Source::Carried(position) = *source {
                    args[position] = vacant.clone();
                }
            }
            for (sink, result) in self.sinks.iter().zip(self.step.run(context, feeds.drain(..))?) {
                match sink {
                    Sink::Carried(position) => args[*position] = result,
                    Sink::Item { list, index, operation } => {
                        set_item_of(operation, &mut args[*list], at(*index), result)
                            .map_err(|error| operation.blame(error))?
                    }
                }
            }
            done += 1;
        }
        for (&position, start) in self.counters.iter().zip(starts) {
            args[position] = Tensor::from_ints(args[position].dtype(), &[], &[start.wrapping_add(done)])?;
        }
        Ok(done)
    }
}

/// What a While with this body runs in each iteration, unless it can take a product out of the loop too.
pub fn step_of(body: FlatGraph) -> FlatGraph {
    Scan::split(body.clone(), body.fetches.len()).map_or(body, |scan| scan.step)
}

/// A node that stands for an argument.
pub(crate) fn feed(position: usize, dtype: DType) -> FlatNode {
    let role = Role::Feed { position, name: "a value from before the loop".into(), declared: Default::default() };
    FlatNode { role, inputs: Default::default(), controls: Default::default(), dtypes: [dtype].into_iter().collect() }
}

/// What must still run when a result is no longer fetched. `None` if the result is forwarded together with others.
fn controls_on_the_way(body: &FlatGraph, mut edge: Edge) -> Option<Vec<FlatId>> {
    let mut controls = Vec::new();
    loop {
        let node = &body.nodes[edge.node];
        controls.extend(&node.controls);
        match (&node.role, &node.inputs[..]) {
            (Role::Forward, &[source]) => edge = source,
            (Role::Forward, _) => return None,
            _ => return Some(controls),
        }
    }
}
