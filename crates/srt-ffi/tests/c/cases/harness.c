#include "harness.h"

#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

bool ours;
Address parent;
char scratch[65536];

static struct { const char *kind, *name; void (*run)(void); } cases[256];
static int case_count;

void add(const char *kind, const char *name, void (*run)(void)) {
    CHECK(case_count < COUNT(cases));
    cases[case_count].kind = kind, cases[case_count].name = name, cases[case_count++].run = run;
}

int main(int argc, char **argv) {
    alarm(2 * TIME_LIMIT / 1000);
    for (int at = 0; at < case_count; at++) {
        if (argc < 3) {
            printf("%s %s\n", cases[at].kind, cases[at].name);
        } else if (!strcmp(argv[2], cases[at].name)) {
            // The two have the same soname, so the wrong one would load unnoticed.
            ours = !strcmp(argv[1], "ours");
            EQ(strstr(srt_strerror(SRT_EINVPOLLID, 0), "No such epoll") != NULL, ours);
            if (argc > 3) {
                OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
                parent = loopback(atoi(argv[3]));
            }
            cases[at].run();
            // libsrt's exit handler can deadlock with a handshake that is still being answered.
            if (!ours) _exit(0);
            return 0;
        }
    }
    if (argc >= 3) FAIL("there is no case %s", argv[2]);
}

pid_t spawn(const char *peer, Address address) {
    char port[8], *arguments[] = {"cases", ours ? "ours" : "libsrt", (char *)peer, port, NULL};
    snprintf(port, sizeof port, "%d", port_of(address));
    pid_t child;
    OK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ));
    return child;
}

void await_success(pid_t child) {
    int status;
    EQ(waitpid(child, &status, 0), child);
    EQ(status, 0);
}

SRTSOCKET live_socket(void) {
    SRTSOCKET u = srt_create_socket();
    CHECK(u > 0 && !(u & SRTGROUP_MASK));
    return u;
}

SRTSOCKET file_socket(void) {
    SRTSOCKET u = live_socket();
    SET(u, SRTO_TRANSTYPE, SRTT_FILE);
    return u;
}

Pair join(SRTSOCKET caller, SRTSOCKET listener) {
    OK(call(caller, listening(listener)));
    return (Pair){caller, accept_from(listener), listener};
}

Pair live_pair(void) { return join(live_socket(), live_socket()); }
Pair file_pair(void) { return join(file_socket(), file_socket()); }

void exchange(SRTSOCKET one, SRTSOCKET other) {
    send_numbers(one, 1, 1);
    // libsrt's caller may lose what arrives right after its handshake, so the answer comes later.
    receive_numbers(other, 1, 1);
    send_numbers(other, 2, 1);
    receive_numbers(one, 2, 1);
}

const char *get_text(SRTSOCKET u, int option) {
    static _Thread_local char text[513];
    int len = sizeof text;
    OK(srt_getsockflag(u, option, text, &len));
    EQ(len, strlen(text));
    return text;
}

SRT_TRACEBSTATS stats_of(SRTSOCKET u) {
    SRT_TRACEBSTATS stats;
    OK(srt_bstats(u, &stats, 0));
    return stats;
}

SRT_CLOSE_INFO reason_of(SRTSOCKET u) {
    SRT_CLOSE_INFO info;
    OK(srt_close_getreason(u, &info));
    return info;
}

bool same(Address one, Address other) {
    return size_of(one) == size_of(other) && !memcmp(&one, &other, size_of(one));
}

int epoll_of(SRTSOCKET u, int events) {
    int eid = srt_epoll_create();
    OK(srt_epoll_add_usock(eid, u, &events));
    return eid;
}

int ready(int eid, int timeout) {
    SRT_EPOLL_EVENT events[2];
    int count = srt_epoll_uwait(eid, events, 2, timeout);
    CHECK(count == 0 || count == 1);
    return count ? events[0].events : 0;
}

int await_events(SRTSOCKET u, int events) {
    int eid = epoll_of(u, events), found = ready(eid, TIME_LIMIT);
    CHECK(found);
    OK(srt_epoll_release(eid));
    return found;
}

int udp_socket(Address *name) {
    int udp = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    OK(bind(udp, AT(loopback(0))));
    OK(getsockname(udp, &name->any, &(socklen_t){sizeof *name}));
    return udp;
}

Address silent(void) {
    Address name;
    udp_socket(&name);
    return name;
}

static void *forward(void *argument) {
    Relay *relay = argument;
    Address caller = relay->target, from;
    for (unsigned char packet[2048];;) {
        ssize_t len =
            recvfrom(relay->udp, packet, sizeof packet, 0, &from.any, &(socklen_t){sizeof from});
        if (len <= 0 || relay->is_cut) continue;
        bool is_data = !(packet[0] & 0x80), is_reply = same(from, relay->target);
        if (!is_reply) caller = from;
        if (is_data && relay->lose > 0 && --relay->lose == 0) continue;
        sendto(relay->udp, packet, len, 0, AT(is_reply ? caller : relay->target));
    }
    return NULL;
}

Relay *relay_to(SRTSOCKET listener) {
    Relay *relay = calloc(1, sizeof *relay);
    relay->target = name_of(listener);
    relay->udp = udp_socket(&relay->address);
    start(forward, relay);
    return relay;
}

Pair join_through(Relay **relay, SRTSOCKET caller, SRTSOCKET listener) {
    *relay = relay_to(listening(listener));
    OK(srt_connect(caller, AT((*relay)->address)));
    return (Pair){caller, accept_from(listener), listener};
}

struct Blocked {
    int (*call)(int), argument, error;
    atomic_int tid;
    pthread_t thread;
};

static void *run_blocked(void *argument) {
    Blocked *blocked = argument;
    blocked->tid = gettid();
    blocked->error = blocked->call(blocked->argument) == -1 ? srt_getlasterror(NULL) : 0;
    return NULL;
}

static bool is_waiting(int tid) {
    char text[512];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    FILE *file = fopen(text, "r");
    if (!file || !fgets(text, sizeof text, file)) FAIL("%s", "the call did not block");
    fclose(file);
    return strstr(text, ") S ");
}

Blocked *block_in(int (*call)(int), int argument) {
    Blocked *blocked = calloc(1, sizeof *blocked);
    blocked->call = call, blocked->argument = argument;
    blocked->thread = start(run_blocked, blocked);
    // One look may only catch it waiting for a lock.
    int looks = 0;
    EVENTUALLY((looks = blocked->tid && is_waiting(blocked->tid) ? looks + 1 : 0) == 10);
    return blocked;
}

int error_of(Blocked *blocked) {
    OK(pthread_join(blocked->thread, NULL));
    return blocked->error;
}
