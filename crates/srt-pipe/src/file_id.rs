//! Telling whether two names are one file.

use std::{ffi::OsString, fs, io, path::Path};

/// As many as Linux follows.
const MAX_SYMBOLIC_LINKS: usize = 40;

/// Equal for all names of one file, FIFO or disk, be they paths, links or standard streams.
///
/// Terminals, sockets and devices such as `/dev/null` have none, since what is written to them
/// neither replaces what is there nor comes back.
#[derive(Debug, PartialEq, Eq)]
pub struct FileId {
    node: system::Node,
    /// Of a file that does not exist yet. `node` is then its directory.
    name: Option<OsString>,
}

impl FileId {
    /// Of the file at `path`, or of the one that writing there would create. It changes nothing, and
    /// does not wait for a FIFO.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let mut path = std::path::absolute(path).ok()?;
        if path.exists() {
            return system::at(&path).map(Self::existing);
        }
        for _ in 0..MAX_SYMBOLIC_LINKS {
            let Ok(target) = fs::read_link(&path) else { break };
            path = path.parent()?.join(target);
        }
        Some(Self { node: system::at(path.parent()?)?, name: Some(path.file_name()?.to_owned()) })
    }

    /// Of this program's standard error.
    pub fn of_standard_error() -> Option<Self> {
        system::behind(io::stderr()).map(Self::existing)
    }

    pub(crate) fn of_standard_input() -> Option<Self> {
        system::behind(io::stdin()).map(Self::existing)
    }

    pub(crate) fn of_standard_output() -> Option<Self> {
        system::behind(io::stdout()).map(Self::existing)
    }

    fn existing(node: system::Node) -> Self {
        Self { node, name: None }
    }
}

/// The crate same-file would open a path, which the other end of a FIFO notices.
#[cfg(unix)]
mod system {
    use std::{
        fs::{File, Metadata},
        os::{
            fd::AsFd,
            unix::fs::{FileTypeExt, MetadataExt},
        },
        path::Path,
    };

    #[derive(Debug, PartialEq, Eq)]
    pub(super) enum Node {
        Inode { device: u64, number: u64 },
        Disk(u64),
    }

    pub(super) fn at(path: &Path) -> Option<Node> {
        node(&path.metadata().ok()?)
    }

    pub(super) fn behind(stream: impl AsFd) -> Option<Node> {
        node(&File::from(stream.as_fd().try_clone_to_owned().ok()?).metadata().ok()?)
    }

    fn node(metadata: &Metadata) -> Option<Node> {
        match metadata.file_type() {
            kind if kind.is_char_device() || kind.is_socket() => None,
            kind if kind.is_block_device() => Some(Node::Disk(metadata.rdev())),
            _ => Some(Node::Inode { device: metadata.dev(), number: metadata.ino() }),
        }
    }
}

#[cfg(windows)]
mod system {
    use std::{fs::File, os::windows::io::AsHandle, path::Path};

    pub(super) type Node = same_file::Handle;

    pub(super) fn at(path: &Path) -> Option<Node> {
        Node::from_path(path).ok()
    }

    pub(super) fn behind(stream: impl AsHandle) -> Option<Node> {
        let file = File::from(stream.as_handle().try_clone_to_owned().ok()?);
        // Pipes have no index to tell them apart by.
        winapi_util::file::typ(&file).ok().filter(|kind| kind.is_disk())?;
        Node::from_file(file).ok()
    }
}
