//! A live relay: each stream has one publisher at a time, any number of players, and its own passphrases.
//!
//! ```text
//! cargo run -p srt-socket --example relay
//! ```
//!
//! That plays a short scene on loopback. With `-- srt://:9000` it serves until Ctrl-C, to a publisher at
//! `srt://HOST:9000?streamid=#!::r=studio,m=publish&passphrase=studio-camera` and players at
//! `srt://HOST:9000?streamid=#!::r=studio&passphrase=studio-viewer`.

use std::{
    error::Error,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use srt_socket::{
    CloseNotice, Config, Connection, Endpoint, Intent, Listener, RejectCode, Request, SendOptions,
    StreamId, Url,
};
use tokio::task::JoinSet;

/// This application's own close codes.
const ALREADY_PUBLISHED: u32 = 0x1_0001;
const TOO_SLOW: u32 = 0x1_0002;
const PUBLISHER_LOST: u32 = 0x1_0003;

static STREAMS: [Stream; 2] = [
    Stream::new("studio", "studio-camera", "studio-viewer"),
    Stream::new("stadium", "stadium-camera", "stadium-viewer"),
];

struct Stream {
    name: &'static str,
    publisher_passphrase: &'static str,
    player_passphrase: &'static str,
    /// Held by the publisher.
    on_air: tokio::sync::Mutex<()>,
    players: Mutex<Vec<Arc<Connection>>>,
}

impl Stream {
    const fn new(name: &'static str, publisher: &'static str, player: &'static str) -> Self {
        Self {
            name,
            publisher_passphrase: publisher,
            player_passphrase: player,
            on_air: tokio::sync::Mutex::const_new(()),
            players: Mutex::new(Vec::new()),
        }
    }

    fn find(id: &StreamId) -> Option<&'static Self> {
        STREAMS.iter().find(|stream| id.resource() == Some(stream.name))
    }

    async fn publish(&self, from: &Connection) {
        let Ok(_on_air) = self.on_air.try_lock() else {
            return from.abort(CloseNotice::user(ALREADY_PUBLISHED));
        };
        let mut message = Vec::new();
        let notice = loop {
            match from.recv(&mut message).await {
                // With the publisher's timing, so that the relay adds no jitter.
                Ok(Some(info)) => {
                    self.forward(&message, SendOptions::default().with_source_time(info.time))
                }
                Ok(None) => break CloseNotice::plain(),
                Err(_) => break CloseNotice::user(PUBLISHER_LOST),
            }
        };
        for player in self.players.lock().unwrap().drain(..) {
            let notice = notice.clone();
            tokio::spawn(async move { player.close(notice).await });
        }
    }

    /// Never waits. A slow player loses what has grown too old, and one that forbids that
    /// (`tlpktdrop=0`) is sent away once its send buffer is full.
    fn forward(&self, message: &[u8], options: SendOptions) {
        for player in self.players.lock().unwrap().iter() {
            // A publisher's messages can be larger than a player's, and MPEG-TS may be cut anywhere.
            let mut parts = message.chunks(player.max_message_len());
            if parts.try_for_each(|part| player.try_send_with(part, options)).is_err() {
                // If the player has left, its reason stands.
                player.abort(CloseNotice::user(TOO_SLOW));
            }
        }
    }
}

/// The stream id only makes a claim. The passphrase that is chosen for it makes the caller prove it.
fn admit(request: &Request, config: Config) -> Result<Config, RejectCode> {
    let id = request.parsed_stream_id()?;
    let stream = Stream::find(&id).ok_or(RejectCode::NOTFOUND)?;
    let passphrase = match id.intent() {
        Intent::Publish => stream.publisher_passphrase,
        Intent::Request => stream.player_passphrase,
        _ => return Err(RejectCode::BAD_MODE),
    };
    config.with_enforced_encryption(true).with_passphrase(passphrase).map_err(|_| RejectCode::ISE)
}

/// Returns once the endpoint has shut down and every connection has been reported.
async fn serve(listener: Listener) {
    let mut tasks = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok(connection) => attend(Arc::new(connection), &mut tasks),
                Err(_) => break,
            },
            Ok(rejection) = listener.rejected() => println!("relay: {rejection}"),
            Some(_) = tasks.join_next() => {}
        }
    }
    tasks.join_all().await;
}

fn attend(connection: Arc<Connection>, tasks: &mut JoinSet<()>) {
    let Ok(id) = connection.parsed_stream_id() else { return };
    let Some(stream) = Stream::find(&id) else { return };
    if id.intent() == Intent::Request {
        stream.players.lock().unwrap().push(connection.clone());
    }
    tasks.spawn(async move {
        if id.intent() == Intent::Publish {
            stream.publish(&connection).await;
        }
        let (record, stats) = (connection.closed().await, connection.stats());
        stream.players.lock().unwrap().retain(|player| !Arc::ptr_eq(player, &connection));
        println!(
            "relay: {} {id}: {record}; {} bytes in, {} out, {} packets dropped",
            connection.remote_addr(),
            stats.bytes_received,
            stats.bytes_sent,
            stats.packets_dropped + stats.packets_expired,
        );
    });
}

/// Relays until `until` is ready, and then tells every peer.
async fn relay<T>(url: &str, until: impl AsyncFnOnce(&Endpoint) -> T) -> Result<T, Box<dyn Error>> {
    let url: Url = url.parse()?;
    let (endpoint, config) = (url.bind().await?, url.config().clone());
    let listener =
        endpoint.listen_with(move |request| std::future::ready(admit(&request, config.clone())))?;
    println!("relay: listening on srt://{}", endpoint.local_addr());

    let serving = tokio::spawn(serve(listener));
    let outcome = until(&endpoint).await;
    endpoint.shutdown().await;
    serving.await?;
    Ok(outcome)
}

/// Returns what the viewer got.
async fn scene(relay: SocketAddr) -> Result<Vec<u8>, Box<dyn Error>> {
    let call = async |options: &str| {
        let url = format!("srt://{relay}?payloadsize=1456&streamid=#!::{options}");
        url.parse::<Url>().map_err(io::Error::other)?.open().await
    };
    for options in ["r=kitchen", "r=studio,m=publish&passphrase=studio-viewer"] {
        let refusal = call(options).await.err().ok_or("an intruder got in")?;
        println!("intruder: {refusal}");
    }

    let viewer = call("r=studio&passphrase=studio-viewer").await?;
    let camera = call("r=studio,m=publish&passphrase=studio-camera").await?;
    for number in 1..=3 {
        camera.send(&[number; 1456]).await?;
    }
    camera.close(CloseNotice::plain()).await?;

    let (mut seen, mut message) = (Vec::new(), Vec::new());
    while viewer.recv(&mut message).await?.is_some() {
        seen.append(&mut message);
    }
    println!("viewer: {} bytes, {}", seen.len(), viewer.closed().await);
    Ok(seen)
}

pub(crate) async fn demonstrate() -> Result<Vec<u8>, Box<dyn Error>> {
    relay("srt://127.0.0.1:0?mode=listener", async |at| scene(at.local_addr()).await).await?
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    match std::env::args().nth(1) {
        Some(url) => Ok(relay(&url, async |_| tokio::signal::ctrl_c().await).await??),
        None => demonstrate().await.map(drop),
    }
}
