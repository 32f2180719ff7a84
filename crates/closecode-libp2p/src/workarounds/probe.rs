//! Reaches our substream through the wrappers that hide it inside a `libp2p::Stream`.
//!
//! The request waits in a thread-local while the stream is polled once with an empty buffer. The
//! substream that gets this very buffer carries it out. The buffer matters: a foreign muxer on a
//! relayed circuit may do I/O on one of our substreams during that poll.
//!
//! Pinned by `upstream::probe_*` in `tests/plugin`.

use std::{
    cell::Cell,
    task::{Context, Waker},
};

use closecode::{Error, ResetCode, WideCode};

#[derive(Clone, Copy)]
pub(crate) enum Request {
    Reset(ResetCode),
    ResetWide(WideCode),
}

thread_local! {
    static REQUEST: Cell<Option<(Request, *const u8)>> = const { Cell::new(None) };
    static ANSWER: Cell<Option<Result<(), Error>>> = const { Cell::new(None) };
}

pub(crate) fn send(
    request: Request,
    poll: impl FnOnce(&mut Context<'_>, &mut [u8]),
) -> Result<(), Error> {
    struct Disarm;
    impl Drop for Disarm {
        fn drop(&mut self) {
            REQUEST.set(None);
        }
    }
    let mut marker = [0];
    let _disarm = Disarm;
    REQUEST.set(Some((request, marker.as_ptr())));
    poll(&mut Context::from_waker(Waker::noop()), &mut marker[..0]);
    ANSWER.take().unwrap_or(Err(Error::Unsupported("reset codes")))
}

/// Takes the request, if `buffer` is its marker.
///
/// With `V1Lazy`, multistream-select does I/O of its own before it passes the marker on. So a
/// substream that `awaits_confirmation`, which no circuit does, takes the request on any call.
#[inline]
pub(crate) fn receive(buffer: &[u8], awaits_confirmation: bool) -> Option<Request> {
    if !buffer.is_empty() && !awaits_confirmation {
        return None;
    }
    let (request, marker) = REQUEST.get()?;
    (awaits_confirmation || buffer.as_ptr() == marker).then(|| {
        REQUEST.set(None);
        request
    })
}

pub(crate) fn answer(outcome: Result<(), Error>) {
    ANSWER.set(Some(outcome));
}
