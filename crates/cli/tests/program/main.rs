//! The program as it is typed, from the root of the repository.

mod compile;
mod explain;
mod grad;
mod media;
mod ops;
#[path = "../../../../tests/promise/commands.rs"]
mod promise;
mod rows;
mod tflite;

use std::fs;
use std::process::Stdio;

use assert_cmd::Command;
use serde_json::{Value, json};
use thalweg::{Tensor, numpy};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const PROGRAM: &str = env!("CARGO_BIN_EXE_thalweg");
const FIXTURES: &str = "crates/thalweg/tests/fixtures";
/// What `scripts/fixtures_inputs.py` wrote.
const INPUTS: &str = "crates/cli/tests/inputs";

/// The arguments are split at spaces.
fn thalweg(arguments: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(ROOT).env_remove("THALWEG_LOG").env_remove("THALWEG_COMPILE").args(arguments.split(' '));
    command
}

#[track_caller]
fn printed(arguments: &str) -> String {
    String::from_utf8(thalweg(arguments).assert().success().stderr("").get_output().stdout.clone()).unwrap()
}

#[track_caller]
fn complaint(arguments: &str) -> String {
    String::from_utf8(thalweg(arguments).assert().code(1).stdout("").get_output().stderr.clone()).unwrap()
}

#[test]
fn prints_what_the_readme_shows() {
    let readme = fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    let arguments = readme.lines().find_map(|line| line.split_once(" -p thalweg-cli -- ")).unwrap().1;
    assert!(readme.contains(&printed(&arguments.replace('\'', ""))));
}

#[test]
fn describes_itself_to_shells_and_to_man() {
    assert!(printed("completions fish").contains("-l deadline"));
    let page = printed("manual");
    assert!(page.contains(".TH thalweg 1") && page.contains(r"\-\-batch\-size") && page.matches(".TH ").count() == 1);
}

#[test]
fn an_input_goes_by_key_position_tensor_or_no_name() {
    for name in ["points=", "0=", "serving_default_points=", "serving_default_points:0=", ""] {
        let output = printed(&format!(
            "run examples/spirals --input {name}[[0,0.5],[0,-0.5]] --output arm 0 --json --threads 1"
        ));
        assert_eq!(output, "{\"arm\":[0,1],\"0\":[0,1]}\n");
    }
    assert_eq!(printed("run examples/spirals --input [] --output arm --json"), "{\"arm\":[]}\n");
}

#[test]
fn reads_and_saves_numpy_files() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("out.npz");
    let model = format!("{FIXTURES}/signatures --signature look_up");
    printed(&format!(
        "run {model} --input {FIXTURES}/unicode.npy --output words --output ids --save {}",
        saved.display()
    ));
    let words = ("words".to_owned(), Tensor::from_strings(&[2], ["bank", "fleuve é"]).unwrap());
    assert_eq!(numpy::read_npz(&saved).unwrap(), [words, ("ids".into(), Tensor::new(&[2], [2i64, -1]).unwrap())]);

    let summary = printed(&format!("run {FIXTURES}/transformer --input {FIXTURES}/transformer_3x7.inputs.npz"));
    assert!(summary.starts_with("encoded  float32[3, 7, 16] [") && summary.ends_with(", ...]\n"), "{summary}");
}

#[test]
fn uses_a_signatures_default() {
    let output = printed(&format!("run {FIXTURES}/signatures --signature scale --input [1,\"NaN\"] --json"));
    assert_eq!(output, "{\"negated\":[-1.0,\"NaN\"],\"scaled\":[3.0,\"NaN\"]}\n");
}

#[test]
fn a_mistake_gets_its_cause_and_a_status() {
    let expected = r#"error: the signature "serving_default" has no input "input_1"
  inputs: points  float32[?, 2]
  try:    thalweg run examples/spirals --input 'points=[[0,0]]'
  status: INVALID_ARGUMENT
"#;
    assert_eq!(complaint("run examples/spirals --input input_1=1"), expected);
    for (arguments, cause) in [
        ("--json", "needs the input \"points\""),
        ("--input [1,2]", "must have the shape [?, 2], not [2]"),
        ("--input [[1,true]]", "true is not of type float32"),
        ("--input [[1,2]", "neither JSON"),
        ("--input absent.npy", "absent.npy"),
        (&format!("--input {FIXTURES}/fortran_big_endian.npy"), "must be float32, not int32"),
        ("--input [[1,2]] --output leg", "has no output \"leg\""),
        ("--signature predict", "signatures: serving_default"),
        ("--tags train", "NOT_FOUND"),
    ] {
        let message = complaint(&format!("run examples/spirals {arguments}"));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn inspect_ends_with_a_command_that_runs() {
    for model in ["examples/spirals", &format!("{FIXTURES}/signatures"), &format!("{FIXTURES}/positives.pb")] {
        let report = printed(&format!("inspect {model}"));
        let command = report.lines().last().unwrap().strip_prefix("  thalweg ").unwrap();
        assert_ne!(printed(&command.replace('\'', "")), "");
    }
}

#[test]
fn a_models_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let graph = folder.path().join("hostile.pbtxt");
    let text = r"node { name: 'x\033[2J\n$(boom)' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } }
                 node { name: 'y\302\233' op: 'StringStrip' input: 'x\033[2J\n$(boom)' }
                 node { name: 'z' op: 'Bell\007' }";
    fs::write(&graph, text).unwrap();
    let graph = graph.display();
    let as_json = printed(&format!("inspect {graph} --json"));
    let report: Value = serde_json::from_str(&as_json).unwrap();
    assert_eq!(
        (&report["nodes"], &report["functions"], &report["missing_ops"]),
        (&json!(3), &json!(0), &json!(["Bell\u{7}"]))
    );
    assert!(report["command"].as_str().unwrap().contains(r"--input $'x\x1b[2J\x0a$(boom)="));
    for output in [
        as_json,
        printed(&format!("inspect {graph}")),
        printed(&format!(r#"run {graph} --input "\u001b[31m""#)),
        printed(&format!(r#"run {graph} --input "\u009b31m" --json"#)),
        complaint(&format!("run {graph} --input w=1")),
        complaint(&format!("run {graph} --output z")),
    ] {
        assert!(!output.contains(|letter: char| letter.is_control() && letter != '\n'), "{output:?}");
    }
}

#[test]
fn bench_reports_on_random_inputs() {
    let arguments = format!("bench {FIXTURES}/transformer --shape tokens=2,5,16 mask=2,5 --runs 7 --json");
    let report: Value = serde_json::from_str(&printed(&arguments)).unwrap();
    assert_eq!((&report["runs"], &report["inputs"]), (&json!(7), &json!({ "tokens": [2, 5, 16], "mask": [2, 5] })));
    let latencies = ["min", "p50", "p90", "p99", "max"].map(|name| report["latency_seconds"][name].as_f64().unwrap());
    assert!(latencies.is_sorted());
    assert!(complaint(&format!("bench {FIXTURES}/examples.pb --shape 1")).contains("random: "));
    assert!(
        printed("bench examples/spirals --runs 1").starts_with("input         points  float32[1, 2]\nfirst result")
    );
}

#[test]
fn a_profile_and_a_trace_name_each_product_and_its_nodes() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.json");
    let arguments = format!("bench examples/spirals --runs 1 --json --profile --trace {}", trace.display());
    let report: Value = serde_json::from_str(&printed(&arguments)).unwrap();
    let kernels = report["profile"]["kernels"].as_array().unwrap();
    let products: Vec<_> = kernels.iter().filter(|kernel| kernel["flops"] != 0).collect();
    assert!(!products.is_empty() && products.iter().all(|product| product["nodes"].to_string().contains("MatMul")));
    let trace: Value = serde_json::from_slice(&std::fs::read(trace).unwrap()).unwrap();
    let calls: u64 = kernels.iter().map(|kernel| kernel["calls"].as_u64().unwrap()).sum();
    assert_eq!(trace["traceEvents"].as_array().unwrap().len() as u64, calls);
}

#[test]
fn the_environment_chooses_logs_and_compilation() {
    let log = |mode| {
        let mut command = thalweg("run examples/spirals --input [[0,1]]");
        String::from_utf8(command.env("THALWEG_LOG", "info").env("THALWEG_COMPILE", mode).output().unwrap().stderr)
            .unwrap()
    };
    assert!(log("always").contains("compiled a plan"));
    assert!(!log("never").contains("compiled a plan"));
    assert!(log("sometimes").contains("must be never, auto or always"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = std::process::Command::new(PROGRAM);
    command.current_dir(ROOT).args(["inspect", "examples/spirals"]).stdout(writer).stderr(Stdio::piped());
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn flags_widen_and_narrow_what_a_model_may_do() {
    let (own, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (graph, note) = (own.path().join("graph.pbtxt"), other.path().join("note"));
    let text = "node { name: 'path' op: 'Placeholder' attr { key: 'dtype' value { type: DT_STRING } } }
                node { name: 'read' op: 'ReadFile' input: 'path' }
                node { name: 'write' op: 'WriteFile' input: ['path', 'read'] }
                node { name: 'reread' op: 'ReadFile' input: ['path', '^write'] }";
    fs::write(&graph, text).unwrap();
    fs::write(&note, "mine".repeat(1000)).unwrap();
    let (run, other) = (format!("run {} --input {note:?}", graph.display()), other.path().display());
    assert!(complaint(&format!("{run} --output read")).contains("may not read"));
    assert!(printed(&format!("{run} --output read --allow-read {other}")).contains("mine"));
    assert!(complaint(&format!("{run} --allow-read {other}")).contains("may not write"));
    assert!(printed(&format!("{run} --allow-write {other} --memory-cap 1MB --deadline 600")).contains("mine"));
    assert!(complaint(&format!("{run} --allow-write {other} --memory-cap 1KB")).contains("memory cap is 1000"));
    assert!(complaint(&format!("{run} --deadline 0")).contains("DEADLINE_EXCEEDED"));
}
