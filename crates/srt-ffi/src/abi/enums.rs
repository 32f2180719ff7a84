//! The enums. Functions take them as `int`, since C may pass any number.

/// What `srt_getsockstate` gives.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_SOCKSTATUS {
    SRTS_INIT = 1,
    SRTS_OPENED = 2,
    SRTS_LISTENING = 3,
    SRTS_CONNECTING = 4,
    SRTS_CONNECTED = 5,
    SRTS_BROKEN = 6,
    SRTS_CLOSING = 7,
    SRTS_CLOSED = 8,
    SRTS_NONEXIST = 9,
}

/// The socket options.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SRT_SOCKOPT {
    SRTO_MSS = 0,
    SRTO_SNDSYN = 1,
    SRTO_RCVSYN = 2,
    SRTO_ISN = 3,
    SRTO_FC = 4,
    SRTO_SNDBUF = 5,
    SRTO_RCVBUF = 6,
    SRTO_LINGER = 7,
    SRTO_UDP_SNDBUF = 8,
    SRTO_UDP_RCVBUF = 9,
    SRTO_RENDEZVOUS = 12,
    SRTO_SNDTIMEO = 13,
    SRTO_RCVTIMEO = 14,
    SRTO_REUSEADDR = 15,
    SRTO_MAXBW = 16,
    SRTO_STATE = 17,
    SRTO_EVENT = 18,
    SRTO_SNDDATA = 19,
    SRTO_RCVDATA = 20,
    SRTO_SENDER = 21,
    SRTO_TSBPDMODE = 22,
    SRTO_LATENCY = 23,
    SRTO_INPUTBW = 24,
    SRTO_OHEADBW = 25,
    SRTO_PASSPHRASE = 26,
    SRTO_PBKEYLEN = 27,
    SRTO_KMSTATE = 28,
    SRTO_IPTTL = 29,
    SRTO_IPTOS = 30,
    SRTO_TLPKTDROP = 31,
    SRTO_SNDDROPDELAY = 32,
    SRTO_NAKREPORT = 33,
    SRTO_VERSION = 34,
    SRTO_PEERVERSION = 35,
    SRTO_CONNTIMEO = 36,
    SRTO_DRIFTTRACER = 37,
    SRTO_MININPUTBW = 38,
    SRTO_SNDKMSTATE = 40,
    SRTO_RCVKMSTATE = 41,
    SRTO_LOSSMAXTTL = 42,
    SRTO_RCVLATENCY = 43,
    SRTO_PEERLATENCY = 44,
    SRTO_MINVERSION = 45,
    SRTO_STREAMID = 46,
    SRTO_CONGESTION = 47,
    SRTO_MESSAGEAPI = 48,
    SRTO_PAYLOADSIZE = 49,
    SRTO_TRANSTYPE = 50,
    SRTO_KMREFRESHRATE = 51,
    SRTO_KMPREANNOUNCE = 52,
    SRTO_ENFORCEDENCRYPTION = 53,
    SRTO_IPV6ONLY = 54,
    SRTO_PEERIDLETIMEO = 55,
    SRTO_BINDTODEVICE = 56,
    SRTO_GROUPCONNECT = 57,
    SRTO_GROUPMINSTABLETIMEO = 58,
    SRTO_GROUPTYPE = 59,
    SRTO_PACKETFILTER = 60,
    SRTO_RETRANSMITALGO = 61,
    SRTO_CRYPTOMODE = 62,
    SRTO_MAXREXMITBW = 63,
    SRTO_E_SIZE = 64,
    /// Not in libsrt. Sealed control: 0 for off, 1 for preferred, 2 for required.
    SRTO_SEALING = 1000,
    /// Not in libsrt. Allows close messages and user data with a passphrase but no seal.
    SRTO_CLEARTEXTCONTROL = 1001,
}

/// The values of `SRTO_TRANSTYPE`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_TRANSTYPE {
    SRTT_LIVE = 0,
    SRTT_FILE = 1,
    SRTT_INVALID = 2,
}

/// What `srt_getlasterror` gives.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_ERRNO {
    SRT_EUNKNOWN = -1,
    SRT_SUCCESS = 0,
    SRT_ECONNSETUP = 1000,
    SRT_ENOSERVER = 1001,
    SRT_ECONNREJ = 1002,
    SRT_ESOCKFAIL = 1003,
    SRT_ESECFAIL = 1004,
    SRT_ESCLOSED = 1005,
    SRT_ECONNFAIL = 2000,
    SRT_ECONNLOST = 2001,
    SRT_ENOCONN = 2002,
    SRT_ERESOURCE = 3000,
    SRT_ETHREAD = 3001,
    SRT_ENOBUF = 3002,
    SRT_ESYSOBJ = 3003,
    SRT_EFILE = 4000,
    SRT_EINVRDOFF = 4001,
    SRT_ERDPERM = 4002,
    SRT_EINVWROFF = 4003,
    SRT_EWRPERM = 4004,
    SRT_EINVOP = 5000,
    SRT_EBOUNDSOCK = 5001,
    SRT_ECONNSOCK = 5002,
    SRT_EINVPARAM = 5003,
    SRT_EINVSOCK = 5004,
    SRT_EUNBOUNDSOCK = 5005,
    SRT_ENOLISTEN = 5006,
    SRT_ERDVNOSERV = 5007,
    SRT_ERDVUNBOUND = 5008,
    SRT_EINVALMSGAPI = 5009,
    SRT_EINVALBUFFERAPI = 5010,
    SRT_EDUPLISTEN = 5011,
    SRT_ELARGEMSG = 5012,
    SRT_EINVPOLLID = 5013,
    SRT_EPOLLEMPTY = 5014,
    SRT_EBINDCONFLICT = 5015,
    SRT_EASYNCFAIL = 6000,
    SRT_EASYNCSND = 6001,
    SRT_EASYNCRCV = 6002,
    SRT_ETIMEOUT = 6003,
    SRT_ECONGEST = 6004,
    SRT_EPEERERR = 7000,
}

/// An error code's thousands.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeMajor {
    MJ_UNKNOWN = -1,
    MJ_SUCCESS = 0,
    MJ_SETUP = 1,
    MJ_CONNECTION = 2,
    MJ_SYSTEMRES = 3,
    MJ_FILESYSTEM = 4,
    MJ_NOTSUP = 5,
    MJ_AGAIN = 6,
    MJ_PEERERROR = 7,
}

/// The protocol's own reasons to refuse a caller.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_REJECT_REASON {
    SRT_REJ_UNKNOWN = 0,
    SRT_REJ_SYSTEM = 1,
    SRT_REJ_PEER = 2,
    SRT_REJ_RESOURCE = 3,
    SRT_REJ_ROGUE = 4,
    SRT_REJ_BACKLOG = 5,
    SRT_REJ_IPE = 6,
    SRT_REJ_CLOSE = 7,
    SRT_REJ_VERSION = 8,
    SRT_REJ_RDVCOOKIE = 9,
    SRT_REJ_BADSECRET = 10,
    SRT_REJ_UNSECURE = 11,
    SRT_REJ_MESSAGEAPI = 12,
    SRT_REJ_CONGESTION = 13,
    SRT_REJ_FILTER = 14,
    SRT_REJ_GROUP = 15,
    SRT_REJ_TIMEOUT = 16,
    SRT_REJ_CRYPTO = 17,
    SRT_REJ_CONFIG = 18,
    SRT_REJ_E_SIZE = 19,
}

/// The protocol's own reasons for the end of a connection.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_CLOSE_REASON {
    SRT_CLS_UNKNOWN = 0,
    SRT_CLS_INTERNAL = 1,
    SRT_CLS_PEER = 2,
    SRT_CLS_RESOURCE = 3,
    SRT_CLS_ROGUE = 4,
    SRT_CLS_OVERFLOW = 5,
    SRT_CLS_IPE = 6,
    SRT_CLS_API = 7,
    SRT_CLS_FALLBACK = 8,
    SRT_CLS_LATE = 9,
    SRT_CLS_CLEANUP = 10,
    SRT_CLS_DEADLSN = 11,
    SRT_CLS_PEERIDLE = 12,
    SRT_CLS_UNSTABLE = 13,
    SRT_CLS_E_SIZE = 14,
}

/// The values of `SRTO_KMSTATE`, `SRTO_SNDKMSTATE` and `SRTO_RCVKMSTATE`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_KM_STATE {
    SRT_KM_S_UNSECURED = 0,
    SRT_KM_S_SECURING = 1,
    SRT_KM_S_SECURED = 2,
    SRT_KM_S_NOSECRET = 3,
    SRT_KM_S_BADSECRET = 4,
    SRT_KM_S_BADCRYPTOMODE = 5,
}

/// For `srt_epoll_set`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_EPOLL_FLAGS {
    SRT_EPOLL_ENABLE_EMPTY = 1,
    SRT_EPOLL_ENABLE_OUTPUTCHECK = 2,
}

/// How a group uses its members.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_GROUP_TYPE {
    SRT_GTYPE_UNDEFINED = 0,
    SRT_GTYPE_BROADCAST = 1,
    SRT_GTYPE_BACKUP = 2,
    SRT_GTYPE_E_END = 3,
}

/// What a member of a group is doing.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SRT_MemberStatus {
    SRT_GST_PENDING = 0,
    SRT_GST_IDLE = 1,
    SRT_GST_RUNNING = 2,
    SRT_GST_BROKEN = 3,
}

pub type SRT_MEMBERSTATUS = SRT_MemberStatus;
