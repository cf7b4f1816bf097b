use std::io::Write;
use std::path::PathBuf;

use buffa::Message;
use clap::Args;
use thalweg::{Export, Model, Options, Signature};
use thalweg_export::quantize::Scheme;
use thalweg_export::{Devices, Program, stablehlo, tflite};
use thalweg_formats::access::write_atomically;

use crate::cut::Cut;
use crate::quantize::Quantize;
use crate::{Failure, Selection, invalid, remark};

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg convert model net.tflite --shape image=1,224,224,3           For LiteRT
  thalweg convert model net.tflite --quantize int8 --calibrate photos  A quarter of the size
  thalweg convert model net.mlir --partitions 4 --shard image=0        StableHLO for four devices
  thalweg convert model net.pb                                         A frozen graph")]
pub(crate) struct Convert {
    #[command(flatten)]
    selection: Selection,
    /// The file to write, whose ending picks the format: .tflite, .mlir for StableHLO, or .pb or .pbtxt for a
    /// frozen GraphDef
    out: PathBuf,
    #[command(flatten)]
    cut: Cut,
    #[command(flatten)]
    spread: Spread,
    #[command(flatten)]
    quantize: Quantize,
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    StableHlo,
    Tflite,
    Graph,
    GraphAsText,
}

impl Convert {
    pub(crate) fn execute(&self, options: Options, out: &mut impl Write) -> Result<(), Failure> {
        let format = match &*self.out.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase() {
            "mlir" => Format::StableHlo,
            "tflite" => Format::Tflite,
            "pb" => Format::Graph,
            "pbtxt" => Format::GraphAsText,
            _ => {
                return Err(invalid(format!(
                    "the name {} must end in .tflite, .mlir, .pb or .pbtxt",
                    self.out.display()
                ))
                .into());
            }
        };
        self.check_flags(format)?;
        let model = Model::load_with(&self.selection.model, &self.selection.options(options))?;
        let export = self.cut.export(&model, &self.selection)?;
        match format {
            Format::StableHlo => self.write_stablehlo(&export)?,
            Format::Tflite => self.write_tflite(&model, &export, out)?,
            Format::Graph => self.write(&export.freeze()?.encode_to_vec())?,
            Format::GraphAsText => self.write(buffa::text::encode_to_string_pretty(&export.freeze()?).as_bytes())?,
        }
        Ok(())
    }

    fn check_flags(&self, format: Format) -> thalweg::Result<()> {
        let Spread { replicas, partitions, ref shards } = self.spread;
        if format != Format::StableHlo
            && (self.cut.variables || replicas.or(partitions).is_some() || !shards.is_empty())
        {
            return Err(invalid("--variables, --replicas, --partitions and --shard are only for a .mlir file"));
        }
        if format != Format::Tflite && self.quantize.scheme().is_some() {
            return Err(invalid("--quantize is only for a .tflite file"));
        }
        Ok(())
    }

    fn write(&self, content: &[u8]) -> thalweg::Result<()> {
        write_atomically(&self.out, |file| Ok(file.write_all(content)?))
            .map_err(|error| error.about(self.out.display()))
    }

    fn write_tflite(&self, model: &Model, export: &Export<'_>, out: &mut impl Write) -> Result<(), Failure> {
        let program = export.lower(None)?;
        let signature = model.signature(self.selection.signature.as_deref()).ok().filter(|it| !it.is_guessed());
        let key = signature.map_or("serving_default", Signature::key);
        let float = tflite::model(&program, key, self.quantize.scheme() == Some(Scheme::Int8))?;
        let content = thalweg_formats::tflite::write(&float)?;
        match self.quantize.apply(model, &self.selection, &program, &float)? {
            None => self.write(&content)?,
            Some(outcome) => {
                let small = thalweg_formats::tflite::write(&outcome.model)?;
                self.write(&small)?;
                outcome.report(small.len(), content.len(), out)?;
            }
        }
        remark_on_checks("a TFLite model has no assertions", &program);
        Ok(())
    }

    fn write_stablehlo(&self, export: &Export<'_>) -> thalweg::Result<()> {
        let Spread { replicas, partitions, ref shards } = self.spread;
        let program = export.lower(Some(Devices { replicas, partitions, shards: shards.clone() }))?;
        let written = write_atomically(&self.out, |file| stablehlo::write(&program, file));
        written.map_err(|error| error.about(self.out.display()))?;
        remark_on_checks("StableHLO cannot fail", &program);
        Ok(())
    }
}

fn remark_on_checks(reason: &str, program: &Program) {
    if let count @ 1.. = stablehlo::dropped_checks(program) {
        remark(&format!("{reason}, so the model's checks of its data are left out ({count} of them)"));
    }
}

fn parse_shard(text: &str) -> Result<(String, usize), &'static str> {
    let parts = text.rsplit_once('=').and_then(|(key, axis)| Some((key.into(), axis.parse().ok()?)));
    parts.ok_or("it must be a key and an axis, such as image=0")
}
