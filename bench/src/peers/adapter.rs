//! Our adapters' connections, through the traits that applications use.

use anyhow::Result;
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt};

use crate::workloads::multiplexed::Connection;

pub(super) struct Adapter<C>(pub(super) C);

impl<C: closecode::Connection + 'static> Connection for Adapter<C> {
    type Stream = Compat<Box<dyn closecode::Stream>>;

    async fn open(&self) -> Result<Self::Stream> {
        Ok(self.0.open_stream().await?.compat())
    }

    async fn accept(&self) -> Option<Self::Stream> {
        Some(self.0.accept_stream().await.ok()?.compat())
    }
}
