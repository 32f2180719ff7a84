//! Pins what the plug-in relies on and libp2p does not promise. If one of these fails after an
//! upgrade, look at the module that it names.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use futures::AsyncWrite;
use libp2p::{PeerId, core::upgrade::Version, swarm::dial_opts::DialOpts};

use crate::{
    requests::{failure, pending_request},
    support::*,
};

on!([tcp]:
    tag_follows_its_own_dial_among_failing_ones,
    tag_reaches_a_gate_for_every_connection,
    probe_spares_a_stream_that_only_carries_the_one_to_reset,
);
on!([tcp, quic, srt, webtransport]:
    probe_passes_through_a_lazy_negotiation,
    deferred_drop_puts_the_connections_code_before_a_handlers_drop,
);

async fn tag_follows_its_own_dial_among_failing_ones(over: Over) {
    let mut client = Setup::new(over).start().await;
    let (mut first, mut second) = (Setup::new(over).start().await, Setup::new(over).start().await);
    let dials = [DialOpts::from(first.listen().await), DialOpts::from(second.listen().await)];
    let ids = dials.each_ref().map(DialOpts::connection_id);
    let handle = client.handle.clone();
    client
        .with(move |swarm| {
            for dial in dials {
                swarm.dial(dial).unwrap();
                // This fails after the behaviour has parked a tag, and spawns nothing.
                swarm.dial(PeerId::random()).unwrap_err();
            }
            // Neither has a muxer yet.
            assert!(handle.close_connection(ids[0], CloseCode::REJECTED, "").unwrap());
            assert!(handle.close_connection(ids[1], CloseCode::GATED, "").unwrap());
        })
        .await;
    assert_told(&first.closed().await.info, CloseCode::REJECTED);
    assert_told(&second.closed().await.info, CloseCode::GATED);
}

async fn tag_reaches_a_gate_for_every_connection(over: Over) {
    let (mut client, mut server) = pair(over).await;
    server.connect(&client.listen().await, &mut client).await;
    let peer = client.peer;
    server.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(peer)).await;
    for _ in 0..2 {
        assert_told(&client.closed().await.info, CloseCode::GATED);
    }
}

async fn probe_passes_through_a_lazy_negotiation(over: Over) {
    let swarm = swarm_config().with_substream_upgrade_protocol_override(Version::V1Lazy);
    let (mut client, mut server) =
        connected(Setup { swarm, ..Setup::new(over) }, Setup::new(over)).await;
    let mut unsent = client.open(server.peer).await;
    unsent.reset(APPLICATION).unwrap();
    let error = unsent.flush().await.unwrap_err();
    assert_eq!(reset_of(Reason::find(&error)), (Origin::Local, APPLICATION));

    let mut unconfirmed = client.open(server.peer).await;
    unconfirmed.flush().await.unwrap();
    let mut far = server.accept().await;
    closecode_libp2p::ResetReaderExt::reset_reader(&mut unconfirmed, APPLICATION).unwrap();
    assert_eq!(reset_of(Reason::find(&read_error(&mut far).await)), (Origin::Remote, APPLICATION));
}

/// A stream of a foreign muxer that does its I/O inline, on a stream of ours.
struct Framed(libp2p::Stream);

impl AsyncWrite for Framed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let _ = Pin::new(&mut self.0).poll_flush(cx)?;
        let _ = Pin::new(&mut self.0).poll_write(cx, &[])?;
        Pin::new(&mut self.0).poll_write(cx, &[b"frame", data].concat())
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_close(cx)
    }
}

async fn probe_spares_a_stream_that_only_carries_the_one_to_reset(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (carrier, mut far) = stream_between(&mut client, &mut server).await;
    let mut framed = Framed(carrier);
    assert_unsupported(framed.reset(APPLICATION));
    framed.close().await.unwrap();
    far.read_to_end(&mut Vec::new()).await.unwrap();
}

async fn deferred_drop_puts_the_connections_code_before_a_handlers_drop(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (_channel, peer) = (pending_request(&mut client, &mut server).await, client.peer);
    server.with(move |swarm| swarm.disconnect_peer_id(peer)).await.unwrap();
    assert_told(&close_of(failure(&mut client).await), CloseCode::CLOSE);

    let (mut client, mut server) = pair(over).await;
    let _channel = pending_request(&mut client, &mut server).await;
    server.stop().await;
    assert_told(&close_of(failure(&mut client).await), CloseCode::SHUTDOWN);
}
