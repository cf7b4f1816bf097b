//! That each method is chosen where it should be, and then gives evaluation's answer.

use std::cell::RefCell;
use std::sync::Arc;

use thalweg_cpu::{Backend, Plan, Timing};
use thalweg_ir::{Function, Machine, Prim, eval};
use thalweg_kernels::Isa;
use thalweg_tensor::Tensor;

/// The kernels that ran, and the largest error as a share of the largest result.
fn run(backend: &Backend, text: &str) -> (Vec<String>, f32) {
    let (function, mut random) = (Function::parse(text).unwrap(), fastrand::Rng::with_seed(1));
    let params = function.insts.iter().filter(|inst| matches!(inst.prim, Prim::Param { .. }));
    let mut noise =
        |shape: &[usize]| Tensor::new(shape, (0..shape.iter().product()).map(|_| random.f32() - 0.5).collect());
    let inputs: Vec<_> = params.map(|param| noise(&param.ty.shape(&[]).unwrap()).unwrap()).collect();
    let (inputs, kernels) = (Vec::from_iter(&inputs), RefCell::new(Vec::new()));
    let expected = eval::run(backend.machine(), &function, &inputs, &[]).unwrap();
    let observer = |timing: Timing| kernels.borrow_mut().push(timing.kernel);
    let got = Plan::compile(backend, function).unwrap().run(backend, &inputs, &[], Some(&observer)).unwrap();
    let [got, expected] = [&got[0], &expected[0]].map(|tensor| tensor.values::<f32>().unwrap());
    let largest = |values: &mut dyn Iterator<Item = f32>| values.map(f32::abs).max_by(f32::total_cmp).unwrap();
    (
        kernels.take(),
        largest(&mut got.iter().zip(expected).map(|(a, b)| a - b)) / largest(&mut expected.iter().copied()),
    )
}

const RESIDUAL_BLOCK: &str = "fn(%x: f32[1, 17, 18, 64], stable %w: f32[3, 3, 64, 64], stable %dense: f32[64, 40]) {
    %skip = tanh %x
    %conv: f32[1, 17, 18, 64] = conv %x, %w [1] [3, 1, 1, 1] [3, 1, 1, 1]
    %sum = add %conv, %skip
    %y: f32[1, 17, 18, 40] = dot %sum, %dense
    return %y
}";

#[test]
fn a_wide_convolution_takes_winograd() {
    let (kernels, error) = run(&Backend::new(Arc::new(Machine::new(2))), RESIDUAL_BLOCK);
    assert!(kernels[1].starts_with("winograd") && error < 1e-5, "{kernels:?}, {error}");
}

#[test]
fn a_long_filter_of_three_lines_takes_winograd() {
    for (taps, channels, filters) in [(21, 6, 8), (71, 1, 2)] {
        let layer = format!(
            "fn(%x: f32[2, 30, 90, {channels}], stable %w: f32[3, {taps}, {channels}, {filters}]) {{
                %conv: f32[2, 30, 90, {filters}] = conv %x, %w [1] [3, 1, 1, 1] [{taps}, 1, 1, {}]
                %y = tanh %conv
                return %y
            }}",
            taps / 2
        );
        let (kernels, error) = run(&Backend::new(Arc::new(Machine::new(2))), &layer);
        assert!(kernels[0].starts_with("winograd") && error < 1e-4, "{kernels:?}, {error}");
    }
}

#[test]
fn bfloat16_is_used_when_asked_for() {
    let isa = Some(Isa::best()).filter(|isa| isa.has_bf16()).unwrap_or(Isa::available()[0]);
    let (kernels, error) = run(&Backend::new(Arc::new(Machine::with_isa(isa, 2))).with_bf16(true), RESIDUAL_BLOCK);
    assert!(kernels[1..].iter().all(|kernel| kernel.starts_with("bf16")), "{kernels:?}");
    assert!((1e-4..1e-2).contains(&error), "{error}");
}

#[test]
fn an_inverted_residual_block_runs_in_bands() {
    let block = "fn(%x: f32[1, 61, 50, 8], stable %expand: f32[1, 1, 8, 72], stable %depth: f32[3, 3, 1, 72], stable %project: f32[1, 1, 72, 8]) {
        %wide: f32[1, 61, 50, 72] = conv %x, %expand [1] [1, 1, 1, 0] [1, 1, 1, 0]
        %gate = sigmoid %wide
        %swish = mul %wide, %gate
        %mixed: f32[1, 61, 50, 72] = conv %swish, %depth [72] [3, 1, 1, 1] [3, 1, 1, 1]
        %narrow: f32[1, 61, 50, 8] = conv %mixed, %project [1] [1, 1, 1, 0] [1, 1, 1, 0]
        %y = add %narrow, %x
        return %y
    }";
    let (kernels, error) = run(&Backend::new(Arc::new(Machine::new(2))), block);
    assert!(kernels.len() == 1 && error < 1e-5, "{kernels:?}, {error}");
}
