//! A certificate's hash, and its text form.

use std::{fmt, str::FromStr};

use aws_lc_rs::digest::{SHA256, digest};

/// The SHA-256 hash of a certificate.
///
/// It prints as 64 hexadecimal digits, and parses from them in either letter case, with or without
/// the colons that OpenSSL puts between bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// The hash of a certificate in DER form.
    pub fn of(certificate: &[u8]) -> Self {
        let mut hash = [0; 32];
        hash.copy_from_slice(digest(&SHA256, certificate).as_ref());
        Self(hash)
    }

    /// The hash's bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl From<[u8; 32]> for Fingerprint {
    fn from(hash: [u8; 32]) -> Self {
        Self(hash)
    }
}

impl FromStr for Fingerprint {
    type Err = ParseFingerprintError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut digits = text.chars().filter(|&c| c != ':');
        let mut digit = || digits.next().and_then(|c| c.to_digit(16)).ok_or(ParseFingerprintError);
        let mut hash = [0; 32];
        for byte in &mut hash {
            *byte = (digit()? << 4 | digit()?) as u8;
        }
        match digits.next() {
            Some(_) => Err(ParseFingerprintError),
            None => Ok(Self(hash)),
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fingerprint({self})")
    }
}

/// The text is not a [`Fingerprint`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a SHA-256 fingerprint is 64 hexadecimal digits")]
#[non_exhaustive]
pub struct ParseFingerprintError;

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn prints_and_parses_sha256() {
        let hash = Fingerprint::of(b"abc");
        assert_eq!(hash.to_string(), ABC);
        assert_eq!(ABC.parse(), Ok(hash));
        assert_eq!(hash.0.map(|byte| format!("{byte:02X}")).join(":").parse(), Ok(hash));
    }

    #[test]
    fn refuses_other_text() {
        for text in ["", &ABC[1..], &format!("{ABC}0"), &ABC.replace('b', "é")] {
            assert_eq!(text.parse::<Fingerprint>(), Err(ParseFingerprintError), "{text}");
        }
    }
}
