//! An operator's tensors with their quantization.
//!
//! The attribute `absent` lists the optional inputs that the node lacks. A tensor such as `input_2`, `output_0` or
//! `intermediate_4` is quantized if the node has the attributes `input_2_scales`, `_zero_points` and `_axis`.

use std::ops::RangeInclusive;

use thalweg_formats::tflite::{Activation, Quantization};
use thalweg_ir::quant::{Multiplier, Output, Ties};

use crate::prelude::*;

/// The levels of a tensor that has one scale.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) dtype: DType,
    pub(super) scale: f32,
    pub(super) zero: i32,
}

#[derive(Clone)]
pub(super) struct Operand<'t> {
    pub(super) val: Val<'t>,
    /// With no scales if it is not quantized.
    pub(super) quantization: Quantization,
}

pub(super) fn levels_of(dtype: DType) -> Result<RangeInclusive<i32>> {
    Ok(match dtype {
        DType::I8 => i8::MIN.into()..=i8::MAX.into(),
        DType::U8 => 0..=u8::MAX.into(),
        DType::I16 => i16::MIN.into()..=i16::MAX.into(),
        DType::I32 => i32::MIN..=i32::MAX,
        _ => bail!("{dtype} cannot hold quantized numbers"),
    })
}

impl Grid {
    fn new(dtype: DType, quantization: &Quantization) -> Result<Grid> {
        let (Some(&scale), Some(&zero)) = (quantization.scales.first(), quantization.zero_points.first()) else {
            bail!("a tensor of {dtype} needs a scale here");
        };
        let zero = i32::try_from(zero).ok().filter(|zero| levels_of(dtype).is_ok_and(|levels| levels.contains(zero)));
        let zero = zero.ok_or_else(|| error!("{dtype} cannot have the zero point {}", quantization.zero_points[0]))?;
        require!(scale > 0.0 && scale.is_finite(), "a scale must be positive, not {scale}");
        Ok(Grid { dtype, scale, zero })
    }

    pub(super) fn of_result(node: &Node<'_>) -> Result<Grid> {
        Grid::new(result_dtype(node)?, &quantization(node, "output_0")?)
    }

    pub(super) fn of_intermediate(node: &Node<'_>, position: usize) -> Result<Grid> {
        Grid::new(DType::I32, &quantization(node, &format!("intermediate_{position}"))?)
    }

    /// Its levels from one real number to another.
    pub(super) fn between(self, bounds: [f32; 2], ties: Ties) -> Result<Output> {
        let levels = levels_of(self.dtype)?;
        let level = |real: f32| {
            ((real / self.scale).round() as i32).saturating_add(self.zero).clamp(*levels.start(), *levels.end())
        };
        Ok(Output { dtype: self.dtype, zero: self.zero, clamp: bounds.map(level), ties })
    }

    /// Its levels within the node's activation.
    pub(super) fn activated(self, node: &Node<'_>, ties: Ties) -> Result<Output> {
        self.between(activation(node)?.bounds(), ties)
    }

    pub(super) fn whole(self, ties: Ties) -> Result<Output> {
        self.between(Activation::None.bounds(), ties)
    }

    /// What takes a number with this scale to ours.
    pub(super) fn multiplier_from(self, scale: impl Into<f64>) -> Multiplier {
        Multiplier::new(scale.into() / f64::from(self.scale))
    }
}

impl<'t> Operand<'t> {
    pub(super) fn optional(node: &Node<'t>, position: usize) -> Result<Option<Operand<'t>>> {
        let absent: Vec<usize> = node.optional_attr("absent")?.unwrap_or_default();
        let own = position
            .checked_sub(absent.iter().filter(|&&at| at < position).count())
            .filter(|_| !absent.contains(&position));
        let operand = |&val| Ok(Operand { val, quantization: quantization(node, &format!("input_{position}"))? });
        own.and_then(|own| node.all_inputs().get(own)).map(operand).transpose()
    }

    pub(super) fn of(node: &Node<'t>, position: usize) -> Result<Operand<'t>> {
        Operand::optional(node, position)?.ok_or_else(|| error!("its input {position} is missing"))
    }

    pub(super) fn plain(val: Val<'t>) -> Operand<'t> {
        Operand { val, quantization: Quantization::default() }
    }

    /// Other elements with the same scales.
    pub(super) fn with(&self, val: Val<'t>) -> Operand<'t> {
        Operand { val, quantization: self.quantization.clone() }
    }

    pub(super) fn grid(&self) -> Result<Grid> {
        Grid::new(self.val.dtype(), &self.quantization)
    }

    /// Less the zero point, as `int32`.
    pub(super) fn centred(&self) -> Result<Val<'t>> {
        Ok(self.val.widened() - self.grid()?.zero)
    }

    /// One for each position along the first axis.
    pub(super) fn row_scales(&self) -> Result<Vec<f32>> {
        self.val.rank_at_least(1)?;
        match (&self.quantization.scales[..], self.val.dim(0).pinned() as usize) {
            (&[scale], rows) => Ok(vec![scale; rows]),
            (scales, rows) if scales.len() == rows => Ok(scales.into()),
            (scales, rows) => bail!("{} scales do not fit {rows} filters", scales.len()),
        }
    }

    /// Matrices with as many columns, one below the other.
    pub(super) fn stacked(parts: &[Operand<'t>]) -> Result<Operand<'t>> {
        parts.iter().try_for_each(|part| part.val.dims::<2>().map(drop))?;
        let mut whole = parts[0].with(Val::concat(&Vec::from_iter(parts.iter().map(|part| part.val)), 0));
        if whole.val.dtype().is_integer() {
            whole.quantization.scales = parts.iter().map(Operand::row_scales).collect::<Result<Vec<_>>>()?.concat();
        }
        Ok(whole)
    }

    /// The numbers that it stands for, as `float32`.
    pub(super) fn real(&self) -> Result<Val<'t>> {
        if !self.val.dtype().is_integer() {
            return Ok(self.val.cast(DType::F32));
        }
        let [scales, zeros] = spread(&self.quantization, self.val)?;
        Ok((self.val.cast(DType::F32) - zeros) * scales)
    }
}

pub(super) fn quantization(node: &Node<'_>, tensor: &str) -> Result<Quantization> {
    Ok(Quantization {
        scales: node.optional_attr(&format!("{tensor}_scales"))?.unwrap_or_default(),
        zero_points: node.optional_attr(&format!("{tensor}_zero_points"))?.unwrap_or_default(),
        axis: node.optional_attr(&format!("{tensor}_axis"))?.unwrap_or_default(),
    })
}

/// The scales and the zero points as floats that broadcast with `x`.
fn spread<'t>(Quantization { scales, zero_points, axis }: &Quantization, x: Val<'t>) -> Result<[Val<'t>; 2]> {
    require!(!scales.is_empty(), "a tensor of {} needs a scale here", x.dtype());
    let axis = if scales.len() == 1 { None } else { Some(x.axis(*axis as i64)?) };
    Ok([scales.clone(), zero_points.iter().map(|&zero| zero as f32).collect()].map(|numbers| {
        let vector = x.builder().constant(Tensor::vector(numbers));
        axis.map_or_else(|| vector.reshape(&[]), |axis| vector.along(axis, x.rank()))
    }))
}

/// To the nearest whole number, and ties away from zero, in operations that a loop's machine code has.
pub(super) fn nearest(x: Val<'_>) -> Val<'_> {
    let size = (x.abs() + f64::from(0.5f32.next_down())).floor();
    x.less(0).select(-size, size)
}

/// Floats as the levels of the node's result.
pub(super) fn quantized<'t>(node: &Node<'t>, x: Val<'t>) -> Result<Val<'t>> {
    let (dtype, [scales, zeros]) = (result_dtype(node)?, spread(&quantization(node, "output_0")?, x)?);
    let levels = levels_of(dtype)?;
    Ok((nearest(x / scales) + zeros).maximum(*levels.start()).minimum(*levels.end()).cast(dtype))
}

pub(super) fn result_dtype(node: &Node<'_>) -> Result<DType> {
    Ok(node.output_type(0)?.0)
}

/// An op's results, which a forged file can make other than it declares.
pub(super) fn results<'t>(node: &Node<'t>, results: impl Into<Outputs<'t>>) -> Result<Outputs<'t>> {
    let (results, declared): (Outputs<'t>, _) = (results.into(), node.output_dtypes()?);
    let dtypes: Vec<_> = results.iter().map(|result| result.dtype()).collect();
    require!(dtypes == declared[..], "it gives {dtypes:?}, and its outputs are declared as {declared:?}");
    Ok(results)
}

pub(super) fn activation(node: &Node<'_>) -> Result<Activation> {
    Activation::numbered(node.optional_attr(Activation::OPTION)?.unwrap_or(0))
}

pub(super) fn activated<'t>(node: &Node<'t>, x: Val<'t>) -> Result<Val<'t>> {
    Ok(match activation(node)? {
        Activation::None => x,
        Activation::Relu => x.maximum(0),
        Activation::ReluN1To1 => x.maximum(-1).minimum(1),
        Activation::Relu6 => x.maximum(0).minimum(6),
        Activation::Tanh => x.tanh(),
        Activation::SignBit => x.less(0).cast(x.dtype()),
    })
}
