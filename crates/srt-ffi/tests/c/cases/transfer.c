// Messages, streams, files and statistics.

#include "harness.h"

CASE(live_messages_have_limits) {
    Pair pair = live_pair();
    FAILS(srt_send(pair.caller, scratch, 1317), SRT_EINVALMSGAPI);
    EQ(srt_send(pair.caller, scratch, 0), 0);
    EQ(srt_sendmsg(pair.caller, "abc", 3, -1, 1), 3);
    FAILS(srt_recvmsg(pair.accepted, scratch, 1315), SRT_EINVALMSGAPI);
    EQ(srt_recvmsg(pair.accepted, scratch, 1316), 3);
    OK(memcmp(scratch, "abc", 3));
}

CASE(message_control_has_numbers_and_times) {
    SRTSOCKET caller = live_socket(), listener = listening(live_socket());
    OK(srt_connect_debug(caller, AT(name_of(listener)), INT32_MAX - 1));
    SRTSOCKET accepted = accept_from(listener);
    SRT_MSGCTRL sent, received = {0};
    int64_t captured = srt_time_now(), first = 0;
    for (int at = 0; at < 4; at++) {
        srt_msgctrl_init(&sent);
        CHECK(sent.msgttl == -1 && sent.pktseq == -1 && sent.msgno == -1 && !sent.srctime);
        sent.srctime = captured + at * 1000;
        EQ(srt_sendmsg2(caller, "a", 1, &sent), 1);
        EQ(sent.msgno, at + 1);
        EQ(sent.pktseq, (INT32_MAX - 1u + at) & INT32_MAX);
    }
    for (int at = 0; at < 4; at++) {
        EQ(srt_recvmsg2(accepted, scratch, 1500, &received), 1);
        EQ(received.msgno, at + 1);
        EQ(received.pktseq, (INT32_MAX - 1u + at) & INT32_MAX);
        CHECK(captured + 119000 <= received.srctime && received.srctime <= srt_time_now());
        if (!at) first = received.srctime;
        CHECK(llabs(received.srctime - first - at * 1000) < 500);
    }
    sent = srt_msgctrl_default;
    sent.srctime = srt_connection_time(caller) - 1000;
    FAILS(srt_sendmsg2(caller, "a", 1, &sent), SRT_EINVALMSGAPI);
}

OWN_CASE(extreme_times_are_safe) {
    Pair pair = live_pair();
    FAILS(srt_sendmsg2(pair.caller, "a", 1, &(SRT_MSGCTRL){.srctime = INT64_MIN}), SRT_EINVALMSGAPI);
    EQ(srt_sendmsg(pair.caller, "a", 1, INT32_MAX, 0), 1);
    int eid = epoll_of(pair.accepted, SRT_EPOLL_IN);
    EQ(srt_epoll_uwait(eid, &(SRT_EPOLL_EVENT){0}, 1, INT64_MAX), 1);
    EQ(srt_recv(pair.accepted, scratch, 1500), 1);
    SRT_MSGCTRL control = {.msgttl = INT32_MAX, .srctime = INT64_MAX};
    EQ(srt_sendmsg2(pair.caller, "a", 1, &control), 1);
    EVENTUALLY(stats_of(pair.accepted).pktRecvUniqueTotal == 2);
}

static SRTSOCKET message_socket(void) {
    SRTSOCKET u = file_socket();
    SET(u, SRTO_MESSAGEAPI, 1);
    SET(u, SRTO_SNDBUF, 32 * 1472);
    return u;
}

CASE(large_messages_stay_whole_or_are_cut) {
    Pair pair = join(message_socket(), message_socket());
    char message[10000];
    for (int at = 0; at < COUNT(message); at++) message[at] = (char)(at % 251);
    FAILS(srt_send(pair.caller, scratch, sizeof scratch), SRT_ELARGEMSG);
    for (int at = 0; at < 3; at++) EQ(srt_sendmsg(pair.caller, message, 10000 - at, -1, 1), 10000 - at);
    EQ(srt_recv(pair.accepted, scratch, sizeof scratch), 10000);
    OK(memcmp(scratch, message, 10000));
    EQ(srt_recv(pair.accepted, scratch, 100), 100);
    EQ(srt_recv(pair.accepted, scratch, sizeof scratch), 9998);
}

// With libsrt 1.5.1, the next message never arrives.
OWN_CASE(a_message_expires_with_its_ttl) {
    Relay *relay;
    Pair pair = join_through(&relay, message_socket(), message_socket());
    relay->is_cut = true;
    EQ(srt_sendmsg(pair.caller, "stale", 5, 20, 1), 5);
    int64_t sent = srt_time_now();
    EVENTUALLY(millis_since(sent) > 100);
    relay->is_cut = false;
    EQ(srt_sendmsg(pair.caller, "new", 3, -1, 1), 3);
    EQ(srt_recv(pair.accepted, scratch, 1500), 3);
}

CASE(a_stream_has_no_boundaries_and_ends_with_0) {
    Pair pair = file_pair();
    EQ(srt_send(pair.caller, "abc", 3), 3);
    EQ(srt_send(pair.caller, "def", 3), 3);
    OK(srt_close(pair.caller));
    for (int at = 0; at < 6; at++) {
        EQ(srt_recv(pair.accepted, scratch, 1), 1);
        EQ(*scratch, 'a' + at);
    }
    EVENTUALLY(srt_getsockstate(pair.accepted) != SRTS_CONNECTED);
    EQ(srt_recv(pair.accepted, scratch, 1), 0);
}

static void *send_rest(void *socket) {
    // libsrt takes -1 for the whole file's size, whatever the offset.
    int64_t offset = 1000, size = ours ? -1 : 999000;
    EQ(srt_sendfile(*(int *)socket, "sent", &offset, size, SRT_DEFAULT_SENDFILE_BLOCK), 999000);
    EQ(offset, 1000000);
    return NULL;
}

CASE(a_file_is_transferred) {
    static char sent[1000000], stored[1000000];
    for (int at = 0; at < COUNT(sent); at++) sent[at] = (char)(at % 251);
    EQ(write(creat("sent", 0600), sent, sizeof sent), sizeof sent);
    Pair pair = file_pair();
    int64_t offset = 0;
    FAILS(srt_sendfile(pair.caller, "absent", &offset, 1, 1000), SRT_ERDPERM);
    FAILS(srt_sendfile(live_pair().caller, "sent", &offset, 1, 1000), SRT_EINVALBUFFERAPI);
    pthread_t sender = start(send_rest, &pair.caller);
    // libsrt empties the file when a transfer is resumed.
    int64_t first = ours ? 5000 : 999000;
    EQ(srt_recvfile(pair.accepted, "stored", &offset, first, SRT_DEFAULT_RECVFILE_BLOCK), first);
    if (ours) EQ(srt_recvfile(pair.accepted, "stored", &offset, 994000, 1000), 994000);
    EQ(offset, 999000);
    OK(pthread_join(sender, NULL));
    EQ(read(open("stored", O_RDONLY), stored, sizeof stored), 999000);
    OK(memcmp(stored, sent + 1000, 999000));
}

OWN_CASE(a_sender_hears_that_a_file_cannot_be_stored) {
    Pair pair = file_pair();
    FAILS(srt_recvfile(pair.accepted, "absent/file", &(int64_t){0}, 1, 1000), SRT_EWRPERM);
    EVENTUALLY(srt_send(pair.caller, "a", 1) == -1);
    EQ(srt_getlasterror(NULL), SRT_EPEERERR);
}

CASE(statistics_have_totals_and_intervals) {
    Pair pair = live_pair();
    SRT_TRACEBSTATS sender, receiver;
    for (int round = 1; round <= 2; round++) {
        send_numbers(pair.caller, 0, 10);
        receive_numbers(pair.accepted, 0, 10);
        OK(srt_bstats(pair.caller, &sender, 1));
        OK(srt_bistats(pair.accepted, &receiver, 1, 1));
        EQ(sender.pktSentUnique, 10);
        EQ(sender.pktSentUniqueTotal, 10 * round);
        EQ(sender.byteSentUnique, 10 * (1316 + 44));
        EQ(sender.pktSentTotal, 10 * round + sender.pktRetransTotal);
        EQ(receiver.pktRecvUnique, 10);
        EQ(receiver.byteRecvUniqueTotal, 10 * round * (1316 + 44));
        CHECK(sender.mbpsSendRate > 0 && receiver.mbpsRecvRate > 0 && sender.msRTT > 0);
        CHECK(sender.msTimeStamp >= 119 * round);
    }
    EQ(stats_of(pair.caller).pktSentUnique, 0);
    EQ(receiver.msRcvTsbPdDelay, 120);
    EQ(sender.byteMSS, 1500);
}

CASE(statistics_count_loss_and_what_is_unacknowledged) {
    Relay *relay;
    SRTSOCKET listener = live_socket();
    SET(listener, SRTO_TLPKTDROP, 0);
    Pair pair = join_through(&relay, live_socket(), listener);
    relay->lose = 2;
    send_numbers(pair.caller, 0, 5);
    receive_numbers(pair.accepted, 0, 5);
    EQ(stats_of(pair.accepted).pktRcvLossTotal, 1);
    CHECK(stats_of(pair.caller).pktRetransTotal >= 1 && stats_of(pair.caller).pktRecvNAKTotal >= 1);
    EVENTUALLY(get(pair.caller, SRTO_SNDDATA) == 0);

    relay->is_cut = true;
    send_numbers(pair.caller, 5, 3);
    size_t blocks, bytes;
    CHECK(srt_getsndbuffer(pair.caller, &blocks, &bytes) >= 0);
    EQ(blocks, 3);
    EQ(bytes, 3 * 1316);
    EQ(get(pair.caller, SRTO_SNDDATA), 3);
    relay->is_cut = false;
}

CASE(a_blocking_stream_write_is_whole) {
    static char data[4 << 20];
    Pair pair = file_pair();
    EQ(srt_send(pair.caller, data, sizeof data), sizeof data);
}

OWN_CASE(a_zeroed_control_struct_loses_nothing) {
    Pair pair = live_pair();
    for (int number = 0; number < 20; number++) {
        SRT_MSGCTRL control = {0};
        int64_t before = srt_time_now();
        fill(scratch, number);
        EQ(srt_sendmsg2(pair.caller, scratch, 1316, &control), 1316);
        CHECK(before <= control.srctime && control.srctime <= srt_time_now());
    }
    receive_numbers(pair.accepted, 0, 20);
}

OWN_CASE(a_message_with_an_old_source_time_is_sent) {
    SRTSOCKET caller = srt_create_socket();
    Pair pair = join(caller, srt_create_socket());
    SRT_MSGCTRL control = srt_msgctrl_default;
    control.srctime = srt_connection_time(caller);
    // Beyond the second after which a sender gives up.
    EVENTUALLY(millis_since(control.srctime) > 1200);
    fill(scratch, 0);
    EQ(srt_sendmsg2(caller, scratch, 1316, &control), 1316);
    receive_numbers(pair.accepted, 0, 1);
}
