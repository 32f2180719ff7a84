//! A URL's authority (RFC 3986, section 3.2), and the local end that its options choose.

use std::net::Ipv6Addr;

use super::{
    HostPort, Role, UrlError,
    host_port::{is_name, is_number, is_plain_host},
    query::Query,
};

pub(super) fn check(address: &HostPort, role: Role, local: &LocalEnd) -> Result<(), UrlError> {
    let has_other_host = local.host.as_ref().is_some_and(|host| *host != address.host);
    let problem = match role {
        Role::Listener if has_other_host && !address.is_wildcard() => {
            "a listener has one address, and the host and the adapter differ"
        }
        Role::Listener if local.port.is_some_and(|port| port != address.port) => {
            "a listener has one port, and the address and its options name two"
        }
        Role::Listener => return Ok(()),
        _ if address.port == 0 && !address.is_wildcard() => {
            "port 0 cannot be dialed; to listen, add mode=listener"
        }
        _ => return address.check_dialable(),
    };
    Err(UrlError::new(problem))
}

/// Its errors quote nothing, since a slip can put the passphrase here.
pub(super) fn parse(text: &str) -> Result<HostPort, UrlError> {
    let text = text.strip_suffix('/').unwrap_or(text);
    if text.contains(['&', '=', '#']) {
        return Err(UrlError::new("options begin with a ?, as in srt://HOST:PORT?streamid=ID"));
    }
    if text.contains('/') {
        return Err(UrlError::new("SRT has no paths; a server takes one as ?streamid=PATH"));
    }
    // VLC marks a local address with an `@`.
    let (host, port) = split(text.strip_prefix('@').unwrap_or(text)).map_err(UrlError)?;
    let port = port.ok_or_else(|| UrlError::new("the port is missing"))?;
    Ok(HostPort { host: host.unwrap_or_default(), port })
}

#[derive(Clone, Debug)]
pub(super) struct LocalEnd {
    pub(super) host: Option<String>,
    pub(super) port: Option<u16>,
}

impl LocalEnd {
    pub(super) fn from_query(query: &Query) -> Result<Self, UrlError> {
        let adapter = query.get("adapter", host)?.flatten();
        let own_port = query.get("port", port)?;
        let (bound_host, bound_port) = query.get("bind", split)?.unwrap_or_default();
        Ok(Self {
            host: agreed(adapter, bound_host, "adapter")?,
            port: agreed(own_port, bound_port, "port")?,
        })
    }
}

fn agreed<T: PartialEq>(
    own: Option<T>,
    bound: Option<T>,
    name: &str,
) -> Result<Option<T>, UrlError> {
    match (own, bound) {
        (Some(own), Some(bound)) if own != bound => {
            Err(UrlError(format!("the options bind and {name} disagree")))
        }
        (own, bound) => Ok(own.or(bound)),
    }
}

/// `HOST:PORT`, or either of them alone.
fn split(text: &str) -> Result<(Option<String>, Option<u16>), String> {
    match text.rsplit_once(':') {
        Some(_) if text.ends_with(']') => Ok((host(text)?, None)),
        Some((name, _)) if name.contains(':') && !name.starts_with('[') && !name.contains('@') => {
            Err("an IPv6 address goes in brackets, as in [::1]:9000".to_owned())
        }
        Some((name, number)) => Ok((host(name)?, Some(port(number)?))),
        None if is_number(text) => Ok((None, Some(port(text)?))),
        None => Ok((host(text)?, None)),
    }
}

fn host(text: &str) -> Result<Option<String>, String> {
    let bracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let host = bracketed.unwrap_or(text);
    let is_valid = if bracketed.is_some() || host.contains(':') {
        let (ip, zone) = host.split_once('%').unwrap_or((host, ""));
        ip.parse::<Ipv6Addr>().is_ok() && is_name(zone)
    } else {
        is_plain_host(host)
    };
    match is_valid {
        true => Ok((!host.is_empty()).then(|| host.to_owned())),
        false => Err("the host is neither a name nor an IP address".to_owned()),
    }
}

fn port(text: &str) -> Result<u16, String> {
    let port = text.parse().ok().filter(|_| is_number(text));
    Ok(port.ok_or("the port is not a number from 0 to 65535")?)
}
