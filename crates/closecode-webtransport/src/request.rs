//! What a client asks for.

use std::net::SocketAddr;

use closecode::CloseInfo;
use web_transport_proto::{ConnectRequest, http::header::ORIGIN};

/// A client whose handshake or request one of the ends turned down.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The client's address, which may be forged if the handshake ended early.
    pub remote_addr: SocketAddr,
    /// Who turned it down and why.
    pub info: CloseInfo,
}

/// The request that opens a session.
///
/// The client chooses its text. That is printable ASCII, but may hold quotes and markup.
#[derive(Clone, Debug)]
pub struct Request {
    remote_address: SocketAddr,
    path: Box<str>,
    query: Option<Box<str>>,
    origin: Option<Box<str>>,
}

impl Request {
    pub(crate) fn new(request: &ConnectRequest, remote_address: SocketAddr) -> Self {
        // An unreadable origin must not pass for a client that is no browser.
        let origin = request.headers.get(ORIGIN).map(|it| it.as_bytes().escape_ascii().to_string());
        Self {
            remote_address,
            path: request.url.path().into(),
            query: request.url.query().map(Into::into),
            origin: origin.map(Into::into),
        }
    }

    /// The peer's address when the request was made.
    pub fn remote_addr(&self) -> SocketAddr {
        self.remote_address
    }

    /// The URL's path, percent-encoded. It starts with `/`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The URL's query, percent-encoded and without the `?`.
    pub fn query(&self) -> Option<&str> {
        self.query.as_deref()
    }

    /// The origin of the page that dialed, such as `https://example.com`. A browser always sends
    /// the true one; other clients send what they like, or none.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }
}
