//! What a node sends to, and reads from, a peer that works below the swarm.

use closecode::Connection as _;
use closecode_srt::srt_socket;
use libp2p::{core::upgrade::InboundConnectionUpgrade, identity::Keypair, noise};
use multistream_select::{Version, dialer_select_proto, listener_select_proto};
use quinn::VarInt;

use crate::support::*;

on!([tcp, quic, srt]: an_unknown_protocol_gets_na_and_then_the_code);
on!([tcp, srt]: a_broken_frame_is_a_protocol_violation);
on!([srt]: no_common_muxer_is_a_failed_negotiation);
on!([quic]:
    a_forbidden_frame_is_a_protocol_violation,
    unknown_codes_pass_through_and_oversized_ones_are_out_of_range,
);

async fn an_unknown_protocol_gets_na_and_then_the_code(over: Over) {
    const HEADER: &[u8] = b"\x13/multistream/1.0.0\n";
    let mut server = Setup::new(over).start().await;
    let bare = bare::connect(over, &server.listen().await).await;
    let mut stream = bare.open_stream().await.unwrap();
    stream.write_all(&[HEADER, b"\x09/unknown\n", b"\x05early"].concat()).await.unwrap();

    let expected = [HEADER, b"\x03na\n"].concat();
    let mut answer = vec![0; expected.len()];
    stream.read_exact(&mut answer).await.unwrap();
    assert_eq!(answer, expected);
    let error = loop {
        match stream.write_all(&[0; 1024]).await {
            Ok(()) => tokio::task::yield_now().await,
            Err(error) => break error,
        }
    };
    let reset = reset_of(Reason::find(&error));
    assert_eq!(reset, (Origin::Remote, ResetCode::PROTOCOL_NEGOTIATION_FAILED));
}

async fn a_broken_frame_is_a_protocol_violation(over: Over) {
    let mut server = Setup::new(over).start().await;
    let mut channel = bare::Channel::dial(over, &server.listen().await).await;
    channel.io.write_all(&[0xFF; 12]).await.unwrap();
    channel.io.flush().await.unwrap();
    assert_told(&channel.yamux().closed().await, CloseCode::PROTOCOL_VIOLATION);
    let said = server.closed().await.info;
    assert_eq!((said.by(), said.code()), (Origin::Local, CloseCode::PROTOCOL_VIOLATION));
}

async fn a_forbidden_frame_is_a_protocol_violation(over: Over) {
    let mut server = Setup::new(over).start().await;
    let bare = closecode_quic::Connection::new(broken_quic::connect(&server.listen().await).await);
    server.take(|event| matches!(event, SwarmEvent::ConnectionEstablished { .. })).await;
    bare.quinn().force_key_update();
    // Makes quinn send a packet.
    bare.quinn().set_max_concurrent_bi_streams(VarInt::from_u32(1000));

    let (heard, said) = (bare.closed().await, server.closed().await.info);
    assert_eq!((heard.by(), heard.code()), (Origin::Remote, CloseCode::PROTOCOL_VIOLATION));
    assert_eq!((said.by(), said.code()), (Origin::Local, CloseCode::PROTOCOL_VIOLATION));
}

async fn no_common_muxer_is_a_failed_negotiation(over: Over) {
    let any_port = ([127, 0, 0, 1], 0).into();
    let listener = srt_socket::Listener::bind(any_port, srt_socket::Config::stream()).unwrap();
    let mut client = Setup::new(over).start().await;
    let address = format!("/ip4/127.0.0.1/udp/{}/udt", listener.local_addr().port());
    client.dial(&address.parse().unwrap()).await;

    let srt = closecode_srt::Connection::new(listener.accept().await.unwrap());
    let (name, io) = listener_select_proto(srt.io(), ["/noise"]).await.unwrap();
    let noise = noise::Config::new(&Keypair::generate_ed25519()).unwrap();
    let (_, io) = noise.upgrade_inbound(io, name).await.unwrap();
    assert!(listener_select_proto(io, ["/mplex/6.7.0"]).await.is_err());
    assert_eq!(srt.closed().await.code(), CloseCode::PROTOCOL_NEGOTIATION_FAILED);
    assert_eq!(client.refused().await.info.code(), CloseCode::PROTOCOL_NEGOTIATION_FAILED);
}

async fn unknown_codes_pass_through_and_oversized_ones_are_out_of_range(over: Over) {
    let mut server = Setup::new(over).start().await;
    let address = server.listen().await;
    for (raw, close, reset) in [
        (0x1050, CloseCode::new(0x1050), ResetCode::new(0x50)),
        (1 << 40, CloseCode::CODE_OUT_OF_RANGE, ResetCode::CODE_OUT_OF_RANGE),
    ] {
        let (bare, code) = (bare::quinn(&address).await, VarInt::from_u64(raw).unwrap());
        let (mut send, mut recv) = bare.open_bi().await.unwrap();
        let io = tokio::io::join(&mut recv, &mut send);
        let io = tokio_util::compat::TokioAsyncReadCompatExt::compat(io);
        dialer_select_proto(io, [PROTOCOL], Version::V1).await.unwrap();
        let mut stream = server.accept().await;
        send.reset(code).unwrap();
        let error = read_error(&mut stream).await;
        let info = ResetInfo::find(&error).unwrap();
        assert_eq!((info.code(), info.raw()), (reset, Some(raw)));

        bare.close(code, b"");
        let info = server.closed().await.info;
        assert_eq!((info.code(), info.raw()), (close, Some(raw)));
    }
}
