//! Noticing that the reader of a pipe has left, without having to write to it.

pub(crate) use self::system::watch;

#[cfg(unix)]
mod system {
    use std::{
        fs::File,
        future::pending,
        io,
        os::{fd::AsFd, unix::fs::FileTypeExt},
    };

    use tokio::{io::Interest, net::unix::pipe::Sender};

    /// Waits for ever if the stream is no pipe, or the system does not tell.
    pub(crate) async fn watch(stream: impl AsFd) {
        if !matches!(has_left(stream).await, Ok(true)) {
            pending().await
        }
    }

    async fn has_left(stream: impl AsFd) -> io::Result<bool> {
        let file = File::from(stream.as_fd().try_clone_to_owned()?);
        if !file.metadata()?.file_type().is_fifo() {
            return Ok(false);
        }
        // The checked constructor would make the pipe non-blocking for all who write to it.
        Ok(Sender::from_file_unchecked(file)?.ready(Interest::ERROR).await?.is_error())
    }
}

#[cfg(not(unix))]
mod system {
    pub(crate) async fn watch<T>(_stream: T) {
        std::future::pending().await
    }
}
