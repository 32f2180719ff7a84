//! The key file: a private key in libp2p's protobuf encoding, as go-libp2p reads and writes it.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use libp2p::identity::Keypair;

use crate::failure::Failure;

/// Well above the longest key, and keeps a wrong path from filling the memory.
const LONGEST: u64 = 16 * 1024;

pub(super) fn load_or_create(path: &Path) -> Result<Keypair, Failure> {
    let outcome = match File::open(path) {
        Ok(file) => load(file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => create(path),
        Err(error) => Err(error),
    };
    outcome
        .map_err(|error| Failure::job(format!("cannot use the key '{}': {error}", path.display())))
}

fn load(file: File) -> io::Result<Keypair> {
    let mut bytes = Vec::new();
    file.take(LONGEST).read_to_end(&mut bytes)?;
    Keypair::from_protobuf_encoding(&bytes)
        .map_err(|_| io::Error::other("it is not a private key in libp2p's protobuf encoding"))
}

fn create(path: &Path) -> io::Result<Keypair> {
    let key = Keypair::generate_ed25519();
    let bytes = key.to_protobuf_encoding().map_err(io::Error::other)?;

    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.open(path)?;
    if let Err(error) = file.write_all(&bytes).and_then(|()| file.sync_all()) {
        // Half a key would fail every later start.
        let _ = fs::remove_file(path);
        return Err(error);
    }
    Ok(key)
}
