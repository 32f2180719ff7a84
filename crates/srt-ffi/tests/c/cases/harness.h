// `cases ours|libsrt NAME` runs one case, and `cases` alone lists them.

#pragma once

#include "../check.h"

#define DEFINE(kind, name)                                                           \
    static void case_##name(void);                                                   \
    __attribute__((constructor)) static void add_##name(void) { add(kind, #name, case_##name); } \
    static void case_##name(void)
// Debian's libsrt passes it too.
#define CASE(name) DEFINE("shared", name)
// It needs our additions, groups, or something that libsrt does not survive.
#define OWN_CASE(name) DEFINE("own", name)
// The other process of a case, which `spawn` starts.
#define PEER(name) DEFINE("peer", name)

void add(const char *kind, const char *name, void (*run)(void));

// False on libsrt 1.5.1. What depends on it is where we differ on purpose.
extern bool ours;
// In a PEER, the address that `spawn` was given.
extern Address parent;
// For what a case does not look at.
extern char scratch[65536];

pid_t spawn(const char *peer, Address address);
void await_success(pid_t child);

typedef struct { SRTSOCKET caller, accepted, listener; } Pair;

SRTSOCKET live_socket(void);
SRTSOCKET file_socket(void);
Pair join(SRTSOCKET caller, SRTSOCKET listener);
Pair live_pair(void);
Pair file_pair(void);
// Sends a message each way.
void exchange(SRTSOCKET one, SRTSOCKET other);
const char *get_text(SRTSOCKET u, int option);
SRT_TRACEBSTATS stats_of(SRTSOCKET u);
SRT_CLOSE_INFO reason_of(SRTSOCKET u);
bool same(Address one, Address other);

int epoll_of(SRTSOCKET u, int events);
// The events of the one socket that is ready by the timeout, or 0.
int ready(int eid, int timeout);
int await_events(SRTSOCKET u, int events);

// A UDP socket on loopback, and its address.
int udp_socket(Address *name);
// An address at which nothing answers.
Address silent(void);

// Forwards between one caller and a listener.
typedef struct {
    Address address, target;
    int udp;
    // It forwards nothing.
    atomic_bool is_cut;
    // Which data packet from now on is lost, counted from 1.
    atomic_int lose;
} Relay;

Relay *relay_to(SRTSOCKET listener);
Pair join_through(Relay **relay, SRTSOCKET caller, SRTSOCKET listener);

// A call on another thread.
typedef struct Blocked Blocked;

// Returns once the thread waits.
Blocked *block_in(int (*call)(int), int argument);
// Waits for the call, and returns its error, or 0.
int error_of(Blocked *blocked);
