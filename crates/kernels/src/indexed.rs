//! Reading and writing slices at indices that are data.

use thalweg_tensor::{DType, Result, View, bail};

use crate::Machine;
use crate::lanes::{self, Binary};
use crate::reduce::Combine;
use crate::simd::{FLOATS_IN_A_LINE, prefetch_near, specialised};

/// A table's rows are seldom in the cache, so they are asked for this many picks before their turn.
const AHEAD: usize = 8;

/// `out[b, o, i, ..] = source[b, o, indices[b, i], ..]`, for a source seen as `[batch, outer, len, inner]`.
pub fn gather(machine: &Machine, out: &mut [u8], source: View<'_>, indices: &[i64], extents: [usize; 4]) -> Result<()> {
    let ([batch, outer, len, inner], width) = (extents, source.dtype.width());
    if out.is_empty() {
        return Ok(());
    }
    if let Some(at) = indices.iter().position(|&index| index as u64 >= len as u64) {
        bail!("the index {} (at flat position {at}) is not in [0, {len})", indices[at]);
    }
    // A short row moves as one element, with no call.
    let extents = |inner| [indices.len() / batch, outer, len, inner];
    match inner * width {
        2 => pick_rows::<2>(machine, out, source.bytes, indices, extents(1)),
        4 => pick_rows::<4>(machine, out, source.bytes, indices, extents(1)),
        8 => pick_rows::<8>(machine, out, source.bytes, indices, extents(1)),
        16 => pick_rows::<16>(machine, out, source.bytes, indices, extents(1)),
        row => pick_rows::<1>(machine, out, source.bytes, indices, extents(row)),
    }
    Ok(())
}

/// A row is `inner` elements of `WIDTH` bytes.
fn pick_rows<const WIDTH: usize>(
    machine: &Machine,
    out: &mut [u8],
    source: &[u8],
    indices: &[i64],
    extents: [usize; 4],
) {
    let ([picks, outer, len, inner], source) = (extents, source.as_chunks::<WIDTH>().0);
    machine.fill(out.as_chunks_mut().0, inner, WIDTH * inner / 4 + 2, |mut rows, mut out| {
        while !rows.is_empty() {
            let (slab, first) = (rows.start / picks, rows.start % picks);
            let indices = &indices[slab / outer * picks..][first..picks.min(first + rows.len())];
            let (table, own) =
                (&source[slab * len * inner..][..len * inner], out.split_off_mut(..indices.len() * inner));
            let (row, own) = (|index: i64| &table[index as usize * inner..][..inner], own.unwrap_or_default());
            if inner == 1 {
                own.iter_mut().zip(indices).for_each(|(out, &index)| *out = table[index as usize]);
            } else {
                for (at, out) in own.chunks_exact_mut(inner).enumerate() {
                    indices.get(at + AHEAD).inspect(|&&later| prefetch_row(row(later)));
                    out.copy_from_slice(row(indices[at]));
                }
            }
            rows.start += indices.len();
        }
    });
}

/// As much of a row as sets the CPU's own prefetcher going.
#[inline(always)]
fn prefetch_row<T>(row: &[T]) {
    let (start, floats) = (row.as_ptr().cast::<f32>(), (size_of_val(row) / size_of::<f32>()).min(4 * FLOATS_IN_A_LINE));
    for at in (0..floats).step_by(FLOATS_IN_A_LINE).chain(floats.checked_sub(1)) {
        prefetch_near(start.wrapping_add(at));
    }
}

/// Adds up some rows of a table, in order. Panics unless it has them all, each as long as `out`.
pub fn sum_rows(machine: &Machine, out: &mut [f32], table: &[f32], rows: &[i64]) {
    const VECTORS: usize = 4;
    let kernel = specialised!(machine.isa(), fn<V>(out: &mut [f32], table: &[f32], rows: &[i64]) {
        let pitch = out.len();
        for (first, out) in (0..).step_by(VECTORS * V::LANES).zip(out.chunks_mut(VECTORS * V::LANES)) {
            let mut sums = [V::zero(); VECTORS];
            for &row in rows {
                let terms = &table[row as usize * pitch + first..][..out.len()];
                for (vector, sum) in sums.iter_mut().enumerate() {
                    if vector * V::LANES < terms.len() {
                        *sum = *sum + V::load_up_to(terms.as_ptr().add(vector * V::LANES), terms.len() - vector * V::LANES);
                    }
                }
            }
            for (sum, out) in sums.into_iter().zip(out.chunks_mut(V::LANES)) {
                sum.store_up_to(out.as_mut_ptr(), out.len());
            }
        }
    });
    // SAFETY: it has no contract beyond its slices.
    unsafe { kernel(out, table, rows) }
}

/// `out[indices[i], ..] = combiner(out[indices[i], ..], updates[i, ..])` in order, or plain assignment.
/// An index outside `out` is skipped. To combine, the dtype must be one that arithmetic is carried out in.
pub fn scatter(
    machine: &Machine,
    combiner: Option<Binary>,
    dtype: DType,
    out: &mut [u8],
    indices: &[i64],
    updates: &[u8],
) -> Result<()> {
    let kernel = combiner.map(|op| lanes::binary(machine.isa(), op, dtype)).transpose()?;
    let Some(pitch) = updates.len().checked_div(indices.len()).filter(|&pitch| pitch > 0) else { return Ok(()) };
    let rows = (out.len() / pitch) as u64;
    let updates = indices.iter().zip(updates.chunks_exact(pitch)).filter(|&(&index, _)| (index as u64) < rows);
    let updates = updates.map(|(&index, update)| (index as usize, update));
    match (kernel, dtype) {
        // Counting, which is not worth a call for each element.
        (_, DType::I64) if combiner == Some(Binary::Add) && pitch == size_of::<i64>() => {
            let counts = bytemuck::cast_slice_mut::<u8, i64>(out);
            updates
                .for_each(|(row, update)| counts[row] = counts[row].wrapping_add(bytemuck::pod_read_unaligned(update)));
        }
        (Some(kernel), _) => {
            let combine = Combine { kernel, width: dtype.width() };
            updates.for_each(|(row, update)| combine.absorb(&mut out[row * pitch..][..pitch], update));
        }
        (None, _) => updates.for_each(|(row, update)| out[row * pitch..][..pitch].copy_from_slice(update)),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{check_everywhere, noise};

    #[test]
    fn sums_rows_as_a_scalar_loop_does() {
        for width in [1, 3, 4, 15, 16, 17, 54, 63, 64, 65, 130] {
            for rows in [&[][..], &[6], &[3, 0, 6, 3, 3]] {
                let table = noise(7 * width, 1);
                let sum = |column| rows.iter().fold(0.0, |sum, &row| sum + table[row as usize * width + column]);
                let expected: Vec<_> = (0..width).map(sum).collect();
                check_everywhere((width, rows), &expected, 0.0, |machine, out| sum_rows(machine, out, &table, rows));
            }
        }
    }
}
