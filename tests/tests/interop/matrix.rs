//! Every role, mode, key size and direction, on a clean link and at 5% loss.

use closecode_tests::relay::Link;
use futures::future::join_all;
use srt_socket::{CloseNotice, Config, KeyLength, KeyState, Mode, SendOptions};
use tokio::io::AsyncReadExt;

use crate::{
    files::Files,
    libsrt::{ANY_PORT, Role, SPARED, Session, bounded, send_file, text},
    messages,
};

const PAYLOAD: usize = 1456;

#[derive(Clone, Copy, Debug)]
struct Case {
    role: Role,
    mode: Mode,
    key: Option<KeyLength>,
    link: Option<Link>,
    we_send: bool,
}

impl Case {
    fn largest_message(self) -> usize {
        if self.mode == Mode::Live { 1316 } else { 5000 }
    }

    /// Ours, and libsrt's. Both change keys every 512 packets.
    ///
    /// libsrt 1.5.1 looks at its keys only when an ACK comes. If the time to announce one passes
    /// between two ACKs, it switches to a key that it never made, and may crash. So it is paced.
    /// We are paced so that the file does not end before a new key is confirmed.
    fn settings(self) -> (Config, String) {
        let (mut config, options) = match self.mode {
            Mode::Live => (Config::live(), "transtype=0 latency=900 pace=1000 filler=1"),
            Mode::Message => (Config::message(), "messageapi=1 pace=3000"),
            _ => (Config::stream().with_max_bandwidth(1_000_000).unwrap(), "pace=3000"),
        };
        let mut options = format!("{options} messages={}", self.largest_message());
        if let Some(key) = self.key {
            config = config
                .with_passphrase("0123456789")
                .unwrap()
                .with_key_length(key)
                .with_key_refresh(512, 255)
                .unwrap();
            options += &format!(
                " passphrase=0123456789 pbkeylen={} kmrefreshrate=512 kmpreannounce=255",
                key.bytes()
            );
        }
        (config, options)
    }

    /// Returns the messages that were sent and those that were received. A stream is one message.
    async fn transfer(self) -> [Vec<Vec<u8>>; 2] {
        let files = Files::of_size(if self.mode == Mode::Live { 800_000 } else { 1_200_000 });
        let (config, options) = self.settings();
        let job = if self.we_send {
            ["receive", text(&files.copy)]
        } else {
            ["send", text(&files.original)]
        };
        let arguments: Vec<_> = job.into_iter().chain(options.split_whitespace()).collect();
        let Session { mut ours, mut peer, relay } =
            Session::open_with(self.role, ANY_PORT, config, self.link, &arguments).await;

        let (is_stream, sent) =
            (self.mode == Mode::Stream, messages::split(&files.original, self.largest_message()));
        let received = if self.we_send {
            if is_stream {
                send_file(&ours, &files.original).await;
            } else {
                messages::send(&ours, &sent, SendOptions::default()).await;
            }
            bounded(ours.close(CloseNotice::plain())).await.unwrap();
            peer.expect("closed").await;
            messages::written_by_libsrt(&files.copy)
        } else if is_stream {
            let mut received = vec![0; sent.iter().map(Vec::len).sum()];
            bounded(ours.read_exact(&mut received)).await.unwrap();
            vec![received]
        } else {
            messages::receive(&ours, sent.len()).await
        };

        let (stats, state) = (
            ours.stats(),
            if self.key.is_some() { KeyState::Secured } else { KeyState::Unsecured },
        );
        assert_eq!(
            (stats.key_length, stats.send_key_state, stats.receive_key_state),
            (self.key, state, state),
            "{self:?}"
        );
        assert_eq!(
            stats.send_key_changes + stats.receive_key_changes > 0,
            self.key.is_some(),
            "{self:?}"
        );
        assert!(
            relay.is_none_or(|relay| relay.to_server().dropped + relay.to_client().dropped > 10)
        );
        [sent, received].map(|messages| if is_stream { vec![messages.concat()] } else { messages })
    }

    /// libsrt 1.5.1 changes keys on one thread while another encrypts, so now and then it marks one
    /// packet with the wrong key, which no receiver can tell. That alone earns a second run.
    async fn check(self) {
        let [mut sent, mut received] = self.transfer().await;
        if self.key.is_some()
            && !self.we_send
            && differ_within_one_packet(&sent.concat(), &received.concat())
        {
            eprintln!("libsrt garbled one packet, so this runs again: {self:?}");
            [sent, received] = self.transfer().await;
        }
        assert!(received == sent, "{self:?}");
    }
}

fn differ_within_one_packet(a: &[u8], b: &[u8]) -> bool {
    let differs = |&at: &usize| a.get(at) != b.get(at);
    let span = (0..a.len()).find(differs).zip((0..a.len()).rfind(differs));
    a.len() == b.len() && span.is_some_and(|(first, last)| last - first < PAYLOAD)
}

async fn run_all(mode: Mode, role: Role) {
    let keys = [None, Some(KeyLength::Aes128), Some(KeyLength::Aes192), Some(KeyLength::Aes256)];
    for loss in [None, Some(0.05)] {
        let cases = keys.into_iter().flat_map(|key| [(key, true), (key, false)]).zip(0..).map(
            |((key, we_send), seed)| {
                let link = loss.map(|loss| Link { loss, seed, spared: SPARED, ..Link::default() });
                tokio::spawn(Case { role, mode, key, link, we_send }.check())
            },
        );
        join_all(cases).await.into_iter().for_each(Result::unwrap);
    }
}

macro_rules! matrix {
    ($($name:ident: $mode:ident, $role:ident;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            run_all(Mode::$mode, Role::$role).await;
        }
    )*};
}

matrix! {
    live_caller: Live, Caller;
    live_listener: Live, Listener;
    live_rendezvous: Live, Rendezvous;
    message_caller: Message, Caller;
    message_listener: Message, Listener;
    message_rendezvous: Message, Rendezvous;
    stream_caller: Stream, Caller;
    stream_listener: Stream, Listener;
    stream_rendezvous: Stream, Rendezvous;
}
