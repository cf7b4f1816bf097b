use std::fmt;
use std::sync::Arc;

use thalweg_tensor::Tensor as Data;

use super::Datum;
use crate::{DType, Operand, Result, Tensor, Value, ops};

/// A tensor that can be assigned to, of one dtype and shape. A clone is the same variable.
///
/// ```
/// use thalweg::{Tensor, Variable};
///
/// let count = Variable::new("count", Tensor::scalar(1));
/// let before = count.read();
/// count.assign(&count * 10)?;
/// assert_eq!([before.tensor()?, count.tensor()?], [1, 10].map(Tensor::scalar));
/// # Ok::<(), thalweg::Error>(())
/// ```
#[derive(Clone)]
pub struct Variable(Arc<Declaration>);

struct Declaration {
    name: String,
    dtype: DType,
    is_trainable: bool,
    handle: Datum,
}

impl Variable {
    /// A variable that belongs to no model. The name is for messages, and for a model that is traced with it.
    pub fn new(name: &str, initial: Tensor) -> Variable {
        let dtype = initial.dtype();
        let handle = thalweg_ops::Variable::holding(name, initial.0.kept());
        Variable::of_handle(name, dtype, dtype.is_float() || dtype.is_complex(), handle)
    }

    pub(crate) fn of_handle(name: &str, dtype: DType, is_trainable: bool, handle: Data) -> Variable {
        Variable(Arc::new(Declaration { name: name.into(), dtype, is_trainable, handle: Datum::of(handle) }))
    }

    /// For a model's variable, the name of its node.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// Whether it is a weight, and not a counter or a moving average. Gradients by the others can be had all the same.
    pub fn is_trainable(&self) -> bool {
        self.0.is_trainable
    }

    /// The elements that it has now. Within a traced function, [`Variable::read`] gives those of each call.
    pub fn tensor(&self) -> Result<Tensor> {
        self.0.handle.tensor()?.object::<thalweg_ops::Variable>()?.read().map(Tensor)
    }

    /// Its elements as a value, which no later assignment changes.
    pub fn read(&self) -> Value {
        ops::read_variable_op(self, self.dtype())
    }

    /// Replaces the elements by others of the same dtype and shape.
    pub fn assign(&self, value: impl Into<Operand>) -> Result<()> {
        ops::AssignVariableOp::new().validate_shape(true).call(self, self.conformed(value.into()))
    }

    /// Adds to the elements in one step, so that the additions of several threads all count.
    pub fn assign_add(&self, change: impl Into<Operand>) -> Result<()> {
        ops::assign_add_variable_op(self, self.conformed(change.into()))
    }

    pub(crate) fn handle(&self) -> &Datum {
        &self.0.handle
    }

    fn conformed(&self, operand: Operand) -> Value {
        Value::or_failed(operand.datum(Some(self.dtype())).map(Value::of))
    }
}

impl fmt::Debug for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_tuple("Variable");
        self.tensor().iter().fold(fields.field(&self.name()), |fields, tensor| fields.field(tensor)).finish()
    }
}
