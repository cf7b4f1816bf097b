use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use thalweg::{Description, Error, Model, Options, Result, TensorSpec};
use thalweg_explain::{Page, Trial, Weights};
use thalweg_formats::access::write_atomically;

use crate::subject::{Subject, request, request_for};
use crate::{Failure, remark};

/// The view is worth having even if a run on noise would never end.
const TRIAL_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Args)]
#[command(after_help = "Examples:
  thalweg view model                                      Open it in the browser
  thalweg view model --out model.html                     Write one file, which works offline
  thalweg view model --profile --shape image=1,224,224,3  Colour it by the time that each kernel takes")]
pub(crate) struct View {
    #[command(flatten)]
    subject: Subject,
    /// The HTML file to write [default: a temporary one, which the browser opens]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Measure the time of each kernel
    #[arg(long)]
    profile: bool,
}

impl View {
    pub(crate) fn execute(&self, options: Options) -> Result<(), Failure> {
        let html = self.html(&self.subject.selection.options(options.deadline(TRIAL_DEADLINE)))?;
        let Some(path) = &self.out else {
            let mut file =
                tempfile::Builder::new().prefix("thalweg-").suffix(".html").tempfile().map_err(Error::from)?;
            file.write_all(html.as_bytes()).map_err(Error::from)?;
            let path = file.into_temp_path().keep().map_err(|failure| Error::from(failure.error))?;
            let outcome = if open::that(&path).is_ok() { "the view is in" } else { "no browser started, so open" };
            remark(&format!("{outcome} {}", path.display()));
            return Ok(());
        };
        Ok(write_atomically(path, |file| Ok(file.write_all(html.as_bytes())?))
            .map_err(|it| it.about(path.display()))?)
    }

    /// A model that does not load or run is shown all the same, unless the flags ask about a run.
    fn html(&self, options: &Options) -> Result<String> {
        let (path, must_run) = (&self.subject.selection.model, self.profile || self.subject.has_inputs());
        let whole = path.canonicalize().unwrap_or_else(|_| path.clone());
        let name =
            whole.ancestors().find(|it| it.file_stem().is_none_or(|stem| stem != "saved_model")).unwrap_or(&whole);
        let (title, description) =
            (&*name.file_name().unwrap_or_default().to_string_lossy(), Description::read(path, options)?);
        let (graph, is_guessed) =
            (description.internals(), description.signature(None).is_ok_and(|it| it.is_guessed()));
        let request = match request_for(&description, &self.subject) {
            Err(error) if self.subject.selection.signature.is_some() || !self.subject.wiring.outputs.is_empty() => {
                return Err(error);
            }
            _ if is_guessed && self.subject.wiring.outputs.is_empty() && !must_run => None,
            request => request.ok(),
        };
        let model = Model::load_with(path, options);
        let weights = Weights::of(graph, model.as_ref().ok().map(|model| model.session().internals()));
        let trial = match model.and_then(|model| self.subject.try_out(&model, None, self.profile)) {
            Ok((_, Trial { failure: Some(error), .. })) | Err(error) if must_run => return Err(error),
            Ok((_, trial)) => trial,
            Err(error) => Trial { failure: Some(error), ..Trial::default() },
        };
        Ok(Page { title, graph, request: request.as_ref(), weights: &weights, trial: Some(&trial) }.html())
    }
}

/// The view of a model that is in use, and so is not run.
pub fn view_of(model: &Model, title: &str) -> String {
    let session = model.session().internals();
    let graph = &*session.graph().read();
    let request = model.signature(None).ok().filter(|signature| !signature.is_guessed()).and_then(|signature| {
        request(graph, signature.inputs().iter(), signature.outputs().iter().map(TensorSpec::tensor_name)).ok()
    });
    Page { title, graph, request: request.as_ref(), weights: &Weights::of(graph, Some(session)), trial: None }.html()
}
