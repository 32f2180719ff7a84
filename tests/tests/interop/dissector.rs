//! Wireshark's opinion of our packets.

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    process::Command,
    time::{Duration, Instant},
};

use srt_proto::{
    CloseNotice, Config, Connection, DatagramEvent, Endpoint, EndpointConfig, RejectCode, Route,
    SendOptions,
};

const PORTS: [u16; 2] = [5000, 9000];

fn address(side: usize) -> SocketAddr {
    ([127, 0, 0, 1], PORTS[side]).into()
}

/// A pcap file of raw IPv4 packets.
struct Capture(Vec<u8>);

impl Capture {
    fn new() -> Self {
        Self([0xA1B2_C3D4, 0x0002_0004, 0, 0, 65_535, 228].map(u32::to_be_bytes).concat())
    }

    fn add(&mut self, from: usize, datagram: &[u8]) {
        let len = 28 + datagram.len() as u16;
        let ip_and_udp = [
            0x4500,
            len,
            0,
            0,
            0x4011,
            0,
            0x7F00,
            1,
            0x7F00,
            1,
            PORTS[from],
            PORTS[1 - from],
            len - 20,
            0,
        ];
        self.0.extend([0, 0, len.into(), len.into()].map(u32::to_be_bytes).concat());
        self.0.extend(ip_and_udp.map(u16::to_be_bytes).concat());
        self.0.extend(datagram);
    }
}

/// Runs one connection for five virtual seconds, with a packet that never arrives.
fn record(
    capture: &mut Capture,
    config: &Config,
    rendezvous: bool,
    verdict: Result<(), RejectCode>,
) {
    let start = Instant::now();
    let mut endpoints = [1, 2].map(|seed| Endpoint::new(EndpointConfig::default(), [seed; 32]));
    let mut connections: [Option<Connection>; 2] = if rendezvous {
        [0, 1].map(|side| endpoints[side].rendezvous(start, address(1 - side), config.clone()).ok())
    } else {
        endpoints[1].set_listening(true);
        [endpoints[0].connect(start, address(1), config.clone()).ok(), None]
    };

    let mut datagram = Vec::new();
    for tick in 0..500 {
        let now = start + Duration::from_millis(10 * tick);
        let sender = connections[0].as_mut().unwrap();
        match tick {
            10 => drop(sender.send_message(
                now,
                b"lost",
                SendOptions::default().with_ttl(Duration::from_millis(30)),
            )),
            11..100 => drop(sender.write(now, &[tick as u8; 1000])),
            400 => sender.close(now, CloseNotice::user(4103).with_message("goodbye")),
            _ => {}
        }
        for (from, to) in [(0, 1), (1, 0)] {
            connections[from].iter_mut().for_each(|connection| connection.handle_timeout(now));
            while (endpoints[from].poll_transmit(&mut datagram))
                .or_else(|| connections[from].as_mut()?.poll_transmit(now, 1, &mut datagram))
                .is_some()
            {
                capture.add(from, &datagram);
                if datagram[0] < 0x80 && datagram.len() == 16 + b"lost".len() {
                    continue;
                }
                match (endpoints[to].handle(now, Route::new(address(from)), &datagram), verdict) {
                    (Some(DatagramEvent::Connection(_)), _) => {
                        connections[to].as_mut().unwrap().handle_datagram(now, &datagram)
                    }
                    (Some(DatagramEvent::Incoming(it)), Ok(())) => {
                        connections[to] = endpoints[to].accept(now, it, config.clone()).ok()
                    }
                    (Some(DatagramEvent::Incoming(it)), Err(code)) => {
                        endpoints[to].reject(it, code)
                    }
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn tshark_finds_nothing_malformed() {
    let mut capture = Capture::new();
    for config in [Config::live(), Config::message(), Config::stream()] {
        let config = config.with_stream_id("#!::r=camera,m=publish").unwrap();
        let secret =
            config.clone().with_passphrase("0123456789").unwrap().with_key_refresh(32, 8).unwrap();
        record(&mut capture, &config, false, Ok(()));
        record(&mut capture, &secret, false, Ok(()));
        record(&mut capture, &secret, true, Ok(()));
        record(&mut capture, &config, false, Err(RejectCode::FORBIDDEN));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, capture.0).unwrap();

    let distinct = |filter: &str, field: &str| -> BTreeSet<String> {
        let arguments =
            ["-n", "-d", "udp.port==9000,srt", "-T", "fields", "-Y", filter, "-e", field, "-r"];
        let output = Command::new("tshark")
            .args(arguments)
            .arg(file.path())
            .output()
            .expect("tshark is missing");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
    };
    let set = |values: &[&str]| values.iter().map(|&value| value.to_owned()).collect();
    assert_eq!(distinct("!srt || _ws.malformed", "_ws.col.Info"), set(&[]));
    // Its only warning is that it does not know the handshake block of sealed control, 0x434C.
    assert_eq!(
        distinct("_ws.expert.severity >= warning", "_ws.expert.message"),
        set(&["Ext Type value is 17228"])
    );
    let types = ["0x0000", "0x0001", "0x0002", "0x0003", "0x0005", "0x0006", "0x0007", "0x7fff"];
    assert_eq!(distinct("srt.iscontrol == 1", "srt.type"), set(&types));
    assert_eq!(distinct("srt.hs.sid", "srt.hs.sid"), set(&["#!::r=camera,m=publish"]));
    assert_eq!(distinct("srt.iscontrol == 0", "srt.msg.enc"), set(&["0", "1", "2"]));
}
