//! Resets, and streams that are dropped.

use closecode_libp2p::{ResetReaderExt, WideCode, yamux};
use futures::FutureExt;
use libp2p::{StreamProtocol, core::upgrade::Version};
use libp2p_stream::OpenStreamError;

use crate::support::*;

on!([tcp, quic, srt, webtransport]:
    either_end_resets_with_a_code,
    a_wide_code_arrives_whole,
    a_reset_through_one_half_wakes_the_other,
    an_unsendable_code_leaves_the_stream_open,
    a_dropped_stream_reads_as_end_of_file,
    a_strict_node_resets_what_it_drops,
    closing_succeeds_after_the_peer_wrote_closed_and_dropped,
    an_unknown_protocol_is_unsupported_and_frees_the_stream,
    a_lazy_opener_reads_the_answer_that_came_before_the_close,
);
on!([tcp, srt]: one_stream_too_many_fails_alone);

async fn either_end_resets_with_a_code(over: Over) {
    let (mut client, mut server) = pair(over).await;
    for opener_resets in [true, false] {
        let (near, far) = stream_between(&mut client, &mut server).await;
        let (mut resetting, mut other) = if opener_resets { (near, far) } else { (far, near) };
        resetting.reset(APPLICATION).unwrap();

        let heard = (Origin::Remote, APPLICATION);
        assert_eq!(reset_of(client.handle.reason(&read_error(&mut other).await)), heard);
        assert_eq!(reset_of(client.handle.reason(&write_error(&mut other).await)), heard);
        let said = Reason::find(&read_error(&mut resetting).await);
        assert_eq!(reset_of(said), (Origin::Local, APPLICATION));
    }
}

async fn a_wide_code_arrives_whole(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let code = WideCode::new(0xABCD_EF01).unwrap();
    for through_reader in [false, true] {
        let (mut near, mut far) = stream_between(&mut client, &mut server).await;
        if through_reader { far.reset_reader_wide(code) } else { far.reset_wide(code) }.unwrap();
        assert_eq!(ResetInfo::find(&read_error(&mut near).await).unwrap().wide(), Some(code));
    }
}

async fn a_reset_through_one_half_wakes_the_other(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (near, _far) = stream_between(&mut client, &mut server).await;
    let (mut reader, mut writer) = near.split();
    // This polls the read again only if it is woken.
    let mut reading = futures::stream::FuturesUnordered::from_iter([read_error(&mut reader)]);
    assert!(reading.next().now_or_never().is_none());
    writer.reset(APPLICATION).unwrap();
    let error = reading.next().await.unwrap();
    assert_eq!(reset_of(Reason::find(&error)), (Origin::Local, APPLICATION));
}

async fn an_unsendable_code_leaves_the_stream_open(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (mut near, mut far) = stream_between(&mut client, &mut server).await;
    let result = near.reset(ResetCode::CODE_OUT_OF_RANGE);
    assert!(matches!(result, Err(closecode::Error::UnsendableResetCode(_))));
    near.write_all(b"x").await.unwrap();
    far.read_exact(&mut [0]).await.unwrap();
}

async fn a_dropped_stream_reads_as_end_of_file(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (mut near, mut far) = stream_between(&mut client, &mut server).await;
    far.write_all(b"all of it").await.unwrap();
    drop(far);
    let mut text = String::new();
    near.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "all of it");
    near.close().await.unwrap();
}

async fn a_strict_node_resets_what_it_drops(over: Over) {
    let config = Config::default().with_strict_streams(true);
    let (mut client, mut server) =
        connected(Setup::new(over), Setup { config, ..Setup::new(over) }).await;
    let (mut near, far) = stream_between(&mut client, &mut server).await;
    drop(far);
    let error = read_error(&mut near).await;
    assert_eq!(reset_of(Reason::find(&error)), (Origin::Remote, ResetCode::NONE));
}

async fn closing_succeeds_after_the_peer_wrote_closed_and_dropped(over: Over) {
    for strict in [false, true] {
        let config = Config::default().with_strict_streams(strict);
        let (mut client, mut server) =
            connected(Setup::new(over), Setup { config, ..Setup::new(over) }).await;
        let (mut near, mut far) = stream_between(&mut client, &mut server).await;
        far.write_all(b"identity").await.unwrap();
        far.close().await.unwrap();
        drop(far);
        // After a round trip, whatever the drop sent has arrived.
        stream_between(&mut client, &mut server).await;

        near.close().await.unwrap();
        let mut text = String::new();
        near.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "identity");
    }
}

async fn an_unknown_protocol_is_unsupported_and_frees_the_stream(over: Over) {
    const UNKNOWN: StreamProtocol = StreamProtocol::new("/unknown");
    // Streams that were not freed would use up these limits, or QUIC's of 256.
    let (yamux, rounds) = (yamux::Config::default().with_max_streams(8), 16);
    let rounds = if over.is_on_quic() { 260 } else { rounds };
    for version in [Version::V1, Version::V1Lazy] {
        let swarm = swarm_config().with_substream_upgrade_protocol_override(version);
        let client = Setup { swarm, yamux: yamux.clone(), ..Setup::new(over) };
        let server = Setup { yamux: yamux.clone(), ..Setup::new(over) };
        let (mut client, mut server) = connected(client, server).await;
        for _ in 0..rounds {
            match (version, client.control.open_stream(server.peer, UNKNOWN).await) {
                (Version::V1, Err(OpenStreamError::UnsupportedProtocol(_))) => {}
                (Version::V1Lazy, Ok(mut stream)) => {
                    stream.write_all(b"\x05early").await.unwrap();
                    let error = read_error(&mut stream).await;
                    assert_eq!(error.to_string(), "Protocol negotiation failed.");
                }
                (_, other) => panic!("{version:?}: {other:?}"),
            }
        }
        stream_between(&mut client, &mut server).await;
    }
}

async fn a_lazy_opener_reads_the_answer_that_came_before_the_close(over: Over) {
    let swarm = swarm_config().with_substream_upgrade_protocol_override(Version::V1Lazy);
    let (mut client, mut server) =
        connected(Setup { swarm, ..Setup::new(over) }, Setup::new(over)).await;
    let mut near = client.open(server.peer).await;
    near.flush().await.unwrap();
    let mut far = server.accept().await;
    far.write_all(b"the answer").await.unwrap();
    far.close().await.unwrap();
    server.handle.close_peer(client.peer, CloseCode::SHUTDOWN, "").unwrap();
    client.closed().await;

    assert_told(&close_of(Reason::find(&near.flush().await.unwrap_err())), CloseCode::SHUTDOWN);
    let mut text = String::new();
    near.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "the answer");
}

async fn one_stream_too_many_fails_alone(over: Over) {
    for limit_is in [Origin::Local, Origin::Remote] {
        let yamux = yamux::Config::default().with_max_streams(1);
        let (tight, roomy) = (Setup { yamux, ..Setup::new(over) }, Setup::new(over));
        let (client, server) =
            if limit_is == Origin::Local { (tight, roomy) } else { (roomy, tight) };
        let (mut client, mut server) = connected(client, server).await;
        let (mut near, mut far) = stream_between(&mut client, &mut server).await;

        let error = client.control.open_stream(server.peer, PROTOCOL).await.unwrap_err();
        let OpenStreamError::Io(error) = error else { panic!("{error}") };
        let reset = reset_of(client.handle.reason(&error));
        assert_eq!(reset, (limit_is, ResetCode::RESOURCE_ALLOCATION_FAILED));
        near.write_all(b"x").await.unwrap();
        far.read_exact(&mut [0]).await.unwrap();
    }
}
