//! A web page that learns why its session or stream was ended.
//!
//! Run `cargo run -p closecode-examples --bin browser`, and open the address that it prints. The
//! page orders an ending on a stream, and the server carries it out.

mod site;
#[path = "../web.rs"]
mod web;

use std::{error::Error, net::SocketAddr, sync::Arc};

use closecode::{CloseCode, Connection, ResetCode};
use closecode_webtransport::{Config, Endpoint, tls::Identity};
use futures::AsyncReadExt;
use tokio::{net::TcpListener, sync::Semaphore};

closecode::codes! {
    /// The site's own codes. Only numbers travel, so the page is handed these names too.
    fn site_codes();
    close SIGNED_OUT = 0x1_0001, DoNotRetry, "the user has signed out in another tab";
}

const MAX_SESSIONS: usize = 64;
const MAX_ORDER: u64 = 2048;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    // Loopback counts as a secure context, so the page itself needs no certificate.
    let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
    let web = TcpListener::bind(any_port).await?;
    let origin = format!("http://{}", web.local_addr()?);

    // Any page that the user has open could dial this port.
    let ours = origin.clone();
    let config = Config::default().with_admission(move |request| {
        if request.origin() == Some(&ours) { Ok(()) } else { Err(CloseCode::GATED) }
    });
    let identity = Identity::generate()?;
    let endpoint = Endpoint::listen(any_port, identity.server_config()?, config)?;
    let codes = site_codes()?;
    tokio::spawn(site::serve(
        web,
        site::setup(endpoint.local_addr()?, identity.fingerprint(), &codes),
    ));
    println!("open {origin}/");

    let places = Arc::new(Semaphore::new(MAX_SESSIONS));
    loop {
        let session = endpoint.accept().await?;
        let Ok(place) = places.clone().try_acquire_owned() else {
            session.abort(CloseCode::RESOURCE_ALLOCATION_FAILED, "too many sessions")?;
            continue;
        };
        let codes = codes.clone();
        tokio::spawn(async move {
            while let Ok(mut stream) = session.accept_stream().await {
                if obey(&session, &mut *stream).await.is_err() {
                    let _ = stream.reset(ResetCode::PROTOCOL_VIOLATION);
                }
                if let Some(reset) = stream.reset_info() {
                    println!("stream {reset}");
                }
            }
            println!("session {}", codes.name_close(session.closed().await));
            drop(place);
        });
    }
}

/// Carries out `close CODE MESSAGE` or `reset CODE`.
async fn obey(
    session: &dyn Connection,
    stream: &mut dyn closecode::Stream,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut order = String::new();
    stream.take(MAX_ORDER).read_to_string(&mut order).await?;
    match order.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["close", code, message] => session.close(code.parse()?, message).await?,
        ["reset", code] => stream.reset(code.parse()?)?,
        _ => return Err("unknown order".into()),
    }
    Ok(())
}
