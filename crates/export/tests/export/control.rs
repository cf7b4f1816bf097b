//! Loops, branches, lists and variables, as TensorFlow 1 spells them.

use std::fs;
use std::process::Command;

use thalweg_export::program::Step;
use thalweg_export::{Cut, Program, Variables, stablehlo};
use thalweg_graph::{Draft, Graph, PartialShape, Port};
use thalweg_tensor::{Code, DType, Tensor};

use crate::sketch::{Library, NATIVE, Sketch, are_close, noise};

type Arm<'a> = &'a dyn Fn(&mut Sketch, Port) -> Port;

/// How many loops and choices there are.
fn structure(program: &Program) -> [usize; 2] {
    let count =
        |is_wanted: fn(&Step) -> bool| program.body.all_steps().into_iter().filter(|step| is_wanted(step)).count();
    [count(|step| matches!(step, Step::While(_))), count(|step| matches!(step, Step::Case(_)))]
}

impl Sketch {
    fn enter(&mut self, value: Port, is_constant: bool) -> Port {
        self.with("Enter", &[value], |draft| draft.attr("frame_name", "loop").attr("is_constant", is_constant))
    }

    /// A loop that counts from 0 to `limit`. The body gets the counter and then the values.
    fn repeat(
        &mut self,
        limit: Port,
        initial: &[Port],
        body: impl FnOnce(&mut Sketch, &[Port]) -> Vec<Port>,
    ) -> Vec<Port> {
        let [zero, one] = [0, 1].map(|number| self.constant(Tensor::scalar(number)));
        let merge = |&value: &Port| {
            let first = self.enter(value, false);
            self.with("Merge", &[], |draft| draft.inputs([first, first]))
        };
        let merges: Vec<_> = [&[zero], initial].concat().iter().map(merge).collect();
        let [limit, one] = [limit, one].map(|value| self.enter(value, true));
        let goes_on = self.op("Less", &[merges[0], limit]);
        let switches: Vec<_> = merges.iter().map(|&merge| self.op("Switch", &[merge, goes_on])).collect();
        let inside: Vec<_> = switches.iter().map(|switch| switch.node.output(1)).collect();
        let next = [vec![self.op("AddV2", &[inside[0], one])], body(self, &inside)].concat();
        for (merge, value) in merges.iter().zip(next) {
            let carried = self.op("NextIteration", &[value]);
            self.graph.node_mut(merge.node).input[1] = self.graph.name_of(carried);
        }
        switches[1..].iter().map(|&switch| self.op("Exit", &[switch])).collect()
    }

    fn choose(&mut self, predicate: Port, x: Port, arms: [Arm<'_>; 2]) -> Port {
        let switch = self.op("Switch", &[x, predicate]).node;
        let outcomes = [0, 1].map(|port| arms[port](self, switch.output(port as u32)));
        self.with("Merge", &[], |draft| draft.inputs(outcomes))
    }
}

#[test]
fn a_loop_fills_an_array_and_swaps_its_values() {
    let mut sketch = Sketch::default();
    let (limit, a, b) = (sketch.input(Tensor::scalar(4)), sketch.input(noise(&[3])), sketch.constant(noise(&[3])));
    let (size, all) = (sketch.constant(Tensor::scalar(5)), sketch.constant(Tensor::vector(vec![0, 1, 2, 3, 4])));
    let array = sketch.with("TensorArrayV3", &[size], |it| {
        it.attr("dtype", DType::F32).attr("element_shape", PartialShape::known(&[3]))
    });
    let last = sketch.repeat(limit, &[a, b, array.node.output(1)], |sketch, values| {
        let (array, sum) = (sketch.enter(array, true), sketch.op("AddV2", &[values[1], values[2]]));
        vec![values[2], sum, sketch.op("TensorArrayWriteV3", &[array, values[0], values[1], values[3]])]
    });
    let items = sketch.with("TensorArrayGatherV3", &[array, all, last[2]], |draft| draft.attr("dtype", DType::F32));
    let others = [0, 5, 6].map(|limit| vec![Tensor::scalar(limit), noise(&[3])]);
    assert_eq!(structure(&sketch.check(&[last[0], items], NATIVE, &others)), [1, 0]);
}

#[test]
fn a_loop_whose_shapes_grow_is_unrolled_if_its_end_is_known() {
    for is_known in [true, false] {
        let mut sketch = Sketch::default();
        let (x, axis) = (sketch.input(noise(&[2])), sketch.constant(Tensor::scalar(0)));
        let limit = if is_known { sketch.constant(Tensor::scalar(3)) } else { sketch.input(Tensor::scalar(3)) };
        let last = sketch.repeat(limit, &[x], |sketch, values| {
            vec![sketch.with("ConcatV2", &[], |draft| draft.inputs([values[1], values[1]]).input(axis))]
        });
        if is_known {
            assert_eq!(structure(&sketch.check(&last, NATIVE, &[])), [0, 0]);
        } else {
            let refusal = sketch.lower(&sketch.cut(&last)).err().unwrap();
            assert!(refusal.message().contains("f32[2] or f32[4]") && refusal.nodes().count() == 1, "{refusal}");
        }
    }
}

#[test]
fn a_branch_fails_only_if_it_is_taken() {
    let mut sketch = Sketch::default();
    let (outer, inner) = (sketch.input(Tensor::scalar(true)), sketch.input(Tensor::scalar(true)));
    let (x, at, odd) = (sketch.input(noise(&[4])), sketch.input(Tensor::scalar(2)), sketch.constant(noise(&[3])));
    let pick = |sketch: &mut Sketch, x| {
        let item = sketch.op("Gather", &[x, at]);
        sketch.op("Mul", &[x, item])
    };
    let nested = |sketch: &mut Sketch, x| sketch.choose(inner, x, [&|sketch, x| sketch.op("AddV2", &[x, odd]), &pick]);
    let y = sketch.choose(outer, x, [&|sketch, x| sketch.op("Neg", &[x]), &nested]);
    let inputs = |(outer, inner, at): (bool, bool, i32)| {
        vec![Tensor::scalar(outer), Tensor::scalar(inner), noise(&[4]), Tensor::scalar(at)]
    };
    let others = [(false, false, 9), (false, true, 9), (true, false, 0), (true, true, 4), (true, true, -1)].map(inputs);
    let [loops, choices] = structure(&sketch.check(&[y], NATIVE, &others));
    assert!(loops == 0 && choices >= 2);
}

#[test]
fn variables_are_lifted_out_of_a_loop() {
    let mut sketch = Sketch::default();
    let (steps, gradient) = (sketch.input(Tensor::scalar(3)), sketch.input(Tensor::vector(vec![1f32, -2.0])));
    let declare = |draft: Draft| {
        draft.attr("dtype", DType::F32).attr("shape", PartialShape::known(&[2])).attr("shared_name", "w")
    };
    let (weights, rate) = (sketch.with("VarHandleOp", &[], declare), sketch.constant(Tensor::scalar(0.5f32)));
    let last = sketch.repeat(steps, &[gradient], |sketch, values| {
        let weights = sketch.enter(weights, true);
        let step = sketch.op("ResourceApplyGradientDescent", &[weights, rate, values[1]]);
        vec![sketch.with("Identity", &[values[1]], |draft| draft.after(step.node))]
    });
    let refusal = sketch.lower(&sketch.cut(&last)).err().unwrap();
    assert!(refusal.code() == Code::FailedPrecondition && refusal.to_string().contains("--variables"), "{refusal}");

    let program = sketch
        .lower(&Cut { variables: Variables { lifts_all: true, listed: Vec::new() }, ..sketch.cut(&last) })
        .unwrap();
    let inputs = [sketch.feeds[0].1.clone(), sketch.feeds[1].1.clone(), Tensor::vector(vec![10f32, 20.0])];
    let outputs = Library::new(&program, NATIVE[0]).run(&program, &inputs).unwrap();
    assert_eq!([&*program.inputs[2].key, &*program.outputs[1].key], ["w", "w"]);
    assert!(are_close(&outputs[1], &Tensor::vector(vec![8.5f32, 23.0])), "{outputs:?}");
}

#[test]
fn a_name_stays_text() {
    let (mut sketch, name) = (Sketch::default(), "*/ #error \"$@SLOTS@\" ??/\n\\ é /*");
    let x = sketch.input(noise(&[2]));
    let y = sketch.op("Neg", &[x]);
    // A graph that is read from a file may have any names.
    let mut definition = sketch.graph.definition();
    definition.node[1].name = name.into();
    sketch.graph = Graph::new(definition).unwrap();
    let (program, mut text) = (sketch.check(&[y], NATIVE, &[]), Vec::new());
    stablehlo::write(&program, &mut text).unwrap();
    assert!(String::from_utf8(text).unwrap().contains(r#"loc("*/ #error \22$@SLOTS@\22 ??/\0A\5C \C3\A9 /*")"#));

    let folder = Library::new(&program, NATIVE[0]).0;
    let source =
        "#include <stdio.h>\n#include \"model.h\"\nint main(void) { fputs(MODEL_KEY_OF_OUTPUT_ERROR_SLOTS, stdout); }";
    fs::write(folder.path().join("key.c"), source).unwrap();
    assert!(
        Command::new("cc").current_dir(&folder).args(["-trigraphs", "key.c", "-o", "key"]).status().unwrap().success()
    );
    assert_eq!(Command::new(folder.path().join("key")).output().unwrap().stdout, name.as_bytes());
}
