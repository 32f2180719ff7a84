//! The video that the programs send.

use std::{process::Command, sync::LazyLock};

pub(super) const FRAMES: usize = 75;

/// Three seconds of MPEG-TS.
pub(super) static CLIP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let arguments = format!(
        "-nostdin -loglevel error -f lavfi -i testsrc2=size=320x240:rate=25 -frames:v {FRAMES} \
         -c:v mpeg2video -q:v 6 -f mpegts -"
    );
    let made = Command::new("ffmpeg").args(arguments.split_whitespace()).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    made.stdout
});
