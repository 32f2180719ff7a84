//! Our build of libsrt's C API, for programs that were linked against Debian's.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{self, Command},
    sync::OnceLock,
};

/// What Debian's programs ask the loader for.
pub const SONAMES: [&str; 2] = ["libsrt.so.1.5", "libsrt-gnutls.so.1.5"];

/// Whether `CLOSECODE_DROP_IN` is set, which makes the C peer load our library in libsrt's place.
pub fn is_on() -> bool {
    env::var_os("CLOSECODE_DROP_IN").is_some_and(|value| !value.is_empty())
}

/// The library, which Cargo leaves beside the test program.
pub fn library() -> PathBuf {
    let library =
        env::current_exe().expect("cannot find the test program").with_file_name("libsrt.so");
    assert!(library.is_file(), "{library:?} is missing; srt-ffi builds it, on Linux only");
    library
}

/// The `LD_LIBRARY_PATH` with which the C peer loads our library, as the loader has confirmed.
pub(crate) fn search_path(peer: &Path) -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| {
        let directory = peer.with_file_name("drop_in");
        // Another run of the suite may be using the copy, so it is replaced in one step.
        let (draft, copy) = (directory.join(process::id().to_string()), directory.join(SONAMES[0]));
        fs::create_dir_all(&directory)
            .and_then(|()| fs::copy(library(), &draft))
            .and_then(|_| fs::rename(draft, &copy))
            .expect("cannot put our library in place");

        let loaded = Command::new("ldd").arg(peer).env("LD_LIBRARY_PATH", &directory).output();
        let loaded = String::from_utf8(loaded.expect("cannot run ldd").stdout).unwrap();
        assert!(loaded.contains(&format!("=> {} ", copy.display())), "the peer loads:\n{loaded}");
        directory
    })
}
