//! How each program is told to copy bytes between SRT and its standard input or output.

use std::{
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::setup::{LATENCY, PASSPHRASE};

/// Long enough that a caller may start before its listener, and never gives up by itself.
const CONNECT_MILLIS: u32 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Program {
    Ffmpeg,
    GStreamer,
    Vlc,
}

/// A program's part in a stream.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub(super) program: Program,
    pub(super) sends: bool,
    pub(super) listens: bool,
}

impl Program {
    /// Every part that it can play. VLC's output only calls.
    pub(super) fn ends(self) -> Vec<End> {
        [(false, false), (false, true), (true, false), (true, true)]
            .into_iter()
            .filter(|&(sends, listens)| !(self == Self::Vlc && sends && listens))
            .map(|(sends, listens)| End { program: self, sends, listens })
            .collect()
    }
}

impl End {
    pub(super) fn url(self, address: SocketAddr, is_encrypted: bool) -> String {
        let (mode, millis) =
            (if self.listens { "listener" } else { "caller" }, LATENCY.as_millis());
        let options = match self.program {
            Program::Ffmpeg => format!("latency={millis}000&connect_timeout={CONNECT_MILLIS}"),
            Program::GStreamer => format!("latency={millis}&conntimeo={CONNECT_MILLIS}"),
            Program::Vlc => format!("latency={millis}"),
        };
        let secret = if is_encrypted { format!("&passphrase={PASSPHRASE}") } else { String::new() };
        format!("srt://{address}?mode={mode}&{options}{secret}")
    }

    pub(super) fn arguments(self, address: SocketAddr, is_encrypted: bool) -> String {
        let url = self.url(address, is_encrypted);
        let copy = "-map 0 -c copy -flush_packets 1 -f data";
        match (self.program, self.sends) {
            (Program::Ffmpeg, true) => format!("-f data -i pipe:0 {copy} {url}"),
            (Program::Ffmpeg, false) => format!("-f data -i {url} {copy} pipe:1"),
            (Program::GStreamer, true) => format!("-q fdsrc ! srtsink sync=false uri={url}"),
            (Program::GStreamer, false) => format!("-q srtsrc uri={url} ! fdsink sync=false"),
            (Program::Vlc, true) => {
                // As raw audio, bytes pass through unchanged. The output reads no options from a URL.
                let secret = if is_encrypted { PASSPHRASE } else { "" };
                format!(
                    "--demux=rawaud --rawaud-fourcc=s16l --file-caching=2000 \
                     --sout=#std{{access=srt,mux=raw,dst={address}}} --latency={} \
                     --passphrase={secret} fd://0",
                    LATENCY.as_millis()
                )
            }
            (Program::Vlc, false) => format!("--demux=dump --demuxdump-file=- {url}"),
        }
    }
}

/// These programs cannot say which port they were given. This one lies below those that the system
/// hands out, so no other socket of the suite takes it first.
pub(super) fn free_address() -> SocketAddr {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || {
        let offset = (std::process::id() % 50 * 200 + TRIED.fetch_add(1, Relaxed)) % 10_000;
        SocketAddr::from((Ipv4Addr::LOCALHOST, 20_000 + offset as u16))
    };
    let mut addresses = std::iter::repeat_with(next).take(10_000);
    addresses.find(|address| UdpSocket::bind(address).is_ok()).expect("no port is free")
}
