//! Reading the source.

use std::{convert::Infallible, fs::File, future::pending, io, time::Duration};

use closecode::Error;
use srt_socket::{Connection, Mode};
use tokio::{io::AsyncReadExt, select, time::timeout};

use crate::{
    DropCause, Ending, Event, Side, Warning,
    address::Address,
    ending::cannot,
    file::RawFile,
    queue::Chunk,
    shared::Shared,
    srt::{Peer, SrtSide},
    transport_stream::Aligner,
    udp::UdpReceiver,
};

/// An encoder that had to wait this long has fallen visibly behind.
const HELD_UP: Duration = Duration::from_secs(1);

pub(crate) struct Reader<'a> {
    shared: &'a Shared<'a>,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Srt(SrtSide<'a>),
    Udp(UdpReceiver),
    File { name: String, file: RawFile, may_be_live: bool },
}

enum ByteStream<'a> {
    File(&'a RawFile),
    Srt(&'a Connection),
}

impl<'a> Reader<'a> {
    pub(crate) async fn open(shared: &'a Shared<'a>, address: &'a Address) -> Result<Self, Ending> {
        let kind = match address {
            Address::Srt(url) => Kind::Srt(SrtSide::open(shared, Side::Source, url).await?),
            Address::Udp(udp) => {
                let failed = |error| cannot_open(format!("bind {udp}"), error);
                let socket = udp.receiver().await.map_err(failed)?;
                let local_addr = socket.local_addr();
                shared
                    .emit(Event::Listening { side: Side::Source, local_addr, scheme: udp.scheme() })
                    .await;
                Kind::Udp(socket)
            }
            Address::File(path) => {
                let (name, path) = (path.to_string(), path.0.clone());
                let file = RawFile::open(|| File::open(path)).await;
                Kind::of_file(shared, name, file, true).await?
            }
            Address::Stdio => {
                let input = RawFile::from_stdio(io::stdin());
                Kind::of_file(shared, "standard input".to_owned(), input, false).await?
            }
        };
        if !matches!(kind, Kind::Srt(_)) {
            shared.source_ready.cancel();
        }
        Ok(Self { shared, kind })
    }

    pub(crate) fn srt(&self) -> Option<&SrtSide<'a>> {
        match &self.kind {
            Kind::Srt(srt) => Some(srt),
            _ => None,
        }
    }

    /// Brings the counts of what was dropped before it could be read up to date.
    pub(crate) fn update_drops(&self) {
        if let Kind::Udp(socket) = &self.kind {
            let (overflows, malformed) = (socket.overflows(), socket.malformed());
            let drops = &mut self.shared.state.counters().drops;
            (drops[DropCause::InputOverflow], drops[DropCause::Malformed]) = (overflows, malformed);
        }
    }

    /// Fills the queue until the source stops.
    pub(crate) async fn read_all(&self) -> Ending {
        let (action, error) = match &self.kind {
            Kind::Srt(srt) => return self.read_srt(srt).await,
            Kind::Udp(socket) => ("receive UDP".to_owned(), self.read_datagrams(socket).await),
            Kind::File { name, file, may_be_live } => {
                match self.read_bytes(ByteStream::File(file), *may_be_live).await {
                    Ok(()) => return Ending::EndOfInput,
                    Err(error) => (format!("read {name}"), error),
                }
            }
        };
        Ending::Failed { side: Side::Source, error: cannot(action, error) }
    }

    async fn read_srt(&self, srt: &SrtSide<'_>) -> Ending {
        let mut previous = None;
        loop {
            let peer = match srt.connect(previous).await {
                Ok(peer) => peer,
                Err(ending) => return ending,
            };
            self.shared.state.counters().source_connections += 1;
            self.shared.source_ready.cancel();
            let read = async {
                match peer.srt().mode() {
                    Mode::Stream => self.read_bytes(ByteStream::Srt(peer.srt()), false).await,
                    _ => self.read_messages(&peer).await,
                }
            };
            let read = select! {
                biased;
                never = self.acknowledge_once_stored(peer.srt()) => match never {},
                read = read => read,
                never = srt.attend(&peer) => match never {},
            };
            let info = srt.finish(&peer).await;
            if read.is_ok() && self.shared.settings.reconnect.is_none() {
                return Ending::SourceFinished(info);
            }
            previous = Some(Error::Closed(info));
        }
    }

    /// An earlier ACK could let the sender finish in good faith, with the output yet to fail.
    async fn acknowledge_once_stored(&self, connection: &Connection) -> Infallible {
        self.shared.sink_ready.cancelled().await;
        connection.resume_acks();
        pending().await
    }

    async fn warn_if_held_up(&self) {
        let queue = &self.shared.queue;
        if queue.source_waits() && timeout(HELD_UP, queue.has_room()).await.is_err() {
            self.shared.warn(Warning::SourceHeldUp);
        }
    }

    async fn read_bytes(&self, stream: ByteStream<'_>, may_be_live: bool) -> io::Result<()> {
        let (queue, blocks) = (&self.shared.queue, &self.shared.blocks);
        let pass_on = |data: Vec<u8>| async move {
            if may_be_live {
                self.warn_if_held_up().await;
            }
            if !data.is_empty() {
                queue.push(Chunk { data, is_message: false, time: None }).await;
            }
        };
        let (mut block, mut held, mut aligner) = (blocks.get(), 0, Aligner::default());
        let outcome = loop {
            let read = match stream {
                ByteStream::File(file) => file.read(&mut block, held).await,
                ByteStream::Srt(mut connection) => connection.read(&mut block[held..]).await,
            };
            let filled = match read {
                Ok(length @ 1..) => held + length,
                end => break end.map(drop),
            };
            let passing = aligner.passing(&block[..filled]);
            held = filled - passing;
            pass_on(blocks.cut(&mut block, passing, filled)).await;
        };
        if held > 0 {
            block.truncate(held);
            pass_on(block).await;
        }
        outcome
    }

    async fn read_messages(&self, peer: &Peer) -> io::Result<()> {
        let is_live = peer.srt().mode() == Mode::Live;
        loop {
            if is_live {
                self.warn_if_held_up().await;
            }
            let mut data = Vec::new();
            let Some(info) = peer.srt().recv(&mut data).await? else { return Ok(()) };
            peer.count_message_read();
            let time = is_live.then_some(info.time);
            self.shared.queue.push(Chunk { data, is_message: true, time }).await;
        }
    }

    async fn read_datagrams(&self, socket: &UdpReceiver) -> io::Error {
        let mut datagram = vec![0; 1 << 16];
        loop {
            let data = match socket.recv(&mut datagram).await {
                Ok(payload) => payload.to_vec(),
                Err(error) => return error,
            };
            self.shared.queue.push(Chunk { data, is_message: true, time: None }).await;
        }
    }
}

impl Kind<'_> {
    /// Standard input may have been read in part, so only a file with a path has a known size.
    async fn of_file(
        shared: &Shared<'_>,
        name: String,
        file: io::Result<RawFile>,
        has_path: bool,
    ) -> Result<Self, Ending> {
        let failed = |error| cannot_open(format!("read {name}"), error);
        let file = file.map_err(failed)?;
        let metadata = file.metadata().await.map_err(failed)?;
        if metadata.is_dir() {
            return Err(failed(io::ErrorKind::IsADirectory.into()));
        }
        let is_unpaced = shared.sink_is_live && !shared.is_live && shared.settings.rate.is_none();
        if metadata.is_file() {
            if shared.is_live {
                let error =
                    io::Error::other("a regular file has no pace of its own, and needs a rate");
                return Err(cannot_open(format!("read {name} as a live source"), error));
            }
            if has_path {
                shared.state.total_bytes.get_or_init(|| metadata.len());
            }
            if is_unpaced {
                shared.warn(Warning::Unpaced);
            }
        }
        Ok(Self::File { name, file, may_be_live: is_unpaced && !metadata.is_file() })
    }
}

fn cannot_open(action: String, error: io::Error) -> Ending {
    Ending::CannotOpen { side: Side::Source, error: cannot(action, error) }
}
