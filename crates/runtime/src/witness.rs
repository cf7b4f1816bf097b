//! What a session tells whoever wants to explain it.

use std::ops::Range;
use std::time::Duration;

use thalweg_cpu::{Backend, Plan};
use thalweg_graph::Operation;
use thalweg_ir::Traced;

pub trait Witness: Send + Sync {
    fn compiled(&self, compilation: Compilation<'_>);
    /// A kernel of a plan with the nodes that its instructions came from, or an op that ran by itself.
    fn ran(&self, kernel: &str, origins: &[&Operation], took: Duration);
}

pub struct Compilation<'a> {
    /// Each member of the cluster, unless it only forwards, with the members that it reads. Origins number these.
    pub members: Vec<(Option<&'a Operation>, Vec<usize>)>,
    /// Those that the plan stands for.
    pub range: Range<usize>,
    pub traced: &'a Traced,
    pub plan: &'a Plan,
    pub backend: &'a Backend,
}
