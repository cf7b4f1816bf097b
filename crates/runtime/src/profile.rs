//! The events from which a profile is made: one for each kernel of a plan, and one for each op that runs by itself.

use std::time::Instant;

use thalweg_cpu::Timing;
use thalweg_graph::Operation;
use tracing::Level;

use crate::Session;
use crate::cluster::Cluster;

const TARGET: &str = "thalweg::profile";

impl Session {
    #[inline]
    pub(crate) fn is_profiled(&self) -> bool {
        self.witness.get().is_some() || tracing::enabled!(target: TARGET, Level::TRACE)
    }

    #[inline]
    pub(crate) fn timed<T>(&self, operation: &Operation, work: impl FnOnce() -> T) -> T {
        let began = self.is_profiled().then(Instant::now);
        let result = work();
        if let Some(took) = began.map(|began| began.elapsed()) {
            let (kernel, nodes) = (operation.op(), operation.name());
            self.witness.get().into_iter().for_each(|witness| witness.ran(kernel, &[operation], took));
            tracing::trace!(target: TARGET, nanoseconds = took.as_nanos() as u64, kernel, nodes);
        }
        result
    }

    pub(crate) fn report(&self, cluster: &Cluster, Timing { took, kernel, origins, flops, bytes }: Timing) {
        let members = origins.iter().filter_map(|&member| cluster.members[member as usize].op.as_ref());
        let operations: Vec<_> = members.map(|(_, operation)| operation).collect();
        self.witness.get().into_iter().for_each(|witness| witness.ran(&kernel, &operations, took));
        let nodes = operations.iter().map(|operation| operation.name()).collect::<Vec<_>>().join("\n");
        tracing::trace!(target: TARGET, nanoseconds = took.as_nanos() as u64, flops, bytes, kernel, nodes);
    }
}
