//! Compiles and runs the Rust snippets of the README and the manual, as doctests.

#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    adapters: "../docs/adapters.md",
    browsers: "../docs/browsers.md",
    libp2p: "../docs/libp2p.md",
    monitoring: "../docs/monitoring.md",
    srt: "../docs/srt.md",
    webtransport: "../docs/webtransport.md",
}
