//! Elementwise primitives. LiteRT computes in `float32`, `int32` and `int64`, so narrower types widen for each step.

use thalweg_formats::proto::AttrEntry;
use thalweg_ir::{Binary, Compare, Prim, Unary};
use thalweg_tensor::DType::{BF16, Bool, F16, F32, F64, I32, I64, U32, U64};
use thalweg_tensor::{DType, Result, Shape};

use super::formulas;
use super::writer::{Operand, Writer, refusal};

/// Every operator that broadcasts does so for this many axes, and the commonest for one more.
const MAX_RANK: usize = 4;

fn operator(prim: &Prim, dtype: DType) -> Option<&'static str> {
    Some(match (prim, dtype) {
        (Prim::Unary(op), _) => match (op, dtype) {
            (Unary::Neg, F32 | I32 | I64) => "NEG",
            (Unary::Abs, F32 | I32) => "ABS",
            (Unary::Sign, F32 | F64 | I32) => "SIGN",
            (Unary::Not, Bool) => "LOGICAL_NOT",
            (Unary::Floor, F32) => "FLOOR",
            (Unary::Ceil, F32) => "CEIL",
            (Unary::Round, F32) => "ROUND",
            (Unary::Sqrt, F32) => "SQRT",
            (Unary::Rsqrt, F32) => "RSQRT",
            (Unary::Exp, F32) => "EXP",
            (Unary::Log, F32) => "LOG",
            (Unary::Sin, F32) => "SIN",
            (Unary::Cos, F32) => "COS",
            (Unary::Tanh, F32) => "TANH",
            (Unary::Sigmoid, F32) => "LOGISTIC",
            _ => return None,
        },
        (Prim::Binary(op), _) => match (op, dtype) {
            (Binary::Add, F32 | I32 | I64) => "ADD",
            (Binary::Sub, F32 | I32 | I64) => "SUB",
            (Binary::Mul, F32 | I32 | I64) => "MUL",
            (Binary::Max, F32 | I32 | I64) => "MAXIMUM",
            (Binary::Min, F32 | I32 | I64) => "MINIMUM",
            (Binary::FloorMod, F32 | I32 | I64) => "FLOOR_MOD",
            (Binary::Div, F32 | I32) => "DIV",
            (Binary::FloorDiv, F32 | I32) => "FLOOR_DIV",
            (Binary::Pow, F32 | I32) => "POW",
            (Binary::Atan2, F32 | F64) => "ATAN2",
            (Binary::Xor, I32) => "BITWISE_XOR",
            (Binary::Shr, I32) => "RIGHT_SHIFT",
            (Binary::And | Binary::Min, Bool) => "LOGICAL_AND",
            (Binary::Or | Binary::Max, Bool) => "LOGICAL_OR",
            (Binary::Xor, Bool) => "NOT_EQUAL",
            _ => return None,
        },
        (Prim::Compare(Compare::Equal), Bool | F32 | I32 | I64) => "EQUAL",
        (Prim::Compare(Compare::NotEqual), Bool | F32 | I32 | I64) => "NOT_EQUAL",
        (Prim::Compare(Compare::Less), F32 | I32 | I64) => "LESS",
        (Prim::Compare(Compare::LessEqual), F32 | I32 | I64) => "LESS_EQUAL",
        _ => return None,
    })
}

impl Writer<'_> {
    pub(super) fn arithmetic(
        &mut self,
        prim: &Prim,
        args: &[Operand],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Operand> {
        let own = args[0].dtype;
        if let Some(name) = operator(prim, own) {
            return self.elementwise(name, args, Vec::new(), dtype, shape);
        }
        let wide = if own == U32 { I64 } else { own.widened() };
        if wide != own {
            let args = args.iter().map(|arg| self.cast(arg, wide)).collect::<Result<Vec<_>>>()?;
            let result = self.primitive(
                prim,
                &args,
                if dtype == own && !matches!(prim, Prim::Compare(_)) { wide } else { dtype },
                shape,
            )?;
            return self.cast(&result, dtype);
        }
        let formula = formulas::find(prim, own).ok_or_else(|| refusal(format_args!("{} of {own}", prim.mnemonic())))?;
        let result = self.formula([&args[0], &args[args.len() - 1]], |[x, y]| formula(x, y))?;
        self.broadcast(&result, shape)
    }

    /// An operator that broadcasts its operands, in the shapes that cost it least.
    pub(super) fn elementwise(
        &mut self,
        name: &str,
        args: &[Operand],
        options: Vec<AttrEntry>,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Operand> {
        let max_rank = MAX_RANK + usize::from(matches!(name, "ADD" | "SUB" | "MUL"));
        let (len, stretches) = (shape.iter().product(), name != "ATAN2");
        let in_stored_shape = args
            .iter()
            .find_map(Operand::stored_shape)
            .filter(|stored| stretches && stored.len() <= max_rank)
            .and_then(|stored| {
                let is_per_column = |arg: &Operand| {
                    arg.len() == 1
                        || [arg.shape.last(), shape.last()] == [stored.last(); 2] && Some(&arg.len()) == stored.last()
                };
                let fit = |arg: &Operand| match arg.stored_shape() {
                    Some(own) => (own == stored && arg.len() == len).then(|| arg.reshaped(stored)),
                    None => is_per_column(arg).then(|| arg.reshaped(&[arg.len()][..usize::from(arg.len() > 1)])),
                };
                Some((args.iter().map(fit).collect::<Option<Vec<_>>>()?, stored.clone()))
            });
        let is_direct =
            shape.len() <= max_rank && Some(shape.len()) == args.iter().map(Operand::rank).max() && stretches;
        let (args, own): (Vec<_>, Shape) = match in_stored_shape {
            Some(found) => found,
            None if is_direct => (args.into(), shape.into()),
            None => {
                let flat = |arg: &Operand| {
                    Ok(if arg.len() == 1 && stretches {
                        arg.reshaped(&[1])
                    } else {
                        self.broadcast(arg, shape)?.reshaped(&[len])
                    })
                };
                (args.iter().map(flat).collect::<Result<_>>()?, [len][..].into())
            }
        };
        Ok(self.operator(name, &Vec::from_iter(&args), options, dtype, &own).reshaped(shape))
    }

    pub(super) fn cast(&mut self, x: &Operand, dtype: DType) -> Result<Operand> {
        let (from, stored) = (x.dtype, x.stored_shape().unwrap_or(&x.shape));
        let through = match (from, dtype) {
            _ if from == dtype => return Ok(x.clone()),
            _ if x.value().is_some() => return self.primitive(&Prim::Cast, std::slice::from_ref(x), dtype, &x.shape),
            (U64, I64) | (I64, U64) => return Ok(self.bitcast(x, dtype)),
            _ if from.is_complex() || dtype.is_complex() => return Err(refusal("complex numbers")),
            (U64, other) | (other, U64) if other.is_float() => {
                return Err(refusal(format_args!("a cast from {from} to {dtype}")));
            }
            (U64, _) | (_, U64) => I64,
            (F16 | BF16, other) | (other, F16 | BF16) if other != F32 => F32,
            _ => {
                return Ok(self.operator("CAST", &[&x.reshaped(stored)], Vec::new(), dtype, stored).reshaped(&x.shape));
            }
        };
        let between = self.cast(x, through)?;
        self.cast(&between, dtype)
    }

    /// The result keeps the shape if the widths are the same, and is flat otherwise.
    pub(super) fn bitcast(&mut self, x: &Operand, dtype: DType) -> Operand {
        let (from, to) = (x.dtype.width(), dtype.width());
        let len = x.len() * from / to;
        let shape = if from == to { x.shape.clone() } else { [len][..].into() };
        match x.value().and_then(|value| value.reinterpreted(dtype, &shape).ok()) {
            _ if x.dtype == dtype => x.clone(),
            Some(value) => Operand::constant(value),
            None if from == to => self.operator("BITCAST", &[x], Vec::new(), dtype, &shape),
            None if from > to => self
                .operator("BITCAST", &[&x.reshaped(&[x.len()])], Vec::new(), dtype, &[x.len(), from / to])
                .reshaped(&shape),
            None => self.operator("BITCAST", &[&x.reshaped(&[len, to / from])], Vec::new(), dtype, &shape),
        }
    }
}
