//! Our side of the benchmark, with the arguments and events of `peers/libsrt_peer.c`.

use std::{
    error::Error,
    io,
    net::SocketAddr,
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};
use srt_socket::{CloseNotice, Config, Connection, Endpoint};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const PERIOD: usize = 262_139;

pub(crate) async fn run(arguments: &[String], batched: bool) -> Result<(), Box<dyn Error>> {
    let [role, ip, port, _job, seconds, ..] = arguments else {
        return Err("too few arguments".into());
    };
    let ip = ip.parse()?;
    let endpoint = Endpoint::builder().batched(batched).bind(SocketAddr::new(ip, 0))?;
    let content = (0..PERIOD as u32)
        .map(|i| (i.wrapping_mul(2_654_435_761) >> 24) as u8)
        .collect::<Vec<_>>()
        .repeat(2);

    if role == "listen" {
        let listener = endpoint.listen(Config::stream())?;
        println!("listening {}", listener.local_addr().port());
        let connection = listener.accept().await?;
        println!("connected");
        sink(&connection, &content).await?;
    } else {
        let mut connection =
            endpoint.connect(SocketAddr::new(ip, port.parse()?), Config::stream()).await?;
        println!("connected");
        let end = Instant::now() + Duration::from_secs(seconds.parse()?);
        while Instant::now() < end {
            connection.write_all(&content[..PERIOD]).await?;
        }
        connection.close(CloseNotice::plain()).await?;
    }
    println!(
        "closed {}",
        Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))?.as_secs_f64()
    );
    Ok(())
}

async fn sink(mut connection: &Connection, content: &[u8]) -> io::Result<()> {
    let (began, mut elapsed) = (Instant::now(), Duration::ZERO);
    let (mut received, mut total) = (vec![0; PERIOD], 0);
    while let len @ 1.. = connection.read(&mut received).await? {
        assert!(received[..len] == content[total % PERIOD..][..len], "wrong bytes");
        total += len;
        elapsed = began.elapsed();
    }
    println!("received {total} {}", elapsed.as_secs_f64());
    Ok(())
}
