//! From a QUIC handshake to a session: settings, the CONNECT request, and its answer.

use std::io;

use closecode::{CloseCode, CloseInfo, Error};
use closecode_quinn_shared::{handshake::within, udp::canonical};
use futures_util::FutureExt;
use quinn::{Connecting, ConnectionError, RecvStream};
use url::Url;
use web_transport_proto::{ConnectError, ConnectRequest, ConnectResponse};

use crate::{Config, Connection, Request, codes, http3::Http3, reason};

pub(crate) async fn dial(
    connecting: Connecting,
    url: Url,
    config: &Config,
) -> Result<Connection, Error> {
    with_http3(connecting, config, async |http3| {
        if !http3.peer_has_webtransport().await.map_err(lost)? {
            let info = CloseInfo::local(CloseCode::PROTOCOL_NEGOTIATION_FAILED);
            return Err(Error::Refused(info.with_transport_reason("HTTP/3 without WebTransport")));
        }
        let (mut send, mut recv) = http3.quinn.open_bi().await.map_err(lost)?;
        let request = ConnectRequest::new(url);
        // A server may stop reading and still answer.
        if let Err(error) = request.write(&mut send).await
            && !matches!(error, ConnectError::Io(_))
        {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, error).into());
        }
        match ConnectResponse::read(&mut recv).await {
            Ok(_) => {
                let request = Request::new(&request, canonical(http3.quinn.remote_address()));
                Ok(Connection::new(http3, (send, recv), request, config.limits.close_timeout))
            }
            Err(ConnectError::WrongStatus(Some(status))) => {
                Err(Error::Refused(codes::read_refusal(status.as_u16())))
            }
            Err(_) => Err(unanswered(&http3, &mut recv)),
        }
    })
    .await
}

pub(crate) async fn answer(connecting: Connecting, config: &Config) -> Result<Connection, Error> {
    with_http3(connecting, config, async |http3| {
        let (mut send, mut recv) = http3.quinn.accept_bi().await.map_err(lost)?;
        let admission = match ConnectRequest::read(&mut recv).await {
            Ok(request) => {
                let request = Request::new(&request, canonical(http3.quinn.remote_address()));
                (config.admit)(&request).map(|()| request)
            }
            Err(ConnectError::WrongMethod(_) | ConnectError::WrongProtocol(_)) => {
                Err(CloseCode::PROTOCOL_NEGOTIATION_FAILED)
            }
            Err(_) => match http3.quinn.close_reason() {
                Some(error) => return Err(lost(error)),
                None => Err(CloseCode::PROTOCOL_VIOLATION),
            },
        };
        // If a write fails, the client has left, and a session's task finds out why.
        match admission {
            Ok(request) => {
                let _ = ConnectResponse::OK.write(&mut send).await;
                Ok(Connection::new(http3, (send, recv), request, config.limits.close_timeout))
            }
            Err(code) => {
                let _ = ConnectResponse::new(codes::status_of(code)).write(&mut send).await;
                let _ = send.finish();
                // Closing any sooner could discard the status.
                let _ = send.stopped().await;
                Err(Error::Refused(CloseInfo::local(code)))
            }
        }
    })
    .await
}

async fn with_http3(
    connecting: Connecting,
    config: &Config,
    exchange: impl AsyncFnOnce(Http3) -> Result<Connection, Error>,
) -> Result<Connection, Error> {
    let peer = connecting.remote_address();
    let handshake = async {
        let quinn = connecting.await.map_err(lost_early)?;
        exchange(Http3::start(quinn).await.map_err(lost_early)?).await
    };
    within(config.limits.handshake_timeout, peer, handshake).await
}

fn lost(error: ConnectionError) -> Error {
    Error::Refused(reason::connection_lost(&error))
}

/// quinn takes an application close even from an Initial packet, which anyone can forge.
pub(crate) fn lost_early(error: ConnectionError) -> Error {
    Error::Refused(reason::connection_lost(&error).with_authenticated(false))
}

/// Why there is no response. The parser's error does not tell a reset from a short stream.
fn unanswered(http3: &Http3, recv: &mut RecvStream) -> Error {
    if let Some(Ok(Some(code))) = recv.received_reset().now_or_never() {
        return Error::Refused(reason::http3_error(code, b""));
    }
    if let Some(error) = http3.quinn.close_reason() {
        return lost(error);
    }
    let info = CloseInfo::local(CloseCode::PROTOCOL_VIOLATION);
    Error::Refused(info.with_transport_reason("no valid answer to the request"))
}
