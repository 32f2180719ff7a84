//! The swarm's executor, which tags each connection's task.

use std::future::poll_fn;

use futures::{FutureExt, future::BoxFuture};
use libp2p_swarm::Executor;

use crate::{
    connection::{CloseReason, PoolConnection},
    workarounds::{deferred_drop, tag},
};

/// The swarm's default settings, with the executor that [`Behaviour`](crate::Behaviour) needs.
///
/// It spawns on tokio, like the stock one. Chain any other settings onto it:
///
/// ```
/// # use std::time::Duration;
/// let config = closecode_libp2p::swarm_config().with_idle_connection_timeout(Duration::from_secs(60));
/// ```
pub fn swarm_config() -> libp2p_swarm::Config {
    swarm_config_with_executor(|task| drop(tokio::spawn(task)))
}

/// Like [`swarm_config`], in place of `libp2p::swarm::Config::with_executor`: `executor` gets every
/// task of the swarm.
///
/// Neither it nor the swarm has to run on tokio. This crate's own I/O and timers use the runtime that
/// is current where they start, or else one background thread.
///
/// ```
/// # let runtime = tokio::runtime::Runtime::new()?;
/// let tasks = runtime.handle().clone();
/// let config = closecode_libp2p::swarm_config_with_executor(move |task| drop(tasks.spawn(task)));
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn swarm_config_with_executor(
    executor: impl Executor + Send + 'static,
) -> libp2p_swarm::Config {
    libp2p_swarm::Config::with_executor(move |task| executor.exec(tagged(task)))
}

fn tagged(mut task: BoxFuture<'static, ()>) -> BoxFuture<'static, ()> {
    let connection = tag::take_parked::<PoolConnection>();
    if let Some(connection) = &connection {
        connection.mark_tagged();
        if let Some(cause) = tag::take_denial(connection.id) {
            let by_gate = tag::take_denial_reason(connection.id);
            connection
                .end(CloseReason::from(&connection.shared.observer.on_denial(&cause, by_gate)));
        }
    }
    let tag = connection.map(|connection| connection as _);
    poll_fn(move |cx| deferred_drop::scope(|| tag::scope(tag.clone(), || task.as_mut().poll(cx))))
        .boxed()
}
