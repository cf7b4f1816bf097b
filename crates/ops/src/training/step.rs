//! Applying an optimiser's formula to its variables: to all of each, or to the rows that a sparse gradient names.
//!
//! A node traces its formula once, into a loop that updates the variables where they lie.

use rustc_hash::FxHashSet;
use thalweg_graph::Operation;
use thalweg_ir::{Builder, Update};

use crate::Variable;
use crate::prelude::*;

/// From the values of a variable and its slots, in the order of the op's inputs, to their next values.
pub(super) type Formula<const N: usize> = for<'t> fn(&Step<'t>, [Val<'t>; N]) -> Result<[Val<'t>; N]>;

/// What a formula reads beside the variables.
pub(super) struct Step<'t> {
    operation: &'t Operation,
    inputs: Vec<Val<'t>>,
    pub(super) gradient: Val<'t>,
}

impl<'t> Step<'t> {
    /// The scalar input with this name, if this version of the op has it.
    pub(super) fn optional(&self, name: &str) -> Option<Val<'t>> {
        self.operation.input_range(name).ok().map(|range| self.inputs[range.start].cast(self.gradient.dtype()))
    }

    pub(super) fn get(&self, name: &str) -> Result<Val<'t>> {
        self.optional(name).ok_or_else(|| error!(Internal, "the op has no input {name:?}"))
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.operation.input_range("indices").is_ok()
    }

    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.operation.optional_attr(name)? == Some(true))
    }
}

/// A node's loop, and which of its inputs are not scalars.
struct Compiled {
    update: Update,
    gradient: usize,
    indices: Option<usize>,
}

impl Compiled {
    fn new<const N: usize>(call: &Call<'_>, formula: Formula<N>) -> Result<Compiled> {
        let gradient = call.input_range("grad").or_else(|_| call.input_range("delta"))?.start;
        let (builder, dtype) = (Builder::tracing(call.machine.clone()), call.inputs[gradient].dtype());
        let param = |(at, input): (usize, &Tensor)| {
            let example =
                if at < N || at == gradient { Tensor::zeros(dtype, &[2]) } else { Tensor::zeros(input.dtype(), &[]) };
            Ok(builder.param(&example?, false, |_| false))
        };
        let inputs = call.inputs.iter().enumerate().map(param).collect::<Result<Vec<_>>>()?;
        let values = std::array::from_fn(|at| inputs[at].widened());
        let next = formula(&Step { operation: call.operation, gradient: inputs[gradient].widened(), inputs }, values)?;
        let update = Update::new(call.machine, builder.finish(&next.map(|value| value.cast(dtype)))?.function)?;
        Ok(Compiled { update, gradient, indices: call.input_range("indices").ok().map(|range| range.start) })
    }

    fn run(&self, call: &Call<'_>, values: &mut [&mut Tensor], gradient: &Tensor) -> Result<()> {
        let shape = values[0].shape();
        require!(gradient.shape() == shape, "the gradient must have the shape {shape:?}, not {:?}", gradient.shape());
        let mut inputs: Vec<_> = call.inputs.iter().collect();
        inputs[self.gradient] = gradient;
        self.update.run(call.machine, values, &inputs)
    }
}

/// The first `N` inputs are the values of the variables, or for a sparse gradient the rows of them that it names.
pub(super) fn next_values<'t, const N: usize>(node: &Node<'t>, formula: Formula<N>) -> Result<Outputs<'t>> {
    let (inputs, gradient) = (node.all_inputs(), node.input_list("grad").or_else(|_| node.input_list("delta"))?[0]);
    for (at, (input, arg)) in inputs.iter().zip(&node.definition().input_arg).enumerate() {
        let fits = if at < N {
            input.ty() == gradient.ty()
        } else {
            input.rank() == 0 || matches!(&*arg.name, "grad" | "delta" | "indices")
        };
        require!(fits, "{} cannot be {} if the gradient is {}", arg.name, input.ty(), gradient.ty());
    }
    let step = Step { operation: node.operation(), inputs: inputs.into(), gradient: gradient.widened() };
    Ok(formula(&step, std::array::from_fn(|at| inputs[at].widened()))?.map(|value| value.cast(gradient.dtype())).into())
}

/// The first `N` inputs are the variables. They are all locked for the step, so that concurrent steps all count.
pub(super) fn apply<const N: usize>(call: &Call<'_>, formula: Formula<N>) -> Result<Vec<Tensor>> {
    let variables = call.inputs[..N].iter().map(Tensor::object::<Variable>).collect::<Result<Vec<_>>>()?;
    let compiled = call.cached(|| Compiled::new(call, formula))?;
    for (at, input) in call.inputs.iter().enumerate().skip(N) {
        let fits = input.rank() == 0 || at == compiled.gradient || Some(at) == compiled.indices;
        require!(fits, "{} must be a scalar, not of shape {:?}", call.definition().input_arg[at].name, input.shape());
    }
    let gradient = &call.inputs[compiled.gradient];
    let mut locking_order: Vec<_> = variables.into_iter().enumerate().collect();
    locking_order.sort_by_key(|&(_, variable)| std::ptr::from_ref(variable));
    let are_distinct = locking_order.windows(2).all(|pair| !std::ptr::eq(pair[0].1, pair[1].1));
    require!(are_distinct, "one variable is given for two of the optimiser's inputs");
    with_locks(&locking_order, Vec::new(), &|values| {
        for value in &*values {
            require!(value.dtype() == gradient.dtype(), "a variable holds {}, not {}", value.dtype(), gradient.dtype());
            require!(
                value.shape() == values[0].shape(),
                "the variables have the shapes {:?} and {:?}",
                values[0].shape(),
                value.shape()
            );
        }
        match compiled.indices {
            Some(at) => update_rows(call, compiled, values, &call.inputs[at]),
            None => compiled.run(call, values, gradient),
        }
    })?;
    Ok(call.inputs[..call.definition().output_arg.len()].to_vec())
}

/// Locks the `pending` variables in turn, then edits them all in the order of their numbers.
fn with_locks(
    pending: &[(usize, &Variable)],
    mut held: Vec<(usize, &mut Tensor)>,
    edit: &dyn Fn(&mut [&mut Tensor]) -> Result<()>,
) -> Result<()> {
    let Some((&(number, variable), pending)) = pending.split_first() else {
        held.sort_by_key(|&(number, _)| number);
        return edit(&mut held.into_iter().map(|(_, value)| value).collect::<Vec<_>>());
    };
    variable.update(|value| {
        let mut held = held;
        held.push((number, value));
        with_locks(pending, held, edit)
    })
}

/// A row that is named twice takes two steps, so the indices are cut into runs that have no repeats.
fn update_rows(call: &Call<'_>, compiled: &Compiled, values: &mut [&mut Tensor], indices: &Tensor) -> Result<()> {
    let gradient = &call.inputs[compiled.gradient];
    let ([count], rows, shape) = (indices.dims()?, indices.ints()?, values[0].shape().to_vec());
    let (&len, inner) = shape.split_first().ok_or_else(|| error!("a scalar variable has no rows to update"))?;
    let expected = [&[count], inner].concat();
    require!(gradient.shape() == expected, "the gradient must have the shape {expected:?}, not {:?}", gradient.shape());
    if let Some(row) = rows.iter().find(|&&row| row as usize >= len) {
        bail!("the index {row} is not in [0, {len})");
    }
    let (elements, mut done) = (inner.iter().product::<usize>(), 0);
    let pitch = elements * gradient.dtype().width();
    while done < count && pitch > 0 {
        let mut seen = FxHashSet::default();
        let run: Vec<_> =
            rows[done..].iter().map(|&row| row as usize * pitch).take_while(|&start| seen.insert(start)).collect();
        let gradient = gradient.window(done * elements, &[run.len(), elements])?;
        let pick = |value: &&mut Tensor| {
            let mut picked = gradient.clone();
            for (row, &start) in picked.bytes_mut().chunks_exact_mut(pitch).zip(&run) {
                row.copy_from_slice(&value.bytes()[start..][..pitch]);
            }
            picked
        };
        let mut picked: Vec<_> = values.iter().map(pick).collect();
        compiled.run(call, &mut picked.iter_mut().collect::<Vec<_>>(), &gradient)?;
        for (value, next) in values.iter_mut().zip(picked) {
            let bytes = value.bytes_mut();
            next.bytes()
                .chunks_exact(pitch)
                .zip(&run)
                .for_each(|(row, &start)| bytes[start..][..pitch].copy_from_slice(row));
        }
        done += run.len();
    }
    Ok(())
}
