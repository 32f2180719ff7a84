//! The data path allocates nothing per packet. A program of its own, since it replaces the allocator.

use std::time::{Duration, Instant};

use allocation_counter::measure;
use srt_proto::{Cipher, Config, Connection, DatagramEvent, Endpoint, EndpointConfig, Route};

fn settings() -> Vec<Config> {
    let secret = |config: Config| config.with_passphrase("correct horse").unwrap();
    let filtered = Config::live().with_packet_filter("fec,cols:10,rows:5").unwrap();
    let plain = [Config::stream(), Config::message(), Config::live(), filtered];
    let encrypted = plain.clone().map(secret);
    let authenticated = encrypted.clone().map(|config| config.with_cipher(Cipher::Gcm));
    [plain, encrypted, authenticated].concat()
}

/// Two engines, back to back in virtual time.
struct Pair {
    now: Instant,
    ends: [Connection; 2],
    buf: Vec<u8>,
    datagrams: u64,
}

impl Pair {
    fn connect(config: &Config) -> Self {
        let (now, mut buf) = (Instant::now(), Vec::new());
        let [mut client, mut server] =
            [1, 2].map(|it| Endpoint::new(EndpointConfig::default(), [it; 32]));
        server.set_listening(true);
        let route = Route::new(([127, 0, 0, 1], 9000).into());
        let mut caller = client.connect(now, route.remote_addr, config.clone()).unwrap();
        let accepted = loop {
            caller.poll_transmit(now, 1, &mut buf).unwrap();
            if let Some(DatagramEvent::Incoming(incoming)) = server.handle(now, route, &buf) {
                break server.accept(now, incoming, config.clone()).unwrap();
            }
            server.poll_transmit(&mut buf).unwrap();
            caller.handle_datagram(now, &buf);
        };
        Self { now, ends: [caller, accepted], buf, datagrams: 0 }
    }

    /// Sends ten packets a millisecond, and loses one datagram in a hundred.
    fn run(&mut self, millis: u32) {
        for _ in 0..millis {
            self.now += Duration::from_millis(1);
            (0..10).for_each(|_| drop(self.ends[0].write(self.now, &[7; 1316])));
            for from in [0, 1, 0, 1] {
                self.ends[from].handle_timeout(self.now);
                while let Some(transmit) =
                    self.ends[from].poll_transmit(self.now, 64, &mut self.buf)
                {
                    for datagram in self.buf.chunks(transmit.segment_size) {
                        self.datagrams += 1;
                        if !self.datagrams.is_multiple_of(100) {
                            self.ends[1 - from].handle_datagram(self.now, datagram);
                        }
                    }
                }
            }
            while self.ends[1].read(usize::MAX, |_| ()).is_ok() {}
        }
    }
}

#[test]
fn the_engine_allocates_nothing_once_its_buffers_have_grown() {
    for config in settings() {
        let mut pair = Pair::connect(&config);
        pair.run(1500);
        let before = pair.ends[1].stats();
        let allocations = measure(|| pair.run(1000)).count_total;
        let after = pair.ends[1].stats();
        assert!(after.bytes_received - before.bytes_received > 13_000_000, "{after:?}");
        assert!(after.packets_lost > before.packets_lost);
        assert_eq!(allocations, 0, "{config:?}");
    }
}

#[test]
fn the_driver_allocates_nothing_per_packet() {
    const MESSAGES: u64 = 5000;
    // The counter sees one thread, so everything runs on this one.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for config in [Config::message(), Config::live().with_latency(Duration::ZERO).unwrap()] {
        let (sender, receiver) = runtime.block_on(async {
            let listener =
                srt_socket::Listener::bind(([127, 0, 0, 1], 0).into(), config.clone()).unwrap();
            let sender = srt_socket::Connection::connect(listener.local_addr(), config).await;
            (sender.unwrap(), listener.accept().await.unwrap())
        });
        let mut message = Vec::new();
        let mut exchange = || {
            runtime.block_on(async {
                for _ in 0..MESSAGES / 10 {
                    for _ in 0..10 {
                        sender.send(&[7; 1316]).await.unwrap();
                    }
                    for _ in 0..10 {
                        receiver.recv(&mut message).await.unwrap().unwrap();
                    }
                    receiver.try_recv(&mut message).unwrap_err();
                    sender.try_send(&[7; 1316]).unwrap();
                    receiver.readable().await;
                    receiver.try_recv(&mut message).unwrap().unwrap();
                }
            })
        };
        exchange();
        // Real time may still make a buffer grow once or twice.
        let allocations = measure(exchange).count_total;
        assert!(allocations < MESSAGES / 200, "{allocations} allocations");
    }
}
