//! Plans against op-by-op evaluation, on seeded random functions, at sizes other than those they were traced at.

use std::cell::Cell;
use std::sync::Arc;

use thalweg_cpu::{Backend, Passes, Plan};
use thalweg_ir::{Builder, Dim, Machine, Reduction, Traced, Val, WindowAxis, eval};
use thalweg_tensor::{DType, Tensor};

struct Random(fastrand::Rng);

impl Random {
    fn tensor(&mut self, shape: &[usize]) -> Tensor {
        Tensor::new(shape, (0..shape.iter().product()).map(|_| self.0.f32() * 2.0 - 1.0).collect()).unwrap()
    }

    fn weight<'t>(&mut self, builder: &'t Builder, shape: &[usize]) -> Val<'t> {
        builder.constant(self.tensor(shape))
    }

    /// A value of rank 3 from those so far. Every op is continuous and keeps its result small, so errors stay small.
    fn step<'t>(&mut self, builder: &'t Builder, vals: &[Val<'t>]) -> Val<'t> {
        let x = vals[vals.len() - 1 - self.0.usize(..vals.len().min(3))];
        let (axis, dims) = (self.0.usize(..3), x.ty().dims);
        let fits = |y: &Val<'t>| y.ty().dims.iter().zip(&dims).all(|(own, size)| own == size || own.fixed() == Some(1));
        let y = self.0.choice(vals.iter().copied().filter(fits).collect::<Vec<_>>()).unwrap();
        let [a, b, c] = x.dims().unwrap();
        let (width, columns) = (dims[2].fixed().map(|width| width as usize), [1, 5, 8, 19][self.0.usize(..4)]);
        let divided = |sum: Val<'t>, count: Dim<'t>| sum / count.max(1);
        match (self.0.usize(..22), width) {
            (0, _) => x.tanh(),
            (1, _) => x.maximum(0).minimum(0.75),
            (2 | 3, _) => x + y,
            (4, _) => (x * y).sigmoid() * x,
            (5, _) => x.less(y).select(x, y),
            (6, _) => x.cast(DType::F64).abs().cast(DType::F32) / 2.0,
            (7, _) => x - x.mean(&[2]),
            (8, _) => x.reduce(Reduction::Max, &[axis]).maximum(-1),
            (9, _) => x.move_axis(axis, self.0.usize(..3)),
            (10, _) => x.reverse(axis),
            (11, _) => x.slice_axis(axis, 0, x.dim(axis).div_ceil(2), 2),
            (12, _) => x.reshape(&[b, a, c]),
            (13, _) => y.broadcast_to(&[a, b, c]),
            (14, _) => Val::concat(&[x, x.tanh()], axis).narrow(axis, x.dim(axis) / 2, x.dim(axis)),
            (15, _) => divided(x.dot(x.matrix_transpose()), c).tanh(),
            (16 | 17, Some(width @ 1..)) => x.dot(self.weight(builder, &[width, columns]) / width as f64),
            (18, Some(width @ 1..)) => x * self.weight(builder, &[width]) - self.weight(builder, &[width]),
            (19, Some(width @ 1..)) => x + self.weight(builder, &[1, width]),
            (20 | 21, Some(width @ 1..)) => {
                let padded = x.pad(&[[Dim::ZERO; 2], [Dim::ONE, Dim::ZERO], [Dim::ZERO; 2]], 0);
                let window = WindowAxis { taps: 3.into(), stride: 1, dilation: 1, before: Dim::ONE, output: b };
                let (groups, filters) = if self.0.bool() { (width, width) } else { (1, columns) };
                padded.conv(self.weight(builder, &[3, width / groups, filters]) / width as f64, &[window], groups)
            }
            _ => -x,
        }
    }
}

fn trace(random: &mut Random, machine: &Arc<Machine>, examples: &[Tensor; 2]) -> Traced {
    let builder = Builder::tracing(machine.clone());
    let mut vals =
        vec![builder.param(&examples[0], true, |_| false), builder.param(&examples[1], false, |axis| axis < 2)];
    for _ in 0..random.0.usize(2..24) {
        vals.push(random.step(&builder, &vals));
    }
    let mut results: Vec<_> = vals.iter().copied().filter(|_| random.0.usize(..8) == 0).collect();
    results.push(vals[vals.len() - 1]);
    builder.finish(&results).unwrap()
}

#[test]
fn plans_agree_with_evaluation() {
    let machines = [1, 3].map(|threads| Arc::new(Machine::new(threads)));
    let (all, one_off) = (Passes::ALL, Passes::all_but_one());
    let (mut runs, seeds) = (0, 1500);
    for seed in 0..seeds {
        let mut random = Random(fastrand::Rng::with_seed(seed as u64));
        let (batch, width) = ([1, 3, 3, 0][seed % 4], random.0.usize(1..20));
        let mut inputs = [random.tensor(&[1, 1, width]), random.tensor(&[batch, 7, width])];
        let Traced { function, guards } = trace(&mut random, &machines[0], &inputs);
        function.verify().unwrap();
        let setups = [(&machines[0], all), (&machines[1], all), (&machines[0], one_off[seed % one_off.len()])];
        let backends = setups.map(|(machine, passes)| Backend::with_passes(machine.clone(), passes));
        let plans = backends.each_ref().map(|backend| Plan::compile(backend, function.clone()).unwrap());

        for shape in [[batch, 7, width], [batch * batch, 53, width]] {
            inputs = [random.tensor(&[1, 1, width]), random.tensor(&shape)];
            let (inputs, mut symbols) = (inputs.each_ref(), Vec::new());
            if !guards.admit(&inputs, &mut symbols) {
                continue;
            }
            runs += 1;
            let expected = eval::run(&machines[0], &function, &inputs, &symbols).unwrap();
            let [alone, shared, fewer_passes] =
                [0, 1, 2].map(|at| plans[at].run(&backends[at], &inputs, &symbols, None).unwrap());
            assert_eq!(alone, shared, "seed {seed} depends on the threads:\n{function}");
            for (got, want) in alone.iter().chain(&fewer_passes).zip(expected.iter().cycle()) {
                let mut pairs = got.values::<f32>().unwrap().iter().zip(want.values::<f32>().unwrap());
                let is_close = pairs.all(|(a, b)| (a - b).abs() <= 1e-4 * b.abs().max(1.0) || a.is_nan() && b.is_nan());
                assert!(
                    got.shape() == want.shape() && is_close,
                    "seed {seed} gives {got:?}, not {want:?}:\n{function}"
                );
            }
        }
    }
    assert!(runs > seeds * 19 / 10, "only {runs} runs met their guards");
}

#[test]
fn strided_layers_of_fixed_sizes_agree_with_evaluation() {
    let (machine, mut thinned) = (Arc::new(Machine::new(1)), 0);
    for seed in 0..400 {
        let (mut random, builder) = (Random(fastrand::Rng::with_seed(seed)), Builder::tracing(machine.clone()));
        let shape = [2, random.0.usize(1..24), random.0.usize(1..24), 3];
        let input = random.tensor(&shape);
        let mut vals = vec![builder.param(&input, false, |_| false)];
        for _ in 0..random.0.usize(2..9) {
            let x = vals[vals.len() - 1];
            let y = random.0.choice(vals.iter().copied().filter(|y| y.ty() == x.ty()).collect::<Vec<_>>()).unwrap();
            let (taps, before) = [(1, 0), (1, 0), (1, 0), (1, 1), (3, 1)][random.0.usize(..5)];
            let axes = [1, 2].map(|axis| {
                let stride = [1, 1, 2, 3][random.0.usize(..4)];
                let output = (x.dim(axis) + 2 * before - taps) / stride + 1;
                WindowAxis { taps: taps.into(), stride, dilation: 1, before: before.into(), output }
            });
            vals.push(match random.0.usize(..6) {
                0 => (x + y).tanh(),
                1 => x * y.mean(&[random.0.usize(..4)]),
                2 => x.pool(Reduction::Sum, &axes),
                _ => x.conv(random.weight(&builder, &[taps, taps, 3, 3]), &axes, 1),
            });
        }
        let function = builder.finish(&vals[vals.len() - 1..]).unwrap().function;
        let expected = eval::run(&machine, &function, &[&input], &[]).unwrap();
        let [with, without] = [true, false].map(|subsample| {
            let (backend, flops) =
                (Backend::with_passes(machine.clone(), Passes { subsample, ..Passes::ALL }), Cell::new(0));
            let plan = Plan::compile(&backend, function.clone()).unwrap();
            let got =
                plan.run(&backend, &[&input], &[], Some(&|timing| flops.update(|sum| sum + timing.flops))).unwrap();
            let mut pairs = got[0].values::<f32>().unwrap().iter().zip(expected[0].values::<f32>().unwrap());
            let is_close = pairs.all(|(a, b)| (a - b).abs() <= 1e-4 * b.abs().max(10.0));
            assert!(got[0].shape() == expected[0].shape() && is_close, "seed {seed}:\n{function}");
            flops.get()
        });
        thinned += usize::from(with < without);
    }
    assert!(thinned > 100, "only {thinned} functions did less work");
}
