use std::sync::Arc;

use thalweg_formats::proto::NodeDef;
use thalweg_grad::CustomGradient;
use thalweg_graph::{IntoAttr, Library, Operation, attr};
use thalweg_tensor::require;

use super::frames::{self, Parameter};
use super::tape::Step;
use super::value::serial;
use crate::{DType, Result, Value, guarded};

/// From the gradients by some outputs to those by some inputs.
pub(crate) type Backward = Arc<dyn Fn(&[Value]) -> Result<Vec<Value>> + Send + Sync>;

/// Gives `outputs` again, with `backward` as their gradient in place of that of the ops that computed them.
///
/// `backward` takes the gradient by each output, and gives the gradient by each of `inputs`. No gradient passes from the
/// outputs to anything else, so a variable that they depend on must be [read](crate::Variable::read) and listed.
///
/// ```
/// use thalweg::{Tape, Tensor, Value, custom_gradient, ops};
///
/// let (x, tape) = (Value::from(Tensor::scalar(2.25f32)), Tape::new());
/// tape.watch(&x)?;
/// let rounded = custom_gradient(&[x.clone()], &[ops::round(&x)], |by_rounded| Ok(by_rounded.to_vec()))?;
/// let slopes = tape.gradient(&ops::square(&rounded[0]), [&x])?;
/// assert_eq!(slopes[0].as_ref().unwrap().tensor()?, Tensor::scalar(4.0f32));
/// # Ok::<(), thalweg::Error>(())
/// ```
pub fn custom_gradient(
    inputs: &[Value],
    outputs: &[Value],
    backward: impl Fn(&[Value]) -> Result<Vec<Value>> + Send + Sync + 'static,
) -> Result<Vec<Value>> {
    let (count, mut data) = (outputs.len(), [Value::data(outputs)?, Value::data(inputs)?].concat());
    require!(count > 0 && !inputs.is_empty(), "a custom gradient needs an input and an output");
    let expected: Vec<_> = data[count..].iter().map(|input| input.dtype).collect();
    let backward: Backward = Arc::new(move |seeds| {
        let gradients = backward(seeds)?;
        let given = gradients.iter().map(Value::dtype).collect::<Result<Vec<_>>>()?;
        require!(given == expected, "a custom gradient gives {given:?} for inputs of {expected:?}");
        Ok(gradients)
    });

    let (answers, token) = ((count..data.len()).collect(), format!("backward_{}", serial()));
    let gradient = if frames::is_tracing() {
        let seeds: Vec<_> = data[..count].iter().map(Parameter::like).collect();
        let (traced, ()) = frames::trace(&seeds, |seeds| Ok((backward(seeds)?, ())))?;
        let captures: Vec<_> = traced.captures.iter().map(|(datum, _)| datum.clone()).collect();
        let code = traced.define("backward", &captures, false)?.into_attr();
        data.extend_from_slice(&captures);
        CustomGradient { code, seeds: count, captures: captures.len(), answers }
    } else {
        CustomGradient { code: token.as_str().into_attr(), seeds: count, captures: 0, answers }
    };
    guarded(|| {
        let mut node = NodeDef { op: "IdentityN".into(), attr: gradient.attrs(), ..NodeDef::default() };
        attr::set(&mut node.attr, "T", data.iter().map(|datum| datum.dtype).collect::<Vec<DType>>());
        let marker = Operation::detached(node, &Library::default())?;
        let (results, node) = frames::perform(&marker, &data, None)?;
        let step = || Step::new(marker, data.clone(), results.clone(), node, None).with_callback(token, backward);
        frames::record(&data, step);
        Ok(Value::all_of(results.into_iter().take(count)))
    })
}
