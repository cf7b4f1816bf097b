//! Each kernel around the edges of its tiles, with vectors of each width that this machine has.

use thalweg_graph::Port;
use thalweg_tensor::{DType, Tensor};

use crate::sketch::{NATIVE, Sketch, noise};

fn compilers() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return vec!["cc -march=x86-64", "cc -march=haswell", "cc -march=native"];
    }
    NATIVE.into()
}

fn activated(sketch: &mut Sketch, product: Port, columns: usize, activation: &str) -> Port {
    let bias = sketch.constant(noise(&[columns]));
    let biased = sketch.op("BiasAdd", &[product, bias]);
    sketch.op(activation, &[biased])
}

#[test]
fn products() {
    let (mut sketch, mut fetches) = (Sketch::default(), Vec::new());
    for [m, k, n] in
        [[1, 5, 70], [2, 33, 1], [9, 100, 3], [5, 700, 10], [13, 7, 17], [49, 20, 48], [500, 3, 130], [4, 0, 5]]
    {
        let (a, b) = (sketch.input(noise(&[m, k])), sketch.constant(noise(&[k, n])));
        let product = sketch.op("MatMul", &[a, b]);
        fetches.push(activated(&mut sketch, product, n, if m % 2 == 0 { "Tanh" } else { "Relu6" }));
    }
    let (queries, keys, shared) = (noise(&[2, 3, 7, 19]), noise(&[2, 3, 21, 19]), noise(&[3, 21, 5]));
    let (queries, keys, shared) = (sketch.input(queries), sketch.input(keys), sketch.constant(shared));
    let scores = sketch.with("BatchMatMulV2", &[queries, keys], |draft| draft.attr("adj_y", true));
    let shares = sketch.op("Softmax", &[scores]);
    fetches.push(sketch.op("BatchMatMulV2", &[shares, shared]));
    sketch.check(&fetches, &compilers(), &[]);
}

#[test]
fn convolutions() {
    let (mut sketch, mut fetches) = (Sketch::default(), Vec::new());
    for (op, image, filter, stride, dilation, padding) in [
        ("Conv2D", [2, 9, 11, 3], [3, 3, 3, 20], 2, 1, "SAME"),
        ("Conv2D", [1, 8, 8, 5], [1, 1, 5, 64], 2, 1, "VALID"),
        ("Conv2D", [1, 10, 7, 6], [3, 2, 2, 9], 1, 2, "SAME"),
        ("Conv2D", [1, 5, 30, 8], [3, 5, 8, 1], 1, 1, "SAME"),
        ("Conv2D", [1, 4, 21, 8], [3, 13, 8, 7], 1, 1, "SAME"),
        ("Conv2D", [2, 13, 18, 35], [3, 3, 35, 40], 1, 1, "SAME"),
        ("Conv2D", [1, 18, 18, 32], [3, 3, 32, 64], 1, 1, "VALID"),
        ("DepthwiseConv2dNative", [2, 6, 23, 35], [3, 3, 35, 1], 1, 1, "SAME"),
        ("DepthwiseConv2dNative", [1, 9, 32, 16], [5, 5, 16, 1], 2, 1, "SAME"),
        ("DepthwiseConv2dNative", [1, 7, 7, 3], [2, 3, 3, 2], 1, 2, "VALID"),
    ] {
        let (x, weights) = (sketch.input(noise(&image)), sketch.constant(noise(&filter)));
        let [strides, dilations] = [stride, dilation].map(|step: i64| vec![1, step, step, 1]);
        let conv = sketch.with(op, &[x, weights], |it| {
            it.attr("strides", strides).attr("dilations", dilations).attr("padding", padding)
        });
        fetches.push(activated(&mut sketch, conv, filter[3] * if op == "Conv2D" { 1 } else { filter[2] }, "Sigmoid"));
    }
    // The same again, with an infinity in each image.
    let spoilt = sketch.feeds.iter().map(|(_, image)| {
        let mut image = image.clone();
        let middle = image.len() / 2;
        image.values_mut().unwrap()[middle] = f32::INFINITY;
        image
    });
    sketch.check(&fetches, &compilers(), &[spoilt.collect()]);
}

#[test]
fn loops_on_vectors_and_on_elements() {
    let (mut sketch, mut fetches) = (Sketch::default(), Vec::new());
    let edges = [0.0, -0.0, 0.5, -2.5, 1e-40, 30.0, -100.0, 5e3, 1e30, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let x = sketch.input(Tensor::vector([&edges[..], noise(&[25]).values().unwrap()].concat()));
    for op in
        ["Exp", "Log", "Tanh", "Erfc", "Sin", "Cos", "Floor", "Rint", "Rsqrt", "Softplus", "Sign", "Atan", "IsNan"]
    {
        fetches.push(sketch.op(op, &[x]));
    }
    for dtype in [DType::F16, DType::BF16, DType::I8, DType::U32, DType::I64, DType::Bool] {
        let y = sketch.input(noise(&[37]));
        let scale = sketch.constant(Tensor::scalar(300f32));
        let scaled = sketch.op("Mul", &[y, scale]);
        fetches.push(sketch.with("Cast", &[scaled], |draft| draft.attr("DstT", dtype)));
    }
    for (shape, axis) in [([3, 5000, 1], 1), ([2, 600, 300], 1), ([7, 3, 2], 2), ([4, 5, 33], 2)] {
        let (y, axis) = (sketch.input(noise(&shape)), sketch.constant(Tensor::scalar(axis)));
        fetches.extend(["Mean", "Max", "ArgMin"].map(|op| sketch.op(op, &[y, axis])));
    }
    let (scores, k) = (sketch.input(noise(&[3, 50])), sketch.constant(Tensor::scalar(7)));
    fetches.push(sketch.op("TopKV2", &[scores, k]).node.output(1));
    sketch.check(&fetches, &compilers(), &[]);
}
