//! Two network namespaces and a veth pair without segmentation offload. The kernel splits each batch
//! and GRO joins it again, as with a plain network card.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::process::Process;
use crate::{loopback, protocol::Side};

const NEEDS: &str = "the wire needs ip, ethtool, and root or `unshare --map-root-user`";

/// A namespace lasts as long as the process that holds it.
pub(crate) struct Wire {
    listener: Process,
    caller: Process,
}

impl Wire {
    pub(crate) async fn new() -> Result<Self> {
        let wire = Self { listener: namespace().await?, caller: namespace().await? };
        let pair = format!("ip link add wire type veth peer name wire netns {}", wire.caller.id());
        configure(&wire.listener, &pair)?;
        // The ends keep their loopback addresses, so the peers need not know where they are.
        for (end, ip) in
            [(&wire.listener, loopback::address(0)), (&wire.caller, loopback::caller(0))]
        {
            configure(end, "echo 1 >/proc/sys/net/ipv4/conf/wire/route_localnet")?;
            configure(end, &format!("ip address add {}/8 scope global dev wire", ip.ip()))?;
            configure(end, "ethtool -K wire tx-udp-segmentation off tso off gro on")?;
            configure(end, "ip link set wire up")?;
        }
        Ok(wire)
    }

    /// What goes before a command to run it at this end.
    pub(super) fn enter(&self, side: Side) -> Vec<String> {
        entering(if let Side::Listener = side { &self.listener } else { &self.caller })
    }
}

async fn namespace() -> Result<Process> {
    let arguments = ["--net", "sh", "-c", "echo ready && exec cat"];
    let mut holder = Process::start(Path::new("unshare"), &arguments, Stdio::inherit())?;
    BufReader::new(holder.take_stdout()?).lines().next_line().await?.context(NEEDS)?;
    Ok(holder)
}

fn entering(holder: &Process) -> Vec<String> {
    vec!["nsenter".to_owned(), format!("--net=/proc/{}/ns/net", holder.id())]
}

fn configure(holder: &Process, script: &str) -> Result<()> {
    let words = entering(holder);
    // An ordinary user's path lacks ethtool.
    let script = format!("PATH=$PATH:/usr/sbin:/sbin; {script}");
    let output = Command::new(&words[0]).args(&words[1..]).args(["sh", "-c", &script]).output()?;
    ensure!(output.status.success(), "{}{NEEDS}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
