//! The subgraphs that a caller can run: the first, and each that a signature names.

use std::collections::{BTreeMap, HashMap, HashSet, btree_map};

use thalweg_formats::proto::meta_graph_def::SignatureEntry;
use thalweg_formats::proto::signature_def::Entry;
use thalweg_formats::proto::{SignatureDef, TensorInfo};
use thalweg_formats::tflite::{FIRST_SUBGRAPH, Model, Signature};
use thalweg_graph::attr::{entry, shape_proto};
use thalweg_tensor::{Result, error};

use crate::body::{Body, Port};
use crate::scope::{Demands, Scope};

/// A subgraph's inputs and its outputs, each by the number of its tensor.
type Ends = [HashMap<usize, Port>; 2];

/// Adds those subgraphs to the graph.
pub(crate) fn all(model: &Model, body: &mut Body, demands: &mut Demands) -> Result<Vec<SignatureEntry>> {
    let (first, mut ends) = (first_subgraph(model), BTreeMap::new());
    let mut signature = |signature: &Signature, key: &str| {
        let number = signature.subgraph;
        if let btree_map::Entry::Vacant(place) = ends.entry(number) {
            place.insert(add(Scope::new(model, number, body, demands))?);
        }
        let side = |listed: &[(String, usize)], ports: &HashMap<usize, Port>| -> Result<Vec<Entry>> {
            let entry = |(key, tensor): &(String, usize)| {
                let port = ports
                    .get(tensor)
                    .ok_or_else(|| error!("the signature's {key:?} is no input or output of its subgraph"))?;
                let (dtype, tensor_shape) =
                    (port.dtype.code().into(), shape_proto(&model.subgraphs[number].tensors[*tensor].shape).into());
                let value =
                    TensorInfo { name: port.name.to_string(), dtype, tensor_shape, ..TensorInfo::default() }.into();
                Ok(Entry { key: key.clone(), value, ..Entry::default() })
            };
            listed.iter().map(entry).collect()
        };
        let (inputs, outputs) =
            (side(&signature.inputs, &ends[&number][0])?, side(&signature.outputs, &ends[&number][1])?);
        let value =
            SignatureDef { inputs, outputs, method_name: signature.key.clone(), ..SignatureDef::default() }.into();
        Ok(SignatureEntry { key: key.into(), value, ..SignatureEntry::default() })
    };
    let stored = model.signatures.iter().map(|stored| (stored, &*stored.key));
    [(&first, FIRST_SUBGRAPH)].into_iter().chain(stored).map(|(own, key)| signature(own, key)).collect()
}

fn add(mut scope: Scope<'_>) -> Result<Ends> {
    let (subgraph, mut ends, mut inputs) = (scope.subgraph(), Ends::default(), Vec::new());
    for &tensor in &subgraph.inputs {
        if !ends[0].contains_key(&tensor) {
            let (declaration, name) = (&subgraph.tensors[tensor], scope.body.name(&scope.name_of(tensor)));
            let attrs = vec![entry("dtype", declaration.dtype), entry("shape", declaration.shape.clone())];
            ends[0].insert(tensor, scope.body.add_named(name, "Placeholder", &[], attrs)?.swap_remove(0));
        }
        inputs.push(ends[0][&tensor].clone());
    }
    scope.run(&inputs)?;
    for &tensor in &subgraph.outputs {
        let (value, name) = (scope.port(tensor)?, scope.body.name(&scope.name_of(tensor)));
        ends[1].insert(tensor, scope.body.add_named(name, "Identity", &[value], Vec::new())?.swap_remove(0));
        scope.body.wait_for_effects();
    }
    Ok(ends)
}

/// Its inputs and outputs in order. Each has the key that a signature gives it, or else its name, or else its position.
fn first_subgraph(model: &Model) -> Signature {
    let (subgraph, stored) = (&model.subgraphs[0], model.signatures.iter().find(|signature| signature.subgraph == 0));
    let side = |tensors: &[usize], keyed: Option<&Vec<(String, usize)>>| {
        let (mut taken, mut keys) = (HashSet::new(), HashMap::<usize, Vec<&String>>::new());
        keyed.into_iter().flatten().rev().for_each(|(key, tensor)| keys.entry(*tensor).or_default().push(key));
        let key = |(position, &tensor): (usize, &usize)| {
            let wish = keys.get_mut(&tensor).and_then(Vec::pop).unwrap_or(&subgraph.tensors[tensor].name);
            (if !wish.is_empty() && taken.insert(wish) { wish.clone() } else { position.to_string() }, tensor)
        };
        tensors.iter().enumerate().map(key).collect()
    };
    let is_free = model.signatures.iter().all(|signature| signature.key != "serving_default");
    Signature {
        key: stored.map_or(if is_free { "serving_default" } else { "main" }, |stored| &stored.key).into(),
        subgraph: 0,
        inputs: side(&subgraph.inputs, stored.map(|stored| &stored.inputs)),
        outputs: side(&subgraph.outputs, stored.map(|stored| &stored.outputs)),
    }
}
