//! The innermost loops: the tiles times a few channels of one panel of filters, at one line of six points.
//!
//! A point's first pass evaluates the weights as it goes, which hides that work among its multiply-adds, and leaves them
//! for the later passes.

use super::{DEPTH, VECTORS, transform};
use crate::simd::{FLOATS_IN_A_LINE, Vector, prefetch, prefetch_near};

/// Fewer tiles could not hide the latency of a multiply-add.
pub(super) const MIN_TILES: usize = 3;

pub(super) struct Sliver {
    /// `[3, depth]` rows: the taps across. The next sliver's follow them.
    pub(super) weights: *const f32,
    pub(super) depth: usize,
    /// `[tiles, DEPTH]` at each point, with the distance between points.
    pub(super) inputs: (*const f32, usize),
    /// A row for each tile at each point, likewise.
    pub(super) sums: (*mut f32, usize),
    /// At least `MIN_TILES`.
    pub(super) tiles: usize,
    /// Whether the sums hold those of earlier channels.
    pub(super) accumulates: bool,
}

type Row<V> = [V; VECTORS];

/// The weights at one point.
pub(super) type Workspace<V> = [Row<V>; DEPTH];

/// Some tiles at one point.
struct Pass<'a, V> {
    sliver: &'a Sliver,
    inputs: *const f32,
    sums: *mut f32,
    /// Where the weights at this point are, or are to go.
    weights: *mut Row<V>,
    point: f32,
    /// The next sliver's weights, and how far to go into them for every two channels.
    ahead: (*const f32, usize),
}

impl Sliver {
    /// # Safety
    /// The fields are valid as they are described.
    #[inline(always)]
    pub(super) unsafe fn multiply<V: Vector>(&self, workspace: &mut Workspace<V>) {
        let (len, taps) = (VECTORS * V::LANES, self.weights.cast::<Row<V>>().cast_mut());
        // The sums, a row of weights, an input and the point must fit the registers.
        let passes = self.tiles.div_ceil(if V::REGISTERS == 32 { 13 } else { 6 });
        let (share, spare) = (self.tiles / passes, self.tiles % passes);
        let mut ahead = (self.weights.wrapping_add(3 * self.depth * len), len.div_ceil(passes).min(FLOATS_IN_A_LINE));
        for (across, point) in transform::POINTS.into_iter().enumerate() {
            // At zero and at infinity, the polynomial is its first tap and its last.
            let given = [(0, taps), (5, taps.wrapping_add(2 * self.depth))].into_iter().find(|(at, _)| *at == across);
            let mut pass = Pass {
                sliver: self,
                inputs: self.inputs.0.wrapping_add(across * self.inputs.1),
                sums: self.sums.0.wrapping_add(across * self.sums.1),
                weights: given.map_or(workspace.as_mut_ptr(), |(_, tap)| tap),
                point,
                ahead,
            };
            for index in 0..passes {
                let tiles = share + usize::from(index < spare);
                // SAFETY: passed on, and only the workspace is written to.
                unsafe { if index == 0 && given.is_none() { pass.of::<true>(tiles) } else { pass.of::<false>(tiles) } }
            }
            ahead = pass.ahead;
        }
    }
}

impl<V: Vector> Pass<'_, V> {
    #[inline(always)]
    unsafe fn of<const EVALUATES: bool>(&mut self, tiles: usize) {
        macro_rules! one_of {
            ($($count:literal)*) => {
                match tiles {
                    // SAFETY: as for `Sliver::multiply`.
                    $($count if const { $count <= 6 || V::REGISTERS == 32 } => unsafe { self.run::<$count, EVALUATES>() },)*
                    _ => unreachable!("a pass fits the registers"),
                }
            };
        }
        one_of!(3 4 5 6 7 8 9 10 11 12 13)
    }

    /// Does the next tiles.
    #[inline(always)]
    unsafe fn run<const TILES: usize, const EVALUATES: bool>(&mut self) {
        let (mut sums, depth, (mut ahead, pace)) = ([[V::zero(); VECTORS]; TILES], self.sliver.depth, self.ahead);
        // The next pass's inputs follow these.
        let mut next = self.inputs.wrapping_add(TILES * DEPTH);
        // SAFETY: as for `Sliver::multiply`.
        unsafe {
            if self.sliver.accumulates {
                for (at, sum) in sums.as_flattened_mut().iter_mut().enumerate() {
                    *sum = V::load(self.sums.add(at * V::LANES));
                }
            }
            let mut cursor = Cursor { inputs: self.inputs, taps: self.sliver.weights, weights: self.weights };
            for _ in 0..depth / 2 {
                prefetch_near(next);
                if 2 * TILES > FLOATS_IN_A_LINE {
                    prefetch_near(next.wrapping_add(TILES));
                }
                prefetch(ahead);
                (next, ahead) = (next.wrapping_add(2 * TILES), ahead.wrapping_add(pace));
                cursor.add_channel::<TILES, EVALUATES>(&mut sums, self.point, depth);
                cursor.add_channel::<TILES, EVALUATES>(&mut sums, self.point, depth);
            }
            if depth % 2 == 1 {
                cursor.add_channel::<TILES, EVALUATES>(&mut sums, self.point, depth);
            }
            for (at, sum) in sums.as_flattened().iter().enumerate() {
                sum.store(self.sums.add(at * V::LANES));
            }
        }
        self.inputs = self.inputs.wrapping_add(TILES * DEPTH);
        (self.sums, self.ahead.0) = (self.sums.wrapping_add(TILES * VECTORS * V::LANES), ahead);
    }
}

/// Where one channel is.
struct Cursor<V> {
    inputs: *const f32,
    taps: *const f32,
    weights: *mut Row<V>,
}

impl<V: Vector> Cursor<V> {
    #[inline(always)]
    unsafe fn add_channel<const TILES: usize, const EVALUATES: bool>(
        &mut self,
        sums: &mut [Row<V>; TILES],
        point: f32,
        depth: usize,
    ) {
        let (mut weights, len) = ([V::zero(); VECTORS], VECTORS * V::LANES);
        // SAFETY: as for `Sliver::multiply`.
        unsafe {
            if EVALUATES {
                for (vector, weight) in weights.iter_mut().enumerate() {
                    let first = self.taps.add(vector * V::LANES);
                    let taps = [V::load(first), V::load(first.add(depth * len)), V::load(first.add(2 * depth * len))];
                    *weight = transform::taps_at(taps, point);
                }
                self.weights.write(weights);
            } else {
                weights = self.weights.read();
            }
            for (tile, sums) in sums.iter_mut().enumerate() {
                let factor = V::splat(*self.inputs.add(tile * DEPTH));
                for (sum, weight) in sums.iter_mut().zip(weights) {
                    *sum = factor.mul_add(weight, *sum);
                }
            }
            (self.inputs, self.taps, self.weights) = (self.inputs.add(1), self.taps.add(len), self.weights.add(1));
        }
    }
}
