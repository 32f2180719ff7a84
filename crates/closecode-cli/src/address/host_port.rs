//! The `HOST:PORT` of an address.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

/// A name or IP address, and a port. An empty host stands for every local address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostPort {
    /// Without the brackets of IPv6.
    host: String,
    port: u16,
}

impl HostPort {
    pub(crate) fn any_loopback_port() -> Self {
        Self { host: Ipv4Addr::LOCALHOST.to_string(), port: 0 }
    }

    pub(crate) fn of_srt(url: &srt_socket::Url) -> Self {
        Self { host: url.host().to_owned(), port: url.port() }
    }

    /// The host, unless it is an IP address.
    pub(crate) fn name(&self) -> Option<&str> {
        let is_ip = self.host.contains(':') || self.host.parse::<Ipv4Addr>().is_ok();
        (!is_ip).then_some(&self.host)
    }

    pub(crate) fn is_multicast(&self) -> bool {
        without_zone(&self.host).parse().is_ok_and(|ip: IpAddr| ip.is_multicast())
    }

    /// With loopback for an empty host.
    pub(crate) fn or_loopback(self) -> Self {
        if self.host.is_empty() {
            Self { port: self.port, ..Self::any_loopback_port() }
        } else {
            self
        }
    }

    pub(crate) fn check_dialable(&self) -> Result<(), String> {
        if self.host.is_empty() || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
            return Err("name the host to dial, such as 127.0.0.1".to_owned());
        }
        if self.port == 0 {
            return Err("port 0 cannot be dialed".to_owned());
        }
        Ok(())
    }

    /// The socket addresses to try, in order. There is at least one.
    pub(crate) async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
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
            return Err(io::Error::new(io::ErrorKind::NotFound, "the name has no address"));
        }
        Ok(found)
    }

    /// Binds the first of the socket addresses that this system has.
    pub(crate) async fn bind<T>(
        &self,
        bind: impl Fn(SocketAddr) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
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

impl FromStr for HostPort {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        let (host, port) = match text.rsplit_once(':') {
            Some(parts) if !text.ends_with(']') => parts,
            // srt-live-transmit takes a port alone.
            None if is_number(text) => ("", text),
            _ => return Err("the port is missing".to_owned()),
        };
        let host = checked_host(host)?.to_owned();
        match port.parse() {
            Ok(number) if is_number(port) => Ok(Self { host, port: number }),
            _ => Err(format!("the port '{port}' is not a number from 0 to 65535")),
        }
    }
}

fn without_zone(host: &str) -> &str {
    host.split_once('%').map_or(host, |(ip, _)| ip)
}

fn checked_host(host: &str) -> Result<&str, String> {
    if let Some(inner) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return match without_zone(inner).parse::<Ipv6Addr>() {
            Ok(_) => Ok(inner),
            Err(_) => Err(format!("'{inner}' is not an IPv6 address")),
        };
    }
    if host.contains(':') {
        return Err("an IPv6 address goes in brackets, as in [::1]:9000".to_owned());
    }
    let is_valid = if host.chars().all(|c| c.is_ascii_digit() || c == '.') {
        host.is_empty() || host.parse::<Ipv4Addr>().is_ok()
    } else {
        host.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
    };
    is_valid.then_some(host).ok_or(format!("'{host}' is neither a host name nor an IP address"))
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
        assert_eq!("9000".parse::<HostPort>(), ":9000".parse());
    }
}
