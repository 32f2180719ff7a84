//! The plug-in in every place that `SwarmBuilder` offers, under the wrappers that it adds.

use closecode_libp2p::{quic, srt, webtransport, yamux};
use libp2p::{SwarmBuilder, metrics::Registry, noise, tcp, tls};

use crate::support::*;

on!([tcp, quic, srt, websocket, webtransport]: codes_pass_through_every_layer_of_the_builder);

async fn codes_pass_through_every_layer_of_the_builder(over: Over) {
    let setup = Setup::new(over);
    let security = (tls::Config::new, noise::Config::new);
    let muxers = (yamux::Config::default, libp2p::yamux::Config::default);
    let swarm = SwarmBuilder::with_existing_identity(setup.key.clone())
        .with_tokio()
        .with_tcp(tcp::Config::default(), security, muxers)
        .unwrap()
        .with_other_transport(quic::Transport::new)
        .unwrap()
        .with_other_transport(srt::Transport::new)
        .unwrap()
        .with_other_transport(webtransport::Transport::new)
        .unwrap()
        .with_dns()
        .unwrap()
        .with_websocket(security, yamux::Config::default)
        .await
        .unwrap()
        .with_relay_client(security, yamux::Config::default)
        .unwrap()
        .with_bandwidth_metrics(&mut Registry::default())
        .with_behaviour(|_, relay_client| setup.parts(relay_client).0)
        .unwrap()
        .with_swarm_config(|_| swarm_config())
        .build();
    let (mut built, mut peer) = (Node::spawn(over, swarm), Setup::new(over).start().await);
    let address = peer.listen().await;

    built.connect(&address, &mut peer).await;
    let (mut near, mut far) = stream_between(&mut built, &mut peer).await;
    near.reset(APPLICATION).unwrap();
    assert_eq!(reset_of(Reason::find(&read_error(&mut far).await)), (Origin::Remote, APPLICATION));
    built.handle.close_peer(peer.peer, CloseCode::GATED, "").unwrap();
    assert_told(&peer.closed().await.info, CloseCode::GATED);
    built.take(|event| matches!(event, SwarmEvent::ConnectionClosed { .. })).await;

    built.connect(&address, &mut peer).await;
    peer.handle.close_peer(built.peer, CloseCode::REJECTED, "").unwrap();
    let event = built.take(|event| matches!(event, SwarmEvent::ConnectionClosed { .. })).await;
    let SwarmEvent::ConnectionClosed { cause: Some(cause), .. } = event else { panic!("no cause") };
    assert_told(&close_of(Reason::find(&cause)), CloseCode::REJECTED);
}
