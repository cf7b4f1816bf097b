use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Mutex};

use expect_test::expect;
use serde_json::{Value, json};
use thalweg::{Compile, Model, Options, numpy};
use thalweg_graph::Operation;
use thalweg_runtime::{Compilation, Cost, Witness};

use crate::{FIXTURES, ROOT, complaint, printed};

fn json_of(arguments: &str) -> Value {
    serde_json::from_str(&printed(&format!("{arguments} --json"))).unwrap()
}

fn strings(list: &Value, key: &str) -> Vec<String> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item.get(key).unwrap_or(item).as_str().unwrap().into()).collect()
}

/// The nodes of each cluster that a run compiles.
#[derive(Default)]
struct Clusters(Mutex<BTreeSet<BTreeSet<String>>>);

impl Witness for Clusters {
    fn compiled(&self, compilation: Compilation<'_>) {
        let names = compilation.members.iter().filter_map(|(operation, _)| operation.map(Operation::name));
        self.0.lock().unwrap().insert(names.collect());
    }

    fn ran(&self, _: &str, _: &[&Operation], _: Cost) {}
}

#[test]
fn the_clusters_are_those_of_a_run() {
    for (file, case) in [
        ("collatz_tf1.pb", "collatz_tf1"),
        ("collatz_tf2.pb", "collatz_tf2"),
        ("detections.pb", "detections"),
        ("transformer", "transformer_3x7"),
    ] {
        let model =
            Model::load_with(format!("{ROOT}/{FIXTURES}/{file}"), &Options::new().compile(Compile::Auto)).unwrap();
        let witness = Arc::new(Clusters::default());
        model.session().internals().call_witness(witness.clone());
        let inputs = numpy::read_npz(format!("{ROOT}/{FIXTURES}/{case}.inputs.npz")).unwrap();
        model.run(inputs.iter().map(|(key, input)| (&**key, input.clone()))).unwrap();

        let report = json_of(&format!("explain {FIXTURES}/{file} --signature serving_default"));
        let explained: Vec<_> =
            report["cluster_list"].as_array().unwrap().iter().map(|it| strings(&it["nodes"], "")).collect();
        let mut compiled = witness.0.lock().unwrap().clone();
        compiled.retain(|cluster| !cluster.is_empty());
        assert_eq!(compiled.len(), explained.len(), "{file}");
        // An explanation also lists the nodes that repeat a member, which a run has merged away.
        for cluster in &compiled {
            assert!(explained.iter().any(|nodes| cluster.iter().all(|it| nodes.contains(it))), "{file}: {cluster:?}");
        }
    }
}

#[test]
fn each_node_is_in_one_cluster_or_outside() {
    for file in ["collatz_tf1.pb", "detections.pb", "text.pb"] {
        let report = json_of(&format!("explain {FIXTURES}/{file}"));
        let clusters = report["cluster_list"].as_array().unwrap().iter();
        let inside = clusters.flat_map(|it| [strings(&it["nodes"], ""), strings(&it["constants"], "")].concat());
        let mut all: Vec<_> = inside.chain(strings(&report["outside"], "name")).collect();
        let mut stored = strings(&json_of(&format!("inspect {FIXTURES}/{file} --find function=")), "name");
        all.sort();
        stored.sort();
        assert_eq!(all, stored, "{file}");
    }
}

#[test]
fn an_unknown_op_is_one_more_node_outside() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("graph.pbtxt");
    let typed = |key: &str, dtype: &str| format!("attr {{ key: '{key}' value {{ type: DT_{dtype} }} }}");
    let (float, int, fed) = (typed("T", "FLOAT"), typed("T", "INT64"), typed("dtype", "FLOAT"));
    let graph = format!(
        "node {{ name: 'x' op: 'Placeholder' {fed} }}
         node {{ name: 'a' op: 'Exp' input: 'x' {float} }}
         node {{ name: 'b' op: 'Neg' input: 'a' {float} }}
         node {{ name: 'odd' op: 'Mystery' input: 'b' }}
         node {{ name: 'c' op: 'Neg' input: 'odd:2' {int} }}
         node {{ name: 'call' op: 'f' input: 'odd' }}
         library {{ function {{
           signature {{ name: 'f' input_arg {{ name: 'x' type: DT_FLOAT }} output_arg {{ name: 'y' type: DT_FLOAT }} }}
           node_def {{ name: 'odder' op: 'Enigma' input: 'x' }}
           node_def {{ name: 'd' op: 'Tanh' input: 'odder:secret:1' {float} }}
           ret {{ key: 'y' value: 'd:y:0' }}
         }} }}"
    );
    fs::write(&file, graph).unwrap();
    expect![[r#"
        4 nodes in 2 clusters, 0 clusters of one node, and 4 nodes outside

        cluster 1: 2 nodes, up to b
          Exp, Neg

        cluster 2: 2 nodes, up to call/d
          Neg, Tanh

        outside: Thalweg lacks the op
          Enigma 1:
            call/odder
          Mystery 1:
            odd

        outside: an input
          Placeholder 1:
            x

        outside: its function is inlined
          f 1:
            call
    "#]]
    .assert_eq(&printed(&format!("explain {}", file.display())));
    let report = json_of(&format!("explain {} --output b", file.display()));
    assert_eq!((&report["clusters"], &report["clustered_nodes"]), (&json!(1), &json!(2)));
    assert_eq!(report["outside"], json!([{ "name": "x", "op": "Placeholder", "function": null, "reason": "input" }]));
}

#[test]
fn shows_kernels_and_ir_without_the_weights() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(format!("{ROOT}/examples/spirals/saved_model.pb"), folder.path().join("saved_model.pb")).unwrap();
    let question = format!("explain {} --shape points=5,2", folder.path().display());
    let text = printed(&question).replace("StatefulPartitionedCall/", "");
    expect![[r#"
        plan 1: 10 nodes in 5 kernels, with an arena of 1.25 KiB
          guards:
            n = size 0 of %in0 >= 2
          dot f32[n, 2] by f32[2, 32], bias, clamp [0.0, inf] -> f32[n, 32]
            from BiasAdd, MatMul, Relu, up to Relu
          dot f32[n, 32] by f32[32, 32], bias, clamp [0.0, inf] -> f32[n, 32]
            from BiasAdd, MatMul, Relu, up to Relu_1
          dot f32[n, 32] by f32[32, 2], bias -> f32[n, 2]
            from BiasAdd, MatMul, up to BiasAdd_2
            fused no further: its reader needs whole rows, and a product is finished in blocks
          loop over rows of 2 { reduce.max, sub, exp, reduce.sum, div, mul } -> f32[n, 2]
            from Softmax, up to Softmax
            fused no further: its reader is not a loop
          arg.max -> i64[n, 1]
            from ArgMax, up to ArgMax
    "#]]
    .assert_eq(&text[text.find("plan 1").unwrap()..]);
    assert_eq!(json_of(&question)["plans"][0]["kernels"].as_array().unwrap().len(), 5);
    let [traced, fused] = ["trace", "fuse"].map(|pass| printed(&format!("{question} --ir {pass}")));
    assert!(traced.contains("f32[n, 32] = dot %in0, %in1") && fused.contains("bias, clamp"), "{traced}{fused}");
}

#[test]
fn finds_nodes_in_the_graph_and_its_functions() {
    let count =
        |conditions: &str| json_of(&format!("inspect examples/spirals --find {conditions}")).as_array().unwrap().len();
    assert_eq!(
        ["op=MatMul", "op=MatMul,name~_[12]{1,2}$", "op=MatMul,name!~_", "op=MatMul,function="].map(count),
        [3, 2, 1, 0]
    );
    // A default counts, and an attribute that a node lacks is neither equal nor different.
    assert_eq!(
        ["attr.transpose_a=False", "op=MatMul,attr.T!=float32", "op=NoOp,attr.T!=float32"].map(count),
        [3, 0, 0]
    );
    assert_eq!(
        ["attr.shape=2,32", "attr.shape=[2,32],op=VarHandleOp", "op=Placeholder,attr.shape=[?,2]"].map(count),
        [1; 3]
    );
    let found = &json_of("inspect examples/spirals --find op=ArgMax")[0];
    assert_eq!((&found["name"], &found["attrs"]["output_type"]), (&json!("ArgMax"), &json!("int64")));
    assert!(found["function"].is_string() && found["inputs"].as_array().unwrap().len() == 2);
    assert!(complaint("inspect examples/spirals --find kind=MatMul").contains("\"kind=MatMul\" is not a condition"));
    assert!(complaint("inspect examples/spirals --find name~(").contains("unclosed group"));
}

#[test]
fn a_view_is_one_file_that_points_nowhere() {
    let folder = tempfile::tempdir().unwrap();
    let (graph, page) = (folder.path().join("graph.pbtxt"), folder.path().join("view.html"));
    fs::write(&graph, "node { name: '</script><img src=x href=y>' op: 'Mystery' }").unwrap();
    for model in [graph.to_str().unwrap(), "examples/spirals --profile"] {
        assert_eq!(printed(&format!("view {model} --out {}", page.display())), "");
        let html = fs::read_to_string(&page).unwrap();
        assert!(["src=", "href=", "<img", "@import"].iter().all(|markup| !html.contains(markup)));
        assert_eq!(html.matches("</script>").count(), 2);
    }
    let html = fs::read_to_string(&page).unwrap();
    let model: Value =
        serde_json::from_str(html.split_once("\nstart(").unwrap().1.split_once(");\n").unwrap().0).unwrap();
    let kernels = model["kernels"].as_array().unwrap();
    assert!(kernels.len() >= 5 && kernels.iter().all(|kernel| kernel["seconds"].as_f64().unwrap() > 0.0));
    let histograms = model["bodies"][0]["nodes"].as_array().unwrap().iter().filter_map(|node| node.get("histogram"));
    let counts = histograms.map(|it| it["bins"].as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>());
    assert_eq!(BTreeSet::from_iter(counts), [32, 64, 1024].into());
}
