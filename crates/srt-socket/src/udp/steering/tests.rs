//! The kernel's program and our own hash have to agree.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use nix::libc::SKF_NET_OFF;
use proptest::prelude::*;

use super::*;

#[test]
fn the_kernel_picks_the_socket_that_we_expect_even_for_fragments() {
    let (v4, v6) = (IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST));
    let both = Ipv6Addr::UNSPECIFIED.into();
    for (local, ip) in [(v4, v4), (v6, v6), (both, v4), (both, v6)] {
        let steering = Steering::new(0x1234_5678, 5);
        let sockets = steering.bind((local, 0).into()).unwrap();
        let to = SocketAddr::new(ip, sockets[0].local_addr().unwrap().port());
        // Over IPv6, the largest exceeds the loopback's MTU.
        for len in [0, 1316, 65_500].repeat(10) {
            let peer = UdpSocket::bind((ip, 0)).unwrap();
            peer.send_to(&vec![0; len], to).unwrap();
            let socket = &sockets[steering.socket_of(peer.local_addr().unwrap())];
            socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            assert_eq!(socket.recv(&mut vec![0; 1 << 16]).unwrap(), len);
        }
    }
}

/// 15% is 4.8 standard deviations of a random choice.
#[test]
fn each_of_32_sockets_gets_its_share_of_neighbouring_peers_within_15_percent() {
    let peers: [fn(u16) -> SocketAddr; 4] = [
        |n| ([192, 0, 2, 1], n).into(),
        |n| ([10, 0, (n >> 8) as u8, n as u8], 9000).into(),
        |n| ([0x2001, 0xdb8, 0, 0, 0, 0, 0, n], 9000).into(),
        |n| ([0x2001, 0xdb8, n, 0, 0, 0, 0, 1], 9000).into(),
    ];
    for (key, peer) in [0, 1, u32::MAX].into_iter().flat_map(|key| peers.map(|it| (key, it))) {
        let mut shares = [0; 32];
        (0..32_000).for_each(|n| shares[Steering::new(key, 32).socket_of(peer(n))] += 1);
        assert!(shares.iter().all(|share| (850..=1150).contains(share)), "{shares:?}");
    }
}

/// Runs the program on an IP packet. Only root could have the kernel send most of these.
fn run(steering: Steering, packet: &[u8]) -> usize {
    let (program, mut next) = (program::compile(steering), 0);
    let (mut a, mut x, mut memory) = (0u32, 0, 0);
    let load = |at: u32, len| {
        let bytes = &packet[at.wrapping_sub(SKF_NET_OFF as u32) as usize..][..len];
        bytes.iter().fold(0, |word, &byte| word << 8 | u32::from(byte))
    };
    loop {
        let (instruction, k) = (program[next], program[next].k);
        next += 1;
        match instruction.code {
            0x01 => x = k,
            0x02 => memory = a,
            0x04 => a += k,
            0x07 => x = a,
            0x0C => a += x,
            0x15 => next += usize::from(if a == k { instruction.jt } else { instruction.jf }),
            0x16 => return a as usize,
            0x20 => a = load(k, 4),
            0x24 => a = a.wrapping_mul(k),
            0x30 => a = load(k, 1),
            0x48 => a = load(k + x, 2),
            0x50 => a = load(k + x, 1),
            0x54 => a &= k,
            0x60 => a = memory,
            0x64 => a <<= k,
            0x74 => a >>= k,
            0x94 => a %= k,
            0xA4 => a ^= k,
            0xAC => a ^= x,
            code => panic!("unknown instruction {code:#x}"),
        }
    }
}

proptest! {
    #[test]
    fn ipv4_options_change_nothing(key: u32, ip: [u8; 4], port: u16, words in 5..16u8) {
        let mut packet = vec![1; 4 * usize::from(words)];
        packet[0] = 0x40 | words;
        packet[12..16].copy_from_slice(&ip);
        packet.extend(port.to_be_bytes());
        let steering = Steering::new(key, 251);
        assert_eq!(run(steering, &packet), steering.socket_of((ip, port).into()));
    }

    #[test]
    fn ipv6_extension_headers_change_nothing(
        key: u32,
        ip: [u8; 16],
        port: u16,
        lengths in prop::collection::vec(any::<u8>(), 0..=6),
    ) {
        const DESTINATION_OPTIONS: u8 = 60;
        let (mut packet, mut next_header) = (vec![0x60; 40], 6);
        packet[8..24].copy_from_slice(&ip);
        for length in lengths {
            (packet[next_header], next_header) = (DESTINATION_OPTIONS, packet.len());
            packet.extend(vec![length; 8 * (1 + usize::from(length))]);
        }
        packet[next_header] = 17;
        packet.extend(port.to_be_bytes());
        let steering = Steering::new(key, 251);
        assert_eq!(run(steering, &packet), steering.socket_of((ip, port).into()));
    }
}
