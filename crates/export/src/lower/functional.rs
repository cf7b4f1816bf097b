//! If, Case, While and For.

use std::rc::Rc;

use buffa::Message;
use thalweg_graph::{FunctionRef, Operation, flatten_function};
use thalweg_tensor::{DType, Result, require};

use super::Rules;
use super::sym::Sym;
use super::tracer::{Tracer, tensors};
use super::walk::Flat;

/// Each level takes several frames of the machine's stack.
const MAX_DEPTH: usize = 40;

pub(super) const RULES: Rules = &[
    (&["If", "StatelessIf"], |tracer, operation, inputs| {
        let (branches, predicate) =
            ([operation.attr("else_branch")?, operation.attr("then_branch")?], tracer.truth(&inputs[0])?);
        tracer.branch(predicate, 2, |tracer, arm| tracer.invoke_for(operation, branches[arm], &inputs[1..]))
    }),
    (&["Case", "StatelessCase"], |tracer, operation, inputs| {
        let branches: Vec<&FunctionRef> = operation.attr("branches")?;
        tracer.branch(inputs[0].tensor()?, branches.len(), |tracer, arm| {
            tracer.invoke_for(operation, branches[arm], &inputs[1..])
        })
    }),
    (&["While", "StatelessWhile"], repeat),
    (&["For"], count_through),
    (&["BatchFunction"], |tracer, operation, inputs| {
        tracer.in_place(|tracer| tracer.invoke_for(operation, operation.attr("f")?, inputs))
    }),
    (&["SymbolicGradient"], |tracer, operation, inputs| {
        let (library, gradient) = thalweg_grad::symbolic_gradient(&tracer.library, operation)?;
        tracer.library = library;
        tracer.in_place(|tracer| tracer.invoke_for(operation, &gradient, inputs))
    }),
];

fn repeat(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    tracer.repeat(inputs.into(), &mut |tracer, values, goes_on| {
        let verdict = tracer.invoke(operation.attr("cond")?, &values)?;
        require!(verdict.len() == 1, "the condition must have one result, not {}", verdict.len());
        let condition = tracer.truth(&verdict[0])?;
        Ok((condition, if goes_on { tracer.invoke_for(operation, operation.attr("body")?, &values)? } else { values }))
    })
}

/// The first three inputs are the start, the limit and the step.
fn count_through(tracer: &mut Tracer<'_>, operation: &Operation, inputs: &[Sym]) -> Result<Vec<Sym>> {
    let bounds = tensors(&inputs[..3])?;
    require!(bounds.iter().all(|&bound| tracer.dag.shape(bound).is_empty()), "its bounds must be scalars");
    let (start, limit, delta) = (bounds[0], bounds[1], bounds[2]);
    tracer.dag.formula([start, limit, delta], |[start, limit, delta]| {
        let ends = start.equal(limit) | (limit - start).sign().equal(delta.sign());
        ends.check("the steps never lead to the limit", &[]);
        ends
    })?;
    let last = tracer.repeat([&inputs[..1], &inputs[3..]].concat(), &mut |tracer, values, goes_on| {
        let index = values[0].tensor()?;
        let condition = tracer.dag.formula([index, limit, delta], |[index, limit, delta]| {
            ((limit.cast(DType::I64) - index.cast(DType::I64)) * delta.sign().cast(DType::I64)).greater(0)
        })?;
        if !goes_on {
            return Ok((condition, values));
        }
        let next = Sym::Tensor(tracer.dag.formula([index, delta], |[index, delta]| index + delta)?);
        Ok((condition, [vec![next], tracer.invoke_for(operation, operation.attr("body")?, &values)?].concat()))
    })?;
    Ok(last[1..].into())
}

impl Tracer<'_> {
    fn invoke(&mut self, function: &FunctionRef, args: &[Sym]) -> Result<Vec<Sym>> {
        require!(self.calls < MAX_DEPTH, ResourceExhausted, "functions call each other more than {MAX_DEPTH} deep");
        let key = function.encode_to_vec();
        if !self.functions.contains_key(&key) {
            let flat = Flat::new(&mut self.dag, flatten_function(&self.library, function)?)?;
            self.functions.insert(key.clone(), Rc::new(flat));
        }
        let (flat, origin) = (self.functions[&key].clone(), self.dag.origin);
        self.calls += 1;
        let results = self.call(&flat, args);
        (self.calls, self.dag.origin) = (self.calls - 1, origin);
        results
    }

    /// Calls a function whose results are those of a node.
    fn invoke_for(&mut self, operation: &Operation, function: &FunctionRef, args: &[Sym]) -> Result<Vec<Sym>> {
        let (results, expected) = (self.invoke(function, args)?, operation.output_dtypes()?);
        let fits =
            |(result, &dtype): (&Sym, &DType)| !matches!(*result, Sym::Tensor(it) if self.dag.dtype(it) != dtype);
        let agree = results.len() == expected.len() && results.iter().zip(&expected).all(fits);
        require!(agree, "{:?} does not return {expected:?}", function.name);
        Ok(results)
    }
}
