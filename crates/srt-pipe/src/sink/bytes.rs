//! Writing a file or standard output.

use std::{fs::OpenOptions, io};

use tokio::select;

use super::{Pacer, cannot_open};
use crate::{
    Ending, Event, Side, address::FilePath, blocks::BLOCK_LEN, ending::cannot, file::RawFile,
    shared::Shared,
};

pub(super) async fn write_file(shared: &Shared<'_>, path: &FilePath) -> Result<(), Ending> {
    select! {
        biased;
        () = shared.source_ready.cancelled() => {}
        () = shared.abandoned.cancelled() => return Ok(()),
    }
    let (name, path, append) = (path.to_string(), path.0.clone(), shared.settings.append);
    // A FIFO or a device may keep the open waiting for longer than a sender can do without ACKs.
    if path.metadata().is_ok_and(|metadata| is_fifo(&metadata)) {
        shared.sink_ready.cancel();
    }
    let mut options = OpenOptions::new();
    options.write(true).create(true).append(append).truncate(!append);
    let file = select! {
        biased;
        file = RawFile::open(move || options.open(path)) => file,
        never = shared.queue.drop_when_stale() => match never {},
    };
    let file = file.map_err(|error| cannot_open(format!("create {name}"), error))?;
    // A byte stream's first data comes at once, so its sender can learn of a full disk too.
    if !shared.source_is_byte_stream {
        shared.sink_ready.cancel();
    }
    ending(shared, &name, write_all(shared, file).await).await
}

pub(super) async fn write_stdout(shared: &Shared<'_>) -> Result<(), Ending> {
    let written = async { write_all(shared, RawFile::from_stdio(io::stdout())?).await };
    ending(shared, "standard output", written.await).await
}

#[cfg(unix)]
fn is_fifo(metadata: &std::fs::Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_fifo(metadata: &std::fs::Metadata) -> bool {
    !metadata.is_file()
}

async fn ending(shared: &Shared<'_>, name: &str, written: io::Result<()>) -> Result<(), Ending> {
    match written {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            shared.emit(Event::ReaderLeft).await;
            Err(Ending::ReaderLeft)
        }
        Err(error) => {
            let error = cannot(format!("write to {name}"), error);
            Err(Ending::Failed { side: Side::Sink, error })
        }
    }
}

async fn write_all(shared: &Shared<'_>, file: RawFile) -> io::Result<()> {
    let (queue, mut pacer) = (&shared.queue, Pacer::new(shared.settings.rate));
    // A recording is better late than incomplete, and a player the other way round.
    let is_player = shared.is_live && !file.metadata().await?.is_file();
    while let Some(mut chunk) = queue.pop().await {
        let mut packets = chunk.packets();
        if pacer.has_rate() {
            for part in chunk.data.chunks(pacer.step()) {
                pacer.wait(part.len()).await;
                file.write_all(&mut part.to_vec()).await?;
                shared.state.count_bytes(part.len());
            }
        } else {
            // A burst goes out in one write, and nothing waits for the next burst.
            while chunk.data.len() < BLOCK_LEN / 2
                && let Some(next) = queue.try_pop()
            {
                packets += next.packets();
                chunk.data.extend_from_slice(&next.data);
                shared.blocks.give_back(next.data);
            }
            select! {
                biased;
                written = file.write_all(&mut chunk.data) => written?,
                never = queue.drop_when_stale(), if is_player => match never {},
            }
            shared.state.count_bytes(chunk.data.len());
        }
        shared.state.count_written(packets);
        shared.blocks.give_back(chunk.data);
        if !shared.sink_ready.is_cancelled() {
            shared.sink_ready.cancel();
        }
    }
    Ok(())
}
