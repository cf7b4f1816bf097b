//! Machine code for straight-line `f32` arithmetic over arrays.
//!
//! A formula is *traced* by running it on symbols, its values are *allocated* to registers, and a target *encodes* the
//! result. The code does the same operations in the same order as the library's kernels, so it gives the same bits.

#[cfg(any(test, all(target_os = "linux", target_arch = "aarch64")))]
mod aarch64;
mod allocate;
mod spell;
#[cfg(test)]
mod tests;
mod trace;
#[cfg(any(test, target_arch = "x86_64"))]
mod x86;

use std::mem::MaybeUninit;

use allocate::{Body, allocate};
use memmap2::{Mmap, MmapMut};
use smallvec::SmallVec;
pub use spell::Term;
pub(crate) use spell::spell;
use trace::Node;
pub(crate) use trace::{Symbol, Test, Trace};

use crate::Isa;
use crate::simd::{MAX_LANES, Set, specialised};

/// Keeps every displacement within NEON's twelve bits, and a loop within the instruction cache.
const MAX_NODES: usize = 4000;
/// A body is repeated side by side only while it stays this short. A longer one has independent work of its own.
const MAX_UNROLLED_NODES: usize = 400;
const MAX_SPILLS: usize = 256;
/// A constant is stored four times over, so that NEON can load it as a vector.
const CONSTANT_BYTES: usize = 16;

struct Target {
    registers: usize,
    /// An [`Entry`] that runs each loop in turn, for as long as a whole step of it is left.
    emit: fn(&[Body]) -> Vec<u8>,
}

#[cfg(target_arch = "x86_64")]
type Entry = unsafe extern "sysv64" fn(operands: *const *mut u8, bytes: usize, *const [u32; 4], spills: *mut Aligned);
#[cfg(not(target_arch = "x86_64"))]
type Entry = unsafe extern "C" fn(operands: *const *mut u8, bytes: usize, *const [u32; 4], spills: *mut Aligned);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned(#[expect(dead_code, reason = "only machine code reads it")] [f32; MAX_LANES]);

pub(crate) struct Code {
    pages: Mmap,
    constants: Vec<[u32; 4]>,
    isa: Isa,
    inputs: usize,
    nodes: usize,
}

impl Target {
    fn of(isa: Isa) -> Option<Target> {
        match isa.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => Some(x86::AVX2),
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => Some(x86::AVX512),
            // Linux makes the instruction cache coherent when a page becomes executable.
            #[cfg(all(target_os = "linux", target_arch = "aarch64"))]
            Set::Neon => Some(aarch64::NEON),
            _ => None,
        }
    }

    /// The widest body that fits the registers, if any does, and then one for single vectors.
    fn loops(&self, trace: &Trace) -> Vec<Body> {
        let widths = [4, 2].into_iter().filter(|vectors| vectors * trace.nodes.len() <= MAX_UNROLLED_NODES);
        let wide = widths.map(|vectors| allocate(trace, vectors, self.registers)).find(|body| body.spills == 0);
        wide.into_iter().chain([allocate(trace, 1, self.registers)]).collect()
    }
}

impl Code {
    /// `None` if there is no emitter for the instruction set, if the trace is huge, or if executable memory is denied.
    pub(crate) fn new(isa: Isa, trace: &Trace) -> Option<Code> {
        let target = Target::of(isa).filter(|_| trace.nodes.len() + trace.outputs.len() <= MAX_NODES)?;
        let loops = Some(target.loops(trace)).filter(|loops| loops.iter().all(|body| body.spills <= MAX_SPILLS))?;
        let bytes = (target.emit)(&loops);
        let mut pages = MmapMut::map_anon(bytes.len()).ok()?;
        pages.copy_from_slice(&bytes);
        let constant = |node: &Node| if let Node::Constant(bits) = *node { Some([bits; 4]) } else { None };
        Some(Code {
            // This gives up writing, so no page is ever writable and executable at once.
            pages: pages.make_exec().ok()?,
            constants: trace.nodes.iter().filter_map(constant).collect(),
            isa,
            inputs: trace.inputs,
            nodes: trace.nodes.len(),
        })
    }

    /// As many passes over memory as take about as long.
    pub(crate) fn work(&self) -> usize {
        1 + self.nodes / 4
    }

    /// # Safety
    /// `operands` has the trace's inputs and then its outputs, each of `count` elements. An output may be one of the
    /// inputs, and overlaps nothing in any other way.
    pub(crate) unsafe fn run(&self, operands: &[*mut u8], count: usize) {
        let lanes = self.isa.lanes();
        let (bytes, rest) = (4 * (count & !(lanes - 1)), count & (lanes - 1));
        let mut spills = MaybeUninit::<[Aligned; MAX_SPILLS]>::uninit();
        // SAFETY: the pages hold an `Entry` for this CPU, which touches `bytes` of each operand and its own spills.
        unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(self.pages.as_ptr());
            entry(operands.as_ptr(), bytes, self.constants.as_ptr(), spills.as_mut_ptr().cast());
            if rest == 0 {
                return;
            }
            // The last few elements take a detour through whole vectors, which spares every target its masks.
            let mut whole = SmallVec::<[Aligned; 8]>::new();
            let mut detours = SmallVec::<[*mut u8; 8]>::new();
            whole.reserve(operands.len());
            (0..operands.len()).for_each(|at| detours.push(whole.as_mut_ptr().add(at).cast()));
            let widen = specialised!(self.isa, fn<V>(detours: &[*mut u8], inputs: &[*mut u8], skipped: usize, rest: usize) {
                for (detour, input) in detours.iter().zip(inputs) {
                    V::load_first(input.add(skipped).cast(), rest).store(detour.cast());
                }
            });
            let narrow = specialised!(self.isa, fn<V>(detours: &[*mut u8], outputs: &[*mut u8], skipped: usize, rest: usize) {
                for (detour, output) in detours.iter().zip(outputs) {
                    V::load(detour.cast()).store_first(output.add(skipped).cast(), rest);
                }
            });
            widen(&detours, &operands[..self.inputs], bytes, rest);
            entry(detours.as_ptr(), 4 * lanes, self.constants.as_ptr(), spills.as_mut_ptr().cast());
            narrow(&detours[self.inputs..], &operands[self.inputs..], bytes, rest);
        }
    }
}
