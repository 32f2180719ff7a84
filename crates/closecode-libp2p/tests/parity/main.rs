//! A node with the plug-in does all that the stock node does, as early and as safely.
//!
//! Each scenario runs first on stock nodes, which shows that its assertions are libp2p's own
//! behaviour, and then on each build that has the plug-in.

/// Makes a test on each route from each of these functions.
macro_rules! scenarios {
    ($($scenario:ident),+ $(,)?) => {
        $(scenarios!(@ $scenario: noise Noise, tls Tls, quic Quic, webtransport WebTransport, circuit Circuit);)+
    };
    (@ $scenario:ident: $($name:ident $route:ident),+) => {
        mod $scenario {
            $(
                #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
                async fn $name() {
                    crate::run::on_every_build(crate::run::Route::$route, super::$scenario).await;
                }
            )+
        }
    };
}

mod build;
#[path = "../transports/protocols/codec.rs"]
mod codec;
mod connections;
mod link;
mod node;
mod resources;
mod round_trips;
mod run;
mod streams;
