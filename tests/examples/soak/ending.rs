//! The ways in which either end lets go.

use std::{future::poll_fn, pin::pin, task::Poll};

use closecode::{CloseCode, CodeRange, Connection, Message, Origin};
use rand::RngExt;

use crate::{
    Rng,
    tally::{Count, Tally},
};

/// Runs `work`, but drops it once it has been polled this often.
pub(crate) async fn within_polls<T>(mut polls: u32, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|cx| {
        polls -= 1;
        match work.as_mut().poll(cx) {
            Poll::Pending if polls == 0 => Poll::Ready(None),
            poll => poll.map(Some),
        }
    })
    .await
}

/// Closes, aborts, or leaves it to the drop. If the peer came first, it checks the peer's reason.
pub(crate) async fn end(connection: &dyn Connection, rng: &mut Rng, tally: &Tally) {
    let code = CloseCode::new(rng.random_range(0x1_0000..0x2_0000));
    match rng.random_range(0..5) {
        0 => {}
        1 => connection.abort(code, &code.to_string()).unwrap(),
        // The peer may be dead, and then data is left behind.
        _ => drop(connection.close(code, &code.to_string()).await),
    }
    let Some(info) = connection.close_info() else { return };
    assert_ne!(info.code(), CloseCode::PROTOCOL_VIOLATION, "{info}");
    if info.by() == Origin::Remote && info.code().range() == CodeRange::Application {
        assert_eq!(info.message().map(Message::as_str), Some(&*info.code().to_string()));
        tally.add(Count::CodesRead, 1);
    }
    tally.add(Count::Timeouts, info.is_timeout().into());
}
