//! How many round trips pass between a dial and what the application waits for.

use std::time::{Duration, Instant};

use crate::{
    build::{Build, Settings},
    link::Link,
    node::Seen::*,
    run::*,
};

const ROUND_TRIP: Duration = Duration::from_millis(200);

/// The times from the dial to the connection and to the first response, and from a disconnect to
/// the peer's knowing of it.
async fn measure(run: Run) -> [Duration; 3] {
    let (mut node, mut peer) = (run.node(Settings::default()), run.peer(Settings::default()));
    let listening = run.listen(&mut peer).await;
    let (_link, address) = Link::to(&listening.address, ROUND_TRIP / 2).await;
    let start = Instant::now();
    dial(&node, &address, &peer);
    node.sees(peer.id, [Established]).await;
    let established = start.elapsed();
    node.request(&peer, b"?");
    node.sees(peer.id, [Response(b"?".into())]).await;
    let answered = start.elapsed();
    peer.sees(node.id, [Established, Request(b"?".into())]).await;
    disconnect(&mut node, &mut peer).await;
    [established, answered, start.elapsed() - answered]
}

/// A busy machine only adds time, so each figure is the least of a few tries.
async fn takes_no_more_than_stock(route: Route) {
    // WebTransport is held to stock QUIC, and its handshake has HTTP/3's settings, the request and Noise too.
    let is_webtransport = route == Route::WebTransport;
    let longer = ROUND_TRIP * if is_webtransport { 3 } else { 0 };
    let run = async |node, peer| {
        let has_stock = peer == Build::Stock;
        let route = if is_webtransport && has_stock { Route::Quic } else { route };
        let [established, answered, closed] = measure(Run { route, node, peer }).await;
        let longer = if has_stock { Duration::ZERO } else { longer };
        [established.saturating_sub(longer), answered.saturating_sub(longer), closed]
    };
    let least = |a: [Duration; 3], b: [Duration; 3]| [0, 1, 2].map(|at| a[at].min(b[at]));
    let (one, other) =
        tokio::join!(run(Build::Stock, Build::Stock), run(Build::Stock, Build::Stock));
    let allowed = least(one, other).map(|time| time + ROUND_TRIP / 2);
    let check = async |node, peer| {
        let mut best = [Duration::MAX; 3];
        for _ in 0..10 {
            best = least(best, run(node, peer).await);
            if least(best, allowed) == best {
                return;
            }
        }
        panic!("{node:?} to {peer:?} took {best:?}, and stock under {allowed:?}");
    };
    tokio::join!(
        check(Build::CodesFirst, Build::Stock),
        check(Build::CodesLast, Build::CodesFirst)
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn noise() {
    takes_no_more_than_stock(Route::Noise).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn tls() {
    takes_no_more_than_stock(Route::Tls).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn quic() {
    takes_no_more_than_stock(Route::Quic).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn webtransport() {
    takes_no_more_than_stock(Route::WebTransport).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn circuit() {
    takes_no_more_than_stock(Route::Circuit).await;
}
