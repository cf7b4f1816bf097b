use std::any::Any;
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use thalweg_formats::access::Access;
use thalweg_graph::Operation;
use thalweg_ir::{Builder, Machine, Val};
use thalweg_tensor::{Object, Result, Tensor, Text, error};

/// What a host op is given: its inputs, the session's state, and through `Deref` its attributes.
///
/// An input or output that the op's definition marks as a reference is a resource tensor that points at the variable.
pub struct Call<'a> {
    pub operation: &'a Operation,
    pub inputs: &'a mut Vec<Tensor>,
    pub machine: &'a Arc<Machine>,
    pub resources: &'a Resources,
    pub cache: &'a Cache,
}

/// What one node has worked out once, such as a compiled pattern.
#[derive(Default)]
pub struct Cache(OnceLock<Box<dyn Any + Send + Sync>>);

/// What a session's runs share.
#[derive(Default)]
pub struct Resources {
    /// By container and name.
    shared: Mutex<FxHashMap<(String, String), Tensor>>,
    files: Access,
}

impl Resources {
    pub fn new(files: Access) -> Resources {
        Resources { shared: Mutex::default(), files }
    }

    /// For another session, which sees the resources that there are now.
    pub fn with_files(&self, files: Access) -> Resources {
        Resources { shared: self.shared.lock().clone().into(), files }
    }

    /// Makes a handle the one that nodes with this `shared_name` give.
    pub fn share(&self, name: &str, handle: Tensor) {
        self.shared.lock().insert((String::new(), name.into()), handle);
    }

    pub(crate) fn declared_by<T: Object>(
        &self,
        node: &Operation,
        make: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Tensor> {
        let container = node.optional_attr::<&str>("container")?.unwrap_or_default();
        let shared_name = node.optional_attr::<&str>("shared_name")?.filter(|name| !name.is_empty());
        let key = (container.to_owned(), shared_name.map_or_else(|| node.name(), str::to_owned));
        self.named(key, make)
    }

    fn named<T: Object>(&self, key: (String, String), make: impl FnOnce(&str) -> Result<T>) -> Result<Tensor> {
        let mut resources = self.shared.lock();
        if !resources.contains_key(&key) {
            resources.insert(key.clone(), Tensor::resource(Arc::new(make(&key.1)?)));
        }
        Ok(resources[&key].clone())
    }
}

impl<'a> Call<'a> {
    pub fn inputs<const N: usize>(&self) -> Result<&[Tensor; N]> {
        self.inputs[..].try_into().map_err(|_| error!("expected {N} inputs, not {}", self.inputs.len()))
    }

    /// The inputs themselves. One that nothing else needs is unshared, and can be edited in place.
    pub fn take_inputs<const N: usize>(&mut self) -> Result<[Tensor; N]> {
        self.inputs::<N>()?;
        let mut inputs = self.inputs.drain(..);
        Ok(std::array::from_fn(|_| inputs.next().expect("they were counted")))
    }

    /// The inputs of the argument that has this name in the op's definition.
    pub fn input_list(&self, name: &str) -> Result<&[Tensor]> {
        Ok(&self.inputs[self.input_range(name)?])
    }

    /// What `make` gave the first time that this node ran. Another request's copy of the node has its own.
    pub fn cached<T: Any + Send + Sync>(&self, make: impl FnOnce() -> Result<T>) -> Result<&'a T> {
        if self.cache.0.get().is_none() {
            let _ = self.cache.0.set(Box::new(make()?));
        }
        self.cache
            .0
            .get()
            .and_then(|cached| cached.downcast_ref())
            .ok_or_else(|| error!(Internal, "a node caches one type"))
    }

    /// A handle to the session's resource with this node's `container` and `shared_name`, or else its own name.
    pub fn shared_resource<T: Object>(&self, make: impl FnOnce(&str) -> Result<T>) -> Result<Tensor> {
        self.resources.declared_by(self.operation, make)
    }

    /// A handle to state that this node keeps for as long as the session lasts.
    pub(crate) fn own_state<T: Object>(&self, purpose: &str, make: impl FnOnce() -> Result<T>) -> Result<Tensor> {
        // A container's name cannot have a space.
        self.resource((format!("a node's {purpose}"), self.name()), |_| make())
    }

    /// A handle to the session's resource with this container and name.
    pub(crate) fn resource<T: Object>(
        &self,
        key: (String, String),
        make: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Tensor> {
        self.resources.named(key, make)
    }

    /// The only way from an op to the file system.
    pub fn files(&self) -> &'a Access {
        &self.resources.files
    }

    /// The path that a string element spells.
    pub fn path(name: &Text) -> Result<&Path> {
        str::from_utf8(name).map(Path::new).map_err(|_| error!("the path \"{}\" is not UTF-8", name.escape_ascii()))
    }

    /// Evaluates a composition of primitives.
    pub fn compute<const N: usize>(
        &self,
        inputs: [&Tensor; N],
        formula: impl for<'t> FnOnce([Val<'t>; N]) -> Result<Val<'t>>,
    ) -> Result<Tensor> {
        let builder = Builder::evaluating(self.machine.clone());
        let result = formula(inputs.map(|input| builder.constant(input.clone())));
        builder.status().and(result)?.tensor()
    }
}

impl Deref for Call<'_> {
    type Target = Operation;

    fn deref(&self) -> &Operation {
        self.operation
    }
}
