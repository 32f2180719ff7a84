//! Muxers without codes, at the peer and in the same swarm.

use closecode_libp2p::{ResetReaderExt, yamux};
use libp2p::{SwarmBuilder, identify, noise, tcp};

use crate::support::*;

on!([tcp, quic]:
    dropped_streams_read_as_end_of_file_both_ways,
    a_foreign_stream_says_so_and_stays_usable,
    connections_with_and_without_codes_share_a_swarm,
    identify_works_both_ways,
);
on!([tcp, tls, websocket, quic]: a_stock_peer_that_idles_out_has_left_with_none);
on!([tcp]:
    a_strict_node_sees_that_a_stock_peer_dropped_a_stream,
    mplex_works_beside_our_yamux_and_closes_without_a_code,
);

async fn dropped_streams_read_as_end_of_file_both_ways(over: Over) {
    let (mut ours, mut stock) = connected(Setup::new(over), Setup::stock(over)).await;
    for we_drop in [true, false] {
        let (near, far) = stream_between(&mut ours, &mut stock).await;
        let (mut writer, mut reader) = if we_drop { (near, far) } else { (far, near) };
        writer.write_all(b"all of it").await.unwrap();
        drop(writer);
        let mut text = String::new();
        reader.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "all of it");
    }
}

async fn a_stock_peer_that_idles_out_has_left_with_none(over: Over) {
    let swarm = swarm_config().with_idle_connection_timeout(std::time::Duration::from_secs(1));
    let (mut ours, _stock) =
        connected(Setup::new(over), Setup { swarm, ..Setup::stock(over) }).await;
    let info = ours.closed().await.info;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::NONE), "{info}");
}

async fn a_strict_node_sees_that_a_stock_peer_dropped_a_stream(over: Over) {
    let strict = Setup { config: Config::default().with_strict_streams(true), ..Setup::new(over) };
    let (mut ours, mut stock) = connected(strict, Setup::stock(over)).await;
    let (mut near, far) = stream_between(&mut ours, &mut stock).await;
    drop(far);
    let error = read_error(&mut near).await;
    assert_eq!(reset_of(Reason::find(&error)), (Origin::Remote, ResetCode::NONE));
}

async fn a_foreign_stream_says_so_and_stays_usable(over: Over) {
    let (mut stock, mut ours) = connected(Setup::stock(over), Setup::new(over)).await;
    let (mut foreign, mut far) = stream_between(&mut stock, &mut ours).await;
    assert_unsupported(foreign.reset(APPLICATION));
    assert_unsupported(foreign.reset_reader(APPLICATION));
    foreign.write_all(b"still here").await.unwrap();
    foreign.close().await.unwrap();
    let mut text = String::new();
    far.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "still here");
}

async fn connections_with_and_without_codes_share_a_swarm(over: Over) {
    let mut mixed = Setup { stock: Some(over), ..Setup::new(Over::Srt) }.start().await;
    for (over, carried_by, code) in [
        (over, TransportKind::Other, CloseCode::NONE),
        (Over::Srt, TransportKind::Srt, CloseCode::GATED),
    ] {
        let mut peer = Setup::new(over).start().await;
        mixed.connect(&peer.listen().await, &mut peer).await;
        stream_between(&mut mixed, &mut peer).await;
        assert!(mixed.handle.close_peer(peer.peer, CloseCode::GATED, "").unwrap());

        let (said, heard) = (mixed.closed().await, peer.closed().await.info);
        assert_eq!((said.transport, said.info.by()), (carried_by, Origin::Local));
        assert_eq!((said.info.code(), heard.code()), (code, code));
    }
}

async fn mplex_works_beside_our_yamux_and_closes_without_a_code(over: Over) {
    macro_rules! node_with {
        ($muxers:expr) => {{
            let setup = Setup::new(over);
            let swarm = SwarmBuilder::with_existing_identity(setup.key.clone())
                .with_tokio()
                .with_tcp(tcp::Config::default(), noise::Config::new, $muxers)
                .unwrap()
                .with_relay_client(noise::Config::new, $muxers)
                .unwrap()
                .with_behaviour(|_, relay_client| setup.parts(relay_client).0)
                .unwrap()
                .with_swarm_config(|_| swarm_config())
                .build();
            Node::spawn(over, swarm)
        }};
    }
    let mut both = node_with!((yamux::Config::default, libp2p_mplex::Config::new));
    let (mut new, mut old) =
        (Setup::new(over).start().await, node_with!(libp2p_mplex::Config::new));
    let address = both.listen().await;
    new.connect(&address, &mut both).await;
    old.connect(&address, &mut both).await;

    let (mut near, mut far) = stream_between(&mut both, &mut old).await;
    assert_unsupported(near.reset(APPLICATION));
    near.write_all(b"still here").await.unwrap();
    near.close().await.unwrap();
    let mut text = String::new();
    far.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "still here");

    for (peer, carried_by, code) in [
        (&mut old, TransportKind::Other, CloseCode::NONE),
        (&mut new, TransportKind::Yamux, CloseCode::GATED),
    ] {
        assert!(both.handle.close_peer(peer.peer, CloseCode::GATED, "").unwrap());
        let (said, heard) = (both.closed().await, peer.closed().await);
        assert_eq!((said.transport, said.info.by()), (carried_by, Origin::Local));
        assert_eq!((said.info.code(), heard.info.code()), (code, code));
    }
}

async fn identify_works_both_ways(over: Over) {
    let identifying = |setup| Setup { has_identify: true, ..setup };
    let (ours, stock) =
        connected(identifying(Setup::new(over)), identifying(Setup::stock(over))).await;
    for node in &mut [ours, stock] {
        for _ in 0..2 {
            let event = node.take(|e| matches!(e, SwarmEvent::Behaviour(PartsEvent::Identify(_))));
            let SwarmEvent::Behaviour(PartsEvent::Identify(event)) = event.await else { continue };
            assert!(!matches!(event, identify::Event::Error { .. }), "{event:?}");
        }
    }
}
