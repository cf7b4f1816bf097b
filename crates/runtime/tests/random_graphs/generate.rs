//! Valid graphs over images of any batch, height and width.
//!
//! Every op is continuous, and conditions depend only on a fed count, so two right answers are close.

use crate::scope::{FLOAT, INT, Scope};

const CHANNELS: [usize; 8] = [1, 2, 3, 8, 17, 24, 32, 40];

#[derive(Clone)]
pub struct Image {
    pub output: String,
    /// Names for the batch, the height and the width. Equal names are equal sizes, and 0 is the size 1.
    pub sizes: [usize; 3],
    pub channels: usize,
}

pub struct Generator {
    pub random: fastrand::Rng,
    pub library: String,
    names: usize,
}

/// The text of a graph with the feeds `n0`, an image, and `n1`, a count; and its fetches.
pub fn graph(random: fastrand::Rng, channels: usize) -> (String, Vec<String>) {
    let (mut generator, mut scope) = (Generator { random, library: String::new(), names: 3 }, Scope::default());
    let image = Image { output: scope.op("Placeholder", &[], "dtype type: DT_FLOAT"), sizes: [1, 2, 3], channels };
    let (count, mut images) = (scope.op("Placeholder", &[], "dtype type: DT_INT32"), vec![image]);
    for _ in 0..generator.random.usize(2..14) {
        images.push(generator.step(&mut scope, &images, &count, 0));
    }
    let mut fetches = vec![images.pop().unwrap().output];
    fetches.extend(images.into_iter().filter(|_| generator.random.usize(..10) == 0).map(|image| image.output));
    (format!("{}library {{ {} }}", scope.text, generator.library), fetches)
}

impl Generator {
    pub fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn weights(&mut self, scope: &mut Scope, shape: &[usize]) -> String {
        scope.weights(shape, self.random.u8(1..) as f32 / 64.0)
    }

    pub fn step(&mut self, scope: &mut Scope, images: &[Image], count: &str, depth: usize) -> Image {
        let x = images[images.len() - 1 - self.pick(&[0, 0, 0, 1, 2]).min(images.len() - 1)].clone();
        let fits = |y: &&Image| {
            [1, x.channels].contains(&y.channels) && (0..3).all(|at| [0, x.sizes[at]].contains(&y.sizes[at]))
        };
        let y = self.random.choice(images.iter().filter(fits).collect::<Vec<_>>()).unwrap().output.clone();
        let output = match self.random.usize(..if depth < 2 { 24 } else { 18 }) {
            0 | 1 => scope.float_op(
                self.pick(&["Tanh", "Relu", "Relu6", "Erf", "Softmax", "Sin", "Softsign", "Elu"]),
                &[&x.output],
            ),
            2..5 => scope.float_op(self.pick(&["AddV2", "AddV2", "Sub", "Maximum"]), &[&x.output, &y]),
            5 => {
                let gate = scope.float_op("Sigmoid", &[&y]);
                scope.float_op("Mul", &[&x.output, &gate])
            }
            6 => {
                let which = scope.float_op("Less", &[&x.output, &y]);
                scope.float_op("SelectV2", &[&which, &x.output, &y])
            }
            7 => {
                let (op, weights) = (self.pick(&["BiasAdd", "Mul", "Sub"]), self.weights(scope, &[x.channels]));
                scope.float_op(op, &[&x.output, &weights])
            }
            8..13 => return self.layer(scope, x),
            13..18 => return self.reshaping(scope, x),
            18 => self.branch(scope, &x, count, depth),
            19 | 20 => self.repeat(scope, &x, count, depth),
            21 => self.recur(scope, &x),
            _ => self.scan(scope, &x),
        };
        Image { output, ..x }
    }

    fn layer(&mut self, scope: &mut Scope, mut x: Image) -> Image {
        let (taps, stride) = (self.pick(&[1, 1, 2, 3, 3, 3, 5]), self.pick(&[1, 1, 1, 2]));
        let attrs = format!("{FLOAT}; padding s: 'SAME'; strides list {{ i: [1, {stride}, {stride}, 1] }}");
        let (op, filters) =
            if self.random.usize(..3) == 0 { ("DepthwiseConv2dNative", 1) } else { ("Conv2D", self.pick(&CHANNELS)) };
        let filter = self.weights(scope, &[taps, taps, x.channels, filters]);
        x.output = scope.op(op, &[&x.output, &filter], &attrs);
        x.channels = if op == "Conv2D" { filters } else { x.channels };
        if stride > 1 {
            x.sizes = [x.sizes[0], self.fresh(), self.fresh()];
        }
        if self.random.bool() {
            let bias = self.weights(scope, &[x.channels]);
            x.output = scope.float_op("BiasAdd", &[&x.output, &bias]);
        }
        Image { output: scope.float_op(self.pick(&["Relu6", "Tanh", "Identity"]), &[&x.output]), ..x }
    }

    fn reshaping(&mut self, scope: &mut Scope, mut x: Image) -> Image {
        x.output = match self.random.usize(..7) {
            0 => {
                let axes = self.pick(&[&[3][..], &[1, 2], &[0], &[2]]);
                axes.iter().for_each(|&axis| if axis == 3 { x.channels = 1 } else { x.sizes[axis as usize] = 0 });
                let axes = scope.vector(axes);
                scope.op(self.pick(&["Mean", "Max"]), &[&x.output, &axes], &format!("{FLOAT}; keep_dims b: true"))
            }
            1 => {
                x.sizes.swap(1, 2);
                let order = scope.vector(&[0, 2, 1, 3]);
                scope.float_op("Transpose", &[&x.output, &order])
            }
            2 if x.channels < 30 => {
                let (other, axis) = (scope.float_op("Cos", &[&x.output]), scope.int(3));
                x.channels *= 2;
                scope.op("ConcatV2", &[&x.output, &other, &axis], &format!("{FLOAT}; N i: 2"))
            }
            3 => {
                let (amounts, op) =
                    (scope.ints(&[4, 2], &[0, 0, 1, 1, 1, 2, 0, 0]), self.pick(&["MaxPool", "AvgPool"]));
                let padded = scope.float_op("Pad", &[&x.output, &amounts]);
                x.sizes = [x.sizes[0], self.fresh(), self.fresh()];
                let window = "ksize list { i: [1, 3, 3, 1] }; strides list { i: [1, 2, 1, 1] }";
                scope.op(op, &[&padded], &format!("{FLOAT}; padding s: 'VALID'; {window}"))
            }
            4 => {
                // The first column, as often as a host op says: a size that no trace can know.
                let (shape, three) = (scope.float_op("Shape", &[&x.output]), scope.int(3));
                let rests = scope.op("FloorMod", &[&shape, &three], INT);
                let (distinct, zero, axis) = (scope.op("Unique", &[&rests], INT), scope.int(0), scope.int(2));
                let indices = scope.op("Mul", &[&distinct, &zero], INT);
                x.sizes[2] = self.fresh();
                scope.op(
                    "GatherV2",
                    &[&x.output, &indices, &axis],
                    "Tparams type: DT_FLOAT; Tindices type: DT_INT32; Taxis type: DT_INT32",
                )
            }
            _ => {
                let (shape, flat) = (scope.float_op("Shape", &[&x.output]), scope.vector(&[-1, x.channels as i64]));
                let (rows, weights) =
                    (scope.float_op("Reshape", &[&x.output, &flat]), self.weights(scope, &[x.channels; 2]));
                let product =
                    scope.op("MatMul", &[&rows, &weights], &format!("{FLOAT}; transpose_b b: {}", self.random.bool()));
                let product = scope.float_op("Reshape", &[&product, &shape]);
                scope.float_op("Tanh", &[&product])
            }
        };
        x
    }
}
