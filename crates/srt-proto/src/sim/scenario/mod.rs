//! Random scenarios over all modes and options, and what must hold in every one of them.

mod draw;
mod invariants;

use std::time::Duration;

use invariants::Watch;

use super::{Link, Node, Sim, Source, ms};
use crate::{CloseNotice, CloseReason, Config, GroupKind, Mode, fuzzing::Input};

/// Longer than any linger, closing period, idle timeout and latency together.
const WINDING_DOWN: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug)]
enum Opening {
    Call,
    Rendezvous,
    Group(GroupKind),
}

#[derive(Clone, Copy, Debug)]
enum Deed {
    Close(u32),
    Abort(u32),
    /// The process is killed, or every cable is pulled.
    Vanish,
    StopReading,
    ResumeReading,
    SendUserData,
    CallLink(usize),
    CloseLink(usize),
}

/// One way in one path. An outage has a start and a length.
#[derive(Clone, Debug)]
struct Way {
    link: Link,
    outages: Vec<(Duration, Duration)>,
}

#[derive(Clone, Debug)]
struct End {
    config: Config,
    clock_rate: f64,
    /// One for each path.
    ways: Vec<Way>,
    bytes: usize,
    source: Source,
    /// Counted from the end of the handshake.
    deeds: Vec<(Duration, Deed)>,
}

/// How hostile the network is, and so how much can be expected of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weather {
    /// A graceful close delivers everything and is heard.
    Fair,
    /// The connection may fail, but never tells a lie.
    Foul,
    /// Packets that no key protects are altered. The connection must end, and no more.
    Wild,
}

#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    seed: u64,
    opening: Opening,
    weather: Weather,
    /// The caller, and the listener.
    ends: [End; 2],
    /// Says which packets someone on the path replays and alters.
    tampering: Vec<u8>,
}

fn nodes(sim: &mut Sim) -> [&mut Node; 2] {
    [&mut sim.caller, &mut sim.listener]
}

impl Scenario {
    /// Returns whether the ends got as far as connecting. It panics if an invariant fails.
    pub(crate) fn run(&self) -> bool {
        let (mut sim, mut watch) = (self.open(), Watch::default());
        let mut check = |sim: &Sim| watch.check_step(self, sim);
        sim.run(WINDING_DOWN, |sim| {
            check(sim);
            sim.caller.conn().handshake_result().is_some()
        });
        let is_connected = sim.caller.conn().handshake_result().expect("no handshake ends").is_ok();

        let mut script = Input(&self.tampering);
        while !script.0.is_empty() {
            tamper(&mut sim, &mut script);
            sim.run_for(ms(script.pick(&[0, 0, 1, 5, 30])));
            check(&sim);
        }

        let began = sim.now;
        let mut deeds: Vec<_> = (self.ends.iter().enumerate())
            .flat_map(|(side, end)| end.deeds.iter().map(move |&(at, deed)| (at, side, deed)))
            .collect();
        deeds.sort_by_key(|&(at, ..)| at);
        for (at, side, deed) in deeds {
            sim.run(began + at - sim.now, |sim| {
                check(sim);
                false
            });
            act(&mut sim, side, deed);
        }

        nodes(&mut sim).into_iter().for_each(|node| node.reading = true);
        let is_over = |node: &Node| {
            let mut connections = node.connection.iter().chain(&node.links);
            connections.all(|it| it.is_drained() && it.poll_timeout().is_none())
        };
        let has_ended = sim.run(WINDING_DOWN, |sim| {
            check(sim);
            is_over(&sim.caller) && is_over(&sim.listener)
        });
        assert!(has_ended, "a connection never ends");
        self.check_outcome(&mut sim);
        is_connected
    }

    fn open(&self) -> Sim {
        let mut sim = Sim::new(Link::default(), self.seed);
        for _ in 1..self.ends[0].ways.len() {
            sim.add_path(Link::default(), self.seed);
        }
        let now = sim.now;
        for (node, end) in nodes(&mut sim).into_iter().zip(&self.ends) {
            for (path, Way { link, outages }) in end.ways.iter().enumerate() {
                node.path(path).link = *link;
                node.path(path).outages =
                    outages.iter().map(|&(at, length)| now + at..now + at + length).collect();
            }
            (node.clock_rate, node.checks_content) = (end.clock_rate, self.weather < Weather::Wild);
            node.logs_data = !self.tampering.is_empty();
            match end.config.mode {
                Mode::Stream => node.to_write = end.bytes,
                _ => node.source = Some(end.source),
            }
        }

        let [ours, theirs] = self.ends.each_ref().map(|end| end.config.clone());
        sim.verdict = Ok(theirs.clone());
        match self.opening {
            Opening::Call => sim.call(ours),
            Opening::Rendezvous => sim.meet(ours, theirs),
            Opening::Group(kind) => {
                sim.call_as_group(kind, ours);
                sim.call_link(0, 1);
            }
        }
        sim
    }
}

fn tamper(sim: &mut Sim, script: &mut Input<'_>) {
    let now = sim.now;
    let node = &mut *nodes(sim)[script.pick(&[0, 1])];
    let Some((_, datagram)) = node.control_log.iter().rev().cycle().nth(script.byte().into())
    else {
        return;
    };
    let mut datagram = datagram.clone();
    (0..script.byte() % 3).for_each(|_| script.mangle(&mut datagram));
    let path = usize::from(script.byte()) % (node.side_wires.len() + 1);
    node.path(path).send(now, &datagram);
}

fn notice(code: u32) -> CloseNotice {
    CloseNotice::engine(CloseReason::new(code)).with_message(&format!("because of {code}"))
}

fn act(sim: &mut Sim, side: usize, deed: Deed) {
    if let Deed::CallLink(path) = deed {
        sim.call_link(path, path as u16 % 3);
    }
    let now = sim.now;
    let node = &mut *nodes(sim)[side];
    let clock = node.clock(now);
    match (deed, &mut node.connection) {
        (Deed::Close(code), Some(connection)) => connection.close(clock, notice(code)),
        (Deed::Abort(code), Some(connection)) => connection.abort(clock, notice(code)),
        (Deed::SendUserData, Some(connection)) => drop(connection.send_user_data(7, b"tally")),
        (Deed::CloseLink(position), _) => {
            if let Some(link) = node.links.get_mut(position) {
                link.abort(clock, notice(999));
            }
        }
        (Deed::Vanish, _) => (0..=node.side_wires.len())
            .for_each(|path| node.path(path).outages.push(now..now + ms(1_000_000))),
        (Deed::StopReading, _) => node.reading = false,
        (Deed::ResumeReading, _) => node.reading = true,
        _ => {}
    }
}
