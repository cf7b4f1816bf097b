//! Sets of integers or strings, which lie along the last axis.

use super::tensor::{Sparse, assemble, count_of, ravel, sizes_of, unravel};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::host("DenseToDenseSetOperation", |call| {
        combine(call, Sets::dense(&call.inputs[0])?, Sets::dense(&call.inputs[1])?)
    }),
    Op::host("DenseToSparseSetOperation", |call| combine(call, Sets::dense(&call.inputs[0])?, Sets::sparse(call, 1)?)),
    Op::host("SparseToSparseSetOperation", |call| combine(call, Sets::sparse(call, 0)?, Sets::sparse(call, 3)?)),
    Op::host("SetSize", size),
];

/// An element of a tensor of integers or of strings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Token<'a> {
    Number(i64),
    Text(&'a Text),
}

pub(super) fn tokens(tensor: &Tensor) -> Result<Vec<Token<'_>>> {
    Ok(match tensor.dtype() {
        DType::String => tensor.values()?.iter().map(Token::Text).collect(),
        _ => tensor.ints()?.into_iter().map(Token::Number).collect(),
    })
}

fn tensor_of<'a>(dtype: DType, tokens: impl Iterator<Item = Token<'a>>) -> Result<Tensor> {
    let (mut numbers, mut texts) = (Vec::new(), Vec::new());
    tokens.for_each(|token| match token {
        Token::Number(number) => numbers.push(number),
        Token::Text(text) => texts.push(text.clone()),
    });
    if dtype == DType::String {
        Ok(Tensor::vector(texts))
    } else {
        Tensor::from_ints(dtype, &[numbers.len()], &numbers)
    }
}

/// A member, after the flat position of its set.
type Member<'a> = (i64, Token<'a>);

struct Sets<'a> {
    /// Without the last axis.
    shape: Vec<i64>,
    /// In order, and distinct.
    members: Vec<Member<'a>>,
}

impl<'a> Sets<'a> {
    fn new(shape: &[i64], sets: impl Iterator<Item = i64>, values: &'a Tensor) -> Result<Self> {
        require!(shape.len() >= 2, "sets need a tensor of rank 2 or more, not of shape {shape:?}");
        let shape = &shape[..shape.len() - 1];
        count_of(shape)?;
        let mut members: Vec<_> = sets.zip(tokens(values)?).collect();
        members.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::sort_unstable);
        members.sort();
        members.dedup();
        Ok(Sets { shape: shape.into(), members })
    }

    fn dense(tensor: &'a Tensor) -> Result<Self> {
        let shape: Vec<_> = tensor.shape().iter().map(|&size| size as i64).collect();
        Sets::new(&shape, (0..tensor.len() as i64).map(|at| at / shape[shape.len() - 1]), tensor)
    }

    fn sparse(call: &'a Call<'_>, first_input: usize) -> Result<Self> {
        let sparse = Sparse::of(&call.inputs[first_input..])?;
        if call.attr("validate_indices")? { sparse.check_bounds_and_order() } else { sparse.check_bounds() }?;
        let sets = sparse.indices.iter().map(|index| ravel(&index[..index.len() - 1], sparse.shape));
        Sets::new(sparse.shape, sets, sparse.values)
    }

    /// The members that the other has too, or those that it lacks.
    fn filtered(self, other: &Sets<'a>, is_shared: bool) -> Vec<Member<'a>> {
        let mut others = other.members.iter().peekable();
        let keep = |member: &Member<'a>| {
            while others.next_if(|&other| other < member).is_some() {}
            (others.peek() == Some(&member)) == is_shared
        };
        self.members.into_iter().filter(keep).collect()
    }
}

fn combine<'a>(call: &Call<'_>, a: Sets<'a>, b: Sets<'a>) -> Result<Vec<Tensor>> {
    require!(a.shape == b.shape, "the shapes {:?} and {:?} of all but the last axis differ", a.shape, b.shape);
    let mut shape = a.shape.clone();
    let members = match &call.attr::<&str>("set_operation")?.to_ascii_lowercase()[..] {
        "a-b" => a.filtered(&b, false),
        "b-a" => b.filtered(&a, false),
        "intersection" => a.filtered(&b, true),
        "union" => {
            let mut members = [a.filtered(&b, false), b.members].concat();
            members.sort();
            members
        }
        other => bail!("the operation must be a-b, b-a, intersection or union, not {other:?}"),
    };
    let (mut indices, mut leading, mut largest) = (Vec::new(), shape.clone(), 0);
    for set in members.chunk_by(|a, b| a.0 == b.0) {
        unravel(set[0].0, &shape, &mut leading);
        (0..set.len() as i64).for_each(|place| indices.extend(leading.iter().copied().chain([place])));
        largest = largest.max(set.len() as i64);
    }
    shape.push(largest);
    Ok(assemble(indices, tensor_of(call.attr("T")?, members.into_iter().map(|(_, token)| token))?, shape)?.into())
}

fn size(call: &mut Call<'_>) -> Result<Vec<Tensor>> {
    let sets = Sets::sparse(call, 0)?;
    let mut sizes = Tensor::zeros(DType::I32, &sizes_of(&sets.shape)?)?;
    let counts = sizes.values_mut::<i32>()?;
    sets.members.iter().for_each(|&(set, _)| counts[set as usize] += 1);
    Ok([sizes].into())
}
