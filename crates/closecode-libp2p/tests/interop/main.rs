//! The plug-in against go-libp2p and js-libp2p, on loopback. `tests/interop.sh` runs this.

#[path = "../transports/protocols/codec.rs"]
mod codec;
mod go;
mod go_webtransport;
mod js;
#[expect(dead_code, reason = "the peers here are not Rust, and have no SRT")]
#[path = "../transports/node.rs"]
mod node;
mod pair;
