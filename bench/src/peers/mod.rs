//! The implementations in Rust, each fitted to the workloads.

mod adapter;
mod driven;
#[cfg(feature = "libp2p")]
mod libp2p;
mod quic;
mod srt;
mod srt_tokio;
mod udp;
mod udp_fan_out;
mod yamux;

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[cfg(feature = "libp2p")]
pub(crate) use self::libp2p::Carrier;
use crate::{
    protocol::{Job, Side},
    workloads::multiplexed,
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Peer {
    Srt,
    SrtEncrypted,
    SrtUnbatched,
    /// Each on a thread and a runtime of its own, beside the readers of its connections.
    SrtOnTwoWorkers,
    SrtTokio,
    /// Batched UDP with no protocol on top.
    Udp,
    QuicAdapter,
    Quinn,
    YamuxAdapter,
    Yamux,
    #[cfg(feature = "libp2p")]
    PlugIn(Carrier),
    #[cfg(feature = "libp2p")]
    Libp2p(Carrier),
}

impl Peer {
    pub(crate) async fn run(self, side: Side, job: Job) -> Result<()> {
        match self {
            Self::Srt | Self::SrtEncrypted | Self::SrtUnbatched | Self::SrtOnTwoWorkers => {
                srt::run(self, side, job).await
            }
            Self::SrtTokio => srt_tokio::run(side, job).await,
            Self::Udp => match job {
                Job::Live(load) => udp_fan_out::run(side, load).await,
                _ => udp::run(side).await,
            },
            Self::QuicAdapter => multiplexed::run(quic::Adapted::new(side)?, side, job).await,
            Self::Quinn => multiplexed::run(quic::Bare::new(side)?, side, job).await,
            Self::YamuxAdapter => multiplexed::run(yamux::adapted().await?, side, job).await,
            Self::Yamux => multiplexed::run(yamux::bare().await?, side, job).await,
            #[cfg(feature = "libp2p")]
            Self::PlugIn(carrier) => {
                multiplexed::run(libp2p::plug_in(carrier, side).await?, side, job).await
            }
            #[cfg(feature = "libp2p")]
            Self::Libp2p(carrier) => {
                multiplexed::run(libp2p::stock(carrier, side).await?, side, job).await
            }
        }
    }
}
