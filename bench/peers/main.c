/*
 * The installed libsrt as a sender or receiver of the benchmark, on loopback.
 *
 *   PROGRAM bulk|ping|live [NAME=NUMBER]...
 *
 * A name is one of the settings below, or a libsrt option from sockets.c.
 */
#include "peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct job job = {.busy = 1};
/* The port to call. Without one, this is the listener. */
static int port;
static int lifetime_seconds = 60;

static const struct {
    const char *name;
    int *value;
} SETTINGS[] = {
    {"port", &port},     {"lifetime", &lifetime_seconds},
    {"busy", &job.busy}, {"idle", &job.idle},
    {"gap", &job.gap},   {"layout", &job.layout},
};

static const struct {
    const char *name;
    SRT_TRANSTYPE mode;
    void (*send)(struct job *), (*receive)(struct job *);
} JOBS[] = {
    {"bulk", SRTT_FILE, send_bulk, receive_bulk},
    {"ping", SRTT_FILE, send_pings, echo_pings},
    {"live", SRTT_LIVE, send_live, receive_live},
};

static void apply(const char *argument) {
    char name[32];
    int value;
    if (sscanf(argument, "%31[a-z_]=%d", name, &value) != 2) fail("expected NAME=NUMBER");
    for (size_t i = 0; i < LENGTH(SETTINGS); i++) {
        if (strcmp(name, SETTINGS[i].name) == 0) {
            *SETTINGS[i].value = value;
            return;
        }
    }
    add_option(name, value);
}

int main(int argc, char **argv) {
    size_t chosen = 0;
    while (argc < 2 || strcmp(argv[1], JOBS[chosen].name) != 0)
        if (++chosen == LENGTH(JOBS)) fail("unknown job");
    for (int i = 2; i < argc; i++) apply(argv[i]);
    alarm((unsigned)lifetime_seconds);
    bool is_sender = !port == (job.layout == FAN_OUT);
    prctl(PR_SET_NAME, is_sender ? "sender" : "receiver");

    make_content();
    if (srt_startup() < 0) fail("cannot start libsrt");
    srt_setloglevel(LOG_CRIT);
    int count = job.busy + job.idle;
    job.sockets = calloc((size_t)count, sizeof *job.sockets);
    if (!job.sockets) fail("out of memory");
    if (port) call_all(JOBS[chosen].mode, port, job.sockets, count, job.layout != ONE_PORT);
    else accept_all(JOBS[chosen].mode, job.sockets, count);

    job.window = read_window();
    (is_sender ? JOBS[chosen].send : JOBS[chosen].receive)(&job);
}
