//! The UDP ports, which sockets of one process share under `SRTO_REUSEADDR`.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::Deref,
    os::fd::OwnedFd,
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

use srt_socket::{
    Endpoint,
    internal::{self, Groups, UdpOptions},
};
use tokio::task::AbortHandle;

use crate::{
    abi::SRT_ERRNO::*,
    error::Result,
    library::Pending,
    worker::{Worker, Workers},
};

/// How long a bind waits for the closes that still use its port.
const REBIND_WAIT: Duration = Duration::from_secs(1);

/// It lasts while a socket is bound to it, or a connection on it is closing.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) endpoint: Endpoint,
    pub(crate) worker: Arc<Worker>,
    /// The descriptor that `srt_bind_acquire` was given, which the program may go on sending from.
    pub(crate) acquired: OnceLock<OwnedFd>,
    _in_use: Pending,
}

impl Port {
    /// A peer's address in the port's own family, as libsrt gives it.
    pub(crate) fn in_own_family(&self, address: SocketAddr) -> SocketAddr {
        internal::mapped(address, self.endpoint.local_addr().is_ipv6())
    }
}

/// An open socket's hold on its port.
#[derive(Clone, Debug)]
#[expect(clippy::redundant_allocation, reason = "the outer count is that of the open sockets")]
pub(crate) struct Binding(Arc<Arc<Port>>);

impl Deref for Binding {
    type Target = Arc<Port>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[derive(Debug)]
struct Entry {
    address: SocketAddr,
    /// Present if the port may be shared, by sockets that have the same.
    options: Option<UdpOptions>,
    binding: Weak<Arc<Port>>,
    port: Weak<Port>,
    in_use: Weak<()>,
    /// The driver outlasts the port by up to 3 s, to repeat its SHUTDOWNs.
    driver: AbortHandle,
    is_driven: Weak<()>,
}

impl Entry {
    /// Frees the UDP port of an entry without open sockets, unless data is still being delivered.
    fn free(&self) {
        let deadline = Some(Instant::now() + REBIND_WAIT);
        if Pending::wait(&self.in_use, deadline) {
            self.driver.abort();
            Pending::wait(&self.is_driven, None);
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Ports {
    entries: Vec<Entry>,
    pub(crate) workers: Workers,
    groups: Groups,
}

impl Ports {
    pub(crate) fn bind(
        &mut self,
        address: SocketAddr,
        options: UdpOptions,
        may_share: bool,
    ) -> Result<Binding> {
        if may_share && let Some(binding) = self.share(address, &options) {
            return Ok(binding);
        }
        let is_in_use = |error: &io::Error| error.kind() == io::ErrorKind::AddrInUse;
        let rivals = || self.entries.iter().filter(|it| it.address.port() == address.port());
        let mut socket = options.open(address);
        if socket.as_ref().is_err_and(is_in_use) {
            rivals().filter(|entry| entry.binding.strong_count() == 0).for_each(Entry::free);
            socket = options.open(address);
        }
        let socket = socket.map_err(|error| {
            let is_ours = is_in_use(&error) && rivals().any(|it| it.port.strong_count() > 0);
            if is_ours { SRT_EBINDCONFLICT } else { SRT_ESOCKFAIL }.because_of(error)
        })?;
        self.adopt(socket, may_share.then_some(options))
    }

    fn share(&mut self, address: SocketAddr, options: &UdpOptions) -> Option<Binding> {
        let mut alike = (self.entries.iter_mut())
            .filter(|entry| entry.address == address && entry.options.as_ref() == Some(options));
        alike.find_map(|entry| {
            let port = entry.port.upgrade().filter(|port| self.workers.contains(&port.worker))?;
            let binding = entry.binding.upgrade().unwrap_or_else(|| Arc::new(port));
            entry.binding = Arc::downgrade(&binding);
            Some(Binding(binding))
        })
    }

    /// An entry's handle keeps its runtime's descriptors open.
    pub(crate) fn forget_ended(&mut self) {
        self.entries.retain(|entry| entry.is_driven.strong_count() > 0);
    }

    /// Sockets may share it if `options` is given.
    pub(crate) fn adopt(
        &mut self,
        socket: socket2::Socket,
        options: Option<UdpOptions>,
    ) -> Result<Binding> {
        let (worker, groups) = (self.workers.choose()?, self.groups.clone());
        let adopted = worker.run(async move { internal::adopt(socket.into(), groups) })?;
        let (endpoint, driver) = adopted.map_err(|error| SRT_ESOCKFAIL.because_of(error))?;
        let ((port_token, in_use), (driver_token, is_driven)) = (Pending::new(), Pending::new());
        let driver = worker.spawn(driver_token.until(driver));

        let address = endpoint.local_addr();
        let binding = Binding(Arc::new(Arc::new(Port {
            endpoint,
            worker,
            acquired: OnceLock::new(),
            _in_use: port_token,
        })));
        self.forget_ended();
        self.entries.push(Entry {
            address,
            options,
            binding: Arc::downgrade(&binding.0),
            port: Arc::downgrade(&binding),
            in_use,
            driver,
            is_driven,
        });
        Ok(binding)
    }
}

/// A port of the system's choosing, from which `remote` can be called.
pub(crate) fn any_for(remote: SocketAddr) -> SocketAddr {
    match remote {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    }
}
