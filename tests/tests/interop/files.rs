use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

/// A file of random bytes, and the place for its copy.
pub(crate) struct Files {
    _directory: TempDir,
    pub(crate) original: PathBuf,
    pub(crate) copy: PathBuf,
}

impl Files {
    pub(crate) fn of_size(bytes: u64) -> Self {
        let directory = TempDir::new().unwrap();
        let (original, copy) = (directory.path().join("original"), directory.path().join("copy"));
        let mut random = File::open("/dev/urandom").unwrap().take(bytes);
        assert_eq!(io::copy(&mut random, &mut File::create(&original).unwrap()).unwrap(), bytes);
        Self { _directory: directory, original, copy }
    }

    #[track_caller]
    pub(crate) fn assert_same_hash(&self) {
        assert_eq!(self.copy.metadata().unwrap().len(), self.original.metadata().unwrap().len());
        assert_eq!(sha256(&self.copy), sha256(&self.original));
    }
}

fn sha256(path: &Path) -> String {
    let output = Command::new("sha256sum").stdin(File::open(path).unwrap()).output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}
