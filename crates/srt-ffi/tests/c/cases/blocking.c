// Timeouts, calls that must not block, and a close that ends a blocked call.

#include "harness.h"

CASE(a_read_times_out_or_does_not_block) {
    SRTSOCKET sockets[] = {live_pair().caller, file_pair().caller};
    for (int at = 0; at < COUNT(sockets); at++) {
        SET(sockets[at], SRTO_RCVTIMEO, 50);
        int64_t began = srt_time_now();
        FAILS(srt_recv(sockets[at], scratch, 1500), SRT_ETIMEOUT);
        CHECK(millis_since(began) >= 49);
        SET(sockets[at], SRTO_RCVSYN, 0);
        FAILS(srt_recv(sockets[at], scratch, 1500), SRT_EASYNCRCV);
    }
}

// Nothing is acknowledged, and the caller's send buffer is full.
static Pair stalled(Relay **relay) {
    SRTSOCKET caller = file_socket();
    SET(caller, SRTO_SNDBUF, 32 * 1472);
    SET(caller, SRTO_SNDSYN, 0);
    OK(srt_setsockflag(caller, SRTO_LINGER, &(struct linger){0, 0}, sizeof(struct linger)));
    Pair pair = join_through(relay, caller, file_socket());
    (*relay)->is_cut = true;
    int written = srt_send(caller, scratch, sizeof scratch);
    CHECK(0 < written && written < (int)sizeof scratch);
    // What is in flight leaves our buffer, until the window is used up.
    EVENTUALLY(stats_of(caller).pktFlightSize >= stats_of(caller).pktCongestionWindow ||
               (srt_send(caller, scratch, sizeof scratch), false));
    while (srt_send(caller, scratch, 1000) > 0) {}
    EQ(srt_getlasterror(NULL), SRT_EASYNCSND);
    SET(caller, SRTO_SNDSYN, 1);
    return pair;
}

static int write_some(int u) { return srt_send(u, scratch, 1000); }
static int read_some(int u) { return srt_recv(u, scratch, 1500); }
static int store_some(int u) { return srt_recvfile(u, "stored", &(int64_t){0}, 10, 10); }
static int accept_one(int u) { return srt_accept(u, NULL, NULL); }
static int accept_any(int u) { return srt_accept_bond(&u, 1, -1); }

static int call_nobody(int u) {
    Address nobody = silent();
    SET(u, SRTO_CONNTIMEO, 3 * TIME_LIMIT);
    return srt_connect(u, AT(nobody));
}

CASE(a_write_waits_for_room) {
    Relay *relay;
    Pair pair = stalled(&relay);
    SET(pair.caller, SRTO_SNDTIMEO, 50);
    FAILS(write_some(pair.caller), SRT_ETIMEOUT);
    int eid = epoll_of(pair.caller, SRT_EPOLL_OUT);
    EQ(ready(eid, 0), 0);
    SET(pair.caller, SRTO_SNDTIMEO, -1);
    Blocked *writer = block_in(write_some, pair.caller);
    relay->is_cut = false;
    OK(error_of(writer));
    EQ(ready(eid, TIME_LIMIT), SRT_EPOLL_OUT);
}

static int error_at_close(int (*call)(int), SRTSOCKET u) {
    Blocked *blocked = block_in(call, u);
    OK(srt_close(u));
    return error_of(blocked);
}

CASE(a_close_ends_an_accept) { EQ(error_at_close(accept_one, listening(live_socket())), SRT_ESCLOSED); }
// libsrt 1.5.1's close waits for the connect.
OWN_CASE(a_close_ends_a_connect) { EQ(error_at_close(call_nobody, live_socket()), SRT_ESCLOSED); }
CASE(a_close_ends_a_read) { EQ(error_at_close(read_some, live_pair().caller), SRT_ECONNLOST); }

CASE(a_close_ends_a_write) {
    Relay *relay;
    EQ(error_at_close(write_some, stalled(&relay).caller), SRT_ECONNLOST);
}

OWN_CASE(a_close_ends_the_other_waits) {
    EQ(error_at_close(read_some, file_pair().caller), SRT_ECONNLOST);
    EQ(error_at_close(store_some, file_pair().caller), SRT_ECONNLOST);
    EQ(error_at_close(accept_any, listening(live_socket())), SRT_ESCLOSED);
    EQ(error_at_close(call_nobody, srt_create_group(SRT_GTYPE_BROADCAST)), SRT_ESCLOSED);
}

OWN_CASE(cleanup_ends_blocked_calls) {
    Blocked *reader = block_in(read_some, live_pair().caller);
    Blocked *acceptor = block_in(accept_one, listening(live_socket()));
    Blocked *caller = block_in(call_nobody, live_socket());
    OK(srt_cleanup());
    EQ(error_of(reader), SRT_ECONNLOST);
    EQ(error_of(acceptor), SRT_ESCLOSED);
    EQ(error_of(caller), SRT_ESCLOSED);
}
