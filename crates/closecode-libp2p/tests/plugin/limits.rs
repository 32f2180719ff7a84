//! A limit that is reached still tells the peer what it can.

use closecode_libp2p::quic;

use crate::support::*;

on!([tcp, quic, srt, webtransport]: one_close_too_many_still_sends_its_code);
on!([quic, webtransport]: a_port_at_its_limit_rejects);

async fn one_close_too_many_still_sends_its_code(over: Over) {
    let config = Config::default().with_max_closing(0);
    let (mut client, mut server) =
        connected(Setup::new(over), Setup { config, ..Setup::new(over) }).await;
    // Now the client has nothing more to send, which on TCP could destroy the code.
    let _streams = stream_between(&mut server, &mut client).await;
    server.handle.close_peer(client.peer, CloseCode::GATED, "").unwrap();
    assert_told(&client.closed().await.info, CloseCode::GATED);
}

async fn a_port_at_its_limit_rejects(over: Over) {
    let quic = quic::Config::default().with_max_connections(1);
    let mut server = Setup { quic, ..Setup::new(over) }.start().await;
    let (mut client, address) = (Setup::new(over).start().await, server.listen().await);
    client.connect(&address, &mut server).await;
    client.dial(&address).await;
    for (node, by) in [(&mut client, Origin::Remote), (&mut server, Origin::Local)] {
        let info = node.refused().await.info;
        assert_eq!((info.by(), info.code()), (by, CloseCode::REJECTED));
    }
    stream_between(&mut client, &mut server).await;
}
