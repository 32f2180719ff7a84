// `stress CYCLES ROUNDS SEED`: in each cycle of startup and cleanup, threads race for the same sockets,
// while others check that their own transfers arrive whole.

#include "check.h"
#include "process.h"

enum { RACERS = 3, CHECKERS = 2, SLOTS = 8, MESSAGES = 8 };

static int rounds;
static atomic_uint next_seed;
// Any thread may use or close what is here.
static atomic_int slots[SLOTS], shared_epoll;
static atomic_int checked, raced, callbacks;
static Address server;

static void publish(SRTSOCKET u, unsigned slot) {
    OK(srt_close(atomic_exchange(&slots[slot % SLOTS], u)));
}

static int on_caller(UNUSED void *opaque, SRTSOCKET u, UNUSED int version,
                     UNUSED const struct sockaddr *peer, UNUSED const char *id) {
    int turn = callbacks++;
    if (turn % 7 == 0) publish(u, turn);
    return turn % 5 ? 0 : -1;
}

static void on_failure(UNUSED void *opaque, SRTSOCKET u, int error,
                       UNUSED const struct sockaddr *peer, UNUSED int token) {
    CHECK(error > 0);
    if (callbacks++ % 2) OK(srt_close(u));
}

static int on_data(UNUSED void *opaque, SRTSOCKET u, const char *data, int len,
                   UNUSED const SRT_USERDATACTRL *control) {
    CHECK(len == 4 && !memcmp(data, "user", 4));
    if (callbacks++ % 3 == 0) OK(srt_close(u));
    return 0;
}

static void on_line(UNUSED void *opaque, UNUSED int level, UNUSED const char *file, UNUSED int line,
                    UNUSED const char *area, const char *text) {
    CHECK(srt_getsockstate(atoi(strchr(text, '@') + 1)) >= SRTS_INIT);
}

static SRTSOCKET create(int kind) {
    SRTSOCKET u = kind ? srt_create_group(kind) : srt_create_socket();
    SET(u, SRTO_LATENCY, 50);
    SET(u, SRTO_PEERIDLETIMEO, 3 * TIME_LIMIT);
    SET(u, SRTO_CONNTIMEO, 3 * TIME_LIMIT);
    return u;
}

static void *serve(void *listener) {
    for (SRTSOCKET u, turn = 0; (u = srt_accept(*(int *)listener, NULL, NULL)) > 0;) publish(u, turn++);
    int error = srt_getlasterror(NULL);
    CHECK(error == SRT_ESCLOSED || error == SRT_EINVSOCK);
    return NULL;
}

// Any call may lose its race, but none may hang, panic or give wrong data.
static void step(unsigned *seed) {
    int slot = rand_r(seed) % SLOTS, number = rand_r(seed) % 1000, len;
    SRTSOCKET u = slots[slot];
    char message[1500];
    switch (rand_r(seed) % 14) {
    case 0:
        u = create(number % 3);
        SET(u, SRTO_RCVSYN, number % 2);
        SET(u, SRTO_RCVTIMEO, 5);
        OK(srt_connect_callback(u, on_failure, NULL));
        publish(u, slot);
        srt_connect(u, AT(server));
        break;
    case 1:
        if (u & SRTGROUP_MASK) srt_connect(u, AT(server));
        break;
    case 2:
    case 3:
    case 4:
        fill(message, number);
        srt_send(u, message, SRT_LIVE_DEF_PLSIZE);
        break;
    case 5:
    case 6:
        if (TRY_SET(u, SRTO_RCVTIMEO, 5) || (len = srt_recv(u, message, sizeof message)) < 0) break;
        memcpy(&number, message, sizeof number);
        CHECK(is_message(message, len, number));
        raced++;
        break;
    case 7:
        srt_epoll_add_usock(shared_epoll, u, &(int){number % 2 ? SRT_EPOLL_IN | SRT_EPOLL_ET : 13});
        break;
    case 8:
        srt_epoll_uwait(shared_epoll, (SRT_EPOLL_EVENT[2]){{0}}, 2, 2);
        break;
    case 9:
        srt_userdata_callback(u, number % 4 ? on_data : NULL, NULL);
        srt_senduserdata(u, "user", 4, NULL);
        break;
    case 10:
        srt_bstats(u, &(SRT_TRACEBSTATS){0}, number % 2);
        srt_getsockname(u, &(struct sockaddr){0}, &(int){sizeof(struct sockaddr)});
        srt_close_getreason(u, &(SRT_CLOSE_INFO){0});
        TRY_SET64(u, SRTO_MAXBW, 1000000 + number);
        break;
    case 11: {
        SRT_SOCKGROUPDATA members[8];
        int count = srt_group_data(u, members, &(size_t){COUNT(members)});
        if (count > 0 && number % 2) OK(srt_close(members[number % count].id));
        break;
    }
    case 12:
        if (number % 3 == 0) OK(srt_close_withmessage(u, number, "raced"));
        break;
    default:
        if (number % 8 == 0) OK(srt_epoll_release(atomic_exchange(&shared_epoll, srt_epoll_create())));
    }
    // That is what a caught panic gives.
    CHECK(srt_getlasterror(NULL) != SRT_EUNKNOWN);
}

static void *race(void *unused) {
    unsigned seed = next_seed++;
    for (int count = 0; count < 50 * rounds; count++) step(&seed);
    return unused;
}

static void *transfer(void *unused) {
    // Each user counts its own, as plug-ins do.
    EQ(srt_startup(), 1);
    for (int round = 0; round < rounds; round++) {
        int kind = next_seed++ % 3;
        SRTSOCKET listener = create(0), caller = create(kind);
        SET(listener, SRTO_GROUPCONNECT, 1);
        listening(listener);
        for (int link = 0; link < (kind ? 2 : 1); link++) CHECK(call(caller, listener) >= 0);
        SRTSOCKET accepted = accept_from(listener);
        OK(srt_close(listener));
        send_numbers(caller, round, MESSAGES);
        receive_numbers(accepted, round, MESSAGES);
        OK(srt_close_withreason(caller, 5000 + round));
        EQ(srt_recv(accepted, (char[1500]){0}, 1500), -1);
        SRT_CLOSE_INFO info;
        OK(srt_close_getreason(accepted, &info));
        EQ(info.peer, 5000 + round);
        if (round % 2) OK(srt_close(accepted));
        checked += MESSAGES;
    }
    OK(srt_cleanup());
    return unused;
}

int main(int argc, char **argv) {
    alarm(120);
    EQ(argc, 4);
    int cycles = atoi(argv[1]), before = descriptors();
    rounds = atoi(argv[2]), next_seed = atoi(argv[3]) * 1000;
    srt_setloglevel(LOG_DEBUG);
    srt_setloghandler(NULL, on_line);
    for (int cycle = 0; cycle < cycles; cycle++) {
        EQ(srt_startup(), 0);
        SRTSOCKET listener = create(0);
        SET(listener, SRTO_GROUPCONNECT, 1);
        OK(srt_listen_callback(listener, on_caller, NULL));
        OK(srt_userdata_callback(listener, on_data, NULL));
        server = name_of(listening(listener));
        shared_epoll = srt_epoll_create();
        pthread_t acceptor = start(serve, &listener), others[RACERS + CHECKERS];
        for (int at = 0; at < COUNT(others); at++)
            others[at] = start(at < RACERS ? race : transfer, NULL);
        for (int at = 0; at < COUNT(others); at++) OK(pthread_join(others[at], NULL));
        OK(srt_cleanup());
        OK(pthread_join(acceptor, NULL));
        OK(srt_epoll_release(shared_epoll));
        EQ(descriptors(), before);
        EVENTUALLY(threads() == 1);
    }
    EQ(checked, cycles * CHECKERS * rounds * MESSAGES);
    printf("%d checked and %d raced messages, %d callbacks\n", checked, raced, callbacks);
}
