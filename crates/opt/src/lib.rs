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

/// What a function can be printed after, in order. The first is no pass, but the function as it was traced.
pub const PASS_NAMES: [&str; 6] = ["trace", "simplify", "weights", "gates", "subsample", "fuse"];

pub fn optimise(machine: &Arc<Machine>, function: Function, passes: Passes) -> Result<Schedule> {
    let function = rewritten(machine, function, passes, "subsample")?;
    let prepared = stage::stage(&function, passes.stage);
    Ok(fuse::schedule(function, prepared, passes))
}

/// A function's text after one of [`PASS_NAMES`].
pub fn text_after(machine: &Arc<Machine>, function: Function, passes: Passes, last: &str) -> Result<String> {
    Ok(match last {
        "fuse" => optimise(machine, function, passes)?.to_string(),
        _ => rewritten(machine, function, passes, last)?.to_string(),
    })
}

fn rewritten(machine: &Arc<Machine>, mut function: Function, passes: Passes, last: &str) -> Result<Function> {
    for pass in PASS_NAMES {
        function = match pass {
            "simplify" if passes.simplify => rewrite::rewrite(machine, &function, simplify::RULES)?,
            "weights" if passes.fold_into_weights => rewrite::rewrite(machine, &function, weights::RULES)?,
            // Gates come after that, as weights that they have touched change in every run.
            "gates" if passes.fold_into_weights => rewrite::rewrite(machine, &function, gates::RULES)?,
            "subsample" if passes.subsample => subsample::subsample(machine, function)?,
            _ => function,
        };
        debug_assert_eq!(function.verify(), Ok(()));
        if pass == last {
            break;
        }
    }
    Ok(function)
}

/// The rewrites that suit any back end, for a function whose weights never change.
pub fn simplified(machine: &Arc<Machine>, function: &Function) -> Result<Function> {
    rewrite::rewrite(machine, &rewrite::rewrite(machine, function, simplify::RULES)?, weights::RULES)
}

/// For each value, whether it is worth computing ahead of the runs.
pub fn prepared(function: &Function) -> Vec<bool> {
    stage::stage(function, true)
}
