//! The end of a stream from one ffmpeg to another.

use tokio::io::AsyncWriteExt;

use super::{
    clip::{CLIP, FRAMES},
    command::{End, Program::Ffmpeg, free_address},
    process::{BOTH_LIBRARIES, Library, Process},
};
use crate::cases::{check_all, pairs};

async fn play_clip(process: &mut Process) -> String {
    let mut input = process.input();
    let feed = async move { input.write_all(&CLIP).await.unwrap() };
    let ((), (status, output)) = tokio::join!(feed, process.finish());
    assert!(status.success(), "{status}");
    output
}

/// The hashes of the decoded frames, from the output of `-f framemd5`.
fn frames(output: &str) -> Vec<String> {
    let lines = output.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
}

async fn frames_received(sender: Library, receiver: Library) -> Vec<String> {
    let address = free_address();
    let from = End { program: Ffmpeg, sends: false, listens: true }.url(address, false);
    let to = End { program: Ffmpeg, sends: true, listens: false }.url(address, false);
    let mut receiver = Process::start(Ffmpeg, receiver, &format!("-i {from} -f framemd5 -"));
    let mut sender = Process::start(Ffmpeg, sender, &format!("-re -i - -c copy -f mpegts {to}"));
    let (_, (_, output)) = tokio::join!(play_clip(&mut sender), receiver.finish());
    frames(&output)
}

/// With libsrt at both ends, the SHUTDOWN overtakes a whole latency of the stream.
#[tokio::test(flavor = "multi_thread")]
async fn ffmpegs_last_frame_arrives_from_our_library_and_is_lost_between_libsrts() {
    let mut local = Process::start(Ffmpeg, Library::Debians, "-i - -f framemd5 -");
    let original = frames(&play_clip(&mut local).await);
    assert_eq!(original.len(), FRAMES);

    let mut cases = pairs([Library::Ours], BOTH_LIBRARIES);
    cases.push((Library::Debians, Library::Debians));
    check_all(cases, |(sender, receiver)| {
        let original = original.clone();
        async move {
            let received = frames_received(sender, receiver).await;
            match sender {
                Library::Ours => assert_eq!(received, original),
                Library::Debians => assert!(!received.contains(&original[FRAMES - 1])),
            }
        }
    })
    .await;
}
