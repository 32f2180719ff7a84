//! yamux on a connection that has close codes of its own.

use std::{
    io::ErrorKind,
    sync::{Arc, Mutex},
    time::Duration,
};

use closecode::{
    Capabilities, CloseCode, CloseInfo, Connection as _, Error, FirstCause, Origin, Stream,
    async_trait,
};
use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncRead, AsyncWrite};
use tokio::{join, time::Instant};

use crate::support::*;

const ABORT_TIMEOUT: Duration = Duration::from_millis(500);

/// Its `close` waits until the test says whether the data was acknowledged, or until an abort.
#[derive(Debug, Default)]
struct Carrier {
    calls: Mutex<Vec<String>>,
    reason: FirstCause<CloseInfo>,
    acknowledged: FirstCause<bool>,
}

impl Carrier {
    fn calls(&self) -> Vec<String> {
        self.calls.lock().unwrap().clone()
    }

    /// Returns whether this call ended it.
    fn note_call(&self, name: &str, code: CloseCode, message: &str) -> bool {
        self.calls.lock().unwrap().push(format!("{name} {code} {message}").trim().into());
        let was_open = self.reason.get().is_none();
        self.reason.record(CloseInfo::local(code));
        was_open
    }
}

#[async_trait]
impl closecode::Connection for Carrier {
    fn capabilities(&self) -> Capabilities {
        Capabilities::NONE
    }

    async fn open_stream(&self) -> Result<Box<dyn Stream>, Error> {
        Err(Error::Unsupported("streams"))
    }

    async fn accept_stream(&self) -> Result<Box<dyn Stream>, Error> {
        Err(Error::Unsupported("streams"))
    }

    async fn close(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        if self.note_call("close", code, message) && !*self.acknowledged.wait().await {
            return Err(Error::undelivered(None));
        }
        Ok(())
    }

    fn abort(&self, code: CloseCode, message: &str) -> Result<(), Error> {
        self.note_call("abort", code, message);
        self.acknowledged.record(false);
        Ok(())
    }

    async fn closed(&self) -> CloseInfo {
        self.reason.wait().await.clone()
    }

    fn close_info(&self) -> Option<CloseInfo> {
        self.reason.get().cloned()
    }
}

fn over(
    io: impl AsyncRead + AsyncWrite + Send + 'static,
    config: Config,
) -> (Connection, Arc<Carrier>) {
    let carrier = Arc::new(Carrier::default());
    (Connection::over(io, carrier.clone(), Role::Client, config), carrier)
}

fn connect(capacity: usize, config: Config) -> (Connection, Arc<Carrier>, RawPeer) {
    let (near, far) = pipe(capacity);
    let (ours, carrier) = over(near, config);
    (ours, carrier, RawPeer(far))
}

#[tokio::test(start_paused = true)]
async fn a_close_sends_its_frames_and_then_closes_the_carrier_while_it_reads_on() {
    for (secure, call) in [(false, "close GATED why"), (true, "close GATED")] {
        let (ours, carrier, mut peer) =
            connect(NARROW, Config::default().with_secure_channel(secure));
        let _stream = open_with(&ours, &[0; 1000]).await;
        let far_end = async {
            idle().await;
            assert!(carrier.calls().is_empty());
            let expected = [data(1, SYN, &[0; 1000]), note(0x1007, b"why"), go_away(0x1007)];
            assert_eq!(peer.receive().await, expected);
            assert!(!peer.sees_end_of_input().await, "the byte stream was half-closed");
            peer.send(&[data(1, ACK, &[0; 50 * NARROW])]).await;
            carrier.acknowledged.record(true);
        };
        assert!(join!(ours.close(CloseCode::GATED, "why"), far_end).0.is_ok());
        assert_eq!(carrier.calls(), [call]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_carriers_undelivered_is_passed_on() {
    let (ours, carrier, _peer) = connect(ROOMY, Config::default());
    carrier.acknowledged.record(false);
    assert!(matches!(now(ours.close(CloseCode::CLOSE, "")).await, Err(Error::Undelivered { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_slow_carrier_is_aborted_at_the_deadline() {
    for (abort, deadline) in [(false, CLOSE_TIMEOUT), (true, ABORT_TIMEOUT)] {
        let (ours, carrier, _peer) = connect(ROOMY, Config::default());
        let start = Instant::now();
        if abort {
            ours.abort(CloseCode::GATED, "").unwrap();
        }
        assert_eq!(ours.close(CloseCode::GATED, "").await.is_ok(), abort);
        assert_eq!(start.elapsed(), deadline);
        assert_eq!(carrier.calls(), ["close GATED", "abort GATED"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_abort_shortens_the_wait_for_the_carrier() {
    let (ours, carrier, _peer) = connect(ROOMY, Config::default());
    assert!(at_once(ours.close(CloseCode::SHUTDOWN, "")).await.is_none());
    let start = Instant::now();
    ours.abort(CloseCode::GATED, "").unwrap();
    ours.close(CloseCode::GATED, "").await.unwrap();
    assert_eq!(start.elapsed(), ABORT_TIMEOUT);
    assert_eq!(carrier.calls(), ["close SHUTDOWN", "abort SHUTDOWN"]);
}

#[tokio::test(start_paused = true)]
async fn the_carrier_sends_the_code_if_the_go_away_cannot_be_written() {
    for (on_write, took) in [
        (Then::Block, CLOSE_TIMEOUT + ABORT_TIMEOUT),
        (Then::Fail(ErrorKind::Other), Duration::ZERO),
    ] {
        let mut script = Script::new([]);
        (script.on_write, script.at_end) = (on_write, Then::Block);
        let (ours, carrier) = over(script, Config::default());
        let _stream = open_with(&ours, b"stuck").await;
        let start = Instant::now();
        assert!(matches!(
            ours.close(CloseCode::GATED, "why").await,
            Err(Error::Undelivered { .. })
        ));
        assert_eq!(start.elapsed(), took);
        assert_eq!(carrier.calls(), ["abort GATED why", "close GATED why"]);
    }
}

#[tokio::test(start_paused = true)]
async fn buffered_bytes_come_before_the_carriers_record() {
    let stream = encode(&[data(2, SYN | FIN, b"buffered")]);
    for (tail, code) in [
        (encode(&[go_away(0x1007)]), CloseCode::GATED),
        (encode(&[go_away(0)]), CloseCode::NONE),
        (encode(&[note(0x10FF, b"")]), CloseCode::CLOSE),
        (vec![], CloseCode::SHUTDOWN),
        (encode(&[go_away(0x1007)])[..7].to_vec(), CloseCode::SHUTDOWN),
    ] {
        for at_end in [Then::Succeed, Then::Fail(ErrorKind::ConnectionAborted)] {
            let mut script = Script::new(stream.chunks(5).chain([&*tail]));
            (script.on_write, script.at_end) = (Then::Block, at_end);
            let (ours, carrier) = over(script, Config::default().with_secure_channel(true));
            carrier.reason.record(CloseInfo::remote(CloseCode::SHUTDOWN));

            let reason = now(ours.closed()).await;
            assert_eq!((reason.by(), reason.code()), (Origin::Remote, code));
            assert_eq!(reason.is_authenticated(), code != CloseCode::SHUTDOWN);
            let (data, end) = read_all(&mut accept(&ours).await).await;
            assert_eq!((&*data, end.is_ok()), (&b"buffered"[..], true));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_carriers_end_is_noticed_with_writes_blocked_and_reading_stalled() {
    let mut script = Script::new([&*encode(&vec![ping(1); 5000])]);
    script.on_write = Then::Block;
    let (ours, carrier) = over(script, Config::default());
    assert_eq!(at_once(ours.closed()).await, None);
    carrier.reason.record(CloseInfo::timeout());
    assert!(now(ours.closed()).await.is_timeout());
}

#[tokio::test(start_paused = true)]
async fn the_carriers_end_is_noticed_if_the_input_never_ends() {
    let (ours, carrier, _peer) = connect(ROOMY, Config::default());
    let start = Instant::now();
    let reason = carrier.reason.record(CloseInfo::remote(CloseCode::GATED));
    assert_eq!(ours.closed().await, *reason);
    assert_eq!(start.elapsed(), GRACE);
}

#[tokio::test(start_paused = true)]
async fn the_carriers_end_stops_a_blocked_close() {
    let (ours, carrier, _peer) = connect(NARROW, Config::default());
    let _stream = open_with(&ours, &[0; 1000]).await;
    let carrier_ends = async {
        idle().await;
        carrier.reason.record(CloseInfo::timeout());
    };
    let (closed, ()) = join!(now(ours.close(CloseCode::CLOSE, "")), carrier_ends);
    assert!(matches!(closed, Err(Error::Undelivered { .. })));
}

#[tokio::test(start_paused = true)]
async fn the_receiver_leaves_the_closer_time_to_close_the_carrier() {
    for closer_follows_up in [true, false] {
        let (ours, carrier, mut peer) = connect(ROOMY, Config::default());
        carrier.acknowledged.record(true);
        peer.send(&[go_away(0x1007)]).await;
        assert_eq!(now(ours.closed()).await.code(), CloseCode::GATED);
        peer.receive().await;
        assert!(!peer.sees_end_of_input().await && carrier.calls().is_empty());

        if closer_follows_up {
            carrier.reason.record(CloseInfo::remote(CloseCode::GATED));
        } else {
            tokio::time::advance(GRACE).await;
        }
        now(ours.close(CloseCode::SHUTDOWN, "")).await.unwrap();
        assert_eq!(carrier.calls(), ["close NONE"]);
    }
}
