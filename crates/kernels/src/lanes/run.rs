//! Running a loop, a tile at a time.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::recipe::{Action, Home, Program, Span, Step};
use crate::Machine;
use crate::scratch::Scratch;
use crate::strided::{self, Layout};

/// What a tile's registers may take of the first-level cache.
const TILE_BYTES: usize = 24 << 10;
/// Long enough to hide a step's dispatch.
const MIN_TILE: usize = 256;
const MAX_TILE: usize = 2048;

/// A program with its sizes.
pub struct Bound {
    program: Arc<Program>,
    layouts: Vec<Layout>,
    rows: usize,
    row_len: usize,
    tile_rows: usize,
    /// For each input that looks the same from every tile, the extra register that holds it throughout.
    resident: Vec<Option<usize>>,
    registers: usize,
}

/// The memory of one run of a [`Bound`] loop.
pub struct Operands<'a> {
    inputs: SmallVec<[(*const u8, usize); 8]>,
    outputs: SmallVec<[(*mut u8, usize); 4]>,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: tasks only read the inputs, and each writes the outputs of its own rows.
unsafe impl Sync for Operands<'_> {}

impl<'a> Operands<'a> {
    pub fn new(inputs: impl IntoIterator<Item = &'a [u8]>, outputs: impl IntoIterator<Item = &'a mut [u8]>) -> Self {
        let inputs = inputs.into_iter().map(|bytes| (bytes.as_ptr(), bytes.len()));
        // SAFETY: the borrows last, and keep the outputs apart.
        unsafe { Operands::from_raw(inputs, outputs.into_iter().map(|bytes| (bytes.as_mut_ptr(), bytes.len()))) }
    }

    /// From addresses and lengths in bytes.
    ///
    /// # Safety
    /// They must stay valid for `'a`. An output may coincide with an input where [`Program::may_overwrite`] says so,
    /// and may overlap nothing else.
    pub unsafe fn from_raw(
        inputs: impl IntoIterator<Item = (*const u8, usize)>,
        outputs: impl IntoIterator<Item = (*mut u8, usize)>,
    ) -> Self {
        Operands { inputs: inputs.into_iter().collect(), outputs: outputs.into_iter().collect(), borrow: PhantomData }
    }

    /// # Safety
    /// As for `from_raw`, for the rows that will be run.
    pub(crate) unsafe fn with_null_as(&self, address: *mut u8) -> Operands<'a> {
        let place = |(own, len): (*mut u8, usize)| (if own.is_null() { address } else { own }, len);
        let inputs = self.inputs.iter().map(|&(own, len)| place((own.cast_mut(), len)));
        // SAFETY: passed on.
        unsafe {
            Operands::from_raw(
                inputs.map(|(own, len)| (own.cast_const(), len)),
                self.outputs.iter().copied().map(place),
            )
        }
    }
}

impl Bound {
    /// Each input's layout yields one element for each position of its [`Span`].
    pub fn new(program: Arc<Program>, layouts: Vec<Layout>, rows: usize, row_len: usize) -> Bound {
        assert_eq!(layouts.len(), program.inputs);
        let fitting = TILE_BYTES / (program.width * (program.registers + program.outputs).max(1));
        let tile = 1 << fitting.clamp(MIN_TILE, MAX_TILE).ilog2();
        // Each step on a row's own values costs as much as a hundred elements, unless several rows share it.
        let mut tile_rows = (tile.max(MAX_TILE.min(16 * row_len)) / row_len.max(1)).max(1);
        if row_len == 1 {
            // A whole number of a bias's periods makes it the same in every tile.
            let periods = layouts.iter().filter_map(Layout::period).filter(|period| (2..=MAX_TILE).contains(period));
            if let Some(period) = periods.max() {
                let whole_vectors = period * (16 >> period.trailing_zeros().min(4));
                let unit = if whole_vectors <= 2 * tile { whole_vectors } else { period };
                tile_rows = (tile / unit).max(1) * unit;
            }
        }
        let (resident, registers) = (vec![None; layouts.len()], program.registers);
        let mut bound = Bound { program: program.clone(), layouts, rows, row_len, tile_rows, resident, registers };
        for step in &program.steps {
            let Action::Load(input) = step.action else { continue };
            assert_eq!(bound.layouts[input].len(), bound.count(step, rows));
            if bound.layouts[input].period().is_some_and(|period| bound.count(step, tile_rows).is_multiple_of(period)) {
                bound.resident[input] = Some(bound.registers);
                bound.registers += 1;
            }
        }
        bound
    }

    fn count(&self, step: &Step, rows: usize) -> usize {
        if step.span == Span::Elements { rows * self.row_len } else { rows }
    }

    /// The rows, and the elements in each.
    pub(crate) fn extent(&self) -> [usize; 2] {
        [self.rows, self.row_len]
    }

    pub fn run(&self, machine: &Machine, operands: &Operands<'_>) {
        self.check(operands);
        if self.rows <= self.tile_rows {
            // SAFETY: checked above.
            return unsafe { self.run_rows(operands, std::iter::once(0..self.rows)) };
        }
        let cost = self.tile_rows * self.row_len.max(1) * self.program.work / 2;
        machine.split(self.rows.div_ceil(self.tile_rows), cost, |tiles| {
            // SAFETY: checked above, and `split` hands out each tile once.
            unsafe {
                self.run_rows(
                    operands,
                    std::iter::once(tiles.start * self.tile_rows..(tiles.end * self.tile_rows).min(self.rows)),
                )
            }
        });
    }

    /// Each input is its bytes, or else the number of the output whose old elements it is.
    /// Panics if the loop would read one of those after writing it.
    pub fn run_in_place<'a>(
        &self,
        machine: &Machine,
        inputs: impl Iterator<Item = Result<&'a [u8], usize>>,
        outputs: impl Iterator<Item = &'a mut [u8]>,
    ) {
        let outputs: SmallVec<[_; 4]> = outputs.map(|bytes| (bytes.as_mut_ptr(), bytes.len())).collect();
        let inputs = inputs.enumerate().map(|(input, source)| match source {
            Ok(bytes) => (bytes.as_ptr(), bytes.len()),
            Err(output) => {
                assert!(self.layouts[input].as_dense() == Some(0) && self.program.may_overwrite(input, output));
                (outputs[output].0.cast_const(), outputs[output].1)
            }
        });
        // SAFETY: the borrows last and keep the operands apart, but for the overlaps that were just checked.
        self.run(machine, &unsafe { Operands::from_raw(inputs, outputs.iter().copied()) });
    }

    /// Panics unless the operands hold all that the loop touches.
    pub(crate) fn check(&self, operands: &Operands<'_>) {
        assert_eq!((operands.inputs.len(), operands.outputs.len()), (self.program.inputs, self.program.outputs));
        for step in &self.program.steps {
            if let Action::Load(input) = step.action {
                self.layouts[input].check(operands.inputs[input].1 / step.width);
            }
            if let Home::Output(output) = step.home {
                assert_eq!(operands.outputs[output].1, self.count(step, self.rows) * step.width);
            }
        }
    }

    /// # Safety
    /// The operands have passed [`Bound::check`], the rows exist, and no other thread is running them.
    pub(crate) unsafe fn run_rows(&self, operands: &Operands<'_>, ranges: impl IntoIterator<Item = Range<usize>>) {
        let Program { isa, steps, width, .. } = &*self.program;
        let register_bytes = (self.tile_rows.min(self.rows) * self.row_len.max(1) * width).next_multiple_of(64);
        let mut scratch = Scratch::for_task(self.registers * register_bytes);
        let registers = scratch.values::<u8>(self.registers * register_bytes).as_mut_ptr();
        let register = |index: usize| registers.wrapping_add(index * register_bytes);
        let mut values: SmallVec<[*const u8; 64]> = smallvec![std::ptr::null(); steps.len()];
        let mut addresses = SmallVec::<[*mut u8; 16]>::new();
        // Which rows of a tile the resident registers hold.
        let mut filled = 0..0;

        for range in ranges {
            let mut first = range.start;
            while first < range.end {
                let within = first % self.tile_rows;
                let rows = (self.tile_rows - within).min(range.end - first);
                let is_filled = filled.start <= within && within + rows <= filled.end;
                for (index, step) in steps.iter().enumerate() {
                    let (start, count) = (self.count(step, first), self.count(step, rows));
                    let mut out = match step.home {
                        Home::Register(index) => register(index),
                        Home::Output(output) => operands.outputs[output].0.wrapping_add(start * step.width),
                    };
                    let arg = |at: usize| step.args.get(at).map_or(std::ptr::null(), |&arg| values[arg]);
                    // SAFETY: a register holds a tile of the widest value, the operands were checked, and each
                    // argument is an earlier step of the span and type that the recipe asserted.
                    unsafe {
                        match step.action {
                            Action::Map(kernel) => kernel(out, &[0, 1, 2].map(arg), count),
                            Action::Reserve => {}
                            Action::Native(ref code) => {
                                addresses.clear();
                                addresses.extend(step.args.iter().map(|&arg| values[arg].cast_mut()).chain([out]));
                                code.run(&addresses, count);
                            }
                            Action::Fold(fold) => fold(out, arg(0), rows, self.row_len),
                            Action::Spread => strided::spread(*isa, step.width, out, arg(0), rows, self.row_len),
                            Action::Copy => out.copy_from(arg(0), count * step.width),
                            Action::Load(input) => {
                                let (layout, base) = (&self.layouts[input], operands.inputs[input].0);
                                if let Some(index) = self.resident[input] {
                                    out = register(index).add(self.count(step, within) * step.width);
                                    if !is_filled {
                                        layout.read(*isa, step.width, out, base, start, count);
                                    }
                                } else if let Some(offset) = layout.dense_run(start, count) {
                                    out = base.wrapping_add(offset * step.width).cast_mut();
                                } else {
                                    layout.read(*isa, step.width, out, base, start, count);
                                }
                            }
                        }
                    }
                    values[index] = out;
                }
                if !is_filled {
                    filled = within..within + rows;
                }
                first += rows;
            }
        }
    }
}
