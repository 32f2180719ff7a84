//! A bounded, lossy queue between those who log and the thread that writes.

use std::{
    io, mem,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// As many again may be with the thread.
const MAX_LINES: usize = 4096;

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<String>,
    /// How many came after `lines`, and found no room.
    dropped: u64,
    is_writing: bool,
}

impl Queue {
    /// Starts the thread. It writes `gap(n)` in the place of `n` lines that were dropped.
    pub(super) fn start(
        mut write: impl FnMut(String) + Send + 'static,
        gap: impl Fn(u64) -> String + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let queue = Arc::new(Self::default());
        let shared = queue.clone();
        thread::Builder::new().name("logs".into()).spawn(move || {
            loop {
                let State { lines, dropped, .. } = shared.next_batch();
                lines.into_iter().chain((dropped > 0).then(|| gap(dropped))).for_each(&mut write);
            }
        })?;
        Ok(queue)
    }

    /// Never waits for a write.
    pub(super) fn push(&self, line: String) {
        let mut state = self.lock();
        match state.lines.len() {
            MAX_LINES => state.dropped += 1,
            _ => state.lines.push(line),
        }
        if !state.is_writing {
            self.changed.notify_all();
        }
    }

    /// Waits until all is written, or for `limit`.
    pub(super) fn flush(&self, limit: Duration) {
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        drop(self.changed.wait_timeout_while(self.lock(), limit, is_busy));
    }

    fn next_batch(&self) -> State {
        let mut state = self.lock();
        state.is_writing = false;
        self.changed.notify_all();
        let state = self.changed.wait_while(state, |state| state.lines.is_empty());
        let writing = State { is_writing: true, ..State::default() };
        mem::replace(&mut state.unwrap_or_else(PoisonError::into_inner), writing)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.state)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::sync_channel;

    use super::*;

    #[test]
    fn what_a_stalled_writer_misses_is_counted_in_its_place() {
        let (stream, reader) = sync_channel(0);
        let write = move |line| stream.send(line).unwrap();
        let queue = Queue::start(write, |count| format!("{count} dropped")).unwrap();
        queue.push("first".into());
        while !queue.lock().is_writing {
            thread::yield_now();
        }
        (0..MAX_LINES + 7).for_each(|number| queue.push(number.to_string()));
        queue.flush(Duration::from_millis(1));

        let kept = (0..MAX_LINES).map(|number| number.to_string());
        for line in ["first".into()].into_iter().chain(kept).chain(["7 dropped".into()]) {
            assert_eq!(reader.recv_timeout(Duration::from_secs(30)), Ok(line));
        }
    }
}
