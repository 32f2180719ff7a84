//! The sender's keys, and changing them.

use std::time::{Duration, Instant};

use super::{
    KeyState,
    cipher::{Entropy, WrappingKey},
    data_key::{DataKey, TAG_LEN},
    material,
};
use crate::{
    Cipher, KeyLength,
    config::EncryptionConfig,
    packet::{HeaderBytes, KeyParity},
    seq::SeqNo,
};

#[derive(Debug)]
enum Refresh {
    Idle,
    /// Repeated until the peer echoes it.
    Announcing {
        message: Vec<u8>,
        send_at: Instant,
    },
    Confirmed,
}

#[derive(Debug)]
pub(crate) struct SendKeys {
    wrapping: WrappingKey,
    entropy: Entropy,
    parity: KeyParity,
    active: DataKey,
    /// The previous key, for retransmissions, until the next one takes its place.
    other: Option<DataKey>,
    /// The first packet under the active key.
    active_since: Option<u64>,
    /// The active key must encrypt nothing, so data waits for the next.
    shuns_active: bool,
    refresh: Refresh,
    km_refresh_period: u64,
    km_pre_announce: u64,
    pub(crate) state: KeyState,
    pub(crate) refreshes: u64,
}

impl SendKeys {
    pub(super) fn new(
        config: &EncryptionConfig,
        wrapping: WrappingKey,
        parity: KeyParity,
        key: DataKey,
        entropy: Entropy,
    ) -> Self {
        Self {
            wrapping,
            entropy,
            parity,
            active: key,
            other: None,
            active_since: None,
            shuns_active: false,
            refresh: Refresh::Idle,
            km_refresh_period: config.km_refresh_period.into(),
            km_pre_announce: config.km_pre_announce.into(),
            state: KeyState::Secured,
            refreshes: 0,
        }
    }

    pub(crate) fn length(&self) -> KeyLength {
        self.wrapping.length
    }

    pub(crate) fn cipher(&self) -> Cipher {
        self.wrapping.cipher
    }

    /// How much longer encryption makes a payload.
    pub(crate) fn tag_len(&self) -> usize {
        if self.cipher() == Cipher::Gcm { TAG_LEN } else { 0 }
    }

    pub(super) fn secret(&self) -> &[u8] {
        &self.active.bytes
    }

    /// Puts another key in the place of the handshake's.
    pub(super) fn replace_first(&mut self, bytes: &[u8]) {
        self.active = DataKey::new(&self.wrapping, &bytes[..self.length().bytes()]);
    }

    /// Holds data back until the peer has confirmed the next key.
    pub(super) fn shun_active(&mut self, now: Instant) {
        self.shuns_active = true;
        if matches!(self.refresh, Refresh::Idle) {
            self.announce(now);
        }
    }

    /// A link that has rested for days comes back with sequence numbers that its key may have seen.
    pub(crate) fn on_skip(&mut self, now: Instant, index: u64) {
        if self
            .active_since
            .is_some_and(|since| index - since > u64::from(SeqNo::MAX.value()) * 3 / 4)
        {
            self.shun_active(now);
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        !self.shuns_active || matches!(self.refresh, Refresh::Confirmed)
    }

    fn announce(&mut self, now: Instant) {
        self.other = Some(DataKey::generate(&self.wrapping, &mut self.entropy));
        self.refresh = Refresh::Announcing { message: self.material(), send_at: now };
    }

    fn key(&self, parity: KeyParity) -> Option<&DataKey> {
        if parity == self.parity { Some(&self.active) } else { self.other.as_ref() }
    }

    pub(super) fn material(&self) -> Vec<u8> {
        material::encode(&self.wrapping, self.key(KeyParity::Even), self.key(KeyParity::Odd))
    }

    /// The key for the new packet `index`, when all before `acknowledged` have arrived.
    pub(crate) fn select_key(&mut self, now: Instant, index: u64, acknowledged: u64) -> KeyParity {
        let active_since = *self.active_since.get_or_insert(index);
        let used = index - active_since;
        match self.refresh {
            // Until a packet under this key has arrived, the previous one may still be needed.
            Refresh::Idle
                if self.state == KeyState::Secured
                    && used + self.km_pre_announce >= self.km_refresh_period
                    && acknowledged > active_since =>
            {
                self.announce(now)
            }
            Refresh::Confirmed if used >= self.km_refresh_period || self.shuns_active => {
                self.shuns_active = false;
                if let Some(next) = &mut self.other {
                    std::mem::swap(&mut self.active, next);
                }
                (self.parity, self.active_since, self.refresh) =
                    (self.parity.other(), Some(index), Refresh::Idle);
                self.refreshes += 1;
            }
            _ => {}
        }
        self.parity
    }

    /// Whether the counter would come round under the active key, because the peer takes no other.
    pub(crate) fn is_exhausted(&self, index: u64) -> bool {
        !self.shuns_active
            && index - self.active_since.unwrap_or(index)
                > u64::from(SeqNo::MAX.value()) - (1 << 20)
    }

    /// Appends the payload that these two parts make, encrypted, and any tag.
    pub(crate) fn encrypt(
        &self,
        parity: KeyParity,
        header: &HeaderBytes,
        parts: [&[u8]; 2],
        buf: &mut Vec<u8>,
    ) {
        self.key(parity)
            .expect("a key stays until its packets are acknowledged")
            .encrypt(header, parts, buf);
    }

    /// The announcement, if it is due.
    pub(crate) fn poll_km_request(&mut self, now: Instant, retry_after: Duration) -> Option<&[u8]> {
        match &mut self.refresh {
            Refresh::Announcing { message, send_at } if *send_at <= now => {
                *send_at = now + retry_after;
                Some(message)
            }
            _ => None,
        }
    }

    /// A refusal changes nothing: the peer has the active key, and anyone could have sent it.
    pub(crate) fn on_km_response(&mut self, response: &[u8]) {
        if matches!(&self.refresh, Refresh::Announcing { message, .. } if message == response) {
            self.refresh = Refresh::Confirmed;
        }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        match self.refresh {
            Refresh::Announcing { send_at, .. } => Some(send_at),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, crypto::Keys};

    #[test]
    fn a_key_is_not_used_again_after_a_skip_of_nearly_all_sequence_numbers() {
        let (now, config) = (Instant::now(), Config::live().with_passphrase("0123456789").unwrap());
        let mut keys = Keys::offer(&config.encryption, None, Entropy::new([0; 32])).0.send.unwrap();
        let first = keys.select_key(now, 0, 0);
        keys.on_skip(now, 1 << 31);
        assert!(!keys.is_ready() && !keys.is_exhausted(1 << 31));
        let announcement = keys.poll_km_request(now, Duration::ZERO).unwrap().to_vec();
        keys.on_km_response(&announcement);
        assert!(keys.is_ready() && keys.select_key(now, 1 << 31, 1 << 31) != first);
    }
}
