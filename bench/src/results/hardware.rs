//! What the figures were measured on.

use std::{fs, thread};

use anyhow::Result;

pub(crate) fn describe_hardware() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = field(&processors, "model name").unwrap_or("an unnamed processor");
    let is_virtual = field(&processors, "flags").is_some_and(|flags| flags.contains("hypervisor"));
    let machine = if is_virtual { "Virtual machine" } else { "Machine" };
    let cores = thread::available_parallelism()?;
    let kernel = first_word("/proc/sys/kernel/osrelease");
    let socket_limit = first_word("/proc/sys/net/core/rmem_max");
    let load = first_word("/proc/loadavg");
    Ok(format!(
        "{machine} with {cores} cores of {model}\n\
         Linux {kernel}, rmem_max {socket_limit}, load average {load} at the start"
    ))
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim()))
}

/// A container may hide the file.
fn first_word(path: &str) -> String {
    let text = fs::read_to_string(path).unwrap_or_default();
    text.split_whitespace().next().unwrap_or("unknown").to_owned()
}
