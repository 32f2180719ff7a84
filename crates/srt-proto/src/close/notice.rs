//! What this end's SHUTDOWN says.

use super::CloseReason;
use crate::packet::Shutdown;

/// What a close tells the peer: a reason, and perhaps a message.
///
/// ```
/// # use srt_proto::CloseNotice;
/// let notice = CloseNotice::user(4001).with_message("the encoder lost its input");
/// assert_eq!(CloseNotice::user(99), CloseNotice::plain());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CloseNotice {
    pub(super) reason: CloseReason,
    pub(super) message: String,
}

impl CloseNotice {
    /// An ordinary close (`API`), which ends a complete transfer.
    pub const fn plain() -> Self {
        Self::engine(CloseReason::API)
    }

    /// An ordinary close that gives no reason, as libsrt before 1.6 does. The peer reads `FALLBACK`.
    pub const fn unstated() -> Self {
        Self::engine(CloseReason::UNKNOWN)
    }

    /// The application's own code, from 100 up. A lower one is a [`plain`](Self::plain) close.
    pub const fn user(code: u32) -> Self {
        if code >= CloseReason::FIRST_USER.value() {
            Self::engine(CloseReason::new(code))
        } else {
            Self::plain()
        }
    }

    /// Any reason at all. This is for the code that drives the engine, which knows of causes such as
    /// `DEADLSN` and `CLEANUP`; applications use the other constructors.
    pub const fn engine(reason: CloseReason) -> Self {
        Self { reason, message: String::new() }
    }

    /// Adds text, cut to 256 bytes at a character boundary. Stock peers ignore it. On a connection
    /// that has a passphrase but is not sealed, it is left out unless
    /// [`Config::with_cleartext_control`](crate::Config::with_cleartext_control) allows it.
    #[must_use]
    pub fn with_message(mut self, text: &str) -> Self {
        let fits = |&end: &usize| text.is_char_boundary(end);
        let end = (0..=Shutdown::MAX_MESSAGE_LEN).rfind(fits).unwrap_or(0);
        self.message = text[..end].to_owned();
        self
    }
}
