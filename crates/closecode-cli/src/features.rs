//! What a build may lack. The modules in `without/` then take the place of `node` and `transport::quic`.

/// One of the features in Cargo.toml.
pub(crate) struct Feature {
    name: &'static str,
    pub(crate) is_built: bool,
    flags: &'static [&'static str],
    /// What those flags go with. On other addresses they fail in any build.
    address_kind: &'static str,
    /// What gives away an example that needs it.
    addresses: &'static [&'static str],
}

pub(crate) const QUIC: Feature = Feature {
    name: "quic",
    is_built: cfg!(feature = "quic"),
    flags: &["--alpn", "--insecure", "--pin"],
    address_kind: "an address on QUIC",
    addresses: &["quic://", "webtransport://"],
};

pub(crate) const LIBP2P: Feature = Feature {
    name: "libp2p",
    is_built: cfg!(feature = "libp2p"),
    // `listen` always has `--metrics`.
    flags: &["--key", "--metrics", "--protocol"],
    address_kind: "a multiaddr",
    addresses: &["/ip4/"],
};

impl Feature {
    /// The complaint about `what`, in a build without this feature.
    pub(crate) fn needed_for(&self, what: &str) -> String {
        let name = self.name;
        format!(
            "{what} needs the feature `{name}`, which this build lacks; install with `--features {name}`"
        )
    }
}

fn missing() -> impl Iterator<Item = Feature> {
    [QUIC, LIBP2P].into_iter().filter(|feature| !feature.is_built)
}

/// The complaint about a flag that `listen` or `dial` has in another build.
pub(crate) fn missing_flag(flag: &str) -> Option<String> {
    let feature = missing().find(|feature| feature.flags.contains(&flag))?;
    Some(format!("{}, and use it with {}", feature.needed_for(flag), feature.address_kind))
}

/// `help` without the examples that this build cannot run.
pub(crate) fn with_examples_that_run(help: &str) -> String {
    let runs = |line: &&str| !missing().flat_map(|it| it.addresses).any(|it| line.contains(it));
    help.lines().filter(runs).collect::<Vec<_>>().join("\n")
}
