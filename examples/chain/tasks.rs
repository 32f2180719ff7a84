//! The node's task manager. It owns the runtime, and knows when every task has ended.

use std::io;

use futures::future::BoxFuture;
use tokio::{
    runtime::{self, Runtime},
    sync::watch,
};

pub(crate) struct TaskManager {
    runtime: Runtime,
    /// Each running task holds a receiver.
    running: watch::Sender<()>,
}

impl TaskManager {
    pub(crate) fn new() -> io::Result<Self> {
        let runtime =
            runtime::Builder::new_multi_thread().thread_name("node").enable_all().build()?;
        Ok(Self { runtime, running: watch::Sender::new(()) })
    }

    pub(crate) fn spawner(&self) -> Spawner {
        Spawner { runtime: self.runtime.handle().clone(), running: self.running.clone() }
    }

    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Waits for all tasks to end.
    pub(crate) fn join(self) {
        self.block_on(self.running.closed());
    }
}

pub(crate) struct Spawner {
    runtime: runtime::Handle,
    running: watch::Sender<()>,
}

impl Spawner {
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let running = self.running.subscribe();
        self.runtime.spawn(async move {
            task.await;
            drop(running);
        });
    }
}

impl libp2p::swarm::Executor for Spawner {
    fn exec(&self, task: BoxFuture<'static, ()>) {
        self.spawn(task);
    }
}
