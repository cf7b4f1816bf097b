//! From a traced function to a schedule of fused steps, with sizes still symbolic.
//!
//! Each pass is one sweep, there is no fixpoint, and any pass can be left out.
//!
//! Internal to Thalweg. Use the `thalweg` crate, whose API is stable.

mod access;
mod epilogue;
mod fuse;
mod gates;
mod matching;
mod rewrite;
mod schedule;
mod simplify;
mod stage;
mod subsample;
#[cfg(test)]
mod testing;
mod weights;

use std::sync::Arc;

pub use access::Access;
pub use epilogue::Product;
pub use schedule::{Loop, Operand, Schedule, Step};
use thalweg_ir::{Function, Machine};
use thalweg_tensor::Result;

/// Which passes run.
#[derive(Clone, Copy, Debug)]
pub struct Passes {
    pub simplify: bool,
    pub fold_into_weights: bool,
    pub subsample: bool,
    pub stage: bool,
    pub epilogues: bool,
    pub fuse: bool,
    /// Whether the back end turns loops into machine code, or only interprets them.
    pub machine_code: bool,
    pub winograd: bool,
    /// Whether chains of convolutions run a band of lines at a time.
    pub bands: bool,
}

impl Default for Passes {
    fn default() -> Passes {
        Passes::ALL
    }
}

impl Passes {
    pub const ALL: Passes = Passes {
        simplify: true,
        fold_into_weights: true,
        subsample: true,
        stage: true,
        epilogues: true,
        fuse: true,
        machine_code: true,
        winograd: true,
        bands: true,
    };

    /// Each way to leave one pass out.
    pub fn all_but_one() -> Vec<Passes> {
        let all = Passes::ALL;
        vec![
            Passes { simplify: false, ..all },
            Passes { fold_into_weights: false, ..all },
            Passes { subsample: false, ..all },
            Passes { stage: false, ..all },
            Passes { epilogues: false, ..all },
            Passes { fuse: false, ..all },
            Passes { machine_code: false, ..all },
            Passes { winograd: false, ..all },
            Passes { bands: false, ..all },
        ]
    }
}

pub fn optimise(machine: &Arc<Machine>, mut function: Function, passes: Passes) -> Result<Schedule> {
    // Gates come last, as weights that they have touched change in every run.
    let folds = passes.fold_into_weights;
    for (is_on, rules) in [(passes.simplify, simplify::RULES), (folds, weights::RULES), (folds, gates::RULES)] {
        if is_on {
            function = rewrite::rewrite(machine, &function, rules)?;
            debug_assert_eq!(function.verify(), Ok(()));
        }
    }
    if passes.subsample {
        function = subsample::subsample(machine, function)?;
        debug_assert_eq!(function.verify(), Ok(()));
    }
    let prepared = stage::stage(&function, passes.stage);
    Ok(fuse::schedule(function, prepared, passes))
}

/// The rewrites that suit any back end, for a function whose weights never change.
pub fn simplified(machine: &Arc<Machine>, function: &Function) -> Result<Function> {
    rewrite::rewrite(machine, &rewrite::rewrite(machine, function, simplify::RULES)?, weights::RULES)
}

/// For each value, whether it is worth computing ahead of the runs.
pub fn prepared(function: &Function) -> Vec<bool> {
    stage::stage(function, true)
}
