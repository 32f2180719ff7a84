//! Reading and writing files, pipes and terminals.
//!
//! tokio's types copy all data once more, and visit another thread for each call. Here a thread is
//! used only for a call that has to wait, and it borrows the buffer itself.

use std::{
    fs::{File, Metadata},
    io::{self, Read, Write},
    sync::Arc,
    thread,
};

use tokio::{
    sync::{mpsc, oneshot},
    task::coop::consume_budget,
};

pub(crate) struct RawFile {
    file: Arc<File>,
    thread: BlockingThread,
}

impl RawFile {
    /// Opening a FIFO waits for its other end.
    pub(crate) async fn open(
        open: impl FnOnce() -> io::Result<File> + Send + 'static,
    ) -> io::Result<Self> {
        let thread = BlockingThread::spawn()?;
        Ok(Self { file: Arc::new(thread.call(open).await??), thread })
    }

    #[cfg(unix)]
    pub(crate) fn from_stdio(stream: impl std::os::fd::AsFd) -> io::Result<Self> {
        let file = Arc::new(stream.as_fd().try_clone_to_owned()?.into());
        Ok(Self { file, thread: BlockingThread::spawn()? })
    }

    #[cfg(windows)]
    pub(crate) fn from_stdio(stream: impl std::os::windows::io::AsHandle) -> io::Result<Self> {
        let file = Arc::new(stream.as_handle().try_clone_to_owned()?.into());
        Ok(Self { file, thread: BlockingThread::spawn()? })
    }

    pub(crate) async fn metadata(&self) -> io::Result<Metadata> {
        let file = self.file.clone();
        self.thread.call(move || file.metadata()).await?
    }

    /// Reads into `buffer[start..]`. Not cancel-safe: the buffer and a read may be lost.
    pub(crate) async fn read(&self, buffer: &mut Vec<u8>, start: usize) -> io::Result<usize> {
        consume_budget().await;
        if let length @ 1.. = nowait::read(&self.file, &mut buffer[start..])? {
            return Ok(length);
        }
        self.on_a_thread(buffer, move |mut file, buffer| {
            loop {
                match file.read(&mut buffer[start..]) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    outcome => return outcome,
                }
            }
        })
        .await
    }

    /// Not cancel-safe: the data is lost, though it may still be written.
    pub(crate) async fn write_all(&self, data: &mut Vec<u8>) -> io::Result<()> {
        let written = nowait::write(&self.file, data)?;
        if written == data.len() {
            return Ok(());
        }
        self.on_a_thread(data, move |mut file, data| file.write_all(&data[written..])).await
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        buffer: &mut Vec<u8>,
        call: impl FnOnce(&File, &mut [u8]) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (file, mut lent) = (self.file.clone(), std::mem::take(buffer));
        let outcome;
        (outcome, *buffer) = self.thread.call(move || (call(&file, &mut lent), lent)).await?;
        outcome
    }
}

/// A detached thread, which ends after this is dropped. tokio's blocking pool would not do: a runtime
/// that shuts down waits for it, and a read of standard input may never return.
struct BlockingThread(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl BlockingThread {
    fn spawn() -> io::Result<Self> {
        let (calls, mut queued) = mpsc::channel::<Box<dyn FnOnce() + Send>>(1);
        thread::Builder::new().name("srt-pipe-file".into()).spawn(move || {
            while let Some(call) = queued.blocking_recv() {
                call();
            }
        })?;
        Ok(Self(calls))
    }

    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let (reply, outcome) = oneshot::channel();
        // If the thread is gone, so is `reply`.
        let _ = self.0.send(Box::new(move || drop(reply.send(call())))).await;
        outcome.await.map_err(io::Error::other)
    }
}

/// Calls that never wait. They return 0 where the ordinary call has to follow. `O_NONBLOCK` would not
/// do: it is shared with other programs, and ignored by files.
#[cfg(target_os = "linux")]
mod nowait {
    use std::{
        fs::File,
        io::{self, IoSlice, IoSliceMut},
    };

    use rustix::io::{Errno, ReadWriteFlags, preadv2, pwritev2};

    const CURRENT_OFFSET: u64 = u64::MAX;

    pub(crate) fn read(file: &File, buffer: &mut [u8]) -> io::Result<usize> {
        let buffers = &mut [IoSliceMut::new(buffer)];
        preadv2(file, buffers, CURRENT_OFFSET, ReadWriteFlags::NOWAIT).or_else(unless_declined)
    }

    pub(crate) fn write(file: &File, data: &[u8]) -> io::Result<usize> {
        let data = &[IoSlice::new(data)];
        pwritev2(file, data, CURRENT_OFFSET, ReadWriteFlags::NOWAIT).or_else(unless_declined)
    }

    /// Any other error has to count now: a socket reports it once, and end-of-file after that.
    fn unless_declined(error: Errno) -> io::Result<usize> {
        let declined =
            [Errno::AGAIN, Errno::INTR, Errno::OPNOTSUPP, Errno::NOSYS, Errno::INVAL, Errno::PERM];
        if declined.contains(&error) { Ok(0) } else { Err(error.into()) }
    }
}

#[cfg(not(target_os = "linux"))]
mod nowait {
    use std::{fs::File, io};

    pub(crate) fn read(_: &File, _: &mut [u8]) -> io::Result<usize> {
        Ok(0)
    }

    pub(crate) fn write(_: &File, _: &[u8]) -> io::Result<usize> {
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn more_than_a_pipe_holds_arrives_whole_and_then_ends() {
        let (reader, writer) = io::pipe().unwrap();
        let (reader, writer) = (RawFile::from_stdio(reader), RawFile::from_stdio(writer));
        let sent: Vec<u8> = (0..1_000_000).map(|at| (at % 251) as u8).collect();
        let write = async {
            let mut data = sent.clone();
            writer.unwrap().write_all(&mut data).await.unwrap();
            data
        };
        let read = async {
            let (reader, mut buffer, mut length) = (reader.unwrap(), vec![0; 2_000_000], 0);
            while let more @ 1.. = reader.read(&mut buffer, length).await.unwrap() {
                length += more;
            }
            buffer[..length].to_vec()
        };
        assert!(tokio::join!(write, read) == (sent.clone(), sent.clone()));
    }

    #[test]
    fn a_read_that_never_returns_does_not_hold_up_the_runtimes_shutdown() {
        let ((reader, _writer), (done, shut_down)) =
            (io::pipe().unwrap(), std::sync::mpsc::sync_channel(1));
        thread::spawn(move || {
            let runtime = tokio::runtime::Runtime::new().unwrap();
            let (reader, mut buffer) = (RawFile::from_stdio(reader).unwrap(), vec![0; 8]);
            let (started, has_started) = oneshot::channel();
            let read = reader.on_a_thread(&mut buffer, |mut file, buffer| {
                started.send(()).unwrap();
                file.read(buffer)
            });
            runtime.block_on(futures::future::select(Box::pin(read), has_started));
            drop(runtime);
            done.send(()).unwrap();
        });
        shut_down.recv_timeout(std::time::Duration::from_secs(30)).unwrap();
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_socket_that_was_reset_does_not_read_as_ended() {
        let (socket, peer) = std::os::unix::net::UnixStream::pair().unwrap();
        // Closing with unread data resets it.
        (&socket).write_all(b"unread").unwrap();
        drop(peer);
        let read = RawFile::from_stdio(socket).unwrap().read(&mut vec![0; 8], 0).await;
        assert_eq!(read.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    }
}
