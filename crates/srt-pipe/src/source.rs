//! Reading the source.

use std::{fs::File, io};

use closecode::Error;
use srt_socket::{Connection, Mode};
use tokio::{io::AsyncReadExt, sync::mpsc::Sender};

use crate::{
    Ending, Event, Side,
    address::Address,
    ending::cannot,
    file::RawFile,
    pipe::{Chunk, Shared},
    srt::SrtSide,
    transport_stream::Aligner,
    udp::UdpReceiver,
};

pub(crate) struct Reader<'a> {
    shared: &'a Shared<'a>,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Srt(SrtSide<'a>),
    Udp(UdpReceiver),
    /// With its name.
    File(String, RawFile),
}

enum ByteStream<'a> {
    File(&'a RawFile),
    Srt(&'a Connection),
}

impl<'a> Reader<'a> {
    pub(crate) async fn open(shared: &'a Shared<'a>, address: &'a Address) -> Result<Self, Ending> {
        let cannot_open =
            |action, error| Ending::CannotOpen { side: Side::Source, error: cannot(action, error) };
        let kind = match address {
            Address::Srt(url) => Kind::Srt(SrtSide::open(shared, Side::Source, url).await?),
            Address::Udp(udp) => {
                let failed = |error| cannot_open(format!("bind {udp}"), error);
                let socket = udp.receiver().await.map_err(failed)?;
                let local_addr = socket.local_addr().map_err(failed)?;
                shared
                    .emit(Event::Listening { side: Side::Source, local_addr, is_srt: false })
                    .await;
                Kind::Udp(socket)
            }
            Address::File(path) => {
                let name = path.to_string();
                let failed = |error| cannot_open(format!("read {name}"), error);
                let path = path.0.clone();
                let file = RawFile::open(|| File::open(path)).await.map_err(failed)?;
                let metadata = file.metadata().await.map_err(failed)?;
                if metadata.is_dir() {
                    return Err(failed(io::ErrorKind::IsADirectory.into()));
                }
                if metadata.is_file() {
                    shared.state.total_bytes.get_or_init(|| metadata.len());
                }
                Kind::File(name, file)
            }
            Address::Stdio => {
                let name = "standard input".to_owned();
                let failed = |error| cannot_open(format!("read {name}"), error);
                let input = RawFile::from_stdio(io::stdin()).map_err(failed)?;
                Kind::File(name, input)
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

    /// Fills the queue until the source stops. A queue that the sink has left is not its concern:
    /// the pipe then ends for the sink's reason.
    pub(crate) async fn read_all(&self, queue: Sender<Chunk>) -> Ending {
        match &self.kind {
            Kind::Srt(srt) => self.read_srt(srt, &queue).await,
            Kind::Udp(socket) => {
                let error = read_datagrams(socket, &queue).await;
                Ending::Failed { side: Side::Source, error: cannot("receive UDP", error) }
            }
            Kind::File(name, file) => match self.read_bytes(ByteStream::File(file), &queue).await {
                Ok(()) => Ending::EndOfInput,
                Err(error) => Ending::Failed {
                    side: Side::Source,
                    error: cannot(format!("read {name}"), error),
                },
            },
        }
    }

    async fn read_srt(&self, srt: &SrtSide<'_>, queue: &Sender<Chunk>) -> Ending {
        let mut previous = None;
        loop {
            let connection = match srt.connect(previous).await {
                Ok(connection) => connection,
                Err(ending) => return ending,
            };
            self.shared.source_ready.cancel();
            let read = match connection.srt().mode() {
                Mode::Stream => self.read_bytes(ByteStream::Srt(connection.srt()), queue).await,
                _ => read_messages(connection.srt(), queue).await,
            };
            let info = srt.finish(&connection).await;
            if read.is_ok() && !self.shared.reconnect {
                return Ending::SourceFinished(info);
            }
            previous = Some(Error::Closed(info));
        }
    }

    async fn read_bytes(&self, stream: ByteStream<'_>, queue: &Sender<Chunk>) -> io::Result<()> {
        let pass_on = |data: Vec<u8>| async move {
            if !data.is_empty() {
                let _ = queue.send(Chunk { data, is_message: false, time: None }).await;
            }
        };
        let blocks = &self.shared.blocks;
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
        block.truncate(held);
        pass_on(block).await;
        outcome
    }
}

async fn read_messages(connection: &Connection, queue: &Sender<Chunk>) -> io::Result<()> {
    let is_live = connection.mode() == Mode::Live;
    loop {
        let mut data = Vec::new();
        let Some(info) = connection.recv(&mut data).await? else { return Ok(()) };
        let time = is_live.then_some(info.time);
        let _ = queue.send(Chunk { data, is_message: true, time }).await;
    }
}

async fn read_datagrams(socket: &UdpReceiver, queue: &Sender<Chunk>) -> io::Error {
    let mut datagram = vec![0; 1 << 16];
    loop {
        let data = match socket.recv(&mut datagram).await {
            Ok(payload) => payload.to_vec(),
            Err(error) => return error,
        };
        let _ = queue.send(Chunk { data, is_message: true, time: None }).await;
    }
}
