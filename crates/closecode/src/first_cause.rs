use std::sync::OnceLock;

use event_listener::Event;

/// Holds the reason for an ending: the first one recorded wins and never changes.
///
/// Adapters keep one per connection. It works with any async runtime.
#[derive(Debug)]
pub struct FirstCause<T> {
    cause: OnceLock<T>,
    recorded: Event,
}

impl<T> FirstCause<T> {
    /// Nothing recorded yet.
    pub const fn new() -> Self {
        Self { cause: OnceLock::new(), recorded: Event::new() }
    }

    /// Records `cause` unless another came first, and returns the one that stands.
    pub fn record(&self, cause: T) -> &T {
        let standing = self.cause.get_or_init(|| cause);
        self.recorded.notify(usize::MAX);
        standing
    }

    /// The cause, once there is one.
    pub fn get(&self) -> Option<&T> {
        self.cause.get()
    }

    /// Waits for the cause. Cancel-safe.
    pub async fn wait(&self) -> &T {
        loop {
            let recorded = self.recorded.listen();
            if let Some(cause) = self.get() {
                return cause;
            }
            recorded.await;
        }
    }
}

impl<T> Default for FirstCause<T> {
    fn default() -> Self {
        Self::new()
    }
}
