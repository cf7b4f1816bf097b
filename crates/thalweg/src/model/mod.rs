//! A model, and calling it.

mod apply;
mod extend;
mod save;
mod saver;
mod variables;

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use smallvec::{SmallVec, smallvec};
use thalweg_formats::saved_model::SavedModel;
use thalweg_graph::Request;
use thalweg_runtime::SharedGraph;
use thalweg_tensor::{error, require};

use crate::signature::{self, listing};
use crate::{Node, Options, Result, Session, Signature, Tensor, TensorSpec, guarded};

/// A loaded model. It compiles what it needs on the first call, and a new batch size or length compiles nothing more.
///
/// Any number of threads may call one model at once. They share its variables and its compiled plans.
///
/// ```
/// use thalweg::{Model, Tensor};
///
/// # std::env::set_current_dir("../..")?;
/// let model = Model::load("examples/spirals")?;
/// let arm_at = |y: f32| -> thalweg::Result<i64> {
///     let outputs = model.call("serving_default", [("points", Tensor::new(&[1, 2], [0.0, y])?)])?;
///     Ok(outputs.get("arm")?.values::<i64>()?[0])
/// };
/// std::thread::scope(|scope| {
///     scope.spawn(|| assert_eq!(arm_at(0.5), Ok(0)));
///     scope.spawn(|| assert_eq!(arm_at(-0.5), Ok(1)));
/// });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Model {
    session: Session,
    signatures: Vec<Signature>,
    /// All but its graph, which the session has. It keeps the files that came in an archive, as a run may read them.
    stored: SavedModel,
    options: Options,
    /// Whether it has a signature that it was not stored with.
    is_extended: bool,
    variables: OnceLock<variables::Variables>,
    lifted: OnceLock<Result<apply::Lifted>>,
}

impl Model {
    /// Loads a SavedModel, a GraphDef, a `.meta` file with its checkpoint, a TF1 Hub module, a TF.js graph model or a
    /// TFLite file. The path names its file, a folder or archive that holds it, or a folder of numbered versions.
    ///
    /// Its variables are restored and its tables are initialised.
    pub fn load(path: impl AsRef<Path>) -> Result<Model> {
        Model::load_with(path, &Options::new())
    }

    /// As [`Model::load`], with options.
    pub fn load_with(path: impl AsRef<Path>, options: &Options) -> Result<Model> {
        guarded(|| {
            let mut stored = options.open(path.as_ref())?;
            let session = thalweg_runtime::Session::start(&mut stored, SharedGraph::default(), &options.runtime)?;
            Ok(Model::new(session, stored, options.clone()))
        })
    }

    fn new(session: thalweg_runtime::Session, stored: SavedModel, options: Options) -> Model {
        let signatures = Signature::all_of(&stored, &session.graph().read());
        let (variables, lifted) = Default::default();
        Model { session: Session(session), signatures, stored, options, is_extended: false, variables, lifted }
    }

    /// The signatures, sorted by key. A model that has none is given [a guessed one](Signature::is_guessed).
    pub fn signatures(&self) -> &[Signature] {
        signature::listed(&self.signatures)
    }

    /// The signature with this key. Without a key, the default one: `serving_default`, `default` or the only signature.
    /// That of a TFLite file is its first subgraph, whose inputs and outputs keep their order.
    pub fn signature(&self, key: Option<&str>) -> Result<&Signature> {
        Ok(&self.signatures[signature::select(&self.signatures, key)?])
    }

    /// Calls the default signature.
    pub fn run<'a>(&self, inputs: impl IntoIterator<Item = (&'a str, Tensor)>) -> Result<Outputs> {
        self.call_signature(self.signature(None)?, inputs)
    }

    /// Calls a signature. Each input must have its dtype and fit its shape, and only optional ones may be left out.
    /// Where two keys name one tensor, either will do.
    pub fn call<'a>(&self, signature: &str, inputs: impl IntoIterator<Item = (&'a str, Tensor)>) -> Result<Outputs> {
        self.call_signature(self.signature(Some(signature))?, inputs)
    }

    /// As [`Description::find`](crate::Description::find).
    pub fn find(&self, conditions: &str) -> Result<Vec<Node>> {
        crate::node::find(&self.session.0.graph().read(), conditions)
    }

    /// The graph beneath the signatures.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// How many threads one run may use, counting the caller's.
    pub fn threads(&self) -> usize {
        self.session.0.threads()
    }

    /// How many plans have been compiled so far.
    pub fn compilations(&self) -> usize {
        self.session.0.compilations()
    }

    fn call_signature<'a>(
        &self,
        signature: &Signature,
        inputs: impl IntoIterator<Item = (&'a str, Tensor)>,
    ) -> Result<Outputs> {
        let (request, feeds) = arranged(signature, inputs)?;
        let tensors = self.session.run_request(&request, feeds.into_iter())?;
        Ok(Outputs { specs: signature.outputs.clone(), tensors })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("signatures", &self.signatures).finish_non_exhaustive()
    }
}

/// What a signature can be called on.
trait Feed: Clone {
    fn check(&self, spec: &TensorSpec) -> Result<()>;
    fn is_same_as(&self, other: &Self) -> bool;
    fn of_default(tensor: Tensor) -> Self;
}

impl Feed for Tensor {
    fn check(&self, spec: &TensorSpec) -> Result<()> {
        spec.check(self)
    }

    fn is_same_as(&self, other: &Tensor) -> bool {
        self == other
    }

    fn of_default(tensor: Tensor) -> Tensor {
        tensor
    }
}

/// The request for a call on these inputs, and its feeds in order.
fn arranged<'a, 's, T: Feed>(
    signature: &'s Signature,
    inputs: impl IntoIterator<Item = (&'a str, T)>,
) -> Result<(Cow<'s, Request>, SmallVec<[T; 4]>)> {
    let (request, specs) = (signature.request.as_ref().map_err(Clone::clone)?, signature.inputs());
    let mut feeds: SmallVec<[Option<T>; 4]> = smallvec![None; specs.len()];
    for (key, input) in inputs {
        let position = signature.input_position(key)?;
        input.check(&specs[position])?;
        let feed = &mut feeds[signature.feed_positions[position]];
        let agrees = feed.as_ref().is_none_or(|earlier| earlier.is_same_as(&input));
        require!(agrees, "the input {key:?} is given two different values");
        *feed = Some(input);
    }
    for (position, (feed, spec)) in feeds.iter_mut().zip(specs).enumerate() {
        if feed.is_some() || signature.feed_positions[position] != position {
            continue;
        }
        if !spec.is_optional() {
            return Err(error!("{signature} needs the input {:?}", spec.key()).note("inputs", listing(specs)));
        }
        *feed = spec.default_value().cloned().map(T::of_default);
    }
    let fewer = feeds.iter().any(Option::is_none).then(|| {
        let fed = request.feeds.iter().zip(&feeds).filter(|(_, feed)| feed.is_some());
        Request { feeds: fed.map(|(&port, _)| port).collect(), ..request.clone() }
    });
    Ok((fewer.map_or(Cow::Borrowed(request), Cow::Owned), feeds.into_iter().flatten().collect()))
}

/// The results of a call, sorted by key.
#[derive(Clone)]
pub struct Outputs<T = Tensor> {
    specs: Arc<[TensorSpec]>,
    tensors: Vec<T>,
}

impl<T> Outputs<T> {
    /// The output with this key. The error lists those that there are.
    pub fn get(&self, key: &str) -> Result<&T> {
        let missing = || error!("there is no output {key:?}").note("outputs", listing(&self.specs));
        self.iter().find(|&(found, _)| found == key).map(|(_, tensor)| tensor).ok_or_else(missing)
    }

    /// Each output with its key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.specs.iter().map(TensorSpec::key).zip(&self.tensors)
    }
}

impl<T: fmt::Debug> fmt::Debug for Outputs<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
