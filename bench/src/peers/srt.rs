//! Our SRT engine, on its default settings.

use anyhow::Result;
use futures::FutureExt;
use srt_socket::{Config, Connection, Endpoint, KeyLength};
use tokio::task::unconstrained;

use super::Peer;
use crate::{
    loopback,
    protocol::{Job, Report, Side, child},
    workloads::{
        byte_stream,
        live::{self, LiveSocket},
    },
};

pub(super) async fn run(peer: Peer, side: Side, job: Job) -> Result<()> {
    let (mut config, count) = match job {
        Job::Live(load) => (Config::live(), load.connections()),
        _ => (Config::stream(), 1),
    };
    let mut endpoint = Endpoint::builder();
    match peer {
        Peer::SrtEncrypted => {
            config = config.with_passphrase("only a benchmark")?.with_key_length(KeyLength::Aes128);
        }
        Peer::SrtUnbatched => endpoint = endpoint.with_batching(false),
        _ => {}
    }
    let sockets = establish(endpoint.bind(loopback::address(0))?, config, side, count).await?;

    match (job, side) {
        (Job::Live(load), Side::Sender { .. }) => live::send(sockets, load).await,
        (Job::Live(load), Side::Receiver) => live::receive(sockets, load).await,
        (_, Side::Sender { .. }) => {
            let connection = &sockets[0].connection;
            byte_stream::send(connection, job, || counters(connection)).await
        }
        (_, Side::Receiver) => byte_stream::receive(&sockets[0].connection, job).await,
    }
}

/// One after another, so that both ends have them in the same order.
async fn establish(
    endpoint: Endpoint,
    config: Config,
    side: Side,
    count: usize,
) -> Result<Vec<Socket>> {
    let mut sockets = Vec::with_capacity(count);
    let mut keep = |connection| sockets.push(Socket { connection, message: Vec::new() });
    match side {
        Side::Sender { port } => {
            for _ in 0..count {
                keep(endpoint.connect(loopback::address(port), config.clone()).await?);
            }
        }
        Side::Receiver => {
            let listener = endpoint.listen(config)?;
            child::listening(listener.local_addr().port());
            for _ in 0..count {
                keep(listener.accept().await?);
            }
        }
    }
    Ok(sockets)
}

fn counters(connection: &Connection) -> Report {
    let stats = connection.stats();
    Report {
        packets: stats.packets_sent,
        retransmitted: stats.packets_retransmitted,
        ..Report::default()
    }
}

struct Socket {
    connection: Connection,
    message: Vec<u8>,
}

impl LiveSocket for Socket {
    fn offer(&mut self, message: &[u8]) {
        // The runtime's budget for a task must not pass for a full buffer.
        unconstrained(self.connection.send(message)).now_or_never();
    }

    async fn next_message(&mut self) -> Option<&[u8]> {
        self.connection.recv(&mut self.message).await.ok()??;
        Some(&self.message)
    }
}
