//! The constants.

use std::ffi::c_int;

pub type SRTSOCKET = i32;
pub type SYSSOCKET = c_int;
pub type UDPSOCKET = SYSSOCKET;
pub type SRT_EPOLL_T = i32;
pub type SRT_EPOLL_OPT = u32;

/// The libsrt whose API this is.
pub const SRT_VERSION_MAJOR: c_int = 1;
pub const SRT_VERSION_MINOR: c_int = 5;
pub const SRT_VERSION_PATCH: c_int = 5;
pub const SRT_VERSION_VALUE: c_int =
    SRT_VERSION_MAJOR << 16 | SRT_VERSION_MINOR << 8 | SRT_VERSION_PATCH;
pub const SRT_VERSION_FEAT_HSv5: c_int = 0x01_03_00;

pub const SRT_ERROR: c_int = -1;
pub const SRT_INVALID_SOCK: SRTSOCKET = -1;
/// Set in the id of a group.
pub const SRTGROUP_MASK: i32 = 1 << 30;
pub const SRT_GFLAG_SYNCONMSG: u32 = 1;

pub const SRT_LIVE_DEF_PLSIZE: c_int = 1316;
pub const SRT_LIVE_MAX_PLSIZE: c_int = 1456;
pub const SRT_LIVE_DEF_LATENCY_MS: c_int = 120;
pub const SRT_DEFAULT_SENDFILE_BLOCK: c_int = 364_000;
pub const SRT_DEFAULT_RECVFILE_BLOCK: c_int = 7_280_000;

pub const SRT_SEQNO_NONE: i32 = -1;
pub const SRT_MSGNO_NONE: i32 = -1;
pub const SRT_MSGNO_CONTROL: i32 = 0;
pub const SRT_MSGTTL_INF: c_int = -1;

pub const SRT_EPOLL_OPT_NONE: c_int = 0;
pub const SRT_EPOLL_IN: c_int = 1;
pub const SRT_EPOLL_OUT: c_int = 4;
pub const SRT_EPOLL_ERR: c_int = 8;
pub const SRT_EPOLL_CONNECT: c_int = SRT_EPOLL_OUT;
pub const SRT_EPOLL_ACCEPT: c_int = SRT_EPOLL_IN;
/// A link has joined a listener's group, or left a group. Always edge-triggered.
pub const SRT_EPOLL_UPDATE: c_int = 0x10;
pub const SRT_EPOLL_ET: u32 = 0x8000_0000_u32;
pub const SRT_EPOLL_EVENTTYPES: c_int =
    SRT_EPOLL_IN | SRT_EPOLL_OUT | SRT_EPOLL_ERR | SRT_EPOLL_UPDATE;
pub const SRT_EPOLL_ETONLY: c_int = SRT_EPOLL_UPDATE;

/// The first close reason that a program may give.
pub const SRT_CLSC_USER: c_int = 100;
/// The most bytes of a close message.
pub const SRT_CLOSE_MAX_MESSAGE: c_int = 256;

pub const SRT_REJC_INTERNAL: c_int = 0;
pub const SRT_REJC_PREDEFINED: c_int = 1000;
pub const SRT_REJC_USERDEFINED: c_int = 2000;

pub const SRT_REJX_FALLBACK: c_int = 1000;
pub const SRT_REJX_KEY_NOTSUP: c_int = 1001;
pub const SRT_REJX_FILEPATH: c_int = 1002;
pub const SRT_REJX_HOSTNOTFOUND: c_int = 1003;
pub const SRT_REJX_BAD_REQUEST: c_int = 1400;
pub const SRT_REJX_UNAUTHORIZED: c_int = 1401;
pub const SRT_REJX_OVERLOAD: c_int = 1402;
pub const SRT_REJX_FORBIDDEN: c_int = 1403;
pub const SRT_REJX_NOTFOUND: c_int = 1404;
pub const SRT_REJX_BAD_MODE: c_int = 1405;
pub const SRT_REJX_UNACCEPTABLE: c_int = 1406;
pub const SRT_REJX_CONFLICT: c_int = 1409;
pub const SRT_REJX_NOTSUP_MEDIA: c_int = 1415;
pub const SRT_REJX_LOCKED: c_int = 1423;
pub const SRT_REJX_FAILED_DEPEND: c_int = 1424;
pub const SRT_REJX_ISE: c_int = 1500;
pub const SRT_REJX_UNIMPLEMENTED: c_int = 1501;
pub const SRT_REJX_GW: c_int = 1502;
pub const SRT_REJX_DOWN: c_int = 1503;
pub const SRT_REJX_VERSION: c_int = 1505;
pub const SRT_REJX_NOROOM: c_int = 1507;

/// An error code's last digits. Each `CodeMajor` has a series of its own.
pub const MN_NONE: c_int = 0;
pub const MN_TIMEOUT: c_int = 1;
pub const MN_REJECTED: c_int = 2;
pub const MN_NORES: c_int = 3;
pub const MN_SECURITY: c_int = 4;
pub const MN_CLOSED: c_int = 5;
pub const MN_CONNLOST: c_int = 1;
pub const MN_NOCONN: c_int = 2;
pub const MN_THREAD: c_int = 1;
pub const MN_MEMORY: c_int = 2;
pub const MN_OBJECT: c_int = 3;
pub const MN_SEEKGFAIL: c_int = 1;
pub const MN_READFAIL: c_int = 2;
pub const MN_SEEKPFAIL: c_int = 3;
pub const MN_WRITEFAIL: c_int = 4;
pub const MN_ISBOUND: c_int = 1;
pub const MN_ISCONNECTED: c_int = 2;
pub const MN_INVAL: c_int = 3;
pub const MN_SIDINVAL: c_int = 4;
pub const MN_ISUNBOUND: c_int = 5;
pub const MN_NOLISTEN: c_int = 6;
pub const MN_ISRENDEZVOUS: c_int = 7;
pub const MN_ISRENDUNBOUND: c_int = 8;
pub const MN_INVALMSGAPI: c_int = 9;
pub const MN_INVALBUFFERAPI: c_int = 10;
pub const MN_BUSY: c_int = 11;
pub const MN_XSIZE: c_int = 12;
pub const MN_EIDINVAL: c_int = 13;
pub const MN_EEMPTY: c_int = 14;
pub const MN_BUSYPORT: c_int = 15;
pub const MN_WRAVAIL: c_int = 1;
pub const MN_RDAVAIL: c_int = 2;
pub const MN_XMTIMEOUT: c_int = 3;
pub const MN_CONGESTION: c_int = 4;

pub const SRT_LOGFA_GENERAL: c_int = 0;
pub const SRT_LOGFA_SOCKMGMT: c_int = 1;
pub const SRT_LOGFA_CONN: c_int = 2;
pub const SRT_LOGFA_XTIMER: c_int = 3;
pub const SRT_LOGFA_TSBPD: c_int = 4;
pub const SRT_LOGFA_RSRC: c_int = 5;
pub const SRT_LOGFA_HAICRYPT: c_int = 6;
pub const SRT_LOGFA_CONGEST: c_int = 7;
pub const SRT_LOGFA_PFILTER: c_int = 8;
pub const SRT_LOGFA_APPLOG: c_int = 10;
pub const SRT_LOGFA_API_CTRL: c_int = 11;
pub const SRT_LOGFA_QUE_CTRL: c_int = 13;
pub const SRT_LOGFA_EPOLL_UPD: c_int = 16;
pub const SRT_LOGFA_API_RECV: c_int = 21;
pub const SRT_LOGFA_BUF_RECV: c_int = 22;
pub const SRT_LOGFA_QUE_RECV: c_int = 23;
pub const SRT_LOGFA_CHN_RECV: c_int = 24;
pub const SRT_LOGFA_GRP_RECV: c_int = 25;
pub const SRT_LOGFA_API_SEND: c_int = 31;
pub const SRT_LOGFA_BUF_SEND: c_int = 32;
pub const SRT_LOGFA_QUE_SEND: c_int = 33;
pub const SRT_LOGFA_CHN_SEND: c_int = 34;
pub const SRT_LOGFA_GRP_SEND: c_int = 35;
pub const SRT_LOGFA_INTERNAL: c_int = 41;
pub const SRT_LOGFA_QUE_MGMT: c_int = 43;
pub const SRT_LOGFA_CHN_MGMT: c_int = 44;
pub const SRT_LOGFA_GRP_MGMT: c_int = 45;
pub const SRT_LOGFA_EPOLL_API: c_int = 46;
pub const SRT_LOGFA_LASTNONE: c_int = 63;

pub const SRT_LOGF_DISABLE_TIME: c_int = 1;
pub const SRT_LOGF_DISABLE_THREADNAME: c_int = 2;
pub const SRT_LOGF_DISABLE_SEVERITY: c_int = 4;
pub const SRT_LOGF_DISABLE_EOL: c_int = 8;

/// syslog's `LOG_CRIT`.
pub const SRT_LOG_LEVEL_MIN: c_int = 2;
/// syslog's `LOG_DEBUG`.
pub const SRT_LOG_LEVEL_MAX: c_int = 7;
pub const LOG_DEBUG_TRACE: c_int = 8;

pub const SRT_SYNC_CLOCK_STDCXX_STEADY: c_int = 0;
pub const SRT_SYNC_CLOCK_GETTIME_MONOTONIC: c_int = 1;
pub const SRT_SYNC_CLOCK_WINQPC: c_int = 2;
pub const SRT_SYNC_CLOCK_MACH_ABSTIME: c_int = 3;
pub const SRT_SYNC_CLOCK_POSIX_GETTIMEOFDAY: c_int = 4;
pub const SRT_SYNC_CLOCK_AMD64_RDTSC: c_int = 5;
pub const SRT_SYNC_CLOCK_IA32_RDTSC: c_int = 6;
pub const SRT_SYNC_CLOCK_IA64_ITC: c_int = 7;
