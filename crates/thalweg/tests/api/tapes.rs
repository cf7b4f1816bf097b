//! Gradients of values and of loaded models, op by op and traced, and the optimizers.

use thalweg::{
    Code, DType, Function, Model, Optimizer, Result, Tape, Tensor, Value, Variable, cond, custom_gradient, numpy, ops,
    while_loop,
};

use crate::fixture::{self, assert_fails, floats};
use crate::values::{both_ways, tensors};

fn watching(x: &Value) -> Tape {
    let tape = Tape::new();
    tape.watch(x).unwrap();
    tape
}

fn slope(tape: &Tape, y: &Value, x: &Value) -> Result<Value> {
    Ok(tape.gradient(y, [x])?.remove(0).unwrap())
}

#[track_caller]
fn assert_near(got: &Tensor, want: &[f64], tolerance: f64) {
    let got = got.values::<f64>().unwrap();
    let is_near = |(got, want): (&f64, &f64)| (got - want).abs() <= tolerance * want.abs().max(1.0);
    assert!(got.len() == want.len() && got.iter().zip(want).all(is_near), "{got:?} is not {want:?}");
}

/// In both modes, each derivative of a function of one number, up to the third, is the slope of the one before.
fn check_derivatives(at: f64, function: impl Fn(&Value) -> Result<Value> + Send + Sync) {
    const STEP: f64 = 1e-5;
    let derivatives = |x: f64| {
        both_ways(&[Tensor::scalar(x)], |x| {
            let tapes = [(); 3].map(|()| watching(&x[0]));
            let mut found = vec![function(&x[0])?];
            for tape in tapes.into_iter().rev() {
                found.push(slope(&tape, &found[found.len() - 1], &x[0])?);
            }
            Ok(found)
        })
    };
    let ([behind, _], [ahead, _]) = (derivatives(at - STEP), derivatives(at + STEP));
    for found in derivatives(at) {
        for order in 0..3 {
            let [behind, ahead] = [&behind, &ahead].map(|near| near[order].values::<f64>().unwrap()[0]);
            assert_near(&found[order + 1], &[(ahead - behind) / (2.0 * STEP)], 1e-6);
        }
    }
}

#[test]
fn nested_tapes_match_finite_differences() {
    check_derivatives(0.7, |x| Ok(ops::tanh(x * x) / ops::exp(x)));
}

#[test]
fn nested_tapes_match_finite_differences_through_loops_and_branches() {
    check_derivatives(0.7, |x| {
        let step = |state: &[Value]| {
            let is_first = ops::equal(&state[0], 0);
            let next = cond(is_first, || Ok(vec![ops::sin(&state[1]) * x]), || Ok(vec![ops::square(&state[1]) + x]))?;
            Ok(vec![&state[0] + 1, next[0].clone()])
        };
        Ok(while_loop([Tensor::scalar(0).into(), x.clone()], |state| Ok(ops::less(&state[0], 3)), step)?.remove(1))
    });
}

#[test]
fn a_tape_sees_into_a_function_and_a_custom_gradient_is_differentiated_again() {
    let cube = Function::new(|x| {
        let (square, rounded) = (ops::square(&x[0]), ops::round(ops::pow(&x[0], 3) * 1e15) / 1e15);
        custom_gradient(x, &[rounded], move |seeds| Ok(vec![&seeds[0] * 3 * &square]))
    });
    check_derivatives(0.7, |x| Ok(ops::sin(&cube.call([x])?[0])));
}

#[test]
fn a_custom_gradient_holds_within_a_traced_loop() {
    let halving = |x: &[Value]| custom_gradient(x, &[&x[0] * 2], |seeds| Ok(vec![&seeds[0] / 2]));
    let results = both_ways(&[Tensor::scalar(1f32)], |x| {
        let tape = watching(&x[0]);
        let y = while_loop(x, |x| Ok(ops::less(&x[0], 8)), halving)?;
        Ok(vec![slope(&tape, &y[0], &x[0])?])
    });
    assert_eq!(results, [[Tensor::scalar(0.125f32)], [Tensor::scalar(0.125f32)]]);
}

#[test]
fn what_has_no_gradient_is_none_or_an_error_and_never_zero() {
    let ([x, other], unused) = ([floats(&[1.0]), floats(&[2.0])].map(Value::from), Variable::new("v", floats(&[1.0])));
    let tape = watching(&x);
    let (y, [unique, _]) = (&x * &other, ops::unique(&x));
    assert!(tape.gradient(&y, [&unused]).unwrap()[0].is_none());
    assert!(tape.gradient(&ops::stop_gradient(&y), [&x]).unwrap()[0].is_none());
    assert_fails(tape.gradient(&y, [&x, &other]), Code::InvalidArgument, &["did not watch source 1"]);
    assert_fails(tape.gradient(&unique, [&x]), Code::NotFound, &["\"Unique\""]);
    tape.stop();
    assert!(tape.gradient(&(&y + 1), [&x]).unwrap()[0].is_none());
    assert_eq!(slope(&tape, &y, &x).unwrap().tensor(), other.tensor());
}

#[test]
fn a_models_gradients_are_tensorflows_through_its_loop_and_its_custom_gradients() {
    let model = Model::load(fixture::path("recurrent")).unwrap();
    let listed: Vec<_> = model.variables().iter().map(|variable| (variable.name(), variable.is_trainable())).collect();
    assert_eq!(listed, [("calls", false), ("kernel", true), ("limit", false), ("table", true)]);
    assert_fails(model.variable("bias"), Code::NotFound, &["\"bias\"", "kernel"]);

    let read = |part| numpy::read_npz(fixture::path(&format!("recurrent.{part}.npz"))).unwrap();
    let (inputs, expected): (Vec<_>, _) =
        (read("inputs").into_iter().map(|input| input.1).collect(), read("gradients"));
    for found in both_ways(&inputs, |inputs| {
        let tape = watching(&inputs[1]);
        let outputs = model.apply(None, [("ids", &inputs[0]), ("start", &inputs[1])])?;
        let gradient = |(key, _): &(String, Tensor)| {
            let (output, source) = key.split_once('/').unwrap();
            let source = model.variable(source).map_or(thalweg::Operand::from(&inputs[1]), Into::into);
            Ok(tape.gradient(outputs.get(output)?, [source])?.remove(0).unwrap())
        };
        expected.iter().map(gradient).collect()
    }) {
        found.iter().zip(&expected).for_each(|(found, (_, want))| assert_near(found, want.values().unwrap(), 1e-12));
    }
    assert_eq!(model.variable("calls").unwrap().tensor(), Ok(Tensor::scalar(2)));
}

#[test]
fn a_loop_of_tensorflow_1_runs_on_values() {
    let model = Model::load(fixture::path("collatz_tf1.pb")).unwrap();
    for found in both_ways(&[Tensor::scalar(27)], |inputs| {
        let _tape = Tape::new();
        Ok(vec![model.apply(None, [("start", &inputs[0])])?.get("steps")?.clone()])
    }) {
        assert_eq!(found, [Tensor::scalar(111)]);
    }
}

#[test]
fn two_loads_of_a_model_keep_their_own_variables_in_one_trace() {
    let models = [(); 2].map(|()| Model::load(fixture::path("recurrent")).unwrap());
    models[1].variable("kernel").unwrap().assign(Tensor::zeros(DType::F64, &[3, 3]).unwrap()).unwrap();
    let inputs = [Tensor::new(&[2], [0, 1]).unwrap(), Tensor::new(&[3], [1f64; 3]).unwrap()];
    let [eager, traced] = both_ways(&inputs, |inputs| {
        let state = |model: &Model| model.apply(None, ["ids", "start"].into_iter().zip(inputs))?.get("state").cloned();
        models.iter().map(state).collect()
    });
    assert_ne!(eager[0], eager[1]);
    traced.iter().zip(&eager).for_each(|(traced, eager)| assert_near(traced, eager.values().unwrap(), 1e-12));
}

/// Three steps on the squares of rows 0, 2 and 2 of `[1, 1, 1]`, the last at half the rate.
fn trained(optimizer: fn() -> Optimizer) -> [Tensor; 2] {
    [false, true].map(|is_traced| {
        let (table, optimizer) = (Variable::new("table", Tensor::new(&[3], [1f64; 3]).unwrap()), optimizer());
        let loss = |rows: &Value| ops::square(ops::resource_gather(&table, rows, DType::F64));
        let body = |rows: &[Value]| Ok(vec![optimizer.minimize([&table], || Ok(loss(&rows[0])))?]);
        let (step, rows) = (Function::new(body), [Tensor::new(&[3], [0, 2, 2]).unwrap().into()]);
        for rate in [0.1, 0.1, 0.05] {
            optimizer.learning_rate().assign(rate).unwrap();
            tensors(if is_traced { step.call(&rows) } else { body(&rows) });
        }
        table.tensor().unwrap()
    })
}

#[test]
fn optimizers_follow_their_formulas() {
    type Update = dyn Fn(&mut [f64; 2], f64, f64, i32) -> f64;
    let formula = |update: &Update| {
        [2.0, 0.0, 4.0].map(|factor| {
            let mut slots = [0.0; 2];
            [0.1, 0.1, 0.05]
                .into_iter()
                .zip(1..)
                .fold(1.0, |x, (rate, step)| x + update(&mut slots, factor * x, rate, step))
        })
    };
    let descent = formula(&|_, gradient, rate, _| -rate * gradient);
    let momentum = formula(&|[velocity, _], gradient, rate, _| {
        *velocity = 0.9 * *velocity - rate * gradient;
        *velocity
    });
    let adam = formula(&|[m, v], gradient, rate, step| {
        (*m, *v) = (0.9 * *m + 0.1 * gradient, 0.999 * *v + 0.001 * gradient * gradient);
        -rate * (1.0 - 0.999f64.powi(step)).sqrt() / (1.0 - 0.9f64.powi(step)) * *m / (v.sqrt() + 1e-7)
    });
    trained(|| Optimizer::sgd(1.0, 0.0)).iter().for_each(|table| assert_near(table, &descent, 1e-12));
    trained(|| Optimizer::sgd(1.0, 0.9)).iter().for_each(|table| assert_near(table, &momentum, 1e-12));
    trained(|| Optimizer::adam(1.0)).iter().for_each(|table| assert_near(table, &adam, 1e-12));
}

#[test]
fn a_step_updates_the_weights_where_they_lie() {
    let (weights, optimizer) =
        (Variable::new("w", Tensor::new(&[64, 64], vec![1f32; 4096]).unwrap()), Optimizer::adam(0.1));
    let step = Function::new(|x| {
        Ok(vec![optimizer.minimize([&weights], || Ok(ops::l2_loss(ops::mat_mul(&x[0], &weights))))?])
    });
    let after_a_step = || {
        step.call([Tensor::new(&[2, 64], vec![1f32; 128]).unwrap()]).unwrap();
        weights.tensor().map(|tensor| (tensor.bytes().as_ptr(), tensor.values::<f32>().unwrap()[0])).unwrap()
    };
    let (first, second) = (after_a_step(), after_a_step());
    assert!(first.0 == second.0 && second.1 < first.1 && first.1 < 1.0, "{first:?}, then {second:?}");
}
