//! What goes wrong, and how it is put right.

use std::{thread::sleep, time::Duration};

use rand::{
    RngExt,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use rustix::process::Signal;

use super::{
    IDLE_TIMEOUT,
    plant::{DIRECT, INGEST, PASSPHRASE, PLAYER, Plant, RELAYED, Site},
};
use crate::network::{
    clock,
    program::{Program, TIME_LIMIT, closecode},
};

const STEP_SECONDS: i64 = 2;
const FREEZE: Duration = Duration::from_secs(STEP_SECONDS as u64);
/// How long a connection may take to follow a step of either end's clock.
const FOLLOW_STEP: Duration = Duration::from_secs(10);

/// A way to cut a site off.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cut {
    LinkDown,
    RouteRemoved,
    AddressRemoved,
    SendsRefused,
    RouterDrops,
    RouterRejects,
}

impl Cut {
    const ALL: [Self; 6] = [
        Self::LinkDown,
        Self::RouteRemoved,
        Self::AddressRemoved,
        Self::SendsRefused,
        Self::RouterDrops,
        Self::RouterRejects,
    ];
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Outage(Cut, Site, Duration),
    Loss {
        percent: u8,
        lasts: Duration,
    },
    MtuShrinks(Site, u16),
    OutputFlaps(Duration),
    ReaderPauses(Duration),
    Freeze(Site),
    /// As when a virtual machine is paused.
    ClockStandsStill(Site),
    ClockLeaps(Site),
    Rival,
    WrongPassphrase,
    Terminate(Site),
    Kill(Site),
}

impl Fault {
    /// Each kind once, in a random order.
    pub(super) fn round(random: &mut StdRng, has_restarts: bool) -> Vec<Self> {
        let site = |random: &mut StdRng| *Site::ALL.choose(random).unwrap();
        let time = |random: &mut StdRng, ms| Duration::from_millis(random.random_range(ms));
        let mut faults = vec![
            Self::Outage(
                *Cut::ALL.choose(random).unwrap(),
                site(random),
                IDLE_TIMEOUT + time(random, 500..4000),
            ),
            Self::Outage(*Cut::ALL.choose(random).unwrap(), site(random), time(random, 2000..4500)),
            Self::Loss { percent: random.random_range(5..40), lasts: time(random, 1000..2000) },
            Self::MtuShrinks(site(random), *[1280, 1400].choose(random).unwrap()),
            Self::OutputFlaps(time(random, 100..600)),
            Self::ReaderPauses(time(random, 2500..4000)),
            Self::Freeze(site(random)),
            Self::ClockStandsStill(site(random)),
            Self::ClockLeaps(site(random)),
            Self::Rival,
            Self::WrongPassphrase,
        ];
        faults.extend(Cut::ALL.map(|cut| Self::Outage(cut, site(random), time(random, 50..1500))));
        if has_restarts {
            faults.extend(Site::ALL.map(Self::Terminate));
            faults.extend(Site::ALL.map(Self::Kill));
        }
        faults.shuffle(random);
        faults
    }

    pub(super) fn is_restart(self) -> bool {
        matches!(self, Self::Terminate(_) | Self::Kill(_))
    }

    pub(super) fn is_kill(self) -> bool {
        matches!(self, Self::Kill(_))
    }

    /// Returns at the fault's end.
    pub(super) fn apply(self, plant: &mut Plant) {
        match self {
            Self::Outage(cut, site, lasts) => cut_off(plant, cut, site, lasts),
            Self::Loss { percent, lasts } => {
                plant.router.filter("forward", &format!("numgen random mod 100 < {percent} drop"));
                sleep(lasts);
                plant.router.clear_filters();
            }
            Self::MtuShrinks(site, mtu) => shrink_mtu(plant, site, mtu),
            // By its route, since a link that goes down loses the packet on it, and tells nobody.
            Self::OutputFlaps(lasts) => {
                plant.host(Site::Decoder).ip(&format!("route add unreachable {PLAYER}"));
                sleep(lasts);
                plant.host(Site::Decoder).ip(&format!("route delete unreachable {PLAYER}"));
            }
            Self::ReaderPauses(lasts) => {
                plant.chains[DIRECT].viewer.set_paused(true);
                sleep(lasts);
                plant.chains[DIRECT].viewer.set_paused(false);
            }
            Self::Freeze(site) => freeze(plant, site, 0),
            Self::ClockStandsStill(site) => {
                freeze(plant, site, -STEP_SECONDS);
                wait_for_step(site);
            }
            Self::ClockLeaps(site) => {
                plant.stage(site).step_clock(STEP_SECONDS);
                wait_for_step(site);
            }
            Self::Rival => call_in_vain(plant, PASSPHRASE),
            Self::WrongPassphrase => call_in_vain(plant, "not-the-passphrase"),
            Self::Terminate(site) => plant.stage(site).restart(Signal::TERM),
            Self::Kill(site) => plant.stage(site).restart(Signal::KILL),
        }
    }
}

fn cut_off(plant: &Plant, cut: Cut, site: Site, lasts: Duration) {
    let (router, host, subnet) = (plant.router, plant.host(site), site.subnet());
    let at_router = |verdict| {
        for way in ["iifname", "oifname"] {
            router.filter("forward", &format!("{way} net{subnet} {verdict}"));
        }
    };
    match cut {
        Cut::LinkDown => host.ip(&format!("link set net{subnet} down")),
        Cut::RouteRemoved => host.ip("route delete 0.0.0.0/0; route delete ::/0"),
        Cut::AddressRemoved => host.ip(&format!("address flush dev net{subnet} scope global")),
        Cut::SendsRefused => host.filter("output", &format!("oifname net{subnet} drop")),
        Cut::RouterDrops => at_router("drop"),
        Cut::RouterRejects => at_router("reject"),
    }
    sleep(lasts);
    match cut {
        Cut::LinkDown | Cut::RouteRemoved | Cut::AddressRemoved => {
            host.bring_up(subnet, 2);
            host.route_through(subnet);
        }
        Cut::SendsRefused => host.clear_filters(),
        Cut::RouterDrops | Cut::RouterRejects => router.clear_filters(),
    }
}

/// The stream must flow while the MTU is small, too.
fn shrink_mtu(plant: &Plant, site: Site, mtu: u16) {
    plant.router.set_mtu(plant.host(site), site.subnet(), mtu);
    for chain in &plant.chains {
        assert!(chain.viewer.flows(TIME_LIMIT), "the {} chain stands still", chain.name);
    }
    plant.router.set_mtu(plant.host(site), site.subnet(), 1500);
    // The hosts would remember the path's MTU for ten minutes.
    for site in Site::ALL {
        plant.host(site).ip("-4 route flush cache; -6 route flush cache");
    }
}

fn freeze(plant: &mut Plant, site: Site, clock_step: i64) {
    let stage = plant.stage(site);
    stage.program.signal(Signal::STOP);
    // A little over the step, so that the monotonic clock never runs backwards.
    sleep(FREEZE + FREEZE / 20);
    stage.step_clock(clock_step);
    stage.program.signal(Signal::CONT);
}

/// The relay passes its source's timing on, so its two connections follow one after the other.
fn wait_for_step(site: Site) {
    let connections = if site == Site::Relay { 2 } else { 1 };
    clock::sleep(FOLLOW_STEP * connections - super::BACK_WITHIN);
}

fn call_in_vain(plant: &Plant, passphrase: &str) {
    let endings = || plant.chains[RELAYED].stages[Site::Relay as usize].program.events("closed");
    let mut command = plant.host(Site::Decoder).command(closecode());
    let to = format!("{INGEST}?passphrase={passphrase}&conntimeo=30000");
    let before = endings();
    let rival = Program::start(command.args(["pipe", "--json", "udp://127.0.0.1:0", &to]));
    let is_refused = clock::within(TIME_LIMIT, || !rival.events("refused").is_empty());
    assert!(is_refused, "a second caller is not refused");
    assert_eq!(endings(), before, "a second caller has ended a connection");
}
