//! Random scenarios over all modes and options, and what must hold in every one of them.

mod draw;
mod invariants;

use std::time::Duration;

use invariants::Monitor;

use super::{EventLog, Node, Path, Sim, Source, ms};
use crate::{
    CloseNotice, CloseReason, Config, GroupKind, Mode, OptionValue, SocketOption, fuzzing::Input,
};

/// Longer than any linger, closing period, idle timeout and latency together.
const WINDING_DOWN: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug)]
enum Setup {
    Call,
    Rendezvous,
    Group(GroupKind),
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Close(u32),
    Abort(u32),
    /// The process is killed, or every cable is pulled.
    Vanish,
    StopReading,
    ResumeReading,
    SendUserData,
    AddLink(usize),
    CloseLink(usize),
    SetOption(SocketOption, i64),
    Coalesce,
}

/// One direction of one path. An outage has a start and a length.
#[derive(Clone, Debug)]
struct Direction {
    path: Path,
    outages: Vec<(Duration, Duration)>,
}

#[derive(Clone, Debug)]
struct End {
    config: Config,
    clock_rate: f64,
    /// One for each path.
    directions: Vec<Direction>,
    bytes: usize,
    source: Source,
    /// Counted from the end of the handshake.
    actions: Vec<(Duration, Action)>,
}

/// How hostile the network is, and so how much can be expected of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Network {
    /// A graceful close delivers everything and is heard.
    Good,
    /// The connection may fail, but never tells a lie.
    Lossy,
    /// Packets that no key protects are altered. The connection must end, and no more.
    Corrupting,
}

#[derive(Clone, Debug)]
pub(crate) struct Scenario {
    seed: u64,
    setup: Setup,
    network: Network,
    /// The caller, and the listener.
    ends: [End; 2],
    /// Says which packets someone on the path replays and alters.
    tampering: Vec<u8>,
}

/// How far a scenario got, which shows that the invariants were put to the test.
pub(crate) struct Coverage {
    pub(crate) is_connected: bool,
    /// A link of a group ended, was dialed again, and connected.
    pub(crate) has_link_returned: bool,
}

fn nodes(sim: &mut Sim) -> [&mut Node; 2] {
    [&mut sim.caller, &mut sim.listener]
}

impl Scenario {
    pub(crate) fn new(seed: u64) -> Self {
        draw::scenario(seed)
    }

    /// A short one on a good network, with someone on the path.
    pub(crate) fn tampered(seed: u64, script: &[u8]) -> Self {
        let mut scenario =
            Self { network: Network::Corrupting, tampering: script.to_vec(), ..Self::new(seed) };
        for end in &mut scenario.ends {
            (end.bytes, end.source.count) = (end.bytes.min(20_000), end.source.count.min(30));
            end.config = end.config.clone().with_linger(ms(500)).unwrap();
            end.directions.fill(Direction {
                path: Path { loss: 0.05, ..Path::with_rtt(ms(4)) },
                outages: Vec::new(),
            });
            end.actions.iter_mut().for_each(|(at, _)| *at /= 50);
            end.actions.push((ms(200), Action::Vanish));
        }
        scenario
    }

    /// Panics if an invariant fails.
    pub(crate) fn run(&self) -> Coverage {
        let (mut sim, mut monitor) = (self.open(), Monitor::default());
        let mut check = |sim: &Sim| monitor.check_step(self, sim);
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
        let mut actions: Vec<_> = (self.ends.iter().enumerate())
            .flat_map(|(side, end)| end.actions.iter().map(move |&(at, action)| (at, side, action)))
            .collect();
        actions.sort_by_key(|&(at, ..)| at);
        for (at, side, action) in actions {
            sim.run(began + at - sim.now, |sim| {
                check(sim);
                false
            });
            act(&mut sim, side, action);
        }

        nodes(&mut sim).into_iter().for_each(|node| node.reading = true);
        let is_over = |node: &Node| {
            node.connections().all(|it| it.is_drained() && it.poll_timeout().is_none())
                && node.group.as_ref().is_none_or(|group| group.poll_timeout().is_none())
        };
        let has_ended = sim.run(WINDING_DOWN, |sim| {
            check(sim);
            is_over(&sim.caller) && is_over(&sim.listener)
        });
        assert!(has_ended, "a connection never ends");
        invariants::check_outcome(self, &mut sim);
        Coverage { is_connected, has_link_returned: monitor.has_link_returned }
    }

    fn open(&self) -> Sim {
        let mut sim = Sim::new(Path::default(), self.seed);
        for _ in 1..self.ends[0].directions.len() {
            sim.add_path(Path::default(), self.seed);
        }
        let now = sim.now;
        for (node, end) in nodes(&mut sim).into_iter().zip(&self.ends) {
            for (index, Direction { path, outages }) in end.directions.iter().enumerate() {
                node.path(index).path = *path;
                node.path(index).outages =
                    outages.iter().map(|&(at, length)| now + at..now + at + length).collect();
            }
            (node.clock_rate, node.checks_content) =
                (end.clock_rate, self.network < Network::Corrupting);
            node.event_log = Some(EventLog::default());
            node.logs_data = !self.tampering.is_empty();
            match end.config.mode {
                Mode::Stream => node.to_write = end.bytes,
                _ => node.source = Some(end.source),
            }
        }

        let [ours, theirs] = self.ends.each_ref().map(|end| end.config.clone());
        sim.verdict = Ok(theirs.clone());
        match self.setup {
            Setup::Call => sim.call(ours),
            Setup::Rendezvous => sim.meet(ours, theirs),
            Setup::Group(kind) => {
                sim.call_group(kind, ours);
                sim.add_link(0, 1).unwrap();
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

fn act(sim: &mut Sim, side: usize, action: Action) {
    if let Action::AddLink(path) = action {
        // The group may have ended.
        sim.add_link(path, path as u16 % 3).ok();
    }
    let now = sim.now;
    let node = &mut *nodes(sim)[side];
    let clock = node.clock(now);
    match (action, node.try_conn_mut()) {
        (Action::Close(code), Some(connection)) => connection.close(clock, notice(code)),
        (Action::Abort(code), Some(connection)) => connection.abort(clock, notice(code)),
        (Action::SendUserData, Some(connection)) => drop(connection.send_user_data(7, b"tally")),
        (Action::CloseLink(position), _) => {
            let id =
                node.group.iter().flat_map(|group| group.links()).nth(position).map(|link| link.id);
            if let Some(id) = id {
                assert!(node.group_mut().close_link(id, notice(999)));
                node.closed_links.push((id, now));
            }
        }
        (Action::SetOption(option, value), Some(connection)) => {
            connection.set_option(clock, option, OptionValue::Int(value)).unwrap();
        }
        (Action::Coalesce, Some(connection)) => connection.set_coalescing(true),
        (Action::Vanish, _) => (0..=node.side_wires.len())
            .for_each(|path| node.path(path).outages.push(now..now + ms(1_000_000))),
        (Action::StopReading, _) => node.reading = false,
        (Action::ResumeReading, _) => node.reading = true,
        _ => {}
    }
}
