//! Ops on values, op by op and traced.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use thalweg::{Code, DType, Function, Result, Tensor, Value, Variable, cond, ops, while_loop};

use crate::fixture::{assert_fails, floats};

pub fn tensors(values: Result<Vec<Value>>) -> Vec<Tensor> {
    values.unwrap().iter().map(|value| value.tensor().unwrap()).collect()
}

/// What a function gives op by op, and what it gives traced.
pub fn both_ways(inputs: &[Tensor], body: impl Fn(&[Value]) -> Result<Vec<Value>> + Send + Sync) -> [Vec<Tensor>; 2] {
    let values: Vec<_> = inputs.iter().cloned().map(Value::from).collect();
    [tensors(body(&values)), tensors(Function::new(body).call(inputs))]
}

#[test]
fn numbers_take_the_dtype_that_the_op_needs() {
    let (wide, byte) = (Value::from(Tensor::scalar(1.0f64)), Value::from(Tensor::scalar(1u8)));
    assert_eq!((0.1 * &wide + 1).tensor(), Ok(Tensor::scalar(1.1f64)));
    assert_eq!((&byte + 254).tensor(), Ok(Tensor::scalar(255u8)));
    assert_eq!(ops::pow(4, 0.5).tensor(), Ok(Tensor::scalar(2f32)));
    assert_eq!(ops::fill([2usize], 7).tensor(), Tensor::new(&[2], [7, 7]));
    assert_fails((&byte + 256).tensor(), Code::InvalidArgument, &["\"y\" of AddV2", "256 does not fit uint8"]);
    assert_fails((&byte + 0.5).tensor(), Code::InvalidArgument, &["cannot be uint8"]);
    assert_fails((&wide + &byte).tensor(), Code::InvalidArgument, &["must be float64, not uint8"]);
}

#[test]
fn builders_take_lists_and_attributes_and_give_several_outputs() {
    let [eager, traced] = both_ways(&[floats(&[3.0, 9.0, 5.0, 1.0])], |x| {
        let [largest, _] = ops::top_k_v2(&x[0], 2);
        let mut halves = ops::split(0, &x[0], 2)?;
        halves.push(ops::Cumsum::new().reverse(true).call(ops::concat_v2([&largest, &halves[1]], 0), 0));
        Ok(halves)
    });
    assert_eq!(eager, [floats(&[3.0, 9.0]), floats(&[5.0, 1.0]), floats(&[20.0, 11.0, 6.0, 1.0])]);
    assert_eq!(traced, eager);
    assert_fails(ops::Op::new("Neg").input(1).attr("fast", true).call(), Code::InvalidArgument, &["\"fast\""]);
    assert_fails(ops::Op::new("Teleport").call(), Code::NotFound, &["Teleport"]);
    assert_fails(ops::read_file("Cargo.toml").tensor(), Code::PermissionDenied, &["may not read"]);
}

#[test]
fn a_function_is_traced_for_each_dtype_and_for_each_shape_only_if_it_asks() {
    for (asks, expected) in [(false, 2), (true, 3)] {
        let traces = AtomicUsize::new(0);
        let mean = Function::new(|x| {
            traces.fetch_add(1, Ordering::Relaxed);
            Ok(vec![if asks { ops::sum(&x[0], 0) / (&x[0] + 1).shape()?[0] } else { ops::mean(&x[0], 0) }])
        });
        for (numbers, answer) in [(&[1.0, 3.0][..], 2f32), (&[1.0, 2.0, 9.0], 4.0), (&[5.0, 7.0], 6.0)] {
            assert_eq!(tensors(mean.call([floats(numbers)])), [Tensor::scalar(answer)]);
        }
        assert_eq!(tensors(mean.call([[4, 6]])), [Tensor::scalar(5)]);
        assert_eq!(traces.load(Ordering::Relaxed), expected);
    }
}

#[test]
fn reads_and_assignments_keep_their_order() {
    let variable = Variable::new("v", Tensor::scalar(0f32));
    for results in both_ways(&[Tensor::scalar(2f32)], |x| {
        variable.assign(ops::square(&x[0]))?;
        let first = variable.read();
        cond(ops::greater(&x[0], 0), || variable.assign(&variable * 10).map(|()| vec![]), || Ok(vec![]))?;
        let second = variable.read();
        variable.assign_add(1)?;
        Ok(vec![first, second])
    }) {
        assert_eq!((results, variable.tensor()), ([4f32, 40.0].map(Tensor::scalar).into(), Ok(Tensor::scalar(41f32))));
    }
    assert_fails(variable.assign([1.0, 2.0]), Code::InvalidArgument, &["shape"]);
}

#[test]
fn loops_and_branches_nest_and_read_what_is_outside_them() {
    let steps = Variable::new("steps", Tensor::scalar(0));
    let collatz = |inputs: &[Value]| {
        steps.assign(0)?;
        while_loop(
            &inputs[..1],
            |n| Ok(ops::not_equal(&n[0], 1)),
            |n| {
                steps.assign_add(1)?;
                cond(
                    ops::equal(ops::floor_mod(&n[0], 2), 0),
                    || Ok(vec![&n[0] / 2]),
                    || Ok(vec![&n[0] * &inputs[1] + 1]),
                )
            },
        )?;
        Ok(vec![steps.read()])
    };
    assert_eq!(both_ways(&[27, 3].map(Tensor::scalar), collatz), [[Tensor::scalar(111)], [Tensor::scalar(111)]]);
}

#[test]
fn a_trace_that_goes_wrong_says_why_and_leaves_the_thread_as_it_was() {
    let failure = |body: fn(&[Value]) -> Result<Vec<Value>>| Function::new(body).call([[1.0, 2.0]]);
    assert_fails(failure(|x| x[0].tensor().map(|_| vec![])), Code::FailedPrecondition, &["no elements"]);
    assert_fails(failure(|x| ops::where_(&x[0]).shape().map(|_| vec![])), Code::FailedPrecondition, &["[?, 1]"]);
    assert_fails(failure(|x| Ok(vec![ops::reshape(&x[0], [3])])), Code::InvalidArgument, &["Reshape"]);
    let mixed = |x: &[Value]| cond(true, || Ok(x.into()), || Ok(vec![ops::cast(&x[0], DType::I32)]));
    assert_fails(failure(mixed), Code::InvalidArgument, &["one branch gives"]);
    assert!(std::panic::catch_unwind(|| failure(|_| panic!("the caller's own"))).is_err());

    let kept = Mutex::new(Vec::new());
    Function::new(|x| Ok(std::mem::replace(&mut *kept.lock().unwrap(), x.into()))).call([1]).unwrap();
    let stale = kept.into_inner().unwrap().remove(0);
    assert_fails(Function::new(|x| Ok(vec![&x[0] + &stale])).call([1]), Code::FailedPrecondition, &["outside"]);
    assert_eq!(ops::neg(1).tensor(), Ok(Tensor::scalar(-1)));
}
