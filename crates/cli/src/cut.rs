//! The flags that `compile` and `convert` share.

use clap::Args;
use thalweg::{Export, Model};

use crate::Selection;

/// Which part of a model to export, and for which sizes.
#[derive(Args)]
pub(crate) struct Cut {
    /// The sizes of an input, such as image=1,224,224,3, or x= for a scalar. KEY may also be any tensor of the graph,
    /// which then becomes an input
    #[arg(long = "shape", value_name = "KEY=SIZES", value_parser = parse_shape)]
    shapes: Vec<(String, Vec<usize>)>,
    /// An output: a signature key, any tensor of the graph, or a node to run [default: the signature's outputs]
    #[arg(long = "output", short, value_name = "NAME")]
    outputs: Vec<String>,
    /// Make variables arguments, and results if they are assigned [default: they are constants]
    #[arg(long)]
    pub(crate) variables: bool,
}

impl Cut {
    pub(crate) fn export<'a>(&self, model: &'a Model, selection: &Selection) -> Export<'a> {
        let export = selection.signature.iter().fold(Export::new(model), |export, key| export.signature(key));
        let export = self.shapes.iter().fold(export, |export, (key, shape)| export.shape(key, shape));
        self.outputs.iter().fold(export, |export, name| export.output(name)).variables(self.variables)
    }
}

fn parse_shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    let problem = "it must be a key and whole numbers, such as image=1,224,224,3";
    let (key, sizes) = text.rsplit_once('=').ok_or(problem)?;
    let sizes = sizes.trim_matches(['[', ']', '(', ')', ' ']).split_terminator([',', 'x']);
    Ok((key.into(), sizes.map(|size| size.trim().parse().map_err(|_| problem)).collect::<Result<_, _>>()?))
}
