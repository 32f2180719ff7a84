//! The hosts, and the two chains that run on them.
//!
//! ```text
//!                   relay
//!                     │ 2
//! encoder ─── 1 ── router ── 3 ─── decoder ─── 4 ─── player
//! ```
//!
//! The relayed chain goes from the encoder over IPv4 to the relay, over IPv6 to the decoder, and as
//! UDP to the player. The direct chain goes over IPv6 to the decoder's standard output. Its pipes
//! are never restarted, and have true clocks.

use std::time::Duration;

use closecode_tests::netns::Host;

use super::stage::Stage;
use crate::network::{
    clock, faketime,
    stream::{Arrival, Feed, Port, Viewer},
};

pub(super) const RELAYED: usize = 0;
pub(super) const DIRECT: usize = 1;
pub(super) const PASSPHRASE: &str = "open-sesame";
pub(super) const INGEST: &str = "srt://10.0.2.2:9000";
pub(super) const PLAYER: &str = "10.0.4.2";
/// The default, on each hop.
const LATENCY: Duration = Duration::from_millis(120);
/// How far behind the latency still counts as the present.
const LAG: Duration = Duration::from_millis(400);

/// A host on the router, and its stage of the relayed chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Site {
    Encoder,
    Relay,
    Decoder,
}

impl Site {
    pub(super) const ALL: [Self; 3] = [Self::Encoder, Self::Relay, Self::Decoder];

    pub(super) fn subnet(self) -> u8 {
        self as u8 + 1
    }
}

pub(super) struct Plant {
    pub(super) chains: [Chain; 2],
    pub(super) router: &'static Host,
    hosts: [&'static Host; 3],
}

impl Plant {
    pub(super) fn start() -> Self {
        // They last as long as the test's process.
        let keep = |host| &*Box::leak(Box::new(host));
        let router = keep(Host::router());
        let hosts @ [encoder, relay, decoder] = Site::ALL.map(|site| {
            let host = keep(Host::new());
            router.serve(host, site.subnet());
            host
        });
        let player = keep(Host::new());
        decoder.join(player, 4);
        faketime::prepare(router);

        let key = format!("?passphrase={PASSPHRASE}");
        let stages = [
            ("encoder", encoder, format!("udp://:5000 {INGEST}{key}")),
            ("relay", relay, format!("srt://:9000{key} srt://[::]:9001{key}&mode=listener")),
            ("decoder", decoder, format!("srt://[fd00:2::2]:9001{key} udp://{PLAYER}:6000")),
        ];
        let relayed = Chain {
            name: "relayed",
            stages: stages.map(|(name, host, ends)| Stage::start(name, host, ends, true)).into(),
            feed: Feed::start(encoder, 5000),
            viewer: Viewer::bind(player, "0.0.0.0:6000"),
            player: Some(player),
        };

        let stages = [
            ("sender", encoder, format!("udp://:5001 srt://[fd00:3::2]:9002{key}")),
            ("receiver", decoder, format!("srt://[::]:9002{key}&mode=listener -")),
        ];
        let mut stages = stages.map(|(name, host, ends)| Stage::start(name, host, ends, false));
        let direct = Chain {
            name: "direct",
            feed: Feed::start(encoder, 5001),
            viewer: Viewer::read(stages[1].program.output()),
            stages: stages.into(),
            player: None,
        };
        Self { chains: [relayed, direct], router, hosts }
    }

    pub(super) fn host(&self, site: Site) -> &'static Host {
        self.hosts[site as usize]
    }

    pub(super) fn stage(&mut self, site: Site) -> &mut Stage {
        &mut self.chains[RELAYED].stages[site as usize]
    }
}

pub(super) struct Chain {
    pub(super) name: &'static str,
    pub(super) feed: Feed,
    pub(super) stages: Vec<Stage>,
    pub(super) viewer: Viewer,
    player: Option<&'static Host>,
}

impl Chain {
    pub(super) fn assert_running(&mut self) {
        self.stages.iter_mut().for_each(Stage::assert_running);
    }

    /// A packet that comes early has had no time to be repaired.
    pub(super) fn is_on_time(&self, arrival: &Arrival) -> bool {
        let latency = LATENCY * (self.stages.len() as u32 - 1);
        // A stall during a handshake adds to that connection's latency.
        let latest = latency + LAG + clock::longest_stall();
        arrival.wall_transit >= latency * 2 / 3 && arrival.arrived - arrival.sent <= latest
    }

    /// Packets that came through, but found the viewer's socket full.
    pub(super) fn viewer_drops(&self) -> u64 {
        self.player.map_or(0, |host| Port::find(host, 6000).unwrap().drops)
    }
}
