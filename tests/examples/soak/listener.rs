//! The end that lives through the whole run, and echoes what it is sent.

use std::sync::Arc;

use closecode::{ResetCode, Stream};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, io};
use rand::{RngExt, SeedableRng};
use tokio::task::JoinSet;

use crate::{
    Rng,
    ending::{end, within_polls},
    tally::Tally,
    transports::{Link, Listener},
};

pub(crate) async fn serve(listener: Listener, mut rng: Rng, tally: Arc<Tally>) {
    loop {
        tokio::spawn(answer(listener.accept().await, Rng::from_rng(&mut rng), tally.clone()));
    }
}

async fn answer(Link { connection, bytes }: Link, mut rng: Rng, tally: Arc<Tally>) {
    let polls = if rng.random_ratio(1, 4) { rng.random_range(1..10) } else { u32::MAX };
    let mut streams = JoinSet::new();
    let work = async {
        if let Some(bytes) = bytes {
            let _ = echo(bytes).await;
            return;
        }
        while let Ok(stream) = connection.accept_stream().await {
            streams.spawn(answer_stream(stream, Rng::from_rng(&mut rng)));
        }
    };
    within_polls(polls, work).await;
    end(&*connection, &mut rng, &tally).await;
}

async fn answer_stream(mut stream: Box<dyn Stream>, mut rng: Rng) {
    let polls = if rng.random_ratio(1, 4) { rng.random_range(1..5) } else { u32::MAX };
    match within_polls(polls, echo(&mut stream)).await {
        Some(Ok(())) => drop(stream.close().await),
        None if rng.random() => stream.reset(ResetCode::new(rng.random_range(128..=255))).unwrap(),
        _ => {}
    }
}

async fn echo(stream: impl AsyncRead + AsyncWrite) -> io::Result<()> {
    let (reader, mut writer) = stream.split();
    io::copy(reader, &mut writer).await.map(drop)
}
