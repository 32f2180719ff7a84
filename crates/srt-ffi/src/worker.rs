//! The threads that drive the ports, and those that call the program.

use std::{
    cell::Cell,
    io,
    num::NonZero,
    sync::{Arc, mpsc},
    thread,
};

use tokio::{runtime, sync::oneshot, task::AbortHandle};

use crate::{abi::SRT_ERRNO::*, error::Result};

thread_local! {
    static IS_OURS: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread may wait for a callback, or for a worker's end. One in a callback may not.
pub(crate) fn may_wait() -> bool {
    !IS_OURS.get() && !crate::log::is_in_handler()
}

/// From a worker's task: runs what may block, or call the program, on a callback thread. `None` if it
/// panicked or the library is stopping.
pub(crate) async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    tokio::task::spawn_blocking(work).await.ok()
}

/// One thread with a runtime of its own. Each port holds the one that drives it.
#[derive(Debug)]
pub(crate) struct Worker(runtime::Handle);

impl Worker {
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.0.spawn(task).abort_handle()
    }

    /// Waits for a short task. Entering the runtime here would need thread-locals, which may be gone.
    pub(crate) fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let (sender, outcome) = mpsc::sync_channel(1);
        self.spawn(async move { drop(sender.send(task.await)) });
        outcome.recv().map_err(|_| SRT_ESCLOSED.because("the library has been cleaned up"))
    }
}

#[derive(Debug)]
struct Running {
    worker: Arc<Worker>,
    stop: oneshot::Sender<()>,
    thread: thread::JoinHandle<()>,
}

impl Running {
    fn start() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .thread_name("srt-callback")
            .on_thread_start(|| IS_OURS.set(true))
            .build()?;
        let (worker, (stop, stopped)) = (Worker(runtime.handle().clone()), oneshot::channel());
        let thread = thread::Builder::new().name("srt-worker".to_owned()).spawn(move || {
            IS_OURS.set(true);
            runtime.block_on(stopped).ok();
        })?;
        Ok(Self { worker: Arc::new(worker), stop, thread })
    }
}

/// Up to one for each core, started as ports need them.
#[derive(Debug, Default)]
pub(crate) struct Workers(Vec<Running>);

impl Workers {
    /// The one with the fewest ports.
    pub(crate) fn choose(&mut self) -> Result<Arc<Worker>> {
        let cores = || thread::available_parallelism().map_or(1, NonZero::get);
        let workers = self.0.iter().map(|running| &running.worker);
        if let Some(worker) = workers.min_by_key(|worker| Arc::strong_count(worker))
            && (Arc::strong_count(worker) == 1 || self.0.len() >= cores())
        {
            return Ok(worker.clone());
        }
        let running = Running::start().map_err(|error| SRT_ETHREAD.because_of(error))?;
        let worker = running.worker.clone();
        self.0.push(running);
        Ok(worker)
    }

    pub(crate) fn contains(&self, worker: &Arc<Worker>) -> bool {
        self.0.iter().any(|running| Arc::ptr_eq(&running.worker, worker))
    }

    /// Frees their ports, and waits for their threads and any callback that is running.
    pub(crate) fn stop(self) {
        for Running { stop, thread, .. } in self.0 {
            drop(stop);
            if may_wait() {
                thread.join().ok();
            }
        }
    }
}
