// Error codes and their texts, and calls with bad arguments.

#include "harness.h"

CASE(calls_out_of_order_fail) {
    SRTSOCKET u = live_socket(), meeting = live_socket();
    Address nobody = silent(), name;
    SRT_TRACEBSTATS stats;
    FAILS(srt_listen(u, 1), SRT_EUNBOUNDSOCK);
    FAILS(srt_accept(u, NULL, NULL), SRT_ENOLISTEN);
    FAILS(srt_send(u, "a", 1), SRT_ENOCONN);
    FAILS(srt_recv(u, scratch, 1500), SRT_ENOCONN);
    FAILS(srt_bstats(u, &stats, 0), SRT_ENOCONN);
    FAILS(srt_getsockname(u, &name.any, &(int){sizeof name}), SRT_ENOCONN);
    FAILS(srt_getpeername(u, &name.any, &(int){sizeof name}), SRT_ENOCONN);
    FAILS(srt_setrejectreason(u, 999), SRT_EINVPARAM);
    OK(srt_bind(u, AT(loopback(0))));
    FAILS(srt_bind(u, AT(loopback(0))), SRT_EINVOP);
    FAILS(srt_listen(u, 0), SRT_EINVPARAM);
    FAILS(srt_connect(u, AT(address("::1", port_of(nobody)))), SRT_EINVPARAM);

    SET(meeting, SRTO_RENDEZVOUS, 1);
    FAILS(srt_connect(meeting, AT(nobody)), SRT_ERDVUNBOUND);
    OK(srt_bind(meeting, AT(loopback(0))));
    FAILS(srt_listen(meeting, 1), SRT_ERDVNOSERV);

    Pair pair = live_pair();
    FAILS(call(pair.caller, pair.listener), SRT_ECONNSOCK);
    FAILS(srt_listen(pair.caller, 1), ours ? SRT_ECONNSOCK : SRT_EUNBOUNDSOCK);
    SET(pair.listener, SRTO_RCVSYN, 0);
    FAILS(srt_accept(pair.listener, NULL, NULL), SRT_EASYNCRCV);
}

CASE(an_ended_connection_is_lost) {
    Pair pair = live_pair();
    // Unread data keeps it from being collected.
    send_numbers(pair.caller, 0, 1);
    await_events(pair.accepted, SRT_EPOLL_IN);
    OK(srt_close(pair.caller));
    EVENTUALLY(TRY_SET(pair.accepted, SRTO_OHEADBW, 30) == -1);
    EQ(srt_getlasterror(NULL), SRT_ECONNLOST);
    FAILS(srt_send(pair.accepted, "a", 1), SRT_ECONNLOST);
    receive_numbers(pair.accepted, 0, 1);
    FAILS(srt_recv(pair.accepted, scratch, 1500), SRT_ECONNLOST);
    FAILS(srt_bstats(pair.accepted, &(SRT_TRACEBSTATS){0}, 0), SRT_ECONNLOST);
}

static void *fail_otherwise(void *unused) {
    EQ(srt_getlasterror(NULL), SRT_SUCCESS);
    FAILS(srt_epoll_release(12345), SRT_EINVPOLLID);
    return unused;
}

CASE(each_thread_keeps_its_last_error) {
    SRTSOCKET u = live_socket();
    FAILS(srt_listen(u, 1), SRT_EUNBOUNDSOCK);
    OK(pthread_join(start(fail_otherwise, NULL), NULL));
    OK(srt_bind(u, AT(loopback(0))));
    EQ(srt_getlasterror(NULL), SRT_EUNBOUNDSOCK);
    CHECK(!strcmp(srt_getlasterror_str(), srt_strerror(SRT_EUNBOUNDSOCK, 0)));
    srt_clearlasterror();
    EQ(srt_getlasterror(NULL), SRT_SUCCESS);
    if (ours) CONTAINS(srt_strerror(SRT_ESOCKFAIL, EADDRINUSE), strerror(EADDRINUSE));
}

OWN_CASE(every_code_has_a_text) {
    for (int code = 0; code < SRT_REJ_E_SIZE; code++) {
        for (int other = -1; other < code; other++)
            CHECK(strcmp(srt_rejectreason_str(code), srt_rejectreason_str(other)));
        if (code < COUNT(srt_rejectreason_msg))
            CHECK(!strcmp(srt_rejectreason_msg[code], srt_rejectreason_str(code)));
    }
    CHECK(*srt_rejectreason_str(INT32_MAX) && *srt_rejectreason_str(INT32_MIN));
    const int last[] = {0, 1005, 2002, 3003, 4004, 5015, 6004, 7000};
    for (int major = 0; major < COUNT(last); major++)
        for (int code = major * 1000; code <= last[major]; code++)
            CHECK(strcmp(srt_strerror(code, 0), srt_strerror(INT32_MIN, 0)));
}

static void refuse_socket(SRTSOCKET u) {
    Address name = silent();
    int len = sizeof name, eid = srt_epoll_create();
    SRT_TRACEBSTATS stats;
    SRT_SOCKGROUPCONFIG member = srt_prepare_endpoint(NULL, AT(name));
#define STALE(call) FAILS(call, SRT_EINVSOCK)
    STALE(srt_bind(u, AT(name)));
    STALE(srt_bind_acquire(u, -1));
    STALE(srt_listen(u, 1));
    STALE(srt_accept(u, NULL, NULL));
    STALE(srt_accept_bond(&u, 1, 0));
    STALE(srt_connect(u, AT(name)));
    STALE(srt_connect_debug(u, AT(name), 1));
    STALE(srt_connect_bind(u, &name.any, AT(name)));
    STALE(srt_connect_group(u, &member, 1));
    STALE(srt_rendezvous(u, AT(name), AT(name)));
    STALE(srt_listen_callback(u, NULL, NULL));
    STALE(srt_connect_callback(u, NULL, NULL));
    STALE(srt_userdata_callback(u, NULL, NULL));
    STALE(srt_getsockname(u, &name.any, &len));
    STALE(srt_getpeername(u, &name.any, &len));
    STALE(srt_getsockflag(u, SRTO_MSS, scratch, &len));
    STALE(srt_getsockopt(u, 0, SRTO_MSS, scratch, &len));
    STALE(TRY_SET(u, SRTO_MSS, 1400));
    STALE(srt_setsockopt(u, 0, SRTO_MSS, &(int){1400}, 4));
    STALE(srt_getsndbuffer(u, NULL, NULL));
    STALE(srt_bstats(u, &stats, 0));
    STALE(srt_bistats(u, &stats, 0, 1));
    STALE(srt_connection_time(u));
    STALE(srt_send(u, "a", 1));
    STALE(srt_sendmsg(u, "a", 1, -1, 0));
    STALE(srt_sendmsg2(u, "a", 1, NULL));
    STALE(srt_senduserdata(u, "a", 1, NULL));
    STALE(srt_recv(u, scratch, 1500));
    STALE(srt_recvmsg(u, scratch, 1500));
    STALE(srt_recvmsg2(u, scratch, 1500, NULL));
    STALE(srt_sendfile(u, "file", &(int64_t){0}, 1, 1));
    STALE(srt_recvfile(u, "file", &(int64_t){0}, 1, 1));
    STALE(srt_setrejectreason(u, 1000));
    STALE(srt_groupof(u));
    STALE(srt_epoll_add_usock(eid, u, NULL));
    STALE(srt_epoll_update_usock(eid, u, NULL));
    FAILS(srt_group_data(u, NULL, &(size_t){0}), SRT_EINVPARAM);
    OK(srt_epoll_remove_usock(eid, u));
    OK(srt_getrejectreason(u));
    OK(srt_close(u));
    OK(srt_close_withreason(u, 100));
    OK(srt_close_withmessage(u, 100, "a"));
}

OWN_CASE(stale_socket_ids_fail) {
    SRTSOCKET closed = live_socket();
    OK(srt_close(closed));
    refuse_socket(closed);
    const SRTSOCKET unknown[] = {SRT_INVALID_SOCK, 0, INT32_MIN, SRTGROUP_MASK, closed ^ 0x1000};
    for (int at = 0; at < COUNT(unknown); at++) {
        refuse_socket(unknown[at]);
        EQ(srt_getsockstate(unknown[at]), SRTS_NONEXIST);
        STALE(srt_close_getreason(unknown[at], &(SRT_CLOSE_INFO){0}));
        STALE(srt_close_getmessage(unknown[at], scratch, &(int){300}));
    }
}

CASE(stale_epoll_ids_fail) {
    int u = live_socket(), eid = srt_epoll_create(), count = 1;
    OK(srt_epoll_release(eid));
    FAILS(srt_epoll_release(eid), SRT_EINVPOLLID);
    FAILS(srt_epoll_set(eid, 0), SRT_EINVPOLLID);
    FAILS(srt_epoll_clear_usocks(eid), SRT_EINVPOLLID);
    FAILS(srt_epoll_add_usock(eid, u, NULL), SRT_EINVPOLLID);
    FAILS(srt_epoll_update_usock(eid, u, NULL), SRT_EINVPOLLID);
    FAILS(srt_epoll_remove_usock(eid, u), SRT_EINVPOLLID);
    FAILS(srt_epoll_add_ssock(eid, 2, NULL), SRT_EINVPOLLID);
    FAILS(srt_epoll_update_ssock(eid, 2, NULL), SRT_EINVPOLLID);
    FAILS(srt_epoll_remove_ssock(eid, 2), SRT_EINVPOLLID);
    FAILS(srt_epoll_uwait(eid, &(SRT_EPOLL_EVENT){0}, 1, 0), SRT_EINVPOLLID);
    FAILS(srt_epoll_wait(eid, &u, &count, NULL, NULL, 0, NULL, NULL, NULL, NULL), SRT_EINVPOLLID);
}

#define INVALID(call) FAILS(call, SRT_EINVPARAM)

OWN_CASE(bad_addresses_fail) {
    SRTSOCKET u = live_socket();
    Address good = silent(), v6 = address("::1", 0), other = {.any.sa_family = AF_UNIX};
    const struct { struct sockaddr *name; int len; } bad[] = {
        {NULL, 16}, {&good.any, -1}, {&good.any, 0}, {&good.any, 15}, {&v6.any, 16}, {&other.any, 28},
    };
    for (int at = 0; at < COUNT(bad); at++) {
        INVALID(srt_bind(u, bad[at].name, bad[at].len));
        INVALID(srt_connect(u, bad[at].name, bad[at].len));
        INVALID(srt_connect_debug(u, bad[at].name, bad[at].len, 1));
        INVALID(srt_connect_bind(u, &good.any, bad[at].name, bad[at].len));
        INVALID(srt_connect_bind(u, bad[at].name, &good.any, bad[at].len));
        INVALID(srt_rendezvous(u, AT(good), bad[at].name, bad[at].len));
        INVALID(srt_rendezvous(u, bad[at].name, bad[at].len, AT(good)));
        EQ(srt_prepare_endpoint(NULL, bad[at].name, bad[at].len).errorcode, SRT_EINVPARAM);
    }
    EQ(srt_getsockstate(u), SRTS_INIT);
}

OWN_CASE(null_pointers_and_bad_lengths_fail) {
    Pair pair = live_pair();
    SRTSOCKET u = pair.caller, group = srt_create_group(SRT_GTYPE_BACKUP);
    SRT_SOCKOPT_CONFIG *config = srt_create_config();
    struct sockaddr *name = &(struct sockaddr){0};
    int eid = epoll_of(u, SRT_EPOLL_IN);
    const struct { void *buffer; int len; } bad[] = {{NULL, 1500}, {scratch, -1}};
    for (int at = 0; at < COUNT(bad); at++) {
        void *buffer = bad[at].buffer;
        int len = bad[at].len;
        INVALID(srt_send(u, buffer, len));
        INVALID(srt_sendmsg(u, buffer, len, -1, 0));
        INVALID(srt_sendmsg2(u, buffer, len, NULL));
        INVALID(srt_senduserdata(u, buffer, len, NULL));
        INVALID(srt_recv(u, buffer, len));
        INVALID(srt_recvmsg(u, buffer, len));
        INVALID(srt_recvmsg2(u, buffer, len, NULL));
        INVALID(srt_setsockflag(u, SRTO_STREAMID, buffer, len));
        INVALID(srt_setsockopt(u, 0, SRTO_STREAMID, buffer, len));
        INVALID(srt_getsockflag(u, SRTO_STREAMID, buffer, &len));
        INVALID(srt_getsockname(u, buffer, &len));
        INVALID(srt_getpeername(u, buffer, &len));
        INVALID(srt_close_getmessage(u, buffer, &len));
        INVALID(srt_accept_bond(buffer, len, 0));
        INVALID(srt_epoll_uwait(eid, buffer, len, 0));
        INVALID(srt_connect_group(group, buffer, len));
        INVALID(srt_config_add(config, SRTO_IPTTL, buffer, len));
    }
    INVALID(srt_recv(u, scratch, 0));
    INVALID(srt_accept(pair.listener, name, NULL));
    INVALID(srt_accept(pair.listener, name, &(int){15}));
    INVALID(srt_accept_bond(&u, 0, 0));
    INVALID(srt_getsockname(u, name, NULL));
    INVALID(srt_getsockname(u, name, &(int){15}));
    INVALID(srt_getpeername(u, name, NULL));
    INVALID(srt_getsockflag(u, SRTO_MSS, NULL, &(int){4}));
    INVALID(srt_getsockopt(u, 0, SRTO_MSS, scratch, NULL));
    INVALID(srt_bstats(u, NULL, 0));
    INVALID(srt_bistats(u, NULL, 0, 0));
    INVALID(srt_sendfile(u, NULL, &(int64_t){0}, 1, 1));
    INVALID(srt_sendfile(u, "file", NULL, 1, 1));
    INVALID(srt_recvfile(u, NULL, &(int64_t){0}, 1, 1));
    INVALID(srt_recvfile(u, "file", NULL, 1, 1));
    INVALID(srt_close_getreason(u, NULL));
    INVALID(srt_close_getmessage(u, scratch, NULL));
    INVALID(srt_epoll_wait(eid, NULL, NULL, NULL, NULL, -1, NULL, NULL, NULL, NULL));
    INVALID(srt_epoll_add_ssock(eid, -1, NULL));
    INVALID(srt_create_group(SRT_GTYPE_UNDEFINED));
    INVALID(srt_group_data(group, NULL, NULL));
    INVALID(srt_connect_group(group, NULL, 0));
    INVALID(srt_config_add(NULL, SRTO_IPTTL, &(int){1}, 4));
    INVALID((srt_msgctrl_init(NULL), -1));
    INVALID((srt_resetlogfa(NULL, 1), -1));
    srt_delete_config(config);
    srt_delete_config(NULL);
    exchange(pair.caller, pair.accepted);
}
