//! Computing only the pixels that a strided layer will read.
//!
//! A 1×1 convolution with a stride of 2 ignores three pixels in four, and a residual network has one after each stage.
//! A sweep back finds the coarsest grid on which each value is read. A sweep forward computes it there alone: arithmetic
//! takes slices of its operands, and a window takes longer strides.

use std::sync::Arc;

use num_integer::gcd;
use smallvec::{SmallVec, smallvec};
use thalweg_ir::{Builder, Function, Inst, Machine, Prim, Size, Type, Val};
use thalweg_tensor::Result;

/// Along each axis, the distance between the elements that matter, from the first on. It is 1 unless the size is fixed.
type Grid = SmallVec<[usize; 4]>;

pub(crate) fn subsample(machine: &Arc<Machine>, function: Function) -> Result<Function> {
    let grids = grids(&function);
    if grids.iter().flatten().flatten().all(|&step| step == 1) {
        return Ok(function);
    }
    let builder = Builder::rebuilding(machine.clone(), &function.hints);
    let mut copies: Vec<Option<(Val<'_>, &Grid)>> = vec![None; grids.len()];
    for (index, inst) in function.insts.iter().enumerate() {
        let Some(grid) = &grids[index] else { continue };
        builder.set_origin(function.origins[index]);
        let (mut prim, mut args) = (inst.prim.clone(), SmallVec::<[Val<'_>; 4]>::new());
        for (position, &(arg, held)) in inst.args.iter().filter_map(|arg| copies[arg.index()].as_ref()).enumerate() {
            let wanted = reads(&function, inst, position, grid);
            let steps: Grid = wanted.iter().zip(held).map(|(wanted, held)| wanted / held).collect();
            args.push(match &mut prim {
                Prim::Conv { axes, .. } | Prim::Pool { axes, .. } if position == 0 => {
                    axes.iter_mut().zip(1..).for_each(|(axis, at)| axis.stride = axis.stride * grid[at] / held[at]);
                    arg
                }
                _ => sliced(arg, &steps),
            });
        }
        copies[index] = Some((builder.push(prim, &args, thinned(&inst.ty, grid)), grid));
    }
    let results: Vec<_> = function.results.iter().filter_map(|result| Some(copies[result.index()]?.0)).collect();
    Ok(builder.finish(&results)?.function)
}

/// The grid to compute each value on, unless it is dead.
fn grids(function: &Function) -> Vec<Option<Grid>> {
    let mut grids = vec![None::<Grid>; function.insts.len()];
    function.results.iter().for_each(|&result| grids[result.index()] = Some(dense(&function[result].ty)));
    for (index, inst) in function.insts.iter().enumerate().rev() {
        let is_kept = inst.prim.may_fail() || matches!(inst.prim, Prim::Param { .. });
        let grid = match (grids[index].take(), &inst.prim) {
            (None, _) if !is_kept => continue,
            (Some(grid), prim) if prim.is_elementwise() => grid,
            (Some(mut grid), Prim::Conv { axes, .. } | Prim::Pool { axes, .. }) => {
                (grid[0], grid[axes.len() + 1]) = (1, 1);
                grid
            }
            _ => dense(&inst.ty),
        };
        for (position, arg) in inst.args.iter().enumerate() {
            let read = reads(function, inst, position, &grid);
            let common = grids[arg.index()].get_or_insert_with(|| read.clone());
            common.iter_mut().zip(read).for_each(|(common, step)| *common = gcd(*common, step));
        }
        grids[index] = Some(grid);
    }
    grids
}

/// The grid on which an instruction reads one operand, to compute its own result on `grid`.
fn reads(function: &Function, inst: &Inst, position: usize, grid: &Grid) -> Grid {
    let source = &function[inst.args[position]].ty;
    let mut steps = dense(source);
    match &inst.prim {
        prim if prim.is_elementwise() => {
            let axes = steps.iter_mut().zip(&source.dims).rev().zip(grid.iter().rev());
            axes.filter(|((_, size), _)| **size != Size::ONE).for_each(|((step, _), own)| *step = *own);
        }
        Prim::Conv { axes, .. } | Prim::Pool { axes, .. } if position == 0 => {
            for (axis, at) in axes.iter().zip(1..) {
                let places = source.dims[at].fixed().map(|size| Size::from((size as usize).div_ceil(axis.stride)));
                if axis.taps == Size::ONE && axis.before == Size::ZERO && places.as_ref() == Some(&inst.ty.dims[at]) {
                    steps[at] = if inst.ty.dims[at].fixed() > Some(1) { axis.stride * grid[at] } else { 1 };
                }
            }
        }
        _ => {}
    }
    steps
}

fn dense(ty: &Type) -> Grid {
    smallvec![1; ty.rank()]
}

fn thinned(ty: &Type, grid: &Grid) -> Type {
    let thin =
        |(size, &step): (&Size, _)| size.fixed().map_or(size.clone(), |size| (size as usize).div_ceil(step).into());
    Type { dtype: ty.dtype, dims: ty.dims.iter().zip(grid).map(thin).collect() }
}

fn sliced<'t>(val: Val<'t>, steps: &Grid) -> Val<'t> {
    if steps.iter().all(|&step| step == 1) {
        return val;
    }
    let prim =
        Prim::Slice { starts: vec![Size::ZERO; steps.len()], steps: steps.iter().map(|&it| it as i64).collect() };
    val.builder().push(prim, &[val], thinned(&val.ty(), steps))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::subsample;
    use crate::testing::check_pass;

    #[test]
    fn the_last_block_of_a_stage_computes_one_pixel_in_four() {
        check_pass(
            subsample,
            "fn(%x: f32[n, 7, 8, 2], stable %wide: f32[3, 3, 2, 2], stable %point: f32[1, 1, 2, 2], stable %bias: f32[2]) {
               %mixed: f32[n, 7, 8, 2] = conv %x, %wide [1] [3, 1, 1, 1] [3, 1, 1, 1]
               %biased = add %mixed, %bias
               %expanded: f32[n, 7, 8, 2] = conv %biased, %point [1] [1, 1, 1, 0] [1, 1, 1, 0]
               %sum = add %expanded, %x
               %next: f32[n, 4, 4, 2] = conv %sum, %point [1] [1, 2, 1, 0] [1, 2, 1, 0]
               %shortcut: f32[n, 4, 2, 2] = pool.max %sum [1, 2, 1, 0] [1, 4, 1, 0]
               return %next, %shortcut
             }",
            expect![[r#"
                fn(%in0: f32[n, 7, 8, 2], stable %in1: f32[3, 3, 2, 2], stable %in2: f32[1, 1, 2, 2], stable %in3: f32[2]) {
                  %0: f32[n, 4, 4, 2] = conv %in0, %in1 [1] [3, 2, 1, 1] [3, 2, 1, 1]
                  %1: f32[n, 4, 4, 2] = add %0, %in3
                  %2: f32[n, 4, 4, 2] = conv %1, %in2 [1] [1, 1, 1, 0] [1, 1, 1, 0]
                  %3: f32[n, 4, 4, 2] = slice %in0 [0, 0, 0, 0] [1, 2, 2, 1]
                  %4: f32[n, 4, 4, 2] = add %2, %3
                  %5: f32[n, 4, 4, 2] = conv %4, %in2 [1] [1, 1, 1, 0] [1, 1, 1, 0]
                  %6: f32[n, 4, 2, 2] = pool.max %4 [1, 1, 1, 0] [1, 2, 1, 0]
                  return %5, %6
                }
            "#]],
        );
    }

    #[test]
    fn a_value_that_is_also_read_whole_or_from_padding_stays_whole() {
        check_pass(
            subsample,
            "fn(%x: f32[n, 6, 2], stable %w: f32[1, 2, 2]) {
               %kept = tanh %x
               %a: f32[n, 3, 2] = conv %kept, %w [1] [1, 2, 1, 0]
               %padded = exp %x
               %b: f32[n, 4, 2] = conv %padded, %w [1] [1, 2, 1, 1]
               return %kept, %a, %b
             }",
            expect![[r#"
                fn(%in0: f32[n, 6, 2], stable %in1: f32[1, 2, 2]) {
                  %0: f32[n, 6, 2] = tanh %in0
                  %1: f32[n, 3, 2] = conv %0, %in1 [1] [1, 2, 1, 0]
                  %2: f32[n, 6, 2] = exp %in0
                  %3: f32[n, 4, 2] = conv %2, %in1 [1] [1, 2, 1, 1]
                  return %0, %1, %3
                }
            "#]],
        );
    }
}
