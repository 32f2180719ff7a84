//! GStreamer flags a discontinuity wherever a message's sequence number is not the next one.

use std::time::Duration;

use closecode_tests::relay::{Link, Relay};
use srt_socket::{Config, Listener};

use super::{
    command::{End, Program::GStreamer},
    process::{Library, Process},
};
use crate::{cases::check_all, libsrt::ANY_PORT, wire::DataHeader};

const BUFFERS: usize = 100;
const HEADER: usize = 16;

#[tokio::test(flavor = "multi_thread")]
async fn gstreamer_flags_a_lost_message_and_no_repaired_one() {
    check_all([None, Some(50)], async |lost| {
        let listener = Listener::bind(ANY_PORT, Config::live()).unwrap();
        let relay = Relay::start(listener.local_addr(), Link::default()).unwrap();
        // Message n has n + 1 bytes. Every seventh needs a retransmission.
        relay.drop_if(move |_, datagram| {
            DataHeader::parse(datagram).is_some_and(|header| {
                let number = datagram.len() - HEADER - 1;
                Some(number) == lost || (number % 7 == 6 && !header.is_retransmitted)
            })
        });
        let url = End { program: GStreamer, sends: false, listens: false }.url(relay.addr(), false);
        let pipeline =
            format!("-v srtsrc num-buffers={BUFFERS} uri={url} ! fakesink silent=false sync=false");
        let mut process = Process::start(GStreamer, Library::Ours, &pipeline);

        let ours = listener.accept().await.unwrap();
        let send = async {
            for number in 0..BUFFERS + 1 {
                ours.send(&vec![0; number + 1]).await.unwrap();
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        let ((), (status, output)) = tokio::join!(send, process.finish());
        assert!(status.success() && relay.to_client().dropped >= 14, "{status}");

        let buffers: Vec<_> = output.lines().filter(|line| line.contains("= chain ")).collect();
        assert_eq!(buffers.len(), BUFFERS, "{output}");
        let flagged = (0..BUFFERS).filter(|&at| buffers[at].contains("discont"));
        // The first buffer of any stream is flagged.
        assert_eq!(flagged.collect::<Vec<_>>(), [0].into_iter().chain(lost).collect::<Vec<_>>());
    })
    .await;
}
