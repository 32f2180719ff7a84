//! Racing threads, natively and under memcheck.

use std::{path::PathBuf, sync::LazyLock};

use crate::support::*;

static STRESS: LazyLock<PathBuf> = LazyLock::new(|| {
    compile("stress", gcc().arg("-g").arg(source("stress.c")).arg(BUILT.join("libsrt.so")))
});

#[test]
fn racing_threads_keep_their_data() {
    let summary = run(on_our_library(&*STRESS).args(["4", "12", "1"]));
    assert!(summary.starts_with("768 checked"), "{summary}");
}

#[test]
fn memcheck_finds_nothing() {
    let mut valgrind = on_our_library("valgrind");
    valgrind.args(["--error-exitcode=9", "--fair-sched=yes", "--leak-check=full"]);
    valgrind
        .args(["--errors-for-leak-kinds=definite,indirect", "--show-leak-kinds=definite,indirect"]);
    let summary = run(valgrind.arg(&*STRESS).args(["2", "3", "2"]));
    assert!(summary.starts_with("96 checked"), "{summary}");
}
