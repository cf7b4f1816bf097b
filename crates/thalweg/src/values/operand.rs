use thalweg_formats::proto::NodeDef;
use thalweg_graph::{Operation, attr, op_definition};
use thalweg_tensor::{Tensor as Data, Text, error, require};

use super::{Datum, frames};
use crate::{DType, Result, Tensor, Value, Variable};

/// Whatever can be an op's input: a [`Value`], a [`Tensor`], a [`Variable`], a string, a number or an array of numbers.
///
/// A variable is read, unless the op takes its handle. Numbers take the dtype that the op needs, if they fit it, and
/// where nothing decides they are `int32` or `float32`.
#[derive(Clone, Debug)]
pub struct Operand(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Value(Value),
    Variable(Variable),
    Numbers { numbers: Data, by_default: DType },
}

impl Operand {
    /// Numbers that take the dtype that an op needs. For Thalweg's own front ends, and no part of the stable API.
    #[doc(hidden)]
    pub fn numbers(numbers: Tensor, by_default: DType) -> Operand {
        Operand(Kind::Numbers { numbers: numbers.0, by_default })
    }

    /// The value that it stands for where no op says what it needs.
    pub fn value(self) -> Value {
        Value::or_failed(self.datum(None).map(Value::of))
    }

    /// Its dtype, and whether it can have no other.
    pub(crate) fn dtype(&self) -> Result<(DType, bool)> {
        Ok(match &self.0 {
            Kind::Value(value) => (value.dtype()?, true),
            Kind::Variable(variable) => (variable.dtype(), true),
            Kind::Numbers { by_default, .. } => (*by_default, false),
        })
    }

    /// Only numbers are converted, so the result may not have the dtype that is wanted.
    pub(crate) fn datum(self, wanted: Option<DType>) -> Result<Datum> {
        match self.0 {
            Kind::Value(value) => value.datum(),
            Kind::Variable(variable) if wanted == Some(DType::Resource) => Ok(variable.handle().clone()),
            Kind::Variable(variable) => variable.read().datum(),
            Kind::Numbers { numbers, by_default } => converted(numbers, wanted.unwrap_or(by_default)).map(Datum::of),
        }
    }

    /// What a gradient by it is taken by.
    pub(crate) fn source(self) -> Result<Datum> {
        let is_variable = matches!(self.0, Kind::Variable(_));
        self.datum(is_variable.then_some(DType::Resource))
    }
}

/// Floats are rounded, and integers must fit.
fn converted(numbers: Data, dtype: DType) -> Result<Data> {
    let own = numbers.dtype();
    if own == dtype {
        return Ok(numbers);
    }
    let is_inexact = dtype.is_complex() || dtype.is_float() && !own.is_complex();
    let is_allowed = own != DType::Bool && is_inexact || own.is_integer() && dtype.is_integer();
    require!(is_allowed || numbers.is_empty(), "{} cannot be {dtype}", numbers.summary(4));
    if numbers.is_empty() {
        return Data::zeros(dtype, numbers.shape());
    }
    if dtype.is_integer() {
        let ints = numbers.ints()?;
        let result = Data::from_ints(dtype, numbers.shape(), &ints)?;
        let keeps_sign = own.is_unsigned() == dtype.is_unsigned() || ints.iter().all(|&int| int >= 0);
        require!(keeps_sign && result.ints()? == ints, "{} does not fit {dtype}", numbers.summary(4));
        return Ok(result);
    }
    let attr = vec![attr::entry("SrcT", own), attr::entry("DstT", dtype)];
    let definition = op_definition("Cast").ok_or_else(|| error!(Internal, "Cast is not defined"))?;
    let cast = Operation::of_op(NodeDef { op: "Cast".into(), attr, ..NodeDef::default() }, definition);
    Ok(frames::runtime()?.execute(&cast, &[numbers])?.remove(0))
}

macro_rules! conversions {
    ($($type:ty: |$given:ident| $kind:expr;)*) => {$(
        impl From<$type> for Operand {
            fn from($given: $type) -> Operand {
                Operand($kind)
            }
        }
    )*};
}

conversions! {
    Value: |value| Kind::Value(value);
    &Value: |value| Kind::Value(value.clone());
    Tensor: |tensor| Kind::Value(tensor.into());
    &Tensor: |tensor| Kind::Value(tensor.clone().into());
    Variable: |variable| Kind::Variable(variable);
    &Variable: |variable| Kind::Variable(variable.clone());
    bool: |truth| Kind::Value(Tensor::scalar(truth).into());
    &str: |text| Kind::Value(Tensor(Data::scalar(Text::copy_of(text.as_bytes()))).into());
}

macro_rules! numbers {
    ($($type:ty as $wide:ty, $by_default:ident;)*) => {$(
        conversions! {
            $type: |number| Kind::Numbers { numbers: Data::scalar(number as $wide), by_default: DType::$by_default };
            &[$type]: |numbers| Kind::Numbers {
                numbers: Data::vector(numbers.iter().map(|&number| number as $wide).collect()),
                by_default: DType::$by_default,
            };
        }

        impl<const N: usize> From<[$type; N]> for Operand {
            fn from(numbers: [$type; N]) -> Operand {
                numbers[..].into()
            }
        }
    )*};
}

numbers! {
    f32 as f64, F32;
    f64 as f64, F32;
    i32 as i64, I32;
    i64 as i64, I32;
    usize as u64, I32;
}
