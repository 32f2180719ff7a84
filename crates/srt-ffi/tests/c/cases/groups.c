// Groups. Debian's libsrt is built without them.

#include "harness.h"

static SRTSOCKET group_listener(void) {
    SRTSOCKET listener = live_socket();
    SET(listener, SRTO_GROUPCONNECT, 1);
    return listening(listener);
}

static SRT_SOCKGROUPDATA data[4];

// How many members are in this state. It leaves all of them in `data`.
static int members(SRTSOCKET group, SRT_SOCKSTATUS state) {
    size_t len = COUNT(data);
    int count = srt_group_data(group, data, &len), found = 0;
    EQ(count, len);
    for (int at = 0; at < count; at++) found += data[at].sockstate == state;
    return found;
}

typedef struct {
    SRTSOCKET group, accepted, listener;
    Relay *relays[2];
    SRT_SOCKGROUPCONFIG links[2];
} Bond;

// The first link has the greater weight, and connects first.
static Bond bond(SRTSOCKET group) {
    Bond it = {.group = group, .listener = group_listener()};
    for (int at = 0; at < 2; at++) {
        it.relays[at] = relay_to(it.listener);
        it.links[at] = srt_prepare_endpoint(NULL, AT(it.relays[at]->address));
        it.links[at].weight = 10 - at, it.links[at].token = 70 + at;
    }
    it.relays[1]->is_cut = true;
    EQ(srt_groupof(srt_connect_group(group, it.links, 2)), group);
    it.relays[1]->is_cut = false;
    it.accepted = accept_from(it.listener);
    CHECK(group & it.accepted & SRTGROUP_MASK);
    EVENTUALLY(members(it.accepted, SRTS_CONNECTED) == 2 && members(group, SRTS_CONNECTED) == 2);
    return it;
}

OWN_CASE(a_broadcast_group_delivers_once) {
    Bond it = bond(srt_create_group(SRT_GTYPE_BROADCAST));
    for (int at = 0; at < 2; at++) {
        CHECK(data[at].id == it.links[at].id && it.links[at].errorcode == SRT_SUCCESS);
        CHECK(data[at].token == 70 + at && data[at].weight == 10 - at);
        CHECK(same(*(Address *)&data[at].peeraddr, it.relays[at]->address));
    }
    EQ(get(it.accepted, SRTO_GROUPTYPE), SRT_GTYPE_BROADCAST);
    EQ(srt_getsockstate(it.group), SRTS_CONNECTED);
    send_numbers(it.group, 0, 10);
    receive_numbers(it.accepted, 0, 10);
    EQ(stats_of(it.accepted).pktRecvUniqueTotal, 10);
    for (int at = 0; at < 2; at++) CHECK(stats_of(it.links[at].id).pktSentTotal >= 10);

    SRT_MSGCTRL control = {.msgttl = -1, .grpdata = data, .grpdata_size = COUNT(data)};
    EQ(srt_sendmsg2(it.group, "a", 1, &control), 1);
    CHECK(control.grpdata_size == 2 && data[1].memberstate == SRT_GST_RUNNING && data[1].result == 1);
    control.grpdata_size = 1;
    EQ(srt_recvmsg2(it.accepted, scratch, 1500, &control), 1);
    CHECK(!control.grpdata && control.grpdata_size == 2);
    FAILS(srt_group_data(it.group, data, &(size_t){1}), SRT_ELARGEMSG);

    send_numbers(it.group, 10, 5);
    OK(srt_close_withreason(it.group, 4242));
    receive_numbers(it.accepted, 10, 5);
    FAILS(srt_recv(it.accepted, scratch, 1500), SRT_ECONNLOST);
    EQ(reason_of(it.accepted).peer, 4242);
    CHECK(srt_getsockstate(it.links[0].id) >= SRTS_CLOSED);
}

OWN_CASE(a_backup_group_switches_links) {
    SRTSOCKET group = srt_create_group(SRT_GTYPE_BACKUP);
    SET(group, SRTO_LATENCY, 1000);
    Bond it = bond(group);
    send_numbers(group, 0, 5);
    EVENTUALLY(members(group, SRTS_CONNECTED) == 2 && data[0].memberstate == SRT_GST_RUNNING &&
               data[1].memberstate == SRT_GST_IDLE);
    it.relays[0]->is_cut = true;
    send_numbers(group, 5, 5);
    receive_numbers(it.accepted, 0, 10);
    CHECK(members(group, SRTS_CONNECTED) && data[1].memberstate == SRT_GST_RUNNING);
    it.relays[0]->is_cut = false;
}

static atomic_int failed_token, failed_error;

static void note(UNUSED void *opaque, UNUSED SRTSOCKET u, int error,
                 UNUSED const struct sockaddr *peer, int token) {
    failed_error = error;
    failed_token = token;
}

OWN_CASE(a_member_fails_and_is_connected_again) {
    SRTSOCKET group = srt_create_group(SRT_GTYPE_BROADCAST);
    OK(srt_connect_callback(group, note, NULL));
    Bond it = bond(group);
    int of_group = epoll_of(group, SRT_EPOLL_UPDATE);
    int of_listener = epoll_of(it.listener, SRT_EPOLL_UPDATE);
    EQ(members(it.accepted, SRTS_CONNECTED), 2);
    OK(srt_close(data[0].id));
    EQ(ready(of_group, TIME_LIMIT), SRT_EPOLL_UPDATE);
    EQ(ready(of_group, 0), 0);
    EVENTUALLY(failed_token);
    CHECK(failed_error == SRT_ECONNLOST && (failed_token == 70 || failed_token == 71));
    EQ(members(group, SRTS_CONNECTED), 1);
    exchange(group, it.accepted);

    EQ(srt_groupof(call(group, it.listener)), group);
    EQ(ready(of_listener, TIME_LIMIT), SRT_EPOLL_UPDATE);
    EQ(ready(of_listener, 0), 0);
    EVENTUALLY(members(it.accepted, SRTS_CONNECTED) == 2);
    OK(srt_close(it.links[71 - failed_token].id));
    exchange(group, it.accepted);
}

OWN_CASE(a_group_connects_again_after_its_end) {
    SRTSOCKET group = srt_create_group(SRT_GTYPE_BACKUP), listener = group_listener();
    FAILS(srt_send(group, "a", 1), SRT_ENOCONN);
    FAILS(call(group, listening(live_socket())), SRT_ECONNREJ);
    EQ(srt_getrejectreason(group), SRT_REJ_GROUP);
    for (int round = 0; round < 2; round++) {
        CHECK(call(group, listener) > 0);
        SRTSOCKET accepted = accept_from(listener);
        exchange(group, accepted);
        OK(srt_close(accepted));
        FAILS(srt_recv(group, scratch, 1500), SRT_ECONNLOST);
    }
}

OWN_CASE(a_group_needs_only_one_member) {
    SRTSOCKET group = srt_create_group(SRT_GTYPE_BROADCAST), listener = group_listener();
    Relay *refusing = relay_to(listening(live_socket()));
    refusing->is_cut = true;
    SRT_SOCKGROUPCONFIG links[] = {
        srt_prepare_endpoint(NULL, AT(refusing->address)),
        srt_prepare_endpoint(&(Address[]){loopback(0)}->any, AT(name_of(listener))),
    };
    links[0].token = 9, links[1].config = srt_create_config();
    OK(srt_config_add(links[1].config, SRTO_IPTTL, &(int){9}, 4));
    FAILS(srt_config_add(links[1].config, SRTO_LATENCY, &(int){9}, 4), SRT_EINVPARAM);
    SET(group, SRTO_CONNTIMEO, TIME_LIMIT);
    OK(srt_connect_callback(group, note, NULL));
    SRTSOCKET member = srt_connect_group(group, links, 2);
    srt_delete_config(links[1].config);
    CHECK(member > 0 && member == links[1].id && links[1].token != -1);
    EQ(get(member, SRTO_IPTTL), 9);
    FAILS(srt_send(member, "a", 1), SRT_EINVOP);
    FAILS(srt_groupof(listener), SRT_EINVPARAM);
    FAILS(srt_senduserdata(group, "a", 1, NULL), SRT_EINVSOCK);
    refusing->is_cut = false;
    EVENTUALLY(failed_token == 9);
    EQ(failed_error, SRT_ECONNREJ);
    exchange(group, accept_from(listener));
}

OWN_CASE(a_bond_is_accepted_over_two_listeners) {
    SRTSOCKET group = srt_create_group(SRT_GTYPE_BROADCAST);
    SRTSOCKET listeners[] = {group_listener(), group_listener()};
    FAILS(srt_accept_bond(listeners, 2, 10), SRT_ETIMEOUT);
    CHECK(call(group, listeners[1]) > 0 && call(group, listeners[0]) > 0);
    SRTSOCKET accepted = srt_accept_bond(listeners, 2, TIME_LIMIT);
    EVENTUALLY(members(accepted, SRTS_CONNECTED) == 2);
    FAILS(srt_accept_bond(listeners, 2, 0), SRT_ETIMEOUT);
    exchange(group, accepted);
}

OWN_CASE(links_that_arrive_together_on_two_ports_all_become_members) {
    SRTSOCKET listeners[] = {group_listener(), group_listener()};
    for (int round = 0; round < 100; round++) {
        SRTSOCKET group = srt_create_group(SRT_GTYPE_BROADCAST);
        SRT_SOCKGROUPCONFIG links[2];
        for (int at = 0; at < 2; at++) links[at] = srt_prepare_endpoint(NULL, AT(name_of(listeners[at])));
        CHECK(srt_connect_group(group, links, 2) > 0);
        SRTSOCKET accepted = srt_accept_bond(listeners, 2, TIME_LIMIT);
        EVENTUALLY(members(accepted, SRTS_CONNECTED) == 2);
        OK(srt_close(group));
        OK(srt_close(accepted));
    }
}

OWN_CASE(a_send_reports_the_member_that_carried_it) {
    Bond it = bond(srt_create_group(SRT_GTYPE_BACKUP));
    SRT_MSGCTRL control = srt_msgctrl_default;
    control.grpdata = data, control.grpdata_size = COUNT(data);
    EQ(srt_sendmsg2(it.group, "first", 5, &control), 5);
    CHECK(data[0].memberstate == SRT_GST_RUNNING && data[0].result == 5);
    EQ(data[1].memberstate, SRT_GST_IDLE);
}
