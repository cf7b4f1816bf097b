use bytemuck::cast_slice;
use thalweg_tensor::DType::{I8, I32, U8};
use thalweg_tensor::{DType, Tensor};

use super::*;
use crate::testing::{machines, noise, windows};

/// Bytes over their whole range, of which many are extremes: those are what saturate a sum of 16 bits.
fn bytes(dtype: DType, shape: &[usize], seed: u64) -> Tensor {
    let levels = noise(shape.iter().product(), seed)
        .into_iter()
        .map(|x| i64::from((x * 170.0) as i8) + i64::from(excess(dtype)));
    Tensor::from_ints(dtype, shape, &levels.collect::<Vec<_>>()).unwrap()
}

fn ints(tensor: &Tensor) -> Vec<i32> {
    tensor.ints().unwrap().into_iter().map(|x| x as i32).collect()
}

fn run(
    machine: &Machine,
    kernel: Kernel,
    dtype: DType,
    len: usize,
    args: &[&Tensor],
    window: Option<&Window>,
) -> Tensor {
    let mut out = Tensor::zeros(dtype, &[len]).unwrap();
    out.bytes_mut().fill(0x5a);
    kernel.run(machine, out.bytes_mut(), &Vec::from_iter(args.iter().map(|arg| arg.view())), window).unwrap();
    out
}

fn finished(output: &Output, multiplier: Multiplier, sum: i32) -> i32 {
    (multiplier.apply(sum, output.ties) + output.zero).clamp(output.clamp[0], output.clamp[1])
}

fn flat_windows(channels: usize) -> impl Iterator<Item = Window> {
    windows(channels).into_iter().filter(|window| window.axes[0].input == 1)
}

const OUTPUTS: [Output; 3] = [
    Output { dtype: I8, zero: -7, clamp: [-120, 127], ties: Ties::Up },
    Output { dtype: U8, zero: 131, clamp: [0, 255], ties: Ties::AwayFromZero },
    Output { dtype: U8, zero: 3, clamp: [3, 200], ties: Ties::AwayFromZero },
];

#[test]
fn a_multiplier_rounds_twice() {
    let quarter = Multiplier::new(0.25);
    assert_eq!(quarter, Multiplier { mantissa: 1 << 30, exponent: -1 });
    assert_eq!([-6, -3, 1, 6].map(|x| quarter.apply(x, Ties::Up)), [-1, 0, 1, 2]);
    assert_eq!([-6, -3, 1, 6].map(|x| quarter.apply(x, Ties::AwayFromZero)), [-2, -1, 1, 2]);
    assert_eq!(
        [3.0, -3.0, 1e-12, f64::NAN].map(|real| Multiplier::new(real).apply(1000, Ties::Up)),
        [3000, -3000, 0, 0]
    );
}

#[test]
fn convolves_as_a_scalar_loop_does() {
    let sizes = [
        (1, 1, 1),
        (3, 1, 32),
        (8, 1, 5),
        (68, 1, 47),
        (5, 1, 150),
        (6, 3, 27),
        (3, 3, 3),
        (20, 20, 20),
        (104, 104, 104),
    ];
    let cases = sizes
        .into_iter()
        .flat_map(|(channels, groups, filters)| flat_windows(channels).map(move |it| (it, groups, filters)));
    for (case, (window, groups, filters)) in cases.enumerate() {
        let (input, input_zero, filter, filter_zero) =
            [(I8, -128, I8, 0), (U8, 9, U8, 140), (I8, 5, I8, 0), (U8, 255, U8, 0), (U8, 0, I8, 0)][case % 5];
        let layer = Layer { groups, input, input_zero, filter, filter_zero, output: OUTPUTS.get(case % 4).copied() };
        let (depth, shape) =
            (window.channels / groups, [filters, window.axes[1].taps, window.axes[2].taps, window.channels / groups]);
        let (images, filter) = (bytes(input, &[window.input_pixels(), window.channels], 1), bytes(filter, &shape, 2));
        let bias = Tensor::vector(noise(filters, 3).into_iter().map(|x| (x * 9e3) as i32).collect());
        // A filter now and then is beyond what the merged rounding serves.
        let real =
            |(at, x): (usize, f32)| [1.5, 1e-9].get((at + case) % 61).copied().unwrap_or(f64::from(x + 1.1) / 900.0);
        let multipliers: Vec<_> = noise(filters, 4).into_iter().enumerate().map(real).map(Multiplier::new).collect();

        let (mut expected, x, w) = (Vec::new(), ints(&images), ints(&filter));
        for (pixel, at) in (0..window.output_pixels()).flat_map(|pixel| (0..filters).map(move |at| (pixel, at))) {
            let mut sum = cast_slice::<u8, i32>(bias.bytes())[at];
            window.for_each_tap(pixel, |tap, source| {
                let (x, w) = (
                    &x[source * window.channels + at / (filters / groups) * depth..],
                    &w[(at * window.taps() + tap) * depth..],
                );
                sum += (0..depth).map(|at| (x[at] - input_zero) * (w[at] - filter_zero)).sum::<i32>();
            });
            expected.push(layer.output.map_or(sum, |output| finished(&output, multipliers[at], sum)));
        }
        let multipliers = Tensor::vector(multipliers.iter().flat_map(|it| [it.mantissa, it.exponent]).collect());
        for machine in machines() {
            let packed =
                run(machine, Kernel::Pack(layer), U8, layer.packed_bytes(shape), &[&filter, &bias, &multipliers], None);
            let dtype = layer.output.map_or(I32, |output| output.dtype);
            let got = run(machine, Kernel::Conv(layer), dtype, expected.len(), &[&images, &packed], Some(&window));
            assert!(ints(&got) == expected, "{layer:?} of {filters} over {window:?} on {:?}", machine.isa());
        }
    }
}

#[test]
fn adds_multiplies_and_looks_up_as_a_scalar_loop_does() {
    for (output, len) in OUTPUTS.into_iter().flat_map(|output| [1, 63, 64, 200, 70_001].map(|len| (output, len))) {
        let (dtype, zeros) = (output.dtype, [output.zero, 17]);
        let (a, b, table) = (bytes(dtype, &[len], 1), bytes(dtype, &[len], 2), bytes(I8, &[256], 3));
        for (terms, real) in
            [(Some([0.5, -0.31]), 1.3e-6), (Some([0.02, 0.5]), 2e-6), (Some([0.4, -0.5]), 1e-6), (None, 0.004)]
        {
            let terms = terms.map(|terms| terms.map(Multiplier::new));
            let arithmetic = Arithmetic { zeros, terms, multiplier: Multiplier::new(real), output };
            let term = |multiplier: Multiplier, x: i32| multiplier.apply(x << Arithmetic::HEADROOM, output.ties);
            let pairs = ints(&a).into_iter().zip(ints(&b)).map(|(x, y)| (x - zeros[0], y - zeros[1]));
            let combined = pairs.map(|(x, y)| terms.map_or(x * y, |[first, second]| term(first, x) + term(second, y)));
            let expected: Vec<_> = combined.map(|x| finished(&output, arithmetic.multiplier, x)).collect();
            for machine in machines() {
                assert!(
                    ints(&run(machine, Kernel::Arithmetic(arithmetic), dtype, len, &[&a, &b], None)) == expected,
                    "{arithmetic:?}"
                );
            }
        }
        let expected: Vec<_> = a.bytes().iter().map(|&byte| table.bytes()[usize::from(byte)]).collect();
        machines().iter().for_each(|machine| {
            assert!(run(machine, Kernel::Lookup, I8, len, &[&a, &table], None).bytes() == expected)
        });
    }
}

#[test]
fn pools_as_a_scalar_loop_does() {
    for (dtype, window) in
        [(I8, 3), (U8, 21), (I8, 130)].into_iter().flat_map(|(dtype, n)| flat_windows(n).map(move |it| (dtype, it)))
    {
        let images = bytes(dtype, &[window.input_pixels(), window.channels], 1);
        let (x, len) = (ints(&images), window.output_pixels() * window.channels);
        let (mut largest, mut sums) = (vec![excess(dtype) - 128; len], vec![0; len]);
        for at in 0..len {
            window.for_each_tap(at / window.channels, |_, source| {
                let x = x[source * window.channels + at % window.channels];
                (largest[at], sums[at]) = (largest[at].max(x), sums[at] + x);
            });
        }
        for machine in machines() {
            assert!(
                ints(&run(machine, Kernel::MaxPool, dtype, len, &[&images], Some(&window))) == largest,
                "{window:?}"
            );
            assert!(ints(&run(machine, Kernel::SumPool, I32, len, &[&images], Some(&window))) == sums, "{window:?}");
        }
    }
}
