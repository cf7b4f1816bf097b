//! What a trace assumed about its inputs.

use thalweg_tensor::{DType, Tensor};

use crate::Size;
use crate::size::SMALLEST_SYMBOL;

/// A claim about a size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Guard {
    Zero(Size),
    NotZero(Size),
    NotNegative(Size),
}

impl Guard {
    fn holds(&self, symbols: &[i64]) -> bool {
        match self {
            Guard::Zero(size) => size.eval(symbols) == 0,
            Guard::NotZero(size) => size.eval(symbols) != 0,
            Guard::NotNegative(size) => size.eval(symbols) >= 0,
        }
    }

    pub(crate) fn is_evident(&self) -> bool {
        let is_positive = |size: &Size| size.lower_bound().is_some_and(|low| low > 0);
        match self {
            Guard::Zero(size) => *size == Size::ZERO,
            Guard::NotZero(size) => is_positive(size) || is_positive(&(&Size::ZERO - size)),
            Guard::NotNegative(size) => size.lower_bound().is_some_and(|low| low >= 0),
        }
    }
}

/// What one input must be like.
#[derive(Clone, Debug)]
pub(crate) struct Expectation {
    pub(crate) dtype: DType,
    /// A size is either fixed, or free to be the value of a symbol.
    pub(crate) shape: Vec<Option<usize>>,
    /// Set if the trace depended on the very elements.
    pub(crate) value: Option<Tensor>,
}

/// Where a symbol gets its value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Size { input: usize, axis: usize },
    Element { input: usize, index: usize },
}

/// The inputs for which a traced function is valid.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    pub(crate) inputs: Vec<Expectation>,
    pub(crate) symbols: Vec<Source>,
    /// Elements of integer inputs that were too small to become symbols: the input, the position and the value.
    pub(crate) elements: Vec<(usize, usize, i64)>,
    pub(crate) claims: Vec<Guard>,
}

impl Guards {
    /// Each thing that is assumed of the inputs but their dtypes and fixed sizes, as text.
    pub fn describe(&self) -> Vec<String> {
        let symbols = self.symbols.iter().enumerate().map(|(symbol, source)| match (Size::symbol(symbol), source) {
            (name, Source::Size { input, axis }) => format!("{name} = size {axis} of %in{input} >= {SMALLEST_SYMBOL}"),
            (name, Source::Element { input, index }) => format!("{name} = %in{input}[{index}] >= {SMALLEST_SYMBOL}"),
        });
        let values = self
            .inputs
            .iter()
            .enumerate()
            .filter_map(|(input, expected)| Some(format!("%in{input} = {}", expected.value.as_ref()?.summary(8))));
        let elements = self.elements.iter().map(|(input, index, value)| format!("%in{input}[{index}] = {value}"));
        let claims = self.claims.iter().map(|claim| match claim {
            Guard::Zero(size) => format!("{size} = 0"),
            Guard::NotZero(size) => format!("{size} != 0"),
            Guard::NotNegative(size) => format!("{size} >= 0"),
        });
        symbols.chain(values).chain(elements).chain(claims).collect()
    }

    /// Whether the function is valid for these inputs. If so, `symbols` has the value of each symbol.
    pub fn admit(&self, inputs: &[&Tensor], symbols: &mut impl Extend<i64>) -> bool {
        let meets = |(expected, input): (&Expectation, &&Tensor)| {
            input.dtype() == expected.dtype
                && input.rank() == expected.shape.len()
                && expected.shape.iter().zip(input.shape()).all(|(size, &given)| size.is_none_or(|size| size == given))
                && expected.value.as_ref().is_none_or(|value| value == *input)
        };
        if !self.inputs.iter().zip(inputs).all(meets) {
            return false;
        }
        let element = |input: usize, index: usize| match inputs[input].values::<i32>() {
            Ok(values) => values.get(index).map(|&value| value.into()),
            Err(_) => inputs[input].values::<i64>().ok()?.get(index).copied(),
        };
        let value = |source: &Source| match *source {
            Source::Size { input, axis } => inputs[input].shape()[axis] as i64,
            Source::Element { input, index } => element(input, index).unwrap_or(0),
        };
        let values: smallvec::SmallVec<[i64; 8]> = self.symbols.iter().map(value).collect();
        let holds = values.iter().all(|&value| value >= SMALLEST_SYMBOL)
            && self.elements.iter().all(|&(input, index, value)| element(input, index) == Some(value))
            && self.claims.iter().all(|claim| claim.holds(&values));
        symbols.extend(values.into_iter().filter(|_| holds));
        holds
    }
}
