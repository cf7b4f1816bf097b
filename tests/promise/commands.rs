//! A script that calls the program, and must never have to change a line. See docs/testing.md.

use std::process::Command;

use serde_json::{Value, json};

use crate::{ROOT, printed, thalweg};

/// Whether it has all that is promised. More keys may come, `[x]` stands for any list of such, and a type's name in
/// angle brackets for any value of that type.
fn keeps(value: &Value, promise: &Value) -> bool {
    match (promise, value) {
        (Value::Object(keys), _) => {
            keys.iter().all(|(key, promise)| value.get(key).is_some_and(|it| keeps(it, promise)))
        }
        (Value::Array(one), Value::Array(all)) if one.len() == 1 => {
            !all.is_empty() && all.iter().all(|it| keeps(it, &one[0]))
        }
        _ => match promise.as_str() {
            Some("<number>") => value.is_number(),
            Some("<string>") => value.is_string(),
            Some("<any>") => true,
            _ => value == promise,
        },
    }
}

#[track_caller]
fn check(arguments: &str, promise: Value) {
    let value = serde_json::from_str(&printed(&format!("{arguments} --json"))).unwrap();
    assert!(keeps(&value, &promise), "{value:#}");
}

#[test]
fn reads_the_json_of_each_command() {
    let (number, string, any) = ("<number>", "<string>", "<any>");
    let signature = json!({
        "guessed": false, "missing_ops": [],
        "inputs": {"points": {"tensor": "serving_default_points:0", "dtype": "float32", "shape": [null, 2], "optional": false}},
        "outputs": {"arm": {"tensor": string, "dtype": "int64", "shape": [null]}},
    });
    check(
        "inspect examples/spirals",
        json!({
            "format": "SavedModel", "tags": ["serve"], "tag_sets": [["serve"]], "nodes": number, "functions": number,
            "signatures": {"serving_default": signature}, "ops": {"MatMul": 3}, "missing_ops": [], "command": string,
        }),
    );
    check(
        "inspect examples/spirals --find op=MatMul,name~Mul,attr.T!=int32",
        json!([
            {"name": string, "op": "MatMul", "function": string, "inputs": [string], "attrs": {"T": "float32"}}
        ]),
    );
    check(
        "explain examples/spirals --shape points=1,2 --ir fuse",
        json!({
            "clusters": number, "clustered_nodes": number, "failure": null,
            "cluster_list": [{"size": number, "ops": {}, "function": any, "nodes": [string], "constants": any}],
            "outside": [{"name": string, "op": string, "function": any, "reason": string}],
            "plans": [{"kernels": [{"kernel": string, "nodes": any, "declined": any}], "guards": any, "arena_bytes": number, "ir": string}],
        }),
    );
    let kernel = json!({
        "kernel": string, "nodes": any, "calls": number, "seconds": number, "flops": number, "bytes": number, "share_of_peak": any,
    });
    check(
        "bench examples/spirals --shape points=4,2 --runs 2 --profile",
        json!({
            "inputs": {"points": [4, 2]}, "load_seconds": number, "first_result_seconds": number, "runs": 2,
            "latency_seconds": {"min": number, "p50": number, "p90": number, "p99": number, "max": number},
            "compilations": number, "peak_memory_bytes": any,
            "profile": {"peak_flops_per_second": number, "peak_bytes_per_second": number, "kernels": [kernel]},
        }),
    );
    check("ops BiasAddV1", json!([{"name": "BiasAddV1", "family": string, "compiled": true, "gradient": true}]));
    check(
        "grad examples/regression.pbtxt --of loss --by error --input error=[[3],[4]]",
        json!({"error": [[3.0], [4.0]]}),
    );
    let flags = "--signature serving_default --tags serve --checkpoint examples/spirals/variables/variables --threads 1 \
                 --precision f32 --allow-read examples --allow-write target --deadline 600 --memory-cap 1GiB";
    check(&format!("run examples/spirals -i points=[[0,0.5],[0,-0.5]] -o arm {flags}"), json!({"arm": [0, 1]}));
}

#[test]
fn reads_rows_and_exit_statuses() {
    let rows = "run examples/spirals --input examples/points.csv --output arm --batch-size 4";
    assert!(printed(rows).starts_with("{\"arm\":0}\n{\"arm\":1}\n"));
    assert_eq!(Vec::from_iter(printed(&format!("{rows} --csv")).lines().skip(1).take(2)), ["0", "1"]);
    thalweg("run examples/absent").assert().code(1);
    thalweg("run examples/spirals --no-such-flag").assert().code(2);
}

#[test]
fn has_files_written() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, file) in [
        ("run examples/stripes --input examples/stripes.png --pixels -1..1 --save FILE", "outputs.npz"),
        ("bench examples/spirals --seconds 0 --trace FILE", "trace.json"),
        ("view examples/spirals --profile --out FILE", "view.html"),
        ("grad examples/spirals --out FILE", "with_gradient"),
        ("convert examples/spirals FILE", "frozen.pb"),
        ("convert examples/spirals FILE --shape points=2,2 --replicas 1 --partitions 2 --shard points=0", "model.mlir"),
        (
            "convert examples/spirals FILE --shape 1,2 --quantize int8 --calibrate examples/points.csv --keep-float MatMul_2",
            "small.tflite",
        ),
        (
            "compile examples/regression.pbtxt --config examples/regression.config.pbtxt --out FILE --name net --target native --cc cc",
            "build",
        ),
    ] {
        let path = folder.path().join(file);
        thalweg(&arguments.replace("FILE", path.to_str().unwrap())).assert().success();
        assert!(path.exists(), "{arguments}");
    }
}

#[test]
fn builds_on_a_generated_header() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--shape x=1,3 --shape y=1,1 --output train --output loss --variables --name step";
    printed(&format!("compile examples/regression.pbtxt {flags} --out {}", folder.path().display()));
    let build = ["-std=c11", "-I.", &format!("{ROOT}/tests/promise/header.c"), "libstep.a", "-lm", "-o", "user"];
    assert!(Command::new("cc").current_dir(&folder).args(build).status().unwrap().success());
    assert!(Command::new(folder.path().join("user")).status().unwrap().success());
}
