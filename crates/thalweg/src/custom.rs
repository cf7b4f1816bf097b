//! Ops of your own, which any model that is loaded afterwards may use.
//!
//! Write an op as a composition of other ops where you can: it is then compiled and fused with its neighbours, and has a
//! gradient. A host function can do anything, and a compiled plan ends before it.
//!
//! ```
//! use thalweg::custom::OpDefinition;
//! use thalweg::{Tensor, ops};
//!
//! let mish = OpDefinition::new("Mish").attr("T: {float, double}").input("x: T").output("y: T");
//! mish.register_composition(|_node, x| Ok(vec![&x[0] * ops::tanh(ops::softplus(&x[0]))]))?;
//!
//! let count = OpDefinition::new("CountAbove").attr("limit: float = 0").input("x: float").output("count: int64");
//! count.register_host(|node, inputs| {
//!     let limit: f32 = node.attr("limit")?;
//!     let count = inputs[0].values::<f32>()?.iter().filter(|&&x| x > limit).count();
//!     Ok(vec![Tensor::new(&[], [count as i64])?])
//! })?;
//! # Ok::<(), thalweg::Error>(())
//! ```

use std::sync::Arc;
use std::{fmt, thread};

use thalweg_formats::proto::{FunctionDef, KernelDef};
use thalweg_graph::{OpSpec, Operation, PartialShape, define_op};
use thalweg_ops::custom::{self, Compute};
use thalweg_tensor::{error, require};

use crate::values::frames::{self, Parameter};
use crate::{DType, Result, Tensor, Value, guarded};

/// An op's name, attributes, inputs and outputs, in the notation of TensorFlow's `REGISTER_OP`.
#[derive(Clone, Debug)]
#[must_use]
pub struct OpDefinition(OpSpec);

impl OpDefinition {
    /// The name starts with a capital, and is not that of another op.
    pub fn new(name: &str) -> OpDefinition {
        OpDefinition(OpSpec::new(name))
    }

    /// Such as `T: {float, int32}`, `N: int >= 1` or `mode: {'up', 'down'} = 'up'`.
    pub fn attr(mut self, spec: &str) -> OpDefinition {
        self.0.attrs.push(spec.into());
        self
    }

    /// Such as `x: float`, `x: T` or `values: N * T`.
    pub fn input(mut self, spec: &str) -> OpDefinition {
        self.0.inputs.push(spec.into());
        self
    }

    /// In the notation of [`OpDefinition::input`].
    pub fn output(mut self, spec: &str) -> OpDefinition {
        self.0.outputs.push(spec.into());
        self
    }

    /// Says that the op has effects, so that a function runs it even if no result needs it.
    pub fn stateful(mut self) -> OpDefinition {
        self.0.definition.is_stateful = true;
        self
    }

    /// Adds the op to this process, as a function from its inputs to its outputs. Several threads may call it at once.
    pub fn register_host(
        self,
        function: impl Fn(&Node<'_>, &[Tensor]) -> Result<Vec<Tensor>> + Send + Sync + 'static,
    ) -> Result<()> {
        define_op(self.0.parse()?, None)?;
        let function = Arc::new(function);
        let construct = move |_: &Operation| -> Result<Compute> {
            let function = function.clone();
            Ok(Box::new(move |call| {
                let inputs: Vec<_> = call.inputs.drain(..).map(|input| Tensor(input.kept())).collect();
                Ok(function(&Node(call.operation), &inputs)?.into_iter().map(|output| output.0).collect())
            }))
        };
        let kernel = KernelDef { op: self.0.definition.name, device_type: custom::CPU.into(), ..KernelDef::default() };
        custom::register(kernel, Box::new(construct));
        Ok(())
    }

    /// Adds the op to this process, as the [`ops`](crate::ops) that `compose` applies to its inputs, among which the
    /// members of a list stand in line.
    ///
    /// It is traced for each node while a run is being prepared, perhaps more than once. Its values have dtypes, and
    /// shapes only as the op `Shape` gives them. It may not use a variable, a branch or a loop.
    pub fn register_composition(
        self,
        compose: impl Fn(&Node<'_>, &[Value]) -> Result<Vec<Value>> + Send + Sync + 'static,
    ) -> Result<()> {
        // The caller may be in the middle of adding this very node to a trace, and each thread has traces of its own.
        let expand = move |operation: &Operation| {
            let trace = || guarded(|| composed(operation, |inputs| compose(&Node(operation), inputs)));
            thread::scope(|scope| {
                thread::Builder::new().spawn_scoped(scope, trace)?.join().or(Err(error!("it panicked")))?
            })
        };
        define_op(self.0.parse()?, Some(Box::new(expand)))
    }
}

fn composed(operation: &Operation, compose: impl FnOnce(&[Value]) -> Result<Vec<Value>>) -> Result<FunctionDef> {
    let parameter = |dtype| Parameter { name: "input", dtype, shape: PartialShape::default(), like: None };
    let parameters: Vec<_> = operation.input_dtypes()?.into_iter().map(parameter).collect();
    let (tracing, ()) = frames::trace(&parameters, |inputs| Ok((compose(inputs)?, ())))?;
    let is_plain = tracing.captures.is_empty() && tracing.trace.graph.library().functions().len() == 0;
    require!(is_plain, Unimplemented, "its composition uses a variable, a branch or a loop");
    let (given, expected) = (tracing.result_dtypes()?, operation.output_dtypes()?);
    require!(given == expected[..], "its composition gives outputs of {given:?}, not of {expected:?}");
    tracing.trace.function(operation.op(), &tracing.parameters, &tracing.results)
}

/// One node of a custom op.
pub struct Node<'a>(&'a Operation);

impl Node<'_> {
    /// The node's value for an attribute, or else its default.
    pub fn attr<T: Attr>(&self, name: &str) -> Result<T> {
        T::read(self.0, name)
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.0.name()).finish()
    }
}

/// A type that an attribute can have: `i64`, `f32`, `bool`, [`DType`], a `Vec` of one of those, or `String`.
pub trait Attr: sealed::Attr {}

mod sealed {
    use super::*;

    pub trait Attr: Sized {
        fn read(operation: &Operation, name: &str) -> Result<Self>;
    }

    macro_rules! attrs {
        ($($type:ty),*) => {$(
            impl super::Attr for $type {}

            impl Attr for $type {
                fn read(operation: &Operation, name: &str) -> Result<Self> {
                    operation.attr(name)
                }
            }
        )*};
    }

    attrs!(i64, f32, bool, DType, Vec<i64>, Vec<f32>, Vec<bool>, Vec<DType>);

    impl super::Attr for String {}

    impl Attr for String {
        fn read(operation: &Operation, name: &str) -> Result<Self> {
            operation.attr::<&str>(name).map(String::from)
        }
    }
}
