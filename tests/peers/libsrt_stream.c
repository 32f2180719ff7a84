/* Numbered live messages in both directions. The tests' numbered.rs makes and checks the same. */
#include "libsrt_peer.h"

#include <pthread.h>
#include <stdatomic.h>

enum { TICK_MICROS = 20000, POLL_MICROS = 10000,  MAX_SIZE = 1500 };

static SRTSOCKET connection;
static uint32_t largest, total;
static int per_tick;
static pthread_t sender, receiver;
static atomic_uint sent;
static atomic_bool stopping;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static uint32_t expected;
static int has_ended;
static char flaws[512];

static int compose(uint32_t number, char *message) {
    uint32_t size = largest - number * 7919 % (largest - 3), prefix = htonl(number);
    for (uint32_t i = 0; i < size; i++) message[i] = (char)((number % 997 + i) * 2654435761u >> 24);
    memcpy(message, &prefix, sizeof prefix);
    return (int)size;
}

static void *send_messages(void *unused) {
    char message[MAX_SIZE];
    while (sent < total && !stopping) {
        if (srt_send(connection, message, compose(sent, message)) < 0) break;
        if (++sent % (unsigned)per_tick == 0) pause_micros(TICK_MICROS);
    }
    return unused;
}

static void check(const char *message, int size) {
    char original[MAX_SIZE], *end = flaws + strlen(flaws);
    size_t room = sizeof flaws - strlen(flaws);
    uint32_t number;
    memcpy(&number, message, sizeof number);
    number = ntohl(number);
    if (size != compose(number, original) || memcmp(message, original, (size_t)size)) {
        snprintf(end, room, " garbled:%u", expected++);
    } else if (number < expected) {
        snprintf(end, room, " repeated:%u", number);
    } else {
        if (number > expected) snprintf(end, room, " missing:%u..%u", expected, number);
        expected = number + 1;
    }
}

static void *receive_messages(void *unused) {
    char message[MAX_SIZE] = "";
    for (int is_open = 1; is_open && !stopping;) {
        int size = srt_recv(connection, message, sizeof message);
        is_open = size > 0 || srt_getlasterror(NULL) == SRT_EASYNCRCV;
        if (size <= 0) pause_micros(POLL_MICROS);
        pthread_mutex_lock(&lock);
        if (size > 0) check(message, size);
        has_ended = !is_open;
        pthread_cond_broadcast(&progress);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void start_receiving(SRTSOCKET socket, int largest_message) {
    /* A group's blocking read takes the link that wakes first, and skips what only another has. */
    int blocks = 0;
    connection = socket;
    largest = (uint32_t)largest_message;
    if (srt_setsockflag(socket, SRTO_RCVSYN, &blocks, sizeof blocks) ||
        pthread_create(&receiver, NULL, receive_messages, NULL))
        fail("receive");
}

void start_sending(int messages_per_tick, int messages) {
    total = (uint32_t)messages;
    per_tick = messages_per_tick;
    if (pthread_create(&sender, NULL, send_messages, NULL)) fail("send");
}

uint32_t messages_sent(void) { return sent; }

void report_received(uint32_t count) {
    pthread_mutex_lock(&lock);
    while (expected < count && !has_ended) pthread_cond_wait(&progress, &lock);
    printf("received%s", flaws);
    if (expected < count) printf(" ended:%u", expected);
    printf("\n");
    pthread_mutex_unlock(&lock);
}

void await_end(void) {
    pthread_mutex_lock(&lock);
    while (!has_ended) pthread_cond_wait(&progress, &lock);
    pthread_mutex_unlock(&lock);
    printf("ended\n");
}

void stop_streams(void) {
    stopping = 1;
    if (per_tick) pthread_join(sender, NULL);
    pthread_join(receiver, NULL);
}
