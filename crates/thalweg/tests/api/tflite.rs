//! TFLite files. `scripts/tflite_answers.py` made the small ones, and recorded LiteRT's answers.
//! `scripts/fixtures_tflite.py` made the others with TensorFlow's converter.

use std::collections::BTreeMap;
use std::fs;

use thalweg::{Code, Compile, DType, Description, Model, Options, Result, Signature, Tensor, numpy};

use crate::fixture::{assert_fails, floats, path};

/// A case's arrays by their role.
type Case = BTreeMap<String, Vec<Tensor>>;

fn cases() -> BTreeMap<String, Case> {
    let mut cases = BTreeMap::<String, Case>::new();
    for (key, tensor) in numpy::read_npz(path("../tflite/answers.npz")).unwrap() {
        let [name, role, _] = key.split('/').collect::<Vec<_>>()[..] else { panic!("{key}") };
        cases.entry(name.into()).or_default().entry(role.into()).or_default().push(tensor);
    }
    cases
}

fn load(content: &[u8], mode: Compile) -> Result<Model> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("model.tflite"), content).unwrap();
    Model::load_with(folder.path(), &Options::new().compile(mode).threads(1).memory_cap(64 << 20))
}

fn run(model: &Model, case: &Case) -> Result<Vec<Tensor>> {
    let keys = model.signature(None)?.inputs().iter().map(|input| input.key());
    let outputs = model.run(keys.zip(case.get("input").into_iter().flatten().cloned()))?;
    Ok(outputs.iter().map(|(_, tensor)| tensor.clone()).collect())
}

/// How far apart their elements are at most: in levels, or for floats in 1e-5 of their size or of 1.
fn distance(got: &Tensor, want: &Tensor) -> f32 {
    fn widest<T: thalweg::Element + Copy + Into<f32>>(got: &Tensor, want: &Tensor, unit: fn(f32) -> f32) -> f32 {
        let pairs = got.values::<T>().unwrap().iter().zip(want.values::<T>().unwrap());
        let gaps = pairs.map(|(&got, &want)| ((got.into() - want.into()).abs() / unit(want.into())).floor());
        gaps.fold(0.0, |widest, gap| if gap <= widest { widest } else { gap.min(f32::MAX) })
    }
    match want.dtype() {
        _ if got == want => 0.0,
        _ if (got.dtype(), got.shape()) != (want.dtype(), want.shape()) => f32::MAX,
        DType::F32 => widest::<f32>(got, want, |size| 1e-5 * size.abs().max(1.0)),
        DType::I8 => widest::<i8>(got, want, |_| 1.0),
        DType::U8 => widest::<u8>(got, want, |_| 1.0),
        DType::I16 => widest::<i16>(got, want, |_| 1.0),
        _ => f32::MAX,
    }
}

#[test]
fn every_operator_gives_the_answers_of_litert_in_two_calls() {
    let mut faults = Vec::new();
    for (name, case) in cases() {
        let check = |mode| -> Result<f32> {
            let (model, mut widest) = (load(case["model"][0].bytes(), mode)?, 0f32);
            for expected in [&case["first"], case.get("second").unwrap_or(&case["first"])] {
                let outputs = run(&model, &case)?;
                assert_eq!(outputs.len(), expected.len(), "{name}");
                widest = outputs.iter().zip(expected).map(|(got, want)| distance(got, want)).fold(widest, f32::max);
            }
            Ok(widest)
        };
        let outcomes = [Compile::Always, Compile::Never].map(check);
        if !outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(|&gap| gap <= f32::from(name.ends_with('~')))) {
            faults.push(format!("{name}: {outcomes:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_damaged_file_is_an_error_or_runs() {
    let (mut state, mut faults) = (1u32, Vec::new());
    let mut random = |limit: usize| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) as usize % limit
    };
    // A damaged loop may rightly never end.
    for (name, case) in cases().into_iter().filter(|(name, _)| name != "while") {
        let whole = case["model"][0].bytes();
        assert!(load(&whole[..whole.len() / 2], Compile::Never).is_err(), "half of {name}");
        for _ in 0..6 {
            let (mut content, at) = (whole.to_vec(), random(whole.len()));
            content[at] = [0, 1, 3, 0x7f, 0xff][random(5)];
            if let Err(error) = load(&content, Compile::Always).and_then(|model| run(&model, &case)) {
                faults.extend((error.code() == Code::Internal).then(|| format!("{name} at {at}: {error}")));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_first_subgraph_keeps_its_order_and_a_signature_is_sorted() {
    let model = Model::load(path("../tflite/signatures.tflite")).unwrap();
    assert_eq!(Vec::from_iter(model.signatures().iter().map(Signature::key)), ["blend", "count"]);
    let keys = |key| Vec::from_iter(model.signature(key).unwrap().inputs().iter().map(|input| input.key()));
    assert_eq!((keys(None), keys(Some("blend"))), (vec!["y", "x"], vec!["x", "y"]));
    assert_eq!(model.signature(None).unwrap().input("x").unwrap().to_string(), "float32[?]");

    let outputs = model.run([("x", floats(&[1.0, 2.0])), ("y", floats(&[10.0, 30.0]))]).unwrap();
    assert_eq!(outputs.get("gap").unwrap(), &floats(&[-9.0, -28.0]));
    let count = || model.call("count", [("step", Tensor::scalar(2f32))]).unwrap().get("total").unwrap().clone();
    assert_eq!([count(), count()], [7f32, 9.0].map(Tensor::scalar));
}

#[test]
fn flex_operators_are_tensorflows_own_ops() {
    let model = Model::load(path("../tflite/flex.tflite")).unwrap();
    let outputs = model.run([("x", floats(&[1.0, 2.0, 3.0]))]).unwrap();
    assert_eq!(outputs.get("text").unwrap(), &Tensor::from_strings(&[3], ["6.0", "1.0", "2.0"]).unwrap());
}

#[test]
fn an_unknown_operator_is_listed_and_fails_only_a_run() {
    let model = Model::load(path("../tflite/custom.tflite")).unwrap();
    assert_fails(model.run([("t0", floats(&[1.0]))]), Code::NotFound, &["Meander"]);
    let description = Description::read(path("../tflite/custom.tflite"), &Options::new()).unwrap();
    assert_eq!((description.format(), Vec::from_iter(description.missing_ops())), ("TFLite", vec!["Meander"]));
}

#[test]
fn the_loops_of_recurrent_layers_have_their_lists_again() {
    let [(_, x), (key, expected)] = &numpy::read_npz(path("../tflite/recurrent.npz")).unwrap()[..] else { panic!() };
    for mode in [Compile::Always, Compile::Never] {
        let model = load(&fs::read(path("../tflite/recurrent.tflite")).unwrap(), mode).unwrap();
        assert_eq!(["GetItem", "SetItem"].map(|op| model.find(&format!("op=TensorList{op}")).unwrap().len()), [2, 2]);
        assert_eq!(distance(model.run([("x", x.clone())]).unwrap().get(key).unwrap(), expected), 0.0);
    }
}
