// States, addresses, and the ways to connect.

#include "harness.h"

static Address peer_of(SRTSOCKET u) {
    Address it;
    OK(srt_getpeername(u, &it.any, &(int){sizeof it}));
    return it;
}

CASE(states_follow_the_calls) {
    SRTSOCKET listener = srt_socket(AF_INET, SOCK_DGRAM, 0), caller = live_socket();
    EQ(srt_getsockstate(listener), SRTS_INIT);
    OK(srt_bind(listener, AT(loopback(0))));
    EQ(srt_getsockstate(listener), SRTS_OPENED);
    OK(srt_listen(listener, 1));
    EQ(get(listener, SRTO_STATE), SRTS_LISTENING);
    int64_t before = srt_time_now();
    OK(call(caller, listener));
    Address from;
    int len = sizeof from;
    SRTSOCKET accepted = srt_accept(listener, &from.any, &len);
    EQ(len, sizeof from.v4);
    EQ(srt_getsockstate(caller), SRTS_CONNECTED);
    EQ(srt_getsockstate(accepted), SRTS_CONNECTED);
    CHECK(same(from, loopback(port_of(name_of(caller)))) && same(from, peer_of(accepted)));
    CHECK(same(peer_of(caller), name_of(listener)) && same(name_of(accepted), name_of(listener)));
    CHECK(before <= srt_connection_time(caller) && srt_connection_time(caller) <= srt_time_now());

    OK(srt_close(listener));
    exchange(caller, accepted);
    OK(srt_close(caller));
    CHECK(srt_getsockstate(caller) >= SRTS_BROKEN);
}

CASE(a_broken_socket_is_collected) {
    Pair pair = live_pair();
    int eid = epoll_of(pair.accepted, SRT_EPOLL_ERR);
    OK(srt_close(pair.caller));
    EQ(ready(eid, TIME_LIMIT), SRT_EPOLL_IN | SRT_EPOLL_OUT | SRT_EPOLL_ERR);
    CHECK(srt_getsockstate(pair.accepted) >= SRTS_BROKEN);
    EVENTUALLY(srt_getsockstate(pair.accepted) == SRTS_NONEXIST);
    FAILS(srt_recv(pair.accepted, scratch, 1500), SRT_EINVSOCK);
    FAILS(srt_epoll_uwait(eid, &(SRT_EPOLL_EVENT){0}, 1, 0), SRT_EPOLLEMPTY);
}

CASE(a_blocking_connect_times_out) {
    SRTSOCKET caller = live_socket();
    SET(caller, SRTO_CONNTIMEO, 100);
    Address nobody = silent();
    int64_t began = srt_time_now();
    FAILS(srt_connect(caller, AT(nobody)), SRT_ENOSERVER);
    CHECK(millis_since(began) >= 99);
    EQ(srt_getrejectreason(caller), SRT_REJ_TIMEOUT);
    EQ(srt_getsockstate(caller), SRTS_OPENED);
    SET(caller, SRTO_CONNTIMEO, TIME_LIMIT);
    exchange(caller, join(caller, live_socket()).accepted);
}

CASE(a_connect_need_not_block) {
    SRTSOCKET caller = live_socket(), failing = live_socket(), listener = listening(live_socket());
    Relay *relay = relay_to(listener);
    relay->is_cut = true;
    SET(caller, SRTO_RCVSYN, 0);
    SET(caller, SRTO_CONNTIMEO, TIME_LIMIT);
    int eid = epoll_of(caller, SRT_EPOLL_OUT | SRT_EPOLL_ERR);
    OK(srt_connect(caller, AT(relay->address)));
    EQ(srt_getsockstate(caller), SRTS_CONNECTING);
    EQ(ready(eid, 0), 0);
    relay->is_cut = false;
    EQ(ready(eid, TIME_LIMIT), SRT_EPOLL_OUT);
    EQ(srt_getsockstate(caller), SRTS_CONNECTED);

    Address nobody = silent();
    SET(failing, SRTO_RCVSYN, 0);
    SET(failing, SRTO_CONNTIMEO, 50);
    OK(srt_epoll_add_usock(eid = srt_epoll_create(), failing, NULL));
    OK(srt_connect(failing, AT(nobody)));
    EQ(ready(eid, TIME_LIMIT), SRT_EPOLL_IN | SRT_EPOLL_OUT | SRT_EPOLL_ERR);
    EQ(srt_getsockstate(failing), SRTS_BROKEN);
    EQ(srt_getrejectreason(failing), SRT_REJ_TIMEOUT);
}

CASE(a_full_backlog_refuses) {
    SRTSOCKET listener = live_socket(), second = live_socket();
    OK(srt_bind(listener, AT(loopback(0))));
    OK(srt_listen(listener, 1));
    int eid = epoll_of(listener, SRT_EPOLL_IN);
    OK(call(live_socket(), listener));
    CHECK(ready(eid, TIME_LIMIT) & SRT_EPOLL_IN);
    FAILS(call(second, listener), SRT_ECONNREJ);
    EQ(srt_getrejectreason(second), SRT_REJ_BACKLOG);
    accept_from(listener);
    OK(call(live_socket(), listener));
}

CASE(sockets_share_a_port) {
    SRTSOCKET first = listening(live_socket()), second = live_socket(), rival = live_socket();
    SRTSOCKET other = listening(live_socket());
    OK(srt_connect_bind(second, &(Address[]){name_of(first)}->any, AT(name_of(other))));
    SRTSOCKET accepted = accept_from(other), caller = live_socket();
    CHECK(same(peer_of(accepted), name_of(first)));
    OK(call(caller, first));
    exchange(second, accepted);
    exchange(caller, accept_from(first));
    OK(srt_bind(rival, AT(name_of(first))));
    FAILS(srt_listen(rival, 1), SRT_EDUPLISTEN);
}

CASE(binds_conflict) {
    Address taken = name_of(listening(live_socket())), foreign = silent();
    SRTSOCKET alone = live_socket(), unlike = live_socket();
    SET(alone, SRTO_REUSEADDR, 0);
    FAILS(srt_bind(alone, AT(taken)), SRT_EBINDCONFLICT);
    SET(unlike, SRTO_IPTTL, 7);
    FAILS(srt_bind(unlike, AT(taken)), SRT_EBINDCONFLICT);
    FAILS(srt_bind(live_socket(), AT(address("0.0.0.0", port_of(taken)))), SRT_EBINDCONFLICT);
    FAILS(srt_bind(live_socket(), AT(foreign)), SRT_ESOCKFAIL);
    int cause;
    srt_getlasterror(&cause);
    EQ(cause, EADDRINUSE);
}

OWN_CASE(a_port_is_free_right_after_a_close) {
    Address name = loopback(0);
    for (int round = 0; round < 6; round++) {
        SRTSOCKET listener = live_socket(), caller = live_socket();
        SET(listener, SRTO_REUSEADDR, round / 2 % 2);
        OK(srt_bind(listener, AT(name)));
        OK(srt_listen(listener, 1));
        name = name_of(listener);
        OK(call(caller, listener));
        OK(srt_close(accept_from(listener)));
        OK(srt_close(listener));
        OK(srt_close(caller));
    }
}

CASE(ipv6_connects) {
    SRTSOCKET listener = live_socket(), caller = live_socket();
    OK(srt_bind(listener, AT(address("::1", 0))));
    OK(srt_listen(listener, 1));
    OK(call(caller, listener));
    Address from;
    if (ours) FAILS(srt_accept(listener, &from.any, &(int){sizeof from.v4}), SRT_EINVPARAM);
    SRTSOCKET accepted = srt_accept(listener, &from.any, &(int){sizeof from});
    CHECK(same(from, address("::1", port_of(name_of(caller)))));
    exchange(caller, accepted);
}

CASE(a_dual_stack_listener_maps_ipv4) {
    SRTSOCKET listener = live_socket(), v4 = live_socket(), v6 = live_socket();
    SET(listener, SRTO_IPV6ONLY, 0);
    OK(srt_bind(listener, AT(address("::", 0))));
    OK(srt_listen(listener, 2));
    int port = port_of(name_of(listener));
    OK(srt_connect(v4, AT(loopback(port))));
    SRTSOCKET accepted = accept_from(listener);
    CHECK(same(peer_of(accepted), address("::ffff:127.0.0.1", port_of(name_of(v4)))));
    exchange(v4, accepted);
    OK(srt_connect(v6, AT(address("::1", port))));
    CHECK(same(peer_of(accept_from(listener)), address("::1", port_of(name_of(v6)))));
}

CASE(an_ipv6_socket_calls_a_mapped_address) {
    SRTSOCKET listener = listening(live_socket()), caller = live_socket();
    Address mapped = address("::ffff:127.0.0.1", port_of(name_of(listener)));
    SET(caller, SRTO_IPV6ONLY, 0);
    OK(srt_connect(caller, AT(mapped)));
    if (ours) CHECK(same(peer_of(caller), mapped));
    exchange(caller, accept_from(listener));
}

CASE(a_rendezvous_connects) {
    // The two that hold the ports share them with the two that meet.
    SRTSOCKET holders[] = {live_socket(), live_socket()}, one = live_socket(), other = live_socket();
    for (int at = 0; at < 2; at++) OK(srt_bind(holders[at], AT(loopback(0))));
    SET(one, SRTO_RCVSYN, 0);
    OK(srt_rendezvous(one, AT(name_of(holders[0])), AT(name_of(holders[1]))));
    OK(srt_rendezvous(other, AT(name_of(holders[1])), AT(name_of(holders[0]))));
    EQ(await_events(one, SRT_EPOLL_OUT | SRT_EPOLL_ERR), SRT_EPOLL_OUT);
    SET(one, SRTO_RCVSYN, 1);
    EQ(get(one, SRTO_RENDEZVOUS), 1);
    // libsrt may lose the first packet.
    if (ours) exchange(one, other);
}

CASE(a_udp_socket_is_acquired) {
    Address name;
    SRTSOCKET listener = live_socket(), caller = live_socket();
    int udp = udp_socket(&name), file = open("/dev/null", O_RDONLY);
    if (ours) FAILS(srt_bind_acquire(listener, file), SRT_EINVPARAM);
    if (ours) FAILS(srt_bind_acquire(listener, -1), SRT_EINVPARAM);
    OK(fcntl(file, F_GETFD));
    OK(srt_bind_acquire(listener, udp));
    CHECK(same(name_of(listener), name));
    OK(srt_listen(listener, 1));
    OK(call(caller, listener));
    exchange(caller, accept_from(listener));
    OK(srt_cleanup());
    EQ(fcntl(udp, F_GETFD), -1);
}
