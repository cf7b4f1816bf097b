use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use thalweg_graph::Port;
use thalweg_tensor::{Handle, Tensor as Data, error};

use super::frames;
use crate::{DType, Error, Operand, Result, Tensor, Variable, guarded, ops};

/// What ops take and give: a tensor, or while a [`Function`](crate::Function) is being traced, a tensor to come.
///
/// An op that fails gives a value that holds the error, and so does every op of that value. A formula therefore needs no
/// `?`, and the first error appears where its result is used.
///
/// ```
/// use thalweg::{Tensor, Value, ops};
///
/// let x = Value::from(Tensor::new(&[2], [3.0f32, 4.0])?);
/// let length = ops::sqrt(ops::sum(&x * &x, 0));
/// assert_eq!(length.tensor()?, Tensor::scalar(5.0f32));
/// assert!((ops::mat_mul(&x, &x) + 1.0).tensor().is_err());
/// # Ok::<(), thalweg::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "it may hold an error"]
pub struct Value(pub(crate) Form);

#[derive(Clone)]
pub(crate) enum Form {
    Dense(Datum),
    /// A gradient that is zero outside some rows: their values, their indices, and the shape of the whole.
    Rows(Arc<[Datum; 3]>),
    Failed(Error),
}

/// One input or output of an op.
#[derive(Clone)]
pub(crate) struct Datum {
    pub(crate) id: Id,
    pub(crate) dtype: DType,
    pub(crate) place: Place,
}

/// What tapes and traces know a datum by: the op that gave it, and which output it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Id {
    pub(crate) op: u64,
    pub(crate) index: u32,
}

#[derive(Clone)]
pub(crate) enum Place {
    Here(Data),
    Traced { frame: u64, port: Port },
}

/// A number that this process has not had before.
pub(crate) fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Datum {
    /// A resource goes by its address, so that a variable is the same whichever handle leads to it.
    pub(crate) fn of(tensor: Data) -> Datum {
        const HIGH_BIT: u64 = 1 << 63;
        let object =
            tensor.item::<Handle>().ok().filter(|_| tensor.dtype() == DType::Resource).and_then(Option::as_ref);
        let op = object.map_or_else(serial, |object| HIGH_BIT | Arc::as_ptr(object).addr() as u64);
        Datum { id: Id { op, index: 0 }, dtype: tensor.dtype(), place: Place::Here(tensor) }
    }

    pub(crate) fn tensor(&self) -> Result<&Data> {
        match &self.place {
            Place::Here(tensor) => Ok(tensor),
            Place::Traced { .. } => Err(error!(FailedPrecondition, "a value of a traced function has no elements")
                .note("try", "return it from the function, and use cond or while_loop to decide by it")),
        }
    }
}

impl Value {
    /// The elements, unless the value is being traced or holds an error.
    pub fn tensor(&self) -> Result<Tensor> {
        self.datum()?.tensor().cloned().map(Tensor)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> Result<DType> {
        match &self.0 {
            Form::Dense(datum) => Ok(datum.dtype),
            Form::Rows(parts) => Ok(parts[0].dtype),
            Form::Failed(error) => Err(error.clone()),
        }
    }

    /// The size of each axis.
    ///
    /// A function that asks this of a traced value is traced again for inputs of other shapes, which [`ops::shape`]
    /// avoids. It fails if the shape is known only once the function runs.
    pub fn shape(&self) -> Result<Vec<usize>> {
        guarded(|| frames::shape_of(&self.datum()?))
    }

    pub(crate) fn datum(&self) -> Result<Datum> {
        match &self.0 {
            Form::Dense(datum) => Ok(datum.clone()),
            Form::Rows(parts) => {
                let [values, indices, shape] = (**parts).clone().map(Value::of);
                ops::unsorted_segment_sum(values, indices, ops::gather_v2(shape, 0, 0)).datum()
            }
            Form::Failed(error) => Err(error.clone()),
        }
    }

    pub(crate) fn of(datum: Datum) -> Value {
        Value(Form::Dense(datum))
    }

    pub(crate) fn or_failed(outcome: Result<Value>) -> Value {
        outcome.unwrap_or_else(|error| Value(Form::Failed(error)))
    }

    pub(crate) fn all_of(data: impl IntoIterator<Item = Datum>) -> Vec<Value> {
        data.into_iter().map(Value::of).collect()
    }

    pub(crate) fn data(values: &[Value]) -> Result<Vec<Datum>> {
        values.iter().map(Value::datum).collect()
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Value {
        Value::of(Datum::of(tensor.0))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Dense(Datum { place: Place::Here(tensor), .. }) => tensor.fmt(f),
            Form::Dense(datum) => write!(f, "traced {}", datum.dtype),
            Form::Rows(parts) => write!(f, "rows of {}", parts[0].dtype),
            Form::Failed(error) => error.fmt(f),
        }
    }
}

macro_rules! operators {
    ($($type:ty),*) => {$(
        operators!($type: Add add add_v2, Sub sub sub, Mul mul mul, Div div div);

        impl std::ops::Neg for $type {
            type Output = Value;

            fn neg(self) -> Value {
                ops::neg(self)
            }
        }
    )*};
    ($type:ty: $($trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Into<Operand>> std::ops::$trait<T> for $type {
            type Output = Value;

            fn $method(self, other: T) -> Value {
                ops::$op(self, other)
            }
        }

        impl std::ops::$trait<$type> for f64 {
            type Output = Value;

            fn $method(self, other: $type) -> Value {
                ops::$op(self, other)
            }
        }
    )*};
}

operators!(Value, &Value, &Variable);
