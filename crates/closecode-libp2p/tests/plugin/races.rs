//! Dials to several addresses, on nodes as the README builds them.

use libp2p::swarm::dial_opts::DialOpts;

use crate::support::*;

const WINNER: CloseCode = CloseCode::new(0x1_0000);

/// Races these two addresses until `is_enough` says so of the races and the canceled losers.
async fn race(overs: [Over; 2], is_enough: impl Fn(usize, usize) -> bool) {
    let [mut client, mut server] =
        [(); 2].map(|()| Node::spawn(overs[0], Setup::new(overs[0]).build_as_readme()));
    let mut addresses = Vec::new();
    for over in overs {
        addresses.push(server.listen_on(over.any_port()).await);
    }
    let (mut races, mut canceled) = (0, 0);
    while !is_enough(races, canceled) {
        addresses.reverse();
        let dial = DialOpts::peer_id(server.peer).addresses(addresses.clone()).allocate_new_port();
        client.with(|swarm| swarm.dial(dial.build())).await.unwrap();
        let winner = client.established(server.peer).await;
        client.handle.close_connection(winner, WINNER, "").unwrap();
        client.closed().await;
        loop {
            let info = server.closed().await.info;
            if info.code() == WINNER {
                break;
            }
            assert_told(&info, CloseCode::DIAL_CANCELED);
            canceled += 1;
        }
        races += 1;
    }
    println!("{canceled} losers of {races} races were established and canceled");
}

#[tokio::test]
async fn the_loser_of_quic_and_tcp_is_canceled_or_never_established() {
    soon(race([Over::Quic, Over::Tcp], |races, _| races == 30)).await;
}

#[tokio::test]
async fn the_loser_of_two_tcp_dials_is_canceled_or_never_established() {
    soon(race([Over::Tcp, Over::Tcp], |races, _| races == 10)).await;
}

#[tokio::test]
async fn the_loser_of_two_quic_dials_is_canceled() {
    soon(race([Over::Quic, Over::Quic], |_, canceled| canceled >= 3)).await;
}

#[tokio::test]
async fn the_loser_on_a_port_with_webtransport_is_canceled_or_never_established() {
    soon(race([Over::Quic, Over::WebTransport], |races, _| races == 10)).await;
    soon(race([Over::WebTransport, Over::WebTransport], |races, _| races == 10)).await;
}
