//! From a graph to a program, by running it on symbols.
//!
//! The [`Tracer`] walks the graph as the executor would. An edge carries a [`Sym`]: a node of one big [`Dag`] of
//! primitives, or a handle or a list that is made of such nodes. So state and containers exist only while tracing. A
//! predicate that is known picks its branch, and one that is not opens a *scope* for each outcome. At the end,
//! `schedule` sorts what the results need into blocks, and `fold` does the work that depends on weights alone.

mod branches;
mod dag;
mod devices;
mod fold;
mod functional;
mod list;
mod list_ops;
mod loops;
mod schedule;
mod sym;
mod tensor_arrays;
mod tracer;
mod variables;
mod walk;

use std::sync::Arc;

use dag::{Dag, Kind};
use sym::Sym;
use thalweg_graph::{Graph, Operation};
use thalweg_ir::{Machine, Type, Value};
use thalweg_runtime::Session;
use thalweg_tensor::{Code, DType, Error, Result, error, require};
use tracer::Tracer;

use crate::cut::Applied;
use crate::program::{Slot, Var};
use crate::{Cut, Feed, Program};

/// How to trace an op that is no plain composition of primitives.
type Rule = fn(&mut Tracer<'_>, &Operation, &[Sym]) -> Result<Vec<Sym>>;
/// Each rule, after the ops that it serves.
type Rules = &'static [(&'static [&'static str], Rule)];

/// An argument or a result, before it has a var.
struct Terminal {
    slot: Slot,
    value: Value,
}

impl Terminal {
    fn new(key: &str, value: Value) -> Terminal {
        Terminal { slot: Slot { key: key.into(), var: Var(0), is_variable: false, value: None, sharding: None }, value }
    }
}

pub fn lower(session: &Session, cut: &Cut) -> Result<Program> {
    let _enforcement = session.allowance().enforce();
    let (graph, machine) = (session.graph().read(), Arc::new(Machine::new(session.threads())));
    let mut tracer = Tracer::new(session, graph.library(), cut, Dag::new(machine.clone()));
    match trace(&mut tracer, &graph, cut) {
        // An op may need to know what a loop gives, such as how often it ran.
        Err(refusal) if refusal.code() == Code::Unimplemented && tracer.could_unroll_more => {
            let mut tracer = Tracer::new(session, graph.library(), cut, Dag::new(machine));
            tracer.unrolls = true;
            trace(&mut tracer, &graph, cut).map_err(|_| refusal)
        }
        outcome => outcome,
    }
}

fn trace(tracer: &mut Tracer<'_>, source: &Graph, cut: &Cut) -> Result<Program> {
    let Applied { graph, feeds, keys } = cut.apply(source)?;
    tracer.find_metadata(source)?;
    let (mut inputs, mut args, open_shapes) = (Vec::new(), Vec::new(), flags_for_open_shapes(&feeds));
    for feed in &feeds {
        args.push(match feed {
            Some((feed, dtype)) => {
                let arg = argument(&mut tracer.dag, feed, *dtype, &open_shapes, &mut inputs)?;
                match source.operation(source.port(&feed.tensor)?.node) {
                    Ok(node) if node.output_count() == Ok(1) => {
                        tracer.begin(&node)?;
                        tracer.annotated(&node, vec![arg]).map_err(|error| node.blame(error))?.remove(0)
                    }
                    _ => arg,
                }
            }
            None => Sym::Unneeded,
        });
    }
    let flat = walk::Flat::new(&mut tracer.dag, graph)?;
    let mut outputs = Vec::new();
    for (key, result) in keys.iter().zip(tracer.call(&flat, &args)?) {
        let value = tracer.output(&result).map_err(|error| error.about(format_args!("the output {key:?}")))?;
        outputs.push(Terminal::new(key, value));
    }
    tracer.merge_replicas(&mut inputs, &mut outputs)?;
    if !cut.keeps_order {
        for terminals in [&mut inputs, &mut outputs] {
            terminals.sort_by(|a, b| a.slot.key.cmp(&b.slot.key));
        }
    }
    tracer.add_lifted_variables(&mut inputs, &mut outputs)?;
    let mut program = schedule::program(&mut tracer.dag, inputs, outputs)?;
    tracer.replication.devices.iter().try_for_each(|devices| devices::settle(&mut program, devices))?;
    Ok(program)
}

/// All of them, so that one more try is enough.
fn flags_for_open_shapes(feeds: &[Option<(Feed, DType)>]) -> String {
    let is_open =
        |(feed, dtype): &&(Feed, DType)| dtype.is_plain() && feed.default.is_none() && feed.shape.complete().is_none();
    let flag = |(feed, _): &(Feed, DType)| {
        let sizes = feed.shape.0.as_ref().map_or("SIZES".into(), |sizes| {
            sizes.iter().map(|size| size.unwrap_or(1).to_string()).collect::<Vec<_>>().join(",")
        });
        format!("--shape {}={sizes}", feed.key.escape_debug())
    };
    feeds.iter().flatten().filter(is_open).take(MAX_SUGGESTED_SHAPES).map(flag).collect::<Vec<_>>().join(" ")
}

/// A feed that cannot be an argument is an error only if it is kept, or once something reads it.
fn argument(dag: &mut Dag, feed: &Feed, dtype: DType, open_shapes: &str, inputs: &mut Vec<Terminal>) -> Result<Sym> {
    let key = &feed.key;
    let refusal = match (feed.shape.complete().filter(|_| dtype.is_plain()), &feed.default) {
        (Some(shape), _) => {
            let value = dag.input(key, dtype, &shape)?;
            inputs.push(Terminal::new(key, value));
            return Ok(Sym::Tensor(value));
        }
        (None, Some(default)) => return Ok(Sym::Tensor(dag.constant(default.clone()))),
        (None, None) if dtype.is_plain() => {
            error!("the input {key:?} has the shape {}, and an exported model needs every size", feed.shape)
                .note("try", open_shapes)
        }
        (None, None) => refusal(format!("the input {key:?} is a tensor of {dtype}")).note("try", CUT_AROUND),
    };
    if feed.is_kept { Err(refusal) } else { Ok(Sym::Refused(refusal)) }
}

const MAX_SUGGESTED_SHAPES: usize = 32;
const CUT_AROUND: &str = "--output with a tensor before this node, or --shape with one after it";

/// Why something that TensorFlow can run cannot be exported.
fn refusal(reason: impl std::fmt::Display) -> Error {
    error!(Unimplemented, "cannot export this: {reason}")
}

impl Dag {
    fn input(&mut self, key: &str, dtype: DType, shape: &[usize]) -> Result<Value> {
        let fits =
            thalweg_tensor::element_count(shape)?.checked_mul(dtype.width()).is_some_and(|bytes| bytes < 1 << 48);
        require!(fits, ResourceExhausted, "the input {key:?} of shape {shape:?} would not fit any memory");
        Ok(self.opaque(Kind::Input(key.into()), &[], Type::fixed(dtype, shape)))
    }
}
