//! One network namespace.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Read,
    net::UdpSocket,
    os::fd::AsFd,
    panic::resume_unwind,
    process::{Child, Command, Stdio},
    thread,
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{NEEDS, is_isolated};

/// A network stack with a loopback interface. Every method panics with the cause if it fails.
#[derive(Debug)]
pub struct Host {
    /// The namespace has no name, and lasts as long as something is in it.
    holder: Child,
}

impl Host {
    /// Makes a host, inside [`isolated`](super::isolated).
    pub fn new() -> Self {
        assert!(is_isolated(), "hosts can be made only inside netns::isolated");
        let mut holder = Command::new("unshare")
            .args(["--net", "sh", "-c", "echo; exec cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run unshare: {error}; {NEEDS}"));
        let has_entered = holder.stdout.take().expect("piped").read_exact(&mut [0]).is_ok();
        assert!(has_entered, "cannot make a network namespace: {NEEDS}");
        let host = Self { holder };
        // A namespace inherits the machine's IPv4 settings.
        host.sysctl("ipv4/conf/all/rp_filter", "0");
        host.sysctl("ipv4/conf/default/rp_filter", "0");
        host.ip("link set lo up");
        host
    }

    /// Makes a host that forwards IPv4 and IPv6.
    pub fn router() -> Self {
        let host = Self::new();
        host.sysctl("ipv4/ip_forward", "1");
        host.sysctl("ipv6/conf/all/forwarding", "1");
        host
    }

    /// Joins the two by subnet N, from 1 to 99. Each gets an interface `netN`: this host with
    /// 10.0.N.1 and fd00:N::1, and `other` with 10.0.N.2 and fd00:N::2.
    pub fn join(&self, other: &Self, subnet: u8) {
        // One MAC address for both ends needs no neighbour discovery, and with different indexes
        // the kernel reports the carrier at once. Either would add a second to an outage.
        let end = |index: u16| {
            let index = index + u16::from(subnet);
            format!("name net{subnet} index {index} address 02:00:00:00:00:{subnet:02}")
        };
        let (near, far, namespace) = (end(100), end(200), other.holder.id());
        self.ip(&format!("link add {near} type veth peer {far} netns {namespace}"));
        self.bring_up(subnet, 1);
        other.bring_up(subnet, 2);
        // Asking for a link's state makes the kernel act on its carrier.
        self.ip(&format!("link show net{subnet}"));
    }

    /// Joins `other` to this router, and makes that its default route.
    pub fn serve(&self, other: &Self, subnet: u8) {
        self.join(other, subnet);
        other.route_through(subnet);
    }

    /// Sets the subnet's interface up, with the addresses that end in `number`.
    pub fn bring_up(&self, subnet: u8, number: u8) {
        self.ip(&format!(
            "link set net{subnet} arp off up; \
             address replace 10.0.{subnet}.{number}/24 broadcast + dev net{subnet}; \
             address replace fd00:{subnet}::{number}/64 dev net{subnet} nodad"
        ));
    }

    /// Sets the default routes to the subnet's first host.
    pub fn route_through(&self, subnet: u8) {
        self.ip(&format!(
            "route replace 0.0.0.0/0 via 10.0.{subnet}.1; route replace ::/0 via fd00:{subnet}::1"
        ));
    }

    /// Sets the MTU at both ends of the subnet that joins the two.
    pub fn set_mtu(&self, other: &Self, subnet: u8, mtu: u16) {
        for host in [self, other] {
            host.ip(&format!("link set net{subnet} mtu {mtu}"));
        }
    }

    /// Runs `ip` once for each of `commands`, which semicolons divide.
    pub fn ip(&self, commands: &str) {
        for command in commands.split(';') {
            self.run("ip", command.split_whitespace());
        }
    }

    /// Adds an nftables rule, such as `udp dport 9000 drop`, at `input`, `forward` or `output`.
    pub fn filter(&self, hook: &str, rule: &str) {
        let chain = format!("chain {hook} {{ type filter hook {hook} priority 0; {rule}; }}");
        self.run("nft", [format!("table inet test {{ {chain}; }}")]);
    }

    /// Removes every rule.
    pub fn clear_filters(&self) {
        self.run("nft", ["flush ruleset"]);
    }

    /// Writes a setting under `/proc/sys/net`.
    pub fn sysctl(&self, path: &str, value: &str) {
        self.enter(|| fs::write(format!("/proc/sys/net/{path}"), value))
            .unwrap_or_else(|error| panic!("cannot set {path}: {error}"));
    }

    /// Reads one of this host's tables under `/proc/net`, such as `udp`.
    pub fn table(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/net/{name}", self.holder.id()))
            .unwrap_or_else(|error| panic!("cannot read the table {name}: {error}"))
    }

    /// A command that runs in this host. The child's id is the program's own.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.path())).arg("--").arg(program).stdin(Stdio::null());
        command
    }

    /// Runs `work` on a thread in this host. The sockets and threads that it makes stay there.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let namespace = File::open(self.path()).expect("cannot open the namespace");
        let inside = || {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))
                .expect("cannot enter the namespace");
            work()
        };
        thread::scope(|scope| scope.spawn(inside).join().unwrap_or_else(|it| resume_unwind(it)))
    }

    /// Binds a socket in this host. Any thread may use it.
    pub fn udp(&self, address: &str) -> UdpSocket {
        self.enter(|| UdpSocket::bind(address))
            .unwrap_or_else(|error| panic!("cannot bind {address}: {error}"))
    }

    fn run(&self, program: &str, arguments: impl IntoIterator<Item: AsRef<OsStr>>) {
        let mut command = self.command(program);
        let output = command.args(arguments).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run nsenter: {error}; {NEEDS}"));
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{command:?} has failed: {complaint}");
    }

    fn path(&self) -> String {
        format!("/proc/{}/ns/net", self.holder.id())
    }
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.holder.kill();
        let _ = self.holder.wait();
    }
}
