//! Our SRT engine, on its default settings.

use std::{future::pending, thread, time::Duration};

use anyhow::Result;
use futures::FutureExt;
use srt_socket::{Config, Connection, Endpoint, EndpointBuilder, KeyLength};
use tokio::{
    runtime::{Builder, Handle},
    task::unconstrained,
};

use super::Peer;
use crate::{
    loopback,
    protocol::{FAN_OUT_LATENCY, Job, Layout, Report, Side, child},
    workloads::{
        byte_stream,
        live::{self, LiveSocket},
    },
};

pub(super) async fn run(peer: Peer, side: Side, job: Job) -> Result<()> {
    let (mut config, count, layout) = match job {
        Job::Live(load) => (Config::live(), load.connections(), load.layout),
        _ => (Config::stream(), 1, Layout::OnePort),
    };
    if layout == Layout::FanOut {
        config = config.with_latency(Duration::from_nanos(FAN_OUT_LATENCY))?;
    }
    let mut endpoint = Endpoint::builder();
    let mut runtimes = vec![Handle::current()];
    match peer {
        Peer::SrtEncrypted => {
            config = config.with_passphrase("only a benchmark")?.with_key_length(KeyLength::Aes128);
        }
        Peer::SrtUnbatched => endpoint = endpoint.with_batching(false),
        Peer::SrtOnTwoWorkers => {
            let second = Builder::new_current_thread().enable_all().build()?;
            runtimes.push(second.handle().clone());
            thread::spawn(move || second.block_on(pending::<()>()));
            endpoint = endpoint.with_workers(runtimes.clone());
        }
        _ => {}
    }
    let socket = |connection: Connection| Socket {
        runtime: runtimes[connection.worker()].clone(),
        connection,
        message: Vec::new(),
    };
    let connections = establish(endpoint, config, side, count, layout).await?;
    let sockets: Vec<_> = connections.into_iter().map(socket).collect();

    if let (Job::Live(_), Side::Caller { .. }) = (job, side) {
        child::connected();
    }
    match (job, side) {
        (Job::Live(load), _) if job.is_sender(side) => live::send(sockets, load).await,
        (Job::Live(load), _) => live::receive(sockets, load).await,
        (_, Side::Caller { .. }) => {
            let connection = &sockets[0].connection;
            byte_stream::send(connection, job, || counters(connection)).await
        }
        (_, Side::Listener) => byte_stream::receive(&sockets[0].connection, job).await,
    }
}

/// One after another, so that both ends have them in the same order.
async fn establish(
    builder: EndpointBuilder,
    config: Config,
    side: Side,
    count: usize,
    layout: Layout,
) -> Result<Vec<Connection>> {
    let mut connections = Vec::with_capacity(count);
    let mut endpoint = builder.clone().bind(loopback::local(side))?;
    match side {
        Side::Caller { port } => {
            for index in 0..count {
                if index > 0 && layout != Layout::OnePort {
                    endpoint = builder.clone().bind(loopback::caller(index))?;
                }
                connections.push(endpoint.connect(loopback::address(port), config.clone()).await?);
            }
        }
        Side::Listener => {
            let listener = endpoint.listen(config)?;
            child::listening(listener.local_addr().port());
            for _ in 0..count {
                connections.push(listener.accept().await?);
            }
        }
    }
    Ok(connections)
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
    runtime: Handle,
}

impl LiveSocket for Socket {
    fn runtime(&self) -> Handle {
        self.runtime.clone()
    }

    fn offer(&mut self, message: &[u8]) {
        // The runtime's budget for a task must not pass for a full buffer.
        unconstrained(self.connection.send(message)).now_or_never();
    }

    async fn next_message(&mut self) -> Option<&[u8]> {
        self.connection.recv(&mut self.message).await.ok()??;
        Some(&self.message)
    }
}
