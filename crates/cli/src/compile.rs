use std::path::PathBuf;

use clap::Args;
use thalweg::{Model, Options};

use crate::cut::Cut;
use crate::{Failure, Selection};

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg compile model --shape image=1,224,224,3 --out build --name net  For any CPU of this architecture
  thalweg compile model --out build --name net --target aarch64           With a cross compiler
  thalweg compile graph.pb --out build --name net --config net.pbtxt      As tfcompile would")]
pub(crate) struct Compile {
    #[command(flatten)]
    selection: Selection,
    /// The folder for NAME.h, NAME.hpp, NAME.c, its weights and libNAME.a
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The C identifier that the files and the functions are named after
    #[arg(long)]
    name: String,
    #[command(flatten)]
    cut: Cut,
    /// tfcompile's configuration, whose feeds, fetches and variables keep its order
    #[arg(long, value_name = "FILE", conflicts_with_all = ["shapes", "outputs", "variables", "signature"])]
    config: Option<PathBuf>,
    /// A triple or an architecture such as aarch64, or one CPU: native, or a level such as x86-64-v3 [default: every
    /// CPU that the compiler's own target has]
    #[arg(long)]
    target: Option<String>,
    /// GCC or Clang, with any flags [default: TARGET-gcc, or $CC, or cc]
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    cc: Option<String>,
}

impl Compile {
    pub(crate) fn execute(&self, options: Options) -> Result<(), Failure> {
        let model = Model::load_with(&self.selection.model, &self.selection.options(options))?;
        let export =
            self.config.iter().fold(self.cut.export(&model, &self.selection)?, |export, file| export.config(file));
        let export = self.target.iter().fold(export, |export, target| export.target(target));
        Ok(self.cc.iter().fold(export, |export, cc| export.cc(cc)).compile(&self.out, &self.name)?)
    }
}
