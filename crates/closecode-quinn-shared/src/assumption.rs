//! Tells the user when quinn stops doing what an adapter relies on.

use std::sync::Once;

/// Something that quinn does without promising it. A test in a module `upstream` pins each.
#[derive(Debug)]
pub struct Assumption {
    consequence: &'static str,
    logged: Once,
}

impl Assumption {
    /// `consequence` says what was found, and what the adapter does instead.
    pub const fn new(consequence: &'static str) -> Self {
        Self { consequence, logged: Once::new() }
    }

    /// Logs an error, the first time.
    pub fn has_failed(&self) {
        self.logged.call_once(|| {
            tracing::error!("{}; use a version of quinn that closecode supports", self.consequence);
        });
    }
}
