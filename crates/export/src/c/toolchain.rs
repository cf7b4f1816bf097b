//! Finding the C compiler for a target, and making the library with it.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use thalweg_tensor::{Error, Result, error, require};

/// Contraction would round `a * b + c` otherwise than the run time does.
const FLAGS: &[&str] = &["-O2", "-ftree-vectorize", "-fPIC", "-ffp-contract=off", "-fno-math-errno"];
/// Each is built beside the baseline for x86-64, and picked when the library is called.
const VARIANTS: &[(&str, &[&str])] =
    &[("avx2", &["-mavx2", "-mfma"]), ("avx512", &["-mavx512f", "-mavx512dq", "-mfma"])];
/// The names of an architecture, and the triple of Debian's cross compiler for it.
const ARCHITECTURES: &[(&[&str], &str)] = &[
    (&["aarch64", "arm64"], "aarch64-linux-gnu"),
    (&["arm", "armv7", "armv7a", "armv7l", "armhf"], "arm-linux-gnueabihf"),
    (&["mips64el"], "mips64el-linux-gnuabi64"),
    (&["powerpc64le", "ppc64le", "ppc64el"], "powerpc64le-linux-gnu"),
    (&["riscv64", "riscv64gc"], "riscv64-linux-gnu"),
    (&["x86_64", "amd64"], "x86_64-linux-gnu"),
];
const MAX_SHOWN_LINES: usize = 20;

pub struct Toolchain {
    /// A program and its first arguments.
    compiler: Vec<String>,
    dispatches: bool,
}

/// The first part of a triple, under one name for each architecture.
fn architecture(triple: &str) -> &str {
    let own = triple.split('-').next().unwrap_or(triple);
    ARCHITECTURES.iter().find(|(names, _)| names.contains(&own)).map_or(own, |(names, _)| names[0])
}

impl Toolchain {
    /// `target` is a triple, an architecture, `native`, or a level such as `x86-64-v3`. `cc` may hold flags too.
    pub fn find(target: Option<&str>, cc: Option<&str>) -> Result<Toolchain> {
        let cpu = target.filter(|target| *target == "native" || target.starts_with("x86-64"));
        let target = target.filter(|_| cpu.is_none());
        let debian =
            target.and_then(|it| ARCHITECTURES.iter().find(|(names, _)| names[0] == architecture(it))).map(|it| it.1);
        let commands = match cc {
            Some(cc) => vec![cc.into()],
            None => {
                let is_linux = target.is_some_and(|target| !target.contains('-') || target.contains("-linux-gnu"));
                let cross = target.into_iter().chain(debian.filter(|_| is_linux)).map(|triple| format!("{triple}-gcc"));
                cross.chain([env::var("CC").unwrap_or("cc".into())]).collect()
            }
        };
        let mut problems = Vec::new();
        for command in commands {
            let mut compiler: Vec<_> = if Path::new(&command).is_file() {
                vec![command.clone()]
            } else {
                command.split_whitespace().map(String::from).collect()
            };
            require!(!compiler.is_empty(), "the name of the C compiler is empty");
            if compiler[0].contains('/') {
                compiler[0] = std::path::absolute(&compiler[0])?.to_string_lossy().into();
            }
            if let Some(target) = target.filter(|_| compiler[0].contains("clang")) {
                compiler.push(format!("--target={}", debian.filter(|_| !target.contains('-')).unwrap_or(target)));
            }
            compiler.extend(cpu.map(|cpu| format!("-march={cpu}")));
            let toolchain =
                Toolchain { dispatches: !compiler.iter().any(|word| word.starts_with("-march=")), compiler };
            match toolchain.ask("-dumpmachine") {
                Ok(own) if target.is_none_or(|target| architecture(target) == architecture(&own)) => {
                    return Ok(Toolchain {
                        dispatches: toolchain.dispatches && architecture(&own) == "x86_64",
                        ..toolchain
                    });
                }
                Ok(own) => problems.push(format!("{command}: it compiles for {own}")),
                Err(error) => problems.push(error.message().into()),
            }
        }
        let error = error!(NotFound, "there is no C compiler for {}", target.unwrap_or("this machine"));
        Err(error.note("tried", problems.join("\n")).note("try", "--cc, with GCC or Clang for the target"))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.compiler[0]);
        command.args(FLAGS).args(&self.compiler[1..]);
        command
    }

    fn ask(&self, question: &str) -> Result<String> {
        finish(start(self.command().arg(question))?)
    }

    /// The bytes of the library, from the sources in `folder`.
    pub(super) fn build(&self, folder: &Path, name: &str) -> Result<Vec<u8>> {
        let mut objects =
            vec![(format!("{name}.o"), Vec::from_iter(self.dispatches.then(|| "-DTHALWEG_DISPATCH".to_string())))];
        for (variant, flags) in VARIANTS.iter().filter(|_| self.dispatches) {
            let flags =
                flags.iter().map(|flag| flag.to_string()).chain([format!("-DTHALWEG_VARIANT={name}_run_{variant}")]);
            objects.push((format!("{name}_{variant}.o"), flags.collect()));
        }
        let compile = |(object, flags): &(String, Vec<String>)| {
            start(self.command().current_dir(folder).args(flags).args(["-c", &format!("{name}.c"), "-o", object]))
        };
        let running: Vec<_> = objects.iter().map(compile).collect();
        let outcomes: Vec<_> = running.into_iter().map(|child| finish(child?)).collect();
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        let mut archiver = Command::new(self.ask("-print-prog-name=ar")?);
        finish(start(
            archiver.current_dir(folder).args(["rcs", "library.a"]).args(objects.iter().map(|(object, _)| object)),
        )?)?;
        Ok(fs::read(folder.join("library.a"))?)
    }
}

fn start(command: &mut Command) -> Result<(String, Child)> {
    let program = command.get_program().to_string_lossy().into_owned();
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    child.map_err(|cause| Error::from(cause).about(&program)).map(|child| (program, child))
}

/// What the program printed.
fn finish((program, child): (String, Child)) -> Result<String> {
    let output = child.wait_with_output()?;
    let complaint =
        String::from_utf8_lossy(&output.stderr).lines().take(MAX_SHOWN_LINES).collect::<Vec<_>>().join("\n");
    if !output.status.success() {
        return Err(error!(FailedPrecondition, "{program} failed, with {}", output.status).note("output", complaint));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
