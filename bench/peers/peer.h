/* What the parts of the libsrt peer share. It mirrors ../src/protocol and ../src/workloads. */
#ifndef PEER_H
#define PEER_H

#define _GNU_SOURCE

#include <srt/srt.h>
#include <stdbool.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* control.c: the clock, and the conversation with the harness. Times are monotonic nanoseconds. */

struct window {
    int64_t begin, start, end, cutoff;
};

int64_t now(void);
void sleep_until(int64_t time);
bool in_window(const struct window *window, int64_t time);
void say_ready(int port);
struct window read_window(void);
void start_thread(void *(*run)(void *), void *argument);
_Noreturn void fail(const char *what);
_Noreturn void fail_as_corrupt(void);

/* tally.c: what goes into the report. Any thread may call these. */

void add_verified(int64_t amount, bool is_in_window);
/* One verified message or round trip, whose delay is recorded if it is in the window. */
void add_timed(int64_t delay, bool is_in_window);
void await_first_verified(void);
/* Reports, and waits to be killed. */
_Noreturn void conclude(int64_t packets, int64_t retransmitted);

/* content.c */

enum { PERIOD = 262139 };

void make_content(void);
/* At least PERIOD bytes. */
const char *content_at(uint64_t offset);
void verify(uint64_t offset, const char *received, int size);

/* sockets.c: both fill `sockets` one after another, so the two ends have them in the same order. */

void add_option(const char *name, int value);
void call_all(SRT_TRANSTYPE mode, int port, SRTSOCKET *sockets, int count, bool is_apart);
void accept_all(SRT_TRANSTYPE mode, SRTSOCKET *sockets, int count);

/* byte_stream.c and live.c: the jobs. None returns. */

enum layout { ONE_PORT, APART, FAN_OUT };

struct job {
    /* The busy ones, and then the idle ones. */
    SRTSOCKET *sockets;
    int busy, idle;
    /* Between live messages, over all connections. */
    int gap;
    int layout;
    struct window window;
};

void send_bulk(struct job *job);
void receive_bulk(struct job *job);
void send_pings(struct job *job);
void echo_pings(struct job *job);
void send_live(struct job *job);
void receive_live(struct job *job);

#endif
