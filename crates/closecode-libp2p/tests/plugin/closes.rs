//! The code for each way in which a node ends an established connection.

use std::{
    collections::HashMap,
    future::pending,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use libp2p::{PeerId, Transport, multiaddr::Protocol, swarm::dial_opts::DialOpts};

use crate::support::*;

on!([tcp, quic, srt, websocket, webtransport]: the_handle_sends_a_code_and_a_message);
on!([tcp, quic, srt, webtransport]:
    every_close_and_reset_code_is_read_as_sent,
    the_swarms_own_closes_send_close,
    an_idle_connection_is_garbage_collected,
    an_idle_connection_is_collected_while_the_swarm_is_not_polled,
    a_dropped_swarm_sends_shutdown,
    a_cancelled_shutdown_goes_on,
    shutdown_arrives_although_the_process_exits,
    a_node_that_has_shut_down_turns_connections_away,
    the_loser_of_a_dial_race_is_canceled,
    a_duplicate_is_canceled_and_the_other_lives,
    forty_connections_to_one_peer_each_get_their_own_code,
    an_unsendable_code_leaves_the_connection_open,
    a_peer_that_was_not_the_one_dialed_is_told_so,
    the_code_arrives_while_the_peer_uploads,
);
on!([quic, srt, webtransport]:
    the_code_arrives_from_the_middle_of_an_upload_on_a_slow_link,
    a_cut_link_is_a_timeout_and_a_trim_is_not,
    a_close_outlasts_a_burst_of_loss,
);

async fn every_close_and_reset_code_is_read_as_sent(over: Over) {
    let (mut client, mut server) = pair(over).await;
    for code in (1..=u8::MAX).map(ResetCode::new).filter(|code| code.check_sendable().is_ok()) {
        let (near, far) = stream_between(&mut client, &mut server).await;
        let (mut resetting, mut reading) =
            if code.value() % 2 == 0 { (near, far) } else { (far, near) };
        resetting.reset(code).unwrap();
        assert_eq!(reset_of(Reason::find(&read_error(&mut reading).await)), (Origin::Remote, code));
    }

    let address = server.listen().await;
    let codes =
        CloseCode::NAMED.iter().copied().chain([0xFFFF, 0x1_0000, u32::MAX].map(CloseCode::new));
    for code in codes.filter(|code| code.check_sendable().is_ok()) {
        server.handle.close_peer(client.peer, code, "why").unwrap();
        let (heard, _) = tokio::join!(client.closed(), server.closed());
        assert_told(&heard.info, code);
        assert_eq!(message_of(&heard.info), Some("why"));
        client.connect(&address, &mut server).await;
    }
}

async fn the_handle_sends_a_code_and_a_message(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let code = CloseCode::new(0x1_0042);
    assert!(server.handle.close_peer(client.peer, code, "maintenance").unwrap());

    let heard = client.closed().await;
    assert_told(&heard.info, code);
    assert_eq!(message_of(&heard.info), Some("maintenance"));
    assert_eq!((heard.peer, heard.transport), (Some(server.peer), over.kind()));
    let event = client.take(|event| matches!(event, SwarmEvent::ConnectionClosed { .. })).await;
    assert_eq!(close_of(client.handle.reason(&event)), heard.info);
    let SwarmEvent::ConnectionClosed { cause: Some(cause), .. } = event else { panic!("no cause") };
    assert_eq!(close_of(Reason::find(&cause)), heard.info);

    let event = server.take(|event| matches!(event, SwarmEvent::ConnectionClosed { .. })).await;
    assert!(matches!(event, SwarmEvent::ConnectionClosed { cause: None, .. }), "{event:?}");
    let said = close_of(server.handle.reason(&event));
    assert_eq!((said.by(), said.code()), (Origin::Local, code));
    assert!(!server.handle.close_peer(client.peer, code, "").unwrap());
}

async fn the_swarms_own_closes_send_close(over: Over) {
    let (mut client, mut server) = (Setup::new(over).start().await, Setup::new(over).start().await);
    let (address, peer) = (server.listen().await, client.peer);

    let (id, _) = client.connect(&address, &mut server).await;
    assert!(client.with(move |swarm| swarm.close_connection(id)).await);
    assert_told(&server.closed().await.info, CloseCode::CLOSE);
    assert_eq!(client.closed().await.info.by(), Origin::Local);

    client.connect(&address, &mut server).await;
    server.with(move |swarm| swarm.disconnect_peer_id(peer)).await.unwrap();
    assert_told(&client.closed().await.info, CloseCode::CLOSE);
}

fn impatient(over: Over, timeout: Duration) -> Setup {
    Setup { swarm: swarm_config().with_idle_connection_timeout(timeout), ..Setup::new(over) }
}

async fn an_idle_connection_is_garbage_collected(over: Over) {
    for timeout in [Duration::ZERO, Duration::from_millis(50)] {
        let (mut client, mut server) = connected(Setup::new(over), impatient(over, timeout)).await;
        assert_told(&client.closed().await.info, CloseCode::GARBAGE_COLLECTED);
        let said = server.closed().await.info;
        assert_eq!((said.by(), said.code()), (Origin::Local, CloseCode::GARBAGE_COLLECTED));
    }
}

async fn an_idle_connection_is_collected_while_the_swarm_is_not_polled(over: Over) {
    let server = impatient(over, Duration::from_millis(300));
    let (mut client, mut server) = connected(Setup::new(over), server).await;
    let _paused = server.pause().await;
    assert_told(&client.closed().await.info, CloseCode::GARBAGE_COLLECTED);
}

async fn a_dropped_swarm_sends_shutdown(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (mut stream, _held) = stream_between(&mut client, &mut server).await;
    server.stop().await;
    assert_told(&client.closed().await.info, CloseCode::SHUTDOWN);
    assert_told(&close_of(Reason::find(&read_error(&mut stream).await)), CloseCode::SHUTDOWN);
}

async fn a_cancelled_shutdown_goes_on(over: Over) {
    let (mut client, _exit) = Node::process(Setup::new(over), async |_| {}).await;
    let mut server = Setup::new(over).start().await;
    client.connect(&server.listen().await, &mut server).await;
    let frozen = client.freeze().await;
    assert_eq!(futures::FutureExt::now_or_never(server.handle.shutdown("bye")), None);
    drop(frozen);
    let info = client.closed().await.info;
    assert_told(&info, CloseCode::SHUTDOWN);
    assert_eq!(message_of(&info), Some("bye"));
}

async fn shutdown_arrives_although_the_process_exits(over: Over) {
    let goodbye = async |handle: closecode_libp2p::Handle| handle.shutdown("upgrading").await;
    let (mut server, exit) = Node::process(Setup::new(over), goodbye).await;
    let address = server.listen().await;
    let mut clients = Vec::new();
    for _ in 0..3 {
        let mut client = Setup::new(over).start().await;
        client.connect(&address, &mut server).await;
        clients.push(client);
    }
    let _paused = server.pause().await;
    drop(exit);
    for mut client in clients {
        let info = client.closed().await.info;
        assert_told(&info, CloseCode::SHUTDOWN);
        assert_eq!(message_of(&info), Some("upgrading"));
    }
}

async fn a_node_that_has_shut_down_turns_connections_away(over: Over) {
    let (mut client, mut server) = (Setup::new(over).start().await, Setup::new(over).start().await);
    let (address, client_address) = (server.listen().await, client.listen().await);
    server.handle.shutdown("bye").await;

    client.dial(&address).await;
    assert_told(&client.closed().await.info, CloseCode::SHUTDOWN);
    let error = server.with(|swarm| swarm.dial(client_address)).await.unwrap_err();
    assert_eq!(close_of(server.handle.reason(&error)).code(), CloseCode::SHUTDOWN);
}

async fn the_loser_of_a_dial_race_is_canceled(over: Over) {
    // The first address to get a muxer stalls with it, until the second has won.
    let wrap = Box::new(|transport: AnyTransport| {
        let has_loser = Arc::new(AtomicBool::new(false));
        let stall = move |output, _| async move {
            if !has_loser.swap(true, Ordering::Relaxed) {
                pending::<()>().await;
            }
            Ok::<_, io::Error>(output)
        };
        transport.and_then(stall).boxed()
    });
    let mut client = Setup { wrap, ..Setup::new(over) }.start().await;
    let mut server = Setup::new(over).start().await;
    let addresses = vec![server.listen().await, server.listen().await];
    let dial = DialOpts::peer_id(server.peer).addresses(addresses).build();
    client.with(|swarm| swarm.dial(dial)).await.unwrap();

    assert_told(&server.closed().await.info, CloseCode::DIAL_CANCELED);
    let winner = client.established(server.peer).await;
    stream_between(&mut client, &mut server).await;
    assert!(client.handle.close_connection(winner, CloseCode::REJECTED, "").unwrap());
    assert_told(&server.closed().await.info, CloseCode::REJECTED);
}

async fn a_duplicate_is_canceled_and_the_other_lives(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let address = server.listen().await;
    let (here, there) = client.connect(&address, &mut server).await;
    client.handle.close_connection(here, CloseCode::DIAL_CANCELED, "").unwrap();

    let heard = server.closed().await;
    assert_told(&heard.info, CloseCode::DIAL_CANCELED);
    assert_eq!((heard.id, client.closed().await.id), (there, here));
    stream_between(&mut client, &mut server).await;
}

async fn forty_connections_to_one_peer_each_get_their_own_code(over: Over) {
    let (mut client, mut server) = (Setup::new(over).start().await, Setup::new(over).start().await);
    let address = server.listen().await;
    let dials: Vec<_> = (0..40).map(|_| DialOpts::from(address.clone())).collect();
    let codes = (0x1_0000..).map(CloseCode::new);
    let mut sent: HashMap<_, _> = dials.iter().map(DialOpts::connection_id).zip(codes).collect();
    client.with(|swarm| dials.into_iter().try_for_each(|dial| swarm.dial(dial))).await.unwrap();
    for _ in 0..40 {
        client.established(server.peer).await;
    }

    // One at a time, so that the connection which ends here shows which one carried the code.
    let mut heard_on = Vec::new();
    for (id, code) in sent.drain() {
        assert!(client.handle.close_connection(id, code, "").unwrap());
        let (said, heard) = (client.closed().await, server.closed().await);
        assert_eq!((said.id, said.info.code()), (id, code));
        assert_told(&heard.info, code);
        assert!(!heard_on.contains(&heard.id));
        heard_on.push(heard.id);
    }
}

async fn an_unsendable_code_leaves_the_connection_open(over: Over) {
    let (mut client, mut server) = pair(over).await;
    for code in [CloseCode::new(1), CloseCode::CODE_OUT_OF_RANGE] {
        let result = client.handle.close_peer(server.peer, code, "");
        assert!(matches!(result, Err(closecode::Error::UnsendableCloseCode(_))));
    }
    stream_between(&mut client, &mut server).await;
}

async fn a_peer_that_was_not_the_one_dialed_is_told_so(over: Over) {
    let (mut client, mut server) = (Setup::new(over).start().await, Setup::new(over).start().await);
    let mut address = server.listen().await;
    address.pop();
    client.dial(&address.with(Protocol::P2p(PeerId::random()))).await;
    let info = server.closed().await.info;
    assert_told(&info, CloseCode::CLOSE);
    assert_eq!(message_of(&info), Some("you are not the peer that was dialed"));
}

async fn the_code_arrives_while_the_peer_uploads(over: Over) {
    for _ in 0..5 {
        let (mut client, mut server) = pair(over).await;
        let (mut upload, mut download) = stream_between(&mut client, &mut server).await;
        let (error, ()) = tokio::join!(write_error(&mut upload), async {
            download.read_exact(&mut vec![0; 300_000]).await.unwrap();
            server.handle.close_peer(client.peer, CloseCode::REJECTED, "").unwrap();
        });
        assert_told(&close_of(Reason::find(&error)), CloseCode::REJECTED);
        assert_told(&client.closed().await.info, CloseCode::REJECTED);
    }
}

async fn the_code_arrives_from_the_middle_of_an_upload_on_a_slow_link(over: Over) {
    for _ in 0..3 {
        // With no time for the data, the code has to get past a full congestion window.
        let config = Config::default().with_shutdown_timeout(Duration::ZERO);
        let mut client = Setup { config, ..Setup::new(over) }.start().await;
        let mut server = Setup::new(over).start().await;
        let (_link, address) = link_to(&server.listen().await, Duration::from_millis(10));
        client.connect(&address, &mut server).await;
        let (mut upload, mut download) = stream_between(&mut client, &mut server).await;
        tokio::join!(write_error(&mut upload), async {
            download.read_exact(&mut vec![0; 50_000]).await.unwrap();
            client.handle.shutdown("").await;
        });
        let info = server.closed().await.info;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::SHUTDOWN));
    }
}

async fn a_cut_link_is_a_timeout_and_a_trim_is_not(over: Over) {
    let silence = Duration::from_secs(2);
    let mut client = Setup { silence, ..Setup::new(over) }.start().await;
    let mut server = Setup::new(over).start().await;
    let direct = server.listen().await;

    client.connect(&direct, &mut server).await;
    server.handle.close_peer(client.peer, CloseCode::GARBAGE_COLLECTED, "").unwrap();
    assert_told(&client.closed().await.info, CloseCode::GARBAGE_COLLECTED);

    // To the client, this is also what a killed process looks like.
    let (link, address) = link_to(&direct, Duration::ZERO);
    client.connect(&address, &mut server).await;
    link.cut();
    let info = client.closed().await.info;
    assert!(info.is_timeout() && info.code() == CloseCode::NONE, "{info:?}");
}

async fn a_close_outlasts_a_burst_of_loss(over: Over) {
    for server_closes in [false, true] {
        let (mut client, mut server) =
            (Setup::new(over).start().await, Setup::new(over).start().await);
        let (link, address) = link_to(&server.listen().await, Duration::ZERO);
        client.connect(&address, &mut server).await;
        let _streams = stream_between(&mut client, &mut server).await;

        let mut burst = 0..7;
        link.drop_if(move |is_to_server, _| {
            is_to_server != server_closes && burst.next().is_some()
        });
        let (closer, mut reader) = if server_closes { (server, client) } else { (client, server) };
        closer.handle.close_peer(reader.peer, CloseCode::GATED, "").unwrap();
        let info = reader.closed().await.info;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::GATED), "{info}");
    }
}
