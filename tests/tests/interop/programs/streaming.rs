//! Every part that a program can play, plain and encrypted, at 5% loss, against both libraries.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, Ordering::Relaxed},
    },
    time::Duration,
};

use closecode_tests::relay::{Link, Relay};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
};

use super::{
    clip::CLIP,
    command::{End, Program, free_address},
    process::{BOTH_LIBRARIES, Library, Process},
};
use crate::{
    cases::{check_all, pairs},
    libsrt::SPARED,
    wire::DataHeader,
};

const TICK: Duration = Duration::from_millis(20);
/// A little more than the 48 kHz stereo that VLC takes it for, which must not run dry.
const PER_TICK: usize = 3 * 1316;
/// Surrounds the clip. VLC drops what it is given before it has connected, every program holds
/// some bytes back, and libsrt repairs a loss only if a later packet shows it.
const PADDING: u8 = 0xff;

/// Like an encoder, it never stops. The clip begins once the padding gets through.
async fn feed(mut input: ChildStdin, is_through: &AtomicBool) {
    let (mut clip, mut clock) = (CLIP.chunks(PER_TICK), tokio::time::interval(TICK));
    loop {
        clock.tick().await;
        let part = if is_through.load(Relaxed) { clip.next() } else { None };
        input.write_all(part.unwrap_or(&[PADDING; PER_TICK])).await.expect("the sender ended");
    }
}

async fn collect(output: ChildStdout, is_through: &AtomicBool) -> Vec<u8> {
    let (mut output, mut received) = (BufReader::new(output), vec![PADDING; CLIP.len()]);
    while received[0] == PADDING {
        received[0] = output.read_u8().await.expect("the receiver ended");
        is_through.store(true, Relaxed);
    }
    output.read_exact(&mut received[1..]).await.expect("the receiver ended");
    received
}

/// The KK fields of the data packets that have passed, or-ed together.
fn watch_keys(relay: &Relay) -> Arc<AtomicU8> {
    let keys = Arc::new(AtomicU8::new(0));
    let seen = keys.clone();
    relay.drop_if(move |_, datagram| {
        if DataHeader::parse(datagram).is_some() {
            seen.fetch_or(datagram[4] >> 3 & 3, Relaxed);
        }
        false
    });
    keys
}

async fn check(end: End, partner: Program, partners_library: Library, is_encrypted: bool) {
    let address = free_address();
    let link = Link { loss: 0.05, seed: 1, spared: SPARED, ..Link::default() };
    let relay = Relay::start(address, link).unwrap();
    let keys = watch_keys(&relay);
    let start = |end: End, library| {
        let address = if end.listens { address } else { relay.addr() };
        Process::start(end.program, library, &end.arguments(address, is_encrypted))
    };
    let opposite = End { program: partner, sends: !end.sends, listens: !end.listens };
    let (subject, partner) = (start(end, Library::Ours), start(opposite, partners_library));
    let (mut sender, mut receiver) =
        if end.sends { (subject, partner) } else { (partner, subject) };

    let is_through = AtomicBool::new(false);
    let received = tokio::select! {
        received = collect(receiver.output(), &is_through) => received,
        () = feed(sender.input(), &is_through) => unreachable!(),
    };
    let first_difference = received.iter().zip(&*CLIP).position(|(a, b)| a != b);
    assert_eq!(first_difference, None);
    sender.assert_library();
    receiver.assert_library();
    assert_eq!(keys.load(Relaxed) != 0, is_encrypted);
    let data = if end.sends == end.listens { relay.to_client() } else { relay.to_server() };
    assert!(data.dropped > 5, "{data:?}");
}

async fn check_every_part(program: Program, partner: Program) {
    let cases = pairs(program.ends(), pairs(BOTH_LIBRARIES, [false, true]));
    check_all(cases, |(end, (library, is_encrypted))| check(end, partner, library, is_encrypted))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ffmpeg_sends_and_receives_every_byte() {
    check_every_part(Program::Ffmpeg, Program::GStreamer).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn gstreamer_sends_and_receives_every_byte() {
    check_every_part(Program::GStreamer, Program::Ffmpeg).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn vlc_sends_and_receives_every_byte() {
    check_every_part(Program::Vlc, Program::GStreamer).await;
}
