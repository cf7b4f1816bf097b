//! A fused loop as C: on vectors if all of it is `float32` arithmetic, and otherwise on single elements.
//!
//! A row takes one *pass* for each fold that waits for another. A value that a later pass needs is kept in a buffer of
//! one row. A pass goes through its row in *runs*, within which every operand has one stride.

use rustc_hash::FxHashMap;
use thalweg_ir::{Binary, Prim, Reduction, Unary, Value};
use thalweg_opt::{Access, Loop, Operand};
use thalweg_tensor::{DType, Result};

use super::layout::{Layout, gcd};
use super::put;
use super::routine::{Routine, Values};
use super::scalar::{self, literal, stored_type};

/// A longer sum is taken in blocks of this length, which keeps its rounding error small.
const BLOCK_LEN: usize = 4096;
/// Vectors do not pay on shorter runs, unless they save a call of libm.
const MIN_VECTOR_RUN: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Span {
    Element,
    Row,
    /// It has a value for each row, which its pass gathers from the elements.
    Fold(Reduction),
}

struct Member<'a> {
    value: Value,
    operands: &'a [Operand],
    span: Span,
    pass: usize,
}

/// Elements from a flat position that is a multiple of `unit` to before another, each as a C expression.
pub(super) struct Part {
    pub(super) first: String,
    pub(super) last: String,
    pub(super) unit: usize,
}

struct Emitter<'a, 'v> {
    values: &'a mut Values<'v>,
    routine: &'a mut Routine,
    body: &'a Loop,
    members: Vec<Member<'a>>,
    row_len: usize,
    run: usize,
    is_vector: bool,
    /// The buffers of the members that a later pass reads.
    kept: FxHashMap<Value, String>,
    /// The name of each value that the current run has loaded.
    loaded: Vec<(String, String)>,
}

impl Values<'_> {
    /// Only a loop without rows can be run in parts.
    pub(super) fn fused_loop(&mut self, routine: &mut Routine, body: &Loop, part: Option<Part>) -> Result<()> {
        let [rows, row_len] = [&body.rows, &body.row_len].map(|size| size.eval(&[]) as usize);
        if rows == 0 {
            return Ok(());
        }
        let mut members = Vec::<Member<'_>>::new();
        for (value, operands) in &body.members {
            let is_source = |member: &&Member<'_>| {
                operands.iter().any(|it| matches!(it, Operand::Member(it) if *it == member.value))
            };
            let ready =
                members.iter().filter(is_source).map(|it| it.pass + usize::from(matches!(it.span, Span::Fold(_))));
            let span = match self.function()[*value].prim {
                Prim::Reduce { op, .. } => Span::Fold(op),
                _ if self.count(*value) == rows * row_len => Span::Element,
                _ => Span::Row,
            };
            members.push(Member { value: *value, operands, span, pass: ready.max().unwrap_or(0) });
        }
        let (rows, row_len) = if row_len == 1 { (1, rows) } else { (rows, row_len) };
        let (run, kept, loaded) =
            (gcd(row_len, part.as_ref().map_or(0, |part| part.unit)), FxHashMap::default(), Vec::new());
        let mut emitter =
            Emitter { values: self, routine, body, members, row_len, run, is_vector: false, kept, loaded };
        emitter.choose_form()?;
        emitter.rows(rows, part)
    }
}

impl Emitter<'_, '_> {
    fn layout(&self, member: &Member<'_>, access: &Access) -> Result<Layout> {
        let read_as = if let Span::Fold(_) = member.span { access.value() } else { member.value };
        Ok(self.values.layout(access)?.broadcast(&self.values.shape(read_as)))
    }

    fn choose_form(&mut self) -> Result<()> {
        let (mut has_vector_form, mut calls_libm) = (true, false);
        for member in &self.members {
            for operand in member.operands.iter().filter(|_| member.span != Span::Row) {
                if let Operand::Memory(access) = operand {
                    self.run = gcd(self.run, self.layout(member, access)?.run().0);
                }
            }
            let inst = &self.values.function()[member.value];
            let (from, args) =
                (self.values.dtype(inst.args[inst.args.len() - 1]), vec![String::new(); inst.args.len()]);
            has_vector_form &= match member.span {
                Span::Fold(_) => from == DType::F32,
                _ => self.values.needs.elementwise(&inst.prim, from, inst.ty.dtype, &args).is_some(),
            };
            calls_libm |= matches!(inst.prim, Prim::Unary(op) if !matches!(op, Unary::Neg | Unary::Abs | Unary::Sqrt));
        }
        self.is_vector = has_vector_form && (self.run >= MIN_VECTOR_RUN || calls_libm);
        Ok(())
    }

    /// By position, so that loops which are alike are spelled alike.
    fn name(&self, value: Value) -> String {
        format!("v{}", self.members.iter().take_while(|member| member.value != value).count())
    }

    fn type_of(&self, dtype: DType) -> String {
        match (self.is_vector, dtype) {
            (true, DType::Bool) => "mask".into(),
            (true, _) => "vec".into(),
            (false, _) => stored_type(dtype),
        }
    }

    /// The scalar `x` as a value of the loop.
    fn spread(&self, dtype: DType, x: &str) -> String {
        match (self.is_vector, dtype) {
            (true, DType::Bool) => format!("v_first({x} ? LANES : 0)"),
            (true, _) => format!("v_splat({x})"),
            (false, _) => x.into(),
        }
    }

    fn load(&self, dtype: DType, pointer: &str, start: &str, stride: isize) -> String {
        let at = if stride == 1 { format!("{start} + i") } else { format!("{start} + i * {stride}") };
        match (self.is_vector, dtype, stride) {
            (_, _, 0) => self.spread(dtype, &format!("{pointer}[{start}]")),
            (true, DType::Bool, _) => format!("v_gather_mask({pointer} + ({at}), {stride}, n)"),
            (true, _, 1) => format!("v_load({pointer} + ({at}), n)"),
            (true, ..) => format!("v_gather({pointer} + ({at}), {stride}, n)"),
            (false, ..) => format!("{pointer}[{at}]"),
        }
    }

    fn store(&mut self, value: Value, pointer: &str, at: &str, count: &str) {
        let name = self.name(value);
        match (self.is_vector, self.values.dtype(value)) {
            (true, DType::Bool) => put!(self.routine.code, "v_store_mask({pointer} + ({at}), {name}, {count});"),
            (true, _) if count == "1" => put!(self.routine.code, "{pointer}[{at}] = {name}[0];"),
            (true, _) => put!(self.routine.code, "v_store({pointer} + ({at}), {name}, {count});"),
            (false, _) => put!(self.routine.code, "{pointer}[{at}] = {name};"),
        }
    }

    fn operand(&mut self, user: usize, operand: &Operand) -> Result<String> {
        let (is_row, pass, within_row) =
            (self.members[user].span == Span::Row, self.members[user].pass, self.within_row());
        let (dtype, expression) = match operand {
            &Operand::Member(source) => match self.kept.get(&source) {
                Some(buffer) if self.members.iter().any(|it| it.value == source && it.pass < pass) => {
                    (self.values.dtype(source), self.load(self.values.dtype(source), buffer, &within_row, 1))
                }
                _ => return Ok(self.name(source)),
            },
            Operand::Memory(access) => {
                let (dtype, layout) = (self.values.dtype(access.owner), self.layout(&self.members[user], access)?);
                match self.values.constant(access.owner)?.filter(|constant| constant.len() == 1) {
                    Some(constant) => (dtype, self.spread(dtype, &literal(&constant))),
                    None => {
                        let pointer = self.values.read(self.routine, access)?;
                        let (start, stride) = if is_row {
                            (layout.at("row"), 0)
                        } else {
                            (layout.start_of_run("run", self.run), layout.run().1)
                        };
                        (dtype, self.load(dtype, &pointer, &start, stride))
                    }
                }
            }
        };
        if let Some((_, known)) = self.loaded.iter().find(|(loaded, _)| *loaded == expression) {
            return Ok(known.clone());
        }
        let (ty, local) = (
            self.type_of(dtype),
            format!("{}{}", if is_row { format!("r{pass}_") } else { "x".into() }, self.loaded.len()),
        );
        put!(self.routine.code, "const {ty} {local} = {expression};");
        self.loaded.push((expression, local.clone()));
        Ok(local)
    }

    /// Where the current run starts in its row.
    fn within_row(&self) -> String {
        format!("run % {} * {}", self.row_len / self.run, self.run)
    }

    fn combined(&self, op: Binary, dtype: DType, a: &str, b: &str) -> Result<String> {
        if self.is_vector { Ok(format!("v_{}({a}, {b})", op.name())) } else { scalar::binary(op, dtype, a, b) }
    }

    fn identity(&self, op: Reduction, dtype: DType) -> Result<String> {
        Ok(self.spread(dtype, &literal(&op.identity(dtype)?)))
    }

    fn is_blocked(&self, op: Reduction) -> bool {
        op == Reduction::Sum && self.row_len > BLOCK_LEN
    }

    fn compute(&mut self, at: usize) -> Result<()> {
        let Member { value, operands, span, .. } = self.members[at];
        let args = operands.iter().map(|operand| self.operand(at, operand)).collect::<Result<Vec<_>>>()?;
        let (inst, name) = (&self.values.function()[value], self.name(value));
        let (from, to) = (self.values.dtype(inst.args[inst.args.len() - 1]), inst.ty.dtype);
        if let Span::Fold(op) = span {
            let term = if self.is_vector {
                format!("v_select(v_first(n), {}, {})", args[0], self.identity(op, to)?)
            } else {
                args[0].clone()
            };
            let sum = self.combined(op.combiner(), to, &name, &term)?;
            put!(self.routine.code, "{name} = {sum};");
            if self.is_blocked(op) {
                let (total, zero) =
                    (self.combined(Binary::Add, to, &format!("{name}_blocks"), &name)?, self.identity(op, to)?);
                put!(self.routine.code, "if (i % {BLOCK_LEN} == 0) {name}_blocks = {total}, {name} = {zero};");
            }
            return Ok(());
        }
        let vector = self.is_vector.then(|| self.values.needs.elementwise(&inst.prim, from, to, &args)).flatten();
        let (ty, expression) =
            (self.type_of(to), vector.map_or_else(|| scalar::elementwise(&inst.prim, from, to, &args), Ok)?);
        put!(self.routine.code, "const {ty} {name} = {expression};");
        Ok(())
    }

    fn store_output(&mut self, value: Value, at: &str, count: &str) -> Result<()> {
        if self.body.outputs.contains(&value) {
            let pointer = self.values.write(self.routine, value)?;
            self.store(value, &pointer, at, count);
        }
        Ok(())
    }

    fn rows(&mut self, rows: usize, part: Option<Part>) -> Result<()> {
        for source in self.members.iter().filter(|member| member.span == Span::Element) {
            let reads = |operand: &Operand| matches!(operand, Operand::Member(it) if *it == source.value);
            if self.members.iter().any(|user| user.pass > source.pass && user.operands.iter().any(reads)) {
                let buffer = self.values.temporary(self.routine, self.values.dtype(source.value), self.row_len);
                self.kept.insert(source.value, buffer);
            }
        }
        let runs = self.row_len / self.run;
        let range = match part {
            Some(Part { first, last, .. }) => [first, last].map(|position| format!("{position} / {}", self.run)),
            None => [format!("row * {runs}"), format!("(row + 1) * {runs}")],
        };
        self.routine.count("row", rows);
        for pass in 0..=self.members.iter().map(|member| member.pass).max().unwrap_or(0) {
            let in_pass = |span: fn(Span) -> bool| -> Vec<_> {
                (0..self.members.len())
                    .filter(|&at| self.members[at].pass == pass && span(self.members[at].span))
                    .collect()
            };
            let (per_row, per_element) = (in_pass(|span| span == Span::Row), in_pass(|span| span != Span::Row));
            self.loaded.clear();
            for at in per_row {
                self.compute(at)?;
                self.store_output(self.members[at].value, "row", "1")?;
            }
            if !per_element.is_empty() {
                self.pass(&per_element, &range)?;
            }
        }
        self.routine.end(1);
        Ok(())
    }

    fn pass(&mut self, members: &[usize], [first, last]: &[String; 2]) -> Result<()> {
        let fold = |&at: &usize| {
            if let Span::Fold(op) = self.members[at].span { Some((self.members[at].value, op)) } else { None }
        };
        let (folds, run): (Vec<_>, _) = (members.iter().filter_map(fold).collect(), self.run);
        for &(value, op) in &folds {
            let (dtype, name) = (self.values.dtype(value), self.name(value));
            let blocks = if self.is_blocked(op) { format!(", {name}_blocks = {name}") } else { String::new() };
            put!(self.routine.code, "{} {name} = {}{blocks};", self.type_of(dtype), self.identity(op, dtype)?);
        }
        put!(self.routine.code, "for (idx run = {first}; run < {last}; run++) {{");
        if self.is_vector {
            put!(self.routine.code, "for (idx i = 0; i < {run}; i += LANES) {{\nconst int n = LANES_LEFT(i, {run});");
        } else {
            self.routine.count("i", run);
        }
        self.loaded.clear();
        members.iter().try_for_each(|&at| self.compute(at))?;
        // Stores come last, as an output may lie over an input.
        for &at in members {
            let Member { value, span: Span::Element, .. } = self.members[at] else { continue };
            self.store_output(value, &format!("run * {run} + i"), "n")?;
            if let Some(buffer) = self.kept.get(&value).cloned() {
                self.store(value, &buffer, &format!("{} + i", self.within_row()), "n");
            }
        }
        self.routine.end(2);
        for (value, op) in folds {
            let name = self.name(value);
            if self.is_blocked(op) {
                let total = self.combined(Binary::Add, self.values.dtype(value), &format!("{name}_blocks"), &name)?;
                put!(self.routine.code, "{name} = {total};");
            }
            if self.is_vector {
                put!(self.routine.code, "{name} = v_across_{}({name});", op.combiner().name());
            }
            self.store_output(value, "row", "1")?;
        }
        Ok(())
    }
}
