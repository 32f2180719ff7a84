//! Sending and receiving: messages, bytes, files and user data.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use srt_socket::{MessageInfo, Mode, SendOptions, TransferError, internal};

use crate::{
    abi::{
        SRT_ERRNO::{self, *},
        SRT_MSGCTRL,
        SRT_SOCKOPT::*,
    },
    clock,
    error::{Error, Result},
    log::{self, Area, Level},
    options::Blocking,
    reasons,
    session::Session,
    signal::wait_for,
    socket::Socket,
};

/// The most of a file that is in memory at once.
const FILE_BLOCK: usize = 256 * 1024;

#[derive(Clone, Copy, Debug)]
enum Direction {
    Send,
    Receive,
}

/// One call's use of a connection.
struct Transfer<'a> {
    socket: &'a Socket,
    session: Arc<Session>,
    blocking: Blocking,
    would_block: SRT_ERRNO,
}

impl<'a> Transfer<'a> {
    fn new(socket: &'a Socket, direction: Direction) -> Result<Self> {
        let state = socket.lock();
        let (blocking, would_block) = match direction {
            Direction::Send => (state.options.blocking(SRTO_SNDSYN, SRTO_SNDTIMEO), SRT_EASYNCSND),
            Direction::Receive => {
                socket.expect_reads();
                (state.options.blocking(SRTO_RCVSYN, SRTO_RCVTIMEO), SRT_EASYNCRCV)
            }
        };
        Ok(Self { socket, session: state.session()?, blocking, would_block })
    }

    /// As in libsrt, a file is moved whole whatever the blocking options.
    fn for_file(socket: &'a Socket, direction: Direction) -> Result<Self> {
        let transfer = Self { blocking: Blocking::Until(None), ..Self::new(socket, direction)? };
        if transfer.session.mode == Mode::Live {
            return Err(SRT_EINVALBUFFERAPI.because("SRTO_TRANSTYPE is live"));
        }
        Ok(transfer)
    }

    /// Repeats `attempt` while it is blocked, if the socket blocks.
    fn run<T>(&self, mut attempt: impl FnMut() -> Result<T, TransferError>) -> Result<T> {
        let mut unblocked = || match attempt() {
            // What awaits its play time is of no use to a socket that another thread has closed.
            Err(TransferError::Blocked) => {
                self.socket.signal.is_closed().then(|| Err(SRT_ECONNLOST.into()))
            }
            outcome => Some(outcome.map_err(|error| self.explain(error))),
        };
        match self.blocking {
            Blocking::No => unblocked().unwrap_or_else(|| Err(self.would_block.into())),
            Blocking::Until(deadline) => wait_for(&self.socket.signal.changed, deadline, unblocked)
                .unwrap_or_else(|| Err(SRT_ETIMEOUT.into())),
        }
    }

    fn explain(&self, error: TransferError) -> Error {
        self.session.log_end();
        match error {
            TransferError::Closed(record) => SRT_ECONNLOST.because(reasons::ending(&record)),
            TransferError::Truncated(record) => {
                SRT_ECONNLOST.because(format!("data is missing, and {}", reasons::ending(&record)))
            }
            TransferError::NotConnected(error) => {
                SRT_ENOCONN.because(reasons::connect_error(error))
            }
            TransferError::PeerError { .. } => SRT_EPEERERR.because(error),
            TransferError::Size { .. } if self.session.mode == Mode::Live => {
                SRT_EINVALMSGAPI.because(error)
            }
            TransferError::Size { .. } => SRT_ELARGEMSG.because(error),
            _ => SRT_EINVOP.because(error),
        }
    }

    fn write(&self, data: &[u8]) -> Result<usize> {
        self.run(|| {
            internal::write(&self.session.connection, |engine, now| engine.write(now, data))
        })
    }

    /// 0 is the end of a complete transfer.
    fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        let len = self.run(|| {
            let mut sink = Sink::new(buffer);
            internal::read(&self.session.connection, |engine| {
                engine.read(sink.room(), |part| sink.put(part))
            })
        })?;
        if len == 0 {
            self.session.log_end();
        }
        Ok(len)
    }
}

/// The program's buffer. It counts what does not fit.
struct Sink<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Sink<'a> {
    fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    fn room(&self) -> usize {
        self.buffer.len().saturating_sub(self.len)
    }

    fn put(&mut self, part: &[u8]) {
        let (at, fits) = (self.len.min(self.buffer.len()), part.len().min(self.room()));
        self.buffer[at..at + fits].copy_from_slice(&part[..fits]);
        self.len += part.len();
    }
}

pub(crate) fn send(socket: &Socket, data: &[u8], control: &mut SRT_MSGCTRL) -> Result<usize> {
    let transfer = Transfer::new(socket, Direction::Send)?;
    let session = &transfer.session;
    if session.mode == Mode::Stream || data.is_empty() {
        // libsrt takes megabytes at once, so programs that block do not expect a short write.
        let mut written = transfer.write(data)?;
        while written < data.len()
            && matches!(transfer.blocking, Blocking::Until(_))
            && let Ok(more) = transfer.write(&data[written..])
        {
            written += more;
        }
        return Ok(written);
    }
    let mut options = SendOptions::default().with_out_of_order(control.inorder == 0);
    // A struct of zeroes must not have every message expire before it is sent.
    if let Ok(millis @ 1..) = control.msgttl.try_into() {
        options = options.with_ttl(Duration::from_millis(millis));
    }
    if control.srctime != 0 && session.mode == Mode::Live {
        options = options.with_source_time(source_time(session, control.srctime)?);
    }
    let numbers = transfer.run(|| {
        internal::write(&session.connection, |engine, now| {
            let numbers = engine.next_message();
            engine.send_message(now, data, options).map(|()| numbers.zip(Some(now)))
        })
    })?;
    if let Some(((sequence, number), now)) = numbers {
        (control.pktseq, control.msgno) = (sequence as i32, number as i32);
        if control.srctime == 0 && session.mode == Mode::Live {
            control.srctime = clock::micros(now);
        }
    }
    Ok(data.len())
}

fn source_time(session: &Session, micros: i64) -> Result<Instant> {
    let time = clock::instant(micros).filter(|_| micros >= clock::micros(session.began));
    let time =
        time.ok_or_else(|| SRT_EINVALMSGAPI.because("srctime is before the connection began"))?;
    // One that is past its play time is played on arrival. Any older, and it would be dropped unsent.
    let latency = session.connection.stats().send_latency;
    Ok(latency
        .and_then(|latency| Instant::now().checked_sub(latency))
        .map_or(time, |due| due.max(time)))
}

pub(crate) fn receive(
    socket: &Socket,
    buffer: &mut [u8],
    control: &mut SRT_MSGCTRL,
) -> Result<usize> {
    let transfer = Transfer::new(socket, Direction::Receive)?;
    let (session, room) = (&transfer.session, buffer.len());
    if room == 0 {
        return Err(SRT_EINVPARAM.because("the buffer is empty"));
    } else if session.mode == Mode::Stream {
        return transfer.read(buffer);
    }
    let mut needed = 0;
    let (info, len) = transfer.run(|| {
        let mut sink = Sink::new(buffer);
        let info = internal::read(&session.connection, |engine| {
            needed = if session.mode == Mode::Live { engine.max_message_len() } else { 0 };
            if needed > room { Ok(None) } else { engine.receive_message(|part| sink.put(part)) }
        })?;
        Ok((info, sink.len))
    })?;
    if needed > room {
        return Err(SRT_EINVALMSGAPI
            .because(format!("the buffer has {room} bytes, and SRTO_PAYLOADSIZE is {needed}")));
    }
    let Some(MessageInfo { number, sequence, time, .. }) = info else {
        session.log_end();
        return session.require_open().map(|()| 0);
    };
    if len > room && session.is_first_cut() {
        let text = format!(
            "a message of {len} bytes was cut to the program's buffer of {room}; have the sender send smaller ones"
        );
        log::write(Level::Warning, Area::Receiving, socket.id, text);
    }
    control.srctime = if session.mode == Mode::Live { clock::micros(time) } else { 0 };
    (control.pktseq, control.msgno) = (sequence as i32, number as i32);
    Ok(len.min(room))
}

pub(crate) fn send_user_data(socket: &Socket, data: &[u8]) -> Result<()> {
    let transfer = Transfer::new(socket, Direction::Send)?;
    transfer.run(|| {
        internal::update(&transfer.session.connection, |engine, _| engine.send_user_data(0, data))
    })
}

/// Sends `size` bytes from `offset` on, or all if that is negative, and moves `offset` along.
pub(crate) fn send_file(socket: &Socket, path: &Path, offset: &mut i64, size: i64) -> Result<i64> {
    let transfer = Transfer::for_file(socket, Direction::Send)?;
    let mut file = File::open(path).map_err(|error| SRT_ERDPERM.because_of(error))?;
    seek(&mut file, *offset, SRT_EINVRDOFF)?;
    let (mut file, mut block, first) =
        (file.take(size.try_into().unwrap_or(u64::MAX)), vec![0; FILE_BLOCK], *offset);
    while let len @ 1.. = file.read(&mut block).map_err(|error| SRT_ERDPERM.because_of(error))? {
        let mut rest = &block[..len];
        while !rest.is_empty() {
            let written = transfer.write(rest)?;
            (rest, *offset) = (&rest[written..], *offset + written as i64);
        }
    }
    Ok(*offset - first)
}

/// Stores up to `size` bytes from `offset` on, and moves `offset` along. It returns fewer only if the
/// peer has finished.
pub(crate) fn receive_file(
    socket: &Socket,
    path: &Path,
    offset: &mut i64,
    size: i64,
) -> Result<i64> {
    let transfer = Transfer::for_file(socket, Direction::Receive)?;
    let cannot_write = |error| {
        transfer.session.connection.send_peer_error();
        SRT_EWRPERM.because_of(error)
    };
    // libsrt always truncates, which loses what a resumed transfer had stored.
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(*offset == 0)
        .open(path)
        .map_err(cannot_write)?;
    seek(&mut file, *offset, SRT_EINVWROFF)?;
    let (mut block, mut stored) = (vec![0; FILE_BLOCK], 0);
    while stored < size
        && let len @ 1.. =
            transfer.read(&mut block[..(size - stored).min(FILE_BLOCK as i64) as usize])?
    {
        file.write_all(&block[..len]).map_err(cannot_write)?;
        (stored, *offset) = (stored + len as i64, *offset + len as i64);
    }
    Ok(stored)
}

/// A pipe cannot seek, so offset 0 does not.
fn seek(file: &mut File, offset: i64, code: SRT_ERRNO) -> Result<()> {
    let offset = u64::try_from(offset).map_err(|_| code)?;
    if offset > 0 {
        file.seek(SeekFrom::Start(offset)).map_err(|error| code.because_of(error))?;
    }
    Ok(())
}
