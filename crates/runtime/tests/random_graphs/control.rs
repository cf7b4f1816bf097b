//! Branches and loops, in each way that they are written.

use crate::generate::{Generator, Image};
use crate::scope::{FLOAT, INT, Scope, port};

impl Generator {
    /// Some steps from an image to one of the same shape, which is bounded.
    fn body(&mut self, scope: &mut Scope, x: Image, count: &str, depth: usize) -> String {
        let mut images = vec![x];
        for _ in 0..self.random.usize(1..5) {
            images.push(self.step(scope, &images, count, depth + 1));
        }
        let last = images.iter().rfind(|y| (y.sizes, y.channels) == (images[0].sizes, images[0].channels)).unwrap();
        scope.float_op("Tanh", &[&last.output])
    }

    fn define(&mut self, scope: Scope, args: &[&str], results: &[(&str, &str)]) -> String {
        let name = format!("f{}", self.fresh());
        self.library += &scope.define(&name, args, results);
        format!("func {{ name: '{name}' }}")
    }

    pub fn branch(&mut self, scope: &mut Scope, x: &Image, count: &str, depth: usize) -> String {
        let two = scope.int(2);
        let is_few = scope.op("Less", &[count, &two], INT);
        if scope.is_function || self.random.bool() {
            let [then, otherwise] = [(); 2].map(|()| {
                let mut inner = Scope::function();
                let result = self.body(&mut inner, Image { output: "a0".into(), ..x.clone() }, "a1", depth);
                self.define(inner, &["FLOAT", "INT32"], &[(&result, "FLOAT")])
            });
            let types = "Tcond type: DT_BOOL; Tin list { type: [DT_FLOAT, DT_INT32] }; Tout list { type: DT_FLOAT }";
            return scope.op(
                "If",
                &[&is_few, &x.output, count],
                &format!("{types}; then_branch {then}; else_branch {otherwise}"),
            );
        }
        let (images, counts) =
            (scope.float_op("Switch", &[&x.output, &is_few]), scope.op("Switch", &[count, &is_few], INT));
        let outer = scope.pivot.clone();
        let [no, yes] = [0, 1].map(|side| {
            let count = scope.op("Identity", &[&port(&counts, side)], INT);
            scope.pivot = Some(count.clone());
            self.body(scope, Image { output: port(&images, side), ..x.clone() }, &count, depth)
        });
        scope.pivot = outer;
        scope.op("Merge", &[&no, &yes], &format!("{FLOAT}; N i: 2"))
    }

    /// A While that counts its first argument down to zero.
    fn count_down(&mut self, scope: &mut Scope, mut body: Scope, inputs: &[&str], results: &[(&str, &str)]) -> String {
        let (mut test, types) =
            (Scope::function(), [&["INT32"][..], &Vec::from_iter(results.iter().map(|it| it.1))].concat());
        let (zero, one) = (test.int(0), body.int(1));
        let (goes_on, fewer) = (test.op("Less", &[&zero, "a0"], INT), body.op("Sub", &["a0", &one], INT));
        let test = self.define(test, &types, &[(&goes_on, "BOOL")]);
        let body = self.define(body, &types, &[&[(&*fewer, "INT32")][..], results].concat());
        scope.op("While", inputs, &format!("T list {{ type: [DT_{}] }}; cond {test}; body {body}", types.join(", DT_")))
    }

    /// A While as Keras writes it, with a counter that has both a given limit and a fixed one.
    fn count_up(&mut self, scope: &mut Scope, x: &Image, count: &str, depth: usize) -> String {
        const TYPES: [&str; 3] = ["FLOAT", "INT32", "INT32"];
        let (mut test, mut body) = (Scope::function(), Scope::function());
        let (most, step) = (test.int(self.random.usize(1..5)), body.int(self.pick(&[1, 1, 2])));
        let [a, b] = ["a2", &most].map(|limit| test.op("Less", &["a1", limit], INT));
        let (goes_on, more) = (test.op("LogicalAnd", &[&a, &b], ""), body.op("AddV2", &["a1", &step], INT));
        let next = self.body(&mut body, Image { output: "a0".into(), ..x.clone() }, "a1", depth);
        let test = self.define(test, &TYPES, &[(&goes_on, "BOOL")]);
        let body = self.define(body, &TYPES, &[(&next, "FLOAT"), (&more, "INT32"), ("a2", "INT32")]);
        let (zero, types) = (scope.int(0), "T list { type: [DT_FLOAT, DT_INT32, DT_INT32] }");
        scope.op("While", &[&x.output, &zero, count], &format!("{types}; cond {test}; body {body}"))
    }

    pub fn repeat(&mut self, scope: &mut Scope, x: &Image, count: &str, depth: usize) -> String {
        if self.random.usize(..3) == 0 {
            return self.count_up(scope, x, count, depth);
        }
        if scope.is_function || self.random.bool() {
            let mut inner = Scope::function();
            let next = self.body(&mut inner, Image { output: "a1".into(), ..x.clone() }, "a0", depth);
            return port(&self.count_down(scope, inner, &[count, &x.output], &[(&next, "FLOAT")]), 1);
        }
        let (frame, outer) = (self.fresh(), scope.pivot.clone());
        let [counts, images] = [(count, INT), (&*x.output, FLOAT)].map(|(first, dtype)| {
            let entered = scope.op("Enter", &[first], &format!("{dtype}; frame_name s: 'frame{frame}'"));
            scope.op("Merge", &[&entered, &format!("{}_next", scope.name_ahead(0))], &format!("{dtype}; N i: 2"))
        });
        scope.pivot = Some(counts.clone());
        let zero = scope.int(0);
        let goes_on = scope.op("Less", &[&zero, &counts], INT);
        let goes_on = scope.op("LoopCond", &[&goes_on], "");
        let (count, image) =
            (scope.op("Switch", &[&counts, &goes_on], INT), scope.float_op("Switch", &[&images, &goes_on]));
        let count = scope.op("Identity", &[&port(&count, 1)], INT);
        scope.pivot = Some(count.clone());
        let (one, next) =
            (scope.int(1), self.body(scope, Image { output: port(&image, 1), ..x.clone() }, &count, depth));
        let fewer = scope.op("Sub", &[&count, &one], INT);
        for (merge, value, dtype) in [(counts, fewer, INT), (images, next, FLOAT)] {
            let back = scope.op("NextIteration", &[&value], dtype);
            scope.text = scope.text.replace(&format!("'{}_next'", merge.trim_end_matches(":0")), &format!("'{back}'"));
        }
        scope.pivot = outer;
        scope.float_op("Exit", &[&image])
    }

    /// A recurrent layer over the columns, last first, whose final state is added to the image.
    pub fn recur(&mut self, scope: &mut Scope, x: &Image) -> String {
        const ITEMS: &str = "element_dtype type: DT_FLOAT";
        let (axes, open) = (scope.vector(&[0, 1]), scope.ints(&[], &[-1]));
        let columns = scope.float_op("Mean", &[&x.output, &axes]);
        let shape = scope.vector(&[-1, 1, x.channels as i64]);
        let (items, shape) =
            (scope.float_op("Reshape", &[&columns, &shape]), format!("{ITEMS}; shape_type type: DT_INT32"));
        let list = scope.op("TensorListFromTensor", &[&items, &open], &shape);
        let (len, start) = (scope.op("TensorListLength", &[&list], ""), self.weights(scope, &[1, x.channels]));

        let mut cell = Scope::function();
        let (one, open, half) = (cell.int(1), cell.ints(&[], &[-1]), cell.float(0.5));
        let index = cell.op("Sub", &["a0", &one], INT);
        let item = cell.op("TensorListGetItem", &["a2", &index, &open], ITEMS);
        let (weights, bias) = (self.weights(&mut cell, &[x.channels; 2]), self.weights(&mut cell, &[x.channels]));
        let product = cell.float_op("MatMul", &[&item, &weights]);
        let biased = cell.float_op("BiasAdd", &[&product, &bias]);
        let kept = cell.float_op("Mul", &["a1", &half]);
        let sum = cell.float_op("AddV2", &[&kept, self.pick(&[&biased, &product])]);
        let sum = cell.float_op("Sub", &[&sum, self.pick(&[&item, &biased, &bias])]);
        let state = cell.float_op("Tanh", &[&sum]);
        let last = self.count_down(scope, cell, &[&len, &start, &list], &[(&state, "FLOAT"), ("a2", "VARIANT")]);
        scope.float_op("AddV2", &[&x.output, &port(&last, 1)])
    }

    /// A While as Keras and `tf.scan` write it, which counts through the columns and gives a result for each.
    pub fn scan(&mut self, scope: &mut Scope, x: &Image) -> String {
        const ITEMS: &str = "element_dtype type: DT_FLOAT";
        const TYPES: [&str; 5] = ["INT32", "INT32", "FLOAT", "VARIANT", "VARIANT"];
        let (axes, shape) = (scope.vector(&[0, 1]), scope.vector(&[-1, 1, x.channels as i64]));
        let columns = scope.float_op("Mean", &[&x.output, &axes]);
        let (items, item_shape) =
            (scope.float_op("Reshape", &[&columns, &shape]), scope.vector(&[1, x.channels as i64]));
        let listing = format!("{ITEMS}; shape_type type: DT_INT32");
        let list = scope.op("TensorListFromTensor", &[&items, &item_shape], &listing);
        let (len, zero, one) = (scope.op("TensorListLength", &[&list], ""), scope.int(0), scope.int(1));
        // One more item, which is not set and reads as zeros.
        let len = scope.op("AddV2", &[&len, self.pick(&[&zero, &zero, &one])], INT);
        let list = scope.op("TensorListResize", &[&list, &len], "");
        let results = scope.op("TensorListReserve", &[&item_shape, &len], &listing);
        let start = self.weights(scope, &[1, x.channels]);

        let (mut test, mut cell) = (Scope::function(), Scope::function());
        let (first, one, open) = (cell.int(0), cell.int(1), cell.ints(&[], &[-1]));
        let item = cell.op("TensorListGetItem", &["a3", self.pick(&["a0", "a0", &first]), &open], ITEMS);
        let weights = self.weights(&mut cell, &[x.channels; 2]);
        let product = cell.float_op("MatMul", &[&item, &weights]);
        let time = cell.op("Cast", &["a0"], "SrcT type: DT_INT32; DstT type: DT_FLOAT");
        let time = cell.float_op("Sin", &[&time]);
        let earlier = cell.op("TensorListGetItem", &["a4", &first, &open], ITEMS);
        let other = cell.float_op("Mul", &[self.pick(&["a2", "a2", &earlier]), self.pick(&[&item, &time])]);
        let sum = cell.float_op("AddV2", &[self.pick(&[&product, &item]), &other]);
        let state = cell.float_op("Tanh", &[&sum]);
        let written = [self.pick(&["a0", "a0", &first]), self.pick(&[&state, &state, &item, "a2"])];
        let written = cell.op("TensorListSetItem", &["a4", written[0], written[1]], ITEMS);
        let (next, goes_on) = (cell.op("AddV2", &["a0", &one], INT), test.op("Less", &["a0", "a1"], INT));
        let test = self.define(test, &TYPES, &[(&goes_on, "BOOL")]);
        let body =
            self.define(cell, &TYPES, &Vec::from_iter([&*next, "a1", &state, "a3", &written].into_iter().zip(TYPES)));
        let attrs = format!("T list {{ type: [DT_{}] }}; cond {test}; body {body}", TYPES.join(", DT_"));
        let last = scope.op("While", &[&zero, &len, &start, &list, &results], &attrs);

        let all = scope.op("TensorListStack", &[&port(&last, 4), &item_shape], ITEMS);
        let (mean, count) = (
            scope.float_op("Mean", &[&all, &zero]),
            scope.op("Cast", &[&last], "SrcT type: DT_INT32; DstT type: DT_FLOAT"),
        );
        let (sum, count) = (scope.float_op("AddV2", &[&mean, &port(&last, 2)]), scope.float_op("Sin", &[&count]));
        let summary = scope.float_op("AddV2", &[&sum, &count]);
        scope.float_op("AddV2", &[&x.output, &summary])
    }
}
