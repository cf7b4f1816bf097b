//! Compiles the programs of `c/` against our headers, and runs them on the library that Cargo has built.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success(), "{command:?}: {}\n{out}{errors}", output.status);
    out.into()
}

fn compile(source: &Path, target: &Path, flags: &[&str]) {
    let test = env::current_exe().unwrap();
    let libraries = test.parent().unwrap().display();
    let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    compiler.args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"]).arg(in_repository("include"));
    compiler.arg(source).arg("-o").arg(target).args(flags);
    succeed(compiler.args([format!("-L{libraries}"), format!("-Wl,-rpath,{libraries}"), "-ltensorflow".into()]));
}

fn check(name: &str, arguments: &[&str]) {
    let (folder, sources) = (tempfile::tempdir().unwrap(), in_repository("crates/capi/tests/c"));
    if name == "kernels" {
        compile(&sources.join("plugin.c"), &folder.path().join("plugin.so"), &["-shared", "-fPIC"]);
    }
    let program = folder.path().join(name);
    compile(&sources.join(name).with_extension("c"), &program, &[]);
    // Cargo's search path starts with a folder that may hold an older build.
    succeed(Command::new(program).args(arguments).current_dir(&folder).env_remove("LD_LIBRARY_PATH"));
}

macro_rules! programs {
    ($($name:ident($($argument:expr),*);)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), &[$($argument),*]);
        }
    )*};
}

programs! {
    tensors();
    graphs();
    sessions(in_repository("examples/spirals").to_str().unwrap());
    functions();
    eager();
    gradients();
    unified();
    kernels();
    custom_device();
    random_calls("0", "20");
}

#[test]
fn promise() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("client");
    compile(&in_repository("tests/promise/client.c"), &program, &[]);
    succeed(Command::new(program).arg(in_repository("examples/spirals")).env_remove("LD_LIBRARY_PATH"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_headers_declare_just_what_the_library_exports() {
    let library = env::current_exe().unwrap().with_file_name("libtensorflow.so");
    let exported = succeed(Command::new("nm").args(["-D", "--defined-only", "--format=just-symbols"]).arg(library));
    let declared = succeed(Command::new("grep").args(["-rh", "^TF_CAPI_EXPORT "]).arg(in_repository("include")));
    let declared: BTreeSet<_> =
        declared.lines().filter_map(|line| line.split('(').next()?.rsplit(' ').next()).collect();
    let exported = exported.lines().filter(|name| name.starts_with("TF")).collect();
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&exported)), Vec::<&&str>::new());
}
