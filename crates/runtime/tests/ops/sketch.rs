//! Graphs that take a line for each node, because the attributes that follow from its inputs are filled in.

use std::sync::Arc;

use parking_lot::RwLock;
use thalweg_formats::message::parse;
use thalweg_graph::{Graph, Port, Request, op_definition};
use thalweg_runtime::{Compile, Options, Session, SharedGraph};
use thalweg_tensor::{DType, Element, Result, Tensor, Text};

#[derive(Default)]
pub struct Sketch {
    graph: SharedGraph,
    feeds: RwLock<Vec<(Port, Tensor)>>,
    last: RwLock<Option<String>>,
}

impl Sketch {
    /// An attribute is written as `name type: value`, such as `axis i: 1`. Nodes run in the order that they were added.
    pub fn op(&self, op: &str, inputs: &[Port], attrs: &[&str]) -> Port {
        let graph: &mut Graph = &mut self.graph.write();
        let name = format!("n{}", graph.nodes().len());
        let args = &op_definition(op).unwrap().input_arg;
        let lists = args.iter().filter(|arg| !arg.number_attr.is_empty()).count();
        let list_len = (inputs.len() + lists).saturating_sub(args.len()) / lists.max(1);
        let (mut implied, mut next) = (Vec::new(), 0);
        for arg in args.iter().filter(|arg| arg.type_list_attr.is_empty()) {
            if !arg.type_attr.is_empty() {
                let dtypes = graph.operation(inputs[next].node).unwrap().output_dtypes().unwrap();
                implied.push(format!("{} type: {}", arg.type_attr, dtypes[inputs[next].index as usize].code()));
            }
            implied.extend((!arg.number_attr.is_empty()).then(|| format!("{} i: {list_len}", arg.number_attr)));
            next += if arg.number_attr.is_empty() { 1 } else { list_len };
        }
        let mut text = format!("name: '{name}' op: '{op}'");
        inputs.iter().for_each(|port| text += &format!(" input: '{}:{}'", graph.node(port.node).name, port.index));
        if op != "Placeholder" && op != "Const" {
            self.last.write().replace(name.clone()).inspect(|last| text += &format!(" input: '^{last}'"));
        }
        for (key, value) in
            implied.iter().map(String::as_str).chain(attrs.iter().copied()).filter_map(|attr| attr.split_once(' '))
        {
            text += &format!(" attr {{ key: '{key}' value {{ {value} }} }}");
        }
        graph.import(parse(&format!("node {{ {text} }}")).unwrap()).unwrap();
        graph.port(&name).unwrap()
    }

    pub fn ints(&self, shape: &[usize], values: &[i32]) -> Port {
        let dims: String = shape.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
        let value = format!("value tensor {{ dtype: DT_INT32 tensor_shape {{ {dims} }} int_val: {values:?} }}");
        self.op("Const", &[], &["dtype type: DT_INT32", &value])
    }

    pub fn input(&self, dtype: DType) -> Port {
        self.op("Placeholder", &[], &[&format!("dtype type: {}", dtype.code())])
    }

    /// An input that every run is fed.
    pub fn fed<T: Element>(&self, shape: &[usize], values: &[T]) -> Port {
        let port = self.input(T::DTYPE);
        self.feeds.write().push((port, Tensor::new(shape, values.into()).unwrap()));
        port
    }

    pub fn texts(&self, shape: &[usize], words: &'static str) -> Port {
        self.fed(shape, &words.split(' ').map(Text::from).collect::<Vec<_>>())
    }

    pub fn session(&self, compile: Compile) -> Session {
        Session::new(Arc::clone(&self.graph), &Options { compile: Some(compile), ..Options::default() }).unwrap()
    }

    /// The shape and the elements, or the cause of the error.
    pub fn show(&self, fetch: Port) -> String {
        let (feeds, tensors): (Vec<_>, Vec<_>) = self.feeds.read().iter().cloned().unzip();
        let request = Request { feeds, fetches: vec![fetch], targets: Vec::new() };
        let [evaluated, compiled] = [Compile::Never, Compile::Always].map(|compile| {
            let result: Result<_> = self.session(compile).run(&request, tensors.iter().cloned());
            result.map_or_else(
                |error| error.message().into(),
                |out| format!("{:?} {}", out[0].shape(), out[0].summary(32)),
            )
        });
        assert_eq!(evaluated, compiled);
        evaluated
    }
}

pub fn output(port: Port, index: u32) -> Port {
    Port { index, ..port }
}
