use std::path::PathBuf;

use clap::Args;
use thalweg::{Export, Model, Options};
use thalweg_export::{Devices, stablehlo};
use thalweg_formats::access::write_atomically;

use crate::cut::Cut;
use crate::{Failure, Selection, invalid, remark};

#[derive(Args)]
pub(crate) struct Convert {
    #[command(flatten)]
    selection: Selection,
    /// The file to write, whose ending picks the format: .mlir for StableHLO
    out: PathBuf,
    #[command(flatten)]
    cut: Cut,
    #[command(flatten)]
    spread: Spread,
}

/// The devices that StableHLO is made for.
#[derive(Args)]
#[command(next_help_heading = "StableHLO")]
struct Spread {
    /// How many copies run side by side [default: what the graph says, or 1]
    #[arg(long, value_name = "N")]
    replicas: Option<usize>,
    /// How many devices share the work of each copy [default: what the graph says, or 1]
    #[arg(long, value_name = "N")]
    partitions: Option<usize>,
    /// Split an input among the partitions, along an axis
    #[arg(long = "shard", value_name = "KEY=AXIS", value_parser = parse_shard)]
    shards: Vec<(String, usize)>,
}

enum Format {
    StableHlo,
}

impl Convert {
    pub(crate) fn execute(&self, options: Options) -> Result<(), Failure> {
        let format = match &*self.out.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase() {
            "mlir" => Format::StableHlo,
            _ => return Err(invalid(format!("the name {} must end in .mlir", self.out.display())).into()),
        };
        let model = Model::load_with(&self.selection.model, &self.selection.options(options))?;
        let export = self.cut.export(&model, &self.selection);
        match format {
            Format::StableHlo => self.write_stablehlo(&export)?,
        }
        Ok(())
    }

    fn write_stablehlo(&self, export: &Export<'_>) -> thalweg::Result<()> {
        let Spread { replicas, partitions, ref shards } = self.spread;
        let program = export.lower(Some(Devices { replicas, partitions, shards: shards.clone() }))?;
        let written = write_atomically(&self.out, |file| stablehlo::write(&program, file));
        written.map_err(|error| error.about(self.out.display()))?;
        if let count @ 1.. = stablehlo::dropped_checks(&program) {
            remark(&format!("StableHLO cannot fail, so the model's checks of its data are left out ({count} of them)"));
        }
        Ok(())
    }
}

fn parse_shard(text: &str) -> Result<(String, usize), &'static str> {
    let parts = text.rsplit_once('=').and_then(|(key, axis)| Some((key.into(), axis.parse().ok()?)));
    parts.ok_or("it must be a key and an axis, such as image=0")
}
