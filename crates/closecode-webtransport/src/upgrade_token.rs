//! CONNECT requests with either value of `:protocol`.
//!
//! `web_transport_proto` knows only the older one, and keeps its QPACK private. So this leans on two
//! things that it does not promise: it writes that field as a plain literal, and of two fields with
//! one name it reads the last. `tests/webtransport/drafts.rs` pins both.

use web_transport_proto::{ConnectError, ConnectRequest, Frame, VarInt};

use crate::{
    capsule::discard,
    http3::read_varint,
    source::{Source, read_exact},
};

/// What our SETTINGS_MAX_FIELD_SECTION_SIZE allows.
const MAX_HEADERS_LEN: u64 = 16 * 1024;
/// The longest frame of a reserved type that is skipped ahead of the headers.
const MAX_RESERVED_LEN: u64 = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UpgradeToken {
    /// `webtransport`, up to draft 14.
    Legacy,
    /// `webtransport-h3`.
    H3,
}

impl UpgradeToken {
    /// A QPACK field line with a literal name, without Huffman coding.
    fn field_line(self) -> &'static [u8] {
        match self {
            Self::Legacy => b"\x27\x02:protocol\x0cwebtransport",
            Self::H3 => b"\x27\x02:protocol\x0fwebtransport-h3",
        }
    }
}

/// The request's HEADERS frame.
pub(crate) fn encode_request(
    request: &ConnectRequest,
    token: UpgradeToken,
) -> Result<Vec<u8>, ConnectError> {
    let mut frame = Vec::new();
    request.encode(&mut frame)?;
    let mut fields = frame.as_slice();
    let _type_and_length = (VarInt::decode(&mut fields), VarInt::decode(&mut fields));

    // No URL holds these control characters.
    let legacy = UpgradeToken::Legacy.field_line();
    let at = fields.windows(legacy.len()).position(|line| line == legacy);
    let (before, rest) = fields.split_at(at.ok_or(ConnectError::WrongProtocol(None))?);
    Ok(headers_frame(&[before, token.field_line(), &rest[legacy.len()..]].concat()))
}

/// Reads up to the end of the HEADERS frame, and no further.
pub(crate) async fn read_request(
    recv: &mut impl Source,
) -> Result<(ConnectRequest, UpgradeToken), ConnectError> {
    let decode = |fields: &[u8]| ConnectRequest::decode(&mut headers_frame(fields).as_slice());
    let mut fields = read_fields(recv).await?;
    match decode(&fields) {
        Err(ConnectError::WrongProtocol(Some(token))) if token == "webtransport-h3" => {
            fields.extend(UpgradeToken::Legacy.field_line());
            Ok((decode(&fields)?, UpgradeToken::H3))
        }
        request => Ok((request?, UpgradeToken::Legacy)),
    }
}

async fn read_fields(recv: &mut impl Source) -> Result<Vec<u8>, ConnectError> {
    let cut_short = |_| ConnectError::UnexpectedEnd;
    loop {
        let kind = Frame(read_varint(recv).await.map_err(cut_short)?);
        let len = read_varint(recv).await.map_err(cut_short)?.into_inner();
        if kind == Frame::HEADERS && len <= MAX_HEADERS_LEN {
            let mut fields = vec![0; len as usize];
            return read_exact(recv, &mut fields).await.map(|()| fields).map_err(cut_short);
        }
        if !kind.is_grease() || len > MAX_RESERVED_LEN {
            return Err(ConnectError::UnexpectedFrame(kind));
        }
        discard(recv, len).await.map_err(cut_short)?;
        // The handshake's timeout needs a turn, even among frames that are empty.
        tokio::task::consume_budget().await;
    }
}

fn headers_frame(fields: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    Frame::HEADERS.encode(&mut frame);
    VarInt::from_u32(fields.len() as u32).encode(&mut frame);
    frame.extend(fields);
    frame
}
