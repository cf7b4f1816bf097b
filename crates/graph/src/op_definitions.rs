//! TensorFlow's op definitions, as `scripts/op_definitions.py` records them. Each is decoded on first use.
//! A program may add definitions of its own, which last as long as it does.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock};

use buffa::Message;
use bytes::Bytes;
use rustc_hash::FxHashMap;
use thalweg_formats::message::decode;
use thalweg_formats::proto::{EncodedOpList, FunctionDef, OpDef, OpName};
use thalweg_tensor::{Result, require};

use crate::{Function, Operation};

const INTACT: &str = "the embedded op definitions are valid";

static DEFINITIONS: LazyLock<FxHashMap<String, (Bytes, OnceLock<OpDef>)>> = LazyLock::new(|| {
    let list: EncodedOpList = decode(Bytes::from_static(include_bytes!("op_definitions.pb"))).expect(INTACT);
    list.op.into_iter().map(|op| (decode::<OpName>(op.clone()).expect(INTACT).name, (op, OnceLock::new()))).collect()
});

/// Gives the function that one node of a composed op stands for.
pub type Expander = Box<dyn Fn(&Operation) -> Result<FunctionDef> + Send + Sync>;

struct Added {
    definition: OpDef,
    expander: Option<Expander>,
}

static ADDED: RwLock<BTreeMap<&str, &Added>> = RwLock::new(BTreeMap::new());

/// The arguments, attributes and defaults of an op, whether or not Thalweg can run it.
pub fn op_definition(name: &str) -> Option<&'static OpDef> {
    let Some((encoded, decoded)) = DEFINITIONS.get(name) else { return Some(&added(name)?.definition) };
    Some(decoded.get_or_init(|| decode(encoded.clone()).expect(INTACT)))
}

/// Every definition, encoded, with its op's name, and in the order of those.
pub fn encoded_op_definitions() -> BTreeMap<&'static str, Bytes> {
    let added = ADDED.read().unwrap_or_else(PoisonError::into_inner);
    let added = added.iter().map(|(&name, op)| (name, op.definition.encode_to_bytes()));
    DEFINITIONS.iter().map(|(name, (encoded, _))| (name.as_str(), encoded.clone())).chain(added).collect()
}

/// Adds an op. Its nodes are inlined like calls if it has an `expander`, and otherwise need a kernel.
pub fn define_op(definition: OpDef, expander: Option<Expander>) -> Result<()> {
    let (mut added, name) = (ADDED.write().unwrap_or_else(PoisonError::into_inner), &*definition.name);
    let is_new = !DEFINITIONS.contains_key(name) && !added.contains_key(name);
    require!(is_new, AlreadyExists, "there is already an op named {name}");
    let op: &'static Added = Box::leak(Box::new(Added { definition, expander }));
    added.insert(&op.definition.name, op);
    Ok(())
}

fn added(name: &str) -> Option<&'static Added> {
    ADDED.read().unwrap_or_else(PoisonError::into_inner).get(name).copied()
}

/// Whether the op is inlined like a call, and so needs no kernel.
pub fn is_composed(op: &str) -> bool {
    added(op).is_some_and(|op| op.expander.is_some())
}

pub fn expansion(operation: &Operation) -> Result<Option<Function>> {
    let expander = added(operation.op()).and_then(|op| op.expander.as_ref());
    expander.map(|expand| Function::new(expand(operation)?)).transpose()
}
