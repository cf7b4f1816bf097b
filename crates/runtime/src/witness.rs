//! What a session tells whoever wants to explain it, or to time its kernels.

use std::ops::Range;
use std::time::{Duration, Instant};

use thalweg_cpu::{Backend, Plan, Timing};
use thalweg_graph::Operation;
use thalweg_ir::Traced;

use crate::Session;
use crate::cluster::Cluster;

pub trait Witness: Send + Sync {
    fn compiled(&self, compilation: Compilation<'_>);
    /// A kernel of a plan with the nodes that its instructions came from, or an op that ran by itself.
    fn ran(&self, kernel: &str, origins: &[&Operation], cost: Cost);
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

/// Arithmetic and traffic are counted as a [`Timing`] does, and so only for the kernels of a plan.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub took: Duration,
    pub flops: u64,
    pub bytes: u64,
}

impl Session {
    #[inline]
    pub(crate) fn is_witnessed(&self) -> bool {
        self.witness.get().is_some()
    }

    #[inline]
    pub(crate) fn timed<T>(&self, operation: &Operation, work: impl FnOnce() -> T) -> T {
        let watch = self.witness.get().map(|witness| (witness, Instant::now()));
        let result = work();
        if let Some((witness, began)) = watch {
            witness.ran(operation.op(), &[operation], Cost { took: began.elapsed(), ..Cost::default() });
        }
        result
    }

    pub(crate) fn report(&self, cluster: &Cluster, Timing { took, kernel, origins, flops, bytes }: Timing) {
        let members = origins.iter().filter_map(|&member| cluster.members[member as usize].op.as_ref());
        let operations: Vec<_> = members.map(|(_, operation)| operation).collect();
        if let Some(witness) = self.witness.get() {
            witness.ran(&kernel, &operations, Cost { took, flops, bytes });
        }
    }
}
