//! What the kernel has accounted to other processes. It is read alike for every peer.

use std::{collections::HashMap, ffi::OsString, fs};

use anyhow::{Context, Result, ensure};

use crate::{
    clock::{self, Nanos},
    protocol::Window,
};

pub(super) struct Usage {
    pub(super) sender_cores: f64,
    pub(super) receiver_cores: f64,
    pub(super) receiver_resident: u64,
}

pub(super) async fn watch(sender: u32, receiver: u32, window: Window) -> Result<Usage> {
    clock::sleep_until(window.start).await;
    let before = (CpuSample::take(sender)?, CpuSample::take(receiver)?);
    clock::sleep_until(window.end).await;
    Ok(Usage {
        sender_cores: CpuSample::take(sender)?.cores_since(before.0),
        receiver_cores: CpuSample::take(receiver)?.cores_since(before.1),
        receiver_resident: resident_bytes(receiver)?,
    })
}

struct CpuSample {
    taken: Nanos,
    /// Each thread's id and its time on a CPU, in user space or the kernel.
    threads: HashMap<OsString, Nanos>,
}

impl CpuSample {
    /// The total in `/proc/PID/stat` counts in steps of 10 ms, too coarse for an idle process.
    fn take(process: u32) -> Result<Self> {
        let mut sample = Self { taken: clock::now(), threads: HashMap::new() };
        for thread in fs::read_dir(format!("/proc/{process}/task"))? {
            let thread = thread?;
            // It may have exited since it was listed.
            if let Ok(stat) = fs::read_to_string(thread.path().join("schedstat")) {
                let on_cpu = stat.split(' ').next().unwrap_or_default().parse()?;
                sample.threads.insert(thread.file_name(), on_cpu);
            }
        }
        ensure!(!sample.threads.is_empty(), "the kernel keeps no /proc/PID/schedstat");
        Ok(sample)
    }

    fn cores_since(self, earlier: Self) -> f64 {
        let used = self.threads.iter().map(|(thread, on_cpu)| {
            on_cpu.saturating_sub(earlier.threads.get(thread).copied().unwrap_or(0))
        });
        used.sum::<Nanos>() as f64 / (self.taken - earlier.taken) as f64
    }
}

pub(super) fn resident_bytes(process: u32) -> Result<u64> {
    let memory = fs::read_to_string(format!("/proc/{process}/smaps_rollup"))?;
    let resident = memory.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
    Ok(1024 * resident.context("no resident size")?.trim().parse::<u64>()?)
}

/// The datagrams that the UDP sockets on these ports, in the process's namespace, had no room for.
pub(super) fn udp_drops(process: u32, ports: &[u16]) -> Result<u64> {
    let mut drops = 0;
    for socket in fs::read_to_string(format!("/proc/{process}/net/udp"))?.lines().skip(1) {
        let mut fields = socket.split_whitespace();
        let (_, port) = fields.nth(1).and_then(|local| local.split_once(':')).context("no port")?;
        if ports.contains(&u16::from_str_radix(port, 16)?) {
            drops += fields.last().context("no drop count")?.parse::<u64>()?;
        }
    }
    Ok(drops)
}
