// The listen, connect and user-data callbacks.

#include "harness.h"

#include <semaphore.h>

#include "../process.h"

static atomic_int calls, seen_socket, seen_error, seen_port;

static int admit(void *opaque, SRTSOCKET u, int version, const struct sockaddr *peer, const char *id) {
    CHECK(opaque == &calls && version == 5);
    if (ours) CHECK(!strcmp(id, get_text(u, SRTO_STREAMID)));
    seen_socket = u;
    seen_port = ntohs(((const struct sockaddr_in *)peer)->sin_port);
    calls++;
    if (!strcmp(id, "secret")) {
        SET_TEXT(u, SRTO_PASSPHRASE, "this caller's own");
        SET(u, SRTO_RCVLATENCY, 140);
        return 0;
    }
    if (*id) OK(srt_setrejectreason(u, atoi(id)));
    return -1;
}

CASE(a_listen_callback_admits_and_sets_options) {
    SRTSOCKET listener = listening(live_socket()), caller = live_socket();
    OK(srt_listen_callback(listener, admit, &calls));
    SET_TEXT(caller, SRTO_STREAMID, "secret");
    SET_TEXT(caller, SRTO_PASSPHRASE, "this caller's own");
    OK(call(caller, listener));
    EQ(accept_from(listener), seen_socket);
    EQ(seen_port, port_of(name_of(caller)));
    EQ(get(caller, SRTO_PEERLATENCY), 140);
    exchange(caller, seen_socket);
    EQ(calls, 1);
}

CASE(a_listen_callback_refuses) {
    SRTSOCKET listener = listening(live_socket());
    OK(srt_listen_callback(listener, admit, &calls));
    const char *ids[] = {"", "1403", "2005"};
    for (int at = 0; at < COUNT(ids); at++) {
        SRTSOCKET caller = live_socket();
        SET_TEXT(caller, SRTO_STREAMID, ids[at]);
        FAILS(call(caller, listener), SRT_ECONNREJ);
        if (ours && at == 1) CONTAINS(srt_getlasterror_str(), "FORBIDDEN (1403)");
        int fallback = ours ? SRT_REJX_FALLBACK : SRT_REJ_ROGUE;
        EQ(srt_getrejectreason(caller), at ? atoi(ids[at]) : fallback);
    }
    if (!ours) return;
    OK(srt_listen_callback(listener, NULL, NULL));
    OK(call(live_socket(), listener));
}

static void note(void *opaque, SRTSOCKET u, int error, const struct sockaddr *peer, int token) {
    CHECK(opaque == &calls && token == -1);
    seen_socket = u;
    seen_error = error;
    seen_port = ntohs(((const struct sockaddr_in *)peer)->sin_port);
    calls++;
}

CASE(a_connect_callback_hears_of_a_failure) {
    SRTSOCKET u = live_socket();
    Address nobody = silent();
    OK(srt_connect_callback(u, note, &calls));
    SET(u, SRTO_RCVSYN, 0);
    SET(u, SRTO_CONNTIMEO, 50);
    OK(srt_connect(u, AT(nobody)));
    EVENTUALLY(calls);
    CHECK(seen_socket == u && seen_port == port_of(nobody));
    EQ(seen_error, SRT_ENOSERVER);
}

CASE(a_connect_callback_hears_of_a_break) {
    SRTSOCKET u = live_socket();
    OK(srt_connect_callback(u, note, &calls));
    SRTSOCKET accepted = join(u, live_socket()).accepted;
    exchange(u, accepted);
    EQ(calls, 0);
    OK(srt_close(accepted));
    EVENTUALLY(calls);
    EQ(seen_socket, u);
    EQ(seen_error, SRT_ECONNLOST);
}

// What a callback does, given its socket.
typedef void Action(SRTSOCKET u);
static Action *action;
static SRTSOCKET owner;

static void act(SRTSOCKET u) {
    action(u);
    calls++;
}

static int act_on_caller(UNUSED void *opaque, SRTSOCKET u, UNUSED int version,
                         UNUSED const struct sockaddr *peer, UNUSED const char *id) {
    return act(u), 0;
}

static void act_on_failure(UNUSED void *opaque, SRTSOCKET u, UNUSED int error,
                           UNUSED const struct sockaddr *peer, UNUSED int token) {
    act(u);
}

static int act_on_data(UNUSED void *opaque, SRTSOCKET u, UNUSED const char *data, UNUSED int len,
                       UNUSED const SRT_USERDATACTRL *control) {
    return act(u), 0;
}

static void act_on_line(UNUSED void *opaque, UNUSED int level, UNUSED const char *file,
                        UNUSED int line, UNUSED const char *area, UNUSED const char *text) {
    srt_setloghandler(NULL, NULL);
    act(owner);
}

static void in_each_callback(Action *chosen) {
    action = chosen;
    SRTSOCKET caller = live_socket();
    OK(srt_listen_callback(owner = listening(live_socket()), act_on_caller, NULL));
    SET(caller, SRTO_RCVSYN, 0);
    OK(call(caller, owner));
    EVENTUALLY(calls == 1);
    OK(srt_close(caller));

    Pair pair = live_pair();
    OK(srt_connect_callback(owner = pair.caller, act_on_failure, NULL));
    OK(srt_close(pair.accepted));
    EVENTUALLY(calls == 2);

    pair = live_pair();
    OK(srt_userdata_callback(owner = pair.caller, act_on_data, NULL));
    EQ(srt_senduserdata(pair.accepted, "a", 1, NULL), 1);
    EVENTUALLY(calls == 3);

    pair = live_pair();
    owner = pair.caller;
    srt_setloghandler(NULL, act_on_line);
    OK(srt_close_withreason(pair.accepted, 100));
    EVENTUALLY(calls == 4);
    pair = live_pair();
    exchange(pair.caller, pair.accepted);
}

static void close_both(SRTSOCKET u) {
    OK(srt_close(u));
    OK(srt_close(owner));
    CHECK(srt_getsockstate(owner) >= SRTS_CLOSED);
}

static void clean_up(SRTSOCKET u) {
    OK(srt_cleanup());
    CHECK(srt_getsockstate(u) >= SRTS_CLOSED);
}

static void connect_and_transfer(UNUSED SRTSOCKET u) {
    Pair pair = file_pair();
    EQ(srt_send(pair.caller, "a", 1), 1);
    OK(srt_close(pair.caller));
    EQ(srt_recv(pair.accepted, &(char){0}, 1), 1);
}

OWN_CASE(a_callback_may_close) { in_each_callback(close_both); }
OWN_CASE(a_callback_may_clean_up) { in_each_callback(clean_up); }
OWN_CASE(a_callback_may_block_in_the_library) { in_each_callback(connect_and_transfer); }

static void clean_up_amid_lines(UNUSED void *opaque, UNUSED int level, UNUSED const char *file,
                                UNUSED int line, UNUSED const char *area, UNUSED const char *text) {
    if (calls++) return;
    // A thread of the library's now waits its turn to log this close.
    Pair pair = live_pair();
    int before = threads();
    OK(srt_close_withreason(pair.caller, 100));
    EVENTUALLY(reason_of(pair.accepted).peer && threads() > before);
    OK(srt_cleanup());
}

OWN_CASE(a_log_handler_on_the_programs_thread_may_clean_up) {
    SRTSOCKET ends[] = {file_socket(), file_socket()};
    for (int at = 0; at < 2; at++) SET(ends[at], SRTO_MESSAGEAPI, 1);
    Pair pair = join(ends[0], ends[1]);
    srt_setloghandler(NULL, clean_up_amid_lines);
    EQ(srt_send(pair.caller, "cut", 3), 3);
    EQ(srt_recv(pair.accepted, scratch, 1), 1);
    CHECK(calls > 0 && srt_getsockstate(pair.caller) >= SRTS_CLOSED);
}

static sem_t release;

static int take_slowly(void *opaque, SRTSOCKET u, const char *data, int len,
                       const SRT_USERDATACTRL *control) {
    CHECK(opaque == &release && len == 3 && data[0] == 'a' + calls && control->timestamp > 0);
    seen_socket = u;
    OK(sem_wait(&release));
    return calls++;
}

OWN_CASE(a_slow_user_data_callback_holds_up_nothing) {
    SRTSOCKET listener = live_socket();
    OK(sem_init(&release, 0, 0));
    OK(srt_userdata_callback(listener, take_slowly, &release));
    FAILS(srt_senduserdata(listener, "a", 1, NULL), SRT_ENOCONN);
    Pair pair = join(live_socket(), listener);
    EQ(srt_senduserdata(pair.caller, "abc", 3, NULL), 3);
    EQ(srt_senduserdata(pair.caller, "bcd", 3, &(SRT_USERDATACTRL){0}), 3);
    FAILS(srt_senduserdata(pair.caller, scratch, 1500, NULL), SRT_EINVALMSGAPI);
    EVENTUALLY(seen_socket == pair.accepted);
    exchange(pair.caller, pair.accepted);
    EQ(calls, 0);
    OK(sem_post(&release));
    EVENTUALLY(calls == 1);

    // The program may free its opaque pointer once the close has returned.
    exchange(pair.caller, pair.accepted);
    Blocked *closer = block_in(srt_close, pair.accepted);
    OK(sem_post(&release));
    OK(error_of(closer));
    EQ(calls, 2);
}

OWN_CASE(a_broken_socket_stays_while_its_user_data_callback_runs) {
    OK(sem_init(&release, 0, 0));
    Pair pair = live_pair(), twin = live_pair();
    OK(srt_userdata_callback(pair.accepted, take_slowly, &release));
    EQ(srt_senduserdata(pair.caller, "abc", 3, NULL), 3);
    EVENTUALLY(seen_socket == pair.accepted);
    OK(srt_close(pair.caller));
    OK(srt_close(twin.caller));
    EVENTUALLY(srt_getsockstate(twin.accepted) == SRTS_NONEXIST);
    EQ(srt_getsockstate(pair.accepted), SRTS_BROKEN);
    OK(sem_post(&release));
}

static void log_slowly(void *opaque, UNUSED int level, UNUSED const char *file, UNUSED int line,
                       UNUSED const char *area, UNUSED const char *text) {
    calls++;
    OK(sem_wait(opaque));
    OK(sem_post(opaque));
}

OWN_CASE(a_stuck_log_handler_holds_up_neither_closes_nor_callers) {
    OK(sem_init(&release, 0, 0));
    srt_setloghandler(&release, log_slowly);
    SRTSOCKET listener = listening(live_socket()), stranger = live_socket();
    SET_TEXT(stranger, SRTO_PASSPHRASE, "not the listener's");
    SET(stranger, SRTO_RCVSYN, 0);
    OK(call(stranger, listener));
    EVENTUALLY(calls == 1);

    SRTSOCKET caller = live_socket();
    OK(call(caller, listener));
    SRTSOCKET accepted = accept_from(listener);
    OK(srt_close(caller));
    FAILS(srt_recv(accepted, scratch, 1500), SRT_ECONNLOST);
    OK(srt_close(accepted));
    OK(sem_post(&release));
}

static int admit_all(UNUSED void *opaque, UNUSED SRTSOCKET u, UNUSED int version,
                     UNUSED const struct sockaddr *peer, UNUSED const char *id) {
    return 0;
}

OWN_CASE(a_listener_gets_its_callback_late_but_keeps_it) {
    SRTSOCKET listener = listening(live_socket());
    OK(srt_listen_callback(listener, admit_all, NULL));
    FAILS(srt_listen_callback(listener, admit_all, NULL), SRT_ECONNSOCK);
    OK(srt_listen_callback(listener, NULL, NULL));
    OK(srt_listen_callback(listener, admit_all, NULL));
}
