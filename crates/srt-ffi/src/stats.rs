//! The engine's counters as `SRT_TRACEBSTATS`.

use std::{ffi::c_int, time::Duration};

use srt_socket::Stats;

use crate::{
    abi::{
        SRT_ERRNO::*,
        SRT_SOCKOPT::SRTO_LOSSMAXTTL,
        SRT_SOCKSTATUS::{SRTS_BROKEN, SRTS_CONNECTED},
        SRT_TRACEBSTATS,
    },
    error::Result,
    options::PACKET_OVERHEAD,
    socket::{Phase, Socket, State},
};

/// What libsrt assumes until it has measured.
const INITIAL_RTT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    stats: Stats,
    age: Duration,
    /// The bytes of the packets that were duplicate, lost, dropped, undecryptable and expired. The engine
    /// counts only the packets, so each reading adds the new ones at the average size.
    estimates: [u64; 5],
}

impl Reading {
    fn after(last: &Self, stats: Stats, age: Duration) -> Self {
        let counts = |s: &Stats| {
            [
                s.packets_duplicate,
                s.packets_lost,
                s.packets_dropped,
                s.packets_undecryptable,
                s.packets_expired,
            ]
        };
        let [incoming, outgoing] = average_sizes(&stats);
        let (now, before) = (counts(&stats), counts(&last.stats));
        let sizes = [incoming, incoming, incoming, incoming, outgoing];
        let estimates = std::array::from_fn(|at| {
            last.estimates[at] + now[at].saturating_sub(before[at]) * sizes[at]
        });
        Self { stats, age, estimates }
    }
}

/// The latest reading, and that at which the intervals were last cleared.
pub(crate) type Readings = Option<Box<(Reading, Reading)>>;

/// The engine's counters of a connection, a group or a member.
pub(crate) fn of(state: &State) -> Result<Stats> {
    match &state.phase {
        Phase::Member(member) => {
            let link =
                member.session.connection.links().into_iter().find(|link| link.id == member.link);
            Ok(link.ok_or(SRT_ECONNLOST)?.stats)
        }
        _ => Ok(state.session()?.connection.stats()),
    }
}

pub(crate) fn read(socket: &Socket, clear: bool) -> Result<SRT_TRACEBSTATS> {
    let status = socket.status();
    let mut state = socket.lock();
    let session = match state.any_session() {
        // A group keeps its counters while it has no member.
        Some(session) if status == SRTS_CONNECTED || socket.group_kind.is_some() => session,
        None if socket.group_kind.is_some() => return Ok(SRT_TRACEBSTATS::default()),
        Some(session) if status == SRTS_BROKEN => {
            return session.require_open().and(Err(SRT_ECONNLOST.into()));
        }
        _ => return Err(SRT_ENOCONN.into()),
    };
    let (stats, age) = (of(&state)?, session.began.elapsed());
    let (latest, cleared) = &mut **state.readings.get_or_insert_default();
    *latest = Reading::after(latest, stats, age);
    let converted = convert(latest, cleared);
    if clear {
        *cleared = *latest;
    }
    let tolerance = int(state.options.number(SRTO_LOSSMAXTTL));
    Ok(SRT_TRACEBSTATS { pktReorderTolerance: tolerance, ..converted })
}

fn int(number: impl TryInto<c_int>) -> c_int {
    number.try_into().unwrap_or(c_int::MAX)
}

fn with_headers(packets: u64, payload: u64) -> u64 {
    payload + packets * PACKET_OVERHEAD as u64
}

/// Of a received and of a sent packet.
fn average_sizes(s: &Stats) -> [u64; 2] {
    [(s.bytes_received, s.packets_received), (s.bytes_sent, s.packets_sent)]
        .map(|(bytes, packets)| with_headers(1, bytes.checked_div(packets).unwrap_or(0)))
}

fn convert(now: &Reading, cleared: &Reading) -> SRT_TRACEBSTATS {
    let (s, before, age) = (now.stats, cleared.stats, now.age);
    type Counter<'a> = &'a dyn Fn(&Stats) -> u64;
    let both = |counter: Counter<'_>| (counter(&s), counter(&s).saturating_sub(counter(&before)));
    let ints = |counter: Counter<'_>| <[u64; 2]>::from(both(counter)).map(int).into();
    let longs = |counter: Counter<'_>| <[u64; 2]>::from(both(counter)).map(|it| it as i64).into();
    let [duplicate, lost, dropped, undecryptable, expired] =
        std::array::from_fn(|at| (now.estimates[at], now.estimates[at] - cleared.estimates[at]));
    let unique = |s: &Stats| s.packets_sent - s.packets_retransmitted;

    let mut p = SRT_TRACEBSTATS::default();
    (p.pktSentTotal, p.pktSent) = longs(&|s| s.packets_sent);
    (p.pktSentUniqueTotal, p.pktSentUnique) = longs(&unique);
    (p.pktRecvTotal, p.pktRecv) = longs(&|s| s.packets_received + s.packets_duplicate);
    (p.pktRecvUniqueTotal, p.pktRecvUnique) = longs(&|s| s.packets_received);
    (p.usSndDurationTotal, p.usSndDuration) = longs(&|s| s.send_duration.as_micros() as u64);
    (p.pktSndLossTotal, p.pktSndLoss) = ints(&|s| s.packets_requested);
    (p.pktRcvLossTotal, p.pktRcvLoss) = ints(&|s| s.packets_lost);
    (p.pktRetransTotal, p.pktRetrans) = ints(&|s| s.packets_retransmitted);
    (p.pktSentACKTotal, p.pktSentACK) = ints(&|s| s.acks_sent);
    (p.pktRecvACKTotal, p.pktRecvACK) = ints(&|s| s.acks_received);
    (p.pktSentNAKTotal, p.pktSentNAK) = ints(&|s| s.naks_sent);
    (p.pktRecvNAKTotal, p.pktRecvNAK) = ints(&|s| s.naks_received);
    (p.pktSndDropTotal, p.pktSndDrop) = ints(&|s| s.packets_expired);
    (p.pktRcvDropTotal, p.pktRcvDrop) = ints(&|s| s.packets_dropped);
    (p.pktRcvUndecryptTotal, p.pktRcvUndecrypt) = ints(&|s| s.packets_undecryptable);
    (p.pktSndFilterExtraTotal, p.pktSndFilterExtra) = ints(&|s| s.parity_packets_sent);
    (p.pktRcvFilterExtraTotal, p.pktRcvFilterExtra) = ints(&|s| s.parity_packets_received);
    (p.pktRcvFilterSupplyTotal, p.pktRcvFilterSupply) = ints(&|s| s.packets_rebuilt);
    (p.pktRcvFilterLossTotal, p.pktRcvFilterLoss) = ints(&|s| s.packets_not_rebuilt);
    (_, p.pktRcvRetrans) = ints(&|s| s.packets_received_again);
    (_, p.pktRcvBelated) = longs(&|s| s.packets_belated);

    (p.byteSentTotal, p.byteSent) = both(&|s| with_headers(s.packets_sent, s.bytes_sent));
    (p.byteSentUniqueTotal, p.byteSentUnique) =
        both(&|s| with_headers(unique(s), s.bytes_sent - s.bytes_retransmitted));
    (p.byteRetransTotal, p.byteRetrans) =
        both(&|s| with_headers(s.packets_retransmitted, s.bytes_retransmitted));
    (p.byteRecvUniqueTotal, p.byteRecvUnique) =
        both(&|s| with_headers(s.packets_received, s.bytes_received));
    (p.byteRecvTotal, p.byteRecv) =
        (p.byteRecvUniqueTotal + duplicate.0, p.byteRecvUnique + duplicate.1);
    (p.byteRcvLossTotal, p.byteRcvLoss) = lost;
    (p.byteRcvDropTotal, p.byteRcvDrop) = dropped;
    (p.byteRcvUndecryptTotal, p.byteRcvUndecrypt) = undecryptable;
    (p.byteSndDropTotal, p.byteSndDrop) = expired;

    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    let interval_micros = age.saturating_sub(cleared.age).as_micros().max(1) as f64;
    let megabits = |bytes_per_second: f64| bytes_per_second * 8.0 / 1e6;
    SRT_TRACEBSTATS {
        msTimeStamp: age.as_millis() as i64,
        mbpsSendRate: p.byteSent as f64 * 8.0 / interval_micros,
        mbpsRecvRate: p.byteRecv as f64 * 8.0 / interval_micros,
        pktReorderDistance: int(s.reorder_distance),
        pktRcvAvgBelatedTime: millis(s.belated_time) / s.packets_belated.max(1) as f64,
        usPktSndPeriod: average_sizes(&s)[1] as f64 * 1e6 / s.pacing_rate.max(1) as f64,
        pktFlowWindow: int(s.peer_window),
        pktCongestionWindow: int(s.congestion_window),
        pktFlightSize: int(s.packets_in_flight),
        msRTT: millis(s.rtt.unwrap_or(INITIAL_RTT)),
        mbpsBandwidth: megabits(f64::from(s.link_capacity) * s.mss as f64),
        byteAvailSndBuf: int(s.send_buffer_room),
        byteAvailRcvBuf: int(s.receive_buffer_room),
        mbpsMaxBW: megabits(s.pacing_rate as f64),
        byteMSS: int(s.mss),
        pktSndBuf: int(s.send_buffer_packets),
        byteSndBuf: int(with_headers(s.send_buffer_packets, s.send_buffer_bytes as u64)),
        msSndBuf: int(s.send_buffer_span.as_millis()),
        msSndTsbPdDelay: int(s.send_latency.unwrap_or_default().as_millis()),
        pktRcvBuf: int(s.receive_buffer_packets),
        byteRcvBuf: int(s.receive_buffer_bytes),
        msRcvBuf: int(s.receive_buffer_span.as_millis()),
        msRcvTsbPdDelay: int(s.receive_latency.unwrap_or_default().as_millis()),
        ..p
    }
}
