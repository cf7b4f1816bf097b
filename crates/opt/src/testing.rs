//! One helper for each kind of test.

use std::sync::Arc;

use expect_test::Expect;
use thalweg_ir::{Function, Machine, Prim, eval};
use thalweg_tensor::{Result, Tensor};

use crate::rewrite::{Rule, rewrite};
use crate::{Passes, optimise};

#[track_caller]
pub(crate) fn check(rules: &[&[Rule]], text: &str, expected: Expect) {
    check_pass(|machine, function| rewrite(machine, &function, rules), text, expected);
}

/// Runs a pass and verifies, evaluates both versions at several sizes, and then compares the text.
#[track_caller]
pub(crate) fn check_pass(pass: impl Fn(&Arc<Machine>, Function) -> Result<Function>, text: &str, expected: Expect) {
    let (machine, before) = (Arc::new(Machine::new(1)), Function::parse(text).unwrap());
    let after = pass(&machine, before.clone()).unwrap();
    after.verify().unwrap();
    for symbols in [[2, 3], [7, 5]] {
        let params = before.insts.iter().filter(|inst| matches!(inst.prim, Prim::Param { .. }));
        let inputs: Vec<_> =
            params.zip(1..).map(|(param, seed)| wave(&param.ty.shape(&symbols).unwrap(), seed)).collect();
        let [old, new] = [&before, &after]
            .map(|function| eval::run(&machine, function, &Vec::from_iter(&inputs), &symbols).unwrap());
        for (old, new) in old.iter().zip(&new) {
            let mut pairs = old.values::<f32>().unwrap().iter().zip(new.values::<f32>().unwrap());
            assert!(
                old.shape() == new.shape() && pairs.all(|(a, b)| (a - b).abs() <= 1e-5 * a.abs().max(1.0)),
                "{old:?} became {new:?}"
            );
        }
    }
    expected.assert_eq(&after.to_string());
}

/// Runs every pass, and compares the list of steps.
#[track_caller]
pub(crate) fn check_steps(text: &str, expected: Expect) {
    let schedule = optimise(&Arc::new(Machine::new(1)), Function::parse(text).unwrap(), Passes::ALL).unwrap();
    expected.assert_eq(&schedule.to_string());
}

fn wave(shape: &[usize], seed: usize) -> Tensor {
    Tensor::new(shape, (1..=shape.iter().product()).map(|at: usize| ((at * seed) as f32).sin()).collect()).unwrap()
}
