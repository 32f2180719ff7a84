//! One pipe of a chain, through its restarts.

use std::{
    fmt, fs,
    time::{SystemTime, UNIX_EPOCH},
};

use closecode_tests::netns::Host;
use rustix::process::Signal;
use serde_json::Value;

use crate::network::{
    clock, faketime,
    program::{Program, TIME_LIMIT, closecode},
};

/// Room for buffers that an outage fills. Keeping every packet would pass it within a minute.
const MEMORY_ABOVE_START_KB: u64 = 12 << 10;
/// For a process that has met most faults. Its first long outage may still come, and take 4 MB.
const MEMORY_CREEP_KB: u64 = 5 << 10;
const FAULTS_TO_WARM_UP: usize = 40;
/// The last connection's socket may not be closed yet.
const FILES_ABOVE_START: usize = 3;

#[derive(Clone, Copy)]
struct Level {
    /// Without the program's own pages, which the system loads and evicts as it likes.
    resident_kb: u64,
    files: usize,
}

pub(super) struct Stage {
    name: &'static str,
    host: &'static Host,
    /// FROM and TO.
    ends: String,
    /// Seconds ahead of the true clock, if it runs under libfaketime.
    clock_offset: Option<i64>,
    pub(super) program: Program,
    /// This process's, after each fault.
    levels: Vec<Level>,
}

impl Stage {
    pub(super) fn start(
        name: &'static str,
        host: &'static Host,
        ends: String,
        can_step: bool,
    ) -> Self {
        let clock_offset = can_step.then_some(0);
        let program = launch(name, host, &ends, clock_offset);
        Self { name, host, ends, clock_offset, program, levels: Vec::new() }
    }

    pub(super) fn restart(&mut self, signal: Signal) {
        self.assert_running();
        let status = self.program.end(signal);
        assert!(signal == Signal::KILL || status.success(), "the {}: {status}", self.name);
        self.program = launch(self.name, self.host, &self.ends, self.clock_offset);
        self.levels.clear();
    }

    /// Moves all of the process's clocks, the monotonic one too.
    pub(super) fn step_clock(&mut self, seconds: i64) {
        let offset = self.clock_offset.as_mut().expect("it has a true clock");
        *offset += seconds;
        faketime::set(self.name, *offset);
    }

    pub(super) fn assert_running(&mut self) {
        assert_eq!(self.program.exit_status(), None, "the {} has exited", self.name);
    }

    /// Totals that were taken at `time` or later.
    pub(super) fn totals_since(&mut self, time: SystemTime) -> Value {
        let offset = self.clock_offset.unwrap_or(0) as f64;
        let time = time.duration_since(UNIX_EPOCH).unwrap().as_secs_f64() + offset;
        let totals = clock::find(TIME_LIMIT, || {
            self.assert_running();
            Some(self.program.totals()).filter(|totals| totals["time"].as_f64() >= Some(time))
        });
        totals.unwrap_or_else(|| panic!("the {} prints no totals", self.name))
    }

    /// Notes the memory and open files, and returns a complaint if they have grown.
    pub(super) fn measure(&mut self) -> Option<String> {
        self.assert_running();
        let process = format!("/proc/{}", self.program.id());
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        let level = Level {
            resident_kb: resident.trim_end_matches("kB").trim().parse().unwrap(),
            files: fs::read_dir(format!("{process}/fd")).unwrap().count(),
        };
        self.levels.push(level);
        let first = self.levels[0];
        let is_flat = level.resident_kb <= first.resident_kb + MEMORY_ABOVE_START_KB
            && level.files <= first.files + FILES_ABOVE_START;
        (!is_flat).then(|| format!("growth in {self}"))
    }

    /// A complaint if the memory of a process that has lived long is still rising.
    pub(super) fn growth(&self) -> Option<String> {
        let (early, late) = self.levels.split_at_checked(FAULTS_TO_WARM_UP)?;
        let peak = |levels: &[Level]| levels.iter().map(|level| level.resident_kb).max();
        (peak(late)? > peak(early)? + MEMORY_CREEP_KB).then(|| format!("slow growth in {self}"))
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.levels.len();
        let [first, middle, last] = [0, count / 2, count - 1].map(|index| self.levels[index]);
        write!(f, "the {}, over {count} faults: ", self.name)?;
        write!(f, "{}, {} and {} kB; ", first.resident_kb, middle.resident_kb, last.resident_kb)?;
        write!(f, "{}, {} and {} files", first.files, middle.files, last.files)
    }
}

/// Returns once the pipe runs.
fn launch(name: &str, host: &Host, ends: &str, clock_offset: Option<i64>) -> Program {
    let mut command = host.command("env");
    if let Some(offset) = clock_offset {
        command.args(faketime::variables(name, offset));
    }
    command.arg(closecode()).args(["pipe", "--json", "--reconnect", "--stats", "100ms"]);
    let mut program = Program::start(command.args(ends.split(' ')));
    clock::within(TIME_LIMIT, || !program.totals().is_null() || program.exit_status().is_some());
    assert!(!program.totals().is_null(), "the {name} prints no totals");

    let maps = fs::read_to_string(format!("/proc/{}/maps", program.id())).unwrap();
    let is_as_wanted = maps.contains("libfaketime") == clock_offset.is_some();
    assert!(is_as_wanted, "libfaketime is missing; tests/interop.sh installs it");
    program
}
