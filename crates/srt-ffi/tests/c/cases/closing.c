// Close reasons and messages, the tail, and the log lines about them.

#include "harness.h"

static const char *message_of(SRTSOCKET u) {
    static char message[SRT_CLOSE_MAX_MESSAGE + 1];
    int len = sizeof message;
    OK(srt_close_getmessage(u, message, &len));
    EQ(len, strlen(message));
    return message;
}

// Returns the peer of a socket that has closed so, once it has heard.
static SRTSOCKET hearing(int reason, const char *message) {
    Pair pair = live_pair();
    OK(srt_close_withmessage(pair.caller, reason, message));
    EQ(srt_recv(pair.accepted, scratch, 1500), -1);
    return pair.accepted;
}

OWN_CASE(both_ends_know_the_reason) {
    const int reasons[][2] = {{-1, SRT_CLS_API}, {99, SRT_CLS_API}, {100, 100}, {INT32_MAX, INT32_MAX}};
    for (int at = 0; at < COUNT(reasons); at++) {
        Pair pair = live_pair();
        SRT_CLOSE_INFO info = reason_of(pair.caller);
        CHECK(!info.agent && !info.peer && !info.time);
        int64_t before = srt_time_now();
        OK(srt_close_withreason(pair.caller, reasons[at][0]));
        FAILS(srt_recv(pair.accepted, scratch, 1500), SRT_ECONNLOST);
        EQ(reason_of(pair.caller).agent, reasons[at][1]);
        EQ(reason_of(pair.caller).peer, SRT_CLS_UNKNOWN);
        info = reason_of(pair.accepted);
        CHECK(info.agent == SRT_CLS_PEER && info.peer == reasons[at][1]);
        CHECK(before <= info.time && info.time <= srt_time_now());
    }
}

OWN_CASE(a_message_goes_with_the_reason) {
    SRTSOCKET u = hearing(4242, "two\nlines");
    CONTAINS(srt_getlasterror_str(), "4242");
    CONTAINS(srt_getlasterror_str(), "\"two\\nlines\"");
    CHECK(!strcmp(message_of(u), "two\nlines"));
    FAILS(srt_close_getmessage(u, scratch, &(int){9}), SRT_EINVPARAM);
    EQ(*message_of(hearing(100, NULL)), 0);
    CHECK(!strcmp(message_of(hearing(100, "a\xff")), "a\xef\xbf\xbd"));
    char long_one[400] = {0};
    EQ(strlen(message_of(hearing(100, memset(long_one, 'a', 399)))), SRT_CLOSE_MAX_MESSAGE);
}

OWN_CASE(reasons_outlive_their_sockets) {
    SRTSOCKET u = hearing(4242, "kept");
    OK(srt_close(u));
    for (int count = 0; count < 3000; count++) OK(srt_close(live_socket()));
    OK(srt_cleanup());
    EQ(reason_of(u).peer, 4242);
    CHECK(!strcmp(message_of(u), "kept"));
    FAILS(srt_send(u, "a", 1), SRT_EINVSOCK);
    CONTAINS(srt_getlasterror_str(), "kept");
}

OWN_CASE(a_silent_peer_is_idle) {
    Relay *relay;
    SRTSOCKET caller = live_socket();
    SET(caller, SRTO_PEERIDLETIMEO, 1000);
    join_through(&relay, caller, live_socket());
    relay->is_cut = true;
    FAILS(srt_recv(caller, scratch, 1500), SRT_ECONNLOST);
    EQ(reason_of(caller).agent, SRT_CLS_PEERIDLE);
    EQ(reason_of(caller).peer, SRT_CLS_UNKNOWN);
    relay->is_cut = false;
}

OWN_CASE(a_closed_listener_tells_its_backlog) {
    SRTSOCKET listener = listening(live_socket()), caller = live_socket();
    OK(call(caller, listener));
    await_events(listener, SRT_EPOLL_IN);
    OK(srt_close(listener));
    FAILS(srt_recv(caller, scratch, 1500), SRT_ECONNLOST);
    EQ(reason_of(caller).peer, SRT_CLS_DEADLSN);
}

OWN_CASE(the_live_tail_survives_a_close_and_a_loss) {
    Relay *relay;
    SRTSOCKET listener = live_socket();
    SET(listener, SRTO_LATENCY, 1000);
    Pair pair = join_through(&relay, live_socket(), listener);
    relay->lose = 20;
    send_numbers(pair.caller, 0, 20);
    OK(srt_close(pair.caller));
    receive_numbers(pair.accepted, 0, 20);
    FAILS(srt_recv(pair.accepted, scratch, 1500), SRT_ECONNLOST);
    EQ(reason_of(pair.accepted).peer, SRT_CLS_API);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char last_line[4096];
static int last_level;

static void keep(void *opaque, int level, const char *file, int line, const char *area,
                 const char *text) {
    CHECK(opaque == last_line && *file && line > 0 && *area);
    pthread_mutex_lock(&mutex);
    snprintf(last_line, sizeof last_line, "%s", text);
    last_level = level;
    pthread_mutex_unlock(&mutex);
}

// The line is logged before the program hears of the end.
static bool is_logged(int reason, const char *message) {
    *last_line = 0;
    hearing(reason, message);
    return *last_line;
}

OWN_CASE(the_log_handler_gets_the_reason) {
    srt_setloghandler(last_line, keep);
    CHECK(is_logged(4242, "a\x1b[2J"));
    EQ(last_level, LOG_ERR);
    CONTAINS(last_line, "SRT error: ");
    CONTAINS(last_line, "4242");
    CONTAINS(last_line, "\"a\\u{1b}[2J\"\n");
    srt_setlogflags(SRT_LOGF_DISABLE_TIME | SRT_LOGF_DISABLE_SEVERITY | SRT_LOGF_DISABLE_EOL);
    CHECK(is_logged(4242, NULL) && *last_line == '@' && !strchr(last_line, '\n'));
}

OWN_CASE(levels_and_areas_filter_the_log) {
    srt_setloghandler(last_line, keep);
    CHECK(!is_logged(SRT_CLS_API, NULL));
    srt_setloglevel(LOG_NOTICE);
    CHECK(is_logged(SRT_CLS_API, NULL) && last_level == LOG_NOTICE);
    srt_dellogfa(SRT_LOGFA_CONN);
    CHECK(!is_logged(100, NULL));
    srt_addlogfa(SRT_LOGFA_CONN);
    srt_dellogfa(-1);
    srt_dellogfa(64 + SRT_LOGFA_CONN);
    CHECK(is_logged(100, NULL));
    srt_resetlogfa((int[]){SRT_LOGFA_GENERAL, 1000}, 2);
    CHECK(!is_logged(100, NULL));
    srt_resetlogfa((int[]){SRT_LOGFA_CONN}, 1);
    CHECK(is_logged(100, NULL));
    srt_setloglevel(LOG_CRIT);
    CHECK(!is_logged(100, NULL));
}

OWN_CASE(the_default_log_is_standard_error) {
    int saved = dup(STDERR_FILENO);
    dup2(creat("log", 0600), STDERR_FILENO);
    hearing(4242, "for the user");
    dup2(saved, STDERR_FILENO);
    CHECK(read(open("log", O_RDONLY), last_line, sizeof last_line - 1) > 0);
    CONTAINS(last_line, "\"for the user\"\n");
}
