//! Recognising an activation however it was spelled, by the values that it takes.
//!
//! A few elementwise instructions on one tensor and on scalars are a function of one number. It is tried at each of its
//! own constants, densely around zero and at every magnitude, against the activations that TFLite has operators for.

use std::collections::{BTreeMap, BTreeSet};

use thalweg_graph::attr::entry;
use thalweg_ir::{Binary, Builder, Compare, Prim, Type, Unary, Val};
use thalweg_tensor::{DType, Result, Tensor};

use super::raise::{At, Form};
use super::writer::{Operand, Writer};

const MAX_INSTRUCTIONS: usize = 12;
/// Beyond this, the usual spellings overflow where the operators do not.
const MAX_MAGNITUDE: i32 = 11;

#[derive(Clone, Copy)]
enum Activation {
    Clamp(&'static str, [f32; 2]),
    LeakyRelu(f32),
    HardSwish,
    Gelu {
        is_approximate: bool,
    },
    /// ELU, with a factor below zero and another above, as SELU has.
    Elu([f32; 2]),
    Softplus,
}

impl Activation {
    /// Those that may take these values at 1, at -1 and far below.
    fn candidates([at_one, at_minus_one, far_below]: [f32; 3]) -> [Activation; 10] {
        [
            Activation::Clamp("RELU", [0.0, f32::INFINITY]),
            Activation::Clamp("RELU6", [0.0, 6.0]),
            Activation::Clamp("RELU_N1_TO_1", [-1.0, 1.0]),
            Activation::LeakyRelu(-at_minus_one),
            Activation::HardSwish,
            Activation::Gelu { is_approximate: false },
            Activation::Gelu { is_approximate: true },
            Activation::Elu([1.0; 2]),
            Activation::Elu([-far_below, at_one]),
            Activation::Softplus,
        ]
    }

    fn of(self, x: Val<'_>) -> Val<'_> {
        match self {
            Activation::Clamp(_, [low, high]) => x.maximum(f64::from(low)).minimum(f64::from(high)),
            Activation::LeakyRelu(slope) => x.less(0).select(x * f64::from(slope), x),
            Activation::HardSwish => x * (x / 6 + 0.5).maximum(0).minimum(1),
            Activation::Gelu { is_approximate: false } => x * 0.5 * (-x / 2f64.sqrt()).unary(Unary::Erfc),
            Activation::Gelu { is_approximate: true } => {
                x * (x * (x.square() * 0.044715 + 1) * (8.0 / std::f64::consts::PI).sqrt()).sigmoid()
            }
            Activation::Elu([below, above]) => x.less(0).select(x.expm1() * f64::from(below), x * f64::from(above)),
            Activation::Softplus => x.maximum(0) + (-x.abs()).exp().log1p(),
        }
    }

    fn write(self, writer: &mut Writer<'_>, x: &Operand) -> Result<Operand> {
        let apply = |writer: &mut Writer<'_>, name, x: &Operand, options| {
            writer.elementwise(name, std::slice::from_ref(x), options, x.dtype, &x.shape)
        };
        match self {
            Activation::Clamp(name, _) => apply(writer, name, x, Vec::new()),
            Activation::LeakyRelu(slope) => apply(writer, "LEAKY_RELU", x, vec![entry("alpha", slope)]),
            Activation::HardSwish => apply(writer, "HARD_SWISH", x, Vec::new()),
            Activation::Gelu { is_approximate } => apply(writer, "GELU", x, vec![entry("approximate", is_approximate)]),
            Activation::Elu([1.0, 1.0]) => apply(writer, "ELU", x, Vec::new()),
            Activation::Elu([below, above]) => {
                let elu = apply(writer, "ELU", x, Vec::new())?;
                let bent = Activation::LeakyRelu(below / above).write(writer, &elu)?;
                if above == 1.0 { Ok(bent) } else { writer.formula([&bent], |[bent]| bent * f64::from(above)) }
            }
            // From 20 on it is its argument, to the last bit.
            Activation::Softplus => writer.formula([x], |[x]| (x.minimum(20).exp() + 1).log().maximum(x)),
        }
    }
}

/// Whether it can be a step of an activation, and then whether it bends. None of these jumps at a constant of its own.
fn bends(at: At<'_>) -> Option<bool> {
    match at.prim() {
        _ if at.arg(at.args().len().checked_sub(1)?).dtype() != DType::F32 => None,
        Prim::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div) | Prim::Unary(Unary::Neg) => Some(false),
        Prim::Compare(Compare::Less | Compare::LessEqual) => Some(false),
        Prim::Binary(Binary::Max | Binary::Min | Binary::Pow) | Prim::Select => Some(true),
        Prim::Unary(Unary::Abs | Unary::Erf | Unary::Erfc | Unary::Tanh | Unary::Exp | Unary::Expm1 | Unary::Log1p) => {
            Some(true)
        }
        _ => None,
    }
}

/// The longest run of instructions up to this one that is an activation.
pub(super) fn activation<'f>(writer: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let (mut members, mut frontier, mut found) = (Vec::new(), BTreeSet::from([root.value]), None);
    while let Some(at) = frontier
        .pop_last()
        .map(|value| root.at(value))
        .filter(|&at| bends(at).is_some() && members.len() < MAX_INSTRUCTIONS)
    {
        members.insert(0, at);
        frontier.extend(at.args().iter().filter(|&&arg| root.at(arg).number().is_none()));
        let is_closed = frontier.len() == 1
            && root.dtype() == DType::F32
            && members.iter().any(|&member| bends(member) == Some(true));
        if let Some(x) = frontier
            .first()
            .map(|&x| root.at(x))
            .filter(|x| is_closed && x.dtype() == DType::F32 && x.len() == root.len())
        {
            found = identify(writer, &members).map(|activation| (x, activation)).or(found);
        }
    }
    found.map(|(x, activation)| Form::new([x], move |writer, [x]| activation.write(writer, x)))
}

fn identify(writer: &Writer<'_>, members: &[At<'_>]) -> Option<Activation> {
    let constants = members.iter().flat_map(|member| member.args().iter().filter_map(|&arg| member.at(arg).number()));
    let sizes = (0..128).map(|step| step as f32 / 15.5).chain((-12..=MAX_MAGNITUDE).map(|power| 10f32.powi(power)));
    let sizes = sizes
        .chain(constants.filter(|constant| constant.abs() < 1e12).flat_map(|constant| [constant, constant * 1.01]));
    let probes: Vec<_> = [1.0, -1.0, -1e4].into_iter().chain(sizes.flat_map(|size| [size, -size])).collect();

    let builder = Builder::evaluating(writer.machine.clone());
    let (x, mut vals) = (builder.constant(Tensor::vector(probes.clone())), BTreeMap::new());
    for member in members {
        let operand = |&arg| {
            vals.get(&arg)
                .copied()
                .unwrap_or_else(|| member.at(arg).number().map_or(x, |number| x.like(f64::from(number))))
        };
        let args: Vec<_> = member.args().iter().map(operand).collect();
        vals.insert(member.value, builder.push(member.prim().clone(), &args, Type { dtype: member.dtype(), ..x.ty() }));
    }
    let got = vals.pop_last()?.1.tensor().ok()?;
    let got = got.values::<f32>().ok()?;
    Activation::candidates([got[0], got[1], got[2]]).into_iter().find(|candidate| {
        // A curve may be spelled with a cancellation, which costs a rounding of its argument.
        let slack = if matches!(candidate, Activation::Clamp(..) | Activation::LeakyRelu(_)) { 0.0 } else { 4e-7 };
        let agrees =
            |((x, got), want): ((&f32, &f32), &f32)| (got - want).abs() <= 1e-6 * want.abs() + slack * x.abs().min(8.0);
        let is_sound = !matches!(candidate, Activation::Elu([_, above]) if *above <= 0.0);
        is_sound
            && candidate
                .of(x)
                .tensor()
                .is_ok_and(|want| want.values().is_ok_and(|want| probes.iter().zip(got).zip(want).all(agrees)))
    })
}
