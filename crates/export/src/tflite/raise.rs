//! The operators that several primitives amount to. A rule is a plain function, where `None` means no match.

use thalweg_graph::attr::entry;
use thalweg_ir::{Binary, Function, Prim, Reduction, Unary, Value};
use thalweg_tensor::{DType, Result, Shape, Tensor};

use super::writer::{Operand, Writer};
use super::{activations, layers};
use crate::program::shape_of;

type Rule = for<'f> fn(&Writer<'_>, At<'f>) -> Option<Form<'f>>;
type Write<'f> = dyn FnOnce(&mut Writer<'_>, &[Operand]) -> Result<Operand> + 'f;

const RULES: &[Rule] = &[
    fake_quant,
    neutral,
    softmax,
    log_softmax,
    mean,
    squared_difference,
    prelu,
    transposed_product,
    layers::average_pool,
    layers::padded_max_pool,
    layers::transposed_conv,
    layers::resize_nearest,
    layers::resize_bilinear,
    activations::activation,
    division_as_product,
];

/// How to write a value from others. The result may have any shape that holds its elements.
pub(super) struct Form<'f> {
    pub(super) operands: Vec<Value>,
    pub(super) write: Box<Write<'f>>,
}

impl<'f> Form<'f> {
    pub(super) fn new<const N: usize>(
        operands: [At<'f>; N],
        write: impl FnOnce(&mut Writer<'_>, [&Operand; N]) -> Result<Operand> + 'f,
    ) -> Form<'f> {
        let write =
            move |writer: &mut Writer<'_>, operands: &[Operand]| write(writer, std::array::from_fn(|at| &operands[at]));
        Form { operands: operands.iter().map(|operand| operand.value).collect(), write: Box::new(write) }
    }
}

pub(super) fn form<'f>(writer: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let form =
        (root.dtype() == DType::F32 && root.len() > 0).then(|| RULES.iter().find_map(|rule| rule(writer, root)))??;
    form.operands.iter().all(|&operand| root.at(operand).len() > 0).then_some(form)
}

/// An instruction within its function.
#[derive(Clone, Copy)]
pub(super) struct At<'f> {
    pub(super) function: &'f Function,
    pub(super) uses: &'f [u32],
    pub(super) value: Value,
}

impl PartialEq for At<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<'f> At<'f> {
    pub(super) fn at(self, value: Value) -> At<'f> {
        At { value, ..self }
    }

    pub(super) fn prim(self) -> &'f Prim {
        &self.function[self.value].prim
    }

    pub(super) fn args(self) -> &'f [Value] {
        &self.function[self.value].args
    }

    pub(super) fn arg(self, position: usize) -> At<'f> {
        self.at(self.args()[position])
    }

    pub(super) fn dtype(self) -> DType {
        self.function[self.value].ty.dtype
    }

    pub(super) fn shape(self) -> Shape {
        shape_of(&self.function[self.value].ty)
    }

    pub(super) fn len(self) -> usize {
        self.shape().iter().product()
    }

    /// Itself, if nothing else needs it.
    pub(super) fn sole(self) -> Option<At<'f>> {
        (self.uses[self.value.index()] == 1).then_some(self)
    }

    pub(super) fn constant(self) -> Option<&'f Tensor> {
        if let Prim::Const(tensor) = self.prim() { Some(tensor) } else { None }
    }

    pub(super) fn number(self) -> Option<f32> {
        self.constant()?.item().ok().copied()
    }

    pub(super) fn binary(self, op: Binary) -> Option<[At<'f>; 2]> {
        (*self.prim() == Prim::Binary(op)).then(|| [self.arg(0), self.arg(1)])
    }

    /// The first match with the operands in this order or the other.
    pub(super) fn either<T>(self, op: Binary, matcher: impl Fn(At<'f>, At<'f>) -> Option<T>) -> Option<T> {
        let [a, b] = self.binary(op)?;
        matcher(a, b).or_else(|| matcher(b, a))
    }

    pub(super) fn unary(self, op: Unary) -> Option<At<'f>> {
        (*self.prim() == Prim::Unary(op)).then(|| self.arg(0))
    }

    /// What it is a reshape of, or else itself.
    pub(super) fn unshaped(self) -> At<'f> {
        if *self.prim() == Prim::Reshape { self.arg(0) } else { self }
    }

    /// What it reduces along the last axis.
    fn of_rows(self, op: Reduction) -> Option<At<'f>> {
        (*self.prim() == Prim::Reduce { op, axis: self.shape().len().checked_sub(1)? }).then(|| self.arg(0))
    }

    /// What it divides, and by which number.
    fn quotient(self) -> Option<(At<'f>, f32)> {
        let divided = self.binary(Binary::Div).and_then(|[x, divisor]| Some((x, divisor.number()?)));
        divided.or_else(|| self.either(Binary::Mul, |x, factor| Some((x, factor.number()?.recip()))))
    }
}

/// A layer that was never adapted to its data subtracts zeros and divides by ones.
fn neutral<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let unit = match root.prim() {
        Prim::Binary(Binary::Add | Binary::Sub) => 0.0,
        Prim::Binary(Binary::Mul | Binary::Div) => 1.0,
        _ => return None,
    };
    let is_neutral = root.arg(1).constant()?.values::<f32>().ok()?.iter().all(|&element| element == unit);
    (is_neutral && root.arg(0).len() == root.len()).then(|| Form::new([root.arg(0)], |_, [x]| Ok(x.clone())))
}

/// Integers are multiplied much faster than they are divided.
fn division_as_product<'f>(writer: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let operands =
        root.binary(Binary::Div).filter(|[_, divisor]| writer.is_for_integers && divisor.constant().is_some())?;
    Some(Form::new(operands, |writer, operands| {
        let factor = writer.formula([operands[1]], |[divisor]| 1.0 / divisor)?;
        writer.formula([operands[0], &factor], |[x, factor]| x * factor)
    }))
}

/// `x`, of `x - max(x)`.
fn unshifted(shifted: At<'_>) -> Option<At<'_>> {
    let [x, top] = shifted.binary(Binary::Sub)?;
    (top.of_rows(Reduction::Max)? == x).then_some(x)
}

fn softmax<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let by_reciprocal = root.either(Binary::Mul, |weights, share| {
        share.binary(Binary::Div).filter(|[one, _]| one.number() == Some(1.0)).map(|[_, total]| [weights, total])
    });
    let [weights, _] = by_reciprocal
        .or(root.binary(Binary::Div))
        .filter(|[weights, total]| total.of_rows(Reduction::Sum) == Some(*weights))?;
    let x = unshifted(weights.unary(Unary::Exp)?)?;
    Some(Form::new([x], |writer, [x]| Ok(writer.map("SOFTMAX", &[x], vec![entry("beta", 1f32)]))))
}

fn log_softmax<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let [shifted, log] = root.binary(Binary::Sub)?;
    let x = unshifted(log.unary(Unary::Log)?.of_rows(Reduction::Sum)?.unary(Unary::Exp).filter(|&it| it == shifted)?)?;
    Some(Form::new([x], |writer, [x]| Ok(writer.map("LOG_SOFTMAX", &[x], Vec::new()))))
}

fn mean<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let (sum, count) = root.quotient()?;
    let (sum, &Prim::Reduce { op: Reduction::Sum, axis }) = (sum.unshaped(), sum.unshaped().prim()) else {
        return None;
    };
    (sum.arg(0).shape()[axis] as f32 == count)
        .then(|| Form::new([sum.arg(0)], move |writer, [x]| Ok(writer.reduce("MEAN", x, axis))))
}

fn squared_difference<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let [difference, _] = root.binary(Binary::Mul).filter(|[a, b]| a == b && root.uses[a.value.index()] == 2)?;
    Some(Form::new(difference.binary(Binary::Sub)?, move |writer, operands| {
        writer.elementwise("SQUARED_DIFFERENCE", &operands.map(Operand::clone), Vec::new(), DType::F32, &root.shape())
    }))
}

/// `relu(x) + c * relu(-x)`, as Keras spells it.
fn prelu<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let rectified = |at: At<'f>| at.either(Binary::Max, |x, zero| (zero.number()? == 0.0).then_some(x));
    let (x, factor) = root.either(Binary::Add, |above, leak| {
        let x = rectified(above).filter(|x| x.shape() == root.shape() && x.shape().len() <= 4)?;
        leak.either(Binary::Mul, |below, factor| {
            (rectified(below)?.unary(Unary::Neg)? == x && factor.constant()?.len() > 1).then_some((x, factor))
        })
    })?;
    Some(Form::new([x, factor], |writer, [x, factor]| {
        let slope = writer.formula([factor], |[factor]| -factor)?;
        Ok(writer.map("PRELU", &[x, &slope], Vec::new()))
    }))
}

/// A product reads a matrix that is transposed as it lies.
fn transposed_product<'f>(_: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let flips = |at: At<'f>| match at.prim() {
        Prim::Transpose(order) => order[..order.len() - 2].iter().copied().eq(0..order.len() - 2) && !order.is_sorted(),
        _ => false,
    };
    let operands = (*root.prim() == Prim::Dot).then(|| [root.arg(0), root.arg(1)])?;
    let flipped = [flips(operands[0]) && operands[1].constant().is_none(), flips(operands[1])];
    let operands = [0, 1].map(|at| if flipped[at] { operands[at].arg(0) } else { operands[at] });
    flipped
        .contains(&true)
        .then(|| Form::new(operands, move |writer, [a, b]| writer.product(a, b, flipped, &root.shape())))
}

/// The last step of a `FakeQuant` node with one range, whose first two clamp to that.
fn fake_quant<'f>(writer: &Writer<'_>, root: At<'f>) -> Option<Form<'f>> {
    let origin = |at: At<'f>| root.function.origins[at.value.index()];
    if !writer.is_for_integers
        || *root.prim() != Prim::Select
        || !writer.program.origins[origin(root) as usize].op.starts_with("FakeQuant")
    {
        return None;
    }
    let mut steps = std::iter::successors(Some(root.arg(1)), |at| {
        Some(at.at(*at.args().first()?)).filter(|_| origin(*at) == origin(root))
    });
    let [below, low] = steps.find_map(|step| step.binary(Binary::Max))?;
    let ([x, high], low) = (below.binary(Binary::Min)?, low.number()?);
    let high = high.number().filter(|&high| low < high)?;
    Some(Form::new([x], move |writer, [x]| {
        Ok(writer.map("FAKE_QUANT", &[x], vec![entry("min", low), entry("max", high), entry("num_bits", 8i64)]))
    }))
}
