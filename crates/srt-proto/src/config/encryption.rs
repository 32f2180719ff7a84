//! The settings of encryption. Draft section 6, "Encryption".

use std::{fmt, sync::Arc};

use zeroize::Zeroizing;

use super::{Config, ConfigError, SocketOption};

/// libsrt's defaults, in packets. The draft recommends 2^25 and 4000.
pub(super) const KM_REFRESH_PERIOD: u32 = 1 << 24;
pub(super) const KM_PRE_ANNOUNCE: u32 = 1 << 16;

/// The size of the keys. AES has these three and no others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyLength {
    /// 16 bytes.
    Aes128,
    /// 24 bytes.
    Aes192,
    /// 32 bytes.
    Aes256,
}

impl KeyLength {
    /// The length with this many bytes, which is how `pbkeylen` counts.
    pub fn from_bytes(bytes: usize) -> Option<Self> {
        [Self::Aes128, Self::Aes192, Self::Aes256]
            .into_iter()
            .find(|length| length.bytes() == bytes)
    }

    /// 16, 24 or 32.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Aes128 => 16,
            Self::Aes192 => 24,
            Self::Aes256 => 32,
        }
    }
}

/// How payloads are encrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cipher {
    /// AES-CTR, which every SRT peer speaks. It hides payloads, but does not detect changes to them.
    Ctr,
    /// AES-GCM, which adds 16 bytes to each packet. An altered packet counts as lost.
    Gcm,
}

/// Whether a connection with a passphrase is sealed; see [`Config::with_sealing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sealing {
    /// Neither offered nor accepted.
    Off,
    /// Used if the peer can. Someone who can alter the handshake can prevent that.
    Preferred,
    /// A peer that does not seal is refused with `UNSECURE`, and without a passphrase every peer is.
    Required,
}

/// Shared by the clones of a configuration, and zeroed when the last one goes.
#[derive(Clone)]
pub(crate) struct Passphrase(Arc<Zeroizing<Vec<u8>>>);

impl Passphrase {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Passphrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct EncryptionConfig {
    pub(crate) passphrase: Option<Passphrase>,
    pub(crate) key_length: Option<KeyLength>,
    pub(crate) cipher: Option<Cipher>,
    pub(crate) sealing: Sealing,
    pub(crate) enforced: bool,
    pub(crate) km_refresh_period: u32,
    pub(crate) km_pre_announce: u32,
    pub(crate) cleartext_control: bool,
}

impl Default for EncryptionConfig {
    fn default() -> Self {
        Self {
            passphrase: None,
            key_length: None,
            cipher: None,
            sealing: Sealing::Preferred,
            enforced: true,
            km_refresh_period: KM_REFRESH_PERIOD,
            km_pre_announce: KM_PRE_ANNOUNCE,
            cleartext_control: false,
        }
    }
}

/// The settings of encryption.
impl Config {
    /// Encrypts payloads under keys that this passphrase protects (`passphrase`, none). One that is not
    /// UTF-8 is set as [`OptionValue::Bytes`](super::OptionValue::Bytes).
    ///
    /// Unless the connection is [sealed](Self::with_sealing), both directions of AES-CTR start with the
    /// same key and counter, so data sent *both* ways before the first key refresh is weakly hidden.
    ///
    /// # Errors
    ///
    /// Unless it is from 10 to 80 bytes long.
    pub fn with_passphrase(self, passphrase: &str) -> Result<Self, ConfigError> {
        self.with_passphrase_bytes(passphrase.as_bytes())
    }

    pub(super) fn with_passphrase_bytes(mut self, passphrase: &[u8]) -> Result<Self, ConfigError> {
        SocketOption::Passphrase.check(passphrase.len())?;
        self.encryption.passphrase = Some(Passphrase(Arc::new(Zeroizing::new(passphrase.into()))));
        Ok(self)
    }

    /// The key size (`pbkeylen`). A caller takes the longer of its own and the listener's, or else 128
    /// bits, and a listener takes what the caller chose.
    #[must_use]
    pub fn with_key_length(mut self, length: KeyLength) -> Self {
        self.encryption.key_length = Some(length);
        self
    }

    /// The cipher (`cryptomode`). Without one, a caller uses AES-CTR and a listener follows the
    /// caller. Ends that insist on different ones fail with `CRYPTO`.
    ///
    /// So does AES-GCM with a peer older than SRT 1.5.4, whose form of it reuses nonces. libsrt has
    /// it in live mode only, and only if built with its AEAD preview.
    #[must_use]
    pub fn with_cipher(mut self, cipher: Cipher) -> Self {
        self.encryption.cipher = Some(cipher);
        self
    }

    /// Whether to use sealed control, an extension that stock peers ignore. It gives each direction
    /// keys of its own, and encrypts and authenticates every control packet, close reasons and user data
    /// among them. Wireshark then shows no ACKs or NAKs. Default:
    /// [`Sealing::Preferred`].
    #[must_use]
    pub fn with_sealing(mut self, sealing: Sealing) -> Self {
        self.encryption.sealing = sealing;
        self
    }

    /// Whether a peer with another passphrase, or with one where we have none, or the reverse, is
    /// refused (`enforcedencryption`, yes). If neither end refuses, the connection stands and what
    /// cannot be decrypted is lost.
    #[must_use]
    pub fn with_enforced_encryption(mut self, enforce: bool) -> Self {
        self.encryption.enforced = enforce;
        self
    }

    /// Changes the sending key every `packets` packets, and announces the next one `announce_ahead`
    /// packets earlier (`kmrefreshrate`, 2^24, and `kmpreannounce`, 2^16). The change waits until the
    /// peer has confirmed the key.
    ///
    /// # Errors
    ///
    /// Unless `packets` is from 2 to 2^30, and `announce_ahead` at most half of it.
    pub fn with_key_refresh(
        mut self,
        packets: u32,
        announce_ahead: u32,
    ) -> Result<Self, ConfigError> {
        let allowed = 0..=SocketOption::KmRefreshRate.check(packets)? / 2;
        if !allowed.contains(&announce_ahead) {
            let (option, noun) = (Some(SocketOption::KmPreAnnounce), "key announcement lead");
            return Err(ConfigError::out_of_range(
                option,
                noun,
                announce_ahead,
                allowed,
                " packets",
            ));
        }
        (self.encryption.km_refresh_period, self.encryption.km_pre_announce) =
            (packets, announce_ahead);
        Ok(self)
    }

    /// Whether close messages and user data may be sent in the clear on a connection that has a
    /// passphrase but is not [sealed](Self::with_sealing). Default: no.
    #[must_use]
    pub fn with_cleartext_control(mut self, allow: bool) -> Self {
        self.encryption.cleartext_control = allow;
        self
    }
}
