use std::io;

use closecode_libp2p::{ResetCode, ResetExt, ResetReaderExt};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use libp2p::{StreamProtocol, request_response};

/// The request that the responder resets with `PROTOCOL_VIOLATION` while reading it.
pub(crate) const MALFORMED: &str = "malformed";

/// Text both ways. An `Err` response is a few bytes and then a reset.
#[derive(Clone, Default)]
pub(crate) struct Codec;

pub(crate) type Response = Result<String, ResetCode>;

async fn read_text(io: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let mut text = String::new();
    io.read_to_string(&mut text).await?;
    Ok(text)
}

impl request_response::Codec for Codec {
    type Protocol = StreamProtocol;
    type Request = String;
    type Response = Response;

    async fn read_request<T>(&mut self, _: &StreamProtocol, io: &mut T) -> io::Result<String>
    where
        T: AsyncRead + Unpin + Send,
    {
        let request = read_text(io).await?;
        if request == MALFORMED {
            io.reset_reader(ResetCode::PROTOCOL_VIOLATION)?;
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(request)
    }

    async fn read_response<T>(&mut self, _: &StreamProtocol, io: &mut T) -> io::Result<Response>
    where
        T: AsyncRead + Unpin + Send,
    {
        read_text(io).await.map(Ok)
    }

    async fn write_request<T>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        text: String,
    ) -> io::Result<()>
    where
        T: AsyncWrite + Unpin + Send,
    {
        io.write_all(text.as_bytes()).await
    }

    async fn write_response<T>(
        &mut self,
        _: &StreamProtocol,
        io: &mut T,
        response: Response,
    ) -> io::Result<()>
    where
        T: AsyncWrite + Unpin + Send,
    {
        io.write_all(response.as_deref().unwrap_or("the first half").as_bytes()).await?;
        response.map(drop).or_else(|code| Ok(io.reset(code)?))
    }
}
