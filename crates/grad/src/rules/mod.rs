//! A rule for each differentiable op, in one file for each family.

mod array;
mod binary;
mod containers;
mod control;
mod einsum;
mod fourier;
mod image;
mod indexing;
mod linalg;
mod matrix;
mod nn;
mod reduce;
mod sparse;
mod unary;
mod window;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use thalweg_tensor::error;

use crate::prelude::*;
use crate::{CustomGradient, functional};

const TABLES: &[&[Rule]] = &[
    array::RULES,
    binary::RULES,
    containers::RULES,
    control::RULES,
    einsum::RULES,
    fourier::RULES,
    functional::RULES,
    image::RULES,
    indexing::RULES,
    linalg::RULES,
    matrix::RULES,
    nn::RULES,
    reduce::RULES,
    sparse::RULES,
    unary::RULES,
    window::RULES,
];

type Derive = for<'g> fn(&Site<'g>) -> Result<Gradients<'g>>;
type Slope = for<'g> fn(Sym<'g>, Sym<'g>) -> Sym<'g>;
type Partials = for<'g> fn(Sym<'g>, Sym<'g>, Sym<'g>) -> [Sym<'g>; 2];

pub(crate) struct Rule {
    pub(crate) op: &'static str,
    form: Form,
}

enum Form {
    General(Derive),
    Slope(Slope),
    Broadcasting(Partials),
}

impl Rule {
    pub(crate) const fn new(op: &'static str, derive: Derive) -> Rule {
        Rule { op, form: Form::General(derive) }
    }

    /// An op through which no gradient flows.
    const fn stops(op: &'static str) -> Rule {
        Rule::new(op, |_| by![])
    }

    /// An elementwise function, given its derivative in terms of its input and its result.
    const fn slope(op: &'static str, slope: Slope) -> Rule {
        Rule { op, form: Form::Slope(slope) }
    }

    /// An elementwise function of `a` and `b`, given its gradients from `a`, `b` and `dy` before broadcasting is undone.
    const fn broadcasting(op: &'static str, partials: Partials) -> Rule {
        Rule { op, form: Form::Broadcasting(partials) }
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Rule> {
    TABLES.iter().copied().flatten()
}

pub(crate) fn apply<'g>(site: &Site<'g>) -> Result<Gradients<'g>> {
    static BY_OP: LazyLock<FxHashMap<&str, &Rule>> = LazyLock::new(|| all().map(|rule| (rule.op, rule)).collect());
    if site.draft.library.get(site.op()).is_some() || thalweg_graph::is_composed(site.op()) {
        return functional::call(site);
    }
    if let Some(custom) = CustomGradient::of(site)? {
        return custom.derive(site);
    }
    // Python can give a node another op's rule, or code of its own, which the graph does not hold.
    let substitute = site
        .optional_attr::<&str>("_gradient_op_type")?
        .filter(|name| !name.starts_with("PartitionedCall") && !control::is_only_better_rounded(site));
    let name = substitute.unwrap_or(site.op());
    let rule = BY_OP.get(name).ok_or_else(|| {
        let error = error!(NotFound, "no gradient is defined for {name:?}");
        let cause = "Python code gives it, which was not saved, or which reads what this node's function does not";
        if name.starts_with("CustomGradient") { error.note("cause", cause) } else { error }
    })?;
    match rule.form {
        Form::General(derive) => derive(site),
        Form::Slope(slope) => by![site.dy() * slope(site.x(), site.y()).conj()],
        Form::Broadcasting(partials) => {
            let [a, b] = site.inputs()?;
            let [da, db] = partials(a, b, site.dy());
            by![da.summed_to(a), db.summed_to(b)]
        }
    }
}

fn all_of<'g>(gradients: impl IntoIterator<Item = Sym<'g>>) -> Result<Gradients<'g>> {
    Ok(gradients.into_iter().map(Option::from).collect())
}

/// The gradient by `x` of an op that only moves its elements. `moved` applies that op to their flat positions, and
/// gives a negative number wherever the result has something else.
fn unmoved<'g>(x: Sym<'g>, dy: Sym<'g>, moved: impl FnOnce(Sym<'g>) -> Sym<'g>) -> Sym<'g> {
    op!(UnsortedSegmentSum(dy, moved(x.shape().positions()), x.size())).reshape(x.shape())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_rule_is_for_one_of_tensorflows_ops_and_is_listed_once() {
        let mut seen = std::collections::HashSet::new();
        for rule in super::all() {
            assert!(thalweg_graph::op_definition(rule.op).is_some(), "{} has no definition", rule.op);
            assert!(seen.insert(rule.op), "{} is listed twice", rule.op);
        }
    }
}
