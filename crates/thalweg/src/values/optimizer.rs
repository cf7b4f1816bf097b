use std::fmt;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use thalweg_tensor::require;

use super::value::{Form, Id};
use crate::{Result, Tape, Tensor, Value, Variable, ops};

/// Updates variables from their gradients, by the formulas of Keras. Each update is one loop, in place.
///
/// ```
/// use thalweg::{Function, Optimizer, Tensor, Variable, ops};
///
/// let (x, optimizer) = (Variable::new("x", Tensor::scalar(0.0f32)), Optimizer::sgd(0.25, 0.0));
/// let step = Function::new(|goal| Ok(vec![optimizer.minimize([&x], || Ok(ops::square(&x - &goal[0])))?]));
/// step.call([8.0])?;
/// step.call([8.0])?;
/// assert_eq!(x.tensor()?, Tensor::scalar(6.0f32));
/// # Ok::<(), thalweg::Error>(())
/// ```
pub struct Optimizer {
    method: Method,
    learning_rate: Variable,
    steps: Variable,
    /// The averages that are kept for each variable. Holding the variable keeps its id from another.
    slots: Mutex<FxHashMap<Id, (Variable, Vec<Variable>)>>,
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Descent,
    Momentum(f64),
    Adam { betas: [f64; 2], epsilon: f64 },
}

impl Optimizer {
    /// Gradient descent: `velocity = momentum * velocity - learning_rate * gradient`, and `variable += velocity`.
    ///
    /// With a momentum of 0, the gradient of a lookup changes only the rows that were looked up, at the cost of those.
    pub fn sgd(learning_rate: f64, momentum: f64) -> Optimizer {
        Optimizer::new(if momentum == 0.0 { Method::Descent } else { Method::Momentum(momentum) }, learning_rate)
    }

    /// Adam, with decay rates of 0.9 and 0.999 and an epsilon of 1e-7.
    pub fn adam(learning_rate: f64) -> Optimizer {
        Optimizer::adam_with(learning_rate, 0.9, 0.999, 1e-7)
    }

    /// Adam, with these decay rates for the averages of the gradient and of its square.
    pub fn adam_with(learning_rate: f64, beta_1: f64, beta_2: f64, epsilon: f64) -> Optimizer {
        Optimizer::new(Method::Adam { betas: [beta_1, beta_2], epsilon }, learning_rate)
    }

    fn new(method: Method, learning_rate: f64) -> Optimizer {
        let learning_rate = Variable::new("learning_rate", Tensor::scalar(learning_rate));
        Optimizer {
            method,
            learning_rate,
            steps: Variable::new("steps", Tensor::scalar(0i64)),
            slots: Mutex::default(),
        }
    }

    /// A `float64` scalar. Assigning to it needs no new trace.
    pub fn learning_rate(&self) -> &Variable {
        &self.learning_rate
    }

    /// Computes the loss under a tape, takes one step down its gradient, and gives the loss from before that step.
    pub fn minimize<'a>(
        &self,
        variables: impl IntoIterator<Item = &'a Variable>,
        loss: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        let (variables, tape) = (Vec::from_iter(variables), Tape::new());
        let loss = loss()?;
        let gradients = tape.gradient(&loss, variables.iter().copied())?;
        // The tape holds the variables' elements, which would have to be copied.
        drop(tape);
        self.apply(gradients.into_iter().zip(variables))?;
        Ok(loss)
    }

    /// Takes one step. A variable whose gradient is `None` stays as it is, but at least one must have a gradient.
    pub fn apply<'a>(&self, gradients: impl IntoIterator<Item = (Option<Value>, &'a Variable)>) -> Result<()> {
        let updates: Vec<_> = gradients.into_iter().filter_map(|(found, variable)| Some((found?, variable))).collect();
        require!(!updates.is_empty(), "no variable has a gradient");
        for (gradient, variable) in &updates {
            let (given, own) = (gradient.dtype()?, variable.dtype());
            require!(given == own, "the gradient by {:?} must be {own}, not {given}", variable.name());
        }
        self.steps.assign_add(1)?;
        let (rate, count) = (self.learning_rate.read(), ops::cast(&self.steps, self.learning_rate.dtype()));
        for (gradient, variable) in updates {
            let scalar = |value: Value| ops::cast(value, variable.dtype());
            let rate = scalar(rate.clone());
            match (self.method, &gradient.0) {
                (Method::Descent, Form::Rows(parts)) => {
                    let [values, indices, _] = (**parts).clone().map(Value::of);
                    ops::resource_scatter_sub(variable, indices, values * rate)
                }
                (Method::Descent, _) => ops::resource_apply_gradient_descent(variable, rate, gradient),
                (Method::Momentum(momentum), _) => {
                    let slots = self.slots(variable, &["momentum"])?;
                    ops::resource_apply_keras_momentum(variable, &slots[0], rate, gradient, momentum)
                }
                (Method::Adam { betas: [b1, b2], epsilon }, _) => {
                    let slots = self.slots(variable, &["momentum", "velocity"])?;
                    let ([p1, p2], m, v) = ([b1, b2].map(|beta| scalar(ops::pow(beta, &count))), &slots[0], &slots[1]);
                    ops::resource_apply_adam(variable, m, v, p1, p2, rate, b1, b2, epsilon, gradient)
                }
            }
            .map_err(|error| error.about(format_args!("updating {:?}", variable.name())))?;
        }
        Ok(())
    }

    fn slots(&self, variable: &Variable, names: &[&str]) -> Result<Vec<Variable>> {
        let (mut slots, id) = (self.slots.lock(), variable.handle().id);
        if let Some((_, found)) = slots.get(&id) {
            return Ok(found.clone());
        }
        let zeros = || Tensor::zeros(variable.dtype(), variable.tensor()?.shape());
        let made = names.iter().map(|name| Ok(Variable::new(&format!("{}/{name}", variable.name()), zeros()?)));
        let made = made.collect::<Result<Vec<_>>>()?;
        slots.insert(id, (variable.clone(), made.clone()));
        Ok(made)
    }
}

impl fmt::Debug for Optimizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Optimizer").field(&self.method).field(&self.learning_rate).finish_non_exhaustive()
    }
}
