//! A runtime on a thread of its own, which stands for a process that can hang or be killed.

use std::thread::{self, JoinHandle};

use tokio::{
    runtime::{Builder, Runtime},
    sync::oneshot,
};

pub(crate) struct Process {
    stop: oneshot::Sender<()>,
    thread: JoinHandle<Runtime>,
}

impl Process {
    /// What `start` spawns runs in the process.
    pub(crate) fn spawn<T>(start: impl FnOnce() -> T) -> (Self, T) {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let started = {
            let _inside = runtime.enter();
            start()
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || {
            let _ = runtime.block_on(stopped);
            runtime
        });
        (Self { stop, thread }, started)
    }

    /// No task runs again. The sockets stay open until the result is dropped.
    pub(crate) fn hang(self) -> Hung {
        drop(self.stop);
        Hung(Some(self.thread.join().unwrap()))
    }

    /// QUIC sends nothing, because its tasks are dropped without another poll.
    pub(crate) fn kill(self) {
        drop(self.hang());
    }
}

pub(crate) struct Hung(Option<Runtime>);

impl Drop for Hung {
    fn drop(&mut self) {
        // A plain drop is not allowed inside the test's own runtime.
        self.0.take().unwrap().shutdown_background();
    }
}
