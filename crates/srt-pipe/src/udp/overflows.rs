//! The datagrams that the kernel has dropped at a socket.

#[cfg(target_os = "linux")]
pub(super) use self::linux::Overflows;

/// `SO_RXQ_OVFL` would tell of a drop only with the next datagram, and `SO_MEMINFO` has no safe
/// wrapper. So the count comes from the socket's row in /proc.
#[cfg(target_os = "linux")]
mod linux {
    use std::{
        fs::File,
        io::{self, BufRead, BufReader},
        os::{fd::AsFd, unix::fs::MetadataExt},
        sync::Mutex,
    };

    use tokio::net::UdpSocket;

    use crate::lock;

    const INODE_COLUMN: usize = 9;
    const DROPS_COLUMN: usize = 12;
    /// The table comes a page at a time, so a row is missed if others go meanwhile.
    const ATTEMPTS: usize = 3;

    pub(in crate::udp) struct Overflows {
        table: &'static str,
        inode: String,
        total: Mutex<u64>,
    }

    impl Overflows {
        pub(in crate::udp) fn of(socket: &UdpSocket) -> io::Result<Self> {
            let inode = File::from(socket.as_fd().try_clone_to_owned()?).metadata()?.ino();
            let table = match socket.local_addr()?.is_ipv4() {
                true => "/proc/thread-self/net/udp",
                false => "/proc/thread-self/net/udp6",
            };
            Ok(Self { table, inode: inode.to_string(), total: Mutex::new(0) })
        }

        pub(in crate::udp) fn count(&self) -> u64 {
            let mut total = lock(&self.total);
            if let Some(drops) = (0..ATTEMPTS).find_map(|_| self.read()) {
                // The kernel's counter has 32 bits, and wraps.
                *total += u64::from(drops.wrapping_sub(*total as u32));
            }
            *total
        }

        fn read(&self) -> Option<u32> {
            let mut rows =
                BufReader::new(File::open(self.table).ok()?).lines().map_while(Result::ok);
            let row = rows.find(|row| cell(row, INODE_COLUMN) == Some(&self.inode))?;
            // Some kernels print it with a sign.
            cell(&row, DROPS_COLUMN)?.parse().ok().map(|drops: i64| drops as u32)
        }
    }

    fn cell(row: &str, column: usize) -> Option<&str> {
        row.split_ascii_whitespace().nth(column)
    }
}

/// Other systems keep no count for one socket.
#[cfg(not(target_os = "linux"))]
pub(super) struct Overflows;

#[cfg(not(target_os = "linux"))]
impl Overflows {
    pub(super) fn of(_: &tokio::net::UdpSocket) -> std::io::Result<Self> {
        Ok(Self)
    }

    pub(super) fn count(&self) -> u64 {
        0
    }
}
