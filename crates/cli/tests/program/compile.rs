use std::fs;
use std::process::Command;

use thalweg::numpy;

use crate::{FIXTURES, ROOT, complaint, printed};

/// Compiles a fixture for its inputs' shapes, and compares what the library gives with TensorFlow's answers.
fn check(model: &str, answers: &str) {
    let read = |side: &str| {
        let mut arrays = numpy::read_npz(format!("{ROOT}/{FIXTURES}/{answers}.{side}.npz")).unwrap();
        arrays.sort_by(|a, b| a.0.cmp(&b.0));
        arrays
    };
    let (folder, inputs, expected) = (tempfile::tempdir().unwrap(), read("inputs"), read("expected"));
    let (mut driver, mut flags) = (Command::new(folder.path().join("driver")), String::new());
    for (key, input) in &inputs {
        flags += &format!(" --shape {key}={}", format!("{:?}", input.shape()).replace(' ', ""));
        fs::write(folder.path().join(key), input.bytes()).unwrap();
        driver.arg(key);
    }
    for (key, output) in &expected {
        flags += &format!(" --output {key}");
        driver.args([key, &output.bytes().len().to_string()]);
    }
    printed(&format!("compile {FIXTURES}/{model} --out {} --name model{flags}", folder.path().display()));
    let link = ["-I.", &format!("{ROOT}/crates/export/tests/driver.c"), "libmodel.a", "-lm", "-o", "driver"];
    assert!(Command::new("cc").current_dir(&folder).args(link).status().unwrap().success());
    assert!(driver.current_dir(&folder).status().unwrap().success());
    for (key, output) in &expected {
        let bytes = fs::read(folder.path().join(key)).unwrap();
        let floats = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        match output.values::<f32>() {
            Ok(wanted) => assert!(floats.zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-4), "{key}"),
            Err(_) => assert_eq!(bytes, output.bytes(), "{key}"),
        }
    }
}

#[test]
fn a_library_gives_tensorflows_answers() {
    check("transformer", "transformer_3x7");
    check("collatz_tf1.pb", "collatz_tf1");
    check("collatz_tf2.pb", "collatz_tf2");
}

#[test]
fn a_configuration_keeps_its_order_and_cuts_off_an_unknown_op() {
    let folder = tempfile::tempdir().unwrap();
    let graph = "node { name: 'a' op: 'Unheard' }
                 node { name: 'b' op: 'Placeholder' attr { key: 'dtype' value { type: DT_INT32 } } }
                 node { name: 'rest' op: 'Sub' input: ['a:1', 'b'] attr { key: 'T' value { type: DT_INT32 } } }";
    let config = "feed { id { node_name: 'b' } shape { dim { size: 2 } } }
                  feed { id { node_name: 'a' output_index: 1 } name: 'a' type: DT_INT32 }
                  fetch { id { node_name: 'rest' } }";
    let [model, file] = [("graph.pbtxt", graph), ("config.pbtxt", config)].map(|(name, text)| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    });
    printed(&format!("compile {model} --config {file} --out {} --name cut", folder.path().display()));
    let header = fs::read_to_string(folder.path().join("cut.h")).unwrap();
    for line in ["CUT_INPUT_B 0", "CUT_INPUT_A 1", "CUT_RANK_OF_INPUT_A 0", "CUT_SHAPE_OF_OUTPUT_REST {2}"] {
        assert!(header.contains(&format!("#define {line}\n")), "{header}");
    }
}

#[test]
fn a_refusal_says_what_would_help_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (out, positives) =
        (folder.path().join("out").display().to_string(), format!("{FIXTURES}/positives.pb --shape x=5"));
    for (arguments, expected) in [
        (format!("compile examples/spirals --out {out} --name m"), "--shape points=1,2"),
        (
            format!("convert examples/regression.pbtxt {out}.mlir -o loss --variables"),
            "--shape x=SIZES --shape y=SIZES",
        ),
        (format!("compile examples/spirals --out {out} --name m --shape 0=1,3"), "the shape [?, 2], not [1, 3]"),
        (format!("compile examples/spirals --out {out} --name m --shape point=1,2"), "inputs: points"),
        (format!("compile examples/spirals --out {out} --name 1m"), "a C identifier"),
        (format!("compile examples/spirals --out {out} --name m --target vax"), "no C compiler for vax"),
        (format!("compile {positives} --out {out} --name m"), "(Where)"),
        (format!("convert {positives} {out}.mlir"), "fed by: \"x\""),
        (format!("convert examples/spirals {out}.mlir --shape points=6,2 --shard points=0"), "--partitions"),
        (format!("convert examples/spirals {out}.mlir --shape points=6,2 --shard points=0 --partitions 4"), "size 6"),
    ] {
        let complaint = complaint(&arguments);
        assert!(complaint.contains(expected), "{complaint}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
