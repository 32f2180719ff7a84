//! libp2p's own protocols run unchanged over our transports, between our nodes and with stock ones.

mod codec;
mod direct;
mod relayed;

use std::fmt::Debug;

use closecode_libp2p::Config;
use libp2p::swarm::NetworkBehaviour;

use crate::node::{Make, Node, Wire};

/// Each transport, with the make of the dialer and of the listener.
fn pairings() -> Vec<(Wire, Make, Make)> {
    let mut pairings =
        Vec::from([Wire::Srt, Wire::WebTransport].map(|wire| (wire, Make::ours(), Make::ours())));
    for wire in [Wire::Quic, Wire::Tcp] {
        pairings.push((wire, Make::ours(), Make::ours()));
        pairings.push((wire, Make::ours(), Make::Stock));
        pairings.push((wire, Make::Stock, Make::ours()));
    }
    for wire in [Wire::Quic, Wire::Tcp] {
        pairings.push((wire, following_protocols(), following_protocols()));
    }
    pairings
}

/// With the settings that depend on each stream's protocol.
fn following_protocols() -> Make {
    let config = Config::default().with_codes(Default::default()).with_reject_unread_streams(true);
    Make::Ours(Box::new((Default::default(), Default::default(), config)))
}

/// Runs `check` on a connected dialer and listener of every pairing.
async fn for_each_pair<B: NetworkBehaviour<ToSwarm: Debug> + Send>(
    app: impl Fn(&libp2p::identity::Keypair) -> B,
    check: impl AsyncFn(&mut Node<B>, &mut Node<B>),
) {
    for (wire, dialer, listener) in pairings() {
        let is_stock = |make: &Make| matches!(make, Make::Stock);
        println!("{wire:?}, stock dialer {}, listener {}", is_stock(&dialer), is_stock(&listener));
        let [mut dialer, mut listener] =
            [dialer, listener].map(|make| Node::start(make, |key, _| app(key)));
        dialer.dial(listener.listen(wire.any_port()).await).await;
        dialer.connected(listener.id).await;
        listener.connected(dialer.id).await;
        check(&mut dialer, &mut listener).await;
    }
}
