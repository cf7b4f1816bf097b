//! Trains a small convolutional network to tell which way the stripes of a noisy image run, and saves it.
//!
//! `cargo run --release --example train_convnet -- FOLDER`

use thalweg::{DType, Function, Model, Optimizer, Result, Tensor, Value, Variable, ops};

const SIDE: usize = 16;
const BATCH: usize = 32;
const STEPS: usize = 20;
/// How far along its wave each class of stripes moves with a row, and with a column.
const DIRECTIONS: [[f32; 2]; 4] = [[1.0, 0.0], [0.0, 1.0], [0.7, 0.7], [0.7, -0.7]];

/// A linear congruential generator.
struct Random(u32);

impl Random {
    /// From -1 to 1.
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (self.0 >> 8) as f32 / (1 << 23) as f32 - 1.0
    }

    /// Images and their classes.
    fn batch(&mut self) -> Result<[Tensor; 2]> {
        let (mut pixels, classes) = (Vec::new(), Vec::from_iter((0..BATCH as i64).map(|image| image % 4)));
        for &class in &classes {
            let ([down, across], phase) = (DIRECTIONS[class as usize], 3.0 * self.next());
            let wave = |at: usize| (down * (at / SIDE) as f32 + across * (at % SIDE) as f32 + phase).sin();
            pixels.extend((0..SIDE * SIDE).map(|at| wave(at) + self.next()));
        }
        Ok([Tensor::new(&[BATCH, SIDE, SIDE, 1], pixels)?, Tensor::new(&[BATCH], classes)?])
    }

    /// A kernel by He's rule, and a bias of zeros.
    fn layer(&mut self, name: &str, shape: &[usize]) -> Result<[Variable; 2]> {
        let (count, outputs) = (shape.iter().product::<usize>(), shape[shape.len() - 1]);
        let limit = (6.0 / (count / outputs) as f32).sqrt();
        let kernel = Tensor::new(shape, Vec::from_iter((0..count).map(|_| limit * self.next())))?;
        let bias = Tensor::zeros(DType::F32, &[outputs])?;
        Ok([Variable::new(&format!("{name}/kernel"), kernel), Variable::new(&format!("{name}/bias"), bias)])
    }
}

fn logits([convolutions @ .., [kernel, bias]]: &[[Variable; 2]; 3], images: &Value) -> Value {
    let features = convolutions.iter().fold(images.clone(), |x, [kernel, bias]| {
        let x = ops::relu(ops::conv2d(x, kernel, &[1, 1, 1, 1], "SAME") + bias);
        ops::max_pool(x, &[1, 2, 2, 1], &[1, 2, 2, 1], "VALID")
    });
    ops::mat_mul(ops::reshape(features, [-1, 256]), kernel) + bias
}

fn main() -> Result<()> {
    let mut random = Random(1);
    let layers = [
        random.layer("first", &[3, 3, 1, 8])?,
        random.layer("second", &[3, 3, 8, 16])?,
        random.layer("last", &[256, 4])?,
    ];

    let optimizer = Optimizer::adam(0.003);
    let step = Function::new(|batch| {
        let loss = optimizer.minimize(layers.as_flattened(), || {
            let [losses, _] = ops::sparse_softmax_cross_entropy_with_logits(logits(&layers, &batch[0]), &batch[1]);
            Ok(ops::mean(losses, 0))
        })?;
        Ok(vec![loss])
    });
    for _ in 0..STEPS {
        println!("{}", step.call(random.batch()?)?[0].tensor()?.values::<f32>()?[0]);
    }

    let images = ("images", DType::F32, &[None, Some(SIDE), Some(SIDE), Some(1)][..]);
    let model = Model::trace(&[images], |inputs| Ok([("probabilities", ops::softmax(logits(&layers, &inputs[0])))]))?;
    std::env::args_os().nth(1).map_or(Ok(()), |folder| model.save(folder))
}
