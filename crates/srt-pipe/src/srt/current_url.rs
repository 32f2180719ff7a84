//! A side's URL, which follows its `passphrasefile`.

use std::{future::pending, sync::Arc};

use srt_socket::{Url, UrlError};
use tokio::{sync::watch, task::spawn_blocking};

/// The last URL that could be read, and the first error.
#[derive(Clone)]
pub(super) struct CurrentUrl(watch::Sender<(Arc<Url>, Option<UrlError>)>);

impl CurrentUrl {
    pub(super) fn new(url: &Url) -> Self {
        Self(watch::Sender::new((Arc::new(url.clone()), None)))
    }

    /// A file that is being rewritten leaves the passphrase as it was.
    pub(super) async fn get(&self) -> Arc<Url> {
        let last = self.0.borrow().0.clone();
        if let Ok(reread) = spawn_blocking(move || last.reread_passphrase()).await {
            self.0.send_modify(|(url, first_error)| match reread {
                Ok(reread) => *url = Arc::new(reread),
                Err(error) => _ = first_error.get_or_insert(error),
            });
        }
        self.0.borrow().0.clone()
    }

    pub(super) async fn first_error(&self) -> UrlError {
        let mut changes = self.0.subscribe();
        let error = changes.wait_for(|(_, error)| error.is_some()).await.map(|it| it.1.clone());
        match error {
            Ok(Some(error)) => error,
            _ => pending().await,
        }
    }
}
