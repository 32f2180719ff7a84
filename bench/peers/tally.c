/* Counts, a histogram of delays in microseconds, and the report that holds them. */
#include "peer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST_MICROS = 1000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t verified, counted;
static uint32_t delays[LONGEST_MICROS + 1];

void add_verified(int64_t amount, bool is_in_window) {
    pthread_mutex_lock(&lock);
    verified += amount;
    if (is_in_window) counted += amount;
    pthread_mutex_unlock(&lock);
}

void add_timed(int64_t delay, bool is_in_window) {
    int64_t micros = (delay + 500) / 1000;
    pthread_mutex_lock(&lock);
    verified++;
    if (is_in_window) {
        counted++;
        delays[micros < LONGEST_MICROS ? micros : LONGEST_MICROS]++;
    }
    pthread_mutex_unlock(&lock);
}

void await_first_verified(void) {
    for (;;) {
        pthread_mutex_lock(&lock);
        bool has_any = verified > 0;
        pthread_mutex_unlock(&lock);
        if (has_any) return;
        sleep_until(now() + MILLISECOND);
    }
}

void conclude(int64_t packets, int64_t retransmitted) {
    pthread_mutex_lock(&lock);
    flockfile(stdout);
    printf("{\"report\":{\"verified\":%" PRId64 ",\"counted\":%" PRId64 ",\"packets\":%" PRId64
           ",\"retransmitted\":%" PRId64 ",\"delays\":[",
           verified, counted, packets, retransmitted);
    const char *separator = "";
    for (int micros = 0; counted > 0 && micros <= LONGEST_MICROS; micros++) {
        if (delays[micros] == 0) continue;
        printf("%s[%d,%" PRIu32 "]", separator, micros, delays[micros]);
        separator = ",";
    }
    puts("]}}");
    fflush(stdout);
    funlockfile(stdout);
    pthread_mutex_unlock(&lock);
    for (;;) pause();
}
