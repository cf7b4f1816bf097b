use std::io::{self, IsTerminal, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::Args;
use thalweg::{Error, Model, Options, Tensor, TensorSpec, numpy};
use thalweg_formats::access::write_atomically;

use crate::binding::{Binding, Rows, Wiring};
use crate::table::{Style, Table, write_object};
use crate::terminal::{column_width, plain};
use crate::{Failure, Selection, invalid, stream};

/// A summary's line is cut after this many characters, as one string can hold a whole file.
const MAX_SUMMARY_LENGTH: usize = 400;

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg run model --input 'x=[[1,2]]'                  A literal
  thalweg run model --input cat.jpg --save out.npz       A file for the only input
  thalweg run model --input rows.csv --save results.csv  A result for each row")]
pub(crate) struct Run {
    #[command(flatten)]
    pub(crate) selection: Selection,
    #[command(flatten)]
    wiring: Wiring,
    /// Write the outputs to a file: .npz or .json by key, or .jsonl or .csv by row
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Print every element, as {"NAME": nested lists}. A file of rows gives a line for each, with or without this
    #[arg(long)]
    json: bool,
    /// Print the outputs by row, as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// The most rows of a file to run at once
    #[arg(long, value_name = "N", default_value = "256")]
    batch_size: NonZero<usize>,
}

impl Run {
    pub(crate) fn execute(&self, options: Options, out: &mut impl Write) -> Result<(), Failure> {
        let model = Model::load_with(&self.selection.model, &self.selection.options(options))?;
        self.execute_on(&model, Vec::new(), out)
    }

    /// `fetches` come before the outputs that were asked for, and take the place of the signature's.
    pub(crate) fn execute_on(
        &self,
        model: &Model,
        fetches: Vec<(String, TensorSpec)>,
        out: &mut impl Write,
    ) -> Result<(), Failure> {
        let mut binding = Binding::empty(model, &self.selection)?;
        binding.fetches = fetches;
        let binding = binding.wired(&self.wiring)?;
        match &binding.rows {
            Some(rows) => self.stream(&binding, rows, out),
            None => self.report(&binding, &binding.run()?, out),
        }
    }

    fn stream(&self, binding: &Binding<'_>, rows: &Rows, out: &mut dyn Write) -> Result<(), Failure> {
        let run = |out: &mut dyn Write, style, shows_progress| {
            let mut table = Table::new(out, style, &binding.fetches);
            stream::run(binding, rows, self.batch_size.get(), &mut table, shows_progress)
        };
        let Some(path) = &self.save else {
            return run(out, self.printed_style().unwrap_or(Style::JsonLines), !io::stdout().is_terminal());
        };
        let unfit = || invalid(format!("rows are saved as .jsonl or .csv, and {} is neither", path.display()));
        let style = saved_style(path).ok_or_else(unfit)?;
        save(path, |file| run(file, style, true))
    }

    fn report(&self, binding: &Binding<'_>, tensors: &[Tensor], out: &mut impl Write) -> Result<(), Failure> {
        let outputs = binding.fetches.iter().map(|(name, _)| name.as_str()).zip(tensors);
        // Outputs that share a first axis are rows along it.
        let count =
            tensors[0].shape().first().filter(|&count| tensors.iter().all(|t| t.shape().first() == Some(count)));
        let by_row = |out: &mut dyn Write, style| {
            let is_batched = vec![count.is_some(); tensors.len()];
            Table::new(out, style, &binding.fetches).write_batch(tensors, &is_batched, *count.unwrap_or(&1))
        };
        match self.save.as_deref().map(|path| (path, saved_style(path))) {
            Some((path, Some(style))) => save(path, |file| by_row(file, style))?,
            Some((path, None)) if ending(path) == "json" => {
                save(path, |mut file| Ok(write_object(&mut file, outputs.clone())?))?;
            }
            Some((path, None)) => numpy::write_npz(path, outputs.clone())?,
            None => {}
        }
        if let Some(style) = self.printed_style() {
            return by_row(out, style);
        }
        if self.json {
            return Ok(write_object(out, outputs)?);
        }
        let width = column_width(outputs.clone().map(|(name, _)| name));
        for (name, tensor) in outputs {
            let summary = plain(&format!("{tensor:?}"));
            let ending = if summary.chars().count() > MAX_SUMMARY_LENGTH { "..." } else { "" };
            writeln!(out, "{:width$}  {summary:.MAX_SUMMARY_LENGTH$}{ending}", plain(name))?;
        }
        Ok(())
    }

    fn printed_style(&self) -> Option<Style> {
        self.csv.then(|| if io::stdout().is_terminal() { Style::CsvForTerminal } else { Style::Csv })
    }
}

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn saved_style(path: &Path) -> Option<Style> {
    match &*ending(path) {
        "csv" => Some(Style::Csv),
        "jsonl" | "ndjson" => Some(Style::JsonLines),
        _ => None,
    }
}

/// Replaces the file only if all of it is written. An error of the model's is not about that file.
fn save(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<(), Failure>) -> Result<(), Failure> {
    let mut is_about_file = true;
    let saved = write_atomically(path, |file| {
        fill(file).map_err(|failure| match failure {
            Failure::Model(error) => (is_about_file = false, error).1,
            Failure::Output(cause) => Error::from(cause),
        })
    });
    Ok(saved.map_err(|error| if is_about_file { error.about(path.display()) } else { error })?)
}
