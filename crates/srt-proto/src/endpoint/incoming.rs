//! A caller between its conclusion request and the listener's response.
//!
//! See draft-sharabayko-srt, section 4.3.1.2, "The Conclusion Phase".

use std::net::{IpAddr, SocketAddr};

use super::listener::Request;
use crate::{
    Config, GroupKind, RejectCode, SocketId,
    crypto::Entropy,
    group::Member,
    handshake::{Concluded, listener},
    packet::handshake::Handshake,
    stream_id::StreamId,
};

/// A caller that has proved its address. It counts as a pending handshake until it is passed to
/// [`Endpoint::accept`](crate::Endpoint::accept) or [`Endpoint::reject`](crate::Endpoint::reject).
#[derive(Debug)]
#[must_use]
pub struct Incoming {
    pub(crate) request: Request,
    /// The socket id that its connection is to have.
    pub(super) id: SocketId,
    /// For a link, the id that this end's group is to have if it is the first.
    pub(crate) own_group_id: Option<SocketId>,
    pub(super) entropy: Entropy,
}

impl Incoming {
    /// The caller's address.
    pub fn remote_addr(&self) -> SocketAddr {
        self.request.route.remote_addr
    }

    /// The address that the caller reached us at, if the driver gave it in the [`Route`](crate::Route).
    pub fn local_ip(&self) -> Option<IpAddr> {
        self.request.route.local_ip
    }

    /// The caller's stream id, decoded lossily. It may hold NUL characters, and is not cut there. Escape
    /// it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.request.handshake.extensions.stream_id.as_ref().map(StreamId::text)
    }

    /// The caller's stream id as it was sent.
    pub fn stream_id_bytes(&self) -> Option<&[u8]> {
        self.request.handshake.extensions.stream_id.as_ref().map(StreamId::bytes)
    }

    /// Whether the caller speaks the handshake of SRT before 1.3. It has no stream id then, and
    /// [`Endpoint::accept`](crate::Endpoint::accept) rejects it with `VERSION`.
    pub fn is_obsolete(&self) -> bool {
        self.request.handshake.version < 5
    }

    /// The caller's group, if the caller is a link of one. [`Endpoint::accept`](crate::Endpoint::accept) rejects it then.
    pub fn group_id(&self) -> Option<SocketId> {
        self.request.handshake.extensions.group.map(|group| group.id)
    }

    /// How the caller's group uses its links. `None` if the caller is no link, and also, though there is a
    /// [`group_id`](Self::group_id), for a kind that we do not have.
    pub fn group_kind(&self) -> Option<GroupKind> {
        self.request.handshake.extensions.group?.kind
    }

    /// Begins to accept the caller with these settings, in steps.
    pub fn prepare(self, config: Config) -> Accepting {
        self.prepare_as(Ok((config, None)))
    }

    /// The connection is a link if it is given a `Member`.
    pub(crate) fn prepare_as(
        self,
        settings: Result<(Config, Option<Box<Member>>), RejectCode>,
    ) -> Accepting {
        Accepting { incoming: self, settings, response: None }
    }
}

/// A caller that is being accepted in steps, so that a driver which keeps its endpoint under a lock
/// need not hold that during the key derivation.
///
/// It counts as a pending handshake until it is passed to
/// [`Endpoint::finish_accept`](crate::Endpoint::finish_accept), or its `Incoming` is rejected.
#[derive(Debug)]
#[must_use]
pub struct Accepting {
    pub(super) incoming: Incoming,
    pub(super) settings: Result<(Config, Option<Box<Member>>), RejectCode>,
    pub(super) response: Option<Box<(Concluded, Handshake)>>,
}

impl Accepting {
    /// Works out the response, which with a passphrase takes a key derivation of about a millisecond.
    /// If this is left out, [`Endpoint::finish_accept`](crate::Endpoint::finish_accept) does it.
    pub fn negotiate(&mut self) {
        let (Ok((config, _)), None) = (&self.settings, &self.response) else { return };
        let Incoming { request, id, entropy, .. } = &mut self.incoming;
        match listener::conclude(&request.handshake, request.time, config, *id, entropy.fork()) {
            Ok(response) => self.response = Some(Box::new(response)),
            Err(code) => self.settings = Err(code),
        }
    }

    /// The caller, to be rejected after all or prepared with other settings.
    pub fn into_incoming(self) -> Incoming {
        self.incoming
    }
}
