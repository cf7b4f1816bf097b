//! `Model::save`. `scripts/training_follows.py` has TensorFlow load what it writes.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs, thread};

use thalweg::{Code, DType, Model, Tensor, Variable, numpy, ops};

use crate::fixture::{self, assert_fails, copy_folder, floats};

const FOLDER: &str = "THALWEG_TEST_SAVES_TO";

fn contents(model: &Model) -> Vec<(String, Tensor)> {
    model.variables().iter().map(|variable| (variable.name().into(), variable.tensor().unwrap())).collect()
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names =
        Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn fill(model: &Model, number: i32) {
    model.variables().iter().for_each(|variable| variable.assign(ops::zeros_like(variable) + number).unwrap());
}

#[test]
fn a_saved_model_keeps_its_files_and_takes_the_new_values() {
    let scratch = tempfile::tempdir().unwrap();
    let (original, saved) = (scratch.path().join("original"), scratch.path().join("original/tuned/1"));
    copy_folder(&fixture::path("recurrent"), &original);
    fs::write(original.join("LICENSE"), "free").unwrap();
    let model = Model::load(&original).unwrap();
    fill(&model, 7);
    model.save(&saved).unwrap();

    assert_eq!(contents(&Model::load(&saved).unwrap()), contents(&model));
    let is_same = |name: &str| fs::read(original.join(name)).unwrap() == fs::read(saved.join(name)).unwrap();
    assert_eq!(["saved_model.pb", "LICENSE", "fingerprint.pb"].map(is_same), [true, true, false]);
    assert_eq!(names_in(&saved.join("variables")), names_in(&original.join("variables")));
    let shard = fs::read(saved.join("variables/variables.data-00000-of-00001")).unwrap();
    assert!(shard.escape_ascii().to_string().contains("kernel/.ATTRIBUTES/VARIABLE_VALUE"), "the objects are lost");
}

#[test]
fn every_format_saves_a_model_that_gives_the_same_answers() {
    let scratch = tempfile::tempdir().unwrap();
    let names = ["checkpoint_v1_sharded", "checkpoint_v2_sharded", "checkpoint_without_saver", "hub_module.zip"];
    for (name, case) in
        names.map(|name| (name, "rivers")).into_iter().chain([("chunked", "chunked"), ("tfjs_table", "tfjs_table")])
    {
        let (model, folder) = (Model::load(fixture::stored(name)).unwrap(), scratch.path().join("saved"));
        for variable in model.variables().iter().filter(|variable| variable.is_trainable()) {
            variable.assign(variable * 0.5).unwrap();
        }
        model.save(&folder).unwrap();
        let (saved, inputs) =
            (Model::load(&folder).unwrap(), numpy::read_npz(fixture::stored(&format!("{case}.inputs.npz"))).unwrap());
        let answers = |model: &Model| model.run(inputs.iter().map(|(key, input)| (&**key, input.clone()))).unwrap();
        assert!(answers(&saved).iter().eq(answers(&model).iter()), "{name}");
        assert_eq!(contents(&saved), contents(&model), "{name}");
    }
}

#[test]
fn a_traced_model_is_saved_with_its_variables_and_its_effects() {
    let (scale, calls) = (Variable::new("a scale", floats(&[2.0])), Variable::new("calls", Tensor::scalar(0)));
    let body = |x: &[thalweg::Value]| calls.assign_add(1).map(|()| [("y", &x[0] * &scale)]);
    let (model, scratch) = (Model::trace(&[("x", DType::F32, &[None])], body).unwrap(), tempfile::tempdir().unwrap());
    scale.assign([3.0]).unwrap();
    model.save(scratch.path()).unwrap();
    let saved = Model::load(scratch.path()).unwrap();
    assert_eq!(saved.signature(None).unwrap().output("y").unwrap().to_string(), "float32[?]");
    assert_eq!(saved.run([("x", floats(&[1.0, 2.0]))]).unwrap().get("y"), Ok(&floats(&[3.0, 6.0])));
    assert_eq!(
        [saved.variable("calls").unwrap().tensor(), calls.tensor()],
        [1, 0].map(|count| Ok(Tensor::scalar(count)))
    );
}

#[test]
fn a_save_destroys_nothing_but_a_model_and_outlives_its_original() {
    let scratch = tempfile::tempdir().unwrap();
    let [folder, other] = ["model", "other"].map(|name| scratch.path().join(name));
    copy_folder(&fixture::path("signatures"), &folder);
    let with_assets = Model::load(&folder).unwrap();
    assert_fails(with_assets.save(scratch.path()), Code::FailedPrecondition, &["no SavedModel to replace"]);
    assert_fails(with_assets.save(folder.join("saved_model.pb")), Code::FailedPrecondition, &["not a folder"]);
    with_assets.save(&folder).unwrap();
    assert_eq!(names_in(&folder.join("assets")), ["words.txt"]);

    copy_folder(&fixture::path("recurrent"), &other);
    let model = Model::load(&other).unwrap();
    fs::remove_dir_all(&other).unwrap();
    fs::write(folder.join("notes.txt"), "mine").unwrap();
    model.save(&folder).unwrap();
    assert_eq!(names_in(&folder), ["notes.txt", "saved_model.pb", "variables"]);
    assert_eq!(contents(&Model::load(&folder).unwrap()), contents(&model));
    assert_fails(with_assets.save(&other), Code::FailedPrecondition, &["no longer holds"]);
    assert_eq!(names_in(scratch.path()), ["model"]);
}

/// Saves over its own folder with each variable all 1, then all 2, and so on, and says when each is done.
#[test]
#[ignore = "the tests below run it in a process of its own"]
fn saves_for_ever() {
    let Some(folder) = env::var_os(FOLDER) else { return };
    let model = Model::load(&folder).unwrap();
    for generation in 1.. {
        fill(&model, generation);
        model.save(&folder).unwrap_or_else(|error| panic!("{error}"));
        println!("\nsaved");
    }
}

/// `limit` is a command for the shell to run first.
fn saver(folder: &Path, limit: &str) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{limit}; exec \"$0\" saving::saves_for_ever --exact --ignored --nocapture"));
    command.arg(env::current_exe().unwrap()).env(FOLDER, folder).stdout(Stdio::piped());
    command
}

/// The one number that all its variables hold.
fn generation_in(folder: &Path) -> i32 {
    let model = Model::load(folder).unwrap();
    let numbers = model.variables().iter().map(|variable| ops::cast(variable, DType::I32).tensor().unwrap());
    let mut numbers: Vec<_> = numbers.flat_map(|numbers| numbers.values::<i32>().unwrap().to_vec()).collect();
    numbers.dedup();
    assert_eq!(
        (numbers.len(), names_in(folder)),
        (1, ["fingerprint.pb", "saved_model.pb", "variables"].map(String::from).into())
    );
    numbers[0]
}

fn first_generation(folder: &Path) {
    let model = Model::load(fixture::path("recurrent")).unwrap();
    fill(&model, 0);
    model.save(folder).unwrap();
}

#[test]
#[cfg(unix)]
fn a_save_that_is_killed_at_any_point_leaves_a_whole_model() {
    const KILLS: u32 = 60;
    let scratch = tempfile::tempdir().unwrap();
    let (folder, mut interrupted) = (scratch.path().join("model"), 0);
    first_generation(&folder);
    for kill in 0..KILLS {
        let mut child = saver(&folder, ":").spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut next_save = || lines.find(|line| line.as_ref().unwrap() == "saved").map(|_| Instant::now()).unwrap();
        let (first, second) = (next_save(), next_save());
        thread::sleep((second - first) * kill / KILLS);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(generation_in(&folder) >= 2);
        interrupted += u32::from(names_in(scratch.path()).len() > 1);
    }
    assert!(interrupted >= KILLS / 4, "only {interrupted} kills came during a save");
    first_generation(&folder);
    assert_eq!(names_in(scratch.path()), ["model"]);
}

#[test]
#[cfg(unix)]
fn a_save_that_runs_out_of_room_leaves_the_old_model() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("model");
    first_generation(&folder);
    for blocks in [0, 1, 8, 32] {
        let ending = saver(&folder, &format!("trap '' XFSZ; ulimit -f {blocks}")).output().unwrap();
        assert!(String::from_utf8_lossy(&ending.stderr).contains("saving to"), "{ending:?}");
        assert_eq!((generation_in(&folder), names_in(scratch.path())), (0, vec!["model".into()]));
    }
}
