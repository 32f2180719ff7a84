//! One trial, run with our command and with srt-live-transmit side by side.

use std::{process::Command, sync::Mutex, thread, time::Duration};

use closecode_tests::netns::Host;

use super::{
    clock,
    program::{Program, TIME_LIMIT, closecode},
    stream::{Port, Viewer},
};

const CONTROL: &str = "srt-live-transmit";
/// The control fails some trials, and waiting for it proves nothing.
const CONTROL_PATIENCE: Duration = Duration::from_secs(2);

/// One of the two programs, and the copies of it that a trial has started.
pub(super) struct Tool {
    pub(super) is_control: bool,
    running: Mutex<Vec<Program>>,
}

impl Tool {
    pub(super) fn name(&self) -> &'static str {
        if self.is_control { CONTROL } else { "closecode" }
    }

    /// A pipe that is left to the trial.
    pub(super) fn spawn(&self, host: &Host, from: &str, to: &str, reconnects: bool) -> Program {
        let mut command = host.command(if self.is_control { CONTROL.into() } else { closecode() });
        if self.is_control {
            command.arg(if reconnects { "-a:yes" } else { "-a:no" });
        } else {
            command.args(["pipe", "--json"]).args(reconnects.then_some("--reconnect"));
        }
        Program::start(command.args([from, to]))
    }

    /// A pipe that runs until the trial is over. Returns once it has bound FROM, unless that calls.
    pub(super) fn pipe(&self, host: &Host, from: &str, to: &str, reconnects: bool) {
        let mut program = self.spawn(host, from, to, reconnects);
        if from.starts_with("udp:") || from.contains("mode=listener") {
            let (address, _) = from.split_once('?').unwrap_or((from, ""));
            let port = address.rsplit(':').next().unwrap().parse().unwrap();
            let is_ready = || Port::find(host, port).is_some() || program.exit_status().is_some();
            clock::within(self.time_limit(), is_ready);
        }
        self.running.lock().unwrap().push(program);
    }

    pub(super) fn time_limit(&self) -> Duration {
        if self.is_control { CONTROL_PATIENCE } else { TIME_LIMIT }
    }

    pub(super) fn reaches(&self, viewer: &Viewer) -> bool {
        viewer.flows(self.time_limit())
    }
}

/// We must pass `trial` whatever the control does, so we do at least as well, and a bad day for the
/// control fails nothing. Both results are printed.
pub(super) fn compare(name: &str, trial: impl Fn(&Tool) -> bool + Sync) {
    let found = Command::new(CONTROL).arg("-version").output();
    found.expect("srt-live-transmit is missing; tests/interop.sh installs it");
    let [ours, control] =
        [false, true].map(|is_control| Tool { is_control, running: Mutex::default() });
    let (we_pass, it_passes) = thread::scope(|scope| {
        let control = scope.spawn(|| trial(&control));
        (trial(&ours), control.join().unwrap_or(false))
    });
    drop(control);
    let [we, it] = [we_pass, it_passes].map(|passes| if passes { "passes" } else { "fails" });
    println!("{name}: closecode {we}, {CONTROL} {it}");
    assert!(we_pass, "{name}");
}
