//! What the process holds.

use std::{alloc::System, fmt, fs, time::Duration};

use cap::Cap;
use tokio::{
    runtime::Handle,
    time::{Instant, sleep},
};

/// Far above the timeouts after which a killed peer is forgotten.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Counts live bytes. The resident size would also count what the allocator keeps for later.
#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

#[derive(Clone, Copy)]
pub(crate) struct Levels {
    pub(crate) heap: usize,
    tasks: usize,
    descriptors: usize,
}

impl Levels {
    pub(crate) fn now() -> Self {
        Self {
            heap: HEAP.allocated(),
            tasks: Handle::current().metrics().num_alive_tasks(),
            descriptors: fs::read_dir("/dev/fd").unwrap().count(),
        }
    }

    /// Waits until the process is back at these levels, with up to `slack` more bytes.
    pub(crate) async fn regained(self, slack: usize) -> Self {
        let start = Instant::now();
        loop {
            let now = Self::now();
            if (now.tasks, now.descriptors) == (self.tasks, self.descriptors)
                && now.heap <= self.heap.saturating_add(slack)
            {
                return now;
            }
            assert!(start.elapsed() < TIME_LIMIT, "a leak: {now}, up from {self}");
            // Nothing announces these figures.
            sleep(Duration::from_millis(50)).await;
        }
    }
}

impl fmt::Display for Levels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { heap, tasks, descriptors } = self;
        write!(f, "{} KiB of heap, {tasks} tasks, {descriptors} file descriptors", heap >> 10)
    }
}
