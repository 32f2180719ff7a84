//! The options of a group, and the further links of a URL.

use srt_proto::{Config, GroupKind};

use super::{
    Role, Url, UrlError, link_address::LinkAddress, query::Query, split, stated_role, units,
};
use crate::group::MAX_LINKS;

/// What each link has for itself. Every other option belongs to the whole group.
const OF_A_LINK: &[&str] = &[
    "adapter",
    "bind",
    "bindtodevice",
    "iptos",
    "ipttl",
    "ipv6only",
    "mode",
    "port",
    "recv_buffer_size",
    "send_buffer_size",
    "weight",
];

/// The kind of group that a caller is to make.
pub(super) fn kind(
    query: &Query,
    role: Role,
    config: &Config,
) -> Result<Option<GroupKind>, UrlError> {
    query.get("groupminstabletimeo", |_| {
        Err::<(), _>("a link's stability is judged from its round trip and the latency".to_owned())
    })?;
    query.get("grouptype", |text| {
        let kind = match text.to_ascii_lowercase().as_str() {
            "broadcast" => GroupKind::Broadcast,
            "backup" => GroupKind::Backup,
            _ => return Err("it must be broadcast or backup".to_owned()),
        };
        match role {
            // Both ends of a group need the same settings.
            Role::Caller => accepting(config).map(|_| kind),
            Role::Listener => Err("the caller chooses it; a listener has groupconnect=1".into()),
            Role::Rendezvous => Err("a rendezvous cannot be a group".to_owned()),
        }
    })
}

/// Applies `groupconnect`.
pub(super) fn admit(query: &Query, role: Role, config: Config) -> Result<Config, UrlError> {
    let changed = query.get("groupconnect", |text| match (units::switch(text)?, role) {
        (false, _) => Ok(config.clone()),
        (true, Role::Listener) => accepting(&config),
        (true, _) => Err("it is for a listener; a caller has grouptype=broadcast or backup".into()),
    })?;
    Ok(changed.unwrap_or(config))
}

fn accepting(config: &Config) -> Result<Config, String> {
    config.clone().with_groups(true).map_err(|error| error.to_string())
}

pub(super) fn weight(query: &Query, kind: Option<GroupKind>) -> Result<u16, UrlError> {
    let weight = query.get("weight", |text| match kind {
        Some(GroupKind::Backup) => {
            units::whole(text).map_err(|_| "it must be from 0 to 65535".to_owned())
        }
        _ => Err("it is for a caller with grouptype=backup".to_owned()),
    })?;
    Ok(weight.unwrap_or(0))
}

impl Url {
    /// Adds a link to a group: one more address for a caller with `grouptype` to call, or one more for
    /// a listener to bind, which then accepts groups.
    ///
    /// `text` has its own local end, socket options and `weight`. The other options are the whole
    /// group's, and it may only repeat them.
    ///
    /// ```
    /// let fibre: srt_socket::Url = "srt://a.example:9000?grouptype=backup&weight=1".parse()?;
    /// let both = fibre.with_link("srt://b.example:9000?adapter=192.0.2.7")?;
    /// # Ok::<(), srt_socket::UrlError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `text` is no URL or does not fit this one, if this one is no group, and beyond 16 links.
    pub fn with_link(mut self, text: &str) -> Result<Self, UrlError> {
        if self.further.len() + 1 >= MAX_LINKS {
            return Err(UrlError(format!("a group can have at most {MAX_LINKS} links")));
        }
        match (self.role, self.group_kind) {
            (Role::Caller, Some(_)) => {}
            (Role::Listener, _)
                if self.query.get("groupconnect", units::switch)? == Some(false) =>
            {
                return Err(UrlError::new("option groupconnect: several links need it on"));
            }
            (Role::Listener, _) => self.config = accepting(&self.config).map_err(UrlError)?,
            _ => {
                let problem =
                    "several links need grouptype=broadcast or backup in the first address";
                return Err(UrlError::new(problem));
            }
        }
        let (host_port, query) = split(text)?;
        query.get("mode", |text| match stated_role(text)? == self.role {
            true => Ok(()),
            false => Err("the links of a group all call or all listen".to_owned()),
        })?;
        if let Some(name) = query.differences(&self.query).find(|name| !OF_A_LINK.contains(name)) {
            return Err(UrlError(format!(
                "option {name}: it holds for the whole group, so a link can only repeat what the \
                 first address says"
            )));
        }
        self.further.push(LinkAddress::new(host_port, &query, self.role, self.group_kind)?);
        Ok(self)
    }
}
