//! Looking into a model: which nodes it has, what the compiler makes of them, and where its time goes.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod attrs;
mod bodies;
mod page;
mod partition;
mod query;
mod stand_ins;
mod trial;
mod weights;

pub use attrs::attrs_of;
pub use bodies::{Place, bodies, callees};
pub use page::Page;
pub use partition::{Cluster, Member, Partition, Reason};
pub use query::Query;
pub use thalweg_cpu::PASS_NAMES;
pub use trial::{Call, Kernel, Plan, Trial};
pub use weights::Weights;
