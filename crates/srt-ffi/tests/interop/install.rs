//! `install.sh`, with the libraries that Cargo has built for the tests.

use std::{
    fs::{self, File},
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
    process::Command,
};

use crate::support::*;

fn install(directory: &Path, from: &Path, prefix: &str) -> Command {
    let mut script = Command::new(Path::new(CRATE).join("install.sh"));
    script.current_dir(directory).arg("--from").arg(from).arg(prefix);
    script
}

fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn programs_build_and_run_on_an_install() {
    let directory = tempfile::tempdir().unwrap();
    let advice = run(&mut install(directory.path(), &BUILT, "a prefix"));
    let lib = directory.path().join("a prefix/lib");
    let shell = |line: &str| {
        let mut bash = Command::new("bash");
        bash.args(["-ec", line]).current_dir(&directory).env("HELLO", source("hello.c"));
        run(bash.env("PKG_CONFIG_PATH", lib.join("pkgconfig")).env_remove("LD_LIBRARY_PATH"))
    };
    assert_eq!(shell("pkg-config --modversion srt"), "1.5.5\n");
    // As make does, the shell reads pkg-config's escapes.
    shell(r#"eval gcc '"$HELLO"' -o shared "$(pkg-config --cflags --libs srt)""#);
    assert_eq!(shell(&advice.lines().last().unwrap().replace("PROGRAM", "./shared")), "4242\n");
    shell(r#"eval gcc -static '"$HELLO"' -o static "$(pkg-config --static --cflags --libs srt)""#);
    assert_eq!(shell("./static"), "4242\n");
    for header in ["srt.h", "srt/access_control.h", "srt/logging_api.h", "srt/version.h"] {
        shell(&format!(
            r#"printf '#include <{header}>\nint ours = SRT_CLOSECODE;' |
                eval gcc -xc -fsyntax-only - "$(pkg-config --cflags srt)""#
        ));
    }

    let reload = compile("reload", gcc().arg(source("reload.c")).arg("-ldl"));
    let sonames = ["libsrt-gnutls.so.1.5", "libsrt.so.1.5"];
    run(Command::new(reload).args(sonames).env("LD_LIBRARY_PATH", &lib));
}

#[test]
fn a_second_install_leaves_the_old_file_to_its_users() {
    let directory = tempfile::tempdir().unwrap();
    let library = directory.path().join("lib/libsrt.so.1.5");
    run(&mut install(directory.path(), &BUILT, "."));
    let old = File::open(&library).unwrap();
    run(&mut install(directory.path(), &BUILT, "."));
    assert_ne!(old.metadata().unwrap().ino(), library.metadata().unwrap().ino());
    assert_eq!(old.metadata().unwrap().len(), library.metadata().unwrap().len());
    assert_eq!(fs::read_dir(directory.path().join("lib")).unwrap().count(), 5);
}

#[test]
fn a_foreign_file_is_never_replaced() {
    let names = "lib/libsrt.so.1.5 lib/libsrt-gnutls.so.1.5 lib/libsrt.so lib/libsrt.a \
        lib/pkgconfig/srt.pc include/srt/srt.h include/srt/access_control.h \
        include/srt/logging_api.h include/srt/version.h";
    for (name, is_link) in names.split(' ').flat_map(|name| [(name, false), (name, true)]) {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if is_link { symlink("theirs", &path) } else { fs::write(&path, "theirs") }.unwrap();
        let error = refusal(&mut install(directory.path(), &BUILT, "."));
        assert!(error.contains(&format!("{name} is not closecode's")), "{error}");
        let found = run(Command::new("find").arg(directory.path()).args(["!", "-type", "d"]));
        assert_eq!(Path::new(found.trim()), path);
        assert!(path.is_symlink() == is_link && (is_link || fs::read(&path).unwrap() == b"theirs"));
    }
}

/// The directory has no libraries, so nothing could be installed even without the check.
#[test]
fn the_system_prefixes_are_refused() {
    let empty = tempfile::tempdir().unwrap();
    for prefix in ["/", "/usr", "/usr/local/", "/usr/share/.."] {
        let error = refusal(&mut install(empty.path(), empty.path(), prefix));
        assert!(error.contains("for all programs"), "{error}");
    }
    assert!(
        refusal(&mut install(empty.path(), empty.path(), "new")).contains("libsrt.so is missing")
    );
    assert_eq!(fs::read_dir(&empty).unwrap().count(), 0);
}
