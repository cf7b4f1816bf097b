//! Evaluating primitives on strings and handles, which are not plain bytes.

use std::borrow::Cow;

use thalweg_kernels::strided::Layout;
use thalweg_tensor::{DType, Element, Result, Tensor, Text, allowance, bail, element_count, error};

use crate::eval::evaluate;
use crate::{Binary, Compare, Inst, Machine, Prim, Type};

/// Elements move as their positions do.
pub(crate) fn moved<T: Element>(machine: &Machine, inst: &Inst, args: &[&Tensor], symbols: &[i64]) -> Result<Tensor> {
    let supplies =
        inst.prim.moves().ok_or_else(|| error!("arithmetic is not defined on strings, resources or variants"))?;
    let (shape, mut moved) = (inst.ty.shape(symbols)?, Vec::new());
    allowance::reserve(&mut moved, element_count(&shape)?)?;
    if let Prim::Concat { axis } = inst.prim {
        let parts = args.iter().map(|arg| arg.values::<T>()).collect::<Result<Vec<_>>>()?;
        let rows: usize = if shape.contains(&0) { 0 } else { shape[..axis].iter().product() };
        for (row, part) in (0..rows).flat_map(|row| parts.iter().map(move |part| (row, part))) {
            moved.extend_from_slice(&part[row * (part.len() / rows)..][..part.len() / rows]);
        }
        return Tensor::new(&shape, moved);
    }
    if let (Prim::Gather { .. }, [_], Ok(picks)) = (&inst.prim, args[0].shape(), args[args.len() - 1].values::<i64>()) {
        let source = args[0].values::<T>()?;
        // A bad index gets its error below.
        if picks.iter().all(|&pick| (pick as u64) < source.len() as u64) {
            moved.extend(picks.iter().map(|&pick| source[pick as usize].clone()));
            return Tensor::new(&shape, moved);
        }
    }
    // Each source, after the position of its first element.
    let (mut sources, mut operands, mut end) = (Vec::new(), Vec::new(), 0);
    for (at, &arg) in args.iter().enumerate() {
        operands.push(if supplies(at) {
            sources.push((end, arg.values::<T>()?));
            let mut positions = Tensor::zeros(DType::I64, arg.shape())?;
            positions.values_mut()?.iter_mut().zip(end..).for_each(|(slot, position)| *slot = position);
            end += arg.len() as i64;
            positions
        } else {
            arg.clone()
        });
    }
    let on_positions = Inst { ty: Type { dtype: DType::I64, ..inst.ty.clone() }, ..inst.clone() };
    let positions = evaluate(machine, &on_positions, &operands.iter().collect::<Vec<_>>(), symbols)?;
    moved.extend(positions.values::<i64>()?.iter().map(|&position| {
        let (first, source) = sources[sources.partition_point(|&(first, _)| first <= position) - 1];
        source[(position - first) as usize].clone()
    }));
    Tensor::new(&shape, moved)
}

pub(crate) fn combine_strings(prim: &Prim, args: &[&Tensor], shape: &[usize]) -> Result<Tensor> {
    match prim {
        Prim::Compare(Compare::Equal) => pairwise(args, shape, |a, b| a == b),
        Prim::Compare(Compare::NotEqual) => pairwise(args, shape, |a, b| a != b),
        Prim::Binary(Binary::Add) => pairwise(args, shape, |a, b| Text::from([&a[..], b].concat())),
        _ => bail!("strings can only be joined and tested for equality"),
    }
}

fn pairwise<T: Element>(args: &[&Tensor], shape: &[usize], combine: impl Fn(&Text, &Text) -> T) -> Result<Tensor> {
    let count = element_count(shape)?;
    allowance::admit(count.saturating_mul(size_of::<T>()))?;
    let stretched = |at: usize| -> Result<Cow<'_, [Text]>> {
        let (strings, layout) = (args[at].values::<Text>()?, Layout::broadcast(args[at].shape(), shape));
        let fits = strings.len() == count;
        Ok(if fits { strings.into() } else { (0..count).map(|at| strings[layout.locate(at)].clone()).collect() })
    };
    Tensor::new(
        shape,
        match (args[0].values::<Text>()?, args[1].values::<Text>()?) {
            (left, [b]) => left.iter().map(|a| combine(a, b)).collect(),
            ([a], right) => right.iter().map(|b| combine(a, b)).collect(),
            _ => stretched(0)?.iter().zip(&*stretched(1)?).map(|(a, b)| combine(a, b)).collect(),
        },
    )
}
