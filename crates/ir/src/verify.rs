//! The typing rules. What guards vouch for, such as a slice's bounds, is not a matter of types.

use thalweg_tensor::{DType, Result, require};

use crate::{Function, Prim, Size, Type};

impl Function {
    pub fn verify(&self) -> Result<()> {
        for (index, inst) in self.insts.iter().enumerate() {
            require!(
                inst.args.iter().all(|arg| arg.index() < index),
                Internal,
                "instruction {index} comes before an operand"
            );
            let args: Vec<_> = inst.args.iter().map(|&arg| &self[arg].ty).collect();
            check(&inst.prim, &args, &inst.ty).map_err(|error| error.about(format_args!("instruction {index}")))?;
        }
        require!(
            self.results.iter().all(|result| result.index() < self.insts.len()),
            Internal,
            "a result does not exist"
        );
        Ok(())
    }
}

pub(crate) fn check(prim: &Prim, args: &[&Type], ty: &Type) -> Result<()> {
    let operands = || args.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    require!(is_well_typed(prim, args, ty), Internal, "{} cannot make {ty} from {}", prim.mnemonic(), operands());
    Ok(())
}

fn is_well_typed(prim: &Prim, args: &[&Type], ty: &Type) -> bool {
    let (rank, dims) = (ty.rank(), &ty.dims[..]);
    let keeps_dtype = |args: &[&Type]| args.iter().all(|arg| arg.dtype == ty.dtype);
    let is_wide = |arg: &Type| arg.dtype == arg.dtype.widened();
    let is_index = |arg: &Type| matches!(arg.dtype, DType::I32 | DType::I64);
    let differs_along = |arg: &Type, axis: usize| {
        axis < rank && arg.rank() == rank && (0..rank).all(|at| at == axis || arg.dims[at] == dims[at])
    };
    let all_stretch = args.iter().all(|arg| stretches(&arg.dims, dims));
    match (prim, args) {
        (Prim::Param { .. }, []) => true,
        (Prim::Const(tensor), []) => *ty == Type::fixed(tensor.dtype(), tensor.shape()),
        (Prim::Sizes(sizes), []) => is_index(ty) && ty.count() == sizes.len().into(),
        (Prim::Iota, []) => ty.dtype == DType::I64 && rank == 1,
        (Prim::Unary(_) | Prim::Broadcast, [_]) | (Prim::Binary(_), [_, _]) => all_stretch && keeps_dtype(args),
        (Prim::Compare(_), [a, b]) => all_stretch && a.dtype == b.dtype && ty.dtype == DType::Bool,
        (Prim::Select, [which, _, _]) => all_stretch && which.dtype == DType::Bool && keeps_dtype(&args[1..]),
        (Prim::Cast, [_]) => all_stretch,
        (Prim::Bitcast, [x]) => x.dtype.is_plain() && ty.dtype.is_plain(),
        (Prim::Reshape, [x]) => keeps_dtype(args) && (!x.is_fixed() || !ty.is_fixed() || x.count() == ty.count()),
        (Prim::Transpose(order), [x]) => {
            let is_order = x.rank() == rank && order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
            keeps_dtype(args) && is_order && order.iter().map(|&axis| &x.dims[axis]).eq(dims)
        }
        (Prim::Slice { starts, steps }, [x]) | (Prim::Pad { starts, steps }, [x, _]) => {
            keeps_dtype(args) && [x.rank(), starts.len(), steps.len()] == [rank; 3]
        }
        (&Prim::Concat { axis }, [_, ..]) => keeps_dtype(args) && args.iter().all(|arg| differs_along(arg, axis)),
        (&Prim::Gather { axis, batch }, [x, indices]) => {
            let has_axes = batch <= axis && axis < x.rank() && batch <= indices.rank();
            x.dtype == ty.dtype
                && is_index(indices)
                && has_axes
                && [&x.dims[..axis], &indices.dims[batch..], &x.dims[axis + 1..]].concat() == dims
        }
        (Prim::Scatter(_), [base, indices, updates]) => {
            *base == ty && is_index(indices) && updates.dtype == ty.dtype && updates.rank() + 1 == indices.rank() + rank
        }
        (&Prim::Reduce { axis, .. }, [x]) => {
            keeps_dtype(args) && is_wide(x) && differs_along(x, axis) && dims[axis] == Size::ONE
        }
        (&Prim::Scan { axis, .. }, [x]) => *x == ty && is_wide(x) && axis < rank,
        (&Prim::ArgExtreme { axis, .. }, [x]) => {
            ty.dtype == DType::I64 && is_wide(x) && differs_along(x, axis) && dims[axis] == Size::ONE
        }
        (Prim::TopK, [x]) => ty.dtype == DType::I64 && is_wide(x) && differs_along(x, rank.saturating_sub(1)),
        (Prim::Dot, [a, b]) => match (&a.dims[..], &b.dims[..], dims) {
            ([left @ .., m, k], [right @ .., depth, n], [batch @ .., rows, columns]) => {
                keeps_dtype(args)
                    && is_wide(ty)
                    && (m, k, n) == (rows, depth, columns)
                    && stretches(left, batch)
                    && stretches(right, batch)
            }
            _ => false,
        },
        (Prim::Conv { axes, .. }, [x, filter]) => {
            keeps_dtype(args) && is_wide(ty) && [x.rank(), filter.rank(), axes.len() + 2] == [rank; 3]
        }
        (Prim::Pool { axes, .. }, [x]) => keeps_dtype(args) && is_wide(ty) && [x.rank(), axes.len() + 2] == [rank; 2],
        (Prim::Adjoint { axes, .. }, [x, dy]) => {
            keeps_dtype(args) && ty.dtype == DType::F32 && [x.rank(), dy.rank(), axes.len() + 2] == [rank; 3]
        }
        (Prim::Integer { .. }, [x, ..]) => x.dtype.width() == 1 && ty.dtype.is_integer(),
        (Prim::Check(_), [condition, ..]) => condition.dtype == DType::Bool && rank == 0,
        _ => false,
    }
}

fn stretches(from: &[Size], to: &[Size]) -> bool {
    from.len() <= to.len() && from.iter().rev().zip(to.iter().rev()).all(|(own, size)| own == size || *own == Size::ONE)
}
