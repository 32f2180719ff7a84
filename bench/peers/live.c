/* Messages at a steady rate, on any number of connections. */
#include "peer.h"

#include <stdlib.h>
#include <string.h>

#define LATE (200 * MILLISECOND)

enum { BODY_LEN = 1300, EVENTS_AT_ONCE = 1024 };

struct message {
    uint64_t number;
    int64_t handed_over;
    char body[BODY_LEN];
};

/* Without the struct's padding. */
enum { MESSAGE_LEN = 16 + BODY_LEN };

static int64_t due(const struct job *job, uint64_t number) {
    if (job->layout == FAN_OUT) number -= number % (uint64_t)job->busy;
    return job->window.begin + (int64_t)number * job->gap;
}

static void stop_blocking(const struct job *job, SRT_SOCKOPT direction) {
    bool blocks = false;
    for (int i = 0; i < job->busy; i++)
        if (srt_setsockflag(job->sockets[i], direction, &blocks, sizeof blocks))
            fail("cannot stop blocking");
}

_Noreturn static void *hand_over(void *argument) {
    const struct job *job = argument;
    for (struct message message = {0};;) {
        int64_t tick = now();
        for (; due(job, message.number) <= tick; message.number++) {
            message.handed_over = now();
            /* Messages that the sender is too slow for, or that libsrt refuses, are lost. */
            if (message.handed_over - due(job, message.number) > LATE) continue;
            memcpy(message.body, content_at(message.number * BODY_LEN), BODY_LEN);
            SRTSOCKET socket = job->sockets[message.number % (uint64_t)job->busy];
            srt_send(socket, (const char *)&message, MESSAGE_LEN);
        }
        sleep_until((tick / MILLISECOND + 1) * MILLISECOND);
    }
}

void send_live(struct job *job) {
    stop_blocking(job, SRTO_SNDSYN);
    if (job->busy > 0) start_thread(hand_over, job);
    conclude(0, 0);
}

/* For each busy connection, the least number that its next message may have. */
static uint64_t *least_numbers;

/* Returns whether the connection is still open. */
static bool read_one(const struct job *job, SRTSOCKET socket) {
    union {
        struct message message;
        char bytes[SRT_LIVE_MAX_PLSIZE];
    } buffer;
    int size = srt_recv(socket, buffer.bytes, sizeof buffer.bytes);
    if (size <= 0) return size < 0 && srt_getlasterror(NULL) == SRT_EASYNCRCV;

    int64_t read_at = now();
    const struct message *message = &buffer.message;
    if (size != MESSAGE_LEN || message->handed_over > read_at) fail_as_corrupt();
    /* Viewers may all get the same numbers. Their socket ids count down. */
    uint64_t connection = job->layout == FAN_OUT ? (uint64_t)(job->sockets[0] - socket) : message->number;
    uint64_t *least_number = &least_numbers[connection % (uint64_t)job->busy];
    if (message->number < *least_number) fail_as_corrupt();
    verify(message->number * BODY_LEN, message->body, BODY_LEN);
    *least_number = message->number + 1;
    add_timed(read_at - message->handed_over, in_window(&job->window, due(job, message->number)));
    return true;
}

/* A blocking read spares one connection the cost of libsrt's epoll. */
static void *read_single(void *argument) {
    const struct job *job = argument;
    while (read_one(job, job->sockets[0])) continue;
    return NULL;
}

/* One read for each event: reading until it fails would throw an exception inside libsrt. */
_Noreturn static void *read_many(void *argument) {
    const struct job *job = argument;
    stop_blocking(job, SRTO_RCVSYN);
    int poller = srt_epoll_create(), interest = SRT_EPOLL_IN;
    srt_epoll_set(poller, SRT_EPOLL_ENABLE_EMPTY);
    for (int i = 0; i < job->busy; i++)
        if (srt_epoll_add_usock(poller, job->sockets[i], &interest)) fail("cannot watch a socket");

    for (SRT_EPOLL_EVENT events[EVENTS_AT_ONCE];;) {
        int count = srt_epoll_uwait(poller, events, EVENTS_AT_ONCE, -1);
        if (count < 0) fail("cannot wait");
        for (int i = 0; i < count && i < EVENTS_AT_ONCE; i++)
            if (!read_one(job, events[i].fd)) srt_epoll_remove_usock(poller, events[i].fd);
    }
}

void receive_live(struct job *job) {
    if (job->busy > 0) {
        least_numbers = calloc((size_t)job->busy, sizeof *least_numbers);
        if (!least_numbers) fail("out of memory");
        start_thread(job->busy == 1 ? read_single : read_many, job);
    }
    sleep_until(job->window.cutoff);
    if (job->busy > 0) await_first_verified();
    for (int i = job->busy; i < job->busy + job->idle; i++)
        if (srt_getsockstate(job->sockets[i]) != SRTS_CONNECTED) fail("an idle connection has ended");
    add_verified(job->idle, false);
    conclude(0, 0);
}
