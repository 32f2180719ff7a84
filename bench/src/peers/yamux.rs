//! `closecode-yamux` and the bare `yamux` crate, each with its defaults, on TCP without delay.

use std::{
    future::poll_fn,
    task::{Context, Poll, ready},
};

use anyhow::Result;
use closecode_yamux::Role;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

use super::{
    adapter::Adapter,
    driven::{Controls, Driven},
};
use crate::{
    loopback,
    workloads::multiplexed::{Connection, Transport},
};

pub(super) async fn adapted() -> Result<impl Transport> {
    Tcp::new(|io, role| Adapter(closecode_yamux::Connection::new(io, role, Default::default())))
        .await
}

pub(super) async fn bare() -> Result<impl Transport> {
    Tcp::new(|io, role| {
        let mode = if role == Role::Client { yamux::Mode::Client } else { yamux::Mode::Server };
        let muxer = yamux::Connection::new(io, yamux::Config::default(), mode);
        let (handle, controls) = Driven::new();
        tokio::spawn(Driver { muxer, controls, request: None }.run());
        handle
    })
    .await
}

struct Tcp<C> {
    listener: TcpListener,
    multiplex: fn(Compat<TcpStream>, Role) -> C,
}

impl<C> Tcp<C> {
    async fn new(multiplex: fn(Compat<TcpStream>, Role) -> C) -> Result<Self> {
        Ok(Self { listener: TcpListener::bind(loopback::address(0)).await?, multiplex })
    }

    fn start(&self, socket: TcpStream, role: Role) -> Result<C> {
        socket.set_nodelay(true)?;
        Ok((self.multiplex)(socket.compat(), role))
    }
}

impl<C: Connection> Transport for Tcp<C> {
    type Connection = C;

    fn port(&self) -> Result<u16> {
        Ok(self.listener.local_addr()?.port())
    }

    async fn connect(&self, port: u16) -> Result<C> {
        self.start(TcpStream::connect(loopback::address(port)).await?, Role::Client)
    }

    async fn accept(&self) -> Result<C> {
        self.start(self.listener.accept().await?.0, Role::Server)
    }
}

struct Driver {
    muxer: yamux::Connection<Compat<TcpStream>>,
    controls: Controls<yamux::Stream>,
    /// Taken from the queue, and waiting for the muxer.
    request: Option<oneshot::Sender<yamux::Stream>>,
}

impl Driver {
    async fn run(mut self) -> yamux::Result<()> {
        poll_fn(|cx| self.poll_streams(cx)).await?;
        poll_fn(|cx| self.muxer.poll_close(cx)).await
    }

    /// Ready once either end is done with the connection.
    fn poll_streams(&mut self, cx: &mut Context<'_>) -> Poll<yamux::Result<()>> {
        loop {
            let request = match self.request.take() {
                Some(request) => request,
                None => match self.controls.requests.poll_recv(cx) {
                    Poll::Ready(Some(request)) => request,
                    Poll::Ready(None) => return Poll::Ready(Ok(())),
                    Poll::Pending => break,
                },
            };
            let Poll::Ready(stream) = self.muxer.poll_new_outbound(cx)? else {
                self.request = Some(request);
                break;
            };
            let _ = request.send(stream);
        }
        while let Some(stream) = ready!(self.muxer.poll_next_inbound(cx)) {
            self.controls.deliver(stream?);
        }
        Poll::Ready(Ok(()))
    }
}
