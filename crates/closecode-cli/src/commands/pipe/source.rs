//! Reading FROM.

use std::io;

use closecode::Error;
use srt_socket::{Connection, Mode};
use tokio::{fs::File, io::AsyncReadExt, net::UdpSocket, sync::mpsc::Sender};

use super::{
    Piece, Pipe, ending::Ending, leg::Leg, local::Local, place::Place, side::Side, status::Remark,
    transport_stream::Aligner,
};

pub(super) struct Source<'a> {
    pipe: &'a Pipe<'a>,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Srt(Leg<'a>),
    Udp(UdpSocket),
    /// With its name.
    Local(String, Local),
}

impl<'a> Source<'a> {
    pub(super) async fn open(pipe: &'a Pipe<'a>, place: &'a Place) -> Result<Self, Ending> {
        let kind = match place {
            Place::Srt(url) => Kind::Srt(Leg::open(pipe, Side::Source, url).await?),
            Place::Udp(udp) => {
                let cannot = |error| Ending::Misconfigured(format!("cannot bind {udp}: {error}"));
                let socket = udp.receiver().await.map_err(cannot)?;
                let addr = format!("udp://{}", socket.local_addr().map_err(cannot)?);
                pipe.output
                    .event(&Remark::Listening { addr, transport: "udp", certificate_sha256: () })
                    .await;
                Kind::Udp(socket)
            }
            Place::File(path) => {
                let name = path.display().to_string();
                let cannot = |error| Ending::Misconfigured(format!("cannot read {name}: {error}"));
                let file = File::open(path).await.map_err(cannot)?;
                let metadata = file.metadata().await.map_err(cannot)?;
                if metadata.is_dir() {
                    return Err(cannot(io::ErrorKind::IsADirectory.into()));
                }
                pipe.total.set(metadata.is_file().then_some(metadata.len()));
                Kind::Local(name, Local::of_file(file).await)
            }
            Place::Standard => {
                let name = "standard input".to_owned();
                let cannot = |error| Ending::Misconfigured(format!("cannot read {name}: {error}"));
                let input = Local::of_standard(io::stdin()).map_err(cannot)?;
                Kind::Local(name, input)
            }
        };
        if !matches!(kind, Kind::Srt(_)) {
            pipe.source_stands.cancel();
        }
        Ok(Self { pipe, kind })
    }

    pub(super) fn leg(&self) -> Option<&Leg<'a>> {
        match &self.kind {
            Kind::Srt(leg) => Some(leg),
            _ => None,
        }
    }

    /// Fills the queue until the source stops. A queue that the target has left is not its concern:
    /// the pipe then ends for the target's reason.
    pub(super) async fn read_all(&self, queue: Sender<Piece>) -> Ending {
        match &self.kind {
            Kind::Srt(leg) => self.read_srt(leg, &queue).await,
            Kind::Udp(socket) => {
                let error = read_datagrams(socket, &queue).await;
                Ending::Failed(format!("cannot receive UDP: {error}"))
            }
            Kind::Local(name, local) => {
                let read = async |block: &mut _, start| local.read(block, start).await;
                match self.read_bytes(read, &queue).await {
                    Ok(()) => Ending::EndOfInput,
                    Err(error) => Ending::Failed(format!("cannot read {name}: {error}")),
                }
            }
        }
    }

    async fn read_srt(&self, leg: &Leg<'_>, queue: &Sender<Piece>) -> Ending {
        let mut previous = None;
        loop {
            let connection = match leg.connect(previous).await {
                Ok(connection) => connection,
                Err(ending) => return ending,
            };
            self.pipe.source_stands.cancel();
            let read = match connection.srt().mode() {
                Mode::Stream => {
                    let read = async |block: &mut Vec<u8>, start: usize| {
                        connection.srt().read(&mut block[start..]).await
                    };
                    self.read_bytes(read, queue).await
                }
                _ => read_messages(connection.srt(), queue).await,
            };
            let info = leg.see_off(&connection).await;
            if read.is_ok() && !self.pipe.reconnect {
                return Ending::SourceFinished(info);
            }
            previous = Some(Error::Closed(info));
        }
    }

    /// `read` fills a block from the given offset on.
    async fn read_bytes(
        &self,
        read: impl AsyncFn(&mut Vec<u8>, usize) -> io::Result<usize>,
        queue: &Sender<Piece>,
    ) -> io::Result<()> {
        let pass_on = async |data: Vec<u8>| {
            if !data.is_empty() {
                let _ = queue.send(Piece { data, is_message: false, time: None }).await;
            }
        };
        let blocks = &self.pipe.blocks;
        let (mut block, mut held, mut aligner) = (blocks.get(), 0, Aligner::default());
        let outcome = loop {
            let filled = match read(&mut block, held).await {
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

async fn read_messages(connection: &Connection, queue: &Sender<Piece>) -> io::Result<()> {
    let is_live = connection.mode() == Mode::Live;
    loop {
        let mut data = Vec::new();
        let Some(info) = connection.recv(&mut data).await? else { return Ok(()) };
        let time = is_live.then_some(info.time);
        let _ = queue.send(Piece { data, is_message: true, time }).await;
    }
}

async fn read_datagrams(socket: &UdpSocket, queue: &Sender<Piece>) -> io::Error {
    let mut datagram = vec![0; 1 << 16];
    loop {
        let data = match socket.recv(&mut datagram).await {
            Ok(0) => continue,
            Ok(length) => datagram[..length].to_vec(),
            Err(error) => return error,
        };
        let _ = queue.send(Piece { data, is_message: true, time: None }).await;
    }
}
