use closecode::{CloseCode, Connection as _};
use closecode_quic::{
    Config, Connection, Endpoint,
    quinn::{ConnectionError, VarInt},
    tls,
};

use crate::{bounded, bytes, close, table};

async fn pair() -> (Connection, Connection) {
    let (any_port, identity) = (([127, 0, 0, 1], 0).into(), tls::Identity::generate().unwrap());
    let server =
        Endpoint::listen(any_port, identity.server_config(b"spec").unwrap(), Config::default())
            .unwrap();
    let trust = tls::client_config(tls::Trust::Pinned(identity.fingerprint()), b"spec").unwrap();
    let client = Endpoint::bind(any_port, Config::default()).unwrap();
    let dialed = client.connect(trust, server.local_addr().unwrap(), "localhost").await.unwrap();
    (dialed, server.accept().await.unwrap())
}

fn varint(value: u64) -> Vec<u8> {
    let size_bits = [1 << 6, 1 << 14, 1 << 30].into_iter().filter(|&limit| value >= limit).count();
    let mut bytes = value.to_be_bytes()[8 - (1 << size_bits)..].to_vec();
    bytes[0] |= (size_bits as u8) << 6;
    bytes
}

/// Frames are encrypted on the wire, so this encodes again what the peer's quinn decoded.
#[tokio::test]
async fn close_frames() {
    for [what, expected] in table("QUIC close") {
        let ((code, message), (closer, peer)) = (close(what), pair().await);
        closer.close(code, message).await.unwrap();
        let ConnectionError::ApplicationClosed(frame) = bounded(peer.quinn().closed()).await else {
            panic!("{what}: not an application close");
        };
        let fields =
            [0x1d, frame.error_code.into(), frame.reason.len() as u64].map(varint).concat();
        assert_eq!([fields, frame.reason.to_vec()].concat(), bytes(expected), "{what}");
    }
}

#[tokio::test]
async fn the_numbers_of_older_nodes() {
    for [number, _, reads_as] in table("Number") {
        let (number, (old_node, ours)) =
            (number.parse::<CloseCode>().unwrap().value(), pair().await);
        old_node.quinn().close(VarInt::from_u32(number), b"");
        let info = bounded(ours.closed()).await;
        assert_eq!((info.code(), info.raw()), (close(reads_as).0, Some(number.into())));
    }
}
