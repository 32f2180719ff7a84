//! The structs, and the types of the callbacks.

use std::{
    ffi::{c_char, c_int, c_void},
    ptr,
};

use libc::{sockaddr, sockaddr_storage};

use super::{
    SRT_MEMBERSTATUS, SRT_MSGNO_NONE, SRT_MSGTTL_INF, SRT_SEQNO_NONE, SRT_SOCKSTATUS, SRTSOCKET,
};

pub type SRT_TRACEBSTATS = CBytePerfMon;
pub type SRT_MSGCTRL = SRT_MsgCtrl_;
pub type SRT_EPOLL_EVENT = SRT_EPOLL_EVENT_STR;
pub type SRT_SOCKGROUPDATA = SRT_SocketGroupData_;
pub type SRT_SOCKGROUPCONFIG = SRT_GroupMemberConfig_;
pub type SRT_SOCKOPT_CONFIG = SRT_SocketOptionObject;

/// Returns -1 to refuse the caller.
pub type srt_listen_callback_ptr = Option<
    unsafe extern "C" fn(
        opaque: *mut c_void,
        ns: SRTSOCKET,
        hsversion: c_int,
        peer: *const sockaddr,
        streamid: *const c_char,
    ) -> c_int,
>;
pub type srt_connect_callback_ptr = Option<
    unsafe extern "C" fn(
        opaque: *mut c_void,
        u: SRTSOCKET,
        errorcode: c_int,
        peer: *const sockaddr,
        token: c_int,
    ),
>;
/// What it returns is ignored.
pub type srt_userdata_callback_ptr = Option<
    unsafe extern "C" fn(
        opaque: *mut c_void,
        u: SRTSOCKET,
        buf: *const c_char,
        len: c_int,
        ctrl: *const SRT_USERDATACTRL,
    ) -> c_int,
>;
pub type srt_log_handler_ptr = Option<
    unsafe extern "C" fn(
        opaque: *mut c_void,
        level: c_int,
        file: *const c_char,
        line: c_int,
        area: *const c_char,
        message: *const c_char,
    ),
>;

/// Statistics. A counter without `Total` restarts when they are cleared. Counters of bytes include 44
/// of headers for each packet.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct CBytePerfMon {
    pub msTimeStamp: i64,
    pub pktSentTotal: i64,
    pub pktRecvTotal: i64,
    pub pktSndLossTotal: c_int,
    pub pktRcvLossTotal: c_int,
    pub pktRetransTotal: c_int,
    pub pktSentACKTotal: c_int,
    pub pktRecvACKTotal: c_int,
    pub pktSentNAKTotal: c_int,
    pub pktRecvNAKTotal: c_int,
    pub usSndDurationTotal: i64,
    pub pktSndDropTotal: c_int,
    pub pktRcvDropTotal: c_int,
    pub pktRcvUndecryptTotal: c_int,
    pub byteSentTotal: u64,
    pub byteRecvTotal: u64,
    pub byteRcvLossTotal: u64,
    pub byteRetransTotal: u64,
    pub byteSndDropTotal: u64,
    pub byteRcvDropTotal: u64,
    pub byteRcvUndecryptTotal: u64,
    pub pktSent: i64,
    pub pktRecv: i64,
    pub pktSndLoss: c_int,
    pub pktRcvLoss: c_int,
    pub pktRetrans: c_int,
    pub pktRcvRetrans: c_int,
    pub pktSentACK: c_int,
    pub pktRecvACK: c_int,
    pub pktSentNAK: c_int,
    pub pktRecvNAK: c_int,
    pub mbpsSendRate: f64,
    pub mbpsRecvRate: f64,
    pub usSndDuration: i64,
    pub pktReorderDistance: c_int,
    pub pktRcvAvgBelatedTime: f64,
    pub pktRcvBelated: i64,
    pub pktSndDrop: c_int,
    pub pktRcvDrop: c_int,
    pub pktRcvUndecrypt: c_int,
    pub byteSent: u64,
    pub byteRecv: u64,
    pub byteRcvLoss: u64,
    pub byteRetrans: u64,
    pub byteSndDrop: u64,
    pub byteRcvDrop: u64,
    pub byteRcvUndecrypt: u64,
    pub usPktSndPeriod: f64,
    pub pktFlowWindow: c_int,
    pub pktCongestionWindow: c_int,
    pub pktFlightSize: c_int,
    pub msRTT: f64,
    pub mbpsBandwidth: f64,
    pub byteAvailSndBuf: c_int,
    pub byteAvailRcvBuf: c_int,
    pub mbpsMaxBW: f64,
    pub byteMSS: c_int,
    pub pktSndBuf: c_int,
    pub byteSndBuf: c_int,
    pub msSndBuf: c_int,
    pub msSndTsbPdDelay: c_int,
    pub pktRcvBuf: c_int,
    pub byteRcvBuf: c_int,
    pub msRcvBuf: c_int,
    pub msRcvTsbPdDelay: c_int,
    pub pktSndFilterExtraTotal: c_int,
    pub pktRcvFilterExtraTotal: c_int,
    pub pktRcvFilterSupplyTotal: c_int,
    pub pktRcvFilterLossTotal: c_int,
    pub pktSndFilterExtra: c_int,
    pub pktRcvFilterExtra: c_int,
    pub pktRcvFilterSupply: c_int,
    pub pktRcvFilterLoss: c_int,
    pub pktReorderTolerance: c_int,
    pub pktSentUniqueTotal: i64,
    pub pktRecvUniqueTotal: i64,
    pub byteSentUniqueTotal: u64,
    pub byteRecvUniqueTotal: u64,
    pub pktSentUnique: i64,
    pub pktRecvUnique: i64,
    pub byteSentUnique: u64,
    pub byteRecvUnique: u64,
}

/// What goes with a message.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SRT_MsgCtrl_ {
    pub flags: c_int,
    /// Milliseconds until the sender gives up on it, or -1.
    pub msgttl: c_int,
    pub inorder: c_int,
    pub boundary: c_int,
    /// On the clock of `srt_time_now`: for a sender when it was captured, or 0 for now, and for a
    /// receiver its play time.
    pub srctime: i64,
    pub pktseq: i32,
    pub msgno: i32,
    /// Room for a group's members, or null. It is set to null if they do not fit.
    pub grpdata: *mut SRT_SOCKGROUPDATA,
    pub grpdata_size: usize,
}

impl SRT_MsgCtrl_ {
    pub(crate) const DEFAULT: Self = Self {
        flags: 0,
        msgttl: SRT_MSGTTL_INF,
        inorder: 0,
        boundary: 0,
        srctime: 0,
        pktseq: SRT_SEQNO_NONE,
        msgno: SRT_MSGNO_NONE,
        grpdata: ptr::null_mut(),
        grpdata_size: 0,
    };
}

/// A socket that is ready.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SRT_EPOLL_EVENT_STR {
    pub fd: SRTSOCKET,
    pub events: c_int,
}

/// How a member of a group stands.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SRT_SocketGroupData_ {
    pub id: SRTSOCKET,
    pub peeraddr: sockaddr_storage,
    pub sockstate: SRT_SOCKSTATUS,
    pub weight: u16,
    pub memberstate: SRT_MEMBERSTATUS,
    pub result: c_int,
    pub token: c_int,
}

/// The options of one member; see `srt_create_config`.
#[derive(Debug, Default)]
pub struct SRT_SocketOptionObject(pub(crate) crate::options::Options);

/// A member to connect. `srt_connect_group` fills in `id`, `errorcode`, and a `token` of -1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SRT_GroupMemberConfig_ {
    pub id: SRTSOCKET,
    pub srcaddr: sockaddr_storage,
    pub peeraddr: sockaddr_storage,
    pub weight: u16,
    pub config: *mut SRT_SOCKOPT_CONFIG,
    pub errorcode: c_int,
    pub token: c_int,
}

/// Who ended a connection, and why. A reason is an `SRT_CLOSE_REASON`, or from `SRT_CLSC_USER` on a
/// program's own. All is 0 while the connection is open.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SRT_CLOSE_INFO {
    /// This end's reason, or `SRT_CLS_PEER` if the peer closed first.
    pub agent: c_int,
    /// The peer's reason if it closed first, which is `SRT_CLS_FALLBACK` if it gave none.
    pub peer: c_int,
    /// On the clock of `srt_time_now`.
    pub time: i64,
}

/// What goes with user data.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SRT_USERDATACTRL {
    /// When it was sent, in microseconds since the sender's connection began. A sender's is ignored.
    pub timestamp: u32,
}
