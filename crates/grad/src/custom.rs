//! Gradients that are code of the model's own, or of the caller's.
//!
//! As in TensorFlow, an `IdentityN` of a computation's results and then its arguments marks the place. Here it also
//! has, as its last inputs, the other tensors that the code reads, and its attributes say which code that is.

use thalweg_formats::proto::attr_value::Value as Attr;
use thalweg_formats::proto::{AttrEntry, FunctionDef, NodeDef, SavedObjectGraph, StructuredValue};
use thalweg_graph::{Function, FunctionRef, Library, Operation, attr};

use crate::prelude::*;

const CODE: &str = "_gradient_code";
const SEEDS: &str = "_gradient_seeds";
const CAPTURES: &str = "_gradient_captures";
const ANSWERS: &str = "_gradient_answers";

/// It takes the gradients by the node's first `seeds` outputs, and then the node's last `captures` inputs.
pub struct CustomGradient {
    /// A function of the library, or else the token of a `PyFunc` that whoever runs the gradient stands in for.
    pub code: Attr,
    pub seeds: usize,
    pub captures: usize,
    /// For each of its results, the input that this is the gradient by.
    pub answers: Vec<usize>,
}

impl CustomGradient {
    pub fn attrs(self) -> Vec<AttrEntry> {
        let answers: Vec<_> = self.answers.into_iter().map(|position| position as i64).collect();
        let counts = [attr::entry(SEEDS, self.seeds as i64), attr::entry(CAPTURES, self.captures as i64)];
        counts.into_iter().chain([attr::entry(CODE, self.code), attr::entry(ANSWERS, answers)]).collect()
    }

    pub(crate) fn of(node: &Operation) -> Result<Option<CustomGradient>> {
        let Some(code) = node.optional_attr::<&Attr>(CODE)?.cloned() else { return Ok(None) };
        let (seeds, captures) = (node.attr(SEEDS)?, node.attr(CAPTURES)?);
        Ok(Some(CustomGradient { code, seeds, captures, answers: node.attr(ANSWERS)? }))
    }

    pub(crate) fn derive<'g>(self, site: &Site<'g>) -> Result<Gradients<'g>> {
        let count = site.inputs.len().min(site.outputs.len());
        let fits = self.seeds.max(self.captures) <= count && self.answers.iter().all(|&position| position < count);
        require!(fits, "its custom gradient does not fit its {count} inputs");
        // TensorFlow's functions take a variable's handle in place of a gradient by it.
        let seed = |at: usize| match site.outputs[at].dtype() {
            DType::Resource => site.inputs[at],
            _ => site.gradient(site.outputs[at]),
        };
        let inputs: Vec<_> = (0..self.seeds).map(seed).chain(site.inputs[count - self.captures..].to_vec()).collect();
        let results = match self.code {
            Attr::Func(function) => {
                let results = crate::reader::instantiate(site.draft, &function)?.results;
                ops!(PartitionedCall(inputs), Tout = dtypes(&results), f = Attr::Func(function))
            }
            token => {
                let results: Vec<_> = self.answers.iter().map(|&at| site.inputs[at].dtype()).collect();
                ops!(PyFunc(inputs), Tout = results, token = token)
            }
        };
        require!(results.len() == self.answers.len(), "its custom gradient has {} results", results.len());
        let mut gradients = vec![None; count];
        self.answers.into_iter().zip(results).for_each(|(at, result)| gradients[at] = result.into());
        Ok(gradients)
    }
}

/// Joins each `tf.custom_gradient` of a SavedModel to the function that was saved for it, wherever all that this
/// function reads is at hand. The others stay as they are, and have no gradient.
pub fn bind_saved_gradients(library: &mut Library, objects: &SavedObjectGraph) -> Result<()> {
    let bound = |function: &Function| {
        let binder = Binder { library, objects, function };
        let nodes: Vec<_> = function.nodes().map(|node| binder.bound(node)).collect();
        nodes.iter().any(Option::is_some).then(|| {
            let nodes = nodes.into_iter().zip(function.nodes()).map(|(new, old)| new.unwrap_or_else(|| old.clone()));
            FunctionDef { node_def: nodes.collect(), ..function.definition() }
        })
    };
    let changed: Vec<_> = library.functions().filter_map(bound).collect();
    changed.into_iter().try_for_each(|function| library.replace(function))
}

struct Binder<'a> {
    library: &'a Library,
    objects: &'a SavedObjectGraph,
    function: &'a Function,
}

impl Binder<'_> {
    fn bound(&self, node: &NodeDef) -> Option<NodeDef> {
        let node = Operation::detached((node.op == "IdentityN").then(|| node.clone())?, self.library).ok()?;
        let name = self.library.registered_gradient(node.attr("_gradient_op_type").ok()?)?;
        let (saved, mut dtypes) = (self.objects.function(name)?, node.input_dtypes().ok()?.to_vec());
        let captures = saved.bound_inputs.iter().map(|&object| self.tensor_of(object)).collect::<Option<Vec<_>>>()?;
        let results = leaves(&saved.output_signature).filter(|results| results.len() == dtypes.len())?;
        let gradient = CustomGradient {
            code: Attr::Func(FunctionRef { name: name.into(), ..FunctionRef::default() }.into()),
            seeds: dtypes.len(),
            captures: captures.len(),
            answers: (0..results.len()).filter(|&at| results[at]).collect(),
        };

        let mut node = node.node().clone();
        let end = node.input.iter().take_while(|input| !input.starts_with('^')).count();
        dtypes.extend(captures.iter().map(|capture| capture.1));
        node.input.splice(end..end, captures.into_iter().map(|capture| capture.0));
        node.attr.retain(|attr| !matches!(&*attr.key, "_gradient_op_type" | "_output_shapes"));
        attr::set(&mut node.attr, "T", dtypes);
        node.attr.extend(gradient.attrs());
        Some(node)
    }

    /// The name within the function, and the dtype, of the tensor that an object stands for.
    fn tensor_of(&self, object: i32) -> Option<(String, DType)> {
        let signature = &self.function.signature;
        let argument = |at: usize| {
            let arg = signature.input_arg.get(at)?;
            Some((arg.name.clone(), thalweg_formats::dtype_of(arg.r#type).ok()?))
        };
        let Some(captured) = self.objects.object(object)?.captured_tensor.as_option() else {
            let bound = &self.objects.function(&signature.name)?.bound_inputs;
            let from_end = bound.iter().rev().position(|&other| other == object)?;
            return argument(signature.input_arg.len().checked_sub(from_end + 1)?);
        };
        let (name, index) = captured.name.rsplit_once(':').filter(|_| captured.concrete_function == signature.name)?;
        if let Some(at) = signature.input_arg.iter().position(|arg| arg.name == name) {
            return argument(at);
        }
        let node = self.function.nodes().find(|node| node.name == name)?;
        let (node, index) = (Operation::detached(node.clone(), self.library).ok()?, index.parse().ok()?);
        Some((crate::writer::output_name(&node, index).ok()?, node.output_type(index).ok()?.0))
    }
}

/// Whether each result is a tensor, if the others are all `None`.
fn leaves(structure: &StructuredValue) -> Option<Vec<bool>> {
    match structure.list_value.as_option().or(structure.tuple_value.as_option()) {
        Some(sequence) => Some(sequence.values.iter().map(leaves).collect::<Option<Vec<_>>>()?.concat()),
        None if structure.none_value.is_set() => Some(vec![false]),
        None => structure.tensor_spec_value.is_set().then(|| vec![true]),
    }
}
