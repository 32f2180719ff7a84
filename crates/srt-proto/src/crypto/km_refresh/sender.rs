//! The sender's side of key refresh: pre-announce, await the KMRSP, switch.

use std::time::{Duration, Instant};

use tracing::debug;

use crate::{
    Cipher, KeyLength,
    config::EncryptionConfig,
    crypto::{
        Entropy, KeyState,
        kek::Kek,
        key_material,
        sek::{Sek, TAG_LEN},
    },
    packet::{HeaderBytes, KeyParity},
    seq::SeqNo,
};

#[derive(Debug)]
enum KmRefresh {
    Idle,
    /// The KMREQ is repeated until a KMRSP echoes it.
    PreAnnouncing {
        message: Vec<u8>,
        send_at: Instant,
    },
    /// The peer has the next key.
    Confirmed,
}

#[derive(Debug)]
pub(crate) struct SendKeys {
    kek: Kek,
    entropy: Entropy,
    parity: KeyParity,
    active: Sek,
    /// The previous key, for retransmissions, until the next one takes its place.
    other: Option<Sek>,
    /// The first packet under the active key.
    active_since: Option<u64>,
    /// The active key must encrypt nothing, so data waits for the next.
    must_refresh: bool,
    refresh: KmRefresh,
    km_refresh_period: u64,
    km_pre_announce: u64,
    pub(crate) state: KeyState,
    pub(crate) refreshes: u64,
}

impl SendKeys {
    pub(in crate::crypto) fn new(
        config: &EncryptionConfig,
        kek: Kek,
        parity: KeyParity,
        key: Sek,
        entropy: Entropy,
    ) -> Self {
        Self {
            kek,
            entropy,
            parity,
            active: key,
            other: None,
            active_since: None,
            must_refresh: false,
            refresh: KmRefresh::Idle,
            km_refresh_period: config.km_refresh_period.into(),
            km_pre_announce: config.km_pre_announce.into(),
            state: KeyState::Secured,
            refreshes: 0,
        }
    }

    pub(crate) fn length(&self) -> KeyLength {
        self.kek.length
    }

    pub(crate) fn cipher(&self) -> Cipher {
        self.kek.cipher
    }

    /// How much longer encryption makes a payload.
    pub(crate) fn tag_len(&self) -> usize {
        if self.cipher() == Cipher::Gcm { TAG_LEN } else { 0 }
    }

    pub(in crate::crypto) fn secret(&self) -> &[u8] {
        &self.active.bytes
    }

    /// Replaces the handshake's SEK with a sealed connection's derived one.
    pub(in crate::crypto) fn replace_first(&mut self, bytes: &[u8]) {
        self.active = Sek::new(&self.kek, &bytes[..self.length().bytes()]);
    }

    /// Holds data back until the peer has confirmed the next key.
    pub(in crate::crypto) fn force_refresh(&mut self, now: Instant) {
        debug!("holding data back until the key is refreshed");
        self.must_refresh = true;
        if matches!(self.refresh, KmRefresh::Idle) {
            self.pre_announce(now);
        }
    }

    /// A group's link skips ahead to packet `index`. After days on standby, the sequence numbers may
    /// have wrapped to ones that the active key has encrypted.
    pub(crate) fn on_skip(&mut self, now: Instant, index: u64) {
        if self
            .active_since
            .is_some_and(|since| index - since > u64::from(SeqNo::MAX.value()) * 3 / 4)
        {
            self.force_refresh(now);
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        !self.must_refresh || matches!(self.refresh, KmRefresh::Confirmed)
    }

    fn pre_announce(&mut self, now: Instant) {
        debug!(key = ?self.parity.other(), "pre-announcing the next key");
        self.other = Some(Sek::generate(&self.kek, &mut self.entropy));
        self.refresh = KmRefresh::PreAnnouncing { message: self.km_message(), send_at: now };
    }

    fn key(&self, parity: KeyParity) -> Option<&Sek> {
        if parity == self.parity { Some(&self.active) } else { self.other.as_ref() }
    }

    pub(in crate::crypto) fn km_message(&self) -> Vec<u8> {
        key_material::encode(&self.kek, self.key(KeyParity::Even), self.key(KeyParity::Odd))
    }

    /// Advances the refresh, and returns the key for the new packet `index`. All packets before
    /// `acknowledged` have arrived.
    pub(crate) fn select_key(&mut self, now: Instant, index: u64, acknowledged: u64) -> KeyParity {
        let active_since = *self.active_since.get_or_insert(index);
        let used = index - active_since;
        match self.refresh {
            // Until a packet under this key has arrived, the previous one may still be needed.
            KmRefresh::Idle
                if self.state == KeyState::Secured
                    && used + self.km_pre_announce >= self.km_refresh_period
                    && acknowledged > active_since =>
            {
                self.pre_announce(now)
            }
            KmRefresh::Confirmed if used >= self.km_refresh_period || self.must_refresh => {
                self.must_refresh = false;
                if let Some(next) = &mut self.other {
                    std::mem::swap(&mut self.active, next);
                }
                (self.parity, self.active_since, self.refresh) =
                    (self.parity.other(), Some(index), KmRefresh::Idle);
                self.refreshes += 1;
                debug!(key = ?self.parity, index, self.refreshes, "refreshed the sending key");
            }
            _ => {}
        }
        self.parity
    }

    /// Whether the AES counter is about to repeat, because the peer never confirms a next key.
    pub(crate) fn is_exhausted(&self, index: u64) -> bool {
        !self.must_refresh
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

    /// The KMREQ, if it is due.
    pub(crate) fn poll_km_request(&mut self, now: Instant, retry_after: Duration) -> Option<&[u8]> {
        match &mut self.refresh {
            KmRefresh::PreAnnouncing { message, send_at } if *send_at <= now => {
                *send_at = now + retry_after;
                Some(message)
            }
            _ => None,
        }
    }

    /// A KMRSP with an error changes nothing: the peer has the active key, and anyone could have sent it.
    pub(crate) fn on_km_response(&mut self, response: &[u8]) {
        if matches!(&self.refresh, KmRefresh::PreAnnouncing { message, .. } if message == response)
        {
            debug!(key = ?self.parity.other(), "the peer confirmed the next key");
            self.refresh = KmRefresh::Confirmed;
        } else if let Some(state) = key_material::parse_failure(response) {
            debug!(?state, "the peer refused the next key");
        }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        match self.refresh {
            KmRefresh::PreAnnouncing { send_at, .. } => Some(send_at),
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
        let mut keys =
            Keys::request(&config.encryption, None, Entropy::new([0; 32])).0.send.unwrap();
        let first = keys.select_key(now, 0, 0);
        keys.on_skip(now, 1 << 31);
        assert!(!keys.is_ready() && !keys.is_exhausted(1 << 31));
        let announcement = keys.poll_km_request(now, Duration::ZERO).unwrap().to_vec();
        keys.on_km_response(&announcement);
        assert!(keys.is_ready() && keys.select_key(now, 1 << 31, 1 << 31) != first);
    }
}
