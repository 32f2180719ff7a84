//! Writing the sink.

use std::{
    fs::File,
    future::{pending, poll_fn},
    io,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use closecode::Error;
use srt_socket::{Connection, Mode, SendOptions};
use tokio::{
    io::AsyncWriteExt,
    select,
    sync::mpsc::Receiver,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    Ending, Event, Side, Warning,
    address::{Address, FilePath},
    blocks::BLOCK_LEN,
    ending::cannot,
    file::RawFile,
    lock,
    pipe::{Chunk, Shared},
    srt::SrtSide,
    transport_stream::{Parts, Splitter, USUAL_PAYLOAD},
    udp::{MAX_DATAGRAM, UdpSender},
};

/// How long live data waits for a connection. After that it is dropped, so that a peer which comes
/// later starts with the present.
const LIVE_BACKLOG: Duration = Duration::from_millis(100);
/// How far pacing may fall behind and still catch up, which covers the timer's coarseness.
const MAX_BURST: Duration = Duration::from_millis(20);
/// A delivery that gains nothing in one such period is left to the close, which has `linger` for a limit.
const STALLED: Duration = Duration::from_secs(5);

pub(crate) struct Writer<'a> {
    shared: &'a Shared<'a>,
    kind: Kind<'a>,
    bits_per_second: Option<u64>,
    next_send_time: Mutex<Instant>,
    has_warned_of_size: AtomicBool,
}

enum Kind<'a> {
    Srt(SrtSide<'a>),
    Udp { socket: UdpSender, packet_size: usize },
    File(&'a FilePath),
    Stdout,
}

impl<'a> Writer<'a> {
    /// Leaves a file alone for now.
    pub(crate) async fn open(
        shared: &'a Shared<'a>,
        address: &'a Address,
        bits_per_second: Option<u64>,
    ) -> Result<Self, Ending> {
        let kind = match address {
            Address::Srt(url) => Kind::Srt(SrtSide::open(shared, Side::Sink, url).await?),
            Address::Udp(udp) => {
                let sender = udp.sender().await;
                let socket =
                    sender.map_err(|error| cannot_open(format!("send to {udp}"), error))?;
                Kind::Udp { socket, packet_size: udp.packet_size }
            }
            Address::File(path) => Kind::File(path),
            Address::Stdio => Kind::Stdout,
        };
        let (next_send_time, has_warned_of_size) = (Instant::now().into(), false.into());
        Ok(Self { shared, kind, bits_per_second, next_send_time, has_warned_of_size })
    }

    pub(crate) fn srt(&self) -> Option<&SrtSide<'a>> {
        match &self.kind {
            Kind::Srt(srt) => Some(srt),
            _ => None,
        }
    }

    /// Empties the queue until the source has left it.
    pub(crate) async fn write_all(&self, mut queue: Receiver<Chunk>) -> Result<(), Ending> {
        let (name, written) = match &self.kind {
            Kind::Srt(srt) => return self.write_srt(srt, &mut queue).await,
            Kind::Udp { socket, packet_size } => {
                let sent = self.write_datagrams(socket, *packet_size, &mut queue).await;
                (socket.to_string(), sent)
            }
            Kind::File(path) => {
                select! {
                    biased;
                    () = self.shared.source_ready.cancelled() => {}
                    () = self.shared.abandoned.cancelled() => return Ok(()),
                }
                let (name, path) = (path.to_string(), path.0.clone());
                let file = RawFile::open(|| File::create(path)).await;
                let file = file.map_err(|error| cannot_open(format!("create {name}"), error))?;
                (name, self.write_bytes(file, &mut queue).await)
            }
            Kind::Stdout => {
                let written = match RawFile::from_stdio(io::stdout()) {
                    Ok(output) => self.write_bytes(output, &mut queue).await,
                    Err(error) => Err(error),
                };
                ("standard output".to_owned(), written)
            }
        };
        let Err(error) = written else { return Ok(()) };
        if error.kind() != io::ErrorKind::BrokenPipe {
            return Err(Ending::Failed {
                side: Side::Sink,
                error: cannot(format!("write to {name}"), error),
            });
        }
        self.shared.emit(Event::ReaderLeft).await;
        Err(Ending::ReaderLeft)
    }

    async fn write_bytes(&self, file: RawFile, queue: &mut Receiver<Chunk>) -> io::Result<()> {
        while let Some(Chunk { mut data, .. }) = queue.recv().await {
            if self.bits_per_second.is_some() {
                for part in data.chunks(self.stream_step()) {
                    self.pace(part).await;
                    file.write_all(&mut part.to_vec()).await?;
                    self.count(part);
                }
            } else {
                // A burst goes out in one write, and nothing waits for the next burst.
                while data.len() < BLOCK_LEN / 2
                    && let Ok(next) = queue.try_recv()
                {
                    data.extend_from_slice(&next.data);
                    self.shared.blocks.give_back(next.data);
                }
                file.write_all(&mut data).await?;
                self.count(&data);
            }
            self.shared.blocks.give_back(data);
        }
        Ok(())
    }

    async fn write_datagrams(
        &self,
        socket: &UdpSender,
        packet_size: usize,
        queue: &mut Receiver<Chunk>,
    ) -> io::Result<()> {
        let mut splitter = Splitter::default();
        while let Some(chunk) = queue.recv().await {
            let limit = if chunk.is_message { MAX_DATAGRAM } else { packet_size };
            for part in self.parts(&mut splitter, &chunk, limit).await {
                self.pace(part).await;
                socket.send(part).await?;
                self.count(part);
            }
        }
        Ok(())
    }

    async fn write_srt(
        &self,
        srt: &SrtSide<'_>,
        queue: &mut Receiver<Chunk>,
    ) -> Result<(), Ending> {
        let mut previous = None;
        loop {
            let connection = select! {
                biased;
                connection = srt.connect(previous) => connection?,
                () = self.while_unconnected(srt, queue) => return Ok(()),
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
            previous = Some(Error::Closed(srt.finish(&connection).await));
        }
    }

    /// Returns if there is no more reason to wait for a connection.
    async fn while_unconnected(&self, srt: &SrtSide<'_>, queue: &mut Receiver<Chunk>) {
        if self.shared.is_live {
            sleep(LIVE_BACKLOG).await;
            // What comes while a new connection is being announced is for that connection.
            let mut next = |cx: &mut Context<'_>| match srt.connection() {
                Some(_) => Poll::Pending,
                None => queue.poll_recv(cx),
            };
            while poll_fn(&mut next).await.is_some() {}
        }
        self.shared.abandoned.cancelled().await;
    }

    /// Returns whether the data ended before the connection did.
    async fn deliver(&self, srt: &Connection, queue: &mut Receiver<Chunk>) -> Result<bool, Ending> {
        let sent = select! {
            biased;
            sent = self.send_all(srt, queue) => sent,
            _ = srt.closed() => return Ok(false),
        };
        if sent.is_ok() {
            self.shared.abandoned.run_until_cancelled(acknowledged(srt)).await;
        }
        match (sent, srt.close_record()) {
            (sent, Some(_)) => Ok(sent.is_ok() && srt.stats().send_buffer_bytes == 0),
            (Ok(()), None) => Ok(true),
            (Err(error), None) => {
                Err(Ending::Failed { side: Side::Sink, error: cannot("send", error) })
            }
        }
    }

    async fn send_all(&self, mut srt: &Connection, queue: &mut Receiver<Chunk>) -> io::Result<()> {
        let is_stream = srt.mode() == Mode::Stream;
        let limit = if is_stream { self.stream_step() } else { srt.max_message_len() };
        let mut splitter = Splitter::default();
        while let Some(chunk) = queue.recv().await {
            let options =
                chunk.time.into_iter().fold(SendOptions::default(), SendOptions::with_source_time);
            let parts = if is_stream {
                Parts::of_bytes(&chunk.data, limit)
            } else {
                self.parts(&mut splitter, &chunk, limit).await
            };
            for part in parts {
                self.pace(part).await;
                match is_stream {
                    true => srt.write_all(part).await?,
                    false => srt.send_with(part, options).await?,
                }
                self.count(part);
            }
            self.shared.blocks.give_back(chunk.data);
        }
        if let Some(rest) = splitter.flush() {
            srt.send(rest).await?;
            self.count(rest);
        }
        Ok(())
    }

    async fn parts<'p>(
        &self,
        splitter: &'p mut Splitter,
        chunk: &'p Chunk,
        limit: usize,
    ) -> Parts<'p> {
        if !chunk.is_message {
            return Parts::of_bytes(&chunk.data, limit);
        }
        let (len, parts) = (chunk.data.len(), splitter.split(&chunk.data, limit));
        if len > limit
            && !parts.is_transport_stream()
            && !self.has_warned_of_size.swap(true, Relaxed)
        {
            self.shared.emit(Event::Warning(Warning::MessageSplit { len, limit })).await;
        }
        parts
    }

    /// How much of a byte stream goes in one write: little, if the rate is to be even.
    fn stream_step(&self) -> usize {
        self.bits_per_second.map_or(usize::MAX, |_| USUAL_PAYLOAD)
    }

    async fn pace(&self, part: &[u8]) {
        let Some(rate) = self.bits_per_second else { return };
        let now = Instant::now();
        let send_time = {
            let mut next = lock(&self.next_send_time);
            let send_time = (*next).max(now.checked_sub(MAX_BURST).unwrap_or(now));
            *next = send_time + Duration::from_secs_f64(part.len() as f64 * 8.0 / rate as f64);
            send_time
        };
        if send_time > now {
            sleep_until(send_time).await;
        }
    }

    fn count(&self, part: &[u8]) {
        self.shared.state.bytes.fetch_add(part.len() as u64, Relaxed);
    }
}

fn cannot_open(action: String, error: io::Error) -> Ending {
    Ending::CannotOpen { side: Side::Sink, error: cannot(action, error) }
}

/// Waits for the peer to acknowledge what was written. A close would too, but it fixes its reason at the
/// start, and a stop or the peer's own reason could no longer be told.
async fn acknowledged(srt: &Connection) {
    loop {
        let left = srt.stats().send_buffer_bytes;
        let is_over = timeout(STALLED, srt.acknowledged()).await.is_ok();
        if is_over || srt.stats().send_buffer_bytes >= left {
            return;
        }
    }
}
