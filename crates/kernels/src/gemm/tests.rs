use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use thalweg_tensor::DType;

use super::*;
use crate::lanes::{Bound, Operands, Recipe, Span, Unary};
use crate::reference;
use crate::testing::{check_everywhere, machines, noise};

/// One each side of every tile, vector, panel, chunk and block edge.
fn sizes() -> impl Iterator<Item = [usize; 3]> {
    let rows = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 143, 144, 145, 290]
        .into_iter()
        .flat_map(|m| [[m, 33, 2], [m, 9, 7], [m, 5, 70]]);
    let depths = [0, 1, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 383, 384, 385, 767, 769, 6145]
        .into_iter()
        .flat_map(|k| [[9, k, 1], [5, k, 3], [7, k, 5], [7, k, 8], [7, k, 35]]);
    let columns = (0..=18)
        .chain([23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65, 80, 129, 500])
        .flat_map(|n| [[1, 40, n], [14, 40, n]]);
    rows.chain(depths).chain(columns).chain([[150, 70, 300], [1, 400, 900], [2, 7000, 5]])
}

fn expected(count: usize, [m, k, n]: [usize; 3], left: &[f32], right: &[f32]) -> Vec<f32> {
    let (mut out, each) = (vec![0.0; count * m * n], Layout::dense(count));
    reference::dot(
        &machines()[0],
        DType::F32,
        cast_slice_mut(&mut out),
        [(cast_slice(left), &each), (cast_slice(right), &each)],
        [m, k, n],
    )
    .unwrap();
    out
}

fn gemm(machine: &Machine, count: usize, [m, k, n]: [usize; 3]) -> Gemm {
    let (matrices, rows) = (Layout::new(0, &[count], &[(m * k) as isize]), Layout::new(0, &[m], &[k as isize]));
    Gemm::new(machine.isa(), matrices, rows, Layout::dense(count), [k, n])
}

#[test]
fn multiplies_as_a_scalar_loop_does() {
    for size @ [m, k, n] in sizes() {
        let (left, right) = (noise(2 * m * k, 1), noise(2 * k * n, 2));
        let transposed: Vec<f32> =
            (0..right.len()).map(|at| right[at / (k * n) * k * n + at % k * n + at / k % n]).collect();
        let dense = Matrices::dense(2, [k, n]);
        for (source, matrices) in
            [(&transposed, Matrices { strides: [1, k as isize], ..dense.clone() }), (&right, dense)]
        {
            check_everywhere(size, &expected(2, size, &left, &right), 2e-4, |machine, out| {
                let packed = Packed::new(machine, &mut Default::default(), source, &matrices).unwrap();
                gemm(machine, 2, size).run(machine, &Disjoint::new(out), &left, &packed, &Epilogue::NONE);
            });
        }
    }
}

#[test]
fn applies_the_whole_epilogue_once() {
    for size @ [m, k, n] in sizes() {
        let (mut left, right, bias, residual) = (noise(m * k, 1), noise(k * n, 2), noise(n, 3), noise(m * n, 4));
        left.iter_mut().skip(k).take(1).for_each(|x| *x = f32::NAN);
        let finish = |(at, sum): (usize, &f32)| -(sum + bias[at % n] + residual[at]).clamp(-0.5, 2.0);
        let expected: Vec<f32> = expected(1, size, &left, &right).iter().enumerate().map(finish).collect();
        check_everywhere(size, &expected, 2e-4, |machine, out| {
            let mut recipe = Recipe::new(machine.isa());
            let sums = recipe.input(DType::F32, Span::Elements);
            let negated = recipe.unary(Unary::Neg, sums).unwrap();
            recipe.output(negated);
            let bound = Bound::new(Arc::new(recipe.finish()), vec![Layout::dense(m * n)], m * n, 1);
            let (start, bytes) = (out.as_mut_ptr(), size_of_val(out));
            // SAFETY: the loop may overwrite its input, and `out` outlives both.
            let (out, operands) = unsafe {
                (
                    Disjoint::from_raw(start, m * n),
                    Operands::from_raw([(start.cast_const().cast(), bytes)], [(start.cast(), bytes)]),
                )
            };
            // SAFETY: `out` is a copy of the residual where that is to be overwritten, and outlives this.
            let residual = unsafe {
                start.copy_from(residual.as_ptr(), m * n * (k % 2));
                Disjoint::from_raw(if k % 2 == 1 { start } else { residual.as_ptr().cast_mut() }, m * n)
            };
            let epilogue = Epilogue {
                bias: Some(&bias),
                residual: Some(&residual),
                clamp: [-0.5, 2.0],
                then: Some((&bound, &operands)),
            };
            let packed = Packed::temporary(machine, &right, &Matrices::dense(1, [k, n])).unwrap();
            gemm(machine, 1, size).run(machine, &out, &left, &packed, &epilogue);
        });
    }
}
