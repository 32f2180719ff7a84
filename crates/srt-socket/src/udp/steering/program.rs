//! [`Steering::socket_of`] for the kernel, which runs it once fragments are reassembled. The UDP header
//! has been taken off by then, so the program finds it from the IP header.

use std::{io, net::UdpSocket};

use nix::{
    libc::{
        BPF_ABS, BPF_ADD, BPF_ALU, BPF_AND, BPF_B, BPF_H, BPF_IMM, BPF_IND, BPF_JEQ, BPF_JMP,
        BPF_LD, BPF_LDX, BPF_LSH, BPF_MEM, BPF_MISC, BPF_MOD, BPF_MUL, BPF_RET, BPF_RSH, BPF_ST,
        BPF_W, BPF_X, BPF_XOR, IPPROTO_UDP, SKF_NET_OFF, sock_filter, sock_fprog,
    },
    sys::socket::{setsockopt, sockopt::AttachReusePortCbpf},
};

use super::{ROUNDS, Steering};

/// RFC 8200, section 4.1, has at most this many before an unencrypted UDP header. With more, a
/// datagram may reach another worker, which counts it as unroutable.
const MAX_EXTENSION_HEADERS: usize = 6;
const IP_HEADER: u32 = SKF_NET_OFF as u32;
const COPY_A_TO_X: sock_filter = op(BPF_MISC, 0);
const RETURN_A: sock_filter = op(BPF_RET | 0x10, 0);

const fn op(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn skip_if_equal(value: u32, instructions: usize) -> sock_filter {
    let jt = u8::try_from(instructions).expect("the program's parts are short");
    sock_filter { jt, ..op(BPF_JMP | BPF_JEQ, value) }
}

pub(super) fn attach(steering: Steering, socket: &UdpSocket) -> io::Result<()> {
    let mut program = compile(steering);
    let program = sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    Ok(setsockopt(socket, AttachReusePortCbpf, &program)?)
}

pub(super) fn compile(steering: Steering) -> Vec<sock_filter> {
    let ipv4 = [find_udp_in_ipv4(), hash(steering, &[12])].concat();
    let ipv6 = [find_udp_in_ipv6(), hash(steering, &[8, 12, 16, 20])].concat();
    let version = vec![
        op(BPF_LD | BPF_B | BPF_ABS, IP_HEADER),
        op(BPF_ALU | BPF_RSH, 4),
        skip_if_equal(6, ipv4.len()),
    ];
    [version, ipv4, ipv6].concat()
}

/// Leaves the UDP header's offset in X.
fn find_udp_in_ipv4() -> Vec<sock_filter> {
    vec![
        op(BPF_LD | BPF_B | BPF_ABS, IP_HEADER),
        op(BPF_ALU | BPF_AND, 0xF),
        op(BPF_ALU | BPF_LSH, 2),
        COPY_A_TO_X,
    ]
}

/// Leaves the UDP header's offset in X. Classic BPF has no loops.
fn find_udp_in_ipv6() -> Vec<sock_filter> {
    // X is a header's offset and A its type. It begins with the next one's type and its own length.
    let step = [
        op(BPF_LD | BPF_B | BPF_IND, IP_HEADER),
        op(BPF_ST, 0),
        op(BPF_LD | BPF_B | BPF_IND, IP_HEADER + 1),
        op(BPF_ALU | BPF_ADD, 1),
        op(BPF_ALU | BPF_LSH, 3),
        op(BPF_ALU | BPF_ADD | BPF_X, 0),
        COPY_A_TO_X,
        op(BPF_LD | BPF_MEM, 0),
    ];
    let mut code = vec![op(BPF_LD | BPF_B | BPF_ABS, IP_HEADER + 6), op(BPF_LDX | BPF_IMM, 40)];
    for left in (1..=MAX_EXTENSION_HEADERS).rev() {
        code.push(skip_if_equal(IPPROTO_UDP as u32, left * (1 + step.len()) - 1));
        code.extend(step);
    }
    code
}

/// Returns the socket for the port at offset X, and the address whose words are at these offsets.
fn hash(steering: Steering, address: &[u32]) -> Vec<sock_filter> {
    let xor_x = op(BPF_ALU | BPF_XOR | BPF_X, 0);
    let rounds = ROUNDS.map(|(factor, shift)| {
        [op(BPF_ALU | BPF_MUL, factor), COPY_A_TO_X, op(BPF_ALU | BPF_RSH, shift), xor_x]
    });
    let mut code =
        vec![op(BPF_LD | BPF_H | BPF_IND, IP_HEADER), op(BPF_ALU | BPF_XOR, steering.key)];
    code.extend(rounds.as_flattened());
    for offset in address {
        code.extend([COPY_A_TO_X, op(BPF_LD | BPF_W | BPF_ABS, IP_HEADER + offset), xor_x]);
        code.extend(rounds.as_flattened());
    }
    code.extend([op(BPF_ALU | BPF_MOD, steering.sockets.into()), RETURN_A]);
    code
}
