//! Each optimiser's formula. It serves references and resources, and dense and sparse gradients.

use super::step::{Step, apply, next_values};
use crate::prelude::*;

macro_rules! optimisers {
    ($($formula:ident: $($name:literal)+;)*) => {
        pub(super) const OPS: &[Op] = &[$($(Op::host($name, |call| apply(call, $formula)),)+)*];

        /// An optimiser's step as a pure op, which takes the values of its variables and gives their next ones.
        pub fn optimiser_step(op: &str) -> Option<crate::Lowering> {
            match op {
                $($($name)|+ => Some(|node| next_values(node, $formula)),)*
                _ => None,
            }
        }
    };
}

optimisers! {
    gradient_descent: "ApplyGradientDescent" "ResourceApplyGradientDescent";
    proximal_gradient_descent: "ApplyProximalGradientDescent" "ResourceApplyProximalGradientDescent"
        "SparseApplyProximalGradientDescent" "ResourceSparseApplyProximalGradientDescent";
    momentum: "ApplyMomentum" "ResourceApplyMomentum" "SparseApplyMomentum" "ResourceSparseApplyMomentum";
    keras_momentum: "ResourceApplyKerasMomentum" "ResourceSparseApplyKerasMomentum";
    adagrad: "ApplyAdagrad" "ResourceApplyAdagrad" "SparseApplyAdagrad" "ResourceSparseApplyAdagrad"
        "ApplyAdagradV2" "ResourceApplyAdagradV2" "SparseApplyAdagradV2" "ResourceSparseApplyAdagradV2";
    proximal_adagrad: "ApplyProximalAdagrad" "ResourceApplyProximalAdagrad"
        "SparseApplyProximalAdagrad" "ResourceSparseApplyProximalAdagrad";
    dual_averaging: "ApplyAdagradDA" "ResourceApplyAdagradDA" "SparseApplyAdagradDA" "ResourceSparseApplyAdagradDA";
    adadelta: "ApplyAdadelta" "ResourceApplyAdadelta" "SparseApplyAdadelta" "ResourceSparseApplyAdadelta";
    rms_prop: "ApplyRMSProp" "ResourceApplyRMSProp" "SparseApplyRMSProp" "ResourceSparseApplyRMSProp";
    centred_rms_prop: "ApplyCenteredRMSProp" "ResourceApplyCenteredRMSProp"
        "SparseApplyCenteredRMSProp" "ResourceSparseApplyCenteredRMSProp";
    adam: "ApplyAdam" "ResourceApplyAdam";
    amsgrad: "ResourceApplyAdamWithAmsgrad";
    ada_max: "ApplyAdaMax" "ResourceApplyAdaMax";
    ftrl: "ApplyFtrl" "ResourceApplyFtrl" "SparseApplyFtrl" "ResourceSparseApplyFtrl"
        "ApplyFtrlV2" "ResourceApplyFtrlV2" "SparseApplyFtrlV2" "ResourceSparseApplyFtrlV2";
    sign_agreement: "ApplyAddSign" "ResourceApplyAddSign" "ApplyPowerSign" "ResourceApplyPowerSign";
}

/// An exponential moving average, after one more sample.
fn averaged<'t>(average: Val<'t>, sample: Val<'t>, decay: Val<'t>) -> Val<'t> {
    average + (sample - average) * (1.0 - decay)
}

/// Moved towards zero by `amount`, and no further.
fn shrunk<'t>(x: Val<'t>, amount: Val<'t>) -> Val<'t> {
    x.sign() * (x.abs() - amount).maximum(0)
}

/// A step at this rate, then the pull of both regularisers.
fn proximal<'t>(step: &Step<'t>, var: Val<'t>, rate: Val<'t>) -> Result<Val<'t>> {
    Ok(shrunk(var - step.gradient * rate, rate * step.get("l1")?.maximum(0)) / (rate * step.get("l2")? + 1))
}

fn gradient_descent<'t>(step: &Step<'t>, [var]: [Val<'t>; 1]) -> Result<[Val<'t>; 1]> {
    Ok([var - step.gradient * step.get("alpha")?])
}

fn proximal_gradient_descent<'t>(step: &Step<'t>, [var]: [Val<'t>; 1]) -> Result<[Val<'t>; 1]> {
    Ok([proximal(step, var, step.get("alpha")?)?])
}

/// The velocity after a push, and how far to move: Nesterov's method looks one step ahead.
fn accelerated<'t>(step: &Step<'t>, velocity: Val<'t>, push: Val<'t>) -> Result<[Val<'t>; 2]> {
    let momentum = step.get("momentum")?;
    let velocity = velocity * momentum + push;
    Ok([velocity, if step.flag("use_nesterov")? { velocity * momentum + push } else { velocity }])
}

fn momentum<'t>(step: &Step<'t>, [var, velocity]: [Val<'t>; 2]) -> Result<[Val<'t>; 2]> {
    let [velocity, moved] = accelerated(step, velocity, step.gradient)?;
    Ok([var - moved * step.get("lr")?, velocity])
}

fn keras_momentum<'t>(step: &Step<'t>, [var, velocity]: [Val<'t>; 2]) -> Result<[Val<'t>; 2]> {
    let [velocity, moved] = accelerated(step, velocity, -step.gradient * step.get("lr")?)?;
    Ok([var + moved, velocity])
}

fn adagrad<'t>(step: &Step<'t>, [var, squares]: [Val<'t>; 2]) -> Result<[Val<'t>; 2]> {
    let squares = if step.flag("update_slots")? { squares + step.gradient.square() } else { squares };
    let epsilon = step.optional("epsilon").unwrap_or(var.like(0));
    Ok([var - step.gradient * step.get("lr")? / (squares.sqrt() + epsilon), squares])
}

fn proximal_adagrad<'t>(step: &Step<'t>, [var, squares]: [Val<'t>; 2]) -> Result<[Val<'t>; 2]> {
    let squares = squares + step.gradient.square();
    Ok([proximal(step, var, step.get("lr")? * squares.rsqrt())?, squares])
}

fn dual_averaging<'t>(step: &Step<'t>, [_, sum, squares]: [Val<'t>; 3]) -> Result<[Val<'t>; 3]> {
    let (sum, squares) = (sum + step.gradient, squares + step.gradient.square());
    let (rate, count) = (step.get("lr")?, step.get("global_step")?);
    let pull = shrunk(sum, step.get("l1")?.maximum(0) * count);
    Ok([-rate * pull / (step.get("l2")? * count * rate + squares.sqrt()), sum, squares])
}

fn adadelta<'t>(step: &Step<'t>, [var, squares, moves]: [Val<'t>; 3]) -> Result<[Val<'t>; 3]> {
    let (decay, epsilon) = (step.get("rho")?, step.get("epsilon")?);
    let squares = averaged(squares, step.gradient.square(), decay);
    let moved = (moves + epsilon).sqrt() * (squares + epsilon).rsqrt() * step.gradient;
    Ok([var - moved * step.get("lr")?, squares, averaged(moves, moved.square(), decay)])
}

/// The velocity after a push that is scaled down by the gradient's spread.
fn rms_velocity<'t>(step: &Step<'t>, velocity: Val<'t>, variance: Val<'t>) -> Result<Val<'t>> {
    Ok(velocity * step.get("momentum")? + step.gradient * step.get("lr")? / (variance + step.get("epsilon")?).sqrt())
}

fn rms_prop<'t>(step: &Step<'t>, [var, squares, velocity]: [Val<'t>; 3]) -> Result<[Val<'t>; 3]> {
    let squares = averaged(squares, step.gradient.square(), step.get("rho")?);
    let velocity = rms_velocity(step, velocity, squares)?;
    Ok([var - velocity, squares, velocity])
}

fn centred_rms_prop<'t>(step: &Step<'t>, [var, mean, squares, velocity]: [Val<'t>; 4]) -> Result<[Val<'t>; 4]> {
    let decay = step.get("rho")?;
    let (mean, squares) = (averaged(mean, step.gradient, decay), averaged(squares, step.gradient.square(), decay));
    let velocity = rms_velocity(step, velocity, squares - mean.square())?;
    Ok([var - velocity, mean, squares, velocity])
}

fn adam_moments<'t>(step: &Step<'t>, m: Val<'t>, v: Val<'t>) -> Result<[Val<'t>; 2]> {
    Ok([averaged(m, step.gradient, step.get("beta1")?), averaged(v, step.gradient.square(), step.get("beta2")?)])
}

fn adam_move<'t>(step: &Step<'t>, m: Val<'t>, v: Val<'t>) -> Result<Val<'t>> {
    let rate = step.get("lr")? * (1.0 - step.get("beta2_power")?).sqrt() / (1.0 - step.get("beta1_power")?);
    Ok(m * rate / (v.sqrt() + step.get("epsilon")?))
}

fn adam<'t>(step: &Step<'t>, [var, m, v]: [Val<'t>; 3]) -> Result<[Val<'t>; 3]> {
    let [m, v] = adam_moments(step, m, v)?;
    let heading = if step.flag("use_nesterov")? { averaged(m, step.gradient, step.get("beta1")?) } else { m };
    Ok([var - adam_move(step, heading, v)?, m, v])
}

fn amsgrad<'t>(step: &Step<'t>, [var, m, v, peak]: [Val<'t>; 4]) -> Result<[Val<'t>; 4]> {
    let [m, v] = adam_moments(step, m, v)?;
    let peak = peak.maximum(v);
    Ok([var - adam_move(step, m, peak)?, m, v, peak])
}

fn ada_max<'t>(step: &Step<'t>, [var, m, peak]: [Val<'t>; 3]) -> Result<[Val<'t>; 3]> {
    let m = averaged(m, step.gradient, step.get("beta1")?);
    let peak = (peak * step.get("beta2")?).maximum(step.gradient.abs());
    Ok([var - step.get("lr")? / (1.0 - step.get("beta1_power")?) * m / (peak + step.get("epsilon")?), m, peak])
}

/// With `multiply_linear_by_lr`, every term is scaled by the rate, which may then be 0.
fn ftrl<'t>(step: &Step<'t>, [var, old_squares, linear]: [Val<'t>; 3]) -> Result<[Val<'t>; 3]> {
    let (rate, l1, l2, power) = (step.get("lr")?, step.get("l1")?, step.get("l2")?, -step.get("lr_power")?);
    let (unit, divisor) = if step.flag("multiply_linear_by_lr")? { (rate, rate.like(1)) } else { (rate.like(1), rate) };
    let is_sound = divisor.greater(0) & rate.minimum(l1).minimum(l2).minimum(power).greater_equal(0);
    if step.is_sparse() {
        is_sound.check("lr must be positive, l1 and l2 not negative, and lr_power not positive", &[]);
    }
    let shrinkage = step.optional("l2_shrinkage").unwrap_or(var.like(0));
    let squares = old_squares + step.gradient.square();
    let (curvature, old_curvature) = (squares.pow(power) / divisor, old_squares.pow(power) / divisor);
    let linear = linear + (step.gradient + var * shrinkage * 2) * unit - (curvature - old_curvature) * var;
    let next = -shrunk(linear, l1 * unit) / (curvature + l2 * unit * 2);
    Ok([linear.abs().greater(l1 * unit).select(next, 0), squares, linear])
}

/// The step is longer where the gradient has the sign of its average.
fn sign_agreement<'t>(step: &Step<'t>, [var, m]: [Val<'t>; 2]) -> Result<[Val<'t>; 2]> {
    let m = averaged(m, step.gradient, step.get("beta")?);
    let agreement = step.get("sign_decay")? * step.gradient.sign() * m.sign();
    let scale = match step.optional("logbase") {
        Some(log_base) => (log_base * agreement).exp(),
        None => step.get("alpha")? + agreement,
    };
    Ok([var - step.get("lr")? * scale * step.gradient, m])
}
