//! `passphrasefile`: a passphrase that the list of processes does not show.
//!
//! No error has the path, which may be the passphrase itself, given to the wrong key.

use std::{fs::File, io::Read, path::Path};

use srt_proto::{Config, OptionValue, SocketOption};
use zeroize::Zeroizing;

use super::{Url, UrlError, query::Query};

pub(super) const KEY: &str = "passphrasefile";
/// Far more than a passphrase with a byte order mark and blank lines.
const MAX_FILE_LEN: usize = 1024;

impl Url {
    /// This URL with what its `passphrasefile` holds by now, so that a service can follow a change.
    /// Connections keep the passphrase that they were made with, and so do a group's later links.
    ///
    /// It blocks while it reads. Without that option, or with a pipe, which can be read only once, the
    /// result is a plain copy.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or holds no passphrase, as may happen while it is being rewritten.
    pub fn reread_passphrase(&self) -> Result<Self, UrlError> {
        let mut url = self.clone();
        self.query.get_bytes(KEY, |name| match path(name)? {
            path if path.metadata().is_ok_and(|it| !it.is_file()) => Ok(()),
            path => load(path, &mut url.config),
        })?;
        Ok(url)
    }
}

pub(super) fn apply(query: &Query, config: &mut Config) -> Result<(), UrlError> {
    query.get_bytes(KEY, |name| match query.has("passphrase") {
        true => Err("it cannot be given together with passphrase".to_owned()),
        false => load(path(name)?, config),
    })?;
    Ok(())
}

fn path(name: &[u8]) -> Result<&Path, String> {
    if name.is_empty() {
        return Err("the path is missing".to_owned());
    }
    #[cfg(unix)]
    let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(name);
    #[cfg(not(unix))]
    let name = str::from_utf8(name).map_err(|_| "the path is not UTF-8")?;
    Ok(Path::new(name))
}

fn load(path: &Path, config: &mut Config) -> Result<(), String> {
    // With room to spare it never moves, and so leaves no copy behind.
    let mut content = Zeroizing::new(Vec::with_capacity(2 * MAX_FILE_LEN));
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_LEN as u64 + 1).read_to_end(&mut content))
        .map_err(|error| format!("cannot read the file: {error}"))?;
    let passphrase = OptionValue::Bytes(only_line(&content)?.to_vec());
    config.set_option(SocketOption::Passphrase, passphrase).map_err(|error| error.to_string())
}

fn only_line(content: &[u8]) -> Result<&[u8], &'static str> {
    if content.len() > MAX_FILE_LEN {
        return Err("the file is too long; a passphrase has 10 to 80 bytes");
    }
    if matches!(content, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) || content.contains(&0) {
        return Err("the file is UTF-16 or binary; save it as UTF-8");
    }
    let text = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    let lines = text.split(|byte| b"\r\n".contains(byte));
    let mut lines = lines.filter(|line| !line.trim_ascii().is_empty());
    match (lines.next(), lines.next()) {
        (Some(line), None) if line.trim_ascii() == line => Ok(line),
        // Nobody can see whether it is meant, and the peer would only say that the passphrases differ.
        (Some(_), None) => Err(
            "the line begins or ends with white space; remove it, or use passphrase= if it is meant",
        ),
        (None, _) => Err("the file is empty"),
        _ => Err("the file has several lines; it must hold the passphrase alone"),
    }
}
