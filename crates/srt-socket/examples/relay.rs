//! A live relay with access control: one publisher at a time, and any number of players.
//!
//! ```text
//! cargo run -p srt-socket --example relay
//! ```
//!
//! That plays a short scene on loopback. With `-- srt://:9000` it serves until it is stopped, to
//! callers such as `srt://HOST:9000?streamid=#!::u=camera,r=studio,m=publish&passphrase=camera-secret`.

use std::{error::Error, io, sync::Arc, time::Instant};

use srt_socket::{
    CloseNotice, Config, Connection, Intent, Listener, RejectCode, Request, SendOptions, StreamId,
    Url,
};
use tokio::sync::{Mutex, broadcast};

const RESOURCE: &str = "studio";
/// Who may do what, and with which passphrase.
const USERS: [(&str, Intent, &str); 2] =
    [("camera", Intent::Publish, "camera-secret"), ("viewer", Intent::Request, "viewer-secret")];

/// This application's own close codes.
const ALREADY_PUBLISHED: u32 = 0x1_0001;
const TOO_SLOW: u32 = 0x1_0002;
const PUBLISHER_LOST: u32 = 0x1_0003;

#[derive(Clone)]
enum Feed {
    Message(Arc<[u8]>, Instant),
    End(CloseNotice),
}

/// The stream id only claims a name. The passphrase that is chosen for it makes the caller prove it.
fn admit(request: &Request, config: Config) -> Result<Config, RejectCode> {
    let id = request.parsed_stream_id()?;
    let user = USERS.iter().find(|(name, ..)| id.user() == Some(name));
    let &(_, allowed, passphrase) = user.ok_or(RejectCode::UNAUTHORIZED)?;
    if id.resource() != Some(RESOURCE) {
        return Err(RejectCode::NOTFOUND);
    }
    if id.intent() != allowed {
        return Err(RejectCode::FORBIDDEN);
    }
    config.with_enforced_encryption(true).with_passphrase(passphrase).map_err(|_| RejectCode::ISE)
}

async fn serve(listener: Listener) -> Result<(), srt_socket::Error> {
    let feed = broadcast::Sender::new(1024);
    let publishing = Arc::new(Mutex::new(feed.clone()));
    loop {
        let connection = tokio::select! {
            accepted = listener.accept() => accepted?,
            rejection = listener.rejected() => {
                println!("relay: {rejection}");
                continue;
            }
        };
        let id = connection.stream_id().unwrap_or_default().parse::<StreamId>();
        let (publishing, playing) = (publishing.clone(), feed.subscribe());
        tokio::spawn(async move {
            let notice = match id.map(|id| id.intent()) {
                Ok(Intent::Publish) => {
                    drop(playing);
                    match publishing.try_lock() {
                        Ok(feed) => publish(&connection, &feed).await,
                        Err(_) => CloseNotice::user(ALREADY_PUBLISHED),
                    }
                }
                _ => play(&connection, playing).await,
            };
            // If the peer closed first, its reason stands.
            let _ = connection.close(notice).await;
            println!("relay: {} {}", connection.remote_addr(), connection.closed().await);
        });
    }
}

async fn publish(from: &Connection, feed: &broadcast::Sender<Feed>) -> CloseNotice {
    let mut message = Vec::new();
    // Sending fails only while nobody is watching.
    let for_players = loop {
        match from.recv(&mut message).await {
            Ok(Some(info)) => drop(feed.send(Feed::Message(message[..].into(), info.time))),
            Ok(None) => break CloseNotice::plain(),
            Err(_) => break CloseNotice::user(PUBLISHER_LOST),
        }
    };
    drop(feed.send(Feed::End(for_players)));
    CloseNotice::plain()
}

async fn play(to: &Connection, mut feed: broadcast::Receiver<Feed>) -> CloseNotice {
    loop {
        let next = tokio::select! {
            next = feed.recv() => next,
            _ = to.closed() => return CloseNotice::plain(),
        };
        let (message, time) = match next {
            Ok(Feed::Message(message, time)) => (message, time),
            Ok(Feed::End(notice)) => return notice,
            Err(_) => return CloseNotice::user(TOO_SLOW),
        };
        // With the publisher's timing, so that the relay adds no jitter.
        if to.send_with(&message, SendOptions::default().with_source_time(time)).await.is_err() {
            return CloseNotice::user(PUBLISHER_LOST);
        }
    }
}

async fn scene(relay: std::net::SocketAddr) -> Result<(), Box<dyn Error>> {
    let call = async |id: &str, passphrase: &str| {
        let url = format!("srt://{relay}?streamid=#!::r={RESOURCE},{id}&passphrase={passphrase}");
        url.parse::<Url>().map_err(io::Error::other)?.open().await
    };
    for (id, passphrase) in
        [("u=viewer,m=publish", "viewer-secret"), ("u=camera,m=publish", "just-a-guess")]
    {
        let refusal = call(id, passphrase).await.err().ok_or("an intruder got in")?;
        println!("{id}: {refusal}");
    }

    let viewer = call("u=viewer", "viewer-secret").await?;
    let camera = call("u=camera,m=publish", "camera-secret").await?;
    for number in 1..=3 {
        camera.send(format!("frame {number}").as_bytes()).await?;
    }
    camera.close(CloseNotice::plain()).await?;

    let mut frame = Vec::new();
    while viewer.recv(&mut frame).await?.is_some() {
        println!("viewer: {}", String::from_utf8_lossy(&frame));
    }
    println!("viewer: {}", viewer.closed().await);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let address = std::env::args().nth(1);
    let url: Url = address.as_deref().unwrap_or("srt://127.0.0.1:0?mode=listener").parse()?;
    let (endpoint, config) = (url.bind().await?, url.config().clone());
    let listener =
        endpoint.listen_with(move |request| std::future::ready(admit(&request, config.clone())))?;
    println!("relay: listening on srt://{}", endpoint.local_addr());

    tokio::select! {
        stopped = serve(listener) => Ok(stopped?),
        played = scene(endpoint.local_addr()), if address.is_none() => played,
    }
}
