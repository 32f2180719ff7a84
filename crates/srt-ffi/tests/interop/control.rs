//! The behaviour cases on Debian's libsrt, which shows that they ask for what programs know.

use std::{process::Command, sync::Mutex, thread};

use crate::support::{CASES, cases_of, run};

#[test]
fn libsrt_passes_the_shared_cases() {
    let names = Mutex::new(cases_of("shared"));
    assert!(!names.lock().unwrap().is_empty());
    let next = || names.lock().unwrap().pop();
    let work = || {
        while let Some(name) = next() {
            let (mut case, directory) = (Command::new(&*CASES), tempfile::tempdir().unwrap());
            run(case.args(["libsrt", &name]).env_remove("LD_LIBRARY_PATH").current_dir(&directory));
        }
    };
    // They mostly wait.
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
}
