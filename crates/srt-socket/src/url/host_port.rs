//! Resolving `HOST:PORT`, and the order in which its addresses are bound or dialed.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use super::UrlError;

/// A name or IP address, and a port. An empty host stands for every local address.
///
/// A [`Url`](super::Url) resolves, binds and dials with it. So can a program's other sockets, which
/// then choose among a name's addresses in the same way.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let local: srt_socket::HostPort = "localhost:0".parse()?;
/// let socket = local.bind(std::net::UdpSocket::bind).await?;
/// assert!(socket.local_addr()?.ip().is_loopback());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPort {
    pub(super) host: String,
    pub(super) port: u16,
}

impl HostPort {
    /// The name or IP address, without the brackets of IPv6.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port. To bind, 0 takes a free one.
    pub fn port(&self) -> u16 {
        self.port
    }

    pub(super) fn is_wildcard(&self) -> bool {
        self.host.is_empty() || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
    }

    /// Checks that it names a peer.
    ///
    /// # Errors
    ///
    /// If the host is empty or a wildcard, or the port is 0.
    pub fn check_dialable(&self) -> Result<(), UrlError> {
        match self.port {
            _ if self.is_wildcard() => {
                Err(UrlError::new("name the host to dial, such as 127.0.0.1"))
            }
            0 => Err(UrlError::new("port 0 cannot be dialed")),
            _ => Ok(()),
        }
    }

    /// The socket addresses to try, in order: at least one, and a name's IPv4 addresses first.
    /// Cancel-safe.
    ///
    /// # Errors
    ///
    /// If the name does not resolve.
    pub async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        if self.host.is_empty() {
            // The first takes IPv4 too; the second is for systems without IPv6.
            let everywhere = [IpAddr::from(Ipv6Addr::UNSPECIFIED), Ipv4Addr::UNSPECIFIED.into()];
            return Ok(everywhere.map(|ip| SocketAddr::new(ip, self.port)).into());
        }
        let mut found: Vec<_> = tokio::net::lookup_host((&*self.host, self.port)).await?.collect();
        // On UDP a wrong guess costs a whole timeout, and listeners on IPv4 alone are common.
        found.sort_by_key(SocketAddr::is_ipv6);
        found.dedup();
        if found.is_empty() {
            return Err(no_address());
        }
        Ok(found)
    }

    /// Calls `bind` with each socket address in turn, until it finds one that this system has.
    /// Cancel-safe.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, an address is in use, or none can be bound.
    pub async fn bind<T>(
        &self,
        mut bind: impl FnMut(SocketAddr) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut outcome = Err(no_address());
        for local in self.resolve().await? {
            outcome = bind(local);
            // Going on from a busy port would leave its callers with the other program.
            if !outcome.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::AddrInUse) {
                break;
            }
        }
        outcome
    }
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the name has no address")
}

impl From<SocketAddr> for HostPort {
    fn from(address: SocketAddr) -> Self {
        let host = match address {
            SocketAddr::V6(v6) if v6.scope_id() != 0 => format!("{}%{}", v6.ip(), v6.scope_id()),
            _ => address.ip().to_string(),
        };
        Self { host, port: address.port() }
    }
}

/// Takes `HOST:PORT`, `:PORT` or `PORT`. Unlike a URL's, its errors quote the text.
impl FromStr for HostPort {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let (host, port) = match text.rsplit_once(':') {
            Some(parts) if !text.ends_with(']') => parts,
            // srt-live-transmit takes a port alone.
            None if is_number(text) => ("", text),
            _ => return Err(UrlError::new("the port is missing")),
        };
        let host = checked_host(host).map_err(UrlError)?.to_owned();
        match port.parse() {
            Ok(number) if is_number(port) => Ok(Self { host, port: number }),
            _ => Err(UrlError(format!("the port '{port}' is not a number from 0 to 65535"))),
        }
    }
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it is a name, an IPv4 address or empty.
pub(super) fn is_plain_host(host: &str) -> bool {
    if host.chars().all(|c| c.is_ascii_digit() || c == '.') {
        host.is_empty() || host.parse::<Ipv4Addr>().is_ok()
    } else {
        is_name(host)
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
}

fn checked_host(host: &str) -> Result<&str, String> {
    if let Some(inner) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return match inner.split_once('%').map_or(inner, |(ip, _zone)| ip).parse::<Ipv6Addr>() {
            Ok(_) => Ok(inner),
            Err(_) => Err(format!("'{inner}' is not an IPv6 address")),
        };
    }
    if host.contains(':') {
        return Err("an IPv6 address goes in brackets, as in [::1]:9000".to_owned());
    }
    is_plain_host(host)
        .then_some(host)
        .ok_or(format!("'{host}' is neither a host name nor an IP address"))
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_back() {
        for text in ["127.0.0.1:1", "[::1]:65535", "[fe80::1%eth0]:9", "node-1.example:0", ":9000"]
        {
            assert_eq!(text.parse::<HostPort>().unwrap().to_string(), text);
        }
        let zoned: SocketAddr = "[fe80::1%2]:9".parse().unwrap();
        assert_eq!(HostPort::from(zoned).to_string(), zoned.to_string());
        assert_eq!("9000".parse::<HostPort>(), ":9000".parse());
    }
}
