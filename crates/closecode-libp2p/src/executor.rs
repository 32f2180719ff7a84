use std::future::poll_fn;

use futures::future::BoxFuture;

use crate::{parting, tag};

/// The swarm's default settings, with the executor that [`Behaviour`](crate::Behaviour) needs.
///
/// It spawns on tokio, like the stock one. Chain any other settings onto it:
///
/// ```
/// # use std::time::Duration;
/// let config = closecode_libp2p::swarm_config().with_idle_connection_timeout(Duration::from_secs(60));
/// ```
pub fn swarm_config() -> libp2p_swarm::Config {
    libp2p_swarm::Config::with_executor(spawn)
}

fn spawn(mut task: BoxFuture<'static, ()>) {
    let link = tag::take_parked();
    if let Some(link) = &link {
        link.mark_tagged();
    }
    tokio::spawn(poll_fn(move |cx| {
        parting::postponed(|| tag::scope(link.clone(), || task.as_mut().poll(cx)))
    }));
}
