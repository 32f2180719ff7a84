// libsrt 1.5's C API, as closecode implements it. MIT OR Apache-2.0.
// Generated from the Rust definitions of srt-ffi; do not edit.
//
// A function that fails returns SRT_ERROR, and srt_getlasterror says why. Any may be called from any
// thread and from a callback. Only a listen callback may throw, which refuses the caller.

#ifndef CLOSECODE_SRT_H
#define CLOSECODE_SRT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/types.h>
#include <syslog.h>
#include <unistd.h>

// Defined if the library has close reasons and user data, which libsrt 1.5 lacks.
#define SRT_CLOSECODE 1

#define SRT_API
#define SRT_MAKE_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))
#define SRT_MAKE_VERSION_VALUE SRT_MAKE_VERSION
#define SRT_VERSION_STRING "1.5.5"
#define SRT_REJC_VALUE(code) ((code) / 1000 * 1000)
#define SRT_REJ__SIZE SRT_REJ_E_SIZE
#define srt_bind_peerof srt_bind_acquire

struct SRT_USERDATACTRL;
typedef int srt_listen_callback_fn(void *, int32_t, int, const struct sockaddr *, const char *);
typedef void srt_connect_callback_fn(void *, int32_t, int, const struct sockaddr *, int);
typedef int srt_userdata_callback_fn(void *, int32_t, const char *, int, const struct SRT_USERDATACTRL *);
typedef void SRT_LOG_HANDLER_FN(void *, int, const char *, int, const char *, const char *);

#ifdef __cplusplus
namespace srt_logging {
namespace LogLevel {
enum type { fatal = LOG_CRIT, error, warning, note, debug = LOG_DEBUG };
}
}
#endif

// The libsrt whose API this is.
#define SRT_VERSION_MAJOR 1

#define SRT_VERSION_MINOR 5

#define SRT_VERSION_PATCH 5

#define SRT_VERSION_VALUE (((SRT_VERSION_MAJOR << 16) | (SRT_VERSION_MINOR << 8)) | SRT_VERSION_PATCH)

#define SRT_VERSION_FEAT_HSv5 66304

#define SRT_ERROR -1

// Set in the id of a group.
#define SRTGROUP_MASK (1 << 30)

#define SRT_GFLAG_SYNCONMSG 1

#define SRT_LIVE_DEF_PLSIZE 1316

#define SRT_LIVE_MAX_PLSIZE 1456

#define SRT_LIVE_DEF_LATENCY_MS 120

#define SRT_DEFAULT_SENDFILE_BLOCK 364000

#define SRT_DEFAULT_RECVFILE_BLOCK 7280000

#define SRT_SEQNO_NONE -1

#define SRT_MSGNO_NONE -1

#define SRT_MSGNO_CONTROL 0

#define SRT_MSGTTL_INF -1

#define SRT_EPOLL_OPT_NONE 0

#define SRT_EPOLL_IN 1

#define SRT_EPOLL_OUT 4

#define SRT_EPOLL_ERR 8

#define SRT_EPOLL_CONNECT SRT_EPOLL_OUT

#define SRT_EPOLL_ACCEPT SRT_EPOLL_IN

// A link has joined a listener's group, or left a group. Always edge-triggered.
#define SRT_EPOLL_UPDATE 16

#define SRT_EPOLL_ET 2147483648u

#define SRT_EPOLL_EVENTTYPES (((SRT_EPOLL_IN | SRT_EPOLL_OUT) | SRT_EPOLL_ERR) | SRT_EPOLL_UPDATE)

#define SRT_EPOLL_ETONLY SRT_EPOLL_UPDATE

// The first close reason that a program may give.
#define SRT_CLSC_USER 100

// The most bytes of a close message.
#define SRT_CLOSE_MAX_MESSAGE 256

#define SRT_REJC_INTERNAL 0

#define SRT_REJC_PREDEFINED 1000

#define SRT_REJC_USERDEFINED 2000

#define SRT_REJX_FALLBACK 1000

#define SRT_REJX_KEY_NOTSUP 1001

#define SRT_REJX_FILEPATH 1002

#define SRT_REJX_HOSTNOTFOUND 1003

#define SRT_REJX_BAD_REQUEST 1400

#define SRT_REJX_UNAUTHORIZED 1401

#define SRT_REJX_OVERLOAD 1402

#define SRT_REJX_FORBIDDEN 1403

#define SRT_REJX_NOTFOUND 1404

#define SRT_REJX_BAD_MODE 1405

#define SRT_REJX_UNACCEPTABLE 1406

#define SRT_REJX_CONFLICT 1409

#define SRT_REJX_NOTSUP_MEDIA 1415

#define SRT_REJX_LOCKED 1423

#define SRT_REJX_FAILED_DEPEND 1424

#define SRT_REJX_ISE 1500

#define SRT_REJX_UNIMPLEMENTED 1501

#define SRT_REJX_GW 1502

#define SRT_REJX_DOWN 1503

#define SRT_REJX_VERSION 1505

#define SRT_REJX_NOROOM 1507

// An error code's last digits. Each `CodeMajor` has a series of its own.
#define MN_NONE 0

#define MN_TIMEOUT 1

#define MN_REJECTED 2

#define MN_NORES 3

#define MN_SECURITY 4

#define MN_CLOSED 5

#define MN_CONNLOST 1

#define MN_NOCONN 2

#define MN_THREAD 1

#define MN_MEMORY 2

#define MN_OBJECT 3

#define MN_SEEKGFAIL 1

#define MN_READFAIL 2

#define MN_SEEKPFAIL 3

#define MN_WRITEFAIL 4

#define MN_ISBOUND 1

#define MN_ISCONNECTED 2

#define MN_INVAL 3

#define MN_SIDINVAL 4

#define MN_ISUNBOUND 5

#define MN_NOLISTEN 6

#define MN_ISRENDEZVOUS 7

#define MN_ISRENDUNBOUND 8

#define MN_INVALMSGAPI 9

#define MN_INVALBUFFERAPI 10

#define MN_BUSY 11

#define MN_XSIZE 12

#define MN_EIDINVAL 13

#define MN_EEMPTY 14

#define MN_BUSYPORT 15

#define MN_WRAVAIL 1

#define MN_RDAVAIL 2

#define MN_XMTIMEOUT 3

#define MN_CONGESTION 4

#define SRT_LOGFA_GENERAL 0

#define SRT_LOGFA_SOCKMGMT 1

#define SRT_LOGFA_CONN 2

#define SRT_LOGFA_XTIMER 3

#define SRT_LOGFA_TSBPD 4

#define SRT_LOGFA_RSRC 5

#define SRT_LOGFA_HAICRYPT 6

#define SRT_LOGFA_CONGEST 7

#define SRT_LOGFA_PFILTER 8

#define SRT_LOGFA_APPLOG 10

#define SRT_LOGFA_API_CTRL 11

#define SRT_LOGFA_QUE_CTRL 13

#define SRT_LOGFA_EPOLL_UPD 16

#define SRT_LOGFA_API_RECV 21

#define SRT_LOGFA_BUF_RECV 22

#define SRT_LOGFA_QUE_RECV 23

#define SRT_LOGFA_CHN_RECV 24

#define SRT_LOGFA_GRP_RECV 25

#define SRT_LOGFA_API_SEND 31

#define SRT_LOGFA_BUF_SEND 32

#define SRT_LOGFA_QUE_SEND 33

#define SRT_LOGFA_CHN_SEND 34

#define SRT_LOGFA_GRP_SEND 35

#define SRT_LOGFA_INTERNAL 41

#define SRT_LOGFA_QUE_MGMT 43

#define SRT_LOGFA_CHN_MGMT 44

#define SRT_LOGFA_GRP_MGMT 45

#define SRT_LOGFA_EPOLL_API 46

#define SRT_LOGFA_LASTNONE 63

#define SRT_LOGF_DISABLE_TIME 1

#define SRT_LOGF_DISABLE_THREADNAME 2

#define SRT_LOGF_DISABLE_SEVERITY 4

#define SRT_LOGF_DISABLE_EOL 8

// syslog's `LOG_CRIT`.
#define SRT_LOG_LEVEL_MIN 2

// syslog's `LOG_DEBUG`.
#define SRT_LOG_LEVEL_MAX 7

#define LOG_DEBUG_TRACE 8

#define SRT_SYNC_CLOCK_STDCXX_STEADY 0

#define SRT_SYNC_CLOCK_GETTIME_MONOTONIC 1

#define SRT_SYNC_CLOCK_WINQPC 2

#define SRT_SYNC_CLOCK_MACH_ABSTIME 3

#define SRT_SYNC_CLOCK_POSIX_GETTIMEOFDAY 4

#define SRT_SYNC_CLOCK_AMD64_RDTSC 5

#define SRT_SYNC_CLOCK_IA32_RDTSC 6

#define SRT_SYNC_CLOCK_IA64_ITC 7

// What `srt_getsockstate` gives.
typedef enum SRT_SOCKSTATUS {
  SRTS_INIT = 1,
  SRTS_OPENED = 2,
  SRTS_LISTENING = 3,
  SRTS_CONNECTING = 4,
  SRTS_CONNECTED = 5,
  SRTS_BROKEN = 6,
  SRTS_CLOSING = 7,
  SRTS_CLOSED = 8,
  SRTS_NONEXIST = 9,
} SRT_SOCKSTATUS;

// What a member of a group is doing.
typedef enum SRT_MemberStatus {
  SRT_GST_PENDING = 0,
  SRT_GST_IDLE = 1,
  SRT_GST_RUNNING = 2,
  SRT_GST_BROKEN = 3,
} SRT_MemberStatus;

// An error code's thousands.
typedef enum CodeMajor {
  MJ_UNKNOWN = -1,
  MJ_SUCCESS = 0,
  MJ_SETUP = 1,
  MJ_CONNECTION = 2,
  MJ_SYSTEMRES = 3,
  MJ_FILESYSTEM = 4,
  MJ_NOTSUP = 5,
  MJ_AGAIN = 6,
  MJ_PEERERROR = 7,
} CodeMajor;

// The protocol's own reasons for the end of a connection.
typedef enum SRT_CLOSE_REASON {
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
} SRT_CLOSE_REASON;

// For `srt_epoll_set`.
typedef enum SRT_EPOLL_FLAGS {
  SRT_EPOLL_ENABLE_EMPTY = 1,
  SRT_EPOLL_ENABLE_OUTPUTCHECK = 2,
} SRT_EPOLL_FLAGS;

// What `srt_getlasterror` gives.
typedef enum SRT_ERRNO {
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
} SRT_ERRNO;

// How a group uses its members.
typedef enum SRT_GROUP_TYPE {
  SRT_GTYPE_UNDEFINED = 0,
  SRT_GTYPE_BROADCAST = 1,
  SRT_GTYPE_BACKUP = 2,
  SRT_GTYPE_E_END = 3,
} SRT_GROUP_TYPE;

// The values of `SRTO_KMSTATE`, `SRTO_SNDKMSTATE` and `SRTO_RCVKMSTATE`.
typedef enum SRT_KM_STATE {
  SRT_KM_S_UNSECURED = 0,
  SRT_KM_S_SECURING = 1,
  SRT_KM_S_SECURED = 2,
  SRT_KM_S_NOSECRET = 3,
  SRT_KM_S_BADSECRET = 4,
  SRT_KM_S_BADCRYPTOMODE = 5,
} SRT_KM_STATE;

// The protocol's own reasons to refuse a caller.
typedef enum SRT_REJECT_REASON {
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
} SRT_REJECT_REASON;

// The socket options.
typedef enum SRT_SOCKOPT {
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
  // Not in libsrt. Sealed control: 0 for off, 1 for preferred, 2 for required.
  SRTO_SEALING = 1000,
  // Not in libsrt. Allows close messages and user data with a passphrase but no seal.
  SRTO_CLEARTEXTCONTROL = 1001,
} SRT_SOCKOPT;

// The values of `SRTO_TRANSTYPE`.
typedef enum SRT_TRANSTYPE {
  SRTT_LIVE = 0,
  SRTT_FILE = 1,
  SRTT_INVALID = 2,
} SRT_TRANSTYPE;

// The options of one member; see `srt_create_config`.
typedef struct SRT_SocketOptionObject SRT_SocketOptionObject;

typedef int32_t SRTSOCKET;

// Returns -1 to refuse the caller.
typedef int (*srt_listen_callback_ptr)(void *opaque,
                                       SRTSOCKET ns,
                                       int hsversion,
                                       const struct sockaddr *peer,
                                       const char *streamid);

typedef void (*srt_connect_callback_ptr)(void *opaque,
                                         SRTSOCKET u,
                                         int errorcode,
                                         const struct sockaddr *peer,
                                         int token);

// What goes with user data.
typedef struct SRT_USERDATACTRL {
  // When it was sent, in microseconds since the sender's connection began. A sender's is ignored.
  uint32_t timestamp;
} SRT_USERDATACTRL;

// What it returns is ignored.
typedef int (*srt_userdata_callback_ptr)(void *opaque,
                                         SRTSOCKET u,
                                         const char *buf,
                                         int len,
                                         const struct SRT_USERDATACTRL *ctrl);

// Who ended a connection, and why. A reason is an `SRT_CLOSE_REASON`, or from `SRT_CLSC_USER` on a
// program's own. All is 0 while the connection is open.
typedef struct SRT_CLOSE_INFO {
  // This end's reason, or `SRT_CLS_PEER` if the peer closed first.
  int agent;
  // The peer's reason if it closed first, which is `SRT_CLS_FALLBACK` if it gave none.
  int peer;
  // On the clock of `srt_time_now`.
  int64_t time;
} SRT_CLOSE_INFO;

typedef int SYSSOCKET;

typedef SYSSOCKET UDPSOCKET;

typedef enum SRT_MemberStatus SRT_MEMBERSTATUS;

// How a member of a group stands.
typedef struct SRT_SocketGroupData_ {
  SRTSOCKET id;
  struct sockaddr_storage peeraddr;
  enum SRT_SOCKSTATUS sockstate;
  uint16_t weight;
  SRT_MEMBERSTATUS memberstate;
  int result;
  int token;
} SRT_SocketGroupData_;

typedef struct SRT_SocketGroupData_ SRT_SOCKGROUPDATA;

// What goes with a message.
typedef struct SRT_MsgCtrl_ {
  int flags;
  // Milliseconds until the sender gives up on it, or -1.
  int msgttl;
  int inorder;
  int boundary;
  // On the clock of `srt_time_now`: for a sender when it was captured, or 0 for now, and for a
  // receiver its play time.
  int64_t srctime;
  int32_t pktseq;
  int32_t msgno;
  // Room for a group's members, or null. It is set to null if they do not fit.
  SRT_SOCKGROUPDATA *grpdata;
  size_t grpdata_size;
} SRT_MsgCtrl_;

typedef struct SRT_MsgCtrl_ SRT_MSGCTRL;

// A socket that is ready.
typedef struct SRT_EPOLL_EVENT_STR {
  SRTSOCKET fd;
  int events;
} SRT_EPOLL_EVENT_STR;

typedef struct SRT_EPOLL_EVENT_STR SRT_EPOLL_EVENT;

typedef struct SRT_SocketOptionObject SRT_SOCKOPT_CONFIG;

// A member to connect. `srt_connect_group` fills in `id`, `errorcode`, and a `token` of -1.
typedef struct SRT_GroupMemberConfig_ {
  SRTSOCKET id;
  struct sockaddr_storage srcaddr;
  struct sockaddr_storage peeraddr;
  uint16_t weight;
  SRT_SOCKOPT_CONFIG *config;
  int errorcode;
  int token;
} SRT_GroupMemberConfig_;

typedef struct SRT_GroupMemberConfig_ SRT_SOCKGROUPCONFIG;

typedef void (*srt_log_handler_ptr)(void *opaque,
                                    int level,
                                    const char *file,
                                    int line,
                                    const char *area,
                                    const char *message);

// Statistics. A counter without `Total` restarts when they are cleared. Counters of bytes include 44
// of headers for each packet.
typedef struct CBytePerfMon {
  int64_t msTimeStamp;
  int64_t pktSentTotal;
  int64_t pktRecvTotal;
  int pktSndLossTotal;
  int pktRcvLossTotal;
  int pktRetransTotal;
  int pktSentACKTotal;
  int pktRecvACKTotal;
  int pktSentNAKTotal;
  int pktRecvNAKTotal;
  int64_t usSndDurationTotal;
  int pktSndDropTotal;
  int pktRcvDropTotal;
  int pktRcvUndecryptTotal;
  uint64_t byteSentTotal;
  uint64_t byteRecvTotal;
  uint64_t byteRcvLossTotal;
  uint64_t byteRetransTotal;
  uint64_t byteSndDropTotal;
  uint64_t byteRcvDropTotal;
  uint64_t byteRcvUndecryptTotal;
  int64_t pktSent;
  int64_t pktRecv;
  int pktSndLoss;
  int pktRcvLoss;
  int pktRetrans;
  int pktRcvRetrans;
  int pktSentACK;
  int pktRecvACK;
  int pktSentNAK;
  int pktRecvNAK;
  double mbpsSendRate;
  double mbpsRecvRate;
  int64_t usSndDuration;
  int pktReorderDistance;
  double pktRcvAvgBelatedTime;
  int64_t pktRcvBelated;
  int pktSndDrop;
  int pktRcvDrop;
  int pktRcvUndecrypt;
  uint64_t byteSent;
  uint64_t byteRecv;
  uint64_t byteRcvLoss;
  uint64_t byteRetrans;
  uint64_t byteSndDrop;
  uint64_t byteRcvDrop;
  uint64_t byteRcvUndecrypt;
  double usPktSndPeriod;
  int pktFlowWindow;
  int pktCongestionWindow;
  int pktFlightSize;
  double msRTT;
  double mbpsBandwidth;
  int byteAvailSndBuf;
  int byteAvailRcvBuf;
  double mbpsMaxBW;
  int byteMSS;
  int pktSndBuf;
  int byteSndBuf;
  int msSndBuf;
  int msSndTsbPdDelay;
  int pktRcvBuf;
  int byteRcvBuf;
  int msRcvBuf;
  int msRcvTsbPdDelay;
  int pktSndFilterExtraTotal;
  int pktRcvFilterExtraTotal;
  int pktRcvFilterSupplyTotal;
  int pktRcvFilterLossTotal;
  int pktSndFilterExtra;
  int pktRcvFilterExtra;
  int pktRcvFilterSupply;
  int pktRcvFilterLoss;
  int pktReorderTolerance;
  int64_t pktSentUniqueTotal;
  int64_t pktRecvUniqueTotal;
  uint64_t byteSentUniqueTotal;
  uint64_t byteRecvUniqueTotal;
  int64_t pktSentUnique;
  int64_t pktRecvUnique;
  uint64_t byteSentUnique;
  uint64_t byteRecvUnique;
} CBytePerfMon;

typedef struct CBytePerfMon SRT_TRACEBSTATS;

// Text that is never freed.
typedef const char *SRT_STATIC_TEXT;

typedef uint32_t SRT_EPOLL_OPT;

typedef int32_t SRT_EPOLL_T;

#define SRT_INVALID_SOCK -1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

extern const SRT_MSGCTRL srt_msgctrl_default;

// The old form of `srt_rejectreason_str`, as long as libsrt 1.5.1's.
extern const SRT_STATIC_TEXT srt_rejectreason_msg[17];

// Has `hook` decide on each caller, one at a time. It may set options and a reject reason on the new
// socket. Null removes it. After `srt_listen` it may be installed or removed, but not replaced.
int srt_listen_callback(SRTSOCKET listener,
                        srt_listen_callback_ptr hook,
                        void *opaque);

// Tells `hook` when a connect that does not block has failed, and when a connection or a member of a
// group has broken.
int srt_connect_callback(SRTSOCKET u,
                         srt_connect_callback_ptr hook,
                         void *opaque);

// Gives `hook` the peer's user data, in order. A slow one holds up nothing but loses the oldest
// beyond 64 packets. Accepted sockets inherit it. Not for groups.
int srt_userdata_callback(SRTSOCKET u, srt_userdata_callback_ptr hook, void *opaque);

// Tells the peer `SRT_CLS_API`. What was written to a live stream is still delivered.
int srt_close(SRTSOCKET u);

// Tells the peer `reason`. One below `SRT_CLSC_USER` is a plain `srt_close`.
int srt_close_withreason(SRTSOCKET u, int reason);

// Tells the peer `reason` and a message, which may be null. It is UTF-8, and is cut to
// `SRT_CLOSE_MAX_MESSAGE` bytes.
int srt_close_withmessage(SRTSOCKET u, int reason, const char *message);

// Says who ended the connection and why, also for the 1024 sockets that were closed last.
int srt_close_getreason(SRTSOCKET u, struct SRT_CLOSE_INFO *info);

// Gives the message that goes with `srt_close_getreason`, or an empty one. `*len` is the room, for
// which `SRT_CLOSE_MAX_MESSAGE` + 1 is enough, and becomes the length without the final NUL. It is
// UTF-8, but may hold control characters: escape it before printing.
int srt_close_getmessage(SRTSOCKET u, char *buf, int *len);

// Why the latest connect failed.
int srt_getrejectreason(SRTSOCKET u);

// In a listen callback: what the caller is told if it is refused. It must be 1000 or more.
int srt_setrejectreason(SRTSOCKET u, int value);

int srt_bind(SRTSOCKET u, const struct sockaddr *name, int namelen);

// Binds to a UDP socket of the program's, which the library then owns and closes.
int srt_bind_acquire(SRTSOCKET u, UDPSOCKET udp_socket);

int srt_listen(SRTSOCKET u, int backlog);

// `addr` may be null.
SRTSOCKET srt_accept(SRTSOCKET u, struct sockaddr *addr, int *addrlen);

// Accepts from whichever listener has a caller first. A negative timeout never ends.
SRTSOCKET srt_accept_bond(const SRTSOCKET *listeners, int lsize, int64_t timeout_ms);

// Returns 0, or for a group the new member.
int srt_connect(SRTSOCKET u, const struct sockaddr *name, int namelen);

// `srt_connect` with a chosen first sequence number, which is for debugging only.
int srt_connect_debug(SRTSOCKET u, const struct sockaddr *name, int namelen, int forced_isn);

int srt_connect_bind(SRTSOCKET u,
                     const struct sockaddr *source,
                     const struct sockaddr *target,
                     int len);

int srt_rendezvous(SRTSOCKET u,
                   const struct sockaddr *local_name,
                   int local_namelen,
                   const struct sockaddr *remote_name,
                   int remote_namelen);

void srt_msgctrl_init(SRT_MSGCTRL *mctrl);

int srt_send(SRTSOCKET u, const char *buf, int len);

int srt_sendmsg(SRTSOCKET u, const char *buf, int len, int ttl, int inorder);

// Sends a whole message, or in stream mode as much as fits. `mctrl` may be null.
int srt_sendmsg2(SRTSOCKET u, const char *buf, int len, SRT_MSGCTRL *mctrl);

int srt_recv(SRTSOCKET u, char *buf, int len);

int srt_recvmsg(SRTSOCKET u, char *buf, int len);

// In stream mode, 0 is the end of a complete transfer. Every other end is `SRT_ECONNLOST`, after the
// last data. `mctrl` may be null.
int srt_recvmsg2(SRTSOCKET u,
                 char *buf,
                 int len,
                 SRT_MSGCTRL *mctrl);

// Sends one unreliable packet ahead of all data, and returns `len`. `ctrl` is ignored. Not for groups.
int srt_senduserdata(SRTSOCKET u,
                     const char *buf,
                     int len,
                     struct SRT_USERDATACTRL *_ctrl);

// A `size` of -1 sends the rest of the file. `block` is a hint.
int64_t srt_sendfile(SRTSOCKET u, const char *path, int64_t *offset, int64_t size, int _block);

// The file is emptied first only if `*offset` is 0. `block` is a hint.
int64_t srt_recvfile(SRTSOCKET u, const char *path, int64_t *offset, int64_t size, int _block);

int srt_epoll_create(void);

// Ends any wait on it with `SRT_EINVPOLLID`.
int srt_epoll_release(int eid);

// Adds `SRT_EPOLL_FLAGS`. 0 clears them, and -1 changes nothing. Returns the old ones.
int32_t srt_epoll_set(int eid, int32_t flags);

int srt_epoll_clear_usocks(int eid);

// Null `events` are IN, OUT and ERR. Adding a socket again replaces its events, and 0 removes it.
int srt_epoll_add_usock(int eid, SRTSOCKET u, const int *events);

int srt_epoll_update_usock(int eid, SRTSOCKET u, const int *events);

int srt_epoll_remove_usock(int eid, SRTSOCKET u);

// Adds a file descriptor, which is level-triggered and needs `srt_epoll_wait`.
int srt_epoll_add_ssock(int eid, SYSSOCKET s, const int *events);

int srt_epoll_update_ssock(int eid, SYSSOCKET s, const int *events);

int srt_epoll_remove_ssock(int eid, SYSSOCKET s);

// Each count is its array's room, and on success becomes how many are ready. A broken socket is in both
// of the first two arrays. Returns the sum, or fails with `SRT_ETIMEOUT`. A negative timeout never ends.
int srt_epoll_wait(int eid,
                   SRTSOCKET *readfds,
                   int *rnum,
                   SRTSOCKET *writefds,
                   int *wnum,
                   int64_t timeout_ms,
                   SYSSOCKET *lrfds,
                   int *lrnum,
                   SYSSOCKET *lwfds,
                   int *lwnum);

// Returns how many it has filled in, which is 0 at the timeout. With a `size` of 0 it only counts.
int srt_epoll_uwait(int eid, SRT_EPOLL_EVENT *ready, int size, int64_t timeout_ms);

// This thread's latest `SRT_ERRNO`, which success does not clear. `errno_loc` may be null.
int srt_getlasterror(int *errno_loc);

// The same in words, with its cause. The text lasts until this thread's next error.
const char *srt_getlasterror_str(void);

void srt_clearlasterror(void);

// With an `errnoval`, the text lasts until this thread's next call.
const char *srt_strerror(int code, int errnoval);

const char *srt_rejectreason_str(int id);

// `group_type` is an `SRT_GROUP_TYPE`.
SRTSOCKET srt_create_group(int group_type);

SRTSOCKET srt_groupof(SRTSOCKET member);

// `*inoutlen` is the room, and becomes the number of members. `output` may be null.
int srt_group_data(SRTSOCKET group, SRT_SOCKGROUPDATA *output, size_t *inoutlen);

// Makes the options of one member. Free them with `srt_delete_config`.
SRT_SOCKOPT_CONFIG *srt_create_config(void);

void srt_delete_config(SRT_SOCKOPT_CONFIG *config);

// A member can have the options of its UDP socket for itself, and takes the others from its group.
int srt_config_add(SRT_SOCKOPT_CONFIG *config, int option, const void *contents, int len);

// `src` may be null. An address that cannot be used shows in `errorcode`.
SRT_SOCKGROUPCONFIG srt_prepare_endpoint(const struct sockaddr *src,
                                         const struct sockaddr *dst,
                                         int namelen);

// Connects members, and returns one of them. If the group blocks, that is the first to connect.
int srt_connect_group(SRTSOCKET group, SRT_SOCKGROUPCONFIG *members, int count);

// Calls are counted. Returns 1 if the library had been started already.
int srt_startup(void);

// The call that matches the first `srt_startup` closes all sockets, waits a bounded time for their
// data and reasons to be delivered, and stops the library's threads.
int srt_cleanup(void);

SRTSOCKET srt_create_socket(void);

// The old name of `srt_create_socket`. The arguments are ignored.
SRTSOCKET srt_socket(int _family, int _type, int _protocol);

uint32_t srt_getversion(void);

// Microseconds of `CLOCK_MONOTONIC`.
int64_t srt_time_now(void);

// When the connection began, on the clock of `srt_time_now`.
int64_t srt_connection_time(SRTSOCKET u);

int srt_clock_type(void);

// One of syslog's levels. Default: `LOG_WARNING`. `LOG_NOTICE` adds the ordinary closes.
void srt_setloglevel(int level);

// Enables a functional area. Default: all.
void srt_addlogfa(int area);

void srt_dellogfa(int area);

// Enables these functional areas alone.
void srt_resetlogfa(const int *areas, size_t count);

// `handler` is called on any thread, but on one at a time. Null restores standard error.
void srt_setloghandler(void *opaque, srt_log_handler_ptr handler);

// Takes the `SRT_LOGF_DISABLE_` flags. A line never has the thread's name.
void srt_setlogflags(int flags);

enum SRT_SOCKSTATUS srt_getsockstate(SRTSOCKET u);

int srt_getsockname(SRTSOCKET u, struct sockaddr *name, int *namelen);

int srt_getpeername(SRTSOCKET u, struct sockaddr *name, int *namelen);

// `opt` is an `SRT_SOCKOPT`. A switch is 1 or 4 bytes.
int srt_setsockflag(SRTSOCKET u, int opt, const void *optval, int optlen);

// `*optlen` is the room, and becomes the value's size. A switch is 1 byte. Text needs room for a NUL.
int srt_getsockflag(SRTSOCKET u,
                    int opt,
                    void *optval,
                    int *optlen);

// `srt_setsockflag`, with a level that is ignored.
int srt_setsockopt(SRTSOCKET u, int _level, int opt, const void *optval, int optlen);

// `srt_getsockflag`, with a level that is ignored.
int srt_getsockopt(SRTSOCKET u, int _level, int opt, void *optval, int *optlen);

// Gives the unacknowledged packets and bytes, and returns how many milliseconds they span. Either
// pointer may be null.
int srt_getsndbuffer(SRTSOCKET u, size_t *blocks, size_t *bytes);

// `clear` restarts the intervals.
int srt_bstats(SRTSOCKET u, SRT_TRACEBSTATS *perf, int clear);

// `srt_bstats`. The buffers' levels are those of the moment, whatever `instantaneous` says.
int srt_bistats(SRTSOCKET u, SRT_TRACEBSTATS *perf, int clear, int _instantaneous);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CLOSECODE_SRT_H */
