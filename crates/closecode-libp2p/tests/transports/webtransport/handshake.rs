use closecode::{Connection as _, Error};
use closecode_libp2p::quic;
use closecode_webtransport::{Connection, Endpoint, tls};
use futures::AsyncWriteExt;
use libp2p::{
    PeerId,
    core::upgrade::InboundConnectionUpgrade,
    identity::Keypair,
    multihash::Multihash,
    noise,
    swarm::{DialError, dial_opts::DialOpts},
};

use super::*;
use crate::{node::in_time, support::socket_address};

pub(super) const TARGET: &str = "/.well-known/libp2p-webtransport?type=noise";

/// A session of the bare adapter's, as any page could open one.
pub(super) async fn session(address: &Multiaddr, target: &str) -> Result<Connection, Error> {
    let endpoint = Endpoint::bind("127.0.0.1:0".parse().unwrap(), Default::default()).unwrap();
    let client = tls::client_config(tls::Trust::AnyCertificate).unwrap();
    endpoint.connect(client, socket_address(address), &format!("https://localhost{target}")).await
}

async fn listen_error(server: &mut Bare) -> String {
    let error = server.until(|event| match event {
        SwarmEvent::IncomingConnectionError { error, .. } => Some(format!("{error:?}")),
        _ => None,
    });
    error.await
}

/// A listener of the bare adapter's, and its address with the hash of its certificate.
fn bare_listener(config: closecode_webtransport::Config) -> (Endpoint, Multiaddr) {
    let identity = tls::Identity::generate().unwrap();
    let server = identity.server_config().unwrap();
    let endpoint = Endpoint::listen("127.0.0.1:0".parse().unwrap(), server, config).unwrap();
    let hash = Multihash::wrap(0x12, identity.fingerprint().as_bytes()).unwrap();
    let address = WT.address("127.0.0.1", endpoint.local_addr().unwrap().port());
    (endpoint, address.with(Protocol::Certhash(hash)))
}

#[tokio::test]
async fn a_wrong_or_missing_hash_is_named_at_both_ends() {
    let (mut client, mut server, mut other) = (Bare::ours(), Bare::ours(), Bare::ours());
    let bare = without_hashes(&server.listen(WT.any_port()).await);
    let wrong = bare.iter().chain(hashes(&other.listen(WT.any_port()).await)).collect();
    for (address, cause) in [(wrong, "none of the address's certhashes"), (bare, "has no certhash")]
    {
        let info = refusal(&mut client, &address).await;
        assert!(info.by() == Origin::Local && info.to_string().contains(cause), "{info}");
        let info = server.ending().await;
        assert!(info.by() == Origin::Remote && info.to_string().contains("not trusted"), "{info}");
    }
}

#[tokio::test]
async fn a_wrong_peer_id_is_named_at_both_ends() {
    let (mut client, mut server) = (Bare::ours(), Bare::ours());
    let address = server.listen(WT.any_port()).await;
    client.dial(DialOpts::peer_id(PeerId::random()).addresses(vec![address]).build()).await;
    let obtained = client.until(|event| match event {
        SwarmEvent::OutgoingConnectionError {
            error: DialError::WrongPeerId { obtained, .. },
            ..
        } => Some(*obtained),
        _ => None,
    });
    assert_eq!(obtained.await, server.id);
    assert!(server.ending().await.to_string().contains("you are not the peer that was dialed"));
}

#[tokio::test]
async fn another_path_or_type_is_refused() {
    let mut server = Bare::ours();
    let address = server.listen(WT.any_port()).await;
    let (path, twice) = (TARGET.split_once('?').unwrap().0, format!("{TARGET}&type=tls"));
    for target in ["/?type=noise", path, &TARGET.replace("noise", "tls"), &twice] {
        let Err(Error::Refused(told)) = session(&address, target).await else { panic!("{target}") };
        assert_eq!(told.code(), CloseCode::PROTOCOL_NEGOTIATION_FAILED);
        let info = server.ending().await;
        assert!(info.by() == Origin::Local && info.to_string().contains(TARGET), "{info}");
    }
    session(&address, &format!("{TARGET}&later=1")).await.unwrap();
}

#[tokio::test]
async fn a_client_that_never_starts_noise_loses_its_place_at_the_timeout() {
    let config = quic::Config::default().with_backlog(1);
    let (mut client, mut server) = (Bare::ours(), Bare::with_quic(config));
    let address = server.listen(WT.any_port()).await;
    let silent = session(&address, TARGET).await.unwrap();

    let told = in_time(silent.closed()).await;
    assert_eq!(
        told.to_string(),
        r#"closed by the peer with NONE: "the Noise handshake timed out""#
    );
    let error = listen_error(&mut server).await;
    assert!(error.contains("the Noise handshake with 127.0.0.1:"), "{error}");
    connect(&mut client, &address, &mut server).await;
}

#[tokio::test]
async fn a_client_that_fails_noise_is_blamed_and_one_that_leaves_is_not() {
    let mut server = Bare::ours();
    let address = server.listen(WT.any_port()).await;
    let garbled = session(&address, TARGET).await.unwrap();
    let mut stream = garbled.open_stream().await.unwrap();
    stream.write_all(b"\x00\x03bad").await.unwrap();
    assert_eq!(in_time(garbled.closed()).await.code(), CloseCode::PROTOCOL_VIOLATION);
    let info = server.ending().await;
    assert_eq!((info.by(), info.code()), (Origin::Local, CloseCode::PROTOCOL_VIOLATION));

    session(&address, TARGET).await.unwrap().close(CloseCode::SHUTDOWN, "").await.unwrap();
    let info = server.ending().await;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::SHUTDOWN));
}

/// As behind someone on the path who shows a certificate of their own, and passes Noise on.
#[tokio::test]
async fn a_listener_that_does_not_confirm_the_certificate_is_left() {
    let (listener, address) = bare_listener(Default::default());
    let noise = noise::Config::new(&Keypair::generate_ed25519()).unwrap();
    let another = Multihash::wrap(0x12, &[7; 32]).unwrap();
    let serve = async {
        let session = listener.accept().await.unwrap();
        let stream = session.accept_stream().await.unwrap();
        let _ =
            noise.with_webtransport_certhashes([another].into()).upgrade_inbound(stream, "").await;
        session.closed().await
    };
    let mut client = Bare::ours();
    let (info, _) = tokio::join!(refusal(&mut client, &address), in_time(serve));
    assert!(info.by() == Origin::Local && info.to_string().contains("certhashes"), "{info}");
}

#[tokio::test]
async fn status_503_is_a_limit_here() {
    let config = closecode_webtransport::Config::default();
    let (_listener, address) = bare_listener(config.with_admission(|_| Err(CloseCode::SHUTDOWN)));
    let info = refusal(&mut Bare::ours(), &address).await;
    assert_eq!((info.code(), info.raw()), (CloseCode::RESOURCE_ALLOCATION_FAILED, Some(503)));
}
