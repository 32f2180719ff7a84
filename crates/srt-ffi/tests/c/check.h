// Assertions, and the socket helpers that every test program shares.

#pragma once

#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <srt/srt.h>
#include <stdatomic.h>
#include <stdio.h>

// How long anything that must happen may take, in milliseconds.
#define TIME_LIMIT 20000
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define UNUSED __attribute__((unused))

#define FAIL(format, ...)                                                                \
    (fprintf(stderr, "%s:%d: " format " (last error: %s)\n", __FILE__, __LINE__, __VA_ARGS__, \
             srt_getlasterror_str()),                                                    \
     _exit(1))
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not %s", #condition))
#define EQ(actual, expected)                                                  \
    do {                                                                      \
        long long is_ = (actual), wanted_ = (expected);                       \
        if (is_ != wanted_) FAIL("%s is %lld, not %lld", #actual, is_, wanted_); \
    } while (0)
#define OK(call) EQ(call, 0)
#define FAILS(call, code)                                                            \
    do {                                                                             \
        srt_clearlasterror();                                                        \
        long long is_ = (call);                                                      \
        int error_ = srt_getlasterror(NULL);                                         \
        if (is_ != -1 || error_ != (code))                                           \
            FAIL("%s is %lld with error %d, not -1 with %s", #call, is_, error_, #code); \
    } while (0)
#define CONTAINS(text, part) \
    (strstr(text, part) ? (void)0 : FAIL("\"%s\" is not in \"%s\"", part, text))
// For what the API has no event for.
#define EVENTUALLY(condition)                                                    \
    for (int64_t began_ = srt_time_now(); !(condition); poll(NULL, 0, 2))        \
        if (millis_since(began_) > TIME_LIMIT) FAIL("never %s", #condition)

#define TRY_SET(u, option, value) srt_setsockflag(u, option, &(int){value}, sizeof(int))
#define SET(u, option, value) OK(TRY_SET(u, option, value))
#define TRY_SET64(u, option, value) srt_setsockflag(u, option, &(int64_t){value}, 8)
#define SET_TEXT(u, option, text) OK(srt_setsockflag(u, option, text, (int)strlen(text)))

static inline int64_t millis_since(int64_t time) { return (srt_time_now() - time) / 1000; }

// A switch, an int or an int64_t.
static inline int64_t get(SRTSOCKET u, int option) {
    union { bool on; int number; int64_t wide; } value = {.wide = 0};
    int len = sizeof value;
    if (srt_getsockflag(u, option, &value, &len)) FAIL("cannot read option %d", option);
    return len == 1 ? value.on : len == 4 ? value.number : value.wide;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

static inline int size_of(Address it) {
    return it.any.sa_family == AF_INET ? sizeof it.v4 : sizeof it.v6;
}
// As a pointer and a length.
#define AT(address) &(Address[]){address}->any, size_of(address)

static inline Address address(const char *ip, int port) {
    Address it = {.v6 = {.sin6_family = strchr(ip, ':') ? AF_INET6 : AF_INET}};
    it.v4.sin_port = htons(port);
    void *place = strchr(ip, ':') ? (void *)&it.v6.sin6_addr : &it.v4.sin_addr;
    EQ(inet_pton(it.any.sa_family, ip, place), 1);
    return it;
}

static inline Address loopback(int port) { return address("127.0.0.1", port); }
static inline int port_of(Address it) { return ntohs(it.v4.sin_port); }

static inline Address name_of(SRTSOCKET u) {
    Address it = {.v6 = {0}};
    OK(srt_getsockname(u, &it.any, &(int){sizeof it}));
    return it;
}

static inline SRTSOCKET listening(SRTSOCKET u) {
    OK(srt_bind(u, AT(loopback(0))));
    OK(srt_listen(u, 16));
    return u;
}

static inline int call(SRTSOCKET caller, SRTSOCKET listener) {
    return srt_connect(caller, AT(name_of(listener)));
}

static inline SRTSOCKET accept_from(SRTSOCKET listener) {
    SRTSOCKET accepted = srt_accept(listener, NULL, NULL);
    CHECK(accepted > 0);
    return accepted;
}

// A live message that differs with its number.
static inline void fill(char *message, int number) {
    for (int at = 0; at < SRT_LIVE_DEF_PLSIZE; at++) message[at] = (char)(number * 31 + at);
    memcpy(message, &number, sizeof number);
}

static inline bool is_message(const char *message, int len, int number) {
    char expected[SRT_LIVE_DEF_PLSIZE];
    fill(expected, number);
    return len == sizeof expected && !memcmp(message, expected, len);
}

static inline void send_numbers(SRTSOCKET u, int first, int count) {
    char message[SRT_LIVE_DEF_PLSIZE];
    for (int number = first; number < first + count; number++) {
        fill(message, number);
        EQ(srt_send(u, message, sizeof message), sizeof message);
    }
}

static inline void receive_numbers(SRTSOCKET u, int first, int count) {
    char message[1500];
    for (int number = first; number < first + count; number++) {
        int len = srt_recv(u, message, sizeof message);
        if (!is_message(message, len, number)) FAIL("message %d is wrong, of length %d", number, len);
    }
}

static inline pthread_t start(void *(*work)(void *), void *argument) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, work, argument));
    return thread;
}
