use std::ops::Deref;

use thalweg_graph::Operation;
use thalweg_ir::{Builder, Val};
use thalweg_tensor::{Result, error};

use crate::Lowering;

pub type Outputs<'t> = Vec<Val<'t>>;

/// What a lowered op is given: its inputs, and through `Deref` its attributes.
pub struct Node<'t> {
    operation: &'t Operation,
    builder: &'t Builder,
    inputs: Vec<Val<'t>>,
}

impl<'t> Node<'t> {
    /// Builds an op. A primitive's error comes before the op's own, which may be a mere consequence of it.
    pub fn lower(
        lowering: Lowering,
        operation: &'t Operation,
        builder: &'t Builder,
        inputs: Vec<Val<'t>>,
    ) -> Result<Outputs<'t>> {
        let outputs = lowering(&Node { operation, builder, inputs });
        builder.status().and(outputs)
    }

    pub(crate) fn operation(&self) -> &'t Operation {
        self.operation
    }

    pub fn builder(&self) -> &'t Builder {
        self.builder
    }

    pub fn inputs<const N: usize>(&self) -> Result<[Val<'t>; N]> {
        self.inputs[..].try_into().map_err(|_| error!("expected {N} inputs, not {}", self.inputs.len()))
    }

    pub fn all_inputs(&self) -> &[Val<'t>] {
        &self.inputs
    }

    /// The inputs of the argument that has this name in the op's definition.
    pub fn input_list(&self, name: &str) -> Result<&[Val<'t>]> {
        Ok(&self.inputs[self.input_range(name)?])
    }
}

impl Deref for Node<'_> {
    type Target = Operation;

    fn deref(&self) -> &Operation {
        self.operation
    }
}
