//! A socket's options. libsrt takes them in any order, so they are kept as they were set, and become
//! the engine's settings when the socket listens or connects.

mod table;
mod value;

use std::{collections::BTreeMap, sync::LazyLock, time::Instant};

use srt_socket::{
    Config, ConfigError, Connection, OptionValue, SocketOption, internal::UdpOptions,
};
use table::ROWS;
pub(crate) use table::{Row, Type, Until, row};
pub(crate) use value::Value;

use crate::{
    abi::{
        SRT_ERRNO::*,
        SRT_SOCKOPT::{self, *},
    },
    clock,
    error::{Error, Result},
};

/// libsrt sizes its buffers in packets of the MSS less the IP and UDP headers.
const UDP_OVERHEAD: i64 = 28;
pub(crate) const PACKET_OVERHEAD: i64 = 44;

/// What `SRTT_FILE` gives the options that `SRTO_TRANSTYPE` resets, but for the two that are no numbers.
const FILE_DEFAULTS: [(SRT_SOCKOPT, i64); 9] = [
    (SRTO_TSBPDMODE, 0),
    (SRTO_RCVLATENCY, 0),
    (SRTO_PEERLATENCY, 0),
    (SRTO_TLPKTDROP, 0),
    (SRTO_SNDDROPDELAY, -1),
    (SRTO_MESSAGEAPI, 0),
    (SRTO_NAKREPORT, 0),
    (SRTO_RETRANSMITALGO, 0),
    (SRTO_PAYLOADSIZE, 0),
];

/// What a program reads before it has set anything: the engine's defaults, unless libsrt's differ.
static DEFAULTS: LazyLock<BTreeMap<SRT_SOCKOPT, Value>> = LazyLock::new(|| {
    let default = |row: &Row| match row.id {
        SRTO_SNDSYN | SRTO_RCVSYN | SRTO_REUSEADDR | SRTO_RETRANSMITALGO => Value::Number(1),
        SRTO_SNDTIMEO | SRTO_RCVTIMEO | SRTO_IPTTL | SRTO_IPTOS | SRTO_IPV6ONLY
        | SRTO_MAXREXMITBW => Value::Number(-1),
        SRTO_SNDBUF | SRTO_RCVBUF => Value::Number(8192),
        SRTO_UDP_SNDBUF | SRTO_UDP_RCVBUF => Value::Number(8 << 20),
        SRTO_GROUPMINSTABLETIMEO => Value::Number(60),
        SRTO_MINVERSION => Value::Number(0x01_00_00),
        SRTO_KMREFRESHRATE | SRTO_KMPREANNOUNCE => Value::Number(0),
        SRTO_BINDTODEVICE => Value::text(""),
        SRTO_LINGER => Value::Linger { is_on: false, seconds: 0 },
        _ => row
            .engine
            .and_then(SocketOption::default_value)
            .map_or(Value::Number(0), Value::from_engine),
    };
    ROWS.iter().map(|row| (row.id, default(row))).collect()
});

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        SRT_EINVPARAM.because(error)
    }
}

/// Holds only those that were set, so that the engine's buffers still grow unless one was. The buffers
/// are in packets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options(BTreeMap<SRT_SOCKOPT, Value>);

impl Options {
    fn value(&self, id: SRT_SOCKOPT) -> Value {
        if let Some(value) = self.0.get(&id) {
            return value.clone();
        }
        let for_files =
            self.0.get(&SRTO_TRANSTYPE).filter(|it| it.number() == 1).and_then(|_| match id {
                SRTO_CONGESTION => Some(Value::text("file")),
                SRTO_LINGER => Some(Value::Linger { is_on: true, seconds: 180 }),
                _ => FILE_DEFAULTS.iter().find(|it| it.0 == id).map(|it| Value::Number(it.1)),
            });
        for_files.unwrap_or_else(|| DEFAULTS[&id].clone())
    }

    pub(crate) fn number(&self, id: SRT_SOCKOPT) -> i64 {
        self.value(id).number()
    }

    pub(crate) fn is_on(&self, id: SRT_SOCKOPT) -> bool {
        self.number(id) != 0
    }

    pub(crate) fn get(&self, id: SRT_SOCKOPT) -> Result<Value> {
        match id {
            SRTO_PASSPHRASE => Err(SRT_EINVOP.because("the passphrase cannot be read")),
            SRTO_LATENCY => Ok(self.value(SRTO_RCVLATENCY)),
            SRTO_SNDBUF | SRTO_RCVBUF => Ok(Value::Number(self.number(id) * self.packet_size())),
            _ => Ok(self.value(id)),
        }
    }

    fn packet_size(&self) -> i64 {
        self.number(SRTO_MSS) - UDP_OVERHEAD
    }

    pub(crate) fn set(&mut self, row: &Row, mut value: Value) -> Result<()> {
        let number = value.number();
        match row.id {
            SRTO_TRANSTYPE => {
                let reset =
                    FILE_DEFAULTS.iter().map(|it| it.0).chain([SRTO_CONGESTION, SRTO_LINGER]);
                reset.for_each(|id| drop(self.0.remove(&id)));
            }
            SRTO_LATENCY => {
                self.0.extend([SRTO_RCVLATENCY, SRTO_PEERLATENCY].map(|id| (id, value.clone())));
                return Ok(());
            }
            SRTO_SNDBUF => value = Value::Number((number / self.packet_size()).max(32)),
            SRTO_RCVBUF => {
                value = Value::Number((number / self.packet_size()).clamp(32, self.number(SRTO_FC)))
            }
            SRTO_KMREFRESHRATE if number > 0 => {
                if let Some(Value::Number(lead)) = self.0.get_mut(&SRTO_KMPREANNOUNCE) {
                    *lead = (*lead).min((number - 1) / 2);
                }
            }
            SRTO_CONGESTION if ![&b"live"[..], b"file"].contains(&value.bytes()) => {
                return Err(SRT_EINVPARAM.because("SRTO_CONGESTION must be live or file"));
            }
            SRTO_IPTTL if number == 0 => {
                return Err(SRT_EINVPARAM.because("SRTO_IPTTL cannot be 0"));
            }
            // Only the engine can judge these, and no other option bears on them.
            SRTO_STREAMID | SRTO_PASSPHRASE | SRTO_PBKEYLEN | SRTO_PACKETFILTER => {
                if let Some(option) = row.engine {
                    Config::live().set_option(option, value.to_engine(option))?;
                }
            }
            _ => {}
        }
        self.0.insert(row.id, value);
        Ok(())
    }

    /// For an accepted socket, whose stream id is the caller's.
    pub(crate) fn with_stream_id(mut self, id: &[u8]) -> Self {
        self.0.insert(SRTO_STREAMID, Value::text(id));
        self
    }

    /// With those that were set in `other` on top.
    pub(crate) fn with(mut self, other: &Self) -> Self {
        self.0.extend(other.0.clone());
        self
    }

    fn is_live(&self) -> bool {
        self.value(SRTO_CONGESTION).bytes() == b"live"
    }

    /// What the engine's option is to be, unless it keeps its default.
    fn for_engine(&self, option: SocketOption) -> Option<OptionValue> {
        let id = ROWS.iter().find(|row| row.engine == Some(option))?.id;
        let value = match id {
            SRTO_TRANSTYPE => Value::Number((!self.is_live()).into()),
            SRTO_MESSAGEAPI => self.value(id),
            // A live stream's tail is delivered in the background, whether or not `srt_close` waits.
            SRTO_LINGER if self.is_live() && !self.is_on(id) => return option.default_value(),
            SRTO_LINGER => self.value(id),
            // A listener adds this for each caller that is a link.
            SRTO_GROUPCONNECT => return None,
            SRTO_SNDBUF | SRTO_RCVBUF => {
                let payload = self.number(SRTO_MSS) - PACKET_OVERHEAD;
                Value::Number(self.0.get(&id)?.number() * payload)
            }
            _ => self.0.get(&id)?.clone(),
        };
        Some(value.to_engine(option))
    }

    pub(crate) fn config(&self) -> Result<Config> {
        if !self.is_live() && self.is_on(SRTO_TSBPDMODE) {
            return Err(SRT_EINVPARAM.because("SRTO_TSBPDMODE needs SRTO_TRANSTYPE to be live"));
        }
        let mut config = Config::live();
        for &option in SocketOption::ALL {
            if let Some(value) = self.for_engine(option) {
                config.set_option(option, value)?;
            }
        }
        Ok(config)
    }

    /// Passes on the options that may have changed since the handshake began.
    pub(crate) fn apply_to(&self, connection: &Connection) -> Result<()> {
        for row in ROWS.iter().filter(|row| row.until == Until::Closed) {
            let option = row.engine.filter(|option| option.can_change_once_connected());
            if let Some((option, value)) = option.and_then(|it| Some((it, self.for_engine(it)?)))
                && connection.option(option).as_ref() != Some(&value)
            {
                connection.set_option(option, value)?;
            }
        }
        Ok(())
    }

    pub(crate) fn udp(&self) -> UdpOptions {
        let size = |id| self.0.get(&id).and_then(|it| it.number().try_into().ok());
        let device = self.value(SRTO_BINDTODEVICE);
        let device = String::from_utf8_lossy(device.bytes()).trim_end_matches('\0').to_owned();
        UdpOptions {
            hops: self.number(SRTO_IPTTL).try_into().ok(),
            traffic_class: self.number(SRTO_IPTOS).try_into().ok(),
            only_v6: self.number(SRTO_IPV6ONLY) == 1,
            device: (!device.is_empty()).then_some(device),
            send_buffer: size(SRTO_UDP_SNDBUF),
            receive_buffer: size(SRTO_UDP_RCVBUF),
        }
    }

    pub(crate) fn blocking(&self, switch: SRT_SOCKOPT, timeout: SRT_SOCKOPT) -> Blocking {
        if self.is_on(switch) {
            Blocking::Until(clock::deadline(self.number(timeout)))
        } else {
            Blocking::No
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Blocking {
    No,
    Until(Option<Instant>),
}
