//! Tally messages as user data: a mixer tells a camera that it is on air, beside the camera's stream.
//!
//! ```text
//! cargo run -p srt-socket --example tally
//! ```

use std::{error::Error, io, time::Duration};

use srt_socket::{CloseNotice, Config, Connection, Listener};

/// This application's kind of user data. Its one byte is 1 while the camera is on air.
const TALLY: u32 = 1;
const FRAMES: u8 = 50;
const FRAME_TIME: Duration = Duration::from_millis(40);

/// Returns the states that its lamp went through.
async fn camera(to_mixer: Connection) -> io::Result<Vec<bool>> {
    let film = async {
        let mut shutter = tokio::time::interval(FRAME_TIME);
        for number in 0..FRAMES {
            shutter.tick().await;
            to_mixer.send(&[number; 1316]).await?;
        }
        io::Result::Ok(to_mixer.close(CloseNotice::plain()).await?)
    };
    // User data does not wait out the stream's latency, so the lamp follows at once.
    let light_the_lamp = async {
        let mut lamp = Vec::new();
        while let Some(packet) = to_mixer.recv_user_data().await {
            let is_on = packet.data == [1];
            if packet.kind == TALLY && lamp.last() != Some(&is_on) {
                lamp.push(is_on);
                let (state, sent) = (if is_on { "on" } else { "off" }, packet.timestamp / 1000);
                println!("camera: lamp {state}, as the mixer said at {sent} ms");
            }
        }
        lamp
    };
    let (filmed, lamp) = tokio::join!(film, light_the_lamp);
    filmed.map(|()| lamp)
}

async fn mixer(from_camera: Connection) -> io::Result<()> {
    let (mut frame, mut count) = (Vec::new(), 0);
    while from_camera.recv(&mut frame).await?.is_some() {
        count += 1;
        // A packet may be lost, so the state is repeated rather than sent when it changes.
        let is_on_air = (10..30).contains(&count);
        let sent = from_camera.send_user_data(TALLY, &[is_on_air.into()]).await;
        // The last frames may play after the camera has left.
        if from_camera.close_record().is_none() {
            sent?;
        }
    }
    println!("mixer: {count} frames, {}", from_camera.closed().await);
    Ok(())
}

pub(crate) async fn demonstrate() -> Result<Vec<bool>, Box<dyn Error>> {
    let listener = Listener::bind("127.0.0.1:0".parse()?, Config::live())?;
    let to_mixer = Connection::connect(listener.local_addr(), Config::live()).await?;
    Ok(tokio::try_join!(camera(to_mixer), mixer(listener.accept().await?))?.0)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    demonstrate().await.map(drop)
}
