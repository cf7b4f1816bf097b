//! `thalweg grad`: the gradient of one output, as values or as a model.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use thalweg::{Model, Options, Result, Signature, TensorSpec};
use thalweg_graph::{Role, flatten};

use crate::binding::{Binding, Side};
use crate::run::Run;
use crate::subject::request;
use crate::{Failure, invalid};

const SIGNATURE: &str = "gradient";

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg grad model --of energy --by positions --input atoms.npy  The gradient at these inputs
  thalweg grad model --of energy --by positions --out with_forces  A model that gives it")]
pub(crate) struct Grad {
    /// The output whose sum is differentiated: a signature key, a position or any tensor [default: the only one of floats]
    #[arg(long, value_name = "OUTPUT")]
    of: Option<String>,
    /// An input, a variable or any other tensor to differentiate by [default: the inputs of floats that it needs]
    #[arg(long, value_name = "INPUT", num_args = 1..)]
    by: Vec<String>,
    /// Run nothing, and write a SavedModel that has the gradient as the signature "gradient"
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["inputs", "outputs", "save", "json", "csv"])]
    out: Option<PathBuf>,
    #[command(flatten)]
    run: Run,
}

impl Grad {
    pub(crate) fn execute(mut self, options: Options, out: &mut impl Write) -> Result<(), Failure> {
        let selection = &mut self.run.selection;
        let mut model = Model::load_with(&selection.model, &selection.options(options))?;
        let base = model.signature(selection.signature.as_deref())?.key().to_owned();
        let (of, by) = self.question(&model, &base)?;
        let key = thalweg_graph::unique_name(SIGNATURE, |key| model.signature(Some(key)).is_ok());
        model.add_gradient(&key, Some(&base), &of, &by)?;
        if let Some(folder) = &self.out {
            model.save(folder)?;
            return Ok(writeln!(out, "{} has the signature {key:?}", folder.display())?);
        }
        // A signature that was the default for being the only one no longer is.
        if model.signature(None).is_err() {
            self.run.selection.signature = Some(base);
        }
        let gradient = model.signature(Some(&key))?;
        let fetches = by.iter().map(|source| Ok((source.key().into(), gradient.output(source.key())?.clone())));
        self.run.execute_on(&model, fetches.collect::<Result<_>>()?, out)
    }

    fn question(&self, model: &Model, base: &str) -> Result<(TensorSpec, Vec<TensorSpec>)> {
        let (names, signature) = (Binding::empty(model, &self.run.selection)?, model.signature(Some(base))?);
        let inexact = |specs: &[TensorSpec]| -> Vec<_> {
            specs.iter().filter(|spec| spec.dtype().is_float() || spec.dtype().is_complex()).cloned().collect()
        };
        let of = match (&self.of, &inexact(signature.outputs())[..]) {
            (Some(name), _) => names.resolve(name, Side::Output)?,
            (None, [only]) => only.clone(),
            (None, []) => {
                return Err(invalid(format!("{signature} has no output of floats")).note("try", "--of, with a tensor"));
            }
            (None, all) => {
                let keys: Vec<_> = all.iter().map(|spec| format!("--of {}", spec.key())).collect();
                return Err(
                    invalid(format!("{signature} has {} outputs of floats", all.len())).note("try", keys.join("\n"))
                );
            }
        };
        let mut by = if self.by.is_empty() { inexact(&needed_inputs(model, signature, &of)?) } else { Vec::new() };
        for name in &self.by {
            let source = names.resolve(name, Side::Input)?;
            by.extend(by.iter().all(|earlier| earlier.key() != source.key()).then_some(source));
        }
        if by.is_empty() {
            return Err(
                invalid(format!("{:?} needs no input of floats", of.key())).note("try", "--by, with a variable")
            );
        }
        Ok((of, by))
    }
}

fn needed_inputs(model: &Model, signature: &Signature, output: &TensorSpec) -> Result<Vec<TensorSpec>> {
    let graph = model.session().internals().graph().read();
    let request = request(&graph, signature.inputs().iter(), [output.tensor_name()].into_iter())?;
    let fed = |role: &Role| if let Role::Feed { position, .. } = *role { Some(request.feeds[position]) } else { None };
    let needed: HashSet<_> = flatten(&graph, &request)?.nodes.iter().filter_map(|node| fed(&node.role)).collect();
    let is_needed = |input: &&TensorSpec| graph.port(input.tensor_name()).is_ok_and(|port| needed.contains(&port));
    Ok(signature.inputs().iter().filter(is_needed).cloned().collect())
}
