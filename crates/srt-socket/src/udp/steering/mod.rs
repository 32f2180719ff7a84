//! Several UDP sockets on one port, and which of them gets a peer's datagrams.
//!
//! `SO_REUSEPORT` alone picks by a hash that only the kernel knows, so a call could not be made from the
//! socket that will get the answer. We give the kernel a hash of our own, as a classic BPF program.

#[cfg(target_os = "linux")]
mod program;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::{
    io,
    net::{IpAddr, SocketAddr, UdpSocket},
};

/// Each round of the hash multiplies by the first, and folds the upper bits down by the second.
const ROUNDS: [(u32, u32); 2] = [(0x9E37_79B1, 16), (0x85EB_CA6B, 15)];

/// A keyed hash of a peer's port and address, modulo the number of sockets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Steering {
    key: u32,
    sockets: u8,
}

impl Steering {
    pub(crate) const SINGLE: Self = Self { key: 0, sockets: 1 };

    pub(crate) fn new(key: u32, sockets: u8) -> Self {
        Self { key, sockets }
    }

    /// The position of the socket that gets the datagrams of `peer`.
    pub(crate) fn socket_of(self, peer: SocketAddr) -> usize {
        let absorb = |hash: u32, word: u32| {
            ROUNDS.iter().fold(hash ^ word, |hash, &(factor, shift)| {
                let product = hash.wrapping_mul(factor);
                product ^ (product >> shift)
            })
        };
        let hash = absorb(self.key, peer.port().into());
        let hash = match peer.ip().to_canonical() {
            IpAddr::V4(ip) => absorb(hash, ip.to_bits()),
            IpAddr::V6(ip) => {
                [96, 64, 32, 0].map(|at| (ip.to_bits() >> at) as u32).into_iter().fold(hash, absorb)
            }
        };
        (hash % u32::from(self.sockets)) as usize
    }

    /// Binds the sockets, of which there are at least two. None may be closed while another is in
    /// use, since the kernel would move the last into its position.
    #[cfg(target_os = "linux")]
    pub(crate) fn bind(self, address: SocketAddr) -> io::Result<Vec<UdpSocket>> {
        // The first is bound alone, so that it fails if the port is taken, even by another like us.
        let first = super::bind(address)?;
        socket2::SockRef::from(&first).set_reuse_port(true)?;
        let (address, mut sockets) = (first.local_addr()?, vec![first]);
        for _ in 1..self.sockets {
            let socket = super::unbound(address, false)?;
            socket.set_reuse_port(true)?;
            socket.bind(&address.into())?;
            sockets.push(socket.into());
        }
        program::attach(self, &sockets[0]).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot steer datagrams to workers: {error}"))
        })?;
        Ok(sockets)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn bind(self, _: SocketAddr) -> io::Result<Vec<UdpSocket>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "more than one worker needs Linux"))
    }
}
