//! Writing the sink.

mod bytes;
mod connection;
mod datagrams;
mod fan_out;
mod pacer;

use std::{convert::Infallible, future::pending, io};

use srt_socket::Connection;

use self::pacer::Pacer;
use crate::{
    Ending, Side, Warning,
    address::{Address, FilePath},
    ending::cannot,
    queue::Chunk,
    shared::Shared,
    srt::SrtSide,
    transport_stream::{Parts, Splitter},
    udp::UdpSender,
};

pub(crate) enum Writer<'a> {
    Srt(SrtSide<'a>),
    Udp { socket: UdpSender, packet_size: usize },
    File(&'a FilePath),
    Stdout,
}

impl<'a> Writer<'a> {
    /// Leaves a file alone for now.
    pub(crate) async fn open(shared: &'a Shared<'a>, address: &'a Address) -> Result<Self, Ending> {
        let writer = match address {
            Address::Srt(url) => Self::Srt(SrtSide::open(shared, Side::Sink, url).await?),
            Address::Udp(udp) => {
                let failed = |error| cannot_open(format!("send to {udp}"), error);
                Self::Udp {
                    socket: udp.sender().await.map_err(failed)?,
                    packet_size: udp.packet_size,
                }
            }
            Address::File(path) => return Ok(Self::File(path)),
            Address::Stdio => Self::Stdout,
        };
        shared.sink_ready.cancel();
        Ok(writer)
    }

    pub(crate) fn srt(&self) -> Option<&SrtSide<'a>> {
        match self {
            Self::Srt(srt) => Some(srt),
            _ => None,
        }
    }

    /// Empties the queue until the source has left it.
    pub(crate) async fn write_all(&self, shared: &Shared<'_>) -> Result<(), Ending> {
        match self {
            Self::Srt(srt) if srt.takes_several_callers() => fan_out::write_all(shared, srt).await,
            Self::Srt(srt) => connection::write_all(shared, srt).await,
            Self::Udp { socket, packet_size } => {
                datagrams::write_all(shared, socket, *packet_size).await
            }
            Self::File(path) => bytes::write_file(shared, path).await,
            Self::Stdout => bytes::write_stdout(shared).await,
        }
    }
}

fn cannot_open(action: String, error: io::Error) -> Ending {
    Ending::CannotOpen { side: Side::Sink, error: cannot(action, error) }
}

/// What to send for `chunk`, where one datagram or message holds `limit` bytes.
fn parts<'p>(
    shared: &Shared<'_>,
    splitter: &'p mut Splitter,
    chunk: &'p Chunk,
    limit: usize,
) -> Parts<'p> {
    if !chunk.is_message {
        return Parts::of_bytes(&chunk.data, limit);
    }
    let (len, parts) = (chunk.data.len(), splitter.split(&chunk.data, limit));
    if len > limit && !parts.is_transport_stream() {
        shared.warn(Warning::MessageSplit { len, limit });
    }
    parts
}

/// What the peer sends is of no use, and left unread it would overflow the connection.
async fn discard_input(mut connection: &Connection) -> Infallible {
    let _ = tokio::io::copy(&mut connection, &mut tokio::io::sink()).await;
    pending().await
}
