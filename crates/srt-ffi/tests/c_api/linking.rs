//! What the library exports, and the ways to load it.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use crate::support::*;

fn exported() -> BTreeSet<String> {
    symbols(&BUILT.join("libsrt.so"), "--defined-only").into_iter().map(|it| it.0).collect()
}

#[test]
fn the_library_exports_what_the_header_declares() {
    let header = fs::read_to_string(Path::new(CRATE).join("include/srt/srt.h")).unwrap();
    let block = header.split_once("extern \"C\" {").unwrap().1;
    let code: String =
        block.lines().filter(|it| !it.starts_with(['/', '#', '}'])).collect::<Vec<_>>().join(" ");
    let name = |it: &str| Some(words(it.split(['(', '[']).next()?).next_back()?.to_owned());
    assert_eq!(code.split(';').filter_map(name).collect::<BTreeSet<_>>(), exported());
}

#[test]
fn the_cases_use_every_export() {
    let mut unused = exported();
    // A program has its own copy of an object, so that counts as defined.
    for (name, _) in symbols(&CASES, "--extern-only") {
        unused.remove(&name);
    }
    assert!(unused.is_empty(), "{unused:?}");
}

#[test]
fn it_can_be_loaded_and_unloaded_repeatedly() {
    let program = compile("reload", gcc().arg(source("reload.c")).arg("-ldl"));
    run(Command::new(program).arg(BUILT.join("libsrt.so")));
}

#[test]
fn a_listen_callback_that_throws_refuses_its_caller() {
    let mut compiler = Command::new("g++");
    compiler.args(STRICT).arg(format!("-I{CRATE}/include"));
    let program =
        compile("throws", compiler.arg(source("throws.cpp")).arg(BUILT.join("libsrt.so")));
    assert_eq!(run(&mut on_our_library(program)), "stranger 1000\nfriend 0\n");
}

#[test]
fn it_links_statically() {
    let mut gcc = gcc();
    gcc.arg(source("hello.c")).arg(BUILT.join("libsrt.a")).args(["-lstdc++", "-ldl", "-lm"]);
    let program = compile("static", &mut gcc);
    assert!(!symbols(&program, "--undefined-only").iter().any(|it| it.0.starts_with("srt_")));
    assert_eq!(run(&mut Command::new(program)), "4242\n");
}
