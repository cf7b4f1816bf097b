//! One step of a schedule as a C function, and the values of the schedule that it can name.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use thalweg_cpu::Strided;
use thalweg_ir::{Function, Machine, Prim, Value, eval};
use thalweg_opt::{Access, Schedule};
use thalweg_tensor::{DType, Result, Shape, Tensor};

use super::layout::{Layout, gcd};
use super::memory::{Memory, Place};
use super::scalar::stored_type;
use super::vector::Needs;
use super::{list, put};
use crate::program::shape_of;

/// A schedule that is being written.
pub(super) struct Values<'a> {
    pub(super) machine: &'a Arc<Machine>,
    pub(super) schedule: &'a Schedule,
    pub(super) memory: &'a mut Memory,
    pub(super) needs: &'a mut Needs,
    pub(super) places: FxHashMap<Value, Place>,
    pub(super) constants: FxHashMap<Value, Tensor>,
}

impl<'a> Values<'a> {
    pub(super) fn function(&self) -> &'a Function {
        &self.schedule.function
    }

    pub(super) fn dtype(&self, value: Value) -> DType {
        self.function()[value].ty.dtype
    }

    pub(super) fn shape(&self, value: Value) -> Shape {
        shape_of(&self.function()[value].ty)
    }

    pub(super) fn count(&self, value: Value) -> usize {
        self.shape(value).iter().product()
    }

    pub(super) fn layout(&self, access: &Access) -> Result<Layout> {
        Strided::new(self.function(), access, &[]).map(Layout::from)
    }

    /// The elements of a value that no run computes.
    pub(super) fn constant(&mut self, value: Value) -> Result<Option<Tensor>> {
        self.schedule.prepared[value.index()].then(|| self.evaluate(value)).transpose()
    }

    /// The lowering has folded all but what the last few rewrites have made, so this does not go deep.
    fn evaluate(&mut self, value: Value) -> Result<Tensor> {
        if let Some(known) = self.constants.get(&value) {
            return Ok(known.clone());
        }
        let inst = &self.function()[value];
        let args = inst.args.iter().map(|&arg| self.evaluate(arg)).collect::<Result<Vec<_>>>()?;
        let tensor = eval::evaluate(self.machine, inst, &Vec::from_iter(&args), &[])?;
        self.constants.extend((!matches!(inst.prim, Prim::Const(_))).then(|| (value, tensor.clone())));
        Ok(tensor)
    }

    pub(super) fn place(&mut self, owner: Value) -> Result<Place> {
        if let Some(constant) = self.constant(owner)? {
            return Ok(self.memory.store(&constant));
        }
        let bytes = self.count(owner) * self.dtype(owner).width();
        Ok(*self.places.entry(owner).or_insert_with(|| self.memory.allocate(bytes)))
    }

    pub(super) fn read(&mut self, routine: &mut Routine, access: &Access) -> Result<String> {
        Ok(routine.pointer(self.place(access.owner)?, self.dtype(access.owner), false))
    }

    pub(super) fn write(&mut self, routine: &mut Routine, value: Value) -> Result<String> {
        Ok(routine.pointer(self.place(value)?, self.dtype(value), true))
    }

    /// Memory that lasts for this routine alone.
    pub(super) fn temporary(&mut self, routine: &mut Routine, dtype: DType, count: usize) -> String {
        routine.pointer(self.memory.allocate(count * dtype.width()), dtype, true)
    }
}

#[derive(Default)]
pub(super) struct Routine {
    /// Each with whether it is written. No two overlap, unless neither is.
    parameters: Vec<(Place, DType, bool)>,
    pub(super) code: String,
    /// Whether the code returns a status.
    pub(super) may_fail: bool,
}

impl Routine {
    pub(super) fn pointer(&mut self, place: Place, dtype: DType, is_written: bool) -> String {
        let known = self.parameters.iter().position(|&(own, its, _)| own == place && its == dtype);
        let at = known.unwrap_or(self.parameters.len());
        self.parameters.extend(known.is_none().then_some((place, dtype, false)));
        self.parameters[at].2 |= is_written;
        format!("p{at}")
    }

    pub(super) fn places(&self) -> Vec<Place> {
        self.parameters.iter().map(|&(place, ..)| place).collect()
    }

    /// All of its definition that follows its name.
    pub(super) fn definition(&self) -> String {
        let parameter = |(at, &(_, dtype, is_written)): (usize, &(Place, DType, bool))| {
            format!("{}{} *restrict p{at}", if is_written { "" } else { "const " }, stored_type(dtype))
        };
        let words = FxHashSet::from_iter(self.code.split(|c: char| !c.is_ascii_alphanumeric()));
        let unused = (0..self.parameters.len()).map(|at| format!("p{at}")).filter(|name| !words.contains(&**name));
        let unused: String = unused.map(|name| format!("(void){name};\n")).collect();
        let (parameters, end) =
            (list(self.parameters.iter().enumerate().map(parameter)), if self.may_fail { "return 0;\n" } else { "" });
        format!("({parameters}) {{\n{unused}{}{end}}}\n", self.code)
    }

    /// Opens a loop of `name` from 0 to before `count`.
    pub(super) fn count(&mut self, name: &str, count: usize) {
        put!(self.code, "for (idx {name} = 0; {name} < {count}; {name}++) {{");
    }

    pub(super) fn end(&mut self, blocks: usize) {
        self.code += &"}\n".repeat(blocks);
    }

    /// Copies each element to the same flat position of another layout.
    pub(super) fn copy(&mut self, (to, target): (&str, &Layout), (from, source): (&str, &Layout)) {
        if target.count() == 0 {
            return;
        }
        let ((own, to_stride), (theirs, from_stride)) = (target.run(), source.run());
        let len = gcd(own, theirs);
        let [start, origin] = [target, source].map(|layout| layout.start_of_run("run", len));
        self.count("run", target.count() / len);
        if (to_stride, from_stride) == (1, 1) {
            put!(self.code, "memcpy({to} + ({start}), {from} + ({origin}), {len} * sizeof *{to});");
        } else {
            put!(
                self.code,
                "for (idx i = 0; i < {len}; i++) {to}[{start} + i * {to_stride}] = {from}[{origin} + i * {from_stride}];"
            );
        }
        self.end(1);
    }
}
