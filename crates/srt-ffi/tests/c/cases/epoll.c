// Waiting for many sockets.

#include "harness.h"

enum { IN = SRT_EPOLL_IN, OUT = SRT_EPOLL_OUT, ERR = SRT_EPOLL_ERR };

CASE(epoll_is_level_triggered) {
    Pair pair = live_pair();
    int eid = epoll_of(pair.accepted, IN);
    EQ(ready(eid, 10), 0);
    send_numbers(pair.caller, 0, 1);
    EQ(ready(eid, TIME_LIMIT), IN);
    EQ(ready(eid, 0), IN);
    EQ(get(pair.accepted, SRTO_EVENT), IN | OUT);
    receive_numbers(pair.accepted, 0, 1);
    EQ(ready(eid, 0), 0);
    OK(srt_epoll_update_usock(eid, pair.accepted, &(int){OUT}));
    EQ(ready(eid, 0), OUT);
    OK(srt_epoll_add_usock(eid, pair.accepted, &(int){0}));
    FAILS(srt_epoll_uwait(eid, &(SRT_EPOLL_EVENT){0}, 1, 0), SRT_EPOLLEMPTY);
}

CASE(epoll_can_be_edge_triggered) {
    Pair pair = live_pair();
    int eid = epoll_of(pair.accepted, IN | SRT_EPOLL_ET);
    for (int number = 0; number < 2; number++) {
        send_numbers(pair.caller, number, 1);
        EQ(ready(eid, TIME_LIMIT), IN);
        EQ(ready(eid, 0), 0);
        receive_numbers(pair.accepted, number, 1);
    }
}

CASE(a_listener_is_writable_from_its_first_caller) {
    SRTSOCKET listener = listening(live_socket());
    int eid = epoll_of(listener, IN | OUT);
    EQ(ready(eid, 0), 0);
    OK(call(live_socket(), listener));
    EVENTUALLY(ready(eid, TIME_LIMIT) == (IN | OUT));
    accept_from(listener);
    EQ(ready(eid, 0), OUT);
}

CASE(a_broken_socket_is_in_both_arrays) {
    Pair pair = live_pair();
    int eid = epoll_of(pair.accepted, IN | ERR), reads[2], writes[2], read_count = 2, write_count = 2;
#define WAIT(timeout) \
    srt_epoll_wait(eid, reads, &read_count, writes, &write_count, timeout, NULL, NULL, NULL, NULL)
    FAILS(WAIT(10), SRT_ETIMEOUT);
    CHECK(read_count == 2 && write_count == 2);
    send_numbers(pair.caller, 0, 1);
    EQ(WAIT(TIME_LIMIT), 1);
    CHECK(read_count == 1 && write_count == 0 && reads[0] == pair.accepted);
    receive_numbers(pair.accepted, 0, 1);
    int errors = epoll_of(pair.accepted, ERR);
    OK(srt_close(pair.caller));
    CHECK(ready(errors, TIME_LIMIT) & ERR);
    read_count = write_count = 2;
    EQ(WAIT(TIME_LIMIT), 2);
    CHECK(read_count == 1 && write_count == 1 && writes[0] == pair.accepted);
}

OWN_CASE(epoll_reports_an_error_only_after_the_tail) {
    Pair pair = live_pair();
    int eid = epoll_of(pair.accepted, IN | ERR);
    send_numbers(pair.caller, 0, 20);
    OK(srt_close(pair.caller));
    EVENTUALLY(reason_of(pair.accepted).peer);
    for (int number = 0; number < 20; number++) {
        EQ(ready(eid, TIME_LIMIT), IN);
        receive_numbers(pair.accepted, number, 1);
    }
    EQ(ready(eid, TIME_LIMIT), IN | OUT | ERR);
}

static int wait_forever(int eid) {
    return srt_epoll_wait(eid, &(int){0}, &(int){1}, NULL, NULL, -1, NULL, NULL, NULL, NULL);
}

CASE(a_wait_ends_when_its_set_empties_or_goes) {
    for (int way = 0; way < 4; way++) {
        int u = listening(live_socket()), eid = epoll_of(u, IN);
        Blocked *waiter = block_in(wait_forever, eid);
        OK(way == 0   ? srt_epoll_remove_usock(eid, u)
           : way == 1 ? srt_epoll_clear_usocks(eid)
           : way == 2 ? srt_close(u)
                      : srt_epoll_release(eid));
        EQ(error_of(waiter), way < 3 ? SRT_EPOLLEMPTY : SRT_EINVPOLLID);
    }
}

CASE(a_flag_allows_an_empty_set) {
    int u = live_pair().caller, eid = srt_epoll_create();
    FAILS(wait_forever(eid), SRT_EPOLLEMPTY);
    EQ(srt_epoll_set(eid, SRT_EPOLL_ENABLE_EMPTY), 0);
    EQ(srt_epoll_set(eid, -1), SRT_EPOLL_ENABLE_EMPTY);
    EQ(ready(eid, 10), 0);
    OK(srt_epoll_add_usock(eid, u, NULL));
    EQ(ready(eid, 0), OUT);
    EQ(srt_epoll_set(eid, SRT_EPOLL_ENABLE_OUTPUTCHECK), SRT_EPOLL_ENABLE_EMPTY);
    FAILS(srt_epoll_uwait(eid, NULL, 0, 0), SRT_EINVPARAM);
}

static int wait_for_system(int eid) {
    return srt_epoll_wait(eid, &(int){0}, &(int){1}, NULL, NULL, -1, &(int){0}, &(int){1}, NULL, NULL);
}

CASE(epoll_watches_system_sockets) {
    Pair pair = live_pair();
    Address name;
    int udp = udp_socket(&name), eid = epoll_of(pair.accepted, IN), found, count = 1;
    OK(srt_epoll_add_ssock(eid, udp, &(int){IN}));
    FAILS(srt_epoll_uwait(eid, &(SRT_EPOLL_EVENT){0}, 1, 0), SRT_EINVPARAM);
    Blocked *waiter = block_in(wait_for_system, eid);
    send_numbers(pair.caller, 0, 1);
    OK(error_of(waiter));
    receive_numbers(pair.accepted, 0, 1);

    waiter = block_in(wait_for_system, eid);
    EQ(sendto(udp, "a", 1, 0, AT(name)), 1);
    OK(error_of(waiter));
    EQ(srt_epoll_wait(eid, NULL, NULL, NULL, NULL, 0, &found, &count, NULL, NULL), 1);
    CHECK(found == udp && count == 1);
    EQ(recv(udp, scratch, 1, 0), 1);
    OK(srt_epoll_update_ssock(eid, udp, &(int){OUT}));
    EQ(srt_epoll_wait(eid, NULL, NULL, NULL, NULL, 0, NULL, NULL, &found, &count), 1);
    OK(srt_epoll_remove_ssock(eid, udp));
    FAILS(srt_epoll_wait(eid, NULL, NULL, NULL, NULL, 0, NULL, NULL, &found, &count), SRT_ETIMEOUT);
}

CASE(short_arrays_are_not_overrun) {
    Pair pair = live_pair();
    int eid = epoll_of(pair.caller, OUT), writes[] = {0, 7}, count = 1;
    OK(srt_epoll_add_usock(eid, pair.accepted, &(int){OUT}));
    EQ(srt_epoll_wait(eid, NULL, NULL, writes, &count, 0, NULL, NULL, NULL, NULL), 2);
    CHECK(count == 1 && writes[1] == 7);
    SRT_EPOLL_EVENT events[] = {{0, 0}, {7, 7}};
    // 1.5.1 returns one more than fit, and 1.5.5 does not.
    EQ(srt_epoll_uwait(eid, events, 1, 0), ours ? 1 : 2);
    EQ(events[1].fd, 7);
    if (ours) CHECK(events[0].fd != writes[0]);
}

CASE(a_break_gives_all_three_events_to_a_reader) {
    Pair pair = live_pair();
    int eid = epoll_of(pair.accepted, SRT_EPOLL_IN);
    OK(srt_close(pair.caller));
    EQ(ready(eid, TIME_LIMIT), SRT_EPOLL_IN | SRT_EPOLL_OUT | SRT_EPOLL_ERR);
}
