//! Key refresh (rekeying). Draft section 6.1.6, "KM Refresh".
//!
//! Each direction alternates between an even and an odd SEK, and a data packet's KK field says
//! which it is under. [`sender`] pre-announces the next key in a KMREQ, and switches to it at the
//! end of the KM refresh period. [`receiver`] installs it, and echoes the message in a KMRSP.
//!
//! Unlike in the draft, the switch waits for the KMRSP, however long after the period that is. An
//! old key is not decommissioned after a count of packets: it stays until a newer one takes its
//! place.

mod receiver;
mod sender;

pub(crate) use receiver::{ReceiveKeys, Undecryptable};
pub(crate) use sender::SendKeys;
