//! Closes at awkward moments, and timeouts.

use std::{sync::Arc, time::Duration};

use closecode::{CloseCode, CloseInfo, Connection as _, Origin};
use closecode_quic::{Config, Connection, Endpoint, transport_config};
use futures::{AsyncReadExt, AsyncWriteExt, join};
use tokio::{
    runtime::{Builder, Runtime},
    task::{spawn_blocking, yield_now},
    time::{pause, timeout},
};

use crate::support::{ANY_PORT, bounded, client_config, dial, dial_with, listen};

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_close_right_after_the_handshake_arrives_from_either_side() {
    bounded(async {
        let server = listen(Config::default());
        for round in 0..200 {
            let code = CloseCode::new(0x1_0000 + round);
            let (client_closes, abort) = (round % 2 == 0, round % 4 < 2);
            let end = async |connection: Connection, closes: bool| {
                match (closes, abort) {
                    (true, true) => connection.abort(code, "").unwrap(),
                    (true, false) => connection.close(code, "").await.unwrap(),
                    (false, _) => {}
                }
                let info = connection.closed().await;
                let by = if closes { Origin::Local } else { Origin::Remote };
                assert_eq!((info.by(), info.code()), (by, code), "{info}");
            };
            join!(async { end(dial(&server).await.unwrap(), client_closes).await }, async {
                end(server.accept().await.unwrap(), !client_closes).await;
            });
        }
    })
    .await;
}

#[tokio::test]
async fn the_code_has_left_when_close_returns() {
    bounded(async {
        let server = Arc::new(listen(Config::default()));
        for _ in 0..20 {
            let target = server.clone();
            // This runtime never runs again after `close`, like that of a process that exits.
            let client = spawn_blocking(move || {
                runtime().block_on(async {
                    dial(&target).await.unwrap().close(CloseCode::SHUTDOWN, "").await.unwrap();
                });
            });
            let info = server.accept().await.unwrap().closed().await;
            assert_eq!(info.code(), CloseCode::SHUTDOWN, "{info}");
            client.await.unwrap();
        }
    })
    .await;
}

#[tokio::test]
async fn a_connection_that_outlives_its_runtime_has_ended() {
    bounded(async {
        let server = Arc::new(listen(Config::default()));
        let target = server.clone();
        let orphan = spawn_blocking(move || {
            runtime().block_on(async {
                let connection = dial(&target).await.unwrap();
                (connection.open_stream().await.unwrap(), connection)
            })
        });
        let (mut stream, connection) = orphan.await.unwrap();

        assert_eq!(connection.closed().await.by(), Origin::Network);
        assert!(stream.read(&mut [0]).await.is_err());
        connection.close(CloseCode::CLOSE, "").await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_close_through_quinn_is_recorded_as_ours() {
    bounded(async {
        let server = listen(Config::default());
        let connection = dial(&server).await.unwrap();
        connection.quinn().close(9u32.into(), b"");
        let info = connection.closed().await;
        assert_eq!((info.by(), info.code(), info.raw()), (Origin::Local, CloseCode::NONE, None));
    })
    .await;
}

#[tokio::test]
async fn an_ended_connection_leaves_nothing_behind() {
    bounded(async {
        let metrics = tokio::runtime::Handle::current().metrics();
        let server = listen(Config::default());
        let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
        let tasks = metrics.num_alive_tasks();

        let addr = server.local_addr().unwrap();
        let connection = client.connect(client_config(), addr, "localhost").await.unwrap();
        let mut streams = Vec::new();
        for _ in 0..2 {
            let mut stream = connection.open_stream().await.unwrap();
            stream.write_all(b"unfinished").await.unwrap();
            streams.push(stream);
        }
        streams.pop();
        drop((connection, streams));

        server.accept().await.unwrap().closed().await;
        join!(client.quinn().wait_idle(), server.quinn().wait_idle());
        // If the answer to the close came late, the repeats go on for a moment.
        while metrics.num_alive_tasks() > tasks {
            yield_now().await;
        }
    })
    .await;
}

async fn dial_idling(
    server: &Endpoint,
    idle: Duration,
    keep_alive: Option<Duration>,
) -> Connection {
    let mut transport = transport_config();
    transport.max_idle_timeout(Some(idle.try_into().unwrap()));
    transport.keep_alive_interval(keep_alive);
    let mut config = client_config();
    config.transport_config(Arc::new(transport));
    dial_with(config, server).await.unwrap()
}

#[tokio::test]
async fn silence_reads_as_a_timeout_and_never_as_end_of_file() {
    bounded(async {
        let server = listen(Config::default());
        let connection = dial_idling(&server, Duration::from_secs(1), None).await;
        let error = connection.open_stream().await.unwrap().read(&mut [0]).await.unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);

        let info = connection.closed().await;
        assert_eq!(CloseInfo::find(&error), Some(&info));
        assert!(info.is_timeout() && !info.is_authenticated());
        assert_eq!((info.code(), info.raw()), (CloseCode::NONE, None));
    })
    .await;
}

#[tokio::test]
async fn keep_alive_holds_an_idle_connection_open() {
    bounded(async {
        const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
        let server = listen(Config::default());
        let kept = dial_idling(&server, IDLE_TIMEOUT, Some(IDLE_TIMEOUT / 20)).await;
        let _accepted = server.accept().await.unwrap();
        // From here on quinn's clock is virtual, so a stall of the machine is no silence.
        pause();
        assert!(timeout(10 * IDLE_TIMEOUT, kept.closed()).await.is_err());
    })
    .await;
}
