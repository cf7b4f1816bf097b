use std::fmt;

use thalweg_formats::proto::NodeDef;
use thalweg_formats::proto::op_def::ArgDef;
use thalweg_formats::{PartialShape, dtype_of};
use thalweg_graph::{FromAttr, IntoAttr, Operation, attr, infer_attrs, is_list, op_definition};
use thalweg_tensor::{bail, error, require};

use crate::values::replay::Replay;
use crate::{DType, Error, Operand, Result, Tensor, Value, guarded};

/// Any op by its name, such as one of [your own](crate::custom), with an input or a list for each of its arguments.
///
/// Attributes that follow from the inputs, such as `T` and `N`, need not be set.
///
/// ```
/// use thalweg::{Tensor, ops::Op};
///
/// let outputs = Op::new("Pack").inputs([1.5, 2.5]).attr("axis", 0).call()?;
/// assert_eq!(outputs[0].tensor()?, Tensor::new(&[2], [1.5f32, 2.5])?);
/// # Ok::<(), thalweg::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Op {
    node: NodeDef,
    arguments: Vec<Vec<Operand>>,
    error: Option<Error>,
}

impl Op {
    /// An op with no inputs yet.
    pub fn new(name: &str) -> Op {
        let node = NodeDef { name: name.into(), op: name.into(), ..NodeDef::default() };
        Op { node, arguments: Vec::new(), error: None }
    }

    /// The next argument.
    pub fn input(self, operand: impl Into<Operand>) -> Op {
        self.argument(vec![operand.into()])
    }

    /// The next argument, which is a list.
    pub fn inputs(self, operands: impl IntoIterator<Item: Into<Operand>>) -> Op {
        self.argument(operands.into_iter().map(Into::into).collect())
    }

    /// Sets an attribute.
    pub fn attr(self, name: &str, value: impl Attr) -> Op {
        match value.encoded() {
            Ok(value) => self.raw_attr(name, value),
            Err(error) => Op { error: self.error.or(Some(error)), ..self },
        }
    }

    /// Runs or traces the op, and gives all its outputs.
    pub fn call(self) -> Result<Vec<Value>> {
        let Op { mut node, arguments, error } = self;
        error.map_or(Ok(()), Err)?;
        let op = node.op.clone();
        let definition = op_definition(&op).ok_or_else(|| error!(NotFound, "there is no op {op:?}"))?;
        let args = &definition.input_arg;
        require!(arguments.len() == args.len(), "{op} takes {} arguments, not {}", args.len(), arguments.len());
        if let Some(stranger) = node.attr.iter().find(|given| definition.attr.iter().all(|own| own.name != given.key)) {
            bail!("{op} has no attribute {:?}", stranger.key);
        }
        // An input's own error comes before any that follows from it.
        arguments.iter().flatten().try_for_each(|operand| operand.dtype().map(drop))?;
        guarded(|| {
            let wanted: Vec<_> = args.iter().map(|arg| wanted_dtype(arg, &node, args, &arguments)).collect();
            let mut inputs = Vec::new();
            for ((arg, operands), wanted) in args.iter().zip(arguments).zip(wanted) {
                require!(is_list(arg) || operands.len() == 1, "the input {:?} of {op} is not a list", arg.name);
                let first = inputs.len();
                for operand in operands {
                    let about = |error: Error| error.about(format_args!("the input {:?} of {op}", arg.name));
                    inputs.push(operand.datum(wanted).map_err(about)?);
                }
                infer_attrs(arg, &inputs[first..].iter().map(|input| input.dtype).collect::<Vec<_>>(), &mut node.attr);
            }
            Replay::apply(&Operation::of_op(node, definition), inputs).map(Value::all_of)
        })
    }

    pub(crate) fn raw_attr(mut self, name: &str, value: impl IntoAttr) -> Op {
        attr::set(&mut self.node.attr, name, value);
        self
    }

    fn argument(mut self, operands: Vec<Operand>) -> Op {
        self.arguments.push(operands);
        self
    }
}

/// The argument's own dtype, or its attribute's, or that of a tensor with the same attribute, or the widest numbers'.
fn wanted_dtype(arg: &ArgDef, node: &NodeDef, args: &[ArgDef], arguments: &[Vec<Operand>]) -> Option<DType> {
    if arg.type_attr.is_empty() {
        return dtype_of(arg.r#type).ok();
    }
    let peers = args.iter().zip(arguments).filter(|(peer, _)| peer.type_attr == arg.type_attr);
    let dtypes = peers.flat_map(|(_, operands)| operands).filter_map(|operand| operand.dtype().ok());
    let first_fixed = dtypes.clone().find(|&(_, is_fixed)| is_fixed);
    let widest = || dtypes.max_by_key(|(dtype, _)| (dtype.is_complex(), dtype.is_float(), dtype.width()));
    let chosen = attr::find(&node.attr, &arg.type_attr).and_then(|value| DType::from_attr(value).ok());
    chosen.or(first_fixed.or_else(widest).map(|(dtype, _)| dtype))
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Op").field(&self.node.op).finish_non_exhaustive()
    }
}

/// What an attribute can be set to: an `i64`, `f32`, `bool`, `&str`, [`DType`], `&Tensor` or shape, or a slice of one of
/// those. A shape is an `Option<&[Option<usize>]>`, as [`TensorSpec::shape`](crate::TensorSpec::shape) gives it.
pub trait Attr: sealed::Attr {}

impl<T: sealed::Attr> Attr for T {}

mod sealed {
    use thalweg_formats::proto::attr_value::Value;

    use super::*;

    pub trait Attr {
        fn encoded(self) -> Result<Value>;
    }

    macro_rules! attrs {
        ($($type:ty: $convert:expr;)*) => {$(
            impl Attr for $type {
                fn encoded(self) -> Result<Value> {
                    $convert(self).map(IntoAttr::into_attr)
                }
            }

            impl Attr for &[$type] {
                fn encoded(self) -> Result<Value> {
                    self.iter().copied().map($convert).collect::<Result<Vec<_>>>().map(IntoAttr::into_attr)
                }
            }
        )*};
    }

    attrs! {
        i64: Result::Ok;
        f32: Result::Ok;
        bool: Result::Ok;
        &str: Result::Ok;
        DType: Result::Ok;
        &Tensor: |tensor: &Tensor| attr::tensor_proto(&tensor.0);
        Option<&[Option<usize>]>: |sizes: Option<&[_]>| Result::Ok(PartialShape(sizes.map(Vec::from)));
    }
}
