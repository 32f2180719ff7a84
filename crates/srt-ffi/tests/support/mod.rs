//! Builds the C programs in `tests/c`, and runs them on the library that Cargo has built.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

pub(crate) const CRATE: &str = env!("CARGO_MANIFEST_DIR");
pub(crate) const STRICT: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

/// Where `libsrt.so` and `libsrt.a` are.
pub(crate) static BUILT: LazyLock<PathBuf> =
    LazyLock::new(|| env::current_exe().unwrap().parent().unwrap().to_owned());

/// Holds the programs, and the library under its soname.
pub(crate) static OUTPUT: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = env::current_exe().unwrap().file_name().unwrap().to_owned();
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::remove_dir_all(&directory).ok();
    fs::create_dir_all(&directory).unwrap();
    symlink(BUILT.join("libsrt.so"), directory.join("libsrt.so.1.5")).unwrap();
    directory
});

/// The behaviour cases. Lazy binding lets them load on libsrt, which lacks our additions.
pub(crate) static CASES: LazyLock<PathBuf> = LazyLock::new(|| {
    let files = fs::read_dir(source("cases")).unwrap().map(|entry| entry.unwrap().path());
    let sources = files.filter(|path| path.extension().is_some_and(|it| it == "c"));
    compile("cases", gcc().args(sources).arg(BUILT.join("libsrt.so")).arg("-Wl,-z,lazy"))
});

pub(crate) fn source(name: &str) -> PathBuf {
    Path::new(CRATE).join("tests/c").join(name)
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}: {}\n{out}{err}", output.status);
    out.into_owned()
}

/// With our header.
pub(crate) fn gcc() -> Command {
    let mut gcc = Command::new("gcc");
    gcc.args(["-std=c11", "-pthread"]).args(STRICT).arg(format!("-I{CRATE}/include"));
    gcc
}

pub(crate) fn compile(name: &str, compiler: &mut Command) -> PathBuf {
    let program = OUTPUT.join(name);
    run(compiler.arg("-o").arg(&program));
    program
}

/// Every program limits its own time.
pub(crate) fn on_our_library(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env("LD_LIBRARY_PATH", &*OUTPUT);
    command
}

/// The cases that the C files define as `own` or `shared`.
pub(crate) fn cases_of(kind: &str) -> Vec<String> {
    let list = run(&mut on_our_library(&*CASES));
    list.lines().filter_map(|line| Some(line.strip_prefix(kind)?.trim().to_owned())).collect()
}

/// The name and the size of each dynamic symbol that `nm` selects. Only objects have a size.
pub(crate) fn symbols(file: &Path, selection: &str) -> Vec<(String, Option<String>)> {
    let list = run(Command::new("nm").args(["--dynamic", "--portability", selection]).arg(file));
    let symbol = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, "D" | "R" | "B", _, size] => (name.to_owned(), Some(size.to_owned())),
        ref fields => (fields[0].to_owned(), None),
    };
    list.lines().map(symbol).collect()
}

pub(crate) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}
