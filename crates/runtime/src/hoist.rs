//! Taking a recurrent layer's input product out of its loop.
//!
//! A body that multiplies each item of a list by the same weights reads all of those weights in every step. Rows of a
//! product are independent, so a *prelude* runs the very same nodes once, on all the items stacked, and the body then
//! takes an item of that result. Nothing needs to be known about the index.

use std::sync::Arc;

use thalweg_graph::{Edge, FlatGraph, FlatId, FlatNode, FunctionRef, Library, Role, flatten_function};
use thalweg_ops::{Body, items_as_rows, rows_as_items};
use thalweg_tensor::{DType, Result, Tensor};

use crate::executor::Context;
use crate::program::{Program, Volatility};
use crate::scan::{Scan, feed};

/// An item with more rows repays reading the weights by itself.
const MAX_ITEM_ROWS: usize = 24;
/// Bounds the memory of the prelude's results, as a multiple of that of one row.
const MAX_ROWS: usize = 16 << 10;

pub(crate) struct Hoisted {
    /// From the loop's arguments and then `lists` stacked, to the stacked results and then the variables' values.
    prelude: Program,
    /// The argument behind each stacked result.
    lists: Vec<usize>,
    /// It takes what the prelude gives after the loop's own arguments.
    pub(crate) body: Scan,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Invariant,
    /// Each row comes from the same row of what this node gets from an invariant list.
    Item(FlatId),
    Varying,
}

impl Hoisted {
    pub(crate) fn new(library: &Arc<Library>, function: &FunctionRef, args: &[Volatility]) -> Result<Option<Hoisted>> {
        let (mut body, mut prelude) = (flatten_function(library, function)?, flatten_function(library, function)?);
        let (kinds, mut args) = (kinds(&body), Volatility::in_loop(&body, args));
        let mut is_final = vec![false; kinds.len()];
        let readers = body.nodes.iter().zip(&kinds).filter(|(_, kind)| **kind == Kind::Varying);
        for &edge in readers.flat_map(|(node, _)| &node.inputs).chain(&body.fetches) {
            is_final[body.source(edge).node] = true;
        }
        let products: Vec<_> = (0..kinds.len())
            .filter_map(|id| if let Kind::Item(item) = kinds[id] { Some((id, item)) } else { None })
            .filter(|&(id, item)| is_final[id] && id != item && !body.nodes[id].is("Reshape"))
            .collect();
        let reads = (0..kinds.len()).filter(|&id| kinds[id] == Kind::Invariant && body.nodes[id].is("ReadVariableOp"));
        let (reads, own): (Vec<_>, _) = (reads.collect(), args.len());
        if products.is_empty() || body.fetches.len() != own {
            return Ok(None);
        }

        let mut lists = Vec::new();
        for (position, &(product, item)) in (own..).zip(&products) {
            let (Some(get_item), mut inputs) = (body.nodes[item].operation().cloned(), body.nodes[item].inputs.clone())
            else {
                return Ok(None);
            };
            lists.extend(body.feed_position(inputs[0]));
            prelude.nodes[item] = feed(position, prelude.nodes[item].dtypes[0]);
            inputs[0] = Edge { node: body.nodes.len(), port: 0 };
            body.nodes.push(feed(position, DType::Variant));
            (body.nodes[product].role, body.nodes[product].inputs) = (Role::Op(get_item), inputs);
        }
        for (position, &read) in (own + products.len()..).zip(&reads) {
            body.nodes[read] = feed(position, body.nodes[read].dtypes[0]);
        }
        prelude.nodes.iter_mut().for_each(|node| node.controls.clear());
        prelude.targets.clear();
        let fetches = products.iter().map(|&(product, _)| product).chain(reads.iter().copied());
        prelude.fetches = fetches.map(|node| Edge { node, port: 0 }).collect();

        args.extend(products.iter().map(|_| Volatility::Varying));
        let prelude = Program::new(&prelude.pruned_and_sorted()?, library, &args)?;
        args.extend(reads.iter().map(|_| Volatility::Weight));
        Ok(Scan::new(body.pruned_and_sorted()?, library, &args).map(|body| Hoisted { prelude, lists, body }))
    }

    /// The body's further arguments, if these lists suit. On any error the plain body runs, and reports it if it is real.
    pub(crate) fn prepare(&self, context: Context<'_>, args: &[Tensor]) -> Option<Vec<Tensor>> {
        let suits = |items: usize, rows: usize| items > 1 && rows <= MAX_ITEM_ROWS && items * rows <= MAX_ROWS;
        let (stacks, counts): (Vec<_>, Vec<_>) =
            self.lists.iter().map(|&list| items_as_rows(&args[list], suits)).collect::<Option<_>>()?;
        let mut results = self.prelude.run(context, [args, &stacks].concat().into_iter()).ok()?;
        for (result, count) in results.iter_mut().zip(counts) {
            *result = rows_as_items(result, count).ok()?;
        }
        Some(results)
    }
}

fn kinds(body: &FlatGraph) -> Vec<Kind> {
    let takes_state = |node: &FlatNode| node.inputs.iter().any(|&edge| body.dtype(edge) == DType::Resource);
    let only_reads =
        |node: &FlatNode| node.operation().is_none() || node.is("ReadVariableOp") || node.is("ResourceGather");
    let is_simple = body.nodes.iter().all(|node| !node.is("Switch") && (only_reads(node) || !takes_state(node)));
    let mut kinds = Vec::<Kind>::with_capacity(body.nodes.len());
    for (id, node) in body.nodes.iter().enumerate() {
        let kind_of = |&edge: &Edge| kinds.get(body.source(edge).node).copied().unwrap_or(Kind::Varying);
        let inputs: Vec<_> = node.inputs.iter().map(kind_of).collect();
        kinds.push(match (&node.role, &inputs[..]) {
            _ if !is_simple => Kind::Varying,
            (&Role::Feed { position, .. }, _) if body.returns_unchanged(position) => Kind::Invariant,
            // Its readers look through it, so it needs nothing of its own.
            (Role::Forward, _) => Kind::Invariant,
            (Role::Op(operation), inputs) => match (operation.op(), inputs) {
                ("TensorListGetItem", [Kind::Invariant, ..]) if body.feed_position(node.inputs[0]).is_some() => {
                    Kind::Item(id)
                }
                ("MatMul", &[item @ Kind::Item(_), Kind::Invariant])
                    if matches!(operation.attr("transpose_a"), Ok(false)) =>
                {
                    item
                }
                ("Reshape", &[Kind::Item(item), _])
                    if body.source(node.inputs[0]).node == item && cuts_into_rows(body, node.inputs[1]) =>
                {
                    Kind::Item(item)
                }
                ("BiasAdd", &[item @ Kind::Item(_), Kind::Invariant]) => item,
                (op, inputs) if inputs.iter().all(|&kind| kind == Kind::Invariant) && is_repeatable(op) => {
                    Kind::Invariant
                }
                _ => Kind::Varying,
            },
            _ => Kind::Varying,
        });
    }
    kinds
}

/// Whether a shape is `[-1, n]`. If an item is no whole number of such rows, the stacked result fails to divide.
fn cuts_into_rows(body: &FlatGraph, shape: Edge) -> bool {
    let constant = body.nodes[body.source(shape).node].operation().filter(|operation| operation.op() == "Const");
    let sizes = constant.and_then(|operation| operation.attr::<Tensor>("value").ok()?.ints().ok());
    matches!(sizes.as_deref(), Some(&[-1, len]) if len > 0)
}

fn is_repeatable(op: &str) -> bool {
    matches!(op, "Const" | "ReadVariableOp") || matches!(thalweg_ops::find(op), Some(Body::Lowered(_)))
}
