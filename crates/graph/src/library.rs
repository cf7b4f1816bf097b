//! A graph's functions.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use thalweg_formats::proto::{
    FunctionDef, FunctionDefLibrary, GradientDef, NameEntry, NodeDef, OpDef, RegisteredGradient,
};
use thalweg_tensor::{Result, error, require};

use crate::graph::Nodes;

/// A function of a graph's library.
pub struct Function {
    pub signature: OpDef,
    pub(crate) nodes: Nodes,
    pub results: Vec<NameEntry>,
    pub control_results: Vec<NameEntry>,
    /// Its attributes and unknown fields, which matter only when it is written out again.
    rest: FunctionDef,
}

impl Function {
    pub fn new(mut definition: FunctionDef) -> Result<Function> {
        let signature = definition.signature.take().unwrap_or_default();
        let mut nodes = Nodes::default();
        let named = nodes.extend(mem::take(&mut definition.node_def));
        named.map_err(|error| error.about(format_args!("in {:?}", signature.name)))?;
        let (results, control_results) = (mem::take(&mut definition.ret), mem::take(&mut definition.control_ret));
        Ok(Function { signature, nodes, results, control_results, rest: definition })
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &NodeDef> {
        self.nodes.list.iter().map(|node| &**node)
    }

    pub fn definition(&self) -> FunctionDef {
        FunctionDef {
            signature: self.signature.clone().into(),
            node_def: self.nodes().cloned().collect(),
            ret: self.results.clone(),
            control_ret: self.control_results.clone(),
            ..self.rest.clone()
        }
    }

    /// Whether they compute the same, in whatever order their nodes and maps were written.
    fn is_like(&self, other: &Function) -> bool {
        fn map(entries: &[NameEntry]) -> BTreeMap<&str, &str> {
            entries.iter().map(|entry| (&*entry.key, &*entry.value)).collect()
        }
        let attrs = |node: &NodeDef| -> BTreeMap<_, _> {
            let meaningful = node.attr.iter().filter(|entry| !entry.key.starts_with('_'));
            meaningful.map(|entry| (entry.key.clone(), entry.value.clone())).collect()
        };
        let has_twin = |node: &NodeDef| {
            let twin = other.nodes.find(&node.name).map(|id| &other.nodes.list[id.0 as usize]);
            twin.is_some_and(|twin| (&twin.op, &twin.input, attrs(twin)) == (&node.op, &node.input, attrs(node)))
        };
        self.signature == other.signature
            && map(&self.results) == map(&other.results)
            && map(&self.control_results) == map(&other.control_results)
            && self.nodes().len() == other.nodes().len()
            && self.nodes().all(has_twin)
    }
}

#[derive(Clone, Default)]
pub struct Library {
    functions: FxHashMap<String, Arc<Function>>,
    gradients: BTreeMap<String, String>,
    /// By the `_gradient_op_type` that they serve.
    registered_gradients: BTreeMap<String, RegisteredGradient>,
}

impl Library {
    pub fn get(&self, name: &str) -> Option<&Arc<Function>> {
        self.functions.get(name)
    }

    pub fn find(&self, name: &str) -> Result<&Arc<Function>> {
        self.get(name).ok_or_else(|| error!(NotFound, "the graph's library has no function {name:?}"))
    }

    /// The name of the function that the library gives as this one's gradient.
    pub fn gradient_of(&self, name: &str) -> Option<&str> {
        self.gradients.get(name).map(String::as_str)
    }

    /// The name of the function that was saved for a `tf.custom_gradient`.
    pub fn registered_gradient(&self, op_type: &str) -> Option<&str> {
        self.registered_gradients.get(op_type).map(|entry| &*entry.gradient_func)
    }

    pub fn functions(&self) -> impl ExactSizeIterator<Item = &Function> {
        self.functions.values().map(|function| &**function)
    }

    /// Adding a function again changes nothing, but another cannot take its name.
    pub fn add(&mut self, definition: FunctionDef) -> Result<()> {
        let function = Function::new(definition)?;
        let name = &function.signature.name;
        match self.functions.get(name) {
            Some(old) => require!(old.is_like(&function), "there is already another function named {name:?}"),
            None => _ = self.functions.insert(name.clone(), Arc::new(function)),
        }
        Ok(())
    }

    /// For a function that gives the same results as the one of its name.
    pub fn replace(&mut self, definition: FunctionDef) -> Result<()> {
        let function = Function::new(definition)?;
        self.functions.insert(function.signature.name.clone(), Arc::new(function));
        Ok(())
    }

    /// Adds the functions of another library, where one name means one function in both.
    pub fn include(&mut self, other: &Library) {
        self.functions.extend(other.functions.iter().map(|(name, function)| (name.clone(), function.clone())));
        self.gradients.extend(other.gradients.clone());
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.find(name)?;
        self.functions.remove(name);
        self.gradients.remove(name);
        Ok(())
    }

    pub fn set_gradient(&mut self, function: &str, gradient: &str) -> Result<()> {
        let kept = self.gradients.entry(function.into()).or_insert_with(|| gradient.into());
        require!(kept == gradient, "the gradient of {function:?} is {kept:?}, and cannot become {gradient:?}");
        Ok(())
    }

    pub(crate) fn extend(&mut self, stored: FunctionDefLibrary) -> Result<()> {
        let registered = stored.registered_gradients.into_iter();
        self.registered_gradients.extend(registered.map(|entry| (entry.registered_op_type.clone(), entry)));
        stored.function.into_iter().try_for_each(|function| self.add(function))?;
        stored.gradient.iter().try_for_each(|entry| self.set_gradient(&entry.function_name, &entry.gradient_func))
    }

    /// In the order of the functions' names.
    pub fn definition(&self) -> FunctionDefLibrary {
        let mut function: Vec<_> = self.functions().map(Function::definition).collect();
        function.sort_by(|a, b| a.signature.name.cmp(&b.signature.name));
        let gradient = self.gradients.clone().into_iter().map(|(function_name, gradient_func)| GradientDef {
            function_name,
            gradient_func,
            ..GradientDef::default()
        });
        let registered_gradients = self.registered_gradients.values().cloned().collect();
        FunctionDefLibrary {
            function,
            gradient: gradient.collect(),
            registered_gradients,
            ..FunctionDefLibrary::default()
        }
    }
}
