//! A UDP relay that plays a link between one sender and one receiver, and counts SRT's data packets.

mod lane;

use std::{
    io::ErrorKind,
    net::{SocketAddr, UdpSocket},
    num::NonZeroU64,
    sync::{Arc, Mutex},
    thread,
};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub(crate) use self::lane::Link;
use self::lane::{Fate, Lane};
use crate::{
    clock, loopback,
    protocol::{DelayRecorder, Report, child},
};

/// The report covers the window. Its delays are how late the relay itself was.
pub(crate) async fn run(link: Link, receiver_port: u16) -> Result<()> {
    let tally = Arc::new(Mutex::new(Tally::new()));
    let relay = Relay {
        socket: loopback::udp_socket(loopback::address(0))?,
        receiver: loopback::address(receiver_port),
        sender: None,
        forth: Lane::new(link),
        back: Lane::new(Link { seed: !link.seed, ..link }),
        tally: tally.clone(),
    };
    child::listening(relay.socket.local_addr()?.port());
    // The runtime's timers tick in milliseconds, in which the bottleneck sends eight packets.
    thread::spawn(move || relay.forward().unwrap_or_else(|error| child::fail(&error)));

    let window = child::window().await?;
    let take_at = async |time| {
        clock::sleep_until(time).await;
        let fresh = Tally::new();
        std::mem::replace(&mut *tally.lock().unwrap(), fresh)
    };
    take_at(window.start).await;
    let Tally { report, lateness } = take_at(window.end).await;
    child::conclude(Report { delays: lateness.delays(), ..report }).await
}

struct Tally {
    report: Report,
    lateness: DelayRecorder,
}

impl Tally {
    fn new() -> Self {
        Self { report: Report::default(), lateness: DelayRecorder::new() }
    }
}

struct Relay {
    socket: UdpSocket,
    receiver: SocketAddr,
    sender: Option<SocketAddr>,
    forth: Lane,
    back: Lane,
    tally: Arc<Mutex<Tally>>,
}

impl Relay {
    fn forward(mut self) -> Result<()> {
        rustix::thread::set_current_timer_slack(Some(NonZeroU64::MIN))?;
        let mut buffer = [0; 2048];
        loop {
            self.deliver()?;
            match self.socket.recv_from(&mut buffer) {
                Ok((len, from)) => self.admit(from, &buffer[..len]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.wait()?,
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn admit(&mut self, from: SocketAddr, datagram: &[u8]) {
        let (now, is_handshake) = (clock::now(), datagram.starts_with(&[0x80, 0]));
        if from == self.receiver {
            self.back.admit(now, datagram, is_handshake);
            return;
        }
        self.sender = Some(from);
        let fate = self.forth.admit(now, datagram, is_handshake);
        // A data packet has its first bit clear, and the retransmission flag in its fifth byte.
        if let [0..0x80, _, _, _, flags, ..] = datagram {
            let report = &mut self.tally.lock().unwrap().report;
            report.packets += 1;
            report.retransmitted += u64::from(flags & 0b100 != 0);
            report.overflowed += u64::from(fate == Fate::Overflowed);
        }
    }

    fn deliver(&mut self) -> Result<()> {
        for (lane, to) in [(&mut self.forth, Some(self.receiver)), (&mut self.back, self.sender)] {
            let Some(to) = to else { continue };
            while let Some((due, datagram)) = lane.take_arrived(clock::now()) {
                self.tally.lock().unwrap().lateness.record(clock::now() - due);
                self.socket.send_to(&datagram, to)?;
            }
        }
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        let next = self.forth.next_arrival().into_iter().chain(self.back.next_arrival()).min();
        let timeout = next.map(|time| Timespec::try_from(clock::until(time))).transpose()?;
        let mut sockets = [PollFd::new(&self.socket, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sockets, timeout.as_ref()))?;
        Ok(())
    }
}
