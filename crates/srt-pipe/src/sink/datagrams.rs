//! Writing a UDP sink. A send that fails is a loss, since the route or the link may come back.

use tokio::select;

use super::{Pacer, parts};
use crate::{
    DropCause, Ending, Side, Warning,
    ending::cannot,
    shared::Shared,
    transport_stream::Splitter,
    udp::{MAX_DATAGRAM, UdpSender},
};

/// Fails at the end if a source that is not live has lost anything.
pub(super) async fn write_all(
    shared: &Shared<'_>,
    socket: &UdpSender,
    packet_size: usize,
) -> Result<(), Ending> {
    let (mut pacer, mut splitter) = (Pacer::new(shared.settings.rate), Splitter::default());
    let mut first_error = None;
    let mut send = async |part: &[u8]| {
        pacer.wait(part.len()).await;
        let sent = select! {
            biased;
            sent = socket.send(part) => sent,
            never = shared.queue.drop_when_stale() => match never {},
        };
        let Err(error) = sent else {
            shared.state.count_bytes(part.len());
            return true;
        };
        first_error.get_or_insert_with(|| {
            let error = cannot(format!("write to {socket}"), error);
            shared.warn(Warning::SendFailed(error.to_string()));
            error
        });
        false
    };
    while let Some(chunk) = shared.queue.pop().await {
        let limit = if chunk.is_message { MAX_DATAGRAM } else { packet_size };
        let mut failed = 0;
        for part in parts(shared, &mut splitter, &chunk, limit) {
            failed += u64::from(!send(part).await);
        }
        shared.settle(chunk, DropCause::SendFailed, failed);
    }
    if let Some(rest) = splitter.flush() {
        send(rest).await;
    }
    match first_error {
        Some(error) if !shared.is_live => Err(Ending::Failed { side: Side::Sink, error }),
        _ => Ok(()),
    }
}
