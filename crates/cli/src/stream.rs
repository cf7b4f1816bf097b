//! Running a model on each row of a file, a batch at a time.

use std::fs::File;
use std::io::Write;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use thalweg::{Code, DType, Error, Result, Tensor, TensorSpec};
use thalweg_formats::PartialShape;
use thalweg_graph::Request;
use thalweg_rows::{Field, Row, Schema};

use crate::binding::{Binding, Rows};
use crate::table::Table;
use crate::{Failure, invalid, remark};

/// A batch of large rows ends early, once it holds this much.
const MAX_BATCH_BYTES: usize = 64 << 20;

/// The inputs that rows give, which is the one named or else all that have no value, and what each wants of a row.
pub(crate) fn inputs<'a>(
    binding: &Binding<'a>,
    named: Option<&'a TensorSpec>,
) -> Result<(Vec<&'a TensorSpec>, Schema)> {
    let mut specs = named.map_or_else(|| binding.unfed(), |only| vec![only]);
    specs.sort_by_key(|spec| spec.is_optional());
    let mut features = Vec::new();
    if let [first, rest @ ..] = &specs[..]
        && first.dtype() == DType::String
        && rest.iter().all(|spec| spec.is_optional() || spec.tensor_name() == first.tensor_name())
    {
        features = features_of(binding, first)?;
        specs.truncate(if features.is_empty() { usize::MAX } else { 1 });
    }
    let field = |spec: &&TensorSpec| Field {
        key: spec.key().into(),
        dtype: spec.dtype(),
        shape: PartialShape(spec.shape().map(|sizes| sizes[usize::from(has_batch_axis(spec))..].into())),
        is_optional: spec.is_optional(),
    };
    let inputs = specs.iter().map(field).collect();
    Ok((specs, Schema { inputs, features }))
}

pub(crate) fn schema<'a>(binding: &Binding<'a>, named: Option<&'a TensorSpec>) -> Result<Schema> {
    inputs(binding, named).map(|(_, schema)| schema)
}

fn features_of(binding: &Binding<'_>, input: &TensorSpec) -> Result<Vec<Field>> {
    let graph = binding.model.session().internals().graph().read();
    let fetches = binding.fetches.iter().map(|(_, spec)| graph.port(spec.tensor_name())).collect::<Result<_>>()?;
    let request = Request { feeds: vec![graph.port(input.tensor_name())?], fetches, targets: Vec::new() };
    // A graph that is broken says so when it is run, with all of its feeds.
    Ok(thalweg_rows::features_of(&graph, &request).unwrap_or_default())
}

/// The first axis counts rows, unless it is the only one and has a size of its own.
fn has_batch_axis(spec: &TensorSpec) -> bool {
    !matches!(spec.shape(), Some([] | [Some(0 | 2..)]))
}

pub(crate) fn run<W: Write>(
    binding: &Binding<'_>,
    rows: &Rows,
    batch_size: usize,
    table: &mut Table<W>,
    shows_progress: bool,
) -> Result<(), Failure> {
    let about_file = |error: Error| error.about(rows.path.display());
    let (specs, schema) = inputs(binding, rows.input.as_ref())?;
    let file = File::open(&rows.path).map_err(|cause| about_file(cause.into()))?;
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    let style = ProgressStyle::with_template("{msg} rows {wide_bar} {percent}%, {eta} left").expect("it is valid");
    let bar = if shows_progress { ProgressBar::new(length) } else { ProgressBar::hidden() };
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);

    let mut batcher = Batcher { binding, specs, batch_size, table, rows: Vec::new(), bytes: 0, done: 0, bar: &bar };
    let mut failure = None;
    let read = rows.format.read(bar.wrap_read(file), &schema, &mut |row| {
        batcher.push(row).map_err(|cause| (failure = Some(cause), Error::new(Code::Cancelled, "")).1)
    });
    // The rows before a bad one still get their results.
    match failure.map_or_else(|| batcher.flush(), Err) {
        Err(Failure::Model(error)) => Err(about_file(error).into()),
        outcome => outcome,
    }?;
    bar.finish_and_clear();
    let is_empty = (batcher.done == 0).then(|| format!("{} has no rows", rows.path.display()));
    read.map_err(about_file)?.into_iter().chain(is_empty).for_each(|text| remark(&text));
    Ok(())
}

struct Batcher<'a, W> {
    binding: &'a Binding<'a>,
    specs: Vec<&'a TensorSpec>,
    batch_size: usize,
    table: &'a mut Table<W>,
    rows: Vec<Row>,
    bytes: usize,
    done: usize,
    bar: &'a ProgressBar,
}

impl<W: Write> Batcher<'_, W> {
    /// Rows of different shapes are never padded, as that may change their results: a new shape starts a new batch.
    fn push(&mut self, row: Row) -> Result<(), Failure> {
        let shapes = |row: &Row| Vec::from_iter(row.values.iter().map(|value| Some(value.as_ref()?.shape().to_vec())));
        if self.rows.first().is_some_and(|first| shapes(first) != shapes(&row)) {
            self.flush()?;
        }
        for value in row.values.iter().flatten() {
            let strings = value.values::<thalweg_tensor::Text>().into_iter().flatten();
            self.bytes += value.bytes().len() + strings.map(|string| string.len()).sum::<usize>();
        }
        let is_full = self.rows.len() + 1 >= self.fixed_size(&row).unwrap_or(self.batch_size);
        self.rows.push(row);
        if is_full || self.bytes >= MAX_BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    /// The number of rows that the model must have in each run, if it says.
    fn fixed_size(&self, row: &Row) -> Option<usize> {
        let mut given = self.specs.iter().zip(&row.values).filter(|(_, value)| value.is_some());
        given.find_map(|(spec, _)| if has_batch_axis(spec) { spec.shape()?[0] } else { Some(1) })
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let rows = std::mem::take(&mut self.rows);
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return Ok(()) };
        let outputs = self.run(&rows).map_err(|error| {
            let is_for_a_row = matches!(error.code(), Code::InvalidArgument | Code::OutOfRange);
            let culprit = rows.chunks(1).filter(|_| is_for_a_row).find_map(|row| Some((&row[0], self.run(row).err()?)));
            match culprit {
                Some((row, error)) => error.about(row.place),
                None => error.about(format_args!("{} to {}", first.place, last.place)),
            }
        })?;
        let size = self.fixed_size(first).unwrap_or(rows.len());
        let is_per_row = self.fixed_size(first).unwrap_or(self.batch_size) == 1;
        let has_rows = |output: &Tensor| output.shape().first() == Some(&size) && self.has_batches(first);
        if let Some(at) = outputs.iter().position(|output| !has_rows(output) && !is_per_row) {
            let (name, shape) = (&self.binding.fetches[at].0, outputs[at].shape());
            let error = invalid(format!("the output {name:?} has the shape {shape:?} for a batch of {size} rows"));
            return Err(error.note("try", "--batch-size 1, or --output with other outputs").into());
        }
        let is_batched: Vec<_> = outputs.iter().map(has_rows).collect();
        self.table.write_batch(&outputs, &is_batched, rows.len())?;
        (self.bytes, self.done) = (0, self.done + rows.len());
        self.bar.set_message(self.done.to_string());
        Ok(())
    }

    fn has_batches(&self, row: &Row) -> bool {
        self.specs.iter().zip(&row.values).any(|(spec, value)| value.is_some() && has_batch_axis(spec))
    }

    /// A batch that is shorter than the model demands repeats its last row.
    fn run(&self, rows: &[Row]) -> Result<Vec<Tensor>> {
        let (size, mut feeds) = (self.fixed_size(&rows[0]).unwrap_or(rows.len()), Vec::new());
        for (at, &spec) in self.specs.iter().enumerate() {
            let mut values: Vec<_> = rows.iter().filter_map(|row| row.values[at].as_ref()).collect();
            let Some(&last) = values.last() else { continue };
            thalweg_tensor::allowance::reserve(&mut values, size.saturating_sub(rows.len()))?;
            values.resize(size, last);
            let tensor = if has_batch_axis(spec) { thalweg_rows::stack(&values)? } else { last.clone() }.into();
            spec.check(&tensor)?;
            feeds.push((spec, tensor));
        }
        self.binding.run_with(&feeds)
    }
}
