//! TFLite files: subgraphs of operators over numbered tensors, in a FlatBuffer.
//!
//! Every offset and index of a [`Model`] that was read has been checked. What its operators mean is not known here.

mod constant;
mod flatbuffer;
pub mod flexbuffer;
mod read;
mod schema;
mod write;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
pub use read::read;
pub use schema::{Activation, BUILTINS};
use thalweg_tensor::{DType, Result, Tensor};
pub use write::write;

use crate::PartialShape;
use crate::proto::{AttrEntry, TensorProto};

const IDENTIFIER: &[u8] = b"TFL3";

/// A [`SavedModel`](crate::saved_model::SavedModel) that stands for a TFLite file has the inputs and outputs of the
/// first subgraph, in order, as the signature with this key. Its `method_name` is the key that users know it by.
pub const FIRST_SUBGRAPH: &str = "__saved_model_first_subgraph";

#[derive(Clone, Debug, Default)]
pub struct Model {
    /// At least one.
    pub subgraphs: Vec<Subgraph>,
    pub signatures: Vec<Signature>,
}

#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    pub tensors: Vec<Declaration>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// In the order that they run.
    pub operators: Vec<Operator>,
}

/// What a file says of a tensor. Of one that is computed, the shape and even the dtype may be out of date.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    /// Integers of fewer than 8 bits are widened to bytes.
    pub dtype: DType,
    pub shape: PartialShape,
    /// Dense, and in the file's own memory if it is stored that way.
    pub constant: Option<TensorProto>,
    pub quantization: Option<Quantization>,
    /// The shape of a tensor that keeps its value from call to call, as the state of an LSTM does.
    pub state: Option<Vec<usize>>,
}

/// A stored integer `q` stands for `(q - zero_point) * scale`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quantization {
    /// One, or one for each position along `axis`.
    pub scales: Vec<f32>,
    /// As many.
    pub zero_points: Vec<i64>,
    pub axis: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Operator {
    /// One of [`BUILTINS`], unless `custom_options` is set.
    pub name: String,
    /// `None` for one that is optional and left out.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    /// Tensors that only give the quantization of values inside the operator.
    pub intermediates: Vec<usize>,
    /// Every field of its options, by its name in the schema.
    pub options: Vec<AttrEntry>,
    pub custom_options: Option<Bytes>,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub key: String,
    pub subgraph: usize,
    pub inputs: Vec<(String, usize)>,
    pub outputs: Vec<(String, usize)>,
}

impl Declaration {
    pub fn new(name: &str, dtype: DType, shape: &[usize]) -> Declaration {
        let shape = PartialShape::known(shape);
        Declaration { name: name.into(), dtype, shape, constant: None, quantization: None, state: None }
    }

    /// Of plain elements, which are not copied.
    pub fn of_constant(name: &str, value: &Tensor) -> Declaration {
        let constant = constant::proto(value.dtype(), value.shape(), shared_bytes(value.clone()));
        Declaration { constant: Some(constant), ..Declaration::new(name, value.dtype(), value.shape()) }
    }

    pub fn value(&self) -> Option<Tensor> {
        crate::tensor_of(self.constant.as_ref()?).ok()
    }
}

impl Subgraph {
    /// Gives the tensor's number.
    pub fn declare(&mut self, tensor: Declaration) -> usize {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    /// How often each tensor is an operator's input or an output.
    pub fn use_counts(&self) -> Vec<usize> {
        let (mut uses, read) =
            (vec![0; self.tensors.len()], self.operators.iter().flat_map(|it| it.inputs.iter().flatten()));
        read.chain(&self.outputs).for_each(|&tensor| uses[tensor] += 1);
        uses
    }
}

impl Operator {
    pub fn new(name: &str, inputs: &[usize], outputs: &[usize], options: Vec<AttrEntry>) -> Operator {
        let inputs = inputs.iter().copied().map(Some).collect();
        Operator { name: name.into(), inputs, outputs: outputs.into(), options, ..Operator::default() }
    }
}

/// A tensor's elements, without a copy.
fn shared_bytes(tensor: Tensor) -> Bytes {
    struct Elements(Tensor);
    impl AsRef<[u8]> for Elements {
        fn as_ref(&self) -> &[u8] {
            self.0.bytes()
        }
    }
    Bytes::from_owner(Elements(tensor))
}

/// Whether the file is one by its content. Many are named `.bin` or `.lite`.
pub(crate) fn is_one(path: &Path) -> bool {
    let mut head = [0; 8];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
        && &head[4..] == IDENTIFIER
}

/// A large file is mapped, so that its weights take no memory of their own.
pub(crate) fn open(path: &Path) -> Result<Model> {
    let file = File::open(path)?;
    let mapped = Tensor::mapped(DType::U8, &[file.metadata()?.len() as usize], &file, 0);
    read(mapped.map_or_else(|| std::fs::read(path).map(Bytes::from), |mapped| Ok(shared_bytes(mapped)))?)
}
