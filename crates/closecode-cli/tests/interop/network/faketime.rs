//! Clocks that a test sets, through libfaketime.

use std::fs;

use closecode_tests::netns::Host;

/// The loader expands `$LIB`.
const LIBRARY: &str = "/usr/$LIB/faketime/libfaketimeMT.so.1";

/// libfaketime leaves files in `/dev/shm`, so the test mounts one of its own.
pub(super) fn prepare(host: &Host) {
    let mounted = host.command("mount").args(["-t", "tmpfs", "tmpfs", "/dev/shm"]).status();
    assert!(mounted.unwrap().success(), "cannot mount /dev/shm");
}

/// The arguments of `env` for a program on the clock `name`, which is `offset` seconds ahead.
pub(super) fn variables(name: &str, offset: i64) -> [String; 3] {
    let file = format!("FAKETIME_TIMESTAMP_FILE={}", set(name, offset));
    [format!("LD_PRELOAD={LIBRARY}"), "FAKETIME_NO_CACHE=1".to_owned(), file]
}

/// Returns the file, which libfaketime reads at every look at a clock.
pub(super) fn set(name: &str, offset: i64) -> String {
    let (file, draft) = (format!("/dev/shm/{name}.clock"), "/dev/shm/draft.clock");
    fs::write(draft, format!("{offset:+}\n")).unwrap();
    fs::rename(draft, &file).unwrap();
    file
}
