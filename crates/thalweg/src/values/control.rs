//! Branches and loops that depend on values. Op by op they are Rust's own, and in a trace they are `If` and `While`.

use rustc_hash::FxHashSet;
use thalweg_tensor::require;

use super::Datum;
use super::frames::{self, Parameter, Tracing};
use crate::ops::Op;
use crate::{DType, Operand, Result, Value};

/// Gives what `then` does if the condition, a boolean scalar, is true, and else what `otherwise` does.
///
/// In a traced [`Function`](crate::Function) both are traced, and must give the same dtypes.
pub fn cond(
    condition: impl Into<Operand>,
    then: impl FnOnce() -> Result<Vec<Value>>,
    otherwise: impl FnOnce() -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let condition = checked(condition.into().value())?;
    if !frames::is_tracing() {
        return if is_true(&condition)? { then() } else { otherwise() };
    }
    let (then, ()) = frames::trace(&[], |_| Ok((then()?, ())))?;
    let (otherwise, ()) = frames::trace(&[], |_| Ok((otherwise()?, ())))?;
    let (dtypes, others) = (then.result_dtypes()?, otherwise.result_dtypes()?);
    require!(dtypes == others, "one branch gives {dtypes:?}, and the other {others:?}");
    let (captures, op) = (captures_of([&then, &otherwise]), op_for("If", [&then, &otherwise]));
    let op = op.raw_attr("then_branch", then.define("then", &captures, false)?);
    let op = op.raw_attr("else_branch", otherwise.define("otherwise", &captures, false)?);
    op.raw_attr("Tout", dtypes).input(condition).inputs(Value::all_of(captures)).call()
}

/// Replaces the values by what `body` gives for them, for as long as `condition` gives a true scalar.
///
/// They may change their shapes, but not their number or their dtypes.
///
/// ```
/// use thalweg::{Tensor, ops, while_loop};
///
/// let powers = while_loop([1.0], |x| Ok(ops::less(&x[0], 100)), |x| Ok(vec![&x[0] * 2]))?;
/// assert_eq!(powers[0].tensor()?, Tensor::scalar(128.0f32));
/// # Ok::<(), thalweg::Error>(())
/// ```
pub fn while_loop(
    initial: impl IntoIterator<Item: Into<Operand>>,
    mut condition: impl FnMut(&[Value]) -> Result<Value>,
    mut body: impl FnMut(&[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let mut values: Vec<_> = initial.into_iter().map(|value| value.into().value()).collect();
    let dtypes = |values: &[Value]| values.iter().map(Value::dtype).collect::<Result<Vec<_>>>();
    let expected = dtypes(&values)?;
    let mut step = |values: &[Value]| {
        let next = body(values)?;
        require!(dtypes(&next)? == expected, "the loop's body takes {expected:?}, and gives {:?}", dtypes(&next)?);
        Ok(next)
    };
    if !frames::is_tracing() {
        while is_true(&checked(condition(&values)?)?)? {
            values = step(&values)?;
        }
        return Ok(values);
    }
    let data = Value::data(&values)?;
    let parameters: Vec<_> = data.iter().map(|datum| Parameter { like: None, ..Parameter::like(datum) }).collect();
    let (condition, ()) = frames::trace(&parameters, |values| Ok((vec![checked(condition(values)?)?], ())))?;
    let (body, ()) = frames::trace(&parameters, |values| Ok((step(values)?, ())))?;
    let (captures, op) = (captures_of([&condition, &body]), op_for("While", [&condition, &body]));
    let op = op.raw_attr("cond", condition.define("condition", &captures, false)?);
    let op = op.raw_attr("body", body.define("body", &captures, true)?);
    let mut results = op.inputs(Value::all_of(data.into_iter().chain(captures))).call()?;
    results.truncate(values.len());
    Ok(results)
}

fn checked(condition: Value) -> Result<Value> {
    require!(condition.dtype()? == DType::Bool, "a condition must be bool, not {}", condition.dtype()?);
    Ok(condition)
}

fn is_true(condition: &Value) -> Result<bool> {
    thalweg_ops::is_true(&condition.tensor()?.0)
}

fn captures_of(functions: [&Tracing; 2]) -> Vec<Datum> {
    let (all, mut seen) = (functions.into_iter().flat_map(|function| &function.captures), FxHashSet::default());
    all.filter(|(datum, _)| seen.insert(datum.id)).map(|(datum, _)| datum.clone()).collect()
}

fn op_for(name: &str, functions: [&Tracing; 2]) -> Op {
    let has_effects = functions.iter().any(|function| function.trace.last_effect().is_some());
    Op::new(&format!("{}{name}", if has_effects { "" } else { "Stateless" }))
}
