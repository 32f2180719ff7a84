//! From a QUIC handshake to a session: settings, the CONNECT request, and its answer.

use std::io;

use closecode::{CloseCode, CloseInfo, Error};
use closecode_quinn_shared::{handshake::within, udp::canonical};
use futures_util::FutureExt;
use quinn::{Connecting, ConnectionError, RecvStream};
use url::Url;
use web_transport_proto::{ConnectError, ConnectRequest, ConnectResponse};

use crate::{
    Config, Connection, Request, codes,
    http3::{self, Http3},
    reason,
    settings::Offer,
    upgrade_token::{UpgradeToken, encode_request, read_request},
};

pub(crate) async fn dial(
    connecting: Connecting,
    url: Url,
    config: &Config,
) -> Result<Connection, Error> {
    with_http3(connecting, config, async |http3| {
        let token = upgrade_token(&http3).await?;
        let request = ConnectRequest::new(url);
        let headers = encode_request(&request, token)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?;
        let (mut send, mut recv) = http3.quinn.open_bi().await.map_err(lost)?;
        // A server may stop reading and still answer.
        let _ = send.write_all(&headers).await;
        match ConnectResponse::read(&mut recv).await {
            Ok(_) => {
                let request = Request::new(&request, canonical(http3.quinn.remote_address()));
                Ok(Connection::new(http3, (send, recv), request, config.limits.close_timeout))
            }
            Err(ConnectError::WrongStatus(Some(status))) => {
                // The server waits to hear that its status has arrived, and this program may exit.
                http3.flush(|| http3.close(http3::NO_ERROR, b"")).await;
                Err(Error::Refused(codes::read_refusal(status.as_u16())))
            }
            Err(_) => Err(unanswered(&http3, &mut recv)),
        }
    })
    .await
}

/// The token that the server's settings call for.
async fn upgrade_token(http3: &Http3) -> Result<UpgradeToken, Error> {
    let (sent, code, reason) = match http3.peers_offer().await.map_err(lost)? {
        Offer::WebTransport(token) => return Ok(token),
        Offer::Nothing => (
            http3::WT_REQUIREMENTS_NOT_MET,
            CloseCode::PROTOCOL_NEGOTIATION_FAILED,
            "HTTP/3 without WebTransport",
        ),
        Offer::Invalid => {
            (http3::SETTINGS_ERROR, CloseCode::PROTOCOL_VIOLATION, "SETTINGS_WT_ENABLED is over 1")
        }
    };
    http3.flush(|| http3.close(sent, b"")).await;
    Err(Error::Refused(CloseInfo::local(code).with_transport_reason(reason)))
}

pub(crate) async fn answer(connecting: Connecting, config: &Config) -> Result<Connection, Error> {
    let mut refusal = None;
    let outcome = with_http3(connecting, config, async |http3| {
        let (mut send, mut recv) = http3.quinn.accept_bi().await.map_err(lost)?;
        let admission = match read_request(&mut recv).await {
            // The drafts that have this token make a server wait for the client's settings.
            Ok((_, UpgradeToken::H3))
                if http3.peers_offer().await.map_err(lost)? == Offer::Nothing =>
            {
                Err(CloseCode::PROTOCOL_VIOLATION)
            }
            Ok((request, _)) => {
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
                let info = refusal.insert(CloseInfo::local(code)).clone();
                let _ = ConnectResponse::new(codes::status_of(code)).write(&mut send).await;
                let _ = send.finish();
                // Closing any sooner could discard the status.
                let _ = send.stopped().await;
                Err(Error::Refused(info))
            }
        }
    })
    .await;
    // It stands even if the time ran out before the client acknowledged it.
    refusal.map_or(outcome, |info| Err(Error::Refused(info)))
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
