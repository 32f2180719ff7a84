//! Runs a case on a transport, and checks records.

use std::{error::Error, fmt::Debug, io, time::Duration};

use closecode::{CloseCode, CloseInfo, Connection, Origin, ResetCode, ResetInfo};
use futures::{FutureExt, future::LocalBoxFuture};
use tokio::{runtime, time::timeout};

/// Far above what any case needs, so that only a hang reaches it.
const TIMEOUT: Duration = Duration::from_secs(120);

type Pair = (Box<dyn Connection>, Box<dyn Connection>);

/// The transport under test.
pub(crate) struct Transport {
    connect: Box<dyn Fn() -> LocalBoxFuture<'static, Pair>>,
    server_first: bool,
}

impl Transport {
    /// The two ends of a new connection.
    pub(crate) async fn pair(&self) -> Pair {
        let (client, server) = (self.connect)().await;
        if self.server_first { (server, client) } else { (client, server) }
    }
}

/// Runs `case` with the client as the first of each pair, and again with the server.
pub(crate) fn run<F, C, S>(connect: fn() -> F, case: impl AsyncFn(&Transport))
where
    F: Future<Output = (C, S)> + 'static,
    C: Connection + 'static,
    S: Connection + 'static,
{
    let boxed = |(client, server): (C, S)| -> Pair { (Box::new(client), Box::new(server)) };
    let runtime = runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.unwrap().block_on(async {
        for (server_first, first) in [(false, "client"), (true, "server")] {
            println!("the first of each pair is the {first}");
            let connect = Box::new(move || connect().map(boxed).boxed_local());
            let transport = Transport { connect, server_first };
            // The timer's own wake-up would give a case that missed one a last, successful poll.
            let start = tokio::time::Instant::now();
            let outcome = timeout(TIMEOUT, case(&transport)).await;
            assert!(outcome.is_ok() && start.elapsed() < TIMEOUT, "the case timed out");
        }
    });
}

#[track_caller]
pub(crate) fn assert_reason(info: &CloseInfo, by: Origin, code: CloseCode) {
    assert_eq!((info.by(), info.code()), (by, code), "{info:?}");
}

/// The reason of the connection that `result` failed with.
#[track_caller]
pub(crate) fn close_in<T: Debug, E: Error + 'static>(result: Result<T, E>) -> CloseInfo {
    let error = result.expect_err("the connection has ended");
    CloseInfo::find(&error).unwrap_or_else(|| panic!("not a close: {error:?}")).clone()
}

/// The reset that `result` failed with.
#[track_caller]
pub(crate) fn reset_in<T: Debug>(result: io::Result<T>) -> ResetInfo {
    let error = result.expect_err("the stream was reset");
    ResetInfo::find(&error).unwrap_or_else(|| panic!("not a reset: {error:?}")).clone()
}

#[track_caller]
pub(crate) fn assert_reset<T: Debug>(result: io::Result<T>, by: Origin, code: ResetCode) {
    let info = reset_in(result);
    assert_eq!((info.by(), info.code()), (by, code), "{info:?}");
}
