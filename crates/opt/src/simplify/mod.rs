//! Rewrites that leave less to do on any back end.

mod arithmetic;
mod coordinates;
mod dilation;
mod movement;

use crate::rewrite::Rule;

pub(crate) const RULES: &[&[Rule]] = &[movement::RULES, coordinates::RULES, arithmetic::RULES, dilation::RULES];
