//! The key file: a private key in libp2p's protobuf encoding, as go-libp2p reads and writes it.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use libp2p::identity::{Keypair, PublicKey};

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
    Keypair::from_protobuf_encoding(&bytes).map_err(|_| {
        let found = other_format(&bytes).map_or(String::new(), |it| format!(" but {it}"));
        io::Error::other(format!(
            "it is not a private key in libp2p's protobuf encoding{found}; give the binary form \
             that go-libp2p's crypto.MarshalPrivateKey writes, or name a missing file for a new key"
        ))
    })
}

/// What the file seems to be, without a word of what it holds.
fn other_format(bytes: &[u8]) -> Option<&'static str> {
    let text = str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}').trim();
    let is_all = |text: &str, fits: fn(char) -> bool| {
        text.len() >= 32 && text.chars().all(|c| fits(c) || c == '\r' || c == '\n')
    };
    Some(match bytes {
        [] => "empty",
        _ if text.contains("-----BEGIN OPENSSH") || text.starts_with("ssh-") => "an OpenSSH key",
        _ if text.contains("-----BEGIN ") => "PEM",
        _ if text.starts_with(['{', '[']) => "JSON",
        _ if is_all(text.trim_start_matches("0x"), |c| c.is_ascii_hexdigit()) => "hexadecimal text",
        _ if is_all(text, |c| c.is_ascii_alphanumeric() || "+/-_=".contains(c)) => "base64 text",
        _ if [32, 64].contains(&bytes.len()) => "a raw key",
        _ if PublicKey::try_decode_protobuf(bytes).is_ok() => "a public key",
        // An ASN.1 sequence.
        [0x30, ..] if text.is_empty() => "DER",
        _ => return None,
    })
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
