use thalweg_tensor::View;

use super::lanes::{Finish, Integers, MAX_BYTES, Unit, on_unit};
use super::{Arithmetic, Multiplier, excess, repeated};
use crate::{Disjoint, Machine};

/// That of the term with the larger scale, which then takes only a shift.
const HALF: Multiplier = Multiplier { mantissa: 1 << 30, exponent: 0 };

/// Covers the result with parts that are whole vectors, but for the last. Each comes with its start.
fn by_vectors(machine: &Machine, out: &mut [u8], cost: usize, work: impl Fn(usize, &mut [u8]) + Sync) {
    let (len, out) = (out.len(), Disjoint::new(out));
    machine.split(len.div_ceil(MAX_BYTES), cost, |vectors| {
        let start = vectors.start * MAX_BYTES;
        // SAFETY: `split` hands out each vector once.
        work(start, unsafe { out.slice(start..len.min(vectors.end * MAX_BYTES)) })
    });
}

pub(super) fn combine(machine: &Machine, arithmetic: &Arithmetic, out: &mut [u8], operands: [View<'_>; 2]) {
    let kernel = on_unit!(Unit::of(machine.isa()), fn<S>(arithmetic: &Arithmetic, out: &mut [u8], operands: [View<'_>; 2]) {
        combine_part::<S>(arithmetic, out, operands)
    });
    let (mut arithmetic, mut operands) = (*arithmetic, operands);
    if let Some(terms) = arithmetic.terms.as_mut().filter(|terms| terms[1] == HALF) {
        terms.reverse();
        arithmetic.zeros.reverse();
        operands.reverse();
    }
    by_vectors(machine, out, MAX_BYTES, |start, out| {
        let operands = operands.map(|operand| View { bytes: &operand.bytes[start..][..out.len()], ..operand });
        // SAFETY: the three are equally long.
        unsafe { kernel(&arithmetic, out, operands) }
    });
}

/// # Safety
/// The operands are as long as the result.
#[inline(always)]
unsafe fn combine_part<S: Integers>(arithmetic: &Arithmetic, out: &mut [u8], [a, b]: [View<'_>; 2]) {
    let Arithmetic { zeros, terms, multiplier, output } = *arithmetic;
    let flips = [S::splat(repeated(excess(a.dtype))), S::splat(repeated(excess(b.dtype)))];
    let offsets = [S::splat(excess(a.dtype) - zeros[0]), S::splat(excess(b.dtype) - zeros[1])];
    let [mut first, mut second] = terms.unwrap_or([multiplier; 2]).map(|term| term.steps(output.ties));
    (first.left, second.left) = (Arithmetic::HEADROOM, Arithmetic::HEADROOM);
    let (first, second) = (first.splat::<S>(), second.splat::<S>());
    let (last, finish) = (multiplier.steps(output.ties).splat::<S>(), Finish::<S>::new(&output));
    for at in (0..out.len()).step_by(S::BYTES) {
        let count = out.len() - at;
        // SAFETY: passed on.
        unsafe {
            let mut wide = S::load_up_to(a.bytes.as_ptr().wrapping_add(at), count).xor(flips[0]).widen();
            let others = S::load_up_to(b.bytes.as_ptr().wrapping_add(at), count).xor(flips[1]).widen();
            for (own, other) in wide.iter_mut().zip(others) {
                let (x, y) = (own.add(offsets[0]), other.add(offsets[1]));
                let combined = match terms {
                    Some([HALF, _]) => x.shl(S::splat(Arithmetic::HEADROOM - 1)).add(second.apply(y)),
                    Some(_) => first.apply(x).add(second.apply(y)),
                    None => x.mul(y),
                };
                *own = last.apply(combined).add(finish.zero);
            }
            finish.bytes(wide).store_up_to(out.as_mut_ptr().wrapping_add(at), count);
        }
    }
}

pub(super) fn look_up(machine: &Machine, out: &mut [u8], x: &[u8], table: &[u8]) {
    let table: &[u8; 256] = table.try_into().expect("a table has an entry for each byte");
    by_vectors(machine, out, MAX_BYTES / 8, |start, out| {
        let x = &x[start..][..out.len()];
        #[cfg(target_arch = "x86_64")]
        if Unit::of(machine.isa()) == Unit::Vnni && is_x86_feature_detected!("avx512vbmi") {
            // SAFETY: both were checked above.
            return unsafe { super::lanes::x86::look_up(out, x, table) };
        }
        out.iter_mut().zip(x).for_each(|(out, &byte)| *out = table[usize::from(byte)]);
    });
}
