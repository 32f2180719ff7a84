//! What stands in for each variant of `libp2p::quic::Error`, and how a swarm's user finds a timeout.

use std::{
    io::{self, ErrorKind},
    time::Duration,
};

use closecode_libp2p::{CloseCode, CloseInfo, Origin, Reason, quic, srt};
use futures::StreamExt;
use libp2p::{
    Multiaddr, Swarm, SwarmBuilder, Transport, TransportError,
    core::{
        Endpoint,
        transport::{DialOpts, ListenerId, PortUse},
    },
    dns,
    identity::Keypair,
    noise,
    swarm::{DialError, SwarmEvent},
    tcp,
};

use crate::{
    node::{Wire, in_time},
    process::Process,
    support::{UDP, Unattended, silent_peer, socket_address},
};

const SOON: Duration = Duration::from_millis(50);
const DIAL: DialOpts = DialOpts { role: Endpoint::Dialer, port_use: PortUse::Reuse };
const PUNCH: DialOpts = DialOpts { role: Endpoint::Listener, port_use: PortUse::New };

fn hasty_quic(key: &Keypair) -> quic::Transport {
    quic::Transport::with_config(key, quic::Config::default().with_handshake_timeout(SOON))
}

fn hasty_srt(key: &Keypair) -> srt::Transport {
    let socket = srt::srt_socket::Config::stream().with_connect_timeout(SOON).unwrap();
    let config = srt::Config::default().with_srt(socket).with_handshake_timeout(SOON);
    srt::Transport::with_config(key, config)
}

fn listening(mut transport: quic::Transport) -> quic::Transport {
    transport.listen_on(ListenerId::next(), Wire::Quic.any_port()).unwrap();
    transport
}

fn key() -> Keypair {
    Keypair::generate_ed25519()
}

async fn failure<T: Transport<Error = io::Error>>(
    transport: &mut T,
    address: Multiaddr,
    options: DialOpts,
) -> io::Error {
    match transport.dial(address, options) {
        Ok(dial) => in_time(dial).await.err().unwrap(),
        Err(TransportError::Other(error)) => error,
        Err(error) => panic!("{error:?}"),
    }
}

#[track_caller]
fn assert_timeout(error: &io::Error) {
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(CloseInfo::find(error).is_some_and(CloseInfo::is_timeout), "{error:?}");
}

#[tokio::test]
async fn handshake_timed_out_is_a_kind_and_a_record() {
    let (_socket, there) = silent_peer(Wire::Quic).await;
    let mut transport = listening(hasty_quic(&key()));
    for options in [DIAL, PUNCH] {
        let error = failure(&mut transport, there.clone(), options).await;
        assert_timeout(&error);
        let text = format!("the handshake with {} timed out", socket_address(&there));
        assert_eq!(error.to_string(), text);
    }
}

#[tokio::test]
async fn so_is_a_timeout_at_either_stage_of_srts_handshake() {
    let (_socket, silent) = silent_peer(Wire::Srt).await;
    let without_noise = Unattended::listen(Wire::Srt, 8).await;
    for address in [silent, without_noise.address.clone()] {
        assert_timeout(&failure(&mut hasty_srt(&key()), address, DIAL).await);
    }
}

#[tokio::test]
async fn so_is_the_timeout_of_a_caller() {
    async fn check<T: Transport<Error = io::Error> + Unpin>(mut transport: T, wire: Wire) {
        transport.listen_on(ListenerId::next(), wire.any_port()).unwrap();
        let mut event = async || {
            in_time(std::future::poll_fn(|cx| std::pin::Pin::new(&mut transport).poll(cx))).await
        };
        let address = event().await.into_new_address().unwrap();
        let (process, client) = Process::spawn(crate::support::Bare::ours);
        client.dial(address).await;
        let (upgrade, _) = event().await.into_incoming().unwrap();
        let _hung = process.hang();
        assert_timeout(&in_time(upgrade).await.err().unwrap());
    }
    check(hasty_quic(&key()), Wire::Quic).await;
    let config = srt::Config::default().with_handshake_timeout(SOON);
    check(srt::Transport::with_config(&key(), config), Wire::Srt).await;
}

#[tokio::test]
async fn a_timeout_is_found_in_the_dial_error_of_the_stock_builder_with_and_without_dns() {
    fn swarm(with_dns: bool) -> Swarm<closecode_libp2p::Behaviour> {
        let yamux = closecode_libp2p::yamux::Config::default;
        let builder = SwarmBuilder::with_new_identity().with_tokio();
        let builder = builder.with_tcp(tcp::Config::default(), noise::Config::new, yamux).unwrap();
        let builder = builder.with_other_transport(hasty_quic).unwrap();
        let builder = builder.with_other_transport(hasty_srt).unwrap();
        let codes = |_: &Keypair| closecode_libp2p::Behaviour::default();
        let config = |_| closecode_libp2p::swarm_config();
        if !with_dns {
            return builder.with_behaviour(codes).unwrap().with_swarm_config(config).build();
        }
        let no_servers = dns::ResolverConfig::from_parts(None, Vec::new(), Vec::new());
        let builder = builder.with_dns_config(no_servers, dns::ResolverOpts::default());
        builder.with_behaviour(codes).unwrap().with_swarm_config(config).build()
    }

    for (wire, with_dns) in UDP.into_iter().flat_map(|wire| [(wire, false), (wire, true)]) {
        let (mut swarm, (_socket, there)) = (swarm(with_dns), silent_peer(wire).await);
        swarm.dial(there).unwrap();
        let error = loop {
            if let SwarmEvent::OutgoingConnectionError { error, .. } =
                in_time(swarm.select_next_some()).await
            {
                break error;
            }
        };
        let reason = Reason::find(&error);
        assert!(matches!(reason, Some(Reason::Connection(it)) if it.is_timeout()), "{error:?}");
        let DialError::Transport(errors) = error else { panic!("{error:?}") };
        assert!(CloseInfo::find(&errors[0].1).is_some_and(CloseInfo::is_timeout), "{errors:?}");
    }
}

#[tokio::test]
async fn connection_is_a_record() {
    let full = Unattended::listen(Wire::Quic, 0).await;
    let error = failure(&mut quic::Transport::new(&key()), full.address.clone(), DIAL).await;
    let info = CloseInfo::find(&error).unwrap();
    assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::REJECTED));
}

#[tokio::test]
async fn reach_is_quinns_own_error() {
    let (_socket, there) = silent_peer(Wire::Quic).await;
    let (process, mut transport) = Process::spawn(|| listening(quic::Transport::new(&key())));
    process.kill();
    let error = failure(&mut transport, there, DIAL).await;
    let inner = error.get_ref().unwrap().downcast_ref();
    assert_eq!(inner, Some(&quinn::ConnectError::EndpointStopping));
}

#[tokio::test]
async fn io_is_the_systems_own_error() {
    let (_socket, taken) = silent_peer(Wire::Quic).await;
    let outcome = quic::Transport::new(&key()).listen_on(ListenerId::next(), taken);
    let Err(TransportError::Other(error)) = outcome else { panic!("{outcome:?}") };
    assert_eq!((error.kind(), error.raw_os_error().is_some()), (ErrorKind::AddrInUse, true));
}

#[tokio::test]
async fn no_active_listener_and_hole_punch_in_progress_are_kinds() {
    let (_socket, there) = silent_peer(Wire::Quic).await;
    let mut transport = quic::Transport::new(&key());
    let error = failure(&mut transport, there.clone(), PUNCH).await;
    assert_eq!(error.kind(), ErrorKind::AddrNotAvailable);

    let mut transport = listening(transport);
    let _first = transport.dial(there.clone(), PUNCH).unwrap();
    assert_eq!(failure(&mut transport, there, PUNCH).await.kind(), ErrorKind::AlreadyExists);
}
