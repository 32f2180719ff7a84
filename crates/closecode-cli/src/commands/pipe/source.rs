//! Reading FROM.

use std::{cell::RefCell, io};

use closecode::Error;
use srt_socket::{Connection, Mode};
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt},
    net::UdpSocket,
    sync::mpsc::Sender,
};

use super::{
    Piece, Pipe,
    ending::Ending,
    leg::Leg,
    place::Place,
    side::Side,
    status::Remark,
    transport_stream::{Aligner, USUAL_PAYLOAD},
};

/// A whole number of payloads, so that a file leaves in full packets.
const READ_SIZE: usize = 48 * USUAL_PAYLOAD;

pub(super) struct Source<'a> {
    pipe: &'a Pipe<'a>,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Srt(Leg<'a>),
    Udp(UdpSocket),
    /// Its name, and the reader until it is read.
    Bytes(String, RefCell<Option<Box<dyn AsyncRead + Unpin>>>),
}

impl<'a> Source<'a> {
    pub(super) async fn open(pipe: &'a Pipe<'a>, place: &'a Place) -> Result<Self, Ending> {
        let kind = match place {
            Place::Srt(url) => Kind::Srt(Leg::open(pipe, Side::Source, url).await?),
            Place::Udp(udp) => {
                let cannot = |error| Ending::Misconfigured(format!("cannot bind {udp}: {error}"));
                let socket = udp.receiver().await.map_err(cannot)?;
                let addr = format!("udp://{}", socket.local_addr().map_err(cannot)?);
                pipe.output.event(&Remark::Listening { addr, transport: "udp" }).await;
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
                Kind::Bytes(name, RefCell::new(Some(Box::new(file))))
            }
            Place::Standard => {
                let input = Box::new(tokio::io::stdin());
                Kind::Bytes("standard input".to_owned(), RefCell::new(Some(input)))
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
            Kind::Bytes(name, reader) => {
                let Some(reader) = reader.take() else { return Ending::EndOfInput };
                match read_bytes(reader, &queue).await {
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
                Mode::Stream => read_bytes(connection.srt(), queue).await,
                _ => read_messages(connection.srt(), queue).await,
            };
            let info = leg.see_off(&connection).await;
            if read.is_ok() && !self.pipe.reconnect {
                return Ending::SourceFinished(info);
            }
            previous = Some(Error::Closed(info));
        }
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

async fn read_bytes(mut reader: impl AsyncRead + Unpin, queue: &Sender<Piece>) -> io::Result<()> {
    let pass_on = async |data: Vec<u8>| {
        if !data.is_empty() {
            let _ = queue.send(Piece { data, is_message: false, time: None }).await;
        }
    };
    let (mut buffer, mut aligner) = (vec![0; READ_SIZE], Aligner::default());
    let outcome = loop {
        match reader.read(&mut buffer).await {
            Ok(0) => break Ok(()),
            Ok(length) => pass_on(aligner.push(&buffer[..length])).await,
            Err(error) => break Err(error),
        }
    };
    pass_on(aligner.finish()).await;
    outcome
}
