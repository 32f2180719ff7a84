//! Messages at a steady rate, on any number of connections.
//!
//! A message is its number, the time at which it was handed over, and content.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use futures::FutureExt;
use tokio::{
    runtime::Handle,
    time::{MissedTickBehavior, interval, sleep},
};

use crate::{
    clock,
    content::{self, Corrupt},
    protocol::{DelayRecorder, LATE, Load, MESSAGE_LEN, Report, Window, child},
};

const HEADER_LEN: usize = 16;
const BODY_LEN: usize = MESSAGE_LEN - HEADER_LEN;
const TICK: Duration = Duration::from_millis(1);

pub(crate) trait LiveSocket: Send + 'static {
    /// Where its reader is to run.
    fn runtime(&self) -> Handle {
        Handle::current()
    }

    /// A live source cannot wait, so a message that the socket refuses is lost.
    fn offer(&mut self, message: &[u8]);

    /// `None` once the connection has ended.
    fn next_message(&mut self) -> impl Future<Output = Option<&[u8]>> + Send;
}

/// The busy sockets come first.
pub(crate) async fn send(mut sockets: Vec<impl LiveSocket>, load: Load) -> Result<()> {
    let window = child::window().await?;
    let _idle = sockets.split_off(load.busy);
    if load.busy > 0 {
        tokio::spawn(hand_over(sockets, load, window));
    }
    child::conclude(Report::default()).await
}

pub(crate) async fn hand_over(mut sockets: Vec<impl LiveSocket>, load: Load, window: Window) {
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let (mut number, mut message) = (0, [0; MESSAGE_LEN]);
    loop {
        ticks.tick().await;
        let tick = clock::now();
        while load.due(&window, number) <= tick {
            let now = clock::now();
            // A sender that cannot keep up loses messages, and does not stretch the schedule.
            if now - load.due(&window, number) <= LATE {
                message[..8].copy_from_slice(&number.to_ne_bytes());
                message[8..HEADER_LEN].copy_from_slice(&now.to_ne_bytes());
                message[HEADER_LEN..].copy_from_slice(content::at(body_offset(number), BODY_LEN));
                sockets[number as usize % load.busy].offer(&message);
            }
            number += 1;
        }
    }
}

fn body_offset(number: u64) -> u64 {
    number.wrapping_mul(BODY_LEN as u64)
}

struct Tally {
    report: Report,
    delays: DelayRecorder,
}

/// The busy sockets come first. The idle ones get no task, which would count as their memory.
pub(crate) async fn receive(mut sockets: Vec<impl LiveSocket>, load: Load) -> Result<()> {
    let window = child::window().await?;
    let tally = Tally { report: Report::default(), delays: DelayRecorder::new() };
    let tally = Arc::new(Mutex::new(tally));
    for socket in sockets.drain(..load.busy) {
        let runtime = socket.runtime();
        let _entered = runtime.enter();
        child::spawn_vital(read_all(socket, load, window, tally.clone()));
    }

    clock::sleep_until(window.cutoff).await;
    while load.busy > 0 && tally.lock().unwrap().report.verified == 0 {
        sleep(TICK).await;
    }
    let is_open = sockets.iter_mut().all(|idle| idle.next_message().now_or_never().is_none());
    ensure!(is_open, "an idle connection has ended");
    let report = {
        let Tally { report, delays } = &*tally.lock().unwrap();
        Report { verified: report.verified + load.idle as u64, delays: delays.delays(), ..*report }
    };
    child::conclude(report).await
}

async fn read_all(
    mut socket: impl LiveSocket,
    load: Load,
    window: Window,
    tally: Arc<Mutex<Tally>>,
) -> Result<()> {
    let mut least_number = 0;
    while let Some(message) = socket.next_message().await {
        let now = clock::now();
        ensure!(message.len() == MESSAGE_LEN, Corrupt);
        let word = |at: usize| u64::from_ne_bytes(message[at..][..8].try_into().expect("8 bytes"));
        let (number, handed_over) = (word(0), word(8));
        ensure!(number >= least_number && handed_over <= now, Corrupt);
        content::verify(body_offset(number), &message[HEADER_LEN..])?;
        least_number = number + 1;

        let is_in_window = window.contains(load.due(&window, number));
        let mut tally = tally.lock().unwrap();
        tally.report.add_verified(1, is_in_window);
        if is_in_window {
            tally.delays.record(now - handed_over);
        }
    }
    Ok(())
}
