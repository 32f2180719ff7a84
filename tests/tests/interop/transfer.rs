use std::net::SocketAddr;

use closecode_tests::relay::{Link, Relay};
use srt_socket::{CloseNotice, Config};
use tokio::io::AsyncReadExt;

use crate::{
    files::Files,
    libsrt::{ANY_PORT, BOTH_ROLES, Role, SPARED, Session, bounded, receive_file, send_file, text},
};

const LARGE: u64 = 100_000_000;
const SMALL: u64 = 3_000_000;

fn lossy() -> Option<Link> {
    Some(Link { loss: 0.02, reorder: 0.02, seed: 1, spared: SPARED, ..Link::default() })
}

#[derive(Clone, Copy)]
struct Case<'a> {
    role: Role,
    bytes: u64,
    link: Option<Link>,
    bind: SocketAddr,
    options: &'a [&'a str],
}

impl Case<'_> {
    fn new(role: Role, bytes: u64, link: Option<Link>) -> Self {
        Self { role, bytes, link, bind: ANY_PORT, options: &[] }
    }

    async fn open(&self, job: [&str; 2]) -> Session {
        let arguments = [&job, self.options].concat();
        Session::open_with(self.role, self.bind, Config::stream(), self.link, &arguments).await
    }

    async fn send(self) {
        let files = Files::of_size(self.bytes);
        let mut session = self.open(["receive", text(&files.copy)]).await;
        send_file(&session.ours, &files.original).await;
        bounded(session.ours.close(CloseNotice::plain())).await.unwrap();
        session.peer.expect("closed").await;
        files.assert_same_hash();
        session.relay.inspect(assert_impaired);
    }

    async fn receive(self) {
        let files = Files::of_size(self.bytes);
        let mut session = self.open(["send", text(&files.original)]).await;
        if session.relay.is_some() {
            // libsrt sends one SHUTDOWN, which the relay may drop. So the length ends this read.
            let mut received = vec![0; self.bytes as usize];
            bounded((&session.ours).read_exact(&mut received)).await.unwrap();
            std::fs::write(&files.copy, received).unwrap();
        } else {
            receive_file(&session.ours, &files.copy).await;
        }
        session.peer.expect("closed").await;
        files.assert_same_hash();
        session.relay.inspect(assert_impaired);
    }
}

fn assert_impaired(relay: &Relay) {
    let data =
        [relay.to_server(), relay.to_client()].into_iter().max_by_key(|it| it.forwarded).unwrap();
    assert!(
        data.dropped > data.forwarded / 100 && data.reordered > data.forwarded / 100,
        "{data:?}"
    );
}

macro_rules! large_files {
    ($($name:ident: $role:ident, $link:expr, $direction:ident;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            Case::new(Role::$role, LARGE, $link).$direction().await;
        }
    )*};
}

large_files! {
    caller_sends_100_mb: Caller, None, send;
    caller_receives_100_mb: Caller, None, receive;
    listener_sends_100_mb: Listener, None, send;
    listener_receives_100_mb: Listener, None, receive;
    caller_sends_100_mb_with_loss_and_reordering: Caller, lossy(), send;
    caller_receives_100_mb_with_loss_and_reordering: Caller, lossy(), receive;
    listener_sends_100_mb_with_loss_and_reordering: Listener, lossy(), send;
    listener_receives_100_mb_with_loss_and_reordering: Listener, lossy(), receive;
}

async fn both_directions(case: Case<'_>) {
    case.send().await;
    case.receive().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn files_cross_the_sequence_wrap_under_loss() {
    both_directions(Case {
        options: &["isn=2147483000"],
        ..Case::new(Role::Listener, SMALL, lossy())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn files_cross_ipv6() {
    for role in BOTH_ROLES {
        both_directions(Case { bind: "[::1]:0".parse().unwrap(), ..Case::new(role, SMALL, None) })
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn files_cross_with_the_peers_small_mss_and_window() {
    for role in BOTH_ROLES {
        let options = &["mss=600", "fc=128"];
        both_directions(Case { options, ..Case::new(role, SMALL, None) }).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_receive_buffer_at_either_end_loses_nothing() {
    const BUFFER: u64 = 100_000;
    let full = async |filled: &dyn Fn() -> u64| {
        // The counters have no event to wait for.
        while filled() < BUFFER * 9 / 10 {
            tokio::task::yield_now().await;
        }
    };

    let files = Files::of_size(SMALL);
    let mut session = Session::open(
        Role::Caller,
        None,
        &["receive", text(&files.copy), "rcvbuf=100000", "hold=1"],
    )
    .await;
    let release = async {
        bounded(full(&|| session.ours.stats().bytes_acknowledged)).await;
        session.peer.nudge().await;
    };
    tokio::join!(send_file(&session.ours, &files.original), release);
    session.ours.close(CloseNotice::plain()).await.unwrap();
    session.peer.expect("closed").await;
    files.assert_same_hash();

    let files = Files::of_size(SMALL);
    let config = Config::stream().with_receive_buffer(BUFFER as usize).unwrap();
    let session =
        Session::open_with(Role::Caller, ANY_PORT, config, None, &["send", text(&files.original)])
            .await;
    bounded(full(&|| session.ours.stats().bytes_received)).await;
    receive_file(&session.ours, &files.copy).await;
    files.assert_same_hash();
}
