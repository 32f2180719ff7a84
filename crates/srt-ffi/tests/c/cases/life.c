// Startup, cleanup, exit and fork.

#include "harness.h"

#include <time.h>

#include "../process.h"

CASE(startups_are_counted) {
    EQ(srt_startup(), 0);
    EQ(srt_startup(), 1);
    SRTSOCKET u = listening(live_socket());
    OK(srt_cleanup());
    EQ(srt_getsockstate(u), SRTS_LISTENING);
    OK(srt_cleanup());
    CHECK(srt_getsockstate(u) >= SRTS_CLOSED);
    if (ours) OK(srt_cleanup());
    EQ(srt_startup(), 0);
}

OWN_CASE(the_clock_is_monotonic) {
    EQ(srt_clock_type(), SRT_SYNC_CLOCK_GETTIME_MONOTONIC);
    struct timespec system;
    OK(clock_gettime(CLOCK_MONOTONIC, &system));
    int64_t ahead = srt_time_now() - (system.tv_sec * 1000000LL + system.tv_nsec / 1000);
    CHECK(0 <= ahead && ahead < TIME_LIMIT * 1000);
}

OWN_CASE(cleanup_leaves_no_thread_or_descriptor) {
    int before = descriptors();
    for (int round = 0; round < 10; round++) {
        EQ(srt_startup(), 0);
        Pair pair = file_pair();
        exchange(pair.caller, pair.accepted);
        if (round % 2) OK(srt_close(pair.caller));
        OK(srt_cleanup());
        EQ(descriptors(), before);
        // The kernel lists a thread a little longer than it takes to join it.
        EVENTUALLY(threads() == 1);
    }
}

static void *stream_by_stream(void *unused) {
    for (int round = 0; round < 25; round++) {
        CHECK(srt_startup() >= 0);
        Pair pair = file_pair();
        exchange(pair.caller, pair.accepted);
        OK(srt_close(pair.listener));
        OK(srt_close(pair.caller));
        OK(srt_close(pair.accepted));
        OK(srt_cleanup());
    }
    return unused;
}

// As with two of ffmpeg's outputs, one's last cleanup meets the other's startup.
OWN_CASE(threads_start_and_clean_up_independently) {
    int before = descriptors();
    pthread_t other = start(stream_by_stream, NULL);
    stream_by_stream(NULL);
    OK(pthread_join(other, NULL));
    EQ(descriptors(), before);
}

static SRTSOCKET sender;

static void send_tail(void) {
    OK(srt_connect(sender = live_socket(), AT(parent)));
    send_numbers(sender, 0, 50);
}

static void expect_tail(const char *peer, int reason) {
    SRTSOCKET listener = listening(live_socket());
    pid_t child = spawn(peer, name_of(listener));
    SRTSOCKET accepted = accept_from(listener);
    receive_numbers(accepted, 0, 50);
    FAILS(srt_recv(accepted, scratch, 1500), SRT_ECONNLOST);
    EQ(reason_of(accepted).peer, reason);
    await_success(child);
}

// As ffmpeg does. `_exit` leaves no later chance to deliver.
PEER(closes_and_cleans_up) {
    send_tail();
    OK(srt_close(sender));
    OK(srt_cleanup());
    _exit(0);
}

PEER(only_cleans_up) {
    send_tail();
    OK(srt_cleanup());
    _exit(0);
}

PEER(only_exits) { send_tail(); }

static void close_late(void) {
    OK(srt_close_withreason(sender, 4242));
    Pair pair = file_pair();
    exchange(pair.caller, pair.accepted);
    OK(srt_cleanup());
}

PEER(closes_before_our_exit_handler) {
    send_tail();
    OK(atexit(close_late));
}

PEER(closes_after_our_exit_handler) {
    OK(atexit(close_late));
    send_tail();
}

static void close_in_destructor(UNUSED void *value) {
    FAILS(srt_listen(sender, 0), SRT_EINVPARAM);
    CONTAINS(srt_getlasterror_str(), "backlog");
    close_late();
}

static void *send_and_end(void *unused) {
    send_tail();
    // It is made after the library's keys, so its destructor runs after theirs.
    pthread_key_t key;
    OK(pthread_key_create(&key, close_in_destructor));
    OK(pthread_setspecific(key, &sender));
    return unused;
}

PEER(closes_as_a_thread_ends) { OK(pthread_join(start(send_and_end, NULL), NULL)); }

OWN_CASE(the_tail_survives_close_and_cleanup) { expect_tail("closes_and_cleans_up", SRT_CLS_API); }
OWN_CASE(the_tail_survives_cleanup) { expect_tail("only_cleans_up", SRT_CLS_CLEANUP); }
OWN_CASE(the_tail_survives_exit) { expect_tail("only_exits", SRT_CLS_CLEANUP); }
OWN_CASE(an_early_exit_handler_may_call) { expect_tail("closes_before_our_exit_handler", 4242); }
OWN_CASE(a_thread_destructor_may_call) { expect_tail("closes_as_a_thread_ends", 4242); }

OWN_CASE(a_late_exit_handler_may_call) {
    expect_tail("closes_after_our_exit_handler", SRT_CLS_CLEANUP);
}

OWN_CASE(cleanup_does_not_wait_long_for_a_dead_peer) {
    Relay *relay;
    SRTSOCKET caller = file_socket();
    SET(caller, SRTO_PEERIDLETIMEO, 3 * TIME_LIMIT);
    join_through(&relay, caller, file_socket());
    relay->is_cut = true;
    send_numbers(caller, 0, 10);
    int64_t began = srt_time_now();
    OK(srt_cleanup());
    CHECK(millis_since(began) < 5000);
}

OWN_CASE(a_forked_child_starts_afresh) {
    Pair pair = live_pair();
    pid_t child = fork();
    if (!child) {
        alarm(TIME_LIMIT / 1000);
        EQ(srt_getsockstate(pair.caller), SRTS_NONEXIST);
        OK(srt_close(pair.caller));
        pair = live_pair();
        exchange(pair.caller, pair.accepted);
        exit(0);
    }
    await_success(child);
    exchange(pair.caller, pair.accepted);
}

static void *read_until_cancelled(void *socket) {
    EQ(srt_recv(*(int *)socket, scratch, 1500), 1316);
    pthread_testcancel();
    return NULL;
}

OWN_CASE(a_thread_is_cancelled_only_after_its_call) {
    Pair pair = live_pair();
    pthread_t reader = start(read_until_cancelled, &pair.accepted);
    OK(pthread_cancel(reader));
    send_numbers(pair.caller, 0, 1);
    void *outcome;
    OK(pthread_join(reader, &outcome));
    CHECK(outcome == PTHREAD_CANCELED);
    exchange(pair.caller, pair.accepted);
}

enum { SLOW_FILE = 250000 };

PEER(closes_a_slow_file_and_cleans_up) {
    static char data[SLOW_FILE];
    SRTSOCKET u = file_socket();
    OK(TRY_SET64(u, SRTO_MAXBW, 100000));
    OK(srt_connect(u, AT(parent)));
    SET(u, SRTO_SNDSYN, 0);
    EQ(srt_send(u, data, sizeof data), sizeof data);
    OK(srt_close(u));
    OK(srt_cleanup());
}

OWN_CASE(cleanup_waits_out_the_linger_of_a_file) {
    SRTSOCKET listener = listening(file_socket());
    pid_t child = spawn("closes_a_slow_file_and_cleans_up", name_of(listener));
    SRTSOCKET accepted = accept_from(listener);
    int total = 0, len;
    while ((len = srt_recv(accepted, scratch, sizeof scratch)) > 0) total += len;
    EQ(len, 0);
    EQ(total, SLOW_FILE);
    await_success(child);
}
