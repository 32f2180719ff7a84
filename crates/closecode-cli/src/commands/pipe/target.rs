//! Writing TO.

use std::{
    cell::Cell,
    future::{pending, poll_fn},
    io,
    net::SocketAddr,
    path::Path,
    task::{Context, Poll},
    time::Duration,
};

use closecode::Error;
use srt_socket::{Connection, Mode, SendOptions};
use tokio::{
    fs::File,
    io::AsyncWriteExt,
    net::UdpSocket,
    select,
    sync::mpsc::Receiver,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    Piece, Pipe,
    blocks::BLOCK_LEN,
    ending::Ending,
    leg::Leg,
    local::Local,
    place::Place,
    side::Side,
    status::Remark,
    transport_stream::{USUAL_PAYLOAD, part_size},
    udp::MAX_DATAGRAM,
};

/// How long live data waits for a connection. After that it is dropped, so that a peer which comes
/// later starts with the present.
const LIVE_PATIENCE: Duration = Duration::from_millis(100);
/// How far `--rate` may fall behind and still catch up, which covers the timer's coarseness.
const MAX_BURST: Duration = Duration::from_millis(20);
/// A delivery that gains nothing in one such period is left to the close, which has `linger` for a limit.
const STALLED: Duration = Duration::from_secs(5);

pub(super) struct Target<'a> {
    pipe: &'a Pipe<'a>,
    kind: Kind<'a>,
    bits_per_second: Option<f64>,
    next_due: Cell<Instant>,
    has_warned_of_size: Cell<bool>,
}

enum Kind<'a> {
    Srt(Leg<'a>),
    Udp { socket: UdpSocket, remote: SocketAddr, packet_size: usize },
    File(&'a Path),
    Standard,
}

impl<'a> Target<'a> {
    /// Leaves a file alone for now.
    pub(super) async fn open(
        pipe: &'a Pipe<'a>,
        place: &'a Place,
        bits_per_second: Option<f64>,
    ) -> Result<Self, Ending> {
        let kind = match place {
            Place::Srt(url) => Kind::Srt(Leg::open(pipe, Side::Target, url).await?),
            Place::Udp(udp) => {
                let cannot =
                    |error| Ending::Misconfigured(format!("cannot send to {udp}: {error}"));
                let (socket, remote) = udp.sender().await.map_err(cannot)?;
                Kind::Udp { socket, remote, packet_size: udp.packet_size }
            }
            Place::File(path) => Kind::File(path),
            Place::Standard => Kind::Standard,
        };
        let (next_due, has_warned_of_size) = (Cell::new(Instant::now()), Cell::new(false));
        Ok(Self { pipe, kind, bits_per_second, next_due, has_warned_of_size })
    }

    pub(super) fn leg(&self) -> Option<&Leg<'a>> {
        match &self.kind {
            Kind::Srt(leg) => Some(leg),
            _ => None,
        }
    }

    /// Empties the queue until the source has left it.
    pub(super) async fn write_all(&self, mut queue: Receiver<Piece>) -> Result<(), Ending> {
        let (name, written) = match &self.kind {
            Kind::Srt(leg) => return self.write_srt(leg, &mut queue).await,
            Kind::Udp { socket, remote, packet_size } => {
                let sent = self.write_datagrams(socket, *remote, *packet_size, &mut queue).await;
                (format!("udp://{remote}"), sent)
            }
            Kind::File(path) => {
                select! {
                    biased;
                    () = self.pipe.source_stands.cancelled() => {}
                    () = self.pipe.abandoned.cancelled() => return Ok(()),
                }
                let name = path.display().to_string();
                let cannot =
                    |error| Ending::Misconfigured(format!("cannot create {name}: {error}"));
                let file = File::create(path).await.map_err(cannot)?;
                (name, self.write_bytes(Local::of_file(file).await, &mut queue).await)
            }
            Kind::Standard => {
                let written = match Local::of_standard(io::stdout()) {
                    Ok(output) => self.write_bytes(output, &mut queue).await,
                    Err(error) => Err(error),
                };
                ("standard output".to_owned(), written)
            }
        };
        written.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => {
                self.pipe.output.hush();
                Ending::ReaderLeft
            }
            _ => Ending::Failed(format!("cannot write to {name}: {error}")),
        })
    }

    async fn write_bytes(&self, local: Local, queue: &mut Receiver<Piece>) -> io::Result<()> {
        while let Some(Piece { mut data, .. }) = queue.recv().await {
            if self.bits_per_second.is_some() {
                for part in data.chunks(self.stream_step()) {
                    self.pace(part).await;
                    local.write_all(&mut part.to_vec()).await?;
                    self.count(part);
                }
            } else {
                // A burst goes out in one write, and nothing waits for the next burst.
                while data.len() < BLOCK_LEN / 2
                    && let Ok(next) = queue.try_recv()
                {
                    data.extend_from_slice(&next.data);
                    self.pipe.blocks.give_back(next.data);
                }
                local.write_all(&mut data).await?;
                self.count(&data);
            }
            self.pipe.blocks.give_back(data);
        }
        Ok(())
    }

    async fn write_datagrams(
        &self,
        socket: &UdpSocket,
        remote: SocketAddr,
        packet_size: usize,
        queue: &mut Receiver<Piece>,
    ) -> io::Result<()> {
        while let Some(piece) = queue.recv().await {
            let limit = if piece.is_message { MAX_DATAGRAM } else { packet_size };
            for part in self.parts(&piece, limit).await {
                self.pace(part).await;
                socket.send_to(part, remote).await?;
                self.count(part);
            }
        }
        Ok(())
    }

    async fn write_srt(&self, leg: &Leg<'_>, queue: &mut Receiver<Piece>) -> Result<(), Ending> {
        let mut previous = None;
        loop {
            let connection = select! {
                biased;
                connection = leg.connect(previous) => connection?,
                () = self.do_without_peer(leg, queue) => return Ok(()),
            };
            // What the peer sends is of no use, and left unread it would overflow the connection.
            let discard = async {
                let _ = tokio::io::copy(&mut connection.srt(), &mut tokio::io::sink()).await;
                pending().await
            };
            let is_done = select! {
                is_done = self.deliver(connection.srt(), queue) => is_done?,
                never = discard => never,
            };
            if is_done {
                return Ok(());
            }
            previous = Some(Error::Closed(leg.see_off(&connection).await));
        }
    }

    /// Returns if there is no more reason to wait for a connection.
    async fn do_without_peer(&self, leg: &Leg<'_>, queue: &mut Receiver<Piece>) {
        if self.pipe.is_live {
            sleep(LIVE_PATIENCE).await;
            // What comes while a new connection is being announced is for that connection.
            let mut next = |cx: &mut Context<'_>| match leg.connection() {
                Some(_) => Poll::Pending,
                None => queue.poll_recv(cx),
            };
            while poll_fn(&mut next).await.is_some() {}
        }
        self.pipe.abandoned.cancelled().await;
    }

    /// Returns whether the data ended before the connection did.
    async fn deliver(&self, srt: &Connection, queue: &mut Receiver<Piece>) -> Result<bool, Ending> {
        let sent = select! {
            biased;
            sent = self.send_all(srt, queue) => sent,
            _ = srt.closed() => return Ok(false),
        };
        if sent.is_ok() {
            self.pipe.abandoned.run_until_cancelled(settled(srt)).await;
        }
        match (sent, srt.close_record()) {
            (sent, Some(_)) => Ok(sent.is_ok() && srt.stats().send_buffer_bytes == 0),
            (Ok(()), None) => Ok(true),
            (Err(error), None) => Err(Ending::Failed(format!("cannot send: {error}"))),
        }
    }

    async fn send_all(&self, mut srt: &Connection, queue: &mut Receiver<Piece>) -> io::Result<()> {
        let is_stream = srt.mode() == Mode::Stream;
        let limit = if is_stream { self.stream_step() } else { srt.max_message_len() };
        while let Some(piece) = queue.recv().await {
            let options =
                piece.time.into_iter().fold(SendOptions::default(), SendOptions::with_source_time);
            let parts =
                if is_stream { piece.data.chunks(limit) } else { self.parts(&piece, limit).await };
            for part in parts {
                self.pace(part).await;
                match is_stream {
                    true => srt.write_all(part).await?,
                    false => srt.send_with(part, options).await?,
                }
                self.count(part);
            }
            self.pipe.blocks.give_back(piece.data);
        }
        Ok(())
    }

    async fn parts<'p>(&self, piece: &'p Piece, limit: usize) -> std::slice::Chunks<'p, u8> {
        let length = piece.data.len();
        if piece.is_message && length > limit && !self.has_warned_of_size.replace(true) {
            let text = format!(
                "a message of {length} bytes is split, because the target takes {limit}; match the \
                 sender's pkt_size and the target's payloadsize"
            );
            self.pipe.output.event(&Remark::Warning { text }).await;
        }
        piece.data.chunks(part_size(&piece.data, limit))
    }

    /// How much of a byte stream goes in one write: little, if the rate is to be even.
    fn stream_step(&self) -> usize {
        self.bits_per_second.map_or(usize::MAX, |_| USUAL_PAYLOAD)
    }

    async fn pace(&self, part: &[u8]) {
        let Some(rate) = self.bits_per_second else { return };
        let now = Instant::now();
        let due = self.next_due.get().max(now.checked_sub(MAX_BURST).unwrap_or(now));
        self.next_due.set(due + Duration::from_secs_f64(part.len() as f64 * 8.0 / rate));
        if due > now {
            sleep_until(due).await;
        }
    }

    fn count(&self, part: &[u8]) {
        self.pipe.carried.set(self.pipe.carried.get() + part.len() as u64);
    }
}

/// Waits for the peer to take what was written. A close would too, but it fixes its reason at the
/// start, and Ctrl-C or the peer's own reason could no longer be told.
async fn settled(srt: &Connection) {
    loop {
        let left = srt.stats().send_buffer_bytes;
        let is_over = timeout(STALLED, srt.acknowledged()).await.is_ok();
        if is_over || srt.stats().send_buffer_bytes >= left {
            return;
        }
    }
}
