//! WebTransport's HTTP numbers, for `explain`. These fail only in a build without the feature.

use closecode::{CloseCode, ResetInfo};

use crate::failure::Failure;

pub(crate) fn refusal_status(code: CloseCode) -> Result<u16, Failure> {
    Ok(closecode_webtransport::refusal_status(code))
}

pub(crate) fn read_refusal(status: u16) -> Result<CloseCode, Failure> {
    Ok(closecode_webtransport::read_refusal(status).code())
}

pub(crate) fn read_reset(http3_code: u64) -> Result<ResetInfo, Failure> {
    Ok(closecode_webtransport::read_reset(http3_code))
}
