/* The clock, and the conversation with the harness. */
#include "peer.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void sleep_until(int64_t time) {
    struct timespec until = {.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
}

bool in_window(const struct window *window, int64_t time) {
    return window->start <= time && time < window->end;
}

void say_ready(int port) {
    printf("{\"ready\":%d}\n", port);
    fflush(stdout);
}

struct window read_window(void) {
    struct window window;
    int fields = scanf("{\"begin\":%" SCNd64 ",\"start\":%" SCNd64 ",\"end\":%" SCNd64
                       ",\"cutoff\":%" SCNd64,
                       &window.begin, &window.start, &window.end, &window.cutoff);
    if (fields != 4) fail("no window came");
    return window;
}

void start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0) fail("cannot start a thread");
}

/* libsrt's destructors would wait for its connections to drain. */
_Noreturn static void exit_at_once(void) {
    fflush(stdout);
    _exit(1);
}

void fail(const char *what) {
    printf("{\"failed\":\"%s (libsrt's last error: %s)\"}\n", what, srt_getlasterror_str());
    exit_at_once();
}

void fail_as_corrupt(void) {
    puts("\"corrupt\"");
    exit_at_once();
}
