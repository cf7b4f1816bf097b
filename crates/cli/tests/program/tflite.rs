//! `convert` to TFLite files and frozen graphs, which are then run here. `.ci/suites/tflite` runs them in their own hosts.

use std::fs;
use std::path::Path;

use thalweg::{DType, Model, Tensor, numpy};

use crate::{FIXTURES, INPUTS, ROOT, complaint, printed, thalweg};

fn distance(got: &Tensor, want: &Tensor) -> f32 {
    assert_eq!((got.dtype(), got.shape()), (want.dtype(), want.shape()));
    if want.dtype() != DType::F32 {
        return f32::from(got != want);
    }
    let pairs = || got.values::<f32>().unwrap().iter().zip(want.values::<f32>().unwrap());
    (pairs().map(|(got, want)| (got - want).powi(2)).sum::<f32>() / pairs().map(|(_, it)| it * it).sum::<f32>()).sqrt()
}

/// The largest error among the outputs of a converted fixture, for recorded inputs, and what the program printed.
fn convert(model: &str, case: &str, file: &Path, flags: &str) -> (f32, String) {
    let inputs = numpy::read_npz(format!("{ROOT}/{FIXTURES}/{case}.inputs.npz")).unwrap();
    let sizes = |tensor: &Tensor| Vec::from_iter(tensor.shape().iter().map(usize::to_string)).join(",");
    let shapes: String = inputs.iter().map(|(key, tensor)| format!(" --shape {key}={}", sizes(tensor))).collect();
    let outcome = thalweg(&format!("convert {FIXTURES}/{model} {}{shapes}{flags}", file.display())).assert().success();
    let [want, got] = [Path::new(&format!("{ROOT}/{FIXTURES}/{model}")), file].map(|path| {
        Model::load(path).unwrap().run(inputs.iter().map(|(key, tensor)| (key.as_str(), tensor.clone()))).unwrap()
    });
    let error = want.iter().map(|(key, want)| distance(got.get(key).unwrap(), want)).fold(0.0, f32::max);
    (error, String::from_utf8(outcome.get_output().stdout.clone()).unwrap())
}

#[test]
fn a_converted_model_keeps_its_keys_and_its_answers() {
    let folder = tempfile::tempdir().unwrap();
    let models =
        [("transformer", "transformer_3x7"), ("collatz_tf1.pb", "collatz_tf1"), ("collatz_tf2.pb", "collatz_tf2")];
    for (model, case) in models {
        for file in ["out.tflite", "out.pb", "out.pbtxt"] {
            let (error, _) = convert(model, case, &folder.path().join(file), "");
            assert!(error < 1e-5, "{model} as {file}: {error}");
        }
    }
}

#[test]
fn quantization_shrinks_a_model_and_says_what_that_costs() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.tflite");
    let quantized = |flags: &str| {
        let (error, report) = convert("transformer", "transformer_3x7", &file, flags);
        (error, report, fs::metadata(&file).unwrap().len())
    };
    let (_, _, float_size) = quantized("");
    let data = format!("--calibrate {FIXTURES}/transformer_3x7.inputs.npz");
    for (scheme, limit) in [("float16", 0.002), ("int8", 0.1)] {
        let (error, report, size) = quantized(&format!(" --quantize {scheme} {data}"));
        assert!(0.0 < error && error < limit, "{scheme}: {error}");
        // The scales of so small a model outweigh what its bytes save.
        assert!(size < float_size || scheme == "int8", "{size} of {float_size} bytes");
        let stated = report.lines().find_map(|line| line.strip_suffix("%  encoded")).unwrap();
        assert!((stated.trim().parse::<f32>().unwrap() / 100.0 - error).abs() < 1e-5, "{error} is not in {report}");
        assert!(report.contains("layers that lose most"), "{report}");
        assert!(quantized(&format!(" --quantize {scheme} {data} --keep-float .")).0 < 1e-5);
    }
}

#[test]
fn weights_are_quantized_without_data() {
    let folder = tempfile::tempdir().unwrap();
    let [(size, want), (small_size, got)] = [("float", ""), ("small", " --quantize weights")].map(|(name, flags)| {
        let file = folder.path().join(format!("{name}.tflite"));
        let report = printed(&format!("convert examples/spirals {} --shape points=2,2{flags}", file.display()));
        assert_eq!(report.contains("on random numbers"), name == "small");
        let points = Tensor::new(&[2, 2], [0.0f32, 0.0, 0.01, 0.02]).unwrap();
        let outputs = Model::load(&file).unwrap().run([("points", points)]).unwrap();
        (fs::metadata(&file).unwrap().len(), outputs.get("probabilities").unwrap().clone())
    });
    assert!(small_size < size * 3 / 4 && distance(&got, &want) < 0.05, "{got:?} is not {want:?}");
}

#[test]
fn calibrates_on_rows_and_on_folders() {
    let folder = tempfile::tempdir().unwrap();
    let (data, file) = (folder.path().join("data"), folder.path().join("out.tflite"));
    let command = format!("convert examples/spirals {} --shape points=1,2 --quantize int8", file.display());
    assert!(printed(&format!("{command} --calibrate {INPUTS}/points.csv")).contains("relative error"));
    fs::create_dir(&data).unwrap();
    (0..10).for_each(|at| fs::write(data.join(format!("{at}.json")), format!("[[0.{at}, -0.5]]")).unwrap());
    assert!(printed(&format!("{command} --calibrate points={}", data.display())).contains("on 2 held-out samples"));

    assert!(
        complaint(&format!("{command} --calibrate [[1,2,3]]")).contains("holds no samples of the input \"points\"")
    );
    assert!(complaint(&format!("{command} --calibrate [[1,2]] --keep-float absent")).contains("no node's name has"));
    thalweg(&command).assert().code(2);
}

#[test]
fn refuses_what_a_format_cannot_hold() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out").display().to_string();
    assert!(complaint(&format!("convert examples/spirals {out}.pb --quantize weights")).contains("only for a .tflite"));
    assert!(complaint(&format!("convert examples/spirals {out}.tflite --variables")).contains("only for a .mlir"));
    let refusal = complaint(&format!("convert {FIXTURES}/signatures {out}.pb --signature look_up"));
    assert!(refusal.contains("nothing to fill a table with"), "{refusal}");
    for ending in ["pb", "tflite"] {
        let refusal = complaint(&format!("convert {FIXTURES}/recurrent {out}.{ending} --shape ids=3 --shape start=3"));
        assert!(refusal.contains("AssignAddVariableOp"), "{refusal}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
