//! Hosts as network namespaces, joined by veth pairs.
//!
//! ```no_run
//! use closecode_tests::netns::{Host, isolated};
//!
//! isolated(|| {
//!     let (near, far) = (Host::new(), Host::new());
//!     near.join(&far, 1);
//!     let (sender, receiver) = (near.udp("10.0.1.1:0"), far.udp("10.0.1.2:5000"));
//!     sender.send_to(b"hello", receiver.local_addr().unwrap()).unwrap();
//! });
//! ```

mod host;

use std::{
    env,
    io::{self, BufRead, BufReader},
    process::{self, Command, Stdio},
    thread,
};

pub use host::Host;

const INSIDE: &str = "CLOSECODE_ISOLATED";
const PASSED: &str = "the isolated test has passed";
const NEEDS: &str = "it needs root or unprivileged user namespaces, and the programs that \
                     tests/interop.sh installs";

/// Runs `test` where it may make [`Host`]s and cannot reach the machine's network. It must be the
/// whole body of a `#[test]`.
///
/// A process with threads cannot enter a user namespace, so the test program is run again for this
/// one test. There it is the first process of a PID namespace: when it ends, however that happens,
/// the kernel ends every program that it started, and the hosts go with them.
pub fn isolated(test: impl FnOnce()) {
    if !is_isolated() {
        return run_again();
    }
    // Standard input closes when the outer test program ends, even by SIGKILL.
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(1);
    });
    test();
    println!("{PASSED}");
}

fn is_isolated() -> bool {
    env::var_os(INSIDE).is_some() && process::id() == 1
}

fn run_again() {
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    let (output, writer) = io::pipe().expect("cannot make a pipe");
    let mut child = Command::new("unshare")
        .args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"))
        .args(["--net", "--pid", "--mount-proc", "--kill-child"])
        .arg(env::current_exe().expect("cannot find the test program"))
        .args(["--exact", &test, "--include-ignored", "--nocapture", "--quiet"])
        .env(INSIDE, "1")
        // An ordinary user's path lacks nft.
        .env("PATH", env::var("PATH").unwrap_or_default() + ":/usr/sbin:/sbin")
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().expect("cannot copy the pipe"))
        .stderr(writer)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run unshare: {error}; {NEEDS}"));
    let _lifeline = child.stdin.take();

    let (mut has_started, mut has_passed) = (false, false);
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        match &*String::from_utf8_lossy(&line) {
            "running 1 test" => has_started = true,
            PASSED => has_passed = true,
            line if has_passed || line.is_empty() => {}
            line => println!("{line}"),
        }
    }
    let status = child.wait().expect("cannot wait for unshare");
    assert!(has_started, "cannot run {test} in namespaces of its own ({status}): {NEEDS}");
    assert!(has_passed && status.success(), "{test} has failed in its namespaces ({status})");
}
