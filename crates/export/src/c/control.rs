//! The function that runs a program: a call for each step, within C's own loops and switches.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use thalweg_ir::{Machine, Prim, Value};
use thalweg_opt::{Passes, Schedule};
use thalweg_tensor::{Result, allowance, bail};

use super::memory::{Memory, Place};
use super::routine::{Routine, Values};
use super::vector::Needs;
use super::{escaped, indented, list, put};
use crate::Program;
use crate::program::{Block, Case, Computation, Step, Var, While};

/// The C source, and its weights.
pub(super) fn source(program: &Program, name: &str) -> Result<(String, Vec<u8>)> {
    let mut writer = Writer::new(program);
    let results = writer.block(&program.body)?;
    for (at, (&result, slot)) in results.iter().zip(&program.outputs).enumerate() {
        writer.copy(Place::Output(at), result, slot.var);
    }
    let mut initial_values = String::new();
    for (at, value) in program.inputs.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.value.as_ref()?))) {
        put!(initial_values, "if (input == {at}) return {};", spelled(writer.memory.store(value), &[]));
    }
    let (offsets, scratch_bytes) = writer.memory.plan()?;

    let mut code = writer.definitions;
    put!(code, "extern const char {name}_weights[] __attribute__((visibility(\"hidden\")));");
    put!(code, "#define WEIGHTS(offset) ((const void *)({name}_weights + offset))");
    put!(code, "#define SCRATCH(offset) ((void *)(scratch + offset))\n#define SCRATCH_BYTES {scratch_bytes}u\n");
    put!(code, "INLINE const void *initial_value(size_t input) {{\n(void)input;\n{initial_values}return NULL;\n}}\n");
    put!(code, "static int compute(const void *const *inputs, void *const *outputs, char *scratch) {{");
    put!(code, "int status = 0;\n(void)inputs, (void)outputs, (void)scratch;");
    for (text, places) in &writer.lines {
        let places = places.iter().map(|&place| spelled(place, &offsets)).chain([String::new()]);
        put!(code, "{}", text.split('$').zip(places).map(|(text, place)| format!("{text}{place}")).collect::<String>());
    }
    put!(code, "return status;\n}}\n");
    let head = format!("/* Made by `thalweg compile`. It needs GCC or Clang, and {name}.c.weights beside it. */\n\n");
    let entry = include_str!("prelude/entry.h.in").replace('@', name);
    let parts = [head, format!("#include \"{name}.h\"\n\n"), writer.needs.prelude(), indented(&code), entry];
    Ok((parts.concat(), writer.memory.weights))
}

fn spelled(place: Place, offsets: &[usize]) -> String {
    match place {
        Place::Input(at) => format!("inputs[{at}]"),
        Place::Output(at) => format!("outputs[{at}]"),
        Place::Weights(offset) => format!("WEIGHTS({offset})"),
        Place::Scratch(number) => format!("SCRATCH({})", offsets[number]),
    }
}

struct Writer<'a> {
    program: &'a Program,
    machine: Arc<Machine>,
    memory: Memory,
    needs: Needs,
    places: FxHashMap<Var, Place>,
    /// How often the program reads each var, and then how often it reads those that lie in each place.
    reads: FxHashMap<Var, usize>,
    readers: FxHashMap<Place, usize>,
    /// Steps that are alike share one routine.
    routines: FxHashMap<String, usize>,
    definitions: String,
    /// Each `$` stands for the next place, whose offset is not known yet.
    lines: Vec<(String, Vec<Place>)>,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program) -> Writer<'a> {
        let (memory, needs, mut reads, readers, routines, definitions, lines): (_, _, FxHashMap<_, _>, _, _, _, _) =
            Default::default();
        let read_by = |step: &Step| match step {
            Step::Compute(computation) => computation.args.clone(),
            Step::While(it) => [&it.initial[..], &it.condition.results, &it.body.results].concat(),
            Step::Case(case) => case.branches.iter().flat_map(|it| it.results.clone()).chain([case.index]).collect(),
            _ => Vec::new(),
        };
        for var in program.body.all_steps().into_iter().flat_map(read_by).chain(program.body.results.clone()) {
            *reads.entry(var).or_default() += 1;
        }
        let places = program.inputs.iter().enumerate().map(|(at, slot)| (slot.var, Place::Input(at))).collect();
        Writer {
            program,
            machine: Machine::new(1).into(),
            memory,
            needs,
            places,
            reads,
            readers,
            routines,
            definitions,
            lines,
        }
    }

    fn line(&mut self, text: impl Into<String>, places: &[Place]) {
        self.memory.step(places.iter().copied());
        self.lines.push((text.into(), places.into()));
    }

    fn comment(&mut self, origin: u32, work: &str) {
        let name = escaped(&self.program.origins[origin as usize].name);
        self.line(format!("/* {name}: {} */", work.replace(['*', '$'], "")), &[]);
    }

    fn bytes(&self, var: Var) -> usize {
        self.program.shape(var).iter().product::<usize>() * self.program.dtype(var).width()
    }

    fn allocate(&mut self, vars: &[Var]) -> Vec<Place> {
        vars.iter().map(|&var| self.memory.allocate(self.bytes(var))).collect()
    }

    fn define(&mut self, vars: &[Var], places: &[Place]) {
        for (&var, &place) in vars.iter().zip(places) {
            self.places.insert(var, place);
            *self.readers.entry(place).or_default() += self.reads.get(&var).unwrap_or(&0);
        }
    }

    fn copy(&mut self, to: Place, from: Place, like: Var) {
        if to != from && self.bytes(like) > 0 {
            self.line(format!("memcpy($, $, {});", self.bytes(like)), &[to, from]);
        }
    }

    fn block(&mut self, block: &Block) -> Result<Vec<Place>> {
        for step in &block.steps {
            match step {
                Step::Compute(computation) => self.computation(computation)?,
                Step::While(repeat) => self.repeat(repeat)?,
                Step::Case(case) => self.case(case)?,
                &Step::Fail { code, origin } => {
                    self.comment(origin, "it cannot run on its inputs");
                    self.line(format!("return {};", code as i32), &[]);
                }
                Step::Device(_) => bail!(Internal, "a C library runs on one device"),
            }
        }
        Ok(block.results.iter().map(|var| self.places[var]).collect())
    }

    fn repeat(&mut self, repeat: &While) -> Result<()> {
        self.comment(repeat.origin, "a loop");
        self.memory.open_loop();
        let carried = self.allocate(&repeat.carried);
        repeat.initial.iter().zip(&carried).for_each(|(&var, &place)| self.copy(place, self.places[&var], var));
        self.define(&repeat.carried, &carried);
        self.line("for (;;) {", &[]);
        // What the condition sees may be the loop's result, so it must edit none of it.
        carried.iter().for_each(|&place| *self.readers.entry(place).or_default() += 1);
        let verdict = self.block(&repeat.condition)?;
        carried.iter().for_each(|&place| *self.readers.entry(place).or_default() -= 1);
        self.line("if (!*(const u8 *)$) break;", &verdict);
        let mut next = self.block(&repeat.body)?;
        // A value that moves to another's place is set aside first.
        for ((next, own), &var) in next.iter_mut().zip(&carried).zip(&repeat.carried) {
            if next != own && carried.contains(next) {
                let aside = self.allocate(&[var])[0];
                self.copy(aside, std::mem::replace(next, aside), var);
            }
        }
        carried.iter().zip(next).zip(&repeat.carried).for_each(|((&to, from), &var)| self.copy(to, from, var));
        self.line("}", &[]);
        self.memory.close_loop(&carried);
        carried.iter().for_each(|place| _ = self.readers.remove(place));
        self.define(&repeat.results, &carried);
        Ok(())
    }

    fn case(&mut self, case: &Case) -> Result<()> {
        self.comment(case.origin, "a choice");
        let results = self.allocate(&case.results);
        self.line("switch (*(const i32 *)$) {", &[self.places[&case.index]]);
        for (at, branch) in case.branches.iter().enumerate() {
            self.line(if at + 1 < case.branches.len() { format!("case {at}: {{") } else { "default: {".into() }, &[]);
            for ((from, &to), &var) in self.block(branch)?.into_iter().zip(&results).zip(&case.results) {
                self.copy(to, from, var);
            }
            self.line("break;\n}", &[]);
        }
        self.line("}", &[]);
        self.define(&case.results, &results);
        Ok(())
    }

    fn computation(&mut self, computation: &Computation) -> Result<()> {
        let schedule = thalweg_opt::optimise(&self.machine, computation.function.clone(), Passes::ALL)?;
        let function = &schedule.function;
        let argument = |value: Value| match function[value].prim {
            Prim::Param { index, .. } => Some((value, self.places[&computation.args[index]])),
            _ => None,
        };
        let (mut places, mut constants): (FxHashMap<_, _>, _) =
            (function.values().filter_map(argument).collect(), Default::default());
        let last_uses = last_uses(&schedule);
        for (at, step) in schedule.steps.iter().enumerate() {
            allowance::check()?;
            let origin = function.origins[step.outputs().first().map_or(0, |output| output.index())];
            // A scatter edits its base where it lies if nothing else will read that, which keeps a list linear.
            if let thalweg_opt::Step::Single(value, operands) = step
                && let (Prim::Scatter(_), [base, rest @ ..]) = (&function[*value].prim, &operands[..])
                && let Some(&place) = places.get(&base.owner)
                && last_uses[&base.owner] == at
                && rest.iter().all(|other| other.owner != base.owner)
                && self.memory.is_local(place)
                && self.readers.get(&place).is_none_or(|&readers| readers == 1)
            {
                places.insert(*value, place);
            }
            let (memory, needs, mut routine) = (&mut self.memory, &mut self.needs, Routine::default());
            let mut values = Values { machine: &self.machine, schedule: &schedule, memory, needs, places, constants };
            values.step(&mut routine, step).map_err(|error| self.program.blame(origin, error))?;
            (places, constants) = (values.places, values.constants);
            self.call(&routine, origin, &step.describe(function));
        }
        let (memory, needs) = (&mut self.memory, &mut self.needs);
        let mut values = Values { machine: &self.machine, schedule: &schedule, memory, needs, places, constants };
        let results = schedule.results.iter().map(|result| values.place(result.owner)).collect::<Result<Vec<_>>>()?;
        self.define(&computation.results, &results);
        Ok(())
    }

    fn call(&mut self, routine: &Routine, origin: u32, work: &str) {
        if routine.code.is_empty() {
            return;
        }
        let (definition, places, next) = (routine.definition(), routine.places(), self.routines.len());
        let number = *self.routines.entry(definition.clone()).or_insert(next);
        if number == next {
            put!(
                self.definitions,
                "ROUTINE {} step{number}{definition}",
                if routine.may_fail { "int" } else { "void" }
            );
        }
        let call = format!("step{number}({})", list(places.iter().map(|_| "$")));
        self.comment(origin, work);
        self.line(
            if routine.may_fail { format!("if ((status = {call})) return status;") } else { format!("{call};") },
            &places,
        );
    }
}

/// The last step that reads the memory of each value. A result's is after them all.
fn last_uses(schedule: &Schedule) -> FxHashMap<Value, usize> {
    let steps = schedule.steps.iter().map(|step| step.inputs()).chain([schedule.results.iter().collect()]);
    steps.enumerate().flat_map(|(at, inputs)| inputs.into_iter().map(move |input| (input.owner, at))).collect()
}
