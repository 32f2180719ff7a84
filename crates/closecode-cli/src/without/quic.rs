//! `transport::quic` in a build without that feature: it has no flags, and makes no connection.

use std::{convert::Infallible, io, net::SocketAddr};

use closecode::Error;

use super::{Established, Listener};
use crate::{
    address::{Address, Stack},
    failure::Failure,
    features::QUIC,
};

pub(crate) type Fingerprint = Infallible;

pub(crate) struct Tls;

impl Tls {
    pub(crate) fn pinning(_: Option<Fingerprint>) -> Self {
        Self
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct ListenOptions;

impl ListenOptions {
    pub(crate) fn check_possible_on(&self, _: &[Address]) -> Result<(), Failure> {
        Ok(())
    }

    pub(crate) fn tls(&self) -> Tls {
        Tls
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct DialOptions;

impl DialOptions {
    pub(crate) fn tls(&self, _: Option<&Stack>) -> Result<Tls, Failure> {
        Ok(Tls)
    }
}

pub(super) async fn listen(address: &Address, _: &Tls) -> io::Result<Listener> {
    Err(missing(address))
}

pub(super) async fn dial(address: &Address, _: SocketAddr, _: &Tls) -> Result<Established, Error> {
    Err(missing(address).into())
}

fn missing(address: &Address) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, QUIC.needed_for(&address.to_string()))
}

pub(crate) mod http {
    use closecode::{CloseCode, ResetInfo};

    use super::{Failure, QUIC};

    pub(crate) fn refusal_status(_: CloseCode) -> Result<u16, Failure> {
        Err(Failure::usage(QUIC.needed_for("an HTTP status")))
    }

    pub(crate) fn read_refusal(_: u16) -> Result<CloseCode, Failure> {
        Err(Failure::usage(QUIC.needed_for("an HTTP status")))
    }

    pub(crate) fn read_reset(_: u64) -> Result<ResetInfo, Failure> {
        Err(Failure::usage(QUIC.needed_for("an HTTP/3 error code")))
    }
}
