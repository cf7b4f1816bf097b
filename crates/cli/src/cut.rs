//! The flags that `compile` and `convert` share.

use clap::Args;
use thalweg::{Export, Model, Result};

use crate::Selection;
use crate::binding::{Binding, Side};
use crate::shape::NamedShape;

/// Which part of a model to export, and for which sizes.
#[derive(Args)]
pub(crate) struct Cut {
    /// The sizes of an input, such as image=1,224,224,3, or x= for a scalar. NAME is a signature key, a position or any
    /// tensor of the graph, which then becomes an input
    #[arg(long = "shape", value_name = "NAME=SIZES")]
    shapes: Vec<NamedShape>,
    /// An output: a signature key, a position, any tensor of the graph, or a node to run [default: the signature's outputs]
    #[arg(long = "output", short, value_name = "NAME")]
    outputs: Vec<String>,
    /// Make variables arguments, and results if they are assigned [default: they are constants]
    #[arg(long)]
    pub(crate) variables: bool,
}

impl Cut {
    pub(crate) fn export<'a>(&self, model: &'a Model, selection: &Selection) -> Result<Export<'a>> {
        let names = Binding::empty(model, selection)?;
        // What is no tensor may yet be a variable or a node, which the export knows.
        let key = |name: &str, side| names.resolve(name, side).map_or(name.into(), |spec| spec.key().to_owned());
        let mut export = selection.signature.iter().fold(Export::new(model), |export, key| export.signature(key));
        for NamedShape { name, sizes } in &self.shapes {
            export = match name {
                Some(name) => export.shape(&key(name, Side::Input), sizes),
                None => export.shape(names.input(None)?.key(), sizes),
            };
        }
        let export = self.outputs.iter().fold(export, |export, name| export.output(&key(name, Side::Output)));
        Ok(export.variables(self.variables))
    }
}
