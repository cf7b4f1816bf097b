use serde_json::{Value, json};
use thalweg::{Model, numpy};

use crate::{FIXTURES, ROOT, complaint, printed};

#[test]
fn gives_tensorflows_gradients_as_values_and_as_a_model() {
    let read = |part| numpy::read_npz(format!("{ROOT}/{FIXTURES}/recurrent.{part}.npz")).unwrap();
    let (folder, question) =
        (tempfile::tempdir().unwrap(), format!("grad {FIXTURES}/recurrent --of custom --by start kernel"));
    let (arrays, saved) = (folder.path().join("gradients.npz"), folder.path().join("model"));
    printed(&format!("{question} --input {FIXTURES}/recurrent.inputs.npz --save {}", arrays.display()));
    assert!(printed(&format!("{question} --out {}", saved.display())).ends_with("has the signature \"gradient\"\n"));

    let (model, inputs) = (Model::load(saved).unwrap(), read("inputs"));
    assert_eq!(Vec::from_iter(model.signatures().iter().map(|found| found.key())), ["gradient", "serving_default"]);
    let answers = model.call("gradient", inputs.iter().map(|(key, input)| (&**key, input.clone()))).unwrap();
    let (found, expected) = (numpy::read_npz(arrays).unwrap(), read("gradients"));
    assert_eq!(found.len(), 2);
    for (key, got) in found {
        let want = &expected.iter().find(|(name, _)| *name == format!("custom/{key}")).unwrap().1;
        let [got_numbers, want_numbers] = [&got, want].map(|tensor| tensor.values::<f64>().unwrap());
        assert!(got_numbers.iter().zip(want_numbers).all(|(a, b)| (a - b).abs() < 1e-12), "{got:?} is not {want:?}");
        assert_eq!((answers.get(&key), got.shape()), (Ok(&got), want.shape()));
    }
}

#[test]
fn the_only_output_and_input_of_floats_need_no_names() {
    let answer: Value =
        serde_json::from_str(&printed("grad examples/spirals -i [[0,0.5]] --output arm --json")).unwrap();
    // The probabilities add up to 1 wherever the point is.
    assert!(answer["points"][0].as_array().unwrap().iter().all(|slope| slope.as_f64().unwrap().abs() < 1e-5));
    assert_eq!(answer["arm"], json!([0]));
}

#[test]
fn says_what_has_no_gradient() {
    assert!(complaint("grad examples/spirals --of arm -i [[0,0]]").contains("\"arm\" has no gradient by \"points\""));
    assert!(complaint("grad examples/spirals --by pointz").contains("no input \"pointz\""));
    assert!(complaint(&format!("grad {FIXTURES}/recurrent")).contains("--of state"));
}

#[test]
fn an_input_that_the_output_does_not_need_is_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let (graph, float) = (folder.path().join("graph.pbtxt"), "value { type: DT_FLOAT }");
    let nodes = ["x", "y"].map(|name| {
        format!(
            "node {{ name: '{name}' op: 'Placeholder' attr {{ key: 'dtype' {float} }} }}
             node {{ name: '{name}2' op: 'Square' input: '{name}' attr {{ key: 'T' {float} }} }}"
        )
    });
    std::fs::write(&graph, nodes.concat()).unwrap();
    assert_eq!(printed(&format!("grad {} --of y2 --input y=3 --json", graph.display())), "{\"y\":6.0}\n");
}
