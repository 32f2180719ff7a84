/* Bulk transfer and round trips in stream mode. The calls block, so threads do the endless ones. */
#include "peer.h"

enum { PING_LEN = 64 };

static void write_all(SRTSOCKET socket, const char *data, int size) {
    for (int written; size > 0; data += written, size -= written)
        if ((written = srt_send(socket, data, size)) < 0) fail("cannot send");
}

static int read_some(SRTSOCKET socket, char *buffer, int limit) {
    int size = srt_recv(socket, buffer, limit);
    if (size <= 0) fail("cannot receive");
    return size;
}

static void read_exact(SRTSOCKET socket, char *buffer, int size) {
    for (int filled = 0; filled < size;) filled += read_some(socket, buffer + filled, size - filled);
}

_Noreturn static void *pour(void *argument) {
    const struct job *job = argument;
    for (;;) write_all(job->sockets[0], content_at(0), PERIOD);
}

void send_bulk(struct job *job) {
    start_thread(pour, job);
    sleep_until(job->window.end);
    SRT_TRACEBSTATS stats;
    if (srt_bstats(job->sockets[0], &stats, 0)) fail("no statistics");
    conclude(stats.pktSentTotal, stats.pktRetransTotal);
}

_Noreturn static void *drain(void *argument) {
    const struct job *job = argument;
    static char buffer[PERIOD];
    for (uint64_t offset = 0;;) {
        int size = read_some(job->sockets[0], buffer, PERIOD);
        verify(offset, buffer, size);
        add_verified(size, in_window(&job->window, now()));
        offset += (uint64_t)size;
    }
}

void receive_bulk(struct job *job) {
    start_thread(drain, job);
    sleep_until(job->window.end);
    await_first_verified();
    conclude(0, 0);
}

void send_pings(struct job *job) {
    char answer[PING_LEN];
    for (uint64_t offset = 0;; offset += PING_LEN) {
        int64_t sent = now();
        write_all(job->sockets[0], content_at(offset), PING_LEN);
        read_exact(job->sockets[0], answer, PING_LEN);
        int64_t answered = now();
        verify(offset, answer, PING_LEN);
        add_timed(answered - sent, in_window(&job->window, sent));
        if (answered >= job->window.end) conclude(0, 0);
    }
}

_Noreturn static void *echo(void *argument) {
    const struct job *job = argument;
    for (char request[PING_LEN];;) {
        read_exact(job->sockets[0], request, PING_LEN);
        write_all(job->sockets[0], request, PING_LEN);
    }
}

void echo_pings(struct job *job) {
    start_thread(echo, job);
    conclude(0, 0);
}
